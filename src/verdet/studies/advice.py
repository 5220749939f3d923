"""What would help when no threshold is proved, and how large a test should be."""

from __future__ import annotations

import math

from verdet.studies.result import Record
from verdet.studies.search import Search
from verdet.studies.verdicts import Judgement
from verdet.uncertainty import Point
from verdet.uncertainty.bounds import SIDES, Bounds
from verdet.uncertainty.clusters import Spread
from verdet.uncertainty.sizes import growth_to_prove, trials_for_power

POWER = 0.8


class MoreData(Record, frozen=True):
    """``factor`` times as much data at the same rate would prove the limit; ``None`` if none would."""

    rate: str
    factor: float | None
    trials: int | None
    needs_new_subjects: bool


class SecondFactor(Record, frozen=True):
    """With this system at ``threshold``, and both required to match, if their errors are independent."""

    threshold: float | None
    max_far: float
    max_frr: float


class Advice(Record, frozen=True):
    frr_at_far_limit: Point | None = None
    far_at_frr_limit: Point | None = None
    more_data: list[MoreData] | None = None
    second_factor: SecondFactor | None = None
    test_trials: dict[str, int | None] | None = None
    """The test size at which a pass is 80% likely, if the dev rates hold."""


def more_data(parts: list[tuple[Bounds, Spread, float, float]], side: str, limit: float, total: int) -> MoreData:
    """``parts`` are the bounds, spread, tail and share that add up to the rate's bound."""

    def upper(factor: float) -> float:
        grown = (
            (b, s._replace(errors=s.errors * factor, total=s.total * factor), t, share) for b, s, t, share in parts
        )
        return sum(share * bounds.of_spread(spread, tail)[1] for bounds, spread, tail, share in grown)

    factor = growth_to_prove(upper, limit)
    return MoreData(side, factor, math.ceil(factor * total) if factor else None, parts[0][0].clusters is not None)


def data_to_settle(search: Search, levels: list[float]) -> list[MoreData]:
    needs = []
    for side in (side for side in SIDES if side in search.limits):
        parts = [
            (s.estimator.bounds, s.estimator.bounds.spread(side, s.estimator.curve.cut_at(level)), s.tail, share)
            for s, level, share in zip(search.scenarios, levels, search.shares[side], strict=True)
        ]
        total = sum(scenario.estimator.total(side) for scenario in search.scenarios)
        ways = [[(*part[:3], 1.0)] for part in parts] if side == "far" and not search.shared else [parts]
        need = max(
            (more_data(way, side, search.limits[side], total) for way in ways), key=lambda n: n.factor or math.inf
        )
        if need.factor != 1:
            needs.append(need)
    return needs


def likely_test_size(search: Search, levels: list[float]) -> dict[str, int | None]:
    """Dev's rates with half an error added, since a threshold is tuned to the data that chose it."""
    sizes: dict[str, int | None] = {}
    sides = [side for side in SIDES if side in search.limits]
    for side in sides:
        needed: list[float] = []
        scenarios = search.scenarios
        total = sum(scenario.estimator.total(side) for scenario in scenarios)
        for scenario, level in zip(scenarios, levels, strict=True):
            bounds = scenario.estimator.bounds
            spread = bounds.spread(side, scenario.estimator.curve.cut_at(level))
            effect = spread.trials_worth_one
            own = side == "far" and not search.shared
            rate = (
                spread.errors / spread.total if own else search.weighted(side, levels, False)
            ) + effect / 2 / spread.total
            size = trials_for_power(
                search.limits[side], rate, bounds.one_sided / len(scenarios), POWER ** (1 / len(sides))
            )
            needed.append(math.inf if size is None else size[0] * effect * total / spread.total)
        sizes["impostor" if side == "far" else "genuine"] = (
            math.ceil(max(needed)) if math.isfinite(max(needed)) else None
        )
    return sizes


def second_factor(half_frr: Point, limits: dict[str, float]) -> SecondFactor | None:
    """``half_frr`` is this system at half the FRR limit. FARs multiply, and so do TARs."""
    far, frr = half_frr.far.value, half_frr.frr.value
    if not far or frr is None or far <= limits["far"]:
        return None
    return SecondFactor(half_frr.threshold, limits["far"] / far, 1 - (1 - limits["frr"]) / (1 - frr))


def data_to_settle_verdict(judgement: Judgement) -> list[MoreData]:
    """For each open question about FAR or FRR, the hardest case."""
    mix, needs = judgement.measured.mix, []
    for side in SIDES:
        undecided = [
            one
            for one in judgement.requirements
            if one.rate == side and one.verdict == "inconclusive" and one.measured.value is not None
        ]
        names, parts, whole = list(mix.gauges), {}, []
        for place, estimator, share in mix.parts(side) if undecided else ():
            bounds = estimator.bounds
            spread = bounds.spread(side, estimator.curve.cut_at_threshold(judgement.measured.thresholds[place]))
            parts[names[place]] = [(bounds, spread, bounds.one_sided, 1.0)]
            whole.append((bounds, spread, bounds.one_sided / len(names), share))
        total = judgement.gauge.estimator.total(side)
        found = [more_data(whole if one.of is None else parts[one.of], side, one.limit, total) for one in undecided]
        needs += sorted(found, key=lambda need: need.factor or math.inf)[-1:]
    return needs
