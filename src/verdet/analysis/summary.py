"""``Summary``: the one record of figures, for a whole set, a group or a system."""

from __future__ import annotations

from verdet.analysis.calibration import Calibration, Dcf
from verdet.analysis.folds import Folds
from verdet.results.records import Record, TrialCounts
from verdet.uncertainty import Estimate, Point
from verdet.uncertainty.estimates import Eer, Figure


class Summary(Record, frozen=True, kw_only=True):
    trials: TrialCounts
    auc: Estimate
    eer: Eer
    points: list[Point]
    metrics: dict[str, Figure] = {}
    """Those of ``--show``, by the name as it was typed."""
    prevalence: float | None = None
    """The base rate behind precision: the one that was given, or else the data's."""
    average_precision: Estimate | None = None
    ks: Estimate | None = None
    dcf: list[Dcf] | None = None
    calibration: Calibration | None = None
    folds: Folds | None = None


class Group(Summary, frozen=True, kw_only=True):
    """``points`` and ``at_overall_eer`` use the overall thresholds, since those ship; ``eer`` is the group's own."""

    column: str
    value: str
    at_overall_eer: Point | None = None


class System(Summary, frozen=True, kw_only=True):
    name: str
    groups: list[Group] | None = None
    means: dict[str, dict[str, Figure]] = {}
    """By column, the plain mean of each metric over its groups."""
