"""The steps between a raw score and the threshold. Each one works on arrays and on single floats alike."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from verdet.curve import Rule
from verdet.curve.rule import COMPARISONS
from verdet.policy.inputs import Inputs

Count = Annotated[int, Meta(ge=1, le=2**31)]


def _where(condition: Any, then: Any, otherwise: Any) -> Any:
    if type(condition) is bool or type(condition) is np.bool_:
        return then if condition else otherwise
    return np.where(condition, then, otherwise)


class Stored(Struct, frozen=True, forbid_unknown_fields=True):
    """Part of a policy file. A field that is not understood must not be ignored."""


class Score(Stored, frozen=True):
    column: str
    distance: bool


class Normalize(Stored, frozen=True):
    """(score - mean) / standard deviation, by the group's impostors."""

    column: str
    means: dict[str, list[float]]
    deviations: dict[str, list[Annotated[float, Meta(gt=0)]]]

    def apply(self, scores: list[Any], inputs: Inputs) -> list[Any]:
        means, deviations = (inputs.look_up([self.column], known) for known in (self.means, self.deviations))
        return [(score - mean) / deviation for score, mean, deviation in zip(scores, means, deviations, strict=True)]


class Linear(Stored, frozen=True, tag_field="kind", tag="linear"):
    """offset + Σ weight · score. Higher then means more alike."""

    method: Literal["logistic", "mean"]
    weights: list[float]
    offset: float

    def apply(self, scores: list[Any]) -> Any:
        total: Any = self.offset
        for weight, score in zip(self.weights, scores, strict=True):
            total = total + weight * score
        return total


class Logical(Stored, frozen=True, tag_field="kind", tag="logical"):
    """The first score, unless the others, each at its own threshold, settle the trial."""

    method: Literal["and", "or"]
    thresholds: list[float]

    def apply(self, scores: list[Any], rules: list[Rule]) -> Any:
        fused, best = scores[0], rules[0].turn(math.inf)
        for score, rule, threshold in zip(scores[1:], rules[1:], self.thresholds, strict=True):
            passes, present = COMPARISONS[rule.symbol](score, threshold), score == score
            if self.method == "and":
                fused = _where(passes | (fused != fused), fused, _where(present, -best, math.nan))
            else:
                fused = _where(passes, best, _where(present & (fused != fused), -best, fused))
        return fused


class Gate(Stored, frozen=True):
    """A trial fails unless each quality is at least the minimum."""

    columns: list[str]
    min_quality: float

    def apply(self, score: Any, inputs: Inputs) -> Any:
        for column in self.columns:
            quality, least = inputs.number(column), self.min_quality
            if type(quality) is not float:
                # In the column's own precision, where a float32 0.7 is at least 0.7.
                with np.errstate(over="ignore"):
                    least = quality.dtype.type(least)
            score = _where(quality >= least, score, math.nan)
        return score


class AttemptRule(Stored, frozen=True):
    """Accept when ``min_matches`` of some ``window`` successive frames match, within ``max_frames``."""

    attempt: str
    frame: str
    min_matches: Count
    window: Count
    max_frames: Count | None
    gaps: Literal["skip", "break"]


class Steps(Stored, frozen=True, dict=True, omit_defaults=True):
    """In this order: normalize, fuse, calibrate, gate, frames to attempts."""

    scores: Annotated[list[Score], Meta(min_length=1)]
    ties: Literal["accept", "reject"]
    normalize: Normalize | None = None
    fuse: Linear | Logical | None = None
    calibrate: Linear | None = None
    gate: Gate | None = None
    attempts: AttemptRule | None = None

    @cached_property
    def score_rules(self) -> list[Rule]:
        return [Rule.of(score.distance, self.ties) for score in self.scores]

    @cached_property
    def rule(self) -> Rule:
        """How the final score meets the threshold."""
        linear = isinstance(self.fuse, Linear) or self.calibrate is not None
        return Rule.of(self.scores[0].distance and not linear, self.ties)

    @cached_property
    def changes_scores(self) -> bool:
        return any(step is not None for step in (self.normalize, self.fuse, self.calibrate, self.gate))

    def frame_scores(self, scores: list[Any], inputs: Inputs) -> Any:
        """Every step but the last. NaN is a failed trial."""
        if self.normalize is not None:
            scores = self.normalize.apply(scores, inputs)
        score = self.fused(scores)
        if self.calibrate is not None:
            score = self.calibrate.apply([score])
        return score if self.gate is None else self.gate.apply(score, inputs)

    def fused(self, scores: list[Any]) -> Any:
        if self.fuse is None:
            return scores[0]
        return self.fuse.apply(scores) if isinstance(self.fuse, Linear) else self.fuse.apply(scores, self.score_rules)

    def array_scores(self, scores: list[Any], inputs: Inputs) -> Any:
        """``frame_scores`` of arrays, worked out in float64 as a single trial's is."""
        if not self.changes_scores:
            return scores[0]
        with np.errstate(invalid="ignore", over="ignore"):
            return self.frame_scores([score.astype(np.float64, copy=False) for score in scores], inputs)

    def fault(self) -> str | None:
        """The first part that does not fit the rest, as in a file that was edited by hand."""
        count, normalize, fuse, attempts = len(self.scores), self.normalize, self.fuse, self.attempts
        fused = 1 if fuse is None else len(fuse.weights) if isinstance(fuse, Linear) else 1 + len(fuse.thresholds)
        sound = {
            "fuse": fused == count,
            "calibrate": self.calibrate is None or len(self.calibrate.weights) == 1,
            "normalize": normalize is None
            or (
                normalize.means.keys() == normalize.deviations.keys()
                and all(len(v) == count for v in (*normalize.means.values(), *normalize.deviations.values()))
            ),
            "attempts": attempts is None or attempts.min_matches <= min(attempts.window, attempts.max_frames or 2**31),
        }
        return next((f"steps.{name}" for name, fits in sound.items() if not fits), None)
