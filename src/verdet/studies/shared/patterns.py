"""Finding each system's file for each test set, from a pattern such as runs/{system}/{set}.json."""

from __future__ import annotations

import glob
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from verdet.io.formats import is_path
from verdet.messages import InputError, Text
from verdet.studies.shared.inputs import names_of
from verdet.studies.shared.systems import is_column

Cells = dict[tuple[str, str], Any]
"""By system and set. A set with no name is ``""``."""
_FIELD = re.compile(r"\{(system|set)\}")
_MOST_FILES = 2000


def _in_natural_order(name: str) -> list[Any]:
    """So that epoch10 follows epoch9."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _matches(pattern: str) -> Cells:
    pieces = _FIELD.split(PurePath(pattern).as_posix())
    wanted = "".join("*" if place % 2 else piece for place, piece in enumerate(pieces))
    expression = ""
    for place, piece in enumerate(pieces):
        if place % 2 == 0:
            expression += re.escape(piece).replace(r"\*", "[^/]*")
        else:
            expression += f"(?P={piece})" if piece in pieces[1:place:2] else f"(?P<{piece}>[^/]+)"
    literal = "*".join(map(glob.escape, re.split(r"\*+", wanted)))
    paths = sorted((PurePath(path).as_posix() for path in glob.glob(literal)), key=_in_natural_order)  # noqa: PTH207
    found = {path: match.groupdict() for path in paths if (match := re.fullmatch(expression, path))}
    if not found:
        raise InputError(
            Text(
                "No file matches {pattern:q}: verdet looked for {wanted:q}. The fields are {{system}} and {{set}}.",
                pattern=pattern,
                wanted=wanted,
            )
        )
    if len(found) > _MOST_FILES:
        raise InputError(
            Text("{pattern:q} matches over {limit:n} files, the limit.", pattern=pattern, limit=_MOST_FILES)
        )
    cells: Cells = {}
    for (path, fields), own in zip(found.items(), names_of(list(found)), strict=True):
        key = fields.get("system", "" if fields else own), fields.get("set", "")
        if cells.setdefault(key, path) != path:
            raise InputError(Text("{one} and {other} would be the same cell of the table.", one=cells[key], other=path))
    return cells


def _is_pattern(given: Any) -> bool:
    return is_path(given) and bool(re.search(r"\{\w*\}|\*", str(given))) and not Path(given).exists()


def is_document(given: Any) -> bool:
    """As ``Result.to_dict`` gives it."""
    return isinstance(given, Mapping) and "schema_version" in given


def _are_sets(given: Any) -> bool:
    """A dict whose values are columns is one table of scores."""
    return isinstance(given, Mapping) and not is_document(given) and not any(map(is_column, given.values()))


def cells_of(given: Any) -> Cells:
    """From a pattern, some files, or a dict by system and perhaps by set."""
    if _are_sets(given):
        return {
            (str(system), str(name)): source
            for system, sets in given.items()
            for name, source in (sets.items() if _are_sets(sets) else [("", sets)])
        }
    sources = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    cells: Cells = {}
    for name, source in zip(names_of(sources), sources, strict=True):
        for key, own in (_matches(str(source)) if _is_pattern(source) else {(name, ""): source}).items():
            if cells.setdefault(key, own) is not own:
                raise InputError(
                    Text("{one} and {other} would be the same cell of the table.", one=cells[key], other=own)
                )
    return cells


def filled_in(value: Any, system: str, name: str) -> Any:
    """An option such as ``keys/{set}.txt``, for one cell."""
    return _FIELD.sub(lambda field: system if field[1] == "system" else name, str(value)) if is_path(value) else value
