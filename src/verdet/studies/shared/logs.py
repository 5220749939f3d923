"""Reading a log, shard by shard. Its labels may be absent, blank, or in a key that has partly arrived."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from verdet.analysis.monitoring import tally as columns
from verdet.arrays import Floats, Integers
from verdet.curve import Rule
from verdet.io.coding import as_text, hashed
from verdet.io.formats import load_table
from verdet.io.sources import Source
from verdet.io.spelling import MISSING_WORDS
from verdet.io.table import Table
from verdet.keywords.shared import Reading
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import flag
from verdet.policy import Policy
from verdet.policy.attempts import Frames, attempt_scores
from verdet.policy.inputs import TableInputs
from verdet.streaming.shards import shard_tables
from verdet.studies.shared.inputs import shard_paths
from verdet.trials import ATTACK, IMPOSTOR, Trials
from verdet.trials.assembly import hints_of
from verdet.trials.filters import nothing_left, parse_condition, rows_meeting
from verdet.trials.joins.keys import load_key, with_arrived_labels
from verdet.trials.joins.periods import period_names
from verdet.trials.reading import read_amounts
from verdet.trials.remembered import Remembered
from verdet.trials.roles import named_roles
from verdet.trials.roles.named import several, with_usual_names
from verdet.trials.trials import Chunk

WHOLE_LOG = "all"
_NO_LABEL, _LABELLED, _PERIOD = "\x1flabel", "\x1flabelled", "\x1fperiod"
_NOT_YET = frozenset(["pending", "unknown", "unlabelled", "unlabeled", "tbd", "待定", "未知", "未标注", "待审核"])
# Rows that come in bursts are taken in runs, of which each period needs a few dozen.
_RUNS_IN_A_DAY = {"day": 24, "week": 4}


def _named(codes: Integers, names: list[Any]) -> pl.Series:
    cells = pl.Series(names, dtype=pl.String)
    return cells.cast(pl.Enum(cells.drop_nulls().unique(maintain_order=True))).gather(codes)


def _blanks(cells: pl.Series, known: Sequence[str] = ()) -> pl.Series:
    """The labels that have not arrived. ``known`` ones are labels, however they are spelled."""
    distinct = cells.unique().drop_nulls()
    words = as_text(distinct).fill_null("").str.strip_chars().str.to_lowercase().to_list()
    blank = {*MISSING_WORDS, *_NOT_YET, *(["-1"] if "0" in (*known, *words) else [])}
    blank -= {word.lower() for word in known}
    return cells.is_null() | cells.is_in(
        distinct.filter(pl.Series([w in blank for w in words], dtype=pl.Boolean)).implode()
    )


def _class_count(cells: pl.Series) -> int:
    return int((~_blanks(cells.unique())).sum())


class LogReader:
    """Gives the columns of ``analysis.monitoring.tally``, with a row for each decision."""

    def __init__(self, options: Options, policy: Policy | None) -> None:
        self.options, self.policy = options, policy
        self.remembered = None if policy is None else policy.remembered
        self.hints = hints_of(options, self.remembered)
        self.sources: list[Source] = []
        self.first: Trials | None = None
        """Some rows, which show how the log was read."""
        self.rule: Rule | None = None if policy is None else policy.steps.rule
        self.by: list[str] = []
        self.unknown_names: dict[str, None] = {}
        self.ids_recur = False
        self._labels: dict[str, set[str]] = {"positive": set(), "negative": set()}
        self._mistyped: list[InputError | None] = []

    def _tables(self, source: Any) -> Iterator[Table]:
        if isinstance(source, list | tuple) and len(source) and not isinstance(source[0], float | int):
            for one in source:
                yield from self._tables(one)
        elif (paths := shard_paths(source)) is not None:
            yield from shard_tables(str(source), paths, self.hints, self.sources, alike=False)
        else:
            table = source.table if isinstance(source, Trials) else load_table(source, self.hints)
            self.sources += table.sources
            yield table

    def rows(self, source: Any, *, is_dev: bool = False) -> Iterator[pl.DataFrame]:
        """Of the dev data, only the scores and the groups are read."""
        key = None if is_dev or self.options.key is None else load_key(self.options, self.hints)
        matched, rows, options = 0, 0, self.options
        self.sources += key[0].sources if key else ()
        for table in self._tables(source):
            if key is not None:
                table, found = with_arrived_labels(table, *key, self._with_scores(table, options))
                matched, options = matched + found, options.replace(label=key[1].label)
            conditions = tuple(c for c in options.where if not is_dev or table.match(parse_condition(c)[0]))
            if (kept := rows_meeting(table, conditions)).any():
                table = table if kept.all() else table.where(kept)
                frame = self._decided(table if is_dev else self._with_periods(table), options, is_dev)
                if self.first is not None and self.remembered is None:
                    options = options.replace(score=self.first.roles.score)  # Another shard might suggest another.
                rows += len(frame)
                yield frame
        if not rows:
            raise nothing_left(Text("the dev data") if is_dev else Text("the log"), options.where)
        if key is not None and not matched:
            raise InputError(Text("{file} has the label of no row of the log. Check its ids.", file=key[0].name))
        if self._mistyped and all(self._mistyped):
            raise next(filter(None, self._mistyped))

    def described(self) -> dict[str, Any]:
        """How the log was read, without the columns that were added to it."""
        assert self.first is not None
        own = self.first.described()
        own["other"] = [column for column in own["other"] if column not in (_LABELLED, _PERIOD)]
        if own.get("label") == _NO_LABEL:
            return {key: value for key, value in own.items() if key not in ("label", "positive", "negative")} | {
                "has_labels": False
            }
        return own | {name: sorted(values) for name, values in self._labels.items() if "label" in own}

    def _with_scores(self, table: Table, options: Options) -> Options:
        return options if self.remembered is None else self.remembered.with_scores(table, options)

    def _time_column(self, table: Table) -> str | None:
        if self.options.time is not None:
            return table.find(self.options.time, "time")
        stored = self.remembered.stored.columns.get("time") if self.remembered else None
        return table.same_column(stored) if stored else None

    def _with_periods(self, table: Table) -> Table:
        time, period = self._time_column(table), self.options.period
        if time is not None and (period or self.options.time is not None):
            return table.with_columns({_PERIOD: period_names(table, time, period or "month")})
        if period is not None:
            raise InputError(Text("{option} does nothing without {other}.", option=flag("period"), other=flag("time")))
        return table.with_columns({_PERIOD: _named(np.zeros(len(table), np.uint32), [WHOLE_LOG])})

    def _label_column(self, table: Table, options: Options) -> str | None:
        if options.label is not None and self.first is not None:
            return table.match(options.label)  # The newest shards may have none yet.
        if options.label is not None:
            return table.find(options.label, "label")
        if self.remembered is not None and self.remembered.label and (own := table.same_column(self.remembered.label)):
            return own
        # A log often holds the system's own decision, so only the surest names are taken for a label.
        tiers = with_usual_names(table, "label", {*map(str, options.ignore)})[:2]
        of_two = [[name for name in tier if _class_count(table.frame[name]) <= 2] for tier in tiers]
        named = next(filter(None, [*of_two, *tiers]), [])
        if len(named) > 1:
            raise several(table, "label", named)
        return named[0] if named else None

    def _remembered_for(self, table: Table, *, has_labels: bool) -> Remembered | None:
        """A log need not have the columns that only a verdict uses, and any row of it may lack a score."""
        if (remembered := self.remembered) is None:
            return None
        present = {
            role: name for role, name in remembered.stored.columns.items() if role != "time" and table.same_column(name)
        }
        pattern = remembered.stored.subject_pattern if "probe" in present else None
        stored = structs.replace(remembered.stored, columns=present, missing=None, subject_pattern=pattern)
        return replace(remembered, stored=stored, label=remembered.label if has_labels else None)

    def _trials(self, table: Table, options: Options, is_dev: bool) -> Trials:
        """A row with no label gets any label, and a mark."""
        label = None if is_dev else self._label_column(table, options)
        reading = options.only(Reading).without("key", "where", "time", "period", "independent", "columns", "sheet")
        reading = reading.replace(missing="reject", distance=options.distance, by=(*options.by, _PERIOD))
        known = [
            *map(str, (*options.positive, *options.negative)),
            *(self.remembered.negative if self.remembered else ()),
        ]
        blank = None if label is None else _blanks(table.frame[label], known)
        if label is not None and blank is not None and not blank.all():
            cells = table.frame[label]
            filled = cells.zip_with(~blank, cells.filter(~blank).head(1)) if blank.any() else cells
            table, reading = table.with_columns({label: filled, _LABELLED: ~blank}), reading.replace(label=label)
        else:
            sides = named_roles(table, reading.without("label", "score")).subjects
            by_subjects = not is_dev and label is None and len(sides) == 2
            table = table.with_columns(
                {_NO_LABEL: np.zeros(len(table), np.int8), _LABELLED: np.full(len(table), by_subjects)}
            )
            reading = reading.without("positive", "negative", "others", "attack", "attack_type")
            reading, label = reading.replace(label=None if by_subjects else _NO_LABEL), None
            table = replace(table, frame=table.frame.drop(_NO_LABEL)) if by_subjects else table
        trials = Chunk.read(
            table,
            reading.replace(ignore=(*reading.ignore, _LABELLED)),
            self._remembered_for(table, has_labels=label is not None),
        )
        if label is not None:
            self._mistyped.append(trials.mistyped)
            self._labels["positive"] |= {*trials.positive}
            self._labels["negative"] |= {*trials.negative}
        return trials

    def _known(self, trials: Trials) -> tuple[Any, pl.Series | None]:
        """Which rows the policy has settings for, and their scenarios."""
        known, scenarios, policy = np.ones(len(trials), bool), None, self.policy
        tables: list[tuple[list[str], Any]] = []
        if policy is not None and (step := policy.steps.normalize) is not None:
            tables.append(([step.column], step.means))
        if policy is not None and policy.scenarios is not None:
            tables.append((policy.scenarios.columns, policy.scenarios.thresholds))
        for named, settings in tables:
            codes, spelled, names = TableInputs(trials.table).named(named, settings)
            self.unknown_names |= {name: None for name, own in zip(names, spelled, strict=True) if own is None}
            known &= np.array([own is not None for own in spelled])[codes]
            scenarios = _named(codes, spelled) if policy and policy.scenarios else None
        return known, scenarios

    def _scores(self, trials: Trials) -> tuple[Integers | None, Floats, Integers]:
        """The row that stands for each decision, if those are attempts; its score; and its route."""
        policy, firsts, table = self.policy, None, trials.table
        if policy is None:
            if len(trials.scores) > 1:
                raise InputError(Text("Several scores need a policy that fuses them."))
            self.rule = self.rule or Rule.of(trials.deciding.distance, self.options.ties)
            scores, thresholds = trials.score, [] if self.options.threshold is None else [self.options.threshold] * 2
        else:
            scores = policy.steps.array_scores(policy.match_scores(trials), TableInputs(table))
            if (step := policy.steps.by_attempt) is not None:
                frames = Frames(table, step.attempt, step.frame)
                frames.require_constant_columns(
                    [TableInputs(table).column(c) for c in (policy.scenarios.columns if policy.scenarios else ())]
                )
                firsts, scores = frames.first_rows, attempt_scores(frames, scores, step, policy.steps.rule)
                table = table.take(firsts)
            thresholds = [own.thresholds_for(table) for own in (policy, policy.lenient or policy)]
        routes = np.zeros(len(scores), np.int8)
        for threshold in thresholds:
            assert self.rule is not None
            routes += self.rule.accepts(scores, threshold)
        return firsts, scores.astype(np.float64, copy=False), routes

    def _runs(self, table: Table) -> Any:
        """Where the policy was chosen with ``--time``, each row's run of neighbours."""
        if self.remembered is None or "time" not in self.remembered.stored.columns or self.options.independent:
            return None
        if (time := self._time_column(table)) is None:
            return None
        days, parts = period_names(table, time, "day").alias("day"), _RUNS_IN_A_DAY.get(self.options.period or "", 1)
        within = days.to_frame().select((pl.int_range(pl.len()) * parts // pl.len()).over("day")).to_series()
        return hashed(days.cast(pl.String)) + within.to_numpy().astype(np.uint64)

    def _described(self, trials: Trials, is_dev: bool) -> dict[str, Any]:
        """All that is kept of each row but its score."""
        table, policy = trials.table, self.policy
        labelled = table.frame[_LABELLED].to_numpy()
        kept: dict[str, Any] = {columns.PERIOD: table.frame[_PERIOD]} if not is_dev else {}
        kept[columns.KIND] = np.where(labelled, trials.kinds, np.int8(columns.UNLABELLED))
        for place, wanted in enumerate(self.options.by):
            if not is_dev or table.match(wanted):
                kept[columns.group_column(place)] = _named(*table.groups([table.find(wanted, "by")]))
        if not is_dev:
            self.by = [table.find(wanted, "by") for wanted in self.options.by]
        if (subjects := trials.subjects) is not None and subjects.names is not None:
            ids = hashed(subjects.names)
            kept |= {
                name: ids[side] for name, side in zip((columns.FIRST, columns.SECOND), subjects.sides, strict=False)
            }
        elif (runs := self._runs(table)) is not None:
            kept[columns.FIRST] = runs
        if trials.has_attacks:
            types = as_text(table.frame[trials.roles.attack_type or trials.roles.label or ""])
            kept[columns.ATTACK_TYPE] = types.set(pl.Series(kept[columns.KIND] != ATTACK), None)
        duration = policy.stakes.duration if policy and policy.stakes and "per_hour" in policy.limits else None
        if duration and labelled.any() and (column := table.same_column(duration)):
            negatives = kept[columns.KIND] == IMPOSTOR
            seconds = read_amounts(table, column, whole=False, among=negatives)
            kept[columns.SECONDS] = seconds if trials.counts is None else seconds * trials.counts
        return kept | {
            name: own
            for name, own in ((columns.WEIGHT, trials.weights), (columns.COUNT, trials.counts))
            if own is not None
        }

    def _decided(self, table: Table, options: Options, is_dev: bool) -> pl.DataFrame:
        trials = self._trials(table, options, is_dev)
        known, scenarios = self._known(trials)
        frame = pl.DataFrame(
            self._described(trials, is_dev) | ({} if scenarios is None else {columns.SCENARIO: scenarios})
        )
        unknown = frame.filter(~known).with_columns(
            pl.lit(np.nan).alias(columns.SCORE), pl.lit(-1, pl.Int8).alias(columns.ROUTE)
        )
        if not is_dev and (self.first is None or self.first.roles.label == _NO_LABEL):
            self.first = trials.take(np.arange(1))
            self.first.table = replace(self.first.table, sources=())
        if not known.any():
            return unknown
        if len(unknown):
            trials, frame = trials.take(known.nonzero()[0]), frame.filter(known)
        firsts, scores, routes = self._scores(trials)
        if firsts is not None:
            trials, frame = trials.take(firsts), frame[firsts]
        if not is_dev and self.options.independent:
            trials.refuse_recurring_ids()
        elif not is_dev and self.remembered and self.remembered.stored.independent:
            self.ids_recur = self.ids_recur or trials.recurring_id() is not None
        return pl.concat(
            [frame.with_columns(pl.Series(columns.SCORE, scores), pl.Series(columns.ROUTE, routes)), unknown]
        )
