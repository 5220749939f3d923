"""Texts that can be worded again, in another language or with another field's terms."""

from __future__ import annotations

import math
import os
import re
import shlex
import string
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

from verdet.keywords.kinds import Language, Terms
from verdet.messages.keywords import with_keywords

# Placeholders that every template may use, in each field's terms.
_FIELDS = get_args(Terms)
TERMS = {
    "genuine": ("genuine", "positive", "bad"),
    "impostor": ("impostor", "negative", "good"),
    "Genuine": ("Genuine", "Positive", "Bad"),
    "Impostor": ("Impostor", "Negative", "Good"),
    "FAR": ("FAR", "FPR", "Overkill rate"),
    "FRR": ("FRR", "FNR", "Escape rate"),
    "TAR": ("TAR", "TPR", "Catch rate"),
    "false_accept": ("false accept", "false positive", "overkill"),
    "false_reject": ("false reject", "false negative", "escape"),
    "false_accepts": ("false accepts", "false positives", "overkills"),
    "false_rejects": ("false rejects", "false negatives", "escapes"),
    "accepted": ("accepted", "flagged", "stopped"),
    "rejected": ("rejected", "not flagged", "passed"),
    "max_far": ("--max-far", "--max-fpr", "--max-fpr"),
    "max_frr": ("--max-frr", "--max-fnr", "--max-fnr"),
    "distance": ("--distance", "--lower-is-positive", "--lower-is-positive"),
}
# A Chinese trial is a comparison, 比对, counted by 次. A loan or a part is a sample, counted by 个.
_AS_SAMPLES = (
    (r"次(独立|\{\w+\})?比对", r"个\1样本"),
    (r"比对( \{[\w:]+\} )次", r"样本\1个"),
    ("比对次数", "样本数"),
    ("比对", "样本"),
)

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LEAST_IN_PERCENT = 0.99999e-5
_LONGEST_QUOTE = 80
_LONGEST_LIST = 12


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def shell_line(words: Sequence[str]) -> str:
    """A command as it would be typed here. cmd.exe knows only double quotes."""
    if os.name != "nt":
        return shlex.join(words)
    return " ".join(
        word if re.fullmatch(r"[\w%+=:./\\-]+", word) else '"{}"'.format(word.replace('"', '""')) for word in words
    )


def number(value: float | None) -> str:
    """In full, so that it can be typed back in."""
    return "-" if value is None else repr(value).removesuffix(".0")


def percent(rate: float | None, digits: int | None = None) -> str:
    """A rate in percent, never rounded to 0% or 100% unless it is that. A very small one is a power of ten.

    >>> percent(0.058155, 3), percent(0.747912), percent(9.39e-7), percent(0.99996), percent(None)
    ('5.82%', '74.79%', '9.39e-7', '99.996%', '-')
    """
    if rate is None:
        return "-"
    digits = digits or Wording.current().digits
    nearest_end = min(abs(rate), round(abs(1 - rate), 13))
    if nearest_end == 0:
        return f"{rate:.0%}"
    if abs(rate) < _LEAST_IN_PERCENT:
        return power_of_ten(rate, digits)
    # Near 100%, what is left to it gets one digit less: 96.21%, 99.873%.
    places = digits - 1 - math.floor(math.log10(100 * abs(rate)))
    if nearest_end < abs(rate):
        places = max(places, max(digits - 2, 0) - math.floor(math.log10(100 * nearest_end)))
    return f"{100 * rate:.{places}f}".rstrip("0").rstrip(".") + "%" if places > 0 else f"{rate:.0%}"


def power_of_ten(value: float, digits: int) -> str:
    leading, power = f"{value:.{digits - 1}e}".split("e")
    return f"{leading.rstrip('0').rstrip('.')}e{int(power)}"


@cache
def catalogue(lang: str) -> dict[str, str]:
    """The gettext catalogue of a language. English templates are their own message ids."""
    if lang == "en":
        return {}
    import polib

    entries = polib.pofile(str(Path(__file__).with_name(f"{lang}.po")))
    return {entry.msgid: entry.msgstr for entry in entries.translated_entries()}


class Wording(NamedTuple):
    """A language and a field's terms."""

    lang: Language = "en"
    terms: Terms = "biometric"
    keywords: bool = False
    """Whether options are named as Python's keywords."""
    digits: int = 4
    """Significant digits of a rate."""

    @staticmethod
    def current() -> Wording:
        return _current.get()

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Word every new ``Text`` this way."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def translate(self, template: str) -> str:
        translated = catalogue(self.lang).get(template, template)
        if self.terms != "biometric" and "比对" in translated:
            for pattern, replacement in _AS_SAMPLES:
                translated = re.sub(pattern, replacement, translated)
        return with_keywords(translated) if self.keywords else translated

    def __call__(self, text: object) -> str:
        """Word a ``Text``. Anything else is a user's value, and is only made safe to print."""
        if isinstance(text, Text):
            return _Formatter(self).vformat(self.translate(text.template), (), text.values)
        return printable(str(text))


_current = ContextVar("wording", default=Wording())  # noqa: B039 (a Wording is immutable)


class Text(str):
    """A string that remembers its template and values.

    Format specs: ``n`` a count, ``%`` a rate, ``~`` a rough rate, ``q`` a quoted value,
    ``list`` quoted values, ``join`` bare values, ``lines`` one below another, and ``one|many`` a count with its noun.

    >>> Text("No {false_accept} in {n:try|tries}.", n=2995)
    'No false accept in 2,995 tries.'
    """

    template: str
    values: dict[str, Any]

    def __new__(cls, template: str, /, **values: Any) -> Text:
        wording = Wording.current()
        text = super().__new__(cls, _Formatter(wording).vformat(wording.translate(template), (), values))
        text.template, text.values = template, values
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        # The string itself is kept, since it may be unpickled where another wording is current.
        return _as_worded, (str.__str__(self),), vars(self)


def _as_worded(worded: str) -> Text:
    return str.__new__(Text, worded)


class _Formatter(string.Formatter):
    def __init__(self, wording: Wording) -> None:
        self.wording = wording

    def get_value(self, key: int | str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if key in kwargs:
            return kwargs[str(key)]
        return self.wording.translate(TERMS[str(key)][_FIELDS.index(self.wording.terms)])

    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec:
            case "":
                return self.wording(value)
            case "%" | "~":
                return percent(value, self.wording.digits if format_spec == "%" else 2)
            case _ if value is None:
                return "-"
            case "n":
                return f"{value:,.0f}"
            case "q":
                shown = self.wording(value)
                return f"'{shown[:_LONGEST_QUOTE]}...'" if len(shown) > _LONGEST_QUOTE else f"'{shown}'"
            case "list":
                items = [self.format_field(item, "q") for item in value[:_LONGEST_LIST]]
                return ", ".join([*items, "..."] if len(value) > _LONGEST_LIST else items)
            case "lines":
                return "\n".join(self.wording(item) for item in value)
            case "join":
                return self.wording.translate(", ").join(self.wording(item) for item in value)
            case _ if "|" in format_spec:
                one, many = format_spec.split("|")
                return f"{value:,.0f} {one if value == 1 else many}"
        return format(value, format_spec)
