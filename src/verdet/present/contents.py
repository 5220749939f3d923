"""What each kind of result has for the figures and the report, under the same names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from verdet.analysis.attempts import AttemptSummary
from verdet.analysis.detection.gains import Bin
from verdet.analysis.identification import RankRate
from verdet.analysis.summary import Group
from verdet.results.table import Table
from verdet.studies.check import Check, ScenarioPoints
from verdet.studies.compare import Comparison
from verdet.studies.counts import CountsResult
from verdet.studies.diagnose import Diagnosis
from verdet.studies.evaluate import Evaluation
from verdet.studies.identify import Identification
from verdet.studies.threshold import Choice, Range
from verdet.uncertainty import Point


class Contents(NamedTuple):
    rule: str | None = None
    limits: Mapping[str, float] = {}
    verdict: str | None = None
    points: Sequence[Point] = ()
    groups: Sequence[Group] = ()
    scenarios: Sequence[ScenarioPoints] = ()
    attempts: AttemptSummary | None = None
    meets_limits: Range | None = None
    cmc: Sequence[RankRate] = ()
    bins: Sequence[Bin] = ()
    has_one_system: bool = True

    @property
    def has_own_thresholds(self) -> bool:
        return len({scenario.threshold for scenario in self.scenarios}) > 1


def contents(source: object) -> Contents:
    """Empty for anything but a result."""
    match source:
        case Evaluation():
            return Contents(
                source.rule,
                points=source.points,
                groups=source.groups,
                attempts=source.attempts,
                bins=source.bins or (),
            )
        case Check() | Choice():
            return Contents(
                source.rule,
                source.limits,
                source.verdict,
                groups=source.groups or (),
                scenarios=source.scenarios,
                attempts=source.attempts,
                meets_limits=source.range if isinstance(source, Choice) else None,
            )
        case Comparison():
            return Contents(source.rule, source.limits or {}, source.verdict, has_one_system=False)
        case Table():
            return Contents(has_one_system=False)
        case CountsResult():
            return Contents(None, source.limits or {}, source.verdict)
        case Diagnosis():
            return Contents(source.rule)
        case Identification():
            return Contents(source.rule, cmc=source.cmc)
    return Contents()
