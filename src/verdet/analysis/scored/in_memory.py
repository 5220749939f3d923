"""Scored trials that are all in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from verdet.analysis.detection.money import Money, Priced, measure_columns, with_measures
from verdet.analysis.folds import Folds, cross_validate
from verdet.analysis.scored.base import ClassRows, ScoredTrials
from verdet.arrays import Floats, Integers, Mask
from verdet.curve import ClassScores, ClassTrials, Curve
from verdet.findings import rows, subjects, times
from verdet.io.coding import rows_by_code
from verdet.limits import needs_memory
from verdet.messages import Finding
from verdet.options import Options, Target
from verdet.options.values import flag
from verdet.policy import Policy, Steps
from verdet.policy.attempts import Attempts, Frames, attempt_scores
from verdet.policy.inputs import TableInputs
from verdet.trials import ATTACK, GENUINE, IMPOSTOR, Trials
from verdet.trials.digests import trials_digest
from verdet.trials.identity import Subjects
from verdet.trials.joins.periods import PERIOD
from verdet.trials.times import block_rows, likeness_in_time
from verdet.trials.vocabulary import FAKES, plain_labels
from verdet.uncertainty import Estimator, Evidence, Method
from verdet.uncertainty.people import ASSUMED_PEOPLE, Crowd

# Each group that borrows a class sorts it again.
_MOST_BORROWED = 200_000_000


class InMemory(ScoredTrials):
    """``raw`` is the trials as read, ``frames`` has their scores after the steps, ``trials`` is what is decided."""

    arranged: Frames | None = None
    """The rows by attempt, where those are what is decided."""
    attempts: Attempts | None = None
    _rows: Integers | None = None
    """For a group, its rows in the whole."""
    _may_borrow = False
    _untimed: Subjects | None = None
    """The subjects, before any blocks of time took their place."""

    def __init__(
        self, raw: Trials, steps: Steps, scores: Floats, options: Options, frames: Frames | None = None
    ) -> None:
        raw = with_measures(raw, options, has_attempts=steps.by_attempt is not None)
        self.raw, self.steps, self.name, self.has_labels = raw, steps, raw.name, raw.has_labels
        self.data, self.options, self.distractors = raw, options, raw.distractors
        self.trials = self.frames = raw.with_scores({next(iter(raw.scores)): scores})
        if (step := steps.by_attempt) is not None:
            self.arranged = frames = frames or self._arrange(step.attempt, step.frame)
            if steps.attempts is not None:
                self.attempts = Attempts(frames, scores, steps.attempts, steps.rule)
            decided = self.attempts.scores if self.attempts else attempt_scores(frames, scores, step, steps.rule)
            self.trials = raw.take(frames.first_rows).with_scores({"attempt": decided})
        self.has_one_owner, self.people = raw.has_one_owner, raw.options.people
        if raw.options.independent:
            self.trials.refuse_recurring_ids()
            self._take_as_independent()
        else:
            self._allow_for_time()

    def _take_as_independent(self) -> None:
        self.trials = self.trials.with_subjects(None)
        # Different people are still alike when they come at the same time.
        self._allow_for_time()
        self.independent = self.time_blocks is None

    def _allow_for_time(self) -> None:
        """Blocks of time stand in for the subjects, or beside them. They go by the scores that are decided."""
        trials = self.trials
        if trials.times is None:
            return
        series = trials.times, trials.kinds, self.rule.turn(trials.score)
        # Dates that only name the periods need not be a reason for blocks.
        stand_in = trials.subjects is None and trials.options.period is None
        self._untimed = trials.subjects
        if stand_in or likeness_in_time(*series, trials.subjects):
            codes, self.time_blocks = block_rows(*series)
            periods = Subjects(codes, None, None, are_periods=True)
            self.trials = (
                trials.with_subjects(trials.subjects, periods) if trials.subjects else trials.with_subjects(periods)
            )

    @property
    def with_own_subjects(self) -> Trials:
        """The trials that are decided, without what the intervals put in the subjects' place."""
        return self.trials.with_subjects(
            self.raw.subjects
            if self.arranged is None
            else self.raw.subjects and self.raw.subjects.take(self.arranged.first_rows)
        )

    def reading_findings(self) -> Iterator[Finding]:
        yield from self._reversal(self.exact_auc())
        yield from rows.row_findings(self.raw, frames=self.arranged is not None)

    @property
    def _people(self) -> int | None:
        fragments = self.trials.subjects is not None and self.trials.subjects.are_fragments
        return self.people or (ASSUMED_PEOPLE if fragments else None)

    def _arrange(self, attempt: str, frame: str | None) -> Frames:
        raw, roles = self.raw, self.raw.roles
        frames = Frames(raw.table, attempt, frame)
        if raw.subjects is not None and raw.subjects.names is not None:
            for side, column in zip(raw.subjects.sides, roles.subjects or roles.samples, strict=True):
                frames.require_constant(side, column)
        frames.require_constant(raw.kinds, roles.label or roles.attack_type or attempt)
        for keyword, column in measure_columns(self.options).items():
            frames.require_constant(raw.measures[keyword], raw.table.find(column, keyword))
        frames.require_constant_columns([column for column in (roles.weight, roles.count) if column])
        return frames

    def changed(self, trials: Trials) -> Self:
        """The same source with other trials to decide."""
        other = self.using(self.options)
        for cached in ("evidence", "attack_evidence", "_attack_types", "raw_classes", "hours"):
            vars(other).pop(cached, None)
        other.trials = trials
        return other

    @cached_property
    def evidence(self) -> Evidence:
        evidence = self._evidence_of(self.trials, lambda trials: trials.classes(self.rule))
        return self._among_people(evidence, self._people, self.raw.samples_per_trial)

    def _evidence_of(self, trials: Trials, classes: Callable[[Trials], Sequence[ClassTrials]]) -> Evidence:
        genuine, others = classes(trials)
        evidence = Evidence.of_trials(genuine, others, self.rule)
        if trials.periods is not None:
            evidence.by_period = self._evidence_of(trials.with_subjects(trials.periods), classes)
        return evidence

    @cached_property
    def _known(self) -> dict[Any, Any]:
        return {}

    @cached_property
    def contest(self) -> Estimator:
        curve, whole = self.curve, self.whole
        if curve.has_both:
            return self.estimator
        if curve.genuine.total and self.attacks and not (whole and whole.curve.impostor.total):
            return self.against_attacks() or self.estimator
        if not isinstance(whole, InMemory) or self._rows is None or not self._may_borrow:
            return self.estimator
        is_genuine = whole.trials.kinds == GENUINE
        rows = ~is_genuine if curve.genuine.total else is_genuine
        rows[self._rows] = True
        self._known["borrower"] = whole if rows.all() else whole.changed(whole.trials.take(rows.nonzero()[0]))
        return self._known["borrower"].contest

    def against_attacks(self, kind: str | None = None) -> Estimator | None:
        if not self.attack_evidence:
            return None
        if ("attacks", kind) not in self._known:
            attacks = self.trials.kinds == ATTACK
            attacks[attacks] = self._attack_types[1][kind]
            masks = self.trials.kinds == GENUINE, attacks
            evidence = self._evidence_of(self.trials, lambda trials: [trials.of_class(m, self.rule) for m in masks])
            if (own := self.evidence.people) and (attackers := self.attack_evidence[kind].people):
                evidence.people = own[0], attackers[1]
            self._known["attacks", kind] = Estimator(evidence, Method.of(self.options))
        return self._known["attacks", kind]

    def attack_contests(self) -> list[Estimator]:
        contest = self.contest
        if "borrower" in self._known:
            return self._known["borrower"].attack_contests()
        if kinds := [kind for kind in self.attack_evidence if kind is not None or len(self.attack_evidence) == 1]:
            return list(filter(None, map(self.against_attacks, kinds)))
        # Labels such as bonafide and spoof make the attacks one class, of one type.
        negative = plain_labels(self.raw.negative)
        return [contest] if negative and negative <= FAKES and self.raw.roles.attack_type is None else []

    def folds(self, targets: Sequence[Target] = ()) -> Folds:
        # The accuracy alone is the same whatever the targets.
        if "folds" not in self._known or targets:
            self._known["folds"] = cross_validate(self.trials, self.rule, self.options.folds, targets)
        return self._known["folds"]

    def _alone(self, attacks: Trials, among: Mask) -> Evidence:
        """Some attacks in the impostors' place, and no genuine trials: enough for their rate."""
        masks = np.zeros_like(among), among
        return self._evidence_of(attacks, lambda trials: [trials.of_class(mask, self.rule) for mask in masks])

    @cached_property
    def _attack_types(self) -> tuple[Trials, dict[str | None, Mask]]:
        """The attacks, and among them all under ``None`` and each type under its name."""
        trials = self.trials
        attacks = trials.take((trials.kinds == ATTACK).nonzero()[0])
        parts: dict[str | None, Any] = {None: np.ones(len(attacks), bool)}
        column = trials.roles.attack_type or (trials.roles.label if len(trials.options.attack) > 1 else None)
        if column is not None:
            codes, names = attacks.table.groups([column])
            parts |= {name: codes == code for code, name in enumerate(names)}
        return attacks, parts

    @cached_property
    def attack_evidence(self) -> dict[str | None, Evidence]:
        if not self.trials.has_attacks:
            return {}
        attacks, parts = self._attack_types
        found = {name: self._alone(attacks, mask) for name, mask in parts.items()}
        for name, evidence in found.items() if self._people else ():
            # An attack is made on one person, not on a pair of them.
            crowd = Crowd(evidence.units(self.raw.samples_per_trial)[1], self._people or 1, False)
            if self.whole is not None and (all_of_them := self.whole.attack_evidence[name].people):
                crowd = all_of_them[1].part(crowd.units)
            elif name is not None and (all_attacks := found[None].people):
                crowd = all_attacks[1].part(crowd.units)
            evidence.people = crowd, crowd
        return found

    @cached_property
    def hours(self) -> float | None:
        seconds = self.trials.measures.get("duration")
        return None if seconds is None else float((seconds * self.trials.amounts()).sum()) / 3600

    def _priced(self, keyword: str) -> Priced:
        return (
            Priced.by_row(self.trials, self.rule, keyword)
            if keyword in self.trials.measures
            else super()._priced(keyword)
        )

    @cached_property
    def money(self) -> Money | None:
        return super().money

    def column(self, wanted: str, keyword: str) -> str:
        return self.trials.table.find(wanted, keyword)

    def by(self, columns: Sequence[str], *, divisible: bool = False) -> dict[str, ScoredTrials]:
        if self.arranged is not None:
            self.arranged.require_constant_columns(columns)
        codes, names = self.trials.table.groups(columns)
        with_table = divisible or self.trials.has_attacks or self.options.folds is not None
        parts: dict[str, InMemory] = {}
        trials = self.trials
        if list(columns) == [PERIOD] and trials.options.period is not None and self.time_blocks is not None:
            trials = trials.with_subjects(self._untimed)  # A drift between periods says nothing of one period's rows.
        for name, part in zip(names, rows_by_code(codes, len(names)), strict=True):
            parts[name] = self.changed(trials.take(part, with_table=with_table))
            if trials is not self.trials:
                parts[name].time_blocks = None
                parts[name]._allow_for_time()
            parts[name].whole, parts[name].group_name, parts[name]._rows = self, name, part
            parts[name]._may_borrow = len(names) * len(self.trials) <= _MOST_BORROWED
        return dict(parts)

    def class_rows(self, fixed: Policy | float) -> dict[str, ClassRows]:
        trials = self.trials
        thresholds = np.broadcast_to(self.thresholds_of_rows(fixed), len(trials))
        counts = np.ones(len(trials)) if trials.counts is None else trials.counts.astype(np.float64)
        classes = {"genuine": trials.kinds == GENUINE, "impostor": trials.kinds == IMPOSTOR}
        return {name: ClassRows(trials.score[rows], counts[rows], thresholds[rows]) for name, rows in classes.items()}

    def thresholds_of_rows(self, fixed: Policy | float) -> Any:
        """One for all, or an array with each row's."""
        return fixed.thresholds_for(self.trials.table) if isinstance(fixed, Policy) else fixed

    def _other_label(self) -> str | None:
        return next(iter(self.raw.negative), None)

    def _codes_in_use(self) -> int:
        subjects = self.trials.subjects
        return len(subjects.present() if subjects and self.attack_evidence else self.evidence.present_subjects())

    def subject_count(self) -> int | None:
        known = self.trials.subjects
        return self._codes_in_use() if known is not None and known.are_people else None

    def subject_names(self) -> pl.Series | None:
        return self.trials.subjects.names if self.trials.subjects else None

    def data_findings(self) -> Iterator[Finding]:
        yield from rows.row_findings(self.raw, frames=self.arranged is not None)
        if not self.independent:
            yield from subjects.subject_source(self.trials.subjects, self._codes_in_use(), self.people)
        if self.arranged is None:
            yield from times.unpooled_frames(self.raw)
        frame = self.steps.by_attempt.frame if self.steps.by_attempt else None
        yield from times.time_findings(self.trials, self.rule, self.time_blocks, frame)

    def present_subject_names(self) -> pl.Series | None:
        known = self.raw.subjects
        return None if known is None or known.names is None else known.names.gather(known.present())

    @property
    def identified_trials(self) -> Trials | None:
        return None if self.raw.samples is None else self.raw

    @property
    def knows_subjects(self) -> bool:
        known = self.trials.subjects
        if self.time_blocks is not None and not self.time_blocks.are_independent:
            return False
        if self.people is not None or known is None:
            return self.people is not None
        return self.trials.recurring_id() is None if known.are_periods else known.are_people

    def ids_recur(self) -> bool:
        blocks = self.time_blocks
        return self.trials.recurring_id() is not None or (blocks is not None and blocks.count < len(self.trials))

    @cached_property
    def raw_classes(self) -> list[ClassScores]:
        raw, rule = self.raw, self.raw_rule
        curve = self.curve
        if self.steps.changes_scores or self.arranged is not None:
            curve = Curve.of_trials(*raw.classes(rule), rule)
        if not raw.has_attacks:
            return [curve.genuine, curve.impostor]
        return [curve.genuine, curve.impostor, ClassScores.of_weighted(raw.of_class(raw.kinds == ATTACK, rule))]

    @cached_property
    def digest(self) -> str:
        return trials_digest(self.raw)


def in_memory(scored: ScoredTrials, what: str) -> InMemory:
    """For work that needs the rows. A study that gets the error reads its trials again, into memory."""
    if not isinstance(scored, InMemory):
        raise needs_memory(what)
    return scored


def replayed(trials: Trials, steps: Steps, scores: list[Any], options: Options) -> InMemory:
    """With steps that were fitted on other data."""
    return InMemory(trials, steps, steps.array_scores(scores, TableInputs(trials.table)), options)


def in_common_periods(systems: dict[str, ScoredTrials]) -> dict[str, ScoredTrials]:
    """Systems on the same trials, all in the longest blocks of time that any of them needs."""
    counts = {name: one.time_blocks.count for name, one in systems.items() if one.time_blocks}
    if not counts:
        return systems
    timed = {name: in_memory(one, flag("time")) for name, one in systems.items()}
    longest = timed[min(counts, key=counts.__getitem__)].trials
    return {
        name: one.changed(one.trials.with_subjects(longest.subjects, longest.periods)) for name, one in timed.items()
    }
