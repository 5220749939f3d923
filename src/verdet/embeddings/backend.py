"""From raw vectors to what a kernel multiplies: centred, of length 1, and with their moments against a cohort."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers
from verdet.embeddings.kernels import Side
from verdet.embeddings.samples import read_rows
from verdet.io.coding import as_text, row_hashes
from verdet.io.vectors import StoredVectors, load_vectors, mixed_dimensions
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.streaming.running import run_tasks
from verdet.trials.remembered import Backend

Reader = Callable[[Integers], Floats]

_ROWS_AT_ONCE = 1024
_COSINES_AT_ONCE = 1 << 21
# Past this, the float32 square of a distance would overflow.
_LONGEST = 1e18
# In fewer dimensions, two people's vectors can point the same way by chance.
_TELLING_WIDTH, _SAME_DIRECTION = 16, 1 - 2e-6


def require_width(stored: StoredVectors, main: str, width: int) -> None:
    if stored.matrix.shape[1] != width:
        raise mixed_dimensions(f"{main}, {stored.name}", [width, stored.matrix.shape[1]])


def unusable_vectors(name: str) -> InputError:
    return InputError(Text("{file} has vectors that are zero or not finite. Remove them.", file=name))


class Scoring:
    """How one system's vectors are scored."""

    center: Floats | None = None
    origin: Floats | None = None
    """Distances are worked out from products, which lose digits far from the origin, so it is moved here."""
    cohort: Floats | None = None

    def __init__(self, stored: StoredVectors, options: Options) -> None:
        self.metric, self.top, self.width = options.metric, options.cohort_top, stored.matrix.shape[1]
        if options.cohort and self.metric != "cosine":
            raise InputError(
                Text("--cohort normalizes cosines, so it does not go with --metric {metric}.", metric=self.metric)
            )
        if options.center and self.metric == "euclidean":
            raise InputError(Text("--center changes no distance. Leave it out, or use another --metric."))
        self._files = {
            keyword: load_vectors(given, keyword, allow_one=keyword == "center")
            for keyword in ("center", "cohort")
            for given in getattr(options, keyword)
        }
        for file in self._files.values():
            require_width(file, stored.name, self.width)
        self.sources = tuple(source for file in self._files.values() for source in file.sources)
        if center := self._files.get("center"):
            self.center = center.matrix.mean(0, np.float64)
            if not np.isfinite(self.center).all():
                raise unusable_vectors(center.name)
        if cohort := self._files.get("cohort"):
            self.cohort = self._checked_cohort(cohort)

    @property
    def backends(self) -> list[Backend]:
        hashes = {keyword: file.content.sha256 for keyword, file in self._files.items() if file.content}
        return [Backend(hashes.get("center"), hashes.get("cohort"), self.top)] if hashes else []

    def reader(self, stored: StoredVectors) -> Reader:
        return partial(read_rows, stored.matrix, self.center)

    def _checked_cohort(self, stored: StoredVectors) -> Floats:
        count = len(stored.matrix)
        if count < (self.top or 2):
            problem = Text(
                "The cohort {file} has {n:vector|vectors}, but {least:n} are needed. Give a larger one, or a lower "
                "--cohort-top.",
                file=stored.name,
                n=count,
                least=self.top or 2,
            )
            raise InputError(problem)
        vectors = self._scaled(self.reader(stored)(np.arange(count)))
        if np.isnan(vectors[:, 0]).any():
            raise unusable_vectors(stored.name)
        # In an order of their own, so that no sum depends on that of the file.
        return vectors[row_hashes(list(vectors.T[:_TELLING_WIDTH]), 0).argsort()]

    def _own_samples(self) -> InputError:
        return InputError(
            Text(
                "The cohort {file} holds samples of the data that it would normalize. Take it from other people, such "
                "as the training set's.",
                file=self._files["cohort"].name,
            ),
            "same-data",
        )

    @property
    def sees_copies(self) -> bool:
        return self.metric == "cosine" and self.width >= _TELLING_WIDTH

    def are_copies(self, cosines: Floats) -> bool:
        return self.sees_copies and bool((cosines >= _SAME_DIRECTION).any())

    def refuse_cohort_of(self, subjects: pl.Series) -> None:
        """Its vectors are often the means of speakers, under their names. Mere numbers may be anyone's."""
        cohort = self._files.get("cohort")
        if cohort is not None and cohort.columns is not None and cohort.is_keyed:
            ids = cohort.columns.text("sample")
            if (ids.is_in(as_text(subjects).implode()) & ~ids.str.contains(r"^\d+$")).any():
                raise self._own_samples()

    def refuse_cohort_among(self, stored: StoredVectors, rows: Integers) -> None:
        """Samples that are pooled, or have few dimensions, do not show in the cosines."""
        if self.cohort is None:
            return
        cohort, rows = self._files["cohort"].matrix, rows[rows >= 0]
        ours, theirs = (
            row_hashes(list(first.astype(np.float32).T), 0)
            for first in (stored.matrix[rows, :_TELLING_WIDTH], cohort[:, :_TELLING_WIDTH])
        )
        for place in np.flatnonzero(np.isin(ours, theirs)):
            own = stored.matrix[rows[place]].astype(np.float32)
            if (cohort[theirs == ours[place]].astype(np.float32) == own).all(1).any():
                raise self._own_samples()

    def _scaled(self, block: Floats) -> Floats:
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            lengths = np.sqrt(np.einsum("ij,ij->i", block, block, dtype=np.float64))
            if self.metric == "cosine":
                return (block / lengths[:, None]).astype(np.float32)
            block[~(lengths < _LONGEST)] = np.nan
            return (block if self.origin is None else block - self.origin).astype(np.float32)

    def _moments(self, cohort: Floats, vectors: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each vector's top cosines with the cohort."""
        parts, step = [], max(_COSINES_AT_ONCE // len(cohort), 16)
        for at in range(0, len(vectors), step):
            cosines = vectors[at : at + step] @ cohort.T
            if self.top is not None and self.top < len(cohort):
                cosines.partition(len(cohort) - self.top)
                cosines = cosines[:, -self.top :]
            if self.are_copies(cosines):
                raise self._own_samples()
            parts.append((cosines.mean(1), cosines.std(1)))
        means, deviations = map(np.concatenate, zip(*parts, strict=True))
        if (deviations < 1e-6).any():
            problem = Text(
                "The closest vectors of the cohort {file} are all the same.", file=self._files["cohort"].name
            )
            raise InputError(problem)
        return means, deviations

    def block(self, read: Reader, rows: Integers) -> Side:
        """A few rows, ready to be multiplied. A sample with no score is NaN."""
        vectors = self._scaled(read(rows))
        squares = np.einsum("ij,ij->i", vectors, vectors)
        if self.cohort is None:
            return Side(vectors, squares)
        means, deviations = self._moments(self.cohort, vectors)
        return Side(vectors, squares, 0.5 / deviations, 0.5 * means / deviations)

    def side(self, read: Reader, rows: Integers) -> Side:
        """The same for any number of them."""
        if self.metric == "euclidean" and self.origin is None:
            self.origin = np.median(np.nan_to_num(read(rows[:: 1 + len(rows) // 1000])), 0).astype(np.float64)
        if len(rows) <= _ROWS_AT_ONCE and self.cohort is None:
            return self.block(read, rows)
        whole = Side.empty(len(rows), self.width, with_moments=self.cohort is not None)

        def fill(some: slice) -> None:
            for target, values in zip(whole, self.block(read, rows[some]), strict=True):
                if target is not None:
                    target[some] = values

        list(run_tasks(fill, [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(rows), _ROWS_AT_ONCE)]))
        return whole
