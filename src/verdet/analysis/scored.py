"""Trials after the steps, as every study reads them, whether they are in memory or come in blocks."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from verdet.arrays import Floats, Mask
from verdet.curve import ClassScores, ClassTrials, Curve, Rule
from verdet.findings import rows, subjects, times
from verdet.io.coding import rows_by_code
from verdet.messages import Finding
from verdet.parallel import Outcome
from verdet.policy import Steps
from verdet.policy.attempts import Attempts, Frames
from verdet.results.result import ByClass, Record
from verdet.studies.shared.inputs import Data, in_memory
from verdet.trials import ATTACK, GENUINE, Trials
from verdet.trials.digests import trials_digest
from verdet.trials.identity import Subjects
from verdet.trials.times import TimeBlocks, block_rows, likeness_in_time
from verdet.uncertainty import Evidence
from verdet.uncertainty.people import ASSUMED_PEOPLE, Crowd
from verdet.uncertainty.sizes import resolved_fars

if TYPE_CHECKING:
    from verdet.streaming.passes import Passes

# A log's decisions are read as the scores 1 and 0.
DECISION_THRESHOLD = 0.5


class TrialCounts(Record, frozen=True):
    genuine: int
    impostor: int
    subjects: int | None
    failed: ByClass
    attacks: int | None = None
    n0: ByClass | None = None
    """The independent trials that each class is worth where it has no error."""


class ScoredTrials(ABC):
    steps: Steps
    name: str
    data: Data
    is_decision_log = False
    independent = False
    """Whether the user, or the policy, says that no one is in two trials of a class."""
    has_one_owner = False
    """Whether each trial has one subject, as a customer's payments do."""
    people: int | None = None
    """How many people the user says that the trials come from."""
    time_blocks: TimeBlocks | None = None
    whole: ScoredTrials | None = None
    """For a group or a scenario, what it is a part of."""

    @property
    def rule(self) -> Rule:
        return self.steps.rule

    @property
    def curve(self) -> Curve:
        return self.evidence.curve

    @property
    @abstractmethod
    def evidence(self) -> Evidence: ...

    @property
    def attacks(self) -> dict[str | None, Evidence]:
        """The attacks in the impostors' place: all of them under ``None``, and each type under its name."""
        return {}

    @abstractmethod
    def column(self, wanted: str, keyword: str) -> str: ...

    @abstractmethod
    def split(self, columns: Sequence[str]) -> dict[str, ScoredTrials]: ...

    @abstractmethod
    def subject_count(self) -> int | None: ...

    @abstractmethod
    def subject_names(self) -> pl.Series | None:
        """The id of each subject code, if subjects have ids."""

    def present_subject_names(self) -> pl.Series | None:
        return self.subject_names()

    @property
    def identified_trials(self) -> Trials | None:
        """The trials as read, if they are at hand and have sample ids."""
        return None

    @property
    @abstractmethod
    def knows_subjects(self) -> bool:
        """Whether the data shows who was tested: whole people, their number, or blocks of time that are unrelated."""

    @property
    def is_in_doubt(self) -> bool:
        """Whether the trials are plainly related in a way that no bound covers, so that more of them cannot pass."""
        return not self.knows_subjects and (self.time_blocks is not None or self.evidence.people is not None)

    @property
    def has_periods_for_subjects(self) -> bool:
        return self.time_blocks is not None and self.evidence.by_period is None

    @abstractmethod
    def ids_recur(self) -> bool: ...

    def _among_people(self, evidence: Evidence, people: int | None, samples_per_trial: int) -> Evidence:
        """Tell the evidence how many people its subjects, samples or trials belong to."""
        if people is not None and evidence.people is None:
            genuine, impostor = evidence.units(samples_per_trial)
            evidence.people = Crowd(genuine, people, False), Crowd(impostor, people, not self.has_one_owner)
            if self.whole is not None and (all_of_them := self.whole.evidence.people):
                evidence.people = all_of_them[0].part(genuine), all_of_them[1].part(impostor)
        return evidence

    def presumed_independent(self) -> Self:
        """As a policy's dev data was, unless the ids or options here say otherwise."""
        if not self.independent and self.people is None and not self.ids_recur():
            self._take_as_independent()
        return self

    def _take_as_independent(self) -> None:
        self.independent = True

    @abstractmethod
    def findings(self) -> Iterator[Finding]: ...

    @property
    def raw_rule(self) -> Rule:
        return self.steps.score_rules[0]

    @property
    @abstractmethod
    def raw_classes(self) -> list[ClassScores]:
        """Before any step: the levels of the genuine trials, the impostors (in blocks, the worst) and attacks."""

    @property
    @abstractmethod
    def digest(self) -> str: ...

    @property
    def size(self) -> int:
        return self.curve.genuine.total + self.curve.impostor.total

    def whole_curve(self) -> Curve:
        """The curve; or where only its tail was counted, that of a sample of the impostors."""
        return self.curve

    def refine(self) -> bool:
        """Fetch any scores that were needed one by one but had been binned, and say whether there were any."""
        return False

    def settled(self, study: Callable[[], Outcome]) -> Outcome:
        """Run a study, again if need be, until it has all the scores that it needs."""
        outcome = study()
        while self.refine():
            outcome = study()
        return outcome

    def counts(self) -> TrialCounts:
        genuine, impostor = self.curve.genuine, self.curve.impostor
        sizes = [c.design.effective_size if c.scores.total else None for c in self.evidence.clusters or ()]
        return TrialCounts(
            genuine.total,
            impostor.total,
            self.subject_count(),
            ByClass(genuine.failed, impostor.failed),
            self.attacks[None].curve.impostor.total if self.attacks else None,
            ByClass(*sizes) if sizes else None,
        )


class InMemory(ScoredTrials):
    """``raw`` is the trials as read, ``frames`` has their scores after the steps, ``trials`` is what is decided."""

    attempts: Attempts | None = None

    def __init__(self, raw: Trials, steps: Steps, scores: Floats, frames: Frames | None = None) -> None:
        self.raw, self.steps, self.name = raw, steps, raw.name
        self.data = raw
        self.trials = self.frames = raw.with_scores({next(iter(raw.scores)): scores})
        self.is_decision_log = raw.roles.decision is not None
        if steps.attempts is not None:
            frames = frames or self._arrange(steps.attempts.attempt, steps.attempts.frame)
            self.attempts = Attempts(frames, scores, steps.attempts, steps.rule)
            self.trials = raw.take(frames.first_rows).with_scores({"attempt": self.attempts.scores})
        self.has_one_owner, self.people = raw.has_one_owner, raw.options.people
        if raw.options.independent:
            self.trials.refuse_recurring_ids()
            self._take_as_independent()
        else:
            self._allow_for_time()

    def _take_as_independent(self) -> None:
        self.trials = self.trials.with_subjects(None)
        # Different people are still alike when they come at the same time.
        self.independent = self.trials.times is None
        self._allow_for_time()

    def _allow_for_time(self) -> None:
        """Blocks of time stand in for the subjects, or beside them. They go by the scores that are decided."""
        trials = self.trials
        if trials.times is None:
            return
        series = trials.times, trials.kinds, self.rule.turn(trials.score)
        if trials.subjects is None or likeness_in_time(*series, trials.subjects):
            codes, self.time_blocks = block_rows(*series)
            periods = Subjects(codes, None, None, are_periods=True)
            self.trials = (
                trials.with_subjects(trials.subjects, periods) if trials.subjects else trials.with_subjects(periods)
            )

    @property
    def _people(self) -> int | None:
        fragments = self.trials.subjects is not None and self.trials.subjects.are_fragments
        return self.people or (ASSUMED_PEOPLE if fragments else None)

    def _arrange(self, attempt: str, frame: str) -> Frames:
        raw, roles = self.raw, self.raw.roles
        frames = Frames(raw.table, attempt, frame)
        if raw.subjects is not None and raw.subjects.names is not None:
            for side, column in zip(raw.subjects.sides, roles.subjects or roles.samples, strict=True):
                frames.require_constant(side, column)
        frames.require_constant(raw.kinds, roles.label or roles.attack_type or attempt)
        frames.require_constant_columns([column for column in (roles.weight, roles.count) if column])
        return frames

    def changed(self, trials: Trials, steps: Steps | None = None) -> InMemory:
        """The same source with other trials to decide."""
        other = copy.copy(self)
        for cached in ("evidence", "attacks", "raw_classes"):
            vars(other).pop(cached, None)
        other.trials, other.steps = trials, steps or self.steps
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

    def genuine_against_attacks(self) -> Evidence:
        evidence = self._evidence_of(
            self.trials, lambda trials: [trials.of_class(trials.kinds == kind, self.rule) for kind in (GENUINE, ATTACK)]
        )
        if (own := self.evidence.people) and (attackers := self.attacks[None].people):
            evidence.people = own[0], attackers[1]
        return evidence

    def _alone(self, attacks: Trials, among: Mask) -> Evidence:
        """Some attacks in the impostors' place, and no genuine trials: enough for their rate."""
        masks = np.zeros_like(among), among
        return self._evidence_of(attacks, lambda trials: [trials.of_class(mask, self.rule) for mask in masks])

    @cached_property
    def attacks(self) -> dict[str | None, Evidence]:
        trials = self.trials
        if not trials.has_attacks:
            return {}
        attacks = trials.take((trials.kinds == ATTACK).nonzero()[0])
        parts: dict[str | None, Any] = {None: np.ones(len(attacks), bool)}
        column = trials.roles.attack_type or (trials.roles.label if len(trials.options.attack) > 1 else None)
        if column is not None:
            codes, names = attacks.table.groups([column])
            parts |= {name: codes == code for code, name in enumerate(names)}
        found = {name: self._alone(attacks, mask) for name, mask in parts.items()}
        for name, evidence in found.items() if self._people else ():
            # An attack is made on one person, not on a pair of them.
            crowd = Crowd(evidence.units(self.raw.samples_per_trial)[1], self._people or 1, False)
            if self.whole is not None and (all_of_them := self.whole.attacks[name].people):
                crowd = all_of_them[1].part(crowd.units)
            elif name is not None and (all_attacks := found[None].people):
                crowd = all_attacks[1].part(crowd.units)
            evidence.people = crowd, crowd
        return found

    def column(self, wanted: str, keyword: str) -> str:
        return self.trials.table.find(wanted, keyword)

    def split(self, columns: Sequence[str], *, with_table: bool = False) -> dict[str, ScoredTrials]:
        if self.attempts is not None:
            self.attempts.frames.require_constant_columns(columns)
        codes, names = self.trials.table.groups(columns)
        with_table = with_table or self.trials.has_attacks
        parts: dict[str, ScoredTrials] = {}
        for name, part in zip(names, rows_by_code(codes, len(names)), strict=True):
            parts[name] = self.changed(self.trials.take(part, with_table=with_table))
            parts[name].whole = self
        return parts

    def _codes_in_use(self) -> int:
        subjects = self.trials.subjects
        return len(subjects.present() if subjects and self.attacks else self.evidence.present_subjects())

    def subject_count(self) -> int | None:
        known = self.trials.subjects
        return self._codes_in_use() if known is not None and known.are_people else None

    def subject_names(self) -> pl.Series | None:
        return self.trials.subjects.names if self.trials.subjects else None

    def findings(self) -> Iterator[Finding]:
        yield from rows.row_findings(self.raw, frames=self.attempts is not None)
        if not self.independent:
            yield from subjects.subject_source(self.trials.subjects, self._codes_in_use(), self.people)
        frame = self.steps.attempts.frame if self.steps.attempts else None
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
        if self.steps.changes_scores or self.attempts is not None:
            curve = Curve.of_trials(*raw.classes(rule), rule)
        if not raw.has_attacks:
            return [curve.genuine, curve.impostor]
        return [curve.genuine, curve.impostor, ClassScores.of_weighted(raw.of_class(raw.kinds == ATTACK, rule))]

    @cached_property
    def digest(self) -> str:
        return trials_digest(self.raw)


class Streamed(ScoredTrials):
    def __init__(self, passes: Passes, steps: Steps, independent: bool = False) -> None:
        self.passes, self.steps, self.name = passes, steps, passes.source.name
        self.data, self.independent, self.has_one_owner = passes.source, independent, passes.source.has_one_owner
        self.people = passes.source.given.people

    @property
    def evidence(self) -> Evidence:
        if self.independent:
            self.passes.evidence.subjects = 0  # Each is in one trial of a class, so they make no cluster.
        return self._among_people(self.passes.evidence, self.people, self.passes.source.samples_per_trial)

    def column(self, wanted: str, keyword: str) -> str:
        return self.passes.source.column(wanted, keyword)

    def split(self, columns: Sequence[str]) -> dict[str, ScoredTrials]:
        parts: dict[str, ScoredTrials] = {}
        for name, passes in self.passes.split(columns).items():
            parts[name] = Streamed(passes, self.steps, self.independent)
            parts[name].whole = self
        return parts

    def subject_count(self) -> int | None:
        return len(self.evidence.present_subjects()) if self.evidence.subjects else None

    def subject_names(self) -> pl.Series | None:
        return self.passes.source.subject_names

    def findings(self) -> Iterator[Finding]:
        source = self.passes.source
        yield from rows.missing_scores(source.left_out, self.curve.genuine.failed, self.curve.impostor.failed)
        yield from rows.self_comparisons(source.left_out)
        if source.has_sample_ids and not self.independent:
            yield rows.unchecked_ids(source.subject_names is None)
        if (source.subject_names is None and not self.independent) or self.people is not None:
            yield from subjects.subject_source(None, 0, self.people)

    @property
    def knows_subjects(self) -> bool:
        return self.people is not None or self.subject_names() is not None

    def ids_recur(self) -> bool:
        return self.passes.source.ids_recur()

    @property
    def raw_classes(self) -> list[ClassScores]:
        return [self.curve.genuine, self.passes.evidence.binned.above_bins()]

    def whole_curve(self) -> Curve:
        return self.curve if self.evidence.tail is None else self.passes.sampled_curve

    @cached_property
    def digest(self) -> str:
        return self.passes.source.digest()

    def refine(self) -> bool:
        return self.passes.refine()


def in_common_periods(populations: dict[str, ScoredTrials]) -> dict[str, ScoredTrials]:
    """Systems on the same trials, all in the longest blocks of time that any of them needs."""
    timed = [
        (one.time_blocks.count, one) for one in populations.values() if isinstance(one, InMemory) and one.time_blocks
    ]
    if not timed:
        return populations
    longest = min(timed, key=lambda pair: pair[0])[1].trials
    return {
        name: one.changed(one.trials.with_subjects(longest.subjects, longest.periods))
        if isinstance(one, InMemory)
        else one
        for name, one in populations.items()
    }


def held(scored: ScoredTrials, what: str) -> InMemory:
    in_memory(scored.data, what)
    assert isinstance(scored, InMemory)
    return scored


def default_points(scored: ScoredTrials) -> list[tuple[str, float]]:
    if scored.is_decision_log:
        return [("threshold", DECISION_THRESHOLD)]
    decades = resolved_fars(scored.curve.impostor.total)
    return [("far", far) for far in decades if far <= (scored.evidence.tail or 1)]
