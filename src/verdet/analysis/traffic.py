"""Overall rates as a mix of scenarios, each with its share of the traffic."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from verdet.analysis.points import with_attacks
from verdet.analysis.scored.base import ScoredTrials
from verdet.messages import InputError, Text
from verdet.messages.names import class_name, rate_name
from verdet.options.values import flag
from verdet.uncertainty import Estimator, Point, Rate
from verdet.uncertainty.bounds import CLASS_OF, ERROR_TYPES, ErrorType
from verdet.uncertainty.estimates import UNDEFINED
from verdet.uncertainty.estimator import past_tail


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


class Part(NamedTuple):
    """What one scenario, given by its place in the mix, adds to an overall rate."""

    scenario: int
    estimator: Estimator
    share: float


@dataclass(frozen=True)
class Limited:
    """One rate that must meet a limit. The search on dev data and the verdict on test data read the same list."""

    rate: str
    limit: float
    attack_type: str | None
    scenario: str | None
    """``None`` for the overall rate."""
    parts: list[Part]


def _mass(estimator: Estimator, error_type: ErrorType) -> float:
    scores = estimator.curve.impostor if error_type == "far" else estimator.curve.genuine
    return scores.mass * scores.unit


@dataclass(frozen=True)
class Traffic:
    """Scenarios with their shares of the genuine and of the impostor traffic."""

    scenarios: dict[str, ScoredTrials]
    shares: dict[ErrorType, list[float]]
    given: frozenset[ErrorType]
    """The classes whose shares were given, and are not just those of the data."""

    @staticmethod
    def of(
        scenarios: dict[str, ScoredTrials],
        traffic: Mapping[str, float] | None,
        impostor_traffic: Mapping[str, float] | None,
    ) -> Traffic:
        shares: dict[ErrorType, list[float]] = {}
        asked: dict[ErrorType, tuple[Mapping[str, float] | None, str]] = {
            "frr": (traffic, "traffic"),
            "far": (impostor_traffic or traffic, "impostor_traffic" if impostor_traffic else "traffic"),
        }
        for error_type, (given, keyword) in asked.items():
            sizes = [_mass(scored.estimator, error_type) for scored in scenarios.values()]
            shares[error_type] = [size / (sum(sizes) or 1) for size in sizes]
            if given is not None:
                shares[error_type] = list(check_shares(given, list(scenarios), keyword).values())
                for name, size, share in zip(scenarios, sizes, shares[error_type], strict=True):
                    if share and not size and any(sizes):
                        raise empty_class(name, error_type)
        return Traffic(
            scenarios, shares, frozenset(error_type for error_type in ERROR_TYPES if asked[error_type][0] is not None)
        )

    @staticmethod
    def single(scored: ScoredTrials) -> Traffic:
        return Traffic.of({"": scored}, None, None)

    def by_class(self) -> dict[str, dict[str, float]]:
        """Each scenario's share of the genuine and of the impostor trials."""
        names = {"genuine": self.shares["frr"], "impostor": self.shares["far"]}
        return {kind: dict(zip(self.scenarios, shares, strict=True)) for kind, shares in names.items()}

    def parts(self, error_type: ErrorType) -> list[Part]:
        places = enumerate(zip(self.scenarios.values(), self.shares[error_type], strict=True))
        return [
            Part(place, scored.estimator, share)
            for place, (scored, share) in places
            if scored.estimator.total(error_type)
        ]

    @cached_property
    def attack_parts(self) -> dict[str | None, list[Part]]:
        """All attacks, and each type. They follow the impostors' traffic, among the scenarios that have them."""
        scenarios, found = list(self.scenarios.values()), {}
        for kind in sorted({kind for scored in scenarios for kind in scored.attacks}, key=lambda kind: kind or ""):
            present = {place: scored.attacks[kind] for place, scored in enumerate(scenarios) if kind in scored.attacks}
            shares = [self.shares["far"][place] for place in present]
            if "far" not in self.given or not any(shares):
                shares = [_mass(estimator, "far") for estimator in present.values()]
            found[kind] = [Part(*part, s / sum(shares)) for part, s in zip(present.items(), shares, strict=True)]
        return found

    def limited(self, limits: Mapping[str, float], *, each: bool) -> list[Limited]:
        """Every rate that the limits hold. With ``each``, FAR and attacks are held in each scenario too."""
        rates: list[tuple[str, str | None, list[Part]]] = [("far", None, self.parts("far"))]
        rates.append(("frr", None, self.parts("frr")))
        has_types = len(self.attack_parts) > 1
        rates += [("attack", kind, parts) for kind, parts in self.attack_parts.items() if kind or not has_types]
        names, limited = list(self.scenarios), []
        for rate, kind, parts in (entry for entry in rates if entry[0] in limits):
            limited.append(Limited(rate, limits[rate], kind, None, parts))
            for part in parts if each and rate != "frr" else ():
                limited.append(Limited(rate, limits[rate], kind, names[part.scenario], [part._replace(share=1.0)]))
        return limited

    def rate(self, error_type: ErrorType, parts: Sequence[Part], thresholds: Sequence[float]) -> Rate:
        """Σ share · rate, bounded by Σ share · bound with the tail divided among the scenarios."""
        total = sum(part.estimator.total(error_type) for part in parts)
        sums, errors, methods = np.zeros(5), 0, []
        for place, estimator, share in parts:
            bounds, cut = estimator.bounds, estimator.curve.cut_at_threshold(thresholds[place])
            if not estimator.evidence.covers(cut):
                return Rate.undefined(total)
            intervals = estimator.rate_intervals(error_type, cut)
            both, one = (intervals.at(alpha / len(self.scenarios)) for alpha in (bounds.two_sided, intervals.one_sided))
            methods.append(intervals.method)
            sums += share * np.array([estimator.value(error_type, cut), *both, *one])
            errors += estimator.curve.errors(cut)[CLASS_OF[error_type]]
        if not parts:
            return Rate.undefined(0)
        value, low, high, at_least, at_most = sums.clip(0, 1).tolist()
        first = parts[0].estimator
        weighted = first.evidence.is_weighted or (error_type in self.given and len(parts) > 1)
        return Rate(
            value,
            low,
            high,
            "bootstrap" if "bootstrap" in methods else methods[0],
            errors,
            total,
            at_least,
            at_most,
            weighted,
        )

    def overall(self, thresholds: Sequence[float], target: dict[str, float] | None = None) -> Point:
        far, frr = (self.rate(error_type, self.parts(error_type), thresholds) for error_type in ERROR_TYPES)
        if far.errors is None or frr.errors is None:
            return Point(None, None, None, None, None, UNDEFINED, far, frr, target, past_tail(self._tail))
        fn, fp = frr.errors, far.errors
        threshold = thresholds[0] if len(set(thresholds)) == 1 else None
        point = Point(threshold, frr.total - fn, fn, fp, far.total - fp, frr.complement(), far, frr, target)
        attacks = {kind: self.rate("far", parts, thresholds) for kind, parts in self.attack_parts.items()}
        return with_attacks(point, attacks) if attacks else point

    @property
    def _tail(self) -> float | None:
        return next(iter(self.scenarios.values())).estimator.evidence.tail


def empty_class(scenario: str, error_type: str) -> InputError:
    return InputError(
        Text(
            "Scenario {name:q} has no {kind} trials, so its {rate} is unknown. Add some, or leave it out with --where.",
            name=scenario,
            kind=class_name(error_type),
            rate=rate_name(error_type),
        )
    )
