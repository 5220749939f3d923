"""The report, and a result's display in a notebook."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from verdet.curve import Curve
from verdet.io.files import REPORT, atomic_path
from verdet.keywords.kinds import FilePath, Language
from verdet.messages import Text, Wording, percent
from verdet.options.values import check_choice
from verdet.present.document import Answer, Block, Grid, Line
from verdet.present.samples import Ids
from verdet.present.views import blocks_of
from verdet.results.result import Result

if TYPE_CHECKING:
    from verdet.present.contents import Contents

# With these the report stays under 2 MB, however many groups there are.
_MOST_ROWS = 250
_ROWS_IN_ALL = 2000


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    return jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )


def _render(template: str, wording: Wording, **values: Any) -> str:
    def say(template: str, **fields: Any) -> str:
        return wording(Text(template, **fields))

    def word(text: str) -> str:
        return text if isinstance(text, Markup) else wording(text)

    return _templates().get_template(template).render(word=word, _=say, lang=wording.lang, **values)


def _shortened(blocks: list[Block], ids: Ids) -> Iterator[Block]:
    room = _ROWS_IN_ALL
    for block in blocks:
        if not isinstance(block, Grid):
            yield block
        elif block.rows and (room > 0 or not block.report_only):
            shown = block.rows[: max(min(_MOST_ROWS, room), 10)]
            room -= len(shown)
            yield replace(block, rows=[[ids.cell(_clipped(cell)) for cell in row] for row in shown])
            if len(shown) < len(block.rows):
                yield Line(Text("{n:n} more rows are in --json.", n=len(block.rows) - len(shown)), quiet=True)


def _clipped(cell: Any) -> Any:
    return cell[:80] + "…" if type(cell) is str and len(cell) > 80 else cell


def result_fragment(result: Result) -> str:
    blocks = [block for block in blocks_of(result) if not (isinstance(block, Grid) and block.report_only)]
    return _render(
        "fragment.html",
        result.wording(),
        blocks=_shortened(blocks, Ids(None, True, result.wording())),
        findings=result.findings,
    )


def _formulas(result: Result, own: Contents) -> list[Text]:
    formulas = [
        Text("{FAR} = FP / (FP + TN): the share of {impostor} trials that are {accepted}."),
        Text("{FRR} = FN / (TP + FN): the share of {genuine} trials that are {rejected}. {TAR} = 1 - {FRR}."),
    ]
    if rule := own.rule:
        tie = Text("{accepted}") if "=" in rule else Text("{rejected}")
        formulas += [
            Text(
                "A trial is {accepted} when score {rule} threshold, so a score equal to it is {tie}. One with no "
                "score is {rejected}.",
                rule=rule,
                tie=tie,
            ),
            Text(
                "EER: the rate at which {FAR} = {FRR}. AUC: the share of {genuine}-{impostor} pairs in the right "
                "order, ties counting half."
            ),
            Text(
                "The point at a {FAR} is the most lenient threshold whose {FAR} does not exceed it; nothing is "
                "interpolated."
            ),
        ]
    formulas.append(
        Text("Clopper-Pearson: the upper bound for k errors in n trials is a quantile of Beta(k + 1, n - k).")
    )
    if any(curve.method == "padded" for curve in result.curves):
        formulas.append(
            Text(
                "Padded Clopper-Pearson divides k and n by how much errors cluster in subjects, after adding one "
                "unseen cluster. It rests on simulation, not on a proof."
            )
        )
    if own.limits:
        formulas.append(
            Text(
                "Pass: every upper bound meets its limit, and it is known who was tested. Fail: a lower bound is over "
                "its limit. Otherwise inconclusive."
            )
        )
    return formulas


def _run_rows(result: Result) -> list[tuple[str, str]]:
    run, hardware = result.run, result.run.hardware
    return [
        (Text("Command"), run.command[:5000]),
        (Text("Time"), run.time),
        (Text("Seed"), str(run.seed)),
        (Text("Confidence"), percent(run.confidence)),
        *((key[:80], value[:500]) for key, value in list(run.notes.items())[:100]),
        (Text("Evaluating machine"), f"{hardware['processor']} × {hardware['cores']}, {hardware['system']}"),
        (
            Text("Versions"),
            ", ".join(f"{name} {version}" for name, version in ({"verdet": run.version} | run.libraries).items()),
        ),
        *((Path(source.name).name, f"SHA-256 {source.sha256}") for source in run.inputs[:100]),
    ]


def save_report(
    result: Result | Curve, path: FilePath, *, lang: Language | None = None, show_ids: bool = False
) -> None:
    """Write one offline HTML file: the answer, findings, figures, tables, formulas and how to repeat the run.

    Parameters
    ----------
    result : Result or Curve
        A curve is evaluated first.
    path : str or path
    lang : {'en', 'zh'}, optional
        Else the language of the study.
    show_ids : bool
        Let it name subjects and samples. Else it holds no id, unless the result is grouped by one or has ``images``.

    Examples
    --------
    >>> import tempfile, verdet
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_report(verdet.plan(max_far=0.001), f"{folder}/plan.html", lang="zh")
    """
    from verdet.present import explorer
    from verdet.present.contents import contents
    from verdet.present.figures.gallery import as_result, inline_svg, panels_of

    result = as_result(result)
    check_choice(lang or "en", "lang", ("en", "zh"))
    with atomic_path(path, REPORT, result.input_names) as draft:
        wording, blocks, own = result.wording(lang), blocks_of(result, lang), contents(result)
        views = explorer.views(result)
        figures = []
        for panel in (panel for panel in panels_of(result) if panel.name != "confusion"):
            figure = panel.figure(lang)
            svg = Markup(inline_svg(figure))  # Matplotlib escapes the text in it.
            figures.append(
                {
                    "name": panel.name,
                    "caption": panel.caption,
                    "svg": svg,
                    "marks": explorer.marks(panel.name, figure.axes[0], views),
                }
            )
        details = (at for at, block in enumerate(blocks) if isinstance(block, Grid) and not block.is_answer)
        first_table = next(details, len(blocks))
        ids = Ids(getattr(result, "images", None), show_ids, wording)
        summary, tables = (
            list(_shortened([block for block in own if not isinstance(block, Answer)], ids))
            for own in (blocks[:first_table], blocks[first_table:])
        )
        page = _render(
            "report.html",
            wording,
            answers=[block for block in blocks if isinstance(block, Answer)],
            summary=summary,
            blocks=tables,
            is_personal=ids.folder is not None,
            hides_ids=bool(ids.hidden),
            findings=result.findings[:100],
            show_ids=show_ids,
            figures=figures,
            readings=[explorer.readings(view, wording) for view in views],
            scenarios=[view.scenario for view in views if view.scenario is not None],
            counted={"test": Text("Counted on the test data."), "dev": Text("Counted on the dev data.")}.get(
                result.curves[0].name or "" if own.limits and views else ""
            ),
            weighted=any(curve.weighted for curve in result.curves[:1]),
            has_verdict=own.verdict is not None,
            formulas=_formulas(result, own),
            run=_run_rows(result),
        )
        draft.write_text(page, encoding="utf-8")
