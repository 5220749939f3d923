"""The roles that options name, and those of ids, which their headers alone settle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from verdet.io.spelling import plain_name, words_of
from verdet.io.table import Table
from verdet.messages import InputError, Suggestion, Text
from verdet.options import Options
from verdet.options.values import flag
from verdet.trials.vocabulary import PAIRED_IDS, PAIRED_SAMPLES, PAIRED_SUBJECTS, ROLE_NAMES, SIDE_MARKS

ID_ROLES = ("reference", "probe", "reference_subject", "probe_subject", "subject")
MOST_COLUMNS = 200
"""Beyond these, a column is found only by its header."""
_OTHER_ROLES = ("label", "attack_type", "weight", "count", "decision", "time", "score_of")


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
    score_of: str | None = None
    ignored: tuple[str, ...] = ()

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
        return {*self.score, *self.ignored, *(value for value in vars(self).values() if isinstance(value, str))}


def naming(keyword: str, column: str) -> Suggestion:
    return Suggestion(Text("With {column:q} as {option}:", column=column, option=flag(keyword)), {keyword: column})


def several(table: Table, keyword: str, columns: list[str]) -> InputError:
    problem = Text(
        "{file} has several columns that {option} could mean: {columns:list}. Name one with it.",
        file=table.name,
        option=flag(keyword),
        columns=columns,
    )
    return InputError(problem, "unclear-column", [naming(keyword, column) for column in columns])


def with_usual_names(table: Table, role: str, taken: set[str]) -> list[list[str]]:
    """The free columns that have a usual name for this role, by tier."""
    names = {column: plain_name(column) for column in table.columns if column not in taken}
    return [[column for column, name in names.items() if name in tier] for tier in ROLE_NAMES[role]]


def usual_column(table: Table, role: str, taken: set[str], keyword: str | None = None) -> str | None:
    """The one column with a usual name for this role."""
    found = next(filter(None, with_usual_names(table, role, taken)), [])
    if len(found) > 1:
        raise several(table, keyword or role, found)
    return found[0] if found else None


def _pairs_of_headers(columns: list[str]) -> Iterator[tuple[str, str, str]]:
    """The stem and the two columns of each pair, such as spk1 and spk2, or person_a and person_b."""
    by_words = {tuple(words_of(column)): column for column in columns}
    for words, column in by_words.items():
        for place, word in enumerate(words):
            before, after = words[:place], words[place + 1 :]
            for first, second in SIDE_MARKS:
                if word == first and (other := by_words.get((*before, second, *after))):
                    yield "".join(before + after), column, other


def _with_paired_sides(table: Table, roles: Roles) -> Roles:
    taken = roles.taken
    pairs = list(_pairs_of_headers([column for column in table.columns[:MOST_COLUMNS] if column not in taken]))
    # Plain ids are the samples, unless other columns are.
    for stems, suffix in (
        (PAIRED_SUBJECTS, "_subject"),
        (PAIRED_SAMPLES, ""),
        (PAIRED_IDS, ""),
        (PAIRED_IDS, "_subject"),
    ):
        found = [columns for stem, *columns in pairs if stem in stems and roles.taken.isdisjoint(columns)]
        sides = [f"reference{suffix}", f"probe{suffix}"]
        if len(found) == 1 and not any(getattr(roles, side) for side in sides) and not (suffix and roles.subject):
            roles = replace(roles, **dict(zip(sides, found[0], strict=True)))  # type: ignore[arg-type]
    return roles


def named_roles(table: Table, options: Options) -> Roles:
    """The roles that the options give, with the ids and attack types that have usual headers."""
    given = {
        role: table.find(getattr(options, role), role)
        for role in (*ID_ROLES, *_OTHER_ROLES)
        if getattr(options, role) is not None
    }
    scores = tuple(table.find(column, "score") for column in options.score)
    ignored = tuple(filter(None, map(table.match, options.ignore)))
    if both := sorted({*scores, *given.values()} & set(ignored)):
        raise InputError(Text("Column {column:q} is given a role, and to --ignore too.", column=both[0]))
    roles = Roles(score=scores, ignored=ignored, **given)
    for role in (*ID_ROLES[:4], "attack_type"):
        if getattr(roles, role) is None and not ("subject" in given and role.endswith("_subject")):
            roles = replace(roles, **{role: usual_column(table, role, roles.taken)})  # type: ignore[arg-type]
    roles = _with_paired_sides(table, roles)
    if not given.keys() & ID_ROLES[2:] and len(roles.subjects) < 2:
        roles = replace(roles, subject=usual_column(table, "subject", roles.taken))
    return roles
