"""Picking one threshold, or one for each scenario, from those that meet the limits."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from verdet.analysis import groups as grouping
from verdet.analysis.metrics import cheapest_level
from verdet.analysis.scored import InMemory, ScoredTrials
from verdet.analysis.summary import Gauge
from verdet.analysis.thresholds import advice as advising
from verdet.analysis.thresholds.advice import Advice
from verdet.analysis.thresholds.search import Chain, Search, ruler_of
from verdet.analysis.thresholds.verdicts import attack_types, require_classes
from verdet.analysis.traffic import Traffic
from verdet.messages import InputError, Text, Wording
from verdet.options import Choosing, Deciding
from verdet.policy.policy import Scenarios
from verdet.studies.shared.call import Call
from verdet.uncertainty import Point
from verdet.uncertainty.bounds import ERROR_TYPES

Status = Literal["found", "unproven", "infeasible"]


@dataclass
class Picked:
    gauge: Gauge
    mix: Traffic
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
    call: Call, scored: ScoredTrials, limits: dict[str, float], choosing: Choosing, ways: int
) -> Picked:
    # The search needs bounds in closed form, and the dev figures must be the ones that it used.
    reporting = (
        dataclasses.replace(call.reporting, interval="auto")
        if call.reporting.interval == "bootstrap"
        else call.reporting
    )
    gauge = Gauge(scored, reporting, None, Wording.current().terms == "detection")
    columns = _scenario_columns(call, scored, choosing)
    # With normal data alone, each scenario can still be held to a FAR.
    trades_off = choosing.pick in ("eer", "cost") or (
        columns and (gauge.estimator.total("frr") or choosing.budget == "shared")
    )
    needed = limits | ({"far": 1.0, "frr": 1.0} if trades_off else {})
    require_classes(gauge, needed)
    if (tail := scored.evidence.tail) is not None and limits.get("far", 1) > tail:
        raise InputError(Text("With --tail, give a --max-far that is no higher than it."))
    mix = Traffic.single(gauge)
    if columns:
        gauges = grouping.split_gauges(gauge, columns)
        for name, part in gauges.items():
            require_classes(part, needed, name)
        mix = Traffic.of(gauges, call.reporting.shares("traffic"), call.reporting.shares("impostor_traffic"))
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


def _scenario_columns(call: Call, scored: ScoredTrials, choosing: Choosing) -> list[str]:
    """Those of ``--threshold-by``; else, if there is traffic to weight, the first ``--by``."""
    weighted = grouping.has_traffic(call.reporting, scenarios=bool(choosing.threshold_by or call.reporting.by))
    return [scored.column(column, "threshold_by") for column in choosing.threshold_by or call.reporting.by[:weighted]]


def with_other_rules(scored: ScoredTrials, deciding: Deciding) -> list[ScoredTrials]:
    if not isinstance(scored, InMemory) or scored.attempts is None:
        return [scored]
    first = scored.attempts.attempt_rule
    rules = (replace(first, min_matches=k, window=deciding.window or k) for k in deciding.min_matches[1:])
    scores, frames = scored.frames.score, scored.attempts.frames
    others = (InMemory(scored.raw, replace(scored.steps, attempts=rule), scores, frames) for rule in rules)
    return [scored, *others]


def merit(picked: Picked) -> tuple[Any, ...]:
    """Of several rules the best status wins, then the lowest FRR at the FAR limit, then the fewest frames."""
    search = picked.search
    if picked.status == "infeasible":
        return (2,)
    if "far" not in search.limits:
        far, frr = (search.weighted(error_type, picked.levels, False) for error_type in ERROR_TYPES)
        return picked.status != "found", far if search.limits else far + frr
    chain = search.chain(picked.status == "found" and search.risk(picked.levels, True) <= 1)
    return picked.status != "found", search.weighted("frr", chain.levels(min(chain.first_safe, chain.size - 1)), False)


def fixed_thresholds(picked: Picked, call: Call, choosing: Choosing) -> float | Scenarios:
    if not (columns := _scenario_columns(call, picked.gauge.scored, choosing)):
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
    more_data_helps = not picked.gauge.scored.is_in_doubt
    if picked.status == "found" and not more_data_helps:
        return Advice()
    if picked.status == "found":
        return advising.likely_test_size(picked.gauge, picked.search, picked.levels)

    def alone(error_type: str, limit: float) -> Point:
        """Where the observed rate just meets one limit."""
        if len(picked.mix.gauges) == 1:
            return picked.gauge.at(error_type, limit)
        search = Search(picked.mix, {error_type: limit}, choosing.budget == "shared", 1, picked.search.common)
        chain = search.chain(False)
        if not (among := search.feasible(chain, False)):
            return picked.gauge.estimator.unreachable(Text("There is no single threshold."), {error_type: limit})
        return picked.mix.overall(
            picked.thresholds_at(chain.levels(among[0 if error_type == "far" else -1])), {error_type: limit}
        )

    far, frr = (alone(error_type, limits[error_type]) if error_type in limits else None for error_type in ERROR_TYPES)
    more = (
        advising.data_to_settle(picked.gauge, picked.search, picked.levels)
        if picked.levels and more_data_helps
        else None
    )
    return Advice(
        far, frr, more, advising.second_factor(alone("frr", limits["frr"] / 2), limits) if far and frr else None
    )
