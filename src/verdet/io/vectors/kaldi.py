"""Kaldi's ark and scp files. Only plain vector records are read: nothing is run, and nothing is unpickled."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verdet.io.sources import Source, as_utf8
from verdet.io.vectors.stored import StoredVectors, require_one_size
from verdet.messages import InputError, Text

# A binary vector, or a binary matrix of one row; or else the numbers in brackets.
_VALUES = rb"(?:\0B(?P<kind>[FD])(?:V |M \x04\x01\0\0\0)\x04(?P<size>....)|\s*\[(?P<text>[^]\0]*)])"
_VECTOR = re.compile(_VALUES, re.DOTALL)
_RECORD = re.compile(rb"\s*(?P<id>[^\s\0]+)[ \t]" + _VALUES, re.DOTALL)
_ARK_START = re.compile(rb"\s*[^\s\0]+[ \t](\0B|\s*\[)")
_LOCATION = re.compile(r"(.+):(\d+)")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_HASHED_AT_ONCE = 4


class _Collected:
    """The values of records, as they are found."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.ids: list[str] = []
        self.vectors: list[NDArray[Any]] = []

    def add(self, key: str, found: re.Match[bytes], data: Any, file: str) -> int:
        """Returns where the record ends."""
        end, text = found.end(), found["text"]
        try:
            if text is not None:
                if b"\n" in text.strip():
                    raise _no_vector(key, file)
                vector = np.array(text.split(), np.float64)
            else:
                kind = "<f4" if found["kind"] == b"F" else "<f8"
                vector = np.frombuffer(data, kind, int.from_bytes(found["size"], "little"), end)
                end += vector.nbytes
        except InputError:
            raise
        except ValueError:
            raise _no_vector(key, file) from None
        self.ids.append(key)
        self.vectors.append(vector)
        return end

    def stored(self, sources: Sequence[Source]) -> StoredVectors:
        require_one_size(list(map(len, self.vectors)), self.ids, self.name)
        matrix = np.concatenate(self.vectors).reshape(len(self.ids), -1)
        return replace(StoredVectors.under(self.ids, matrix, self.name), sources=tuple(sources))


def _no_vector(key: str, file: str) -> InputError:
    return InputError(
        Text(
            "{file} is cut off or damaged at {id:q}, or holds no plain vector there. Matrices, compressed records and "
            "pickles are not read.",
            file=file,
            id=key,
        )
    )


def _read_ark(data: bytes, source: Source) -> StoredVectors:
    collected, at = _Collected(source.name), 0
    while found := _RECORD.match(data, at):
        at = collected.add(found["id"].decode(), found, data, source.name)
    if rest := data[at:].split(None, 1):
        raise _no_vector(rest[0].decode(errors="replace"), source.name)
    return collected.stored([source])


def _archive(written: str, scp: str) -> Path:
    """Kaldi's paths start from where its recipe ran. An scp that was copied has its ark beside it."""
    folder, path = Path(scp).parent, Path(written)
    found = {place.resolve(): place for place in (path, folder / path) if place.is_file()}
    if len(found) > 1:
        problem = Text(
            "{file} names {name:q}, which could be any of {places:list}. Run verdet from another folder, or write the "
            "whole path.",
            file=scp,
            name=written,
            places=list(found),
        )
        raise InputError(problem)
    if not found:
        raise InputError(
            Text("{file} names {name:q}, which is no file here or in its own folder.", file=scp, name=written)
        )
    return next(iter(found.values()))


def _read_scp(text: str, source: Source) -> StoredVectors:
    name, collected, files = source.name, _Collected(source.name), dict[Path, None]()

    @cache
    def mapped(written: str) -> tuple[Any, str]:
        files[path := _archive(written, name)] = None
        if not path.stat().st_size:
            return b"", str(path)
        return np.memmap(path, mode="r").data, str(path)

    for number, line in enumerate(text.splitlines(), 1):
        key, *rest = line.split(None, 1) or [""]
        place = rest[0].strip() if rest else ""
        if place.endswith("|") or place.startswith("|"):
            problem = Text(
                "{file}, row {row}: this is a shell pipe, and verdet runs no command. Write the vectors to an ark "
                "first, as with copy-vector.",
                file=name,
                row=number,
            )
            raise InputError(problem)
        if not key:
            continue
        if not (location := _LOCATION.fullmatch(place)):
            if not collected.ids:
                raise not_vectors(name)
            raise InputError(Text("{file}, row {row}: expected an id, and then path:offset.", file=name, row=number))
        data, file = mapped(location[1])
        if not (found := _VECTOR.match(data, min(int(location[2]), len(data)))):
            raise _no_vector(key, file)
        collected.add(key, found, data, file)
    if not collected.ids:
        raise not_vectors(name)
    arks = [Source.of_file(path, in_background=len(files) <= _HASHED_AT_ONCE) for path in files]
    return collected.stored([source, *arks])


def not_vectors(name: str) -> InputError:
    return InputError(
        Text("{file} is not a .npy, .npz, .mat, .safetensors, .parquet, .ark or .scp file of vectors.", file=name)
    )


def read_kaldi(data: bytes, source: Source) -> StoredVectors:
    """An ark, an scp, or one vector with no id, as Kaldi's mean.vec is."""
    data = data.removeprefix(_BYTE_ORDER_MARK)
    if found := _VECTOR.match(data):
        collected = _Collected(source.name)
        collected.add("1", found, data, source.name)
        return StoredVectors(collected.vectors[0][None], source.name, sources=(source,))
    if _ARK_START.match(data):
        return _read_ark(data, source)
    if b"\0" in data[:4096] and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise not_vectors(source.name)
    return _read_scp(as_utf8(data, source.name, None)[0].decode(), source)
