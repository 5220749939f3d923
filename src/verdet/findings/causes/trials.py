"""Causes that need no other column: wrong labels, and who is in the trials."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtr, pdtrc

from verdet.findings.causes.examined import LEAST_EXPLAINED, Cause, Chart, Examined
from verdet.findings.subjects import dominant_errors
from verdet.messages import Text
from verdet.messages.names import rate_name
from verdet.trials.identity import Subjects
from verdet.uncertainty import Estimator, Evidence, Method
from verdet.uncertainty.clusters import cell_keys

_DEPTHS = (0.02, 0.1, 0.25, 0.5)
_LISTED = 1000


def _separate_strays(subjects: Subjects, deep: np.ndarray, ordinary: np.ndarray) -> int:
    """A cell's deep trials count as one, unless most of its trials are ordinary, so that its people are no cause."""
    keys = cell_keys(subjects.first, subjects.second, int(max(side.max() for side in subjects.sides)) + 1)
    near = np.isin(keys, keys[deep])
    cells = np.unique(keys[near], return_inverse=True)[1]
    sound = np.bincount(cells, ordinary[near]) > np.bincount(cells) / 2
    return int(np.where(sound, np.bincount(cells, deep[near]), 1).sum())


def _deep_inside(examined: Examined, kind: int) -> np.ndarray:
    """The trials of one class that look like ordinary members of the other, worst first.

    Their number must be far more than the class's own tail would give, and must not thin out with depth as a
    tail does. That is what makes a stretch of the DET curve flat.
    """
    own, other = examined.classes[kind].rows, examined.classes[1 - kind].rows
    own, other = (rows[~np.isnan(examined.levels[rows])] for rows in (own, other))
    if min(len(own), len(other)) < 20:
        return own[:0]
    lean = (1 if kind else -1) * examined.levels.clip(-1e150, 1e150)
    values = lean[own]
    depths = np.quantile(lean[other], _DEPTHS)
    # Half of any strays lie past the other class's median. Without them, and with each subject counted once:
    sound = values.argsort()[: max(len(values) - 2 * np.count_nonzero(values > depths[-1]), len(values) // 2)]
    subjects = examined.trials.subjects
    owners = None if subjects is None else subjects.sides[-1][own[sound]]
    weights = np.ones(len(sound)) if owners is None or kind else 1 / np.bincount(owners)[owners]
    centre, shoulder = values[sound[(weights.cumsum() / weights.sum()).searchsorted([0.5, 0.8])]]
    if not centre < shoulder < depths[2]:
        return own[:0]
    expected = len(own) * ndtr(-(depths - centre) * 0.8416 / (shoulder - centre))
    beyond = np.array([np.count_nonzero(values > depth) for depth in depths])
    strays = beyond[-1]
    if subjects is not None and strays:
        strays = _separate_strays(subjects.take(own), values > depths[-1], values <= shoulder)
    # The allowance is for a spread that is estimated, from few subjects at worst.
    people = np.count_nonzero(examined.classes[kind].sizes)
    allowed = 2 * len(own) * ndtr(-(depths[-1] - centre) * 0.8416 / (shoulder - centre) / (1 + 1.5 / np.sqrt(people)))
    if strays < 2 or beyond[-1] < 0.6 * (beyond[-2] - beyond[-1]) or pdtrc(strays - 1, allowed) > 1e-4:
        return own[:0]
    depth = next(
        (d for d, count, natural in zip(depths, beyond, expected, strict=True) if natural <= 0.25 * count), depths[-1]
    )
    suspects = own[values > depth]
    return suspects[np.argsort(-lean[suspects], kind="stable")]


def suspect_labels(examined: Examined) -> Iterator[Cause]:
    if not examined.curve.has_both:
        return
    genuine, impostor = _deep_inside(examined, 0), _deep_inside(examined, 1)
    listed = np.concatenate([genuine[:_LISTED], impostor[:_LISTED]])
    if not len(listed):
        return
    suspect = np.zeros(len(examined.levels), bool)
    suspect[genuine] = suspect[impostor] = True
    rest = examined.curve_of(~suspect)
    after, rows = examined.error_of(rest), examined.trials.table.row_numbers(listed)
    floors = {"frr": len(genuine) / len(examined.classes[0].rows), "far": len(impostor) / len(examined.classes[1].rows)}
    flat = [
        Text("{name} {rate:~}", name=rate_name(error_type), rate=rate) for error_type, rate in floors.items() if rate
    ]
    review = [
        {
            "row": row,
            "score": float(examined.trials.score[index]),
            "label": "genuine" if examined.genuine[index] else "impostor",
        }
        for row, index in zip(rows, listed.tolist(), strict=True)
    ]
    yield Cause(
        "suspect-labels",
        examined.trials.roles.label,
        max(examined.explained(after), 0),
        Text(
            "{g:n} {genuine} and {i:n} {impostor} trials lie deep inside the other class, and hold the DET curve flat "
            "near {flat:join}. Without them, {figure} is {after:%}, not {before:%}.",
            g=len(genuine),
            i=len(impostor),
            flat=flat,
            **examined.change(after),
        ),
        Text(
            "Review rows {rows:join} first; --json lists more. Mend only labels that are really wrong.", rows=rows[:5]
        ),
        details={
            "rows": rows,
            "review": review,
            "before": examined.error,
            "after": after,
            "chart": Chart(
                [Text("As labelled"), Text("Without them")],
                [examined.error_name],
                [[examined.error, after]],
                Text("Error rate"),
            ),
        },
    )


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
