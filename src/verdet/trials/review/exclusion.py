"""The samples, subjects and rows that are left out."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from verdet.arrays import Mask
from verdet.io.coding import as_text
from verdet.io.formats import load_table
from verdet.io.header import Hints
from verdet.io.sources import Source
from verdet.io.spelling import plain_label
from verdet.io.table import ROW
from verdet.messages import InputError, Text
from verdet.trials.trials import Trials

COLUMNS = dict.fromkeys(("sample", "subject", "reference", "probe", "file"), pl.String) | {"row": pl.Int64}
_SIDES = ["reference", "probe"]
_YES, _NO = {"yes", "y", "1", "true", "x", "是"}, {"no", "n", "0", "false", "", "否"}


def subject_names(trials: Trials) -> pl.Series | None:
    """The id of each code. A subject who was inferred goes by "~" and the first of their samples' ids."""
    subjects = trials.subjects
    if subjects is None or subjects.are_periods or subjects.names is not None:
        return None if subjects is None else subjects.names
    sides = zip(subjects.sides, trials.roles.samples, strict=True)
    least = (
        pl.concat(
            pl.DataFrame({"code": codes, "id": trials.table.text(column)}).group_by("code").min()
            for codes, column in sides
        )
        .group_by("code")
        .min()
    )
    return pl.Series([""] * (int(least["code"].to_numpy().max()) + 1)).scatter(least["code"], "~" + least["id"])


def _is_file(name: str, listed: str) -> bool:
    """A list that was made in another folder knows its file by the last part alone."""
    ours, theirs = Path(name), Path(listed)
    return ours.resolve() == theirs.resolve() if theirs.exists() else ours.name == theirs.name


class Exclusion(NamedTuple):
    """Each row names a sample, with its subject or without; a subject; or a trial, by its two ids or its row."""

    listed: pl.DataFrame
    sources: tuple[Source, ...] = ()
    is_plain: bool = False
    """Whether it was a list of ids, each of which may be a sample's or a subject's."""

    @staticmethod
    def of(**columns: Any) -> Exclusion:
        frame = pl.DataFrame(columns)
        return Exclusion(
            frame.select(
                (pl.col(name) if name in columns else pl.lit(None)).cast(kind).alias(name)
                for name, kind in COLUMNS.items()
            )
        )

    @staticmethod
    def joined(parts: list[Exclusion]) -> Exclusion:
        return Exclusion(pl.concat([pl.DataFrame(schema=COLUMNS), *(part.listed for part in parts)]))

    @staticmethod
    def read(given: Any) -> Exclusion:
        """What ``errors --out`` writes, or a plain list of ids."""
        given = {"id": list(given)} if isinstance(given, list | tuple | set) else given
        table = load_table(given, Hints(names=frozenset([*COLUMNS, "exclude", "id"])), "exclude")
        if (column := table.match("exclude")) is not None:
            marks = [plain_label(mark or "") for mark in table.text(column)]
            for row in (row for row, mark in enumerate(marks) if mark not in _YES | _NO):
                raise table.error(row, column, Text("write yes or no."))
            table = table.where(np.isin(marks, [*_YES]))
        named = {name: own for name in COLUMNS if (own := table.match(name))}
        if not named and len(table.columns) > 1:
            problem = Text("{file} must be a list of ids, or have a column 'sample' or 'subject'.", file=table.name)
            raise InputError(problem)
        if not named:
            ids = table.text(table.columns[0])
            return Exclusion.joined([Exclusion.of(sample=ids), Exclusion.of(subject=ids)])._replace(
                sources=table.sources, is_plain=True
            )
        cells = {name: table.text(own).replace("", None) for name, own in named.items()}
        if "row" in cells:
            cells["row"] = pl.Series(table.numbers(named["row"])).fill_nan(None)
        return Exclusion.of(**cells)._replace(sources=table.sources)

    def names(self, samples: pl.Series | None, subjects: pl.Series | None) -> Mask:
        """Which of these samples, with these subjects, are listed. One of the two must be given."""
        listed, given = self.listed, samples if samples is not None else subjects
        assert given is not None
        found = pl.repeat(False, len(given), eager=True)
        if subjects is not None:
            whole = listed.filter(pl.all_horizontal(pl.col("sample", "probe", "row").is_null()))["subject"].drop_nulls()
            found |= as_text(subjects).is_in(whole.implode()).fill_null(False)
        if samples is not None and len(listed := listed.drop_nulls("sample")):
            own = as_text(samples).is_in(listed["sample"].implode()).fill_null(False)
            if subjects is not None and own.any() and not as_text(subjects.filter(own)).str.starts_with("~").all():
                # Each subject may number its own samples.
                both = pl.DataFrame({"sample": as_text(samples.filter(own)), "subject": as_text(subjects.filter(own))})
                is_listed = pl.struct("sample", "subject").is_in(
                    listed.select(pl.struct("sample", "subject")).to_series().implode()
                )
                anyone = listed.filter(pl.col("subject").is_null())["sample"].implode()
                own = own.scatter(own.arg_true(), both.select(is_listed | pl.col("sample").is_in(anyone)).to_series())
            found |= own
        return found.to_numpy()

    def _trials(self, frame: pl.DataFrame) -> Mask:
        """``frame`` has each trial's file and row, and any ids."""
        pairs, found = self.listed.drop_nulls(_SIDES).select(_SIDES), np.zeros(len(frame), bool)
        if len(pairs) and {*_SIDES} <= {*frame.columns}:
            found |= frame.select(pl.struct(_SIDES).is_in(pairs.to_struct().implode())).to_series().to_numpy()
        files = frame["file"].unique().drop_nulls().to_list()
        by_row = self.listed.drop_nulls("row").filter(pl.any_horizontal(pl.col(_SIDES).is_null()))
        for (file,), own in by_row.group_by("file"):
            fitting = [name for name in files if not file or _is_file(name, file)]
            found |= (
                (frame["row"].is_in(own["row"].implode()) & frame["file"].is_in(fitting)).fill_null(False).to_numpy()
            )
        return found

    def of_listing(self, frame: pl.DataFrame) -> Mask:
        sides = (self.names(frame[sample], frame[subject]) for sample, subject in (("reference", "a"), ("probe", "b")))
        owned = frame["b"].null_count() == len(frame) and self.names(frame["probe"], frame["a"])
        return np.logical_or(*sides) | owned | self._trials(frame)

    def of_trials(self, trials: Trials) -> Mask:
        if not len(self.listed):
            return np.zeros(len(trials), bool)
        table, names, found = trials.table, subject_names(trials), np.zeros(len(trials), bool)
        sides = trials.subjects.sides if trials.subjects and names is not None else [None]
        for column, codes in ((trials.roles.reference, sides[0]), (trials.roles.probe, sides[-1])):
            subjects = None if names is None or codes is None else names.gather(codes)
            if column is not None or subjects is not None:
                found |= self.names(None if column is None else table.frame[column], subjects)
        if self.listed["row"].count() or self.listed["probe"].count():
            places = dict(zip(("file", "row"), table.places(table.frame[ROW].to_numpy()), strict=True))
            ids = {side: table.text(column) for side in _SIDES if (column := getattr(trials.roles, side))}
            found |= self._trials(pl.DataFrame(places | ids))
        return found
