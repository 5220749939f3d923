"""The records that a policy file holds beside its steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, UnsetType

from verdet.keywords.kinds import Terms
from verdet.policy.step import Stored
from verdet.uncertainty import Point, Rate

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Budget = Literal["each", "shared", "all"]


class Scenarios(Stored, frozen=True):
    """A threshold for each value of some columns. Shares of ``None`` are those of the data at hand.

    Where the policy has one threshold too, these all equal it, and serve only to weight the figures.
    """

    columns: Annotated[list[str], msgspec.Meta(min_length=1)]
    thresholds: Annotated[dict[str, float], msgspec.Meta(min_length=1)]
    budget: Budget
    traffic: dict[str, Share] | None
    impostor_traffic: dict[str, Share] | None
    attack_types: dict[str, list[str]] | UnsetType = UNSET
    """Under a limit on attacks, the types that each scenario was held to. Attacks with no type are ``""``."""

    def at(self, thresholds: Sequence[float]) -> Scenarios:
        return msgspec.structs.replace(self, thresholds=dict(zip(self.thresholds, thresholds, strict=True)))


class Stakes(Stored, frozen=True, omit_defaults=True):
    """The options by which a point became alarms, money and time. A text names a column."""

    prevalence: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None
    cost_fp: Amount | str | None = None
    cost_fn: Amount | str | None = None
    duration: str | None = None


class Baseline(Stored, frozen=True):
    """How the dev scores were spread, for ``monitor`` to compare with."""

    edges: list[float]
    shares: list[Share]
    """Of the scored trials, by rising score. A bin holds its left edge."""
    trials: Annotated[int, msgspec.Meta(ge=1)]
    rows: Annotated[float, msgspec.Meta(gt=0)]
    """How many independent trials they are worth."""
    failed: Share
    alarm_rate: Rate | None
    scenarios: dict[str, Baseline] = {}

    @property
    def is_sound(self) -> bool:
        fits = len(self.shares) == len(self.edges) + 1 and self.edges == sorted(set(self.edges))
        return fits and all(own.is_sound for own in self.scenarios.values())


class Labelling(Stored, frozen=True):
    column: str | None
    positive: list[str]
    negative: list[str]
    attack: list[str]


class Witnesses(Stored, frozen=True):
    """Some scores of one class that stood alone in the dev data. Each one's nearest neighbour was past ``reach``."""

    scores: list[float]
    reach: Annotated[float, msgspec.Meta(ge=0)]


class Earlier(Stored, frozen=True):
    """Data that fitted steps which this policy took over."""

    digest: str | None
    witnesses: list[Witnesses]


class Origin(Stored, frozen=True):
    """Where the policy came from. ``digest`` is of the dev scores and labels, in no order."""

    version: str
    time: str
    inputs: dict[str, str]
    digest: str | None
    notes: dict[str, str]
    terms: Terms
    basis: Literal["bounds", "observed"]
    pick: str
    confidence: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    labels: Labelling
    dev: Point
    witnesses: list[Witnesses] | UnsetType = UNSET
    """Of the genuine trials, the impostors and the attacks."""
    earlier: list[Earlier] | UnsetType = UNSET
