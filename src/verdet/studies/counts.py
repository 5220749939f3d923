"""I only have counts. What do they prove?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from verdet.analysis.scored import DECISION_THRESHOLD, ScoredTrials
from verdet.analysis.summary import Gauge
from verdet.analysis.thresholds.advice import MoreData, data_to_settle_verdict
from verdet.analysis.thresholds.guards import Leak
from verdet.analysis.thresholds.verdicts import EXIT_STATUS, Reason, Requirement, Standard, Verdict, judge
from verdet.curve import ClassScores, ClassTrials
from verdet.findings import rates, subjects
from verdet.messages import Finding, InputError, Text
from verdet.options import RateLimits, Reading
from verdet.options.values import check_integer, parse_rate, refuse_unknown
from verdet.policy.steps import Score, Steps
from verdet.results.result import Result
from verdet.studies.shared.call import Call
from verdet.uncertainty import Evidence, Point


class CountsResult(Result, frozen=True):
    point: Point
    verdict: Verdict | None
    reason: Reason | None
    limits: dict[str, float] | None = None
    requirements: list[Requirement] | None = None
    not_checked: list[Leak] | None = None
    more_data: list[MoreData] | None = None

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict or "pass"]


class _Counted(ScoredTrials):
    """Four counts, as a log of decisions that has no ids and no columns."""

    is_decision_log, digest = True, ""

    def __init__(self, numbers: Sequence[int], reading: Reading) -> None:
        self.steps, self.name = Steps([Score("decision", False)], "accept"), Text("This confusion matrix")
        self.numbers, self.independent, self.people = numbers, reading.independent, reading.people

    @cached_property
    def evidence(self) -> Evidence:
        pairs = self.numbers[:2], self.numbers[2:]
        genuine, impostor = (ClassTrials(np.array([1.0, 0.0]), counts=np.array(pair)) for pair in pairs)
        return self._among_people(Evidence.of_trials(genuine, impostor, self.rule), self.people, 1)

    @property
    def knows_subjects(self) -> bool:
        return self.people is not None

    @property
    def raw_classes(self) -> list[ClassScores]:
        return [self.curve.genuine, self.curve.impostor]

    def findings(self) -> Iterator[Finding]:
        for note in () if self.independent else subjects.subject_source(None, 0, self.people):
            advice = Text("If the same people tried many times, the truth may lie outside them: give --people.")
            yield note if self.people else replace(note, advice=advice)

    def column(self, wanted: str, keyword: str) -> str:
        raise InputError(Text("These options do not apply here: {names:list}.", names=[keyword]))

    def split(self, columns: Sequence[str]) -> dict[str, ScoredTrials]:
        return {}

    def subject_count(self) -> None:
        return None

    def subject_names(self) -> pl.Series | None:
        return None

    def ids_recur(self) -> bool:
        return False


def counts(
    *,
    tp: int | None = None,
    fn: int | None = None,
    fp: int | None = None,
    tn: int | None = None,
    prevalence: Any = None,
    independent: bool = False,
    people: int | None = None,
    **options: Any,
) -> CountsResult:
    """FAR = fp / (fp + tn) and FRR = fn / (tp + fn), with bounds. One class alone will do.

    With ``max_far`` or ``max_frr`` there is a verdict. Counts do not show who was tested, so a pass needs
    ``independent`` or the number of ``people``.

    >>> round(counts(fp=0, tn=50).point.far.at_most, 4)
    0.0582
    >>> counts(fp=0, tn=50, max_far="6%", independent=True).verdict
    'pass'
    """
    given = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
    with Call("counts", options, **given, prevalence=prevalence, independent=independent, people=people) as call:
        limits = call.take(RateLimits).rates
        refuse_unknown(call.keywords)
        numbers = [0 if value is None else check_integer(value, name, 0, 10**15) for name, value in given.items()]
        if (tp is None) != (fn is None) or (fp is None) != (tn is None) or not any(numbers):
            raise InputError(Text("Give --tp with --fn, or --fp with --tn, or all four, with one trial at least."))
        counted = _Counted(numbers, Reading(independent=independent, people=people))
        share = None if prevalence is None else parse_rate(prevalence, "prevalence", ends=False)
        point = Gauge.of_call(call, counted, share).at("threshold", DECISION_THRESHOLD)
        findings = [
            *rates.few_errors([point], float(call.reporting.confidence), asked=True),
            *rates.few_for_bootstrap([point]),
            *counted.findings(),
        ]
        result = CountsResult(point, None, None, **call.common(findings))
        if limits:
            judgement = judge(call, counted, Standard(limits, DECISION_THRESHOLD))
            result = replace(
                result,
                verdict=judgement.verdict,
                reason=judgement.reason,
                limits=limits,
                requirements=judgement.requirements,
                not_checked=judgement.not_checked,
                more_data=data_to_settle_verdict(judgement) or None,
            )
        call.attach(result)
        return result
