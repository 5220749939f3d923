"""Causes that a numeric column can show."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from verdet.arrays import Floats, Mask, run_starts
from verdet.curve import Rule
from verdet.findings.causes.examined import (
    LEAST_EXPLAINED,
    Cause,
    Chart,
    Examined,
    confound_advice,
    in_the_field,
    ranks,
)
from verdet.messages import Text
from verdet.messages.names import class_name, errors_name

DISCARDED = 0.2
_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4)
_SCORE_LIKE = re.compile("score|sim|dist|cos|euclid|llr|prob(?!e)|分数|相似度", re.IGNORECASE)


def discard_curve(quality: Floats, wrong: Mask, amounts: Floats) -> tuple[Floats, Floats]:
    """The share discarded, lowest quality first and ties together, and the error rate of what is left."""
    order = quality.argsort()
    starts = run_starts(quality[order])
    gone, errors = (np.append(0, own[order].cumsum()) for own in (amounts, amounts * wrong))
    return gone[starts] / gone[-1], (errors[-1] - errors[starts]) / (gone[-1] - gone[starts])


def discard_area(discarded: Floats, errors: Floats, most: float = DISCARDED) -> float:
    """The area under the error-versus-discard steps, up to ``most`` discarded."""
    return float(np.sum(errors * np.diff(np.minimum(discarded, most), append=most)))


def separation(examined: Examined, places: Floats) -> float:
    """How well the column alone tells the classes apart: 0 not at all, ±1 wholly."""
    return (
        float(2 * (places[examined.genuine].mean() - places[~examined.genuine].mean()))
        if examined.curve.has_both
        else 0.0
    )


def is_another_score(examined: Examined, name: str, values: Floats) -> bool:
    places = ranks(values)
    follows = [abs(_correlation(places[sample.rows], sample.badness)) for sample in examined.classes]
    apart = abs(separation(examined, places)) > 0.3
    return max(follows) > 0.97 or (apart and (min(follows) > 0.2 or bool(_SCORE_LIKE.search(name))))


def _correlation(one: Floats, other: Floats) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if len(one) > 2 and np.ptp(one) and np.ptp(other) else 0.0


def numeric_confound(examined: Examined, name: str, values: Floats) -> Iterator[Cause]:
    known = np.isfinite(values)
    medians = [
        float(np.median(part[:: 1 + len(part) // 50_000])) if len(part := values[known & rows]) else np.nan
        for rows in (examined.genuine, ~examined.genuine)
    ]
    if not abs(medians[0] - medians[1]) > 0.5 * values[known][:100_000].std():
        return
    places = ranks(values)
    apart = separation(examined, places)
    if abs(apart) >= 0.6 and examined.among(np.ones(len(values), bool)).go_together(
        np.sign(apart) * places, examined.genuine.astype(float), tries=2
    ):
        yield Cause(
            "class-confound",
            name,
            abs(apart),
            Text(
                "{column:q} is typically {g:.3g} in {genuine} trials but {i:.3g} in {impostor} ones.",
                column=name,
                g=medians[0],
                i=medians[1],
            ),
            confound_advice(),
            details={
                "chart": Chart(
                    [Text("{Genuine}"), Text("{Impostor}")],
                    [Text("Median")],
                    [[*medians]],
                    Text("{name}", name=name),
                    is_rate=False,
                )
            },
        )


def numeric_shift(examined: Examined, name: str, values: Floats) -> Iterator[Cause]:
    """Scores of both classes that rise or fall with a column, such as the volume."""
    impostors = examined.classes[1]
    own, levels = values[impostors.rows], examined.levels[impostors.rows]
    known = np.isfinite(own) & np.isfinite(levels)
    if not examined.curve.has_both or abs(_correlation(own[known], levels[known])) < 0.2:
        return
    slope, centre = float(np.polyfit(own[known], levels[known], 1)[0]), own[known].mean()
    lean = np.where(np.isfinite(values), values - centre, 0)
    repaired = examined.changed(scores=examined.rule.turn(examined.levels - slope * lean))
    if examined.explained(repaired.error) >= LEAST_EXPLAINED and impostors.go_together(
        slope * lean[impostors.rows], impostors.badness, tries=2
    ):
        change = examined.change(repaired.error)
        chart = Chart(
            [Text("As given"), Text("Without the drift")],
            [examined.error_name],
            [[examined.error, repaired.error]],
            Text("Error rate"),
        )
        message = Text(
            "Scores drift with {column:q}, by {slope:.3g} for each unit. Without that drift, {figure} is {after:%}, "
            "not {before:%}.",
            column=name,
            slope=examined.rule.turn(slope),
            **change,
        )
        advice = Text("Even it out before scoring, or put it in bands and give those to --normalize-by.")
        yield Cause(
            "score-shift",
            name,
            examined.explained(repaired.error),
            message,
            advice,
            details={"chart": chart, **change},
            without=lambda: repaired,
        )


def low_quality(examined: Examined, columns: tuple[str, ...], values: Floats) -> list[Cause]:
    """Poor samples mostly fail to match their owner, but some systems match them with anyone."""
    return [*_poor_samples(examined, columns, values, 0)] or [*_poor_samples(examined, columns, values, 1)]


def _poor_samples(examined: Examined, columns: tuple[str, ...], values: Floats, kind: int) -> Iterator[Cause]:
    sample = examined.classes[kind]
    noun, rate = class_name(("frr", "far")[kind]), ("FNMR", "FMR")[kind]
    known = values[sample.rows]
    places = ranks(known)
    # Poor samples are often only the worst few, which the square brings out.
    low_is_bad = next(
        (
            low
            for low, lean in ((True, 1 - places), (False, places))
            if any(sample.does_worse(lean**power, tries=4) for power in (1, 6))
        ),
        None,
    )
    if low_is_bad is None or not sample.wrong.any():
        return
    quality = np.where(np.isnan(values), -np.inf, values if low_is_bad else -values)
    discarded, errors = discard_curve(quality[sample.rows], sample.wrong, sample.amounts)
    steps = np.unique(discarded.searchsorted(_SHARES).clip(max=len(discarded) - 1))
    # A larger share must remove errors at twice their usual rate to be worth it.
    step = int(steps[(1 - errors[steps] * (1 - discarded[steps]) / errors[0] - 2 * discarded[steps]).argmax()])
    if errors[step] > (1 - LEAST_EXPLAINED) * errors[0]:
        return
    levels = np.unique(quality[sample.rows])
    least = Rule().threshold_between(float(levels[step - 1]), float(levels[step]), np.float32, step=1.0)
    poor = quality < least
    after, least = examined.error_without(poor), least if low_is_bad else -least
    if kind and examined.explained(after) < LEAST_EXPLAINED:
        return
    shown = np.unique(discarded.searchsorted(np.linspace(0, 0.5, 101), "right") - 1)
    ideal = np.maximum(errors[0] - discarded[shown], 0) / (1 - discarded[shown])
    chart = Chart(
        discarded[shown].tolist(),
        [Text("By this column"), Text("Best possible")],
        [errors[shown].tolist(), ideal.tolist()],
        Text("Share of {kind} trials discarded", kind=noun),
        rate,
        is_curve=True,
    )
    gate = [*(part for column in columns for part in ("--quality", column)), "--min-quality", repr(least)]
    yield Cause(
        "low-quality",
        columns[-1],
        max(examined.explained(after), (not kind) * 0.5 * (1 - errors[step] / errors[0])),
        Text(
            "{columns:list} explains the {errors}: without the {share:~} of {kind} trials {side} {least:g}, {rate} "
            "falls from {before:%} to {after:%}.",
            errors=errors_name(("frr", "far")[kind]),
            kind=noun,
            rate=rate,
            columns=columns,
            share=discarded[step],
            side=Text("below") if low_is_bad else Text("above"),
            least=least,
            before=errors[0],
            after=errors[step],
        ),
        in_the_field(
            Text("Ask for a new sample in those cases. What a gate stops still counts against {FRR}."),
            Text("Find out why the model does worse there, or send those cases to review."),
        ),
        gate if low_is_bad else ["--where", f"{columns[0]}<={least!r}"],
        {
            "columns": list(columns),
            "min_quality" if low_is_bad else "max_value": least,
            "discarded": float(discarded[step]),
            "before": float(errors[0]),
            "after": float(errors[step]),
            "discard_area": discard_area(discarded, errors),
            "chart": chart,
        },
        lambda: examined.changed(~poor),
    )
