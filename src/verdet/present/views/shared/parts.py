"""Lines and tables that several views share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from verdet.analysis.attempts import AttemptSummary, Delay
from verdet.analysis.distractors import Distractors
from verdet.messages import Text, Wording
from verdet.messages.names import rate_name
from verdet.policy import Steps
from verdet.present.document import Block, Cell, Grid, Line, Numeral
from verdet.present.views.shared.cells import (
    amount,
    estimate_cell,
    limited_cell,
    number,
    outcome_name,
    percent,
    rate_cell,
    rounded,
    with_ends,
)
from verdet.results.records import Excluded, TrialCounts
from verdet.results.result import Result
from verdet.uncertainty import Estimate, Point


def points_grid(points: Sequence[tuple[str, Point]], *, precision: bool, bound: bool = False) -> Iterator[Block]:
    """With ``bound``, here and below, a rate has its one-sided bound in place of its interval."""
    reached = [(label, point) for label, point in points if point.tp is not None]
    header = [Text("At"), Text("Threshold"), Text("{FAR}"), Text("{FRR}"), Text("{TAR}")]
    weighted = [(label, point) for label, point in reached if point.far.weighted or point.frr.weighted]
    if weighted:
        header[-1] = Text("weighted {rate}", rate=header[-1])
    rows: list[list[Cell]] = [
        [label, number(p.threshold), *_rate_cells(p, bound), percent(p.tar.value)] for label, p in reached
    ]
    if any(len(row[1]) > 12 or point.far.total >= 10**6 for row, (_, point) in zip(rows, reached, strict=True)):
        header[:2] = [Text("At, threshold")]
        rows = [[(label, number(point.threshold)), *row[2:]] for row, (label, point) in zip(rows, reached, strict=True)]
    yield Grid(None, header, rows)
    yield from unweighted_grid(weighted)
    for label, point in points:
        if point.reason is not None:
            yield Line(Text("{label}: {reason}", label=label, reason=point.reason))
    scored = [[label, rate_cell(p.fmr), rate_cell(p.fnmr)] for label, p in reached if p.fmr is not None]
    if scored:
        yield Grid(Text("Among scored trials only"), [Text("At"), "FMR", "FNMR"], scored)
    yield from attack_grid(reached)
    timed = [[label, limited_cell("per_hour", point.per_hour)] for label, point in reached if point.per_hour]
    yield Grid(None, [Text("At"), rate_name("per_hour")], timed)
    yield Grid(
        None, [Text("At"), Text("Cost")], [[label, amount(p.cost)] for label, p in reached if p.cost is not None]
    )
    detected = [[label, *_detection_cells(point)] for label, point in reached if point.f1 is not None]
    if detected and precision:
        title = Text("As shares of the weights, not of the trials") if weighted else None
        yield Grid(title, [Text("At"), Text("Precision"), "F1", Text("Alarms per 10,000")], detected)


def unweighted_grid(points: Sequence[tuple[str, Point]]) -> Iterator[Grid]:
    """The plain counts behind weighted rates, which they need not match."""
    rows = []
    for label, point in points:
        counts = [(rate.errors, rate.total) for rate in (point.far, point.frr)]
        counts.append(((point.tp or 0) + (point.fp or 0), point.far.total + point.frr.total))
        rows.append([label, *(Text("{k:n} of {n:n}", k=some, n=total) for some, total in counts)])
    if rows:
        header = ["", Text("{false_accepts}"), Text("{false_rejects}"), Text("All {accepted}")]
        yield Grid(Text("Trials, counted without weights"), header, rows)


def _rate_cells(point: Point, bound: bool) -> list[Cell]:
    return [rate_cell(point.far, bound=bound), rate_cell(point.frr, bound=bound)]


def _detection_cells(point: Point) -> list[Cell]:
    alarms = point.alarms_per_10000
    assert alarms is not None
    return [
        estimate_cell(Estimate(point.precision, point.precision_low, point.precision_high, None)),
        estimate_cell(point.f1),
        with_ends(*(rounded(value, ",.1f") for value in (alarms.value, alarms.low, alarms.high))),
    ]


def attack_grid(points: Sequence[tuple[str, Point]], *, bound: bool = False, each_type: bool = True) -> Iterator[Block]:
    attacked = [(label, point) for label, point in points if point.attacks is not None]
    if not attacked:
        return
    rows = [
        [
            label,
            rate_cell(p.attacks, bound=bound),
            (percent(w.rate.value), w.value)
            if (w := p.worst_attack)
            else percent(p.attacks.value if p.attacks else None),
            percent(p.frr.value),
            estimate_cell(p.acer),
        ]
        for label, p in attacked
    ]
    weighted = any(point.attacks and point.attacks.weighted for _, point in attacked)
    yield Grid(
        Text("Attacks {accepted}, weighted") if weighted else Text("Attacks {accepted}"),
        [Text("At"), Text("All attacks"), Text("APCER (worst)"), "BPCER", "ACER"],
        rows,
    )
    for index, (label, point) in enumerate(attacked[::-1]):
        if len(kinds := point.attack_types or []) > 1:
            title = Text("Each type of attack, at {label}", label=label)
            yield Grid(
                title,
                [Text("Type"), Text("Share {accepted}")],
                [[k.value, rate_cell(k.rate, bound=bound)] for k in kinds],
                index > 0 or not each_type,
            )


def confusion_grid(point: Point, *, report_only: bool = False) -> Grid:
    title = (
        Text("Confusion matrix")
        if point.threshold is None
        else Text("Confusion matrix at {threshold}", threshold=number(point.threshold))
    )
    rows = [
        [Text("{Genuine}"), Numeral(f"TP {point.tp:,}", point.tp), Numeral(f"FN {point.fn:,}", point.fn)],
        [Text("{Impostor}"), Numeral(f"FP {point.fp:,}", point.fp), Numeral(f"TN {point.tn:,}", point.tn)],
    ]
    if point.attacks is not None and point.attacks.errors is not None and not point.far.total:
        errors, rest = point.attacks.errors, point.attacks.total - point.attacks.errors
        rows[1] = [Text("Attack"), Numeral(f"FP {errors:,}", errors), Numeral(f"TN {rest:,}", rest)]
    return Grid(title, ["", Text("{accepted}"), Text("{rejected}")], rows, report_only)


def trial_line(name: str, trials: TrialCounts) -> Line:
    parts = [Text("{g:n} {genuine} and {i:n} {impostor} trials", g=trials.genuine, i=trials.impostor)]
    if trials.unlabelled:
        parts = [Text("{n:n} trials with no labels", n=trials.unlabelled)]
    if trials.attacks:
        parts.append(Text("and {n:attack|attacks}", n=trials.attacks))
    if trials.subjects:
        parts.append(Text("from {n:subject|subjects}", n=trials.subjects))
    return Line(Text("{name}: {parts:join}.", name=name, parts=parts))


def input_name(result: Result) -> str:
    return PurePath(result.run.inputs[0].name).name if len(result.run.inputs) == 1 else Text("Data")


def reading_line(result: Result, rule: str | None) -> Line:
    """Which columns and which positive label were used."""
    columns = result.run.columns
    parts = [Text("Score {names:list}", names=columns.get("score", []))]
    if "decision" in columns:
        values = columns.get("decision_positive") or ["-"]
        parts = [Text("Decision {column:q} ({genuine}: {values:list})", column=columns["decision"], values=values)]
    for backend in columns.get("backend", [])[:1]:
        parts += [Text("of centered vectors")] if backend["center"] else []
        if backend["cohort"]:
            top = backend["cohort_top"]
            parts.append(Text("after AS-norm with the top {n:n}", n=top) if top else Text("after S-norm"))
    if "label" in columns:
        parts.append(
            Text(
                "label {column:q} ({genuine}: {values:list})",
                column=columns["label"],
                values=columns["positive"] or ["-"],
            )
        )
    elif columns.get("has_labels", True):
        parts.append(Text("{genuine} where the subjects are equal"))
    for roles, template in (
        (("reference", "probe"), Text("ids")),
        (("reference_subject", "probe_subject", "subject"), Text("subjects")),
        (("weight",), Text("weighted by")),
        (("count",), Text("counts")),
        (("time",), Text("time")),
    ):
        if names := [columns[role] for role in roles if role in columns]:
            parts.append(Text("{kind} {names:list}", kind=template, names=names))
    if unnamed := [name for name in columns.get("other", []) if name.startswith(("column_", "key_column_"))]:
        parts.append(Text("not used: {names:list}", names=unnamed))
    if columns.get("filtered"):
        parts.append(Text("--where left out {n:row|rows}", n=columns["filtered"]))
    if rule is not None and "decision" not in columns:
        parts.append(Text("{accepted} when score {rule} threshold", rule=rule))
    return Line(Text("{parts:join}.", parts=parts), quiet=True)


def method_name(method: str) -> Text:
    return {
        "exact": Text("Clopper-Pearson, assuming independent trials"),
        "padded": Text("padded Clopper-Pearson, allowing for related trials"),
        "wilson": Text("Wilson"),
        "poisson": Text("Poisson (chi-square), assuming independent trials"),
        "bootstrap": Text("bootstrap"),
        "delong": Text("DeLong for AUC"),
    }.get(method, Text("{method}", method=method))


def interval_line(result: Result, estimates: Sequence[Estimate]) -> Iterator[Line]:
    methods = [method_name(m) for m in dict.fromkeys(estimate.method for estimate in estimates) if m]
    if methods:
        yield Line(
            Text("{confidence:%} intervals: {methods:join}.", confidence=result.run.confidence, methods=methods),
            quiet=True,
        )
    wording = Wording.current()
    if wording.terms == "inspection":
        yield Line(Text("{FRR} = bad ones passed ÷ bad ones. {FAR} = good ones stopped ÷ good ones."), quiet=True)
    elif wording.terms == "biometric" and wording.lang == "zh":  # Chinese has two usual names for each.
        yield Line(Text("{FAR} is the false accept rate, and {FRR} the false reject rate."), quiet=True)


def step_lines(steps: Steps | None) -> Iterator[Line]:
    if steps is not None and (parts := steps.describe()):
        yield Line(Text("Scores are {parts:join}.", parts=parts), quiet=True)


def _delay(delay: Delay | None) -> str:
    return (
        "-"
        if delay is None
        else " / ".join("∞" if mark is None else f"{mark:.4g}" for mark in (delay.median, delay.p95))
    )


def attempt_blocks(summary: AttemptSummary | None) -> Iterator[Block]:
    if summary is None:
        return
    rule = summary.rule
    parts = [
        Text("{k:n} matching frames in a row", k=rule.min_matches)
        if rule.window == rule.min_matches
        else Text("{k:n} of {n:n} successive frames matching", k=rule.min_matches, n=rule.window),
        *([Text("within the first {m:n}", m=rule.max_frames)] if rule.max_frames else []),
        Text("unusable frames skipped") if rule.gaps == "skip" else Text("unusable frames counted as non-matches"),
    ]
    yield Line(
        Text(
            "Figures are per attempt: {parts:join}. Too short to pass, and so {rejected}: {g:n} {genuine} and {i:n} "
            "{impostor} attempts.",
            parts=parts,
            g=summary.too_short.genuine,
            i=summary.too_short.impostor,
        )
    )
    compared = [
        [
            number(p.threshold),
            *(
                percent(getattr(rates, error_type))
                for rates in (p.per_frame, p.if_independent)
                for error_type in ("far", "frr")
            ),
        ]
        for p in summary.points
    ]
    if compared:
        header = [
            Text("Threshold"),
            Text("{FAR} per frame"),
            Text("{FRR} per frame"),
            Text("{FAR} if independent"),
            Text("{FRR} if independent"),
        ]
        yield Grid(Text("Single frames, and what the rule would give if frames were independent"), header, compared)
    rows = [
        [number(p.threshold), kind, _delay(time.frames), _delay(time.seconds), f"{time.never:,}/{time.attempts:,}"]
        for p in summary.points
        for kind, time in ((Text("{Genuine}"), p.genuine), (Text("{Impostor}"), p.impostor))
    ]
    header = [Text("Threshold"), Text("Attempts"), Text("Frames"), Text("Seconds"), Text("Never {accepted}")]
    yield Grid(Text("Time to accept: median / 95th percentile"), header, rows)


def distractor_grid(outside: Distractors | None) -> Iterator[Grid]:
    if outside is not None:
        rates = [[number(point.threshold), rate_cell(point.far)] for point in outside.points]
        yield Grid(Text("Distractors, counted apart"), [Text("Threshold"), Text("{FAR}")], rates)


def excluded_text(excluded: Excluded) -> Text:
    counts = [Text("{n:trial|trials} of {file}", n=count, file=Path(name).name) for name, count in excluded.trials]
    figures = [outcome_name(excluded.verdict)] if excluded.verdict else []
    figures += [Text("EER {rate:%}", rate=eer) for eer in excluded.eer if eer is not None]
    figures += [] if excluded.threshold is None else [Text("threshold {value}", value=number(excluded.threshold))]
    counts += [Text("{n:id|ids} in the list matched nothing", n=excluded.unmatched)] if excluded.unmatched else []
    figures += [] if excluded.far is None else [Text("{FAR} {rate:%}", rate=excluded.far)]
    figures += [] if excluded.frr is None else [Text("{FRR} {rate:%}", rate=excluded.frr)]
    if excluded.error is not None:
        return Text(
            "Excluded: {counts:join}. With them there is no result. {reason}", counts=counts, reason=excluded.error
        )
    return Text("Excluded: {counts:join}. With them: {figures:join}.", counts=counts, figures=figures)
