"""Which column holds the truth."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from verdet.arrays import Mask
from verdet.io.coding import as_text
from verdet.io.spelling import plain_label, plain_name
from verdet.io.table import Table
from verdet.messages import InputError, Suggestion, Text
from verdet.options import Options
from verdet.trials.roles.cells import Values, is_telling, some_words, spread, usual_pair
from verdet.trials.roles.named import MOST_COLUMNS, Roles, naming, several, usual_column, with_usual_names
from verdet.trials.vocabulary import (
    LABEL_WORDS,
    YES_OR_NO_WORDS,
    plain_labels,
    speaks_of_label,
    speaks_of_prediction,
    speaks_of_quality,
)

# A first word, a parent folder, a top folder and a last word.
_LABEL_PATTERNS = (r"^([a-z]+)_", r"([^/]+)/[^/]+$", r"^([^/]+)/", r"([A-Za-z]+)[-_ ][^/]*$", r"_([A-Za-z]+)\.\w+$")
_SUBJECT_PATTERNS = (r"^([^/]+)/", r"([^/]+)/[^/]+$", r"^(.+)[-_][^-_]+$")
_MOST_CLASSES = 12


class LabelSearch:
    """The columns that could be the label, judged by their headers and their values together."""

    def __init__(self, table: Table, roles: Roles, options: Options) -> None:
        self.table, self.roles = table, roles
        self.positive, self.negative = plain_labels(options.positive), plain_labels(options.negative)
        self.attack = plain_labels(options.attack)
        taken = roles.taken
        self.free = [column for column in table.columns[:MOST_COLUMNS] if column not in taken]
        self._words: dict[str, pl.Series] = {}

    def words(self, column: str) -> pl.Series:
        if column not in self._words:
            self._words[column] = some_words(self.table, column)
        return self._words[column]

    def _classes(self, column: str) -> set[str]:
        return set(self.words(column)) - self.attack

    def _holds_named(self, column: str) -> bool:
        named = self.positive | self.negative
        return bool(named and len(self.words(column)) and named & Values(self.table.frame[column]).seen)

    def fits(self, column: str) -> bool:
        """Whether its values are the ones that the user named, or else a usual pair."""
        if self.positive or self.negative:
            return self._holds_named(column)
        return usual_pair(self._classes(column)) is not None and self._varies(column)

    def _varies(self, column: str) -> bool:
        return self.words(column).n_unique() > 1 or len(Values(self.table.frame[column]).seen) > 1

    def _positives(self, values: Values) -> Mask | None:
        if self.positive or self.negative:
            return values.among(self.positive or values.seen - self.negative - self.attack)
        pair = usual_pair(values.seen - self.attack)
        return None if pair is None else values.among(pair.positive)

    def _agree(self, first: str, second: str) -> bool:
        """Whether both make the same rows positive; for values of unknown meaning, whether they could."""
        one, other = (self._positives(Values(self.table.frame[column])) for column in (first, second))
        if one is not None and other is not None:
            return np.array_equal(one, other)
        pairs = self.table.frame.select(first, second).unique()
        return len(pairs) == pairs[second].n_unique() <= _MOST_CLASSES

    def _the_one(self, rivals: list[str]) -> str:
        if len(rivals := list(dict.fromkeys(rivals))) == 1:
            return rivals[0]
        rivals = sorted(list(filter(self._varies, rivals)) or rivals[:1], key=lambda column: not self.fits(column))
        if not all(self._agree(rivals[0], other) for other in rivals[1:]):
            raise several(self.table, "label", rivals)
        return rivals[0]

    def _by_values(self) -> list[str]:
        """Under a header that we do not know, 0 and 1 could be anything, so there only telling words count."""
        trusting = self.table.header is None or len(self.table.columns) == 2
        named = self.positive | self.negative | self.attack
        found = []
        for column in self.free:
            words = self.words(column)
            if speaks_of_prediction(column) or not len(words):
                continue
            # Half will do, so that a mistyped label ends in an error that names its row.
            mostly_labels = 2 * words.is_in(list(LABEL_WORDS | named)).sum() >= len(words)
            if (mostly_labels and (trusting or is_telling(set(words)))) or (named - YES_OR_NO_WORDS) & set(words):
                found.append(column)
        if len(found) > 1:
            found = [column for column in found if self._varies(column)]
            found = [column for column in found if self.fits(column)] or found
        return [column for column in found if is_telling(self._classes(column))] or found

    def hinted(self) -> list[str]:
        """Those whose header, such as "isFraud - Copy", only hints at a label."""
        return [c for c in self.free if speaks_of_label(c) and not speaks_of_prediction(c) and self.fits(c)]

    def two_valued(self) -> list[str]:
        return [
            column
            for column in self.free
            if 0 < len(self._classes(column)) <= 2 and len(Values(self.table.frame[column]).seen - self.attack) == 2
        ]

    def find(self) -> str | None:
        truths, sure, unsure = with_usual_names(self.table, "label", self.roles.taken)
        if len(truths + sure) == 1 and not unsure:
            return (truths + sure)[0]
        # Beside the truth, a column named label is often the prediction.
        if outranking := [c for c in truths + [c for c in unsure if plain_name(c) == "actual"] if self.fits(c)]:
            return self._the_one(outranking)
        fitting = list(filter(self.fits, unsure))
        if truths or sure:
            return self._the_one(truths + sure + fitting)
        if len(self.roles.subjects) == 2 and not (self.positive or self.negative or self.attack):
            telling = [column for column in fitting if is_telling(self._classes(column))]
            return self._the_one(telling) if telling else None
        if rivals := fitting + self._by_values():
            return self._the_one(rivals + self.hinted())
        return None if self.hinted() else self._last_resort(unsure)

    def _last_resort(self, unsure: list[str]) -> str | None:
        others = [c for c in self.two_valued() if not speaks_of_prediction(c) and not speaks_of_quality(c)]
        graded = [c for c in others if self.fits(c) and self._classes(c).isdisjoint(YES_OR_NO_WORDS)]
        if len(graded + unsure) == 1:
            return (graded + unsure)[0]
        # Some tools save the truth under this name.
        decisions = [column for column in self.free if plain_name(column) == "decision"]
        return decisions[0] if decisions and not any(map(self.fits, others)) and not unsure else None

    def suggestions(self) -> list[Suggestion]:
        """Where ``find`` has no answer: the likely readings, the likeliest first."""
        unsure = with_usual_names(self.table, "label", self.roles.taken)[-1]
        usual = sorted(filter(self.fits, self.two_valued()), key=speaks_of_prediction)
        by_ids = [*self._from_ids()]
        columns = self.hinted() or usual + unsure or ([] if by_ids else self.two_valued())
        truths = [column for column in columns if not speaks_of_prediction(column)]
        return [*by_ids, *(naming("label", column) for column in truths or columns)]

    def _from_ids(self) -> Iterator[Suggestion]:
        if len(sides := self.roles.samples) == 2:
            ids = [as_text(spread(self.table.frame[column])) for column in sides]
            if (ids[0] == ids[1]).any():
                changes = {"reference_subject": sides[0], "probe_subject": sides[1]}
                yield Suggestion(Text("If equal ids are one subject:"), changes)
            for pattern in _SUBJECT_PATTERNS:
                same = ids[0].str.extract(pattern) == ids[1].str.extract(pattern)
                if not same.has_nulls() and same.n_unique() == 2:
                    example = ids[0].str.extract(pattern)[0]
                    meaning = Text("If {id:q} is of the subject {name:q}:", id=ids[0][0], name=example)
                    yield Suggestion(meaning, {"subject_pattern": pattern})
                    break
        elif (column := sample_column(self.table, self.roles)) is not None:
            names = as_text(spread(self.table.frame[column]))
            for pattern in _LABEL_PATTERNS:
                labels = names.str.extract(pattern).unique()
                if (
                    not labels.has_nulls()
                    and 1 < len(labels) <= _MOST_CLASSES
                    and set(map(plain_label, labels)) & LABEL_WORDS
                ):
                    meaning = Text("If the ids hold the labels {values:list}:", values=sorted(labels))
                    yield Suggestion(meaning, {"label_pattern": pattern})
                    break


def sample_column(table: Table, roles: Roles) -> str | None:
    """The column of each row's one sample: by its header, or as the only one of text."""
    if (found := roles.probe or usual_column(table, "sample", roles.taken, "probe")) is not None:
        return found
    texts = [c for c in table.columns[:MOST_COLUMNS] if c not in roles.taken and not table.is_numeric(c)]
    return texts[0] if len(texts) == 1 else None


def find_label(table: Table, roles: Roles, options: Options) -> str | None:
    if roles.label is not None:
        return roles.label
    if options.label_pattern is None:
        return LabelSearch(table, roles, options).find()
    if (column := sample_column(table, roles)) is None:
        raise InputError(
            Text("It is not clear which column of {file} --label-pattern reads. Name it with --label.", file=table.name)
        )
    return column
