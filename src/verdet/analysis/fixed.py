"""Measuring fixed thresholds: one for all, or one for each scenario."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from verdet.analysis import groups as grouping
from verdet.analysis.groups import Group
from verdet.analysis.scored import InMemory
from verdet.analysis.summary import Gauge
from verdet.analysis.traffic import Traffic
from verdet.messages import InputError, Text
from verdet.options.values import contradiction
from verdet.policy.inputs import known_name
from verdet.policy.policy import Scenarios
from verdet.uncertainty import Point


def _traffic(gauge: Gauge, scenarios: Scenarios, keyword: str) -> Mapping[str, float] | None:
    given, stored = gauge.reporting.shares(keyword), getattr(scenarios, keyword)
    if (
        given is not None
        and stored is not None
        and {k.casefold(): v for k, v in given.items()} != {k.casefold(): v for k, v in stored.items()}
    ):
        raise contradiction(keyword, given, stored)
    return stored or given


def _split(gauge: Gauge, scenarios: Scenarios) -> dict[str, Gauge]:
    columns = [gauge.scored.column(column, "policy") for column in scenarios.columns]
    found = grouping.split_gauges(gauge, columns)
    gauges = {known_name(name, columns, scenarios.thresholds): part for name, part in found.items()}
    if len(gauges) < len(found):
        raise InputError(
            Text("The scenarios {names:list} differ only in letter case. Spell each one way.", names=list(found))
        )
    return gauges


@dataclass(frozen=True)
class Measured:
    """Fixed thresholds, measured on one data set."""

    overall: Point
    each: dict[str, Point]
    """The point of each scenario that the thresholds name."""
    mix: Traffic
    thresholds: list[float]
    """One for each scenario of the mix."""


def _measure_scenarios(gauge: Gauge, scenarios: Scenarios, mix: Traffic | None) -> Measured:
    gauges = mix.gauges if mix else _split(gauge, scenarios)
    if absent := [name for name in scenarios.thresholds if name not in gauges]:
        raise InputError(
            Text(
                "{file} has no trial of the policy's scenarios {names:list}, so it cannot judge the policy.",
                file=gauge.scored.name,
                names=absent,
            )
        )
    gauges = {name: gauges[name] for name in scenarios.thresholds}
    mix = Traffic.of(gauges, _traffic(gauge, scenarios, "traffic"), _traffic(gauge, scenarios, "impostor_traffic"))
    each = {name: gauges[name].at("threshold", threshold) for name, threshold in scenarios.thresholds.items()}
    thresholds = list(scenarios.thresholds.values())
    return Measured(mix.overall(thresholds), each, mix, thresholds)


def measure_fixed(gauge: Gauge, fixed: float | Scenarios, mix: Traffic | None = None) -> Measured:
    """``mix`` is the scenarios, if they are at hand."""
    if isinstance(fixed, Scenarios):
        return _measure_scenarios(gauge, fixed, mix)
    if not grouping.has_traffic(gauge.reporting, scenarios=bool(gauge.reporting.by)):
        return Measured(gauge.at("threshold", fixed), {}, Traffic.single(gauge), [fixed])
    traffic = grouping.traffic_mix(gauge, grouping.by_columns(gauge))
    assert traffic is not None
    thresholds = [fixed] * len(traffic.gauges)
    return Measured(traffic.overall(thresholds), {}, traffic, thresholds)


def groups_at(gauge: Gauge, fixed: float | Scenarios) -> list[Group]:
    """The ``--by`` groups at fixed thresholds."""
    if isinstance(fixed, Scenarios):
        return _groups_under(gauge, fixed, gauge.reporting.by)
    split = grouping.by_columns(gauge)
    return grouping.measure_groups(split, [gauge.at("threshold", fixed)], "interpolated", None) if split else []


def _groups_under(gauge: Gauge, scenarios: Scenarios, columns: Sequence[str]) -> list[Group]:
    """Each group, with each of its trials held to its own scenario's threshold."""
    scored, groups = gauge.scored, []
    for column in (scored.column(column, "by") for column in columns):
        parts = scored.split([column], with_table=True) if isinstance(scored, InMemory) else scored.split([column])
        for name, part in parts.items():
            own = gauge.like(part)
            mix = Traffic.of(_split(own, scenarios), None, None)
            point = mix.overall([scenarios.thresholds[scenario] for scenario in mix.gauges])
            groups.append(Group(column, name, part.counts(), own.auc(), own.eer("interpolated"), [point]))
    return groups
