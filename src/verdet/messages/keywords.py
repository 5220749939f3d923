"""Naming options as Python does: ``missing='reject'`` for ``--missing reject``."""

import re
from functools import cache

from verdet.keywords.kinds import Option, declared
from verdet.keywords.studies import STUDIES

# An option, and what may be its value: a quotation, a placeholder, a capital, a list with commas, or a word.
_OPTION = re.compile(r"--([a-z]+(?:-[a-z]+)*)(?: ('[^']*'|\{\w+[^}]*\}|[A-Z](?![A-Za-z])|[a-z]+(?:,[a-z]+)*))?")
_WORDS_THAT_ARE_VALUES = ("cpu", "comma", "none")


@cache
def _options() -> dict[str, Option]:
    return {option.flag: option for study in STUDIES for option in declared(study).values()}


def _as_keyword(match: re.Match[str]) -> str:
    option, after = _options().get(f"--{match[1]}"), match[2] or ""
    if option is None:
        return match[0].replace("--json", "to_json()")
    if after and option.kind.name != "flag":
        if not after[0].islower():
            return f"{option.keyword}={after}"
        if after in (*option.choices, *_WORDS_THAT_ARE_VALUES) or "," in after:
            return f"{option.keyword}='{after}'"
    named = f"{option.keyword}=True" if option.kind.name == "flag" else f"{option.keyword}="
    return f"{named} {after}".rstrip()


def with_keywords(template: str) -> str:
    """Only templates are rewritten, so a user's own text that looks like an option stays as it is.

    >>> with_keywords("Give --missing reject, --distance or --max-far.")
    "Give missing='reject', distance=True or max_far=."
    """
    return _OPTION.sub(_as_keyword, template.replace("{option} {given}", "{option}{given}"))
