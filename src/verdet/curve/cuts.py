"""The places where a threshold can stand, and how to find them."""

from __future__ import annotations

import math
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from verdet.arrays import Floats, Integers, run_starts
from verdet.curve.rule import Rule
from verdet.curve.scores import ClassScores
from verdet.curve.staircase import Staircase
from verdet.messages import InputError, Text

Cut: TypeAlias = tuple[int, int]
"""A place for a threshold: the genuine and the impostor rows below it. A greater cut is stricter."""

_JUST_PAST = 1e-6


@dataclass(frozen=True, slots=True)
class Counts:
    """The confusion matrix at one threshold. FAR = FP / (FP + TN) and FRR = FN / (TP + FN).

    A rate is ``None`` where its class is empty. Weights enter the rates, not the counts.
    """

    threshold: float
    tp: int
    fn: int
    fp: int
    tn: int
    far: float | None
    frr: float | None
    tar: float | None

    @property
    def tpr(self) -> float | None:
        return self.tar

    @property
    def fpr(self) -> float | None:
        return self.far


class Cuts:
    """Two sorted classes and a rule: the part of a ``Curve`` that the rest of verdet builds on."""

    genuine: ClassScores
    impostor: ClassScores
    rule: Rule
    _narrowest: type[np.floating[Any]] = np.float32

    @property
    def has_both(self) -> bool:
        return bool(self.genuine.mass and self.impostor.mass)

    @cached_property
    def staircase(self) -> Staircase:
        return Staircase.of(self.genuine, self.impostor)

    @property
    def nothing(self) -> Cut:
        return self.genuine.rows, self.impostor.rows

    @cached_property
    def most_lenient(self) -> Cut:
        """The most lenient cut that a finite threshold reaches."""
        return self.cut_above(-math.inf)

    @cached_property
    def strictest(self) -> Cut:
        """The strictest cut that a finite threshold reaches."""
        return self.cut_at(math.inf)

    def finite(self, cut: Cut) -> Cut:
        return min(max(cut, self.most_lenient), self.strictest)

    def cut_at(self, level: float) -> Cut:
        """The cut that just accepts this level."""
        return bisect_left(self.genuine.items, level), bisect_left(self.impostor.items, level)

    def cut_above(self, level: float) -> Cut:
        """The cut that just rejects this level."""
        return bisect_right(self.genuine.items, level), bisect_right(self.impostor.items, level)

    def cut_at_threshold(self, threshold: float) -> Cut:
        if math.isnan(threshold):
            raise InputError(Text("A threshold cannot be NaN."))
        level = self.rule.turn(threshold)
        self.impostor.require(level, level)
        return self.cut_at(level) if self.rule.accepts_ties else self.cut_above(level)

    def cut_at_far(self, far: float) -> Cut | None:
        masses, mass = self.impostor.masses, self.impostor.mass
        if not mass:
            return None
        # Dividing, where multiplying would round the wrong way, lets 29 of 100 meet 0.29.
        row = bisect_left(masses, True, key=lambda below: (mass - below) / mass <= far)
        return self.cut_above(self.impostor.items[row - 1]) if row else (0, 0)

    def cut_at_frr(self, frr: float) -> Cut | None:
        masses, mass = self.genuine.masses, self.genuine.mass
        row = bisect_left(masses, True, key=lambda below: below / mass > frr) - 1 if mass else -1
        if row < 0:
            return None
        return self.cut_at(self.genuine.items[row]) if row < self.genuine.rows else self.nothing

    def cut_at_eer(self) -> Cut | None:
        if not self.has_both:
            return None
        before, after = self._crossing
        # Along the run of cuts that share the larger rate, go to where the other is smallest.
        same_frr = self.cut_at_frr(self.frr(after))
        assert same_frr is not None
        cuts = [same_frr]
        if before is not None:
            same_far = self.cut_at_far(self.far(before))
            assert same_far is not None
            cuts.append(same_far)
        scaled = {self.finite(cut): self._scaled(self.finite(cut)) for cut in cuts}
        return min(scaled, key=lambda cut: (max(scaled[cut]), sum(scaled[cut])))

    def cut_nearest_eer(self) -> Cut:
        """Where FAR and FRR differ least; the stricter of two."""
        before, after = self._crossing
        return min(filter(None, (after, before)), key=lambda cut: abs(operator.sub(*self._scaled(cut))))

    def far(self, cut: Cut) -> float:
        return (self.impostor.mass - self.impostor.masses[cut[1]]) / self.impostor.mass

    def frr(self, cut: Cut) -> float:
        return self.genuine.masses[cut[0]] / self.genuine.mass

    def rates_at(self, genuine_rows: Integers, impostor_rows: Integers) -> tuple[Floats, Floats]:
        """FAR and FRR at many cuts; NaN for an empty class."""
        genuine, impostor = self.genuine, self.impostor
        with np.errstate(invalid="ignore"):
            far = (impostor.mass - impostor.masses_at(impostor_rows)) / np.float64(impostor.mass)
            return far, genuine.masses_at(genuine_rows) / np.float64(genuine.mass)

    def errors(self, cut: Cut) -> tuple[int, int]:
        """False rejects and false accepts."""
        return self.genuine.counts[cut[0]], self.impostor.total - self.impostor.counts[cut[1]]

    def gap(self, cut: Cut) -> tuple[float, float]:
        """The highest rejected level and the lowest accepted one."""
        (g, i), genuine, impostor = cut, self.genuine, self.impostor
        return (
            max(genuine.items[g - 1] if g else -math.inf, impostor.items[i - 1] if i else -math.inf),
            min(
                genuine.items[g] if g < genuine.rows else math.inf, impostor.items[i] if i < impostor.rows else math.inf
            ),
        )

    def threshold(self, cut: Cut) -> float:
        rejected, accepted = self.impostor.empty_stretch(*self.gap(cut))
        if rejected == accepted:
            return float(self.rule.turn(accepted))
        step = 0.0
        if math.isinf(rejected) != math.isinf(accepted):
            step = self._last_step(rejected, upward=True) if math.isinf(accepted) else self._last_step(accepted)
        return self.rule.threshold_between(rejected, accepted, self._narrowest, step)

    def _last_step(self, last: float, *, upward: bool = False) -> float:
        """The gap between the last finite level and the one before it; a tiny one if there is no other."""
        before = self.gap(self.cut_at(last))[0] if upward else self.gap(self.cut_above(last))[1]
        if math.isinf(before):
            return (abs(last) or 1.0) * max(_JUST_PAST, 2 * float(np.finfo(self._narrowest).eps))
        self.impostor.empty_stretch(min(before, last), max(before, last))  # In blocks, a bin there may hide a score.
        return abs(last - before)

    def counts(self, cut: Cut, threshold: float | None = None) -> Counts:
        genuine, impostor = self.genuine, self.impostor
        fn, fp = self.errors(cut)
        return Counts(
            self.threshold(cut) if threshold is None else threshold,
            genuine.total - fn,
            fn,
            fp,
            impostor.total - fp,
            self.far(cut) if impostor.mass else None,
            self.frr(cut) if genuine.mass else None,
            (genuine.mass - genuine.masses[cut[0]]) / genuine.mass if genuine.mass else None,
        )

    def levels_between(self, lenient: Cut, strict: Cut) -> Floats:
        """The distinct levels that the one cut accepts and the other rejects."""
        merged = np.concatenate(
            [self.genuine.levels[lenient[0] : strict[0]], self.impostor.levels[lenient[1] : strict[1]]]
        )
        merged.sort(kind="stable")
        return merged[run_starts(merged)]

    def bisect(self, holds: Callable[[Cut], bool], false: Cut, true: Cut) -> tuple[Cut, Cut]:
        """The neighbouring cuts between which ``holds`` turns true.

        It halves trials and not rows, so that where ``holds`` wavers, a histogram still gives what its trials would.
        """
        genuine, impostor = self.genuine.items, self.impostor.items
        genuines, impostors = self.genuine.counts, self.impostor.counts
        are_rows = isinstance(genuines, range) and isinstance(impostors, range)
        while True:
            (g0, i0), (g1, i1) = false, true
            if are_rows:
                level = genuine[(g0 + g1) // 2] if g1 - g0 > i1 - i0 else impostor[(i0 + i1) // 2]
            elif genuines[g1] - genuines[g0] > impostors[i1] - impostors[i0]:
                level = self.genuine.level_of((genuines[g0] + genuines[g1]) // 2)
            else:
                level = self.impostor.level_of((impostors[i0] + impostors[i1]) // 2)
            cut = bisect_left(genuine, level, g0, g1), bisect_left(impostor, level, i0, i1)
            if cut == false:
                cut = bisect_right(genuine, level, g0, g1), bisect_right(impostor, level, i0, i1)
                if cut == true:
                    return false, true
            if holds(cut):
                true = cut
            else:
                false = cut

    def gallop(self, holds: Callable[[Cut], bool], near: Cut) -> tuple[Cut | None, Cut | None]:
        """As ``bisect``, but looking no further from ``near`` than it must. ``None`` lies past an end."""
        genuine, impostor = self.genuine, self.impostor
        start, step = holds(near), max(4, math.isqrt(min(self.errors(near))))
        while near != ((0, 0) if start else self.nothing):
            sides = zip((genuine, impostor), near, strict=True)
            if start:
                cut = self.cut_at(max(c.level_of(c.counts[row] - step) for c, row in sides if row))
            else:
                cut = self.cut_above(min(c.level_of(c.counts[row] + step - 1) for c, row in sides if row < c.rows))
            if holds(cut) != start:
                return self.bisect(holds, min(cut, near), max(cut, near))
            near, step = cut, 2 * step
        return (None, near) if start else (near, None)

    def _scaled(self, cut: Cut) -> tuple[int, int]:
        """FAR and FRR times the product of the two totals, so that they compare exactly."""
        genuine, impostor = self.genuine, self.impostor
        return (impostor.mass - impostor.masses[cut[1]]) * genuine.mass, genuine.masses[cut[0]] * impostor.mass

    @cached_property
    def _crossing(self) -> tuple[Cut | None, Cut]:
        """The last cut with FAR > FRR, and the first with FAR <= FRR."""
        rejected, passed = self.genuine.masses, self.impostor.masses
        genuine_mass, impostor_mass = self.genuine.mass, self.impostor.mass

        def crossed(cut: Cut) -> bool:
            return (impostor_mass - passed[cut[1]]) * genuine_mass <= rejected[cut[0]] * impostor_mass

        return (None, (0, 0)) if crossed((0, 0)) else self.bisect(crossed, (0, 0), self.nothing)
