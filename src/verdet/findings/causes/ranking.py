"""Trying every column, and ranking what they show."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from verdet.findings.causes import categories, channels, quality
from verdet.findings.causes import trials as trial_causes
from verdet.findings.causes.columns import Categories, Numbers, sided_pairs
from verdet.findings.causes.examined import Cause, Examined
from verdet.messages import Text

_ROUNDS = 4


def _column_causes(examined: Examined) -> list[Cause]:
    columns = examined.columns
    sided = [*sided_pairs(columns, Categories)], [*sided_pairs(columns, Numbers)]
    examined.tests = max(4 * len(columns) + sum(map(len, sided)), 1)
    found: dict[str, list[Cause]] = {}
    for name, column in columns.items():
        if isinstance(column, Categories):
            found[name] = categories.causes_in(examined, name, column)
            ordinal = all(map(str.isdecimal, column.names)) and len(column.names) > 3
            if ordinal and all(cause.code == "weak-group" for cause in found[name]):
                values = np.array(column.names, float)[column.codes]
                found[name] = categories.prefer_repair(quality.low_quality(examined, (name,), values), found[name])
        else:
            found[name] = [*quality.numeric_confound(examined, name, column.values)] or categories.prefer_repair(
                [*quality.numeric_shift(examined, name, column.values)],
                quality.low_quality(examined, (name,), column.values),
            )
    for one, other in sided[0]:
        for cause in channels.channel_mismatch(
            examined, (one, other), channels.sides_differ(columns[one], columns[other])
        ):
            alone = [*found[one], *found[other]]
            rivals = [rival for rival in alone if rival.code != "weak-group" and rival.code != "channel-mismatch"]
            best = max((rival.explains for rival in alone), default=0)
            if categories.prefer_repair(rivals, [cause]) != rivals and cause.explains >= 0.8 * best:
                found[one], found[other] = [], [cause]
    for one, other in sided[1]:
        for cause in quality.low_quality(
            examined, (one, other), np.minimum(columns[one].values, columns[other].values)
        ):
            if "min_quality" in cause.details and cause.explains >= max(
                (rival.explains for rival in (*found[one], *found[other])), default=0
            ):
                found[one], found[other] = [], [cause]
    return [cause for causes in found.values() for cause in causes]


def ranked_causes(examined: Examined, last: Callable[[Examined], Iterator[Cause]]) -> Iterator[tuple[Cause, float]]:
    """The best cause, then the best of what is left with it repaired; so a mere echo of one is not reported."""
    remaining, reported = 1.0, set()
    yield from ((cause, cause.explains) for cause in trial_causes.few_impostors(examined))
    for _ in range(_ROUNDS):
        causes = [
            c
            for c in (*_column_causes(examined), *trial_causes.dominant_subjects(examined))
            if c.column is None or c.column not in reported
        ]
        if remaining == 1:
            yield from ((cause, cause.explains) for cause in causes if cause.without is None)
        best = max((cause for cause in causes if cause.without), key=lambda cause: cause.explains, default=None)
        if best is None or best.without is None or (best.column or best.code) in reported:
            break
        yield best, remaining * best.explains
        reported |= {best.column or best.code, *best.details.get("columns", ())}
        remaining, examined = remaining * (1 - best.explains), best.without()
    for cause in last(examined):
        yield cause, remaining * cause.explains


def drop_echoes(examined: Examined) -> dict[str, Text]:
    """Take out the columns that only repeat the score, and say why."""
    dropped = {}
    for name, column in list(examined.columns.items()):
        if (
            quality.is_another_score(examined, name, column.values)
            if isinstance(column, Numbers)
            else categories.follows_the_score(examined, column)
        ):
            del examined.columns[name]
            dropped[name] = Text("another score")
    return dropped
