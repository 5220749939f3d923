"""Parting a table into sets: by subject, by row or by period."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from verdet.arrays import Integers
from verdet.io.coding import as_text, encode
from verdet.io.table import ROW, Table
from verdet.messages import Finding, InputError, Text
from verdet.options import Options
from verdet.trials.identity import given_subjects, recurs
from verdet.trials.reading import read_amounts
from verdet.trials.roles import Roles
from verdet.trials.times import read_times
from verdet.trials.trials import not_independent


class Parted(NamedTuple):
    frames: list[pl.DataFrame]
    subjects: list[int | None]
    crossing: int
    """Trials whose two subjects fell into different sets."""
    findings: list[Finding]


def _refuse_recurring_ids(table: Table, roles: Roles) -> None:
    classes = encode(table.frame[roles.label])[0][0] if roles.label else np.zeros(len(table), np.int32)
    counts = table.numbers(roles.count) if roles.count else np.ones(1)
    for columns, who in ((roles.subjects, Text("a subject")), (roles.samples, Text("a sample"))):
        sides, names = table.ids(*columns) if columns else ([], pl.Series([]))
        if len(names) > 1 or (columns and columns == roles.subjects):
            within = classes if roles.label or len(sides) < 2 else sides[0] == sides[1]
            if counts.max() > 1 or recurs(*(within * np.int64(len(names)) + side for side in sides)):
                raise not_independent(table.name, who)


def _assign(strata: Integers, shares: list[float], seed: int) -> Integers:
    """The set of each subject. Sets take turns along the shuffled strata, so that each gets its share of every one."""
    edges = np.rint(np.cumsum([0, *shares]) * len(strata)).astype(int)
    turns = np.concatenate([(np.arange(size) + 0.5) / size for size in np.diff(edges)])
    sets = np.empty(len(strata), np.int8)
    shuffled = np.lexsort((np.random.default_rng(seed).permutation(len(strata)), strata))
    sets[shuffled] = np.repeat(np.arange(len(shares)), np.diff(edges))[turns.argsort(kind="stable")]
    return sets


def _strata(table: Table, column: str | None, subjects: Integers, count: int) -> Integers:
    """Each subject's most common value."""
    strata = np.full(count, -1)
    if column is not None:
        codes, names = table.groups([table.find(column, "stratify")])
        keys, sizes = np.unique(subjects.astype(np.int64) * len(names) + codes, return_counts=True)
        owners, values = np.divmod(keys[sizes.argsort(kind="stable")][::-1], len(names))
        owners, first = np.unique(owners, return_index=True)
        strata[owners] = values[first]
    return strata


def _by_subject(table: Table, columns: list[str], stratify: str | None, shares: list[float], seed: int) -> Parted:
    subjects = given_subjects(table, columns)
    assert subjects is not None and subjects.names is not None
    side = subjects.sides[0 if str(stratify).startswith("ref") else -1]
    set_of = _assign(_strata(table, stratify, side, len(subjects.names)), shares, seed)
    people = np.bincount(set_of, minlength=len(shares))
    if people.min() < len(columns):
        raise InputError(
            Text("{file} has only {n:subject|subjects}, too few for these sets.", file=table.name, n=len(set_of))
        )
    first, last = set_of[subjects.sides[0]], set_of[subjects.sides[-1]]
    frames = [table.where((first == code) & (last == code)).frame.drop(ROW) for code in range(len(shares))]
    return Parted(frames, people.tolist(), int(np.count_nonzero(first != last)), [])


def _by_row(table: Table, roles: Roles, stratify: str | None, shares: list[float], seed: int) -> list[pl.DataFrame]:
    """Each set gets its share of every label. The trials that a counted row stands for are dealt out one by one."""
    # The draw goes by the rows' content, so that it does not depend on their order.
    keys = [*roles.score, *(column for column in table.columns if column not in roles.score)]
    numbered = pl.DataFrame({str(place): table.frame[key] for place, key in enumerate(keys)})
    rows = numbered.select(pl.arg_sort_by(numbered.columns)).to_series().to_numpy()
    frame = table.frame.drop(ROW)
    if roles.count is not None:
        dealt = np.empty((len(table), len(shares)), np.int64)
        counts = read_amounts(table, roles.count, whole=True)
        dealt[rows] = np.random.default_rng(seed).multinomial(counts[rows], np.divide(shares, sum(shares)))
        return [frame.with_columns(pl.Series(roles.count, own)).filter(own > 0) for own in dealt.T]
    columns = [column for column in (roles.label, stratify and table.find(stratify, "stratify")) if column]
    strata = table.groups(columns, any_case=True)[0] if columns else np.zeros(len(table), np.int32)
    set_of = np.empty(len(table), np.int8)
    set_of[rows] = _assign(strata[rows], shares, seed)
    return [frame.filter(set_of == code) for code in range(len(shares))]


def _by_time(table: Table, roles: Roles, shares: list[float]) -> list[pl.DataFrame]:
    """The oldest trials go into the first set. Rows with one time stay together, in the set that holds their middle."""
    assert roles.time is not None
    _, moments = np.unique(read_times(table, roles.time), return_inverse=True)
    sizes = np.bincount(moments, read_amounts(table, roles.count, whole=True))
    set_of = np.cumsum(shares[:-1]).searchsorted((sizes.cumsum() - sizes / 2) / sizes.sum())[moments]
    return [table.frame.drop(ROW).filter(set_of == code) for code in range(len(shares))]


def _people_over_time(parts: list[pl.DataFrame], columns: list[str]) -> tuple[list[int | None], list[Finding]]:
    """Each set's number of subjects, and a warning if some come back in a later one."""
    if not columns:
        return [None] * len(parts), []
    ids = [pl.concat([as_text(part[column]) for column in columns]).unique() for part in parts]
    shared = pl.concat(ids).filter(pl.concat(ids).is_duplicated()).n_unique()
    message = Text("{n:n} subjects are in more than one period.", n=shared)
    advice = Text("A verdict then holds for a fixed population. For new people, split by subject: leave out --time.")
    finding = Finding("shared-subjects", "warning", message, advice, details={"shared": shared})
    return [len(own) for own in ids], [finding] if shared else []


def part(table: Table, roles: Roles, shares: list[float], options: Options) -> Parted:
    if options.independent:
        _refuse_recurring_ids(table, roles)
    if roles.time is not None:
        frames = _by_time(table, roles, shares)
        subjects, findings = _people_over_time(frames, roles.subjects)
        return Parted(frames, subjects, 0, findings)
    if roles.subjects:
        return _by_subject(table, roles.subjects, options.stratify, shares, options.seed)
    return Parted(_by_row(table, roles, options.stratify, shares, options.seed), [None] * len(shares), 0, [])
