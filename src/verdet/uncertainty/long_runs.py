"""A class whose subjects each own a long run of rows, as images own their pixels.

Errors then come by the million. Each run is sorted, and its errors are counted by a search and not one by one.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from verdet.arrays import Floats, Integers, run_starts
from verdet.curve import ClassScores, ClassTrials
from verdet.parallel import in_threads
from verdet.uncertainty.clusters import ClusteredErrors, Clusters, Design, SubjectErrors

LEAST_ROWS, LEAST_RUN = 1_000_000, 500


def clusters_of(trials: ClassTrials, scores: ClassScores, subjects: int, *, genuine: bool) -> Clusters:
    rows, first = len(trials.levels), trials.first
    is_plain = trials.second is None and trials.weights is None and trials.counts is None
    if first is not None and is_plain and rows >= max(LEAST_ROWS, LEAST_RUN * subjects):
        head = first[: LEAST_ROWS // 10]
        if (
            LEAST_RUN * (len(run_starts(head)) - 1) <= len(head)
            and LEAST_RUN * len(starts := run_starts(first)) <= rows
        ):
            return LongRuns(trials, scores, subjects, starts, genuine=genuine)
    return Clusters(trials, scores, subjects, genuine=genuine)


class LongRuns(Clusters):
    def __init__(
        self, trials: ClassTrials, scores: ClassScores, subjects: int, starts: Integers, *, genuine: bool
    ) -> None:
        super().__init__(trials, scores, subjects, genuine=genuine)
        assert trials.first is not None
        self._starts, self._stops = starts, np.append(starts[1:], len(trials.levels))
        self._owners = trials.first[starts]
        # In place: with one subject to a row, no figure depends on the order within a subject.
        in_threads(np.ndarray.sort, np.split(trials.levels, starts[1:]), len(trials.levels))
        self._scored = self._below(np.inf, inclusive=True)

    @cached_property
    def design(self) -> Design:
        return Design.of_subjects(self._by_subject(self._stops - self._starts))

    def _by_subject(self, by_run: Integers) -> Floats:
        return np.bincount(self._owners, by_run, self.subjects).astype(np.float64)

    def _below(self, level: float, *, inclusive: bool) -> Integers:
        """How many levels of each run are below this one: a binary search in all runs at once. NaN sorts last."""
        low, high = self._starts, self._stops
        while (is_open := low < high).any():
            middle = (low + high) // 2
            found = self.trials.levels.take(middle, mode="clip").astype(np.float64)
            is_below = found <= level if inclusive else found < level
            low, high = np.where(is_open & is_below, middle + 1, low), np.where(is_open & ~is_below, middle, high)
        return low - self._starts

    def errors_by_subject(self, errors: int) -> Floats:
        scores = self.scores
        if not self.genuine:
            rejected = self._below(scores.level_of(scores.total - errors), inclusive=False) if errors else self._scored
            return self._by_subject(self._scored - rejected)
        failed = self._stops - self._starts - self._scored
        if errors <= scores.failed:
            return self._by_subject(failed)
        return self._by_subject(failed + self._below(scores.level_of(errors - 1), inclusive=True))

    def _clustered(self, errors: int, fading: bool) -> ClusteredErrors:
        if errors in (0, self.scores.total):
            return super()._clustered(errors, fading)
        made, design = self.errors_by_subject(errors), self.design
        squares, cross = float(np.sum(made * made)), float(np.sum(made * design.subject_sizes))
        return design.clustered(errors, squares, cross, SubjectErrors.of(made, design), fading)
