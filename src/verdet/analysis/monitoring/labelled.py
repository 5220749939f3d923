"""The verdict on those rows of a period that have labels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace
from scipy.special import chdtrc

from verdet.analysis.monitoring import tally as columns
from verdet.analysis.monitoring.tally import LENIENT, STRICT, UNLABELLED, Tally
from verdet.analysis.scored.tableless import DecisionLog
from verdet.analysis.thresholds.verdicts import Requirement, Standard, Verdict, judged
from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.policy import Steps
from verdet.policy.parts import Scenarios
from verdet.policy.step import Score
from verdet.trials import ATTACK, GENUINE, IMPOSTOR
from verdet.trials.trials import Generated
from verdet.uncertainty import Point

# Shares that differ by less than this cannot move a rate much, however surely they differ.
_LIKE_SHARES, _CHANCE = 1.1, 0.01
_NEEDS = {"far": {IMPOSTOR}, "per_hour": {IMPOSTOR}, "frr": {GENUINE}, "attack": {ATTACK}}


class Shipped(NamedTuple):
    """What a log is held to."""

    limits: dict[str, float]
    threshold: float | None
    scenarios: Scenarios | None
    has_review: bool
    independent: bool
    drops_failed: bool


class Labelled(NamedTuple):
    share: float
    point: Point | None = None
    verdict: Verdict | None = None
    requirements: list[Requirement] | None = None
    reason: Text | None = None
    """Why labels gave no verdict, or no pass."""
    lenient: Point | None = None


def _unfair(decided: pl.DataFrame) -> Text | None:
    """Labels that follow the decisions, as where only alarms are looked into, are no fair sample."""
    routes, counts = decided[columns.ROUTE].to_numpy(), decided[columns.COUNT].to_numpy()
    rows = np.bincount(routes, counts)
    labelled = np.bincount(routes, counts * (decided[columns.KIND] != UNLABELLED).to_numpy())[rows > 0]
    rows = rows[rows > 0]
    shares, overall = labelled / rows, labelled.sum() / rows.sum()
    if shares.max() <= _LIKE_SHARES * shares.min():
        return None
    statistic = np.sum((labelled - overall * rows) ** 2 / (rows * overall * (1 - overall)))
    if chdtrc(len(rows) - 1, statistic) > _CHANCE and shares.min() > 0:
        return None
    return Text(
        "{high:~} of the rows that were {accepted} have labels, and {low:~} of those that were {rejected}, so the "
        "labels are no fair sample.",
        high=shares[-1],
        low=shares[0],
    )


def _as_log(frame: pl.DataFrame, options: Options, shipped: Shipped) -> DecisionLog:
    roles = {columns.WEIGHT: "weight", columns.COUNT: "count"}
    if columns.SECOND in frame.columns:
        roles |= {columns.FIRST: "reference_subject", columns.SECOND: "probe_subject"}
    elif columns.FIRST in frame.columns:
        roles[columns.FIRST] = "subject"
    reading = {role: column for column, role in roles.items() if column in frame.columns}
    if columns.ATTACK_TYPE in frame.columns and frame[columns.ATTACK_TYPE].count():
        reading["attack_type"] = columns.ATTACK_TYPE
    if columns.SECONDS in frame.columns and not frame[columns.SECONDS].has_nulls():
        frame = frame.with_columns(pl.col(columns.SECONDS) / pl.col(columns.COUNT))
        options = options.replace(duration=columns.SECONDS)
    table = Table.of_frame(
        frame.with_columns(label=(pl.col(columns.KIND) == GENUINE).cast(pl.Int8)), Text("This period")
    )
    trials = Generated.read(table, Options(score=(columns.ROUTE,), label="label", **reading))
    log = DecisionLog(trials, Steps([Score(columns.ROUTE, False)], "accept"), trials.score, options)
    return log.presumed_independent() if shipped.independent else log


def _standard(frame: pl.DataFrame, shipped: Shipped, *, is_whole: bool) -> Standard:
    """Of the limits and the scenarios that these rows can speak of. A group is held to the overall limits alone."""
    scenarios = shipped.scenarios if is_whole else None
    parts = [frame] if scenarios is None else frame.partition_by(columns.SCENARIO)
    kinds = set.intersection(*(set(part[columns.KIND]) for part in parts)) | ({ATTACK} & set(frame[columns.KIND]))
    limits = {rate: at for rate, at in shipped.limits.items() if _NEEDS.get(rate, {GENUINE, IMPOSTOR}) <= kinds}
    if columns.SECONDS not in frame.columns or frame[columns.SECONDS].has_nulls():
        limits.pop("per_hour", None)
    if scenarios is None:
        return Standard(limits, STRICT, lenient=LENIENT if shipped.has_review else None)
    present = [name for name in scenarios.thresholds if name in frame[columns.SCENARIO]]
    # The period's own mix of scenarios is the real one.
    strict = Scenarios([columns.SCENARIO], dict.fromkeys(present, STRICT), scenarios.budget, None, None)
    return Standard(limits, strict, lenient=strict.at([LENIENT] * len(present)) if shipped.has_review else None)


def judge_labelled(tally: Tally, shipped: Shipped, confidence: float, *, is_whole: bool) -> Labelled:
    """The verdict is at ``confidence``, which allows for the other periods; the point has the usual intervals."""
    decided = tally.with_attacks
    frame = decided.filter(pl.col(columns.KIND) != UNLABELLED)
    share = float(frame[columns.COUNT].sum()) / (float(decided[columns.COUNT].sum()) or 1)
    if not len(frame):
        return Labelled(share)
    if (unfair := _unfair(decided)) is not None:
        return Labelled(share, reason=unfair)
    log, standard = _as_log(frame, tally.options, shipped), _standard(frame, shipped, is_whole=is_whole)
    point = replace(log.at_threshold(STRICT), threshold=shipped.threshold)
    lacking = Text("The labelled rows lack a class, a scenario or a column that a limit needs.")
    known = Labelled(
        share, point, lenient=replace(log.at_threshold(LENIENT), threshold=None) if shipped.has_review else None
    )
    if not standard.limits:
        return known._replace(reason=lacking if shipped.limits else None)
    try:
        judgement = judged(log.using(log.options.replace(confidence=confidence)), standard, [], [])
    except InputError as error:
        return known._replace(reason=error.problem)
    verdict, reason = judgement.verdict, None
    lacks_scenarios = (
        isinstance(standard.fixed, Scenarios)
        and shipped.scenarios
        and len(standard.fixed.thresholds) < len(shipped.scenarios.thresholds)
    )
    if verdict == "pass" and (len(standard.limits) < len(shipped.limits) or lacks_scenarios):
        verdict, reason = "inconclusive", lacking
    elif judgement.reason == "independence-unknown":
        reason = Text("It is not known who was tested: give --subject or --independent.")
    return known._replace(verdict=verdict, requirements=judgement.requirements, reason=reason)
