"""A ``Curve`` as a table of trials, so that every study takes one."""

import numpy as np
import polars as pl

from verdet.curve import ClassScores, Curve
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.trials.trials import Generated, Trials


def _rows(scores: ClassScores, curve: Curve, label: int) -> pl.DataFrame:
    """A row for each level, after one for the failed trials."""
    counts, masses = (np.diff(np.asarray(sums), prepend=0) for sums in (scores.counts, scores.masses))
    columns = {
        "score": np.append(np.nan, curve.rule.turn(scores.levels)),
        "count": counts,
        "weight": masses * scores.unit / np.maximum(counts, 1),
    }
    return pl.DataFrame(columns).with_columns(label=label).filter(counts > 0)


def trials_of_curve(curve: Curve) -> Trials:
    genuine, impostor = curve.classes()
    frame = pl.concat([_rows(genuine, curve, 1), _rows(impostor, curve, 0)])
    if (frame["weight"] != 1).any() and (frame["count"] > 1).any():
        raise InputError(
            Text(
                "A Curve sums the weights of tied scores, and the intervals need each trial's own. Give the study a "
                "table, and --weight."
            )
        )
    amounts = {name: name for name in ("count", "weight") if (frame[name] != 1).any()}
    options = Options(
        distance=curve.rule.distance,
        ties=None if curve.rule.accepts_ties else "reject",
        missing="reject" if genuine.failed or impostor.failed else None,
        **amounts,
    )
    trials = Generated.read(frame.select("score", "label", *amounts), options)
    trials.has_columns, trials.is_curve = False, True
    return trials
