"""Is the new model, or the quantized one, really different?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

from msgspec.structs import replace

from verdet.analysis import groups as grouping
from verdet.analysis.differences import Compared, Pair, differences
from verdet.analysis.disparities import means_of
from verdet.analysis.fixed import measure_fixed
from verdet.analysis.metrics import metric_named
from verdet.analysis.metrics.ranking import Ranking, in_order_of_merit
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import in_common_periods
from verdet.analysis.scored.streamed import exactly
from verdet.analysis.summary import System
from verdet.analysis.thresholds.guards import Leak
from verdet.analysis.thresholds.picking import Status, pick_thresholds
from verdet.analysis.thresholds.shipping import with_the_aims_of
from verdet.analysis.thresholds.two import pick_two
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
    no_limit,
    worst,
)
from verdet.findings import rates
from verdet.keywords.kinds import Array, ResultLike, TrialsLike
from verdet.keywords.shared import Limits
from verdet.keywords.studies import CompareOptions
from verdet.messages import Finding, InputError, Text
from verdet.options import Options, Target
from verdet.options.signatures import lists_options
from verdet.policy import Policy
from verdet.results.records import Record
from verdet.results.result import PlainResult
from verdet.studies.shared.call import Call, Drawn
from verdet.studies.shared.metrics import settle_metrics
from verdet.studies.shared.prepare import load_dev, load_policy
from verdet.studies.shared.systems import Systems, load_systems
from verdet.uncertainty import Estimate, Point
from verdet.uncertainty.differences import LEAST_ERRORS
from verdet.uncertainty.estimates import Difference

_OF_ONE_SYSTEM = ("reversed-scores", "coarse-scores", "missing-scores", "time-blocks")


class Rechosen(Record, frozen=True):
    """What ``threshold --policy`` would choose for a system on this data: the same limits, and its own threshold."""

    status: Status
    threshold: float | None
    thresholds: dict[str, float] | None = None
    """Where each scenario has its own."""


class Shipped(Record, frozen=True):
    name: str
    point: Point
    verdict: Verdict | None
    reason: Reason | None = None
    requirements: list[Requirement] | None = None
    rechosen: Rechosen | None = None


class Comparison(PlainResult, frozen=True):
    """What ``compare`` gives: each system's summary, and the differences of each pair."""

    rule: str
    systems: list[System]
    differences: list[Pair]
    ranking: Ranking | None = None
    """By the first metric of ``--show``; else by the first point at a target, or the EER."""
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


@lists_options(CompareOptions)
def compare(
    *systems: TrialsLike | Array | ResultLike | Sequence[TrialsLike | ResultLike], **options: Unpack[CompareOptions]
) -> Comparison:
    """Differences a - b in AUC, EER and the rates at some points, each with an interval and a p-value.

    Systems are paired where their trials are the same. ``p_adjusted`` is Holm's, over every difference. With limits,
    each system gets the verdict that ``check`` would give it, and ``verdict`` is the worst of them.

    Parameters
    ----------
    *systems : path, table, Trials, Curve or Result
        One for each system, as arguments, a list or a dict by name; or one table, with several ``score`` columns.
    **options

    Returns
    -------
    Comparison

    References
    ----------
    E. R. DeLong, D. M. DeLong and D. L. Clarke-Pearson, "Comparing the areas under two or more correlated receiver
    operating characteristic curves: a nonparametric approach", Biometrics 44 (1988).

    S. Holm, "A simple sequentially rejective multiple test procedure", Scandinavian Journal of Statistics 6 (1979).

    Examples
    --------
    >>> table = {"label": [1, 1, 1, 0, 0, 0], "old": [5, 2, 6, 3, 1, 4], "new": [5, 4, 6, 3, 1, 2]}
    >>> pair = compare(table, score=["old", "new"]).differences[0]
    >>> round(pair.auc.value, 3), pair.paired, pair.differs
    (-0.222, True, False)
    """
    given = systems[0] if len(systems) == 1 else list(systems)
    return Call("compare", CompareOptions, options, *systems).run(lambda call: _compare(call, given))


def _check_options(options: Options, policy: Policy | None, limits: dict[str, float]) -> None:
    if not limits and options.dev is not None:
        raise no_limit()
    if policy is None and not options.threshold:
        if limits:
            raise no_fixed_threshold()
        if grouping.has_traffic(options, scenarios=True):
            raise InputError(
                Text("Here --traffic weights the rates at a fixed threshold: give --policy or --threshold.")
            )
    elif limits and len({*options.threshold, *([policy.threshold] if policy else [])}) > 1:
        raise InputError(Text("A verdict is on one threshold. Give one --threshold, or the --policy alone."))


def _compare(call: Call, given: Any) -> Comparison:
    policy = load_policy(call, call.options.policy)
    settle_metrics(call)
    options, limits = call.options, limits_with(call.options.limits, policy)
    _check_options(options, policy, limits)
    systems = load_systems(call, given, policy, for_verdicts=bool(limits))
    standard, measured = None, list(systems.scored.values())
    if limits:
        # The dev data has the scores that chose the threshold: the policy's, or else the first system's.
        own = {
            "score": None if policy else options.score[:1],
            "center": options.center[:1],
            "cohort": options.cohort[:1],
            "key_by_row": options.key_by_row and options.key is not None,
        }
        dev = load_dev(call, policy, systems.first_steps, **own)
        allowed = options.allow_shared_subjects
        standard = (
            Standard.of(limits, policy, dev, allowed)
            if policy
            else Standard(limits, options.threshold[0], None, dev, allowed)
        )
    return exactly(lambda: _measure(call, systems, policy, standard), measured)


def _targets(options: Options, systems: Mapping[str, ScoredTrials]) -> list[Target]:
    """Unless some are asked for, the first two default FARs at which every system has enough errors."""
    smallest = min(systems.values(), key=lambda scored: scored.curve.impostor.total)
    resolved = [far for far in smallest.default_targets() if far.value * smallest.curve.impostor.total >= LEAST_ERRORS]
    return options.targets or resolved[:2]


def _summary(name: str, scored: ScoredTrials, targets: Sequence[Target]) -> System:
    system = scored.summary(System, [scored.at(target) for target in targets], name=name, **scored.overall_figures())
    groups = grouping.measure_groups(grouping.by_columns(scored), system.points, system.eer.point)
    return replace(system, groups=groups or None, means=means_of(groups))


def _findings(compared: Sequence[Compared], paired: bool) -> Iterator[Finding]:
    systems = [one.summary for one in compared]
    for scored, system, _ in compared:
        yield from scored.calibration_findings(system)
    for scored, system, _ in compared:
        for finding in scored.findings(system.auc.value, system.points):
            is_own = finding.code in _OF_ONE_SYSTEM and finding.details.get("missing") != "drop"
            yield finding.of(system.name) if is_own or (not paired and finding.severity != "note") else finding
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


def _rechosen(scored: ScoredTrials, policy: Policy, limits: dict[str, float]) -> Rechosen | None:
    unlimited = scored.options.replace(**dict.fromkeys(("dcf", *scored.options.given(Limits))))
    aimed = scored.using(with_the_aims_of(policy, unlimited, ()))
    try:
        picked = pick_two(aimed, limits).strict if policy.lenient else pick_thresholds(aimed, limits, 1)
    except InputError:
        return None  # As for a scenario that lacks a class here, which the verdict could do without.
    has_several = picked.status != "infeasible" and policy.threshold is None
    each = dict(zip(picked.traffic.scenarios, picked.thresholds, strict=True)) if has_several else None
    return Rechosen(picked.status, picked.one_threshold, each)


def _shipped(name: str, point: Point, judged: Judgement | None, policy: Policy | None) -> Shipped:
    if judged is None:
        return Shipped(name, point, None)
    limits = limits_with(judged.scored.options.limits, policy)
    rechosen = None if policy is None else _rechosen(judged.scored, policy, limits)
    return Shipped(name, point, judged.verdict, judged.reason, judged.requirements, rechosen)


def _ranking(systems: Sequence[System], pairs: Sequence[Pair], options: Options) -> Ranking | None:
    figures: list[Estimate]
    found: list[Difference | None]
    first = next(iter(options.targets), None)
    if options.show:
        typed = options.show[0]
        figures, found = [one.metrics[typed] for one in systems], [pair.metrics[typed] for pair in pairs]
    elif first is not None and first.kind != "threshold":
        typed = f"frr@{first.value:g}" if first.kind == "far" else f"fpr@{1 - first.value:.12g}"
        free = "frr" if first.kind == "far" else "far"
        figures, found = [getattr(s.points[0], free) for s in systems], [getattr(p.points[0], free) for p in pairs]
    else:
        typed, figures, found = "eer", [one.eer for one in systems], [pair.eer for pair in pairs]
    order = in_order_of_merit(metric_named(typed), {s.name: one for s, one in zip(systems, figures, strict=True)})
    alpha = 1 - options.confidence
    apart = [
        {p.a, p.b} for p, d in zip(pairs, found, strict=True) if d and d.p_adjusted is not None and d.p_adjusted < alpha
    ]
    return Ranking(typed, order, [name for name in order[1:] if {name, order[0]} not in apart]) if order else None


def _measure(call: Call, systems: Systems, policy: Policy | None, standard: Standard | None) -> Comparison:
    options, paired = call.options, systems.paired
    judgements = {} if standard is None else {name: judge(one, standard) for name, one in systems.scored.items()}
    # Each is judged in the blocks of time that it needs, but their differences need common ones.
    each = in_common_periods(systems.scored) if paired else systems.scored
    targets, threshold = _targets(options, each), policy.threshold if policy else next(iter(options.threshold), None)
    fixed, compared = policy.fixed if policy else threshold, []
    for name, scored in each.items():
        shipped = judgements[name].measured if judgements else None
        if shipped is None and fixed is not None:
            shipped = measure_fixed(scored, fixed)
        compared.append(Compared(scored, _summary(name, scored, targets), shipped))
    findings = [*_findings(compared, paired), *(finding for one in judgements.values() for finding in one.findings)]
    deciding = worst(judgements.values())
    marks = [] if threshold is None else [threshold]
    pairs = differences(compared, policy or threshold, paired=paired)
    return Comparison(
        rule=compared[0].scored.rule.symbol,
        systems=[one.summary for one in compared],
        differences=pairs,
        ranking=_ranking([one.summary for one in compared], pairs, options),
        limits=standard.limits if standard else None,
        shipped=[
            _shipped(system.name, at.overall, judgements.get(system.name), policy) for _, system, at in compared if at
        ]
        or None,
        verdict=deciding.verdict if deciding else None,
        reason=deciding.reason if deciding else None,
        not_checked=list(dict.fromkeys(leak for one in judgements.values() for leak in one.not_checked))
        if deciding
        else None,
        **call.common(findings, [Drawn(name, scored, marks) for name, scored in each.items()]),
    )
