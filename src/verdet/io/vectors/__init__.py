"""Loading vectors, with whatever their file says of each."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from verdet.arrays import as_array
from verdet.io.formats import as_frame, checked_parquet, is_path, naming_faults
from verdet.io.ndarrays import holds_arrays, named_arrays, npy_array, refuse_pickle
from verdet.io.sources import Source, load_bytes
from verdet.io.vectors.kaldi import read_kaldi
from verdet.io.vectors.stored import StoredVectors, keyed, mixed_dimensions, of_arrays, of_frame
from verdet.io.workbooks import split_sheet
from verdet.messages import InputError, Text

__all__ = ["StoredVectors", "load_vectors", "mixed_dimensions"]

_START_BYTES = 256


def _tensors(path: str) -> dict[str, NDArray[Any]]:
    import safetensors

    with safetensors.safe_open(path, "np") as file:
        kinds = {key: file.get_slice(key).get_dtype() for key in file.keys()}  # noqa: SIM118
        arrays = {key: file.get_tensor(key) for key, kind in kinds.items() if kind != "BF16"}
    if len(arrays) < len(kinds):
        for key, stored in safetensors.deserialize(Path(path).read_bytes()):  # type: ignore[no-untyped-call]
            if key not in arrays:
                # NumPy has no bfloat16, which is the upper half of a float32.
                widened = np.frombuffer(stored["data"], "<u2").astype(np.uint32) << 16
                arrays[key] = widened.view(np.float32).reshape(stored["shape"])
    return arrays


def _from_folder(folder: Path) -> StoredVectors:
    arrays = {}
    for file in sorted(folder.rglob("*.[nN][pP][yY]")):
        place = file.relative_to(folder)
        if file.is_file() and not any(part.startswith(".") for part in place.parts):
            data = file.read_bytes()
            refuse_pickle(data[:_START_BYTES], str(file))
            with naming_faults(str(file)):
                arrays[place.with_suffix("").as_posix()] = npy_array(data)
    if not arrays:
        raise InputError(Text("The folder {file} holds no .npy file.", file=folder))
    return replace(keyed(arrays, str(folder)), has_order=False, ids_lack_suffixes=True)


def _from_file(path: str, wanted: str | None) -> StoredVectors:
    with Path(path).open("rb") as file:
        start = file.read(_START_BYTES)
    refuse_pickle(start, path)
    if start.startswith(b"PAR1"):
        scan = checked_parquet(pl.scan_parquet(path, glob=False), path, Path(path).stat().st_size)
        found = of_frame(scan.collect(), path, wanted)
    elif start[7:9] == b"\0{":
        found = of_arrays(_tensors(path), path, wanted)
        found = replace(found, has_order=not found.is_keyed)
    elif start.startswith(b"\x93NUMPY"):
        found = StoredVectors(np.load(path, mmap_mode="r"), path)
    elif holds_arrays(start):
        found = of_arrays(named_arrays(Path(path).read_bytes(), path), path, wanted)
    else:
        data, source = load_bytes(path)
        return read_kaldi(data, source)
    return replace(found, sources=(Source.of_file(path),))


def _from_memory(given: Any, name: str) -> StoredVectors:
    if isinstance(given, Mapping):
        return of_arrays({str(key): as_array(values) for key, values in given.items()}, name, None)
    if not hasattr(given, "columns"):
        return StoredVectors(as_array(given), name)
    has_named_rows = hasattr(given, "reset_index") and (given.index.dtype.kind == "O" or given.index.name is not None)
    return of_frame(as_frame(given.reset_index() if has_named_rows else given, name), name, None)


def load_vectors(given: Any, name: str, *, allow_one: bool = False) -> StoredVectors:
    """From a file, a folder, an array, a tensor, a frame or a dict. ``allow_one`` lets a flat array be one vector."""
    wanted = None
    with naming_faults(str(given) if is_path(given) else name):
        if not is_path(given):
            found = _from_memory(given, name)
        elif str(given) and Path(given).is_dir():
            found = _from_folder(Path(given))
        else:
            path, wanted = split_sheet(given)
            found = _from_file(str(path), wanted)
    matrix = found.matrix[None] if allow_one and found.matrix.ndim == 1 else found.matrix
    if matrix.ndim > 2 and sum(size > 1 for size in matrix.shape[1:]) <= 1:
        matrix = matrix.reshape(len(matrix), -1)  # As a network's last layer gives them: (N, 1, D) or (N, D, 1, 1).
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not matrix.size:
        raise InputError(
            Text(
                "{file} must be a matrix of numbers with a row for each sample; it has the shape {shape}.",
                file=found.name,
                shape=matrix.shape,
            )
        )
    matrix = np.asarray(matrix)  # A plain view of a mapped file is quicker to index.
    content = Source(found.name, lambda: hashlib.sha256(np.ascontiguousarray(matrix).data).hexdigest())
    sources = found.sources or (content,)
    is_whole_file = len(sources) == 1 and wanted is None
    return replace(found, matrix=matrix, sources=sources, content=sources[0] if is_whole_file else content)
