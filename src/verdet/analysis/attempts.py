"""What stands beside per-attempt figures: the per-frame ones, and the time to accept."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import InMemory, in_memory
from verdet.arrays import Floats, Integers
from verdet.curve import Curve, Rule
from verdet.options.values import flag
from verdet.policy import Policy
from verdet.policy.attempt_steps import AttemptRule
from verdet.results.records import ByClass, Record
from verdet.trials import GENUINE, IMPOSTOR

_MOST_STATES = 20_000
_MOST_FRAMES = 5_000
_CURVE_POINTS = 200


class Rates(Record, frozen=True):
    far: float | None
    frr: float | None


class Delay(Record, frozen=True):
    """``accepted[i]`` is the share of all attempts accepted by ``at[i]``. A percentile never reached is ``None``."""

    median: float | None
    p95: float | None
    at: list[float]
    accepted: list[float]


class TimeToAccept(Record, frozen=True):
    attempts: int
    never: int
    frames: Delay
    seconds: Delay | None


class AttemptPoint(Record, frozen=True):
    threshold: float | None
    per_frame: Rates
    if_independent: Rates
    """What the rule would give if an attempt's frames were independent."""
    genuine: TimeToAccept
    impostor: TimeToAccept


class AttemptSummary(Record, frozen=True):
    rule: AttemptRule
    frames: ByClass
    too_short: ByClass
    frame_eer: float | None
    points: list[AttemptPoint]


def independent_acceptance(match: float, lengths: Integers, needed: int, window: int) -> float | None:
    """The chance of ``needed`` matches in some window, averaged over attempts of these lengths.

    A Markov chain whose state is the ages of the recent matches that could still complete a window.
    """
    longest = int(lengths.max(initial=0))
    window = min(window, max(longest, needed))
    if not len(lengths) or math.comb(window, needed - 1) > _MOST_STATES or longest > _MOST_FRAMES:
        return None
    states: dict[tuple[int, ...], int] = {(): 0}
    queue, moves = list(states), list[tuple[int, int]]()
    for ages in queue:
        older = tuple(age + 1 for age in ages)
        targets = []
        for after in (older, (0, *older)):
            # A match is of no more use once too many misses have followed it.
            after = tuple(age for newer, age in enumerate(after) if age - newer <= window - needed)
            if len(after) < needed and after not in states:
                states[after] = len(queue)
                queue.append(after)
            targets.append(states.get(after, -1) + 1)
        moves.append((targets[0], targets[1]))
    on_miss, on_match = np.array(moves).T
    chances: Any = np.zeros(len(queue))
    accepted = np.zeros(longest + 1)
    chances[0] = 1
    for frame in range(longest):
        moved = np.bincount(on_miss, chances * (1 - match), len(queue) + 1) + np.bincount(
            on_match, chances * match, len(queue) + 1
        )
        accepted[frame + 1], chances = accepted[frame] + moved[0], moved[1:]
    return min(float((np.bincount(lengths) * accepted).sum() / len(lengths)), 1.0)


def _delay(delays: Floats, amounts: Floats) -> Delay:
    values, codes = np.unique(delays, return_inverse=True)
    shares = np.bincount(codes, amounts, len(values)).cumsum() / (amounts.sum() or 1)
    finite = int(np.isfinite(values).sum())
    shown = np.unique(np.linspace(0, finite - 1, min(_CURVE_POINTS, finite)).round().astype(int))
    marks = np.append(values, np.inf)[shares.searchsorted([0.5 - 1e-12, 0.95 - 1e-12])].tolist()
    median, p95 = (mark if math.isfinite(mark) else None for mark in marks)
    return Delay(median, p95, values[shown].tolist(), shares[shown].tolist())


def time_to_accept(scored: InMemory, thresholds: Any) -> list[TimeToAccept]:
    """Of the genuine and of the impostor attempts. ``thresholds`` is one, or one for each attempt."""
    attempts, kinds = scored.attempts, scored.trials.kinds
    assert attempts is not None
    frames, elapsed = attempts.delays(thresholds)
    # Frame "numbers" with fractions can only be seconds.
    timed = attempts.frames.is_timed or bool((attempts.frames.times[:1000] % 1).any())
    trials, amounts = scored.trials, scored.trials.amounts()
    return [
        TimeToAccept(
            trials.total(rows),
            trials.total(rows & np.isinf(frames)),
            _delay(frames[rows], amounts[rows]),
            _delay(elapsed[rows], amounts[rows]) if timed else None,
        )
        for rows in (kinds == GENUINE, kinds == IMPOSTOR)
    ]


def frames_to_accept(scored: ScoredTrials, threshold: float) -> Delay:
    """Of the genuine attempts."""
    return time_to_accept(in_memory(scored, flag("attempt")), threshold)[0].frames


def summarize_attempts(measured: ScoredTrials, fixed: Sequence[Policy | float]) -> AttemptSummary | None:
    """At each of these thresholds or policies."""
    if measured.steps.attempts is None:
        return None
    scored = in_memory(measured, flag("attempt"))
    attempts, frames, rule = scored.attempts, scored.frames, scored.rule
    assert attempts is not None
    spec, kinds = attempts.attempt_rule, scored.trials.kinds
    curve = Curve.of_trials(*frames.classes(rule), rule)
    points = []
    for threshold in map(scored.thresholds_of_rows, fixed):
        at, by_frame = threshold, curve
        if not isinstance(threshold, float):
            # With a threshold for each scenario, the frames' decisions are counted in place of their scores.
            own = np.empty(len(frames))
            own[attempts.frames.sorted(np.arange(len(frames)))] = threshold.repeat(attempts.frames.lengths)
            decided = frames.with_scores(
                {"match": np.where(np.isnan(frames.score), np.nan, rule.accepts(frames.score, own))}
            )
            at, by_frame = 0.5, Curve.of_trials(*decided.classes(Rule()), Rule())
        counts, among = (
            by_frame.at_threshold(at),
            (by_frame.scored_only() if spec.gaps == "skip" else by_frame).at_threshold(at),
        )
        far, tar = (
            None
            if match is None
            else independent_acceptance(match, attempts.lengths[kinds == kind], spec.min_matches, spec.window)
            for kind, match in ((IMPOSTOR, among.far), (GENUINE, among.tar))
        )
        per_frame, if_independent = Rates(counts.far, counts.frr), Rates(far, None if tar is None else 1 - tar)
        single = threshold if isinstance(threshold, float) else None
        points.append(AttemptPoint(single, per_frame, if_independent, *time_to_accept(scored, threshold)))
    short = ByClass(*(scored.trials.total(attempts.too_short & (kinds == kind)) for kind in (GENUINE, IMPOSTOR)))
    return AttemptSummary(spec, ByClass(curve.genuine.total, curve.impostor.total), short, curve.eer(), points)
