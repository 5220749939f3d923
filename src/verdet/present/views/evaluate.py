from collections.abc import Iterable, Iterator
from typing import Any

from verdet.analysis.detection.gains import Bin
from verdet.analysis.summary import Summary
from verdet.messages import Text
from verdet.messages.names import rate_name
from verdet.present.document import Answer, Block, Cell, Grid, Line
from verdet.present.views.shared import parts, summaries
from verdet.present.views.shared.cells import (
    Gaps,
    count,
    estimate_cell,
    inline,
    number,
    percent,
    rounded,
    target_label,
)
from verdet.studies.evaluate import Evaluation
from verdet.uncertainty import Estimate, Point
from verdet.uncertainty.bounds import ERROR_TYPES


def _answer_at(point: Point, figures: Text) -> Answer:
    weighted = point.far.weighted or point.frr.weighted
    return Answer(Text("Weighted: {figures}", figures=figures) if weighted else figures)


def _answer(result: Evaluation) -> Answer:
    if result.eer.value is not None:
        figures = Text("EER {eer}, AUC {auc}.", eer=inline(result.eer), auc=inline(result.auc, rate=False))
        return _answer_at(result.eer.point, figures)
    for point in (point for point in result.points if point.tp is not None):
        return _answer_at(point, Text("{FAR} {far}, {FRR} {frr}.", far=inline(point.far), frr=inline(point.frr)))
    return Answer(Text("There is no EER. Ask for a point with --threshold, --far or --frr."), "unsure")


def view(result: Evaluation) -> Iterator[Block]:
    yield parts.trial_line(parts.input_name(result), result.trials)
    yield parts.reading_line(result, result.rule)
    yield from parts.step_lines(result.steps)
    yield _answer(result)
    # With attacks alone, the default point is the EER's.
    others = [point for point in result.points if point != result.eer.point or result.trials.impostor]
    labelled = [(target_label(point.target), point) for point in others]
    yield from parts.points_grid(
        [*([] if "decision" in result.run.columns else [(Text("EER"), result.eer.point)]), *labelled],
        precision=result.speaks_of_precision,
    )
    estimates = [result.eer, *(rate for point in result.points for rate in (point.far, point.frr)), result.auc]
    for line in parts.interval_line(result, estimates):
        yield (
            line
            if result.eer.value is None
            else Line(Text("{line} EER: {definition}.", line=line.text, definition=result.eer.definition), True)
        )
    if result.traffic:
        shares = [f"{name} {percent(share)}" for name, share in result.traffic["genuine"].items()]
        yield Line(Text("Overall rates are weighted by traffic: {shares:join}.", shares=shares), quiet=True)
    yield from (parts.confusion_grid(p, report_only=p.target is not None) for p in others if p.tp is not None)
    yield from _fields(result)
    yield from _gains(result)
    yield from parts.attempt_blocks(result.attempts)
    yield from summaries.fusion_blocks(result.fusion)
    yield from summaries.group_grids(result.groups, result.means)
    yield from summaries.disparity_grid(result.disparities)
    yield from _group_tests(result)


def field_blocks(result: Summary, *, precision: bool) -> Iterator[Block]:
    if precision and result.average_precision is not None:
        yield Line(
            Text(
                "Average precision {ap} at {base}. KS {ks}.",
                ap=inline(result.average_precision, rate=False),
                base=Text("a base rate of {rate:%}", rate=result.prevalence),
                ks=inline(result.ks, rate=False),
            )
        )
    if result.dcf:
        rows = [
            [
                rounded(d.prior, "g"),
                f"{d.cost_miss:g} / {d.cost_false_accept:g}",
                estimate_cell(Estimate(d.min, d.low, d.high, None), rate=False),
                number(d.threshold),
                estimate_cell(d.actual, rate=False),
            ]
            for d in result.dcf
        ]
        header = [Text("Prior"), Text("Costs"), Text("Minimum"), Text("Threshold"), Text("Actual")]
        yield Grid(Text("Normalized detection cost (costs: {false_reject} / {false_accept})"), header, rows)
    if (calibration := result.calibration) is not None:
        yield Line(
            Text(
                "Cllr {cllr}, minimum Cllr {least}.",
                cllr=inline(calibration.cllr, rate=False),
                least=inline(calibration.min_cllr, rate=False),
            )
        )


def _fields(result: Evaluation) -> Iterator[Block]:
    if result.attack_eer is not None and result.trials.impostor:
        yield Line(Text("EER of {genuine} trials against attacks: {eer}.", eer=inline(result.attack_eer)))
    yield Grid(
        None, [Text("Attack"), Text("EER")], [[kind, estimate_cell(eer)] for kind, eer in result.attack_eers.items()]
    )
    gaps = Gaps()
    shown = [[label, cell] for label, [cell] in summaries.metric_columns([result.metrics], gaps).items()]
    yield Grid(None, [Text("Metric"), Text("Value")], shown, notes=gaps.notes)
    overall = [["EER", estimate_cell(result.eer)], ["AUC", estimate_cell(result.auc, rate=False)]]
    yield Grid(None, [Text("Metric"), Text("Value")], overall if result.eer.value is not None else [], True)
    yield from field_blocks(result, precision=result.speaks_of_precision or bool(result.bins))
    if (folds := result.folds) is not None:
        measured: list[list[Cell]] = [[Text("Accuracy"), summaries.over_folds(folds.accuracy)]]
        measured += [
            [Text("{rate} at {target}", rate=Text("{TAR}"), target=target_label(p.target)), summaries.over_folds(p.tar)]
            for p in folds.points
        ]
        yield Grid(
            Text("{n:n} folds, each at the threshold of the others", n=len(folds.names)), ["", Text("Mean")], measured
        )
    yield from parts.distractor_grid(result.distractors)


def _gains(result: Evaluation) -> Iterator[Block]:
    def row(own: Bin) -> list[Cell]:
        span = Text("{low} to {high}", low=rounded(own.low, ".6g"), high=rounded(own.high, ".6g"))
        shares = (percent(share, 3) for share in (own.rate, own.cumulative_rows, own.cumulative_positives))
        name = Text("No score") if own.low is None and own.high is None else span
        return [name, count(own.rows), count(own.positives), *shares, rounded(own.lift, ".2f"), rounded(own.ks, ".3f")]

    header = [
        Text("Score"),
        Text("Rows"),
        Text("{Genuine}"),
        Text("Rate"),
        Text("Rows so far"),
        Text("{Genuine} so far"),
    ]
    title = (
        Text("Gains, with weighted shares")
        if result.eer.point.far.weighted
        else Text("Gains, in the data's own mix of the classes")
    )
    yield Grid(title, [*header, Text("Lift"), "KS"], list(map(row, result.bins or ())))


def _group_tests(result: Evaluation) -> Iterator[Block]:
    """For each column and rate, one sentence on all the thresholds at which it was tested."""
    for column in dict.fromkeys(test.column for test in result.group_tests or []):
        for error_type in ERROR_TYPES:
            tests = {t.threshold: getattr(t, error_type) for t in result.group_tests or [] if t.column == column}
            tests = {at: test for at, test in tests.items() if test.p_adjusted is not None}
            if any(test.worst is not None for test in tests.values()):
                yield Line(_group_sentence(column, error_type, tests, 1 - result.run.confidence))


def _at(thresholds: Iterable[float | None]) -> Text:
    shown = [number(threshold) for threshold in sorted(t for t in thresholds if t is not None)]
    if not shown:
        return Text("in these decisions")
    return Text("at threshold {t:join}", t=shown) if len(shown) == 1 else Text("at thresholds {t:join}", t=shown)


def _group_sentence(column: str, error_type: str, tests: dict[float | None, Any], level: float) -> Text:
    differing = {at: test for at, test in tests.items() if test.p_adjusted < level}
    values = {"rate": rate_name(error_type), "column": column}
    if not differing:
        p = min(test.p_adjusted for test in tests.values())
        return Text(
            "No evidence that {rate} differs by {column:q} {at} (least p = {p:.2g}).", at=_at(tests), p=p, **values
        )
    sentence = Text(
        "{rate} differs by {column:q} {at} (p ≤ {p:.2g}); the worst is {worst:list}.",
        at=_at(differing),
        p=max(test.p_adjusted for test in differing.values()),
        worst=list(dict.fromkeys(test.worst for test in differing.values())),
        **values,
    )
    if others := tests.keys() - differing.keys():
        return Text("{sentence} There is no evidence of that {at}.", sentence=sentence, at=_at(others))
    return sentence
