"""A metric from a result that has no trials any more: one that it holds, under whatever name."""

from __future__ import annotations

from collections.abc import Container, Iterator

from verdet.analysis.metrics import metric_named
from verdet.analysis.metrics.base import Gap, Metric, weighting
from verdet.analysis.metrics.rates import RateAtTarget
from verdet.analysis.summary import Summary
from verdet.messages import Text
from verdet.options import Options
from verdet.options.costs import Costs
from verdet.options.values import flag
from verdet.uncertainty import Estimate
from verdet.uncertainty.estimates import Figure


def _in_fields(
    metric: Metric, summary: Summary, prevalence: float | None
) -> Iterator[tuple[Estimate | None, dict[str, str]]]:
    """Where a result holds it without ``--show``, and with which settings."""
    if isinstance(metric, RateAtTarget):
        yield from ((metric.of_point(p), {}) for p in summary.points if p.target == {metric.held: metric.target})
    for dcf in summary.dcf or ():
        if Costs(dcf.prior, dcf.cost_miss, dcf.cost_false_accept) == metric.identity:
            yield Estimate(dcf.min, dcf.low, dcf.high, "band"), {}
    fields = {"auc": summary.auc, "ks": summary.ks, "ap": summary.average_precision, "eer": summary.eer}
    if summary.calibration is not None:
        fields |= {"cllr": summary.calibration.cllr, "mincllr": summary.calibration.min_cllr}
    as_saved = Options(eer_method=summary.eer.definition, prevalence=prevalence)
    yield fields.get(metric.name), type(metric)(metric.argument, as_saved).settings


def _held(metric: Metric, summary: Summary, prevalence: float | None) -> Iterator[Figure]:
    yield from (one for typed, one in summary.metrics.items() if metric_named(typed).identity == metric.identity)
    weighted = weighting(summary.eer.point.far.weighted or summary.eer.point.frr.weighted)
    for found, settings in _in_fields(metric, summary, prevalence):
        if found is not None and found.value is not None:
            yield Figure.of(found, settings | weighted)


def stored_figure(
    metric: Metric, typed: str, summary: Summary | None, prevalence: float | None, asked: Container[str]
) -> Figure:
    """It must have been saved with the options that are ``asked`` for. ``prevalence`` is the one that it was given."""
    wanted = {keyword: metric.settings.get(keyword) for keyword in metric.reads if keyword in asked}
    try:
        for figure in _held(metric, summary, prevalence) if summary else ():
            if figure.value is None or all(figure.settings.get(key) == value for key, value in wanted.items()):
                return figure
    except Gap as gap:
        return Figure.gap(gap.reason)
    name = " ".join([typed, *(f"{flag(key)} {value}" for key, value in wanted.items() if value)])
    return Figure.gap(Text("The saved result lacks it. Save it from verdet evaluate with --show {name}.", name=name))
