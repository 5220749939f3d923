"""Loading vectors."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from verdet.arrays import as_array
from verdet.io.formats import checked_parquet, is_path, naming_faults
from verdet.io.ndarrays import holds_arrays, named_arrays, refuse_pickle
from verdet.io.sources import Source
from verdet.messages import InputError, Text


def _only_matrix(name: str, arrays: dict[str, tuple[int, ...]]) -> str:
    matrices = [key for key, shape in arrays.items() if len(shape) == 2]
    matrices = [key for key in matrices if key.casefold() in ("embeddings", "embedding", "vectors")] or matrices
    if len(matrices) != 1:
        raise InputError(
            Text(
                "{file} holds {names:list}. It must hold one matrix, or one named 'embeddings'.",
                file=name,
                names=list(arrays),
            )
        )
    return matrices[0]


def mixed_dimensions(name: str, sizes: list[int]) -> InputError:
    return InputError(Text("The vectors in {file} have mixed dimensions: {sizes:list}.", file=name, sizes=sizes))


def _parquet(path: str) -> NDArray[Any]:
    frame = checked_parquet(pl.scan_parquet(path, glob=False), path, Path(path).stat().st_size).collect()
    lists = [column for column in frame if column.dtype in (pl.List, pl.Array)]
    if not lists:
        return frame.select(pl.selectors.float()).to_numpy()
    [cells] = (c for c in lists if c.name == _only_matrix(path, {c.name: (0, 0) for c in lists}))
    if cells.dtype == pl.List:
        sizes = cells.list.len().drop_nulls().unique().sort().to_list()
        if len(sizes) != 1:
            raise mixed_dimensions(path, sizes)
        cells = cells.list.to_array(sizes[0])
    return cells.to_numpy()


def _safetensors(path: str) -> NDArray[Any]:
    import safetensors

    with safetensors.safe_open(path, "np") as file:
        key = _only_matrix(path, {key: file.get_slice(key).get_shape() for key in file.keys()})  # noqa: SIM118
        if file.get_slice(key).get_dtype() != "BF16":
            return file.get_tensor(key)
    # NumPy has no bfloat16, which is the upper half of a float32.
    stored = dict(safetensors.deserialize(Path(path).read_bytes()))[key]  # type: ignore[no-untyped-call]
    return (np.frombuffer(stored["data"], "<u2").astype(np.uint32) << 16).view(np.float32).reshape(stored["shape"])


def _from_file(path: str) -> NDArray[Any]:
    with Path(path).open("rb") as file:
        start = file.read(256)
    refuse_pickle(start, path)
    if start.startswith(b"PAR1"):
        return _parquet(path)
    if start[8:9] == b"{":
        return _safetensors(path)
    if start.startswith(b"\x93NUMPY"):
        return np.load(path, mmap_mode="r")
    if not holds_arrays(start):
        raise InputError(Text("{file} is not a .npy, .npz, .mat, .safetensors or .parquet matrix.", file=path))
    arrays = named_arrays(Path(path).read_bytes(), path)
    return arrays[_only_matrix(path, {key: array.shape for key, array in arrays.items()})]


def load_vectors(given: Any, name: str) -> tuple[NDArray[Any], Source]:
    """A matrix with a row for each sample, from a file, an array or a tensor."""
    name = str(given) if is_path(given) else name
    with naming_faults(name):
        vectors = _from_file(name) if is_path(given) else as_array(given)
    if vectors.ndim > 2 and sum(size > 1 for size in vectors.shape[1:]) <= 1:
        vectors = vectors.reshape(len(vectors), -1)  # As a network's last layer gives them: (N, 1, D) or (N, D, 1, 1).
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or not vectors.size:
        raise InputError(
            Text(
                "{file} must be a matrix of numbers with a row for each sample; it has the shape {shape}.",
                file=name,
                shape=vectors.shape,
            )
        )
    if is_path(given):
        return vectors, Source.of_file(name)
    return vectors, Source(name, lambda: hashlib.sha256(np.ascontiguousarray(vectors).data).hexdigest())
