"""What is worked out from a point's two rates: precision, and the means of error rates."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from verdet.uncertainty import Estimate, Point, Rate
from verdet.uncertainty.alarms import Alarms, Cuts
from verdet.uncertainty.estimates import AttackType

_PER = 10_000


def _mean(first: Estimate, second: Estimate) -> Estimate | None:
    ends = [(getattr(first, name), getattr(second, name)) for name in ("value", "low", "high")]
    if first.value is None or second.value is None:
        return None
    value, low, high = ((one + other) / 2 for one, other in ends)
    return Estimate(value, low, high, first.method)


def with_alarms(point: Point, alarms: Alarms, cuts: Cuts) -> Point:
    """With the alarm rate, the precision and F1 at the base rate π, and any false alarms per hour."""
    if alarms.members[0].hours is not None and point.far.total:
        point = replace(point, per_hour=alarms.rate("per_hour", cuts))
    if not alarms.is_defined:
        return point
    far, frr, flagged = point.far, point.frr, alarms.rate("alarm", cuts)
    point = replace(point, alarm_rate=flagged)
    if far.value is None or frr.value is None:
        return point
    if point.tp or point.fp:
        true = alarms.rate("precision", cuts)
        point = replace(point, precision=true.value, precision_low=true.low, precision_high=true.high, true_alarms=true)
    # Shares of all the trials: flagged rightly, π TAR, and wrongly, (1 - π) FAR. The worst case comes second.
    hits = [alarms.prevalence * (1 - (rate or 0)) for rate in (frr.value, frr.high, frr.low)]
    false = [(1 - alarms.prevalence) * (rate or 0) for rate in (far.value, far.high, far.low)]
    f1 = [2 * hit / (alarms.prevalence + hit + alarm) for hit, alarm in zip(hits, false, strict=True)]
    value, low, high = (_PER * (share or 0) for share in (flagged.value, flagged.low, flagged.high))
    return replace(
        point, f1=Estimate(f1[0], f1[1], f1[2], far.method), alarms_per_10000=Estimate(value, low, high, far.method)
    )


def without_classes(point: Point) -> Point:
    """For trials with no labels."""
    return replace(point, fp=0, tn=0, far=Rate.undefined(0), fmr=None, fnmr=None, cost=None)


def with_attacks(point: Point, rates: Mapping[str | None, Rate]) -> Point:
    types = [AttackType(name, rate) for name, rate in rates.items() if name is not None]
    worst = max(types, key=lambda kind: (kind.rate.value or 0, kind.rate.at_most or 0), default=None)
    acer = _mean(worst.rate if worst else rates[None], point.frr)
    return replace(point, attacks=rates[None], attack_types=types or None, worst_attack=worst, acer=acer)


def with_hter(point: Point) -> Point:
    return replace(point, hter=_mean(point.far, point.frr))


def rate_at(point: Point, limited: str) -> Rate | None:
    """What a limit of this name holds. Of attacks, that is the worst type."""
    if limited == "attack":
        return point.worst_attack.rate if point.worst_attack else point.attacks
    return getattr(point, {"alarm": "alarm_rate", "precision": "true_alarms"}.get(limited, limited), None)
