"""Trials whose two sides come from different channels."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from verdet.arrays import Mask
from verdet.findings.causes.breakdown import Breakdown
from verdet.findings.causes.columns import Categories
from verdet.findings.causes.examined import LEAST_EXPLAINED, Cause, Examined, in_the_field
from verdet.messages import Text


def sides_within(column: Categories) -> Mask | None:
    """Where the sides differ, in a column of values such as rgb-rgb and rgb-ir."""
    parts = [re.split(r"\s*(?:->|[-_/+:|]|\bvs\b)\s*", name) for name in column.names]
    if any(len(pair) != 2 for pair in parts) or all(one != other for one, other in parts):
        return None
    return np.array([one != other for one, other in parts])[column.codes]


def sides_differ(one: Categories, other: Categories) -> Mask:
    same = np.array([one.names.index(name) if name in one.names else -1 for name in other.names])
    return one.codes != same[other.codes]


def channel_mismatch(examined: Examined, columns: tuple[str, ...], differ: Mask) -> Iterator[Cause]:
    genuine = examined.classes[0]
    if not genuine.does_worse(differ[genuine.rows].astype(float)):
        return
    after = examined.error_without(differ)
    if examined.explained(after) < LEAST_EXPLAINED:
        return
    breakdown = Breakdown(examined, columns[-1], Categories(differ.astype(np.int8), [Text("Same"), Text("Different")]))
    rates = breakdown.rates[0]
    yield Cause(
        "channel-mismatch",
        columns[-1],
        examined.explained(after),
        Text(
            "Trials whose sides differ in {columns:list} have {FRR} {different:%}, against {same:%}. Without them, "
            "{figure} is {after:%}, not {before:%}.",
            columns=columns,
            different=rates[1],
            same=rates[0],
            **examined.change(after),
        ),
        in_the_field(
            Text(
                "Enrol and verify on the same channel, or train across channels. A threshold for each pairing helps "
                "too."
            ),
            Text("Train on such pairs, or give each pairing a threshold of its own."),
        ),
        [part for column in columns for part in ("--by", column)],
        {"columns": list(columns), "chart": breakdown.rate_chart([]), **examined.change(after)},
        lambda: examined.changed(~differ),
    )
