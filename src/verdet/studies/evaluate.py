"""How good is this system?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from verdet import progress
from verdet.analysis import groups as grouping
from verdet.analysis.attempts import AttemptSummary, summarize_attempts
from verdet.analysis.distractors import Distractors, measure_distractors
from verdet.analysis.fixed import measure_fixed
from verdet.analysis.folds import Folds, cross_validate
from verdet.analysis.fusion import Fusion, summarize_fusion
from verdet.analysis.groups import Group, GroupTest
from verdet.analysis.metrics import Calibration, Dcf, field_figures
from verdet.analysis.scored import InMemory, ScoredTrials, TrialCounts, default_points, held
from verdet.analysis.summary import Gauge, general_findings
from verdet.analysis.traffic import Traffic
from verdet.findings import rates, subjects
from verdet.messages import Finding, Text
from verdet.options import Targets
from verdet.policy import Policy, Steps
from verdet.results.result import Result
from verdet.studies.shared.call import Call
from verdet.studies.shared.inputs import Data
from verdet.studies.shared.prepare import load_data, load_policy, no_threshold_in_log, one_rule, prepare
from verdet.trials import IMPOSTOR, Trials
from verdet.uncertainty import Estimate, Estimator, Point
from verdet.uncertainty.estimates import Eer
from verdet.uncertainty.sizes import resolved_fars


class Evaluation(Result, frozen=True):
    rule: str
    trials: TrialCounts
    auc: Estimate
    eer: Eer
    points: list[Point]
    groups: list[Group]
    group_tests: list[GroupTest] | None = None
    traffic: dict[str, dict[str, float]] | None = None
    steps: Steps | None = None
    attempts: AttemptSummary | None = None
    fusion: Fusion | None = None
    attack_eer: Eer | None = None
    """Genuine trials against attacks."""
    dcf: list[Dcf] | None = None
    calibration: Calibration | None = None
    prevalence: float | None = None
    average_precision: Estimate | None = None
    ks: Estimate | None = None
    folds: Folds | None = None
    distractors: Distractors | None = None


def evaluate(trials: Any = None, *, policy: Any = None, folds: str | int | None = None, **options: Any) -> Evaluation:
    """AUC, EER and the rates at some points, each with its interval, and what looks wrong.

    ``trials`` is a ``Trials`` or anything that ``read`` takes. The keywords are the options of
    ``verdet evaluate``: ``far``, ``frr``, ``threshold``, ``by``, ``distance``, ``interval`` and the rest.
    FAR = FP / impostor trials, and FRR = FN / genuine trials.

    >>> result = evaluate({"score": [0.9, 0.8, 0.3, 0.4, 0.1], "label": [1, 1, 1, 0, 0]}, far=0)
    >>> point = result.points[0]
    >>> point.threshold, point.frr.errors, round(point.far.at_most, 3)
    (0.6, 1, 0.776)
    """
    with Call("evaluate", options, trials, policy=policy, folds=folds) as call:
        targets, policy = call.take(Targets), load_policy(call, policy)
        data, deciding = load_data(call, trials, policy)
        one_rule(deciding)
        scored = prepare(
            call,
            data,
            deciding,
            policy,
            [value for kind, value in targets.wanted if kind == "far"] or _fusion_fars(data, targets),
            [float(t) for t in targets.threshold],
        )
        return scored.settled(lambda: _evaluate(call, scored, targets, policy, folds))


def _fusion_fars(data: Data, targets: Targets) -> list[float]:
    """With no point asked for, ``and`` and ``or`` are tuned for the lowest default FAR that has ten errors."""
    if targets.wanted or not isinstance(data, Trials):
        return []
    return resolved_fars(data.total(data.kinds == IMPOSTOR) // 10)


def _subject_findings(gauge: Gauge, point: Point) -> Iterator[Finding]:
    if point.threshold is not None and gauge.scored.subject_count() is not None:
        cut = gauge.estimator.curve.cut_at_threshold(point.threshold)
        yield from (
            finding for finding, _ in subjects.dominant_errors(gauge.estimator, cut, gauge.scored.subject_names())
        )
        yield from subjects.few_subjects(gauge.estimator, cut)


def _mixed(point: Point, mix: Traffic | None) -> Point:
    """With traffic, a point's rates are the weighted sums of the scenarios' rates and bounds."""
    if mix is None or point.threshold is None:
        return point
    overall = mix.overall([point.threshold] * len(mix.gauges))
    return replace(point, far=overall.far, frr=overall.frr, tar=overall.tar)


def _attack_eer(scored: ScoredTrials, gauge: Gauge, definition: str) -> Eer | None:
    if not isinstance(scored, InMemory) or not scored.attacks or scored.is_decision_log:
        return None
    return Estimator(scored.genuine_against_attacks(), gauge.reporting).eer(definition)


def _evaluate(
    call: Call, scored: ScoredTrials, targets: Targets, policy: Policy | None, folds: str | int | None
) -> Evaluation:
    if scored.is_decision_log and (targets.wanted or targets.dcf or targets.cllr or folds is not None):
        raise no_threshold_in_log()
    prevalence = None if targets.prevalence is None else float(targets.prevalence)
    gauge = plain = Gauge.of_call(call, scored, prevalence)
    split = grouping.by_columns(gauge)
    mix = grouping.traffic_mix(gauge, split)
    if mix is not None:
        gauge = gauge.like(grouping.weighted_by_traffic(gauge, next(iter(split)), mix))
    progress.report(Text("Working out intervals"))
    auc, eer = gauge.auc(), gauge.eer(targets.eer_method)
    eer = replace(eer, point=_mixed(eer.point, mix))
    attack_eer = _attack_eer(scored, gauge, targets.eer_method)
    wanted = targets.wanted or ([] if policy else default_points(scored))
    if not wanted and not policy and attack_eer and attack_eer.point.threshold is not None:
        wanted = [("threshold", attack_eer.point.threshold)]
    points = [_mixed(gauge.at(kind, value), mix) for kind, value in wanted]
    if policy is not None:
        points.append(measure_fixed(plain, policy.fixed).overall)

    asked = bool(targets.wanted or policy or scored.is_decision_log)
    findings = [
        *general_findings(plain, auc.value, [eer.point, *points]),
        *rates.small_targets(points),
        *rates.few_errors(
            points if asked else [*points, eer.point],
            float(call.reporting.confidence),
            asked=asked or not points,
            two_sided=True,
            has_subjects=scored.subject_count() is not None and scored.people is None,
        ),
        *_subject_findings(plain, eer.point),
    ]
    extras = field_figures(gauge, targets, findings)
    thresholds = [point.threshold for point in points or [eer.point] if point.threshold is not None]
    if isinstance(scored, InMemory):
        extras["attempts"] = summarize_attempts(scored, thresholds)
    if folds is not None:
        extras["folds"] = cross_validate(held(scored, "--folds"), folds, [v for kind, v in wanted if kind == "far"])
    if mix is not None:
        extras["traffic"] = {
            "genuine": dict(zip(mix.gauges, mix.shares["frr"], strict=True)),
            "impostor": dict(zip(mix.gauges, mix.shares["far"], strict=True)),
        }
    steps = scored.steps
    result = Evaluation(
        scored.rule.symbol,
        scored.counts(),
        auc,
        eer,
        points,
        grouping.measure_groups(split, points, targets.eer_method, eer.point),
        grouping.compare_groups(plain, split, [*points, eer.point][: 1 if scored.is_decision_log else None]) or None,
        steps=steps if steps.changes_scores or steps.attempts else None,
        fusion=summarize_fusion(plain, wanted, targets.eer_method),
        attack_eer=attack_eer,
        distractors=measure_distractors(plain, [*points, eer.point], findings),
        **extras,
        **call.common(findings),
    )
    call.attach(
        result,
        curves={} if scored.is_decision_log else {scored.name: gauge.estimator},
        thresholds={scored.name: thresholds[0]} if thresholds and asked else {},
        groups={f"{column}={name}": g.estimator for column, gauges in split.items() for name, g in gauges.items()},
        prevalence=extras.get("prevalence"),
    )
    return result
