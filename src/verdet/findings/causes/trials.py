"""Causes that need no other column: who is in the trials."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from verdet.findings.causes.examined import LEAST_EXPLAINED, Cause, Chart, Examined
from verdet.findings.subjects import dominant_errors
from verdet.messages import Text
from verdet.uncertainty import Estimator, Evidence, Method


def dominant_subjects(examined: Examined) -> Iterator[Cause]:
    subjects = examined.trials.subjects
    if subjects is None or subjects.are_periods:
        return
    estimator = Estimator(Evidence.of_trials(*examined.trials.classes(examined.rule), examined.rule), Method())
    for finding, codes in dominant_errors(
        estimator, examined.curve.cut_at_threshold(examined.threshold), subjects.names
    ):
        theirs = np.logical_or.reduce([np.isin(side, codes) for side in subjects.sides])
        after = examined.error_without(theirs)
        if finding.severity == "warning" and examined.explained(after) >= LEAST_EXPLAINED:
            errors = finding.details["errors"][:12]
            chart = Chart(
                [f"#{n + 1}" for n in range(len(errors))],
                [Text("Errors")],
                [errors],
                Text("Errors of the worst subjects"),
                is_rate=False,
            )
            message = Text(
                "{message} Without them, {figure} is {after:%}, not {before:%}.",
                message=finding.message,
                **examined.change(after),
            )
            details = {key: value for key, value in finding.details.items() if key != "explains"} | {
                "before": examined.error,
                "after": after,
                "chart": chart,
            }
            yield Cause(
                finding.code,
                None,
                examined.explained(after),
                message,
                finding.advice,
                details=details,
                without=partial(examined.changed, ~theirs),
            )


def few_impostors(examined: Examined) -> Iterator[Cause]:
    subjects = examined.trials.subjects
    if subjects is None or subjects.second is None or subjects.are_fragments or not examined.curve.has_both:
        return
    everyone = len(subjects.present())
    people = min(len(np.unique(side[~examined.genuine])) for side in subjects.sides)
    if people <= 0.2 * everyone and people < 30 and len(examined.classes[1].rows) >= 5 * people:
        yield Cause(
            "narrow-impostors",
            None,
            1 - people / everyone,
            Text("One side of the {impostor} trials has only {k:n} of the {n:n} subjects.", k=people, n=everyone),
            Text("{FAR} then describes those few people. Draw {impostor} pairs from everyone, as verdet pairs does."),
            details={
                "chart": Chart(
                    [Text("{Impostor}"), Text("All")],
                    [Text("Subjects")],
                    [[people, everyone]],
                    Text("Subjects"),
                    is_rate=False,
                )
            },
        )
