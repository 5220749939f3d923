"""Intervals for the AUC."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from verdet.arrays import Floats
from verdet.curve import Curve, Cut
from verdet.uncertainty import binomial
from verdet.uncertainty.bounds import Interval
from verdet.uncertainty.clusters import Clusters, amounts_of, fading_pad, leverage
from verdet.uncertainty.evidence import Evidence

# A normal interval is too low where a few trials make most of the wrong order: where 1 - AUC is small, or is worth
# few errors, which is (1 - AUC)² / variance.
_LEAST_WRONG, _LEAST_ERRORS = 0.01, 30
Divisors = tuple[float, float]
"""How much more the genuine and the impostor class vary for the people being few."""
_UNDIVIDED = 1.0, 1.0


def delong_variance(curve: Curve, auc: float, divisors: Divisors = _UNDIVIDED) -> float:
    """var(P_g) / N_gen + var(Q_m) / N_imp, over each trial's share of wrongly ordered pairs."""
    stairs = curve.staircase
    classes = (curve.genuine, stairs.placements()), (curve.impostor, stairs.impostor_placements())
    if min(curve.genuine.total, curve.impostor.total) < 2:
        return 0.0
    parts = [float(np.sum(share * (wrong - (1 - auc)) ** 2)) / (c.total - 1) for c, (share, wrong) in classes]
    return parts[0] * divisors[0] + parts[1] * divisors[1]


def delong(curve: Curve, auc: float, alpha: float, divisors: Divisors = _UNDIVIDED) -> tuple[Interval, str]:
    """AUC ± z √variance; or where few trials make all the wrong order, the padded bounds with that variance."""
    variance = delong_variance(curve, auc, divisors)
    # Pairs that share no trial are independent, and there are as many as the smaller class has trials.
    pairs = min(curve.genuine.total / divisors[0], curve.impostor.total / divisors[1])
    if variance < 1e-28:
        return binomial.clopper_pearson(auc * pairs, pairs, alpha), "exact"
    if min(auc, 1 - auc) >= max(_LEAST_WRONG, math.sqrt(_LEAST_ERRORS * variance)):
        reach = -float(ndtri(alpha)) * math.sqrt(variance)
        return (max(auc - reach, 0.0), min(auc + reach, 1.0)), "delong"
    effect = variance * pairs / (auc * (1 - auc))
    pad = max(effect, min(1.0, 3 * effect + 0.5 / (1 + (curve.eer() or 0) * pairs)))
    return binomial.padded(auc * pairs, pairs, effect, (pad, pad), alpha), "delong"


def surely_below_half(curve: Curve, alpha: float) -> float | None:
    """The AUC of the scored trials, if its upper bound is under 0.5.

    DeLong's bound is used with subjects too: the wider one would let the plainly reversed scores of few people by.
    """
    scored = curve.scored_only() if curve.genuine.failed or curve.impostor.failed else curve
    value = scored.auc()
    return value if value is not None and value < 0.5 and delong(scored, value, alpha)[0][1] < 0.5 else None


def auc_residuals(
    evidence: Evidence, clusters: tuple[Clusters, Clusters], auc: float, impostor_scale: float = 1.0
) -> Floats:
    """How many more wrongly ordered pairs each subject is in than its size would give, in genuine trials."""
    genuine, impostor = (c.design for c in clusters)
    curve, wrong = evidence.curve, 1 - auc
    above, below = evidence.misorder_sums(clusters)
    residuals = above / (2 * curve.impostor.total) - wrong * genuine.subject_sizes
    return residuals + (below / (2 * curve.genuine.total) - wrong * impostor.subject_sizes) * (
        impostor_scale * genuine.total / impostor.total
    )


def _pad(effect: float, cell: float, by_subject: Floats) -> float:
    """One unseen cluster of wrongly ordered pairs. It shrinks as the errors at the EER show how subjects fail."""
    errors = float(by_subject.sum())
    within = float(np.sum(by_subject**2)) / errors if errors > 0 else 1.0
    return max(effect, min(cell, 3 * effect + fading_pad(errors, cell, within) / (2 * (1 + errors / within))))


def padded_auc(
    evidence: Evidence,
    clusters: tuple[Clusters, Clusters],
    auc: float,
    eer: Cut,
    alpha: float,
    divisors: Divisors = _UNDIVIDED,
) -> Interval:
    """The padded bounds on q = 1 - AUC, with each subject's share of the wrongly ordered pairs as its errors."""
    genuine, impostor = (c.design for c in clusters)
    shares = np.maximum(genuine.subject_sizes / genuine.total, impostor.subject_sizes / impostor.total)
    divisor = divisors[0]
    residuals = auc_residuals(evidence, clusters, auc, math.sqrt(divisors[1] / divisor)) * leverage(shares)
    errors = (1 - auc) * genuine.total
    effect = float(np.sum(residuals**2)) / (errors * auc) if 0 < auc < 1 else 1.0
    # A class of one subject has no residual to show how others would differ.
    effect = max(effect, genuine.cell) if shares.max() >= 1 - 1e-12 and genuine.subjects == 1 else effect
    rejected = clusters[0].errors_by_subject(evidence.curve.errors(eer)[0])
    pads = _pad(effect, genuine.cell, genuine.subject_sizes - rejected), _pad(effect, genuine.cell, rejected)
    low, high = binomial.padded(errors / divisor, genuine.total / divisor, effect, pads, alpha)
    return 1 - high, 1 - low


def paired_delong_variance(a: Evidence, own_places: Sequence[Floats], other_places: Sequence[Floats]) -> float:
    """The variance of AUC(a) - AUC(b) on the same trials, from each system's ``placements``."""
    assert a.trials is not None
    variance = 0.0
    totals = a.curve.genuine.total, a.curve.impostor.total
    for trials, first, second, own, other in zip(a.trials, own_places, other_places, totals, totals[::-1], strict=True):
        difference, amounts = first - second, amounts_of(trials)
        squares = (difference - np.average(difference, weights=amounts)) ** 2
        if amounts is not None:
            squares *= amounts if trials.weights is None else amounts**2
        squares.sort()  # So that the sum does not depend on row order.
        variance += float(squares.sum()) / (2 * other) ** 2 / (own * max(own - 1, 1))
    return variance
