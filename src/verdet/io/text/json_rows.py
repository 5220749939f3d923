"""JSON Lines, and JSON as a list of rows or an object of columns."""

import io
import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from verdet import limits
from verdet.messages import InputError, Text

_JSON_HEAD = 1000


def read_json(data: bytes, name: str, is_array: bool) -> pl.DataFrame | dict[str, list[Any]]:
    if not is_array and len(head := _json_rows(islice(io.BytesIO(data), _JSON_HEAD), name)) > 1:
        flat = not any(isinstance(value, list | dict) for row in head for value in row.values())
        if flat and len(set().union(*head)) <= 2 * len(head[0]):
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_ndjson(data, infer_schema_length=_JSON_HEAD)
                # The first rows' types will do if every row fits them, and no later key went unread. Counting the
                # keys shows that in a quarter of the time that Polars takes to look at every row's.
                nulls = data.count(b'":null') + data.count(b'": null') if any(frame.null_count().row(0)) else 0
                if data.count(b'":') == sum(frame.count().row(0)) + nulls:
                    return frame
    # Python writes NaN and Infinity, which only its own parser takes; and that one names the line of a fault.
    rows = _json_rows([data], name)[0] if is_array else _json_rows(data.splitlines(), name)
    if len(rows) == 1 and all(isinstance(value, list | dict) for value in rows[0].values()):
        columns = {key: list(cells.values()) if isinstance(cells, dict) else cells for key, cells in rows[0].items()}
    else:
        keys = dict.fromkeys(key for row in rows for key in row)
        limits.check_cells(name, len(data), len(rows), len(keys))
        columns = {key: [row.get(key) for row in rows] for key in keys}
    return {key: _unnested(cells) for key, cells in columns.items()}


def _json_rows(lines: Iterable[bytes], name: str) -> list[Any]:
    rows = []
    for number, line in enumerate(lines):
        try:
            rows += [json.loads(line.rstrip())] if line.strip() else []
        except ValueError as error:
            row, cause = number + getattr(error, "lineno", 1), getattr(error, "msg", error)
            raise InputError(
                Text("{file}, row {row}: not valid JSON ({cause}).", file=name, row=row, cause=cause)
            ) from None
    return rows


def _unnested(cells: list[Any]) -> list[Any]:
    """Lists and objects as their JSON text. As columns of their own, they could take any amount of memory."""
    if {list, dict}.isdisjoint(map(type, cells)):
        return cells
    return [json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell for cell in cells]
