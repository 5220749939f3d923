"""Causes that a column of categories can show."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from verdet.curve import Floats, Mask
from verdet.findings.causes.columns import Categories
from verdet.findings.causes.scene import LEAST_EXPLAINED, Cause, Chart, Scene
from verdet.messages import InputError, Text
from verdet.options import Deciding
from verdet.policy.fitting import fit_steps
from verdet.trials.table import BLANK
from verdet.trials.vocabulary import LIVENESS, MISSING_WORDS, plain_label

_MOST_BARS = 12
_MOST_TESTED = 4


class Tally:
    """A column's categories in each class: how many trials, how many errors, and how bad the scores."""

    def __init__(self, scene: Scene, name: str, column: Categories) -> None:
        self.scene, self.name, self.column, self.names = scene, name, column, column.names
        self.codes = [column.codes[sample.rows] for sample in scene.classes]
        self.sizes = self.sums([None, None])
        counts = scene.trials.counts
        self.trials = (
            self.sizes[1] if counts is None else self.sums([counts[sample.rows] for sample in scene.classes])[1]
        )
        """The impostor trials that each category's rows stand for."""
        self.errors = self.sums([sample.wrong for sample in scene.classes])
        self.shares = self.sizes / np.maximum(self.sizes.sum(1, keepdims=True), 1)

    def sums(self, values: list[Any]) -> Floats:
        return np.array([np.bincount(c, v, len(self.names)) for c, v in zip(self.codes, values, strict=True)], float)

    def standouts(self, side: int, values: Floats) -> list[int]:
        """The few categories in which these values are highest."""
        strength = np.bincount(self.codes[side], values - values.mean(), len(self.names)) / np.sqrt(
            np.maximum(self.sizes[side], 1)
        )
        return [int(code) for code in np.argsort(-strength, kind="stable")[:_MOST_TESTED] if strength[code] > 0]

    def rises(self, side: int, values: Floats) -> list[int]:
        """The categories in which these values are higher beyond chance."""
        if not len(values):
            return []
        sample, tries = self.scene.classes[side], len(self.names)
        return [
            c
            for c in self.standouts(side, values)
            if sample.go_together((self.codes[side] == c).astype(float), values, tries=tries)
        ]

    def chart(
        self, values: Floats, names: list[Text], across: Text, first: list[int], *, is_rate: bool = True
    ) -> Chart:
        shown = sorted(
            list(dict.fromkeys([*first, *np.argsort(-self.sizes.sum(0), kind="stable").tolist()]))[:_MOST_BARS]
        )
        rows = [[None if np.isnan(row[code]) else float(row[code]) for code in shown] for row in values]
        return Chart([self.names[code] for code in shown], names, rows, across, is_rate=is_rate)

    def rate_chart(self, first: list[int]) -> Chart:
        return self.chart(
            self.errors / np.where(self.sizes, self.sizes, np.nan),
            [Text("{FRR}"), Text("{FAR}")],
            Text("Error rate"),
            first,
        )

    def members(self, codes: list[int]) -> Mask:
        return np.isin(self.column.codes, codes)

    def leaving_out(self, codes: list[int]) -> list[str]:
        return [part for code in codes for part in ("--where", f"{self.name}!={self.names[code].replace(BLANK, '')}")]


def _change(scene: Scene, after: float | None) -> dict[str, Any]:
    return {"figure": scene.error_name, "before": scene.error, "after": after}


def reversed_groups(tally: Tally) -> Iterator[Cause]:
    scene = tally.scene
    if not scene.curve.has_both:
        return
    rates = tally.errors / np.maximum(tally.sizes, 1)
    flipped = []
    for code in np.argsort(-rates.sum(0), kind="stable")[: 5 * _MOST_TESTED].tolist():
        members = tally.column.codes == code
        if (
            tally.sizes[:, code].min() >= 3
            and rates[:, code].sum() > 0.8
            and (scene.curve_of(members).auc() or 0) < 0.35
        ):
            sample = scene.among(members)
            if sample.go_together(
                scene.genuine[members].astype(float),
                -np.nan_to_num(scene.levels[members].clip(-1e100, 1e100)),
                tries=len(tally.names),
            ):
                flipped.append(code)
    members = tally.members(flipped)
    rest = scene.curve_of(~members) if flipped else None
    if rest is not None and (rest.auc() or 0) > 0.5:
        after = scene.error_of(rest)
        yield Cause(
            "reversed-scores",
            tally.name,
            max(scene.explained(after), LEAST_EXPLAINED),
            Text(
                "Where {column:q} is {values:list}, scores or labels are reversed (AUC {auc:.2f}). Without those "
                "trials, {figure} is {after:%}, not {before:%}.",
                column=tally.name,
                values=[tally.names[code] for code in flipped],
                auc=scene.curve_of(members).auc(),
                **_change(scene, after),
            ),
            Text("That source may write distances or swapped labels. Mend it there; until then, leave it out."),
            tally.leaving_out(flipped),
            {
                "values": [tally.names[code] for code in flipped],
                "chart": tally.rate_chart(flipped),
                **_change(scene, after),
            },
            lambda: scene.changed(~members),
        )


def confounds(tally: Tally) -> Iterator[Cause]:
    """Do the two classes come from the same conditions?"""
    scene, (genuine, impostor) = tally.scene, tally.shares
    distance = float(np.abs(genuine - impostor).sum() / 2)
    # A column that is filled only for impostors, such as their attack type, says nothing of conditions.
    unset = all(
        plain_label(tally.names[code]) in {*MISSING_WORDS, BLANK, *LIVENESS.positive} for code in genuine.nonzero()[0]
    )
    unset |= (
        np.count_nonzero(genuine) == 1
        and len(tally.names) > 2
        and bool(set(map(plain_label, scene.trials.negative)) & LIVENESS.negative)
    )
    if not scene.curve.has_both or distance < 0.3 or tally.column.holds_labels or unset:
        return
    foreign, uncovered = (
        float(impostor[genuine <= 0.1 * impostor].sum()),
        float(genuine[impostor <= 0.05 * genuine].sum()),
    )
    everyone = scene.among(np.ones(len(scene.levels), bool))
    # The split of the categories is chosen from the data, so every possible split counts as tried.
    tries = 2 ** min(len(tally.names) - 1, 20)
    if not everyone.go_together(
        (genuine > impostor)[tally.column.codes].astype(float), scene.genuine.astype(float), tries=tries
    ):
        return
    narrow = uncovered >= 0.3 and foreign < 0.3
    if not narrow and foreign < 0.3 and distance < 0.5:
        return
    codes = np.argsort(-(genuine - impostor) if narrow else genuine - impostor, kind="stable")[:_MOST_BARS].tolist()
    codes = [
        c for c in codes if (impostor[c] <= 0.05 * genuine[c] and genuine[c] if narrow else impostor[c] > genuine[c])
    ]
    values = {
        "column": tally.name,
        "values": [tally.names[code] for code in codes],
        "g": genuine[codes].sum(),
        "i": impostor[codes].sum(),
    }
    chart = tally.chart(tally.shares, [Text("{Genuine}"), Text("{Impostor}")], Text("Share of the class"), codes)
    members = tally.members(codes)
    # Where impostors come from both kinds of condition, the scores show whether that matters.
    foreign_rows, impostors = members[scene.classes[1].rows], scene.classes[1]
    if (
        not narrow
        and min(foreign_rows.sum(), (~foreign_rows).sum()) >= 200
        and not any(impostors.go_together(foreign_rows.astype(float), sign * impostors.badness) for sign in (1, -1))
    ):
        return
    after = scene.error_without(members)
    yield Cause(
        "narrow-impostors" if narrow else "class-confound",
        tally.name,
        max(distance, 1 - scene.error / after if after else 0),
        Text(
            "Where {column:q} is {values:list}, there are {g:~} of the {genuine} trials but {i:~} of the {impostor} "
            "ones.",
            **values,
        ),
        Text("{FAR} is unknown in those conditions. Add {impostor} trials there.")
        if narrow
        else Text(
            "The system may be telling conditions apart, not people. Collect {impostor} trials in the same conditions "
            "as {genuine} ones."
        ),
        ["--by", tally.name] if after is None or narrow else tally.leaving_out(codes),
        {"values": values["values"], "distance": distance, "chart": chart, **_change(scene, after)},
    )


def score_shift(tally: Tally) -> Iterator[Cause]:
    scene, impostors = tally.scene, tally.scene.classes[1]
    if not scene.curve.has_both:
        return
    lean = impostors.badness
    odd = [code for values in (lean, -lean, lean**2) for code in tally.rises(1, values)]
    if not odd:
        return
    # Groups too small to normalize are left out of the repair, and of its measure.
    small = ((tally.trials < 100) & (tally.sizes.sum(0) > 0)).nonzero()[0].tolist()
    within = scene.changed(~tally.members(small)) if small and np.count_nonzero(tally.trials >= 100) > 1 else scene
    options = Deciding(distance=scene.rule.distance, normalize_by=tally.name)
    try:
        repaired = within.changed(scores=fit_steps(within.trials, options, scene.seed, None)[1])
    except InputError:
        return
    if within.explained(repaired.error) < LEAST_EXPLAINED:
        return
    scores = [
        np.nan_to_num(scene.trials.score[sample.rows].astype(float), posinf=0, neginf=0) for sample in scene.classes
    ]
    sizes = np.where(tally.sizes, tally.sizes, np.nan)
    means = tally.sums(scores) / sizes
    spreads = np.sqrt(np.maximum(tally.sums([values**2 for values in scores]) / sizes - means**2, 0))[1]
    low, high = int(np.nanargmin(means[1])), int(np.nanargmax(means[1]))
    if means[1, high] - means[1, low] < np.nanmax(spreads) - np.nanmin(spreads):
        low, high = int(np.nanargmin(spreads)), int(np.nanargmax(spreads))
    yield Cause(
        "score-shift",
        tally.name,
        within.explained(repaired.error),
        Text(
            "Scores are shifted or scaled by {column:q}: {impostor} scores are {a_mean:.3g} ± {a_spread:.2g} for "
            "{a:q} but {b_mean:.3g} ± {b_spread:.2g} for {b:q}. Normalized, {figure} falls from {before:%} to "
            "{after:%}.",
            column=tally.name,
            a=tally.names[low],
            a_mean=means[1, low],
            a_spread=spreads[low],
            b=tally.names[high],
            b_mean=means[1, high],
            b_spread=spreads[high],
            **_change(within, repaired.error),
        ),
        Text("Look for a difference in capture, such as volume or light, or normalize each group."),
        ["--normalize-by", tally.name, *(tally.leaving_out(small) if within is not scene else [])],
        {
            "chart": tally.chart(
                means, [Text("{Genuine}"), Text("{Impostor}")], Text("Mean score"), [low, high], is_rate=False
            ),
            **_change(within, repaired.error),
        },
        lambda: repaired,
    )


def weak_groups(tally: Tally) -> Iterator[Cause]:
    scene = tally.scene
    worse = {
        code
        for side, sample in enumerate(scene.classes)
        for values in (sample.badness, sample.wrong.astype(float))
        for code in tally.rises(side, values)
    }
    rates = tally.errors / np.maximum(tally.sizes, 1)
    others = (tally.errors.sum(1, keepdims=True) - tally.errors) / np.maximum(
        tally.sizes.sum(1, keepdims=True) - tally.sizes, 1
    )
    codes = sorted(code for code in worse if (rates[:, code] > 2 * others[:, code]).any())
    # A column such as the system's own decision follows from the score, and so is no cause of it.
    if not codes or (rates[:, codes].max() > 0.98 and tally.column.holds_labels):
        return
    members = tally.members(codes)
    after = scene.error_without(members)
    if scene.explained(after) >= 1.5 * LEAST_EXPLAINED:
        values = [tally.names[code] for code in codes]
        yield Cause(
            "weak-group",
            tally.name,
            scene.explained(after),
            Text(
                "Trials where {column:q} is {values:list} do much worse. Without them, {figure} is {after:%}, not "
                "{before:%}.",
                column=tally.name,
                values=values,
                **_change(scene, after),
            ),
            Text(
                "Improve the capture or the model there, or give it a threshold of its own with verdet threshold "
                "--threshold-by."
            ),
            ["--by", tally.name],
            {"values": values, "chart": tally.rate_chart(codes), **_change(scene, after)},
            lambda: scene.changed(~members),
        )


def sides_within(column: Categories) -> Mask | None:
    """Where the sides differ, in a column of values such as rgb-rgb and rgb-ir."""
    parts = [re.split(r"\s*(?:->|[-_/+:|]|\bvs\b)\s*", name) for name in column.names]
    if any(len(pair) != 2 for pair in parts) or all(one != other for one, other in parts):
        return None
    return np.array([one != other for one, other in parts])[column.codes]


def sides_differ(one: Categories, other: Categories) -> Mask:
    same = np.array([one.names.index(name) if name in one.names else -1 for name in other.names])
    return one.codes != same[other.codes]


def channel_mismatch(scene: Scene, columns: tuple[str, ...], differ: Mask) -> Iterator[Cause]:
    genuine = scene.classes[0]
    if not genuine.does_worse(differ[genuine.rows].astype(float)):
        return
    after = scene.error_without(differ)
    if scene.explained(after) < LEAST_EXPLAINED:
        return
    tally = Tally(scene, columns[-1], Categories(differ.astype(np.int8), [Text("Same"), Text("Different")]))
    rates = tally.errors[0] / np.maximum(tally.sizes[0], 1)
    yield Cause(
        "channel-mismatch",
        columns[-1],
        scene.explained(after),
        Text(
            "Trials whose sides differ in {columns:list} have {FRR} {different:%}, against {same:%}. Without them, "
            "{figure} is {after:%}, not {before:%}.",
            columns=columns,
            different=rates[1],
            same=rates[0],
            **_change(scene, after),
        ),
        Text("Enrol and verify on the same channel, or train across channels. A threshold for each pairing helps too."),
        [part for column in columns for part in ("--by", column)],
        {"columns": list(columns), "chart": tally.rate_chart([]), **_change(scene, after)},
        lambda: scene.changed(~differ),
    )


def follows_the_score(scene: Scene, column: Categories) -> bool:
    """Such as a band of the score, or whether the decision was right: a result of the score, and so no cause."""
    changes = []
    for sample in scene.classes:
        rows = sample.rows[:: 1 + len(sample.rows) // 20_000]
        changes.append(int(np.count_nonzero(np.diff(column.codes[rows][scene.levels[rows].argsort()]))))
    return min(changes) > 0 and max(changes) < len(column.names) and len(scene.levels) > 20 * len(column.names)


def causes_in(scene: Scene, name: str, column: Categories) -> list[Cause]:
    """The most specific account that this column gives of the errors."""
    tally = Tally(scene, name, column)
    if found := [*reversed_groups(tally)] or [*confounds(tally)]:
        return found
    differ = sides_within(column)
    removal = [*(() if differ is None else channel_mismatch(scene, (name,), differ))] or [*weak_groups(tally)]
    return prefer_repair([*score_shift(tally)], removal)


def prefer_repair(repairs: list[Cause], removals: list[Cause]) -> list[Cause]:
    """Leaving trials out always helps at least as much as repairing them, so a repair need only come close."""
    best = max((cause.explains for cause in repairs), default=0)
    return repairs if best >= 0.7 * max((cause.explains for cause in removals), default=0) else removals
