"""What a result says, in a form that the terminal, a notebook and the report each lay out their own way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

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


@dataclass(frozen=True)
class Grid:
    title: str | None
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    report_only: bool = False


Block: TypeAlias = Answer | Line | Grid
