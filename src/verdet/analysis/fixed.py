"""Measuring fixed thresholds: one for all, or one for each scenario."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from verdet.analysis import groups as grouping
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.summary import Group
from verdet.analysis.traffic import Traffic
from verdet.messages import InputError, Text
from verdet.options.values import contradiction
from verdet.policy.inputs import known_name
from verdet.policy.parts import Scenarios
from verdet.uncertainty import Point


def _shares(scored: ScoredTrials, scenarios: Scenarios, keyword: str) -> Mapping[str, float] | None:
    given, stored = getattr(scored.options, keyword), getattr(scenarios, keyword)
    if (
        given is not None
        and stored is not None
        and {k.casefold(): v for k, v in given.items()} != {k.casefold(): v for k, v in stored.items()}
    ):
        raise contradiction(keyword, given, stored)
    return stored or given


def _split(scored: ScoredTrials, scenarios: Scenarios) -> dict[str, ScoredTrials]:
    columns = [scored.column(column, "policy") for column in scenarios.columns]
    found = scored.by(columns)
    parts = {known_name(name, columns, scenarios.thresholds): part for name, part in found.items()}
    if len(parts) < len(found):
        raise InputError(
            Text("The scenarios {names:list} differ only in letter case. Spell each one way.", names=list(found))
        )
    return parts


@dataclass(frozen=True)
class Measured:
    """Fixed thresholds, measured on one data set."""

    overall: Point
    each: dict[str, Point]
    """The point of each scenario that the thresholds name."""
    traffic: Traffic
    thresholds: list[float]
    """One for each scenario."""


def _measure_scenarios(scored: ScoredTrials, scenarios: Scenarios, traffic: Traffic | None) -> Measured:
    parts = traffic.scenarios if traffic else _split(scored, scenarios)
    if absent := [name for name in scenarios.thresholds if name not in parts]:
        raise InputError(
            Text(
                "{file} has no trial of the policy's scenarios {names:list}, so it cannot judge the policy.",
                file=scored.name,
                names=absent,
            )
        )
    parts = {name: parts[name] for name in scenarios.thresholds}
    traffic = Traffic.of(parts, _shares(scored, scenarios, "traffic"), _shares(scored, scenarios, "impostor_traffic"))
    each = {name: parts[name].at_threshold(threshold) for name, threshold in scenarios.thresholds.items()}
    thresholds = list(scenarios.thresholds.values())
    return Measured(traffic.overall(thresholds), each, traffic, thresholds)


def measure_fixed(scored: ScoredTrials, fixed: float | Scenarios, traffic: Traffic | None = None) -> Measured:
    """``traffic`` is the scenarios, if they are at hand."""
    if isinstance(fixed, Scenarios):
        return _measure_scenarios(scored, fixed, traffic)
    if not grouping.has_traffic(scored.options, scenarios=bool(scored.options.by)):
        return Measured(scored.at_threshold(fixed), {}, Traffic.single(scored), [fixed])
    traffic = traffic or grouping.given_traffic(scored.options, grouping.by_columns(scored))
    assert traffic is not None
    thresholds = [fixed] * len(traffic.scenarios)
    return Measured(traffic.overall(thresholds), {}, traffic, thresholds)


def groups_at(scored: ScoredTrials, fixed: float | Scenarios) -> list[Group]:
    """The ``--by`` groups at fixed thresholds."""
    if isinstance(fixed, Scenarios):
        return _groups_under(scored, fixed, scored.options.by)
    split = grouping.by_columns(scored)
    return grouping.measure_groups(split, [scored.at_threshold(fixed)]) if split else []


def _groups_under(scored: ScoredTrials, scenarios: Scenarios, columns: Sequence[str]) -> list[Group]:
    """Each group, with each of its trials held to its own scenario's threshold."""
    groups = []
    for column in (scored.column(column, "by") for column in columns):
        for value, part in scored.by([column], divisible=True).items():
            traffic = Traffic.of(_split(part, scenarios), None, None)
            point = traffic.overall([scenarios.thresholds[scenario] for scenario in traffic.scenarios])
            groups.append(part.summary(Group, [point], column=column, value=value))
    return groups
