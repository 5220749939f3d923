"""Some trials as a frame that names them, and what a source must do to give the telling ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol
from zlib import crc32

import numpy as np
import polars as pl

from verdet.arrays import Integers, Mask
from verdet.curve import Rule
from verdet.io.coding import Hashes, mixed
from verdet.io.table import ROW
from verdet.trials.classes.labels import ATTACK, GENUINE, IMPOSTOR
from verdet.trials.review.exclusion import Exclusion, subject_names
from verdet.trials.trials import Trials

USUAL_ROWS, USUAL_CELLS, MOST_ROWS = 200_000, 2000, 2_000_000
_TRIED = {"subject": pl.String, "trials": pl.Int64}
TEXTS = ("reference", "probe", "a", "b", "file")
"""The samples' ids and their subjects', and the file. With ``level``, ``row`` and ``cell``, a listing's columns."""


class Survey(NamedTuple):
    genuine: pl.DataFrame
    worst: pl.DataFrame
    """The impostor trials that score highest, the worst first."""
    usual: pl.DataFrame
    """Those of a random sample of the cells, which are pairs of subjects."""
    impostors: int
    tried: pl.DataFrame
    """Each ``subject``'s impostor ``trials``."""


class Lister(Protocol):
    def survey(self, worst: int) -> Survey: ...

    def of_cells(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The impostor trials between these subjects ``a`` and ``b``."""

    def impostors_without(self, exclusion: Exclusion) -> int: ...


def _hashed(names: pl.Series) -> Hashes:
    """A sample is drawn by these, so they are not Polars' own, which change with its version."""
    both = (crc32(name) << 32 | crc32(name[::-1]) for name in names.cast(pl.Binary).to_list())
    return mixed(np.fromiter(both, np.uint64, len(names)))


def cell_hashes(names: pl.Series, first: Integers, second: Integers | None) -> Hashes:
    own = _hashed(names)
    return own[first] if second is None else own[first] + own[second]


def named_cells(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each pair of two subjects ``a`` and ``b`` once, with its ``cell``."""
    return (
        pairs.with_columns(cell=_hashed(pairs["a"]) + _hashed(pairs["b"]))
        .filter(pl.col("a") != pl.col("b"))
        .unique("cell")
    )


def listing(columns: dict[str, object]) -> pl.DataFrame:
    """With the columns that are not given left blank."""
    frame, kinds = pl.DataFrame(columns), dict.fromkeys(TEXTS, pl.String) | {"row": pl.Int64, "cell": pl.UInt64}
    return frame.select(
        pl.col("level").cast(pl.Float64).fill_nan(None),
        *((pl.col(name) if name in columns else pl.lit(None)).cast(kind).alias(name) for name, kind in kinds.items()),
    )


def highest(levels: np.ndarray, count: int) -> Integers:
    """The places of so many, and of any that tie with the last. NaN is lowest."""
    scored = np.flatnonzero(~np.isnan(levels))
    if len(scored) <= count:
        return scored
    return np.flatnonzero(levels >= np.partition(levels[scored], len(scored) - count)[len(scored) - count])


def worst_first(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(parts).sort("level", "reference", "probe", "row", descending=[True, False, False, False])


def listed(trials: Trials, rows: Integers, rule: Rule, names: pl.Series | None) -> pl.DataFrame:
    """``names`` are the ``subject_names``, which take a pass where subjects were inferred."""
    table, roles, subjects = trials.table.take(rows), trials.roles, trials.subjects
    columns: dict[str, object] = {"level": rule.turn(trials.score[rows].astype(np.float64))}
    if trials.samples is not None:
        columns |= {side: table.text(name) for side in ("reference", "probe") if (name := getattr(roles, side))}
    if subjects is not None and names is not None:
        own = subjects.take(rows)
        columns |= {side: names.gather(codes) for side, codes in zip("ab", own.sides, strict=False)}
        columns["cell"] = cell_hashes(names, own.first, own.second)
    if trials.metric is None or trials.options.key is not None:  # All pairs of embeddings are in no file.
        columns["file"], columns["row"] = table.places(table.frame[ROW].to_numpy())
        if trials.metric is not None and table.key is not None:
            columns["file"] = pl.repeat(str(table.key[0].name), len(rows), eager=True)
    return listing(columns)


def impostor_rows(trials: Trials) -> Mask:
    """Where there are no impostors, the attacks stand in."""
    return trials.kinds == (ATTACK if trials.has_attacks and not (trials.kinds == IMPOSTOR).any() else IMPOSTOR)


class Chunks(NamedTuple):
    """Lists from tables of trials, each time by a pass over them."""

    chunks: Callable[[], Iterable[Trials]]
    rule: Rule
    impostors: int
    subjects: int

    def _cells(self, chunk: Trials, names: pl.Series | None) -> Hashes | None:
        subjects = chunk.subjects
        return None if names is None or subjects is None else cell_hashes(names, subjects.first, subjects.second)

    def survey(self, worst: int) -> Survey:
        share = min(max(USUAL_ROWS / max(self.impostors, 1), 2 * USUAL_CELLS / max(self.subjects, 1) ** 2), 1)
        step = math.ceil(share * self.impostors / MOST_ROWS) or 1
        genuine, top, usual, tried = [], list[pl.DataFrame](), [], []
        for chunk in self.chunks():
            names = subject_names(chunk)
            rows, cells = impostor_rows(chunk).nonzero()[0], self._cells(chunk, names)
            genuine.append(listed(chunk, (chunk.kinds == GENUINE).nonzero()[0], self.rule, names))
            own = rows[highest(self.rule.turn(chunk.score[rows]), worst)][: MOST_ROWS + worst]
            top = [worst_first([*top, listed(chunk, own, self.rule, names)]).head(worst)]
            drawn = rows[:0] if cells is None else rows[cells[rows] >> np.uint64(32) < share * 2**32][::step]
            usual.append(listed(chunk, drawn, self.rule, names))
            sides = chunk.subjects.sides if chunk.subjects and names is not None else []
            counts = sum(np.bincount(side[rows], minlength=len(names)) for side in sides if names is not None)
            tried.append(pl.DataFrame({"subject": names, "trials": counts} if sides else None, _TRIED))
        totals = pl.concat(tried).group_by("subject").sum()
        return Survey(pl.concat(genuine), top[0], pl.concat(usual), self.impostors, totals)

    def of_cells(self, cells: pl.DataFrame) -> pl.DataFrame:
        parts = []
        for chunk in self.chunks():
            names = subject_names(chunk)
            wanted = pl.Series(self._cells(chunk, names)).is_in(cells["cell"].implode()).to_numpy()
            parts.append(listed(chunk, (wanted & impostor_rows(chunk)).nonzero()[0], self.rule, names))
        return pl.concat(parts)

    def impostors_without(self, exclusion: Exclusion) -> int:
        return sum(int(np.count_nonzero(impostor_rows(own) & ~exclusion.of_trials(own))) for own in self.chunks())
