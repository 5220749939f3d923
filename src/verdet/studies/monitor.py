"""Does the shipped threshold still hold?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Unpack

import polars as pl

from verdet.analysis.monitoring.baseline import DECILES
from verdet.analysis.monitoring.labelled import Shipped
from verdet.analysis.monitoring.periods import LEAST_ROWS, Period, Status, Watch, baseline_of_tally, measure_periods
from verdet.analysis.monitoring.tally import Tally, edges_of, group_column, tallied
from verdet.analysis.thresholds.verdicts import limits_with
from verdet.findings import logs
from verdet.io.spelling import plain_name
from verdet.keywords.kinds import Policy as PolicyLike
from verdet.keywords.kinds import TrialsLike
from verdet.keywords.shared import Binning, Direction, Limits
from verdet.keywords.studies import MonitorOptions
from verdet.messages import Finding, InputError, Text
from verdet.options import Options
from verdet.options.signatures import lists_options
from verdet.options.values import contradiction, refuse
from verdet.policy import Policy
from verdet.policy.parts import Baseline
from verdet.results.result import PlainResult
from verdet.studies.shared.call import Call
from verdet.studies.shared.logs import LogReader
from verdet.studies.shared.prepare import load_policy, record, step_options

_EXIT_STATUS = {"stable": 0, "fail": 3, "shifted": 4}


class Monitoring(PlainResult, frozen=True):
    """What ``monitor`` gives."""

    status: Status
    first_shifted: str | None
    """The first period that shifted or failed."""
    periods: list[Period]
    baseline: Baseline
    rule: str
    threshold: float | None
    limits: dict[str, float]

    @property
    def exit_status(self) -> int:
        return _EXIT_STATUS[self.status]


@lists_options(MonitorOptions)
def monitor(log: TrialsLike | None = None, policy: PolicyLike = None, **options: Unpack[MonitorOptions]) -> Monitoring:
    """For each period: the alarm rate, the failed share, PSI against the dev data, and with labels a verdict.

    PSI = Σ (a - e) ln(a / e) over the dev deciles. A period is ``shifted`` where PSI is over 0.1 and over what sampling
    would give, or where its alarm rate surely differs from the dev data's by more than half. It is ``fail`` where its
    labelled rows break a limit. Both allow for the number of periods.

    Parameters
    ----------
    log : path, table, folder or list
        Scores from after the threshold shipped. Labels may be absent or blank.
    policy : Policy, path or Choice
        What shipped. With none, give ``dev``.
    **options

    Returns
    -------
    Monitoring

    References
    ----------
    B. Yurdakul and J. Naranjo, "Statistical properties of the population stability index", Journal of Risk Model
    Validation 14 (2020).

    Examples
    --------
    >>> dev = {"score": [n / 1000 for n in range(1000)]}
    >>> result = monitor({"score": [n / 1000 for n in range(300, 1300)]}, dev=dev, threshold=0.9)
    >>> result.status, result.periods[0].alarm_rate.errors
    ('shifted', 400)
    """
    return Call("monitor", MonitorOptions, options, log, policy=policy).run(lambda call: _monitor(call, log, policy))


def _check_options(call: Call, policy: Policy | None) -> None:
    options = call.options
    if policy is not None:
        step_options(call, None, policy)
        if options.threshold is not None and options.threshold != policy.threshold:
            raise contradiction("threshold", options.threshold, policy.threshold)
    elif options.threshold is None:
        idle = options.given(Direction, Limits).keys() | options.given().keys() & {
            "label",
            "key",
            "positive",
            "negative",
            "independent",
        }
        refuse(sorted(idle), Text("there is no --policy or --threshold to decide by."))
    if options.dev is None and policy is None:
        raise InputError(Text("Give the --policy that shipped, or the --dev data to compare with."))
    if options.dev is None and options.given(Binning):
        raise InputError(Text("A policy keeps the dev data's deciles alone. For other bins, give --dev."))
    if options.dev is None and policy is not None and not policy.baseline:
        raise InputError(
            Text(
                "This policy does not keep how its dev scores were spread, as one of format 1 does not. Give --dev too."
            )
        )


def _is_reweighted_dev(reader: LogReader, policy: Policy) -> bool:
    """Whether the file that was read is the policy's own, whose classes or scenarios it gave other shares."""
    mixes = policy.stakes and policy.stakes.prevalence, policy.scenarios and policy.scenarios.traffic
    return any(mixes) and any(source.sha256 in policy.origin.inputs.values() for source in reader.sources)


def _of_dev(reader: LogReader, options: Options, policy: Policy | None) -> tuple[Baseline, list[dict[str, Baseline]]]:
    """The baseline of all the dev data, and for each ``--by`` column those of its values."""
    rows = [] if options.dev is None else list(reader.rows(options.dev, is_dev=True))
    if policy is not None and policy.baseline and (options.dev is None or _is_reweighted_dev(reader, policy)):
        refuse(
            options.given(Binning),
            Text("the policy expects another mix than its dev data has. Give an early stretch of the log as --dev."),
        )
        columns = [plain_name(column) for column in policy.scenarios.columns] if policy.scenarios else []
        return policy.baseline, [
            policy.baseline.scenarios if [plain_name(str(by))] == columns else {} for by in options.by
        ]
    edges = list(options.edges or edges_of(rows, options.bins or DECILES))
    frame, has_threshold = tallied(rows, edges), policy is not None or options.threshold is not None

    def baseline(part: pl.DataFrame) -> Baseline | None:
        tally = Tally(part, options, policy is not None and policy.remembered.stored.missing == "drop")
        return baseline_of_tally(tally, edges, has_threshold=has_threshold) if tally.scored else None

    def by(column: str) -> dict[str, Baseline]:
        parts = frame.partition_by(column, as_dict=True) if column in frame.columns else {}
        return {value: own for (value,), part in parts.items() if (own := baseline(part)) is not None}

    if (whole := baseline(frame)) is None:
        raise InputError(Text("No row of the dev data has a score."))
    return whole, [by(group_column(place)) for place in range(len(options.by))]


def _findings(periods: list[Period], watch: Watch, reader: LogReader) -> Iterator[Finding]:
    if few := [period.period for period in periods if period.status is None]:
        yield logs.few_rows(few, LEAST_ROWS)
    if unknown := sum(period.unknown for period in periods):
        yield logs.unknown_scenarios(unknown, list(reader.unknown_names))
    if failing := [period.period for period in periods if "unscored" in period.shifts and period.failed]:
        yield logs.more_failures(failing, watch.baseline.failed)
    labelled = sum(period.labelled * period.rows for period in periods) / sum(period.rows for period in periods)
    if any(0 < period.labelled < 1 for period in periods):
        yield logs.partly_labelled(labelled)
    if len(periods) > 1 and all("psi" in period.shifts for period in periods if period.status):
        yield logs.shifted_from_the_start()
    for column, known in watch.groups.items():
        if any(group.column == column and group.value not in known for period in periods for group in period.groups):
            yield logs.groups_without_dev(column)


def _monitor(call: Call, source: Any, given_policy: Any) -> Monitoring:
    policy = load_policy(call, given_policy)
    # A log has the real mix of the classes, and no verdict rests on money.
    call.options = options = call.options.without("prevalence", "cost_fp", "cost_fn", "duration")
    _check_options(call, policy)
    if source is None:
        raise InputError(Text("Give the log to watch."))
    limits, reader = limits_with(options.limits, policy), LogReader(options, policy)
    baseline, of_groups = _of_dev(reader, options, policy)
    log = tallied(reader.rows(source), baseline.edges)
    assert reader.first is not None and reader.rule is not None
    call.sources += reader.sources
    record(call, reader.first)
    call.columns = reader.described()
    threshold, shipped = options.threshold if policy is None else policy.threshold, None
    if policy is not None:
        stored = policy.remembered.stored
        independent = options.independent or (stored.independent and not reader.ids_recur)
        shipped = Shipped(
            limits, threshold, policy.scenarios, policy.lenient is not None, independent, stored.missing == "drop"
        )
    elif threshold is not None:
        shipped = Shipped(limits, threshold, None, False, options.independent, False)
    watch = Watch(
        shipped, baseline, dict(zip(reader.by, of_groups, strict=True)), Options(confidence=options.confidence)
    )
    periods = measure_periods(log, watch)
    statuses = [period.status for period in periods]
    if not any(statuses):
        raise InputError(
            Text(
                "No period has the {least} rows with a score that it takes to judge one. Give more, or a longer "
                "--period.",
                least=LEAST_ROWS,
            )
        )
    return Monitoring(
        status="fail" if "fail" in statuses else "shifted" if "shifted" in statuses else "stable",
        first_shifted=next((period.period for period in periods if period.status in ("shifted", "fail")), None),
        periods=periods,
        baseline=baseline,
        rule=reader.rule.symbol,
        threshold=threshold,
        limits=limits,
        **call.common(_findings(periods, watch, reader)),
    )
