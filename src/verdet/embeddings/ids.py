"""Finding ids among those of the vectors, and saying which are not there."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from verdet.arrays import Integers
from verdet.io.coding import as_text, rows_among
from verdet.io.spelling import plain_name
from verdet.io.table import Table
from verdet.io.vectors import StoredVectors
from verdet.messages import InputError, Text
from verdet.trials.vocabulary import ROLE_NAMES

_SUFFIX = r"\.[A-Za-z]\w{0,4}$"
_SAMPLE_NAMES = frozenset().union(*ROLE_NAMES["sample"], ["key", "name", "uttid", "imageid", "imgid", "segment"])
_OTHER_NAMES = frozenset().union(*ROLE_NAMES["subject"], *ROLE_NAMES["label"]) - _SAMPLE_NAMES
# As often as not, these hold the subjects.
_VAGUE_NAMES = ("id", "name")
_EXAMPLES = 3


def own_id_columns(stored: StoredVectors) -> list[str]:
    """Those that may hold the ids in a file of vectors, the likeliest first."""
    for name, count in stored.other_lists.items():
        if plain_name(name).removesuffix("s") in _SAMPLE_NAMES - {"name"}:
            raise other_row_count(stored.name, len(stored.matrix), Text("{name:q}", name=name), count)
    table = stored.columns
    if table is None or stored.is_keyed:
        return [] if table is None else table.columns
    named, others = [], []
    for column in table.columns:
        cells, name = table.frame[column], plain_name(column)
        name = name if name in _SAMPLE_NAMES | _OTHER_NAMES else name.removesuffix("s")
        are_distinct = 2 * cells.n_unique() > len(cells)
        if name in _SAMPLE_NAMES and (are_distinct or name not in _VAGUE_NAMES):
            named.append(column)
        elif are_distinct and cells.dtype in (pl.String, pl.Categorical, pl.Enum) and name not in _OTHER_NAMES:
            others.append(column)
    return named + others


def may_be_subjects(table: Table, column: str) -> bool:
    return plain_name(column).removesuffix("s") in _VAGUE_NAMES and table.frame[column].n_unique() < len(table)


def shared_numbers(stored: Table, table: Table) -> list[tuple[str, str]]:
    """The columns of distinct whole numbers that both have under one name, such as ``face_id``."""
    both = ((own, table.same_column(own)) for own in stored.columns if plain_name(own) not in _OTHER_NAMES)
    return [
        (own, other)
        for own, other in both
        if other and stored.frame[own].dtype.is_integer() and stored.frame[own].n_unique() == len(stored)
    ]


def _bare(ids: pl.Series) -> pl.Series:
    return as_text(ids).str.replace(_SUFFIX, "").str.replace_all("\\", "/", literal=True)


@dataclass(frozen=True)
class KnownIds:
    """The ids of one file's rows."""

    ids: pl.Series
    file: str
    lack_suffixes: bool = False

    def find(self, wanted: pl.Series) -> Integers:
        """The row of each, or -1."""
        rows = rows_among(self.ids, wanted)
        if self.lack_suffixes and (rows < 0).any() and _bare(wanted).n_unique() == wanted.n_unique():
            rows = np.where(rows < 0, rows_among(self.ids, _bare(wanted)), rows)
        return rows

    def _alike(self, absent: str, *, none_found: bool) -> str | None:
        """An id that differs only in a folder before it, or in its suffix."""
        known, [wanted] = "/" + _bare(self.ids), "/" + _bare(pl.Series([absent]))
        tails = [wanted[slash.start() :] for slash in re.finditer("/", wanted)]
        # Many folders may hold a 00001.wav, so the name alone says little unless every id is off.
        for same in (known.str.ends_with(wanted), known.is_in(tails), known.str.ends_with(tails[-1]) & none_found):
            if same.any():
                return as_text(self.ids).filter(same)[0]
        return None

    def absent_error(self, table: Table, absent: pl.Series, *, none_found: bool, fix: Text | str = "") -> InputError:
        """``absent`` are distinct ids that ``table`` names."""
        examples = as_text(absent).head(_EXAMPLES).to_list()
        problem = Text(
            "{file} names {n:id|ids} with no vector in {other}: {ids:list}{more}.",
            file=table.name,
            n=len(absent),
            other=self.file,
            ids=examples,
            more=", ..." if len(absent) > _EXAMPLES else "",
        )
        if (alike := self._alike(examples[0], none_found=none_found)) is not None:
            fix = Text("That has {id:q}, which differs only in its folder or suffix. Spell the ids alike.", id=alike)
        elif none_found:
            fix = Text("Its ids look like {id:q}. Check that the files belong together.", id=as_text(self.ids)[0])
        return InputError(Text("{problem} {fix}", problem=problem, fix=fix) if fix else problem, "no-vector")


def if_failed() -> Text:
    return Text("If no vector could be made of them, give --missing reject or drop.")


def other_row_count(vectors: str, count: int, other: str, rows: int) -> InputError:
    return InputError(
        Text(
            "{file} has {n:n} vectors, but {other} has {m:n} rows.",
            file=vectors,
            n=count,
            other=other,
            m=rows,
        )
    )
