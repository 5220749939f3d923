"""What a result says, in a form that the terminal, a notebook and the report each lay out their own way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

from verdet.messages import Wording

Mark: TypeAlias = Literal["best", "tied"]
SIGNS = {"best": " *", "tied": " ~"}


class Numeral(str):
    """A number as it is shown, which keeps its value for a spreadsheet."""

    value: float | None
    is_rate: bool
    beside: dict[str, Numeral]
    """Other numbers of its cell, such as the ends of its interval, by their headings."""
    mark: Mark | None
    note: str | None
    """For a gap: why there is no value."""

    def __new__(cls, text: str, value: float | None, *, is_rate: bool = False) -> Self:
        self = super().__new__(cls, text)
        self.value, self.is_rate, self.beside, self.mark, self.note = value, is_rate, {}, None, None
        return self

    @property
    def bare(self) -> str:
        """Without the sign of its mark."""
        return self.removesuffix(SIGNS[self.mark]) if self.mark else str(self)

    def marked(self, mark: Mark) -> Numeral:
        other = Numeral(self + SIGNS[mark], self.value, is_rate=self.is_rate)
        other.beside, other.mark = self.beside, mark
        return other


class Id(str):
    """A person's or a sample's id, which a report shows only if it is asked to."""

    __slots__ = ()


class SampleId(Id):
    """It may name a file to look at."""

    __slots__ = ()


Cell: TypeAlias = str | tuple[str, str]
"""A text, or a text with a quieter one below it."""


@dataclass(frozen=True)
class Answer:
    """The result in a sentence."""

    text: str
    tone: Literal["plain", "good", "bad", "unsure"] = "plain"


@dataclass(frozen=True)
class Line:
    text: str
    quiet: bool = False


class Rows(Sequence[Sequence[Cell]]):
    """Worded only when they are read, since of thousands of groups few are shown."""

    def __init__(self, row: Callable[..., Sequence[Cell]], *columns: Sequence[Any]) -> None:
        self._row, self._columns, self._wording = row, columns, Wording.current()

    def __len__(self) -> int:
        return len(self._columns[0])

    def __getitem__(self, at: Any) -> Any:
        with self._wording.applied():
            wanted = [column[at] for column in self._columns]
            return list(map(self._row, *wanted)) if isinstance(at, slice) else self._row(*wanted)


@dataclass(frozen=True)
class Grid:
    title: str | None
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    report_only: bool = False
    notes: Sequence[str] = ()
    """What its marks mean, and why it has gaps. They go wherever it goes."""
    is_answer: bool = False
    """Whether a report opens with it."""
    footer: str | None = None
    """What must go with it when it is exported."""


Block: TypeAlias = Answer | Line | Grid
