"""The picks that weigh one error against the other: the EER, a cost, or F1."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.traffic import Traffic
from verdet.arrays import Floats
from verdet.curve import Curve
from verdet.uncertainty import Estimator

TRADING_PICKS = ("eer", "cost", "f1")


def traded(scored: ScoredTrials) -> Estimator:
    """The two classes whose errors a pick weighs. A scenario borrows none."""
    return (None if scored.estimator.total("far") else scored.against_attacks()) or scored.estimator


def _rates(curve: Curve, levels: Floats) -> tuple[Floats, Floats]:
    return curve.rates_at(curve.genuine.levels.searchsorted(levels), curve.impostor.levels.searchsorted(levels))


def badness(traffic: Traffic, levels: Sequence[Floats]) -> Floats:
    """What the pick makes least, for some candidates. ``levels`` has each scenario's."""
    scenarios = list(traffic.scenarios.values())
    options = scenarios[0].options
    if options.pick == "cost" and options.dcf is None:
        return traffic.cost(levels)
    rates = np.nan_to_num([_rates(traded(scored).curve, own) for scored, own in zip(scenarios, levels, strict=True)])
    shares = [
        traffic.shares[error_type] if any(traffic.shares[error_type]) else traffic.shares["frr"]
        for error_type in ("far", "frr")
    ]
    far, frr = (np.einsum("i,ij->j", own, rates[:, side]) for side, own in enumerate(shares))
    if options.pick == "cost":
        return options.dcf.weights[0] * frr + options.dcf.weights[1] * far
    if options.pick == "eer":
        return np.maximum(far, frr)
    prevalence = options.prevalence or (
        traded(scenarios[0]).curve.prevalence if len(scenarios) == 1 else traffic.alarms.prevalence
    )
    hits = prevalence * (1 - frr)
    return -(hits / (prevalence + hits + (1 - prevalence) * far)).round(15)


def preferred_level(scored: ScoredTrials) -> float:
    """With no limit. Only a genuine trial's level, or accepting nothing, can be best."""
    curve = traded(scored).curve
    if scored.options.pick == "eer":
        return curve.gap(curve.cut_at_eer() or (0, 0))[1]
    levels = np.append(curve.staircase.levels, np.inf)
    return float(levels[badness(Traffic.single(scored), [levels]).argmin()])
