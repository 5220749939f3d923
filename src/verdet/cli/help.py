"""``--help`` that starts with an example, and gives each option one line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from verdet.cli.commands import COMMANDS, MAIN_OPTIONS, QUESTION, Command
from verdet.cli.output import Written
from verdet.keywords import shared
from verdet.keywords.kinds import Option, declared
from verdet.messages import Text, Wording

if TYPE_CHECKING:
    from rich.console import Console

OWN = "Options"
HEADINGS = {
    "Output": Written,
    "Reading": shared.Reading,
    "Deciding": shared.Deciding,
    "Reporting": shared.Reporting,
    "Embeddings and shards": shared.Vectors,
}
GENERAL = {
    "--help": "Display this message and exit.",
    "--help-all": "After a command, list every option of it.",
    "--install-completion": "Install shell completion for this application.",
    "--version": "Display application version.",
}
_NAME_WIDTH = 20


def by_heading(command: Command) -> dict[str, list[Option]]:
    grouped: dict[str, list[Option]] = {heading: [] for heading in (OWN, *HEADINGS)}
    for option in command.options:
        shared_by = (heading for heading, group in HEADINGS.items() if option in declared(group).values())
        grouped[next(shared_by, OWN)].append(option)
    return {heading: options for heading, options in grouped.items() if options}


def _print_section(console: Console, heading: str, entries: dict[str, str]) -> None:
    from rich.table import Table

    translate = Wording.current().translate
    table = Table.grid(padding=(0, 1, 0, 0))
    table.add_column(style="cyan", min_width=_NAME_WIDTH + 2, no_wrap=True)
    table.add_column(overflow="fold")
    for name, meaning in entries.items():
        table.add_row(f"  {name}", translate(meaning))
    console.print(f"{translate(heading)}:", style="bold")
    console.print(table)


def print_help(name: str | None, console: Console, *, everything: bool) -> None:
    """Of one command or of all, in the current language."""
    command = COMMANDS[name or "evaluate"]
    example = f"{name} {command.example}" if name else "evaluate scores.csv"
    question = Wording.current().translate(command.question if name else QUESTION)
    console.print(Text("Example: verdet {example}", example=example), soft_wrap=True)
    console.print(f"\n{question}\n")
    if name is None:
        _print_section(console, "Commands", {own: COMMANDS[own].question for own in COMMANDS} | GENERAL)
        return
    inputs = {} if command.input_help is None else {"FILE": command.input_help}
    if everything:
        if inputs:
            _print_section(console, "Input", inputs)
        for heading, options in by_heading(command).items():
            _print_section(console, heading, {option.flag: option.help for option in options})
        return
    by_keyword = {option.keyword: option for option in command.options}
    main = [by_keyword[keyword] for keyword in MAIN_OPTIONS[name].split()]
    _print_section(console, OWN, inputs | {option.flag: option.help for option in main})
    if more := len(by_keyword) - len(main):
        console.print(Text("For {n:n} more options: verdet {name} --help-all", n=more, name=name))
