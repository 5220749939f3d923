"""Findings about who is behind the trials."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri, pdtrc

from verdet.arrays import Integers
from verdet.curve import Cut
from verdet.messages import Finding, Text
from verdet.messages.names import class_name, errors_name
from verdet.trials.identity import Subjects
from verdet.uncertainty import Estimator
from verdet.uncertainty.clusters import Clusters, subject_sums
from verdet.uncertainty.people import ASSUMED_PEOPLE

_WIDE_EFFECT = 4
_WIDE = 1.3
_LEAST_SUBJECTS = 10


def subject_source(subjects: Subjects | None, count: int, people: int | None = None) -> Iterator[Finding]:
    """``people`` is the number that the user gave."""
    if people is not None:
        message = Text("The intervals take the trials to come from {n:person|people}.", n=people)
        advice = Text(
            "That holds if each supplied about as many. Their ids would show it, and often narrow the intervals."
        )
        yield Finding("stated-people", "note", message, advice, details={"people": people})
    if (people is not None and (subjects is None or subjects.names is None)) or (subjects and subjects.are_periods):
        return
    if subjects is None:
        yield Finding(
            "no-subject-ids",
            "note",
            Text("With no subject ids, intervals assume independent trials."),
            Text(
                "If people recur they are too narrow: give --subject, --reference-subject and --probe-subject, or "
                "--people. If no one does, give --independent."
            ),
        )
        return
    if subjects.are_fragments:
        yield Finding(
            "inferred-subjects",
            "warning",
            Text(
                "The {genuine} pairs link the samples into {n:n} groups, too sparsely for those to be whole people.",
                n=count,
            ),
            Text(
                "To be safe, the intervals take them to come from {people:n} people. Give the real number with "
                "--people, or the subjects, as with --subject-pattern '^([^/]+)/'.",
                people=ASSUMED_PEOPLE,
            ),
            details={"components": count, "pairs_per_sample": subjects.pairs_per_sample, "people": ASSUMED_PEOPLE},
        )
    elif subjects.names is None:
        yield Finding(
            "inferred-subjects",
            "note",
            Text("{n:n} subjects were inferred from the {genuine} pairs.", n=count),
            Text("If that is not the number of people, give --subject-pattern or the subject columns."),
            details={"components": count, "pairs_per_sample": subjects.pairs_per_sample},
        )
    if count < 3:
        yield Finding(
            "few-subjects",
            "warning",
            Text("With {n:subject|subjects}, an interval says almost nothing about other people.", n=count),
            Text("Test more people. If the ids are only placeholders, remove their column."),
            details={"subjects": count},
        )


def few_subjects(estimator: Estimator, cut: Cut) -> Iterator[Finding]:
    """Say when an interval is wide for want of subjects, not of trials."""
    both = estimator.evidence.clusters
    if both is None or estimator.bounds.clusters is not both or estimator.bounds.people:
        return
    worth = {}
    for clusters, errors in zip(both, estimator.curve.errors(cut), strict=True):
        if clusters.scores.total and clusters.design.subjects >= 3:
            clustered = clusters.clustered(errors)
            effect = clustered.trials_worth_one
            upper = estimator.bounds.of_errors(clustered, estimator.bounds.two_sided)[1]
            if effect >= _WIDE_EFFECT and upper > _WIDE * clustered.errors / clustered.total:
                worth[clusters] = clustered.total / effect
    if worth:
        parts = [
            Text(
                "{n:n} {kind} trials are worth about {worth:n} independent ones",
                n=c.scores.total,
                kind=class_name(c.error_type),
                worth=max(size, 1),
            )
            for c, size in worth.items()
        ]
        yield Finding(
            "few-subjects",
            "note",
            Text("Intervals are wide because subjects are few, not trials: {parts:join}.", parts=parts),
            Text("More people will narrow them; more samples of the same people hardly will."),
            details={
                "genuine" if c.genuine else "impostor": {"worth": size, "n0": c.design.effective_size}
                for c, size in worth.items()
            },
        )


def dominant_trials(estimator: Estimator) -> Iterator[Finding]:
    for clusters in estimator.evidence.clusters or ():
        design = clusters.design if clusters.scores.total else None
        if design is None or design.subjects < _LEAST_SUBJECTS or design.effective_size > 0.15 * design.cells:
            continue
        largest = float(design.subject_sizes.max() / design.total)
        yield Finding(
            "dominant-subjects",
            "warning" if largest > 0.4 else "note",
            Text(
                "A few of the {n:n} subjects supply most {kind} trials (one is in {share:~}), so with no error they "
                "would prove only as much as {n0:n} independent trials.",
                n=design.subjects,
                kind=class_name(clusters.error_type),
                share=largest,
                n0=design.effective_size,
            ),
            Text("Cap the trials for each subject, as verdet pairs --max-per-subject does."),
            details={"n0": design.effective_size, "largest_share": largest},
        )
        return


def _outliers(clusters: Clusters, candidates: Integers) -> Integers:
    """The candidates whose mean score is further out than the spread among people explains."""
    trials = clusters.trials
    assert trials.first is not None
    scored = trials.take(np.isfinite(trials.levels))
    assert scored.first is not None
    sizes, sums = (subject_sums(scored.first, scored.second, v, clusters.subjects) for v in (None, scored.levels))
    means = sums / np.maximum(sizes, 1) * (-1 if clusters.genuine else 1)
    known = means[sizes > 0]
    if len(known) < _LEAST_SUBJECTS:
        return candidates[:0]
    # The spread is that of the ordinary subjects, whom the good side's own spread marks out.
    good, middle = np.quantile(known, [0.1, 0.5])
    ordinary = known[known <= middle + 2.5 * (middle - good) / 1.2816]
    centre = np.median(ordinary)
    between = 1.4826 * np.median(np.abs(ordinary - centre))
    # A subject with fewer trials than most has a noisier mean, and the spread itself is estimated.
    scale = between * np.sqrt(np.maximum(np.median(sizes[sizes > 0]) / np.maximum(sizes[candidates], 1), 1))
    # But no mean is noisier than a single score.
    single = np.ptp(np.quantile(scored.levels[:: 1 + len(scored.levels) // 10**6], [0.25, 0.75])) / 1.349
    scale = np.minimum(scale, max(single, between))
    z = -ndtri(np.array([0.002, 0.04]) / len(known))
    far_out, out = (
        candidates[means[candidates] - centre > bar * scale] for bar in z * (1 + z * z / len(known) * [1, 0.6])
    )
    # Two together need not be as far out as one alone.
    return out if len(out) > 1 else far_out


def dominant_errors(estimator: Estimator, cut: Cut, names: Any) -> Iterator[tuple[Finding, Integers]]:
    """People always differ, so uneven errors are a note. They are a warning when those people stand apart.

    Each finding comes with the codes of its subjects.
    """
    for clusters, errors in zip(estimator.evidence.clusters or (), estimator.curve.errors(cut), strict=False):
        if errors < 10 or clusters.design.subjects < _LEAST_SUBJECTS or not clusters.has_rows(errors):
            continue
        worst_errors, design = clusters.worst_errors(errors), clusters.design
        rows, made = worst_errors.subject_errors(errors)
        expected = made.sizes * (worst_errors.errors[rows] / design.total)
        worst = np.argsort(expected - made.errors, kind="stable")[: max(1, design.subjects // 10)]
        surprising = pdtrc(np.maximum(made.errors[worst] - 1, 0), expected[worst]) < 0.05 / design.subjects
        worst = worst[surprising & (made.errors[worst] >= 3 * expected[worst])]

        def share(among: Integers, worst_errors: Any = worst_errors, rows: int = rows) -> float:
            involved = np.logical_or.reduce([np.isin(side[:rows], among) for side in worst_errors.sides])
            return float(worst_errors.amounts[:rows][involved].sum() / worst_errors.errors[rows])

        if share(worst) < 0.4:
            continue
        apart = worst[np.isin(worst_errors.subjects[worst], _outliers(clusters, worst_errors.subjects[worst]))]
        # Of trials in blocks only the worst are at hand, whose means say nothing.
        is_fault = share(apart) >= 0.3 and len(clusters.trials.levels) >= min(
            clusters.scores.rows, clusters.scores.total
        )
        if not is_fault and share(worst) < 0.5:
            continue
        codes = estimator.evidence.subject_codes(worst_errors.subjects[worst])
        finding = Finding(
            "dominant-subjects",
            "warning" if is_fault else "note",
            Text(
                "{k:n} of {n:n} subjects are in {share:~} of the {errors}.",
                k=len(worst),
                n=design.subjects,
                share=share(worst),
                errors=errors_name(clusters.error_type),
            ),
            Text("Check their samples and labels; --json lists them."),
            details={
                "explains": share(worst),
                "rate": clusters.error_type,
                "subjects": [] if names is None else names.gather(codes[:100]).to_list(),
                "errors": made.errors[worst[:100]].tolist(),
            },
        )
        yield finding, codes
