"""Does it meet the requirement?"""

from __future__ import annotations

from typing import Any

from verdet import progress
from verdet.messages import InputError, Text, Wording
from verdet.options import Limits
from verdet.options.values import parse_number
from verdet.policy import Policy
from verdet.policy.fitting import needs_fitting
from verdet.policy.policy import Scenarios
from verdet.studies.advice import MoreData, data_to_settle_verdict
from verdet.studies.call import Call
from verdet.studies.groups import Group
from verdet.studies.guards import changed_notes, guard
from verdet.studies.measure import Gauge, general_findings, with_hter
from verdet.studies.mix import Mix
from verdet.studies.outside import Distractors, measure_distractors
from verdet.studies.population import DECISION_THRESHOLD, Held, Population, TrialCounts
from verdet.studies.prepare import (
    contradiction,
    load_data,
    load_other,
    load_policy,
    no_threshold_in_log,
    one_rule,
    prepare,
    replay,
)
from verdet.studies.result import Record, Result
from verdet.studies.scenarios import measure_fixed
from verdet.studies.verdicts import (
    EXIT_STATUS,
    Requirement,
    Verdict,
    judge_limits,
    limits_with,
    no_fixed_threshold,
    overall_verdict,
    require_classes,
)
from verdet.studies.video import AttemptSummary, summarize_attempts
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
    rule: str
    threshold: float | None
    limits: dict[str, float]
    trials: TrialCounts
    test: Point
    dev: Point | None
    scenarios: list[ScenarioPoints]
    requirements: list[Requirement]
    not_checked: list[str]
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
    ``inconclusive``. Give ``dev``, the data that chose the threshold, to have leaks ruled out.

    >>> test = {"score": [0.9] * 100 + [0.1] * 400, "label": [1] * 100 + [0] * 400}
    >>> check(test, threshold=0.5, max_far=0.01, max_frr=0.05).verdict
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
        developed = (
            None
            if dev is None
            else prepare(call, load_other(call, dev, policy, dev_key, dev_samples), deciding, policy)
        )
        if needs_fitting(deciding):
            if not isinstance(developed, Held) or not isinstance(data, Trials):
                raise InputError(Text("This step is fitted on dev data: give --dev, or a --policy that holds it."))
            population: Population = replay(data, developed.steps, list(data.scores.values()))
        else:
            population = prepare(call, data, deciding, policy, (), [] if threshold is None else [threshold])
        fixed = (policy.scenarios or policy.threshold) if policy else DECISION_THRESHOLD if is_log else threshold
        assert fixed is not None
        return judge(call, population, developed, fixed, limits, policy, allow_shared_subjects)


def judge(
    call: Call,
    test: Population,
    dev: Population | None,
    fixed: float | Scenarios,
    limits: dict[str, float],
    policy: Policy | None,
    allow_shared_subjects: bool,
    dev_is_measured: bool = False,
) -> Check:
    leak_findings, not_checked = guard(test, dev, policy, allow_shared_subjects)
    detection, dev_point, dev_each = (
        Wording.current().terms == "detection",
        policy.origin.dev if policy else None,
        dict[str, Point](),
    )
    if dev is not None and not dev_is_measured:
        dev_point, dev_each = dev.settled(lambda: measure_fixed(Gauge(dev, call.reporting, None, detection), fixed)[:2])

    def study() -> Check:
        progress.report(Text("Working out intervals"))
        gauge = Gauge(test, call.reporting, None, detection)
        require_classes(gauge, limits)
        overall, each, groups, mix = measure_fixed(gauge, fixed)
        scenarios, threshold = [], (policy.threshold if policy else None) if isinstance(fixed, Scenarios) else fixed
        if mix is not None:
            for (name, part), genuine, impostor in zip(
                mix.gauges.items(), mix.shares["frr"], mix.shares["far"], strict=True
            ):
                require_classes(part, limits, name)
                scenarios.append(
                    ScenarioPoints(name, each[name].threshold, dev_each.get(name), each[name], genuine, impostor)
                )
        one_by_one = each if isinstance(fixed, Scenarios) and fixed.budget == "each" else {}
        requirements = list(judge_limits(overall, one_by_one, limits))
        auc = test.curve.auc() if test.evidence.tail is None else None
        findings = [*leak_findings, *changed_notes(call, policy), *general_findings(gauge, auc, [overall])]
        attempts = None
        if isinstance(test, Held) and test.attempts is not None:
            attempts = summarize_attempts(test, [policy.thresholds_for(test.trials.table) if policy else threshold])
        result = Check(
            overall_verdict(requirements),
            test.rule.symbol,
            None if test.is_decision_log else threshold,
            limits,
            test.counts(),
            with_hter(overall),
            dev_point,
            scenarios,
            requirements,
            not_checked,
            data_to_settle_verdict(
                mix or Mix.of({"": gauge}, None, None),
                list(fixed.thresholds.values()) if isinstance(fixed, Scenarios) else [fixed],
                requirements,
            )
            or None,
            groups or None,
            attempts,
            measure_distractors(gauge, [overall], findings),
            **call.common(findings),
        )
        curves = {Text("test"): gauge.estimator} | ({Text("dev"): Gauge(dev, call.reporting).estimator} if dev else {})
        call.attach(
            result,
            curves={} if test.is_decision_log else curves,
            thresholds={} if threshold is None else dict.fromkeys(curves, threshold),
            groups={name: part.estimator for name, part in mix.gauges.items()} if mix else {},
        )
        return result

    return test.settled(study)
