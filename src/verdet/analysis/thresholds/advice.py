"""What would help when no threshold is proved, and how large a test should be."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from scipy.special import ndtri

from verdet.analysis.detection.review import Review
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.thresholds.search import Search
from verdet.analysis.thresholds.verdicts import Judgement
from verdet.analysis.traffic import Limited, Part
from verdet.curve import Cut
from verdet.results.records import Record
from verdet.uncertainty import Estimator, Point
from verdet.uncertainty.bounds import ErrorType
from verdet.uncertainty.clusters import ClusteredErrors, Design
from verdet.uncertainty.sizes import growth_to_prove, rounded_up, subjects_for_pairs, trials_for_power

POWER = 0.8
_SPARSE = 4
"""A list of pairs is as good as independent trials while it has one in so many of the possible pairs."""
_CLASS_NAMES = {"far": "impostor", "frr": "genuine", "attack": "attack"}


class MoreData(Record, frozen=True):
    """``factor`` times as much data at the same rate would prove the limit; ``None`` if none would."""

    rate: str
    factor: float | None
    trials: int | None
    needs_new_subjects: bool
    subjects: int | None = None
    """Where subjects are what is lacking: how many in all, each tested as these were."""


class SecondFactor(Record, frozen=True):
    """With this system at ``threshold``, and both required to match, if their errors are independent."""

    threshold: float | None
    max_far: float
    max_frr: float


class Advice(Record, frozen=True):
    frr_at_far_limit: Point | None = None
    far_at_frr_limit: Point | None = None
    more_data: list[MoreData] | None = None
    second_factor: SecondFactor | None = None
    test_trials: dict[str, int | None] | None = None
    """The test size at which a pass is 80% likely, if the dev rates hold."""
    test_subjects: int | None = None
    review: Review | None = None
    """What ``--review`` would give."""


class _Term(NamedTuple):
    """What one scenario adds to the bound of a limited rate."""

    estimator: Estimator
    error_type: ErrorType
    clustered: ClusteredErrors
    share: float
    alpha: float

    @staticmethod
    def of(limited: Limited, part: Part, cut: Cut, alpha: float) -> _Term:
        error_type: ErrorType = "frr" if limited.rate == "frr" else "far"
        return _Term(part.estimator, error_type, part.estimator.bounds.clustered(error_type, cut), part.share, alpha)

    @property
    def pairs(self) -> Design | None:
        """The class's design, if its trials are pairs of known subjects."""
        clusters = self.estimator.evidence.clusters
        design = clusters[self.error_type == "far"].design if clusters and not self.estimator.bounds.people else None
        return design if design is not None and design.is_paired else None

    @property
    def has_all_pairs(self) -> bool:
        """Whether most subjects were tried against most others, so that trials grow as the square of subjects."""
        return self.pairs is not None and self.pairs.cells >= self.pairs.subjects * (self.pairs.subjects - 1) / 4

    def upper(self, growth: float, luck: float = 0.0) -> float:
        """The bound with so many times the subjects, or the trials if there are none, at the same rate.

        With ``luck``, half an error is added to the rate, and the errors come out so many standard deviations higher.
        """
        errors, total, effect, pads, cells = self.clustered
        trials = growth**2 if self.has_all_pairs else growth
        if self.has_all_pairs:
            # Each subject is then in more pairs, so what subjects add to the design effect grows too.
            shared = (effect - 1) * max(growth - 1, 0)
            effect, pads = effect + shared, (pads[0], pads[1] + 4 * shared)
        errors = (errors + (self.clustered.trials_worth_one / 2 if luck else 0)) * trials
        errors = min(errors + luck * math.sqrt(errors * effect), total * trials)
        grown = ClusteredErrors(errors, total * trials, effect, pads, cells * trials)
        return self.share * self.estimator.bounds.of_errors(grown, self.alpha)[1]


def _more_data(rate: str, limit: float, terms: Sequence[_Term], size: _Size) -> MoreData:
    growth = growth_to_prove(lambda growth: sum(term.upper(growth) for term in terms), limit, 1)
    recur = size.subjects is not None or any(term.estimator.evidence.subjects for term in terms)
    if growth is None:
        return MoreData(rate, None, None, recur)
    factor = round(growth**2, 1) if all(term.has_all_pairs for term in terms) else growth
    subjects = None if size.subjects is None else rounded_up(growth * size.subjects)
    return MoreData(rate, factor, rounded_up(factor * size.trials[rate]), recur, subjects)


class _Size(NamedTuple):
    """How much data there is now: the trials behind each rate, and the subjects."""

    trials: dict[str, int]
    subjects: int | None

    @staticmethod
    def of(scored: ScoredTrials) -> _Size:
        estimator = scored.estimator
        attacks = scored.attacks[None].total("far") if scored.attacks else 0
        trials = {"far": estimator.total("far"), "frr": estimator.total("frr"), "attack": attacks}
        counted = None if estimator.method.assumes_independence else scored.subject_count()
        people = scored.people and min(scored.people, max(trials.values()))
        return _Size(trials, min(filter(None, (people, counted)), default=None))


def _hardest(scored: ScoredTrials, rates: Sequence[Limited], terms: Callable[[Limited], list[_Term]]) -> list[MoreData]:
    """For each kind of rate, the case that needs the most."""
    size, needs = _Size.of(scored), dict[str, MoreData]()
    for limited in (limited for limited in rates if limited.alarms is None):
        need = _more_data(limited.rate, limited.limit, terms(limited), size)
        needs[limited.rate] = max(need, needs.get(limited.rate, need), key=lambda one: one.factor or math.inf)
    return [need for need in needs.values() if need.factor != 1]


def _searched_terms(search: Search, levels: list[float], limited: Limited) -> list[_Term]:
    return [
        _Term.of(
            limited, part, part.estimator.curve.cut_at(levels[part.scenario]), search.scenarios[part.scenario].alpha
        )
        for part in limited.parts
    ]


def data_to_settle(scored: ScoredTrials, search: Search, levels: list[float]) -> list[MoreData]:
    return _hardest(scored, search.limited, lambda limited: _searched_terms(search, levels, limited))


def likely_test_size(scored: ScoredTrials, search: Search, levels: list[float]) -> Advice:
    """Dev's rates with half an error added, since a threshold is tuned to the data that chose it."""
    size, growths, subject_growths = _Size.of(scored), dict[str, float](), list[float]()
    power = POWER ** (1 / max(len(search.limits), 1))
    for limited in search.limited:
        terms = _searched_terms(search, levels, limited)
        rate = sum(term.share * term.clustered.errors / term.clustered.total for term in terms)
        for term in terms:
            worth = term.clustered.total / term.clustered.trials_worth_one
            alpha = term.estimator.bounds.one_sided / len(search.scenarios)
            needed = trials_for_power(limited.limit, rate + 0.5 / worth, alpha, power)
            growth = math.inf if needed is None else needed[0] / min(worth, term.clustered.cells)
            subject_growths.append(growth)
            if term.has_all_pairs and needed is not None:
                alone = term._replace(share=1.0, alpha=alpha)
                limit = limited.limit - rate + term.clustered.errors / term.clustered.total
                upper = partial(alone.upper, luck=float(ndtri(power)))
                subject_growths[-1] = growth_to_prove(upper, limit, 0.1) or math.inf
                growth = subject_growths[-1] ** 2
            elif term.pairs is not None and needed is not None:
                # Fewer subjects would have to repeat their pairs.
                subject_growths[-1] = max(growth, subjects_for_pairs(_SPARSE * needed[0]) / term.pairs.subjects)
            growths[limited.rate] = max(growth, growths.get(limited.rate, 0))
    trials = {_CLASS_NAMES[rate]: rounded_up(growth * size.trials[rate]) for rate, growth in growths.items()}
    subjects = rounded_up(max(subject_growths) * size.subjects) if growths and size.subjects else None
    return Advice(test_trials=trials or None, test_subjects=subjects)


def second_factor(half_frr: Point, limits: dict[str, float]) -> SecondFactor | None:
    """``half_frr`` is this system at half the FRR limit. FARs multiply, and so do TARs."""
    far, frr = half_frr.far.value, half_frr.frr.value
    if not far or frr is None or far <= limits["far"]:
        return None
    return SecondFactor(half_frr.threshold, limits["far"] / far, 1 - (1 - limits["frr"]) / (1 - frr))


def data_to_settle_verdict(judgement: Judgement) -> list[MoreData]:
    """For each limit that is neither proved nor broken."""
    if judgement.reason == "independence-unknown" or judgement.review is not None:
        return []
    thresholds = judgement.measured.thresholds

    def terms(limited: Limited) -> list[_Term]:
        ways = len(thresholds) if limited.scenario is None else 1
        cuts = (part.estimator.curve.cut_at_threshold(thresholds[part.scenario]) for part in limited.parts)
        return [
            _Term.of(limited, part, cut, part.estimator.bounds.one_sided / ways)
            for part, cut in zip(limited.parts, cuts, strict=True)
        ]

    undecided = [
        limited
        for limited, requirement in zip(judgement.limited, judgement.requirements, strict=False)
        if requirement.verdict == "inconclusive" and requirement.measured.value is not None
    ]
    return _hardest(judgement.scored, undecided, terms)
