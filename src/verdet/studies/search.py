"""Finding the thresholds that meet the limits.

Every way of setting thresholds becomes a *chain*: candidates in order from lenient to strict, along which the
risk (FAR or attack rate ÷ its limit) falls and the loss (FRR ÷ its limit) rises. One search serves them all.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verdet.curve import ClassTrials, Curve, Floats
from verdet.studies.measure import Gauge
from verdet.studies.mix import Mix
from verdet.uncertainty import Estimator
from verdet.uncertainty.bounds import Side

_RECHECKED = 150
_EXHAUSTIVE = 400
_BUDGET_STEPS = 4096
_MOST_CANDIDATES = 300
_MOST_ON_FRONTIER = 3000


def _ratio(rate: float, limit: float) -> float:
    return rate / max(limit, 1e-300)


class Scenario:
    """One curve's candidate levels, and the rates or their bounds there. A level is the lowest accepted."""

    def __init__(self, gauge: Gauge, limits: dict[str, float], ways: int, far_ceiling: float | None = None) -> None:
        """The tail of each bound is divided among ``ways`` of being wrong."""
        self.estimator, self.limits = gauge.estimator, limits
        bounds = self.estimator.bounds
        self.tail = (bounds.two_sided if len(limits) > 1 else bounds.one_sided) / ways
        attacks = [e for name, e in gauge.attacks.items() if name is not None or len(gauge.attacks) == 1]
        self.risks = [(e, limits["attack"]) for e in attacks] if "attack" in limits else []
        self.ceilings = list(self.risks)
        if "far" in limits:
            self.ceilings.append((self.estimator, limits["far"] if far_ceiling is None else far_ceiling))
            self.risks += [(self.estimator, limits["far"])] if far_ceiling is None else []
        self.ruler = self.estimator.curve
        if "attack" in limits and attacks:
            # A threshold must fall in a gap between the scores of all three classes.
            levels = np.concatenate([self.ruler.impostor.levels, gauge.attacks[None].curve.impostor.levels])
            self.ruler = Curve.of_trials(ClassTrials(self.ruler.genuine.levels), ClassTrials(levels), self.ruler.rule)

    @cached_property
    def levels(self) -> Floats:
        """Those where the observed risk meets its limits; a bound can meet them nowhere else."""
        ruler = self.ruler
        floors = [e.curve.gap(e.curve.cut_at_far(limit) or (0, 0))[0] for e, limit in self.ceilings]
        lenient = ruler.finite(ruler.cut_above(max(floors, default=-math.inf)))
        return np.append(ruler.levels_between(lenient, ruler.strictest), np.inf)

    def rate(self, side: Side, level: float, proven: bool, estimator: Estimator | None = None) -> float:
        estimator = estimator or self.estimator
        if not estimator.total(side):
            return 0.0
        cut = estimator.curve.cut_at(level)
        return estimator.bounds.at(side, cut, self.tail)[1] if proven else estimator.value(side, cut)

    def risk(self, level: float, proven: bool) -> float:
        return max((_ratio(self.rate("far", level, proven, e), limit) for e, limit in self.risks), default=0.0)

    def first_within(self, risk: float, proven: bool) -> int:
        """The most lenient level from which on the risk stays within ``risk``."""
        levels = self.levels
        first = bisect_left(levels.data, True, key=lambda level: self.risk(level, proven) <= risk)
        if proven and risk == 1 and first < len(levels) and self.estimator.bounds.clusters:
            # Padded bounds are not quite monotone, so look at the next stricter steps too.
            impostors = self.estimator.curve.impostor.levels
            for level in impostors[impostors.searchsorted(levels[first]) :][:_RECHECKED][::-1].tolist():
                if self.risk(level, proven) > risk:
                    return int(levels.searchsorted(level)) + 1
        return first

    def threshold(self, level: float) -> float:
        return self.ruler.threshold(self.ruler.cut_at(level))


@dataclass
class Chain:
    size: int
    levels: Callable[[int], Sequence[float]]
    """A candidate's level for each scenario."""
    first_safe: int


class Search:
    def __init__(self, mix: Mix, limits: dict[str, float], shared: bool, ways: int, common: bool = False) -> None:
        """With ``common``, the scenarios share one threshold as well as one budget."""
        self.common, shared = common, shared or common
        self.limits, self.shares, count = limits, mix.shares, len(mix.gauges)
        self.shared = shared and count > 1 and "far" in limits
        self.scenarios = [
            Scenario(gauge, limits, ways * count, min(_ratio(limits["far"], share), 1) if self.shared else None)
            for gauge, share in zip(mix.gauges.values(), mix.shares["far"], strict=True)
        ]

    def weighted(self, side: Side, levels: Sequence[float], proven: bool) -> float:
        parts = zip(self.scenarios, self.shares[side], levels, strict=True)
        return math.fsum(share * scenario.rate(side, level, proven) for scenario, share, level in parts)

    def risk(self, levels: Sequence[float], proven: bool) -> float:
        risk = max(scenario.risk(level, proven) for scenario, level in zip(self.scenarios, levels, strict=True))
        return (
            max(risk, _ratio(round(self.weighted("far", levels, proven), 15), self.limits["far"]))
            if self.shared
            else risk
        )

    def loss(self, levels: Sequence[float], proven: bool) -> float:
        if "frr" not in self.limits:
            return 0.0
        frr = self.weighted("frr", levels, proven)
        return _ratio(frr if len(levels) == 1 else round(frr, 15), self.limits["frr"])

    def chain(self, proven: bool) -> Chain:
        if len(self.scenarios) == 1:
            [only] = self.scenarios
            return Chain(len(only.levels), lambda index: [float(only.levels[index])], only.first_within(1, proven))
        if self.common:
            levels = self._common_levels
            chain = Chain(len(levels), lambda index: [float(levels[index])] * len(self.scenarios), 0)
        else:
            chain = self._frontier(proven) if self.shared else self._equal_risks(proven)
        chain.first_safe = bisect_left(range(chain.size), True, key=lambda i: self.risk(chain.levels(i), proven) <= 1)
        return chain

    def _equal_risks(self, proven: bool) -> Chain:
        """Every scenario as lenient as one common cap on its risk allows. With no such limit, the cap is on FAR."""
        caps = np.append(np.geomspace(1, 1e-9, _BUDGET_STEPS), 0).tolist()

        def level(scenario: Scenario, cap: float) -> float:
            if scenario.risks:
                cap = max(cap, scenario.risk(math.inf, proven))
                return float(scenario.levels[min(scenario.first_within(cap, proven), len(scenario.levels) - 1)])
            curve = scenario.estimator.curve
            return curve.gap(curve.finite(curve.cut_at_far(cap) or (0, 0)))[1]

        known: dict[int, list[float]] = {}

        def levels(index: int) -> list[float]:
            if index not in known:
                known[index] = [level(scenario, caps[index]) for scenario in self.scenarios]
            return known[index]

        return Chain(len(caps), levels, 0)

    def _frontier(self, proven: bool) -> Chain:
        """The combinations that no other beats on both weighted FAR and weighted FRR."""
        spent, lost, chosen = np.zeros(1), np.zeros(1), np.zeros((1, 0))
        for scenario, far_share, frr_share in zip(self.scenarios, self.shares["far"], self.shares["frr"], strict=True):
            levels = _corners(scenario, proven)
            costs = far_share * np.array([scenario.rate("far", level, proven) for level in levels.tolist()])
            losses = frr_share * np.array([scenario.rate("frr", level, False) for level in levels.tolist()])
            all_spent, all_lost = (
                np.add.outer(spent, costs).ravel().round(15),
                np.add.outer(lost, losses).ravel().round(14),
            )
            within = (all_spent <= max(self.limits["far"] * (1 + 1e-9), all_spent.min())).nonzero()[0]
            order = within[all_spent[within].argsort()]
            order = order[np.append(True, all_lost[order][1:] < np.minimum.accumulate(all_lost[order])[:-1])]
            order = order[np.append(all_spent[order][1:] > all_spent[order][:-1], True)]
            if len(order) > _MOST_ON_FRONTIER:
                order = order[np.linspace(0, len(order) - 1, _MOST_ON_FRONTIER).astype(int)]
            earlier, own = np.divmod(order, len(levels))
            spent, lost, chosen = (all_spent[order], all_lost[order], np.column_stack([chosen[earlier], levels[own]]))
        return Chain(len(chosen), lambda index: chosen[-1 - index].tolist(), 0)

    def feasible(self, chain: Chain, proven: bool) -> range:
        """The candidates that meet every limit."""
        safe = range(chain.first_safe, chain.size)
        if "frr" not in self.limits:
            return safe
        observed = safe[: bisect_left(safe, True, key=lambda i: self.loss(chain.levels(i), False) > 1)]
        stop = bisect_left(observed, True, key=lambda i: self.loss(chain.levels(i), proven) > 1)
        only = self.scenarios[0]
        if proven and stop and len(self.scenarios) == 1 and only.estimator.bounds.clusters:
            genuine = only.estimator.curve.genuine.levels
            # The loss steps up just above each genuine level.
            steps = only.levels.searchsorted(
                genuine[: genuine.searchsorted(only.levels[safe[stop - 1]])][-_RECHECKED:], "right"
            )
            over = (step for step in steps.tolist() if step >= safe[0] and self.loss(chain.levels(step), proven) > 1)
            stop = next(over, safe[0] + stop) - safe[0]
        return safe[:stop]

    def widest_margin(self, chain: Chain, among: range, proven: bool) -> int:
        """Where the larger of risk and loss is least. Of ties the middle, or with one limit the best for the other."""

        def risk(index: int) -> float:
            return self.risk(chain.levels(index), proven)

        def loss(index: int) -> float:
            return self.loss(chain.levels(index), proven)

        has_risk, has_loss = self.limits.keys() != {"frr"}, "frr" in self.limits
        if len(among) <= _EXHAUSTIVE and len(self.scenarios) == 1:
            worst = [max(risk(index), loss(index)) for index in among]
            best = min(worst)
            tied: Sequence[int] = [index for index, value in zip(among, worst, strict=True) if value == best]
        else:
            crossing = min(bisect_left(among, True, key=lambda index: risk(index) <= loss(index)), len(among) - 1)
            at = min({max(crossing - 1, 0), crossing}, key=lambda place: max(risk(among[place]), loss(among[place])))
            best = max(risk(among[at]), loss(among[at]))
            start = bisect_left(among, True, hi=at, key=lambda index: risk(index) <= best)
            tied = among[start : bisect_left(among, True, lo=at, key=lambda index: loss(index) > best)]
        middle = tied[(len(tied) - 1) // 2]
        if has_risk and has_loss:
            return middle if max(risk(middle), loss(middle)) <= best else tied[0]
        return tied[0] if has_risk else tied[-1]

    @cached_property
    def _common_levels(self) -> Floats:
        levels = np.unique(np.concatenate([scenario.levels for scenario in self.scenarios]))
        return levels[levels.searchsorted(max(scenario.levels[0] for scenario in self.scenarios)) :]

    def one_for_all(self, risk: float, proven: bool) -> float:
        """The most lenient single level that holds every scenario together to this risk."""
        levels = self._common_levels
        first = bisect_left(
            levels.data, True, key=lambda level: self.risk([level] * len(self.scenarios), proven) <= risk
        )
        return float(levels[min(first, len(levels) - 1)])


def _corners(scenario: Scenario, proven: bool) -> Floats:
    """The levels that can be best: those of genuine scores with an impostor just below. Thinned if many."""
    curve = scenario.estimator.curve
    floor = scenario.levels[min(scenario.first_within(1, proven), len(scenario.levels) - 1)]
    stairs = curve.staircase
    levels = np.append(stairs.levels[np.isfinite(stairs.levels)], np.inf)
    levels = levels[levels.searchsorted(floor) :]
    below = curve.impostor.levels.searchsorted(levels)
    levels = levels[np.append(True, below[1:] > below[:-1])]
    if len(levels) > _MOST_CANDIDATES:
        levels = levels[np.unique(len(levels) - np.geomspace(1, len(levels), _MOST_CANDIDATES).round().astype(int))]
    return levels
