"""Writes docs/commands.md from the commands' own help. Run: python tools/commands.py"""

from collections import defaultdict
from pathlib import Path

from verdet.cli.commands import app
from verdet.cli.help import EXAMPLES

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
HEAD = """# Command reference

Exit status: 0 done, found or pass; 2 bad input or usage; 3 infeasible or fail; 4 unproven or inconclusive. A rate is
typed as `0.001`, `1e-3`, `0.1%` or `1/1000`. A `*` marks an option that can be repeated. `verdet --install-completion`
sets up completion for bash, zsh or fish.
"""
_OWN = ("Input", "Options")


def _table(options):
    rows = (
        f"| `{name}`{' *' * repeats} | {meaning.replace('|', ', ')} |\n" for name, (repeats, meaning) in options.items()
    )
    return "\n| Option | Meaning |\n|---|---|\n" + "".join(rows)


def page():
    text, shared, users = HEAD, defaultdict(dict), defaultdict(dict)
    for command, example in EXAMPLES.items():
        own = {}
        for argument in app[command].assemble_argument_collection(parse_docstring=True):
            if argument.name.startswith("--") and not argument.children:
                group = argument.parameter.group[0].name
                (own if group in _OWN else shared[group])[argument.name] = (
                    "tuple" in str(argument.hint),
                    argument.parameter.help,
                )
                users[group][f"`{command}`"] = None
        question = app[command].help.splitlines()[0]
        text += f"\n## {command}\n\n{question} As in `verdet {command} {example}`.\n{_table(own)}"
    for group, options in shared.items():
        text += f"\n## Shared: {group.lower()}\n\nFor {', '.join(users[group])}, where they apply.\n{_table(options)}"
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
