"""Frames to attempts. An attempt's score is the best, over its windows, of the K-th best frame.

So the attempt passes a threshold exactly when K frames of some window do, and one curve serves every rule.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, Mask, cumulative, run_starts, stable_order
from verdet.curve import Rule
from verdet.io.coding import encode
from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.parallel import in_threads
from verdet.policy.attempt_steps import AttemptRule, Pool
from verdet.trials.times import read_times

_BLOCK = 1 << 15
_NETWORK_WORK = 60


class Frames:
    """The rows of a table, in order of attempt and frame."""

    def __init__(self, table: Table, attempt: str, frame: str | None) -> None:
        self.table, self.column = table, table.find(attempt, "attempt")
        frame = None if frame is None else table.find(frame, "frame")
        self.is_timed = frame is not None and not table.is_numeric(frame)
        times = np.arange(len(table)) if frame is None else read_times(table, frame)
        self.order, self.starts = self._arrange(times)
        self.lengths = np.diff(self.starts, append=len(table))
        self.times = self.sorted(times)
        if frame is not None:
            self._refuse(self.times[1:] == self.times[:-1], frame, Text("has this frame twice"))

    def among_first(self, count: int) -> Mask:
        """For each frame in order, whether it is one of the first so many of its attempt."""
        return np.arange(len(self.times)) - self.starts.repeat(self.lengths) < count

    def _arrange(self, times: Any) -> tuple[Integers | None, Integers]:
        """``None`` for the order where each attempt's frames already follow one another."""
        ids = self.table.frame[self.column]
        starts = ids.ne_missing(ids.shift()).arg_true().to_numpy().astype(np.intp)
        if 2 * len(starts) <= len(ids) and not ids.has_nulls():
            rising = times[1:] >= times[:-1]
            rising[starts[1:] - 1] = True
            if rising.all() and len(self.table.take(starts).ids(self.column)[1]) == len(starts):
                return None, starts
        [codes], _ = self.table.ids(self.column)
        span = float(np.ptp(times)) + 1
        if (int(codes.max()) + 1) * span < 2**53 and (times.dtype.kind != "f" or (times == np.floor(times)).all()):
            order = stable_order(codes.astype(np.int64) * int(span) + (times - times.min()).astype(np.int64))
        else:
            order = times.argsort()
            order = order[stable_order(codes[order])]
        return order, run_starts(codes[order])

    def sorted(self, values: Any) -> Any:
        return values if self.order is None else values[self.order]

    @property
    def first_rows(self) -> Integers:
        return self.starts if self.order is None else self.order[self.starts]

    def _refuse(self, differs: Mask, column: str, fault: Text) -> None:
        """``differs`` compares each frame with the one before it."""
        differs[self.starts[1:] - 1] = False
        if differs.any():
            at = int(differs.argmax()) + 1
            row = at if self.order is None else int(self.order[at])
            name = self.table.take(np.array([row])).text(self.column)[0]
            problem = Text(
                "attempt {name:q} {fault}. Mend the row, or give each attempt an id of its own.", name=name, fault=fault
            )
            raise self.table.error(row, column, problem)

    def require_constant(self, values: Any, column: str) -> None:
        ordered = self.sorted(values)
        self._refuse(ordered[1:] != ordered[:-1], column, Text("has more than one value in this column"))

    def varying_columns(self, columns: Sequence[str]) -> list[str]:
        """Those in which some attempt has more than one value."""
        ordered = {column: self.sorted(encode(self.table.frame[column])[0][0]) for column in columns}
        return [name for name, codes in ordered.items() if (codes != codes[self.starts].repeat(self.lengths)).any()]

    def require_constant_columns(self, columns: Sequence[str]) -> None:
        for column in columns:
            self.require_constant(encode(self.table.frame[column])[0][0], column)


def pooled_scores(frames: Frames, scores: Floats, pool: Pool, rule: Rule) -> Floats:
    """Frames with no score are passed over, and an attempt with none has no score."""
    levels = rule.turn(frames.sorted(scores)).astype(np.float64, copy=False)
    if pool.max_frames is not None:
        levels = np.where(frames.among_first(pool.max_frames), levels, np.nan)
    if pool.method == "max":
        return rule.turn(np.fmax.reduceat(levels, frames.starts))
    if pool.method == "median":
        attempts = np.arange(len(frames.starts)).repeat(frames.lengths)
        table = pl.DataFrame({"attempt": attempts, "level": levels}, nan_to_null=True).set_sorted("attempt")
        return rule.turn(table.group_by("attempt", maintain_order=True).median()["level"].to_numpy())
    scored = ~np.isnan(levels)
    with np.errstate(invalid="ignore"):
        # With spare digits, so that the order of the rows cannot move a mean across a threshold.
        sums = np.add.reduceat(np.where(scored, levels, 0), frames.starts, dtype=np.longdouble)
        return rule.turn((sums / np.add.reduceat(scored, frames.starts, dtype=np.int64)).astype(np.float64))


def attempt_scores(frames: Frames, scores: Floats, step: AttemptRule | Pool, rule: Rule) -> Floats:
    if isinstance(step, Pool):
        return pooled_scores(frames, scores, step, rule)
    return Attempts(frames, scores, step, rule).scores


def _kth_best(levels: Floats, k: int, window: int) -> Floats:
    """The k-th highest of each ``window`` successive levels."""
    count = len(levels) - window + 1
    better: Any
    worse: Any
    rank, better, worse, worst = k, np.maximum, np.minimum, -np.inf
    if window - k + 1 < k:
        rank, better, worse, worst = window - k + 1, np.minimum, np.maximum, np.inf
    if rank * window > _NETWORK_WORK:
        from scipy.ndimage import rank_filter

        return rank_filter(levels, window - k, window)[window // 2 :][:count]
    result = np.empty(count)

    def fill(start: int) -> None:
        # An insertion sort of the best few, for a cache-sized block of windows at once.
        size = min(_BLOCK, count - start)
        best, spare = np.full((rank, size), worst), np.empty(size)
        for offset in range(window):
            level = levels[start + offset : start + offset + size]
            for place in range(min(rank - 1, offset), 0, -1):
                better(best[place], worse(best[place - 1], level, out=spare), out=best[place])
            better(best[0], level, out=best[0])
        result[start : start + size] = best[-1]

    in_threads(fill, range(0, count, _BLOCK), count)
    return result


class Attempts:
    """One rule applied to frame scores."""

    def __init__(self, frames: Frames, scores: Floats, attempt_rule: AttemptRule, rule: Rule) -> None:
        """Frames past ``max_frames`` are dropped. One with no score is dropped too if gaps are skipped, else is -inf.

        An attempt with fewer than K scored frames has no score.
        """
        self.frames, self.attempt_rule, self.rule = frames, attempt_rule, rule
        levels = rule.turn(frames.sorted(scores)).astype(np.float64, copy=False)
        usable, counted = ~np.isnan(levels), None
        if attempt_rule.max_frames is not None and frames.lengths.max() > attempt_rule.max_frames:
            counted = frames.among_first(attempt_rule.max_frames)
            usable &= counted
        self.kept: Integers | None = None
        lengths = usable_frames = frames.lengths
        if not usable.all():
            usable_frames = np.add.reduceat(usable, frames.starts, dtype=np.int64)
            keep = usable if attempt_rule.gaps == "skip" else counted
            levels = np.where(usable, levels, -np.inf)
            if keep is not None:
                self.kept, lengths = keep.nonzero()[0], np.add.reduceat(keep, frames.starts, dtype=np.int64)
                levels = levels[self.kept]
        self.too_short = usable_frames < attempt_rule.min_matches
        self.lengths = lengths
        self.running = self._running(
            levels, min(attempt_rule.window, max(int(lengths.max()), attempt_rule.min_matches))
        )
        self.edges = cumulative(lengths)
        best = np.full(len(lengths), np.nan)
        filled = (lengths > 0).nonzero()[0]
        best[filled] = np.maximum.reduceat(self.running, self.edges[filled])
        best[self.too_short] = np.nan
        self.scores = rule.turn(best)

    def _running(self, levels: Floats, window: int) -> Floats:
        """For each frame, the K-th best of the window that ends with it."""
        if window == 1 or not len(levels) or self.too_short.all():
            return levels if window == 1 else np.full(len(levels), -np.inf)
        if (window - 1) * len(self.lengths) > 20 * len(levels) + 10**8:
            raise InputError(
                Text("--window {n:n} is too long for attempts of such uneven length. Shorten it.", n=window)
            )
        # Levels of -inf before each attempt keep windows from reaching into the one before.
        pattern = np.column_stack([np.full(len(self.lengths), window - 1), self.lengths]).ravel()
        is_frame = np.tile([False, True], len(self.lengths)).repeat(pattern)
        padded = np.full(len(is_frame), -np.inf)
        padded[is_frame] = levels
        return _kth_best(padded, self.attempt_rule.min_matches, window)[is_frame[window - 1 :]]

    def delays(self, thresholds: Any) -> tuple[Floats, Floats]:
        """The frames, and the time since the first, until each attempt is accepted; infinite if it never is."""
        per_frame = thresholds if isinstance(thresholds, float) else thresholds.repeat(self.lengths)
        passing = self.rule.accepts(self.rule.turn(self.running), per_frame).nonzero()[0]
        # The first passing frame at or after each attempt's start is its own if it comes before the attempt's end.
        first = np.append(passing, len(self.running))[passing.searchsorted(self.edges[:-1])]
        accepted = (first < self.edges[1:]).nonzero()[0]
        rows = first[accepted] if self.kept is None else self.kept[first[accepted]]
        starts, times = self.frames.starts[accepted], self.frames.times
        frames, elapsed = np.full((2, len(self.lengths)), np.inf)
        frames[accepted] = rows - starts + 1
        elapsed[accepted] = (times[rows] - times[starts]) / (1e6 if self.frames.is_timed else 1)
        return frames, elapsed
