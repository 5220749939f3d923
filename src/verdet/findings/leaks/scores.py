"""Dev scores that recur in the test data, which shows a copy whatever its ids."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc, betainc, pdtr

from verdet.arrays import Floats, Integers, run_starts
from verdet.curve import ClassScores, Rule
from verdet.findings.leaks import CHANCE, refusal
from verdet.messages import Finding, Text
from verdet.policy.parts import Witnesses
from verdet.trials.digests import DECIMALS

Rounding = Callable[[Floats], Any]
# With fewer distinct scores than this, only a whole copy shows.
LEAST_DISTINCT = 30
_MOST_COMPARED = 150_000
_NEARLY_ALL = 0.9
_WITNESSES = 48
LEAST_WITNESSES = 20
_LEAST_FOR_REPEATS = 20
_SEARCHED_FOR_WITNESSES = 2000
# Whatever its mean, a Poisson count is 1 with a chance of 1/e at most.
_ALONE_BY_CHANCE = 0.37


class Histogram(NamedTuple):
    """The distinct finite levels of one class, ascending, and how many trials have each."""

    levels: Floats
    counts: Integers

    @staticmethod
    def of(scores: ClassScores, start: int = 0, stop: int | None = None) -> Histogram:
        """Of the rows from ``start`` up to ``stop``."""
        levels = scores.levels[start:stop]
        edges = np.append(run_starts(levels), len(levels))
        levels, counts = levels[edges[:-1]], np.diff(scores.counts_at(edges + start))
        return Histogram(levels[np.isfinite(levels)], counts[np.isfinite(levels)])

    @property
    def repeats(self) -> int:
        """How many times over nearly every score is there, as with mirrored pairs or a doubled file."""
        if len(self.counts) < _LEAST_FOR_REPEATS:
            return 1
        head = self.counts[:: 1 + len(self.counts) // 2000]
        candidates = np.unique(head)[:3].tolist()
        candidates += [math.gcd(*candidates)]
        return max((times for times in candidates if np.mean(head % times == 0) > 0.8), default=1)

    def without_repeats(self) -> Histogram:
        times = self.repeats
        return self if times == 1 else Histogram(self.levels, np.maximum(self.counts // times, 1))

    def from_level(self, floor: float) -> Histogram:
        start = self.levels.searchsorted(floor)
        return Histogram(self.levels[start:], self.counts[start:])

    def rounded(self, rounding: Rounding) -> Histogram:
        levels = rounding(self.levels)
        starts = run_starts(levels)
        return Histogram(levels[starts], np.add.reduceat(self.counts, starts))


def refuse_same_digest(dev: str | None, test: str | None, trials: int) -> None:
    if dev is not None and dev == test:
        raise refusal(Text("The test data is the dev data: all {n:n} scores and labels are the same.", n=trials))


def choose_witnesses(scores: ClassScores, rule: Rule) -> Witnesses:
    """The scores furthest from their neighbours, among those that only one trial has."""
    ends = [(0, _SEARCHED_FOR_WITNESSES), (max(scores.rows - _SEARCHED_FOR_WITNESSES, _SEARCHED_FOR_WITNESSES), None)]
    parts = [Histogram.of(scores, min(start, scores.rows), stop) for start, stop in ends]
    levels, counts = Histogram(*map(np.concatenate, zip(*parts, strict=True))).without_repeats()
    with np.errstate(over="ignore"):
        gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
    room = np.where(counts == 1, np.minimum(gaps[1:], gaps[:-1]), 0)
    chosen = np.sort(np.argsort(-room, kind="stable")[: min(_WITNESSES, np.count_nonzero(room))])
    # Wide enough for a copy saved with six decimals, or in float32.
    reach = min(room[chosen].min(initial=np.inf) / 3, 10.0**-DECIMALS * np.abs(levels[chosen]).max(initial=1))
    return Witnesses(rule.turn(levels[chosen]).tolist(), float(f"{reach:.1g}"))


def _decimal_step(levels: Floats) -> float:
    """The last decimal place that nearly all these scores use; 0 if they are not rounded."""
    rounded = (places for places in range(DECIMALS) if _fits(np.round(levels, places), levels, 1e-7))
    return 10.0 ** -next(rounded, math.inf)


def refuse_witnessed_copy(witnesses: Witnesses, test: ClassScores, rule: Rule) -> None:
    """In a copy each witness has exactly one trial within its reach. In other data that count is Poisson."""
    levels, size = rule.turn(np.array(witnesses.scores)), len(witnesses.scores)
    lowest = Histogram.of(test, 0, _SEARCHED_FOR_WITNESSES)
    if not size or not len(lowest.levels):
        return
    with np.errstate(over="ignore", invalid="ignore"):
        reach = max(witnesses.reach, _decimal_step(lowest.levels) / 2)

    def alone(shift: float) -> int:
        below = test.counts_at(test.levels.searchsorted(levels + shift - reach))
        through = test.counts_at(test.levels.searchsorted(levels + shift + reach, "right"))
        return int(np.count_nonzero(through - below == lowest.repeats))

    # Evenly spaced scores are not Poisson, and show that by having one beside each witness too.
    beside = np.mean([alone(2 * reach * steps) for steps in (-2, -1, 1, 2)]) / size
    if (found := alone(0)) and bdtrc(found - 1, size, max(_ALONE_BY_CHANCE, beside)) < CHANCE:
        raise refusal(
            Text(
                "The test data has {found:n} of the {n:n} dev scores that the policy keeps to know its dev data by.",
                found=found,
                n=size,
            )
        )


def _significant(scores: Floats, digits: int) -> Floats:
    scale = 10.0 ** (digits - 1 - np.floor(np.log10(np.abs(scores).clip(1e-290))))
    return np.rint(scores * scale) / scale


def _narrowed(scores: Floats, kind: type[np.floating[Any]]) -> Floats:
    return scores.astype(kind).astype(np.float64)


def _fits(rounded: Floats, scores: Floats, tolerance: float) -> bool:
    return bool(np.mean(np.abs(rounded - scores) <= tolerance * np.abs(scores)) >= _NEARLY_ALL)


def _roundings(scores: Floats) -> Iterator[Rounding]:
    """Of decimals, of significant digits and of float types, the coarsest that nearly all these scores fit."""
    head = scores[:: 1 + len(scores) // 2000]
    families: list[tuple[list[Rounding], float]] = [
        ([partial(np.round, decimals=decimals) for decimals in range(13)], 1e-7),
        ([partial(_significant, digits=digits) for digits in range(2, 10)], 1e-7),
        ([partial(_narrowed, kind=kind) for kind in (np.float16, np.float32)], 0),
    ]
    for family, tolerance in families:
        for rounding in family:
            if _fits(rounding(head), head, tolerance):
                yield rounding
                break


def _side_by_side(dev: Histogram, test: Histogram) -> Integers:
    """How often each distinct level occurs in the dev data (row 0) and in the test data (row 1)."""
    levels = np.union1d(dev.levels, test.levels)
    tallies = np.zeros((2, len(levels)), np.int64)
    for row, part in zip(tallies, (dev, test), strict=True):
        np.add.at(row, levels.searchsorted(part.levels), part.counts)
    return tallies


def _recurrence(classes: Sequence[Integers]) -> tuple[int, int, bool]:
    """Of the scores that are unique in one file: how many recur in the other, of how many, and if chance is ruled out.

    Large sets and coarse scores collide by themselves. But by chance, a value seen twice in all is seen twice
    in one file about as often as once in each.
    """
    recurring, unique = np.zeros((2, 2))
    split = twice = 0
    by_chance = 0.0
    for tallies in classes:
        share, pairs = tallies[1].sum() / tallies.sum(), tallies.sum(0) == 2
        split, twice = split + int((pairs & (tallies[0] == 1)).sum()), twice + int(pairs.sum())
        by_chance += 2 * share * (1 - share) * int(pairs.sum())
        for index, (own, other) in enumerate((tallies, tallies[::-1])):
            recurring[index] += np.count_nonzero((own == 1) & (other > 0))
            unique[index] += np.count_nonzero(own == 1)
    suspicious = bool(twice and split and bdtrc(split - 1, twice, by_chance / twice) < CHANCE)
    most = int((recurring / np.maximum(unique, 1)).argmax())
    return int(recurring[most]), int(unique[most]), suspicious


def _one_inside_other(classes: Sequence[Integers]) -> bool:
    """Whether one file has hardly any score more often than the other, though by chance it would have many."""
    for order in (slice(None), slice(None, None, -1)):
        outside, expected = 0, 0.0
        for own, other in (tallies[order] for tallies in classes):
            span = slice(int((own > 0).argmax()), len(own) - int((own[::-1] > 0).argmax()))
            own, other = own[span], other[span]
            outside += int(np.count_nonzero(own > other))
            # Of a score's trials in both files, this file's number is binomial.
            totals, scores = np.unique(own + other, return_counts=True)
            most = totals // 2 + 1
            expected += float(np.sum(scores * betainc(most, totals - most + 1, own.sum() / (totals @ scores))))
        if outside <= max(expected / 20, 1) and pdtr(outside, expected) < CHANCE:
            return True
    return False


def _same_histograms(classes: Sequence[Integers]) -> bool:
    """Whether many distinct scores each occur about as often in both files, far more closely than chance allows."""
    tallies = np.concatenate(classes, axis=1)
    deviations = np.abs(tallies[0] - tallies[1]) / np.sqrt(tallies.sum(0))
    return bool(len(deviations) >= LEAST_DISTINCT and np.mean(deviations <= 0.1) >= _NEARLY_ALL)


def _stretches(dev: ClassScores, test: ClassScores) -> tuple[Histogram, Histogram] | None:
    """A copy shows in any stretch of the scores, and chance collides least at their end."""
    parts = [Histogram.of(scores) for scores in (dev, test)]
    floor = max((part.levels[-_MOST_COMPARED] for part in parts if len(part.levels) > _MOST_COMPARED), default=-np.inf)
    ours, theirs = (part.from_level(floor) for part in parts)
    return (ours.without_repeats(), theirs.without_repeats()) if len(ours.levels) and len(theirs.levels) else None


class SharedScores:
    """Each class is judged alone, so that fresh impostors cannot hide copied genuine trials; and then all together."""

    def __init__(self, dev: Sequence[ClassScores], test: Sequence[ClassScores]) -> None:
        self.classes = [pair for pair in map(_stretches, dev, test) if pair is not None]

    @property
    def can_tell(self) -> bool:
        return sum(len(test.levels) for _, test in self.classes) >= LEAST_DISTINCT

    def findings(self) -> list[Finding]:
        """Refuse test scores that are the dev scores renamed, reordered, rounded or trimmed; warn of a part."""
        warnings: list[Finding] = []
        with np.errstate(over="ignore", invalid="ignore"):
            roundings: list[Rounding] = [np.asarray, partial(np.round, decimals=DECIMALS)]
            for side in zip(*self.classes, strict=True):
                roundings += _roundings(np.concatenate([part.levels for part in side]))
            for rounding in roundings:
                each = [_side_by_side(dev.rounded(rounding), test.rounded(rounding)) for dev, test in self.classes]
                for classes in [each, *([tallies] for tallies in each if len(each) > 1)] if each else ():
                    warnings += _judged(classes)
        return warnings[:1]


def _judged(classes: Sequence[Integers]) -> Iterator[Finding]:
    recurring, unique, suspicious = _recurrence(classes)
    message = Text(
        "{recurring:n} of {unique:n} scores that are unique in their file are in both the dev and the test "
        "data, with the same label: far more than chance would have it.",
        recurring=recurring,
        unique=unique,
    )
    if suspicious and 2 * recurring > unique:
        raise refusal(message)
    if _one_inside_other(classes):
        raise refusal(Text("One of the dev and the test data is a part of the other: it has no score more often."))
    if _same_histograms(classes):
        raise refusal(Text("The test data is the dev data, rounded: each score occurs as often in both."))
    if suspicious:
        advice = Text("Some trials may be in both sets. Give their ids, so that this can be checked.")
        yield Finding("same-data", "warning", message, advice, details={"recurring": recurring, "unique": unique})
