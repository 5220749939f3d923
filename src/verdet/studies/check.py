"""Does it meet the requirement?"""

from __future__ import annotations

from typing import Any

from verdet.analysis.attempts import AttemptSummary, summarize_attempts
from verdet.analysis.distractors import Distractors, measure_distractors
from verdet.analysis.fixed import groups_at, measure_fixed
from verdet.analysis.groups import Group
from verdet.analysis.scored import DECISION_THRESHOLD, InMemory, ScoredTrials, TrialCounts
from verdet.analysis.summary import Gauge, general_findings, with_hter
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
)
from verdet.messages import InputError, Text
from verdet.options import Limits
from verdet.options.values import contradiction, parse_number
from verdet.policy.fitting import needs_fitting
from verdet.results.result import Record, Result
from verdet.studies.shared.call import Call
from verdet.studies.shared.prepare import (
    fitted_on_dev,
    load_data,
    load_dev,
    load_policy,
    no_threshold_in_log,
    one_rule,
    prepare,
    replay,
)
from verdet.trials import Trials
from verdet.uncertainty import Point


class ScenarioPoints(Record, frozen=True):
    value: str
    threshold: float | None
    dev: Point | None
    test: Point | None
    traffic: float | None = None
    impostor_traffic: float | None = None


class Check(Result, frozen=True):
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
    attempts: AttemptSummary | None = None
    distractors: Distractors | None = None

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict or "pass"]


def check(
    test: Any = None,
    policy: Any = None,
    *,
    dev: Any = None,
    dev_key: Any = None,
    dev_samples: Any = None,
    threshold: float | None = None,
    allow_shared_subjects: bool = False,
    **options: Any,
) -> Check:
    """A verdict on test data, for a policy or for a ``threshold`` with ``max_far`` and ``max_frr``.

    ``pass``: every upper bound meets its limit. ``fail``: a lower bound is over its limit. Otherwise
    ``inconclusive``, as is a pass without subject ids or ``independent``. Give ``dev``, the data that chose
    the threshold, to have leaks ruled out.

    >>> test = {"score": [0.9] * 100 + [0.1] * 400, "label": [1] * 100 + [0] * 400}
    >>> check(test, threshold=0.5, max_far=0.01, max_frr=0.05, independent=True).verdict
    'pass'
    """
    with Call(
        "check",
        options,
        test,
        policy=policy,
        dev=dev,
        dev_key=dev_key,
        dev_samples=dev_samples,
        threshold=threshold,
        allow_shared_subjects=allow_shared_subjects,
    ) as call:
        policy = load_policy(call, policy)
        limits = limits_with(call.take(Limits).rates, policy)
        if not limits:
            raise InputError(Text("With no limit there is no verdict: give --max-far, --max-frr or both."))
        if threshold is not None:
            threshold = parse_number(threshold, "threshold")
            if policy is not None and threshold != policy.threshold:
                raise contradiction("threshold", threshold, policy.threshold)
        data, deciding = load_data(call, test, policy)
        one_rule(deciding)
        is_log = isinstance(data, Trials) and data.roles.decision is not None
        if is_log and threshold is not None:
            raise no_threshold_in_log()
        if policy is None and threshold is None and not is_log:
            raise no_fixed_threshold()
        developed = load_dev(call, dev, policy, deciding, dev_key, dev_samples)
        if needs_fitting(deciding):
            if not isinstance(developed, InMemory) or not isinstance(data, Trials):
                raise fitted_on_dev()
            scored: ScoredTrials = replay(data, developed.steps, list(data.scores.values()))
        else:
            scored = prepare(call, data, deciding, policy, (), [] if threshold is None else [threshold])
        fixed = policy.fixed if policy else DECISION_THRESHOLD if threshold is None else threshold
        return checked(call, scored, Standard(limits, fixed, policy, developed, allow_shared_subjects))


def checked(call: Call, test: ScoredTrials, standard: Standard, dev_is_measured: bool = False) -> Check:
    """The verdict, with the figures that stand beside it."""
    judgement = judge(call, test, standard)
    policy, dev, fixed, measured = standard.policy, standard.dev, standard.fixed, judgement.measured
    dev_point, dev_each = policy.origin.dev if policy else None, dict[str, Point]()
    if dev is not None and not dev_is_measured:
        on_dev = dev.settled(lambda: measure_fixed(Gauge.of_call(call, dev), fixed))
        dev_point, dev_each = on_dev.overall, on_dev.each
    scenarios = [
        ScenarioPoints(name, point.threshold, dev_each.get(name), point, genuine, impostor)
        for (name, point), genuine, impostor in zip(
            measured.each.items(), measured.mix.shares["frr"], measured.mix.shares["far"], strict=False
        )
    ]
    threshold = policy.threshold if policy else measured.thresholds[0]
    gauge, overall = judgement.gauge, measured.overall
    auc = test.curve.auc() if test.evidence.tail is None else None
    findings = [*judgement.findings, *general_findings(gauge, auc, [overall])]
    attempts = None
    if isinstance(test, InMemory) and test.attempts is not None:
        attempts = summarize_attempts(test, [policy.thresholds_for(test.trials.table) if policy else threshold])
    result = Check(
        judgement.verdict,
        judgement.reason,
        test.rule.symbol,
        None if test.is_decision_log else threshold,
        standard.limits,
        test.counts(),
        with_hter(overall),
        dev_point,
        scenarios,
        judgement.requirements,
        judgement.not_checked,
        data_to_settle_verdict(judgement) or None,
        test.settled(lambda: groups_at(Gauge.of_call(call, test), fixed)) or None,
        attempts,
        measure_distractors(gauge, [overall], findings),
        **call.common(findings),
    )
    curves = {Text("test"): gauge.estimator} | ({Text("dev"): Gauge(dev, call.reporting).estimator} if dev else {})
    call.attach(
        result,
        curves={} if test.is_decision_log else curves,
        thresholds={} if threshold is None else dict.fromkeys(curves, threshold),
        groups={name: measured.mix.gauges[name].estimator for name in measured.each},
    )
    return result
