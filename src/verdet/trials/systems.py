"""Several files that score the same trials, joined into one table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from verdet.arrays import Integers
from verdet.io.header import distinct_names
from verdet.messages import InputError, Text
from verdet.trials.joins.matching import matching_rows, require_equal_rows, trial_hashes
from verdet.trials.trials import Trials


def system_names(paths: Sequence[str]) -> list[str]:
    stems = [re.sub(r"(\.[^.]*)?(\.(gz|xz|bz2|zip))?$", "", PurePath(path).name, count=1) for path in paths]
    return distinct_names(stems if len(set(stems)) == len(stems) else paths)


def trial_columns(trials: Trials) -> list[str]:
    """The columns that tell one trial from another, if any do."""
    roles = trials.roles
    if len(roles.samples) == 2 or (trials.samples is not None and not roles.reference_subject):
        columns = roles.samples
    else:
        columns = roles.subjects + roles.samples
    if trials.samples is not None or not columns:
        return columns
    # Subjects will do where no two trials have the same ones, as in a matrix.
    return columns if not trials.table.frame.select(columns).is_duplicated().any() else []


def shared_rows(first: Trials, other: Trials, by_row: bool, extra: Sequence[str] = ()) -> Integers | None:
    """For each trial of ``first`` its row in ``other``, or -1; ``None`` if no ids tell."""
    if by_row and (first.is_curve or other.is_curve):
        raise InputError(Text("A Curve has sorted its scores, so it has no rows to join. Give the study a table."))
    if by_row:
        require_equal_rows(first.table, other.table)
        return np.arange(len(first))
    columns = [[t.table.find(name, "attempt") for name in extra] or trial_columns(t) for t in (first, other)]
    if not columns[0] or len(columns[0]) != len(columns[1]):
        return None
    return matching_rows(trial_hashes(first.table, columns[0]), trial_hashes(other.table, columns[1]))


def join_systems(systems: Sequence[Trials], names: Sequence[str], matches: Sequence[Integers], drop: bool) -> Trials:
    """The first system's table, with each system's score as a column."""
    first = systems[0]
    scores, everywhere = {names[0]: first.score}, np.ones(len(first), bool)
    for name, other, rows in zip(names[1:], systems[1:], matches, strict=True):
        found = rows >= 0
        if not found.any() or (not drop and (not found.all() or len(other) != len(first))):
            raise InputError(
                Text(
                    "{a} has {n:n} trials and {b} has {m:n}, but they share only {shared:n}. Score the same trials "
                    "with both, or give --missing drop to use the shared ones alone.",
                    a=first.name,
                    n=len(first),
                    b=other.name,
                    m=len(other),
                    shared=found.sum(),
                )
            )
        differs = found & (first.kinds != other.kinds[rows])
        if differs.any():
            problem = Text("this trial has another label in {other}.", other=other.name)
            raise first.table.error(int(differs.argmax()), first.roles.label or first.roles.subjects[0], problem)
        scores[name], everywhere = other.score[rows], everywhere & found
    joined = first.with_scores(scores)
    joined.distances = frozenset(name for name, system in zip(names, systems, strict=True) if system.distances)
    joined.backends = list(dict.fromkeys(backend for system in systems for backend in system.backends))
    joined.roles = replace(first.roles, score=(*names, *first.roles.score))
    joined.table = replace(first.table, sources=tuple(s for system in systems for s in system.table.sources))
    joined.left_out = {cause: max(s.left_out.get(cause, 0) for s in systems) for s in systems for cause in s.left_out}
    joined.left_out["unshared"] = sum(len(system) - int(everywhere.sum()) for system in systems)
    return joined if everywhere.all() else joined.take(everywhere.nonzero()[0])


def are_the_same_trials(systems: Sequence[Trials], by_row: bool) -> bool:
    """Whether all have the same trials in the same order: by their ids, or with ``by_row`` by the user's word."""
    first, *others = systems
    if not all(np.array_equal(first.kinds, other.kinds) for other in others):
        if by_row and first.options.key is None:
            raise InputError(Text("--key-by-row says that the files hold the same trials, but their labels differ."))
        return False
    matches = (shared_rows(first, other, by_row) for other in others)
    return all(rows is not None and np.array_equal(rows, np.arange(len(first))) for rows in matches)
