"""Overall rates as a mix of scenarios, each with its share of the traffic."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np
from msgspec.structs import replace

from verdet.analysis.points import with_alarms, with_attacks, without_classes
from verdet.analysis.scored.base import ScoredTrials
from verdet.arrays import Floats
from verdet.curve import Cut
from verdet.messages import InputError, Text
from verdet.messages.names import class_name, rate_name
from verdet.options.values import flag
from verdet.policy.parts import Budget
from verdet.uncertainty import Estimator, Point, Rate
from verdet.uncertainty.alarms import Alarms, Joint, mass_of
from verdet.uncertainty.bounds import CLASS_OF, ERROR_TYPES, ErrorType
from verdet.uncertainty.estimates import UNDEFINED
from verdet.uncertainty.estimator import past_tail

OF_THE_MIX = ("alarm", "precision", "review")
"""The limits that depend on the base rate."""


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
    alarms: Alarms | None = None
    """For a rate that is not one class's own. Its members are the scenarios of ``parts``."""

    @property
    def is_loss(self) -> bool:
        """Whether a stricter threshold makes it worse."""
        return self.rate == "frr"


def _mass(estimator: Estimator, error_type: ErrorType) -> float:
    return mass_of(estimator.curve.impostor if error_type == "far" else estimator.curve.genuine)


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

    @cached_property
    def alarms(self) -> Alarms:
        shares = zip(self.shares["frr"], self.shares["far"], strict=True)
        members = [scored.member(own) for scored, own in zip(self.scenarios.values(), shares, strict=True)]
        return Alarms(members, self._first.options.prevalence, reweighted=bool(self.given) and len(members) > 1)

    def cuts(self, thresholds: Sequence[float]) -> list[Cut]:
        return [one.curve.cut_at_threshold(at) for one, at in zip(self.scenarios.values(), thresholds, strict=True)]

    def cost(self, levels: Sequence[Floats]) -> Floats:
        """At some levels of each scenario, as if the trials came in the traffic's shares."""
        found, total = Traffic.of(self.scenarios, None, None).shares, np.zeros(len(levels[0]))
        for place, scored in enumerate(self.scenarios.values()):
            assert scored.money is not None
            genuine, impostor = (self.shares[own][place] / (found[own][place] or 1) for own in ("frr", "far"))
            total += scored.money.at(
                levels[place], (genuine * scored.class_scales[0], impostor * scored.class_scales[1])
            )
        return total

    def _joint(self, rate: str, limit: float, each: bool) -> Iterator[Limited]:
        parts = [
            Part(place, scored.estimator, share)
            for place, (scored, share) in enumerate(zip(self.scenarios.values(), self.shares["far"], strict=True))
        ]
        yield Limited(rate, limit, None, None, parts, self.alarms)
        for (name, scored), part in zip(self.scenarios.items(), parts, strict=True) if each else ():
            yield Limited(rate, limit, None, name, [part._replace(share=1.0)], Traffic.single(scored).alarms)

    def limited(self, limits: Mapping[str, float], budget: Budget) -> list[Limited]:
        """Every rate that the limits hold: overall, and unless the budget is shared, in each scenario too.

        Only the budget ``all`` holds each scenario to the limit on FRR.
        """
        rates: list[tuple[str, str | None, list[Part]]] = [("far", None, self.parts("far"))]
        rates.append(("frr", None, self.parts("frr")))
        has_types = len(self.attack_parts) > 1
        rates += [("attack", kind, parts) for kind, parts in self.attack_parts.items() if kind or not has_types]
        names, limited = list(self.scenarios), []
        for rate, kind, parts in (entry for entry in rates if entry[0] in limits):
            limited.append(Limited(rate, limits[rate], kind, None, parts))
            for part in parts if budget == "all" or (budget == "each" and rate != "frr") else ():
                limited.append(Limited(rate, limits[rate], kind, names[part.scenario], [part._replace(share=1.0)]))
        if self.alarms.reweighted and self._first.options.prevalence is None and limits.keys() & OF_THE_MIX:
            raise InputError(Text("With --traffic, the data does not show the real base rate. Give --prevalence too."))
        for rate in (rate for rate in get_args(Joint) if rate in limits):
            limited += self._joint(rate, limits[rate], budget != "shared")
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
            return Point(
                None, None, None, None, None, UNDEFINED, far, frr, target, past_tail(self._first.evidence.tail)
            )
        fn, fp = frr.errors, far.errors
        threshold = thresholds[0] if len(set(thresholds)) == 1 else None
        point = Point(threshold, frr.total - fn, fn, fp, far.total - fp, frr.complement(), far, frr, target)
        attacks = {kind: self.rate("far", parts, thresholds) for kind, parts in self.attack_parts.items()}
        cuts = self.cuts(thresholds)
        point = with_alarms(with_attacks(point, attacks) if attacks else point, self.alarms, cuts)
        if self._first.money is not None:
            levels = [np.array([one.curve.gap(cut)[1]]) for one, cut in zip(self.scenarios.values(), cuts, strict=True)]
            point = replace(point, cost=float(self.cost(levels)[0]))
        return point if self._first.has_labels else without_classes(point)

    @property
    def _first(self) -> ScoredTrials:
        return next(iter(self.scenarios.values()))


def empty_class(scenario: str, error_type: str) -> InputError:
    return InputError(
        Text(
            "Scenario {name:q} has no {kind} trials, so its {rate} is unknown. Add some, or leave it out with --where.",
            name=scenario,
            kind=class_name(error_type),
            rate=rate_name(error_type),
        )
    )
