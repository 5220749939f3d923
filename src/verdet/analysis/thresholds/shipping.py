"""The policy that a chosen threshold ships as."""

from __future__ import annotations

from collections.abc import Container
from pathlib import PurePath
from typing import Any, cast

from msgspec import UNSET
from msgspec.structs import replace

from verdet.analysis.detection.money import measure_columns
from verdet.analysis.fixed import Measured
from verdet.analysis.monitoring.baseline import baseline_of
from verdet.analysis.thresholds.two import Two
from verdet.analysis.thresholds.verdicts import LIMIT_KEYWORDS
from verdet.findings.leaks.scores import choose_witnesses
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import PerHour
from verdet.policy import Policy, Steps
from verdet.policy.parts import Earlier, Labelling, Origin, Scenarios, Stakes
from verdet.policy.policy import FORMAT_VERSION
from verdet.results.records import Run
from verdet.trials.roles import ID_ROLES

_MOST_INPUTS = 100


def _refuse_ids(fixed: float | Scenarios, steps: Steps, run: Run) -> None:
    keyed = [*(fixed.columns if isinstance(fixed, Scenarios) else ()), *steps.group_columns]
    if private := {run.columns.get(role) for role in ID_ROLES}.intersection(keyed):
        raise InputError(
            Text("A policy holds no ids, so it cannot have a setting for each {column:q}.", column=private.pop())
        )


def with_the_aims_of(policy: Policy, options: Options, given: Container[str]) -> Options:
    """The policy's limits, the scenarios and traffic that they hold in, and how it was picked.

    What is ``given`` stays. Where every limit is given anew, nothing is taken over.
    """
    given_anew = {*options.limits, *(("far", "per_hour") if options.limits.keys() & {"far", "per_hour"} else ())}
    kept = {
        rate: PerHour(at) if rate == "per_hour" else at for rate, at in policy.limits.items() if rate not in given_anew
    }
    limits = {LIMIT_KEYWORDS[rate][0]: at for rate, at in kept.items()}
    if options.limits and not limits:
        return options
    scenarios, origin = policy.scenarios, policy.origin
    # A policy holds amounts of money, but not the costs of --dcf.
    is_known = origin.pick != "cost" or options.cost_fp is not None
    aims: dict[str, Any] = {"basis": origin.basis, "pick": origin.pick if is_known else None}
    aims["review"] = policy.lenient is not None
    if scenarios is not None and "threshold_by" not in given:
        aims |= {"traffic": scenarios.traffic, "impostor_traffic": scenarios.impostor_traffic}
        aims["budget"] = scenarios.budget if policy.limits else None
        aims["by" if policy.threshold is not None else "threshold_by"] = tuple(scenarios.columns)
    return options.replace(**limits, **{key: aim for key, aim in aims.items() if key not in given})


def make_policy(two: Two, fixed: float | Scenarios, dev: Measured, run: Run, lender: Policy | None) -> Policy:
    """``lender`` is a policy whose steps this one took over."""
    picked, lenient = two.strict, two.lenient
    scored, columns, options = picked.scored, run.columns, two.strict.scored.options
    stakes = {keyword: getattr(options, keyword) for keyword in Stakes.__struct_fields__}
    stakes |= {keyword: scored.column(column, keyword) for keyword, column in measure_columns(options).items()}
    _refuse_ids(fixed, scored.steps, run)
    assert picked.status != "infeasible"
    earlier = []
    if lender is not None:
        earlier = [*(lender.origin.earlier or ()), Earlier(lender.origin.digest, lender.origin.witnesses or [])]
    labels = columns.get("label"), columns.get("positive", []), columns.get("negative", [])
    origin = Origin(
        version=run.version,
        time=run.time,
        inputs={PurePath(source.name).name: source.sha256 for source in run.inputs[:_MOST_INPUTS]},
        digest=scored.digest,
        notes=run.notes | ({"excluded": f"{sum(n for _, n in run.excluded.trials)} trials"} if run.excluded else {}),
        terms=cast(Any, run.terms),
        basis=options.basis,
        pick=options.pick,
        confidence=run.confidence,
        labels=Labelling(*labels, list(map(str, scored.data.options.attack))),
        dev=dev.overall,
        witnesses=[choose_witnesses(scores, scored.steps.score_rules[0]) for scores in scored.raw_classes],
        earlier=earlier,
    )
    return Policy(
        format="verdet-policy",
        format_version=FORMAT_VERSION,
        status=picked.status,
        rule=cast(Any, scored.rule.symbol),
        threshold=picked.one_threshold,
        scenarios=fixed if isinstance(fixed, Scenarios) else None,
        limits=cast(Any, options.limits),
        steps=scored.steps,
        origin=origin,
        metric=scored.data.metric,
        reading=replace(scored.data.reading(), independent=scored.independent),
        verdict=None,
        review=lenient.thresholds if isinstance(lenient, Scenarios) else UNSET if lenient is None else lenient,
        stakes=Stakes(**stakes) if any(value is not None for value in stakes.values()) else UNSET,
        baseline=baseline_of(scored, dev) or UNSET,
    )
