"""Overall rates as a mix of scenarios, each with its share of the traffic."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from verdet.messages import InputError, Text
from verdet.messages.names import class_name, rate_name
from verdet.options.values import flag
from verdet.studies.measure import Gauge, with_attacks
from verdet.uncertainty import Estimator, Point, Rate
from verdet.uncertainty.bounds import SIDES, Side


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
        far, frr = (self.rate(side, [g.estimator for g in gauges], self.shares[side], thresholds) for side in SIDES)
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
            kind=class_name(side),
            rate=rate_name(side),
        )
    )
