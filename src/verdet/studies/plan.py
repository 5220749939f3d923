"""How many trials and subjects do I need?"""

from __future__ import annotations

from typing import Any

from verdet.messages import InputError, Text
from verdet.options import RateLimits
from verdet.options.values import parse_rate, refuse_unknown
from verdet.results.result import Record, Result
from verdet.studies.shared.call import Call
from verdet.uncertainty.sizes import (
    Bound,
    exact_bound,
    pair_bound,
    subject_bound,
    subjects_for_pairs,
    trials_for_power,
    trials_to_prove,
)


class Need(Record, frozen=True):
    """For one limit: the independent trials, the errors allowed in them, and the subjects."""

    rate: str
    limit: float
    expected: float | None
    trials: int
    errors_allowed: int
    subjects: int
    trials_with_no_error: int
    subjects_with_no_error: int


class Plan(Result, frozen=True):
    impostor_trials: int | None
    genuine_trials: int | None
    subjects: int
    power: float | None
    needs: list[Need]


def _size(limit: float, expected: float | None, alpha: float, power: float, bound: Bound) -> tuple[int, int]:
    size = (
        (trials_to_prove(limit, alpha), 0)
        if expected is None
        else trials_for_power(limit, expected, alpha, power, bound)
    )
    if size is None or size[0] is None:
        raise InputError(
            Text(
                "No amount of data proves a limit of {limit:%} at a true rate of {expected:%}. The limit must be the "
                "higher.",
                limit=limit,
                expected=expected or 0,
            )
        )
    return size[0], size[1]


def plan(*, expected_far: Any = None, expected_frr: Any = None, power: Any = 0.8, **options: Any) -> Plan:
    """The data that proves ``max_far`` and ``max_frr``.

    With no error, n = ⌈ln δ / ln(1 - limit)⌉, where δ is 1 - confidence, halved when both limits are given.
    With an expected rate, n is enough to pass with the chance ``power``. ``subjects`` counts each subject
    as one genuine trial and each pair of subjects as one impostor trial.

    >>> needed = plan(max_far=0.001)
    >>> needed.impostor_trials, needed.subjects
    (2995, 87)
    """
    with Call("plan", options, expected_far=expected_far, expected_frr=expected_frr) as call:
        limits, chance = call.take(RateLimits).rates, parse_rate(power, "power", ends=False)
        refuse_unknown(call.keywords)
        given = {"far": expected_far, "frr": expected_frr}
        expected = {
            error_type: parse_rate(rate, f"expected_{error_type}")
            for error_type, rate in given.items()
            if rate is not None
        }
        if not limits or not expected.keys() <= limits.keys():
            raise InputError(Text("Give --max-far, --max-frr or both. An expected rate needs its limit."))
        miss = 1 - float(call.reporting.confidence)
        # Both limits must pass, so each needs the square root of the power.
        each = chance ** (1 / max(len(expected), 1))
        needs = []
        for error_type, limit in limits.items():
            with_subjects = pair_bound if error_type == "far" else subject_bound
            sizes = [
                _size(limit, rate, alpha, each, bound)
                for rate in (expected.get(error_type), None)
                for alpha, bound in ((miss / len(limits), exact_bound), (miss / 2, with_subjects))
            ]
            people = [subjects_for_pairs(cells) if error_type == "far" else cells for cells, _ in sizes[1::2]]
            needs.append(
                Need(error_type, limit, expected.get(error_type), *sizes[0], people[0], sizes[2][0], people[1])
            )
        trials = {need.rate: need.trials for need in needs}
        subjects = max(need.subjects for need in needs)
        result = Plan(
            trials.get("far"), trials.get("frr"), subjects, chance if expected else None, needs, **call.common([])
        )
        call.attach(result)
        return result
