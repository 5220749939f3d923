"""``Trials``: a table whose scores, labels and subjects are settled."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Literal, Self, Unpack

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, Mask, select
from verdet.curve import ClassTrials, Rule
from verdet.io.sources import Source, keeping_pipes
from verdet.io.table import ROW, Table
from verdet.keywords.kinds import TableLike, Terms, declared
from verdet.keywords.studies import TrialsOptions
from verdet.messages import InputError, Text, Wording
from verdet.messages.calls import PythonCall, calling
from verdet.options import Options
from verdet.options.signatures import lists_options
from verdet.options.values import flag
from verdet.parallel import in_threads
from verdet.trials.classes.labels import ATTACK, GENUINE, IMPOSTOR
from verdet.trials.identity import (
    Samples,
    Subjects,
    identify_samples,
    in_order_of_id,
    infer_subjects,
    recurs,
    sample_hashes,
)
from verdet.trials.layouts import markers
from verdet.trials.protocols import lfw
from verdet.trials.reading import APPLIED_TO_THE_TABLE, MOST_TRIALS, Reader, read_amounts, ways_with_missing_scores
from verdet.trials.remembered import ROLES, SUBJECT_ROLES, Backend, Remembered, StoredReading, described_backends
from verdet.trials.roles import Roles
from verdet.trials.times import read_times

_MOST_REPEATS = 100_000_000


def not_independent(name: str, who: Text) -> InputError:
    return InputError(
        Text(
            "--independent says that no one is in two trials of a class, but in {file} {who} is. Leave the option out, "
            "and the intervals will allow for that.",
            file=name,
            who=who,
        )
    )


def read_otherwise(keywords: list[str]) -> InputError:
    """For trials that cannot be read again: with these options, or with none as a policy reads them."""
    if keywords:
        return InputError(
            Text("Give {names:join} to verdet.read, where these trials are read.", names=list(map(flag, keywords)))
        )
    return InputError(
        Text("These trials were not read as the policy reads them. Give their files in place of verdet.read's result.")
    )


class Trials:
    """Scored comparisons with their labels, ids and every other column.

    Every study takes them in place of a file, so data that is used twice is read once.

    Examples
    --------
    >>> Trials({"sim": [0.9, 0.2, 0.4], "same": [1, 0, 0]}, score="sim", label="same")
    <Trials: 1 genuine, 2 impostor; score 'sim', label 'same'>
    """

    given: Options
    """What the user said of these trials. Options that are not for reading wait here for a study."""
    options: Options
    """The same, with what a policy and the file's layout added."""
    table: Table
    roles: Roles
    scores: dict[str, Floats]
    """Each score column; NaN is a trial with no score."""
    kinds: Integers
    subjects: Subjects | None
    samples: Samples | None
    weights: Floats | None
    counts: Integers | None
    measures: Mapping[str, Floats] = {}
    """By option, each row's money or seconds."""
    left_out: dict[str, int]
    """Rows that are not trials here, by cause."""
    times: Any = None
    periods: Subjects | None = None
    """Blocks of time, where the intervals must allow for them as well as for the subjects."""
    terms: Terms
    positive_is_bad: bool | None
    """Whether the positive class is the one to keep out; ``None`` if no word says."""
    distances: frozenset[str] = frozenset()
    """The scores whose header and data both say that lower is positive."""
    decisions: Sequence[str] = ()
    """In a log, the decisions that stand for the positive class."""
    infers_subjects = True
    doubts = True
    is_part = False
    is_listed = False
    is_curve = False
    """Whether the rows are a ``Curve``'s sorted scores, which have lost their order, ids and any steps."""
    vector_digest: str | None = None
    """With embeddings, their digest, which does not depend on how the pairs were scored."""
    metric: Literal["cosine", "dot", "euclidean"] | None = None
    """With embeddings, how the pairs were scored."""
    sample_subjects: str | None = None
    """With embeddings, the sample table's column of subjects."""
    backends: Sequence[Backend] = ()
    """With embeddings, their centre and cohort."""
    folds: str | None = None
    """The column of folds that came with the protocol."""
    distractors: Any = None
    """With embeddings, the pairs of probes and outside vectors."""

    @lists_options(TrialsOptions)
    def __init__(self, table: TableLike | None = None, /, **options: Unpack[TrialsOptions]) -> None:
        """Read a table.

        Parameters
        ----------
        table : table or path
            A pandas, Polars or Arrow table, a dict of arrays, or a file.
        **options
        """
        with keeping_pipes(), calling(PythonCall("Trials", [table], options, declared(TrialsOptions))):
            self._read(table, Options.parse(TrialsOptions, options), None)

    @classmethod
    def read(cls, source: Any, options: Options, remembered: Remembered | None = None) -> Self:
        """With options that are already checked, and as a policy's dev data was read."""
        trials = cls.__new__(cls)
        trials._read(source, options, remembered)
        return trials

    def _read(self, frame: Any, options: Options, remembered: Remembered | None) -> None:
        read = Reader(options, remembered, self.doubts, self.is_part).read(frame)
        self.given, self.options, self.subject_pattern = options, read.options, read.options.subject_pattern
        self.table, self.roles, self.left_out, self.scores = read.table, read.roles, read.left_out, read.scores
        self.kinds, self.positive, self.negative = read.labels.kinds, read.labels.positive, read.labels.negative
        self.mistyped = read.labels.mistyped
        self.terms, self.positive_is_bad = read.terms, read.positive_is_bad
        self.decisions, self.distances = read.decisions, read.distances
        self.has_columns = frame is not None and not read.options.matrix
        if self.table.key is not None:
            self.folds = lfw.fold_column(self.table.key[0])
        self._read_amounts()
        self.samples, self.subjects, selves = None, read.subjects, None
        if self.roles.probe is not None:
            genuine = self.kinds == GENUINE
            self.samples, self.subjects, selves = identify_samples(
                self.table, self.roles, genuine, read.subjects, are_sound=not self.doubts
            )
        self._leave_out(selves)
        if self.subjects is None and self.samples is not None and self.infers_subjects:
            self.subjects = infer_subjects(self.samples, self.kinds == GENUINE)
        if self.roles.time is not None:
            self.times = read_times(self.table, self.roles.time)

    def _read_amounts(self) -> None:
        self.weights = read_amounts(self.table, self.roles.weight, whole=False)
        self.counts = read_amounts(self.table, self.roles.count, whole=True)
        self.refuse_too_many(weighted=self.weights is not None)

    def refuse_too_many(self, *, weighted: bool) -> None:
        most = _MOST_REPEATS if weighted else MOST_TRIALS
        if self.counts is not None and self.counts.sum(dtype=np.float64) > most:
            raise InputError(Text("The counts add up to over {limit:n} trials, the limit.", limit=most))

    def _leave_out(self, selves: Mask | None) -> None:
        if selves is None and self.weights is None and self.counts is None and not self.has_unscored:
            return
        drop = np.zeros(len(self), bool)
        if selves is not None and selves.any():
            kept = self.options.key is not None or self.is_listed
            self.left_out["selves_kept" if kept else "selves"] = int(selves.sum())
            drop |= selves & (not kept)
        for name, amounts in (("weightless", self.weights), ("uncounted", self.counts)):
            if amounts is not None:
                self.left_out[name] = int((amounts == 0).sum())
                drop |= amounts == 0
        unscored = self.unscored() & ~drop
        if unscored.any():
            genuine, impostor = (self.total(unscored & (self.kinds == kind)) for kind in (GENUINE, IMPOSTOR))
            if self.options.missing is None:
                raise self._missing_error(int(unscored.argmax()), genuine, self.total(unscored) - genuine)
            if self.options.missing == "drop":
                self.left_out |= {"genuine": genuine, "impostor": impostor}
                drop |= unscored
                partly = np.logical_or.reduce([~np.isnan(scores) for scores in self.scores.values()]) & unscored
                self.left_out["partly_scored"] = int(partly.sum())
        if drop.any():
            rows = np.flatnonzero(~drop)
            if not len(rows):
                raise InputError(Text("No trial of {file} is left to evaluate.", file=self.name), "no-rows")
            vars(self).update(vars(self.take(rows)))

    def _missing_error(self, index: int, genuine: int, impostor: int) -> InputError:
        with Wording.current()._replace(terms=self.terms).applied():
            problem = Text(
                "no score. In all, {g:n} {genuine} and {i:n} {impostor} trials have none. Say what that means: "
                "--missing reject counts them as {rejected}, as a live system would; --missing drop leaves them out.",
                g=genuine,
                i=impostor,
            )
            column = next(name for name, scores in self.scores.items() if np.isnan(scores[index]))
            return self.table.error(index, column, problem, "missing-scores", ways_with_missing_scores())

    def __len__(self) -> int:
        return len(self.kinds)

    def __repr__(self) -> str:
        genuine, impostor = (self.total(self.kinds == kind) for kind in (GENUINE, IMPOSTOR))
        scores = ", ".join(map(repr, self.scores))
        return f"<Trials: {genuine:,} genuine, {impostor:,} impostor; score {scores}, label {self.roles.label!r}>"

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.table.sources

    def add_source(self, source: Source) -> None:
        self.table = replace(self.table, sources=(*self.sources, source))

    def in_memory(self, need: InputError) -> Trials:
        return self

    def described(self) -> dict[str, Any]:
        """Which columns and label values were used, and which columns were not."""
        roles = {role: column for role, column in vars(self.roles).items() if column and role != "ignored"}
        labels: dict[str, Any] = {"positive": self.positive, "negative": self.negative} if self.roles.label else {}
        labels |= {} if self.has_labels else {"has_labels": False}
        labels |= {"decision_positive": [*self.decisions]} if self.roles.decision else {}
        ignored = [column for column in self.table.columns if column not in self.roles.taken - {*self.roles.ignored}]
        return (
            roles
            | {"score": list(self.scores)}
            | labels
            | described_backends(self.backends)
            | {"other": ignored[:100], "filtered": self.left_out.get("filtered", 0)}
        )

    def reading(self) -> StoredReading:
        """What a policy keeps of how these trials were read."""
        options = self.options
        left_out = [*SUBJECT_ROLES] if self.subject_pattern is not None else []
        left_out += [] if self.has_attacks or options.attack_type is not None else ["attack_type"]
        columns = {role: getattr(self.roles, role) for role in ROLES if role not in left_out and self.metric is None}
        made_here = () if self.has_columns else ("reference", "probe")
        return StoredReading(
            self.has_columns,
            {role: name for role, name in columns.items() if name and name not in made_here},
            self.sample_subjects,
            self.subject_pattern,
            options.independent,
            options.missing,
            [*markers(options)],
            options.others,
            options.label_pattern,
            [*self.roles.ignored],
            [*self.backends],
        )

    def recurring_id(self) -> Text | None:
        """Whether a subject or a sample is in two trials of a class, and if so, in which words."""
        subjects = None if self.subjects and self.subjects.are_periods else self.subjects
        references = sample_hashes(self.table, self.roles.reference) if self.samples is None else None
        for kind in (GENUINE, IMPOSTOR, ATTACK):
            rows = self.kinds == kind
            repeats = self.counts is not None and bool((self.counts[rows] > 1).any())
            if subjects is not None and (repeats or recurs(*(side[rows] for side in subjects.sides))):
                return Text("a subject") if subjects.names is not None else Text("a sample or its subject")
            if self.samples is not None and (repeats or self.samples.take(rows).recur()):
                return Text("a sample")
            if references is not None and (repeats or recurs(references[rows])):
                return Text("a sample")
        return None

    def refuse_recurring_ids(self) -> None:
        """``--independent`` must not be contradicted by the file itself."""
        if (who := self.recurring_id()) is not None:
            raise not_independent(self.name, who)

    @property
    def deciding(self) -> Options:
        """The options of the steps that were given with these trials, and the direction that their headers show."""
        found = [name for name in self.scores if name in self.distances]
        if len(found) == len(self.scores):
            return self.given.replace(distance=True)
        return self.given.replace(distance_for=(*self.given.distance_for, *found))

    @property
    def frame(self) -> pl.DataFrame:
        """The rows that are trials, with their columns as they were read."""
        return self.table.frame.drop(ROW)

    @property
    def score(self) -> Floats:
        """The first score column: the only one, once steps have run."""
        return next(iter(self.scores.values()))

    @property
    def has_one_owner(self) -> bool:
        """Whether a trial is one subject's, as a payment is its customer's, and not a comparison of two."""
        if self.subjects is not None and not self.subjects.are_periods:
            return self.subjects.second is None
        return self.terms == "detection" and self.roles.reference is None

    @property
    def has_labels(self) -> bool:
        return self.roles.label is not None or len(self.roles.subjects) == 2

    @property
    def samples_per_trial(self) -> int:
        return 1 if self.samples is None or self.samples.reference is None else 2

    @property
    def has_attacks(self) -> bool:
        return bool(self.kinds.max(initial=0) == ATTACK)

    def unscored(self) -> Mask:
        return reduce(np.logical_or, map(np.isnan, self.scores.values()))

    @property
    def has_unscored(self) -> bool:
        return any(np.isnan(scores.max(initial=0)) for scores in self.scores.values())

    def amounts(self) -> Floats:
        """What each row adds to a rate."""
        amounts = np.ones(len(self)) if self.counts is None else self.counts.astype(np.float64)
        return amounts if self.weights is None else amounts * self.weights

    def total(self, mask: Mask) -> int:
        """How many trials these rows stand for."""
        return int(np.count_nonzero(mask) if self.counts is None else self.counts[mask].sum())

    def reread(self, remembered: Remembered | None, more: Options) -> Trials:
        """These rows, read with more options, or as a policy reads them."""
        if not set(self.scores) <= set(self.table.columns):
            raise read_otherwise([*more.given()])
        kept = self.options.without(*APPLIED_TO_THE_TABLE, "where")
        if remembered is not None and not self.has_columns:
            remembered = replace(remembered, scores=[]) if self.metric is None else remembered.without_columns()
            remembered = remembered.without_ids() if self.is_curve else remembered
            remembered = remembered if self.options.key is not None else replace(remembered, label=None)
        again = (Trials if self.has_columns else Generated).read(self.table, kept.replace(**more.given()), remembered)
        again.subject_pattern = again.subject_pattern or self.subject_pattern
        again.distances |= self.distances
        for name in ("has_columns", "is_curve", "metric", "sample_subjects", "backends", "folds"):
            setattr(again, name, getattr(self, name))
        again.left_out = {c: self.left_out.get(c, 0) + again.left_out.get(c, 0) for c in self.left_out | again.left_out}
        return again

    def for_seeded_draws(self) -> Trials:
        """With subjects in an order that their ids alone decide. For inferred ones that is slow, so it waits."""
        if self.subjects is None or self.subjects.pairs_per_sample is None:
            return self
        return self.with_subjects(in_order_of_id(self.subjects, self.table, self.roles))

    def with_subjects(self, subjects: Subjects | None, periods: Subjects | None = None) -> Trials:
        changed = copy.copy(self)
        changed.subjects, changed.periods = subjects, periods
        return changed

    def with_scores(self, scores: dict[str, Floats]) -> Trials:
        changed = copy.copy(self)
        changed.scores = scores
        return changed

    def take(self, rows: Integers, *, with_table: bool = True) -> Trials:
        """Some of the trials. Without its table, the result serves only to be counted."""
        part = self.with_scores({name: scores[rows] for name, scores in self.scores.items()})
        part.table = self.table.take(rows if with_table else rows[:0])
        part.kinds = self.kinds[rows]
        part.subjects = self.subjects and self.subjects.take(rows)
        part.periods = self.periods and self.periods.take(rows)
        part.times = None if self.times is None else self.times[rows]
        part.samples = self.samples.take(rows) if self.samples and with_table else None
        part.weights = None if self.weights is None else self.weights[rows]
        part.measures = {keyword: values[rows] for keyword, values in self.measures.items()}
        part.counts = None if self.counts is None else self.counts[rows]
        return part

    def of_class(self, mask: Mask, rule: Rule) -> ClassTrials:
        first, second = (self.subjects.first, self.subjects.second) if self.subjects else (None, None)
        levels = rule.turn(select(self.score, mask))
        others: Any = (None if v is None else select(v, mask) for v in (first, second, self.weights, self.counts))
        trials = ClassTrials(levels, *others)
        if trials.weights is None or trials.counts is None:
            return trials
        # Each repeat of a weighted row is a cell of its own.
        return replace(trials, counts=None).take(np.arange(len(levels)).repeat(trials.counts))

    def classes(self, rule: Rule, among: Mask | None = None) -> tuple[ClassTrials, ClassTrials]:
        """The genuine and the impostor trials."""
        masks = (self.kinds == kind if among is None else among & (self.kinds == kind) for kind in (GENUINE, IMPOSTOR))
        genuine, impostor = in_threads(lambda mask: self.of_class(mask, rule), masks, len(self))
        return genuine, impostor


class Uninferred(Trials):
    """Trials that have subjects only where the file names them."""

    infers_subjects = False


class Chunk(Uninferred):
    """Some rows of shards. Components of the genuine pairs would end at its edge."""

    is_part = True


class Generated(Trials):
    """Trials of a table that verdet made itself, so that nothing in it is a guess."""

    doubts = False


class Listed(Generated):
    """Those of them that a key lists."""

    is_listed = True
