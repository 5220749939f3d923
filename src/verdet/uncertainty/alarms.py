"""The alarm rate and the precision, which both classes make together; and false alarms per hour.

Each is of one curve, or of several scenarios with a cut for each.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from verdet.arrays import Floats
from verdet.curve import ClassScores, Cut
from verdet.uncertainty import binomial
from verdet.uncertainty.bounds import ErrorType, Interval
from verdet.uncertainty.clusters import ClusteredErrors, Clusters, Design, SubjectErrors
from verdet.uncertainty.estimates import Rate
from verdet.uncertainty.estimator import Estimator
from verdet.uncertainty.evidence import Evidence
from verdet.uncertainty.people import Crowd

Joint = Literal["alarm", "precision", "per_hour"]
Cuts = Sequence[Cut]
_ORDER: tuple[ErrorType, ErrorType] = "frr", "far"


class Member(NamedTuple):
    """A scenario, with its shares of the genuine and of the impostor traffic."""

    estimator: Estimator
    shares: tuple[float, float]
    hours: float | None
    """What its impostor trials stand for, weighted as they are."""


def mass_of(scores: ClassScores) -> float:
    return scores.mass * scores.unit


def _classes(estimator: Estimator) -> tuple[ClassScores, ClassScores]:
    return estimator.curve.genuine, estimator.curve.impostor


def _accepted_by_subject(clusters: Clusters, row: int) -> Floats:
    """Each subject's weight of the trials from this row of their class up."""
    scores = clusters.scores
    if not scores.total:
        return np.zeros(clusters.subjects)
    sizes, below = clusters.design.subject_sizes, scores.counts[row]
    errors = below if clusters.genuine else scores.total - below
    made = sizes * (errors > 0) if errors in (0, scores.total) else clusters.errors_by_subject(errors)
    # A class's weights are held with a mean of 1.
    return np.maximum(sizes - made if clusters.genuine else made, 0) * (mass_of(scores) / clusters.design.total)


def _of_subjects(hits: Floats, sizes: Floats, trials: int) -> ClusteredErrors:
    """So many trials, of which each subject has ``sizes`` by weight, and among them ``hits``."""
    scale = trials / sizes.sum()
    hits, design = np.minimum(hits, sizes) * scale, Design.of_subjects(sizes * scale)
    squares, cross = (float(np.einsum("i,i", hits, other)) for other in (hits, design.subject_sizes))
    return design.clustered(float(hits.sum()), squares, cross, SubjectErrors.of(hits, design))


class Alarms:
    """Where the classes come in the data's own mix, a rate is one count out of another, and is bounded as such.

    Where the mix is given, or is by design as among pairs of subjects, it follows from the bounds of FAR and FRR.
    """

    def __init__(self, members: Sequence[Member], prevalence: float | None = None, *, reweighted: bool = False) -> None:
        """``reweighted`` says that the shares are given, and not those of the data."""
        self.members, self.reweighted = members, reweighted
        self.bounds = members[0].estimator.bounds
        self.masses = [sum(mass_of(_classes(m.estimator)[side]) for m in members) for side in (0, 1)]
        self.prevalence = prevalence or self.masses[0] / (sum(self.masses) or 1)
        self.is_defined = all(self.masses) if prevalence else any(self.masses)
        evidence = members[0].estimator.evidence
        in_pairs = any(
            own.design.is_paired for m in members for own in m.estimator.bounds.clusters or () if own.scores.total
        )
        is_binned = evidence.is_binned and self.bounds.clusters is not None
        self.by_class = prevalence is not None or reweighted or in_pairs or is_binned
        self.weighted = prevalence is not None or reweighted or evidence.is_weighted

    def _accepted(self, side: int, cuts: Cuts) -> float:
        """The share of a class: TAR or FAR."""
        parts = (
            (m.shares[side], _classes(m.estimator)[side], cut[side]) for m, cut in zip(self.members, cuts, strict=True)
        )
        return sum(share * (own.mass - own.masses[row]) / own.mass for share, own, row in parts if own.mass)

    def _accepted_ends(self, side: int, cuts: Cuts, alpha: float) -> Floats:
        ends, error_type = np.zeros(2), _ORDER[side]
        for member, cut in zip(self.members, cuts, strict=True):
            if member.estimator.total(error_type):
                low, high = member.estimator.bounds.at(error_type, cut, alpha / len(self.members))
                ends += member.shares[side] * np.array((low, high) if side else (1 - high, 1 - low))
        return ends

    def counts(self, cuts: Cuts | None) -> tuple[int, int]:
        """The genuine and the impostor trials that are accepted; with no cuts, all of them."""
        found = [0, 0]
        for place, member in enumerate(self.members):
            for side, scores in enumerate(_classes(member.estimator)):
                found[side] += scores.total - (0 if cuts is None else scores.counts[cuts[place][side]])
        return found[0], found[1]

    @property
    def _trials_in_an_hour(self) -> float:
        hours = ((m.shares[1], m.hours or 0, mass_of(m.estimator.curve.impostor)) for m in self.members)
        return 1 / sum(share * own / mass for share, own, mass in hours if mass)

    def far_of(self, per_hour: float) -> float:
        # A shade more, so that rounding cannot lose a whole false accept.
        return min(per_hour / self._trials_in_an_hour * (1 + 1e-12), 1.0)

    def value(self, kind: Joint, cuts: Cuts) -> float:
        """Where nothing is flagged, the precision counts as 0."""
        if kind == "per_hour":
            return self._accepted(1, cuts) * self._trials_in_an_hour
        if not self.weighted:
            true, false = self.counts(cuts)
            return (true + false) / sum(self.counts(None)) if kind == "alarm" else true / max(true + false, 1)
        hits, wrong = self.prevalence * self._accepted(0, cuts), (1 - self.prevalence) * self._accepted(1, cuts)
        return hits + wrong if kind == "alarm" else hits / (hits + wrong or 1)

    def ends(self, kind: Joint, cuts: Cuts, alpha: float) -> Interval:
        """Each leaves out ``alpha``."""
        if kind == "per_hour":
            return self._per_hour(cuts, alpha)
        if self.by_class:
            ways = sum(map(bool, self.masses))
            true, false = (
                share * self._accepted_ends(side, cuts, alpha / ways)
                for side, share in enumerate((self.prevalence, 1 - self.prevalence))
            )
            low, high = true + false if kind == "alarm" else true / np.maximum(true + false[::-1], 1e-300)
            return float(low), float(high)
        if kind == "alarm":
            return self._share(lambda accepted: sum(accepted(cuts)), lambda accepted: sum(accepted(None)), alpha)
        if not sum(self.counts(cuts)):
            return 0.0, 1.0
        low, high = self._share(lambda accepted: accepted(cuts)[1], lambda accepted: sum(accepted(cuts)), alpha)
        return 1 - high, 1 - low

    def _per_hour(self, cuts: Cuts, alpha: float) -> Interval:
        """Poisson's bounds; where trials are related or weighted, the FAR's too, and the wider of the two."""
        errors, total = self.counts(cuts)[1], self.counts(None)[1]
        low, high = (count / total for count in binomial.poisson_counts(errors, alpha))
        if self.bounds.method == "padded" or self.reweighted or self.bounds.clusters:
            of_far = self._accepted_ends(1, cuts, alpha)
            is_weighted = self.reweighted or self.members[0].estimator.evidence.is_weighted
            low, high = of_far if is_weighted else (min(low, of_far[0]), max(high, of_far[1]))
        return float(low * self._trials_in_an_hour), float(high * self._trials_in_an_hour)

    def _by_subject(self, evidences: Sequence[Evidence], cuts: Cuts | None) -> list[Floats]:
        """For each class, each subject's weight of the trials that are accepted; with no cuts, of all."""
        has_subjects = bool(evidences[0].subjects and not self.members[0].estimator.method.assumes_independence)
        sides: tuple[list[Floats], list[Floats]] = [], []
        codes = []
        for place, evidence in enumerate(evidences):
            clusters = evidence.clusters if has_subjects else evidence.singletons
            assert clusters is not None
            codes.append(evidence.subject_codes(np.arange(clusters[0].subjects)))
            for side, own in enumerate(clusters):
                every = own.design.subject_sizes * (mass_of(own.scores) / (own.design.total or 1))
                sides[side].append(every if cuts is None else _accepted_by_subject(own, cuts[place][side]))
        together = [np.concatenate(side) for side in sides]
        return (
            [np.bincount(np.concatenate(codes), side).astype(np.float64) for side in together]
            if has_subjects and len(codes) > 1
            else together
        )

    def _share(self, hits: Callable[[Any], Any], among: Callable[[Any], Any], alpha: float) -> Interval:
        """``hits`` and ``among`` take a function that gives what is accepted of each class, in sum or by subject."""
        errors, total = hits(self.counts), among(self.counts)
        found = [ClusteredErrors(errors, total, 1.0, (1.0, 1.0))]
        evidences = [member.estimator.evidence for member in self.members]
        if self.bounds.clusters is not None:
            by_period = [evidence.by_period for evidence in evidences if evidence.by_period and self.bounds.periods]
            found = []
            for own in filter(None, (evidences, by_period)):
                accepted = partial(self._by_subject, own)
                found.append(_of_subjects(hits(accepted), among(accepted), total))
        if self.bounds.people is not None:
            crowds = [crowd for m in self.members for crowd in m.estimator.bounds.people or ()]
            people = sum(max(crowd.people for crowd in m.estimator.bounds.people or ()) for m in self.members)
            found[0] = Crowd(sum(crowd.units for crowd in crowds), people, False).discounted(found[0])
        ends = [self.bounds.of_errors(clustered, alpha) for clustered in found]
        return min(low for low, _ in ends), max(high for _, high in ends)

    def _rate(self, value: float, ends: Callable[[float], Interval], errors: int, total: int, method: str) -> Rate:
        both = ends(self.bounds.two_sided)
        one = both if self.bounds.one_sided == self.bounds.two_sided else ends(self.bounds.one_sided)
        low, high, at_least, at_most = min(both[0], value), max(both[1], value), min(one[0], value), max(one[1], value)
        return Rate(value, low, high, method, errors, total, at_least, at_most, self.weighted)

    def rate(self, kind: Joint, cuts: Cuts) -> Rate:
        (true, false), (positives, negatives) = self.counts(cuts), self.counts(None)
        errors, total = {
            "alarm": (true + false, positives + negatives),
            "precision": (true, true + false),
            "per_hour": (false, negatives),
        }[kind]
        if not total or not (self.is_defined or kind == "per_hour"):
            return Rate.undefined(total)
        method = "poisson" if kind == "per_hour" and self.bounds.method != "padded" else self.bounds.method
        return self._rate(self.value(kind, cuts), partial(self.ends, kind, cuts), errors, total, method)

    def between(self, lenient: Cuts, strict: Cuts) -> Rate:
        """The share of all trials that the one set of cuts accepts and the other rejects."""

        def ends(alpha: float) -> Interval:
            if not self.by_class:
                return self._share(lambda of: sum(of(lenient)) - sum(of(strict)), lambda of: sum(of(None)), alpha)
            (wide_low, wide_high), (low, high) = (self.ends("alarm", cuts, alpha / 2) for cuts in (lenient, strict))
            return max(wide_low - high, 0), wide_high - low

        value, total = self.value("alarm", lenient) - self.value("alarm", strict), sum(self.counts(None))
        return self._rate(value, ends, sum(self.counts(lenient)) - sum(self.counts(strict)), total, self.bounds.method)
