"""Each period of a log, and each group in it, against the dev data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import polars as pl
from msgspec.structs import replace
from scipy.special import bdtrc

from verdet import progress
from verdet.analysis.monitoring.baseline import NOTABLE_PSI, psi, psi_by_chance
from verdet.analysis.monitoring.labelled import Labelled, Shipped, judge_labelled
from verdet.analysis.monitoring.tally import PERIOD, SCENARIO, Tally, group_column
from verdet.analysis.thresholds.verdicts import Requirement, Verdict
from verdet.messages import Text
from verdet.options import Options
from verdet.policy.parts import Baseline
from verdet.results.records import Record
from verdet.uncertainty import Point, Rate

Status = Literal["stable", "shifted", "fail"]
Shift = Literal["psi", "alarm-rate", "unscored", "alarm-limit", "review-limit"]
LEAST_ROWS = 30
_HALF = 0.5
# The share of rows that get no decision has shifted when it is so many times the dev data's, and so much more.
_MANY_TIMES, _MUCH_MORE = 2, 0.05


class Period(Record, frozen=True):
    period: str
    rows: int
    alarm_rate: Rate | None
    """The share of the rows that are flagged, or accepted; ``None`` with no threshold."""
    failed: float
    """The share with no score."""
    psi: float | None
    point: Point | None
    verdict: Verdict | None
    status: Status | None
    """``None`` where the rows are too few to judge, or for a group that the dev data does not have."""
    shifts: list[Shift]
    labelled: float
    """The share with a label."""
    unknown: int = 0
    """Rows of a scenario that the policy does not know, which are in no other figure."""
    review: Rate | None = None
    requirements: list[Requirement] | None = None
    reason: Text | None = None
    """Why its labels gave no verdict, or no pass."""
    lenient: Point | None = None
    """With two thresholds, the point of the one that keeps the limit on FRR."""
    column: str | None = None
    value: str | None = None
    groups: list[Period] = []


class Watch(NamedTuple):
    shipped: Shipped | None
    """``None`` with no threshold."""
    baseline: Baseline
    groups: Mapping[str, Mapping[str, Baseline]]
    """For each column of ``--by``, those of its values that the dev data has."""
    options: Options

    def tally(self, frame: pl.DataFrame) -> Tally:
        return Tally(frame, self.options, self.shipped is not None and self.shipped.drops_failed)


def baseline_of_tally(tally: Tally, edges: Sequence[float], *, has_threshold: bool) -> Baseline:
    shares, alarms = tally.shares(len(edges) + 1).tolist(), tally.alarm_rate if has_threshold else None
    return Baseline(list(edges), shares, tally.scored, tally.effective_rows, tally.failed, alarms)


def _shifts(tally: Tally, found: float | None, baseline: Baseline, alpha: float) -> Iterator[Shift]:
    if found is not None and tally.scored >= LEAST_ROWS and found > NOTABLE_PSI:  # noqa: SIM102
        if found > psi_by_chance(tally.effective_rows, baseline, alpha):
            yield "psi"
    dev = baseline.alarm_rate
    if dev is not None and dev.low is not None and dev.high is not None and len(tally.decided):
        low, high = tally.bounds("alarm", alpha / 2)
        if low > (1 + _HALF) * dev.high or high < (1 - _HALF) * dev.low:
            yield "alarm-rate"
    rows, usual = int(tally.counts.sum()), baseline.failed
    lost = tally.unknown + round(tally.failed * (rows - tally.unknown))
    most = min(max(_MANY_TIMES * usual, usual + _MUCH_MORE), (1 + usual) / 2)
    if lost and rows >= LEAST_ROWS and bdtrc(lost - 1, rows, most) < alpha:
        yield "unscored"


def _over_limits(tally: Tally, watch: Watch, alpha: float) -> Iterator[Shift]:
    """These two need no labels."""
    assert watch.shipped is not None
    scenarios, parts = watch.shipped.scenarios, [tally]
    if scenarios is not None and scenarios.budget != "shared":
        parts += map(watch.tally, tally.decided.partition_by(SCENARIO))
    signs: dict[str, Shift] = {"alarm": "alarm-limit", "review": "review-limit"}
    for rate in (rate for rate in signs if rate in watch.shipped.limits):
        held = parts if rate == "alarm" else parts[:1]
        if any(len(part.decided) and part.bounds(rate, alpha)[0] > watch.shipped.limits[rate] for part in held):
            yield signs[rate]


def _measure(
    name: str, tally: Tally, watch: Watch, own: Baseline | None, chances: tuple[float, float], *, is_whole: bool
) -> Period:
    """``chances`` are those of a false shift by either sign, and of a false verdict."""
    baseline, shipped = own or watch.baseline, watch.shipped
    found = psi(tally.shares(len(baseline.shares)), tally.scored, baseline) if tally.scored else None
    shifts = [] if own is None else list(_shifts(tally, found, own, chances[0]))
    shifts += _over_limits(tally, watch, chances[1]) if shipped and is_whole else ()
    labelled = Labelled(0.0) if shipped is None else judge_labelled(tally, shipped, 1 - chances[1], is_whole=is_whole)
    status: Status | None = "stable" if own is not None and tally.scored >= LEAST_ROWS else None
    status = "fail" if is_whole and labelled.verdict == "fail" else "shifted" if shifts else status
    is_decided = shipped is not None and len(tally.decided) > 0
    return Period(
        name,
        tally.rows,
        tally.alarm_rate if is_decided else None,
        tally.failed,
        found,
        labelled.point,
        labelled.verdict,
        status,
        shifts,
        labelled.share,
        tally.unknown,
        tally.review if is_decided and shipped and shipped.has_review else None,
        labelled.requirements,
        labelled.reason,
        labelled.lenient,
    )


def measure_periods(log: pl.DataFrame, watch: Watch) -> list[Period]:
    """Half of the chance of a false alarm goes to the shifts of all periods and groups, and half to the verdicts."""
    parts, alpha = log.partition_by(PERIOD, as_dict=True), 1 - watch.options.confidence
    compared = len(parts) * (1 + sum(map(len, watch.groups.values())))
    limits = max(len(watch.shipped.limits), 1) if watch.shipped else 1
    scenarios = len(watch.shipped.scenarios.thresholds) + 1 if watch.shipped and watch.shipped.scenarios else 1
    chances, periods = (alpha / 6 / compared, alpha / 2 / (len(parts) * limits * scenarios)), []
    for done, ((name,), frame) in enumerate(parts.items()):
        progress.report(Text("Periods"), done / len(parts))
        period = _measure(name, watch.tally(frame), watch, watch.baseline, chances, is_whole=True)
        groups = [
            replace(
                _measure(name, watch.tally(own), watch, known.get(value), chances, is_whole=False),
                column=column,
                value=value,
            )
            for place, (column, known) in enumerate(watch.groups.items())
            for (value,), own in sorted(frame.partition_by(group_column(place), as_dict=True).items())
        ]
        has_shifted_group = period.status != "fail" and any(group.shifts for group in groups)
        periods.append(replace(period, groups=groups, status="shifted" if has_shifted_group else period.status))
    return periods
