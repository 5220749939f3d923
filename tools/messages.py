"""Brings the Chinese catalogue in line with the source.

Run: python tools/messages.py, then fill in the empty entries.
"""

import ast
import re
from pathlib import Path

import polib

from verdet.cli.commands import COMMANDS, QUESTION
from verdet.cli.help import GENERAL, HEADINGS, OWN
from verdet.messages.text import TERMS

PACKAGE = Path(__file__).parents[1] / "src" / "verdet"
CATALOGUE = PACKAGE / "messages" / "zh.po"


def help_texts():
    yield from (QUESTION, OWN, "Commands", "Input", *HEADINGS, *GENERAL.values())
    for command in COMMANDS.values():
        yield from filter(None, (command.question, command.input_help, *(option.help for option in command.options)))


def templates():
    """Every English text that has words of its own, sorted so that moving code does not move them."""
    found = [word for pair in TERMS.values() for word in pair if word[0] != "-"] + [", ", *help_texts()]
    for path in sorted(PACKAGE.rglob("*.py")):
        calls = (node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Call))
        texts = (call.args[0] for call in calls if getattr(call.func, "id", None) == "Text" and call.args)
        found += [text.value for text in texts if isinstance(text, ast.Constant)]
    for path in sorted(PACKAGE.rglob("*.html")):
        found += re.findall(r'\b_\("([^"]+)"', path.read_text("utf-8"))
    return [text for text in sorted(set(found)) if not re.fullmatch(r"\{[^{}]*\}", text)]


def main():
    known = {entry.msgid: entry.msgstr for entry in polib.pofile(str(CATALOGUE))} if CATALOGUE.exists() else {}
    catalogue = polib.POFile(wrapwidth=0)
    catalogue.metadata = {"Language": "zh_CN", "Content-Type": "text/plain; charset=UTF-8"}
    catalogue.extend(polib.POEntry(msgid=text, msgstr=known.get(text, "")) for text in templates())
    catalogue.save(str(CATALOGUE), newline="\n")
    print(f"{len(catalogue.untranslated_entries())} of {len(catalogue)} texts need a translation.")


if __name__ == "__main__":
    main()
