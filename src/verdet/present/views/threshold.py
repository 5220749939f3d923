from collections.abc import Iterator

from verdet.analysis.thresholds.verdicts import verdict_on
from verdet.messages import Text
from verdet.present.document import Answer, Block, Grid, Line
from verdet.present.views import check
from verdet.present.views.shared import parts, summaries
from verdet.present.views.shared.cells import (
    estimate_cell,
    number,
    outcome_name,
    percent,
    target_label,
)
from verdet.studies.threshold import Choice


def _answer(result: Choice) -> Answer:
    if result.test is not None:
        return check.verdict_answer(
            result.verdict,
            result.reason,
            check.rates_sentence(result.test, result.limits, result.review),
            result.run.interval,
        )
    if result.dev is None:
        return Answer(Text("INFEASIBLE. No threshold meets the limits on the dev data."), "bad")
    rates = check.rates_sentence(result.dev, result.limits, result.review)
    shown = check.limited_rates(result.dev, result.review)
    met = (verdict_on(name, shown[name], limit) == "pass" for name, limit in result.limits.items() if name in shown)
    if result.status == "unproven" and all(met):
        text = Text(
            "UNPROVEN. These bounds hold one at a time, but do not prove all the limits at once: {rates}.", rates=rates
        )
        return Answer(text, "unsure")
    if result.status == "unproven":
        return Answer(
            Text("UNPROVEN. The observed rates meet the limits, but their bounds do not: {rates}.", rates=rates),
            "unsure",
        )
    if result.assumption == "independence-unknown" and result.dev.frr.method == result.dev.far.method == "padded":
        text = Text(
            "FOUND on the dev data, but it is not known how many independent trials it has: {rates}.", rates=rates
        )
        return Answer(text, "good")
    if result.assumption is not None:
        return Answer(Text("FOUND on the dev data, if its trials are independent: {rates}.", rates=rates), "good")
    return Answer(Text("FOUND on the dev data: {rates}.", rates=rates), "good")


def _advice(result: Choice) -> Iterator[Block]:
    advice = result.advice
    ends = [
        (target_label(point.target), point) for point in (advice.frr_at_far_limit, advice.far_at_frr_limit) if point
    ]
    # With no bounds, since a threshold here may be the chosen one, whose bounds stand above.
    rows = [[label, number(p.threshold), percent(p.far.value), percent(p.frr.value)] for label, p in ends]
    header = [Text("At"), Text("Threshold"), Text("{FAR}"), Text("{FRR}")]
    yield Grid(
        Text("Each limit alone, as observed on the dev data"), header, [row for row in rows if row[2:] != ["-", "-"]]
    )
    yield from (Line(Text("{label}: {reason}", label=label, reason=p.reason)) for label, p in ends if p.reason)
    yield from check.more_data_lines(advice.more_data)
    if (review := advice.review) is not None:
        values = {"share": review.share.value, "most": review.share.at_most}
        yield Line(
            Text("Meeting the other limits would send {share:%} of the trials to review (at most {most:%}).", **values)
            if "review" in result.limits
            else Text(
                "Two thresholds can meet them: with --review, {share:%} of the trials (at most {most:%}) go to a "
                "person or a second factor.",
                **values,
            )
        )
    if (second := advice.second_factor) is not None:
        yield Line(
            Text(
                "Or require a second factor too. With this one at half the {FRR} limit (threshold {threshold}), it "
                "would need {FAR} {far:%} or less and {FRR} {frr:%} or less, assuming that their errors are "
                "independent.",
                threshold=number(second.threshold),
                far=second.max_far,
                frr=second.max_frr,
            )
        )
    if advice.test_trials and None in advice.test_trials.values():
        yield Line(Text("The dev rates leave too little margin to make a pass likely on a test set of any size."))
    elif advice.test_trials:
        kinds = {"impostor": Text("{impostor}"), "genuine": Text("{genuine}"), "attack": Text("attack")}
        sizes = [Text("{n:n} {kind} trials", n=n, kind=kinds[kind]) for kind, n in advice.test_trials.items()]
        if advice.test_subjects is not None:
            sizes = [Text("{n:subject|subjects}", n=advice.test_subjects)]
        yield Line(
            Text(
                "If these rates hold, a test like this one with about {sizes:join} is likely (80%) to pass.",
                sizes=sizes,
            )
        )


def view(result: Choice) -> Iterator[Block]:
    yield parts.trial_line(Text("Dev data"), result.trials)
    yield parts.reading_line(result, result.rule)
    yield from parts.step_lines(result.policy.steps if result.policy else None)
    yield _answer(result)
    yield from check.doubt_lines(result, result.reason)
    if result.range.low is not None:
        values = {"low": number(result.range.low), "high": number(result.range.high), "pick": result.pick}
        yield Line(
            Text("On the dev data, thresholds from {low} to {high} meet the limits; the pick is {pick:q}.", **values)
        )
    if result.test is not None and result.status == "unproven":
        yield Line(Text("The dev data alone did not prove the limits."))
    if result.basis == "observed":
        yield Line(
            Text(
                "Only the observed rates were held to the limits. Such a threshold breaks them on new data about half "
                "the time."
            )
        )
    yield from check.requirement_lines(result.requirements or [])
    yield from check.unchecked_lines(result.not_checked, takes_dev=False)
    if result.dev is not None:
        reviews = (result.review, None) if result.test is None else (result.dev_review, result.review)
        yield from check.side_by_side(
            result.dev, result.test, result.limits, precision=result.speaks_of_precision, reviews=reviews
        )
        points = filter(None, (result.dev, result.test))
        yield from parts.interval_line(result, [rate for point in points for rate in (point.far, point.frr)])
    yield from check.scenario_blocks(result.scenarios, result.limits)
    if (single := result.one_threshold) is not None and result.dev is not None:
        values = {
            "threshold": number(single.threshold),
            "one": percent(single.frr.value),
            "own": percent(result.dev.frr.value),
        }
        yield Line(
            Text(
                "On dev, one threshold for all ({threshold}) at the same risk gives {FRR} {one}, against {own}.",
                **values,
            )
        )
    if result.rules:
        rows = [
            [
                f"{r.min_matches} *" if r.chosen else str(r.min_matches),
                outcome_name(r.status),
                number(r.threshold),
                estimate_cell(r.dev.frr if r.dev else None),
                f"{number(r.median_frames)} / {number(r.p95_frames)}",
            ]
            for r in result.rules
        ]
        header = ["K", Text("Status"), Text("Threshold"), Text("{FRR}"), Text("Frames: median / 95%")]
        yield Grid(Text("Each rule on the dev data (* chosen; the bounds allow for the choice)"), header, rows)
    yield from _advice(result)
    yield from parts.distractor_grid(result.distractors)
    yield from parts.attempt_blocks(result.attempts)
    yield from summaries.fusion_blocks(result.fusion)
    yield from summaries.group_grids(result.groups or [], bound=True)
    if result.dev is not None and result.test is None:
        yield Line(
            Text(
                "These are dev figures, not a verdict. For that, give --test, or --save the policy and run verdet "
                "check."
            )
        )
