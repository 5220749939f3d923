"""What the groups of a column come to together: the mean of each metric, and how unequal their errors are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.summary import Group
from verdet.arrays import Floats
from verdet.messages import Text
from verdet.results.records import Record
from verdet.uncertainty import Estimate
from verdet.uncertainty.bounds import ERROR_TYPES
from verdet.uncertainty.estimates import Figure

_CANDIDATES = 60
_CLASSES = "genuine", "impostor", "attacks"


class Disparity(Record, frozen=True):
    column: str
    rate: str
    ratio: Estimate
    """The highest group's rate ÷ the lowest. A value or an end that is infinite is ``None``."""
    gini: Estimate
    threshold: float | None


def _mean(figures: Mapping[str, Figure]) -> Figure:
    """Its ends are the means of the groups' ends, which holds however the groups are related."""
    if lacking := [name for name, figure in figures.items() if figure.value is None]:
        return Figure.gap(Text("There is no figure for {names:list}.", names=lacking))
    ends = np.array([(one.value, one.low, one.high) for one in figures.values()], float).mean(0)
    value, low, high = (None if np.isnan(end) else float(end) for end in ends)
    return Figure(value, low, high, None if low is None else "mean", settings=next(iter(figures.values())).settings)


def _averaged(members: Sequence[Group]) -> Sequence[Group]:
    """Without a group that only serves the others: a whole class, or the impostor pairs across two groups."""
    names = {group.value for group in members}
    genuine, impostor, attacks = (sum(getattr(g.trials, kind) or 0 for g in members) for kind in _CLASSES)

    def only_serves(group: Group) -> bool:
        own = group.trials
        if own.genuine:
            return own.genuine == genuine and not own.attacks and bool(attacks or not own.impostor)
        is_across = "+" in group.value and names.issuperset(group.value.split("+"))
        return is_across or (own.impostor, own.attacks or 0) == (impostor, attacks)

    return [group for group in members if not only_serves(group)] or members


def means_of(groups: Sequence[Group]) -> dict[str, dict[str, Figure]]:
    """By column and metric."""
    means = {}
    for column in dict.fromkeys(group.column for group in groups if group.metrics):
        own = _averaged([group for group in groups if group.column == column])
        means[column] = {typed: _mean({group.value: group.metrics[typed] for group in own}) for typed in own[0].metrics}
    return means


def gini(rates: Floats) -> float:
    """Σ |x_i - x_j| / (2 n (n - 1) · mean): 0 where all are equal, and 1 where one group has all the errors."""
    count, total = len(rates), float(rates.sum())
    return float(np.sum((2 * np.arange(count) - count + 1) * np.sort(rates))) / ((count - 1) * total) if total else 0.0


def _gini_range(rates: Floats, lows: Floats, highs: Floats) -> tuple[float, float]:
    """It is least with every rate as near to one value as its bounds allow, and most with them pulled apart."""
    centres = np.quantile(np.concatenate([lows, highs]), np.linspace(0, 1, _CANDIDATES))
    least = 0.0 if lows.max() <= highs.min() else min(gini(centre.clip(lows, highs)) for centre in centres)
    ranks, cuts = highs.argsort().argsort(), np.unique(np.linspace(1, len(rates) - 1, _CANDIDATES).round())
    most = max(gini(np.where(ranks < cut, lows, highs)) for cut in cuts)
    return max(min(least, gini(rates)), 0.0), min(max(most, gini(rates)), 1.0)


def _ratio(high: float, low: float) -> float | None:
    return max(float(high / low), 1.0) if low > 0 else None


def disparities(
    column: str, parts: Mapping[str, ScoredTrials], threshold: float, shown: float | None
) -> Iterator[Disparity]:
    """At one threshold. The groups' bounds hold all at once, since the chance of being wrong is divided among them."""
    for error_type in ERROR_TYPES:
        estimators = [part.estimator for part in parts.values() if part.estimator.total(error_type)]
        cuts = [one.curve.cut_at_threshold(threshold) for one in estimators]
        if len(estimators) < 2 or not all(one.evidence.covers(cut) for one, cut in zip(estimators, cuts, strict=True)):
            continue
        rates, lows, highs = np.array(
            [
                (one.value(error_type, cut), *one.bounds.at(error_type, cut, one.bounds.two_sided / len(estimators)))
                for one, cut in zip(estimators, cuts, strict=True)
            ]
        ).T
        ratio = (
            _ratio(rates.max(), rates.min()),
            max(float(lows.max() / highs.min()), 1.0),
            _ratio(highs.max(), lows.min()),
        )
        spread = Estimate(gini(rates) if rates.any() else None, *_gini_range(rates, lows, highs), "band")
        yield Disparity(column, error_type, Estimate(*ratio, "band"), spread, shown)
