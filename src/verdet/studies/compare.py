"""Is the new model, or the quantized one, really different?"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from msgspec.structs import replace

from verdet import progress
from verdet.analysis import groups as grouping
from verdet.analysis.fixed import Measured, measure_fixed
from verdet.analysis.fusion import System, measure_system
from verdet.analysis.metrics import field_figures
from verdet.analysis.scored import InMemory, ScoredTrials, default_points, in_common_periods
from verdet.analysis.summary import Gauge, general_findings
from verdet.analysis.thresholds.guards import Leak
from verdet.analysis.thresholds.verdicts import (
    EXIT_STATUS,
    Judgement,
    Reason,
    Requirement,
    Standard,
    Verdict,
    judge,
    limits_with,
    no_fixed_threshold,
    worst,
)
from verdet.arrays import Floats
from verdet.curve import Rule
from verdet.findings import rates
from verdet.messages import Finding, InputError, Text
from verdet.options import Deciding, Limits, Targets
from verdet.options.values import as_tuple
from verdet.policy import Policy
from verdet.policy.fitting import needs_fitting, require_among_scores
from verdet.policy.policy import Scenarios
from verdet.results.result import Record, Result
from verdet.studies.shared.call import Call
from verdet.studies.shared.inputs import Data, as_joined, load, load_systems, names_of, sources_of
from verdet.studies.shared.prepare import (
    load_dev,
    load_policy,
    no_threshold_in_log,
    one_rule,
    prepare,
    record,
    refuse_contradictions,
)
from verdet.trials import GENUINE, IMPOSTOR, Trials
from verdet.uncertainty import Point
from verdet.uncertainty.differences import LEAST_ERRORS, Contrast
from verdet.uncertainty.estimates import Difference
from verdet.uncertainty.significance import holm

MAX_SYSTEMS = 30
_OF_ONE_SYSTEM = ("reversed-scores", "coarse-scores", "missing-scores", "time-blocks")


class PointDifference(Record, frozen=True):
    """The rate that is held at its target has no difference."""

    target: dict[str, float] | None
    far: Difference | None
    frr: Difference | None


class Drift(Record, frozen=True):
    """Of one class: score b - score a, and the decisions that flip from a to b at the shipped threshold."""

    mean: float | None
    std: float | None
    largest: float | None
    newly_accepted: int
    newly_rejected: int


class Pair(Record, frozen=True):
    a: str
    b: str
    paired: bool
    differs: bool
    """Whether any figure differs, after allowing for the number of comparisons."""
    auc: Difference
    eer: Difference
    points: list[PointDifference]
    drift: dict[str, Drift] | None = None
    shipped: PointDifference | None = None
    """At the policy's thresholds, or with traffic; ``points`` has any other threshold."""

    @property
    def figures(self) -> list[Difference]:
        points = [*self.points, *([self.shipped] if self.shipped else [])]
        return [self.auc, self.eer, *(rate for point in points for rate in (point.far, point.frr) if rate)]


class Shipped(Record, frozen=True):
    name: str
    point: Point
    verdict: Verdict | None
    reason: Reason | None = None
    requirements: list[Requirement] | None = None


class Comparison(Result, frozen=True):
    rule: str
    systems: list[System]
    differences: list[Pair]
    limits: dict[str, float] | None = None
    shipped: list[Shipped] | None = None
    """Each system at the policy's threshold, or at the first one given."""
    verdict: Verdict | None = None
    """The worst of the systems' verdicts."""
    reason: Reason | None = None
    not_checked: list[Leak] | None = None

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict or "pass"]


def compare(
    *systems: Any,
    policy: Any = None,
    dev: Any = None,
    dev_key: Any = None,
    dev_samples: Any = None,
    allow_shared_subjects: bool = False,
    **options: Any,
) -> Comparison:
    """Differences a - b in AUC, EER and the rates at some points, each with an interval and a p-value.

    Give each system's trials, as arguments, a list or a dict by name; or one table and ``score=[...]``.
    Systems are paired where their trials are the same. ``p_adjusted`` is Holm's, over every figure.
    With limits, each system gets the verdict that ``check`` would give it, and ``verdict`` is the worst of them.

    >>> table = {"label": [1, 1, 1, 0, 0, 0], "old": [5, 2, 6, 3, 1, 4], "new": [5, 4, 6, 3, 1, 2]}
    >>> pair = compare(table, score=["old", "new"]).differences[0]
    >>> round(pair.auc.value, 3), pair.paired, pair.differs
    (-0.222, True, False)
    """
    about_dev = {"dev": dev, "dev_key": dev_key, "dev_samples": dev_samples}
    with Call(
        "compare", options, *systems, policy=policy, **about_dev, allow_shared_subjects=allow_shared_subjects
    ) as call:
        targets, policy = call.take(Targets), load_policy(call, policy)
        limits = limits_with(call.take(Limits).rates, policy)
        if limits and policy is None and not targets.threshold:
            raise no_fixed_threshold()
        if not limits and (allow_shared_subjects or any(given is not None for given in about_dev.values())):
            raise InputError(Text("With no limit there is no verdict: give --max-far, --max-frr or both."))
        fixed = policy.fixed if policy else next(map(float, targets.threshold), None)
        if limits and {*map(float, targets.threshold)} - {policy.threshold if policy else fixed}:
            raise InputError(Text("A verdict is on one threshold. Give one --threshold, or the --policy alone."))
        if fixed is None and grouping.has_traffic(call.reporting, scenarios=True):
            raise InputError(
                Text("Here --traffic weights the rates at a fixed threshold: give --policy or --threshold.")
            )
        named, paired, deciding = _load(call, systems[0] if len(systems) == 1 else list(systems), policy)
        if limits and needs_fitting(deciding):
            raise InputError(
                Text("A verdict needs steps that were fitted on dev data: give a --policy that holds them.")
            )
        if limits and isinstance(named, Trials) and any(map(named.left_out.get, ("partly_scored", "unshared"))):
            raise InputError(
                Text(
                    "--missing drop would leave a system's own trials out of its verdict, because another has no score "
                    "for them. Give --missing reject, or judge each system with verdet check."
                )
            )
        fars = [value for kind, value in targets.wanted if kind == "far"]
        each = _each(named, deciding)
        populations = {name: prepare(call, data, own, policy, fars) for name, (data, own) in each.items()}
        if any(scored.is_decision_log for scored in populations.values()):
            raise no_threshold_in_log()
        judgements = {}
        if limits and fixed is not None:
            # The dev data has the scores that chose the threshold: the policy's, or else the first system's.
            own: dict[str, Any] = {"score": () if policy else as_tuple(call.keywords.get("score"))[:1]}
            own |= {} if "key" in call.keywords else {"key_by_row": None}
            developed = load_dev(call, dev, policy, next(iter(each.values()))[1], dev_key, dev_samples, **own)
            standard = Standard(limits, fixed, policy, developed, allow_shared_subjects)
            judgements = {name: judge(call, scored, standard) for name, scored in populations.items()}
        populations = in_common_periods(populations) if paired else populations
        while True:
            result = _compare(call, populations, paired, targets, policy, fixed, limits, judgements)
            if not any([scored.refine() for scored in populations.values()]):  # noqa: C419 (each must refine)
                return result


def _load(call: Call, given: Any, policy: Policy | None) -> tuple[dict[str, Data] | Trials, bool, Deciding]:
    keywords, names = dict(call.keywords), None
    if (
        isinstance(given, Mapping)
        and "score" not in keywords
        and all(np.ndim(v) != 1 and not isinstance(v, list) for v in given.values())
    ):
        names, given = list(map(str, given)), list(given.values())
    sources = sources_of(given or None if isinstance(given, list) else given, keywords)
    deciding = {name: keywords[name] for name in Deciding.__dataclass_fields__ if name in keywords}
    if policy is not None:
        refuse_contradictions(deciding, policy.steps)
        attempts = policy.steps.attempts
        keywords = {name: value for name, value in keywords.items() if name not in deciding}
        deciding = {}
        if attempts is not None:
            keywords |= {"attempt": attempts.attempt, "frame": attempts.frame, "min_matches": attempts.min_matches}
    remembered = policy.remembered if policy else None
    if isinstance(sources, list) and len(sources) > 1:
        names = names or names_of(sources)
        loaded = load_systems(sources, keywords, names, remembered)
    else:
        loaded = load(sources, keywords, remembered)  # type: ignore[assignment]
    for data in loaded if isinstance(loaded, list) else [loaded]:
        record(call, data)
    count = len(loaded) if isinstance(loaded, list) else len(getattr(loaded, "scores", "1"))
    if not 2 <= count <= MAX_SYSTEMS:
        raise InputError(
            Text("Give from 2 to {most} systems to compare: several files, or --score repeated.", most=MAX_SYSTEMS)
        )
    options = Deciding(**deciding)
    one_rule(options)
    if isinstance(loaded, list):
        # Embeddings of one sample table make the same pairs, in the same order.
        same = keywords.get("samples") is not None and not any(
            isinstance(data, Trials) or data.left_out for data in loaded
        )
        return dict(zip(names or (), loaded, strict=True)), same, options
    return loaded, True, options


def _each(named: dict[str, Data] | Trials, deciding: Deciding) -> dict[str, tuple[Data, Deciding]]:
    """Each system alone, and with ``--fuse`` their fusion as one more."""
    alone: dict[str, Data] = (
        {n: named.with_scores({n: s}) for n, s in named.scores.items()} if isinstance(named, Trials) else named
    )
    require_among_scores(deciding.distance_for, list(alone))
    each = {
        name: (
            data,
            dataclasses.replace(
                deciding, fuse=None, distance_for=(), distance=deciding.distance or name in deciding.distance_for
            ),
        )
        for name, data in alone.items()
    }
    if deciding.fuse is not None:
        each[f"fused ({deciding.fuse})"] = as_joined(named), deciding
    return each


def _point_difference(contrast: Contrast, a: Point, b: Point) -> PointDifference:
    held = a.target or {}
    return PointDifference(
        a.target,
        None if "far" in held else contrast.rate("far", a, b),
        None if "frr" in held else contrast.rate("frr", a, b),
    )


def _shipped_difference(contrast: Contrast, a: Measured, b: Measured) -> PointDifference:
    if len(a.mix.gauges) == 1:
        return _point_difference(contrast, a.overall, b.overall)
    # A mix of scenarios is no point on the curve that the bootstrap draws from, so the bounds are combined.
    return _point_difference(contrast, *(replace(at.overall, threshold=None) for at in (a, b)))


def _class_drift(first: Floats, second: Floats, amounts: Floats, rule: Rule, thresholds: Any) -> Drift:
    before, after = rule.accepts(first, thresholds), rule.accepts(second, thresholds)
    flips = round(amounts[after & ~before].sum()), round(amounts[before & ~after].sum())
    with np.errstate(invalid="ignore", over="ignore"):
        moves = second.astype(np.float64) - first
    moves, amounts = moves[np.isfinite(moves)], amounts[np.isfinite(moves)]
    if not len(moves):
        return Drift(None, None, None, flips[0], flips[1])
    mean = float(np.average(moves, weights=amounts))
    std = float(np.average((moves - mean) ** 2, weights=amounts)) ** 0.5
    # Ten digits do not depend on the order of the rows.
    return Drift(float(f"{mean:.10g}"), float(f"{std:.10g}"), float(moves[np.abs(moves).argmax()]), flips[0], flips[1])


def _drift(a: ScoredTrials, b: ScoredTrials, policy: Policy | None, threshold: float | None) -> dict[str, Drift] | None:
    if not (isinstance(a, InMemory) and isinstance(b, InMemory)):
        # Of pairs in blocks, only the genuine scores are at hand.
        assert not isinstance(a.data, Trials) and not isinstance(b.data, Trials)
        first, second = a.data.genuine().levels, b.data.genuine().levels
        return (
            None
            if threshold is None
            else {"genuine": _class_drift(first, second, np.ones(len(first)), a.rule, threshold)}
        )
    if policy is None and threshold is None:
        return None
    trials = a.trials
    at = np.broadcast_to(policy.thresholds_for(trials.table) if policy else threshold or 0.0, len(trials))
    amounts = np.ones(len(trials)) if trials.counts is None else trials.counts.astype(np.float64)
    classes = {"genuine": trials.kinds == GENUINE, "impostor": trials.kinds == IMPOSTOR}
    return {
        name: _class_drift(trials.score[rows], b.trials.score[rows], amounts[rows], a.rule, at[rows])
        for name, rows in classes.items()
    }


def _adjusted(pairs: list[Pair], confidence: float) -> list[Pair]:
    adjusted = iter(holm([figure.p for pair in pairs for figure in pair.figures if figure.p is not None]))

    def fix(figure: Any) -> Any:
        return figure if figure is None or figure.p is None else replace(figure, p_adjusted=next(adjusted))

    def fix_point(point: PointDifference) -> PointDifference:
        return replace(point, far=fix(point.far), frr=fix(point.frr))

    pairs = [
        replace(
            pair,
            auc=fix(pair.auc),
            eer=fix(pair.eer),
            points=[fix_point(point) for point in pair.points],
            shipped=pair.shipped and fix_point(pair.shipped),
        )
        for pair in pairs
    ]
    return [
        replace(pair, differs=any(f.p_adjusted is not None and f.p_adjusted < 1 - confidence for f in pair.figures))
        for pair in pairs
    ]


def _findings(gauges: dict[str, Gauge], systems: Sequence[System], paired: bool) -> Iterator[Finding]:
    for system in systems:
        gauge = gauges[system.name]
        for finding in general_findings(gauge, system.auc.value, system.points):
            if (finding.code in _OF_ONE_SYSTEM and finding.details.get("missing") != "drop") or (
                not paired and finding.severity != "note"
            ):
                yield finding.of(system.name)
            else:
                yield finding
    yield from rates.small_targets(systems[0].points)
    if not paired:
        yield Finding(
            "unpaired",
            "note",
            Text("The systems could not be matched trial by trial, so small differences may be missed."),
            Text("Give each file the same trial ids, or --key-by-row if their rows are the same trials."),
        )
    if len(systems) > 2:
        yield Finding(
            "best-of-many",
            "note",
            Text("The best of {n} systems looks better on the data that picked it than it really is.", n=len(systems)),
            Text("Report the winner's figures from new data."),
        )


def _compare(
    call: Call,
    populations: dict[str, ScoredTrials],
    paired: bool,
    targets: Targets,
    policy: Policy | None,
    fixed: float | Scenarios | None,
    limits: dict[str, float],
    judgements: dict[str, Judgement],
) -> Comparison:
    prevalence = None if targets.prevalence is None else float(targets.prevalence)
    gauges = {name: Gauge.of_call(call, scored, prevalence) for name, scored in populations.items()}
    smallest = min(populations.values(), key=lambda scored: scored.curve.impostor.total)
    wanted = (
        targets.wanted
        or [w for w in default_points(smallest) if w[1] * smallest.curve.impostor.total >= LEAST_ERRORS][:2]
    )
    systems, findings = [], list[Finding]()
    for name, gauge in gauges.items():
        system = measure_system(name, gauge, wanted, targets.eer_method)
        groups = grouping.measure_groups(
            grouping.by_columns(gauge), system.points, targets.eer_method, system.eer.point
        )
        extras = {key: value for key, value in field_figures(gauge, targets, findings).items() if key != "prevalence"}
        systems.append(replace(system, trials=gauge.scored.counts(), groups=groups or None, **extras))
    findings += _findings(gauges, systems, paired)
    threshold = policy.threshold if policy else next(map(float, targets.threshold), None)
    measured = {
        name: judgements[name].measured if judgements else measure_fixed(gauge, fixed)
        for name, gauge in gauges.items()
        if fixed is not None
    }
    shipped = [Shipped(name, at.overall, None) for name, at in measured.items() if not judgements]
    for name, judged in judgements.items():
        shipped.append(Shipped(name, judged.measured.overall, judged.verdict, judged.reason, judged.requirements))
        findings += judged.findings
    deciding = worst(judgements.values())
    pairs, all_pairs = list[Pair](), list(combinations(systems, 2))
    for a, b in all_pairs:
        progress.report(Text("Comparing"), len(pairs) / len(all_pairs))
        contrast = Contrast(gauges[a.name].estimator, gauges[b.name].estimator, paired)
        points = [_point_difference(contrast, one, other) for one, other in zip(a.points, b.points, strict=True)]
        drift = _drift(populations[a.name], populations[b.name], policy, threshold) if paired else None
        is_new_point = policy is not None or any(len(at.mix.gauges) > 1 for at in measured.values())
        at_fixed = _shipped_difference(contrast, measured[a.name], measured[b.name]) if is_new_point else None
        auc, eer = contrast.auc(a.auc, b.auc), contrast.eer(a.eer, b.eer)
        pairs.append(Pair(a.name, b.name, paired, False, auc, eer, points, drift, at_fixed))
    rule = next(iter(populations.values())).rule.symbol
    result = Comparison(
        rule,
        systems,
        _adjusted(pairs, float(call.reporting.confidence)),
        limits or None,
        shipped or None,
        deciding.verdict if deciding else None,
        deciding.reason if deciding else None,
        list(dict.fromkeys(leak for one in judgements.values() for leak in one.not_checked)) if deciding else None,
        **call.common(findings),
    )
    marks = {} if threshold is None else dict.fromkeys(gauges, threshold)
    call.attach(
        result,
        curves={name: gauge.estimator for name, gauge in gauges.items()},
        thresholds=marks,
        prevalence=prevalence,
    )
    return result
