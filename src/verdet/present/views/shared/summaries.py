"""Tables with a row for each system or group."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from verdet.analysis.disparities import Disparity
from verdet.analysis.folds import OverFolds
from verdet.analysis.fusion import Fusion
from verdet.analysis.metrics import metric_named
from verdet.analysis.summary import Group, System
from verdet.messages import Text
from verdet.messages.names import rate_name
from verdet.present.document import Block, Cell, Grid, Line, Mark, Numeral, Rows
from verdet.present.views.shared.cells import (
    Gaps,
    count,
    estimate_cell,
    number,
    percent,
    rate_cell,
    rounded,
    target_label,
    with_ends,
)
from verdet.trials.joins.periods import PERIOD
from verdet.uncertainty import Point
from verdet.uncertainty.estimates import Figure

Means = Mapping[str, Mapping[str, Figure]]


def metric_label(typed: str, figures: Sequence[Figure]) -> str:
    label, settings = metric_named(typed).label, next((figure.settings for figure in figures if figure.settings), {})
    words = [
        Text("weighted") if keyword == "weighted" else value if keyword.endswith("method") else f"{keyword} {value}"
        for keyword, value in settings.items()
    ]
    return Text("{value} ({span})", value=label, span=Text("{words:join}", words=words)) if words else label


def metric_columns(metrics: Sequence[Mapping[str, Figure]], gaps: Gaps) -> dict[str, list[Cell]]:
    """By heading, a cell for each of these groups or systems."""
    columns = {}
    for typed in metrics[0]:
        figures, is_rate = [own[typed] for own in metrics], metric_named(typed).is_rate
        columns[metric_label(typed, figures)] = [gaps.cell(figure, rate=is_rate) for figure in figures]
    return columns


def marked(cell: Cell, mark: Mark | None) -> Cell:
    first = cell if isinstance(cell, str) else cell[0]
    return (
        cell
        if mark is None or isinstance(cell, str) or not isinstance(first, Numeral)
        else (first.marked(mark), cell[1])
    )


def marks_note() -> Text:
    return Text("* is the best. The data cannot tell ~ from the best.")


def styles_note() -> Text:
    return Text("The best is in bold. The data cannot tell those in italics from the best.")


def over_folds(folds: OverFolds) -> Cell:
    mean = percent(folds.mean)
    mean.beside = {Text("SD"): percent(folds.std), Text("SE"): percent(folds.standard_error)}
    return mean, Text("SD {std:%}, SE {error:%}", std=folds.std, error=folds.standard_error)


def _grid(
    title: str | None,
    heading: str,
    names: Sequence[str],
    columns: Mapping[str, Sequence[Cell]],
    notes: Sequence[str] = (),
) -> Grid:
    return Grid(
        title, [heading, *columns], [list(row) for row in zip(names, *columns.values(), strict=True)], notes=notes
    )


def _point_columns(points: Sequence[Point]) -> dict[str, list[Cell]]:
    target = points[0].target
    at = target_label(target) if target else number(points[0].threshold)
    columns: dict[str, list[Cell]] = {}
    for error_type in ["far", "frr"] if not target else ["frr"] if "far" in target else ["far"]:
        heading = Text("{rate} at {target}", rate=rate_name(error_type), target=at)
        columns[heading] = [estimate_cell(getattr(point, error_type)) for point in points]
    if target and "far" in target:
        columns[Text("{rate} at {target}", rate=Text("{TAR}"), target=at)] = [percent(p.tar.value) for p in points]
    return columns


def systems_grid(systems: Sequence[System], title: str | None, marks: Mapping[str, Mark] | None = None) -> Grid:
    gaps = Gaps()
    columns: dict[str, list[Cell]] = metric_columns([system.metrics for system in systems], gaps)
    columns.setdefault("AUC", [estimate_cell(system.auc, rate=False) for system in systems])
    columns.setdefault(Text("EER"), [estimate_cell(system.eer) for system in systems])
    for points in zip(*(system.points for system in systems), strict=True):
        columns |= _point_columns(points)
    if systems[0].folds is not None:
        columns[Text("Accuracy over folds")] = [over_folds(s.folds.accuracy) if s.folds else "-" for s in systems]
    names = [system.name for system in systems]
    if marks:
        ranks: list[Cell] = [count(at).marked(marks[n]) if n in marks else count(at) for at, n in enumerate(names, 1)]
        columns = {Text("Rank"): ranks, **columns}
    return _grid(title, Text("System"), names, columns, [*([marks_note()] if marks else []), *gaps.notes])


def fusion_blocks(fusion: Fusion | None) -> Iterator[Block]:
    if fusion is None:
        return
    yield systems_grid(fusion.factors, Text("Each factor alone"))
    for pair in fusion.dependence:
        yield Line(
            Text(
                "At their own EERs, {a:q} and {b:q} share {rejects:n} {false_rejects} and {accepts:n} "
                "{false_accepts}; independent factors would share {r:.1f} and {f:.1f}.",
                a=pair.a,
                b=pair.b,
                rejects=pair.false_rejects.both,
                accepts=pair.false_accepts.both,
                r=pair.false_rejects.if_independent,
                f=pair.false_accepts.if_independent,
            )
        )


def group_grids(groups: Sequence[Group], means: Means | None = None, *, bound: bool = False) -> Iterator[Grid]:
    """For each column a table at each overall threshold. The terminal shows the first."""
    of_attacks = any(group.trials.attacks for group in groups) and not any(group.trials.impostor for group in groups)
    accepted = Text("Attacks accepted") if of_attacks else Text("{FAR}")

    def at_point(group: Group, point: Point) -> list[Cell]:
        rates = (rate_cell(rate, bound=bound) for rate in (point.attacks if of_attacks else point.far, point.frr))
        return [group.value, *rates, estimate_cell(group.eer)]

    def sizes(group: Group) -> list[Cell]:
        trials = group.trials
        return [group.value, count(trials.genuine), count(trials.impostor), estimate_cell(group.auc, rate=False)]

    for column in dict.fromkeys(group.column for group in groups):
        members = [group for group in groups if group.column == column]
        each = [[*group.points, *([group.at_overall_eer] if group.at_overall_eer else [])] for group in members]
        for index, points in enumerate(zip(*each, strict=True)):
            rows = Rows(at_point, members, points)
            threshold = points[0].threshold
            title = (
                None
                if threshold is None
                else Text(
                    "By {column:q}, at the overall threshold {threshold}", column=column, threshold=number(threshold)
                )
            )
            yield Grid(title, [column, accepted, Text("{FRR}"), Text("Own EER")], rows, index > 0)
        yield Grid(None, [column, Text("{Genuine}"), Text("{Impostor}"), "AUC"], Rows(sizes, members), bool(each[0]))
        if column == PERIOD and each[0]:
            yield _period_grid(members, [points[0] for points in each])
        yield from _own_figures(column, members, (means or {}).get(column))


def _period_grid(members: Sequence[Group], points: Sequence[Point]) -> Grid:
    """What an out-of-time table has beside the error rates."""
    columns: dict[str, list[Cell]] = {
        Text("Rows"): [
            count(group.trials.genuine + group.trials.impostor + (group.trials.unlabelled or 0)) for group in members
        ],
        rate_name("alarm"): [estimate_cell(point.alarm_rate) for point in points],
        rate_name("precision"): [estimate_cell(point.true_alarms) for point in points],
        "AUC": [estimate_cell(group.auc, rate=False) for group in members],
    }
    return _grid(None, PERIOD, [group.value for group in members], columns)


def _own_figures(column: str, members: Sequence[Group], mean: Mapping[str, Figure] | None) -> Iterator[Grid]:
    """Each group at its own thresholds."""
    gaps, names = Gaps(), [group.value for group in members]
    if members[0].metrics:
        columns = metric_columns([*(group.metrics for group in members), *([mean] if mean else [])], gaps)
        yield _grid(None, column, [*names, *([Text("Mean")] if mean else [])], columns, gaps.notes)
    if any(group.folds for group in members):
        accuracies = [over_folds(group.folds.accuracy) if group.folds else "-" for group in members]
        yield _grid(None, column, names, {Text("Accuracy over folds"): accuracies})


def _times(ratio: float | None) -> Numeral:
    return Numeral("∞", None) if ratio is None else rounded(ratio, ",.2f")


def disparity_grid(found: Sequence[Disparity]) -> Iterator[Grid]:
    rows: list[list[Cell]] = [
        [
            one.column,
            rate_name(one.rate),
            with_ends(*map(_times, (one.ratio.value, one.ratio.low, one.ratio.high))),
            estimate_cell(one.gini, rate=False),
        ]
        for one in found
        if one.gini.value is not None
    ]
    at = found[0].threshold if found else None
    title = Text("Disparities") if at is None else Text("Disparities at the threshold {at}", at=number(at))
    yield Grid(title, [Text("Column"), Text("Rate"), Text("Highest ÷ lowest"), Text("Gini")], rows)
