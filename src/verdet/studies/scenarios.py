"""Measuring fixed thresholds: one for all, or one for each scenario."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from verdet.messages import InputError, Text
from verdet.policy import Policy
from verdet.policy.inputs import known_name
from verdet.policy.policy import Scenarios
from verdet.studies import groups as grouping
from verdet.studies.groups import Group
from verdet.studies.measure import Gauge
from verdet.studies.mix import Mix
from verdet.studies.population import Held
from verdet.studies.prepare import contradiction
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
    columns = [gauge.population.column(column, "policy") for column in scenarios.columns]
    found = grouping.split_gauges(gauge, columns)
    gauges = {known_name(name, columns, scenarios.thresholds): part for name, part in found.items()}
    if len(gauges) < len(found):
        raise InputError(
            Text("The scenarios {names:list} differ only in letter case. Spell each one way.", names=list(found))
        )
    return gauges


def measure_scenarios(
    gauge: Gauge, scenarios: Scenarios, mix: Mix | None = None
) -> tuple[Point, dict[str, Point], Mix]:
    gauges = mix.gauges if mix else _split(gauge, scenarios)
    if absent := [name for name in scenarios.thresholds if name not in gauges]:
        raise InputError(
            Text(
                "{file} has no trial of the policy's scenarios {names:list}, so it cannot judge the policy.",
                file=gauge.population.name,
                names=absent,
            )
        )
    gauges = {name: gauges[name] for name in scenarios.thresholds}
    mix = Mix.of(gauges, _traffic(gauge, scenarios, "traffic"), _traffic(gauge, scenarios, "impostor_traffic"))
    each = {name: gauges[name].at("threshold", threshold) for name, threshold in scenarios.thresholds.items()}
    return mix.overall(list(scenarios.thresholds.values())), each, mix


def measure_policy(gauge: Gauge, policy: Policy) -> tuple[Point, dict[str, Point]]:
    """The overall point, and each scenario's."""
    if policy.scenarios is not None:
        return measure_scenarios(gauge, policy.scenarios)[:2]
    assert policy.threshold is not None
    return gauge.at("threshold", policy.threshold), {}


def measure_fixed(
    gauge: Gauge, fixed: float | Scenarios, mix: Mix | None = None
) -> tuple[Point, dict[str, Point], list[Group], Mix | None]:
    """The overall point, each scenario's, the ``--by`` groups, and the scenarios' mix, if not given."""
    if isinstance(fixed, Scenarios):
        overall, each, mix = measure_scenarios(gauge, fixed, mix)
        return overall, each, _groups_under(gauge, fixed, gauge.reporting.by), mix
    point, split = gauge.at("threshold", fixed), grouping.by_columns(gauge)
    groups = grouping.measure_groups(split, [point], "interpolated", None)
    traffic = grouping.traffic_mix(gauge, split)
    return point if traffic is None else traffic.overall([fixed] * len(traffic.gauges)), {}, groups, None


def _groups_under(gauge: Gauge, scenarios: Scenarios, columns: Sequence[str]) -> list[Group]:
    """Each group, with each of its trials held to its own scenario's threshold."""
    population, groups = gauge.population, []
    for column in (population.column(column, "by") for column in columns):
        parts = (
            population.split([column], with_table=True) if isinstance(population, Held) else population.split([column])
        )
        for name, part in parts.items():
            own = gauge.like(part)
            mix = Mix.of(_split(own, scenarios), None, None)
            point = mix.overall([scenarios.thresholds[scenario] for scenario in mix.gauges])
            groups.append(Group(column, name, part.counts(), own.auc(), own.eer("interpolated"), [point]))
    return groups
