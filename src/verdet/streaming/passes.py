"""Planning a pass over the blocks, and making another if a figure needed more than was kept."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from verdet.arrays import Floats
from verdet.curve import ClassScores, ClassTrials, Curve, Rule
from verdet.curve.ranks import RankTable
from verdet.limits import needs_memory
from verdet.messages import Text
from verdet.parallel import Outcome
from verdet.streaming.binned import BinnedEvidence
from verdet.streaming.curve import StreamedCurve
from verdet.streaming.libraries import HOST
from verdet.streaming.running import over_blocks
from verdet.streaming.source import StreamedSource
from verdet.streaming.tally import Counting, Tally, count_task, merged_tallies, sum_task
from verdet.uncertainty.sizes import resolved_fars

WORST_ROWS = 400_000
_PILOT_LEVELS = 500
_ENOUGH_SAMPLED = 100
_BAND = 0.1
_STANDARD_ERRORS = 6
_MOST_IN_BAND = 10_000_000
_MOST_PASSES = 6
_CACHED_BINS = 1 << 17
_LEAST_FOR_BULK, _LEAST_BULK_SHARE = 100_000_000, 0.2
_SORTS_FAST = np.lib.NumpyVersion(np.__version__) >= "2.0.0"

Stretch = tuple[float, float]


class Passes:
    """One source's evidence, and the passes that count it. Groups that were split off together share a pass."""

    def __init__(
        self, source: StreamedSource, rule: Rule, fars: Sequence[float], stretches: Sequence[Stretch], worst_rows: int
    ) -> None:
        self.source, self.rule, self.fars, self.stretches, self.worst_rows = (
            source,
            rule,
            fars,
            list(stretches),
            worst_rows,
        )
        self.family, self.parts = [self], dict[tuple[str, ...], dict[str, Passes]]()
        self._evidence: BinnedEvidence | None = None
        self._made = 0
        self._means: dict[Callable[[Floats], Floats], float] = {}
        self._kept: list[Stretch] = []

    @staticmethod
    def whole(
        source: StreamedSource, rule: Rule, fars: Sequence[float] = (), thresholds: Sequence[float] = ()
    ) -> Passes:
        return Passes(source, rule, fars, [(rule.turn(t), rule.turn(t)) for t in thresholds], WORST_ROWS)

    @property
    def evidence(self) -> BinnedEvidence:
        if self._evidence is None:
            _count(
                [
                    passes
                    for passes in self.family
                    if passes._evidence is None and passes.source.reader is self.source.reader
                ]
            )
        assert self._evidence is not None
        return self._evidence

    def split(self, columns: Sequence[str]) -> dict[str, Passes]:
        if tuple(columns) not in self.parts:
            sources = self.source.split(columns)
            # The parts are measured at the whole's thresholds, which lie where it kept its scores.
            rows = max(self.worst_rows // max(len(sources) // 4, 1), 1000)
            parts = {
                name: Passes(source, self.rule, self.fars, self._kept or self.stretches, rows)
                for name, source in sources.items()
            }
            for part in parts.values():
                part.family = list(parts.values())
            self.parts[tuple(columns)] = parts
        return self.parts[tuple(columns)]

    def exact_curve(self, evidence: BinnedEvidence) -> Curve:
        """For questions that come after a study. They get passes of their own, which start from what it counted."""
        later = Passes(self.source, self.rule, self.fars, self.stretches, self.worst_rows)
        later._evidence = evidence
        return StreamedCurve(evidence.curve, later._answer)

    def _answer(self, ask: Callable[[Curve], Outcome]) -> Outcome:
        self.evidence.binned.needed.clear()
        self.evidence.binned.wanted.clear()
        self._made = 0
        answer = ask(self.evidence.curve)
        while self.refine(thorough=True):
            answer = ask(self.evidence.curve)
        return answer

    def refine(self, *, thorough: bool = False) -> bool:
        """Plan another pass if a figure needed binned scores. ``thorough`` also fetches those beside a threshold."""
        again = [part.refine() for parts in self.parts.values() for part in parts.values()]
        if self._evidence is not None:
            binned = self._evidence.binned
            fetches_wanted = (thorough or self.source.passes_are_cheap) and self._made < _MOST_PASSES
            missed = binned.needed | (binned.wanted if fetches_wanted else set())
            if missed := {stretch for stretch in missed if stretch[1] >= self._lowest}:
                if self._made >= 2 * _MOST_PASSES:
                    raise needs_memory(Text("An exact answer"))
                # The lowest bin may hold most impostors. It is first parted into others, not fetched whole.
                missed = {(-math.inf, -math.inf) if low <= -sys.float_info.max else (low, high) for low, high in missed}
                self.stretches, self._evidence = self.stretches + sorted(missed), None
                return True
        return any(again)

    def impostor_mean(self, function: Callable[[Floats], Floats]) -> float:
        """Of a function of the level, over every scored impostor. It takes a pass of its own."""
        if function not in self._means:
            source, (total, failed) = self.source, self.source.impostors()
            work = partial(sum_task, source.reader, source.selection, self.rule.distance, function)
            sums = over_blocks(source, work, operator.iadd, list[float])
            self._means[function] = math.fsum(sums) / (total - failed)
        return self._means[function]

    @cached_property
    def _genuine(self) -> tuple[ClassTrials, Curve]:
        scores = self.source.genuine()
        trials = ClassTrials(self.rule.turn(scores.levels), scores.first, scores.second)
        return trials, Curve.of_trials(trials, trials.take(slice(0)), self.rule)

    @cached_property
    def _pilot(self) -> Floats:
        levels = self.rule.turn(self.source.pilot())
        return np.sort(levels[~np.isnan(levels)])

    @cached_property
    def sampled_curve(self) -> Curve:
        """Of all the genuine trials and a sample of the impostors."""
        sampled = ClassScores.of_sorted(self._pilot.astype(np.float64))
        return Curve.of_classes(self._genuine[1].genuine, sampled, self.rule)

    def _level_at(self, far: float) -> float:
        """Roughly the level with this share of impostors above it."""
        above = math.ceil(far * len(self._pilot))
        return float(self._pilot[-above]) if 0 < above < len(self._pilot) else math.inf if far <= 0 else -math.inf

    @property
    def _impostors(self) -> int:
        return max(self.source.impostors()[0], 1)

    def _band(self, far: float) -> Stretch:
        """Levels that surely lie on either side of this FAR. With k sampled errors, its relative error is 1 / √k."""
        slack = 1 + _BAND + _STANDARD_ERRORS / math.sqrt(max(far * len(self._pilot), 1))
        return self._level_at(far * slack), self._level_at(far / slack) if far * len(
            self._pilot
        ) > _ENOUGH_SAMPLED else math.inf

    @cached_property
    def _lowest(self) -> float:
        """With a tail, nothing below this is looked at."""
        return -math.inf if self.source.tail is None else self._band(2 * self.source.tail)[0]

    def _stretches_to_keep(self, fars: Sequence[float], eer: float, worst: float) -> list[Stretch]:
        """Where scores are kept one by one: around each FAR of interest, where asked, and from ``worst`` up."""
        total = self._impostors
        # The EER itself is exact without its band, which only makes its threshold short.
        wanted = [*fars, eer] if 2 * _BAND * eer * total < _MOST_IN_BAND else fars
        bands = [self._band(far) for far in wanted if far * total > self.worst_rows / 2]
        return [*bands, *self.stretches, (worst, math.inf)]

    def _checkpoints(self, fars: Sequence[float]) -> list[float]:
        """Descending levels at which the errors are summed by subject, for the intervals past the worst errors.

        The FAR doubles from each to the next, up to as far as the interval of any FAR of interest can reach.
        """
        names, pilot = self.source.subject_names, self._pilot
        if names is None:
            return []
        asked = [np.count_nonzero(pilot >= low) / max(len(pilot), 1) for low, _ in self.stretches]
        # An interval reaches further from its point the fewer the subjects are.
        slack = 1.1 + _STANDARD_ERRORS / math.sqrt(len(names))
        reach = min(slack * max([*fars, *asked]), 2 * (self.source.tail or 1), 0.999)
        halvings = math.ceil(math.log2(max(reach * self._impostors / self.worst_rows, 1)))
        return [self._level_at(reach / 2.0**halving) for halving in reversed(range(halvings))]

    def _grid(self, named: list[float], worst: float) -> tuple[Floats, float]:
        """The levels between which impostors are counted, and the lowest of them.

        Every genuine score is one, so that no bin spans a step of the curve. Impostors below the lowest genuine
        score and below all that is ``named`` change no figure, and are only counted by subtraction.
        """
        genuine, kind = self._genuine[1].genuine.levels, self._pilot.dtype
        floor = max(min(*named, *genuine[:1]), self._lowest)
        spaced = self.sampled_curve.impostor.spaced_levels(_PILOT_LEVELS)
        if self.stretches:
            # A stretch that is asked for reaches down to the level below it, so it is never part of the lowest bin.
            floor = max(float(spaced[spaced < floor].max(initial=-np.inf)), self._lowest)
        with np.errstate(over="ignore"):
            levels = np.concatenate([genuine, spaced, [floor, worst], named]).astype(kind)
            return np.unique(levels[levels >= kind.type(floor)]), floor

    def plan(self) -> Counting:
        """What the next pass counts and keeps. A sample of the impostors shows roughly where each FAR lies.

        On a grid of levels, place 2j is the gap below level j and place 2j + 1 is that level itself.
        """
        source, genuine, total = self.source, self._genuine[1].genuine, self._impostors
        eer = self.sampled_curve.eer() or 0
        fars = [far for far in self.fars or resolved_fars(total) if far <= (source.tail or 1)]
        worst = max(self._level_at(self.worst_rows / total), self._lowest)
        self._kept = self._stretches_to_keep(fars, eer, worst)
        checkpoints = self._checkpoints([eer, *fars])
        levels, floor = self._grid([*(end for stretch in self._kept for end in stretch), *checkpoints], worst)
        exact = levels.astype(np.float64)
        kept = np.zeros(2 * len(levels) + 1, bool)
        for low, high in self._kept:
            kept[2 * exact.searchsorted(low) : 2 * exact.searchsorted(high, "right") + 1 : 2] = True
        kept[0] = False
        # For the AUC, an impostor counts 2 for each genuine score below it, and 1 for each that it ties with.
        below, through = genuine.levels.searchsorted(exact), genuine.levels.searchsorted(exact, "right")
        beaten = np.append(np.column_stack([2 * below, below + through]).ravel(), 2 * genuine.rows).astype(np.float64)
        return Counting(
            table=RankTable(levels, total, _CACHED_BINS),
            floor=float(levels[0]),
            kept=kept,
            # That level may have many ties, so it stays out of the worst, unless they are all the impostors.
            worst_from=2 * int(exact.searchsorted(worst)) + (1 if worst == -math.inf else 2),
            checkpoints=2 * exact.searchsorted(np.maximum(checkpoints, floor)) + 1,
            beaten=beaten if source.tail is None else None,
            subjects=0 if source.subject_names is None else len(source.subject_names),
            sorts_bulk=_SORTS_FAST and total >= _LEAST_FOR_BULK and floor < self._level_at(_LEAST_BULK_SHARE),
        )


def _count(family: list[Passes]) -> None:
    source, plans = family[0].source, [(passes.source.selection, passes.plan()) for passes in family]
    work = partial(count_task, source.reader, plans, family[0].rule.distance, is_remote := source.scheduler is not None)
    library = HOST if is_remote else source.reader.library
    tallies = over_blocks(source, work, merged_tallies, lambda: [Tally(plan, library) for _, plan in plans])
    with library.working():
        tallies = [tally.fetched() for tally in tallies]
    for passes, (_, plan), tally in zip(family, plans, tallies, strict=True):
        passes._evidence = BinnedEvidence(passes, *passes._genuine, plan, tally)
        passes._made += 1
