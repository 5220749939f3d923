"""How a policy's dev data was read, and reading other data the same way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from msgspec import Struct, structs

from verdet.io.coding import as_text
from verdet.io.spelling import plain_label
from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import contradiction, flag
from verdet.trials.classes.labels import usual_positive
from verdet.trials.roles.unread import NO_MARKER

Role = Literal[
    "reference", "probe", "reference_subject", "probe_subject", "subject", "attack_type", "weight", "count", "time"
]
ROLES: tuple[Role, ...] = get_args(Role)
SAMPLE_ROLES, SUBJECT_ROLES = ROLES[:2], ROLES[2:5]


class Backend(Struct, frozen=True, forbid_unknown_fields=True):
    """What was done to embeddings on their way to a score. The files are known by their SHA-256."""

    center: str | None
    cohort: str | None
    cohort_top: int | None


class StoredReading(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The ``reading`` of a policy file."""

    has_columns: bool
    """False for two lists, a matrix and embeddings, whose scores have no column of their own."""
    columns: dict[Role, str]
    sample_subjects: str | None
    """With embeddings, the sample table's column of subjects."""
    subject_pattern: str | None
    independent: bool
    missing: Literal["reject", "drop"] | None
    missing_values: list[str]
    others: Literal["positive", "negative"] | None = None
    label_pattern: str | None = None
    ignored: list[str] = []
    backends: list[Backend] = []
    """Each distinct one, if any score had a centre or a cohort."""


def described_backends(backends: Sequence[Backend]) -> dict[str, Any]:
    return {"backend": [structs.asdict(backend) for backend in backends]} if backends else {}


def absent_column(table: Table, name: str, keyword: str) -> InputError:
    return InputError(
        Text(
            "{file} has no column {name:q}, which the policy reads as {option}. Its columns are {columns:list}. If "
            "one of them is the same thing, name it with that option.",
            file=table.name,
            name=name,
            option=flag(keyword),
            columns=[column for column in table.columns if column.isprintable()] or table.columns,
        ),
        "absent-column",
    )


def _words(*values: Sequence[Any]) -> set[str]:
    return {plain_label(str(value)) for some in values for value in some}


def _names_subjects(options: Options) -> bool:
    return any(getattr(options, name) is not None for name in (*SUBJECT_ROLES, "subject_pattern"))


@dataclass(frozen=True)
class Remembered:
    """Fills in the options that the user left out. A column that the user names takes the place of the policy's."""

    scores: list[str]
    label: str | None
    positive: list[str]
    negative: list[str]
    attack: list[str]
    stored: StoredReading

    def without_columns(self) -> Remembered:
        """For pairs of embeddings, whose columns verdet made itself: only what stands for no score still applies."""
        stored = structs.replace(self.stored, has_columns=False, columns={}, subject_pattern=None)
        return Remembered([], None, [], [], [], stored)

    def without_ids(self) -> Remembered:
        """For scores that cannot have any. They then get no pass, unless the user says who was tested."""
        columns = {role: name for role, name in self.stored.columns.items() if role in ("attack_type", "weight")}
        return replace(self, stored=structs.replace(self.stored, columns=columns, subject_pattern=None))

    def with_missing(self, options: Options) -> Options:
        stored = self.stored
        if stored.missing and options.missing and stored.missing != options.missing:
            raise contradiction("missing", options.missing, stored.missing)
        markers = tuple(dict.fromkeys((*stored.missing_values, *map(str, options.missing_value))))
        named = [getattr(options, role) for role in (*ROLES, "label")] + [*options.score]
        ignored = tuple(dict.fromkeys((*(name for name in stored.ignored if name not in named), *options.ignore)))
        return options.replace(missing=stored.missing or options.missing, missing_value=markers, ignore=ignored)

    def with_scores(self, table: Table, options: Options) -> Options:
        if options.score or options.decision is not None or not self.scores:
            return options
        found = [table.same_column(name) for name in self.scores]
        if all(found):
            return options.replace(score=tuple(filter(None, found)))
        absent = self.scores[found.index(None)]
        if len(found) > 1 or self._expects(absent, table):
            raise absent_column(table, absent, "score")
        return options

    def _expects(self, name: str, table: Table) -> bool:
        """Where either file has no header, the values tell the score and the label."""
        return self.stored.has_columns and not name.startswith("column_") and table.header is not None

    def with_samples(self, table: Table, options: Options, given: Options) -> Options:
        """The sample ids and the pattern that finds subjects in them. ``given`` is what the user said."""
        pattern = None if _names_subjects(given) else self.stored.subject_pattern
        needs_ids = pattern is not None and not self._waives_ids(given)
        options = self._with_columns(table, options, SAMPLE_ROLES, required=needs_ids)
        if pattern is not None and (options.reference or options.probe):
            return options.replace(subject_pattern=pattern)
        return options

    def with_sample_table(self, table: Table, options: Options) -> Options:
        """The subjects of embeddings, if the policy was chosen on embeddings too."""
        if _names_subjects(options):
            return options
        if self.stored.subject_pattern is not None and not self.stored.has_columns:
            return options.replace(subject_pattern=self.stored.subject_pattern)
        name = self.stored.sample_subjects
        if name is not None and table.same_column(name) is None:
            raise absent_column(table, name, "subject")
        return options.replace(subject=name and table.same_column(name))

    def _waives_ids(self, given: Options) -> bool:
        return given.independent or given.people is not None or self.stored.independent

    def with_roles(self, table: Table, options: Options, given: Options) -> Options:
        """The subjects, times, attack types, weights and counts."""
        # A matrix names its subjects on its edges, whatever a table called them.
        waived = self._waives_ids(given) or (given.matrix and self.stored.has_columns)
        options = self.with_subjects(table, options, given, required=not waived)
        needs_time = not (_names_subjects(given) or self._waives_ids(given))
        options = self._with_columns(table, options, ["time"], required=needs_time)
        return self._with_columns(table, options, ("attack_type", "weight", "count"), required=True)

    def with_subjects(self, table: Table, options: Options, given: Options, *, required: bool = False) -> Options:
        if _names_subjects(given):
            return options
        return self._with_columns(table, options, SUBJECT_ROLES, required=required)

    def _with_columns(self, table: Table, options: Options, roles: Sequence[Role], *, required: bool) -> Options:
        found: dict[str, Any] = {}
        for role in roles:
            name = self.stored.columns.get(role)
            if name is not None and getattr(options, role) is None:
                found[role] = table.same_column(name)
                if found[role] is None and required:
                    raise absent_column(table, name, role)
        return options.replace(**found)

    def with_labels(self, table: Table, options: Options, *, has_header: bool) -> Options:
        """``has_header`` is whether the file came with one, and so should have the label under its name."""
        if self.label is None:
            return options
        column = table.same_column(self.label) if options.label is None else table.match(options.label)
        if column is None and options.label is None and options.needs_no_labels:
            return options
        if column is None and options.label is None and has_header and self._expects(self.label, table):
            raise absent_column(table, self.label, "label")
        attack = tuple(dict.fromkeys((*self.attack, *map(str, options.attack))))
        # Labels that the user names in another column need not be inside ids.
        pattern = (
            self.stored.label_pattern if options.label is None or column == table.same_column(self.label) else None
        )
        options = options.replace(
            label=options.label or column, attack=attack, label_pattern=options.label_pattern or pattern
        )
        if options.others and options.others != self.stored.others and not (options.positive or options.negative):
            raise contradiction("others", options.others, self.stored.others)
        if options.positive or options.negative:
            options = options.replace(others=options.others or self.stored.others)
            positive, negative = options.positive, options.negative
            # What is not named falls to the class of --others.
            fallen = [
                value for value in (*self.positive, *self.negative) if not _words([value]) & _words(positive, negative)
            ]
            if options.others == "positive":
                positive = (*positive, *fallen)
            elif options.others == "negative":
                negative = (*negative, *fallen)
            self.refuse_swapped(positive, negative)
            return options
        if self.stored.others is not None:
            named = "negative" if self.stored.others == "positive" else "positive"
            return options.replace(others=self.stored.others, **{named: tuple(getattr(self, named))})
        known = _words(self.positive, self.negative)
        if usual_positive(known, self.label) == _words(self.positive):
            # The policy reads its labels as anyone would, so other usual words may stand for them.
            seen = () if column is None else as_text(table.frame[column].head(1000).unique()).drop_nulls()
            if column is None or not _words(list(seen)) <= known | _words(attack):
                return options
        return options.replace(positive=tuple(self.positive), negative=tuple(self.negative))

    def refuse_swapped(self, positive: Sequence[Any], negative: Sequence[Any]) -> None:
        for keyword, given, own, other in (
            ("positive", positive, self.positive, self.negative),
            ("negative", negative, self.negative, self.positive),
        ):
            if _words(given) & _words(other, self.attack):
                raise contradiction(keyword, ", ".join(map(str, given)), ", ".join(own) or None)

    def is_met_by(self, reading: StoredReading, described: dict[str, Any], given: Options) -> bool:
        """Whether trials that were read without the policy would be the same with it."""
        stored = self.stored
        roles: list[tuple[str, str | None, str | None]] = []
        if reading.sample_subjects is None:
            roles += [(role, name, reading.columns.get(role)) for role, name in stored.columns.items()]
        elif stored.sample_subjects is not None:
            roles.append(("subject", stored.sample_subjects, reading.sample_subjects))
        if stored.has_columns and reading.has_columns:
            roles.append(("label", self.label, described.get("label")))
            if not given.score and described["score"] != self.scores:
                return False
        return (
            all(wanted == used or getattr(given, role) is not None for role, wanted, used in roles)
            and (_names_subjects(given) or stored.subject_pattern in (None, reading.subject_pattern))
            and set(stored.missing_values) - {NO_MARKER} <= set(reading.missing_values)
            and stored.label_pattern in (None, reading.label_pattern)
            and (None in (stored.missing, reading.missing) or stored.missing == reading.missing)
            and _words(self.attack) <= _words(given.attack)
            and not _words(described.get("positive", ())) & _words(self.negative)
            and not _words(described.get("negative", ())) & _words(self.positive)
        )
