"""Scored trials that are counted in passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from verdet.analysis.detection.money import measure_columns
from verdet.analysis.scored.base import ClassRows, ScoredTrials
from verdet.curve import ClassScores, Curve
from verdet.findings import rates, rows, subjects
from verdet.keywords.shared import Binning
from verdet.limits import needs_memory
from verdet.messages import Finding, Text
from verdet.options import Options
from verdet.options.values import flag
from verdet.parallel import Outcome
from verdet.policy import Policy, Steps
from verdet.streaming.passes import Passes
from verdet.uncertainty import Evidence


class Streamed(ScoredTrials):
    """A figure that meets binned scores leaves a note of it. ``exactly`` then makes a pass, and measures again."""

    def __init__(self, passes: Passes, steps: Steps, options: Options, independent: bool = False) -> None:
        self.passes, self.steps, self.options, self.independent = passes, steps, options, independent
        for keyword in [*measure_columns(options), *options.given(Binning)]:
            raise needs_memory(flag(keyword))
        self.data = self.source = passes.source
        self.distractors = self.source.distractors
        self.name, self.has_one_owner, self.people = (
            self.source.name,
            self.source.has_one_owner,
            self.source.given.people,
        )

    @property
    def evidence(self) -> Evidence:
        evidence = self.passes.evidence
        if self.independent:
            evidence.subjects = 0  # Each is in one trial of a class, so they make no cluster.
        return self._among_people(evidence, self.people, self.source.samples_per_trial)

    def whole_curve(self) -> Curve:
        return self.curve if self.evidence.tail is None else self.passes.sampled_curve

    def refine(self) -> bool:
        return self.passes.refine()

    def column(self, wanted: str, keyword: str) -> str:
        return self.source.column(wanted, keyword)

    def by(self, columns: Sequence[str], *, divisible: bool = False) -> dict[str, ScoredTrials]:
        parts: dict[str, ScoredTrials] = {}
        for name, passes in self.passes.split(columns).items():
            parts[name] = Streamed(passes, self.steps, self.options, self.independent)
            parts[name].whole, parts[name].group_name = self, name
        return parts

    def class_rows(self, fixed: Policy | float) -> dict[str, ClassRows]:
        scores, threshold = self.source.genuine().levels, fixed.threshold if isinstance(fixed, Policy) else fixed
        return {} if threshold is None else {"genuine": ClassRows(scores, np.ones(len(scores)), threshold)}

    @property
    def knows_subjects(self) -> bool:
        return self.people is not None or self.subject_names() is not None

    def subject_count(self) -> int | None:
        return len(self.evidence.present_subjects()) if self.evidence.subjects else None

    def subject_names(self) -> pl.Series | None:
        return self.source.subject_names

    def ids_recur(self) -> bool:
        return self.source.ids_recur()

    @cached_property
    def digest(self) -> str:
        return self.source.digest()

    @property
    def raw_classes(self) -> list[ClassScores]:
        return [self.curve.genuine, self.passes.evidence.binned.above_bins()]

    def reading_findings(self) -> Iterator[Finding]:
        yield from rates.reversed_scores(self.passes.sampled_curve, self.passes.sampled_curve.auc(), None)

    def data_findings(self) -> Iterator[Finding]:
        source = self.source
        yield from rows.missing_scores(source.left_out, self.curve.genuine.failed, self.curve.impostor.failed)
        yield from rows.self_comparisons(source.left_out)
        yield from rows.unlisted_vectors(source.left_out)
        if source.lacks_an_extra:
            advice = Text("Install verdet again as {spec:q}; it needs no GPU for this.", spec=".[gpu]")
            yield Finding(
                "faster-kernel", "note", Text("With PyTorch, this processor would do this about twice as fast."), advice
            )
        if source.has_sample_ids and not self.independent:
            yield rows.unchecked_ids(source.subject_names is None)
        if (source.subject_names is None and not self.independent) or self.people is not None:
            yield from subjects.subject_source(None, 0, self.people)


def exactly(measure: Callable[[], Outcome], measured: Sequence[ScoredTrials]) -> Outcome:
    """Measure, and again after each further pass, until no figure rests on a bin."""
    while True:
        outcome = measure()
        needs_more = [scored.refine() for scored in measured]
        if not any(needs_more):
            return outcome
