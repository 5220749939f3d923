"""Leaving trials out flatters a system, so the study is also done with them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import polars as pl
from msgspec.structs import replace

from verdet.io.coding import as_text
from verdet.messages import InputError, Text
from verdet.options.values import refuse
from verdet.results.records import Excluded
from verdet.results.result import Result
from verdet.studies.shared.inputs import Data
from verdet.trials import Trials
from verdet.trials.review.exclusion import Exclusion, subject_names

NOT_FOR_THE_WHOLE = ("exclude", "save", "save_scores", "export", "out", "overwrite")


def _figures(study: Callable[[], Result]) -> Excluded:
    try:
        result = study()
    except InputError as error:
        return Excluded([], error=error.problem)
    eers = [one.eer.value for one in getattr(result, "systems", [result]) if hasattr(one, "eer")]
    found = Excluded([], verdict=getattr(result, "verdict", None) or getattr(result, "status", None), eer=eers)
    if (rates := getattr(result, "rates", None)) is not None:
        return replace(found, threshold=rates.threshold, eer=[rates.eer], far=rates.far, frr=rates.frr)
    point = result.main_point
    return (
        found if point is None else replace(found, threshold=point.threshold, far=point.far.value, frr=point.frr.value)
    )


def _ids_of(data: Data) -> tuple[list[pl.Series], list[pl.Series]]:
    """Of its samples, and of its subjects."""
    if not isinstance(data, Trials):
        return data.sample_ids(), [] if data.subject_names is None else [data.subject_names]
    names, columns = subject_names(data), data.roles.samples if data.samples is not None else []
    return [data.table.frame[column] for column in columns], [] if names is None else [names]


class Excluding:
    def __init__(self, given: Any, with_them: Callable[[], Result]) -> None:
        self.exclusion = Exclusion.read(given)
        self.whole, self.trials = _figures(with_them), list[tuple[str, int]]()
        listed = self.exclusion.listed
        self.unmatched = {*listed["sample"].fill_null(listed["subject"]).drop_nulls()}

    def _note_ids(self, samples: list[pl.Series], subjects: list[pl.Series]) -> None:
        listed = self.exclusion.listed
        as_samples, as_subjects = (
            {name for own in some for name in listed[kind].filter(listed[kind].is_in(as_text(own.unique()).implode()))}
            for kind, some in (("sample", samples), ("subject", subjects))
        )
        if self.exclusion.is_plain and (both := as_samples & as_subjects):
            problem = Text("{id:q} is both a sample and a subject. Head the list 'sample' or 'subject'.", id=min(both))
            raise InputError(problem)
        self.unmatched -= as_samples | as_subjects

    def __call__(self, data: Data) -> Data:
        refuse(["exclude"] if data.distractors else [], Text("--distractors meet every sample."))
        kept: Data
        if len(self.exclusion.listed):
            self._note_ids(*_ids_of(data))
        if isinstance(data, Trials):
            dropped = self.exclusion.of_trials(data)
            kept, count = data.take((~dropped).nonzero()[0]), data.total(dropped)
            left = len(kept)
        else:
            kept = data.without(self.exclusion)
            before, left = (len(own.genuine().levels) + own.impostors()[0] for own in (data, kept))
            count = before - left
        if not left:
            raise InputError(Text("No trial of {file} is left to evaluate.", file=data.name), "no-rows")
        self.trials.append((str(data.name), count))
        return kept if count else data

    def record(self) -> Excluded:
        if not any(count for _, count in self.trials):
            listed = self.exclusion.listed
            examples = [*listed["sample"].drop_nulls().head(2), *listed["subject"].drop_nulls().head(2)]
            problem = Text(
                "--exclude matches nothing in {files:list}. It lists {ids:list}.",
                files=[name for name, _ in self.trials],
                ids=list(dict.fromkeys(examples)) or listed["row"].head(3).to_list() or ["-"],
            )
            raise InputError(problem)
        return replace(self.whole, trials=self.trials, unmatched=len(self.unmatched))
