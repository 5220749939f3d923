"""Impostors known as counts between levels, behind the same interfaces as scores in memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from verdet.arrays import Floats, Integers, cumulative
from verdet.curve import ClassScores, ClassTrials, Counts, Curve
from verdet.messages import InputError, Text
from verdet.streaming.source import StreamedSource
from verdet.streaming.tally import Counting, Tally
from verdet.uncertainty import Evidence
from verdet.uncertainty.clusters import ClusteredErrors, Clusters, Design, SubjectErrors, WorstErrors, cell_keys


class Recounting(Protocol):
    """What can go over the trials again, for what the bins do not hold."""

    source: StreamedSource

    @property
    def sampled_curve(self) -> Curve: ...

    def impostor_mean(self, function: Callable[[Floats], Floats]) -> float: ...

    def exact_curve(self, evidence: BinnedEvidence) -> Curve: ...


class BinnedScores(ClassScores):
    """A bin stands just below the level above it. No bin spans a genuine score, so every cut's counts are exact."""

    __slots__ = ("bottoms", "needed", "passes", "wanted")

    def __init__(self, passes: Recounting, plan: Counting, tally: Tally) -> None:
        """Place 2i + 1 counts the scores equal to level i of the grid, and place 2i those in the open gap below it."""
        self.passes = passes
        total, failed = passes.source.impostors()
        places, grid = tally.places.copy(), plan.table.levels.astype(np.float64)
        places[0] += total - failed - places.sum()  # What the kernels screened out lies below the whole grid.
        places[plan.kept] = 0  # These scores come one by one.
        tops, bottoms = np.empty((2, len(places)))
        tops[1::2] = bottoms[1::2] = grid
        tops[::2], bottoms[::2] = (
            np.nextafter(np.append(grid, np.inf), -np.inf),
            np.nextafter(np.append(-np.inf, grid), np.inf),
        )
        # Merge the two sorted lists: the kept scores, and the top of each place that has a count.
        held = places.nonzero()[0]
        exact, counts = tally.kept_scores()
        exact = exact.astype(np.float64, copy=False)
        at = exact.searchsorted(tops[held])
        levels = np.insert(exact, at, tops[held])
        super().__init__(levels, cumulative(np.insert(counts, at, places[held]), failed).data)
        bins = held[bottoms[held] < tops[held]]
        self.bottoms = np.array([bottoms[bins], tops[bins]])
        self.needed: set[tuple[float, float]] = set()
        """Bins whose scores a figure cannot do without."""
        self.wanted: set[tuple[float, float]] = set()
        """Bins whose scores would only centre a threshold in its gap."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _without_passes, (ClassScores(self.levels, self.counts), self.bottoms)

    def level_ends(self, rows: Integers) -> tuple[Floats, Floats]:
        below, above = super().level_ends(rows)
        bottoms, tops = np.append(self.bottoms, [[np.inf], [np.inf]], axis=1)
        bins = tops.searchsorted(above)
        return below, np.where(tops[bins] == above, bottoms[bins], above)

    def bins(self, low: float, high: float) -> list[tuple[float, float]]:
        bottoms, tops = self.bottoms
        rows = slice(tops.searchsorted(low), bottoms.searchsorted(high, "right"))
        return [] if low == -math.inf else list(zip(bottoms[rows].tolist(), tops[rows].tolist(), strict=True))

    def above_bins(self) -> ClassScores:
        """The highest levels, all of which are known one by one."""
        start = int(self.levels.searchsorted(self.bottoms[1].max(initial=-np.inf), "right"))
        return ClassScores(self.levels[start:], (np.asarray(self.counts[start:]) - self.counts[start]).data)

    def mean(self, function: Callable[[Floats], Floats]) -> float:
        return self.passes.impostor_mean(function) if self.bottoms.size else super().mean(function)

    @property
    def lowest(self) -> float:
        """Within the lowest bin, as far as a sample of the scores shows."""
        return min(self.items[0], *self.passes.sampled_curve.impostor.items[:1], math.inf)

    def require(self, low: float, high: float) -> None:
        self.needed.update(self.bins(low, high))

    def empty_stretch(self, low: float, high: float) -> tuple[float, float]:
        self.wanted.update(self.bins(low, high))
        bottoms, tops = self.bottoms
        row = int(tops.searchsorted(high))
        return low, float(bottoms[row]) if row < len(tops) and tops[row] == high else high


def _without_passes(plain: ClassScores, bottoms: Floats) -> BinnedScores:
    scores = BinnedScores.__new__(BinnedScores)
    ClassScores.__init__(scores, plain.levels, plain.counts)
    scores.bottoms, scores.needed, scores.wanted = bottoms, set(), set()
    return scores


class BinnedClusters(Clusters):
    """Exact among the worst errors. Beyond them, the design effect and pads are interpolated between checkpoints."""

    def __init__(self, scores: BinnedScores, plan: Counting, tally: Tally, design: Design) -> None:
        """The worst trials come with their subjects and the sizes n_c of their cells, so no other row is needed."""
        levels, first, second, sizes = (
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*(tally.worst or [(np.zeros(0), np.zeros(0, int), None, np.zeros(0))]), strict=True)
        )
        assert levels is not None and first is not None and sizes is not None
        super().__init__(ClassTrials(levels, first, second), scores, plan.subjects, genuine=False)
        keys, rows = np.unique(cell_keys(first, second, plan.subjects), return_index=True)
        known = sizes[rows]
        self.design = replace(design, size_of=lambda wanted: known[keys.searchsorted(wanted)])
        self._worst = WorstErrors(self.trials.take(levels.argsort()[::-1]), None, self.design)
        self.checkpoints = self._checkpoints(plan, tally, fading=False)
        self._faded = self.checkpoints if design.is_paired else self._checkpoints(plan, tally, fading=True)

    def _checkpoints(self, plan: Counting, tally: Tally, *, fading: bool) -> list[ClusteredErrors]:
        design, worst = self.design, self.worst_errors(0)
        checkpoints = [worst.clustered(worst.length, fading)] if design.total else []
        for (squares, cross), by_subject, place in zip(
            tally.cell_sums.cumsum(1).T, tally.subject_errors.cumsum(0), plan.checkpoints, strict=True
        ):
            errors = float(tally.places[place:].sum())
            if checkpoints and errors > checkpoints[-1].errors:
                checkpoints.append(
                    design.clustered(errors, squares, cross, SubjectErrors.of(by_subject, design), fading)
                )
        return checkpoints

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)  # Unlike other clusters, these cannot work their design out again.

    def is_cheap(self, errors: int) -> bool:
        return not self.checkpoints or errors <= self.checkpoints[-1].errors

    def has_rows(self, errors: int) -> bool:
        return not self.checkpoints or errors <= self.checkpoints[0].errors

    def worst_errors(self, errors: int) -> WorstErrors:
        assert self._worst is not None
        return self._worst

    def _clustered(self, errors: int, fading: bool) -> ClusteredErrors:
        if self.has_rows(errors) or errors == self.scores.total:
            return super()._clustered(errors, fading)
        checkpoints = self._faded if fading else self.checkpoints
        table = np.log(
            [[max(checkpoint.errors, 1), checkpoint.effect, *checkpoint.pads] for checkpoint in checkpoints]
        ).T
        values: Any = np.exp([np.interp(math.log(errors), table[0], column) for column in table[1:]])
        # Past the last checkpoint they grow with the square of the errors, which is faster than they really can.
        effect, *pads = np.minimum(
            values * max(errors / max(self.checkpoints[-1].errors, 1), 1) ** 2, self.design.total
        ).tolist()
        return ClusteredErrors(errors, self.design.total, effect, (pads[0], pads[1]), checkpoints[-1].cells)


class BinnedEvidence(Evidence):
    is_binned = True

    def __init__(self, passes: Recounting, genuine: ClassTrials, whole: Curve, plan: Counting, tally: Tally) -> None:
        """``whole`` is the curve of the genuine trials alone."""
        source, self.binned = passes.source, BinnedScores(passes, plan, tally)
        super().__init__(Curve.of_classes(whole.genuine, self.binned, whole.rule), None, plan.subjects)
        self.source, self.genuine, self.plan, self.tally, self.tail = (source, genuine, plan, tally, source.tail)
        tally.kept = []

    @cached_property
    def clusters(self) -> tuple[Clusters, Clusters] | None:
        if not self.subjects:
            return None
        impostor = BinnedClusters(self.binned, self.plan, self.tally, self.source.design()[0])
        self.tally.worst = []
        return Clusters(self.genuine, self.curve.genuine, self.subjects, genuine=True), impostor

    @property
    def exact_curve(self) -> Curve:
        if self.tail is not None:
            raise InputError(Text("With --tail only the low {FAR}s were counted, so there is no whole curve."))
        if not self.binned.bottoms.size:
            return self.curve
        if not hasattr(self, "source"):
            raise InputError(Text("The trials were counted in blocks, and their exact curve is not pickled."))
        return self.binned.passes.exact_curve(self)

    def exact_point(self, threshold: float) -> Counts:
        level = self.curve.rule.turn(threshold)
        return (self.exact_curve if self.binned.bins(level, level) else self.curve).at_threshold(threshold)

    def __getstate__(self) -> dict[str, Any]:
        """What bands and figures need. The trials stay behind."""
        left_behind = "source", "plan", "tally"
        return {"clusters": self.clusters} | {name: v for name, v in vars(self).items() if name not in left_behind}

    def misorder_sums(self, clusters: tuple[Clusters, Clusters]) -> tuple[Floats, Floats]:
        design, failed = self.source.design()
        # A failed genuine trial is below every scored impostor, and ties with every failed one.
        beaten = self.tally.beaten + self.curve.genuine.failed * (2 * design.subject_sizes - failed)
        return clusters[0].residual_sums(self.placing(genuine=True)), beaten

    def scored_only(self) -> Evidence:
        scored = Evidence(self.curve.scored_only(), None, self.subjects)
        if self.clusters is not None:
            genuine = Clusters(
                self.genuine.take(~np.isnan(self.genuine.levels)), scored.curve.genuine, self.subjects, genuine=True
            )
            scored.clusters = genuine, _Scored(self.clusters[1], scored.curve.impostor)
        scored.people = self.people
        return scored


class _Scored(Clusters):
    """The same errors, out of the scored trials only."""

    def __init__(self, whole: Clusters, scores: ClassScores) -> None:
        self.whole, self.scores = whole, scores

    @cached_property
    def design(self) -> Design:
        return self.whole.design

    def clustered(self, errors: int, fading: bool = False) -> ClusteredErrors:
        return self.whole.clustered(errors, fading)._replace(total=self.scores.total)
