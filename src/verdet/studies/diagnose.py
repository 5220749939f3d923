"""Why do the numbers look wrong?"""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from verdet import progress
from verdet.findings.causes import categories, quality
from verdet.findings.causes import trials as trial_causes
from verdet.findings.causes.columns import Categories, Numbers, sided_pairs, sort_columns
from verdet.findings.causes.scene import Cause, Chart, Scene
from verdet.messages import Finding, Text
from verdet.options.values import as_tuple, flag, parse_number, parse_rate
from verdet.studies.call import Call
from verdet.studies.evaluate import general_findings
from verdet.studies.measure import DECISION_THRESHOLD, Gauge
from verdet.studies.population import Held, TrialCounts, held
from verdet.studies.prepare import load_data, load_policy, one_rule, prepare
from verdet.studies.result import Result
from verdet.trials import GENUINE, IMPOSTOR, Trials
from verdet.trials.formats import is_path
from verdet.uncertainty import Estimate, Point
from verdet.uncertainty.estimates import Eer

MOST_EXAMINED = 250_000
_ROUNDS = 4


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


def _sample(trials: Trials, seed: int) -> Trials:
    """At most so many of each class, chosen whatever the order of the rows."""
    keep = trials.kinds <= GENUINE
    sizes = [int(np.count_nonzero(trials.kinds == kind)) for kind in (IMPOSTOR, GENUINE)]
    if max(sizes) > MOST_EXAMINED:
        cutoffs = np.array([min(MOST_EXAMINED / max(size, 1), 1) * 2**32 for size in sizes] + [0])
        keep = trials.frame.hash_rows(seed).to_numpy() >> np.uint64(32) < cutoffs.astype(np.uint64)[trials.kinds]
    return trials if keep.all() or not keep.any() else trials.take(keep.nonzero()[0])


def _column_causes(scene: Scene) -> list[Cause]:
    columns = scene.columns
    sided = [*sided_pairs(columns, Categories)], [*sided_pairs(columns, Numbers)]
    scene.tests = max(4 * len(columns) + sum(map(len, sided)), 1)
    found: dict[str, list[Cause]] = {}
    for name, column in columns.items():
        if isinstance(column, Categories):
            found[name] = categories.causes_in(scene, name, column)
            ordinal = all(map(str.isdecimal, column.names)) and len(column.names) > 3
            if ordinal and all(cause.code == "weak-group" for cause in found[name]):
                values = np.array(column.names, float)[column.codes]
                found[name] = categories.prefer_repair([*quality.low_quality(scene, (name,), values)], found[name])
        else:
            found[name] = [*quality.numeric_confound(scene, name, column.values)] or categories.prefer_repair(
                [*quality.numeric_shift(scene, name, column.values)], quality.low_quality(scene, (name,), column.values)
            )
    for one, other in sided[0]:
        for cause in categories.channel_mismatch(
            scene, (one, other), categories.sides_differ(columns[one], columns[other])
        ):
            alone = [*found[one], *found[other]]
            rivals = [rival for rival in alone if rival.code != "weak-group" and rival.code != "channel-mismatch"]
            best = max((rival.explains for rival in alone), default=0)
            if categories.prefer_repair(rivals, [cause]) != rivals and cause.explains >= 0.8 * best:
                found[one], found[other] = [], [cause]
    for one, other in sided[1]:
        for cause in quality.low_quality(scene, (one, other), np.minimum(columns[one].values, columns[other].values)):
            if "min_quality" in cause.details and cause.explains >= max(
                (rival.explains for rival in (*found[one], *found[other])), default=0
            ):
                found[one], found[other] = [], [cause]
    return [cause for causes in found.values() for cause in causes]


def _causes(scene: Scene) -> Iterator[tuple[Cause, float]]:
    """The best cause, then the best of what is left with it repaired; so a mere echo of one is not reported."""
    remaining, reported = 1.0, set()
    yield from ((cause, cause.explains) for cause in trial_causes.few_impostors(scene))
    for _ in range(_ROUNDS):
        causes = [
            c
            for c in (*_column_causes(scene), *trial_causes.dominant_subjects(scene))
            if c.column is None or c.column not in reported
        ]
        if remaining == 1:
            yield from ((cause, cause.explains) for cause in causes if cause.without is None)
        best = max((cause for cause in causes if cause.without), key=lambda cause: cause.explains, default=None)
        if best is None or best.without is None or (best.column or best.code) in reported:
            break
        yield best, remaining * best.explains
        reported |= {best.column or best.code, *best.details.get("columns", ())}
        remaining, scene = remaining * (1 - best.explains), best.without()
    for cause in trial_causes.suspect_labels(scene):
        yield cause, remaining * cause.explains


def _drop_echoes(scene: Scene) -> dict[str, Text]:
    """Take out the columns that only repeat the score, and say why."""
    dropped = {}
    for name, column in list(scene.columns.items()):
        if (
            quality.is_another_score(scene, name, column.values)
            if isinstance(column, Numbers)
            else categories.follows_the_score(scene, column)
        ):
            del scene.columns[name]
            dropped[name] = Text("another score")
    return dropped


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
        for value in (
            [True]
            if given is True
            else as_tuple(given)
            if isinstance(given, str | int | float | list | tuple) or is_path(given)
            else ()
        ):
            words += [] if value is False else [flag(name)] if value is True else [flag(name), str(value)]
    return shlex.join([*words, *options])


def _reversal(finding: Finding, population: Held, command: str) -> Finding:
    curve = population.curve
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
        population = held(prepare(call, data, deciding, loaded), "verdet diagnose")
        gauge, rule, steps = Gauge(population, call.reporting), population.rule, population.steps
        auc, eer = gauge.auc(), gauge.eer("interpolated")
        general = list(general_findings(gauge, auc.value, []))
        reversal = next((finding for finding in general if finding.code == "reversed-scores"), None)

        progress.report(Text("Looking through the columns"))
        examined = _sample(population.trials, call.reporting.seed)
        if steps.gate is not None and not np.isnan(examined.score).all():
            examined = examined.take(
                (~np.isnan(examined.score)).nonzero()[0]
            )  # What the gate stopped needs no explaining.
        used = examined.roles.taken | ({steps.attempts.attempt, steps.attempts.frame} if steps.attempts else set())
        columns, skipped = sort_columns(examined.table, used)
        scene = Scene(
            examined,
            rule,
            columns,
            DECISION_THRESHOLD if population.is_decision_log else threshold,
            far,
            call.reporting.seed,
        )
        skipped |= _drop_echoes(scene)
        if reversal is not None and any(
            any(categories.reversed_groups(categories.Tally(scene, name, column)))
            for name, column in columns.items()
            if isinstance(column, Categories)
        ):
            general, reversal = [finding for finding in general if finding is not reversal], None
        if reversal is not None:
            # The scores are turned round, so that other causes can be seen behind this one.
            scene = Scene(
                examined,
                rule._replace(distance=not rule.distance),
                columns,
                scene.given_threshold,
                far,
                call.reporting.seed,
            )
        turning = ["--distance"] * (reversal is not None and not rule.distance)
        call.keywords = {name: value for name, value in call.keywords.items() if not (reversal and name == "distance")}
        causes = sorted(_causes(scene), key=lambda pair: -pair[1])
        findings = [
            cause.finding(share, _command(call, trials, policy, turning + cause.options) if cause.options else None)
            for cause, share in causes
        ]
        if reversal is not None:
            findings.insert(0, _reversal(reversal, population, _command(call, trials, policy, turning)))
        # How the trials are spread over subjects is no cause of errors.
        findings += [
            replace(f, severity="note") if f.code == "dominant-subjects" else f for f in general if f is not reversal
        ]
        point = gauge.at("threshold", scene.threshold)
        result = Diagnosis(
            rule.symbol,
            population.counts(),
            auc,
            eer,
            point,
            len(examined),
            list(columns),
            skipped,
            **call.common(findings),
        )
        curves = {} if population.is_decision_log else {population.name: gauge.estimator}
        call.attach(result, curves=curves, thresholds=dict.fromkeys(curves, scene.threshold))
        return result
