from collections.abc import Container, Iterator, Sequence

from verdet.analysis.detection.review import Review
from verdet.analysis.points import rate_at
from verdet.analysis.thresholds.advice import MoreData
from verdet.analysis.thresholds.guards import Leak
from verdet.analysis.thresholds.verdicts import Reason, Requirement, Verdict
from verdet.messages import Text
from verdet.messages.names import rate_name
from verdet.present.document import Answer, Block, Cell, Grid, Line
from verdet.present.views.shared import parts, summaries
from verdet.present.views.shared.cells import (
    amount,
    bound_of,
    inline,
    limited_cell,
    name_of,
    number,
    percent,
    rate_cell,
    shown_as,
    told_apart,
)
from verdet.results.result import Result
from verdet.studies.check import Check, ScenarioPoints
from verdet.uncertainty import Point, Rate


def limited_rates(point: Point, review: Review | None) -> dict[str, Rate]:
    """Each rate that a limit could hold. With two thresholds, FRR is at the lenient one."""
    names = ("far", "frr", "attack", "per_hour", "alarm", "precision")
    rates = {name: rate_at(review.lenient if review and name == "frr" else point, name) for name in names}
    return {name: rate for name, rate in (rates | {"review": review and review.share}).items() if rate and rate.total}


def rates_sentence(point: Point, limits: Container[str] = (), review: Review | None = None) -> Text:
    measured = [
        Text(
            "{rate} {value} ({bound})",
            rate=name_of(name, rate),
            value=shown_as(name, rate.value),
            bound=bound_of(name, rate),
        )
        for name, rate in limited_rates(point, review).items()
        if name in ("far", "frr", "review") or (name in limits and name != "attack")
    ]
    if review is not None and review.low is not None and review.low != review.high:
        ends = {"low": number(review.low), "high": number(review.high)}
        return Text("with review from {low} to {high}, {measured:join}", measured=measured, **ends)
    if point.threshold is None:
        return Text("{measured:join}", measured=measured)
    return Text("at threshold {threshold}, {measured:join}", threshold=number(point.threshold), measured=measured)


def verdict_answer(verdict: Verdict | None, reason: Reason | None, rates: Text, interval: str) -> Answer:
    """``interval`` is the method that the user named, or ``auto``."""
    if interval != "auto" and verdict is not None:
        rates = Text("{rates}, by --interval {method}", rates=rates, method=interval)
    if verdict == "pass":
        return Answer(Text("PASS. The test data proves the limits: {rates}.", rates=rates), "good")
    if verdict == "fail":
        return Answer(Text("FAIL. The test data shows a limit to be broken: {rates}.", rates=rates), "bad")
    if verdict is None:
        return Answer(Text("On the test data, with no limit to judge by: {rates}.", rates=rates))
    if reason == "too-little-data":
        text = Text("INCONCLUSIVE. The test data neither proves nor breaks the limits: {rates}.", rates=rates)
    elif reason == "independence-unknown":
        text = Text("INCONCLUSIVE. It is not known how many independent trials these are: {rates}.", rates=rates)
    else:
        text = Text("INCONCLUSIVE. The limits are proved only if the trials are independent: {rates}.", rates=rates)
    return Answer(text, "unsure")


def doubt_lines(result: Result, reason: Reason | None) -> Iterator[Line]:
    warned = [finding.code for finding in result.findings if finding.severity == "warning"]
    if reason == "interval-assumes-independence":
        yield Line(Text("That --interval assumes independent trials, but these are not. Leave it out."))
    elif reason == "independence-unknown" and "time-blocks" in warned:
        yield Line(Text("These trials cannot be parted into blocks of time that are independent."))
    elif reason == "independence-unknown" and any(
        f.code in ("inferred-subjects", "time-blocks") for f in result.findings
    ):
        yield Line(
            Text(
                "Samples recur, so a pass needs to know whose they are: give the subjects (--subject, "
                "--reference-subject and --probe-subject, or --subject-pattern), or their number (--people N)."
            )
        )
    elif reason == "independence-unknown" and result.run.inputs:
        yield Line(
            Text(
                "A pass needs to know who was tested: give the subjects (--subject, --reference-subject and "
                "--probe-subject, or --subject-pattern), their number (--people N), or --independent if no person, "
                "device or recording is in two trials of a class."
            )
        )
    elif reason == "independence-unknown":
        yield Line(
            Text(
                "Counts do not show who was tested: give their number (--people N), or --independent if no person, "
                "device or recording is in two trials of a class, or else give verdet check the trials and ids."
            )
        )


def side_by_side(
    dev: Point | None,
    test: Point | None,
    limits: dict[str, float],
    *,
    precision: bool,
    reviews: Sequence[Review | None] = (None, None),
) -> Iterator[Block]:
    """``reviews`` are those of the dev and of the test data."""
    named = zip((Text("Dev (chose it)"), Text("Test")), (dev, test), reviews, strict=True)
    # A policy does not keep the dev data's figures at its lenient threshold.
    shown = [(name, point, review) for name, point, review in named if point and (review or not any(reviews))]
    sets, each = (
        [(name, point) for name, point, _ in shown],
        [limited_rates(point, review) for _, point, review in shown],
    )
    rows: list[list[Cell]] = [
        [
            rate_name(name),
            shown_as(name, limits.get(name)),
            *(limited_cell(name, rates.get(name), bound=True) for rates in each),
        ]
        for name in dict.fromkeys(name for rates in each for name in rates)
        if precision or name in limits or name not in ("alarm", "precision")
    ]
    for name, attribute in (("FMR", "fmr"), ("FNMR", "fnmr")):
        if any(getattr(point, attribute) for _, point in sets) and not any(reviews):
            rows.append([name, "-", *(rate_cell(getattr(point, attribute), bound=True) for _, point in sets)])
    if any(point.cost is not None for _, point in sets):
        rows.append([Text("Cost"), "-", *(amount(point.cost) for _, point in sets)])
    yield Grid(None, ["", Text("Limit"), *(name for name, _ in sets)], rows)
    yield from review_blocks(reviews[1] or reviews[0])
    yield from parts.unweighted_grid([(name, p) for name, p in sets if p.far.weighted or p.frr.weighted])
    if test is not None and test.hter is not None and not limits:
        yield Line(Text("HTER on the test data: {hter}.", hter=inline(test.hter)))
    yield from parts.attack_grid(sets[-1:], bound=True)
    if sets[-1][1].tp is not None and (sets[-1][1].far.total or sets[-1][1].frr.total):
        yield parts.confusion_grid(sets[-1][1], report_only=True)


def review_blocks(review: Review | None) -> Iterator[Block]:
    if review is None:
        return
    if review.low is not None and review.low == review.high:
        yield Line(Text("One threshold meets every limit, so nothing goes to review."))
        return
    yield Line(
        Text(
            "Trials between the two thresholds go to a person or a second factor. {FRR} is of those that reach "
            "neither. All else, and any table by group, is at the strict one."
        ),
        quiet=True,
    )
    rows = [[b.scenario, number(b.low), number(b.high), rate_cell(b.share, bound=True)] for b in review.scenarios or ()]
    yield Grid(None, [Text("Scenario"), Text("Review from"), Text("Review to"), rate_name("review")], rows)


def scenario_blocks(scenarios: Sequence[ScenarioPoints], limits: Container[str] = ()) -> Iterator[Block]:
    measured = [(scenario, point) for scenario in scenarios if (point := scenario.test or scenario.dev)]
    if not measured:
        return
    rows = [
        [s.value, percent(s.traffic), number(s.threshold), rate_cell(p.far, bound=True), rate_cell(p.frr, bound=True)]
        for s, p in measured
    ]
    title = Text("Scenarios, on the test data") if scenarios[0].test else Text("Scenarios, on the dev data")
    yield Grid(title, [Text("Scenario"), Text("Traffic"), Text("Threshold"), Text("{FAR}"), Text("{FRR}")], rows)
    if joint := [name for name in ("per_hour", "alarm", "precision") if name in limits]:
        rows = [[s.value, *(limited_cell(name, rate_at(p, name), bound=True) for name in joint)] for s, p in measured]
        yield Grid(None, [Text("Scenario"), *map(rate_name, joint)], rows)
    if not any(point.far.total or point.frr.total for _, point in measured):
        return
    if attacked := [(scenario.value, point) for scenario, point in measured if point.attacks]:
        yield from parts.attack_grid(attacked, bound=True, each_type=False)
    far = max(measured, key=lambda pair: (pair[1].far.value or 0, pair[1].far.at_most or 0))[0].value
    frr = max(measured, key=lambda pair: (pair[1].frr.value or 0, pair[1].frr.at_most or 0))[0].value
    yield Line(
        Text(
            "Overall rates are weighted by traffic. The worst {FAR} is in {far:q}, the worst {FRR} in {frr:q}.",
            far=far,
            frr=frr,
        )
    )


def requirement_name(requirement: Requirement) -> Text:
    name = Text("The attack rate") if requirement.rate == "attack" else rate_name(requirement.rate)
    if requirement.of is not None:
        name = Text("{rate} of {name:q}", rate=name, name=requirement.of)
    if requirement.scenario is not None:
        name = Text("{rate} in {name:q}", rate=name, name=requirement.scenario)
    return Text("{rate}, weighted,", rate=name) if requirement.measured.weighted else name


def requirement_lines(requirements: Sequence[Requirement]) -> Iterator[Line]:
    for requirement in requirements:
        name = requirement_name(requirement)
        ends = {
            "limit": requirement.limit,
            "least": requirement.measured.at_least,
            "most": requirement.measured.at_most,
        }
        values = {"name": name} | dict(zip(ends, told_apart(requirement.rate, [*ends.values()]), strict=True))
        if requirement.measured.value is None:
            yield Line(Text("{name} is unknown, since nothing was {accepted}.", name=name))
        elif requirement.verdict == "fail" and requirement.rate == "precision":
            yield Line(Text("{name} is at most {most}, under the limit of {limit}.", **values))
        elif requirement.verdict == "fail":
            yield Line(Text("{name} is at least {least}, over the limit of {limit}.", **values))
        elif requirement.verdict == "inconclusive":
            yield Line(Text("{name} lies between {least} and {most}; the limit is {limit}.", **values))


def more_data_lines(needs: Sequence[MoreData] | None) -> Iterator[Line]:
    for need in needs or ():
        rate = Text("attack") if need.rate == "attack" else rate_name(need.rate)
        if need.factor is None:
            text = Text("More data at the same rate would not prove the {rate} limit: there is no margin.", rate=rate)
        else:
            kind = {"far": Text("{impostor}"), "frr": Text("{genuine}"), "attack": Text("attack")}[need.rate]
            size = Text("{n:n} {kind} trials in all", n=need.trials, kind=kind)
            if need.subjects is not None:
                size = Text("{n:n} subjects in all, tested as these were", n=need.subjects)
            elif need.needs_new_subjects:
                size = Text("{size}, from new people or a longer period", size=size)
            text = Text(
                "Proving the {rate} limit takes about {size}. That is if the rate stays the same, so plan for more.",
                rate=rate,
                size=size,
            )
        yield Line(text)


def unchecked_lines(not_checked: Sequence[Leak] | None, *, takes_dev: bool = True) -> Iterator[Line]:
    if not not_checked:
        return
    names = {
        "same-data": Text("copied scores"),
        "shared-trials": Text("shared trials"),
        "shared-subjects": Text("shared subjects"),
    }
    leaks = Text("Leaks from the dev data that were not checked: {leaks:join}.", leaks=[names[n] for n in not_checked])
    if takes_dev:
        yield Line(Text("{leaks} That takes the dev data (--dev), and subject ids in both sets.", leaks=leaks))
    else:
        yield Line(Text("{leaks} That takes subject ids in both sets.", leaks=leaks))


def view(result: Check) -> Iterator[Block]:
    yield parts.trial_line(Text("Test data"), result.trials)
    yield parts.reading_line(result, result.rule)
    yield from parts.step_lines(result.steps)
    yield verdict_answer(
        result.verdict, result.reason, rates_sentence(result.test, result.limits, result.review), result.run.interval
    )
    yield from doubt_lines(result, result.reason)
    yield from requirement_lines(result.requirements)
    yield from more_data_lines(result.more_data)
    yield from unchecked_lines(result.not_checked)
    yield from side_by_side(
        result.dev, result.test, result.limits, precision=result.speaks_of_precision, reviews=(None, result.review)
    )
    yield from parts.interval_line(result, [result.test.far, result.test.frr])
    yield from scenario_blocks(result.scenarios, result.limits)
    yield from parts.distractor_grid(result.distractors)
    yield from parts.attempt_blocks(result.attempts)
    yield from summaries.group_grids(result.groups or [], bound=True)
