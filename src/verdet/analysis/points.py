"""What is worked out from a point's two rates: precision, and the means of error rates."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from verdet.uncertainty import Estimate, Point, Rate
from verdet.uncertainty.estimates import AttackType

_PER = 10_000


def _mean(first: Estimate, second: Estimate) -> Estimate | None:
    ends = [(getattr(first, name), getattr(second, name)) for name in ("value", "low", "high")]
    if first.value is None or second.value is None:
        return None
    value, low, high = ((one + other) / 2 for one, other in ends)
    return Estimate(value, low, high, first.method)


def with_precision(point: Point, prevalence: float) -> Point:
    """Precision, F1 and the alarms at the base rate π. Each is bounded by its values at the rates' bounds."""
    far, frr = point.far, point.frr
    if far.value is None or frr.value is None:
        return point
    # Shares of all the trials: flagged rightly, π TAR, and wrongly, (1 - π) FAR. The worst case comes second.
    hits = [prevalence * (1 - (rate or 0)) for rate in (frr.value, frr.high, frr.low)]
    false = [(1 - prevalence) * (rate or 0) for rate in (far.value, far.high, far.low)]
    if point.tp or point.fp:
        value, low, high = (hit / (hit + alarm) if hit else 0.0 for hit, alarm in zip(hits, false, strict=True))
        point = replace(point, precision=value, precision_low=low, precision_high=high)
    f1 = [2 * hit / (prevalence + hit + alarm) for hit, alarm in zip(hits, false, strict=True)]
    alarms = _PER * (hits[0] + false[0]), _PER * (hits[1] + false[2]), _PER * (hits[2] + false[1])
    return replace(point, f1=Estimate(f1[0], f1[1], f1[2], far.method), alarms_per_10000=Estimate(*alarms, far.method))


def with_attacks(point: Point, rates: Mapping[str | None, Rate]) -> Point:
    types = [AttackType(name, rate) for name, rate in rates.items() if name is not None]
    worst = max(types, key=lambda kind: (kind.rate.value or 0, kind.rate.at_most or 0), default=None)
    acer = _mean(worst.rate if worst else rates[None], point.frr)
    return replace(point, attacks=rates[None], attack_types=types or None, worst_attack=worst, acer=acer)


def with_hter(point: Point) -> Point:
    return replace(point, hter=_mean(point.far, point.frr))
