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
from typing import cast

import numpy as np

from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.thresholds.windows import precise_window
from verdet.analysis.traffic import Limited, Traffic
from verdet.arrays import Floats, Integers
from verdet.curve import ClassTrials, Curve, Cut
from verdet.policy.parts import Budget
from verdet.uncertainty import Estimator
from verdet.uncertainty.alarms import Joint
from verdet.uncertainty.bounds import ErrorType

_RECHECKED = 150
_EXHAUSTIVE = 400
_BUDGET_STEPS = 4096
_MOST_CANDIDATES = 300
_MOST_ON_FRONTIER = 3000


def _ratio(rate: float, limit: float) -> float:
    return rate / max(limit, 1e-300)


def _joint_risk(limited: Limited, cuts: Sequence[Cut], alpha: float | None) -> float:
    """The rate, or with ``alpha`` its bound, ÷ its limit. For precision, that of the alarms that are false."""
    alarms, kind = limited.alarms, cast(Joint, limited.rate)
    assert alarms is not None
    if kind == "precision":
        return _ratio(1 - (alarms.ends(kind, cuts, alpha)[0] if alpha else alarms.value(kind, cuts)), 1 - limited.limit)
    return _ratio(alarms.ends(kind, cuts, alpha)[1] if alpha else alarms.value(kind, cuts), limited.limit)


def ruler_of(scored: ScoredTrials, limits: dict[str, float]) -> Curve:
    """The curve in whose gaps a threshold must fall: under a limit on attacks, those of all three classes."""
    curve = scored.estimator.curve
    if not scored.attacks or ("attack" not in limits and curve.impostor.total):
        return curve
    levels = np.concatenate([curve.impostor.levels, scored.attacks[None].curve.impostor.levels])
    return Curve.of_trials(ClassTrials(curve.genuine.levels), ClassTrials(levels), curve.rule)


class Scenario:
    """One curve's candidate levels, and the rates or their bounds there. A level is the lowest accepted."""

    def __init__(self, scored: ScoredTrials, limits: dict[str, float], ways: int) -> None:
        """The tail of each bound is divided among ``ways`` of being wrong."""
        self.estimator, self.ruler = scored.estimator, ruler_of(scored, limits)
        bounds = self.estimator.bounds
        self.alpha = (bounds.two_sided if len(limits) > 1 else bounds.one_sided) / ways
        self.risks: list[tuple[Estimator, float]] = []
        """The rates that this scenario must keep by itself, each with its limit."""
        self.joint: list[Limited] = []
        """Those of its own limits that both classes bear on."""
        self.ceilings: list[tuple[Estimator, float]] = []
        """The same, and for a shared budget the rate at which this scenario would spend all of it."""

    @cached_property
    def levels(self) -> Floats:
        """Those where the observed risk meets its limits; a bound can meet them nowhere else."""
        ruler = self.ruler
        floors = [e.curve.gap(e.curve.cut_at_far(limit) or (0, 0))[0] for e, limit in self.ceilings]
        lenient = ruler.finite(ruler.cut_above(max(floors, default=-math.inf)))
        return np.append(ruler.levels_between(lenient, ruler.strictest), np.inf)

    def rate(self, error_type: ErrorType, level: float, proven: bool, estimator: Estimator | None = None) -> float:
        estimator = estimator or self.estimator
        if not estimator.total(error_type):
            return 0.0
        cut = estimator.curve.cut_at(level)
        return estimator.bounds.at(error_type, cut, self.alpha)[1] if proven else estimator.value(error_type, cut)

    def risk(self, level: float, proven: bool) -> float:
        """Precision apart, which does not only get better."""
        risks = [_ratio(self.rate("far", level, proven, estimator), limit) for estimator, limit in self.risks]
        cuts, alpha = [self.estimator.curve.cut_at(level)] if self.joint else [], self.alpha if proven else None
        return max(
            [*risks, *(_joint_risk(one, cuts, alpha) for one in self.joint if one.rate != "precision")], default=0.0
        )

    def precise_levels(self, proven: bool) -> tuple[float, float] | None:
        """The most lenient and the strictest level that meet its own limit on precision, if any does."""
        alarms, limit = next(((one.alarms, one.limit) for one in self.joint if one.rate == "precision"), (None, 0))
        if alarms is not None:
            levels, curve, alpha = self.levels, self.estimator.curve, self.alpha if proven else None
            safe = range(self.first_within(1, proven), len(levels))
            window = precise_window(alarms, lambda at: [curve.cut_at(levels[at])], safe, limit, alpha)
            return (float(levels[window[0]]), float(levels[window[-1]])) if window else None
        return -math.inf, math.inf

    def first_within(self, risk: float, proven: bool) -> int:
        """The most lenient level from which on the risk stays within ``risk``."""
        levels = self.levels
        first = bisect_left(levels.data, True, key=lambda level: self.risk(level, proven) <= risk)
        if proven and risk == 1 and first < len(levels) and self.estimator.bounds.clusters:
            # Padded bounds are not quite monotone, so look at the next stricter steps too.
            impostors = self.ruler.impostor.levels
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
    def __init__(
        self, traffic: Traffic, limits: dict[str, float], budget: Budget, ways: int, common: bool = False
    ) -> None:
        """With ``common``, the scenarios share one threshold as well as one budget."""
        self.common, self.limits, self.shares, count = common, limits, traffic.shares, len(traffic.scenarios)
        self.scenarios = [Scenario(scored, limits, ways * count) for scored in traffic.scenarios.values()]
        self.traffic, each = traffic, count == 1 or not (budget == "shared" or common)
        # Where each scenario keeps a limit, the overall rate keeps it too.
        limited = traffic.limited(limits, "shared" if not each else "all" if budget == "all" and count > 1 else "each")
        self.limited = [one for one in limited if one.is_loss or (one.scenario is None) != each]
        risks = [one for one in self.limited if not one.is_loss]
        self.budgets = [] if each else risks
        self.shared = bool(self.budgets)
        for risk in risks:
            if risk.alarms is not None:
                self.scenarios[risk.parts[0].scenario].joint += [risk] * each
                continue
            for place, estimator, share in risk.parts:
                self.scenarios[place].ceilings.append((estimator, min(_ratio(risk.limit, share), 1)))
                if each:
                    self.scenarios[place].risks.append((estimator, risk.limit))

    def weighted(self, error_type: ErrorType, levels: Sequence[float], proven: bool) -> float:
        parts = zip(self.scenarios, self.shares[error_type], levels, strict=True)
        return math.fsum(share * scenario.rate(error_type, level, proven) for scenario, share, level in parts)

    def _spent(self, budget: Limited, place: int, level: float, proven: bool) -> float:
        """What one scenario adds to a shared rate."""
        if budget.alarms is not None:
            # As observed, since the bound is on the scenarios together. For precision, FAR stands in.
            cuts = [one.estimator.curve.nothing for one in self.scenarios]
            cuts[place] = self.scenarios[place].estimator.curve.cut_at(level)
            if budget.rate == "precision":
                return budget.limit * self.shares["far"][place] * self.scenarios[place].rate("far", level, False)
            return budget.alarms.value(cast(Joint, budget.rate), cuts)
        own = (part for part in budget.parts if part.scenario == place)
        return sum(share * self.scenarios[place].rate("far", level, proven, estimator) for _, estimator, share in own)

    def risk(self, levels: Sequence[float], proven: bool) -> float:
        risks = [scenario.risk(level, proven) for scenario, level in zip(self.scenarios, levels, strict=True)]
        for budget in self.budgets:
            if budget.alarms is None:
                spent = math.fsum(self._spent(budget, place, level, proven) for place, level in enumerate(levels))
                risks.append(_ratio(round(spent, 15), budget.limit))
            elif budget.rate != "precision":
                risks.append(_joint_risk(budget, self.cuts(levels), self.scenarios[0].alpha if proven else None))
        return max(risks)

    def cuts(self, levels: Sequence[float]) -> list[Cut]:
        return [one.estimator.curve.cut_at(level) for one, level in zip(self.scenarios, levels, strict=True)]

    def imprecision(self, levels: Sequence[float], proven: bool) -> float:
        """The risk by any limit on precision."""
        cuts, alpha = self.cuts(levels), self.scenarios[0].alpha if proven else None
        limited = (one for one in self.limited if one.rate == "precision")
        return max(
            (_joint_risk(one, [cuts[part.scenario] for part in one.parts], alpha) for one in limited), default=0.0
        )

    def _precise(self, chain: Chain, among: range, proven: bool) -> range:
        """The candidates that meet a limit on precision, unless each scenario has its own."""
        for one in self.limited:
            if one.rate == "precision" and one.alarms is not None and len(one.parts) == len(self.scenarios):
                alpha = self.scenarios[0].alpha if proven else None
                return precise_window(one.alarms, lambda at: self.cuts(chain.levels(at)), among, one.limit, alpha)
        return among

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
        windows = [window for scenario in self.scenarios if (window := scenario.precise_levels(proven))]
        if len(windows) < len(self.scenarios):
            return Chain(0, lambda _: [], 0)

        def level(scenario: Scenario, cap: float) -> float:
            if scenario.risks or any(one.rate != "precision" for one in scenario.joint):
                cap = max(cap, scenario.risk(math.inf, proven))
                return float(scenario.levels[min(scenario.first_within(cap, proven), len(scenario.levels) - 1)])
            curve = scenario.estimator.curve
            return curve.gap(curve.finite(curve.cut_at_far(cap) or (0, 0)))[1]

        known: dict[int, list[float]] = {}

        def levels(index: int) -> list[float]:
            if index not in known:
                own = zip(self.scenarios, windows, strict=True)
                known[index] = [min(max(level(scenario, caps[index]), low), high) for scenario, (low, high) in own]
            return known[index]

        return Chain(len(caps), levels, 0)

    def _frontier(self, proven: bool) -> Chain:
        """The combinations that no other beats on both risk and weighted FRR, built up scenario by scenario."""
        limits = np.array([max(budget.limit, 1e-300) for budget in self.budgets])
        spent, lost, chosen = np.zeros((1, len(limits))), np.zeros(1), np.zeros((1, 0))
        for place, (scenario, share) in enumerate(zip(self.scenarios, self.shares["frr"], strict=True)):
            levels = _corners(scenario, proven).tolist()
            costs = np.array([[self._spent(b, place, level, proven) for b in self.budgets] for level in levels])
            losses = share * np.array([scenario.rate("frr", level, False) for level in levels])
            spent = (spent[:, None] + costs).reshape(-1, len(limits)).round(15)
            lost = np.add.outer(lost, losses).ravel().round(14)
            risk = (spent / limits).max(1)
            within = (risk <= max(1 + 1e-9, risk.min())).nonzero()[0]
            order = _unbeaten(risk, lost, within, _MOST_ON_FRONTIER)
            if len(limits) > 1 and place + 1 < len(self.scenarios):
                # Which budget will run out first is not known yet, so the best for each are kept too.
                most = _MOST_ON_FRONTIER // len(limits)
                order = np.unique(np.concatenate([order, *(_unbeaten(own, lost, within, most) for own in spent.T)]))
            earlier, own = np.divmod(order, len(levels))
            spent, lost, chosen = spent[order], lost[order], np.column_stack([chosen[earlier], np.take(levels, own)])
        return Chain(len(chosen), lambda index: chosen[-1 - index].tolist(), 0)

    def feasible(self, chain: Chain, proven: bool) -> range:
        """The candidates that meet every limit."""
        return self._precise(chain, self._within_the_loss(chain, proven), proven)

    def _within_the_loss(self, chain: Chain, proven: bool) -> range:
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
        """Where the larger of risk and loss is least; of ties, where the smaller is; and of those the middle."""

        def risk(index: int) -> float:
            return max(self.risk(chain.levels(index), proven), self.imprecision(chain.levels(index), proven))

        def loss(index: int) -> float:
            return self.loss(chain.levels(index), proven)

        def badness(index: int) -> tuple[float, float]:
            both = risk(index), loss(index)
            return max(both), min(both)

        if len(among) <= _EXHAUSTIVE and len(self.scenarios) == 1:
            every = [badness(index) for index in among]
            best = min(every)
            tied: Sequence[int] = [index for index, value in zip(among, every, strict=True) if value == best]
        else:
            crossing = min(bisect_left(among, True, key=lambda index: risk(index) <= loss(index)), len(among) - 1)
            at = min((max(crossing - 1, 0), crossing), key=lambda place: badness(among[place]))
            worse = badness(among[at])[0]
            start = bisect_left(among, True, hi=at, key=lambda index: risk(index) <= worse)
            tied = among[start : bisect_left(among, True, lo=at, key=lambda index: loss(index) > worse)]
            # Along the ties risk falls and loss rises, so the smaller of them is least at one end.
            best = min(badness(tied[0]), badness(tied[-1]))
            if badness(tied[0]) == best:
                tied = tied[: bisect_left(tied, True, key=lambda index: badness(index) != best) or 1]
            else:
                tied = tied[bisect_left(tied, True, key=lambda index: badness(index) == best) :]
        if "frr" not in self.limits:
            return tied[0]
        if len(self.limits) == 1:
            return tied[-1]
        middle = tied[(len(tied) - 1) // 2]
        return middle if badness(middle) == best else tied[0]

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


def _unbeaten(spent: Floats, lost: Floats, among: Integers, most: int) -> Integers:
    """Those that no other beats on both, by rising ``spent``. Thinned if many."""
    order = among[spent[among].argsort()]
    order = order[np.append(True, lost[order][1:] < np.minimum.accumulate(lost[order])[:-1])]
    order = order[np.append(spent[order][1:] > spent[order][:-1], True)]
    return order[np.linspace(0, len(order) - 1, most).astype(int)] if len(order) > most else order


def _corners(scenario: Scenario, proven: bool) -> Floats:
    """The levels that can be best: those of genuine scores with an impostor just below. Thinned if many."""
    curve = scenario.ruler
    floor = scenario.levels[min(scenario.first_within(1, proven), len(scenario.levels) - 1)]
    stairs = curve.staircase
    levels = np.append(stairs.levels[np.isfinite(stairs.levels)], np.inf)
    levels = levels[levels.searchsorted(floor) :]
    below = curve.impostor.levels.searchsorted(levels)
    levels = levels[np.append(True, below[1:] > below[:-1])]
    if len(levels) > _MOST_CANDIDATES:
        levels = levels[np.unique(len(levels) - np.geomspace(1, len(levels), _MOST_CANDIDATES).round().astype(int))]
    return levels
