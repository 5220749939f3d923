"""Figures with their uncertainty. The attributes are the JSON keys; ``None`` is undefined."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from verdet.messages import Text


class Estimate(Struct, frozen=True, omit_defaults=True):
    """A value and its two-sided interval."""

    value: float | None
    low: float | None
    high: float | None
    method: str | None

    def complement(self) -> Estimate:
        value, low, high = (None if x is None else 1 - x for x in (self.value, self.high, self.low))
        return Estimate(value, low, high, self.method)


UNDEFINED = Estimate(None, None, None, None)


class Figure(Estimate, frozen=True):
    """A metric of ``--show``."""

    reason: Text | None = None
    """Why it has no value."""
    settings: dict[str, str] = {}
    """What defines it beside its name, such as ``point_method`` or ``weighted``, where that is not the default."""
    far: float | None = None
    """With ``--point-method nearest``, the FAR that the figure is really at."""

    @staticmethod
    def gap(reason: Text) -> Figure:
        return Figure(None, None, None, None, reason)

    @staticmethod
    def of(found: Estimate, settings: dict[str, str]) -> Figure:
        return Figure(found.value, found.low, found.high, found.method, None, settings, getattr(found, "far", None))


class Rate(Estimate, frozen=True):
    """An error rate with its counts, and the one-sided bounds that verdicts use."""

    errors: int | None
    total: int
    at_least: float | None
    at_most: float | None
    weighted: bool = False
    """Whether weights or traffic make the value and its bounds differ from ``errors / total``."""

    @staticmethod
    def undefined(total: int) -> Rate:
        return Rate(None, None, None, None, None if total else 0, total, None, None)


class AttackType(Struct, frozen=True):
    value: str
    rate: Rate


class Point(Struct, frozen=True, omit_defaults=True):
    """The counts and rates at one threshold. Where a target cannot be reached, ``reason`` says why."""

    threshold: float | None
    tp: int | None
    fn: int | None
    fp: int | None
    tn: int | None
    tar: Estimate
    far: Rate
    frr: Rate
    target: dict[str, float] | None
    reason: Text | None = None
    fmr: Rate | None = None
    fnmr: Rate | None = None
    attacks: Rate | None = None
    attack_types: list[AttackType] | None = None
    worst_attack: AttackType | None = None
    acer: Estimate | None = None
    hter: Estimate | None = None
    precision: float | None = None
    precision_low: float | None = None
    precision_high: float | None = None
    f1: Estimate | None = None
    alarms_per_10000: Estimate | None = None
    alarm_rate: Rate | None = None
    """The share of all trials that are accepted, or flagged."""
    true_alarms: Rate | None = None
    """The precision, with its counts and one-sided bounds."""
    per_hour: Rate | None = None
    cost: float | None = None


class Eer(Estimate, frozen=True):
    definition: str
    point: Point

    @staticmethod
    def undefined(definition: str, point: Point) -> Eer:
        return Eer(None, None, None, None, definition, point)


class Difference(Estimate, frozen=True):
    """a - b, with a two-sided p-value before and after allowing for the number of comparisons."""

    p: float | None
    p_adjusted: float | None

    def negated(self) -> Difference:
        value, low, high = (None if x is None else 0 - x for x in (self.value, self.high, self.low))
        return replace(self, value=value, low=low, high=high)

    def around(self, value: float) -> Difference:
        """The same test, and an interval that holds this value too."""
        if self.low is None or self.high is None:
            return self
        return replace(self, value=value, low=min(self.low, value), high=max(self.high, value))
