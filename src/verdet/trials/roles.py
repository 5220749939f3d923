"""Which column is the score, the label, and each id."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from verdet.io.spelling import is_counter, plain_label, plain_name
from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import flag
from verdet.trials.vocabulary import LABEL_PAIRS, LABEL_WORDS, LIVENESS, ROLE_NAMES

ID_ROLES = ("reference", "probe", "reference_subject", "probe_subject", "subject")
_BOB_LAYOUTS = {
    4: ("reference_subject", "probe_subject", "probe", "score"),
    5: ("reference_subject", "reference", "probe_subject", "probe", "score"),
}


@dataclass(frozen=True)
class Roles:
    score: tuple[str, ...] = ()
    label: str | None = None
    reference: str | None = None
    probe: str | None = None
    reference_subject: str | None = None
    probe_subject: str | None = None
    subject: str | None = None
    attack_type: str | None = None
    weight: str | None = None
    count: str | None = None
    decision: str | None = None
    time: str | None = None

    @property
    def subjects(self) -> list[str]:
        """The subject columns: two sides, one owner, or none."""
        sides = [column for column in (self.reference_subject, self.probe_subject) if column]
        return sides if len(sides) == 2 or self.subject is None else [self.subject]

    @property
    def samples(self) -> list[str]:
        return [column for column in (self.reference, self.probe) if column]

    @property
    def taken(self) -> set[str]:
        return {*self.score, *(value for value in vars(self).values() if isinstance(value, str))}


def usual_column(table: Table, role: str, taken: set[str], keyword: str | None = None) -> str | None:
    """The one column with a usual name for this role."""
    for tier in ROLE_NAMES[role]:
        found = [column for column in table.columns if column not in taken and plain_name(column) in tier]
        if len(found) > 1:
            raise InputError(
                Text(
                    "{file} has several columns that {option} could mean: {columns:list}. Name one with it.",
                    file=table.name,
                    option=flag(keyword or role),
                    columns=found,
                )
            )
        if found:
            return found[0]
    return None


def named_roles(table: Table, options: Options) -> Roles:
    """The roles that options or usual headers settle."""
    given = {
        role: table.find(getattr(options, role), role)
        for role in (*ID_ROLES, "label", "attack_type", "weight", "count", "decision", "time")
        if getattr(options, role) is not None
    }
    roles = Roles(score=tuple(table.find(column, "score") for column in options.score), **given)
    names_subjects = any(role in given for role in ID_ROLES[2:])
    for role in (*ID_ROLES, "attack_type"):
        outranked = role == "subject" and (names_subjects or len(roles.subjects) == 2)
        if getattr(roles, role) is None and not outranked and not ("subject" in given and role.endswith("_subject")):
            roles = replace(roles, **{role: usual_column(table, role, roles.taken)})  # type: ignore[arg-type]
    if roles.label is None:
        roles = replace(roles, label=_usual_label(table, roles, options))
    if not roles.score and roles.decision is None:
        score = usual_column(table, "score", roles.taken)
        roles = replace(roles, score=(score,) if score else ())
    return roles


def _usual_label(table: Table, roles: Roles, options: Options) -> str | None:
    label = usual_column(table, "label", roles.taken)
    if label is None or options.positive or options.negative:
        return label
    name, tiers = plain_name(label), ROLE_NAMES["label"]
    if name in tiers[0] | tiers[1] or _is_telling(_head_words(table, label)):
        return label
    # A column such as "type" or "decision" is no match for subjects or words that settle the label.
    if len(roles.subjects) == 2 or label_by_values(table, roles, options):
        return None
    if name in tiers[-1]:
        # This may be the system's own decision, and the truth another column.
        taken = replace(roles, label=label, score=roles.score or (usual_column(table, "score", set()) or "",))
        if any(table.frame[other].n_unique() == 2 for other in _label_columns(table, taken, options, trusting=True)):
            raise unclear(table, "label")
    return label


def _head_words(table: Table, column: str) -> pl.Series:
    values = Table.of_frame(table.frame[column].head(1000).to_frame(), "").text(column).drop_nulls()
    if values.n_unique() > 50:
        return values
    return values.replace({value: plain_label(value) for value in values.unique()})


def _is_telling(words: pl.Series) -> bool:
    seen = set(words)
    return bool(seen) and any(
        pair.telling and seen & pair.positive | seen & pair.negative == seen for pair in LABEL_PAIRS
    )


def _label_columns(table: Table, roles: Roles, options: Options, *, trusting: bool) -> list[str]:
    """The columns that hold label values. Unless ``trusting``, only words that can be nothing else count."""
    named = {plain_label(str(value)) for value in (*options.positive, *options.negative, *options.attack)}
    found = []
    for column in table.columns[:200]:
        words = _head_words(table, column)
        if column in roles.taken or words.n_unique() > 50 or not len(words):
            continue
        share = words.is_in(list(LABEL_WORDS | named)).sum() / len(words)
        if (share >= 0.5 and (trusting or _is_telling(words))) or (named - LABEL_WORDS) & set(words):
            found.append(column)
    if len(found) > 1:
        found = [column for column in found if table.frame[column].n_unique() == 2]
    return [column for column in found if _is_telling(_head_words(table, column))] or found


def label_by_values(table: Table, roles: Roles, options: Options) -> str | None:
    """The one column that holds label values."""
    # Under a header that we do not know, 0 and 1 could be anything.
    found = _label_columns(table, roles, options, trusting=table.header is None or len(table.columns) == 2)
    return found[0] if len(found) == 1 else None


def score_by_values(table: Table, roles: Roles) -> str | None:
    """The one other numeric column; with no header, of several the only one that is not all integers."""
    numeric = [column for column in table.columns if column not in roles.taken and table.is_numeric(column)]
    if table.header is not None and not any(column.startswith("column_") for column in table.columns[1:]):
        numeric = [column for column in numeric if not is_counter(column)]
        if len(numeric) > 1:
            return None
    if len(numeric) == 1 and (table.header is None or len(table.columns) <= len(roles.taken) + 1):
        return numeric[0]
    fractional = []
    for column in numeric[:200]:
        values = table.numbers(column)
        if (values != np.floor(values))[~np.isnan(values)].any():
            fractional.append(column)
        if len(fractional) > 1:
            return None
    return fractional[0] if fractional else None


def with_known_layout(table: Table, options: Options) -> Table:
    """Name the columns of bob's 4- and 5-column files, and of an ASVspoof protocol."""
    columns = table.columns
    if table.header is not None or len(columns) not in _BOB_LAYOUTS or options.label is not None:
        return table
    names = _BOB_LAYOUTS[len(columns)]
    if len(columns) == 5 and set(_head_words(table, columns[4])) <= LIVENESS.positive | LIVENESS.negative:
        return table.renamed(dict(zip(columns, ("subject", "probe", "environment", "attack", "label"), strict=True)))
    claimed, real = (table.frame[columns[names.index(role)]] for role in ("reference_subject", "probe_subject"))
    labelled = label_by_values(table, Roles(score=(columns[-1],)), options)
    if labelled in (claimed.name, real.name) and max(claimed.n_unique(), real.n_unique()) > 2:
        labelled = None
    if labelled is None and table.is_numeric(columns[-1]) and (claimed == real).any() and not options.score:
        return table.renamed(dict(zip(columns, names, strict=True)))
    return table


def unclear(table: Table, role: str) -> InputError:
    if table.header is None:
        return InputError(
            Text(
                "{file} has no header, and it is not clear which column {option} should be. Its first row is "
                "{row:list}. Name the columns, as in --columns reference,probe,label,score, or give --key.",
                file=table.name,
                option=flag(role),
                row=[table.frame[column][0] or "" for column in table.columns[:13]],
            )
        )
    hint = (
        Text(
            "With no label column, give --key, or the subjects: --reference-subject and --probe-subject, or "
            "--subject-pattern."
        )
        if role == "label"
        else Text("For a reference-by-probe matrix, give --matrix.")
    )
    return InputError(
        Text(
            "It is not clear which column of {file} to use: name it with {option}. The columns are {columns:list}. "
            "{hint}",
            file=table.name,
            option=flag(role),
            columns=table.columns,
            hint=hint,
        )
    )


def settle_roles(table: Table, options: Options) -> Roles:
    """Every role that the trials need, or an error that shows the option which settles it."""
    roles = named_roles(table, options)
    if roles.label is None and len(roles.subjects) < 2:
        roles = replace(roles, label=label_by_values(table, roles, options))
        if roles.label is None:
            raise unclear(table, "label")
    if not roles.score and roles.decision is None:
        score = score_by_values(table, roles)
        if score is None:
            raise unclear(table, "score")
        roles = replace(roles, score=(score,))
    if roles.label in roles.score:
        raise InputError(Text("Column {column:q} cannot be both the score and the label.", column=roles.label))
    if roles.time is not None and roles.time in (roles.label, roles.decision, *roles.score):
        raise InputError(
            Text("Column {column:q} is the score or the label, so it cannot be --time.", column=roles.time)
        )
    return roles
