"""The one judge: every verdict, its exit status, and what it must rule out first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from verdet import progress
from verdet.analysis.detection.review import Review, measure_review
from verdet.analysis.fixed import Measured, measure_fixed
from verdet.analysis.points import rate_at
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.thresholds.guards import Leak, changed_notes, guard, unseen_backend
from verdet.analysis.traffic import OF_THE_MIX, Limited, Traffic, empty_class
from verdet.io.spelling import plain_label
from verdet.limits import needs_memory
from verdet.messages import Finding, InputError, Suggestion, Text, Wording
from verdet.messages.names import class_name, rate_name
from verdet.options.values import contradiction, flag
from verdet.policy import Policy
from verdet.policy.parts import Scenarios
from verdet.results.records import Record
from verdet.uncertainty import Rate
from verdet.uncertainty.bounds import ERROR_TYPES

Verdict = Literal["pass", "fail", "inconclusive"]
Doubt = Literal["independence-unknown", "interval-assumes-independence"]
Reason = Literal["limit-broken", "too-little-data"] | Doubt
EXIT_STATUS = {"found": 0, "pass": 0, "infeasible": 3, "fail": 3, "unproven": 4, "inconclusive": 4}
LIMIT_KEYWORDS = {
    "far": ("max_far", "max_fpr"),
    "frr": ("max_frr", "max_fnr"),
    "per_hour": ("max_far", "max_fpr"),
    "attack": ("max_attack_rate",) * 2,
    "alarm": ("max_alarm_rate",) * 2,
    "precision": ("min_precision",) * 2,
    "review": ("max_review",) * 2,
}
"""For each limited rate, its keyword in biometric terms and in the others."""
_WORST_FIRST = ("fail", "inconclusive", "pass", None)


class Requirement(Record, frozen=True):
    """One limit, on the overall rate or on that of a scenario or attack type."""

    rate: str
    of: str | None
    limit: float
    measured: Rate
    verdict: Verdict
    scenario: str | None = None
    """For attacks in one scenario, since ``of`` is their type."""


@dataclass(frozen=True)
class Standard:
    """What test data is held to, and where that came from."""

    limits: dict[str, float]
    fixed: float | Scenarios
    policy: Policy | None = None
    dev: ScoredTrials | None = None
    allow_shared_subjects: bool = False
    lenient: float | Scenarios | None = None
    """With two thresholds, the one that keeps the limit on FRR."""

    @staticmethod
    def of(limits: dict[str, float], policy: Policy, dev: ScoredTrials | None, allow_shared_subjects: bool) -> Standard:
        lenient = None if policy.lenient is None else policy.lenient.fixed
        return Standard(limits, policy.fixed, policy, dev, allow_shared_subjects, lenient)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict | None
    reason: Reason | None
    limited: list[Limited]
    requirements: list[Requirement]
    """One for each of the limited rates, and then any for the share to review."""
    not_checked: list[Leak]
    findings: list[Finding]
    scored: ScoredTrials
    measured: Measured
    review: Review | None = None


Judged = TypeVar("Judged", Judgement, Requirement)


def worst(judged: Iterable[Judged]) -> Judged | None:
    return min(judged, key=lambda one: _WORST_FIRST.index(one.verdict), default=None)


def judge(test: ScoredTrials, standard: Standard) -> Judgement:
    """``pass``: every upper bound meets its limit, and it is known who was tested. ``fail``: a lower bound is over."""
    _refuse_other_weights(test, standard.policy)
    leaks, not_checked = guard(test, standard.dev, standard.policy, standard.allow_shared_subjects)
    findings = [*leaks, *changed_notes(test.options, standard.policy), *unseen_backend(test, standard.policy)]
    progress.report(Text("Working out intervals"))
    return judged(test, standard, findings, not_checked)


def judged(scored: ScoredTrials, standard: Standard, findings: list[Finding], not_checked: list[Leak]) -> Judgement:
    """The verdict alone, once leaks are ruled out, or for a log that came after the policy shipped."""
    limits, fixed = standard.limits, standard.fixed
    require_classes(scored, limits)
    measured = measure_fixed(scored, fixed)
    if measured.overall.reason is not None:
        raise InputError(Text("The threshold cannot be judged. {reason}", reason=measured.overall.reason))
    for name in measured.each:
        require_classes(measured.traffic.scenarios[name], limits, name)
    if "attack" in limits:
        _require_attack_types(scored, measured.traffic, standard)
        findings = [*findings, *untried_attacks(measured.traffic)]
    limited = measured.traffic.limited(limits, fixed.budget if isinstance(fixed, Scenarios) else "shared")
    lenient, review = measured, None
    if standard.lenient is not None:
        lenient = measure_fixed(scored, standard.lenient, measured.traffic)
        review = measure_review(measured, lenient)
    requirements = [_requirement(rate, lenient if rate.is_loss else measured) for rate in limited]
    if "review" in limits:
        if review is None:
            raise InputError(Text("--max-review needs a policy with two thresholds: choose it with --review."))
        requirements.append(
            Requirement(
                "review", None, limits["review"], review.share, verdict_on("review", review.share, limits["review"])
            )
        )
    deciding = worst(requirements)
    verdict = deciding.verdict if deciding else None
    if verdict is not None:
        refuse_reversed(scored, measured.traffic, fixed, has_failed=verdict == "fail")
    reason: Reason | None = "limit-broken" if verdict == "fail" else "too-little-data"
    if verdict == "pass" or (verdict == "inconclusive" and scored.is_in_doubt):
        reason = doubt_about(scored)
        verdict = "pass" if reason is None else "inconclusive"
    return Judgement(
        verdict, reason if verdict else None, limited, requirements, not_checked, findings, scored, measured, review
    )


def doubt_about(scored: ScoredTrials) -> Doubt | None:
    """Why the bounds may be too narrow to pass on."""
    if scored.independent:
        return None
    if not scored.knows_subjects:
        return "independence-unknown"
    if scored.estimator.method.assumes_independence and (scored.people or scored.ids_recur()):
        return "interval-assumes-independence"
    return None


def _requirement(limited: Limited, measured: Measured) -> Requirement:
    point = measured.overall if limited.scenario is None else measured.each[limited.scenario]
    rate: Rate | None
    if limited.rate != "attack":
        rate, of, scenario = rate_at(point, limited.rate) or Rate.undefined(0), limited.scenario, None
    else:
        types = {kind.value: kind.rate for kind in point.attack_types or ()}
        of, scenario = limited.attack_type, limited.scenario
        rate = point.attacks if of is None else types[of]
    assert rate is not None
    verdict = verdict_on(limited.rate, rate, limited.limit)
    return Requirement(limited.rate, of, limited.limit, rate, verdict, scenario)


def verdict_on(name: str, rate: Rate, limit: float) -> Verdict:
    if rate.at_most is None or rate.at_least is None:
        return "inconclusive"
    if name == "precision":
        return "pass" if rate.at_least >= limit else "fail" if rate.at_most < limit else "inconclusive"
    return "pass" if rate.at_most <= limit else "fail" if rate.at_least > limit else "inconclusive"


def refuse_reversed(
    scored: ScoredTrials, traffic: Traffic, fixed: float | Scenarios, *, has_failed: bool = False
) -> None:
    """In the whole, and in each scenario. The sign is weaker in one scenario, so a failure then stands."""
    # Scenarios with their own thresholds may lie on scales that cannot be pooled.
    if not (isinstance(fixed, Scenarios) and len(set(fixed.thresholds.values())) > 1):
        scored.refuse_reversed(None, has_failed=has_failed)
    if len(traffic.scenarios) > 1 and not has_failed:
        for name, scenario in traffic.scenarios.items():
            scenario.refuse_reversed(name, has_failed=False)


def limits_with(given: dict[str, float], policy: Policy | None) -> dict[str, float]:
    stored: dict[str, float] = dict(policy.limits.items()) if policy else {}
    for name, limit in given.items():
        if stored.get(name, limit) != limit:
            raise contradiction(LIMIT_KEYWORDS[name][Wording.current().terms != "biometric"], limit, stored[name])
    return stored | given


def _refuse_other_weights(test: ScoredTrials, policy: Policy | None) -> None:
    """Other weights or traffic than the search had would make it a verdict on other rates."""
    if policy is None:
        return
    for keyword in ("traffic", "impostor_traffic"):
        given = getattr(test.options, keyword)
        if given is not None and getattr(policy.scenarios, keyword, None) is None:
            raise contradiction(keyword, given, None)
    if policy.reading:
        stored, own = policy.reading.columns.get("weight"), test.data.reading().columns.get("weight")
        if stored is None and own is not None:
            raise contradiction("weight", own, None)
        if stored is not None and own is None:
            raise InputError(
                Text(
                    "The policy's rates are weighted by {column:q}, but {file} has no weights.",
                    column=stored,
                    file=test.name,
                )
            )


def _as_limit_on_attacks(scored: ScoredTrials) -> list[Suggestion]:
    limits = scored.options.limits
    if not scored.attacks or "far" not in limits or "attack" in limits:
        return []
    changes = {"max_far": None, "max_fpr": None, "max_attack_rate": limits["far"]}
    return [Suggestion(Text("To hold each type of attack to that limit:"), changes)]


def require_classes(scored: ScoredTrials, limits: dict[str, float], scenario: str | None = None) -> None:
    needed = {*limits, *(("far",) if "per_hour" in limits else ())}
    if "precision" in limits or (scored.options.prevalence and limits.keys() & OF_THE_MIX):
        needed |= {*ERROR_TYPES}
    for error_type in ERROR_TYPES:
        if error_type in needed and not scored.estimator.total(error_type):
            if scenario is not None:
                raise empty_class(scenario, error_type)
            raise InputError(
                Text(
                    "{file} has no {kind} trials, so {rate} is unknown.",
                    file=scored.name,
                    kind=class_name(error_type),
                    rate=rate_name(error_type),
                ),
                suggestions=_as_limit_on_attacks(scored) if error_type == "far" else (),
            )
    if limits.keys() & OF_THE_MIX and scored.attacks:
        raise InputError(Text("A limit on alarms or precision takes two classes. Make the attacks one of them."))
    if limits.keys() & OF_THE_MIX and scored.has_one_owner and scored.evidence.is_binned and scored.evidence.subjects:
        raise needs_memory(Text("A limit on alarms or precision"))
    if "per_hour" in limits and not scored.hours:
        raise InputError(Text("By {option}, the {impostor} trials take no time at all.", option=flag("duration")))
    if "attack" in limits and scenario is None and not scored.attacks:
        raise InputError(
            Text(
                "A limit on attacks needs attacks in {file}: give --attack or --attack-type.",
                file=scored.name,
            )
        )


def _types(attacks: Iterable[str | None]) -> list[str]:
    """The types of these attacks; one without a name if they have none."""
    kinds = list(attacks)
    return [kind or "" for kind in kinds if kind is not None or len(kinds) == 1]


def attack_types(traffic: Traffic) -> dict[str, list[str]]:
    return {name: _types(scored.attacks) for name, scored in traffic.scenarios.items()}


def _absent(wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    known = set(map(plain_label, present))
    return [kind for kind in wanted if plain_label(kind) not in known and (kind or not known)]


def _require_attack_types(scored: ScoredTrials, traffic: Traffic, standard: Standard) -> None:
    """Each type that the search was held to, in each scenario that had it."""
    policy, fixed, file = standard.policy, standard.fixed, scored.name
    wanted = [kind.value for kind in policy.origin.dev.attack_types or ()] if policy else []
    if policy and "attack_type" not in scored.data.reading().columns and len(scored.attacks) > 1:
        wanted += policy.origin.labels.attack  # The labels are the types here, though the dev data had only one.
    wanted += _types(standard.dev.attacks) if standard.dev else []
    if absent := _absent(list(dict.fromkeys(wanted)), _types(scored.attacks)):
        raise InputError(
            Text(
                "{file} has no attack of the types {names:list}, which the dev data has, so it cannot judge the limit "
                "on attacks.",
                file=file,
                names=absent,
            )
        )
    held: Mapping[str, list[str]] = (fixed.attack_types or {}) if isinstance(fixed, Scenarios) else {}
    for scenario, present in attack_types(traffic).items():
        if absent := _absent(held.get(scenario, []), present):
            raise InputError(
                Text(
                    "In scenario {scenario:q}, {file} has none of the attacks {names:list} that the dev data has "
                    "there, so it cannot judge the limit on attacks.",
                    scenario=scenario,
                    file=file,
                    names=[kind or Text("of any type") for kind in absent],
                )
            )


def untried_attacks(traffic: Traffic) -> Iterator[Finding]:
    everywhere = _types(traffic.attack_parts)
    for scenario, present in attack_types(traffic).items():
        if absent := _absent(everywhere, present):
            yield Finding(
                "untried-attacks",
                "warning",
                Text(
                    "No attacks {names:list} were tried in {scenario:q}, so the limit says nothing of them there.",
                    names=[kind or Text("of any type") for kind in absent],
                    scenario=scenario,
                ),
                Text("An attacker picks the scenario. Try each type of attack in each one."),
                details={"scenario": scenario, "types": absent},
            )


def no_fixed_threshold() -> InputError:
    return InputError(Text("A verdict needs a threshold that was fixed beforehand: give --policy or --threshold."))


def no_limit() -> InputError:
    return InputError(Text("With no limit there is no verdict: give {max_far}, {max_frr} or both."))
