"""Writing the trials as they were scored."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import polars as pl

from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import InMemory, in_memory
from verdet.io.files import TRIAL_LIST, atomic_path
from verdet.io.writing import write_table
from verdet.keywords.kinds import FilePath
from verdet.messages import InputError, Text
from verdet.options.values import flag
from verdet.trials import ATTACK


def _as_table(scored: InMemory) -> pl.DataFrame:
    """The score after the steps stands in place of those before them. A column of an attempt's frames is left out."""
    trials, roles = scored.trials, scored.raw.roles
    frame = trials.frame.drop(*roles.score, *scored.steps.frame_columns[1:], strict=False)
    if scored.arranged is not None:
        frame = frame.drop(scored.arranged.varying_columns(frame.columns))
    name = "distance" if scored.rule.distance else "score"
    frame = frame.with_columns(pl.Series(name, trials.score, nan_to_null=True))
    if roles.label is None:
        frame = frame.with_columns(label=pl.Series(np.where(trials.kinds == ATTACK, 0, trials.kinds)))
    first = [column for column in (*roles.samples, roles.label or "label", name) if column in frame.columns]
    return frame.select(*first, *(column for column in frame.columns if column not in first))


def _as_lines(scored: InMemory) -> pl.DataFrame:
    """As Kaldi and WeSpeaker write them: two ids, the score, and target or nontarget."""
    trials, roles = scored.trials, scored.raw.roles
    ids = [trials.table.text(column) for column in roles.samples]
    if (
        len(ids) != 2
        or trials.has_attacks
        or roles.weight
        or roles.count
        or any(one.str.contains(r"\s").any() for one in ids)
    ):
        raise InputError(
            Text(
                "A .txt file of scores holds only two ids with no spaces, a score and a label. Save these trials as "
                ".csv or .parquet."
            )
        )
    labels = pl.Series("label", ["nontarget", "target"]).gather(trials.kinds)
    return pl.DataFrame([ids[0].alias("reference"), ids[1].alias("probe"), pl.Series("score", trials.score), labels])


def save_scores(measured: ScoredTrials, path: FilePath, inputs: list[str]) -> None:
    measured.require_scores()
    scored, as_lines = in_memory(measured, flag("save_scores")), Path(path).suffix.lower() == ".txt"
    frame = _as_lines(scored) if as_lines else _as_table(scored)
    with atomic_path(path, TRIAL_LIST, inputs) as draft:
        if as_lines:
            frame.write_csv(draft, include_header=False, separator=" ", quote_style="never")
        else:
            write_table(frame, draft)
