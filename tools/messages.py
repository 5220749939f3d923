"""Brings the Chinese catalogue in line with the source.

Run: python tools/messages.py, then fill in the empty entries.
"""

import ast
import re
from pathlib import Path

import polib

from verdet.cli.commands import app
from verdet.cli.help import EXAMPLES
from verdet.messages.text import TERMS

PACKAGE = Path(__file__).parents[1] / "src" / "verdet"
CATALOGUE = PACKAGE / "messages" / "zh.po"


def help_texts():
    yield app.help
    for command in EXAMPLES:
        yield app[command].help.splitlines()[0]
        for argument in app[command].assemble_argument_collection(parse_docstring=True):
            if not argument.children:
                yield from (argument.parameter.help, argument.parameter.group[0].name)
    # The command line library's own.
    yield from ("Commands", "Display this message and exit.", "Display application version.")
    yield app["--install-completion"].help.splitlines()[0]


def templates():
    """Every English text that has words of its own, sorted so that moving code does not move them."""
    found = [word for pair in TERMS.values() for word in pair] + [", ", *help_texts()]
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
