"""Searching a data set's other columns for what explains its errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from verdet.analysis.errors.causes import strays_left, wrong_identities
from verdet.analysis.errors.suspects import Inquiry
from verdet.analysis.scored.in_memory import InMemory
from verdet.arrays import Mask, run_starts
from verdet.curve import Rule
from verdet.findings.causes import categories
from verdet.findings.causes.breakdown import Breakdown
from verdet.findings.causes.columns import Categories, sort_columns
from verdet.findings.causes.examined import Cause, Chart, Examined
from verdet.findings.causes.ranking import drop_echoes, ranked_causes
from verdet.io.coding import as_text, encode, row_hashes
from verdet.io.table import ROW
from verdet.messages import Finding, Text
from verdet.trials import GENUINE, IMPOSTOR, Trials
from verdet.uncertainty.auc import surely_below_half

MOST_EXAMINED, _IN_THE_TAIL = 250_000, 0.08


class Causes(NamedTuple):
    findings: list[Finding]
    """The causes, the likeliest first, and then what every study checks."""
    examined: Examined
    skipped: dict[str, Text]


def _as_numbers(cells: pl.Series) -> Any:
    """Enough of a column to tell apart rows that have the same score. The end of an id varies most."""
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        return cells.to_physical().cast(pl.Float64).to_numpy()
    return encode(as_text(cells).str.tail(3))[0][0]


def _drawn(trials: Trials, sizes: list[int], seed: int) -> Mask:
    """At most so many of each class, chosen whatever the order of the rows."""
    cutoffs = np.array([min(MOST_EXAMINED / max(size, 1), 1) * 2**32 for size in sizes] + [0])
    columns = [trials.table.frame[name] for name in trials.table.columns]
    named = trials.subjects.sides if trials.subjects and trials.subjects.names is not None else []
    known = [trials.score, trials.kinds, *named]
    # Text is slow to hash, and needed only where rows that are otherwise alike would be drawn in clumps.
    for some in ([cells for cells in columns if cells.dtype.is_numeric()], columns):
        hashes = row_hashes([*known, *map(_as_numbers, some)], seed)
        keep = hashes >> np.uint64(32) < cutoffs.astype(np.uint64)[trials.kinds]
        if len(run_starts(np.sort(hashes[keep]))) > 0.9 * np.count_nonzero(keep) > 0:
            break
    return keep


def _sample(trials: Trials, rule: Rule, seed: int) -> Trials:
    """Of a large class, all of the worst trials, and a sample of the others that is weighted to stand for them."""
    sizes = [int(np.count_nonzero(trials.kinds == kind)) for kind in (IMPOSTOR, GENUINE)]
    if max(sizes) <= MOST_EXAMINED or not (keep := _drawn(trials, sizes, seed)).any():
        keep = trials.kinds <= GENUINE
        return trials if keep.all() or not keep.any() else trials.take(keep.nonzero()[0])
    weights, tail = np.ones(len(trials)), round(_IN_THE_TAIL * MOST_EXAMINED)
    for kind in (kind for kind in (IMPOSTOR, GENUINE) if sizes[kind] > MOST_EXAMINED):
        rest = trials.kinds == kind
        lean = rule.turn(trials.score) * (-1 if kind == GENUINE else 1)
        worst = rest & (lean > np.nan_to_num(-np.partition(-lean[rest], tail)[tail], nan=np.inf))
        keep, rest = keep | worst, rest & ~worst
        weights[rest] = rest.sum() / ((rest & keep).sum() or 1)
    sample = trials.take(keep.nonzero()[0])
    if sample.counts is None:
        sample.weights = weights[keep] * (1 if sample.weights is None else sample.weights)
    else:
        sample.counts = np.rint(sample.counts * weights[keep]).astype(np.int64)
    return sample


def _examine(scored: InMemory, threshold: float | None, far: float | None) -> tuple[Examined, dict[str, Text]]:
    steps, seed = scored.steps, scored.options.seed
    sample = _sample(scored.trials, scored.rule, seed)
    is_gated = steps.gate is not None and not np.isnan(sample.score).all()
    if is_gated:
        # What the gate stopped needs no explaining.
        sample = sample.take((~np.isnan(sample.score)).nonzero()[0])
    used = sample.roles.taken | set(steps.frame_columns)
    columns, skipped = sort_columns(sample.table, used)
    examined = Examined(sample, scored.rule, columns, threshold, far, seed)
    if not is_gated:
        examined.quote(scored.curve)
    return examined, skipped | drop_echoes(examined)


def _only_some_groups_are_reversed(examined: Examined) -> bool:
    return any(
        any(categories.reversed_groups(Breakdown(examined, name, column)))
        for name, column in examined.columns.items()
        if isinstance(column, Categories)
    )


def _reversal(finding: Finding, scored: InMemory, command: str) -> Finding:
    after = 1 - (scored.curve.eer() or 1)
    chart = Chart([Text("As given"), Text("Turned round")], [Text("EER")], [[1 - after, after]], Text("Error rate"))
    extra = {"explains": 1 - after / (1 - after), "before": 1 - after, "after": after, "chart": chart}
    return replace(finding, details=extra | {"command": command} | finding.details)


def _with_labels(scored: InMemory, examined: Examined) -> Iterator[tuple[Cause, float]]:
    """Wrong ids come before the columns, and stray trials after them, since a column may account for those."""
    trials, remaining = scored.with_own_subjects, 1.0
    inquiry = Inquiry.in_memory(trials, examined.rule)
    suspects = inquiry.suspects()
    if suspects.samples or suspects.subjects:
        wrong = suspects.wrong_ids
        after = examined.error_of(inquiry.curve(wrong)[0])
        yield (cause := wrong_identities(examined, suspects, after)), cause.explains
        listed = wrong.of_trials(trials)
        left_out = np.isin(examined.trials.table.frame[ROW].to_numpy(), trials.table.frame[ROW].to_numpy()[listed])
        remaining, examined = 1 - cause.explains, examined.changed(~left_out)
    for cause, share in ranked_causes(examined, partial(strays_left, trials.take(suspects.rows), suspects)):
        yield cause, remaining * share


def find_causes(
    scored: InMemory, threshold: float | None, far: float | None, command: Callable[[str, list[str], bool], str]
) -> Causes:
    """``command`` words a repair, from the study, the options to add, and whether the scores are distances."""
    general = list(scored.findings(scored.exact_auc(), []))
    reversal = next((finding for finding in general if finding.code == "reversed-scores"), None)
    general = [finding for finding in general if finding is not reversal]
    is_reversed = reversal and surely_below_half(scored.contest.curve, scored.estimator.bounds.two_sided) is not None
    examined, skipped = _examine(scored, threshold, far)
    findings, distance = [], scored.rule.distance
    if reversal is not None and is_reversed and not _only_some_groups_are_reversed(examined):
        # The scores are turned round, so that other causes can be seen behind this one.
        distance = not distance
        turned = scored.rule._replace(distance=distance)
        examined = Examined(examined.trials, turned, examined.columns, threshold, far, examined.seed)
        findings.append(_reversal(reversal, scored, command("evaluate", [], distance)))
    for cause, share in sorted(_with_labels(scored, examined), key=lambda pair: -pair[1]):
        is_of_labels = cause.code == "suspect-labels"
        study = "errors" if is_of_labels else "evaluate"
        findings.append(
            cause.finding(share, command(study, cause.options, distance) if cause.options or is_of_labels else None)
        )
    # How the trials are spread over subjects is no cause of errors.
    findings += [replace(one, severity="note") if one.code == "dominant-subjects" else one for one in general]
    return Causes(findings, examined, skipped)
