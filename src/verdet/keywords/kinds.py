"""The kinds of value that an option takes, and how a declaration is read.

A declaration is ``name: Annotated[Type, "help", ...]``, where the marks after the help are those below.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    Protocol,
    SupportsFloat,
    SupportsIndex,
    TypeAlias,
    get_args,
    get_origin,
)

KindName = Literal[
    "text",
    "column",
    "flag",
    "choice",
    "rate",
    "share",
    "limit",
    "number",
    "whole",
    "shares",
    "pairs",
    "costs",
    "file",
    "files",
    "vectors",
    "amount",
    "edges",
]


class Kind(NamedTuple):
    """How a value is checked, and whether several may be given."""

    name: KindName
    repeats: bool = False


class Default(NamedTuple):
    value: Any


class Between(NamedTuple):
    """The range of a whole number."""

    least: int
    most: int = 2**62


class Needs(NamedTuple):
    """The option does nothing without this other one, or else that one, and is then refused."""

    keyword: str
    alternative: str | None = None


REQUIRED = object()
"""The command needs the option, though Python does not."""


class Array(Protocol):
    """A NumPy array, a series or a tensor."""

    def __array__(self) -> Any: ...


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


class ReadTrials(Protocol):
    """What ``verdet.read`` gives."""

    def described(self) -> dict[str, Any]: ...


class CurveLike(Protocol):
    def at_far(self, far: float) -> Any: ...


class ResultLike(Protocol):
    def to_json(self) -> str: ...


class PolicyLike(Protocol):
    def stream(self) -> Any: ...


FilePath: TypeAlias = str | os.PathLike[str]
TableLike: TypeAlias = FilePath | Frame | Mapping[Any, Any]
ArrayLike: TypeAlias = Sequence[Any] | Array
TrialsLike: TypeAlias = TableLike | ReadTrials | CurveLike | Sequence[TableLike | ReadTrials]
RateLike: TypeAlias = float | str
"""Such as ``0.001``, ``"0.1%"`` or ``"1/1000"``."""
Language: TypeAlias = Literal["en", "zh"]
Terms: TypeAlias = Literal["biometric", "detection", "inspection"]
Ties: TypeAlias = Literal["accept", "reject"]
Missing: TypeAlias = Literal["reject", "drop"]
EerMethod: TypeAlias = Literal["interpolated", "nearest", "fvc", "hull"]
PointMethod: TypeAlias = Literal["exact", "nearest"]
Period: TypeAlias = Literal["day", "week", "month"]
PlotFormat: TypeAlias = Literal["png", "svg", "pdf"]

Flag = Annotated[bool, Kind("flag")]
Word = Annotated[str | None, Kind("text")]
Words = Annotated[str | Sequence[str] | None, Kind("text", repeats=True)]
Names = Annotated[str | Sequence[str] | None, Kind("text")]
Column = Annotated[str | int | None, Kind("text")]
Columns = Annotated[str | int | Sequence[str | int] | None, Kind("text", repeats=True)]
ColumnOrCells = Annotated[FilePath | int | ArrayLike | None, Kind("column")]
ColumnsOrCells = Annotated[FilePath | int | ArrayLike | Mapping[str, ArrayLike] | None, Kind("column", repeats=True)]
Values = Annotated[str | float | Sequence[str | float] | None, Kind("text", repeats=True)]
Rates = Annotated[RateLike | Sequence[RateLike] | Array | None, Kind("rate", repeats=True)]
Rate = Annotated[RateLike | None, Kind("rate")]
Share = Annotated[RateLike | None, Kind("share")]
Limit = Annotated[RateLike | None, Kind("limit")]
Number = Annotated[SupportsFloat | None, Kind("number")]
Numbers = Annotated[float | Sequence[float] | Array | None, Kind("number", repeats=True)]
Whole = Annotated[SupportsIndex | None, Kind("whole")]
Wholes = Annotated[int | Sequence[int] | None, Kind("whole", repeats=True)]
Shares = Annotated[str | Mapping[Any, RateLike] | None, Kind("shares")]
Notes = Annotated[str | Sequence[str] | Mapping[str, object] | None, Kind("pairs", repeats=True)]
Cost = Annotated[RateLike | Sequence[RateLike] | None, Kind("costs")]
Costs = Annotated[RateLike | Sequence[RateLike | Sequence[RateLike]] | None, Kind("costs", repeats=True)]
Amount = Annotated[str | float | None, Kind("amount")]
Edges = Annotated[str | Sequence[float] | Array | None, Kind("edges")]
Triple = Annotated[str | Sequence[RateLike] | None, Kind("text")]
Output = Annotated[FilePath | None, Kind("file")]
Table = Annotated[TableLike | None, Kind("file")]
Scores = Annotated[TableLike | ArrayLike | None, Kind("file")]
Matrix = Annotated[TableLike | ArrayLike | None, Kind("vectors")]
Matrices = Annotated[TableLike | ArrayLike | None, Kind("vectors", repeats=True)]
DataSet = Annotated[TrialsLike | Array | None, Kind("files")]
Policy = Annotated[FilePath | PolicyLike | ResultLike | None, Kind("file")]


class Option(NamedTuple):
    """One declaration, read."""

    keyword: str
    hint: Any
    kind: Kind
    help: str
    default: Any
    choices: tuple[str, ...]
    between: Between
    needs: tuple[str, ...]
    is_required: bool

    @property
    def flag(self) -> str:
        return "--" + self.keyword.replace("_", "-")


def _read(keyword: str, annotation: Any) -> Option:
    hint, *marks = get_args(annotation)
    by_type = {type(mark): mark for mark in marks}
    choices = tuple(choice for part in get_args(hint) if get_origin(part) is Literal for choice in get_args(part))
    kind = by_type.get(Kind, Kind("choice"))
    usual = () if kind.repeats else False if kind.name == "flag" else None
    return Option(
        keyword,
        hint,
        kind,
        by_type[str],
        by_type.get(Default, Default(usual)).value,
        choices,
        by_type.get(Between, Between(1)),
        tuple(filter(None, by_type.get(Needs, ()))),
        REQUIRED in marks,
    )


@cache
def declared(group: Any) -> dict[str, Option]:
    """The options of a typed dictionary, by keyword."""
    return {keyword: _read(keyword, annotation) for keyword, annotation in group.__annotations__.items()}
