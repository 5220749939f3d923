"""How do my models do on my test sets?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import msgspec
from msgspec.structs import replace

from verdet import progress
from verdet.analysis.metrics import Metric, asked_metrics, metric_named
from verdet.analysis.metrics.ranking import in_order_of_merit
from verdet.analysis.metrics.rates import RateAtTarget
from verdet.analysis.metrics.stored import stored_figure
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import in_common_periods
from verdet.analysis.scored.streamed import exactly
from verdet.analysis.scored.tableless import Remeasured
from verdet.analysis.summary import Summary
from verdet.io.formats import is_path
from verdet.io.sources import Source
from verdet.keywords.kinds import FilePath, ResultLike, TrialsLike
from verdet.keywords.shared import Deciding, Reading
from verdet.keywords.studies import TableOptions
from verdet.messages import Finding, InputError, Text
from verdet.options.signatures import lists_options
from verdet.options.values import refuse
from verdet.results.curves import ThinnedCurve, thinned
from verdet.results.records import TrialCounts
from verdet.results.result import Result
from verdet.results.table import Row, Table
from verdet.studies.shared.call import Call
from verdet.studies.shared.metrics import settle_metrics
from verdet.studies.shared.patterns import Cells, cells_of, filled_in, is_document
from verdet.studies.shared.prepare import loader, prepare, record, step_options
from verdet.studies.shared.saved import of_json, open_result
from verdet.trials import Trials
from verdet.trials.systems import are_the_same_trials
from verdet.uncertainty.differences import Contenders, Contrast, from_bounds
from verdet.uncertainty.estimates import Figure
from verdet.uncertainty.significance import holm

_DEFAULT_METRICS = ("eer", "auc")
_OF_EACH_CELL = ("key", "metadata")


@lists_options(TableOptions)
def table(
    runs: FilePath
    | Sequence[FilePath]
    | Mapping[str, Mapping[str, ResultLike | TrialsLike] | ResultLike | TrialsLike]
    | None = None,
    **options: Unpack[TableOptions],
) -> Table:
    """Each metric for each system on each test set, with the best marked, and those that cannot be told from it.

    Parameters
    ----------
    runs : str, list or dict
        A pattern such as ``"runs/{system}/{set}.json"``, which names saved results or score files; some such files;
        or ``{system: {set: result}}``, where a result may be anything that ``evaluate`` takes.
    **options

    Returns
    -------
    Table

    References
    ----------
    S. Holm, "A simple sequentially rejective multiple test procedure", Scandinavian Journal of Statistics 6 (1979).

    Examples
    --------
    >>> old, new = ({"score": scores, "label": [1, 1, 0, 0]} for scores in ([2, 4, 3, 1], [3, 4, 2, 1]))
    >>> [(row.metrics["auc"].value, row.best) for row in table({"old": old, "new": new}, show="auc").rows]
    [(0.75, []), (1.0, ['auc'])]
    """
    return Call("table", TableOptions, options, runs).run(lambda call: _table(call, runs))


class _Entry(NamedTuple):
    """One system on one set."""

    metrics: dict[str, Figure]
    trials: TrialCounts | None
    curve: ThinnedCurve | None
    findings: list[Finding]


def _opened(call: Call, source: Any) -> Any:
    """A saved result is told from a JSON file of scores by its schema."""
    if is_document(source):
        return of_json(msgspec.json.encode(source), Text("Data"))
    if not is_path(source) or not str(source).lower().endswith(".json") or not Path(source).is_file():
        return source
    if (result := open_result(source)) is None:
        return source
    call.sources.append(Source.of_file(source))
    return result


def _of_result(call: Call, result: Result, metrics: Mapping[str, Metric]) -> _Entry:
    call.excluded = call.excluded or result.run.excluded
    call.settle_terms(result.run.terms)
    summary = result if isinstance(result, Summary) else None
    figures = {t: stored_figure(m, t, summary, result.run.prevalence, call.given) for t, m in metrics.items()}
    for typed in [typed for typed, figure in figures.items() if figure.value is None]:
        with suppress(InputError):  # It has no trials, or not those that the metric needs.
            again = Remeasured(result, "", call.options).measure(metrics[typed])
            figures[typed] = (
                again if again.value is not None or isinstance(metrics[typed], RateAtTarget) else figures[typed]
            )
    curve = next((curve for curve in result.curves if not curve.is_group), None)
    warnings = [finding for finding in result.findings if finding.severity == "warning"]
    return _Entry(figures, curve.trials if curve else None, curve, warnings)


def _of_scores(scored: ScoredTrials, metrics: Mapping[str, Metric]) -> _Entry:
    figures = {typed: scored.measure(metric) for typed, metric in metrics.items()}
    contest, counts = scored.contest, scored.counts()
    curve = thinned(contest.evidence, None, replace(counts, impostor=contest.total("far")))
    auc = contest.curve.auc() if contest.evidence.tail is None else None
    return _Entry(figures, counts, curve, list(scored.findings(auc, [])))


def _scored(call: Call, system: str, name: str, source: Any) -> ScoredTrials:
    own = {keyword: filled_in(getattr(call.options, keyword), system, name) for keyword in _OF_EACH_CELL}
    if call.options.key is None:
        own["key_by_row"] = None  # It then says that the systems' rows are the same trials.
    data = loader(call, None, **own).load(source)
    record(call, data)
    scored = prepare(call, data, step_options(call, data, None))
    scored.require_scores()
    return scored


def _paired(call: Call, scored: dict[str, ScoredTrials]) -> Contenders | None:
    """Where all the systems scored the same trials in the same order, small differences can be told."""
    trials = [one.data for one in scored.values() if isinstance(one.data, Trials)]
    if len(trials) < max(len(scored), 2) or not are_the_same_trials(trials, call.options.key_by_row):
        return None
    return Contenders([one.contest for one in in_common_periods(scored).values()], paired=True)


def _marks(
    metric: Metric, figures: dict[str, Figure], paired: Contenders | None, alpha: float
) -> tuple[list[str], list[str]]:
    """The best systems, and those tied with them. The data picked the best, so the tests allow for all pairs."""
    order, places = in_order_of_merit(metric, figures), {name: place for place, name in enumerate(figures)}
    best = [name for name in order if figures[name].value == figures[order[0]].value] if len(order) > 1 else []
    others = order[len(best) :] if best else []
    p_values = []
    for name in others:
        a, b = figures[best[0]], figures[name]
        contrast = paired and Contrast(paired, places[best[0]], places[name])
        p = (metric.difference(contrast, a, b) if contrast else from_bounds(a, b, alpha / 2)).p
        p_values.append(1.0 if p is None else p)
    adjusted = holm([*p_values, *[1.0] * (math.comb(len(order), 2) - len(others))])
    return best, [name for name, p in zip(others, adjusted, strict=False) if p >= alpha]


def _one_set(
    call: Call, name: str, sources: dict[str, Any], metrics: Mapping[str, Metric]
) -> Iterator[tuple[Row, _Entry]]:
    scored = {
        system: _scored(call, system, name, own) for system, own in sources.items() if not isinstance(own, Result)
    }
    entries = {
        system: exactly(partial(_of_scores, scored[system], metrics), [scored[system]])
        if system in scored
        else _of_result(call, own, metrics)
        for system, own in sources.items()
    }
    paired = _paired(call, scored) if len(scored) == len(sources) else None
    marks = {
        typed: _marks(
            metric, {system: one.metrics[typed] for system, one in entries.items()}, paired, 1 - call.options.confidence
        )
        for typed, metric in metrics.items()
    }
    for system, entry in entries.items():
        best, tied = ([typed for typed in metrics if system in marks[typed][kind]] for kind in (0, 1))
        yield Row(system, name, entry.metrics, entry.trials, best, tied), entry


def _refuse_unlike_figures(rows: Sequence[Row]) -> None:
    """One heading names them all, and they are ranked."""
    for typed in rows[0].metrics:
        known = [(row, row.metrics[typed].settings) for row in rows if row.metrics[typed].value is not None]
        for (one, own), (other, theirs) in pairwise(known):
            if differing := sorted({keyword for keyword, _ in own.items() ^ theirs.items()}):
                problem = Text(
                    "{metric} of {one:q} and of {other:q} differ in {settings:join}. Save them with the same options.",
                    metric=typed,
                    one=one.name,
                    other=other.name,
                    settings=differing,
                )
                raise InputError(problem)


def _with_default_metrics(call: Call, cells: Cells) -> None:
    """Those that the results were saved with; else the EER and the AUC."""
    if not call.options.show:
        saved = [typed for one in cells.values() if isinstance(one, Summary) for typed in one.metrics]
        distinct = {metric_named(typed).identity: typed for typed in reversed(saved)}
        shown = [typed for typed in dict.fromkeys(saved) if typed in distinct.values()]
        call.options = call.options.replace(show=tuple(shown) or _DEFAULT_METRICS)


def _table(call: Call, runs: Any) -> Table:
    cells = {key: _opened(call, source) for key, source in cells_of(runs).items()}
    if not cells:
        raise InputError(Text("Give a pattern such as 'runs/{{system}}/{{set}}.json', or some files."))
    results = [source for source in cells.values() if isinstance(source, Result)]
    if len(results) == len(cells):
        refuse(call.options.given(Reading, Deciding), Text("a result's trials are already read and scored."))
    if any(result.run.study == "compare" for result in results):
        raise InputError(Text("This result does not hold the trials of one system. Give the study their files."))
    if results and "confidence" not in call.given:
        call.options = call.options.replace(confidence=results[0].run.confidence)
    if any(result.run.confidence != call.options.confidence for result in results):
        raise InputError(Text("These results have intervals of another --confidence. Save them all with one."))
    _with_default_metrics(call, cells)
    settle_metrics(call, act_anyway=())
    metrics = asked_metrics(call.options)
    found: dict[tuple[str, str], tuple[Row, _Entry]] = {}
    sets = list(dict.fromkeys(name for _, name in cells))
    for done, name in enumerate(sets):
        progress.report(Text("Test sets"), done / len(sets))
        sources = {system: source for (system, own), source in cells.items() if own == name}
        found |= {(row.system, name): (row, entry) for row, entry in _one_set(call, name, sources, metrics)}
    rows, curves, findings = list[Row](), list[ThinnedCurve](), list[Finding]()
    for row, entry in map(found.__getitem__, cells):
        rows.append(replace(row, curve=None if entry.curve is None else len(curves)))
        curves += [replace(entry.curve, name=row.name, marked=None)] if entry.curve else []
        findings += [one.of(row.name) if one.severity == "warning" else one for one in entry.findings]
    _refuse_unlike_figures(rows)
    return replace(Table(rows, **call.common(findings)), curves=curves, bulk=None)
