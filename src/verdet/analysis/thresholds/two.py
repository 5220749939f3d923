"""Picking two thresholds where one cannot meet both limits."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from verdet.analysis.detection.review import Review, measure_review
from verdet.analysis.fixed import measure_fixed
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.thresholds.picking import Picked, budget_of, fixed_thresholds, pick_thresholds, worst_status
from verdet.policy.parts import Scenarios


class Two(NamedTuple):
    strict: Picked
    """With the status of both."""
    lenient: float | Scenarios | None = None
    review: Review | None = None


def _with_review(strict: Picked, lenient: Picked, limits: dict[str, float]) -> Two:
    status = worst_status([strict.status, lenient.status])
    if status == "infeasible":
        return Two(replace(strict, status=status, levels=[]))
    scored, budget, turn = strict.scored, budget_of(strict.scored.options, limits), strict.scored.rule.turn
    # Where the limit on FRR allows a stricter threshold still, nothing need be reviewed.
    ends = [min(both, key=turn) for both in zip(lenient.thresholds, strict.thresholds, strict=True)]
    fixed = fixed_thresholds(strict, budget)
    wider = fixed.at(ends) if isinstance(fixed, Scenarios) else ends[0]
    review = measure_review(*(measure_fixed(scored, own, strict.traffic) for own in (fixed, wider)))
    if "review" in limits and (review.share.value or 0) > limits["review"]:
        return Two(replace(strict, status="infeasible", levels=[]), None, review)
    if "review" in limits and scored.options.basis == "bounds" and (review.share.at_most or 0) > limits["review"]:
        status = "unproven"
    return Two(replace(strict, status=status), wider, review)


def pick_two(scored: ScoredTrials, limits: dict[str, float]) -> Two:
    """The lenient one keeps the limit on FRR, and the strict one the others. They are as near as they can be."""
    budget = budget_of(scored.options, limits)
    held = {rate: limit for rate, limit in limits.items() if rate != "review"}
    if (one := pick_thresholds(scored, held, 1, budget)).status == "found":
        return _with_review(one, one, limits)

    def apart(scored: ScoredTrials) -> Two:
        risks = {rate: limit for rate, limit in held.items() if rate != "frr"}
        strict, lenient = (
            pick_thresholds(scored.using(scored.options.replace(pick=pick)), own, 2, budget)
            for own, pick in ((risks, "lenient"), ({"frr": held["frr"]}, "strict"))
        )
        return _with_review(
            replace(strict, ends=None, scored=strict.scored.using(strict.scored.options.replace(pick=None))),
            lenient,
            limits,
        )

    two = apart(scored)
    if two.strict.status == "infeasible" and two.review is not None and scored.options.basis == "bounds":
        # The bounds widen the band, so the observed rates may yet leave little enough to review.
        observed = apart(scored.using(scored.options.replace(basis="observed")))
        if observed.strict.status != "infeasible":
            as_asked = observed.strict.scored.using(two.strict.scored.options)
            return observed._replace(strict=replace(observed.strict, status="unproven", scored=as_asked))
    return two
