"""Does it meet the requirement?"""

from __future__ import annotations

from typing import Any, Unpack

from verdet.analysis.attempts import AttemptSummary, summarize_attempts
from verdet.analysis.detection.review import Review
from verdet.analysis.distractors import Distractors, measure_distractors
from verdet.analysis.fixed import groups_at, measure_fixed
from verdet.analysis.points import with_hter
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.streamed import exactly
from verdet.analysis.summary import Group
from verdet.analysis.thresholds.advice import MoreData, data_to_settle_verdict
from verdet.analysis.thresholds.guards import Leak
from verdet.analysis.thresholds.verdicts import (
    EXIT_STATUS,
    Reason,
    Requirement,
    Standard,
    Verdict,
    judge,
    limits_with,
    no_fixed_threshold,
    no_limit,
)
from verdet.keywords.kinds import Array, Policy, TrialsLike
from verdet.keywords.studies import CheckOptions
from verdet.messages import InputError, Text
from verdet.options.signatures import lists_options
from verdet.options.values import contradiction
from verdet.policy import Steps
from verdet.results.records import Record, TrialCounts
from verdet.results.result import PlainResult
from verdet.studies.shared.call import Call, Drawn, marks_of
from verdet.studies.shared.prepare import load_data, load_dev, load_policy, prepare, replayed_from
from verdet.uncertainty import Point


class ScenarioPoints(Record, frozen=True):
    value: str
    threshold: float | None
    dev: Point | None
    test: Point | None
    traffic: float | None = None
    impostor_traffic: float | None = None


class Check(PlainResult, frozen=True):
    """What ``check`` gives: the verdict, and the figures that stand beside it."""

    verdict: Verdict | None
    reason: Reason | None
    rule: str
    threshold: float | None
    limits: dict[str, float]
    trials: TrialCounts
    test: Point
    dev: Point | None
    scenarios: list[ScenarioPoints]
    requirements: list[Requirement]
    not_checked: list[Leak]
    """Leaks that could not be ruled out: ``same-data``, ``shared-trials`` or ``shared-subjects``."""
    more_data: list[MoreData] | None = None
    groups: list[Group] | None = None
    steps: Steps | None = None
    attempts: AttemptSummary | None = None
    distractors: Distractors | None = None
    review: Review | None = None

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict or "pass"]

    @property
    def main_point(self) -> Point:
        return self.test


@lists_options(CheckOptions)
def check(test: TrialsLike | Array | None = None, policy: Policy = None, **options: Unpack[CheckOptions]) -> Check:
    """A verdict on test data, for a policy or for a ``threshold`` with ``max_far`` and ``max_frr``.

    ``pass``: every upper bound meets its limit. ``fail``: a lower bound is over its limit. Otherwise
    ``inconclusive``, as is a pass where it is not known who was tested. Give ``dev``, the data that chose the
    threshold, to have leaks ruled out.

    Parameters
    ----------
    test : path, table, Trials or Curve
        Data that had no part in the choice of the threshold.
    policy : Policy, path or Choice
        The policy to judge.
    **options

    Returns
    -------
    Check

    References
    ----------
    A. J. Mansfield and J. L. Wayman, "Best practices in testing and reporting performance of biometric devices",
    NPL Report CMSC 14/02 (2002).

    Examples
    --------
    >>> test = {"score": [0.9] * 100 + [0.1] * 400, "label": [1] * 100 + [0] * 400}
    >>> check(test, threshold=0.5, max_far=0.01, max_frr=0.05, independent=True).verdict
    'pass'
    """
    return Call("check", CheckOptions, options, test, policy=policy).run(lambda call: _check(call, test, policy))


def _check(call: Call, source: Any, given_policy: Any) -> Check:
    policy, threshold = load_policy(call, given_policy), call.options.threshold
    if not (limits := limits_with(call.options.limits, policy)):
        raise no_limit()
    if threshold is not None and policy is not None and threshold != policy.threshold:
        raise contradiction("threshold", threshold, policy.threshold)
    data, steps = load_data(call, source, policy)
    dev = load_dev(call, policy, steps)
    if not Steps.need_fitting(steps):
        test = prepare(call, data, steps, policy, (), [] if threshold is None else [threshold])
    elif dev is not None:
        test = replayed_from(call, data, dev.steps)
    else:
        raise InputError(Text("This step is fitted on dev data: give --dev, or a --policy that holds it."))
    fixed = policy.fixed if policy else test.fixed_threshold(threshold)
    if fixed is None:
        raise no_fixed_threshold()
    allowed = call.options.allow_shared_subjects
    result = checked(
        call, test, Standard.of(limits, policy, dev, allowed) if policy else Standard(limits, fixed, None, dev, allowed)
    )
    call.save_scores(test)
    return result


def checked(call: Call, test: ScoredTrials, standard: Standard, *, dev_is_measured: bool = False) -> Check:
    """The verdict, with the figures that stand beside it."""
    measured = [test] if standard.dev is None else [test, standard.dev]
    return exactly(lambda: _measure(call, test, standard, dev_is_measured), measured)


def _measure(call: Call, test: ScoredTrials, standard: Standard, dev_is_measured: bool) -> Check:
    judgement = judge(test, standard)
    policy, dev, fixed, measured = standard.policy, standard.dev, standard.fixed, judgement.measured
    dev_point, dev_each = policy.origin.dev if policy else None, dict[str, Point]()
    if dev is not None and not dev_is_measured:
        on_dev = measure_fixed(dev, fixed)
        dev_point, dev_each = on_dev.overall, on_dev.each
    shares = measured.traffic.by_class()
    scenarios = [
        ScenarioPoints(
            name, point.threshold, dev_each.get(name), point, shares["genuine"][name], shares["impostor"][name]
        )
        for name, point in measured.each.items()
    ]
    overall = measured.overall
    threshold = policy.threshold if policy else overall.threshold
    findings = [*judgement.findings, *test.findings(test.exact_auc(), [overall])]
    marks = [] if threshold is None else [threshold]
    drawn = [Drawn("test", test, marks), *([] if dev is None else [Drawn("dev", dev, marks)])]
    drawn += [Drawn(name, measured.traffic.scenarios[name], marks_of(own), True) for name, own in measured.each.items()]
    return Check(
        verdict=judgement.verdict,
        reason=judgement.reason,
        rule=test.rule.symbol,
        threshold=threshold,
        limits=standard.limits,
        trials=test.counts(),
        test=with_hter(overall),
        dev=dev_point,
        scenarios=scenarios,
        requirements=judgement.requirements,
        not_checked=judgement.not_checked,
        more_data=data_to_settle_verdict(judgement) or None,
        groups=groups_at(test, fixed) or None,
        steps=test.steps_taken,
        attempts=summarize_attempts(test, [policy or measured.thresholds[0]]),
        distractors=measure_distractors(test, [overall], findings),
        review=judgement.review,
        **call.common(findings, drawn),
    )
