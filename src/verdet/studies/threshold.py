"""Which threshold do I ship?"""

from __future__ import annotations

from pathlib import PurePath
from typing import Any, cast

from msgspec.structs import replace

from verdet import progress
from verdet.analysis.attempts import AttemptSummary, summarize_attempts, time_to_accept
from verdet.analysis.distractors import Distractors, measure_distractors
from verdet.analysis.fixed import groups_at, measure_fixed
from verdet.analysis.fusion import Fusion, summarize_fusion
from verdet.analysis.groups import Group
from verdet.analysis.scored import InMemory, ScoredTrials, TrialCounts
from verdet.analysis.summary import general_findings
from verdet.analysis.thresholds.advice import Advice
from verdet.analysis.thresholds.guards import Leak
from verdet.analysis.thresholds.picking import (
    Picked,
    Status,
    advise,
    fixed_thresholds,
    merit,
    pick_thresholds,
    with_other_rules,
)
from verdet.analysis.thresholds.verdicts import (
    EXIT_STATUS,
    Doubt,
    Reason,
    Requirement,
    Standard,
    Verdict,
    doubt_about,
    refuse_reversed,
    untried_attacks,
)
from verdet.findings.leaks.scores import choose_witnesses
from verdet.io.files import POLICY, check_writable
from verdet.io.formats import is_path
from verdet.messages import InputError, Text, Wording
from verdet.options import Choosing, Deciding, Limits
from verdet.policy import Policy
from verdet.policy.policy import FORMAT_VERSION, Earlier, Labelling, Origin, Scenarios
from verdet.results.result import Record, Result, Run
from verdet.studies.check import Check, ScenarioPoints, checked
from verdet.studies.shared.call import Call
from verdet.studies.shared.prepare import load_data, load_other, load_policy, no_threshold_in_log, prepare
from verdet.uncertainty import Point


class Range(Record, frozen=True):
    low: float | None
    high: float | None


class RuleOption(Record, frozen=True):
    """One value of ``min_matches`` that was tried."""

    min_matches: int
    status: Status
    threshold: float | None
    dev: Point | None
    median_frames: float | None
    p95_frames: float | None
    chosen: bool


class Choice(Result, frozen=True):
    status: Status
    rule: str
    threshold: float | None
    range: Range
    limits: dict[str, float]
    basis: str
    pick: str
    trials: TrialCounts
    dev: Point | None
    verdict: Verdict | None
    reason: Reason | None
    test: Point | None
    scenarios: list[ScenarioPoints]
    advice: Advice
    assumption: Doubt | None = None
    """Why the dev bounds rest on independent trials, if nothing shows that they are."""
    one_threshold: Point | None = None
    """With scenarios: a single threshold for all of them, at the same risk."""
    requirements: list[Requirement] | None = None
    not_checked: list[Leak] | None = None
    groups: list[Group] | None = None
    rules: list[RuleOption] | None = None
    attempts: AttemptSummary | None = None
    fusion: Fusion | None = None
    distractors: Distractors | None = None

    @property
    def policy(self) -> Policy | None:
        """What to ship; ``None`` if the limits are infeasible."""
        return vars(self).get("_policy")

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict or self.status]


def choose_threshold(
    dev: Any = None,
    *,
    test: Any = None,
    test_key: Any = None,
    test_samples: Any = None,
    save: Any = None,
    policy: Any = None,
    allow_shared_subjects: bool = False,
    **options: Any,
) -> Choice:
    """The threshold whose upper bounds on dev data meet ``max_far`` and ``max_frr``.

    ``status`` is ``found``, ``unproven`` (only the observed rates meet the limits) or ``infeasible``.
    With ``test`` there is a verdict too. ``policy`` lends its steps; ``save`` writes the new policy, unless
    it fails its test.

    >>> dev = {"score": [0.9] * 100 + [0.1] * 400, "label": [1] * 100 + [0] * 400}
    >>> choice = choose_threshold(dev, max_far=0.01, max_frr=0.05)
    >>> choice.status, choice.threshold, choice.policy.decide(0.7)
    ('found', 0.5, True)
    """
    with Call(
        "choose_threshold",
        options,
        dev,
        test=test,
        test_key=test_key,
        test_samples=test_samples,
        save=save,
        policy=policy,
        allow_shared_subjects=allow_shared_subjects,
    ) as call:
        limits, choosing = call.take(Limits).rates, call.take(Choosing)
        if not limits and choosing.pick not in ("eer", "cost"):
            raise InputError(
                Text("Give --max-far, --max-frr or both; or --pick eer or --pick cost, which need no limit.")
            )
        if save is not None:
            check_writable(save, POLICY, [path for path in (dev, test, policy) if is_path(path)])
        lender = load_policy(call, policy)
        data, deciding = load_data(call, dev, lender)
        scored = prepare(call, data, deciding, lender, [limits["far"]] if "far" in limits else [])
        if scored.is_decision_log:
            raise no_threshold_in_log()
        choice, scored = scored.settled(lambda: _choose(call, scored, deciding, limits, choosing, lender))
        if test is not None and choice.policy is not None:
            new = choice.policy
            tested = prepare(call, load_other(call, test, new, test_key, test_samples), Deciding(), new)
            standard = Standard(limits, new.fixed, new, scored, allow_shared_subjects)
            choice = _with_verdict(call, choice, checked(call, tested, standard, dev_is_measured=True))
        if save is not None and choice.policy is not None and choice.verdict != "fail":
            check_writable(save, POLICY, [source.name for source in call.sources])
            choice.policy.save(save)
        return choice


def _with_verdict(call: Call, choice: Choice, checked: Check) -> Choice:
    assert choice.policy is not None
    result = replace(
        choice,
        verdict=checked.verdict,
        reason=checked.reason,
        test=checked.test,
        scenarios=[
            replace(own, test=other.test) for own, other in zip(choice.scenarios, checked.scenarios, strict=True)
        ],
        advice=Advice()
        if checked.verdict == "pass"
        else replace(choice.advice, more_data=checked.more_data, test_trials=None, test_subjects=None),
        requirements=checked.requirements,
        not_checked=checked.not_checked,
        groups=checked.groups,
        attempts=checked.attempts,
        **call.common(
            [
                *checked.findings,
                *(finding.of(Text("Dev data")) for finding in choice.findings if finding not in checked.findings),
            ]
        ),
    )
    vars(result).update(vars(choice), _context=checked.context, _policy=replace(choice.policy, verdict=checked.verdict))
    return result


def _rule_option(picked: Picked, chosen: bool) -> RuleOption:
    scored = picked.gauge.scored
    assert isinstance(scored, InMemory) and scored.steps.attempts is not None
    matches = scored.steps.attempts.min_matches
    if picked.status == "infeasible":
        return RuleOption(matches, picked.status, None, None, None, None, False)
    point = picked.mix.overall(picked.thresholds)
    delay = None if point.threshold is None else time_to_accept(scored, point.threshold)[0].frames
    return RuleOption(
        matches,
        picked.status,
        point.threshold,
        point,
        delay.median if delay else None,
        delay.p95 if delay else None,
        chosen,
    )


def _policy(scored: ScoredTrials, choice: Choice, fixed: float | Scenarios, run: Run, lender: Policy | None) -> Policy:
    columns, steps = run.columns, scored.steps
    subjects = {columns.get(role) for role in ("subject", "reference_subject", "probe_subject", "reference", "probe")}
    keyed = [
        *(fixed.columns if isinstance(fixed, Scenarios) else ()),
        *([steps.normalize.column] if steps.normalize else ()),
    ]
    if private := subjects.intersection(keyed):
        raise InputError(
            Text("A policy holds no ids, so it cannot have a setting for each {column:q}.", column=private.pop())
        )
    assert choice.dev is not None and choice.status != "infeasible"
    attack = list(map(str, scored.raw.options.attack)) if isinstance(scored, InMemory) else []
    earlier = []
    if lender is not None:
        earlier = [*(lender.origin.earlier or ()), Earlier(lender.origin.digest, lender.origin.witnesses or [])]
    origin = Origin(
        version=run.version,
        time=run.time,
        inputs={PurePath(source.name).name: source.sha256 for source in run.inputs[:100]},
        digest=scored.digest,
        notes=run.notes,
        terms=cast(Any, Wording.current().terms),
        basis=cast(Any, choice.basis),
        pick=choice.pick,
        confidence=run.confidence,
        labels=Labelling(columns.get("label"), columns.get("positive", []), columns.get("negative", []), attack),
        dev=choice.dev,
        witnesses=[choose_witnesses(scores, scored.raw_rule) for scores in scored.raw_classes],
        earlier=earlier,
    )
    return Policy(
        format="verdet-policy",
        format_version=FORMAT_VERSION,
        status=choice.status,
        rule=cast(Any, choice.rule),
        threshold=choice.threshold,
        scenarios=fixed if isinstance(fixed, Scenarios) else None,
        limits=cast(Any, choice.limits),
        steps=steps,
        origin=origin,
        metric=scored.data.metric,
        reading=replace(scored.data.reading(), independent=scored.independent),
        verdict=None,
    )


def _choose(
    call: Call,
    scored: ScoredTrials,
    deciding: Deciding,
    limits: dict[str, float],
    choosing: Choosing,
    lender: Policy | None,
) -> tuple[Choice, ScoredTrials]:
    progress.report(Text("Searching thresholds"))
    candidates = with_other_rules(scored, deciding)
    tried = [pick_thresholds(call, candidate, limits, choosing, len(candidates)) for candidate in candidates]
    picked = min(tried, key=merit) if len(tried) > 1 else tried[0]
    gauge, search, mix = picked.gauge, picked.search, picked.mix
    scored = gauge.scored
    fixed = None if picked.status == "infeasible" else fixed_thresholds(picked, call, choosing)
    dev, single, each, groups = None, None, dict[str, Point](), list[Group]()
    ends: list[Any] = [None, None]
    if fixed is not None:
        refuse_reversed(gauge, mix, fixed)
        measured = measure_fixed(gauge, fixed, mix)
        dev, each, groups = measured.overall, measured.each, groups_at(gauge, fixed)
    if picked.ends is not None and not choosing.threshold_by:
        ends = sorted(picked.thresholds_at([end] * len(mix.gauges))[0] for end in picked.ends)
    if fixed is not None and choosing.threshold_by and limits.keys() - {"frr"}:
        proven = picked.status == "found" and choosing.basis == "bounds"
        level = search.one_for_all(search.risk(picked.levels, proven), proven)
        single = mix.overall(picked.one_threshold_at(level))
    scenarios = [
        ScenarioPoints(name, each[name].threshold if each else None, each.get(name), None, genuine, impostor)
        for name, genuine, impostor in zip(mix.gauges, mix.shares["frr"], mix.shares["far"], strict=True)
        if choosing.threshold_by or search.common
    ]
    threshold = None if fixed is None or choosing.threshold_by else picked.thresholds[0]
    auc = scored.curve.auc() if scored.evidence.tail is None else None
    findings = list(general_findings(gauge, auc, [dev] if dev else []))
    findings += untried_attacks(mix) if "attack" in limits else []
    outside = measure_distractors(gauge, [dev] if dev else [], findings)
    common = call.common(findings)
    choice = Choice(
        picked.status,
        scored.rule.symbol,
        threshold,
        Range(*ends),
        limits,
        choosing.basis,
        choosing.pick,
        scored.counts(),
        dev,
        None,
        None,
        None,
        scenarios,
        advise(picked, limits, choosing),
        doubt_about(gauge),
        single,
        distractors=outside,
        groups=groups or None,
        rules=[_rule_option(option, option is picked) for option in tried] if len(tried) > 1 else None,
        fusion=summarize_fusion(gauge, [("far", limits["far"])] if "far" in limits else []),
        **common,
    )
    policy = None if fixed is None else _policy(scored, choice, fixed, common["run"], lender)
    if policy is not None and isinstance(scored, InMemory):
        choice = replace(
            choice,
            attempts=summarize_attempts(
                scored, [policy.thresholds_for(scored.trials.table)] if scored.attempts else []
            ),
        )
    vars(choice)["_policy"] = policy
    call.attach(
        choice,
        curves={Text("dev"): gauge.estimator},
        thresholds={} if threshold is None else {Text("dev"): threshold},
        groups={name: part.estimator for name, part in mix.gauges.items() if choosing.threshold_by},
    )
    return choice, scored
