"""How the dev scores were spread, and how far another spread lies from that."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import chdtri

from verdet.analysis.fixed import Measured
from verdet.analysis.scored.base import ScoredTrials
from verdet.arrays import Floats
from verdet.curve.shares import Mixture
from verdet.policy.parts import Baseline
from verdet.uncertainty import Estimator, Point
from verdet.uncertainty.clusters import subject_sums

DECILES = 10
NOTABLE_PSI = 0.1


def effective_rows(estimator: Estimator) -> float:
    """How many independent trials these are worth, by how the upper half of each class's scores goes by subject."""
    total = 0.0
    for own in estimator.bounds.clusters or ():
        trials = own.trials
        if not len(trials.levels) or trials.first is None or estimator.evidence.is_binned:
            sizes = own.design.subject_sizes
            total += min(float(sizes.sum() ** 2 / (np.square(sizes).sum() or 1)), own.scores.total)
            continue
        amounts = np.ones(len(trials.levels))
        for factor in (factor for factor in (trials.weights, trials.counts) if factor is not None):
            amounts *= factor
        middle = own.scores.levels[len(own.scores.levels) // 2] if len(own.scores.levels) else 0
        upper = max(trials.levels >= middle, trials.levels > middle, key=lambda mask: mask.std())
        share = np.average(upper, weights=amounts)
        sums = subject_sums(trials.first, trials.second, amounts * (upper - share), own.subjects)
        variance = float(np.square(sums).sum() / amounts.sum() ** 2)
        total += min(share * (1 - share) / variance, own.scores.total) if variance else own.scores.total
    return float(total or estimator.total("far") + estimator.total("frr"))


def _baseline(mixtures: Sequence[Mixture], edges: list[float], scored: ScoredTrials, point: Point) -> Baseline | None:
    amounts, failed = np.sum([one.between(edges) for one in mixtures], 0), sum(one.failed for one in mixtures)
    if not amounts.sum():
        return None
    return Baseline(
        edges,
        (amounts / amounts.sum()).round(12).tolist(),
        scored.size,
        effective_rows(scored.estimator),
        failed / (failed + float(amounts.sum())),
        point.alarm_rate,
    )


def baseline_of(scored: ScoredTrials, dev: Measured) -> Baseline | None:
    """In the mix of classes and scenarios that the policy expects. Of a tail alone there is none."""
    if scored.evidence.tail is not None:
        return None
    alarms, real = dev.traffic.alarms, scored.options.prevalence
    classes = alarms.prevalence, 1 - alarms.prevalence
    edges = Mixture.of(scored.curve, classes if real else None).quantiles(DECILES)
    mixtures = {
        name: Mixture.of(part.curve, [own * share for own, share in zip(classes, member.shares, strict=True)])
        for (name, part), member in zip(dev.traffic.scenarios.items(), alarms.members, strict=True)
    }
    whole = _baseline(list(mixtures.values()), edges, scored, dev.overall)
    each = {
        name: _baseline([mixtures[name]], edges, dev.traffic.scenarios[name], point) for name, point in dev.each.items()
    }
    return whole and replace(whole, scenarios={name: own for name, own in each.items() if own is not None})


def psi(shares: Floats, rows: float, baseline: Baseline) -> float:
    """Σ (a - e) ln(a / e). A bin that is empty on one side counts as half a row there."""
    expected = np.array(baseline.shares)
    used = (shares > 0) | (expected > 0)
    actual, expected = (
        np.where(shares > 0, shares, 0.5 / rows)[used],
        np.where(expected > 0, expected, 0.5 / baseline.trials)[used],
    )
    return float(np.sum((actual - expected) * np.log(actual / expected)))


def psi_by_chance(rows: float, baseline: Baseline, alpha: float) -> float:
    """What sampling alone exceeds with this chance: a quantile of (1/n + 1/m) χ²."""
    # With a few dozen rows to a bin, the real tail is heavier than that of χ².
    return float(chdtri(max(len(baseline.edges), 1), alpha / 3)) * (1 / rows + 1 / baseline.rows)
