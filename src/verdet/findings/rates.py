"""Findings about the curve and its points."""

from collections.abc import Iterator, Sequence

from verdet.curve import Curve
from verdet.messages import Finding, InputError, Text, percent
from verdet.messages.names import rate_name
from verdet.uncertainty import Point, Rate
from verdet.uncertainty.estimator import FEW_ERRORS
from verdet.uncertainty.sizes import trials_to_prove

_COARSE_VALUES = 20
_LARGE_TIE = 10


def reversed_scores(curve: Curve, auc: float | None, other_label: str | None) -> Iterator[Finding]:
    """``other_label`` is the label that is not the positive one now."""
    if curve.genuine.failed or curve.impostor.failed:
        auc = curve.scored_only().auc()
    if auc is None or auc >= 0.5:
        return
    sizes = {"g": curve.genuine.total, "i": curve.impostor.total}
    direction = Text("leave out {distance}") if curve.rule.distance else Text("give {distance}")
    swap = Text("--positive {label:q}", label=other_label) if other_label is not None else Text("--positive")
    yield Finding(
        "reversed-scores",
        "warning",
        Text("AUC is {auc:.4f}, below 0.5: {impostor} trials score better than {genuine} ones.", auc=auc),
        Text(
            "If the scores point the other way, {direction} ({g:n} {genuine}, {i:n} {impostor}). If the labels are "
            "swapped, give {swap} ({i:n} {genuine}, {g:n} {impostor}). Both give AUC {flipped:.4f}, but they exchange "
            "{FAR} and {FRR}.",
            direction=direction,
            swap=swap,
            flipped=1 - auc,
            **sizes,
        ),
        details={
            "auc": auc,
            "distance": {"genuine": sizes["g"], "impostor": sizes["i"]},
            "positive": {"genuine": sizes["i"], "impostor": sizes["g"]},
        },
    )


def reversal_error(file: str, scenario: str | None, auc: float, fix: Text) -> InputError:
    return InputError(
        Text(
            "{where} has an AUC of {auc:.4f}, surely below 0.5: its scores are reversed, so there is no verdict and no "
            "policy. {fix}",
            where=file if scenario is None else Text("Scenario {name:q} of {file}", name=scenario, file=file),
            auc=auc,
            fix=fix,
        ),
        "reversed-scores",
    )


def no_error_seen(
    error_type: str, rate: Rate, bound: float, goal: float | None, confidence: float, has_subjects: bool
) -> Text:
    """As in: No false accept in 50 tries. FAR could still be 5.8%; proving 0.1% takes 2,995."""
    if not goal or goal >= bound:
        goal = next(
            decade
            for decade in (float(f"1e-{n}") for n in range(3 if error_type == "far" else 2, 300))
            if decade < bound
        )
    values = {
        "error": Text("{false_accept}") if error_type == "far" else Text("{false_reject}"),
        "rate": rate_name(error_type),
        "n": rate.total,
        "bound": percent(bound, 2 if bound == rate.at_most != rate.high else None),
        "goal": goal,
    }
    if rate.method == "padded" and not has_subjects:
        return Text("No {error} in {n:try|tries}. {rate} could still be {bound}.", **values)
    if rate.method == "padded":
        return Text(
            "No {error} in {n:try|tries}. {rate} could still be {bound}, even if no rare, unseen subject is far "
            "worse; proving {goal:%} takes {needed:n} {cells}.",
            needed=trials_to_prove(goal, (1 - confidence) / 2),
            cells=Text("pairs of subjects") if error_type == "far" else Text("different subjects"),
            **values,
        )
    return Text(
        "No {error} in {n:try|tries}. {rate} could still be {bound}; proving {goal:%} takes {needed:n}.",
        needed=trials_to_prove(goal, (1 - confidence) / (1 if bound == rate.at_most else 2)),
        **values,
    )


def few_errors(
    points: Sequence[Point], confidence: float, *, asked: bool, two_sided: bool = False, has_subjects: bool = False
) -> Iterator[Finding]:
    """For each class, the rate that rests on the fewest errors. A warning if the user asked for its point.

    It quotes the upper limit that stands beside it: the interval's end if ``two_sided``, else the one-sided bound.
    """
    for error_type in ("far", "frr"):
        rates = [(getattr(p, error_type), p) for p in points if getattr(p, error_type).value is not None]
        rate, point = min(rates, key=lambda pair: pair[0].errors, default=(None, None))
        if rate is None or point is None or rate.errors >= FEW_ERRORS or rate.errors == rate.total:
            continue
        bound = rate.high if two_sided else rate.at_most
        if rate.errors == 0:
            message = no_error_seen(
                error_type, rate, bound, (point.target or {}).get(error_type), confidence, has_subjects
            )
        else:
            message = Text(
                "{rate} {value:%} rests on {k:error|errors} in {n:try|tries}, and could be {bound:%}.",
                rate=Text("The weighted {rate}", rate=rate_name(error_type))
                if rate.weighted
                else rate_name(error_type),
                value=rate.value,
                k=rate.errors,
                n=rate.total,
                bound=bound,
            )
        yield Finding(
            "few-errors",
            "warning" if asked else "note",
            message,
            Text("Quote the bound, or test more people.")
            if rate.method == "padded" and has_subjects
            else Text("Quote the bound, or collect more data."),
            details={"rate": error_type, "errors": rate.errors, "total": rate.total, "at_most": rate.at_most},
        )


def few_for_bootstrap(points: Sequence[Point]) -> Iterator[Finding]:
    rates = [
        (error_type, rate)
        for p in points
        for error_type, rate in (("far", p.far), ("frr", p.frr), ("attack", p.attacks))
        if rate
    ]
    drawn = [
        (rate.errors, error_type)
        for error_type, rate in rates
        if rate.method == "bootstrap" and rate.errors is not None
    ]
    errors, error_type = min(drawn, default=(FEW_ERRORS, ""))
    if errors < FEW_ERRORS:
        yield Finding(
            "few-errors",
            "warning",
            Text(
                "The bootstrap of {rate} rests on {k:error|errors}. With fewer than {least}, it holds the truth less "
                "often than it says.",
                rate=rate_name(error_type),
                k=errors,
                least=FEW_ERRORS,
            ),
            Text("Unless a scheme asks for it, leave out --interval."),
            details={"rate": error_type, "errors": errors, "method": "bootstrap"},
        )


def small_targets(points: Sequence[Point]) -> Iterator[Finding]:
    for point in points:
        for error_type, target in (point.target or {}).items():
            if error_type == "per_hour":
                continue
            total = getattr(point, error_type).total
            if point.threshold is None:
                continue
            if target > 0 and 1 / total > target:
                message = Text(
                    "{n:n} trials cannot resolve {rate} {target:%}: one error is already {step:%}.",
                    n=total,
                    rate=rate_name(error_type),
                    target=target,
                    step=1 / total,
                )
                advice = Text(
                    "The point shown has no error. Resolving that rate takes {n:n} trials or more.", n=1 / target
                )
            elif error_type == "far" and point.tp == point.fp == 0:
                message = Text("Only rejecting every trial meets {FAR} {target:%}.", target=target)
                advice = Text("Look at the best {impostor} scores: they may be mislabelled or tied.")
            else:
                continue
            yield Finding(
                "target-too-small",
                "warning",
                message,
                advice,
                details={"rate": error_type, "target": target, "total": total},
            )


def coarse_scores(curve: Curve, points: Sequence[Point]) -> Iterator[Finding]:
    """Ties matter where there are only a few values, or where one of them moves a rate a long way."""
    scored = sum(c.total - c.failed for c in (curve.genuine, curve.impostor))
    cut, distinct = curve.most_lenient, 0
    while cut < curve.strictest and distinct <= _COARSE_VALUES:
        cut, distinct = curve.cut_above(curve.gap(cut)[1]), distinct + 1
    advice = Text("Rates jump from one threshold to the next. Save the scores unrounded if you can.")
    if 0 < distinct <= min(_COARSE_VALUES, scored / 2):
        message = Text("The {n:n} scores take only {k:distinct value|distinct values}.", n=scored, k=distinct)
        yield Finding("coarse-scores", "warning", message, advice, details={"distinct": distinct})
        return
    for point in points:
        if point.threshold is None:
            continue
        cut = curve.cut_at_threshold(point.threshold)
        for level in filter(lambda level: abs(level) < float("inf"), curve.gap(cut)):
            lenient, strict = curve.errors(curve.cut_at(level)), curve.errors(curve.cut_above(level))
            for before, after in zip(lenient, strict, strict=True):
                tied = abs(after - before)
                if tied >= _LARGE_TIE and tied >= 0.15 * max(before, after):
                    score = float(curve.rule.turn(level))
                    message = Text(
                        "{n:n} trials of one class share the score {score}, next to a reported threshold.",
                        n=tied,
                        score=score,
                    )
                    yield Finding("coarse-scores", "warning", message, advice, details={"score": score, "tied": tied})
                    return
