"""What a source of blocks provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import polars as pl

from verdet.arrays import Floats, Integers
from verdet.curve import ClassTrials
from verdet.io.sources import Source
from verdet.limits import NeedsMemory, needs_memory
from verdet.options import Options
from verdet.options.values import flag
from verdet.streaming.libraries import HOST, Library
from verdet.trials import Trials
from verdet.trials.identity import recurs
from verdet.trials.remembered import StoredReading
from verdet.trials.review.exclusion import Exclusion
from verdet.uncertainty.clusters import Design


class Bulk(NamedTuple):
    """A whole tile of impostors, of which its block has only those from ``top`` up."""

    levels: Floats
    first: Integers
    """The subject of each row."""
    second: Integers
    top: float


@dataclass(frozen=True)
class Block:
    """Impostor trials at or above some level. No cell is spread over two blocks."""

    levels: Floats
    sides: Callable[[Integers], tuple[Integers, Integers | None]] | None
    """The subjects of these rows."""
    add_by_subject: Callable[[Floats, Floats], None] | None
    """Adds one value for each row to its subjects' sums."""
    cell_sizes: Callable[[Integers, Integers | None], Floats] | None
    bulk: Bulk | None = None

    @staticmethod
    def of_rows(
        levels: Floats,
        first: Integers,
        second: Integers | None,
        cell_sizes: Callable[..., Floats],
        library: Library = HOST,
    ) -> Block:
        def add_by_subject(values: Floats, sums: Floats) -> None:
            library.add_at(sums, first, values)
            if second is not None:
                library.add_at(sums, second, values * (first != second))

        return Block(
            levels, lambda rows: (first[rows], None if second is None else second[rows]), add_by_subject, cell_sizes
        )


class Reader(Protocol):
    """The part of a source that is sent to a worker."""

    library: Library
    """Whose arrays its blocks are."""

    def blocks(
        self, task: Any, distance: bool, floor: float, selections: Sequence[Any], top: float | None = None
    ) -> Iterator[list[Block]]:
        """The task's blocks; each one as every selection sees it. Those below ``top`` may come in bulk."""


class StreamedSource(ABC):
    """Trials too many to hold. ``verdet.read`` returns one, and the studies take it like a ``Trials``."""

    name: str
    sources: tuple[Source, ...]
    left_out: dict[str, int]
    subject_names: pl.Series | None
    reader: Reader
    selection: Any = None
    """Which of its reader's trials belong to this source."""
    given: Options
    """What the user said of these trials."""
    terms = "biometric"
    positive_is_bad: bool | None = None
    is_distance = False
    """Whether the header and the data both say that lower is positive."""
    metric: Literal["cosine", "dot", "euclidean"] | None = None
    distractors: StreamedSource | None = None
    scheduler: Any = None
    tail: float | None = None
    is_curve = False
    has_sample_ids = False
    samples_per_trial = 1
    has_one_owner = False
    passes_are_cheap = False
    uses_threads = True
    has_light_tasks = False
    """Whether a task only says what to do, and carries no trials."""

    @abstractmethod
    def genuine(self) -> ClassTrials:
        """With scores in place of levels. They are held in memory."""

    @abstractmethod
    def impostors(self) -> tuple[int, int]:
        """How many there are, and how many of them failed."""

    @abstractmethod
    def design(self) -> tuple[Design, Floats]:
        """The impostors' cells, and each subject's failed trials."""

    @abstractmethod
    def pilot(self) -> Floats:
        """A random sample of the impostor scores."""

    @abstractmethod
    def tasks(self) -> list[Any]: ...

    @abstractmethod
    def column(self, wanted: str, keyword: str) -> str: ...

    @abstractmethod
    def split(self, columns: Sequence[str]) -> dict[str, StreamedSource]: ...

    @abstractmethod
    def digest(self) -> str: ...

    @abstractmethod
    def described(self) -> dict[str, Any]: ...

    @abstractmethod
    def reading(self) -> StoredReading: ...

    @abstractmethod
    def in_memory(self, need: NeedsMemory) -> Trials:
        """The same trials, all at once; an error if they do not fit."""

    @property
    def lacks_an_extra(self) -> bool:
        """Whether PyTorch would have made it faster."""
        return False

    @property
    def options(self) -> Options:
        return self.given

    @property
    def deciding(self) -> Options:
        return self.given.replace(distance=True) if self.is_distance else self.given

    def add_source(self, source: Source) -> None:
        self.sources = (*self.sources, source)

    def shrink_blocks(self) -> bool:
        """Whether they could be made smaller."""
        return False

    def sample_ids(self) -> list[pl.Series]:
        """Where they are all at hand."""
        return []

    def without(self, exclusion: Exclusion) -> StreamedSource:
        raise needs_memory(flag("exclude"))

    def has_the_pairs_of(self, other: StreamedSource) -> bool:
        """Whether both have the same trials, in the same order."""
        return False

    def ids_recur(self) -> bool:
        """Whether a subject is in two trials of a class."""
        if self.subject_names is None:
            return False
        genuine = self.genuine()
        assert genuine.first is not None
        return recurs(genuine.first, genuine.second) or bool(self.design()[0].subject_sizes.max(initial=0) > 1)

    def __repr__(self) -> str:
        return f"<Trials in blocks: {len(self.genuine().levels):,} genuine, {self.impostors()[0]:,} impostor>"
