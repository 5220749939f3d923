"""Telling the vectors from what is stored beside them, among named arrays or the columns of a frame."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from verdet.io.ndarrays import as_column
from verdet.io.sources import Source
from verdet.io.spelling import plain_name
from verdet.io.table import Table
from verdet.messages import InputError, Text

_VECTOR_NAMES = re.compile("(embedding|vector|emb|feature|feat|xvector)s?")
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")
# A run of columns this much longer than any other is the vector, beside the corners of a box or a few landmarks.
_MUCH_LONGER = 4


@dataclass(frozen=True)
class StoredVectors:
    matrix: NDArray[Any]
    name: str
    columns: Table | None = None
    """What the file says of each vector."""
    is_keyed: bool = False
    """Whether each was stored under an id, which is then the only column."""
    has_order: bool = True
    """Whether the rows are in an order that the user made."""
    ids_lack_suffixes: bool = False
    """Whether the ids are names of files, in which .npy has taken the place of any other suffix."""
    sources: tuple[Source, ...] = ()
    content: Source | None = None
    """What tells these vectors from others: their one file, or else their values."""
    other_lists: dict[str, int] = field(default_factory=dict)
    """The lengths of those beside the vectors that have no entry for each."""

    @staticmethod
    def under(ids: Sequence[str] | pl.Series, matrix: NDArray[Any], name: str) -> StoredVectors:
        table = Table.of_frame(pl.Series("sample", ids, pl.String).to_frame(), name)
        return StoredVectors(matrix, name, table, is_keyed=True)


def mixed_dimensions(name: str, sizes: list[int]) -> InputError:
    return InputError(Text("The vectors in {file} have mixed dimensions: {sizes:list}.", file=name, sizes=sizes))


def require_one_size(sizes: Sequence[int], ids: Sequence[str], name: str) -> None:
    counts = Counter(sizes)
    if len(counts) > 1:
        usual = counts.most_common(1)[0][0]
        odd = next(place for place, size in enumerate(sizes) if size != usual)
        example = Text("{id:q} has {n:n} values, and most have {usual:n}.", id=ids[odd], n=sizes[odd], usual=usual)
        raise InputError(Text("{problem} {fix}", problem=mixed_dimensions(name, sorted(counts)).text, fix=example))


def _is_one_vector(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "fiu" and array.ndim > 0 and array.size == max(array.shape)


def keyed(arrays: Mapping[str, NDArray[Any]], name: str) -> StoredVectors:
    """One vector under each id."""
    for key, array in arrays.items():
        if not _is_one_vector(array):
            raise InputError(
                Text(
                    "{id:q} in {file} is not one vector of numbers: it has the shape {shape} and the type {kind}.",
                    id=key,
                    file=name,
                    shape=array.shape,
                    kind=array.dtype,
                )
            )
    require_one_size([array.size for array in arrays.values()], list(arrays), name)
    matrix = np.concatenate([array.ravel() for array in arrays.values()]).reshape(len(arrays), -1)
    return StoredVectors.under(list(arrays), matrix, name)


def _chosen(name: str, candidates: Sequence[str], wanted: str | None) -> str:
    named = [key for key in candidates if _VECTOR_NAMES.fullmatch(plain_name(key))]
    found = (named or candidates) if wanted is None else [key for key in candidates if key == wanted]
    if len(found) != 1:
        raise InputError(
            Text(
                "{file} holds {names:list}. It must hold one matrix, or one named 'embeddings'; or name one as "
                "FILE#NAME.",
                file=name,
                names=list(candidates),
            )
        )
    return found[0]


def _beside(matrix: NDArray[Any], columns: list[pl.Series], name: str) -> StoredVectors:
    return StoredVectors(matrix, name, Table.of_frame(pl.DataFrame(columns), name) if columns else None)


def of_arrays(arrays: Mapping[str, NDArray[Any]], name: str, wanted: str | None) -> StoredVectors:
    """A matrix with lists beside it, or a vector under each id."""
    if not arrays:
        raise InputError(Text("{file} has no rows of data.", file=name))
    matrices = [key for key, array in arrays.items() if array.dtype.kind in "fiu" and not _is_one_vector(array)]
    matrices = [key for key in matrices if arrays[key].ndim > 1]
    if not matrices and wanted is None:
        return keyed(arrays, name)
    matrix = arrays[_chosen(name, matrices if wanted is None else list(arrays), wanted)]
    lists = {key: array for key, array in arrays.items() if array.size == len(matrix) and array is not matrix}
    beside = _beside(matrix, [as_column(array, name).alias(key) for key, array in lists.items()], name)
    others = {key: len(array) for key, array in arrays.items() if array.ndim == 1 and key not in lists}
    return replace(beside, other_lists=others)


def _of_lists(cells: pl.Series, name: str) -> NDArray[Any]:
    if cells.dtype == pl.List:
        sizes = cells.list.len().drop_nulls().unique().sort().to_list()
        if len(sizes) != 1:
            raise mixed_dimensions(name, sizes)
        cells = cells.list.to_array(sizes[0])
    return cells.to_numpy()


def _runs(frame: pl.DataFrame) -> list[list[str]]:
    """Columns such as e0, e1, ... in the order of their numbers."""
    numbered = defaultdict(list)
    for column, kind in frame.schema.items():
        if kind.is_numeric() and (parts := _NUMBERED.fullmatch(column)):
            numbered[parts[1], parts[3]].append((int(parts[2]), column))
    return [[column for _, column in sorted(run)] for run in numbered.values() if len(run) > 1]


def _numbered_run(frame: pl.DataFrame, name: str, wanted: str | None) -> list[str]:
    runs = _runs(frame)
    if not runs and all(kind.is_float() for kind in frame.dtypes):
        return frame.columns
    if not runs:
        raise InputError(
            Text(
                "It is not clear which columns of {file} are the vector. Number them, as in e0, e1, ..., or save it "
                "as one column of lists.",
                file=name,
            )
        )
    longest = max(map(len, runs))
    by_first = {run[0]: run for run in runs if wanted is not None or _MUCH_LONGER * len(run) > longest}
    return by_first[_chosen(name, list(by_first), wanted)]


def of_frame(frame: pl.DataFrame, name: str, wanted: str | None) -> StoredVectors:
    """A column of lists, or a numbered run of columns."""
    nested = [column for column, kind in frame.schema.items() if kind.is_nested()]
    lists = [column for column in nested if frame[column].dtype in (pl.List, pl.Array)]
    lists = [column for column in lists if frame[column].head(1).explode().dtype != pl.String]
    longest = max(map(len, _runs(frame)), default=0)
    lists = [
        column
        for column in lists
        if column == wanted
        or (wanted is None and _VECTOR_NAMES.fullmatch(plain_name(column)))
        or (wanted not in frame.columns and len(frame[column].head(1).explode()) >= longest)
    ]
    if lists:
        taken, matrix = [], _of_lists(frame[_chosen(name, lists, wanted)], name)
    else:
        taken = _numbered_run(frame, name, wanted)
        matrix = frame.select(taken).to_numpy(order="c")
    return _beside(matrix, frame.drop(*nested, *taken).get_columns(), name)
