"""Which columns identify a trial, in a score file and in its key."""

from __future__ import annotations

from itertools import combinations, permutations

import numpy as np
import polars as pl

from verdet.io.coding import as_text
from verdet.io.spelling import plain_name
from verdet.io.table import Table
from verdet.messages import InputError, Suggestion, Text
from verdet.trials.joins.matching import trial_hashes
from verdet.trials.roles import Roles, usual_column
from verdet.trials.roles.cells import counts_up
from verdet.trials.vocabulary import ROLE_NAMES

Way = tuple[list[str], list[str]]
_SIDES = frozenset().union(*ROLE_NAMES["reference"], *ROLE_NAMES["probe"])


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
    """Columns that number the rows, and so may or may not be ids."""
    return [
        column
        for column in table.columns[:200]
        if table.is_row_counter(column) or (plain_name(column) in ("id", "编号") and counts_up(table, column))
    ]


def _ways(scores: Table, ours: list[str], key: Table, theirs: list[str]) -> list[tuple[Way, list[str]]]:
    """The possible ways to join, the likeliest first, each with the other columns that must then agree."""
    counters = {*_counters(scores), *_counters(key)}
    numbered = [column for column in scores.columns if column in counters and column in key.columns]
    ours, theirs = ([column for column in side if column not in numbered] for side in (ours, theirs))
    size = min(len(ours), len(theirs), 2)
    sizes = [size] if size else []
    if size == 2 and max(len(ours), len(theirs)) > 2:
        sizes.append(1)
    ways = [(list(a), list(b)) for n in sizes for a in combinations(ours, n) for b in permutations(theirs, n)]
    ways.sort(key=lambda way: (-len(way[0]), way[0] != way[1]))
    shared = [column for column in ours if column in theirs]
    if sizes == [2] and len(shared) == 1 and scores.header is not None and not set(map(plain_name, shared)) & _SIDES:
        ways.append((shared, shared))
    # A column named id in both files is tried first, and a bare index last.
    first, last = (
        [(([column], [column]), shared) for column in numbered if scores.is_row_counter(column) == bare]
        for bare in (False, True)
    )
    return [*first, *((way, []) for way in ways), *last]


def join_columns(scores: Table, ours: list[str], key: Table, theirs: list[str]) -> Way:
    """The id columns on each side: the first way to join that matches nearly all trials, or else the best."""
    ways = _ways(scores, ours, key, theirs)
    if not ways:
        by_row = [Suggestion(Text("To join them by row:"), {"key_by_row": True})] if len(scores) == len(key) else []
        raise InputError(
            Text(
                "{file} and {key} have no ids to join on. If their rows are in the same order, give --key-by-row.",
                file=scores.name,
                key=key.name,
            ),
            suggestions=by_row,
        )
    named_alike = len(ways) == len(ours) == 2 and ours == theirs and scores.header is not None
    if named_alike or len(ways) == 1:
        return ways[0][0]
    head, matches = key.take(np.arange(min(len(key), 2000))), []
    for (own, other), agreeing in ways:
        held, wanted = pl.Series(trial_hashes(scores, own + agreeing)), pl.Series(trial_hashes(head, other + agreeing))
        matches.append(held.filter(held.is_in(wanted.implode())).n_unique())
        # One column that nearly tells trials apart, such as a time, yields to an index that does.
        if matches[-1] >= (0.9 if len(own) == 2 or not ways[-1][1] else 1) * len(head):
            break
    return ways[int(np.argmax(matches))][0]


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
