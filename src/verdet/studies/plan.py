"""How many trials and subjects do I need?"""

from __future__ import annotations

from typing import Unpack

from verdet.keywords.studies import PlanOptions
from verdet.messages import InputError, Text
from verdet.options.signatures import lists_options
from verdet.results.records import Record
from verdet.results.result import PlainResult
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


class Plan(PlainResult, frozen=True):
    """What ``plan`` gives."""

    impostor_trials: int | None
    genuine_trials: int | None
    subjects: int
    power: float | None
    needs: list[Need]


@lists_options(PlanOptions)
def plan(**options: Unpack[PlanOptions]) -> Plan:
    """The data that proves ``max_far`` and ``max_frr``.

    With no error, n = ⌈ln δ / ln(1 - limit)⌉, where δ is 1 - confidence, halved when both limits are given.
    With an expected rate, n is enough to pass with the chance ``power``. ``subjects`` counts each subject
    as one genuine trial and each pair of subjects as one impostor trial.

    Parameters
    ----------
    **options

    Returns
    -------
    Plan

    References
    ----------
    J. A. Hanley and A. Lippman-Hand, "If nothing goes wrong, is everything all right?", JAMA 249 (1983).

    Examples
    --------
    >>> needed = plan(max_far=0.001)
    >>> needed.impostor_trials, needed.subjects
    (2995, 87)
    """
    return Call("plan", PlanOptions, options).run(_plan)


def _size(limit: float, expected: float | None, alpha: float, power: float, bound: Bound) -> tuple[int, int]:
    """The trials, and the errors allowed in them."""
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


def _need(error_type: str, limit: float, expected: float | None, power: float, miss: float, limits: int) -> Need:
    def subjects(rate: float | None) -> int:
        # A padded bound always leaves out half of the miss, however many limits there are.
        if error_type == "far":
            return subjects_for_pairs(_size(limit, rate, miss / 2, power, pair_bound)[0])
        return _size(limit, rate, miss / 2, power, subject_bound)[0]

    trials, errors = _size(limit, expected, miss / limits, power, exact_bound)
    with_no_error, _ = _size(limit, None, miss / limits, power, exact_bound)
    return Need(error_type, limit, expected, trials, errors, subjects(expected), with_no_error, subjects(None))


def _plan(call: Call) -> Plan:
    options, limits = call.options, call.options.limits
    given = {"far": options.expected_far, "frr": options.expected_frr}
    expected = {error_type: rate for error_type, rate in given.items() if rate is not None}
    if not limits or not expected.keys() <= limits.keys():
        raise InputError(Text("Give --max-far, --max-frr or both. An expected rate needs its limit."))
    # Both limits must pass, so each needs the square root of the power.
    power, miss = options.power ** (1 / max(len(expected), 1)), 1 - options.confidence
    needs = [_need(name, limit, expected.get(name), power, miss, len(limits)) for name, limit in limits.items()]
    trials = {need.rate: need.trials for need in needs}
    return Plan(
        impostor_trials=trials.get("far"),
        genuine_trials=trials.get("frr"),
        subjects=max(need.subjects for need in needs),
        power=options.power if expected else None,
        needs=needs,
        **call.common([]),
    )
