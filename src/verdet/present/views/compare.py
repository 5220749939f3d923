from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from verdet.analysis.differences import Pair
from verdet.analysis.metrics import metric_named
from verdet.messages import Text
from verdet.messages.names import rate_name
from verdet.present.document import Answer, Block, Cell, Grid, Line
from verdet.present.views import check, evaluate, parts
from verdet.present.views.cells import outcome_name, rate_cell, target_label
from verdet.studies.compare import Comparison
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


def _answer(result: Comparison) -> Answer:
    differing = [pair for pair in result.differences if pair.differs]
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


def _signed(value: float | None, rate: bool) -> str:
    return "-" if value is None else f"{100 * value:+.3g}%" if rate else f"{value:+.3g}"


def _difference_rows(pair: Pair) -> Iterator[list[Cell]]:
    for label, d, is_rate, _ in _labelled(pair):
        if d.value is not None:
            span = Text("{low} to {high}", low=_signed(d.low, is_rate), high=_signed(d.high, is_rate))
            yield [label, _signed(d.value, is_rate), span, f"{d.p:.2g}", f"{d.p_adjusted:.2g}"]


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
    # The shipped threshold has a table of its own below, with the bounds that verdicts use.
    shipped_at = result.shipped[0].point.threshold if result.shipped else None
    others = [replace(s, points=[p for p in s.points if p.target or p.threshold != shipped_at]) for s in result.systems]
    yield from parts.systems_grid(others, None)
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
        rows = [[pair.a, pair.b, _signed(pair.eer.value, True)] for pair in result.differences if pair.differs]
        yield Grid(Text("The pairs that differ"), ["a", "b", "EER a - b"], rows)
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
        weighted = [(one.name, one.point) for one in result.shipped if one.point.far.weighted or one.point.frr.weighted]
        yield from parts.unweighted_grid(weighted)
        yield from parts.attack_grid([(system.name, system.point) for system in result.shipped], bound=True)
    for pair in (pair for pair in result.differences if pair.drift and pair.a == result.systems[0].name):
        drifts = [
            [
                Text("{Genuine}") if kind == "genuine" else Text("{Impostor}"),
                _signed(d.mean, False),
                _signed(d.std, False).lstrip("+"),
                _signed(d.largest, False),
                f"{d.newly_accepted:,}",
                f"{d.newly_rejected:,}",
            ]
            for kind, d in (pair.drift or {}).items()
        ]
        header = ["", Text("Mean"), Text("SD"), Text("Largest"), Text("Newly {accepted}"), Text("Newly {rejected}")]
        yield Grid(Text("Score drift from {a} to {b}", a=pair.a, b=pair.b), header, drifts)
    for system in result.systems:
        if own := [
            *evaluate.field_blocks(system, precision=result.speaks_of_precision),
            *parts.group_grids(system.groups or []),
        ]:
            yield from (Line(Text("{name}:", name=system.name)), *own)
