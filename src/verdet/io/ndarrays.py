"""NumPy and MATLAB files, and arrays in memory, as columns."""

import io
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from verdet import limits
from verdet.arrays import as_array, refuse_two_columns, require_one_shape
from verdet.io.header import Hints, wrong_column_count
from verdet.io.spelling import plain_name
from verdet.io.table import ROW, Table
from verdet.messages import InputError, Text, shell_line
from verdet.options.values import split_commas

Arrays = dict[str, NDArray[Any]]
UNNAMED = "column_1"
FIRST_AXIS = "subject"
_NPY, _ZIP, _MATLAB = b"\x93NUMPY", b"PK\x03\x04", b"MATLAB "
_WIDEST_KEY = 4


def as_series(values: Any) -> pl.Series:
    """One column. pandas goes through NumPy where it can, so that PyArrow is not needed."""
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, list | tuple):
        # Polars would turn a late 0.7 among integers into 0 if it were not made a float first.
        kinds = set(map(type, values))
        kind = pl.Float64 if kinds <= {bool, int, float, type(None)} and float in kinds else None
        return pl.Series(values=[None if value != value else value for value in values], dtype=kind, strict=False)
    if hasattr(values, "isna") and not (isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"):
        if getattr(values.dtype, "storage", None) == "pyarrow":
            return pl.Series(values)
        return pl.Series(values.to_numpy(object, na_value=None).tolist(), strict=False)
    array = as_array(values)
    return as_series(array.tolist()) if array.dtype.kind in "OU" else pl.Series(array.copy())


def _pickled(name: str, loading: str) -> InputError:
    """``loading`` is the Python that sets x to the content of the file f."""
    target = str(PurePath(name).with_name(f"{PurePath(name).stem}-plain.npz"))
    code = (
        f"import numpy as np, sys; f, out = sys.argv[1:]; {loading}; "
        "plain = lambda v: np.array(np.array(v).tolist()); "
        "np.savez(out, **{k: plain(x[k]) for k in x}) if hasattr(x, 'keys') else np.savez(out, plain(x))"
    )
    return InputError(
        Text(
            "{file} is a pickle, which can run code when it is opened, so verdet never does. If you trust it, this "
            "converts it:\n    {command}",
            file=name,
            command=shell_line(["python", "-c", code.replace("'", '"'), name, target]),
        ),
        "pickle",
    )


def refuse_pickle(start: bytes, name: str) -> None:
    """``start`` is the first few hundred bytes of the file."""
    if start.startswith(_ZIP) and b"/data.pkl" in start:
        raise _pickled(name, "import torch; x = torch.load(f, 'cpu')")
    if start.startswith(_NPY) and b"'|O'" in start.partition(b"\n")[0]:
        raise _pickled(name, "x = np.load(f, allow_pickle=True).tolist()")
    if re.match(rb"\x80[\x02-\x05]|\([dl]p\d\n", start):
        raise _pickled(name, "import pickle; x = pickle.load(open(f, 'rb'))")


def holds_arrays(start: bytes) -> bool:
    is_npz = start.startswith(_ZIP) and start[30 : 30 + int.from_bytes(start[26:28], "little")].endswith(b".npy")
    return is_npz or start.startswith(_NPY) or bool(re.match(rb"MATLAB \d\.\d MAT-file", start))


def _npz_arrays(data: bytes, name: str) -> Arrays:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_archive(name, len(data), archive)
        arrays = {}
        for member in archive.namelist():
            stored = archive.read(member)
            if b"'|O'" in stored[:4096].partition(b"\n")[0]:
                raise _pickled(name, "x = np.load(f, allow_pickle=True)")
            arrays[member.removesuffix(".npy")] = npy_array(stored)
    return arrays


def _variables(content: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """A struct's fields are named as in MATLAB: dev.scores."""
    for key, value in content.items():
        if isinstance(value, dict):
            yield from _variables(value, f"{within}{key}.")
        elif not key.startswith("__"):
            yield within + key, np.asarray(value.toarray() if hasattr(value, "toarray") else value)


def _chosen(arrays: Arrays, name: str, wanted: str | None) -> Arrays:
    """One array, the fields of one struct, or all; under their own names, unless two share one."""
    if wanted in arrays:
        return {UNNAMED: arrays[wanted]}
    chosen = {key: array for key, array in arrays.items() if wanted is None or key.startswith(f"{wanted}.")}
    short = {key.rpartition(".")[2]: array for key, array in chosen.items()}
    if not arrays:
        raise InputError(Text("{file} has no rows of data.", file=name))
    if not chosen or len(short) < len(chosen):
        raise _unclear_array(name, arrays)
    return short


def _matlab_arrays(data: bytes, name: str) -> Arrays:
    from scipy.io import loadmat, whosmat

    if data.startswith(_MATLAB + b"7.3"):
        raise InputError(Text("{file} is in MATLAB's format 7.3. Save it with save(..., '-v7').", file=name))
    limits.check_expansion(name, len(data), sum(math.prod(shape) for _, shape, _ in whosmat(io.BytesIO(data))))
    return dict(_variables(loadmat(io.BytesIO(data), simplify_cells=True)))


@lru_cache(16)
def _npy_header(header: bytes) -> tuple[tuple[int, ...], bool, Any]:
    """Kept, since parsing it takes far longer than reading one vector."""
    stream, npy = io.BytesIO(header), np.lib.format
    return (npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0)(stream)


def npy_array(data: bytes) -> NDArray[Any]:
    """A view of the bytes, where ``np.load`` would copy them."""
    length = data[8:10] if data[6:7] == b"\x01" else data[8:12]
    start = 8 + len(length) + int.from_bytes(length, "little")
    shape, is_fortran, kind = _npy_header(data[:start])
    return np.frombuffer(data, kind, math.prod(shape), start).reshape(shape, order="F" if is_fortran else "C")


def named_arrays(data: bytes, name: str) -> Arrays:
    if data.startswith(_NPY):
        return {UNNAMED: npy_array(data)}
    return _matlab_arrays(data, name) if data.startswith(_MATLAB) else _npz_arrays(data, name)


def read_arrays(data: bytes, name: str, hints: Hints) -> Table:
    arrays = _chosen(named_arrays(data, name), name, hints.sheet)
    if len(arrays) == 1 and (fields := (only := next(iter(arrays.values()))).dtype.names):
        arrays = {field: only[field] for field in fields}
    arrays = {key: array for key, array in arrays.items() if array.ndim} or arrays
    return array_table(_as_classes(arrays, name, hints) or _of_one_shape(arrays, name, hints), name, hints)


def _unclear_array(name: str, arrays: Arrays) -> InputError:
    first = next(iter(arrays)).partition(".")[0]
    return InputError(
        Text(
            "{file} holds the arrays {names:list}. Name one, or one struct, as in {example:q}. If each is the scores "
            "of a class, name them so for --genuine-scores and --impostor-scores.",
            file=name,
            names=list(arrays),
            example=f"{PurePath(name).name.partition('#')[0]}#{first}",
        )
    )


def _as_classes(arrays: Arrays, name: str, hints: Hints) -> Arrays:
    """Arrays with names such as genuine and impostor_scores, end to end and with those words as labels."""
    classes: dict[str, str] = {}
    for key in arrays:
        stem = re.sub("scores?$", "", plain_name(key))
        classes |= {word: key for word in (stem, stem.removesuffix("s")) if len(word) > 1 and word in hints.value_words}
    others = [key for key in arrays if key not in classes.values()]
    has_scores = any(plain_name(key) in hints.floats for key in others)
    if hints.kind != "table" or len(classes) < 2 or has_scores or hints.mentioned & set(map(plain_name, arrays)):
        return {}
    if others:
        raise _unclear_array(name, arrays)  # They may be scores of another class.
    scores = [arrays[key].ravel() for key in classes.values()]
    labels = np.array(list(classes)).astype(object).repeat(list(map(len, scores)))
    return {"score": np.concatenate(scores), "label": labels}


def _of_one_shape(arrays: Arrays, name: str, hints: Hints) -> Arrays:
    """Those that have the shape of the scores. A file may hold curves and settings beside them."""
    shapes = {key: array.squeeze().shape for key, array in arrays.items()}
    if hints.kind == "matrix":
        leading = [key for key, shape in shapes.items() if len(shape) == 2]
    else:
        tiers = (hints.mentioned, hints.floats, hints.names)
        leading = next(filter(None, ([key for key in shapes if plain_name(key) in tier] for tier in tiers)), [*shapes])
    if len({shapes[key] for key in leading}) != 1 or (hints.kind == "matrix" and len(leading) > 1):
        listed = [f"{key} {shape}" for key, shape in shapes.items()]
        problem = Text("The arrays of {file} differ in shape: {shapes:list}.", file=name, shapes=listed)
        raise InputError(Text("{problem} {fix}", problem=problem, fix=_unclear_array(name, arrays).text))
    kept = {key: array for key, array in arrays.items() if shapes[key] == shapes[leading[0]]}
    return kept if len(kept) > 1 or plain_name(leading[0]) in hints.names else {UNNAMED: kept[leading[0]]}


def as_column(array: NDArray[Any], name: str) -> pl.Series:
    if array.dtype.kind in "cV":
        raise InputError(Text("{file} holds values of the type {kind}, not real numbers.", file=name, kind=array.dtype))
    if array.dtype.kind in "biuf":
        return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False).ravel())
    return as_series((array.astype(str) if array.dtype.kind == "S" else array).ravel())


def _as_columns(array: NDArray[Any], name: str, hints: Hints) -> Table:
    """A table that was saved as one array."""
    names = [f"column_{number + 1}" for number in range(array.shape[1])]
    if hints.columns is not None and len(names := list(map(str, split_commas(hints.columns)))) != array.shape[1]:
        raise wrong_column_count(name, hints, len(names), array.shape[1])
    limits.check_columns(name, len(names))
    table = Table.of_frame(
        pl.DataFrame([as_column(c, name).alias(n) for n, c in zip(names, array.T, strict=True)]), name
    )
    return table if hints.columns is not None else replace(table, header=None)


def array_table(arrays: Arrays, name: str, hints: Hints) -> Table:
    """Each array, squeezed and flattened, is a column. With three axes or more, the first is the subject."""
    arrays = {key: np.atleast_1d(array.squeeze()) for key, array in arrays.items()}
    (first, array), *others = arrays.items()
    shape = array.shape
    if not others and len(shape) <= 2:
        is_narrow_key = hints.columns_option == "key_columns" and len(shape) == 2 and shape[1] <= _WIDEST_KEY
        if hints.columns is not None or is_narrow_key:
            return _as_columns(array.reshape(len(array), -1), name, hints)
    elif hints.columns is not None:
        raise InputError(Text("{file} names its own columns.", file=name))
    if hints.kind != "matrix":
        for own in arrays.values():
            refuse_two_columns(own.shape)
    shape = require_one_shape({key: own.shape for key, own in arrays.items()})
    if len(shape) > 2:  # Polars would pack masks into bits, and unpack them again for NumPy.
        arrays = {key: own.view(np.uint8) if own.dtype == bool else own for key, own in arrays.items()}
    frame = pl.DataFrame([as_column(own, name).alias(key) for key, own in arrays.items()])
    if len(shape) > 2:
        # The "row" of a pixel is its map. That is what an error should name, and far smaller to hold.
        numbers = np.arange(1, shape[0] + 1, dtype=np.min_scalar_type(shape[0]))
        maps = pl.Series(np.broadcast_to(numbers[:, None], (shape[0], math.prod(shape[1:]))).ravel())
        has_subjects = FIRST_AXIS in arrays or hints.columns_option == "key_columns"
        frame = frame if has_subjects else frame.hstack([maps.alias(FIRST_AXIS)])
        table = Table(frame.hstack([maps.alias(ROW)]), name, frame.columns)
    else:
        table = Table.of_frame(frame, name)
    return replace(table, header=None if first == UNNAMED else table.header, shape=shape)
