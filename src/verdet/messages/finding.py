"""The two ways of telling a user that something is wrong."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from verdet.messages.calls import Suggestion, with_commands
from verdet.messages.text import Text, Wording


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the fix.

    It is the only error that verdet raises on purpose, and exit status 2 of the command.

    Attributes
    ----------
    text : str
        The message as the command prints it, with flags where ``str(error)`` has keywords.
    code : str or None
        The finding code, such as ``"same-data"``, where the error has one.

    Examples
    --------
    >>> import verdet
    >>> verdet.plan(max_far=5)
    Traceback (most recent call last):
    verdet.messages.finding.InputError: max_far= must be a rate from 0 to 1, ...
    """

    def __init__(self, problem: Text, code: str | None = None, suggestions: Sequence[Suggestion] = ()) -> None:
        self.problem, self.code, self.suggestions = problem, code, suggestions
        self.text = with_commands(problem, suggestions)
        super().__init__(Wording.current()._replace(keywords=True)(self.text))

    def __reduce__(self) -> tuple[Any, ...]:
        # As from a worker of joblib's. The message stays in the language that it was raised in.
        return type(self), (self.text, self.code), {"args": self.args}


class Finding(msgspec.Struct, frozen=True):
    """Something seen in the data (``message``) and what to do about it (``advice``).

    Sample and subject ids go in ``details`` only, which a report leaves out unless asked.
    """

    code: str
    severity: Literal["error", "warning", "note"]
    message: Text
    advice: Text
    column: str | None = None
    details: dict[str, Any] = {}

    def of(self, name: str) -> "Finding":
        """The same, said of one system or data set."""
        return msgspec.structs.replace(self, message=Text("{name}: {reason}", name=name, reason=self.message))
