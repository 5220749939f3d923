"""``Trials``: a table whose scores, labels and subjects are settled."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import polars as pl

from verdet.curve import ClassTrials, Floats, Integers, Mask, Rule
from verdet.curve.scores import select
from verdet.messages import InputError, Text, Wording
from verdet.options import Deciding, Reading, build
from verdet.options.values import refuse_unknown
from verdet.parallel import in_threads
from verdet.sources import Source
from verdet.trials.assembly import assemble, recall
from verdet.trials.filters import apply_filters
from verdet.trials.identity import Samples, Subjects, given_subjects, identify_samples, infer_subjects
from verdet.trials.labels import ATTACK, GENUINE, IMPOSTOR, read_decisions, read_labels
from verdet.trials.layouts import markers, score_fix
from verdet.trials.roles import Roles, settle_roles
from verdet.trials.table import ROW, Table
from verdet.trials.vocabulary import speaks_of_detection

_MOST_TRIALS = 2**40
_MOST_REPEATS = 100_000_000


class Trials:
    """Scored comparisons with their labels, ids and every other column.

    ``frame`` is a pandas, Polars or Arrow table, a dict of arrays, or a path. The keywords are the
    reading options of the command, such as ``score``, ``label``, ``positive``, ``where`` and ``missing``.

    >>> Trials({"sim": [0.9, 0.2, 0.4], "same": [1, 0, 0]}, score="sim", label="same")
    <Trials: 1 genuine, 2 impostor; score 'sim', label 'same'>
    """

    table: Table
    roles: Roles
    scores: dict[str, Floats]
    """Each score column; NaN is a trial with no score."""
    kinds: Integers
    subjects: Subjects | None
    samples: Samples | None
    weights: Floats | None
    counts: Integers | None
    left_out: dict[str, int]
    """Rows that are not trials here, by cause."""
    infers_subjects = True
    vector_digest: str | None = None
    """With embeddings, their digest, which does not depend on how the pairs were scored."""
    distractors: Any = None
    """With embeddings, the pairs of probes and outside vectors."""

    def __init__(self, frame: Any = None, remembered: Reading | None = None, /, **keywords: Any) -> None:
        options = build(Reading, keywords)
        self.deciding = build(Deciding, keywords).given()
        refuse_unknown(keywords)
        whole, options = assemble(frame, options)
        self.options = options = options if remembered is None else recall(whole, options, remembered)
        self.roles = roles = settle_roles(whole, options)
        self.table = table = apply_filters(whole, options.where)
        self.left_out = {"filtered": len(whole) - len(table)}
        self.subjects = given_subjects(table, roles.subjects)
        two_sided = self.subjects is not None and self.subjects.second is not None
        same = self.subjects.first == self.subjects.second if self.subjects and two_sided else None
        labels = read_labels(table, roles, options, same)
        self.kinds, self.positive, self.negative = labels.kinds, labels.positive, labels.negative
        named = [*self.positive, *self.negative, roles.label or "", *roles.score]
        self.terms = "detection" if speaks_of_detection(*named) else "biometric"
        if roles.decision:
            self.scores = {roles.decision: read_decisions(table, roles.decision, self.positive)}
        else:
            self.scores = {name: table.numbers(name, markers(options), score_fix()) for name in roles.score}
        self._read_amounts()
        self.samples, self.subjects, selves = identify_samples(table, roles, self.kinds == GENUINE, self.subjects)
        self._leave_out(selves)
        if self.subjects is None and self.samples is not None and self.infers_subjects:
            self.subjects = infer_subjects(self.samples, self.kinds == GENUINE)

    def _amounts(self, column: str | None, whole: bool) -> Any:
        if column is None:
            return None
        values = self.table.numbers(column).astype(np.float64, copy=False)
        bad = ~((values >= 0) & (values < np.inf))
        if whole:
            bad |= values != np.floor(values)
        if bad.any():
            index = int(bad.argmax())
            shown = self.table.text(column)[index] or ""
            problem = (
                Text("a count must be a whole number, 0 or more; got {value:q}.", value=shown)
                if whole
                else Text("a weight must be a finite number, 0 or more; got {value:q}.", value=shown)
            )
            raise self.table.error(index, column, problem)
        return values.clip(max=2 * _MOST_TRIALS).astype(np.int64) if whole else values

    def _read_amounts(self) -> None:
        self.weights = self._amounts(self.roles.weight, whole=False)
        self.counts = self._amounts(self.roles.count, whole=True)
        most = _MOST_TRIALS if self.weights is None else _MOST_REPEATS
        if self.counts is not None and self.counts.sum(dtype=np.float64) > most:
            raise InputError(Text("The counts add up to over {limit:n} trials, the limit.", limit=most))

    def _leave_out(self, selves: Mask | None) -> None:
        drop = np.zeros(len(self), bool)
        if selves is not None and selves.any():
            kept = self.options.key is not None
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
        if drop.any() or (self.weights is not None and self.counts is not None):
            rows = np.flatnonzero(~drop)
            if self.weights is not None and self.counts is not None:
                # Each repeat of a weighted row is a cell of its own.
                rows, self.counts = rows.repeat(self.counts[rows]), None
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
            return self.table.error(index, column, problem, "missing-scores")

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

    def described(self) -> dict[str, Any]:
        """Which columns and label values were used, and which columns were not."""
        roles = {role: column for role, column in vars(self.roles).items() if column}
        labels = {"positive": self.positive, "negative": self.negative} if self.roles.label else {}
        ignored = [column for column in self.table.columns if column not in self.roles.taken]
        return (
            roles
            | {"score": list(self.scores)}
            | labels
            | {"other": ignored[:100], "filtered": self.left_out.get("filtered", 0)}
        )

    @property
    def frame(self) -> pl.DataFrame:
        """The rows that are trials, with their columns as they were read."""
        return self.table.frame.drop(ROW)

    @property
    def score(self) -> Floats:
        """The first score column: the only one, once steps have run."""
        return next(iter(self.scores.values()))

    @property
    def has_attacks(self) -> bool:
        return bool(self.kinds.max(initial=0) == ATTACK)

    def unscored(self) -> Mask:
        return np.logical_or.reduce([np.isnan(scores) for scores in self.scores.values()])

    def amounts(self) -> Floats:
        """What each row adds to a rate."""
        given = self.counts if self.weights is None else self.weights
        return np.ones(len(self)) if given is None else given.astype(np.float64)

    def total(self, mask: Mask) -> int:
        """How many trials these rows stand for."""
        return int(np.count_nonzero(mask) if self.counts is None else self.counts[mask].sum())

    def reread(self, **keywords: Any) -> Trials:
        """These rows, read with more options."""
        joined = ("key", "key_columns", "key_by_row", "metadata", "subject_pattern", "matrix", "where")
        lists = ("genuine_scores", "impostor_scores")
        kept = {name: value for name, value in self.options.given().items() if name not in joined + lists}
        again = Trials(self.table, **(kept | self.deciding | keywords))
        again.left_out = {c: self.left_out.get(c, 0) + again.left_out.get(c, 0) for c in self.left_out | again.left_out}
        return again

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
        part.samples = self.samples.take(rows) if self.samples and with_table else None
        part.weights = None if self.weights is None else self.weights[rows]
        part.counts = None if self.counts is None else self.counts[rows]
        return part

    def of_class(self, mask: Mask, rule: Rule) -> ClassTrials:
        first, second = (self.subjects.first, self.subjects.second) if self.subjects else (None, None)
        levels = rule.turn(select(self.score, mask))
        others: Any = (None if v is None else select(v, mask) for v in (first, second, self.weights, self.counts))
        return ClassTrials(levels, *others)

    def classes(self, rule: Rule, among: Mask | None = None) -> tuple[ClassTrials, ClassTrials]:
        """The genuine and the impostor trials."""
        masks = (self.kinds == kind if among is None else among & (self.kinds == kind) for kind in (GENUINE, IMPOSTOR))
        genuine, impostor = in_threads(lambda mask: self.of_class(mask, rule), masks, len(self))
        return genuine, impostor


class Uninferred(Trials):
    """Trials that have subjects only where the file names them."""

    infers_subjects = False
