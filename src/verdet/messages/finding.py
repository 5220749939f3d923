"""The two ways of telling a user that something is wrong."""

from typing import Any, Literal

import msgspec

from verdet.messages.text import Text


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the fix.

    It is the only error that verdet raises on purpose, and exit status 2 of the command.
    ``code`` is set where the error has a finding code, such as ``"same-data"``.

    >>> import verdet
    >>> verdet.Curve(genuine=[1], impostor=[0]).at_far(5)
    Traceback (most recent call last):
    verdet.messages.finding.InputError: --far must be a rate from 0 to 1, ...
    """

    def __init__(self, text: Text, code: str | None = None) -> None:
        super().__init__(text)
        self.text = text
        self.code = code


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
