"""Which threshold do I ship?"""

from __future__ import annotations

from typing import Any, Unpack

from msgspec.structs import replace

from verdet import progress
from verdet.analysis.attempts import AttemptSummary, frames_to_accept, summarize_attempts
from verdet.analysis.detection.review import Review
from verdet.analysis.distractors import Distractors, measure_distractors
from verdet.analysis.fixed import groups_at, measure_fixed
from verdet.analysis.fusion import Fusion, summarize_fusion
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.streamed import exactly
from verdet.analysis.summary import Group
from verdet.analysis.thresholds.advice import Advice
from verdet.analysis.thresholds.aims import TRADING_PICKS
from verdet.analysis.thresholds.guards import Leak
from verdet.analysis.thresholds.picking import (
    Picked,
    Status,
    advise,
    budget_of,
    fixed_thresholds,
    merit,
    pick_thresholds,
    with_other_rules,
)
from verdet.analysis.thresholds.shipping import make_policy, with_the_aims_of
from verdet.analysis.thresholds.two import Two, pick_two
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
from verdet.io.files import POLICY, check_writable
from verdet.io.formats import is_path
from verdet.keywords.kinds import Array, TrialsLike
from verdet.keywords.studies import ThresholdOptions
from verdet.messages import InputError, Text
from verdet.options import Options, Target
from verdet.options.signatures import lists_options
from verdet.options.values import flag, refuse
from verdet.policy import Policy
from verdet.results.records import Record, TrialCounts
from verdet.results.result import PlainResult
from verdet.studies.check import Check, ScenarioPoints, checked
from verdet.studies.shared.call import Call, Drawn, in_order, marks_of
from verdet.studies.shared.prepare import load_data, load_other, load_policy, prepare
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


class Choice(PlainResult, frozen=True):
    """What ``choose_threshold`` gives. ``policy`` is what ships."""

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
    review: Review | None = None
    """With two thresholds: on the test data if there is any, and else on the dev data."""
    dev_review: Review | None = None
    """On the dev data, where there is test data."""

    @property
    def policy(self) -> Policy | None:
        """What to ship; ``None`` if the limits are infeasible."""
        return self.run.policy

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict or self.status]

    @property
    def main_point(self) -> Point | None:
        return self.test or self.dev


@lists_options(ThresholdOptions)
def choose_threshold(dev: TrialsLike | Array | None = None, **options: Unpack[ThresholdOptions]) -> Choice:
    """The threshold whose upper bounds on dev data meet ``max_far`` and ``max_frr``.

    ``status`` is ``found``, ``unproven`` (only the observed rates meet the limits) or ``infeasible``. With ``test``
    there is a verdict too. ``save`` writes the new policy, unless it fails its test.

    Parameters
    ----------
    dev : path, table, Trials or Curve
        The data to choose on.
    **options

    Returns
    -------
    Choice

    References
    ----------
    X. Tong, Y. Feng and J. J. Li, "Neyman-Pearson classification algorithms and NP receiver operating
    characteristics", Science Advances 4 (2018), for a threshold that keeps an error rate with a given confidence.

    Examples
    --------
    >>> dev = {"score": [0.9] * 100 + [0.1] * 400, "label": [1] * 100 + [0] * 400}
    >>> choice = choose_threshold(dev, max_far=0.01, max_frr=0.05)
    >>> choice.status, choice.threshold, choice.policy.decide(0.7)
    ('found', 0.5, True)
    """
    return Call("choose_threshold", ThresholdOptions, options, dev).run(lambda call: _choose(call, dev))


def _check_options(options: Options, dev: Any) -> None:
    has_costs = options.dcf is not None or options.cost_fp is not None
    if (options.pick == "cost" and not has_costs) or (options.dcf is not None and options.pick != "cost"):
        raise InputError(Text("--pick cost goes together with --dcf, or with --cost-fp and --cost-fn."))
    if options.dcf is not None and options.cost_fp is not None:
        raise InputError(Text("Give the costs once: with --dcf, or with --cost-fp and --cost-fn."))
    if options.review:
        refuse(options.given().keys() & {"pick"}, Text("with --review, each threshold is set by its limit."))
        refuse(["min_matches"] * (len(set(options.min_matches)) > 1), Text("--review takes one rule at a time."))
        if "frr" not in options.limits or not options.limits.keys() - {"frr", "review"}:
            raise InputError(
                Text("--review needs a limit for each of its thresholds, such as {max_far} and {max_frr}.")
            )
    if options.budget == "all" and not options.threshold_by:
        raise InputError(
            Text("{option} does nothing without {other}.", option=Text("--budget all"), other=flag("threshold_by"))
        )
    if not options.limits:
        if options.pick not in TRADING_PICKS:
            raise InputError(
                Text(
                    "Give --max-far, --max-frr or both (in detection terms, --max-fpr and --max-fnr), or "
                    "--max-alarm-rate or --min-precision; or --pick eer, cost or f1, which need no limit."
                )
            )
        refuse(options.given().keys() & {"basis", "budget"}, Text("there is no limit to meet."))
    if not options.threshold_by and options.traffic is None and options.impostor_traffic is None:
        refuse(options.given().keys() & {"budget"}, Text("there are no scenarios to share it. Give --threshold-by."))
    if options.interval == "bootstrap" and options.test is None:
        raise InputError(Text("The search never bootstraps, so --interval bootstrap needs --test, for the verdict."))
    if options.save is not None:
        check_writable(options.save, POLICY, filter(is_path, (dev, options.test, options.policy)))


def _choose(call: Call, dev: Any) -> Choice:
    lender = load_policy(call, call.options.policy)
    call.options = call.options if lender is None else with_the_aims_of(lender, call.options, call.given)
    if call.options.max_review is not None:
        call.options = call.options.replace(review=True)
    _check_options(call.options, dev)
    options, limits = call.options, call.options.limits
    data, steps = load_data(call, dev, lender)
    scored = prepare(call, data, steps, lender, [limits["far"]] if "far" in limits else [])
    scored.require_scores()
    rules = with_other_rules(scored, steps.min_matches, steps.window)
    choice, chosen_on = exactly(lambda: _measure(call, rules, lender), [scored])
    if options.test is not None and (policy := choice.policy) is not None:
        test = prepare(call, load_other(call, "test", policy), Options(), policy)
        standard = Standard.of(limits, policy, chosen_on, options.allow_shared_subjects)
        choice = _with_verdict(choice, policy, checked(call, test, standard, dev_is_measured=True))
    if options.save is not None and choice.policy is not None and choice.verdict != "fail":
        check_writable(options.save, POLICY, [source.name for source in call.sources])
        choice.policy.save(options.save)
    return choice


def _with_verdict(choice: Choice, policy: Policy, check: Check) -> Choice:
    advice = replace(choice.advice, more_data=check.more_data, test_trials=None, test_subjects=None)
    of_dev = [finding.of(Text("Dev data")) for finding in choice.findings if finding not in check.findings]
    return replace(
        choice,
        verdict=check.verdict,
        reason=check.reason,
        test=check.test,
        review=check.review,
        dev_review=choice.review,
        scenarios=[replace(own, test=other.test) for own, other in zip(choice.scenarios, check.scenarios, strict=True)],
        advice=Advice() if check.verdict == "pass" else advice,
        requirements=check.requirements,
        not_checked=check.not_checked,
        groups=check.groups,
        attempts=check.attempts,
        findings=in_order([*check.findings, *of_dev]),
        run=replace(check.run, policy=replace(policy, verdict=check.verdict)),
        curves=check.curves,
        bulk=check.bulk,
    )


def _rule_option(picked: Picked, chosen: bool) -> RuleOption:
    assert picked.scored.steps.attempts is not None
    matches = picked.scored.steps.attempts.min_matches
    if picked.status == "infeasible":
        return RuleOption(matches, picked.status, None, None, None, None, False)
    point = picked.traffic.overall(picked.thresholds)
    if point.threshold is None:
        return RuleOption(matches, picked.status, None, point, None, None, chosen)
    delay = frames_to_accept(picked.scored, point.threshold)
    return RuleOption(matches, picked.status, point.threshold, point, delay.median, delay.p95, chosen)


def _scenarios(picked: Picked, each: dict[str, Point]) -> list[ScenarioPoints]:
    """``each`` is their dev points, if a threshold was picked."""
    if not (picked.scored.options.threshold_by or picked.search.common):
        return []
    shares = picked.traffic.by_class()
    return [
        ScenarioPoints(
            name, each[name].threshold if each else None, each.get(name), None, share, shares["impostor"][name]
        )
        for name, share in shares["genuine"].items()
    ]


def _advice(two: Two, limits: dict[str, float]) -> Advice:
    picked = two.strict
    if picked.scored.options.review:
        return Advice(review=two.review) if picked.status == "infeasible" else Advice()
    advice = advise(picked, limits)
    if picked.status == "infeasible" and "frr" in limits and len(limits) > 1:
        wider = pick_two(picked.scored, limits)
        return advice if wider.strict.status == "infeasible" else replace(advice, review=wider.review)
    return advice


def _measure(call: Call, rules: list[ScoredTrials], lender: Policy | None) -> tuple[Choice, ScoredTrials]:
    """The choice, and the trials under the rule that it chose."""
    progress.report(Text("Searching thresholds"))
    options, limits = call.options, call.options.limits
    if options.review:
        two = pick_two(rules[0], limits)
        tried = [two.strict]
    else:
        tried = [pick_thresholds(scored, limits, len(rules)) for scored in rules]
        two = Two(min(tried, key=merit) if len(tried) > 1 else tried[0])
    picked = two.strict
    scored, traffic, threshold = picked.scored, picked.traffic, picked.one_threshold
    fixed = None if picked.status == "infeasible" else fixed_thresholds(picked, budget_of(options, limits))
    measured, dev, each, groups = None, None, dict[str, Point](), list[Group]()
    if fixed is not None:
        refuse_reversed(scored, traffic, fixed)
        measured = measure_fixed(scored, fixed, traffic)
        dev, each, groups = measured.overall, measured.each, groups_at(scored, fixed)
    points = [] if dev is None else [dev]
    findings = [*scored.findings(scored.exact_auc(), points), *(untried_attacks(traffic) if "attack" in limits else ())]
    drawn = [Drawn("dev", scored, [] if threshold is None else [threshold])]
    if options.threshold_by:
        drawn += [Drawn(name, part, marks_of(each.get(name)), True) for name, part in traffic.scenarios.items()]
    choice = Choice(
        status=picked.status,
        rule=scored.rule.symbol,
        threshold=threshold,
        range=Range(*picked.threshold_range() or (None, None)),
        limits=limits,
        basis=options.basis,
        pick=options.pick,
        trials=scored.counts(),
        dev=dev,
        verdict=None,
        reason=None,
        test=None,
        scenarios=_scenarios(picked, each),
        advice=_advice(two, limits),
        assumption=doubt_about(scored),
        one_threshold=picked.one_for_all(),
        groups=groups or None,
        rules=[_rule_option(option, option is picked) for option in tried] if len(tried) > 1 else None,
        fusion=summarize_fusion(scored, [Target("far", limits["far"])] if "far" in limits else []),
        distractors=measure_distractors(scored, points, findings),
        review=None if fixed is None else two.review,
        **call.common(findings, drawn),
    )
    if fixed is None or measured is None:
        return choice, scored
    policy = make_policy(two, fixed, measured, choice.run, lender)
    return replace(
        choice, run=replace(choice.run, policy=policy), attempts=summarize_attempts(scored, [policy])
    ), scored
