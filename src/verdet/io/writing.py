"""Writing tables so that a spreadsheet shows their text as text."""

import errno
import re
from pathlib import Path

import polars as pl

FORMULA = r"[=@]|[-+]."
_NUMBER = r"^[-+][\d.,]+([eE][-+]?\d+)?%?$|^[-+](?i:inf|infinity|nan)$"


def without_formula(text: str) -> str:
    """A cell that a spreadsheet would run gets an apostrophe, which reading drops."""
    return f"'{text}" if re.match(FORMULA, text) and not re.match(_NUMBER, text) else text


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Parquet for that suffix, else CSV, with each cell as ``without_formula`` gives it."""
    try:
        if path.suffix == ".parquet":
            frame.write_parquet(path)
            return
        text = [name for name, kind in frame.schema.items() if kind in (pl.String, pl.Enum, pl.Categorical)]
        foreign = not "".join(frame.columns).isascii()
        for name in text:
            cells = frame[name].cast(pl.String)
            if cells.str.contains(f"^({FORMULA})").any():
                risky = (cells.str.contains(f"^({FORMULA})") & ~cells.str.contains(_NUMBER)).fill_null(False)
                frame = frame.with_columns(("'" + cells).zip_with(risky, cells).alias(name))
            foreign = foreign or (cells.str.len_bytes() != cells.str.len_chars()).any()
        frame.columns = list(map(without_formula, frame.columns))
        # Excel needs the mark to read Chinese.
        frame.write_csv(path, include_bom=foreign)
    except pl.exceptions.PolarsError as error:
        raise OSError(errno.EIO, str(error).partition("\n")[0]) from None
