"""How much less the errors of one class prove because its trials share subjects.

A *cell* is a subject, or an unordered pair of subjects. Only the errors are looked at one by one.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from verdet.arrays import Floats, Integers, Mask, cumulative, run_starts, sort_in_place, stable_order
from verdet.curve import ClassScores, ClassTrials
from verdet.curve.ranks import sorted_ranks
from verdet.parallel import block_by_block, in_threads
from verdet.uncertainty.binomial import padded_effect

# Past this many errors, bounds are worked out only where a figure needs them, and not for a band.
BAND_ERRORS = 300_000


class ClusteredErrors(NamedTuple):
    """What the padded bounds need at one threshold."""

    errors: float
    total: float
    effect: float
    pads: tuple[float, float]
    cells: float = math.inf
    """No bound proves more than this many independent trials would with no error."""

    @property
    def trials_worth_one(self) -> float:
        """How many of these trials prove as much as one independent trial."""
        return padded_effect(self.errors, self.effect, self.pads[1])


def fading_pad(errors: float, cell: float, effect: float) -> float:
    """One unseen cluster of errors: a whole ``cell`` at first, and less as the errors show how they cluster.

    max(dc, min(m, 3 dc - 2 + (m - 1) exp(-k / m))), for k errors whose design effect within cells is dc.
    """
    return max(effect, min(cell, 3 * effect - 2 + (cell - 1) * math.exp(-errors / cell)))


def leverage(shares: Floats) -> Floats:
    """1 / (1 - share). A subject pulls the rate toward its own, which shrinks its residual by that much."""
    return np.divide(1, 1 - shares, out=np.zeros(len(shares)), where=shares < 1 - 1e-12)


def _squares(values: Floats) -> float:
    # Not a BLAS dot product, whose last digits depend on the thread count.
    return float(np.einsum("i,i", values, values))


def cell_keys(first: Integers, second: Integers | None, subjects: int) -> Integers:
    if second is None:
        return first
    kind = np.int32 if subjects**2 < 2**31 else np.int64
    return block_by_block(
        lambda a, b: np.minimum(a, b).astype(kind, copy=False) * subjects + np.maximum(a, b), kind, first, second
    )


def subject_sums(first: Integers, second: Integers | None, amounts: Any, subjects: int) -> Floats:
    """Each subject's sum over its trials. A trial with one subject on both sides counts once.

    ``amounts`` is an array, a function that gives those of a slice of the rows, or ``None`` to count.
    """
    step = max(1 << 17, 4 * subjects)

    def part(start: int) -> Floats:
        rows = slice(start, start + step)
        own = amounts(rows) if callable(amounts) else None if amounts is None else amounts[rows]
        sums = np.bincount(first[rows], own, subjects).astype(np.float64, copy=False)
        if second is not None:
            same = (first[rows] == second[rows]).nonzero()[0]
            sums += np.bincount(second[rows], own, subjects)
            np.subtract.at(sums, first[rows][same], 1.0 if own is None else own[same])
        return sums

    return sum(in_threads(part, range(0, len(first), step), len(first)), np.zeros(subjects))


def amounts_of(trials: ClassTrials) -> Floats | None:
    """Counts, or weights scaled to mean 1; on a binary grid, so that their sums are exact in any order."""
    if trials.weights is None:
        return None if trials.counts is None else trials.counts.astype(np.float64)
    masses = trials.masses()
    assert masses is not None
    return np.maximum(np.rint(masses * (len(masses) / max(int(masses.sum()), 1) * 2.0**24)), 1) / 2.0**24


@dataclass(frozen=True)
class Design:
    """The sizes of a class's cells and subjects, whatever the threshold."""

    total: float
    cells: int
    cell_squares: float
    subject_sizes: Floats
    size_of: Callable[[Integers], Any] | None = None
    """The sizes of the cells with these keys, which come in ascending order."""

    @staticmethod
    def of_subjects(sizes: Floats) -> Design:
        """Where each trial has one subject."""
        return Design(float(sizes.sum()), int(np.count_nonzero(sizes)), _squares(sizes), sizes, sizes.take)

    @staticmethod
    def of_trials(first: Integers, second: Integers | None, amounts: Floats | None, subjects: int) -> Design:
        by_subject = subject_sums(first, second, amounts, subjects)
        if second is None:
            return Design.of_subjects(by_subject)
        total = len(first) if amounts is None else float(amounts.sum())
        keys = cell_keys(first, second, subjects)
        if amounts is not None:
            keys, sizes = count_cells(keys, amounts)
            return Design(total, len(keys), _squares(sizes), by_subject, lambda some: sizes[keys.searchsorted(some)])
        sort_in_place(keys)

        def size_of(some: Integers) -> Integers:
            below, through = sorted_ranks(keys, some.astype(keys.dtype))  # type: ignore[arg-type]
            return through - below

        def runs(span: tuple[int, int]) -> tuple[int, float]:
            sizes = np.diff(run_starts(keys[slice(*span)]), append=span[1] - span[0])
            return len(sizes), _squares(sizes.astype(np.float64))

        edges = np.append(keys.searchsorted(keys[:: 1 << 17]), len(keys)).tolist()
        cells, squares = np.sum([(0, 0), *in_threads(runs, pairwise(edges), len(keys))], 0).tolist()
        return Design(total, int(cells), squares, by_subject, size_of)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"size_of": None}  # A pickled design is one whose worst errors are already summed.

    @cached_property
    def subjects(self) -> int:
        return int(np.count_nonzero(self.subject_sizes))

    @property
    def effective_size(self) -> float:
        """n0 = N² / Σ n_c²: the independent trials that the class is worth when there is no error."""
        return self.total**2 / self.cell_squares

    @property
    def cell(self) -> float:
        """m = Σ n_c² / N: the size of the cell that a trial is in, on average."""
        return self.cell_squares / self.total

    @cached_property
    def is_paired(self) -> bool:
        """Whether most trials have two subjects."""
        return bool(self.subject_sizes.sum() > 1.5 * self.total)

    @cached_property
    def _unevenness(self) -> float:
        """s = Σ n · Σ n³ / (Σ n²)², which is 1 where all subjects have as many trials."""
        sizes = self.subject_sizes
        return float(sizes.sum() * np.einsum("i,i,i", sizes, sizes, sizes)) / _squares(sizes) ** 2

    def all_alike(self, errors: float) -> ClusteredErrors:
        """Where no trial is an error, or every one is."""
        pad = max(self.cell, 1.0)
        return ClusteredErrors(errors, self.total, 1.0, (pad, pad), self.effective_size)

    def clustered(
        self, errors: float, squares: float, cross: float, made: SubjectErrors, fading: bool = False
    ) -> ClusteredErrors:
        """From Σ k_c², Σ k_c n_c and each subject's errors. docs/intervals.md has the formulas.

        Trials with one subject keep a pad of a whole cell, in case a rare subject always fails, unless ``fading``.
        """
        if not 0 < errors < self.total:
            return self.all_alike(errors)
        rate, cell = errors / self.total, self.cell
        binomial = errors * (1 - rate)
        of_cells = squares - 2 * rate * cross + rate**2 * self.cell_squares
        if not (self.is_paired or fading):
            of_subjects, below, above = made.residuals(rate)
            variance = max(of_subjects - of_cells, of_cells) * self.subjects / max(self.subjects - 1, 1)
            effect = max(1.0, variance / binomial)
            pads = max(cell, effect, below), max(cell, effect, above)
            return ClusteredErrors(errors, self.total, effect, pads, self.effective_size)
        of_subjects, below, above = made.residuals(rate, levered=True)
        # Each cell is in the sum over subjects twice, once for each of its sides.
        within = max(1.0, (of_cells if self.is_paired else of_subjects) / binomial)
        effect = max(within, (of_subjects - of_cells) / binomial) if self.is_paired else within
        low, high = (fading_pad(count, cell, within) for count in (self.total - errors, errors))
        if self.is_paired:
            # A sample that misses the few people who match many others has both a low rate and a low variance.
            skew = 4 * self._unevenness * (effect - within)
            low, high = low + within / 2 + min(skew, 2 * below), high + within / 2 + min(skew, 2 * above)
        return ClusteredErrors(errors, self.total, effect, (low, high), self.effective_size)


def count_cells(keys: Integers, amounts: Floats | None) -> tuple[Integers, Any]:
    """The distinct keys, ascending, and the size of each."""
    if len(keys) and keys.max() < max(len(keys), 1 << 12):
        sizes = np.bincount(keys, amounts)
        present = sizes.nonzero()[0]
        return present, sizes[present]
    if amounts is None:
        keys = keys.copy()
        sort_in_place(keys)
        starts = run_starts(keys)
        return keys[starts], np.diff(starts, append=len(keys))
    present, codes = np.unique(keys, return_inverse=True)
    return present, np.bincount(codes, amounts)


class SubjectErrors(NamedTuple):
    """The errors and sizes of some subjects. The others have no error, and are summed up."""

    errors: Floats
    sizes: Floats
    levers: Floats
    others: tuple[tuple[float, float], tuple[float, float]]
    """The sum of the squares of the others' sizes, and the largest; as they are, and levered."""

    @staticmethod
    def of(errors: Floats, design: Design, among: Mask | None = None) -> SubjectErrors:
        """``errors`` are those of the subjects ``among`` all."""
        sizes = design.subject_sizes
        among = np.ones(len(sizes), bool) if among is None else among
        levers, rest = leverage(sizes / (design.total or 1)), sizes[~among]
        plain, levered = ((_squares(some), float(some.max(initial=0))) for some in (rest, rest * levers[~among]))
        return SubjectErrors(errors, sizes[among], levers[among], (plain, levered))

    def residuals(self, rate: float, *, levered: bool = False) -> tuple[float, float, float]:
        """Of k_i - p n_i over all subjects: the sum of squares, and how far they reach below and above 0."""
        residuals = self.errors - rate * self.sizes
        if levered:
            residuals *= self.levers
        squares, largest = self.others[levered]
        below = max(-float(residuals.min(initial=0)), rate * largest)
        return _squares(residuals) + rate**2 * squares, below, float(residuals.max(initial=0))


class WorstErrors:
    """The likeliest errors of a class, worst first, with running sums over their cells."""

    def __init__(self, worst: ClassTrials, amounts: Floats | None, design: Design) -> None:
        assert worst.first is not None and design.size_of is not None
        self.design, self.rows = design, len(worst.first)
        self.amounts = np.ones(self.rows) if amounts is None else amounts
        self.counts = None if worst.counts is None else cumulative(worst.counts)
        self.length = self.rows if self.counts is None else int(self.counts[-1])
        self.errors = cumulative(self.amounts)
        subjects = len(design.subject_sizes)

        keys = cell_keys(worst.first, worst.second, subjects)
        order = stable_order(keys)
        starts = run_starts(keys[order])
        runs = np.diff(starts, append=self.rows)
        summed = cumulative(self.amounts[order])
        earlier, sizes = np.empty(self.rows), np.empty(self.rows)
        earlier[order] = summed[:-1] - summed[starts].repeat(runs)
        sizes[order] = design.size_of(keys[order[starts]]).repeat(runs)
        self.squares = cumulative(self.amounts * (2 * earlier + self.amounts))
        self.cross = cumulative(self.amounts * sizes)

        sides = [worst.first] if worst.second is None else [worst.first, worst.second]
        involved = np.zeros(subjects + 1, bool)
        for side in sides:
            involved[side] = True
        if worst.second is not None:
            # A spare slot takes the second side of a trial whose two subjects are one.
            sides[1] = np.where(worst.first == worst.second, subjects, worst.second)
        slot = involved.cumsum() - involved
        self.sides = [slot[side] for side in sides]
        self.subjects = involved[:-1].nonzero()[0]
        self._at, self._tally = 0, np.zeros(len(self.subjects) + 1)
        self._made = SubjectErrors.of(self._tally[:-1], design, involved[:-1])

    def subject_errors(self, errors: int) -> tuple[int, SubjectErrors]:
        """The rows that hold so many errors, and who made them. Only the change since last time is summed."""
        rows = errors if self.counts is None else int(self.counts.searchsorted(errors))
        moved = slice(min(rows, self._at), max(rows, self._at))
        for side in self.sides:
            (np.add if rows > self._at else np.subtract).at(self._tally, side[moved], self.amounts[moved])
        self._at = rows
        return rows, self._made._replace(errors=self._tally[:-1])

    def clustered(self, errors: int, fading: bool = False) -> ClusteredErrors:
        rows, by_subject = self.subject_errors(errors)
        return self.design.clustered(
            float(self.errors[rows]), float(self.squares[rows]), float(self.cross[rows]), by_subject, fading
        )


class Clusters:
    """One class of trials with subjects. Its tail grows when more errors are asked about."""

    def __init__(self, trials: ClassTrials, scores: ClassScores, subjects: int, *, genuine: bool) -> None:
        self.trials, self.scores, self.genuine, self.subjects = trials, scores, genuine, subjects
        self.amounts = amounts_of(trials)
        self._worst: WorstErrors | None = None
        self._known: dict[tuple[int, bool], ClusteredErrors] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "design"} | {"_worst": None}

    @property
    def error_type(self) -> str:
        return "frr" if self.genuine else "far"

    @cached_property
    def design(self) -> Design:
        assert self.trials.first is not None
        return Design.of_trials(self.trials.first, self.trials.second, self.amounts, self.subjects)

    def clustered(self, errors: int, fading: bool = False) -> ClusteredErrors:
        key = errors, fading and not self.design.is_paired
        if key not in self._known:
            self._known[key] = self._clustered(*key)
        return self._known[key]

    def _clustered(self, errors: int, fading: bool) -> ClusteredErrors:
        if errors in (0, self.scores.total):
            return self.design.all_alike(self.design.total if errors else 0.0)
        return self.worst_errors(errors).clustered(errors, fading)

    def is_cheap(self, errors: int) -> bool:
        return errors <= max(BAND_ERRORS, self._worst.length if self._worst else 0)

    def has_rows(self, errors: int) -> bool:
        """Whether ``worst_errors`` can give so many errors one by one, without much work."""
        return self.is_cheap(errors)

    def worst_errors(self, errors: int) -> WorstErrors:
        if self._worst is None or self._worst.length < errors:
            rows = self._worst_rows(int(1.3 * errors) + max(20_000, len(self.trials.levels) // 100))
            self._worst = WorstErrors(
                self.trials.take(rows), None if self.amounts is None else self.amounts[rows], self.design
            )
        return self._worst

    def _worst_rows(self, errors: int) -> Integers:
        levels, scores = self.trials.levels, self.scores
        failed = np.isnan(levels).nonzero()[0] if self.genuine and scores.failed else np.zeros(0, np.intp)
        if not scores.rows:
            return failed
        row = bisect_right(scores.counts, errors if self.genuine else scores.total - errors) - 1
        edge = np.float64(scores.items[min(max(row, 0), scores.rows - 1)])
        rows = (levels <= edge if self.genuine else levels >= edge).nonzero()[0]
        order = levels[rows].argsort()
        return np.concatenate([failed, rows[order if self.genuine else order[::-1]]])

    def errors_by_subject(self, errors: int) -> Floats:
        """Who made so many errors."""
        worst_errors, made = self.worst_errors(errors), np.zeros(self.subjects)
        made[worst_errors.subjects] = worst_errors.subject_errors(errors)[1].errors
        return made

    def residual_sums(self, of_levels: Callable[[Floats], Floats]) -> Floats:
        """Each subject's sum of a function of its trials' levels. Only a block of those values is held at a time."""
        levels, amounts = self.trials.levels, self.amounts
        assert self.trials.first is not None

        def values(rows: slice) -> Floats:
            return of_levels(levels[rows]) if amounts is None else of_levels(levels[rows]) * amounts[rows]

        return subject_sums(self.trials.first, self.trials.second, values, self.subjects)
