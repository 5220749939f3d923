"""Which trials are genuine, which are impostors, and which are attacks."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, Mask
from verdet.io.coding import as_text, encode
from verdet.io.spelling import MISSING_WORDS, plain_label, plain_name
from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.trials.roles import Roles
from verdet.trials.vocabulary import DECISIONS, LABEL_PAIRS, LIVENESS, names_the_other_class, speaks_of_detection

IMPOSTOR, GENUINE, ATTACK = 0, 1, 2
_MOST_VALUES = 200
_NO_ATTACK = {*MISSING_WORDS, *LIVENESS.positive, "real", "0", "无"}


@dataclass(frozen=True)
class Labels:
    kinds: Integers
    positive: list[str] = field(default_factory=list)
    negative: list[str] = field(default_factory=list)


class _Values:
    """The few distinct values of a column, each with its plain spelling."""

    def __init__(self, table: Table, column: str) -> None:
        self.cells = table.frame[column]
        if self.cells.dtype.is_nested() or self.cells.dtype == pl.Object:
            self.cells = as_text(self.cells)
        head = self.cells.head(10_000).unique()
        # The first rows nearly always show every value, which two comparisons can confirm.
        complete = len(head) <= 2 and sum(self.cells.eq_missing(value).sum() for value in head) == len(self.cells)
        self.raw = head if complete or len(head) > _MOST_VALUES else self.cells.unique()
        self.shown = [(text or "").strip() for text in as_text(self.raw.head(_MOST_VALUES + 1))]
        self.words = [plain_label(text) for text in self.shown]

    def among(self, words: set[str] | frozenset[str]) -> Mask:
        wanted = [value for value, word in zip(self.raw, self.words, strict=False) if word in words]
        if len(wanted) == 1:
            return self.cells.eq_missing(wanted[0]).to_numpy(writable=True)
        return self.cells.is_in(pl.Series(wanted, dtype=self.cells.dtype).implode(), nulls_equal=True).to_numpy(
            writable=True
        )

    def spelled(self, words: set[str]) -> list[str]:
        return sorted({text for text, word in zip(self.shown, self.words, strict=True) if word in words})


def _words(values: tuple[str, ...]) -> set[str]:
    return {plain_label(str(value)) for value in values}


def usual_positive(seen: set[str], column: str) -> set[str] | None:
    for pair in LABEL_PAIRS:
        if seen <= pair.positive | pair.negative:
            # Outlier detectors write -1 for an anomaly, and is_impostor has 1 for an impostor.
            doubtful = names_the_other_class(column) or ("-1" in seen and speaks_of_detection(column))
            return None if doubtful and not pair.telling else seen & pair.positive
    return None


def _assign(table: Table, column: str, values: _Values, seen: set[str], options: Options) -> set[str]:
    """The label values that are genuine."""
    positive, negative = _words(options.positive), _words(options.negative)
    rest = seen - positive - negative
    if positive & negative:
        raise InputError(
            Text("{values:list} cannot be both --positive and --negative.", values=sorted(positive & negative))
        )
    if not rest:
        return positive & seen
    if len(seen) == 2 and len(rest) == 1 and not (positive and negative):
        return positive & seen or rest
    usual = usual_positive(seen | positive | negative, column)
    if usual is not None and not (positive or negative):
        return usual
    if usual is not None and positive <= usual and not negative & usual:
        return usual & seen
    shown = values.spelled(seen)
    if len(seen) <= 2:
        raise InputError(
            Text(
                "Column {column:q} of {file} holds {values:list}. Say which of them is the class of interest, which a "
                "high score should point to, as in --positive {example:q}.",
                column=column,
                file=table.file_of(column),
                values=shown,
                example=shown[0],
            )
        )
    rarest = min(sorted(rest), key=lambda word: int(values.among({word}).sum()))
    raise table.error(
        int(values.among({rarest}).argmax()),
        column,
        Text(
            "the label {odd:q} makes more than two: {values:list}. Assign each with --positive, --negative or "
            "--attack, or leave rows out with --where {filter:q}.",
            odd=values.spelled({rarest})[0],
            values=shown,
            filter=f"{column}!={values.spelled({rarest})[0]}",
        ),
    )


def _typed_attacks(table: Table, column: str) -> Mask:
    [codes], names = encode(table.frame[column])
    return np.array([plain_label(name) not in _NO_ATTACK for name in names] + [False])[codes]


def read_labels(table: Table, roles: Roles, options: Options, same_subject: Mask | None) -> Labels:
    typed = _typed_attacks(table, roles.attack_type) if roles.attack_type else np.zeros(0, bool)
    attacks = typed if options.attack_type is not None and not options.attack else None
    liveness = False
    if roles.label is None:
        assert same_subject is not None
        if options.positive or options.negative or options.attack:
            raise InputError(Text("--positive, --negative and --attack need a label column. Name it with --label."))
        labels = Labels(same_subject.astype(np.int8))
    else:
        values = _Values(table, roles.label)
        if "" in values.words:
            blank = int(values.among({""}).argmax())
            if attacks is None or (values.among({""}) & ~attacks).any():
                raise table.error(blank, roles.label, Text("the label is blank. Fill it in or remove the row."))
        seen = set(values.words) - _words(options.attack) - {""}
        if attacks is not None and len(values.words) <= _MOST_VALUES:
            seen = {word for word in seen if (values.among({word}) & ~attacks).any()}
        positive = _assign(table, roles.label, values, seen, options)
        liveness = bool(seen - positive) and seen - positive <= LIVENESS.negative | _words(options.negative)
        labels = Labels(values.among(positive).view(np.int8), values.spelled(positive), values.spelled(seen - positive))
        if options.attack:
            attacks = values.among(_words(options.attack))
    if attacks is not None:
        labels.kinds[attacks] = ATTACK
    elif typed.any() and not liveness:
        assert roles.attack_type is not None
        raise table.error(
            int(typed.argmax()),
            roles.attack_type,
            Text(
                "{value:q} marks an attack, and {n:n} such rows would pass for ordinary trials. Count them apart with "
                "--attack-type {column:q}, or leave them out with --where {filter:q}.",
                value=table.text(roles.attack_type)[int(typed.argmax())],
                n=typed.sum(),
                column=roles.attack_type,
                filter=f"{roles.attack_type}={table.text(roles.attack_type)[int(typed.argmin())] or ''}",
            ),
        )
    return labels


def read_decisions(table: Table, column: str, positive: list[str]) -> Floats:
    """A log's decisions as scores: 1 for accept, 0 for reject, NaN for none."""
    values = _Values(table, column)
    seen = set(values.words) - set(MISSING_WORDS)
    own = {plain_label(value) for value in positive}
    if seen <= DECISIONS.positive | DECISIONS.negative:
        accepted: set[str] | None = seen & DECISIONS.positive
    else:
        accepted = seen & own if len(seen) == 2 and seen & own else usual_positive(seen, plain_name(column))
    if accepted is None:
        raise InputError(
            Text(
                "Column {column:q} of {file} holds {values:list}. A decision is accept/reject, 1/0 or true/false.",
                column=column,
                file=table.file_of(column),
                values=values.spelled(seen),
            )
        )
    return np.where(values.among(seen), values.among(accepted), np.nan)
