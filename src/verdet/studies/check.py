"""Does it meet the requirement?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from verdet import progress
from verdet.findings import leaks, rates
from verdet.messages import Finding, InputError, Text, Wording
from verdet.options import Limits
from verdet.options.values import parse_number
from verdet.policy import Policy
from verdet.policy.fitting import needs_fitting
from verdet.policy.policy import Scenarios
from verdet.studies.advice import SIDES, MoreData, more_data
from verdet.studies.call import Call
from verdet.studies.evaluate import general_findings
from verdet.studies.groups import Group
from verdet.studies.measure import DECISION_THRESHOLD, Gauge, Mix, empty_class, with_hter
from verdet.studies.outside import Distractors, measure_distractors
from verdet.studies.population import Held, Population, TrialCounts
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
from verdet.studies.video import AttemptSummary, summarize_attempts
from verdet.trials import Trials
from verdet.uncertainty import Point, Rate

Verdict = Literal["pass", "fail", "inconclusive"]
EXIT_STATUS = {"found": 0, "pass": 0, "infeasible": 3, "fail": 3, "unproven": 4, "inconclusive": 4}


class Requirement(Record, frozen=True):
    """One limit, on the overall rate or on that of a scenario or attack type."""

    rate: str
    of: str | None
    limit: float
    measured: Rate
    verdict: Verdict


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
            raise InputError(
                Text("A verdict needs a threshold that was fixed beforehand: give --policy or --threshold.")
            )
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


def limits_with(given: dict[str, float], policy: Policy | None) -> dict[str, float]:
    stored: dict[str, float] = dict(policy.limits.items()) if policy else {}
    for name, limit in given.items():
        if stored.get(name, limit) != limit:
            raise contradiction("max_attack_rate" if name == "attack" else f"max_{name}", limit, stored[name])
    return stored | given


def require_classes(gauge: Gauge, limits: dict[str, float], scenario: str | None = None) -> None:
    for side in SIDES:
        if side in limits and not gauge.estimator.total(side):
            if scenario is not None:
                raise empty_class(scenario, side)
            kind = Text("{impostor}") if side == "far" else Text("{genuine}")
            raise InputError(
                Text(
                    "{file} has no {kind} trials, so {rate} is unknown.",
                    file=gauge.population.name,
                    kind=kind,
                    rate=rates.rate_name(side),
                )
            )
    if "attack" in limits and scenario is None and not gauge.attacks:
        raise InputError(
            Text(
                "A limit on attacks needs attacks in {file}: give --attack or --attack-type.",
                file=gauge.population.name,
            )
        )


def _requirement(rate: str, of: str | None, limit: float, measured: Rate) -> Requirement:
    proved = measured.at_most is not None and measured.at_most <= limit
    verdict: Verdict = "pass" if proved else "fail" if (measured.at_least or 0) > limit else "inconclusive"
    return Requirement(rate, of, limit, measured, verdict)


def judge_limits(overall: Point, each: dict[str, Point], limits: dict[str, float]) -> Iterator[Requirement]:
    """``each`` holds the scenarios that must meet the FAR limit one by one."""
    for side in (side for side in SIDES if side in limits):
        yield _requirement(side, None, limits[side], getattr(overall, side))
        if side == "far":
            yield from (_requirement(side, name, limits[side], point.far) for name, point in each.items())
    if "attack" in limits and overall.attacks is not None:
        kinds: list[tuple[str | None, Rate]] = [(kind.value, kind.rate) for kind in overall.attack_types or ()]
        yield from (
            _requirement("attack", name, limits["attack"], rate) for name, rate in kinds or [(None, overall.attacks)]
        )


def overall_verdict(requirements: Sequence[Requirement]) -> Verdict | None:
    order: tuple[Verdict, ...] = "fail", "inconclusive", "pass"
    return min((requirement.verdict for requirement in requirements), key=order.index, default=None)


def _named_subjects(population: Population) -> Any:
    names = population.subject_names()
    if names is not None and isinstance(population, Held) and population.raw.subjects is not None:
        return names.gather(population.raw.subjects.present())
    return names


def guard(
    test: Population, dev: Population | None, policy: Policy | None, allowed: bool
) -> tuple[list[Finding], list[str]]:
    """Refuse test data that had a hand in the threshold. Returns the warnings, and what could not be checked."""
    progress.report(Text("Checking for leaks"))
    size = test.curve.genuine.total + test.curve.impostor.total
    digest, stored = test.digest(), policy.origin.digest if policy else None
    leaks.refuse_same_digest(stored, digest, size)
    if dev is None:
        return [], ["same-data"] * (stored is None) + ["shared-trials", "shared-subjects"]
    findings, unchecked = [], []
    dev_digest = dev.digest()
    leaks.refuse_same_digest(dev_digest, digest, size)
    if stored is not None and dev_digest != stored:
        message = Text("{file} is not the data that this policy was chosen on.", file=dev.name)
        findings.append(
            Finding(
                "same-data", "warning", message, Text("Leaks were looked for against it alone. Give the real dev data.")
            )
        )
        unchecked = ["shared-trials", "shared-subjects"]
    names = _named_subjects(dev), _named_subjects(test)
    named = names[0] is not None and names[1] is not None
    if not test.is_decision_log:
        findings += leaks.same_scores(list(zip(dev.raw_scores(), test.raw_scores(), strict=False)))
    if isinstance(dev, Held) and isinstance(test, Held):
        # Trials of different people are different trials, whatever their samples are called.
        if not named or names[1].is_in(names[0].implode()).any():
            leaks.refuse_shared_trials(dev.raw, test.raw)
        if not named:
            findings += leaks.shared_samples(dev.raw, test.raw, allowed=allowed)
        allowed = allowed or (test.raw.subjects is not None and test.raw.subjects.second is None)
    elif not named or allowed:
        unchecked.append("shared-trials")
    if named:
        findings += leaks.shared_subjects(*names, allowed=allowed)
    else:
        unchecked.append("shared-subjects")
    return findings, sorted(set(unchecked), reverse=True)


def _changed_notes(call: Call, policy: Policy | None) -> Iterator[Finding]:
    for key in ("model", "hardware"):
        then, now = policy.origin.notes.get(key) if policy else None, call.reporting.notes.get(key)
        if then is not None and now is not None and then != now:
            yield Finding(
                "changed-system",
                "warning",
                Text(
                    "The policy was chosen with {key} {then:q}, but these scores are from {now:q}.",
                    key=key,
                    then=then,
                    now=now,
                ),
                Text(
                    "A threshold belongs to one fixed model and device. Choose it again, or see the drift with verdet "
                    "compare."
                ),
                details={"note": key, "policy": then, "test": now},
            )


def _settling(mix: Mix, thresholds: Sequence[float], requirements: Sequence[Requirement]) -> list[MoreData]:
    """For each open question about FAR or FRR, the hardest case."""
    needs = []
    for side in SIDES:
        open_ = [
            r for r in requirements if r.rate == side and r.verdict == "inconclusive" and r.measured.value is not None
        ]
        estimators = {
            name: (gauge.estimator, t) for (name, gauge), t in zip(mix.gauges.items(), thresholds, strict=True)
        }
        parts = {
            name: (e.bounds, e.bounds.spread(side, e.curve.cut_at_threshold(t)), e.bounds.one_sided)
            for name, (e, t) in estimators.items()
            if open_
        }
        whole = [
            (b, spread, tail / len(parts), share)
            for (b, spread, tail), share in zip(parts.values(), mix.shares[side], strict=False)
        ]
        total = sum(estimator.total(side) for estimator, _ in estimators.values())
        found = [more_data(whole if r.of is None else [(*parts[r.of], 1.0)], side, r.limit, total) for r in open_]
        needs += sorted(found, key=lambda need: need.factor or math.inf)[-1:]
    return needs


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
        findings = [*leak_findings, *_changed_notes(call, policy), *general_findings(gauge, auc, [overall])]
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
            _settling(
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
