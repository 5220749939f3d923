"""Holding measured rates to their limits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from verdet.messages import InputError, Text
from verdet.messages.names import class_name, rate_name
from verdet.policy import Policy
from verdet.studies.measure import Gauge
from verdet.studies.mix import empty_class
from verdet.studies.prepare import contradiction
from verdet.studies.result import Record
from verdet.uncertainty import Point, Rate
from verdet.uncertainty.bounds import SIDES

Verdict = Literal["pass", "fail", "inconclusive"]
EXIT_STATUS = {"found": 0, "pass": 0, "infeasible": 3, "fail": 3, "unproven": 4, "inconclusive": 4}


class Requirement(Record, frozen=True):
    """One limit, on the overall rate or on that of a scenario or attack type."""

    rate: str
    of: str | None
    limit: float
    measured: Rate
    verdict: Verdict


def limits_with(given: dict[str, float], policy: Policy | None) -> dict[str, float]:
    stored: dict[str, float] = dict(policy.limits.items()) if policy else {}
    for name, limit in given.items():
        if stored.get(name, limit) != limit:
            raise contradiction("max_attack_rate" if name == "attack" else f"max_{name}", limit, stored[name])
    return stored | given


def require_classes(gauge: Gauge, limits: dict[str, float], scenario: str | None = None) -> None:
    for side in SIDES:
        if side in limits and not gauge.estimator.total(side):
            if scenario is not None:
                raise empty_class(scenario, side)
            kind = class_name(side)
            raise InputError(
                Text(
                    "{file} has no {kind} trials, so {rate} is unknown.",
                    file=gauge.population.name,
                    kind=kind,
                    rate=rate_name(side),
                )
            )
    if "attack" in limits and scenario is None and not gauge.attacks:
        raise InputError(
            Text(
                "A limit on attacks needs attacks in {file}: give --attack or --attack-type.",
                file=gauge.population.name,
            )
        )


def _requirement(rate: str, of: str | None, limit: float, measured: Rate) -> Requirement:
    proved = measured.at_most is not None and measured.at_most <= limit
    verdict: Verdict = "pass" if proved else "fail" if (measured.at_least or 0) > limit else "inconclusive"
    return Requirement(rate, of, limit, measured, verdict)


def judge_limits(overall: Point, each: dict[str, Point], limits: dict[str, float]) -> Iterator[Requirement]:
    """``each`` holds the scenarios that must meet the FAR limit one by one."""
    for side in (side for side in SIDES if side in limits):
        yield _requirement(side, None, limits[side], getattr(overall, side))
        if side == "far":
            yield from (_requirement(side, name, limits[side], point.far) for name, point in each.items())
    if "attack" in limits and overall.attacks is not None:
        kinds: list[tuple[str | None, Rate]] = [(kind.value, kind.rate) for kind in overall.attack_types or ()]
        yield from (
            _requirement("attack", name, limits["attack"], rate) for name, rate in kinds or [(None, overall.attacks)]
        )


def overall_verdict(requirements: Sequence[Requirement]) -> Verdict | None:
    order: tuple[Verdict, ...] = "fail", "inconclusive", "pass"
    return min((requirement.verdict for requirement in requirements), key=order.index, default=None)


def no_fixed_threshold() -> InputError:
    return InputError(Text("A verdict needs a threshold that was fixed beforehand: give --policy or --threshold."))
