"""The gains table: what each band of scores holds."""

from __future__ import annotations

from itertools import pairwise

from verdet.curve import Curve, Cut
from verdet.curve.shares import Mixture
from verdet.options import Options
from verdet.results.records import Record


class Bin(Record, frozen=True):
    """``low`` and ``high`` are its least and greatest score; ``None`` for the trials with none, or an infinite one."""

    low: float | None
    high: float | None
    rows: int
    positives: int
    rate: float
    """Its positives ÷ its rows. Weights enter this and all that follows."""
    lift: float | None
    """Its share of the positives ÷ its share of the rows."""
    cumulative_rows: float
    cumulative_positives: float | None
    cumulative_negatives: float | None
    cumulative_lift: float | None
    ks: float | None
    """The distance between the two cumulative shares."""


def _cuts(curve: Curve, options: Options) -> list[Cut]:
    """From the strictest to the most lenient."""
    if options.edges is not None:
        # Closed on the left of the scores, which for distances is the right of the levels.
        place = curve.cut_above if curve.rule.distance else curve.cut_at
        inner = [place(curve.rule.turn(edge)) for edge in options.edges]
    else:
        mixture = Mixture.of(curve)
        inner = [mixture.cut_for_top(place / options.bins) for place in range(1, options.bins)]
        # A score that fills more than a bin gets one to itself.
        inner += [curve.cut_above(curve.gap(cut)[1]) for cut, same in pairwise([*inner, (0, 0)]) if cut == same]
    return sorted({curve.nothing, *inner, (0, 0)}, reverse=True)


def gains(curve: Curve, options: Options) -> list[Bin]:
    """The most positive bin comes first, and that of any failed trials last."""
    classes, cuts = (curve.genuine, curve.impostor), _cuts(curve, options)
    wholes = [scores.mass * scores.unit for scores in classes]

    def above(cut: Cut | None) -> list[tuple[int, float]]:
        """Each class's trials and weight."""
        if cut is None:
            return [(scores.total, whole) for scores, whole in zip(classes, wholes, strict=True)]
        own = zip(classes, cut, strict=True)
        return [(one.total - one.counts[row], (one.mass - one.masses[row]) * one.unit) for one, row in own]

    bins = []
    for strict, lenient in pairwise([*cuts, None]):
        assert strict is not None
        before, through = above(strict), above(lenient)
        (positives, hit), (negatives, wrong) = (
            (b[0] - a[0], b[1] - a[1]) for a, b in zip(before, through, strict=True)
        )
        if not positives + negatives:
            continue
        ends = [] if lenient is None else sorted(map(curve.rule.turn, (curve.gap(lenient)[1], curve.gap(strict)[0])))
        low, high = (end if abs(end) < float("inf") else None for end in ends or [float("inf")] * 2)
        rate, share = hit / (hit + wrong), (through[0][1] + through[1][1]) / sum(wholes)
        caught, flagged = (mass / whole if whole else None for (_, mass), whole in zip(through, wholes, strict=True))
        lifts = (None, None) if caught is None else (rate * sum(wholes) / wholes[0], caught / share)
        ks = None if caught is None or flagged is None else abs(caught - flagged)
        bins.append(
            Bin(low, high, positives + negatives, positives, rate, lifts[0], share, caught, flagged, lifts[1], ks)
        )
    return bins
