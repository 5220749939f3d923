"""Results as data frames and CSV."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from verdet.io.files import TABLE, atomic_path
from verdet.io.writing import write_table
from verdet.keywords.kinds import FilePath
from verdet.messages import InputError, Text
from verdet.options.values import check_integer
from verdet.present.series import Series, result_series, series_of
from verdet.present.views.shared.parts import input_name
from verdet.results.result import Result

_BAND_POINTS, _LEAST_POINTS = 2000, 12
_COUNTS = ("threshold", "tp", "fn", "fp", "tn", "far", "frr", "tar")
_BOUNDS = ("far_low", "far_high", "frr_low", "frr_high")
_MAIN_TABLES = (
    "false_accepts",
    "rows",
    "periods",
    "systems",
    "cmc",
    "needs",
    "points",
    "point",
    "scenarios",
    "test",
    "dev",
    "sets",
    "findings",
)


def result_frame(result: Result, name: str | None) -> pl.DataFrame:
    document = result.to_dict()
    tables = [key for key, value in document.items() if isinstance(value, list | dict)]
    name = name or next((key for key in _MAIN_TABLES if document.get(key)), "findings")
    if name not in tables:
        raise InputError(Text("This result has the tables {names:list}; got {name:q}.", names=tables, name=name))
    rows = document[name] if isinstance(document[name], list) else [document[name]]
    # A group or system has a row for each of its points.
    records = [
        {key: value for key, value in row.items() if key not in ("points", "details")} | point
        for row in (row if isinstance(row, dict) else {name: row} for row in rows)
        for point in row.get("points") or [{}]
    ]
    return pl.json_normalize(records, separator="_", infer_schema_length=None)


def _band_frame(series: Series, points: int) -> pl.DataFrame:
    estimator, own = series.estimator, series.curve
    if estimator is None:
        counts = [own.counts(place) for place in range(len(own.threshold))]
        bounds: dict[str, Any] = {name: [None] * len(counts) for name in _BOUNDS}
    else:
        cuts = estimator.evidence.spaced_cuts(max(points, _LEAST_POINTS))
        counts, bounds = list(map(estimator.curve.counts, cuts)), estimator.band(cuts)
    columns = {name: [getattr(point, name) for point in counts] for name in _COUNTS} | bounds
    return pl.DataFrame(
        columns, {name: pl.Int64 if name in ("tp", "fn", "fp", "tn") else pl.Float64 for name in columns}
    )


def band_frame(result: Result, points: int) -> pl.DataFrame:
    return _band_frame(series_of(result)[0], check_integer(points, "points", 1))


def _curve_frame(series: Series) -> pl.DataFrame:
    """Every point of the curve, with bounds at up to 2,000 of them. Of binned scores, only those."""
    band = _band_frame(series, _BAND_POINTS)
    if series.estimator is None or series.estimator.evidence.is_binned:
        return band
    curve = series.estimator.curve
    points = curve.points()
    columns = {
        "threshold": points.threshold,
        "tp": curve.genuine.total - points.fn,
        "fn": points.fn,
        "fp": points.fp,
        "tn": curve.impostor.total - points.fp,
        "far": points.far,
        "frr": points.frr,
        "tar": points.tar,
    }
    rows = (points.fn - points.fp).searchsorted((band["fn"] - band["fp"]).to_numpy()).clip(max=len(points.fn) - 1)
    for name in _BOUNDS:
        columns[name] = np.full(len(points.fn), np.nan)
        columns[name][rows] = band[name].to_numpy()
    return pl.DataFrame(columns, nan_to_null=True)


def save_curve(result: Result, path: FilePath) -> None:
    curves = result_series(result, groups=None)
    if not curves:
        raise InputError(Text("This result has no curve."))
    frames = list(map(_curve_frame, curves))
    if len(curves) > 1:
        names = [result.wording()(series.name or input_name(result)) for series in curves]
        frames = [
            frame.select(pl.lit(name).alias("curve"), pl.all()) for name, frame in zip(names, frames, strict=True)
        ]
    with atomic_path(path, TABLE, result.input_names) as draft:
        write_table(pl.concat(frames), draft)
