"""Values that Python passes where the command takes a column's name."""

import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_MOST_NAMES = 30


@dataclass(frozen=True, eq=False)
class Cells:
    """A list, an array or a tensor; for several scores, a dict of them."""

    values: Any


def holds_values(given: Any, repeats: bool) -> bool:
    """Where several columns may be named, a short list of words or whole numbers names them."""
    if isinstance(given, str | os.PathLike | numbers.Number) or not hasattr(given, "__len__"):
        return False
    if not repeats or isinstance(given, Mapping):
        return True
    if isinstance(given, list | tuple | range):
        return len(given) > _MOST_NAMES or not all(isinstance(item, str | os.PathLike | int) for item in given)
    return not all(isinstance(item, str) for item in given)


def is_list_of_rows(given: Any) -> bool:
    """Whether a list is one matrix, and not several."""
    row = given[0] if isinstance(given, list | tuple) and given else None
    if isinstance(row, list | tuple):
        return bool(row) and isinstance(row[0], numbers.Number)
    return len(getattr(row, "shape", ())) == 1


def is_several(given: Any) -> bool:
    """Whether this is a list of several sets of vectors, and not one set or one vector."""
    if not isinstance(given, list | tuple):
        return False
    return not given or not (is_list_of_rows(given) or isinstance(given[0], numbers.Number))
