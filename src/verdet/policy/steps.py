"""Each step between a raw score and the threshold, and their order."""

from __future__ import annotations

import math
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
from msgspec import Meta, structs

from verdet.curve import Rule
from verdet.curve.rule import COMPARISONS
from verdet.messages import InputError, Text, number
from verdet.options import Options
from verdet.policy.attempt_steps import AttemptRule, Pool
from verdet.policy.confidence import ScoreOf
from verdet.policy.fitting import Fitting, short
from verdet.policy.inputs import Inputs
from verdet.policy.logical import logical_thresholds
from verdet.policy.step import Score, Step, Stored, where

LEAST_TO_NORMALIZE = 100


class Normalize(Step, frozen=True):
    """(score - mean) / standard deviation, by the group's impostors."""

    keyword: ClassVar[str] = "normalize_by"
    learns: ClassVar[bool] = True

    column: str
    means: dict[str, list[float]]
    deviations: dict[str, list[Annotated[float, Meta(gt=0)]]]

    @classmethod
    def fit(cls, fitting: Fitting, whole: Normalize | None) -> Self:
        column, (codes, names) = fitting.dev.column(cls.keyword), fitting.dev.groups
        moments = np.array([fitting.impostor_moments(scores, codes, len(names)) for scores in fitting.scores])
        least = LEAST_TO_NORMALIZE if whole is None else LEAST_TO_NORMALIZE // 3
        means, deviations = {}, {}
        for name, (sizes, mean, deviation) in zip(names, moments.T, strict=True):
            if sizes.min() >= least and deviation.min() > 0 and np.isfinite(deviation).all():
                means[name], deviations[name] = short(mean), short(deviation)
            elif whole is not None:
                # A group that belongs to this fold's subjects alone has no other fit.
                means[name], deviations[name] = whole.means[name], whole.deviations[name]
            else:
                raise InputError(
                    Text(
                        "Cannot normalize {name:q} in {column:q}: it has {n:n} finite {impostor} scores, and needs at "
                        "least {least} that are not all equal. Merge it with a like group, or leave it out with "
                        "--where.",
                        name=name,
                        column=column,
                        n=sizes.min(),
                        least=LEAST_TO_NORMALIZE,
                    )
                )
        return cls(column, means, deviations)

    def apply(self, scores: list[Any], rules: list[Rule], inputs: Inputs) -> list[Any]:
        means, deviations = (inputs.look_up([self.column], known) for known in (self.means, self.deviations))
        return [(score - mean) / deviation for score, mean, deviation in zip(scores, means, deviations, strict=True)]

    def describe(self, scores: list[Score], rules: list[Rule]) -> list[Text]:
        return [Text("normalized by {column:q}", column=self.column)]

    def settings(self) -> dict[str, Any]:
        return {self.keyword: self.column}

    @property
    def group_columns(self) -> list[str]:
        return [self.column]

    def is_sound(self, scores: int) -> bool:
        sizes = {len(values) for values in (*self.means.values(), *self.deviations.values())}
        return self.means.keys() == self.deviations.keys() and sizes <= {scores}


class Linear(Step, frozen=True, tag_field="kind", tag="linear"):
    """offset + Σ weight · score. Higher then means more alike."""

    keyword: ClassVar[str] = "fuse"
    learns: ClassVar[bool] = True

    method: Literal["logistic", "mean"]
    weights: list[float]
    offset: float

    @classmethod
    def is_asked_for(cls, options: Options) -> bool:
        return options.fuse in ("logistic", "mean")

    @classmethod
    def fit(cls, fitting: Fitting, whole: Any) -> Self:
        if fitting.dev.options.fuse == "logistic":
            return cls("logistic", *fitting.logistic())
        together = np.zeros(len(fitting.rows), np.int8)
        moments = np.array([fitting.impostor_moments(scores, together, 1) for scores in fitting.scores])
        _, means, deviations = moments[..., 0].T
        if deviations.min() == 0:
            raise fitting.too_few()
        weights = np.array([rule.turn(1.0) for rule in fitting.rules]) / deviations / len(means)
        return cls("mean", short(weights), *short([-(weights * means).sum()]))

    def apply(self, scores: list[Any], rules: list[Rule], inputs: Inputs) -> list[Any]:
        total: Any = self.offset
        for weight, score in zip(self.weights, scores, strict=True):
            total = total + weight * score
        return [total]

    def describe(self, scores: list[Score], rules: list[Rule]) -> list[Text]:
        return [Text("fused by {method:q}", method=self.method)]

    def rules_after(self, rules: list[Rule]) -> list[Rule]:
        return [rules[0]._replace(distance=False)]

    def settings(self) -> dict[str, Any]:
        return {self.keyword: self.method}

    def is_sound(self, scores: int) -> bool:
        return len(self.weights) == scores


class Logical(Step, frozen=True, tag_field="kind", tag="logical"):
    """The first score, unless the others, each at its own threshold, settle the trial."""

    keyword: ClassVar[str] = "fuse"
    learns: ClassVar[bool] = True

    method: Literal["and", "or"]
    thresholds: list[float]

    @classmethod
    def is_asked_for(cls, options: Options) -> bool:
        return options.fuse in ("and", "or")

    @classmethod
    def fit(cls, fitting: Fitting, whole: Any) -> Self:
        method = fitting.dev.options.fuse
        return cls(method, logical_thresholds(fitting, needs_all=method == "and"))

    def apply(self, scores: list[Any], rules: list[Rule], inputs: Inputs) -> list[Any]:
        # A settled trial gets an infinite score, which every threshold decides alike. Only NaN differs from itself.
        fused, best = scores[0], rules[0].turn(math.inf)
        for score, rule, threshold in zip(scores[1:], rules[1:], self.thresholds, strict=True):
            passes, present, failed = COMPARISONS[rule.symbol](score, threshold), score == score, fused != fused
            if self.method == "and":
                fused = where(passes | failed, fused, where(present, -best, math.nan))
            else:
                fused = where(passes, best, where(present & failed, -best, fused))
        return [fused]

    def describe(self, scores: list[Score], rules: list[Rule]) -> list[Text]:
        others = [
            Text("with {name:q} {rule} {threshold}", name=score.column, rule=rule.symbol, threshold=number(at))
            for score, rule, at in zip(scores[1:], rules[1:], self.thresholds, strict=True)
        ]
        return [Text("fused by {method:q}", method=self.method), *others]

    def rules_after(self, rules: list[Rule]) -> list[Rule]:
        return rules[:1]

    def settings(self) -> dict[str, Any]:
        return {self.keyword: self.method}

    def is_sound(self, scores: int) -> bool:
        return len(self.thresholds) == scores - 1


class Calibrate(Linear, frozen=True, tag="linear"):
    """One score to a log-likelihood ratio."""

    keyword: ClassVar[str] = "calibrate"

    @classmethod
    def is_asked_for(cls, options: Options) -> bool:
        return bool(options.calibrate)

    @classmethod
    def check(cls, options: Options) -> None:
        if options.calibrate and (options.attempt is not None or Logical.is_asked_for(options)):
            raise InputError(Text("--calibrate does not go with --attempt, --fuse and, or --fuse or."))

    @classmethod
    def fit(cls, fitting: Fitting, whole: Any) -> Self:
        weights, offset = fitting.logistic()
        if whole is None and (weights[0] < 0) != fitting.rules[0].distance:
            problem = Text("These scores look reversed, so they cannot be calibrated. Check --distance and --positive.")
            raise InputError(problem, "reversed-scores")
        return cls("logistic", weights, offset)

    def describe(self, scores: list[Score], rules: list[Rule]) -> list[Text]:
        return [Text("calibrated to log-likelihood ratios")]

    def settings(self) -> dict[str, Any]:
        return {self.keyword: True}

    def is_sound(self, scores: int) -> bool:
        return len(self.weights) == scores == 1


class Gate(Step, frozen=True):
    """A trial fails unless each quality is at least the minimum."""

    keyword: ClassVar[str] = "quality"

    columns: list[str]
    min_quality: float

    @classmethod
    def check(cls, options: Options) -> None:
        if bool(options.quality) != (options.min_quality is not None):
            raise InputError(Text("A quality gate needs both --quality and --min-quality."))

    @classmethod
    def fit(cls, fitting: Fitting, whole: Any) -> Self:
        table, options = fitting.dev.trials.table, fitting.dev.options
        return cls([table.find(column, cls.keyword) for column in options.quality], options.min_quality)

    def apply(self, scores: list[Any], rules: list[Rule], inputs: Inputs) -> list[Any]:
        [score] = scores
        for column in self.columns:
            quality, least = inputs.number(column), self.min_quality
            if type(quality) is not float:
                # In the column's own precision, where a float32 0.7 is at least 0.7.
                with np.errstate(over="ignore"):
                    least = quality.dtype.type(least)
            score = where(quality >= least, score, math.nan)
        return [score]

    def describe(self, scores: list[Score], rules: list[Rule]) -> list[Text]:
        least = number(self.min_quality)
        return [Text("failed where {columns:list} is below {least}", columns=self.columns, least=least)]

    def settings(self) -> dict[str, Any]:
        return {"quality": self.columns, "min_quality": self.min_quality}


class Steps(Stored, frozen=True, dict=True, omit_defaults=True):
    """The steps run in the order of their fields. A new kind of step needs a field here and nothing more."""

    scores: Annotated[list[Score], Meta(min_length=1)]
    ties: Literal["accept", "reject"]
    score_of: ScoreOf | None = None
    normalize: Normalize | None = None
    fuse: Linear | Logical | None = None
    calibrate: Calibrate | None = None
    gate: Gate | None = None
    attempts: AttemptRule | None = None
    pool: Pool | None = None

    @staticmethod
    def check(options: Options) -> None:
        for _, kind in _kinds():
            kind.check(options)

    @staticmethod
    def asked_for(options: Options) -> dict[str, type[Step]]:
        """The kind of step that the options want in each field."""
        return {place: kind for place, kind in _kinds() if kind.is_asked_for(options)}

    @staticmethod
    def need_fitting(options: Options) -> bool:
        return any(kind.learns for kind in Steps.asked_for(options).values())

    @cached_property
    def score_rules(self) -> list[Rule]:
        return [Rule.of(score.distance, self.ties) for score in self.scores]

    @cached_property
    def present(self) -> dict[str, Step]:
        return {place: step for place, _ in _kinds() if (step := getattr(self, place)) is not None}

    @cached_property
    def _chain(self) -> tuple[list[tuple[Step, list[Rule]]], list[Rule]]:
        """Each step with the rules of the scores that go into it, and the rules of what comes out at the end."""
        chain, rules = [], self.score_rules
        for step in self.present.values():
            chain.append((step, rules))
            rules = step.rules_after(rules)
        return chain, rules

    @cached_property
    def _changing(self) -> list[tuple[Step, list[Rule]]]:
        return [(step, rules) for step, rules in self._chain[0] if step.changes_scores]

    @cached_property
    def rule(self) -> Rule:
        """How the final score meets the threshold."""
        return self._chain[1][0]

    @property
    def by_attempt(self) -> AttemptRule | Pool | None:
        """The step that makes one decision of an attempt's frames."""
        return self.attempts or self.pool

    @property
    def frame_columns(self) -> list[str]:
        step = self.by_attempt
        return [] if step is None else [column for column in (step.attempt, step.frame) if column is not None]

    @property
    def changes_scores(self) -> bool:
        return bool(self._changing)

    def frame_scores(self, scores: list[Any], inputs: Inputs) -> Any:
        """The score of each trial or frame after the steps."""
        for step, rules in self._changing:
            scores = step.apply(scores, rules, inputs)
        return scores[0]

    def array_scores(self, scores: list[Any], inputs: Inputs) -> Any:
        """``frame_scores`` of arrays, worked out in float64 as a single trial's is."""
        if not self.changes_scores:
            return scores[0]
        with np.errstate(invalid="ignore", over="ignore"):
            return self.frame_scores([score.astype(np.float64, copy=False) for score in scores], inputs)

    def describe(self) -> list[Text]:
        return [text for step, rules in self._chain[0] for text in step.describe(self.scores, rules)]

    @property
    def group_columns(self) -> list[str]:
        return [column for step in self.present.values() for column in step.group_columns]

    def settings(self) -> dict[str, Any]:
        """The options that made these steps."""
        distances = [score.column for score in self.scores if score.distance]
        own = {"distance": len(distances) == len(self.scores), "distance_for": distances, "ties": self.ties}
        return own | {key: value for step in self.present.values() for key, value in step.settings().items()}

    def fault(self) -> str | None:
        """The first part that does not fit the rest, as in a file that was edited by hand."""
        chain, last = self._chain
        for place, (step, rules) in zip(self.present, chain, strict=True):
            if not step.is_sound(len(rules)):
                return f"steps.{place}"
        if self.attempts is not None and self.pool is not None:
            return "steps.pool"
        return None if len(last) == 1 else "steps.fuse"


@cache
def _kinds() -> list[tuple[str, type[Step]]]:
    """Each field of ``Steps`` that holds a step, with each class that it may be."""
    members = ((field.name, member) for field in structs.fields(Steps) for member in get_args(field.type))
    return [(place, kind) for place, kind in members if isinstance(kind, type) and issubclass(kind, Step)]
