"""I only have counts. What do they prove?"""

from __future__ import annotations

from typing import Any

import numpy as np
from msgspec.structs import replace

from verdet.curve import ClassTrials, Rule
from verdet.findings import rates, subjects
from verdet.messages import InputError, Text, Wording
from verdet.options.values import check_integer, parse_rate, refuse_unknown
from verdet.studies.call import Call
from verdet.studies.measure import with_precision
from verdet.studies.population import DECISION_THRESHOLD
from verdet.studies.result import Result
from verdet.uncertainty import Estimator, Evidence, Point


class CountsResult(Result, frozen=True):
    point: Point


def counts(
    *,
    tp: int | None = None,
    fn: int | None = None,
    fp: int | None = None,
    tn: int | None = None,
    prevalence: Any = None,
    **options: Any,
) -> CountsResult:
    """FAR = fp / (fp + tn) and FRR = fn / (tp + fn), with bounds. One class alone will do.

    >>> round(counts(fp=0, tn=50).point.far.at_most, 4)
    0.0582
    """
    given = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
    with Call("counts", options, **given) as call:
        refuse_unknown(call.keywords)
        numbers = [0 if value is None else check_integer(value, name, 0, 10**15) for name, value in given.items()]
        if (tp is None) != (fn is None) or (fp is None) != (tn is None) or not any(numbers):
            raise InputError(Text("Give --tp with --fn, or --fp with --tn, or all four, with one trial at least."))
        genuine, impostor = (
            ClassTrials(np.array([1.0, 0.0]), counts=np.array(pair)) for pair in (numbers[:2], numbers[2:])
        )
        estimator = Estimator(Evidence.of_trials(genuine, impostor, Rule()), call.reporting)
        point = estimator.at_threshold(DECISION_THRESHOLD)
        if estimator.curve.has_both:
            share = (
                estimator.curve.prevalence if prevalence is None else parse_rate(prevalence, "prevalence", ends=False)
            )
            point = with_precision(
                point, share, in_full=prevalence is not None or Wording.current().terms == "detection"
            )
        findings = [*rates.few_errors([point], float(call.reporting.confidence), asked=True)]
        for note in subjects.subject_source(None, 0):
            findings.append(
                replace(note, advice=Text("If the same people tried many times, the truth may lie outside them."))
            )
        result = CountsResult(replace(point, threshold=None), **call.common(findings))
        call.attach(result)
        return result
