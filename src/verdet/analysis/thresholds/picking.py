"""Picking one threshold, or one for each scenario, from those that meet the limits."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from verdet.analysis import groups as grouping
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import InMemory, in_memory
from verdet.analysis.thresholds import advice as advising
from verdet.analysis.thresholds.advice import Advice
from verdet.analysis.thresholds.aims import TRADING_PICKS, badness, preferred_level, traded
from verdet.analysis.thresholds.search import Chain, Search, ruler_of
from verdet.analysis.thresholds.verdicts import attack_types, require_classes
from verdet.analysis.traffic import Traffic, empty_class
from verdet.messages import InputError, Text
from verdet.options import Options, Target
from verdet.options.values import flag
from verdet.policy.parts import Budget, Scenarios
from verdet.uncertainty import Point
from verdet.uncertainty.bounds import ERROR_TYPES, ErrorType

Status = Literal["found", "unproven", "infeasible"]
_MOST_TRIED = 300


@dataclass
class Picked:
    scored: ScoredTrials
    traffic: Traffic
    search: Search
    status: Status
    levels: list[float]
    ends: tuple[float, float] | None = None

    def thresholds_at(self, levels: Sequence[float]) -> list[float]:
        if self.search.common:
            return self.one_threshold_at(levels[0])
        return [scenario.threshold(level) for scenario, level in zip(self.search.scenarios, levels, strict=True)]

    def one_threshold_at(self, level: float) -> list[float]:
        """The same threshold for every scenario."""
        ruler = ruler_of(self.scored, self.search.limits)
        return [ruler.threshold(ruler.cut_at(level))] * len(self.traffic.scenarios)

    @property
    def thresholds(self) -> list[float]:
        return self.thresholds_at(self.levels)

    @property
    def one_threshold(self) -> float | None:
        """``None`` if there is none, or each scenario has its own."""
        return None if self.status == "infeasible" or self.scored.options.threshold_by else self.thresholds[0]

    def threshold_range(self) -> list[float] | None:
        """The lowest and the highest single threshold that meet the limits."""
        if self.ends is None or self.scored.options.threshold_by:
            return None
        return sorted(self.thresholds_at([end] * len(self.traffic.scenarios))[0] for end in self.ends)

    def one_for_all(self) -> Point | None:
        """Where each scenario has its own threshold: the single one that has the same risk."""
        options, search = self.scored.options, self.search
        if (
            self.status == "infeasible"
            or not options.threshold_by
            or not search.limits.keys() - {"frr"}
            or "precision" in search.limits
        ):
            return None
        proven = self.status == "found" and options.basis == "bounds"
        level = search.one_for_all(search.risk(self.levels, proven), proven)
        return self.traffic.overall(self.one_threshold_at(level))


def _pick_within(search: Search, chain: Chain, among: range, options: Options, status: Status) -> int:
    pick, one_limit = options.pick, len({"frr" if name == "frr" else "risk" for name in search.limits}) == 1
    if pick == "margin" and one_limit and status == "found":
        pick = "strict" if "frr" in search.limits else "lenient"
    if pick == "margin":
        return search.widest_margin(chain, among, options.basis == "bounds")
    if pick in ("lenient", "strict"):
        return among[0 if pick == "lenient" else -1]
    if len(search.scenarios) > 1:
        among = among[:: 1 + len(among) // _MOST_TRIED]
        return among[int(badness(search.traffic, list(np.array([chain.levels(at) for at in among]).T)).argmin())]
    [scored], levels = search.traffic.scenarios.values(), search.scenarios[0].levels[among.start : among.stop]
    if pick == "eer":
        return among[min(int(levels.searchsorted(preferred_level(scored))), len(among) - 1)]
    return among[int(badness(search.traffic, [levels]).argmin())]


def _searched(scored: ScoredTrials, search: Search) -> Picked:
    options = scored.options
    tries: list[tuple[bool, Status]] = (
        [(True, "found"), (False, "unproven")] if options.basis == "bounds" else [(False, "found")]
    )
    for proven, status in tries:
        chain = search.chain(proven)
        if among := search.feasible(chain, proven):
            levels = list(chain.levels(_pick_within(search, chain, among, options, status)))
            if search.imprecision(levels, proven) > 1:
                levels = list(chain.levels(among[0]))  # Precision wavers, so only the window's ends are sure.
            if max(search.risk(levels, False), search.imprecision(levels, False)) > 1:
                continue  # Infinite scores are accepted at every threshold.
            ends = (chain.levels(among[0])[0], chain.levels(among[-1])[0]) if status == "found" else None
            return Picked(scored, search.traffic, search, status, levels, ends)
    return Picked(scored, search.traffic, search, "infeasible", [])


def worst_status(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=get_args(Status).index)


def _each_alone(scored: ScoredTrials, search: Search, ways: int) -> Picked:
    """Where no limit ties the scenarios together."""
    parts = search.traffic.scenarios.values()
    each = [_searched(part, Search(Traffic.single(part), search.limits, "each", ways * len(parts))) for part in parts]
    status = worst_status(one.status for one in each)
    return Picked(
        scored, search.traffic, search, status, [] if status == "infeasible" else [one.levels[0] for one in each]
    )


def budget_of(options: Options, limits: Collection[str]) -> Budget:
    """Where the limit on FRR is the only one, it is what each scenario is held to."""
    if not options.threshold_by:
        return "shared"
    return "all" if options.budget == "each" and set(limits) == {"frr"} else options.budget


def pick_thresholds(scored: ScoredTrials, limits: dict[str, float], ways: int, budget: Budget | None = None) -> Picked:
    """``ways`` is the number of rules that are tried, among which the chance of being wrong is divided."""
    # The search needs bounds in closed form, and the dev figures must be the ones that it used.
    if scored.estimator.method.is_bootstrap:
        scored = scored.using(scored.options.without("interval"))
    options, columns = scored.options, _scenario_columns(scored)
    # With normal data alone, each scenario can still be held to a FAR.
    trades_off = options.pick in TRADING_PICKS or (
        columns and (scored.estimator.total("frr") or options.budget == "shared")
    )
    budget = budget or budget_of(options, limits)
    needed = limits | ({"frr": 1.0} if trades_off else {})
    needed |= {"far": 1.0} if trades_off and traded(scored) is scored.estimator else {}
    require_classes(scored, needed)
    if (tail := scored.evidence.tail) is not None and limits.get("far", 1) > tail:
        raise InputError(Text("With --tail, give a {max_far} that is no higher than it."))
    traffic = Traffic.single(scored)
    if columns:
        scenarios = scored.by(columns)
        for name, part in scenarios.items():
            require_classes(part, needed, name)
            if trades_off and not limits and not traded(part).curve.has_both:
                raise empty_class(name, "far")
        traffic = Traffic.of(scenarios, options.traffic, options.impostor_traffic)
    search = Search(traffic, limits, budget, ways, common=bool(columns) and not options.threshold_by)
    if "attack" in limits and not limits.keys() - {"attack", "frr"}:
        for name in (name for name, part in traffic.scenarios.items() if not part.attacks and not search.common):
            raise InputError(
                Text(
                    "Scenario {name:q} has no attacks, so nothing limits its threshold. Add some, or give {max_far} "
                    "too.",
                    name=name,
                )
            )
    if not limits:
        return Picked(
            scored,
            traffic,
            search,
            "found",
            [preferred_level(scored if search.common else part) for part in traffic.scenarios.values()],
        )
    are_apart = budget == "all" or (budget == "each" and "frr" not in limits and options.pick in TRADING_PICKS)
    return _each_alone(scored, search, ways) if columns and are_apart else _searched(scored, search)


def _scenario_columns(scored: ScoredTrials) -> list[str]:
    """Those of ``--threshold-by``; else, if there is traffic to weight, the first ``--by``."""
    options = scored.options
    is_weighted = grouping.has_traffic(options, scenarios=bool(options.threshold_by or options.by))
    if options.threshold_by:
        return [scored.column(column, "threshold_by") for column in options.threshold_by]
    return [scored.column(options.by[0], "by")] if is_weighted else []


def with_other_rules(scored: ScoredTrials, min_matches: Sequence[int], window: int | None) -> list[ScoredTrials]:
    """The same frames under each number of matches that is to be tried."""
    if len(set(min_matches)) < 2:
        return [scored]
    first = in_memory(scored, flag("attempt"))
    assert first.attempts is not None
    candidates: list[ScoredTrials] = [first]
    for matches in sorted(set(min_matches))[1:]:
        rule = replace(first.attempts.attempt_rule, min_matches=matches, window=window or matches)
        steps = replace(first.steps, attempts=rule)
        candidates.append(InMemory(first.raw, steps, first.frames.score, first.options, first.attempts.frames))
    return candidates


def merit(picked: Picked) -> tuple[Any, ...]:
    """Of several rules the best status wins, then the lowest FRR at the FAR limit, then the fewest frames."""
    search = picked.search
    if picked.status == "infeasible":
        return (2,)
    if not search.limits.keys() - {"frr", "attack"}:
        far, frr = (search.weighted(error_type, picked.levels, False) for error_type in ERROR_TYPES)
        return picked.status != "found", far if search.limits else far + frr
    if "far" not in search.limits:
        return picked.status != "found", search.weighted("frr", picked.levels, False)
    chain = search.chain(picked.status == "found" and search.risk(picked.levels, True) <= 1)
    return picked.status != "found", search.weighted(
        "frr", chain.levels(min(chain.first_safe, chain.size - 1)) if chain.size else picked.levels, False
    )


def fixed_thresholds(picked: Picked, budget: Budget) -> float | Scenarios:
    options = picked.scored.options
    if not (columns := _scenario_columns(picked.scored)):
        return picked.thresholds[0]
    names, traffic = list(picked.traffic.scenarios), picked.traffic
    genuine = dict(zip(names, traffic.shares["frr"], strict=True)) if options.traffic is not None else None
    impostors = dict(zip(names, traffic.shares["far"], strict=True)) if options.impostor_traffic is not None else None
    return Scenarios(
        columns,
        dict(zip(names, picked.thresholds, strict=True)),
        budget,
        genuine,
        impostors,
        attack_types(traffic) if "attack" in picked.search.limits else UNSET,
    )


def advise(picked: Picked, limits: dict[str, float]) -> Advice:
    options = picked.scored.options
    more_data_helps = not picked.scored.is_in_doubt
    if picked.status == "found" and not (more_data_helps and limits.keys() <= {"far", "frr", "attack"}):
        return Advice()
    if picked.status == "found":
        return advising.likely_test_size(picked.scored, picked.search, picked.levels)

    def alone(error_type: ErrorType, limit: float) -> Point:
        """Where the observed rate just meets one limit."""
        if len(picked.traffic.scenarios) == 1:
            return picked.scored.at(Target(error_type, limit))
        search = Search(
            picked.traffic,
            {error_type: limit},
            "each" if options.budget == "all" else options.budget,
            1,
            picked.search.common,
        )
        chain = search.chain(False)
        if not (among := search.feasible(chain, False)):
            return picked.scored.estimator.unreachable(Text("There is no single threshold."), {error_type: limit})
        return picked.traffic.overall(
            picked.thresholds_at(chain.levels(among[0 if error_type == "far" else -1])), {error_type: limit}
        )

    far, frr = (alone(error_type, limits[error_type]) if error_type in limits else None for error_type in ERROR_TYPES)
    more = (
        advising.data_to_settle(picked.scored, picked.search, picked.levels)
        if picked.levels and more_data_helps
        else None
    )
    return Advice(
        far, frr, more, advising.second_factor(alone("frr", limits["frr"] / 2), limits) if far and frr else None
    )
