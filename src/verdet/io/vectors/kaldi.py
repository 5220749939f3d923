"""Kaldi's ark and scp files. Only plain vector records are read: nothing is run, and nothing is unpickled."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from verdet.arrays import Integers
from verdet.io.sources import Source, as_utf8
from verdet.io.vectors.stored import StoredVectors, require_one_size
from verdet.messages import InputError, Text

# A binary vector, or a binary matrix of one row; or else the numbers in brackets.
_VALUES = rb"(?:\0B(?P<kind>[FD])(?:V |M \x04\x01\0\0\0)\x04(?P<size>....)|\s*\[(?P<text>[^]\0]*)])"
_VECTOR = re.compile(_VALUES, re.DOTALL)
_RECORD = re.compile(rb"\s*(?P<id>[^\s\0]+)[ \t]" + _VALUES, re.DOTALL)
_ARK_START = re.compile(rb"\s*[^\s\0]+[ \t](\0B|\s*\[)")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_HASHED_AT_ONCE = 4


def _no_vector(key: str, file: str) -> InputError:
    return InputError(
        Text(
            "{file} is cut off or damaged at {id:q}, or holds no plain vector there. Matrices, compressed records and "
            "pickles are not read.",
            file=file,
            id=key,
        )
    )


def _end_of(found: re.Match[bytes]) -> int:
    if found["kind"] is None:
        return found.end()
    return found.end() + int.from_bytes(found["size"], "little") * (4 if found["kind"] == b"F" else 8)


def _vector_at(data: Any, offset: int, key: str, file: str) -> NDArray[Any]:
    found = _VECTOR.match(data, min(offset, len(data)))
    if found is None or _end_of(found) > len(data) or b"\n" in (found["text"] or b"").strip():
        raise _no_vector(key, file)
    if found["kind"] is not None:
        return np.frombuffer(data[found.end() : _end_of(found)], "<f4" if found["kind"] == b"F" else "<f8")
    try:
        return np.array(found["text"].split(), np.float64)
    except ValueError:
        raise _no_vector(key, file) from None


def _vectors_at(data: Any, offsets: Integers, ids: pl.Series, file: str) -> NDArray[Any]:
    """All at once where each record starts as the first does; else one by one, which shows what is wrong."""
    first, found = _vector_at(data, int(offsets[0]), ids[0], file), _VECTOR.match(data, int(offsets[0]))
    assert found is not None
    if found["kind"] is not None and first.size and offsets.max() <= len(data) - len(found[0]) - first.nbytes:
        content, start = np.frombuffer(data, np.uint8), np.frombuffer(found[0], np.uint8)
        if (sliding_window_view(content, len(start))[offsets] == start).all():
            return sliding_window_view(content, first.nbytes)[offsets + len(start)].view(first.dtype)
    vectors = [_vector_at(data, offset, key, file) for offset, key in zip(offsets.tolist(), ids, strict=True)]
    require_one_size(list(map(len, vectors)), ids.to_list(), file)
    return np.array(vectors)


def _read_ark(data: bytes, source: Source) -> StoredVectors:
    keys, offsets, at = [], [], 0
    while at < len(data) and (found := _RECORD.match(data, at)):
        keys.append(found["id"].decode())
        offsets.append(found.end("id") + 1)
        at = _end_of(found)
    if rest := data[at:].split(None, 1):
        raise _no_vector(rest[0].decode(errors="replace"), source.name)
    ids = pl.Series(keys, dtype=pl.String)
    matrix = _vectors_at(data, np.array(offsets), ids, source.name)
    return replace(StoredVectors.under(ids, matrix, source.name), sources=(source,))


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


def _locations(text: str, name: str) -> pl.DataFrame:
    """The ``id``, ``path`` and ``offset`` of each line."""
    lines = pl.Series("line", text.splitlines(), pl.String).str.strip_chars().to_frame().with_row_index("row", 1)
    lines = lines.filter(pl.col("line") != "")
    for row in lines.filter(pl.col("line").str.contains(r"^\S+\s+\||\|$"))["row"]:
        problem = Text(
            "{file}, row {row}: this is a shell pipe, and verdet runs no command. Write the vectors to an ark first, "
            "as with copy-vector.",
            file=name,
            row=row,
        )
        raise InputError(problem)
    parts = pl.col("line").str.extract_groups(r"^(?<id>\S+)\s+(?<path>.+):(?<offset>[0-9]{1,18})$")
    lines = lines.with_columns(parts).unnest("line")
    if not lines["id"].count():
        raise not_vectors(name)
    for row in lines.filter(pl.col("id").is_null())["row"]:
        raise InputError(Text("{file}, row {row}: expected an id, and then path:offset.", file=name, row=row))
    return lines.with_columns(pl.col("offset").cast(pl.Int64))


def _read_scp(text: str, source: Source) -> StoredVectors:
    lines = _locations(text, source.name).with_row_index("place")
    by_archive, parts, sources = lines.partition_by("path"), [], [source]
    for own in by_archive:
        path = _archive(own["path"][0], source.name)
        data = np.memmap(path, mode="r").data if path.stat().st_size else b""
        parts.append(_vectors_at(data, own["offset"].to_numpy(), own["id"], str(path)))
        sources.append(Source.of_file(path, in_background=len(by_archive) <= _HASHED_AT_ONCE))
    require_one_size([part.shape[1] for part in parts], [own["id"][0] for own in by_archive], source.name)
    matrix = parts[0]
    if len(parts) > 1:
        matrix = np.empty((len(lines), matrix.shape[1]), np.result_type(*{part.dtype for part in parts}))
        for own, part in zip(by_archive, parts, strict=True):
            matrix[own["place"].to_numpy()] = part
    return replace(StoredVectors.under(lines["id"], matrix, source.name), sources=tuple(sources))


def not_vectors(name: str) -> InputError:
    return InputError(
        Text("{file} is not a .npy, .npz, .mat, .safetensors, .parquet, .ark or .scp file of vectors.", file=name)
    )


def read_kaldi(data: bytes, source: Source) -> StoredVectors:
    """An ark, an scp, or one vector with no id, as Kaldi's mean.vec is."""
    data = data.removeprefix(_BYTE_ORDER_MARK)
    if _VECTOR.match(data):
        return StoredVectors(_vector_at(data, 0, "1", source.name)[None], source.name, sources=(source,))
    if _ARK_START.match(data):
        return _read_ark(data, source)
    if b"\0" in data[:4096] and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise not_vectors(source.name)
    return _read_scp(as_utf8(data, source.name, None)[0].decode(), source)
