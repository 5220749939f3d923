"""Options that say how files become trials."""

from dataclasses import dataclass
from typing import Literal

from verdet.messages import InputError, Text
from verdet.options.values import FileName, Options, check_integer, parse_rate


@dataclass(frozen=True, kw_only=True)
class Sampled(Options):
    """What a table of samples needs too."""

    where: tuple[str, ...] = ()
    """Keep rows where COL=VALUE (or !=, <, <=, >, >=)."""
    subject: str | None = None
    """Column of the row's one owner."""
    subject_pattern: str | None = None
    """Regex whose first group is a sample id's subject."""
    columns: str | None = None
    """Names A,B,... for a file with no header."""
    encoding: str | None = None
    """Text encoding, if it is misjudged."""
    separator: str | None = None
    """Field separator: a character, tab or space."""
    sheet: str | None = None
    """Sheet of a workbook; or name any as FILE#SHEET."""


@dataclass(frozen=True, kw_only=True)
class Reading(Sampled):
    score: tuple[str, ...] = ()
    """Score column, by header or position from 1."""
    label: str | None = None
    """Label column. With none, equal subjects are genuine."""
    positive: tuple[str, ...] = ()
    """Label value of the class of interest."""
    negative: tuple[str, ...] = ()
    """Label value of the other class."""
    missing: Literal["reject", "drop"] | None = None
    """reject|drop: what a trial with no score means."""
    missing_value: tuple[str, ...] = ()
    """A marker, such as -1, that stands for no score."""
    reference: str | None = None
    """Column of the reference sample's id."""
    probe: str | None = None
    """Column of the probe sample's id."""
    reference_subject: str | None = None
    """Column of the reference's subject."""
    probe_subject: str | None = None
    """Column of the probe's subject."""
    independent: bool = False
    """No person, device or recording is in two trials of a class."""
    people: int | None = None
    """The ids are unknown, but the trials come from N people."""
    time: str | None = None
    """Column of the rows' order in time: dates or numbers."""
    key: FileName | None = None
    """File of labelled trials, joined on the ids."""
    key_columns: str | None = None
    """Names A,B,... for a key with no header."""
    key_by_row: bool = False
    """Join the key by row order."""
    metadata: FileName | None = None
    """File of more columns per sample or subject."""
    genuine_scores: FileName | None = None
    """Plain list of genuine scores."""
    impostor_scores: FileName | None = None
    """Plain list of impostor scores."""
    matrix: bool = False
    """The file is a reference-by-probe matrix."""
    attack: tuple[str, ...] = ()
    """Label value of attacks, a third class."""
    attack_type: str | None = None
    """Column that is filled on attacks, with their type."""
    weight: str | None = None
    """Column of sampling weights."""
    count: str | None = None
    """Column of how many trials a row stands for."""
    decision: str | None = None
    """Column of accept/reject, in a log with no scores."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.people is not None:
            self._set("people", check_integer(self.people, "people", 1))
            if self.independent:
                raise InputError(Text("--people says that people recur, and --independent that none does. Give one."))


@dataclass(frozen=True, kw_only=True)
class Vectors(Options):
    embeddings: tuple[FileName, ...] = ()
    """Vectors: .npy, .npz, .safetensors or .parquet."""
    samples: FileName | None = None
    """Table that describes the vectors row by row."""
    metric: Literal["cosine", "dot", "euclidean"] = "cosine"
    """cosine|dot|euclidean."""
    distractors: FileName | None = None
    """Vectors of more impostors, from outside data."""
    tail: str | float | None = None
    """Work out only the FARs up to this rate."""
    device: str | None = None
    """cpu|cuda: multiply through PyTorch."""
    scheduler: str | None = None
    """Address of a Dask scheduler."""
    block_size: int | None = None
    """Trials held in memory at a time."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tail is not None:
            self._set("tail", parse_rate(self.tail, "tail", ends=False))
        if self.block_size is not None:
            check_integer(self.block_size, "block_size", 1)
