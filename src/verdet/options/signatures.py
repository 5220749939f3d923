"""Letting ``help()`` and ``inspect`` see the keywords that a type checker sees behind ``**options``."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from verdet.keywords.kinds import Option, declared
from verdet.messages.keywords import with_keywords

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS_LINE = "**options"
_TYPES = {
    "flag": "bool",
    "column": "str or array",
    "rate": "rate",
    "share": "rate",
    "limit": "rate",
    "number": "float",
    "whole": "int",
    "shares": "str or dict",
    "pairs": "dict",
    "costs": "float or str",
    "file": "path or data",
    "files": "path or data",
}


def _described(option: Option) -> str:
    kind = (
        str(list(option.choices)).replace("[", "{").replace("]", "}")
        if option.choices
        else _TYPES.get(option.kind.name, "str")
    )
    if option.kind.repeats and option.kind.name != "pairs":
        kind += ", or a list"
    return f"{option.keyword} : {kind}\n    {with_keywords(option.help)}"


def lists_options(group: Any) -> Callable[[Function], Function]:
    """Spell out the group's options in the function's signature, and in its docstring where ``**options`` stands."""

    def decorate(function: Function) -> Function:
        options, signature = declared(group).values(), inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
        keywords = [
            inspect.Parameter(one.keyword, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=one.hint)
            for one in options
        ]
        vars(function)["__signature__"] = signature.replace(parameters=own + keywords)
        if function.__doc__:
            listed = "\n".join(map(_described, options))
            function.__doc__ = inspect.cleandoc(function.__doc__).replace(_OPTIONS_LINE, listed)
        return function

    return decorate
