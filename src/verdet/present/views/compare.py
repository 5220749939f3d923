from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from verdet.analysis.differences import Pair
from verdet.analysis.metrics import metric_named
from verdet.analysis.metrics.ranking import Ranking
from verdet.messages import Text, Wording
from verdet.messages.names import rate_name
from verdet.present.document import Answer, Block, Cell, Grid, Line, Mark, Numeral
from verdet.present.views import check, evaluate
from verdet.present.views.shared import parts, summaries
from verdet.present.views.shared.cells import (
    count,
    number,
    outcome_name,
    percent,
    rate_cell,
    rounded,
    target_label,
    with_ends,
)
from verdet.studies.compare import Comparison, Shipped
from verdet.uncertainty.estimates import Difference


class _Labelled(NamedTuple):
    label: str
    difference: Difference
    is_rate: bool = True
    higher_is_better: bool = False


def _labelled(pair: Pair) -> Iterator[_Labelled]:
    shown = {metric_named(typed).label: (typed, difference) for typed, difference in pair.metrics.items()}
    for label, (typed, difference) in ({"AUC": ("auc", pair.auc), "EER": ("eer", pair.eer)} | shown).items():
        metric = metric_named(typed)
        yield _Labelled(label, difference, metric.is_rate, metric.higher_is_better)
    for point in [*pair.points, *([pair.shipped] if pair.shipped else [])]:
        at = target_label(point.target) if point.target else Text("the threshold")
        at = Text("the shipped threshold") if point is pair.shipped else at
        for error_type, of_rate in (("far", point.far), ("frr", point.frr)):
            if of_rate is not None:
                yield _Labelled(Text("{rate} at {target}", rate=rate_name(error_type), target=at), of_rate)


def _best(ranking: Ranking) -> Answer:
    values = {"best": ranking.systems[0], "metric": metric_named(ranking.metric).label, "tied": ranking.tied}
    if ranking.tied:
        return Answer(
            Text("{best:q} is first by {metric}, but the data cannot tell it from {tied:list}.", **values), "unsure"
        )
    return Answer(Text("{best:q} is the best by {metric}.", **values))


def _answer(result: Comparison) -> Answer:
    differing = [pair for pair in result.differences if pair.differs]
    if len(result.differences) > 1 and result.ranking is not None:
        return _best(result.ranking)
    if not differing:
        return Answer(Text("There is no evidence of a difference between the systems."), "unsure")
    if len(result.differences) > 1:
        return Answer(Text("{k:n} of the {n:n} pairs of systems differ.", k=len(differing), n=len(result.differences)))
    [pair] = differing
    wins: dict[str, list[str]] = {}
    for label, difference, _, higher_is_better in _labelled(pair):
        if difference.p_adjusted is not None and difference.p_adjusted < 1 - result.run.confidence:
            wins.setdefault(pair.a if ((difference.value or 0) > 0) == higher_is_better else pair.b, []).append(label)
    claims = [
        Text("{name:q} is better on {figures:join}", name=name, figures=figures) for name, figures in wins.items()
    ]
    return Answer(Text("{parts:join}.", parts=claims))


def _outcome(name: str, verdict: str | None) -> Text:
    if verdict == "inconclusive":
        return Text("{name:q} is undecided", name=name)
    return Text("{name:q} passes", name=name) if verdict == "pass" else Text("{name:q} fails", name=name)


def _verdict_blocks(result: Comparison) -> Iterator[Block]:
    shipped = result.shipped or []
    outcomes = [_outcome(one.name, one.verdict) for one in shipped]
    listed = Text("{outcomes:join}", outcomes=outcomes)
    yield check.verdict_answer(result.verdict, result.reason, listed, result.run.interval)
    yield from check.doubt_lines(result, result.reason)
    for one in shipped:
        for line in check.requirement_lines(one.requirements or []):
            yield Line(Text("{name}: {reason}", name=one.name, reason=line.text))
    yield from check.unchecked_lines(result.not_checked)


def _signed(value: float | None, rate: bool) -> Numeral:
    if not rate or value is None:
        return rounded(value, f"+.{Wording.current().digits}g")
    return Numeral(("-" if value < 0 else "+") + percent(abs(value)), value, is_rate=True)


def _difference_rows(pair: Pair) -> Iterator[list[Cell]]:
    for label, d, is_rate, _ in _labelled(pair):
        if d.value is not None:
            value, low, high = (_signed(end, is_rate) for end in (d.value, d.low, d.high))
            yield [label, *with_ends(value, low, high), rounded(d.p, ".2g"), rounded(d.p_adjusted, ".2g")]


def _ranked_grid(result: Comparison) -> Grid:
    # The shipped threshold has a table of its own, with the bounds that verdicts use.
    shipped_at = result.shipped[0].point.threshold if result.shipped else None
    systems = [
        replace(s, points=[p for p in s.points if p.target or p.threshold != shipped_at]) for s in result.systems
    ]
    if (ranking := result.ranking) is None or len(systems) == 2:
        return summaries.systems_grid(systems, None)
    places = {name: place for place, name in enumerate(ranking.systems)}
    marks: dict[str, Mark] = dict.fromkeys(ranking.tied, "tied")
    ordered = sorted(systems, key=lambda system: places.get(system.name, len(places)))
    return summaries.systems_grid(ordered, None, marks | {ranking.systems[0]: "best"})


def _rechosen_grid(shipped: Sequence[Shipped]) -> Grid:
    rows: list[list[Cell]] = []
    for one in shipped:
        if (own := one.rechosen) is not None:
            each = [f"{name} {number(at)}" for name, at in (own.thresholds or {}).items()]
            rows.append(
                [one.name, Text("{each:join}", each=each) if each else number(own.threshold), outcome_name(own.status)]
            )
    note = Text("These are chosen on this data, so prove them on other data: verdet threshold --policy ... --test ...")
    header = [Text("System"), Text("Threshold"), Text("Status")]
    return Grid(Text("Each system's own threshold for the same limits"), header, rows, notes=[note])


def view(result: Comparison) -> Iterator[Block]:
    paired = result.differences[0].paired
    for system in result.systems[: 1 if paired else None]:
        yield parts.trial_line(Text("Each system") if paired else system.name, system.trials)
    yield parts.reading_line(result, None)
    if result.verdict is None:
        yield _answer(result)
    else:
        yield from _verdict_blocks(result)
        yield Line(_answer(result).text)
    yield _ranked_grid(result)
    many = len(result.differences) > 3
    for pair in result.differences:
        title = (
            Text("{a} minus {b}", a=pair.a, b=pair.b)
            if pair.differs
            else Text("{a} minus {b}: no evidence of a difference", a=pair.a, b=pair.b)
        )
        yield Grid(
            title,
            ["", Text("Difference"), Text("Interval"), "p", Text("Corrected p")],
            list(_difference_rows(pair)),
            many,
        )
    if many:
        differing = sum(pair.differs for pair in result.differences)
        yield Line(Text("{k:n} of the {n:n} pairs of systems differ.", k=differing, n=len(result.differences)), True)
    yield Line(
        Text(
            "Corrected p allows for the number of comparisons (Holm); {confidence:%} intervals are for one at a time.",
            confidence=result.run.confidence,
        ),
        True,
    )
    if result.shipped:
        shipped = [
            [
                s.name,
                rate_cell(s.point.far, bound=True),
                rate_cell(s.point.frr, bound=True),
                outcome_name(s.verdict),
            ]
            for s in result.shipped
        ]
        yield Grid(
            Text("At the shipped threshold"), [Text("System"), Text("{FAR}"), Text("{FRR}"), Text("Limits")], shipped
        )
        yield _rechosen_grid(result.shipped)
        weighted = [(one.name, one.point) for one in result.shipped if one.point.far.weighted or one.point.frr.weighted]
        yield from parts.unweighted_grid(weighted)
        yield from parts.attack_grid([(system.name, system.point) for system in result.shipped], bound=True)
    for pair in (pair for pair in result.differences if pair.drift and pair.a == result.systems[0].name):
        drifts = [
            [
                Text("{Genuine}") if kind == "genuine" else Text("{Impostor}"),
                _signed(d.mean, False),
                rounded(d.std, f".{result.run.digits}g"),
                _signed(d.largest, False),
                count(d.newly_accepted),
                count(d.newly_rejected),
            ]
            for kind, d in (pair.drift or {}).items()
        ]
        header = ["", Text("Mean"), Text("SD"), Text("Largest"), Text("Newly {accepted}"), Text("Newly {rejected}")]
        yield Grid(Text("Score drift from {a} to {b}", a=pair.a, b=pair.b), header, drifts)
    for system in result.systems:
        if own := [
            *evaluate.field_blocks(system, precision=result.speaks_of_precision),
            *summaries.group_grids(system.groups or [], system.means),
        ]:
            yield from (Line(Text("{name}:", name=system.name)), *own)
