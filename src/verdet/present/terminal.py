"""Laying a result out for a terminal."""

from __future__ import annotations

import io
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text as Styled

from verdet.keywords.kinds import Language
from verdet.messages import Finding, Text, Wording
from verdet.present.document import Answer, Cell, Grid, Line
from verdet.present.views import blocks_of
from verdet.results.result import Result

WIDTH = 80
_MOST_ROWS = 40
_TONES = {"plain": "bold", "good": "bold green", "bad": "bold red", "unsure": "bold yellow"}


def _cell(cell: Cell, wording: Wording) -> Styled:
    if isinstance(cell, str):
        return Styled(wording(cell))
    return Styled.assemble(wording(cell[0]), ("\n" + wording(cell[1]), "dim"))


def _table(grid: Grid, wording: Wording) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 2, 0, 0), header_style="bold")
    for index, name in enumerate(grid.header):
        # A threshold or a count must never be cut short; a long name in the first column folds first.
        table.add_column(_cell(name, wording), overflow="fold", max_width=24 if index == 0 else None)
    for row in grid.rows[:_MOST_ROWS]:
        table.add_row(*(_cell(cell, wording) for cell in row))
    return table


def _print_findings(findings: Sequence[Finding], console: Console, wording: Wording) -> None:
    for finding in findings:
        label = Text("Note") if finding.severity == "note" else Text("Warning")
        style = "cyan" if finding.severity == "note" else "bold yellow"
        said = Text("{message} {advice}", message=finding.message, advice=finding.advice)
        console.print(Styled.assemble((f"{wording(label)} [{finding.code}] ", style), wording(said)))
        if command := finding.details.get("command"):
            console.print(Styled(f"  $ {wording(command)}", "bold"), soft_wrap=True)


def show(result: Result, console: Console, lang: Language | None = None) -> None:
    wording, after_table = result.wording(lang), False
    for block in blocks_of(result):
        if isinstance(block, Answer):
            console.print()
            console.print(Styled(wording(block.text), _TONES[block.tone]))
        elif isinstance(block, Line):
            if after_table and not block.quiet:
                console.print()
            console.print(Styled(wording(block.text), "dim" if block.quiet else ""))
        elif block.report_only or not block.rows:
            continue
        else:
            console.print()
            if block.title:
                console.print(Styled(wording(block.title), "underline"))
            console.print(_table(block, wording))
            if len(block.rows) > _MOST_ROWS:
                console.print(
                    Styled(wording(Text("{n:n} more rows are in --json.", n=len(block.rows) - _MOST_ROWS)), "dim")
                )
        after_table = isinstance(block, Grid) or (after_table and isinstance(block, Line) and block.quiet)
    if result.findings:
        console.print()
        _print_findings(result.findings, console, wording)


def plain_text(result: Result) -> str:
    buffer = io.StringIO()
    show(result, Console(file=buffer, width=WIDTH, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in buffer.getvalue().strip("\n").splitlines())
