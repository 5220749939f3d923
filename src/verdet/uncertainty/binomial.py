"""Bounds on a rate from k errors in n trials. Each gives (low, high), each with the given tail."""

import math

from scipy.special import betainc, betainccinv, betaincinv, gammainccinv, gammaincinv, ndtri


def beta_quantile(a: float, b: float, alpha: float, *, upper: bool = False) -> float:
    """The point of Beta(a, b) with ``alpha`` below it, or with ``upper`` above it.

    SciPy's inverses can be far off, as at a = 1000 with a large b, so the distribution function checks them.
    """
    below = 1 - alpha if upper else alpha
    quantile = float((betainccinv if upper else betaincinv)(a, b, alpha))
    if abs(betainc(a, b, quantile) - below) <= 1e-6 * alpha + 1e-15:
        return quantile
    low, high = 0.0, 1.0
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if betainc(a, b, middle) < below else (low, middle)
    return high if upper else low


def clopper_pearson(k: float, n: float, alpha: float) -> tuple[float, float]:
    """The exact binomial bounds: Beta(k, n - k + 1) and Beta(k + 1, n - k) quantiles.

    >>> round(clopper_pearson(0, 50, 0.05)[1], 6)
    0.058155
    """
    low = beta_quantile(k, n - k + 1, alpha) if k > 0 else 0.0
    return low, beta_quantile(k + 1, n - k, alpha, upper=True) if k < n else 1.0


def wilson(k: float, n: float, alpha: float) -> tuple[float, float]:
    """(k + z²/2 ± z √(k (n - k) / n + z²/4)) / (n + z²)."""
    z = -float(ndtri(alpha))
    centre, reach = k + z * z / 2, z * math.sqrt(max(k * (n - k) / n, 0) + z * z / 4)
    return (centre - reach) / (n + z * z) if k > 0 else 0.0, (centre + reach) / (n + z * z) if k < n else 1.0


def poisson(k: float, n: float, alpha: float) -> tuple[float, float]:
    """The chi-square bounds: χ²(2k) and χ²(2k + 2) quantiles, over 2n.

    >>> round(poisson(0, 50, 0.05)[1], 6)
    0.059915
    """
    low, high = poisson_counts(k, alpha)
    return low / n, min(high / n, 1.0)


def poisson_counts(k: float, alpha: float) -> tuple[float, float]:
    """Bounds on the mean of a count of k."""
    return float(gammaincinv(k, alpha)) if k > 0 else 0.0, float(gammainccinv(k + 1, alpha))


def padded_effect(k: float, effect: float, pad: float) -> float:
    """D = (k d + w²) / (k + w): the design effect d of k errors, with one unseen cluster of w more."""
    return (k * effect + pad**2) / (k + pad)


def padded(
    k: float, n: float, effect: float, pads: tuple[float, float], alpha: float, only: int | None = None
) -> tuple[float, float]:
    """Clopper-Pearson on n / D trials, with one unseen cluster of w errors (or successes) added.

    ``pads`` is w for the low and the high bound. ``only``, 0 or 1, spares the work on the other one.
    """
    low, high = 0.0, 1.0
    if k > 0 and only != 1:
        scale = padded_effect(n - k, effect, pads[0])
        low = beta_quantile(k / scale, (n - k + pads[0]) / scale, alpha)
    if k < n and only != 0:
        scale = padded_effect(k, effect, pads[1])
        high = beta_quantile((k + pads[1]) / scale, (n - k) / scale, alpha, upper=True)
    return min(low, k / n), max(high, k / n)


def no_better_than_none(ends: tuple[float, float], trials: float, alpha: float) -> tuple[float, float]:
    """Widen bounds to those of so many independent trials with no error, or with no success: 1 - tail^(1/n)."""
    if math.isinf(trials):
        return ends
    least = -math.expm1(math.log(alpha) / trials)
    return min(ends[0], 1 - least), max(ends[1], least)
