"""Tests of whether error rates differ."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, fdtrc, gammaln

from verdet.uncertainty.clusters import ClusteredErrors

_SIMULATED_TABLES = 20_000


def rates_differ(groups: Sequence[ClusteredErrors], subjects: float | None, seed: int) -> tuple[float | None, str]:
    """The p-value of "all groups have one rate", and the test's name.

    Counts are first divided by the pooled design effect (Rao and Scott), and the F distribution allows for
    that effect's being estimated from few subjects.
    """
    errors, totals, effects = (np.array([group[field] for group in groups], float) for field in range(3))
    if len(groups) < 2:
        return None, "chi-square"
    rate = errors.sum() / totals.sum()
    if rate in (0, 1):
        return 1.0, "chi-square"
    # As in the padded bounds, one more cluster of errors guards against a spread estimated from a few.
    pad, weights = max(group.pads[1] for group in groups), errors * (1 - errors / totals)
    effect = float((weights * effects).sum() + pad**2) / float(weights.sum() + pad)
    errors, totals = errors / effect, totals / effect
    if (totals * min(rate, 1 - rate)).min() < 5:
        return _exact(np.rint(errors).astype(np.int64), np.ceil(totals).astype(np.int64), seed), "exact"
    statistic, freedom = (float(((errors - rate * totals) ** 2 / (totals * rate * (1 - rate))).sum()), len(groups) - 1)
    if subjects is None:
        return float(chdtrc(freedom, statistic)), "chi-square"
    return float(fdtrc(freedom, max(subjects - len(groups), 1), statistic / freedom)), "chi-square"


def _exact(errors: np.ndarray, totals: np.ndarray, seed: int) -> float:
    """Fisher's test: the chance of a table no likelier than this one. Beyond two groups it is simulated."""
    if 2 * errors.sum() > totals.sum():
        errors = totals - errors
    count = int(errors.sum())

    def log_chance(tables: np.ndarray) -> np.ndarray:
        return -(gammaln(tables + 1) + gammaln(totals - tables + 1)).sum(-1)

    seen = log_chance(errors) + 1e-7 + 1e-14 * abs(log_chance(errors))
    if len(errors) == 2:
        first = np.arange(max(0, count - totals[1]), min(count, totals[0]) + 1)
        chances = log_chance(np.stack([first, count - first], 1))
        weights = np.exp(chances - chances.max())
        return float(weights[chances <= seen].sum() / weights.sum())
    generator, size = np.random.default_rng(seed), min(_SIMULATED_TABLES, max(1000, 1_000_000 // len(errors)))
    if totals.sum() < 10**9:
        one_by_one = count < 4 * len(totals) and totals.sum() <= 20 * count * size
        tables = generator.multivariate_hypergeometric(totals, count, size, "count" if one_by_one else "marginals")
    else:
        tables = np.minimum(generator.multinomial(count, totals / totals.sum(), size), totals)
    return float((1 + np.count_nonzero(log_chance(tables) <= seen)) / (1 + size))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for making several comparisons.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    adjusted, highest = [math.nan] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values, kind="stable")):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = highest
    return adjusted
