"""Intervals for figures that sum up a whole curve: average precision, Cllr and the least costs."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from verdet.arrays import Floats, Integers
from verdet.curve import Cut, measures
from verdet.uncertainty import binomial
from verdet.uncertainty.bounds import CLASS_OF, ERROR_TYPES, ErrorType, Interval
from verdet.uncertainty.estimator import Estimator

_CUTS = 400
_EFFECTS, _FEW_ERRORS = 6, 10_000
_UNSEEN_ON_TOP = 2
# As a total so large that a Beta quantile is a Gamma one, for a figure that has no upper end.
_UNBOUNDED = 1e6


class Summaries:
    """The curve on a few hundred cuts, from lenient to strict, with what is known of its errors at each."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator, self.bounds, self.curve = estimator, estimator.bounds, estimator.curve
        self.rows = estimator.evidence.spaced_rows(_CUTS)
        self.far, self.frr = self.curve.rates_at(*self.rows)

    @staticmethod
    def of(estimator: Estimator) -> Summaries:
        """The same one for all the figures of a curve, since its bounding curves take time."""
        if Summaries not in estimator.shared:
            estimator.shared[Summaries] = Summaries(estimator)
        return estimator.shared[Summaries]

    def widest_cut(self) -> Cut:
        """Where the two classes are furthest apart."""
        return self._cut(int(np.abs(1 - self.far - self.frr).argmax()))

    def _cut(self, place: int) -> Cut:
        return int(self.rows[0][place]), int(self.rows[1][place])

    def _errors(self, error_type: ErrorType) -> Integers:
        own = CLASS_OF[error_type]
        below: Integers = (self.curve.genuine, self.curve.impostor)[own].counts_at(self.rows[own])
        return below if error_type == "frr" else self.curve.impostor.total - below

    def _bounding_rates(self, error_type: ErrorType, rates: Floats) -> list[Floats]:
        """At its lower bound and at its upper one.

        How far they lie from it is worked out where the errors, or the rest, have doubled, and interpolated between.
        """
        errors, total, bounds = self._errors(error_type), self.estimator.total(error_type), self.bounds
        octaves = np.frexp(np.minimum(errors, total - errors))[1]
        firsts = np.unique(np.where(2 * errors <= total, octaves, 200 - octaves), return_index=True)[1]
        places = [place for place in firsts if bounds.is_cheap(error_type, self._cut(place))]
        if not places:
            return [rates, rates]
        # From the most errors down, so that they are sorted once.
        ends = np.array([bounds.at(error_type, self._cut(place), bounds.two_sided) for place in places[::-1]])[::-1]
        return [(rates + np.interp(errors, errors[places], end - rates[places])).clip(0, 1) for end in ends.T]

    @cached_property
    def _bounding_curves(self) -> list[tuple[Floats, Floats]]:
        """FAR and FRR at their lower bounds, and at their upper ones."""
        return [
            (np.maximum.accumulate(far[::-1])[::-1], np.maximum.accumulate(frr))
            for far, frr in zip(
                self._bounding_rates("far", self.far), self._bounding_rates("frr", self.frr), strict=True
            )
        ]

    def band(self, value: float, statistic: Callable[[Floats, Floats], float]) -> Interval:
        """How far a figure moves between the two bounding curves.

        This is for figures taken at the best threshold. Their estimates flatter, which its width makes up for.
        """
        thinned = statistic(self.far, self.frr)
        moves = [statistic(*rates) - thinned for rates in self._bounding_curves]
        return max(value + min(*moves, 0), 0.0), min(value + max(*moves, 0), 1.0)

    def _effects(self, error_type: ErrorType) -> Floats | float:
        """At each cut, how many trials prove as much as one independent trial.

        It changes slowly with the errors, so it is worked out at a few cuts and interpolated. Past the EER it is
        held, since little of a summary is gained there.
        """
        if not (self.bounds.clusters or self.bounds.people):
            return 1.0
        curve, own, errors = self.curve, CLASS_OF[error_type], self._errors(error_type)
        most = max(curve.errors(curve.cut_at_eer() or (0, 0))[own], min(_FEW_ERRORS, errors.max() // 2))
        wanted = np.expm1(np.linspace(np.log1p(most), 0, _EFFECTS))
        places = dict.fromkeys(np.abs(errors - wanted[:, None]).argmin(1).tolist())
        total, known = self.estimator.total(error_type), {}
        for place in places:  # From the most errors down, so that they are sorted once.
            clustered = self.bounds.clustered(error_type, self._cut(place))
            known[errors[place]] = clustered.trials_worth_one * total / clustered.total
        return np.interp(np.log1p(errors), np.log1p(list(known)[::-1]), list(known.values())[::-1])

    def _variance(self, by_far: Floats, by_frr: Floats) -> float:
        """Of Σ slope · rate over the cuts and both classes.

        A trial adds the slopes of all the cuts at which it is an error. What subjects add beyond that is taken to
        move every cut, and both classes, the same way.
        """
        variance = together = 0.0
        for error_type, rates, slopes in zip(ERROR_TYPES, (self.far, self.frr), (by_far, by_frr), strict=True):
            effects, total = self._effects(error_type), self.estimator.total(error_type)
            if self.estimator.evidence.subjects or self.bounds.people:
                together += float(
                    np.sum(np.abs(slopes) * np.sqrt(np.maximum(effects - 1, 0) * rates * (1 - rates) / total))
                )
            else:
                slopes = slopes * np.sqrt(effects)
            if error_type == "far":
                rates, slopes = rates[::-1], slopes[::-1]
            added, shares = np.append(slopes[::-1].cumsum()[::-1], 0), np.diff(rates, prepend=0, append=1)
            variance += float(np.sum(shares * (added - np.sum(shares * added)) ** 2)) / total
        return variance + together**2

    def _cell(self, error_type: ErrorType) -> float:
        """The share of a class that one unseen trial, or subject, would be."""
        return 1 / self.bounds.no_errors(error_type).cells

    def _around(self, loss: float, variance: float, pad: float, most: float) -> Interval:
        """The padded bounds on a loss from 0 to ``most``, where ``pad`` is what one unseen error would add."""
        effect = variance / (loss * (1 - loss / most)) if 0 < loss < most else 0.0
        low, high = binomial.padded(loss, most, effect, (pad, pad), self.bounds.two_sided)
        return low * most, high * most

    def average_precision(self, value: float, prevalence: float | None) -> Interval:
        """By the delta method on 1 - AP = 1 - Σ ΔTPR · precision. The data's own base rate is a sample too."""
        far, frr, share = self.far, self.frr, prevalence or self.curve.prevalence
        gained, precision = np.diff(frr, append=frr[-1]), measures.precision(far, frr, share)
        alarms = np.maximum(share * (1 - frr) + (1 - share) * far, 1e-150)
        by_far = gained * precision * (1 - share) / alarms
        by_frr = np.diff(precision, prepend=0) + gained * (1 - precision) * share / alarms
        # Past the last positive nothing is gained, so its fall of precision to 0 is no slope.
        by_frr[gained[::-1].cumsum()[::-1] == 0] = 0
        variance = self._variance(by_far, by_frr)
        if prevalence is None:
            trials = sum(1 / self._cell(error_type) for error_type in ERROR_TYPES)
            variance += float(np.sum(gained * precision * (1 - precision))) ** 2 / (share * (1 - share) * trials)
        # An unseen negative is put above the highest one seen, and above half of the positives at least.
        beaten = (far > 0) | (frr < 0.5)
        with_unseen = measures.precision(np.minimum(far + self._cell("far") * beaten, 1), frr, share)
        pad = max(self._cell("frr"), float(np.sum(gained * (precision - with_unseen))))
        low, high = self._around(1 - value, variance, pad, 1.0)
        # Among the first few negatives precision flatters, as far as negatives are more common than in the data.
        odds_ratio = share * (1 - self.curve.prevalence) / (self.curve.prevalence * (1 - share))
        on_top = _UNSEEN_ON_TOP * self._cell("far") * max(1 - odds_ratio, 0)
        topped = measures.precision(np.minimum(far + on_top, 1), frr, share)
        flattery = float(np.sum(gained * (precision - topped))) / max(value, 1e-300)
        return (1 - high) * max(1 - flattery, 0), 1 - low

    def cllr(self, value: float) -> Interval:
        """The same for the mean of each class's costs. An unseen trial is put a bit past the worst of any class."""
        # What lies between two cuts is put at the lowest level there.
        levels = np.array([self.curve.gap(self._cut(place))[1] for place in range(len(self.far))])
        finite = levels[np.isfinite(levels)]
        levels = np.append(finite[0], levels.clip(finite[0], finite[-1]))
        unit = max(value, 1.0)  # So that huge scores do not overflow when squared.
        genuine, impostor = measures.genuine_cost(levels) / (2 * unit), measures.impostor_cost(levels) / (2 * unit)
        variance = self._variance(np.diff(impostor), -np.diff(genuine))
        worst_genuine, worst_impostor = genuine[(self.frr > 0).argmax()], impostor[(self.far == 0).argmax()]
        worst = max(worst_genuine, worst_impostor, 0.5 / unit) + 0.5 / unit
        low, high = self._around(value / unit, variance, worst * max(map(self._cell, ERROR_TYPES)), _UNBOUNDED)
        return low * unit, high * unit
