"""A curve together with what is known of who is behind its trials."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from verdet.arrays import Floats, Integers
from verdet.curve import ClassTrials, Counts, Curve, Cut, Rule
from verdet.curve.ranks import RankTable
from verdet.uncertainty.clusters import Clusters
from verdet.uncertainty.long_runs import clusters_of
from verdet.uncertainty.people import Crowd


class Evidence:
    """All that the intervals read. Trials too many to hold come behind the same interface."""

    tail: float | None = None
    """If set, impostors were counted only up to this FAR."""
    people: tuple[Crowd, Crowd] | None = None
    """For the genuine and the impostor class, where there are fewer people than subjects or trials."""
    is_binned = False
    """Whether most impostors are known only as counts between levels."""
    by_period: Evidence | None = None
    """The same trials with blocks of time for their subjects, where the intervals must allow for both."""

    def __init__(self, curve: Curve, trials: tuple[ClassTrials, ClassTrials] | None = None, subjects: int = 0) -> None:
        self.curve = curve
        self.trials = trials
        self.subjects = subjects
        """How many subject codes there are; 0 without subjects."""
        self._codes: Integers | None = None

    @staticmethod
    def of_trials(genuine: ClassTrials, impostor: ClassTrials, rule: Rule) -> Evidence:
        curve = Curve.of_trials(genuine, impostor, rule)
        if genuine.first is None:
            return Evidence(curve, (genuine, impostor))
        classes, subjects, codes = _with_dense_subjects([genuine, impostor])
        evidence = Evidence(curve, (classes[0], classes[1]), subjects)
        evidence._codes = codes
        return evidence

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("clusters", "singletons")}

    @property
    def exact_curve(self) -> Curve:
        """The curve as users may ask it anything."""
        return self.curve

    def exact_point(self, threshold: float) -> Counts:
        return self.curve.at_threshold(threshold)

    def subject_codes(self, own: Integers) -> Integers:
        """The codes that these subjects came with."""
        return own if self._codes is None else self._codes[own]

    @property
    def is_weighted(self) -> bool:
        return self.trials is not None and self.trials[0].weights is not None

    @cached_property
    def clusters(self) -> tuple[Clusters, Clusters] | None:
        """The genuine and the impostor class by subject."""
        return self._clusters(self.trials, self.subjects) if self.subjects and self.trials else None

    def units(self, samples_per_trial: int = 1) -> tuple[float, float]:
        """How many subjects each class has; with none, how many samples."""
        if self.clusters is not None:
            return self.clusters[0].design.subjects, self.clusters[1].design.subjects
        return self.curve.genuine.total * samples_per_trial, self.curve.impostor.total * samples_per_trial

    @property
    def divisors(self) -> tuple[float, float]:
        """How much more the genuine and the impostor class vary for the people being few."""
        return (self.people[0].divisor, self.people[1].divisor) if self.people else (1.0, 1.0)

    @property
    def joint_divisor(self) -> float:
        """The same for a figure such as the EER, to whose variance each class adds as 1 / its size."""
        shares = [1 / max(crowd.units, 1) for crowd in self.people or ()]
        return float(np.average(self.divisors, weights=shares)) if shares else 1.0

    @property
    def least_subjects(self) -> float:
        """Of the class that has fewer, or the people; infinite for independent trials."""
        subjects = [one.design.subjects for one in self.clusters or () if one.scores.total]
        return min([*subjects, *(crowd.people for crowd in self.people or () if crowd.units)], default=math.inf)

    def present_subjects(self) -> Integers:
        """The codes that have a trial."""
        return np.flatnonzero(sum(c.design.subject_sizes for c in self.clusters or ()))

    @cached_property
    def singletons(self) -> tuple[Clusters, Clusters] | None:
        """The same with each trial as a subject of its own, which is how weights alone are allowed for."""
        if not self.is_weighted or self.trials is None:
            return None
        sizes = [len(trials.levels) for trials in self.trials]
        codes = np.split(np.arange(sum(sizes)), sizes[:1])
        genuine, impostor = (replace(t, first=c, second=None) for t, c in zip(self.trials, codes, strict=True))
        return self._clusters((genuine, impostor), sum(sizes))

    def _clusters(self, trials: tuple[ClassTrials, ClassTrials], subjects: int) -> tuple[Clusters, Clusters]:
        return (
            clusters_of(trials[0], self.curve.genuine, subjects, genuine=True),
            clusters_of(trials[1], self.curve.impostor, subjects, genuine=False),
        )

    def placing(self, *, genuine: bool) -> Callable[[Floats], Floats]:
        """From levels of one class to twice the number of the other's trials that each is in the wrong order with."""
        curve, stairs = self.curve, self.curve.staircase
        if genuine:
            # A genuine score is always on a level, never in a gap.
            by_place = stairs.placements()[1].repeat(2)[1:] * (2 * curve.impostor.total)
        else:
            by_place = stairs.impostor_placements()[1] * (2 * curve.genuine.total)
        # Whole numbers add up to the same in any order.
        by_place = by_place if self.is_weighted else np.rint(by_place)
        return partial(
            RankTable(stairs.levels, (curve.genuine if genuine else curve.impostor).rows).look_up, by_place=by_place
        )

    def placements(self) -> tuple[Floats, Floats]:
        assert self.trials is not None
        return self.placing(genuine=True)(self.trials[0].levels), self.placing(genuine=False)(self.trials[1].levels)

    def misorder_sums(self, clusters: tuple[Clusters, Clusters]) -> tuple[Floats, Floats]:
        """``placements`` summed for each subject."""
        genuine, impostor = (one.residual_sums(self.placing(genuine=one.genuine)) for one in clusters)
        return genuine, impostor

    def scored_only(self) -> Evidence:
        """Without the failed trials."""
        if self.trials is None:
            scored = Evidence(self.curve.scored_only())
        else:
            genuine, impostor = (trials.take(~np.isnan(trials.levels)) for trials in self.trials)
            scored = Evidence.of_trials(genuine, impostor, self.curve.rule)
        scored.people, scored.by_period = self.people, self.by_period and self.by_period.scored_only()
        return scored

    def spaced_rows(self, count: int, also: Iterable[Cut] = ()) -> tuple[Integers, Integers]:
        """All the cuts if they are few, else about so many, closer together where errors are rare.

        They come from lenient to strict, as the genuine and the impostor rows below each.
        """
        curve = self.curve
        levels = curve.levels_between((0, 0), curve.nothing) if sum(curve.nothing) <= 200 * count else None
        if levels is None or len(levels) > count:
            levels = np.concatenate([c.spaced_levels(count // 6) for c in (curve.genuine, curve.impostor)])
        named = [cut for cut in (curve.cut_at_eer(), curve.cut_at_far(0), curve.nothing, *also) if cut]
        genuine, impostor = (
            np.append(scores.levels.searchsorted(levels), own).clip(lenient, strict)
            for scores, own, lenient, strict in zip(
                (curve.genuine, curve.impostor),
                zip(*named, strict=True),
                curve.most_lenient,
                curve.strictest,
                strict=True,
            )
        )
        # Both rows rise with the threshold, so their sum tells one cut from another.
        order = np.unique(genuine + impostor, return_index=True)[1]
        if self.tail is not None:
            order = order[curve.rates_at(genuine[order], impostor[order])[0] <= self.tail]
        return genuine[order], impostor[order]

    def spaced_cuts(self, count: int) -> list[Cut]:
        genuine, impostor = self.spaced_rows(count)
        return list(zip(genuine.tolist(), impostor.tolist(), strict=True))

    def covers(self, cut: Cut) -> bool:
        return self.tail is None or self.curve.far(cut) <= self.tail


def _with_dense_subjects(classes: list[ClassTrials]) -> tuple[list[ClassTrials], int, Integers | None]:
    """Renumber the subjects of a small part of a large table, whose codes would be mostly unused."""
    sides = [side for trials in classes for side in (trials.first, trials.second) if side is not None]
    subjects = max(int(side.max(initial=0)) for side in sides) + 1
    known = np.unique(np.concatenate(sides)) if subjects > max(sum(map(len, sides)), 4096) else None

    def renumbered(trials: ClassTrials) -> ClassTrials:
        first, second = (
            s if s is None or known is None else known.searchsorted(s) for s in (trials.first, trials.second)
        )
        one_owner = first is None or second is None or ((first[:1] == second[:1]).all() and (first == second).all())
        return replace(trials, first=first, second=None if one_owner else second)

    return list(map(renumbered, classes)), subjects if known is None else max(len(known), 1), known
