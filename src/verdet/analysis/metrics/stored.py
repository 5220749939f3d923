"""A metric from a result that has no trials any more: one that it holds, under whatever name."""

from __future__ import annotations

from collections.abc import Iterator

from verdet.analysis.metrics import metric_named
from verdet.analysis.metrics.base import Gap, Metric
from verdet.analysis.metrics.rates import RateAtTarget
from verdet.analysis.summary import Summary
from verdet.messages import Text
from verdet.options.costs import Costs
from verdet.uncertainty import Estimate
from verdet.uncertainty.estimates import Figure


def _held(metric: Metric, summary: Summary) -> Iterator[Estimate | None]:
    is_nearest = isinstance(metric, RateAtTarget) and metric.is_nearest
    given = metric.options.given()
    for typed, figure in summary.metrics.items():
        same_method = figure.point_method is not None or figure.value is None or not is_nearest
        if metric_named(typed).identity == metric.identity and same_method:
            yield figure
    if isinstance(metric, RateAtTarget) and not is_nearest:
        yield from (metric.of_point(point) for point in summary.points if point.target == {metric.held: metric.target})
    for dcf in summary.dcf or ():
        if Costs(dcf.prior, dcf.cost_miss, dcf.cost_false_accept) == metric.identity:
            yield Estimate(dcf.min, dcf.low, dcf.high, "band")
    fields = {"auc": summary.auc, "ks": summary.ks, "ap": summary.average_precision}
    if "eer_method" not in given or given["eer_method"] == summary.eer.definition:
        fields["eer"] = summary.eer
    if summary.calibration is not None:
        fields |= {"cllr": summary.calibration.cllr, "mincllr": summary.calibration.min_cllr}
    yield fields.get(metric.name)


def stored_figure(metric: Metric, typed: str, summary: Summary | None) -> Figure:
    try:
        found = next(filter(None, _held(metric, summary)), None) if summary else None
    except Gap as gap:
        return Figure.gap(gap.reason)
    if isinstance(found, Figure):
        return found
    if found is None or found.value is None:
        return Figure.gap(
            Text("The saved result lacks it. Save it from verdet evaluate with --show {name}.", name=typed)
        )
    return Figure(found.value, found.low, found.high, found.method)
