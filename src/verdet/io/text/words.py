"""Text whose lines differ in their number of words."""

import re

import polars as pl

from verdet.io.header import HEAD_ROWS
from verdet.io.table import ROW
from verdet.io.text.separators import HEAD_BYTES

_WORD = r'[^\s,;"]+'


def first_words(data: bytes) -> list[list[str]]:
    """Those of the first lines that have any."""
    lines = data[:HEAD_BYTES].decode(errors="ignore").splitlines()[:HEAD_ROWS]
    return [words for line in lines if (words := re.findall(_WORD, line))]


def words_by_line(data: bytes) -> pl.DataFrame:
    """The number of each line that has any words, under ``ROW``, and the column ``words``."""
    lines = pl.Series("words", data.decode().splitlines(), pl.String)
    frame = lines.str.extract_all(_WORD).to_frame().with_row_index(ROW, 1)
    return frame.filter(pl.col("words").list.len() > 0)
