"""Why do the numbers look wrong?"""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from verdet import progress
from verdet.analysis.scored import DECISION_THRESHOLD, InMemory, TrialCounts, held
from verdet.analysis.summary import Gauge, general_findings
from verdet.findings.causes import categories
from verdet.findings.causes.breakdown import Breakdown
from verdet.findings.causes.columns import Categories, sort_columns
from verdet.findings.causes.examined import Chart, Examined
from verdet.findings.causes.ranking import drop_echoes, ranked_causes
from verdet.io.coding import as_text, encode, row_hashes
from verdet.io.formats import is_path
from verdet.messages import Finding, Text, shell_line
from verdet.options.values import as_tuple, flag, parse_number, parse_rate
from verdet.results.result import Result
from verdet.studies.shared.call import Call
from verdet.studies.shared.prepare import load_data, load_policy, one_rule, prepare
from verdet.trials import GENUINE, IMPOSTOR, Trials
from verdet.uncertainty import Estimate, Point
from verdet.uncertainty.estimates import Eer

MOST_EXAMINED = 250_000


class Diagnosis(Result, frozen=True):
    """The causes come first in ``findings``, each with ``details["explains"]``, its share of the error."""

    rule: str
    trials: TrialCounts
    auc: Estimate
    eer: Eer
    point: Point
    examined: int
    columns: list[str]
    skipped: dict[str, Text]


def _as_numbers(cells: pl.Series) -> Any:
    """Enough of a column to tell apart rows that have the same score. The end of an id varies most."""
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        return cells.to_physical().cast(pl.Float64).to_numpy()
    return encode(as_text(cells).str.tail(3))[0][0]


def _sample(trials: Trials, seed: int) -> Trials:
    """At most so many of each class, chosen whatever the order of the rows."""
    keep = trials.kinds <= GENUINE
    sizes = [int(np.count_nonzero(trials.kinds == kind)) for kind in (IMPOSTOR, GENUINE)]
    if max(sizes) > MOST_EXAMINED:
        cutoffs = np.array([min(MOST_EXAMINED / max(size, 1), 1) * 2**32 for size in sizes] + [0])
        hashes = row_hashes([trials.score, trials.kinds, *map(_as_numbers, trials.frame)], seed)
        keep = hashes >> np.uint64(32) < cutoffs.astype(np.uint64)[trials.kinds]
    return trials if keep.all() or not keep.any() else trials.take(keep.nonzero()[0])


def _command(call: Call, sources: Any, policy: Any, options: list[str]) -> str:
    """``verdet evaluate`` on the same input, with some more options."""
    names = (
        []
        if sources is None
        else [str(s) if is_path(s) else "SCORES" for s in (sources if isinstance(sources, list) else [sources])]
    )
    words = ["verdet", "evaluate", *names]
    for name, given in ({"policy": policy} | call.keywords).items():
        if name in ("quality", "min_quality", "normalize_by") and flag(name) in options:
            continue
        if given is True:
            words.append(flag(name))
        elif given is not False and (isinstance(given, int | float | list | tuple) or is_path(given)):
            words += [word for value in as_tuple(given) for word in (flag(name), str(value))]
    return shell_line([*words, *options])


def _reversal(finding: Finding, scored: InMemory, command: str) -> Finding:
    curve = scored.curve
    after = 1 - (curve.eer() or 1)
    chart = Chart([Text("As given"), Text("Turned round")], [Text("EER")], [[1 - after, after]], Text("Error rate"))
    extra = {"explains": 1 - after / (1 - after), "before": 1 - after, "after": after, "chart": chart}
    return replace(finding, details=extra | {"command": command} | finding.details)


def diagnose(
    trials: Any = None, *, threshold: Any = None, far: Any = None, policy: Any = None, **options: Any
) -> Diagnosis:
    """Look through every other column for what explains the errors, and rank what is found.

    A cause explains 1 - (error with it repaired or removed) / (error now), where the error is the EER,
    or FRR at ``far``. Each finding has its evidence, and in ``details["command"]`` the repair.

    >>> diagnose({"score": [1, 2, 5, 3, 4, 6], "label": [1, 1, 1, 0, 0, 0]}).findings[0].code
    'reversed-scores'
    """
    with Call("diagnose", options, trials, threshold=threshold, far=far, policy=policy) as call:
        loaded = load_policy(call, policy)
        threshold = (loaded and loaded.threshold) if threshold is None else parse_number(threshold, "threshold")
        far = None if far is None else parse_rate(far, "far")
        data, deciding = load_data(call, trials, loaded)
        one_rule(deciding)
        scored = held(prepare(call, data, deciding, loaded), "verdet diagnose")
        gauge, rule, steps = Gauge(scored, call.reporting), scored.rule, scored.steps
        auc, eer = gauge.auc(), gauge.eer("interpolated")
        general = list(general_findings(gauge, auc.value, []))
        reversal = next((finding for finding in general if finding.code == "reversed-scores"), None)

        progress.report(Text("Looking through the columns"))
        sample = _sample(scored.trials, call.reporting.seed)
        if steps.gate is not None and not np.isnan(sample.score).all():
            # What the gate stopped needs no explaining.
            sample = sample.take((~np.isnan(sample.score)).nonzero()[0])
        used = sample.roles.taken | ({steps.attempts.attempt, steps.attempts.frame} if steps.attempts else set())
        columns, skipped = sort_columns(sample.table, used)
        examined = Examined(
            sample,
            rule,
            columns,
            DECISION_THRESHOLD if scored.is_decision_log else threshold,
            far,
            call.reporting.seed,
        )
        skipped |= drop_echoes(examined)
        if reversal is not None and any(
            any(categories.reversed_groups(Breakdown(examined, name, column)))
            for name, column in columns.items()
            if isinstance(column, Categories)
        ):
            general, reversal = [finding for finding in general if finding is not reversal], None
        if reversal is not None:
            # The scores are turned round, so that other causes can be seen behind this one.
            examined = Examined(
                sample,
                rule._replace(distance=not rule.distance),
                columns,
                examined.given_threshold,
                far,
                call.reporting.seed,
            )
        turning = ["--distance"] * (reversal is not None and not rule.distance)
        call.keywords = {name: value for name, value in call.keywords.items() if not (reversal and name == "distance")}
        causes = sorted(ranked_causes(examined), key=lambda pair: -pair[1])
        findings = [
            cause.finding(share, _command(call, trials, policy, turning + cause.options) if cause.options else None)
            for cause, share in causes
        ]
        if reversal is not None:
            findings.insert(0, _reversal(reversal, scored, _command(call, trials, policy, turning)))
        # How the trials are spread over subjects is no cause of errors.
        findings += [
            replace(f, severity="note") if f.code == "dominant-subjects" else f for f in general if f is not reversal
        ]
        point = gauge.at("threshold", examined.threshold)
        result = Diagnosis(
            rule.symbol,
            scored.counts(),
            auc,
            eer,
            point,
            len(sample),
            list(columns),
            skipped,
            **call.common(findings),
        )
        curves = {} if scored.is_decision_log else {scored.name: gauge.estimator}
        call.attach(result, curves=curves, thresholds=dict.fromkeys(curves, examined.threshold))
        return result
