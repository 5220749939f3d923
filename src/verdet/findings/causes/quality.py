"""Causes that a numeric column can show."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from verdet.curve import Floats, Mask, Rule
from verdet.curve.scores import cumulative, run_starts
from verdet.findings.causes.scene import LEAST_EXPLAINED, Cause, Chart, Scene, ranks
from verdet.messages import Text

DISCARDED = 0.2
_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4)
_SCORE_LIKE = re.compile("score|sim|dist|cos|euclid|llr|prob(?!e)|分数|相似度", re.IGNORECASE)


def discard_curve(quality: Floats, wrong: Mask) -> tuple[Floats, Floats]:
    """The share discarded, lowest quality first and ties together, and the error rate of what is left."""
    order = quality.argsort()
    starts = run_starts(quality[order])
    return starts / len(order), (wrong.sum() - cumulative(wrong[order])[starts]) / (len(order) - starts)


def discard_area(discarded: Floats, errors: Floats, most: float = DISCARDED) -> float:
    """The area under the error-versus-discard steps, up to ``most`` discarded."""
    return float(np.sum(errors * np.diff(np.minimum(discarded, most), append=most)))


def separation(scene: Scene, places: Floats) -> float:
    """How well the column alone tells the classes apart: 0 not at all, ±1 wholly."""
    return (
        float(2 * (places[scene.genuine].mean() - places[~scene.genuine].mean()))
        if scene.curve.has_both
        else 0.0
    )


def is_another_score(scene: Scene, name: str, values: Floats) -> bool:
    places = ranks(values)
    follows = [abs(_correlation(places[sample.rows], sample.badness)) for sample in scene.classes]
    apart = abs(separation(scene, places)) > 0.3
    return max(follows) > 0.97 or (apart and (min(follows) > 0.2 or bool(_SCORE_LIKE.search(name))))


def _correlation(one: Floats, other: Floats) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if len(one) > 2 and np.ptp(one) and np.ptp(other) else 0.0


def numeric_confound(scene: Scene, name: str, values: Floats) -> Iterator[Cause]:
    known = np.isfinite(values)
    medians = [
        float(np.median(part[:: 1 + len(part) // 50_000])) if len(part := values[known & rows]) else np.nan
        for rows in (scene.genuine, ~scene.genuine)
    ]
    if not abs(medians[0] - medians[1]) > 0.5 * values[known][:100_000].std():
        return
    places = ranks(values)
    apart = separation(scene, places)
    if abs(apart) >= 0.6 and scene.among(np.ones(len(values), bool)).go_together(
        np.sign(apart) * places, scene.genuine.astype(float), tries=2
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
            Text(
                "The system may be telling conditions apart, not people. Collect {impostor} trials in the same conditions as {genuine} ones."
            ),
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


def low_quality(scene: Scene, columns: tuple[str, ...], values: Floats) -> Iterator[Cause]:
    genuine = scene.classes[0]
    known = values[genuine.rows]
    places = (
        ranks(np.where(np.isnan(known), np.nanmedian(known), known))
        if np.isfinite(known).any()
        else np.zeros(len(known))
    )
    # Poor samples are often only the worst few, which the square brings out.
    low_is_bad = next(
        (
            low
            for low, lean in ((True, 1 - places), (False, places))
            if any(genuine.does_worse(lean**power, tries=4) for power in (1, 6))
        ),
        None,
    )
    if low_is_bad is None or not genuine.wrong.any():
        return
    quality = np.where(np.isnan(values), -np.inf, values if low_is_bad else -values)
    discarded, errors = discard_curve(quality[genuine.rows], genuine.wrong)
    steps = np.unique(discarded.searchsorted(_SHARES).clip(max=len(discarded) - 1))
    # A larger share must remove errors at twice their usual rate to be worth it.
    step = int(
        steps[(1 - errors[steps] * (1 - discarded[steps]) / errors[0] - 2 * discarded[steps]).argmax()]
    )
    if errors[step] > (1 - LEAST_EXPLAINED) * errors[0]:
        return
    levels = np.unique(quality[genuine.rows])
    least = Rule().threshold_between(float(levels[step - 1]), float(levels[step]), np.float32)
    poor = quality < least
    after, least = scene.error_without(poor), least if low_is_bad else -least
    shown = np.unique(discarded.searchsorted(np.linspace(0, 0.5, 101), "right") - 1)
    ideal = np.maximum(errors[0] - discarded[shown], 0) / (1 - discarded[shown])
    chart = Chart(
        discarded[shown].tolist(),
        [Text("By this column"), Text("Best possible")],
        [errors[shown].tolist(), ideal.tolist()],
        Text("Share of {genuine} trials discarded"),
        "FNMR",
        is_curve=True,
    )
    gate = [*(part for column in columns for part in ("--quality", column)), "--min-quality", repr(least)]
    yield Cause(
        "low-quality",
        columns[-1],
        max(scene.explained(after), 0.5 * (1 - errors[step] / errors[0])),
        Text(
            "{columns:list} explains the {false_rejects}: without the {share:~} of {genuine} trials {side} {least:g}, "
            "FNMR falls from {before:%} to {after:%}.",
            columns=columns,
            share=discarded[step],
            side=Text("below") if low_is_bad else Text("above"),
            least=least,
            before=errors[0],
            after=errors[step],
        ),
        Text("Ask for a new sample in those cases. What a gate stops still counts against {FRR}."),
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
        lambda: scene.changed(~poor),
    )
