"""``ScoredTrials``: trials after the steps, as every study measures them, wherever they are held."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl
from msgspec.structs import replace

from verdet.analysis import calibration
from verdet.analysis.detection.money import Money, Priced
from verdet.analysis.folds import Folds
from verdet.analysis.metrics import Metric, asked_metrics
from verdet.analysis.metrics.curves import AveragePrecision, Ks
from verdet.analysis.points import with_alarms, with_attacks, without_classes
from verdet.analysis.summary import Summary
from verdet.arrays import Floats
from verdet.curve import ClassScores, Curve, Cut, Rule
from verdet.findings import rates, subjects
from verdet.limits import needs_memory
from verdet.messages import Finding, InputError, Text
from verdet.options import Options, Target
from verdet.options.values import flag
from verdet.policy import Policy, Steps
from verdet.results.records import ByClass, TrialCounts
from verdet.streaming.source import StreamedSource
from verdet.trials import Trials
from verdet.trials.times import TimeBlocks
from verdet.uncertainty import Estimate, Estimator, Evidence, Method, Point
from verdet.uncertainty.alarms import Alarms, Member
from verdet.uncertainty.auc import surely_below_half
from verdet.uncertainty.estimates import Eer, Figure
from verdet.uncertainty.people import Crowd
from verdet.uncertainty.sizes import resolved_fars

Figures = TypeVar("Figures", bound=Summary)


class ClassRows(NamedTuple):
    """One class's scores in row order, with the trials that each stands for, and its threshold."""

    scores: Floats
    counts: Floats
    thresholds: Any


class ScoredTrials(ABC):
    """A subclass says where the trials are and who made them. This class measures them."""

    name: str
    steps: Steps
    options: Options
    """Those of the study."""
    data: Trials | StreamedSource
    """The trials as they were read."""
    distractors: StreamedSource | None = None
    independent = False
    """Whether the user, or the policy, says that no one is in two trials of a class."""
    has_labels = True
    """If not, every trial stands in the impostors' place, and only the alarm rate means anything."""
    has_one_owner = False
    """Whether each trial has one subject, as a customer's payments do."""
    people: int | None = None
    """How many people the user says that the trials come from."""
    time_blocks: TimeBlocks | None = None
    whole: ScoredTrials | None = None
    """For a group or a scenario, what it is a part of."""
    group_name: str | None = None
    _estimator: Estimator | None = None
    _attacks: dict[str | None, Estimator] | None = None

    # The trials

    @property
    @abstractmethod
    def evidence(self) -> Evidence: ...

    @property
    def attack_evidence(self) -> dict[str | None, Evidence]:
        """The attacks in the impostors' place: all of them under ``None``, and each type under its name."""
        return {}

    @property
    def rule(self) -> Rule:
        return self.steps.rule

    @property
    def steps_taken(self) -> Steps | None:
        """Those that the scores went through, if there were any."""
        return self.steps if self.steps.present else None

    @property
    def curve(self) -> Curve:
        return self.evidence.curve

    @property
    def size(self) -> int:
        return self.curve.genuine.total + self.curve.impostor.total

    def whole_curve(self) -> Curve:
        """The curve; or where only its tail was counted, that of a sample of the impostors."""
        return self.curve

    def refine(self) -> bool:
        """Plan to fetch any scores that a figure needed but that were binned, and say whether there were any."""
        return False

    def column(self, wanted: str, keyword: str) -> str:
        raise InputError(Text("{file} has no columns to group by.", file=self.name))

    def by(self, columns: Sequence[str], *, divisible: bool = False) -> dict[str, ScoredTrials]:
        """A part for each value of these columns. Only a ``divisible`` one can be parted again."""
        return {}

    def class_rows(self, fixed: Policy | float) -> dict[str, ClassRows]:
        """For the classes whose scores are at hand, under "genuine" and "impostor"."""
        return {}

    def using(self, options: Options) -> Self:
        """The same trials, measured with other options."""
        other = copy.copy(self)
        other.options, other._estimator, other._attacks = options, None, None
        for cached in ("contest", "_known", "money"):
            vars(other).pop(cached, None)
        return other

    # Who was tested

    @property
    @abstractmethod
    def knows_subjects(self) -> bool:
        """Whether the data shows who was tested: whole people, their number, or blocks of time that are unrelated."""

    def subject_count(self) -> int | None:
        return None

    def subject_names(self) -> pl.Series | None:
        """The id of each subject code, if subjects have ids."""
        return None

    def ids_recur(self) -> bool:
        return False

    @property
    def is_in_doubt(self) -> bool:
        """Whether the trials are plainly related in a way that no bound covers, so that more of them cannot pass."""
        return not self.knows_subjects and (self.time_blocks is not None or self.evidence.people is not None)

    def presumed_independent(self) -> Self:
        """As a policy's dev data was, unless the ids or options here say otherwise."""
        if not self.independent and self.people is None and not self.ids_recur():
            self._take_as_independent()
        return self

    def _take_as_independent(self) -> None:
        self.independent = True

    def _among_people(self, evidence: Evidence, people: int | None, samples_per_trial: int) -> Evidence:
        """Tell the evidence how many people its subjects, samples or trials belong to."""
        if people is not None and evidence.people is None:
            genuine, impostor = evidence.units(samples_per_trial)
            evidence.people = Crowd(genuine, people, False), Crowd(impostor, people, not self.has_one_owner)
            if self.whole is not None and (all_of_them := self.whole.evidence.people):
                evidence.people = all_of_them[0].part(genuine), all_of_them[1].part(impostor)
        return evidence

    # What the leak guards compare

    @property
    def digest(self) -> str:
        return ""

    @property
    def raw_classes(self) -> list[ClassScores]:
        """Before any step: the levels of the genuine trials, the impostors (in blocks, the worst) and attacks."""
        return [self.curve.genuine, self.curve.impostor]

    @property
    def raw_rule(self) -> Rule:
        return self.steps.score_rules[0]

    def present_subject_names(self) -> pl.Series | None:
        return self.subject_names()

    @property
    def identified_trials(self) -> Trials | None:
        """The trials as read, if they are at hand and have sample ids."""
        return None

    # Thresholds

    def require_scores(self) -> None:  # noqa: B027 (most trials have scores)
        """Refuse trials that have no threshold to set or to find."""

    def fixed_threshold(self, given: float | None) -> float | None:
        """The threshold to judge by, which is the one that was given unless the trials are already decided."""
        return given

    def threshold_of(self, point: Point) -> float | None:
        """The threshold that gives this point here."""
        return point.threshold

    def default_targets(self) -> list[Target]:
        decades = resolved_fars(self.curve.impostor.total)
        return [Target("far", far) for far in decades if far <= (self.evidence.tail or 1)]

    def refuse_reversed(self, scenario: str | None, *, has_failed: bool) -> None:
        """Scores that point the wrong way meet a limit on one rate, and are of no use.

        Against attacks alone the sign is weaker, so a failure then stands.
        """
        curve = self.whole_curve()
        if not has_failed and not curve.impostor.total and self.attacks:
            curve = curve.of_classes(curve.genuine, self.attacks[None].curve.impostor, curve.rule)
        if (auc := surely_below_half(curve, self.estimator.bounds.two_sided)) is not None:
            raise rates.reversal_error(self.name, scenario, auc, self._how_to_turn())

    def _how_to_turn(self) -> Text:
        direction = Text("leave out {distance}") if self.rule.distance else Text("give {distance}")
        return Text(
            "If they point the other way, {direction}; if the labels are swapped, give --positive.", direction=direction
        )

    # Figures

    @property
    def estimator(self) -> Estimator:
        evidence = self.evidence  # After another pass over streamed trials, it is a new one.
        if self._estimator is None or self._estimator.evidence is not evidence:
            self._estimator = Estimator(evidence, Method.of(self.options))
        return self._estimator

    @property
    def attacks(self) -> dict[str | None, Estimator]:
        if self._attacks is None:
            method = Method.of(self.options)
            self._attacks = {name: Estimator(evidence, method) for name, evidence in self.attack_evidence.items()}
        return self._attacks

    def counts(self) -> TrialCounts:
        genuine, impostor = self.curve.genuine, self.curve.impostor
        if not self.has_labels:
            return TrialCounts(0, 0, self.subject_count(), ByClass(0, 0), unlabelled=impostor.total)
        sizes = [c.design.effective_size if c.scores.total else None for c in self.evidence.clusters or ()]
        return TrialCounts(
            genuine.total,
            impostor.total,
            self.subject_count(),
            ByClass(genuine.failed, impostor.failed),
            self.attack_evidence[None].curve.impostor.total if self.attack_evidence else None,
            ByClass(*sizes) if sizes else None,
        )

    def _completed(self, point: Point) -> Point:
        """With the rates of the attacks, and with precision."""
        if (threshold := point.threshold) is None:
            return point
        if self.attacks:
            shares = {name: e.rate("far", e.curve.cut_at_threshold(threshold)) for name, e in self.attacks.items()}
            point = with_attacks(point, shares)
        return self.with_consequences(point, self.curve.cut_at_threshold(threshold))

    def member(self, shares: tuple[float, float] = (1.0, 1.0)) -> Member:
        return Member(self.estimator, shares, self.hours)

    def with_consequences(self, point: Point, cut: Cut) -> Point:
        """With the alarms and the cost."""
        point = with_alarms(point, Alarms([self.member()], self.options.prevalence), [cut])
        if (money := self.money) is not None:
            point = replace(point, cost=float(money.at(np.array([self.curve.gap(cut)[1]]), self.class_scales)[0]))
        return point if self.has_labels else without_classes(point)

    @property
    def hours(self) -> float | None:
        """With ``--duration``, what the impostor trials stand for."""
        return None

    def _priced(self, keyword: str) -> Priced:
        return Priced(
            self.curve.genuine if keyword == "cost_fn" else self.curve.impostor, getattr(self.options, keyword)
        )

    @property
    def money(self) -> Money | None:
        return None if self.options.cost_fp is None else Money(self._priced("cost_fn"), self._priced("cost_fp"))

    @property
    def class_scales(self) -> tuple[float, float]:
        """What makes each class as common as ``--prevalence`` says, among as many trials."""
        curve, real = (self.whole or self).curve, self.options.prevalence
        return (real / curve.prevalence, (1 - real) / (1 - curve.prevalence)) if real and curve.has_both else (1.0, 1.0)

    def at(self, target: Target) -> Point:
        if target.kind == "threshold":
            return self.at_threshold(target.value)
        if target.kind == "per_hour":
            far = Alarms([self.member()]).far_of(target.value) if self.hours else 0
            return replace(self.at(Target("far", far)), target={"per_hour": target.value})
        return self._completed(self.estimator.at_target(target.kind, target.value))

    def at_threshold(self, threshold: float) -> Point:
        return self._completed(self.estimator.at_threshold(threshold))

    def at_same_threshold(self, other: Point) -> Point:
        """As a group is measured at a point of the whole."""
        if (threshold := self.threshold_of(other)) is None:
            return self.estimator.unreachable(other.reason or Text("There is no single threshold."), other.target)
        return self._completed(self.estimator.at_threshold(threshold, other.target))

    @property
    def contest(self) -> Estimator:
        """The two classes behind the EER, the AUC and the metrics.

        With no impostors, attacks take their place. A group with one class borrows the other from the whole.
        """
        return self.estimator

    def against_attacks(self, kind: str | None = None) -> Estimator | None:
        """Genuine trials against all the attacks, or those of one type."""
        return None

    def attack_contests(self) -> list[Estimator]:
        """``against_attacks`` for each type."""
        return []

    def eer(self) -> Eer:
        """Its point has this set's own counts, whatever stood in for a class."""
        eer = self.contest.eer(self.options.eer_method)
        if self.contest is self.estimator or eer.point.threshold is None:
            return replace(eer, point=self._completed(eer.point))
        return replace(eer, point=self.at_threshold(eer.point.threshold))

    def attack_eer(self, kind: str | None = None) -> Eer | None:
        contest = self.against_attacks(kind)
        return None if contest is None else contest.eer(self.options.eer_method)

    def auc(self) -> Estimate:
        return self.contest.auc()

    def folds(self, targets: Sequence[Target] = ()) -> Folds:
        raise needs_memory(flag("folds"))

    def _folds_at(self, points: Sequence[Point]) -> Folds | None:
        if self.options.folds is None:
            return None
        try:
            return self.folds([Target("far", p.target["far"]) for p in points if p.target and "far" in p.target])
        except InputError:
            if self.whole is None:
                raise
            return None  # A small group may lack a class in some fold.

    def measure(self, metric: Metric) -> Figure:
        return metric.figure(self)

    def summary(self, kind: type[Figures], points: list[Point], **more: Any) -> Figures:
        """The counts, the AUC, the EER, the metrics that are asked for, and these points; and a subclass's fields."""
        folds = more.pop("folds", None) or self._folds_at(points)
        metrics = {typed: self.measure(metric) for typed, metric in asked_metrics(self.options).items()}
        return kind(
            trials=self.counts(), auc=self.auc(), eer=self.eer(), points=points, metrics=metrics, folds=folds, **more
        )

    def overall_figures(self) -> dict[str, Any]:
        """The fields of a summary that a whole set gets, and its groups do not."""
        options, figures = self.options, dict[str, Any]()
        if options.dcf:
            figures["dcf"] = [calibration.detection_cost(self.estimator, costs) for costs in options.dcf]
        if options.cllr or self.steps.calibrate is not None:
            figures["calibration"] = calibration.calibration(self.estimator)
        if self.curve.has_both and self.evidence.tail is None:
            figures["prevalence"] = options.prevalence or self.curve.prevalence
            figures["average_precision"] = AveragePrecision(options=options).estimate(self.estimator)
            figures["ks"] = Ks().estimate(self.estimator)
        return figures

    def drawable(self) -> Estimator | None:
        """What its curve is drawn from, if it has one."""
        if not self.has_labels:
            return None
        return self.contest if self.whole is None else self.estimator

    # Findings

    @abstractmethod
    def data_findings(self) -> Iterator[Finding]:
        """About the rows and their ids."""

    def reading_findings(self) -> Iterator[Finding]:
        """Those that need no pass over trials in blocks."""
        yield from ()

    def _coarse_scores(self, points: Sequence[Point]) -> Iterator[Finding]:
        return rates.coarse_scores(self.curve, points)

    def _other_label(self) -> str | None:
        return None

    def _reversal(self, auc: float | None) -> Iterator[Finding]:
        return rates.reversed_scores(self.contest.curve, auc, self._other_label())

    def findings(self, auc: float | None, points: Sequence[Point]) -> Iterator[Finding]:
        """The checks that every study runs."""
        yield from self._reversal(auc)
        yield from self.data_findings()
        yield from self._coarse_scores(points)
        if self.time_blocks is None or self.evidence.by_period is not None:  # Else its subjects are periods.
            yield from subjects.dominant_trials(self.estimator)
        yield from rates.few_for_bootstrap(points)

    def calibration_findings(self, summary: Summary) -> Iterator[Finding]:
        asks_for_cllr = summary.calibration is not None or "cllr" in map(str.lower, summary.metrics)
        if summary.dcf or asks_for_cllr:
            yield from calibration.uncalibrated(self.estimator, cllr_is_given=asks_for_cllr)

    def exact_auc(self) -> float | None:
        return self.curve.auc() if self.evidence.tail is None else None
