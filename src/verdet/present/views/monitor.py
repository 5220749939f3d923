from collections.abc import Iterator, Sequence

from verdet.analysis.monitoring.periods import Period
from verdet.messages import Text
from verdet.messages.names import rate_name
from verdet.present.document import Answer, Block, Cell, Grid, Line
from verdet.present.views import check
from verdet.present.views.shared import parts
from verdet.present.views.shared.cells import count, estimate_cell, limited_cell, outcome_name, percent, rounded
from verdet.studies.monitor import Monitoring

_MOST_EXPLAINED = 6


def alarm_name(result: Monitoring) -> Text:
    return Text("Share accepted") if result.run.terms == "biometric" else rate_name("alarm")


def _status(period: Period) -> str:
    names = {"stable": Text("stable"), "shifted": Text("shifted"), "fail": Text("fail")}
    return "-" if period.status is None else names[period.status]


def _answer(result: Monitoring) -> Answer:
    failed = [period.period for period in result.periods if period.status == "fail"]
    shifted = [period.period for period in result.periods if period.status == "shifted"]
    if failed:
        return Answer(Text("FAIL. The labelled rows break a limit in {periods:list}.", periods=failed), "bad")
    if shifted:
        return Answer(
            Text("SHIFTED. The scores are no longer like the dev data's in {periods:list}.", periods=shifted), "unsure"
        )
    if any(period.verdict for period in result.periods):
        return Answer(Text("STABLE. No period has shifted, and no labels show a limit to be broken."), "good")
    return Answer(Text("STABLE. No period has shifted. Only labels can show whether the limits still hold."), "good")


def _shift_lines(result: Monitoring, period: Period) -> Iterator[Line]:
    name = period.period if period.value is None else f"{period.period}, {period.column}={period.value}"
    signs = [Text("PSI is {psi:.2f}", psi=period.psi)] if "psi" in period.shifts else []
    if "alarm-rate" in period.shifts and period.alarm_rate is not None:
        signs.append(Text("{name} is {rate:%}", name=alarm_name(result), rate=period.alarm_rate.value))
    if "unscored" in period.shifts:
        lost = period.failed + (1 - period.failed) * period.unknown / period.rows
        signs.append(Text("{share:~} of the rows have no score, or an unknown scenario", share=lost))
    for rate in ("alarm", "review"):
        if f"{rate}-limit" in period.shifts and period.status != "fail":
            signs.append(
                Text("{name} is surely over its limit of {limit:%}", name=rate_name(rate), limit=result.limits[rate])
            )
    if signs:
        yield Line(Text("{name}: {parts:join}.", name=name, parts=signs))
    if period.status == "fail":
        broken = [one for one in period.requirements or () if one.verdict == "fail"]
        yield from (
            Line(Text("{name}: {reason}", name=name, reason=line.text)) for line in check.requirement_lines(broken)
        )


def _grids(
    result: Monitoring, names: Sequence[list[Cell]], headings: list[str], periods: Sequence[Period]
) -> Iterator[Grid]:
    columns: dict[str, list[Cell]] = {Text("Rows"): [count(period.rows) for period in periods]}
    if any(period.alarm_rate for period in periods):
        columns[alarm_name(result)] = [estimate_cell(period.alarm_rate) for period in periods]
    if any(period.review for period in periods):
        columns[Text("To review")] = [percent(period.review.value if period.review else None) for period in periods]
    columns[Text("No score")] = [percent(period.failed, 2) for period in periods]
    columns |= {"PSI": [rounded(period.psi, ".3f") for period in periods], Text("Status"): list(map(_status, periods))}
    yield Grid(
        None, [*headings, *columns], [[*name, *cells] for name, *cells in zip(names, *columns.values(), strict=True)]
    )
    per_hour = [rate_name("per_hour")] if "per_hour" in result.limits else []
    rows = [
        [
            *name,
            percent(p.labelled, 3),
            estimate_cell(p.point.far if p.point else None),
            estimate_cell(own.frr if (own := p.lenient or p.point) else None),
            *([limited_cell("per_hour", p.point.per_hour if p.point else None)] if per_hour else []),
            outcome_name(p.verdict),
        ]
        for name, p in zip(names, periods, strict=True)
        if p.labelled
    ]
    yield Grid(
        Text("The rows that have labels"),
        [*headings, Text("Labelled"), Text("{FAR}"), Text("{FRR}"), *per_hour, Text("Verdict")],
        rows,
    )


def view(result: Monitoring) -> Iterator[Block]:
    periods, dev = result.periods, result.baseline
    yield Line(Text("Log: {rows:row|rows} in {n:period|periods}.", rows=sum(p.rows for p in periods), n=len(periods)))
    yield parts.reading_line(result, result.rule if dev.alarm_rate else None)
    yield _answer(result)
    if result.first_shifted is not None and sum(period.status in ("shifted", "fail") for period in periods) > 1:
        yield Line(Text("The first sign was in {period}.", period=result.first_shifted))
    explained = [line for period in periods for own in (period, *period.groups) for line in _shift_lines(result, own)]
    yield from explained[:_MOST_EXPLAINED]
    if dev.alarm_rate is not None:
        values = {"name": alarm_name(result), "rate": dev.alarm_rate.value, "failed": dev.failed}
        yield Line(Text("On the dev data: {name} {rate:%}, no score {failed:~}.", **values))
    yield from _grids(result, [[period.period] for period in periods], [Text("Period")], periods)
    reasons: dict[str, list[Period]] = {}
    for period in periods:
        if period.reason is not None:
            reasons.setdefault(period.reason[-12:], []).append(period)
    for first, *others in reasons.values():
        name = Text("{period} and {n:n} more", period=first.period, n=len(others)) if others else first.period
        yield Line(Text("{name}: {reason}", name=name, reason=first.reason))
    groups = [group for period in periods for group in period.groups]
    for column in dict.fromkeys(group.column or "" for group in groups):
        own = sorted((group for group in groups if group.column == column), key=lambda group: not group.shifts)
        yield from _grids(result, [[group.period, group.value or ""] for group in own], [Text("Period"), column], own)
