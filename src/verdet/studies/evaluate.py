"""How good is this system?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeVar, Unpack

from msgspec.structs import asdict, replace

from verdet import progress
from verdet.analysis import groups as grouping
from verdet.analysis.attempts import AttemptSummary, summarize_attempts
from verdet.analysis.detection.gains import Bin, gains
from verdet.analysis.disparities import Disparity, disparities, means_of
from verdet.analysis.distractors import Distractors, measure_distractors
from verdet.analysis.fixed import measure_fixed
from verdet.analysis.fusion import Fusion, summarize_fusion
from verdet.analysis.groups import GroupTest
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.streamed import exactly
from verdet.analysis.summary import Group, Summary
from verdet.analysis.traffic import Traffic
from verdet.findings import rates, subjects
from verdet.keywords.kinds import Array, ResultLike, TrialsLike
from verdet.keywords.shared import Binning
from verdet.keywords.studies import EvaluateOptions
from verdet.messages import Finding, Text
from verdet.options import Target
from verdet.options.signatures import lists_options
from verdet.policy import Policy, Steps
from verdet.results.curves import ThinnedCurve
from verdet.results.records import Run
from verdet.results.result import Bulk, Result
from verdet.studies.shared.call import Call, Drawn
from verdet.studies.shared.metrics import settle_metrics
from verdet.studies.shared.prepare import load_data, load_policy, prepare, remeasured
from verdet.uncertainty import Estimate, Point
from verdet.uncertainty.estimates import Eer, Figure

_MOST_ATTACK_TYPES = 100
Measure = TypeVar("Measure", bound=Estimate)


class Evaluation(Result, Summary, frozen=True, kw_only=True):
    """What ``evaluate`` gives: the ``Summary`` of the whole set, and what stands beside it."""

    rule: str
    groups: list[Group]
    group_tests: list[GroupTest] | None = None
    traffic: dict[str, dict[str, float]] | None = None
    steps: Steps | None = None
    attempts: AttemptSummary | None = None
    fusion: Fusion | None = None
    attack_eer: Eer | None = None
    """Genuine trials against attacks."""
    attack_eers: dict[str, Estimate] = {}
    """The same for each type."""
    means: dict[str, dict[str, Figure]] = {}
    """By column, the plain mean of each metric over its groups."""
    disparities: list[Disparity] = []
    distractors: Distractors | None = None
    bins: list[Bin] | None = None
    """The gains table, from the most positive scores."""
    schema_version: int
    findings: list[Finding]
    run: Run
    curves: list[ThinnedCurve] = []
    bulk: Bulk | None = None

    @property
    def main_point(self) -> Point | None:
        return next((point for point in (*self.points, self.eer.point) if point.tp is not None), None)


@lists_options(EvaluateOptions)
def evaluate(trials: TrialsLike | Array | ResultLike | None = None, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """AUC, EER and the rates at some points, each with its interval, and what looks wrong.

    FAR = FP / impostor trials, and FRR = FN / genuine trials.

    Parameters
    ----------
    trials : path, table, Trials, Curve or Result
        Anything that ``read`` takes or gives. An earlier result is measured again.
    **options

    Returns
    -------
    Evaluation

    References
    ----------
    C. J. Clopper and E. S. Pearson, "The use of confidence or fiducial limits illustrated in the case of the
    binomial", Biometrika 26 (1934).

    E. L. Korn and B. I. Graubard, "Confidence intervals for proportions with small expected number of positive counts
    estimated from survey data", Survey Methodology 24 (1998), on which the interval with subjects builds.

    Examples
    --------
    >>> result = evaluate({"score": [0.9, 0.8, 0.3, 0.4, 0.1], "label": [1, 1, 1, 0, 0]}, far=0)
    >>> point = result.points[0]
    >>> point.threshold, point.frr.errors, round(point.far.at_most, 3)
    (0.6, 1, 0.776)
    """
    return Call("evaluate", EvaluateOptions, options, trials).run(lambda call: _evaluate(call, trials))


def _evaluate(call: Call, trials: Any) -> Evaluation:
    policy = load_policy(call, call.options.policy)
    settle_metrics(call)
    if isinstance(trials, Result):
        scored = remeasured(call, trials, Text("Data"))
    else:
        data, steps = load_data(call, trials, policy)
        fars = [target.value for target in call.options.targets if target.kind == "far"]
        scored = prepare(call, data, steps, policy, fars, call.options.threshold)
    if call.options.targets or call.options.folds is not None or call.options.given(Binning):
        scored.require_scores()
    call.save_scores(scored)
    return exactly(lambda: _measure(call, scored, policy), [scored])


def _subject_findings(scored: ScoredTrials, point: Point) -> Iterator[Finding]:
    if point.threshold is not None and scored.subject_count() is not None:
        cut = scored.curve.cut_at_threshold(point.threshold)
        yield from (finding for finding, _ in subjects.dominant_errors(scored.estimator, cut, scored.subject_names()))
        yield from subjects.few_subjects(scored.estimator, cut)


def _with_traffic(point: Point, traffic: Traffic | None) -> Point:
    """With traffic, a point's rates are the weighted sums of the scenarios' rates and bounds."""
    if traffic is None or point.threshold is None:
        return point
    overall = traffic.overall([point.threshold] * len(traffic.scenarios))
    if point.target is not None and "frr" not in point.target:
        overall = replace(overall, frr=_spanning(overall.frr, point.frr), tar=_spanning(overall.tar, point.tar))
    elif point.target is not None:
        overall = replace(overall, far=_spanning(overall.far, point.far))
    return replace(point, far=overall.far, frr=overall.frr, tar=overall.tar)


def _spanning(at_threshold: Measure, at_target: Estimate) -> Measure:
    """The threshold of a target is itself estimated, which the interval at the target allows for."""
    if at_threshold.low is None or at_threshold.high is None or at_target.low is None or at_target.high is None:
        return at_threshold
    return replace(at_threshold, low=min(at_threshold.low, at_target.low), high=max(at_threshold.high, at_target.high))


def _targets(scored: ScoredTrials, policy: Policy | None, attack_eer: Eer | None) -> list[Target]:
    if scored.options.targets or policy is not None:
        return scored.options.targets
    at_attack_eer = attack_eer.point.threshold if attack_eer else None
    return scored.default_targets() or ([] if at_attack_eer is None else [Target("threshold", at_attack_eer)])


def _findings(scored: ScoredTrials, summary: Summary, *, asked: bool) -> list[Finding]:
    """``asked`` is whether the points are the user's, and not the default ones."""
    points, at_eer = summary.points, summary.eer.point
    few_errors = rates.few_errors(
        points if asked else [*points, at_eer],
        scored.options.confidence,
        asked=asked or not points,
        two_sided=True,
        has_subjects=scored.subject_count() is not None and scored.people is None,
    )
    return [
        *scored.findings(summary.auc.value, [at_eer, *points]),
        *rates.small_targets(points),
        *few_errors,
        *_subject_findings(scored, at_eer),
    ]


def _attack_eers(scored: ScoredTrials) -> dict[str, Estimate]:
    kinds = [kind for kind in scored.attacks if kind is not None]
    eers = {kind: scored.attack_eer(kind) for kind in kinds} if 1 < len(kinds) <= _MOST_ATTACK_TYPES else {}
    return {kind: Estimate(eer.value, eer.low, eer.high, eer.method) for kind, eer in eers.items() if eer}


def _disparities(scored: ScoredTrials, split: grouping.Groups, points: list[Point]) -> list[Disparity]:
    """At the first point that has a threshold."""
    for point in points:
        if (at := scored.threshold_of(point)) is not None:
            return [one for column, parts in split.items() for one in disparities(column, parts, at, point.threshold)]
    return []


def _measure(call: Call, scored: ScoredTrials, policy: Policy | None) -> Evaluation:
    options, split = call.options, grouping.by_columns(scored)
    traffic = grouping.given_traffic(options, split)
    weighted = scored if traffic is None else grouping.weighted_by_traffic(scored, next(iter(split)), traffic)
    progress.report(Text("Working out intervals"))
    attack_eer = scored.attack_eer()
    targets = _targets(scored, policy, attack_eer)
    folds = None if options.folds is None else weighted.folds(targets)
    points = [_with_traffic(weighted.at(target), traffic) for target in targets]
    if policy is not None:
        points.append(measure_fixed(scored, policy.fixed).overall)
    summary = weighted.summary(Summary, points, folds=folds, **weighted.overall_figures())
    at_eer = _with_traffic(summary.eer.point, traffic)
    summary = replace(summary, trials=scored.counts(), eer=replace(summary.eer, point=at_eer))

    asked = bool(options.targets or policy or scored.fixed_threshold(None) is not None)
    findings = [*_findings(scored, summary, asked=asked), *weighted.calibration_findings(summary)]
    thresholds = [point.threshold for point in points or [at_eer] if point.threshold is not None]
    drawn = [Drawn(None, weighted, thresholds if asked else ())]
    drawn += [Drawn(f"{by}={value}", part, (), True) for by, parts in split.items() for value, part in parts.items()]
    groups = grouping.measure_groups(split, points, at_eer)
    return Evaluation(
        **asdict(summary),
        rule=scored.rule.symbol,
        groups=groups,
        group_tests=grouping.compare_groups(scored, split, [*points, at_eer]) or None,
        traffic=traffic.by_class() if traffic else None,
        steps=scored.steps_taken,
        attempts=summarize_attempts(scored, thresholds),
        fusion=summarize_fusion(scored, targets),
        attack_eer=attack_eer,
        attack_eers=_attack_eers(scored),
        means=means_of(groups),
        disparities=_disparities(scored, split, [*points, at_eer]),
        distractors=measure_distractors(scored, [*points, at_eer], findings),
        bins=gains(weighted.curve, options) if options.given(Binning) else None,
        **call.common(findings, drawn),
    )
