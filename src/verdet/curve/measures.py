"""Summaries of a whole curve. Each reads FAR and FRR at its corners, from lenient to strict."""

import numpy as np

from verdet.arrays import Floats
from verdet.curve.scores import ClassScores
from verdet.curve.staircase import convex_hull


def precision(far: Floats, frr: Floats, prevalence: float) -> Floats:
    """π TAR / (π TAR + (1 - π) FAR); 0 where nothing is accepted."""
    hits, alarms = prevalence * (1 - frr), prevalence * (1 - frr) + (1 - prevalence) * far
    return np.divide(hits, alarms, out=np.zeros(np.shape(hits)), where=alarms > 0)


def average_precision(far: Floats, frr: Floats, prevalence: float) -> float:
    """The step sum Σ ΔTAR · precision, not a trapezoid."""
    return float(np.sum(np.diff(frr) * precision(far[:-1], frr[:-1], prevalence)))


def least_cost(far: Floats, frr: Floats, frr_weight: float, far_weight: float) -> float:
    """The least of ``frr_weight`` · FRR + ``far_weight`` · FAR. Accepting all and nothing count too."""
    return min(float((frr_weight * frr + far_weight * far).min()), frr_weight, far_weight)


def min_cllr(far: Floats, frr: Floats) -> float:
    """Cllr after the best monotone calibration: each edge of the convex hull gets its own likelihood ratio."""
    far, frr = convex_hull(np.concatenate([[1], far, [0]]), np.concatenate([[0], frr, [1]]))
    genuine, impostor = np.diff(frr), -np.diff(far)
    mixed = (genuine > 0) & (impostor > 0)
    genuine, impostor = genuine[mixed], impostor[mixed]
    return float(np.sum(genuine * np.log2(1 + impostor / genuine) + impostor * np.log2(1 + genuine / impostor)) / 2)


def genuine_cost(levels: Floats) -> Floats:
    """log₂(1 + e^-s), what a genuine trial adds to Cllr."""
    return np.logaddexp(0, -levels) / np.log(2)


def impostor_cost(levels: Floats) -> Floats:
    return np.logaddexp(0, levels) / np.log(2)


def cllr(genuine: ClassScores, impostor: ClassScores) -> float:
    """(mean log₂(1 + e^-s) over genuine + mean log₂(1 + e^s) over impostor scores) / 2."""
    return (genuine.mean(genuine_cost) + impostor.mean(impostor_cost)) / 2


def standardized(area: float, limit: float) -> float:
    """An area under the ROC up to the FAR ``limit``, scaled so that chance is 0.5 and the best is 1 (McClish)."""
    chance = limit**2 / 2
    return (1 + (area - chance) / (limit - chance)) / 2


def best_f1(far: Floats, frr: Floats, prevalence: float) -> float:
    """The highest 2 TP / (2 TP + FP + FN)."""
    hits = prevalence * (1 - frr)
    return float((2 * hits / (prevalence + hits + (1 - prevalence) * far)).max())
