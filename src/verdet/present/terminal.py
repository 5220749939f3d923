"""Laying a result out for a terminal."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text as Styled

from verdet.keywords.kinds import Language
from verdet.messages import Finding, Text, Wording
from verdet.present.document import Answer, Cell, Grid, Line, Numeral
from verdet.present.views import blocks_of
from verdet.results.result import Result

WIDTH = 80
_MOST_ROWS = 40
_LONGEST_NAME = 40
_TONES = {"plain": "bold", "good": "bold green", "bad": "bold red", "unsure": "bold yellow"}
_OPENING, _CLOSING, _HAN = "（「“", "，。；：、）」”？", "\u3400-\u9fff"
# Chinese has no spaces, so a line may break between any two of its characters; but not inside a quotation.
_UNBREAKABLE = re.compile(
    rf"[{_OPENING}]*(?:'[^'\s]*'[,.;:)]*|[{_HAN}]|[^\s{_HAN}{_OPENING}{_CLOSING}]+|.)[{_CLOSING}]* *"
)


def wrapped(text: str, width: int) -> list[str]:
    """Lines that break between words alone. A word or a figure that is too long sticks out."""
    lines = [""]
    for word in _UNBREAKABLE.findall(text):
        if lines[-1] and cell_len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return [line.rstrip() for line in lines]


def _say(console: Console, text: str, style: str = "", label: tuple[str, str] = ("", "")) -> None:
    styled = Styled("\n".join(wrapped(label[0] + text, console.width)), style)
    styled.stylize(label[1], 0, len(label[0]))
    console.print(styled, soft_wrap=True)


def _lines(cell: Cell, wording: Wording) -> list[tuple[str, str]]:
    """A cell's texts, each with its style."""
    first, second = (cell, "") if isinstance(cell, str) else cell
    style = "bold" if isinstance(first, Numeral) and first.mark == "best" else ""
    return [(wording(first), style), *([(wording(second), "dim")] if second else [])]


def _widths(rows: Sequence[Sequence[list[tuple[str, str]]]], room: int) -> list[int]:
    """Headings are wrapped first, then the cells of the widest columns. A table stays in one block, however wide."""
    columns = [[[text for text, _ in cell] for cell in column] for column in zip_longest(*rows, fillvalue=[])]
    least = [max(cell_len(word) for cell in column for text in cell for word in wrapped(text, 1)) for column in columns]
    whole = [max(cell_len(text) for cell in column for text in cell) for column in columns]
    body = [
        max([own, *(cell_len(t) for cell in column[1:] for t in cell)])
        for own, column in zip(least, columns, strict=True)
    ]
    widths = [min(whole[0], max(least[0], _LONGEST_NAME)), *whole[1:]]
    for floors in (body, least):
        for _ in range(sum(widths) + 2 * (len(widths) - 1) - room):
            slack = [width - floor for width, floor in zip(widths, floors, strict=True)]
            widths[slack.index(max(slack))] -= max(slack) > 0
    return widths


def _table(grid: Grid, wording: Wording, room: int) -> Iterator[Styled]:
    rows = [[[(wording(name), "bold")] for name in grid.header]]
    rows += [[_lines(cell, wording) for cell in row] for row in grid.rows[:_MOST_ROWS]]
    widths = _widths(rows, room)
    for row in rows:
        cells = [
            [(line, style) for text, style in cell for line in wrapped(text, width)]
            for cell, width in zip(row, widths, strict=False)
        ]
        for parts in zip_longest(*cells, fillvalue=("", "")):
            line = Styled()
            for (text, style), width in zip(parts, widths, strict=False):
                line.append(text, style).append(" " * (width - cell_len(text) + 2))
            line.rstrip()
            yield line


def _print_grid(grid: Grid, console: Console, wording: Wording) -> None:
    console.print()
    if grid.title:
        _say(console, wording(grid.title), "underline")
    console.print(Styled("\n").join(_table(grid, wording, console.width)), soft_wrap=True)
    more = (
        [Text("{n:n} more rows are in --json.", n=len(grid.rows) - _MOST_ROWS)] if len(grid.rows) > _MOST_ROWS else []
    )
    for note in (*more, *grid.notes[:_MOST_ROWS]):
        _say(console, wording(note), "dim")


def _print_findings(findings: Sequence[Finding], console: Console, wording: Wording) -> None:
    for finding in findings:
        label = Text("Note") if finding.severity == "note" else Text("Warning")
        style = "cyan" if finding.severity == "note" else "bold yellow"
        said = Text("{message} {advice}", message=finding.message, advice=finding.advice)
        _say(console, wording(said), label=(f"{wording(label)} [{finding.code}] ", style))
        if command := finding.details.get("command"):
            console.print(Styled(f"  $ {wording(command)}", "bold"), soft_wrap=True)


def show(result: Result, console: Console, lang: Language | None = None) -> None:
    wording, after_table = result.wording(lang), False
    for block in blocks_of(result, lang):
        if isinstance(block, Answer):
            console.print()
            _say(console, wording(block.text), _TONES[block.tone])
        elif isinstance(block, Line):
            if after_table and not block.quiet:
                console.print()
            _say(console, wording(block.text), "dim" if block.quiet else "")
        elif block.report_only or not block.rows:
            continue
        else:
            _print_grid(block, console, wording)
        after_table = isinstance(block, Grid) or (after_table and isinstance(block, Line) and block.quiet)
    if result.findings:
        console.print()
        _print_findings(result.findings, console, wording)


def plain_text(result: Result) -> str:
    buffer = io.StringIO()
    show(result, Console(file=buffer, width=WIDTH, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in buffer.getvalue().strip("\n").splitlines())
