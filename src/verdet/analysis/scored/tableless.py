"""Trials that come with less than a table of scores: decisions, four counts, or an earlier result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from msgspec.structs import replace

from verdet.analysis.metrics import Metric
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import InMemory
from verdet.curve import ClassTrials
from verdet.findings import subjects
from verdet.messages import Finding, InputError, Text
from verdet.options import Options, Target
from verdet.policy import Steps
from verdet.policy.step import Score
from verdet.results.result import Result
from verdet.uncertainty import Estimate, Evidence, Point
from verdet.uncertainty.estimates import UNDEFINED, Eer

# Decisions are read as the scores 1 and 0, so any threshold between them gives the decisions back.
ANY_THRESHOLD = 0.5
# The findings that another look at a curve makes anew, or that are about other points.
_OF_THE_CURVE = ("reversed-scores", "few-errors", "target-too-small", "coarse-scores", "not-calibrated", "few-subjects")


class Decided(ScoredTrials):
    """Trials that are already accepted or rejected. They have one point, and no curve."""

    def require_scores(self) -> NoReturn:
        raise InputError(
            Text(
                "A log of decisions has no scores, so there is no threshold to set or find. Log the scores, and name "
                "them with --score."
            )
        )

    def fixed_threshold(self, given: float | None) -> float:
        if given is not None:
            self.require_scores()
        return ANY_THRESHOLD

    def threshold_of(self, point: Point) -> float | None:
        return None if point.tp is None else ANY_THRESHOLD

    def default_targets(self) -> list[Target]:
        return [Target("threshold", ANY_THRESHOLD)]

    def refuse_reversed(self, scenario: str | None, *, has_failed: bool) -> None:
        if not has_failed:  # A bad threshold looks the same as reversed decisions.
            super().refuse_reversed(scenario, has_failed=has_failed)

    def _how_to_turn(self) -> Text:
        return Text("Check which class is which, and what the decisions mean.")

    def _completed(self, point: Point) -> Point:
        return replace(super()._completed(point), threshold=None)

    def eer(self) -> Eer:
        return Eer.undefined(
            self.options.eer_method, self.estimator.unreachable(Text("A log of decisions has no curve."))
        )

    def attack_eer(self, kind: str | None = None) -> None:
        return None

    def auc(self) -> Estimate:
        return UNDEFINED

    def measure(self, metric: Metric) -> NoReturn:
        self.require_scores()

    def overall_figures(self) -> dict[str, Any]:
        if self.options.dcf or self.options.cllr:
            self.require_scores()
        return {"prevalence": self.options.prevalence or self.curve.prevalence} if self.curve.has_both else {}

    def drawable(self) -> None:
        return None

    def _coarse_scores(self, points: Sequence[Point]) -> Iterator[Finding]:
        return iter(())


class DecisionLog(Decided, InMemory):
    """A table with a decision in each row."""


class Counted(Decided):
    """The four counts of a confusion matrix: TP, FN, FP and TN."""

    def __init__(self, numbers: Sequence[int], options: Options) -> None:
        self.steps, self.name = Steps([Score("decision", False)], "accept"), Text("This confusion matrix")
        self.numbers, self.options = numbers, options
        self.independent, self.people = options.independent, options.people

    @cached_property
    def evidence(self) -> Evidence:
        pairs = self.numbers[:2], self.numbers[2:]
        genuine, impostor = (ClassTrials(np.array([1.0, 0.0]), counts=np.array(pair)) for pair in pairs)
        return self._among_people(Evidence.of_trials(genuine, impostor, self.rule), self.people, 1)

    @property
    def knows_subjects(self) -> bool:
        return self.people is not None

    def data_findings(self) -> Iterator[Finding]:
        for note in () if self.independent else subjects.subject_source(None, 0, self.people):
            advice = Text("If the same people tried many times, the truth may lie outside them: give --people.")
            yield note if self.people else replace(note, advice=advice)


class Remeasured(ScoredTrials):
    """The trials behind a result's main curve. They keep their subjects and weights, but no ids, columns or attacks."""

    knows_subjects = False

    def __init__(self, result: Result, name: str, options: Options) -> None:
        self._evidence, self._result = result.estimators()[0].evidence, result
        if result.run.study == "compare":
            raise InputError(Text("This result does not hold the trials of one system. Give the study their files."))
        if self._evidence.is_binned or getattr(result, "traffic", None):
            raise InputError(
                Text(
                    "A result that was counted in blocks, or weighted by traffic, cannot be measured again. Give "
                    "the study its files."
                )
            )
        if (counts := getattr(result, "trials", None)) is not None and counts.attacks and not counts.impostor:
            raise InputError(Text("A result does not keep its attacks. Give the study its files."))
        rule = self._evidence.curve.rule
        self.steps = Steps([Score("score", rule.distance)], rule.ties)
        self.name, self.options = name, options

    @property
    def evidence(self) -> Evidence:
        return self._evidence

    @property
    def steps_taken(self) -> Steps | None:
        policy = self._result.run.policy
        return policy.steps if policy and policy.steps.present else getattr(self._result, "steps", None)

    def subject_count(self) -> int | None:
        return self._result.curves[0].trials.subjects

    def data_findings(self) -> Iterator[Finding]:
        return (finding for finding in self._result.findings if finding.code not in _OF_THE_CURVE)
