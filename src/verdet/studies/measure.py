"""A population's points: with attacks and precision, and combined over scenarios."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from verdet.curve import measures
from verdet.messages import InputError, Text
from verdet.options import Reporting
from verdet.options.values import flag
from verdet.studies.population import Population
from verdet.uncertainty import Estimate, Estimator, Point, Rate
from verdet.uncertainty.bounds import Side
from verdet.uncertainty.estimates import AttackType, Eer

DECISION_THRESHOLD = 0.5


def _mean(first: Estimate, second: Estimate) -> Estimate | None:
    ends = [(getattr(first, name), getattr(second, name)) for name in ("value", "low", "high")]
    if first.value is None or second.value is None:
        return None
    value, low, high = ((one + other) / 2 for one, other in ends)
    return Estimate(value, low, high, first.method)


def with_precision(point: Point, prevalence: float, *, in_full: bool) -> Point:
    """Precision = π TAR / (π TAR + (1 - π) FAR), bounded by its values at the rates' bounds."""
    if point.far.value is None or point.frr.value is None:
        return point
    far, frr = (np.array([rate.value, rate.high, rate.low]) for rate in (point.far, point.frr))
    precision = measures.precision(far, frr, prevalence)
    if point.tp or point.fp:
        value, low, high = precision.tolist()
        point = replace(point, precision=value, precision_low=low, precision_high=high)
    if not in_full:
        return point
    f1 = 2 * prevalence * (1 - frr) / (prevalence * (2 - frr) + (1 - prevalence) * far)
    alarms = 10_000 * (prevalence * (1 - frr) + (1 - prevalence) * far[[0, 2, 1]])
    f1_estimate, alarms_estimate = (
        Estimate(value, low, high, point.far.method) for value, low, high in (f1.tolist(), alarms.tolist())
    )
    return replace(point, f1=f1_estimate, alarms_per_10000=alarms_estimate)


class Gauge:
    """Measures one population."""

    def __init__(
        self, population: Population, reporting: Reporting, prevalence: float | None = None, detection: bool = False
    ) -> None:
        self.population, self.reporting = population, reporting
        self.prevalence, self.detection = prevalence, detection or prevalence is not None
        self.estimator = Estimator(population.evidence, reporting)

    def like(self, population: Population) -> Gauge:
        return Gauge(population, self.reporting, self.prevalence, self.detection)

    @cached_property
    def attacks(self) -> dict[str | None, Estimator]:
        return {name: Estimator(evidence, self.reporting) for name, evidence in self.population.attacks.items()}

    def complete(self, point: Point) -> Point:
        threshold, curve = point.threshold, self.estimator.curve
        if threshold is None:
            return point
        if self.attacks:
            rates = {name: e.rate("far", e.curve.cut_at_threshold(threshold)) for name, e in self.attacks.items()}
            point = with_attacks(point, rates)
        if curve.has_both:
            point = with_precision(point, self.prevalence or curve.prevalence, in_full=self.detection)
        return replace(point, threshold=None) if self.population.is_decision_log else point

    def at(self, kind: str, value: float) -> Point:
        """The point at a ``"far"``, an ``"frr"`` or a ``"threshold"``."""
        side: Side = "far" if kind == "far" else "frr"
        return self.complete(
            self.estimator.at_threshold(value) if kind == "threshold" else self.estimator.at_target(side, value)
        )

    def at_same_threshold(self, other: Point) -> Point:
        threshold = DECISION_THRESHOLD if self.population.is_decision_log else other.threshold
        if threshold is None:
            return self.estimator.unreachable(other.reason or Text("There is no single threshold."), other.target)
        return self.complete(self.estimator.at_threshold(threshold, other.target))

    def eer(self, definition: str) -> Eer:
        if self.population.is_decision_log:
            return Eer(
                None, None, None, None, definition, self.estimator.unreachable(Text("A log of decisions has no curve."))
            )
        eer = self.estimator.eer(definition)
        return replace(eer, point=self.complete(eer.point))

    def auc(self) -> Estimate:
        return Estimate(None, None, None, None) if self.population.is_decision_log else self.estimator.auc()


def with_attacks(point: Point, rates: Mapping[str | None, Rate]) -> Point:
    types = [AttackType(name, rate) for name, rate in rates.items() if name is not None]
    worst = max(types, key=lambda kind: (kind.rate.value or 0, kind.rate.at_most or 0), default=None)
    acer = _mean(worst.rate if worst else rates[None], point.frr)
    return replace(point, attacks=rates[None], attack_types=types or None, worst_attack=worst, acer=acer)


def with_hter(point: Point) -> Point:
    return replace(point, hter=_mean(point.far, point.frr))


def check_shares(given: Mapping[str, float], names: Sequence[str], keyword: str) -> dict[str, float]:
    """The shares under the data's own spelling of each scenario."""
    spelled = {name.casefold(): name for name in names} | {name: name for name in names}
    shares = {
        spelled.get(name, spelled.get(name.casefold().removesuffix(".0"), name)): share for name, share in given.items()
    }
    if shares.keys() != set(names):
        raise InputError(
            Text(
                "{option} names {given:list}, but the scenarios are {names:list}. Give each of them a share.",
                option=flag(keyword),
                given=list(given),
                names=list(names),
            )
        )
    return {name: shares[name] for name in names}


@dataclass(frozen=True)
class Mix:
    """Scenarios with their shares of the genuine and of the impostor traffic."""

    gauges: dict[str, Gauge]
    shares: dict[Side, list[float]]

    @staticmethod
    def of(
        gauges: dict[str, Gauge], traffic: Mapping[str, float] | None, impostor_traffic: Mapping[str, float] | None
    ) -> Mix:
        shares: dict[Side, list[float]] = {}
        asked: dict[Side, tuple[Mapping[str, float] | None, str]] = {
            "frr": (traffic, "traffic"),
            "far": (impostor_traffic or traffic, "impostor_traffic" if impostor_traffic else "traffic"),
        }
        for side, (given, keyword) in asked.items():
            classes = [
                g.estimator.curve.impostor if side == "far" else g.estimator.curve.genuine for g in gauges.values()
            ]
            sizes = [scores.mass * scores.unit for scores in classes]
            shares[side] = [size / (sum(sizes) or 1) for size in sizes]
            if given is not None:
                shares[side] = list(check_shares(given, list(gauges), keyword).values())
                for name, size, share in zip(gauges, sizes, shares[side], strict=True):
                    if share and not size and any(sizes):
                        raise empty_class(name, side)
        return Mix(gauges, shares)

    def rate(
        self, side: Side, estimators: Sequence[Estimator], shares: Sequence[float], thresholds: Sequence[float]
    ) -> Rate:
        """Σ share · rate, bounded by Σ share · bound with the tail divided among the scenarios."""
        parts = [
            (e, share, e.curve.cut_at_threshold(t))
            for e, share, t in zip(estimators, shares, thresholds, strict=True)
            if e.total(side)
        ]
        if not parts:
            return Rate.undefined(0)
        sums = np.zeros(5)
        for estimator, share, cut in parts:
            bounds = estimator.bounds
            ends = (bounds.at(side, cut, tail / len(estimators)) for tail in (bounds.two_sided, bounds.one_sided))
            sums += share * np.array([estimator.value(side, cut), *next(ends), *next(ends)])
        value, low, high, at_least, at_most = sums.clip(0, 1).tolist()
        errors = sum(estimator.curve.errors(cut)[side == "far"] for estimator, _, cut in parts)
        total = sum(estimator.total(side) for estimator, _, _ in parts)
        return Rate(value, low, high, parts[0][0].bounds.method, errors, total, at_least, at_most)

    def overall(self, thresholds: Sequence[float], target: dict[str, float] | None = None) -> Point:
        gauges = list(self.gauges.values())
        sides: tuple[Side, Side] = "far", "frr"
        far, frr = (self.rate(side, [g.estimator for g in gauges], self.shares[side], thresholds) for side in sides)
        fn, fp = frr.errors or 0, far.errors or 0
        threshold = thresholds[0] if len(set(thresholds)) == 1 else None
        point = Point(threshold, frr.total - fn, fn, fp, far.total - fp, frr.complement(), far, frr, target)
        attacks = {}
        for kind in dict.fromkeys(kind for gauge in gauges for kind in gauge.attacks):
            present = [(g.attacks[kind], t) for g, t in zip(gauges, thresholds, strict=True) if kind in g.attacks]
            totals = np.array([estimator.total("far") for estimator, _ in present])
            attacks[kind] = self.rate(
                "far", [e for e, _ in present], (totals / totals.sum()).tolist(), [t for _, t in present]
            )
        return with_attacks(point, attacks) if attacks else point


def empty_class(scenario: str, side: str) -> InputError:
    return InputError(
        Text(
            "Scenario {name:q} has no {kind} trials, so its {rate} is unknown. Add some, or leave it out with --where.",
            name=scenario,
            kind=Text("{impostor}") if side == "far" else Text("{genuine}"),
            rate=Text("{FAR}") if side == "far" else Text("{FRR}"),
        )
    )
