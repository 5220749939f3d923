"""A curve as a result holds it: a few hundred exact points."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from verdet.arrays import Floats
from verdet.curve import Counts, Rule
from verdet.results.records import Record, TrialCounts
from verdet.uncertainty import Evidence

POINTS = 200


class ThinnedCurve(Record, frozen=True):
    """Exact points from lenient to strict: all of them if they are few, else closer together where errors are rare."""

    name: str | None
    """``dev`` or ``test``, a system's or a group's name; ``None`` for the one data set of a study."""
    rule: str
    trials: TrialCounts
    eer: float | None
    threshold: list[float]
    gap_end: list[float | None]
    """Each threshold up to here, but not this one, gives the same point. ``None`` is past every score."""
    fn: list[int]
    fp: list[int]
    far: list[float] | None
    frr: list[float] | None
    """``None`` for an empty class."""
    marked: int | None = None
    """The place of the point that the study is about."""
    at_eer: int | None = None
    is_group: bool = False
    weighted: bool = False
    prevalence: float | None = None
    method: str | None = None
    """Of the intervals of its rates."""

    @property
    def has_both(self) -> bool:
        return self.far is not None and self.frr is not None

    @property
    def is_sound(self) -> bool:
        lists = self.gap_end, self.fn, self.fp, self.far, self.frr
        places = [place for place in (self.marked, self.at_eer) if place is not None]
        size = len(self.threshold)
        return all(own is None or len(own) == size for own in lists) and all(0 <= place < size for place in places)

    def place_of(self, threshold: float) -> int | None:
        """The point that this threshold gives, if it is among them."""
        (low, high), level = self.gaps().T, self.turned.turn(threshold)
        inside = (low < level) & (level <= high) if self.turned.accepts_ties else (low <= level) & (level < high)
        return int(inside.argmax()) if inside.any() else None

    def marked_at(self, place: int, threshold: float) -> ThinnedCurve:
        return replace(self, marked=place, threshold=[*self.threshold[:place], threshold, *self.threshold[place + 1 :]])

    def with_marked(self, point: Counts) -> ThinnedCurve:
        """With one more point, of which only its own threshold is known."""
        place = int(self.turned.turn(np.array(self.threshold)).searchsorted(self.turned.turn(point.threshold)))
        own = {name: getattr(point, name) for name in ("threshold", "fn", "fp", "far", "frr")}
        lists = {
            name: [*values[:place], value, *values[place:]]
            for name, value in (own | {"gap_end": point.threshold}).items()
            if (values := getattr(self, name)) is not None
        }
        at_eer = self.at_eer if self.at_eer is None or self.at_eer < place else self.at_eer + 1
        return replace(self, marked=place, at_eer=at_eer, **lists)

    def counts(self, place: int) -> Counts:
        fn, fp = self.fn[place], self.fp[place]
        far, frr = (None if rates is None else rates[place] for rates in (self.far, self.frr))
        tp, tn = self.trials.genuine - fn, self.trials.impostor - fp
        return Counts(self.threshold[place], tp, fn, fp, tn, far, frr, None if frr is None else 1 - frr)

    @property
    def turned(self) -> Rule:
        return Rule("<" in self.rule, "=" in self.rule)

    def rates(self) -> tuple[Floats, Floats]:
        """FAR and FRR; NaN for an empty class."""
        far, frr = (np.array(rates or [math.nan] * len(self.fn), float) for rates in (self.far, self.frr))
        return far, frr

    def gaps(self) -> Floats:
        """For each point, the levels between which its thresholds lie: a row of the lower and the higher."""
        rule, others = self.turned, np.array(self.gap_end, float)
        beyond = -np.inf if rule.accepts_ties else np.inf
        others = np.where(np.isnan(others), beyond, rule.turn(others))
        return np.sort(np.column_stack([rule.turn(np.array(self.threshold)), others]))


def _listed(rates: Floats) -> list[float] | None:
    return None if np.isnan(rates).any() else rates.tolist()


def thinned(
    evidence: Evidence,
    name: str | None,
    trials: TrialCounts,
    marks: Sequence[float] = (),
    *,
    points: int = POINTS,
    is_group: bool = False,
    method: str | None = None,
) -> ThinnedCurve:
    """``marks`` are thresholds whose points must be among them; the first is the one that is marked."""
    curve, rule = evidence.curve, evidence.curve.rule
    cuts = [curve.cut_at_threshold(threshold) for threshold in marks]
    genuine, impostor = evidence.spaced_rows(points, cuts)
    ends = curve.genuine.level_ends(genuine), curve.impostor.level_ends(impostor)
    rejected, accepted = np.maximum(ends[0][0], ends[1][0]), np.minimum(ends[0][1], ends[1][1])
    # The threshold is the score at the end of its gap that the tie rule puts on the right side.
    own, other = (accepted, rejected) if rule.accepts_ties else (rejected, accepted)
    thresholds = rule.turn(own).tolist()
    for place in np.isinf(own).nonzero()[0].tolist():
        thresholds[place] = curve.threshold((int(genuine[place]), int(impostor[place])))
    places = {rows: place for place, rows in enumerate((genuine + impostor).tolist())}
    for cut, threshold in reversed(list(zip(cuts, marks, strict=True))):
        if sum(cut) in places:
            thresholds[places[sum(cut)]] = threshold
    eer, at_eer = curve.eer(), curve.cut_at_eer()
    far, frr = curve.rates_at(genuine, impostor)
    return ThinnedCurve(
        name,
        rule.symbol,
        trials,
        eer if (eer or 0) <= (evidence.tail or 1) else None,
        thresholds,
        [None if math.isinf(end) else end for end in rule.turn(other).tolist()],
        curve.genuine.counts_at(genuine).tolist(),
        (curve.impostor.total - curve.impostor.counts_at(impostor)).tolist(),
        _listed(far),
        _listed(frr),
        marked=places.get(sum(cuts[0])) if cuts else None,
        at_eer=places.get(sum(at_eer)) if at_eer else None,
        is_group=is_group,
        method=method,
        weighted=evidence.is_weighted,
        prevalence=curve.prevalence if curve.has_both else None,
    )
