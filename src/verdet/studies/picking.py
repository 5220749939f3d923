"""Picking one threshold, or one for each scenario, from those that meet the limits."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from verdet.messages import InputError, Text, Wording
from verdet.options import Choosing, Deciding
from verdet.policy.policy import Scenarios
from verdet.studies import advice as advising
from verdet.studies import groups as grouping
from verdet.studies.advice import Advice
from verdet.studies.call import Call
from verdet.studies.field import cheapest_level
from verdet.studies.measure import Gauge
from verdet.studies.mix import Mix
from verdet.studies.population import Held, Population
from verdet.studies.search import Chain, Search, ruler_of
from verdet.studies.verdicts import attack_types, require_classes
from verdet.uncertainty import Point
from verdet.uncertainty.bounds import SIDES

Status = Literal["found", "unproven", "infeasible"]


@dataclass
class Picked:
    gauge: Gauge
    mix: Mix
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
        ruler = ruler_of(self.gauge, self.search.limits)
        return [ruler.threshold(ruler.cut_at(level))] * len(self.mix.gauges)

    @property
    def thresholds(self) -> list[float]:
        return self.thresholds_at(self.levels)


def _preferred_level(gauge: Gauge, choosing: Choosing) -> float:
    curve = gauge.estimator.curve
    if choosing.costs is not None:
        return cheapest_level(gauge.estimator, choosing.costs)
    return curve.gap(curve.cut_at_eer() or (0, 0))[1]


def _pick_within(search: Search, chain: Chain, among: range, gauge: Gauge, choosing: Choosing, status: Status) -> int:
    pick, one_limit = choosing.pick, len({"frr" if name == "frr" else "risk" for name in search.limits}) == 1
    if pick == "margin" and one_limit and status == "found":
        pick = "strict" if "frr" in search.limits else "lenient"
    if pick == "margin":
        return search.widest_margin(chain, among, choosing.basis == "bounds")
    if pick in ("lenient", "strict"):
        return among[0 if pick == "lenient" else -1]
    if len(search.scenarios) > 1:
        raise InputError(Text("With scenarios and limits, --pick is margin, lenient or strict."))
    curve, levels = gauge.estimator.curve, search.scenarios[0].levels[among.start : among.stop]
    if choosing.costs is None:
        return among[min(int(levels.searchsorted(_preferred_level(gauge, choosing))), len(among) - 1)]
    points = curve.at_thresholds(curve.rule.turn(levels if curve.rule.accepts_ties else np.nextafter(levels, -np.inf)))
    return among[int((choosing.costs.weights[0] * points.frr + choosing.costs.weights[1] * points.far).argmin())]


def pick_thresholds(
    call: Call, population: Population, limits: dict[str, float], choosing: Choosing, ways: int
) -> Picked:
    # The search needs bounds in closed form, and the dev figures must be the ones that it used.
    reporting = (
        dataclasses.replace(call.reporting, interval="auto")
        if call.reporting.interval == "bootstrap"
        else call.reporting
    )
    gauge = Gauge(population, reporting, None, Wording.current().terms == "detection")
    columns = _scenario_columns(call, population, choosing)
    # With normal data alone, each scenario can still be held to a FAR.
    trades_off = choosing.pick in ("eer", "cost") or (
        columns and (gauge.estimator.total("frr") or choosing.budget == "shared")
    )
    needed = limits | ({"far": 1.0, "frr": 1.0} if trades_off else {})
    require_classes(gauge, needed)
    if (tail := population.evidence.tail) is not None and limits.get("far", 1) > tail:
        raise InputError(Text("With --tail, give a --max-far that is no higher than it."))
    mix = Mix.single(gauge)
    if columns:
        gauges = grouping.split_gauges(gauge, columns)
        for name, part in gauges.items():
            require_classes(part, needed, name)
        mix = Mix.of(gauges, call.reporting.shares("traffic"), call.reporting.shares("impostor_traffic"))
    search = Search(mix, limits, choosing.budget == "shared", ways, common=bool(columns) and not choosing.threshold_by)
    if "attack" in limits and "far" not in limits:
        for name in (name for name, part in mix.gauges.items() if not part.attacks and not search.common):
            raise InputError(
                Text(
                    "Scenario {name:q} has no attacks, so nothing limits its threshold. Add some, or give --max-far "
                    "too.",
                    name=name,
                )
            )
    if not limits:
        return Picked(
            gauge,
            mix,
            search,
            "found",
            [_preferred_level(gauge if search.common else part, choosing) for part in mix.gauges.values()],
        )
    tries: list[tuple[bool, Status]] = (
        [(True, "found"), (False, "unproven")] if choosing.basis == "bounds" else [(False, "found")]
    )
    for proven, status in tries:
        chain = search.chain(proven)
        if among := search.feasible(chain, proven):
            levels = list(chain.levels(_pick_within(search, chain, among, gauge, choosing, status)))
            if search.risk(levels, False) > 1:
                continue  # Infinite scores are accepted at every threshold.
            ends = (chain.levels(among[0])[0], chain.levels(among[-1])[0]) if status == "found" else None
            return Picked(gauge, mix, search, status, levels, ends)
    return Picked(gauge, mix, search, "infeasible", [])


def _scenario_columns(call: Call, population: Population, choosing: Choosing) -> list[str]:
    """Those of ``--threshold-by``; else, if there is traffic to weight, the first ``--by``."""
    weighted = grouping.has_traffic(call.reporting, scenarios=bool(choosing.threshold_by or call.reporting.by))
    return [
        population.column(column, "threshold_by") for column in choosing.threshold_by or call.reporting.by[:weighted]
    ]


def with_other_rules(population: Population, deciding: Deciding) -> list[Population]:
    if not isinstance(population, Held) or population.attempts is None:
        return [population]
    first = population.attempts.attempt_rule
    rules = (replace(first, min_matches=k, window=deciding.window or k) for k in deciding.min_matches[1:])
    scores, frames = population.frames.score, population.attempts.frames
    others = (Held(population.raw, replace(population.steps, attempts=rule), scores, frames) for rule in rules)
    return [population, *others]


def merit(picked: Picked) -> tuple[Any, ...]:
    """Of several rules the best status wins, then the lowest FRR at the FAR limit, then the fewest frames."""
    search = picked.search
    if picked.status == "infeasible":
        return (2,)
    if "far" not in search.limits:
        far, frr = (search.weighted(side, picked.levels, False) for side in SIDES)
        return picked.status != "found", far if search.limits else far + frr
    chain = search.chain(picked.status == "found" and search.risk(picked.levels, True) <= 1)
    return picked.status != "found", search.weighted("frr", chain.levels(min(chain.first_safe, chain.size - 1)), False)


def fixed_thresholds(picked: Picked, call: Call, choosing: Choosing) -> float | Scenarios:
    if not (columns := _scenario_columns(call, picked.gauge.population, choosing)):
        return picked.thresholds[0]
    names, mix = list(picked.mix.gauges), picked.mix
    traffic = dict(zip(names, mix.shares["frr"], strict=True)) if call.reporting.traffic is not None else None
    impostors = (
        dict(zip(names, mix.shares["far"], strict=True)) if call.reporting.impostor_traffic is not None else None
    )
    return Scenarios(
        columns,
        dict(zip(names, picked.thresholds, strict=True)),
        "shared" if picked.search.common else choosing.budget,
        traffic,
        impostors,
        attack_types(mix) if "attack" in picked.search.limits else UNSET,
    )


def advise(picked: Picked, limits: dict[str, float], choosing: Choosing) -> Advice:
    more_data_helps = not picked.gauge.population.is_in_doubt
    if picked.status == "found" and not more_data_helps:
        return Advice()
    if picked.status == "found":
        return advising.likely_test_size(picked.gauge, picked.search, picked.levels)

    def alone(side: str, limit: float) -> Point:
        """Where the observed rate just meets one limit."""
        if len(picked.mix.gauges) == 1:
            return picked.gauge.at(side, limit)
        search = Search(picked.mix, {side: limit}, choosing.budget == "shared", 1, picked.search.common)
        chain = search.chain(False)
        if not (among := search.feasible(chain, False)):
            return picked.gauge.estimator.unreachable(Text("There is no single threshold."), {side: limit})
        return picked.mix.overall(picked.thresholds_at(chain.levels(among[0 if side == "far" else -1])), {side: limit})

    far, frr = (alone(side, limits[side]) if side in limits else None for side in SIDES)
    more = (
        advising.data_to_settle(picked.gauge, picked.search, picked.levels)
        if picked.levels and more_data_helps
        else None
    )
    return Advice(
        far, frr, more, advising.second_factor(alone("frr", limits["frr"] / 2), limits) if far and frr else None
    )
