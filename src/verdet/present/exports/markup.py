"""Tables as Markdown and LaTeX. A user's text is escaped, so that it stays text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from verdet.messages import Wording
from verdet.present.document import Cell, Grid, Numeral
from verdet.present.views.shared.summaries import marks_note, styles_note

_IN_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#!]|:(?=//)|(?<=www)\.")
_IN_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # After a line's end, [ and * would be read as part of that command.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "∞": r"$\infty$",
    "÷": r"$\div$",
    "×": r"$\times$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    # Systems are often named for a setting, as in λ=0.1.
    **{sign: rf"$\{unicodedata.name(sign).split()[-1].lower()}$" for sign in "αβγδεζηθικμνξπρστυφχψω"},
    "λ": r"$\lambda$",
}


def _markdown(text: str) -> str:
    return _IN_MARKDOWN.sub(r"\\\g<0>", Wording.current()(text))


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(_IN_LATEX.get(sign, sign) for sign in Wording.current()(text)))


def _cell(cell: Cell, escape: Callable[[str], str], marks: dict[str, str], quiet: str) -> str:
    """``marks`` and ``quiet`` are formats, with %s for the text."""
    first, second = (cell, "") if isinstance(cell, str) else cell
    shown = marks[first.mark] % escape(first.bare) if isinstance(first, Numeral) and first.mark else escape(first)
    return f"{shown} {quiet % escape(second)}" if second else shown


def _notes(grid: Grid) -> list[str]:
    return [styles_note() if note == marks_note() else note for note in grid.notes]


def _markdown_lines(grid: Grid) -> Iterator[str]:
    if grid.title:
        yield f"**{_markdown(grid.title)}**\n"
    rows = [[_cell(cell, _markdown, {"best": "**%s**", "tied": "*%s*"}, "(%s)") for cell in row] for row in grid.rows]
    for row in [list(map(_markdown, grid.header)), ["---"] * len(grid.header), *rows]:
        yield f"| {' | '.join(row)} |"
    yield from (f"\n{_markdown(note)}" for note in _notes(grid))


def write_markdown(grids: Sequence[Grid], path: Path) -> None:
    path.write_text("\n\n".join("\n".join(_markdown_lines(grid)) for grid in grids) + "\n", encoding="utf-8")


def _latex_lines(grid: Grid) -> Iterator[str]:
    marks = {"best": r"\textbf{%s}", "tied": r"\textit{%s}"}
    yield from (r"\begin{table}[htbp]", r"\centering")
    if grid.title:
        yield rf"\caption{{{_latex(grid.title)}}}"
    yield from (r"\verdetfit{%", rf"\begin{{tabular}}{{l{'r' * (len(grid.header) - 1)}}}", r"\toprule")
    yield from (" & ".join(map(_latex, grid.header)) + r" \\", r"\midrule")
    for row in grid.rows:
        # The braces keep a name in brackets from being read as an argument of the rule above.
        line = " & ".join(_cell(cell, _latex, marks, r"\verdetinterval{%s}") for cell in row) + r" \\"
        yield "{}" + line if line.startswith("(") else line
    yield from (r"\bottomrule", r"\end{tabular}}")
    yield from (rf"\par{{\footnotesize {_latex(note)}}}" for note in _notes(grid))
    yield r"\end{table}"


def write_latex(grids: Sequence[Grid], path: Path) -> None:
    # LaTeX can hold back only so many tables at once.
    tables = "\n\n".join(
        "\n".join(_latex_lines(grid)) + "\n\\clearpage" * (n % 15 == 0) for n, grid in enumerate(grids, 1)
    )
    start = [
        r"% Needs \usepackage{booktabs}." + ("" if tables.isascii() else " For Chinese, use XeLaTeX and ctex."),
        r"% To leave the intervals out, put \newcommand{\verdetinterval}[1]{} before this.",
        r"\providecommand{\verdetinterval}[1]{{\scriptsize(#1)}}",
        r"% With \usepackage{graphicx}, a wide table shrinks to the line.",
        r"\providecommand{\verdetfit}[1]{\ifdefined\resizebox"
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}\else#1\fi}",
    ]
    path.write_text("\n".join([*start, "", tables, ""]), encoding="utf-8")
