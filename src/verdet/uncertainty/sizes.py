"""How much data proves a limit."""

import math
from bisect import bisect_left
from collections.abc import Callable

from scipy.special import betaincc

from verdet.uncertainty.binomial import clopper_pearson, padded

_MOST = 2**53
# Even among unrelated pairs, some errors share a subject by chance. This design effect and pad cover most such samples.
_BY_CHANCE = 1.4, 3.2
Bound = Callable[[int, int, float], float]
"""An upper bound, from the errors, the trials and the tail."""


def _first(holds: Callable[[int], bool], start: int) -> int | None:
    """The least n from ``start`` on at which ``holds`` turns true."""
    stop = max(start, 1)
    while not holds(stop):
        stop *= 2
        if stop > _MOST:
            return None
    return start + bisect_left(range(start, stop), True, key=holds)


def exact_bound(errors: int, trials: int, alpha: float) -> float:
    return clopper_pearson(errors, trials, alpha)[1]


def subject_bound(errors: int, subjects: int, alpha: float) -> float:
    """The default upper bound, where each subject has one trial."""
    effect = subjects / max(subjects - 1, 1) if errors else 1.0
    return padded(errors, subjects, effect, (effect, effect), alpha)[1]


def pair_bound(errors: int, pairs: int, alpha: float) -> float:
    """The default upper bound, where each pair of subjects has one trial, with the effect and pad that chance gives."""
    effect, pad = _BY_CHANCE if errors else (1.0, 1.0)
    return padded(errors, pairs, effect, (pad, pad), alpha)[1]


def trials_to_prove(limit: float, alpha: float, errors: int = 0, bound: Bound = exact_bound) -> int | None:
    """The fewest trials whose upper bound meets the limit; ⌈ln tail / ln(1 - limit)⌉ with no error.

    >>> trials_to_prove(0.001, 0.05)
    2995
    """
    return _first(lambda n: bound(errors, n, alpha) <= limit, errors + 1)


def trials_for_power(
    limit: float, expected: float, alpha: float, power: float, bound: Bound = exact_bound
) -> tuple[int, int] | None:
    """The trials, and the errors allowed in them, that pass with this chance at the expected rate."""

    def likely(errors: int) -> bool:
        trials = trials_to_prove(limit, alpha, errors, bound)
        return trials is None or betaincc(errors + 1, trials - errors, expected) >= power

    errors = _first(likely, 0) if expected < limit else None
    trials = None if errors is None else trials_to_prove(limit, alpha, errors, bound)
    return None if trials is None or errors is None else (trials, errors)


def subjects_for_pairs(pairs: int) -> int:
    """The fewest subjects G with G (G - 1) / 2 pairs at least."""
    subjects = (1 + math.isqrt(1 + 8 * pairs)) // 2
    return subjects + (subjects * (subjects - 1) // 2 < pairs)


def growth_to_prove(upper: Callable[[float], float], limit: float, least: float) -> float | None:
    """By what factor the data must grow, at the same rate, for ``upper(factor)`` to meet the limit."""
    tenths = _first(lambda n: upper(n / 10) <= limit, round(10 * least))
    return None if tenths is None or tenths > 10**8 else tenths / 10


def resolved_fars(impostors: int) -> list[float]:
    """1%, 0.1%, ... for as long as so many trials allow one error."""
    return [float(f"1e-{power}") for power in range(2, len(str(impostors)))]


def rounded_up(size: float) -> int | None:
    """To two significant digits, since a size that rests on estimated rates is no more exact. ``None`` for no size.

    >>> rounded_up(7010), rounded_up(35.2)
    (7100, 36)
    """
    if not math.isfinite(size):
        return None
    step = 10 ** max(len(str(math.ceil(size))) - 2, 0)
    return math.ceil(round(size / step, 9)) * step
