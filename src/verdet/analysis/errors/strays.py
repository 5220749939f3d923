"""Trials whose label looks wrong, by their scores alone."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy.special import bdtrc, logit, ndtr

from verdet.arrays import Floats, Integers, Mask
from verdet.curve import Rule
from verdet.findings.causes.examined import FALSE_ALARMS
from verdet.trials import GENUINE, Trials
from verdet.trials.review.listing import impostor_rows
from verdet.uncertainty.clusters import cell_keys

_LEAST, _MOST_SORTED = 20, 200_000
# The middle of the other class, by the share left out at each end; and how far the valley reaches from there.
_CORES, _REACHES = (0.05, 0.2), (0.3, 0.5)
_BOUNDED = ((0, 1), (-1, 1), (0, 100), (-100, 100), (0, 1000))
_BENDS, _MOST_WRONG, _NORMAL_REACH = np.array([0.9, 1, 1.2, 1.5, 2]), 0.15, 4.3


def _separate(trials: Trials, rows: Integers, chosen: Mask, ordinary: Mask) -> int:
    """Trials of the same people count as one, unless most of theirs are ordinary. So do those of one sample."""
    subjects = trials.subjects and trials.subjects.take(rows)
    if subjects is None or not chosen.any():
        return int(chosen.sum())
    keys = cell_keys(subjects.first, subjects.second, int(max(side.max() for side in subjects.sides)) + 1)
    near = np.isin(keys, keys[chosen])
    cells = np.unique(keys[near], return_inverse=True)[1]
    counts = np.bincount(cells, chosen[near])
    if trials.samples is not None:
        samples, own = trials.samples.take(rows[chosen]), cells[chosen[near]]
        sides = [
            pl.DataFrame({"cell": own, "id": ids}) for ids in (samples.reference, samples.probe) if ids is not None
        ]
        most = pl.concat(sides).group_by("cell", "id").len().group_by("cell").agg(pl.col("len").max()).sort("cell")
        counts = np.ceil(counts / most["len"].to_numpy())
    return int(np.where(np.bincount(cells, ordinary[near]) > np.bincount(cells) / 2, counts, 1).sum())


def _hump(trials: Trials, rows: Integers, own: Floats, other: Floats) -> float:
    """The chance of so many of ``own`` amid the ``other`` class, which lies higher.

    The tail of a class with one peak only thins out. Wrong labels hold it up, or make it rise again.
    """
    middle, quartile = np.quantile(own[:: 1 + len(own) // _MOST_SORTED], [0.5, 0.75])
    shoulder, best = middle + 3 * (quartile - middle), 1.0
    for core in _CORES:
        low, high = np.quantile(other, [core, 1 - core], method="nearest")
        inside = (own >= low) & (own <= high)
        if middle >= low or not inside.any() or len(np.unique(other[(other >= low) & (other <= high)])) < _LEAST // 2:
            continue
        for reach in _REACHES:
            start = low - reach * (low - middle)
            start = max(start, shoulder) if shoulder < low else start
            ordinary = own < start
            amid, before = (_separate(trials, rows, some, ordinary) for some in (inside, ~ordinary & (own < low)))
            # Past its shoulder, a tail falls at least as fast as Cauchy's.
            ends = np.array([start, low, high])
            masses = np.diff(np.arctan2(ends - middle, quartile - middle) if start >= shoulder > middle else ends)
            chance = bdtrc(amid - 1, amid + before, masses[1] / masses.sum()) * len(_CORES) * len(_REACHES)
            best = min(best, float(chance))
    return best


def _are_alike(trials: Trials, rows: Integers, own: Floats, other: Floats) -> bool:
    """Whether the trials amid the ``other`` class, which lies higher, are likelier to be of it than of any tail.

    Wrong labels are spread as that class is, and end where it ends. A tail that reaches so far carries on.
    """
    edges = np.quantile(other, ndtr([-1, 0, 1, 2]))
    shares, counts = (np.bincount(edges.searchsorted(some[some > edges[0]]) - 1, minlength=4) for some in (other, own))
    if not shares.all() or not 0 < counts.sum() < _MOST_WRONG * len(own):
        return False
    counts = counts * _separate(trials, rows, own > edges[0], own <= edges[0]) / counts.sum()
    # Each band has a share of the trials that reach it; from one to the next, that share changes by a bend.
    passing = (np.linspace(0.02, 0.98, 49)[:, None, None] * _BENDS[:, None] ** np.arange(3)).clip(max=0.99)
    tails = -np.diff(passing.cumprod(-1), prepend=1, append=0)
    odds = np.log(shares / shares.sum()) @ counts - (np.log(tails) @ counts).max()
    # Where the other class has a heavy tail, this one may well have one too.
    middle, quartile, end = np.quantile(other, [0.5, 0.75, 0.99])
    is_plain = end - middle < _NORMAL_REACH * (quartile - middle) and counts.sum() >= _LEAST
    return bool(odds >= np.log(1.5 if is_plain else 30))


def stray_trials(trials: Trials, rule: Rule, among: Mask) -> Integers:
    """The rows that lie deep inside the other class, the genuine ones first, and of each the worst first."""
    levels, found = rule.turn(trials.score), []
    scales = [levels]
    scored = among & np.isfinite(levels)
    scores = trials.score[scored]
    for low, high in _BOUNDED if len(scores) else ():
        if low <= scores.min() and scores.max() <= high:
            # Such scores pile up at both ends by themselves.
            shares = (trials.score.astype(np.float64) - low) / (high - low)
            scales.append(rule.turn(logit(shares.clip(1e-15, 1 - 1e-15))))
            break
    classes = (scored & (trials.kinds == GENUINE)).nonzero()[0], (scored & impostor_rows(trials)).nonzero()[0]
    for sign, (own, other) in ((-1, classes), (1, classes[::-1])):
        if min(len(own), len(other)) < _LEAST:
            continue
        some = other[:: 1 + len(other) // _MOST_SORTED]
        humps = (_hump(trials, own, sign * scale[own], sign * scale[some]) for scale in scales)
        chance = next(humps)
        has_hump = chance <= FALSE_ALARMS and all(chance <= 0.05 for chance in humps)
        if has_hump or _are_alike(trials, own, sign * levels[own], sign * levels[some]):
            # The other class's near end may itself be wrong labels, so its far half shows how wide it is.
            near, middle, quartile = np.quantile(sign * levels[some], [0.02 if has_hump else 0.1, 0.5, 0.75])
            halfway = (middle + np.median(sign * levels[own])) / 2
            deep = own[sign * levels[own] >= max(near, middle - 3.5 * (quartile - middle), halfway)]
            found.append(deep[np.argsort(-sign * levels[deep], kind="stable")])
    return np.concatenate([np.zeros(0, np.int64), *found])
