"""What the ids say: who is in each trial, and which trials repeat."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Integers, Mask, occurring, sort_in_place
from verdet.io.coding import Hashes, encode, enum_codes, hash_codes, may_hold_false_ids, recoded
from verdet.io.ndarrays import FIRST_AXIS
from verdet.io.table import Table
from verdet.parallel import block_by_block, in_threads
from verdet.trials.joins.matching import id_hashes, pair_hashes
from verdet.trials.roles import Roles

# With fewer distinct genuine pairs for each sample than this, components are only fragments of people.
_PAIRS_PER_SAMPLE = 1.5
_ONE = np.uint64(1)


def recurs(first: Integers, second: Integers | None = None) -> bool:
    """Whether an id is in two rows. One that is on both sides of a row counts once."""
    ids = first.copy() if second is None else np.concatenate([first, second[second != first]])
    sort_in_place(ids)
    return bool((ids[1:] == ids[:-1]).any())


@dataclass(frozen=True)
class Subjects:
    first: Integers
    second: Integers | None
    """``None`` where each row has one owner."""
    names: pl.Series | None
    """The id of each code; ``None`` where subjects were inferred."""
    pairs_per_sample: float | None = None
    are_periods: bool = False
    """Whether blocks of successive rows stand in for subjects."""

    @property
    def sides(self) -> list[Integers]:
        return [self.first] if self.second is None else [self.first, self.second]

    @property
    def are_fragments(self) -> bool:
        return self.pairs_per_sample is not None and self.pairs_per_sample < _PAIRS_PER_SAMPLE

    @property
    def are_people(self) -> bool:
        return not self.are_periods and not self.are_fragments

    def take(self, rows: Any) -> Subjects:
        return replace(self, first=self.first[rows], second=None if self.second is None else self.second[rows])

    def present(self) -> Integers:
        count = max(int(side.max(initial=0)) for side in self.sides) + 1
        return np.logical_or.reduce([occurring(side, count) for side in self.sides]).nonzero()[0]


def given_subjects(table: Table, columns: list[str]) -> Subjects | None:
    if not columns:
        return None
    if table.shape is not None and columns == [FIRST_AXIS] and table.frame[FIRST_AXIS].dtype in (pl.UInt8, pl.UInt16):
        # The numbers of pixel maps serve as codes, which spares a copy as long as all the pixels.
        numbers = table.frame[FIRST_AXIS].to_numpy()
        return Subjects(numbers, None, pl.Series(np.arange(int(numbers.max()) + 1)).cast(pl.String))
    codes, names = table.ids(*columns)
    return Subjects(codes[0], codes[1] if len(codes) == 2 else None, names)


@dataclass(frozen=True)
class Samples:
    """Hashes of the sample ids. A reference may be known by its subject alone, or not at all."""

    reference: Any
    probe: Any
    one_set: bool
    """Whether both sides name samples of one set, so that a pair can be mirrored."""
    count: int | None = None
    """If set, the ids are not hashes, but codes below this, which are far smaller."""

    def take(self, rows: Any) -> Samples:
        return replace(self, reference=None if self.reference is None else self.reference[rows], probe=self.probe[rows])

    @staticmethod
    def joined(parts: list[Samples]) -> Samples:
        references = [part.reference for part in parts if part.reference is not None]
        return Samples(
            np.concatenate(references) if len(references) == len(parts) else None,
            np.concatenate([part.probe for part in parts]),
            all(part.one_set for part in parts),
        )

    def recur(self) -> bool:
        """Whether a sample is in two of these trials."""
        if self.reference is None or self.one_set:
            return recurs(self.probe, self.reference)
        return recurs(self.reference) or recurs(self.probe)

    def hashes(self, scores: Any) -> Hashes:
        """One for each trial. A mirrored pair has the same but for the last bit."""
        if self.reference is None:
            # With no reference, only the same score shows that it is the same trial.
            return pair_hashes(pl.Series(scores).round(6).hash().to_numpy(), self.probe) << _ONE
        if (count := self.count) is not None:
            kind = np.promote_types(np.min_scalar_type(2 * count**2), np.uint32)

            def numbered(first: Integers, second: Integers) -> Any:
                a, b = first.astype(kind), second.astype(kind)
                a, b, mirrored = (np.minimum(a, b), np.maximum(a, b), a < b) if self.one_set else (a, b, False)
                return (a * count + b) * 2 + mirrored

            return block_by_block(numbered, kind, self.reference, self.probe)
        if not self.one_set:
            return block_by_block(lambda a, b: pair_hashes(a, b) << _ONE, np.uint64, self.reference, self.probe)
        # Hashes are as good as random, so their sum stands for the pair.
        return block_by_block(lambda a, b: (a + b) << _ONE | (a < b), np.uint64, self.reference, self.probe)

    def repeats(self, scores: Any) -> tuple[int, int]:
        """How many trials repeat another, and how many more mirror one."""
        hashes = self.hashes(scores)
        sort_in_place(hashes)
        changes = block_by_block(lambda a, b: np.minimum(a ^ b, 2), np.int8, hashes[1:], hashes[:-1])
        return int(np.count_nonzero(changes == 0)), int(np.count_nonzero(changes == 1))


def sample_hashes(table: Table, column: str | None) -> Hashes | None:
    """``None`` for a column that one placeholder fills."""
    if column is None:
        return None
    hashes = id_hashes(table, column)
    if (hashes[:100] == hashes[0]).all() and (hashes == hashes[0]).all():
        return None
    cells = table.frame[column]
    if cells.has_nulls() or may_hold_false_ids(
        cells.dtype.categories if isinstance(cells.dtype, pl.Enum) else table.text(column)
    ):
        table.ids(column)
    return hashes


def identify_samples(
    table: Table, roles: Roles, genuine: Mask, subjects: Subjects | None, *, are_sound: bool = False
) -> tuple[Samples | None, Subjects | None, Mask | None]:
    """The samples, the subjects if the ids turn out to name them, and the self-comparisons.

    Ids that ``are_sound`` are those of embeddings, which were checked there, and may come with their codes.
    """
    if are_sound and len(roles.samples) == 2 and (coded := enum_codes(*table.frame.select(roles.samples))):
        (first, second), names = coded
        same = first == second
        one_set = not (same & ~genuine).any()
        return Samples(first, second, one_set, len(names)), subjects, same if one_set else None
    reference, probe = in_threads(
        lambda column: sample_hashes(table, column), (roles.reference, roles.probe), len(table)
    )
    if probe is None:
        return None, subjects, None
    if reference is None:
        claimed = roles.reference_subject and id_hashes(table, roles.reference_subject)
        return Samples(claimed if isinstance(claimed, np.ndarray) else None, probe, False), subjects, None
    same = reference == probe
    if genuine.any() and np.array_equal(same & genuine, genuine):
        return None, subjects or given_subjects(table, roles.samples), None
    # An impostor trial with equal ids shows that the two sides are numbered apart.
    if (same & ~genuine).any():
        if len(roles.subjects) == 2:
            # Or that each subject numbers its own samples.
            reference, probe = (
                pair_hashes(id_hashes(table, column), own)
                for column, own in zip(roles.subjects, (reference, probe), strict=True)
            )
        return Samples(reference, probe, False), subjects, None
    return Samples(reference, probe, True), subjects, same


def _dense_codes(samples: Samples) -> tuple[list[Integers], int]:
    sides, count = [samples.reference, samples.probe], samples.count
    if count is None:
        return hash_codes([samples.reference, samples.probe if samples.one_set else ~samples.probe])
    if not samples.one_set:
        sides, count = [samples.reference, samples.probe.astype(np.int64) + count], 2 * count
    seen = np.logical_or(*in_threads(lambda side: occurring(side, count), sides, len(sides[0])))
    if seen.all():
        return sides, count
    dense = seen.cumsum(dtype=np.int32) - 1
    return [recoded(dense, side) for side in sides], int(seen.sum())


def infer_subjects(samples: Samples, genuine: Mask) -> Subjects | None:
    """Where samples recur, subjects are the connected components of the genuine pairs."""
    if samples.reference is None:
        return None
    (first, second), count = _dense_codes(samples)
    if count == 2 * len(first):
        return None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = first.compress(genuine), second.compress(genuine)
    links = coo_array((np.ones(len(ends[0]), bool), (np.minimum(*ends), np.maximum(*ends))), (count, count)).tocsr()
    component = connected_components(links, directed=False)[1]
    linked = np.count_nonzero(np.bincount(np.concatenate(ends), minlength=1))
    density = links.nnz / max(linked, 1)
    possible = count * (count - 1) / 2 if samples.one_set else count**2 / 4
    if density >= _PAIRS_PER_SAMPLE and len(first) < possible / 4:
        # Unless most pairs were tried, a few well-linked people say nothing of the other samples.
        pairs = np.bincount(component, np.diff(links.indptr))
        density = min(density, float(np.median((pairs / np.bincount(component))[component])))
    return Subjects(recoded(component, first), recoded(component, second), None, density)


def in_order_of_id(subjects: Subjects, table: Table, roles: Roles) -> Subjects:
    """Inferred subjects, numbered by their first sample's id. Seeded draws must not go by Polars' hashes."""
    ids, names = encode(*(table.frame[column] for column in roles.samples))
    least = np.full(max(int(side.max()) for side in subjects.sides) + 1, 2 * len(names))
    for place, (side, codes) in enumerate(zip(subjects.sides, ids, strict=True)):
        np.minimum.at(least, side, 2 * codes.astype(np.int64) + place)
    numbers = least.argsort().argsort().astype(np.int32)
    first, second = (recoded(numbers, side) for side in subjects.sides)
    return replace(subjects, first=first, second=second)
