"""Which threshold do I ship?"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from verdet import progress
from verdet.files import check_writable
from verdet.findings import leaks
from verdet.messages import Finding, InputError, Text, Wording
from verdet.options import Choosing, Deciding, Limits
from verdet.policy import Policy
from verdet.policy.policy import FORMAT_VERSION, Labelling, Origin, Scenarios
from verdet.studies import advice as advising
from verdet.studies import groups as grouping
from verdet.studies.advice import Advice
from verdet.studies.call import Call
from verdet.studies.check import EXIT_STATUS, Check, Requirement, ScenarioPoints, Verdict, judge, require_classes
from verdet.studies.evaluate import general_findings
from verdet.studies.field import cheapest_level
from verdet.studies.fusion import Fusion, summarize_fusion
from verdet.studies.groups import Group
from verdet.studies.measure import Gauge, Mix
from verdet.studies.outside import Distractors, measure_distractors
from verdet.studies.population import Held, Population, TrialCounts
from verdet.studies.prepare import load_data, load_other, load_policy, no_threshold_in_log, prepare
from verdet.studies.result import Record, Result, Run
from verdet.studies.scenarios import measure_fixed
from verdet.studies.search import Chain, Search
from verdet.studies.video import AttemptSummary, summarize_attempts, time_to_accept
from verdet.trials.formats import is_path
from verdet.uncertainty import Point

Status = Literal["found", "unproven", "infeasible"]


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
    test: Point | None
    scenarios: list[ScenarioPoints]
    advice: Advice
    one_threshold: Point | None = None
    """With scenarios: a single threshold for all of them, at the same risk."""
    requirements: list[Requirement] | None = None
    not_checked: list[str] | None = None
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


@dataclass
class _Picked:
    gauge: Gauge
    mix: Mix
    search: Search
    status: Status
    levels: list[float]
    ends: tuple[float, float] | None = None

    def thresholds_at(self, levels: Sequence[float]) -> list[float]:
        if self.search.common:
            return [self.gauge.estimator.curve.threshold(self.gauge.estimator.curve.cut_at(levels[0]))] * len(levels)
        return [scenario.threshold(level) for scenario, level in zip(self.search.scenarios, levels, strict=True)]

    @property
    def thresholds(self) -> list[float]:
        return self.thresholds_at(self.levels)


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
    With ``test`` there is a verdict too. ``policy`` lends its steps; ``save`` writes the new policy.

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
            check_writable(save, [path for path in (dev, test, policy) if is_path(path)])
        lender = load_policy(call, policy)
        data, deciding = load_data(call, dev, lender)
        population = prepare(call, data, deciding, lender, [limits["far"]] if "far" in limits else [])
        if population.is_decision_log:
            raise no_threshold_in_log()
        choice, population = population.settled(lambda: _choose(call, population, deciding, limits, choosing))
        if test is not None and choice.policy is not None:
            new = choice.policy
            tested = prepare(call, load_other(call, test, new, test_key, test_samples), Deciding(), new)
            if lender is not None and lender.origin.digest == tested.digest():
                raise leaks.refusal(Text("The test data is what the steps of --policy were fitted on."))
            fixed = new.scenarios or new.threshold
            assert fixed is not None
            choice = _with_verdict(
                call,
                choice,
                judge(call, tested, population, fixed, limits, new, allow_shared_subjects, dev_is_measured=True),
            )
        if save is not None and choice.policy is not None:
            check_writable(save, [source.name for source in call.sources])
            choice.policy.save(save)
        return choice


def _of_dev(finding: Finding) -> Finding:
    return replace(finding, message=Text("{name}: {reason}", name=Text("Dev data"), reason=finding.message))


def _with_verdict(call: Call, choice: Choice, checked: Check) -> Choice:
    result = replace(
        choice,
        verdict=checked.verdict,
        test=checked.test,
        scenarios=[
            replace(own, test=other.test) for own, other in zip(choice.scenarios, checked.scenarios, strict=True)
        ],
        advice=replace(choice.advice, more_data=checked.more_data, test_trials=None),
        requirements=checked.requirements,
        not_checked=checked.not_checked,
        groups=checked.groups,
        attempts=checked.attempts,
        **call.common(
            [*checked.findings, *(_of_dev(finding) for finding in choice.findings if finding not in checked.findings)]
        ),
    )
    vars(result).update(vars(choice), _context=checked.context)
    return result


def _preferred_level(gauge: Gauge, choosing: Choosing) -> float:
    curve = gauge.estimator.curve
    if choosing.costs is not None:
        return cheapest_level(gauge.estimator, choosing.costs)
    return curve.gap(curve.cut_at_eer() or (0, 0))[1]


def _pick_within(search: Search, chain: Chain, among: range, gauge: Gauge, choosing: Choosing, status: Status) -> int:
    pick, one_limit = choosing.pick, len({"frr" if name == "frr" else "risk" for name in search.limits}) == 1
    if pick == "margin" and one_limit and status == "found":
        pick = "strict" if "frr" in search.limits else "lenient"
    if pick == "margin":
        return search.widest_margin(chain, among, choosing.basis == "bounds")
    if pick in ("lenient", "strict"):
        return among[0 if pick == "lenient" else -1]
    if len(search.scenarios) > 1:
        raise InputError(Text("With scenarios and limits, --pick is margin, lenient or strict."))
    curve, levels = gauge.estimator.curve, search.scenarios[0].levels[among.start : among.stop]
    if choosing.costs is None:
        return among[min(int(levels.searchsorted(_preferred_level(gauge, choosing))), len(among) - 1)]
    points = curve.at_thresholds(curve.rule.turn(levels if curve.rule.accepts_ties else np.nextafter(levels, -np.inf)))
    return among[int((choosing.costs.weights[0] * points.frr + choosing.costs.weights[1] * points.far).argmin())]


def _pick(call: Call, population: Population, limits: dict[str, float], choosing: Choosing, ways: int) -> _Picked:
    # The search needs bounds in closed form, and the dev figures must be the ones that it used.
    reporting = (
        dataclasses.replace(call.reporting, interval="auto")
        if call.reporting.interval == "bootstrap"
        else call.reporting
    )
    gauge = Gauge(population, reporting, None, Wording.current().terms == "detection")
    columns = _scenario_columns(call, population, choosing)
    needed = limits | ({"far": 1.0, "frr": 1.0} if choosing.pick in ("eer", "cost") or columns else {})
    require_classes(gauge, needed)
    if (tail := population.evidence.tail) is not None and limits.get("far", 1) > tail:
        raise InputError(Text("With --tail, give a --max-far that is no higher than it."))
    mix = Mix.of({"": gauge}, None, None)
    if columns:
        gauges = grouping.split_gauges(gauge, columns)
        for name, part in gauges.items():
            require_classes(part, needed, name)
        mix = Mix.of(gauges, call.reporting.shares("traffic"), call.reporting.shares("impostor_traffic"))
    search = Search(mix, limits, choosing.budget == "shared", ways, common=bool(columns) and not choosing.threshold_by)
    if not limits:
        return _Picked(
            gauge,
            mix,
            search,
            "found",
            [_preferred_level(gauge if search.common else part, choosing) for part in mix.gauges.values()],
        )
    tries: list[tuple[bool, Status]] = (
        [(True, "found"), (False, "unproven")] if choosing.basis == "bounds" else [(False, "found")]
    )
    for proven, status in tries:
        chain = search.chain(proven)
        if among := search.feasible(chain, proven):
            levels = list(chain.levels(_pick_within(search, chain, among, gauge, choosing, status)))
            if search.risk(levels, False) > 1:
                continue  # Infinite scores are accepted at every threshold.
            ends = (chain.levels(among[0])[0], chain.levels(among[-1])[0]) if status == "found" else None
            return _Picked(gauge, mix, search, status, levels, ends)
    return _Picked(gauge, mix, search, "infeasible", [])


def _scenario_columns(call: Call, population: Population, choosing: Choosing) -> list[str]:
    """Those of ``--threshold-by``; else, if there is traffic to weight, the first ``--by``."""
    weighted = call.reporting.traffic is not None or call.reporting.impostor_traffic is not None
    if weighted and not choosing.threshold_by and not call.reporting.by:
        raise InputError(Text("--traffic needs scenarios: give --by or --threshold-by."))
    return [
        population.column(column, "threshold_by") for column in choosing.threshold_by or call.reporting.by[:weighted]
    ]


def _with_other_rules(population: Population, deciding: Deciding) -> list[Population]:
    if not isinstance(population, Held) or population.attempts is None:
        return [population]
    first, others = population.attempts.attempt_rule, deciding.min_matches[1:]
    rules = (replace(first, min_matches=k, window=deciding.window or k) for k in others)
    scores, frames = population.frames.score, population.attempts.frames
    return [
        population,
        *(Held(population.raw, replace(population.steps, attempts=rule), scores, frames) for rule in rules),
    ]


def _merit(picked: _Picked) -> tuple[Any, ...]:
    """Of several rules the best status wins, then the lowest FRR at the FAR limit, then the fewest frames."""
    search = picked.search
    if picked.status == "infeasible":
        return (2,)
    if "far" not in search.limits:
        far, frr = (search.weighted(side, picked.levels, False) for side in advising.SIDES)
        return picked.status != "found", far if search.limits else far + frr
    chain = search.chain(picked.status == "found" and search.risk(picked.levels, True) <= 1)
    return picked.status != "found", search.weighted("frr", chain.levels(min(chain.first_safe, chain.size - 1)), False)


def _fixed(picked: _Picked, call: Call, choosing: Choosing) -> float | Scenarios:
    if not (columns := _scenario_columns(call, picked.gauge.population, choosing)):
        return picked.thresholds[0]
    names, mix = list(picked.mix.gauges), picked.mix
    traffic = dict(zip(names, mix.shares["frr"], strict=True)) if call.reporting.traffic is not None else None
    impostors = (
        dict(zip(names, mix.shares["far"], strict=True)) if call.reporting.impostor_traffic is not None else None
    )
    return Scenarios(
        columns,
        dict(zip(names, picked.thresholds, strict=True)),
        "shared" if picked.search.common else choosing.budget,
        traffic,
        impostors,
    )


def _rule_option(picked: _Picked, chosen: bool) -> RuleOption:
    population = picked.gauge.population
    assert isinstance(population, Held) and population.steps.attempts is not None
    matches = population.steps.attempts.min_matches
    if picked.status == "infeasible":
        return RuleOption(matches, picked.status, None, None, None, None, False)
    point = picked.mix.overall(picked.thresholds)
    delay = None if point.threshold is None else time_to_accept(population, point.threshold)[0].frames
    return RuleOption(
        matches,
        picked.status,
        point.threshold,
        point,
        delay.median if delay else None,
        delay.p95 if delay else None,
        chosen,
    )


def _advise(picked: _Picked, limits: dict[str, float], choosing: Choosing) -> Advice:
    if picked.status == "found":
        return Advice(test_trials=advising.likely_test_size(picked.search, picked.levels) or None)

    def alone(side: str, limit: float) -> Point:
        """Where the observed rate just meets one limit."""
        if len(picked.mix.gauges) == 1:
            return picked.gauge.at(side, limit)
        search = Search(picked.mix, {side: limit}, choosing.budget == "shared", 1, picked.search.common)
        chain = search.chain(False)
        if not (among := search.feasible(chain, False)):
            return picked.gauge.estimator.unreachable(Text("There is no single threshold."), {side: limit})
        return picked.mix.overall(picked.thresholds_at(chain.levels(among[0 if side == "far" else -1])), {side: limit})

    far, frr = (alone(side, limits[side]) if side in limits else None for side in advising.SIDES)
    more = advising.data_to_settle(picked.search, picked.levels) if picked.levels else None
    return Advice(
        far, frr, more, advising.second_factor(alone("frr", limits["frr"] / 2), limits) if far and frr else None
    )


def _policy(population: Population, choice: Choice, fixed: float | Scenarios, run: Run, metric: Any) -> Policy:
    columns, steps = run.columns, population.steps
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
    attack = list(map(str, population.raw.options.attack)) if isinstance(population, Held) else []
    settings: Any = choice.rule, choice.limits, Wording.current().terms, choice.basis
    origin = Origin(
        run.version,
        run.time,
        {PurePath(source.name).name: source.sha256 for source in run.inputs[:100]},
        population.digest(),
        run.notes,
        settings[2],
        settings[3],
        choice.pick,
        run.confidence,
        Labelling(columns.get("label"), columns.get("positive", []), columns.get("negative", []), attack),
        choice.dev,
    )
    scenarios = fixed if isinstance(fixed, Scenarios) else None
    return Policy(
        "verdet-policy",
        FORMAT_VERSION,
        choice.status,
        settings[0],
        choice.threshold,
        scenarios,
        settings[1],
        steps,
        origin,
        metric,
    )


def _choose(
    call: Call, population: Population, deciding: Deciding, limits: dict[str, float], choosing: Choosing
) -> tuple[Choice, Population]:
    progress.report(Text("Searching thresholds"))
    candidates = _with_other_rules(population, deciding)
    tried = [_pick(call, candidate, limits, choosing, len(candidates)) for candidate in candidates]
    picked = min(tried, key=_merit) if len(tried) > 1 else tried[0]
    gauge, search, mix = picked.gauge, picked.search, picked.mix
    population = gauge.population
    fixed = None if picked.status == "infeasible" else _fixed(picked, call, choosing)
    dev, single, each, groups = None, None, dict[str, Point](), list[Group]()
    ends: list[Any] = [None, None]
    if fixed is not None:
        dev, each, groups, _ = measure_fixed(gauge, fixed, mix)
    if picked.ends is not None and not choosing.threshold_by:
        ends = sorted(picked.thresholds_at([end] * len(mix.gauges))[0] for end in picked.ends)
    if fixed is not None and choosing.threshold_by and limits.keys() - {"frr"}:
        proven = picked.status == "found" and choosing.basis == "bounds"
        level = search.one_for_all(search.risk(picked.levels, proven), proven)
        curve = gauge.estimator.curve
        single = mix.overall([curve.threshold(curve.cut_at(level))] * len(mix.gauges))
    scenarios = [
        ScenarioPoints(name, each[name].threshold if each else None, each.get(name), None, genuine, impostor)
        for name, genuine, impostor in zip(mix.gauges, mix.shares["frr"], mix.shares["far"], strict=True)
        if choosing.threshold_by or search.common
    ]
    threshold = None if fixed is None or choosing.threshold_by else picked.thresholds[0]
    auc = population.curve.auc() if population.evidence.tail is None else None
    findings = list(general_findings(gauge, auc, [dev] if dev else []))
    outside = measure_distractors(gauge, [dev] if dev else [], findings)
    common = call.common(findings)
    choice = Choice(
        picked.status,
        population.rule.symbol,
        threshold,
        Range(*ends),
        limits,
        choosing.basis,
        choosing.pick,
        population.counts(),
        dev,
        None,
        None,
        scenarios,
        _advise(picked, limits, choosing),
        single,
        distractors=outside,
        groups=groups or None,
        rules=[_rule_option(option, option is picked) for option in tried] if len(tried) > 1 else None,
        fusion=summarize_fusion(gauge, [("far", limits["far"])] if "far" in limits else []),
        **common,
    )
    metric = call.keywords.get("metric", "cosine") if call.keywords.get("samples") is not None else None
    policy = None if fixed is None else _policy(population, choice, fixed, common["run"], metric)
    if policy is not None and isinstance(population, Held):
        choice = replace(
            choice,
            attempts=summarize_attempts(
                population, [policy.thresholds_for(population.trials.table)] if population.attempts else []
            ),
        )
    vars(choice)["_policy"] = policy
    call.attach(
        choice,
        curves={Text("dev"): gauge.estimator},
        thresholds={} if threshold is None else {Text("dev"): threshold},
        groups={name: part.estimator for name, part in mix.gauges.items() if choosing.threshold_by},
    )
    return choice, population
