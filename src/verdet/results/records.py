"""Small records that many results hold."""

from __future__ import annotations

from typing import Any

import msgspec

from verdet.keywords.kinds import Language, Terms
from verdet.messages import Text
from verdet.policy import Policy


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """Part of a result. A field with a default appears in the JSON only where it applies."""


class ByClass(Record, frozen=True):
    genuine: int | float | None
    impostor: int | float | None


class TrialCounts(Record, frozen=True):
    genuine: int
    impostor: int
    subjects: int | None
    failed: ByClass
    attacks: int | None = None
    n0: ByClass | None = None
    """The independent trials that each class is worth where it has no error."""
    unlabelled: int | None = None


class Input(Record, frozen=True):
    name: str
    sha256: str


class Excluded(Record, frozen=True):
    """What ``--exclude`` left out, and the result with nothing left out."""

    trials: list[tuple[str, int]]
    """Of each data set."""
    unmatched: int = 0
    """The ids in the list that no data set has."""
    verdict: str | None = None
    threshold: float | None = None
    eer: list[float | None] = []
    """Of each system."""
    far: float | None = None
    frr: float | None = None
    error: Text | None = None
    """Why there is no result with them."""


class Run(Record, frozen=True):
    """Everything needed to repeat a run. What differs from one run to the next is all here."""

    study: str
    """The function that was called."""
    version: str
    time: str
    command: str
    seed: int
    confidence: float
    notes: dict[str, str]
    hardware: dict[str, Any]
    """Of the machine that evaluated the scores, which need not be the one that made them."""
    libraries: dict[str, str]
    inputs: list[Input]
    columns: dict[str, Any]
    lang: Language
    terms: Terms
    interval: str
    """The method that the user named, or ``auto``."""
    prevalence: float | None = None
    """The base rate that the user gave."""
    digits: int = 4
    excluded: Excluded | None = None
    policy: Policy | None = None
    """The one that this run made."""
