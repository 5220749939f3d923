"""Trying each reading that an error suggests, so that its command ends in a result and not in the next error."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from verdet.io.table import Table
from verdet.messages import InputError, Suggestion, Text
from verdet.messages.calls import Changes


class Tried(NamedTuple):
    auc: float | None
    turning: Changes
    """The options that turn the scores round."""


Attempt = Callable[[Changes], Tried]
"""Reads with these changes, or raises."""
_SURELY_TURNED = 0.4
_MOST_SHOWN, _MOST_TRIED, _MOST_QUESTIONS = 6, 12, 4


def _and(one: Suggestion, other: Suggestion) -> Suggestion:
    meaning = Text("{first} {second}", first=one.meaning, second=other.meaning)
    return Suggestion(meaning, {**one.changes, **other.changes})


def _completed(suggestions: Sequence[Suggestion], attempt: Attempt, depth: int) -> Iterator[tuple[Suggestion, Tried]]:
    for one in suggestions[:_MOST_TRIED]:
        try:
            tried = attempt(one.changes)
        except InputError as error:
            further = [_and(one, other) for other in error.suggestions]
            yield from islice(_completed(further, attempt, depth + 1), 2 if depth < _MOST_QUESTIONS else 0)
            continue
        is_turned = tried.auc is not None and tried.auc < _SURELY_TURNED and tried.turning
        yield (
            _and(one, Suggestion(Text("(The scores then point the other way.)"), tried.turning)) if is_turned else one,
            tried,
        )


def with_tried_suggestions(error: InputError, attempt: Attempt) -> InputError:
    """A reading that meets another question is shown once for each likely answer. One that cannot work is left out."""
    if not error.suggestions:
        return error
    found = list(islice(_completed(error.suggestions, attempt, 1), _MOST_SHOWN))
    # A label that the score never misses was likely made from it.
    found.sort(key=lambda pair: "label" in pair[0].changes and pair[1].auc in (0, 1))
    return InputError(error.problem, error.code, [suggestion for suggestion, _ in found])


def with_garbling(error: InputError, source: object) -> InputError:
    """A header or a label that means nothing may only be in another encoding."""
    for own in source.sources if isinstance(source, Table) else ():
        if own.guess is not None and not own.guess.is_confirmed and error.code in ("unclear-column", "unclear-labels"):
            fix = Text(
                "It was read as {encoding}; if its text looks garbled, give --encoding.", encoding=own.guess.encoding
            )
            return InputError(Text("{problem} {fix}", problem=error.problem, fix=fix), error.code, error.suggestions)
    return error
