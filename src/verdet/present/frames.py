"""Results as data frames and CSV."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from verdet.io.files import TABLE, FilePath, atomic_path
from verdet.io.writing import write_table
from verdet.messages import InputError, Text
from verdet.results.result import Result
from verdet.uncertainty import Estimator

_BAND_POINTS = 2000
_MAIN_TABLES = ("systems", "cmc", "needs", "points", "point", "scenarios", "test", "dev", "sets", "findings")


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


def band_frame(estimator: Estimator, points: int) -> pl.DataFrame:
    sampled = estimator.evidence.sample_cuts(max(points, 12))
    counts = [estimator.curve.counts(cut, threshold) for cut, threshold in sampled]
    columns: dict[str, Any] = {
        name: [getattr(c, name) for c in counts] for name in ("threshold", "tp", "fn", "fp", "tn", "far", "frr", "tar")
    }
    columns |= estimator.band([cut for cut, _ in sampled])
    return pl.DataFrame(columns, {name: pl.Int64 if len(name) == 2 else pl.Float64 for name in columns})


def curve_frame(estimator: Estimator) -> pl.DataFrame:
    """Every point of the curve, with bounds at up to 2,000 of them. Of binned scores, only those."""
    band, curve = band_frame(estimator, _BAND_POINTS), estimator.curve
    if estimator.evidence.trials is None:
        return band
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
    for name in band.columns[len(columns) :]:
        columns[name] = np.full(len(points.fn), np.nan)
        columns[name][rows] = band[name].to_numpy()
    return pl.DataFrame(columns, nan_to_null=True)


def save_curve(result: Result, path: FilePath) -> None:
    curves = result.context.curves
    if not curves:
        raise InputError(Text("This result has no curve."))
    named = len(curves) > 1 or bool(result.context.groups)
    frames = [
        curve_frame(estimator).select(*[pl.lit(result.wording()(name)).alias("curve")] * named, pl.all())
        for name, estimator in (curves | result.context.groups).items()
    ]
    with atomic_path(path, TABLE, result.context.files) as draft:
        write_table(pl.concat(frames), draft)
