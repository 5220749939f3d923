"""A call as the user wrote it, so that a message can show it again with other options."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from verdet.keywords.kinds import Option
from verdet.messages.text import Text, shell_line

Changes = Mapping[str, Any]
"""By keyword: the option's new value, or ``None`` to leave it out."""


class Suggestion(NamedTuple):
    """One likely reading of an input, and the options that give it."""

    meaning: Text
    changes: Changes


def _items(value: Any) -> Sequence[Any]:
    return value if isinstance(value, tuple) else () if value is None else (value,)


class ShellCall(NamedTuple):
    arguments: Sequence[str]
    takes: Mapping[str, Option]

    def written(self, changes: Changes) -> str:
        changed = {self.takes[keyword].flag: self.takes[keyword] for keyword in changes}
        words, typed = ["verdet"], iter(self.arguments)
        for word in typed:
            name, has_value, _ = word.partition("=")
            if name not in changed:
                words.append(word)
            elif not has_value and changed[name].kind.name != "flag":
                next(typed, None)
        for name, option in changed.items():
            for item in _items(changes[option.keyword]):
                value = str(item)
                looks_like_a_flag = value.startswith("-") and not value[1:2].isdecimal()
                words += [name] if item is True else [f"{name}={value}"] if looks_like_a_flag else [name, value]
        return shell_line(words)


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple) and len(value) <= 20:
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    simple = isinstance(value, str | int | float | None) or (
        isinstance(value, dict) and all(isinstance(v, str | float) for v in value.values())
    )
    return repr(value) if simple else f"<{type(value).__name__}>"


class PythonCall(NamedTuple):
    function: str
    inputs: Sequence[Any]
    keywords: Mapping[str, Any]
    takes: Mapping[str, Option]

    def written(self, changes: Changes) -> str:
        plain = {
            keyword: value[0] if len(_items(value)) == 1 and isinstance(value, tuple) else value
            for keyword, value in changes.items()
        }
        keywords = {**self.keywords, **plain}
        arguments = [_shown(given) for given in self.inputs if given is not None]
        arguments += [
            f"{key}={_shown(value)}" for key, value in keywords.items() if value is not None and value is not False
        ]
        return f"verdet.{self.function}({', '.join(arguments)})"


current_call: ContextVar[ShellCall | PythonCall | None] = ContextVar("call", default=None)


@contextmanager
def calling(call: ShellCall | PythonCall) -> Iterator[None]:
    """The outermost call counts, since that is what the user wrote."""
    token = current_call.set(current_call.get() or call)
    try:
        yield
    finally:
        current_call.reset(token)


@contextmanager
def unsuggested() -> Iterator[None]:
    """For an input that the call's options do not read, so that no change to them would help."""
    token = current_call.set(None)
    try:
        yield
    finally:
        current_call.reset(token)


def with_commands(problem: Text, suggestions: Sequence[Suggestion]) -> Text:
    """The problem, and below it the whole call for each reading that this call can take."""
    call = current_call.get()
    lines = [
        Text("  {meaning}\n    {command}", meaning=one.meaning, command=call.written(one.changes))
        for one in suggestions
        if call is not None and one.changes.keys() <= call.takes.keys()
    ]
    return Text("{lines:lines}", lines=[problem, *lines]) if lines else problem
