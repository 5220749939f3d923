"""Causes that a column of categories can show."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from verdet.findings.causes.breakdown import MOST_BARS, MOST_TESTED, Breakdown
from verdet.findings.causes.channels import channel_mismatch, sides_within
from verdet.findings.causes.columns import Categories
from verdet.findings.causes.examined import LEAST_EXPLAINED, Cause, Examined, confound_advice, in_the_field
from verdet.io.spelling import MISSING_WORDS, plain_label
from verdet.io.table import BLANK
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.policy.cross_fitting import fit_steps
from verdet.trials.vocabulary import LIVENESS


def reversed_groups(breakdown: Breakdown) -> Iterator[Cause]:
    examined = breakdown.examined
    if not examined.curve.has_both:
        return
    rates = breakdown.rates
    flipped = []
    for code in np.argsort(-rates.sum(0), kind="stable")[: 5 * MOST_TESTED].tolist():
        members = breakdown.column.codes == code
        if (
            breakdown.sizes[:, code].min() >= 3
            and rates[:, code].sum() > 0.8
            and (examined.curve_of(members).auc() or 0) < 0.35
        ):
            sample = examined.among(members)
            if sample.go_together(
                examined.genuine[members].astype(float),
                -np.nan_to_num(examined.levels[members].clip(-1e100, 1e100)),
                tries=len(breakdown.names),
            ):
                flipped.append(code)
    members = breakdown.members(flipped)
    rest = examined.curve_of(~members) if flipped else None
    if rest is not None and (rest.auc() or 0) > 0.5:
        after = examined.error_of(rest)
        yield Cause(
            "reversed-scores",
            breakdown.name,
            max(examined.explained(after), LEAST_EXPLAINED),
            Text(
                "Where {column:q} is {values:list}, scores or labels are reversed (AUC {auc:.2f}). Without those "
                "trials, {figure} is {after:%}, not {before:%}.",
                column=breakdown.name,
                values=[breakdown.names[code] for code in flipped],
                auc=examined.curve_of(members).auc(),
                **examined.change(after),
            ),
            Text("That source may write distances or swapped labels. Mend it there; until then, leave it out."),
            breakdown.leaving_out(flipped),
            {
                "values": [breakdown.names[code] for code in flipped],
                "chart": breakdown.rate_chart(flipped),
                **examined.change(after),
            },
            lambda: examined.changed(~members),
        )


def confounds(breakdown: Breakdown) -> Iterator[Cause]:
    """Do the two classes come from the same conditions?"""
    examined, (genuine, impostor) = breakdown.examined, breakdown.shares
    distance = float(np.abs(genuine - impostor).sum() / 2)
    # A column that is filled only for impostors, such as their attack type, says nothing of conditions.
    unset = all(
        plain_label(breakdown.names[code]) in {*MISSING_WORDS, BLANK, *LIVENESS.positive}
        for code in genuine.nonzero()[0]
    )
    unset |= (
        np.count_nonzero(genuine) == 1
        and len(breakdown.names) > 2
        and bool(set(map(plain_label, examined.trials.negative)) & LIVENESS.negative)
    )
    if not examined.curve.has_both or distance < 0.3 or breakdown.column.holds_labels or unset:
        return
    foreign, uncovered = (
        float(impostor[genuine <= 0.1 * impostor].sum()),
        float(genuine[impostor <= 0.05 * genuine].sum()),
    )
    everyone = examined.among(np.ones(len(examined.levels), bool))
    # The split of the categories is chosen from the data, so every possible split counts as tried.
    tries = 2 ** min(len(breakdown.names) - 1, 20)
    if not everyone.go_together(
        (genuine > impostor)[breakdown.column.codes].astype(float), examined.genuine.astype(float), tries=tries
    ):
        return
    narrow = uncovered >= 0.3 and foreign < 0.3
    if not narrow and foreign < 0.3 and distance < 0.5:
        return
    codes = np.argsort(-(genuine - impostor) if narrow else genuine - impostor, kind="stable")[:MOST_BARS].tolist()
    codes = [
        c for c in codes if (impostor[c] <= 0.05 * genuine[c] and genuine[c] if narrow else impostor[c] > genuine[c])
    ]
    values = {
        "column": breakdown.name,
        "values": [breakdown.names[code] for code in codes],
        "g": genuine[codes].sum(),
        "i": impostor[codes].sum(),
    }
    chart = breakdown.chart(
        breakdown.shares, [Text("{Genuine}"), Text("{Impostor}")], Text("Share of the class"), codes
    )
    members = breakdown.members(codes)
    # Where impostors come from both kinds of condition, the scores show whether that matters.
    foreign_rows, impostors = members[examined.classes[1].rows], examined.classes[1]
    if (
        not narrow
        and min(foreign_rows.sum(), (~foreign_rows).sum()) >= 200
        and not any(impostors.go_together(foreign_rows.astype(float), sign * impostors.badness) for sign in (1, -1))
    ):
        return
    after = examined.error_without(members)
    yield Cause(
        "narrow-impostors" if narrow else "class-confound",
        breakdown.name,
        max(distance, 1 - examined.error / after if after else 0),
        Text(
            "Where {column:q} is {values:list}, there are {g:~} of the {genuine} trials but {i:~} of the {impostor} "
            "ones.",
            **values,
        ),
        Text("{FAR} is unknown in those conditions. Add {impostor} trials there.") if narrow else confound_advice(),
        ["--by", breakdown.name] if after is None or narrow else breakdown.leaving_out(codes),
        {"values": values["values"], "distance": distance, "chart": chart, **examined.change(after)},
    )


def score_shift(breakdown: Breakdown) -> Iterator[Cause]:
    examined, impostors = breakdown.examined, breakdown.examined.classes[1]
    if not examined.curve.has_both:
        return
    lean = impostors.badness
    odd = [code for values in (lean, -lean, lean**2) for code in breakdown.rises(1, values)]
    if not odd:
        return
    # Groups too small to normalize are left out of the repair, and of its measure.
    small = ((breakdown.trials < 100) & (breakdown.sizes.sum(0) > 0)).nonzero()[0].tolist()
    within = (
        examined.changed(~breakdown.members(small))
        if small and np.count_nonzero(breakdown.trials >= 100) > 1
        else examined
    )
    options = Options(distance=examined.rule.distance, normalize_by=breakdown.name, seed=examined.seed)
    try:
        repaired = within.changed(scores=fit_steps(within.trials, options)[1])
    except InputError:
        return
    if within.explained(repaired.error) < LEAST_EXPLAINED:
        return
    scores = [
        np.nan_to_num(examined.trials.score[sample.rows].astype(float), posinf=0, neginf=0)
        for sample in examined.classes
    ]
    sizes = np.where(breakdown.sizes, breakdown.sizes, np.nan)
    means = breakdown.sums(scores) / sizes
    spreads = np.sqrt(np.maximum(breakdown.sums([values**2 for values in scores]) / sizes - means**2, 0))[1]
    low, high = int(np.nanargmin(means[1])), int(np.nanargmax(means[1]))
    if means[1, high] - means[1, low] < np.nanmax(spreads) - np.nanmin(spreads):
        low, high = int(np.nanargmin(spreads)), int(np.nanargmax(spreads))
    yield Cause(
        "score-shift",
        breakdown.name,
        within.explained(repaired.error),
        Text(
            "Scores are shifted or scaled by {column:q}: {impostor} scores are {a_mean:.3g} ± {a_spread:.2g} for "
            "{a:q} but {b_mean:.3g} ± {b_spread:.2g} for {b:q}. Normalized, {figure} falls from {before:%} to "
            "{after:%}.",
            column=breakdown.name,
            a=breakdown.names[low],
            a_mean=means[1, low],
            a_spread=spreads[low],
            b=breakdown.names[high],
            b_mean=means[1, high],
            b_spread=spreads[high],
            **within.change(repaired.error),
        ),
        in_the_field(
            Text("Look for a difference in capture, such as volume or light, or normalize each group."),
            Text("Look for a difference in how each group's data is made, or normalize each group."),
        ),
        ["--normalize-by", breakdown.name, *(breakdown.leaving_out(small) if within is not examined else [])],
        {
            "chart": breakdown.chart(
                means, [Text("{Genuine}"), Text("{Impostor}")], Text("Mean score"), [low, high], is_rate=False
            ),
            **within.change(repaired.error),
        },
        lambda: repaired,
    )


def weak_groups(breakdown: Breakdown) -> Iterator[Cause]:
    examined = breakdown.examined
    worse = {
        code
        for kind, sample in enumerate(examined.classes)
        for values in (sample.badness, sample.wrong.astype(float))
        for code in breakdown.rises(kind, values)
    }
    rates = breakdown.rates
    others = (breakdown.errors.sum(1, keepdims=True) - breakdown.errors) / np.maximum(
        breakdown.sizes.sum(1, keepdims=True) - breakdown.sizes, 1
    )
    codes = sorted(code for code in worse if (rates[:, code] > 2 * others[:, code]).any())
    # A column such as the system's own decision follows from the score, and so is no cause of it.
    if not codes or (rates[:, codes].max() > 0.98 and breakdown.column.holds_labels):
        return
    members = breakdown.members(codes)
    after = examined.error_without(members)
    if examined.explained(after) >= 1.5 * LEAST_EXPLAINED:
        values = [breakdown.names[code] for code in codes]
        yield Cause(
            "weak-group",
            breakdown.name,
            examined.explained(after),
            Text(
                "Trials where {column:q} is {values:list} do much worse. Without them, {figure} is {after:%}, not "
                "{before:%}.",
                column=breakdown.name,
                values=values,
                **examined.change(after),
            ),
            Text(
                "Improve the data or the model there, or give it a threshold of its own with verdet threshold "
                "--threshold-by."
            ),
            ["--by", breakdown.name],
            {"values": values, "chart": breakdown.rate_chart(codes), **examined.change(after)},
            lambda: examined.changed(~members),
        )


def follows_the_score(examined: Examined, column: Categories) -> bool:
    """Such as a band of the score, or whether the decision was right: a result of the score, and so no cause."""
    changes = []
    for sample in examined.classes:
        rows = sample.rows[:: 1 + len(sample.rows) // 20_000]
        changes.append(int(np.count_nonzero(np.diff(column.codes[rows][examined.levels[rows].argsort()]))))
    return min(changes) > 0 and max(changes) < len(column.names) and len(examined.levels) > 20 * len(column.names)


def causes_in(examined: Examined, name: str, column: Categories) -> list[Cause]:
    """The most specific account that this column gives of the errors."""
    breakdown = Breakdown(examined, name, column)
    if found := [*reversed_groups(breakdown)] or [*confounds(breakdown)]:
        return found
    differ = sides_within(column)
    removal = [*(() if differ is None else channel_mismatch(examined, (name,), differ))] or [*weak_groups(breakdown)]
    return prefer_repair([*score_shift(breakdown)], removal)


def prefer_repair(repairs: list[Cause], removals: list[Cause]) -> list[Cause]:
    """Leaving trials out always helps at least as much as repairing them, so a repair need only come close."""
    best = max((cause.explains for cause in repairs), default=0)
    return repairs if best >= 0.7 * max((cause.explains for cause in removals), default=0) else removals
