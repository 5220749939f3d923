"""LFW's pairs.txt, whose layout RFW and others share."""

from __future__ import annotations

import re

import numpy as np
import polars as pl

from verdet.io.table import ROW, Table
from verdet.io.text.words import first_words, words_by_line
from verdet.messages import InputError, Text

_FOLD = "fold"
_COLUMNS = ["reference", "probe", "reference_subject", "probe_subject", "label"]
_PAIR = re.compile(r"\S+ \d{1,4}( \S+)? \d{1,4}")
_SAMPLE = r"([^/\\]+)_(\d{4})(?:\.[\w.]+)?$"


def is_pairs_file(key: Table) -> bool:
    return key.columns in (_COLUMNS, [*_COLUMNS, _FOLD]) and bool(key.text("probe").head(1).str.contains(_SAMPLE).all())


def fold_column(key: Table) -> str | None:
    return _FOLD if _FOLD in key.columns and is_pairs_file(key) else None


def as_listed(ids: pl.Series) -> pl.Series:
    """``name/name_0001`` for each id that ends like that, in whatever folder and with whatever suffix."""
    return ids.str.replace(rf"^(?:.*[/\\])?{_SAMPLE}", "${1}/${1}_${2}")


def _is_pair(words: list[str]) -> bool:
    return bool(_PAIR.fullmatch(" ".join(words))) and not words[0].isdecimal()


def _folds(same: pl.Series, declared: list[int], name: str) -> pl.Series | None:
    """Each fold is its genuine pairs and then as many impostor pairs."""
    size = declared[-1] if declared else int(same.arg_min() or len(same))
    count = declared[0] if len(declared) == 2 else 1 if declared else len(same) // (2 * size)
    fits = 2 * size * count == len(same) and np.array_equal(same, np.arange(len(same)) // size % 2 == 0)
    if declared and not fits:
        raise InputError(
            Text(
                "The first line of {file} promises {folds:fold|folds}, each of {size:n} genuine and then {size:n} "
                "impostor pairs, but {genuine:n} and {impostor:n} follow in all, or they are in another order. Is the "
                "file cut off?",
                file=name,
                folds=count,
                size=size,
                genuine=same.sum(),
                impostor=len(same) - same.sum(),
            )
        )
    return pl.Series(_FOLD, np.arange(len(same)) // (2 * size) + 1) if fits and count > 1 else None


def read_pairs(data: bytes, name: str) -> Table | None:
    """``None`` for any other file."""
    head = first_words(data)
    has_counts = bool(head) and len(head[0]) <= 2 and all(map(str.isdecimal, head[0]))
    has_title = has_counts or (bool(head) and head[0][0].casefold() == "name")
    if len(head) < 2 or not all(map(_is_pair, head[has_title:][:2])):
        return None
    # With no line of counts, three words could be two ids and a label, which would be 0 or 1.
    if not has_counts and all(words[-1] in ("0", "1") for words in head[has_title:]):
        return None
    lines = words_by_line(data)[int(has_title) :]
    if not has_counts and set(lines["words"].list.len()) != {3, 4}:
        return None
    for row, words in lines.iter_rows():
        if not _is_pair(words):
            problem = Text("{file}, row {row}: expected 'name i j' or 'name i name2 j'.", file=name, row=row)
            raise InputError(problem)
    word, same = pl.col("words").list.get, lines["words"].list.len() == 3
    first, second = word(0), pl.when(same).then(word(0)).otherwise(word(2))
    frame = lines.select(
        pl.format("{}/{}_{}", first, first, word(1).str.zfill(4)).alias("reference"),
        pl.format("{}/{}_{}", second, second, word(-1).str.zfill(4)).alias("probe"),
        first.alias("reference_subject"),
        second.alias("probe_subject"),
        same.cast(pl.Int8).alias("label"),
    )
    if (folds := _folds(same, list(map(int, head[0])) if has_counts else [], name)) is not None:
        frame = frame.with_columns(folds)
    return Table(frame.with_columns(lines[ROW]), name, frame.columns)
