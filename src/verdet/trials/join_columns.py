"""Which columns identify a trial, in a score file and in its key."""

from __future__ import annotations

from functools import cache
from itertools import combinations, permutations

import numpy as np
import polars as pl

from verdet.messages import InputError, Text
from verdet.trials.coding import as_text
from verdet.trials.matching import trial_hashes
from verdet.trials.roles import (
    Roles,
    usual_column,
)
from verdet.trials.table import Table
from verdet.trials.vocabulary import plain_name


def trial_name(table: Table, columns: list[str], index: int) -> str:
    return " ".join(as_text(table.frame[column][int(index) : int(index) + 1])[0] or "" for column in columns)


def id_columns(table: Table, roles: Roles) -> list[str]:
    """The columns that may identify a trial."""
    if roles.samples:
        return (
            roles.samples
            if len(roles.samples) == 2 or not roles.reference_subject
            else [roles.reference_subject, *roles.samples]
        )
    if len(roles.subjects) == 2:
        return roles.subjects
    counters = _counters(table)
    sample = usual_column(table, "sample", roles.taken | set(counters), "probe")
    others = [column for column in table.columns if column not in roles.taken and column not in counters]
    return [sample] if sample else others[:4] or counters[-1:]


def _counters(table: Table) -> list[str]:
    """Columns that number the rows. One named id may also be real, so they are joined on, but last."""

    def counts_up(column: str) -> bool:
        numbers = table.frame[column].head(1000).cast(pl.Int64, strict=False)
        return not numbers.has_nulls() and bool((numbers.diff().drop_nulls() == 1).all())

    return [
        column
        for column in table.columns[:200]
        if table.is_row_counter(column) or (plain_name(column) in ("id", "编号") and counts_up(column))
    ]


def join_columns(scores: Table, ours: list[str], key: Table, theirs: list[str]) -> tuple[list[str], list[str]]:
    """The id columns on each side: of the possible ways to join, the one that matches most trials."""
    size = min(len(ours), len(theirs), 2)
    sizes = [2, 1] if size == 2 and max(len(ours), len(theirs)) > 2 else [size] * bool(size)
    ways = [(list(a), list(b)) for n in sizes for a in combinations(ours, n) for b in permutations(theirs, n)]
    ways.sort(key=lambda way: (-len(way[0]), way[0] != way[1]))
    shared = [column for column in ours if column in theirs]
    numbered = [([a], [b]) for a in _counters(scores) or ours for b in _counters(key) or theirs if a == b]
    ways += [way for way in numbered if way not in ways and not scores.is_row_counter(way[0][0])]
    if not ways:
        raise InputError(
            Text(
                "{file} and {key} have no ids to join on. If their rows are in the same order, give --key-by-row.",
                file=scores.name,
                key=key.name,
            )
        )
    if len(ways) == 1 or (len(ways) == 2 and len(ours) == 2 and ours == theirs and scores.header is not None):
        return ways[0]
    head = key.take(np.arange(min(len(key), 2000)))

    @cache
    def matched(number: int) -> int:
        # Where row numbers are the ids, the columns that both files have must agree too.
        own, other = (
            [*side, *shared * (side[0] not in ids)] for side, ids in zip(ways[number], (ours, theirs), strict=True)
        )
        if len(own) != len(other):
            own, other = ways[number]
        held = pl.Series(trial_hashes(scores, own))
        return held.filter(held.is_in(pl.Series(trial_hashes(head, other)).implode())).n_unique()

    numbers = range(len(ways))
    best = next((number for number in numbers if matched(number) >= 0.9 * len(head)), None)
    return ways[max(numbers, key=matched) if best is None else best]


def require_one_label(key: Table, columns: list[str], label: str) -> None:
    """Ids that recur with another label do not tell trials apart, and would be joined by their order alone."""
    head = key.take(np.arange(min(len(key), 100_000)))
    trials, labelled = (pl.Series(trial_hashes(head, own)) for own in (columns, [*columns, label]))
    if (clash := labelled.is_first_distinct() & ~trials.is_first_distinct()).any():
        problem = Text(
            "the trial {trial:q} is listed above with another label. If {columns:list} are not its ids, name them "
            "with --reference and --probe.",
            trial=trial_name(key, columns, clash.arg_true()[0]),
            columns=columns,
        )
        raise key.error(clash.arg_true()[0], label, problem)
