"""Which trials are genuine, which are impostors, and which are attacks."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from verdet.arrays import Integers, Mask
from verdet.io.coding import encode
from verdet.io.spelling import MISSING_WORDS, plain_label
from verdet.io.table import Table
from verdet.keywords.kinds import Terms
from verdet.messages import InputError, Suggestion, Text
from verdet.options import Options
from verdet.trials.roles import Roles
from verdet.trials.roles.cells import MOST_VALUES, Values, usual_pair
from verdet.trials.samples import by_pattern
from verdet.trials.vocabulary import (
    BAD,
    GOOD,
    GRADES,
    LABEL_PAIRS,
    LIVENESS,
    VERIFICATION,
    YES_OR_NO,
    YES_OR_NO_WORDS,
    LabelPair,
    names_the_other_class,
    plain_labels,
    rises_with_the_bad,
    speaks_of_credit,
    speaks_of_detection,
    yes_is_bad,
)

IMPOSTOR, GENUINE, ATTACK = 0, 1, 2
_NO_ATTACK = {*MISSING_WORDS, *LIVENESS.positive, "real", "0", "无", "a00", "target", "nontarget", "正常", "normal"}
_NO = frozenset[str]().union(*(pair.negative for pair in YES_OR_NO))
_MOST_OTHERS = 1_000_000
_FEW_CLASSES = 4


@dataclass(frozen=True)
class Labels:
    kinds: Integers
    positive: list[str] = field(default_factory=list)
    negative: list[str] = field(default_factory=list)
    mistyped: InputError | None = None
    """With ``--others``, where no named value is among several. Only a part of the data may lack them."""


def usual_positive(seen: Set[str], *headers: str) -> set[str] | None:
    """``headers`` are the label's, and then those of the scores."""
    if (pair := usual_pair(seen)) is None:
        return None if seen else set()
    # Outlier detectors write -1 for an anomaly, and is_impostor has 1 for an impostor.
    doubtful = names_the_other_class(headers[0]) or ("-1" in seen and speaks_of_detection(*headers))
    return None if doubtful and seen <= YES_OR_NO_WORDS else set(seen & pair.positive)


def positive_is_bad(roles: Roles, labels: Labels) -> bool | None:
    """Whether the positive class is the one to keep out; ``None`` if no word says."""
    ours, theirs = plain_labels(labels.positive), plain_labels(labels.negative)
    good = GOOD | VERIFICATION.positive
    if ours & (BAD | good):
        return not ours & good
    if theirs & (BAD | GOOD) and not ours & VERIFICATION.negative:
        return not theirs & BAD
    is_yes = not ours & _NO if ours else bool(theirs & _NO)
    if "-1" in ours | theirs:  # Outlier detectors write -1 for an anomaly.
        return "-1" in ours if speaks_of_detection(roles.label or "", *roles.score) else None
    if (is_bad := yes_is_bad(roles.label or "")) is not None:
        return is_bad == is_yes
    return (is_yes and any(map(rises_with_the_bad, roles.score))) or None


def terms_of(roles: Roles, labels: Labels) -> Terms:
    """Whichever class is positive, loans, parts and messages are no comparisons."""
    words = [*labels.positive, *labels.negative]
    is_detection = speaks_of_detection(*words, roles.label or "", *roles.score) or plain_labels(words) & GRADES.words
    is_credit = any(map(speaks_of_credit, roles.score))
    return "detection" if is_detection or is_credit or positive_is_bad(roles, labels) else "biometric"


def label_cells(table: Table, column: str, options: Options) -> pl.Series:
    pattern = options.label_pattern
    return table.frame[column] if pattern is None else by_pattern(table, [column], pattern, "label_pattern")[0]


def _as_positive(value: str) -> Suggestion:
    return Suggestion(Text("If {value:q} is the class of interest:", value=value), {"positive": (value,)})


def _against_the_rest(side: str, values: list[str]) -> Suggestion:
    if side == "positive":
        return Suggestion(
            Text("For {values:list} against all others:", values=values), {side: tuple(values), "others": "negative"}
        )
    return Suggestion(
        Text("For all others against {values:list}:", values=values), {side: tuple(values), "others": "positive"}
    )


def _nearest_pair(seen: Set[str]) -> LabelPair:
    return max(LABEL_PAIRS, key=lambda pair: bool(seen & pair.positive) + bool(seen & pair.negative))


def _readings_of_many(values: Values, seen: Set[str], options: Options) -> list[Suggestion]:
    """Each keeps every row."""
    positive, negative = plain_labels(options.positive), plain_labels(options.negative)
    if not (positive or negative):
        pair = _nearest_pair(seen)
        positive, negative = set(seen & pair.positive), set(seen & pair.negative)
        if "-1" in seen and len(seen) > 3:
            return [_against_the_rest(side, values.spelled({"-1"})) for side in ("negative", "positive")]
        positive = positive or set(seen & {"real"})
        if positive | negative <= YES_OR_NO_WORDS and not (positive and negative and len(seen) <= _FEW_CLASSES):
            return [_against_the_rest("positive", [value]) for value in values.spelled(seen)[:_FEW_CLASSES]]
    named = {"positive": values.spelled(positive), "negative": values.spelled(negative)}
    readings = [_against_the_rest(side, own) for side, own in named.items() if own]
    if positive and negative and len(rest := values.spelled(seen - positive - negative)) <= _FEW_CLASSES:
        attacks = {"attack": (*options.attack, *rest)}
        readings.insert(0, Suggestion(Text("If {values:list} marks attacks:", values=rest), attacks))
    return readings


def _assign(table: Table, roles: Roles, values: Values, seen: set[str], options: Options) -> set[str]:
    """The label values that are genuine."""
    column, positive, negative = roles.label or "", plain_labels(options.positive), plain_labels(options.negative)
    rest = seen - positive - negative
    if positive & negative:
        raise InputError(
            Text("{values:list} cannot be both --positive and --negative.", values=sorted(positive & negative))
        )
    if options.others is not None:
        if not (negative if options.others == "positive" else positive):
            raise InputError(Text("--others needs the values of the opposite class, from --positive or --negative."))
        return positive & seen | (rest if options.others == "positive" else set())
    if not rest:
        return positive & seen
    if len(seen) == 2 and len(rest) == 1 and not (positive and negative):
        return positive & seen or rest
    usual = usual_positive(seen | positive | negative, column, *roles.score)
    if usual is not None and not (positive or negative):
        return usual
    if usual is not None and positive <= usual and not negative & usual:
        return usual & seen
    shown = values.spelled(seen)
    if len(seen) <= 2:
        problem = Text(
            "Column {column:q} of {file} holds {values:list}. Say which of them is the class of interest, which a "
            "high score should point to, with --positive.",
            column=column,
            file=table.file_of(column),
            values=shown,
        )
        raise InputError(problem, "unclear-labels", list(map(_as_positive, shown)))
    if 2 * sum(bool(re.fullmatch(r"-?\d*\.\d+(e-?\d+)?", word)) for word in seen) > len(seen):
        problem = Text(
            "Column {column:q} of {file} holds {values:list}, which look like scores and not like labels. Are the "
            "two swapped?",
            column=column,
            file=table.file_of(column),
            values=shown,
        )
        raise InputError(problem)
    rarest = min(sorted(rest), key=lambda word: int(values.among({word}).sum()))
    problem = Text(
        "the label {odd:q} makes more than two: {values:list}. If it is mistyped, mend it. Else assign each with "
        "--positive, --negative or --attack, or all the rest with --others.",
        odd=values.spelled({rarest})[0],
        values=shown,
    )
    is_a_slip = values.among(rest - _nearest_pair(seen).words).sum() == 1
    readings = [] if is_a_slip or not values.are_all else _readings_of_many(values, seen, options)
    raise table.error(int(values.among({rarest}).argmax()), column, problem, "unclear-labels", readings)


def _typed_attacks(table: Table, column: str, options: Options) -> Mask:
    [codes], names = encode(table.frame[column])
    no_attack = _NO_ATTACK | (plain_labels(options.positive) - YES_OR_NO_WORDS - BAD)
    return np.array([plain_label(name) not in no_attack for name in names] + [False])[codes]


def _refuse_positive_attacks(table: Table, roles: Roles, values: Values, typed: Mask, options: Options) -> None:
    """Liveness data often has 1 for an attack."""
    pair = usual_pair(values.seen)
    if pair is None or options.positive or options.negative or options.attack or not typed.any():
        return
    if np.array_equal(values.among(pair.positive), typed) and not typed.all():
        attack, live = (tuple(values.spelled(words)) for words in (pair.positive, pair.negative))
        problem = Text(
            "In {file}, the rows with the label {values:list} are those with an attack type in {column:q}. That "
            "would leave no {genuine} trial. Say which class is of interest, with --positive.",
            file=table.name,
            values=attack,
            column=roles.attack_type,
        )
        suggestions = [
            Suggestion(
                Text("For live samples against each type of attack:"),
                {"positive": live, "attack_type": roles.attack_type},
            ),
            Suggestion(Text("For attacks as the class to detect:"), {"positive": attack, "attack_type": None}),
        ]
        raise InputError(problem, "unclear-labels", suggestions)


def _hidden_attacks(table: Table, column: str, typed: Mask, options: Options) -> InputError:
    problem = Text(
        "{value:q} marks an attack, and {n:n} such rows would pass for ordinary trials. Count them apart with "
        "--attack-type.",
        value=table.text(column)[int(typed.argmax())],
        n=typed.sum(),
    )
    suggestions = [
        Suggestion(Text("To count them apart:"), {"attack_type": column}),
        Suggestion(Text("If they are ordinary trials:"), {"ignore": (*options.ignore, column)}),
    ]
    return table.error(int(typed.argmax()), column, problem, None, suggestions)


def _listed(values: Values, words: Set[str], named: Sequence[object], options: Options) -> list[str]:
    """The values of one class. With --others, one that was named counts though it is absent here."""
    if options.others is None:
        return values.spelled(words)
    return sorted(set(map(str, named))) or values.spelled(words)[:MOST_VALUES]


def _mistyped(table: Table, column: str, values: Values, options: Options) -> InputError | None:
    named = options.negative if options.others == "positive" else options.positive
    if options.others is None or len(values.seen) < 2 or plain_labels(named) & values.seen:
        return None
    return InputError(
        Text(
            "Column {column:q} of {file} has no label {named:list}, so all rows would be of one class. It holds "
            "{values:list}.",
            column=column,
            file=table.file_of(column),
            named=named,
            values=values.spelled(values.seen),
        )
    )


def read_labels(table: Table, roles: Roles, options: Options, same_subject: Mask | None) -> Labels:
    typed = _typed_attacks(table, roles.attack_type, options) if roles.attack_type else np.zeros(0, bool)
    attacks = typed if options.attack_type is not None and not options.attack else None
    is_one_class = False
    if roles.label is None:
        if options.positive or options.negative or options.attack or options.others:
            raise InputError(Text("--positive, --negative and --attack need a label column. Name it with --label."))
        labels = Labels(np.zeros(len(table), np.int8) if same_subject is None else same_subject.astype(np.int8))
    else:
        values = Values(label_cells(table, roles.label, options), _MOST_OTHERS if options.others else MOST_VALUES)
        if options.others and not values.are_all:
            raise InputError(Text("Column {column:q} has too many values to be the label.", column=roles.label))
        blanks = {""} | (
            set(MISSING_WORDS) - plain_labels((*options.positive, *options.negative)) if options.others else set()
        )
        if blanks.intersection(values.words):
            blank = values.among(blanks) & (True if attacks is None else ~attacks)
            if blank.any():
                raise table.error(
                    int(blank.argmax()), roles.label, Text("the label is blank. Fill it in or remove the row.")
                )
        _refuse_positive_attacks(table, roles, values, typed, options)
        seen = set(values.words) - plain_labels(options.attack) - blanks
        if attacks is not None and len(values.words) <= MOST_VALUES:
            seen = {word for word in seen if (values.among({word}) & ~attacks).any()}
        positive = _assign(table, roles, values, seen, options)
        table.confirm_encoding(values.spelled(plain_labels((*options.positive, *options.negative, *options.attack))))
        labels = Labels(
            values.among(positive).view(np.int8),
            _listed(values, positive, options.positive, options),
            _listed(values, seen - positive, options.negative, options),
            _mistyped(table, roles.label, values, options),
        )
        is_one_class = bool(seen - positive) and seen - positive <= LIVENESS.negative | plain_labels(options.negative)
        if options.positive and typed.any():
            is_one_class = is_one_class or any(
                np.array_equal(typed, labels.kinds == kind) for kind in (GENUINE, IMPOSTOR)
            )
        if options.attack:
            attacks = values.among(plain_labels(options.attack))
    if attacks is not None:
        labels.kinds[attacks] = ATTACK
    elif roles.attack_type is not None and typed.any() and not is_one_class:
        raise _hidden_attacks(table, roles.attack_type, typed, options)
    return labels
