"""The bootstrap. A replicate is new weights on an order that is already known, so nothing is sorted again.

Scores are binned on a grid of thresholds that is fine around the statistic's operating point.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from verdet.arrays import Floats, Integers
from verdet.curve import ClassTrials, Curve, Cut
from verdet.curve.ranks import reached
from verdet.limits import needs_memory
from verdet.messages import Text
from verdet.parallel import in_threads
from verdet.uncertainty.bounds import Bounds, ErrorType
from verdet.uncertainty.clusters import amounts_of, count_cells
from verdet.uncertainty.evidence import Evidence
from verdet.uncertainty.resampling.bin_masses import BinMasses

_GRID = 20
_WINDOW_ALPHA = 5e-4
_BATCH = 50
_MOST_DRAWN_CELLS = 200
# A matrix product's last digits depend on the threads.
_SAME_DECIMALS = 4


@dataclass(frozen=True)
class Statistic:
    """A grid of levels, and how FAR and FRR on it (a row for each replicate) give the statistic."""

    grid: Floats
    of_rates: Callable[[Floats, Floats], Floats]
    value: float


def _pick(rates: Floats, columns: Integers) -> Floats:
    return rates[np.arange(len(rates)), columns]


def _eer(far: Floats, frr: Floats) -> Floats:
    after = (far <= frr).argmax(1)
    before = np.maximum(after - 1, 0)
    gap1, gap2 = _pick(far - frr, before), _pick(frr - far, after)
    along = np.divide(gap1, gap1 + gap2, out=np.zeros(len(far)), where=gap1 > 0)
    return _pick(frr, before) + along * (_pick(frr, after) - _pick(frr, before))


def _auc(far: Floats, frr: Floats) -> Floats:
    far, frr = np.insert(far, 0, 1, axis=1), np.insert(frr, 0, 0, axis=1)
    return (np.diff(frr) * (1 - (far[:, 1:] + far[:, :-1]) / 2)).sum(1)


def _grid(curve: Curve, lenient: Cut, strict: Cut, size: int = _GRID) -> Floats:
    """Levels between two cuts: every one if they are few, else spaced geometrically in each class's errors."""
    ends = [-np.inf, curve.gap(lenient)[1], curve.gap(strict)[1]]
    if sum(strict) - sum(lenient) <= 50_000 and len(levels := curve.levels_between(lenient, strict)) <= 12 * size:
        return np.unique(np.append(levels, ends))
    rejected = np.geomspace(lenient[0] + 1, strict[0] + 1, size).astype(np.intp) - 1
    rows = curve.impostor.rows
    accepted = rows + 1 - np.geomspace(rows - strict[1] + 1, rows - lenient[1] + 1, size).astype(np.intp)
    picks = (c.levels[r[r < c.rows]] for c, r in ((curve.genuine, rejected), (curve.impostor, accepted)))
    levels = np.concatenate(list(picks))
    # The level above each pick keeps a run of tied scores apart from its neighbours.
    tied = [level for level in levels.tolist() if sum(curve.cut_above(level)) - sum(curve.cut_at(level)) > 1]
    return np.unique(np.concatenate([levels, ends, [curve.gap(curve.cut_above(level))[1] for level in tied]]))


def _window(bounds: Bounds, cut: Cut, error_types: Sequence[ErrorType]) -> Floats:
    """A grid over where a replicate's threshold may fall."""
    curve = bounds.curve
    find = {"far": curve.cut_at_far, "frr": curve.cut_at_frr}
    cuts = [
        find[error_type](end) or (0, 0)
        for error_type in error_types
        for end in bounds.at(error_type, cut, _WINDOW_ALPHA)
    ]
    lenient = min(cut, *cuts)
    return _grid(curve, curve.cut_at(curve.gap(lenient)[0]), max(cut, *cuts))


def rate_statistic(curve: Curve, cut: Cut, error_type: ErrorType) -> Statistic:
    grid = np.array([curve.gap(cut)[1]])
    if error_type == "far":
        return Statistic(grid, lambda far, _: far[:, 0], curve.far(cut))
    return Statistic(grid, lambda _, frr: frr[:, 0], curve.frr(cut))


def target_statistic(bounds: Bounds, cut: Cut, error_type: ErrorType, target: float) -> Statistic:
    """The other rate, with the threshold found anew in each replicate."""
    grid, curve = _window(bounds, cut, [error_type]), bounds.curve
    if error_type == "far":
        return Statistic(grid, lambda far, frr: _pick(frr, (far <= target).argmax(1)), curve.frr(cut))
    return Statistic(grid, lambda far, frr: _pick(far, np.maximum((frr <= target).sum(1) - 1, 0)), curve.far(cut))


def eer_statistic(bounds: Bounds, cut: Cut, value: float) -> Statistic:
    return Statistic(_window(bounds, cut, ["far", "frr"]), _eer, value)


def auc_statistic(curve: Curve, value: float) -> Statistic:
    lenient, strict = curve.cut_at_frr(curve.frr((0, 0))), curve.cut_at_far(0)
    assert lenient is not None and strict is not None
    return Statistic(_grid(curve, min(lenient, strict), max(lenient, strict), 2 * _GRID), _auc, value)


NO_STATISTIC = Statistic(np.zeros(1), lambda far, _: far[:, 0], 0.0)


def _cells(bins: list[Integers], shape: list[int]) -> tuple[Integers, list[Integers]]:
    """Each trial's cell, numbered from 0 in the order of their bins; and each cell's bin in every system."""
    keys, cell_bins = np.zeros(len(bins[0]), np.int32), list[Integers]()
    for own, size in zip(bins, shape, strict=True):
        keys = keys * np.int32(size) + own if len(keys) * size < 2**31 else keys * np.int64(size) + own
        present = count_cells(keys, None)[0]
        numbers = np.zeros(present.max(initial=0) + 1, np.int32)
        numbers[present] = np.arange(len(present))
        keys, cell_bins = numbers.take(keys), [*(earlier[present // size] for earlier in cell_bins), present % size]
    return keys, cell_bins


class Resampler:
    """Replicates of one system, or of several that scored the same trials in the same order."""

    def __init__(self, systems: Sequence[Evidence], seed: int | Sequence[int], replicates: int) -> None:
        self.systems, self.seed, self.replicates = systems, np.ravel(seed).tolist(), replicates
        if systems[0].subjects and systems[0].trials is None:
            raise needs_memory(Text("A bootstrap over subjects"))
        cached = replicates * systems[0].subjects <= 1 << 30
        self._draws = lru_cache(None if cached else 0)(self._draw_subjects)

    def __call__(self, statistics: Sequence[Statistic]) -> list[Floats]:
        """Each system's statistic in each replicate; NaN where a replicate lost a class."""
        grids = [statistic.grid for statistic in statistics]
        bins = self._by_subject if self.systems[0].subjects else self._by_trial
        genuine, impostor = in_threads(lambda kind: bins(kind, grids), (0, 1), 1000 * self.replicates)
        results = []
        for statistic, rejected, passed in zip(statistics, genuine, impostor, strict=True):
            rejected, passed = rejected.cumsum(1), passed.cumsum(1)
            with np.errstate(invalid="ignore", divide="ignore"):
                far, frr = (passed[:, -1:] - passed) / passed[:, -1:], rejected / rejected[:, -1:]
                values = statistic.of_rates(far, frr)
            if len(statistic.grid) > 1:
                values[np.isnan(far[:, 0] + frr[:, 0])] = np.nan
            # Row 0 is the sample itself. Its distance from the exact statistic is the grid's own bias.
            results.append((values[1:] - values[0] + statistic.value).clip(0, 1))
        return results

    def _trials(self, system: Evidence, kind: int) -> ClassTrials:
        assert system.trials is not None
        return system.trials[kind]

    def _bins(self, system: Evidence, kind: int, grid: Floats) -> Integers:
        return reached(grid, self._trials(system, kind).levels)

    def _by_trial(self, kind: int, grids: list[Floats]) -> list[Floats]:
        """Trials that share a bin in every system make a cell, and are drawn together."""
        from scipy.sparse import csr_array

        first = self.systems[0]
        shape = [len(grid) + 1 for grid in grids]
        generator = np.random.default_rng([*self.seed, kind])
        cell_bins: list[Integers]
        if len(grids) == 1 and not first.is_weighted:
            scores = (first.curve.genuine, first.curve.impostor)[kind]
            below = scores.counts_at(scores.levels.searchsorted(grids[0]))
            cell_bins, sizes = [np.arange(shape[0])], np.diff(below, prepend=0, append=scores.total)
            trials = sizes
        else:
            bins = [self._bins(system, kind, grid) for system, grid in zip(self.systems, grids, strict=True)]
            amounts = amounts_of(self._trials(first, kind))
            keys, cell_bins = _cells(bins, shape)
            sizes = count_cells(keys, amounts)[1]
            # Unequal weights make a bin vary as fewer, heavier trials would.
            trials = sizes**2 / count_cells(keys, amounts**2)[1] if amounts is not None and first.is_weighted else sizes
        each = np.divide(sizes, trials, out=np.zeros(len(sizes)), where=trials > 0)
        edges = np.cumsum([0, *shape])
        places = np.stack([own + edge for own, edge in zip(cell_bins, edges, strict=False)], 1)
        members = csr_array(
            (np.ones(places.size), places.ravel(), np.arange(len(sizes) + 1) * len(grids)), (len(sizes), edges[-1])
        )
        masses = np.tile(members.T @ sizes.astype(np.float64), (self.replicates + 1, 1))
        if len(grids) > 1 and len(sizes) > _MOST_DRAWN_CELLS:
            # So many cells hold so many errors that their sums are normal, and those can be drawn at once.
            covariance = (members.T @ members.multiply((sizes * each)[:, None])).toarray()
            root = np.linalg.cholesky(covariance + np.diag(1e-9 * covariance.diagonal() + 1e-12))
            masses[1:] += (generator.standard_normal((self.replicates, len(root))) @ root.T).round(_SAME_DECIMALS)
        elif trials.any():
            drawn = generator.multinomial(round(trials.sum()), trials / trials.sum(), self.replicates)
            masses[1:] = (members.T @ (drawn * each).T).T
        return np.split(masses, edges[1:-1], axis=1)

    def _draw_subjects(self, start: int) -> Integers:
        """How often each subject is drawn in a batch of replicates, and a last row of ones."""
        present = self.systems[0].present_subjects()
        weights = np.ones((self.systems[0].subjects + 1, min(_BATCH, self.replicates + 1 - start)), np.uint8)
        generator = np.random.default_rng([*self.seed, start])
        for column in range(start == 0, weights.shape[1]):
            weights[present, column] = np.bincount(
                generator.integers(len(present), size=len(present)), None, len(present)
            )
        return weights

    def _by_subject(self, kind: int, grids: list[Floats]) -> list[Floats]:
        return [self._subject_bins(system, kind, grid) for system, grid in zip(self.systems, grids, strict=True)]

    def _subject_bins(self, system: Evidence, kind: int, grid: Floats) -> Floats:
        assert system.clusters is not None
        masses = BinMasses(system.clusters[kind], self._bins(system, kind, grid), len(grid) + 1)
        starts = range(0, self.replicates + 1, _BATCH)
        return np.concatenate(
            in_threads(lambda start: masses(self._draws(start)), starts, masses.products * self.replicates // 100)
        )
