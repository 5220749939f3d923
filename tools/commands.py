"""Writes docs/commands.md from the commands' own help. Run: python tools/commands.py"""

from pathlib import Path

from verdet.cli.commands import COMMANDS
from verdet.cli.help import HEADINGS, OWN, by_heading
from verdet.keywords.kinds import declared

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
HEAD = """# Command reference

Exit status: 0 done, found or pass; 2 bad input or usage; 3 infeasible or fail; 4 unproven or inconclusive. A rate is
typed as `0.001`, `1e-3`, `0.1%` or `1/1000`. `--help` shows a command's main options, and `--help-all` all of them.
A `*` marks an option that can be repeated. `verdet --install-completion`
sets up completion for bash, zsh or fish.
"""


def _table(options):
    text = "\n| Option | Meaning |\n|---|---|\n"
    for option in options:
        repeats = " *" if option.kind.repeats or option.kind.name == "files" else ""
        text += f"| `{option.flag}`{repeats} | {option.help.replace('|', ', ')} |\n"
    return text


def page():
    text = HEAD
    for name, command in COMMANDS.items():
        headings = by_heading(command)
        text += f"\n## {name}\n\n{command.question} As in `verdet {name} {command.example}`.\n{_table(headings[OWN])}"
        shared = [_taken(heading, options) for heading, options in headings.items() if heading != OWN]
        if shared:
            text += "\nShared options: " + "; ".join(shared) + ".\n"
    for heading, group in HEADINGS.items():
        text += f"\n## Shared: {heading.lower()}\n{_table(declared(group).values())}"
    return text


def _taken(heading, options):
    """Which of a heading's options a command takes, by the shorter list."""
    own = [option.flag for option in options]
    lacking = [option.flag for option in declared(HEADINGS[heading]).values() if option.flag not in own]
    link = f"[{heading.lower()}](#shared-{heading.lower().replace(' ', '-')})"
    if not lacking:
        return link
    word, flags = ("without", lacking) if len(lacking) < len(own) else ("only", own)
    return f"{link}, {word} {' '.join(f'`{flag}`' for flag in flags)}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
