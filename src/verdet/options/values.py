"""Turning what people type, or pass in Python, into checked values."""

import difflib
import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from verdet.messages import InputError, Text

_NEAR_MISS = 0.78
_HOURS_IN = dict.fromkeys(("h", "hr", "hour", "hours", "小时"), 1) | dict.fromkeys(("d", "day", "days", "天"), 24)
_PER_TIME = re.compile(rf"([^/次]+)次?/\s*(\d+\.?\d*)?\s*({'|'.join(_HOURS_IN)})")


def flag(keyword: str) -> Text:
    """The option's name in a message, which an error in Python turns back into the keyword."""
    return Text("--" + keyword.replace("_", "-"))


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers a near miss, if there is one."""
    bare = {name.lstrip("-").casefold(): name for name in known}
    close = difflib.get_close_matches(typed.lstrip("-").casefold(), bare, 1, _NEAR_MISS)
    return Text(" Did you mean {name:q}?", name=bare[close[0]]) if close else ""


def complement(rate: float) -> float:
    # In decimal, so that a TPR of 0.9 is an FRR of exactly 0.1.
    return float(1 - Decimal(repr(rate)))


def _quotient(value: Any) -> float:
    if not isinstance(value, str):
        return float(value)
    # Decimal, so that "0.7%" is the same float as 0.007.
    top, _, bottom = value.strip().replace("％", "%").partition("/")
    number = Decimal(top[:-1]) / 100 if top.endswith("%") else Decimal(top)
    return float(number / Decimal(bottom or 1))


def parse_rate(value: Any, keyword: str, *, ends: bool = True) -> float:
    """A rate from a number or from text. With ``ends=False``, 0 and 1 are refused.

    >>> [parse_rate(text, "far") for text in ("0.001", "1e-3", "0.1%", "1/1000")]
    [0.001, 0.001, 0.001, 0.001]
    """
    try:
        rate = _quotient(value)
    except (ArithmeticError, TypeError, ValueError):
        rate = math.nan
    if 0 < rate < 1 or (ends and rate in (0, 1)):
        return rate
    span = Text("from 0 to 1") if ends else Text("above 0 and below 1")
    if 1 < rate < 100 and not _names_its_unit(value):
        raise _percent_meant(rate, keyword, span)
    raise InputError(
        Text(
            "{option} must be a rate {span}, written like 0.001, 1e-3, 0.1% or 1/1000; got {value:q}.",
            option=flag(keyword),
            span=span,
            value=value,
        )
    )


def _names_its_unit(value: Any) -> bool:
    return isinstance(value, str) and any(sign in value for sign in "%％/")


def _percent_meant(number: float, keyword: str, span: Text) -> InputError:
    return InputError(
        Text(
            "{option} must be a rate {span}, and {number:g} is {number:.0%}; did you mean {number:g}%?",
            option=flag(keyword),
            span=span,
            number=number,
        )
    )


def parse_limit(value: Any, keyword: str) -> float:
    """The highest rate allowed. A bare 1 would allow everything, and is nearly always meant as 1%."""
    rate = parse_rate(value, keyword)
    if rate == 1 and not _names_its_unit(value):
        raise _percent_meant(rate, keyword, Text("below 1"))
    return rate


class PerHour(float):
    """A number of false accepts an hour, where a share of the trials could stand."""

    def __str__(self) -> str:
        return f"{self:g}/h"


def parse_per_hour(value: Any, keyword: str) -> PerHour | None:
    """``None`` for a rate that names no time.

    >>> [float(parse_per_hour(text, "far")) for text in ("2/h", "1/10h", "12/day")]
    [2.0, 0.1, 0.5]
    """
    if isinstance(value, PerHour):
        return value
    if not isinstance(value, str) or not (parts := _PER_TIME.fullmatch(value.strip().casefold())):
        return None
    count, hours = parse_number(parts[1], keyword), float(parts[2] or 1) * _HOURS_IN[parts[3]]
    if count < 0 or not hours:
        raise InputError(
            Text("{option} must be 0 or more, like 1/h; got {value:q}.", option=flag(keyword), value=value)
        )
    return PerHour(count / hours)


def parse_amount(value: Any, keyword: str) -> float | str:
    """A number, or else the name of a column."""
    try:
        amount = float(value)
    except (TypeError, ValueError):
        if isinstance(value, str):
            return value
        amount = math.nan
    if not 0 <= amount < math.inf:
        problem = Text(
            "{option} must be a number, 0 or more, or a column; got {value:q}.", option=flag(keyword), value=value
        )
        raise InputError(problem)
    return amount


def parse_edges(value: Any, keyword: str) -> tuple[float, ...]:
    edges = sorted({parse_number(edge, keyword) for edge in split_commas(value)})
    check_integer(len(edges), keyword, 1, 1000)
    return tuple(edges)


def parse_number(value: Any, keyword: str) -> float:
    try:
        number = _quotient(value)
    except (ArithmeticError, TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(Text("{option} must be a finite number; got {value:q}.", option=flag(keyword), value=value))
    return number


def check_integer(value: Any, keyword: str, least: int, most: int = 2**62) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        template = (
            Text("of at least {least:n}", least=least)
            if most == 2**62
            else Text("from {least:n} to {most:n}", least=least, most=most)
        )
        raise InputError(
            Text(
                "{option} must be a whole number {span}; got {value:q}.",
                option=flag(keyword),
                span=template,
                value=value,
            )
        )
    return int(value)


def check_choice(value: Any, keyword: str, allowed: tuple[Any, ...]) -> None:
    if value not in allowed:
        raise InputError(
            Text(
                "{option} must be one of {allowed:list}; got {value:q}.",
                option=flag(keyword),
                allowed=allowed,
                value=value,
            )
        )


def parse_pairs(items: Any, keyword: str) -> dict[str, str]:
    """``NAME=VALUE`` items as a dictionary."""
    pairs: dict[str, str] = {}
    for item in items:
        name, equals, value = str(item).partition("=")
        if not equals or not name.strip() or name.strip() in pairs:
            raise InputError(
                Text("{option} takes NAME=VALUE, each name once; got {value:q}.", option=flag(keyword), value=item)
            )
        pairs[name.strip()] = value.strip()
    return pairs


def parse_shares(value: Any, keyword: str) -> dict[str, float]:
    """Named shares that sum to 1, from ``"day=0.7,night=30%"`` or a mapping."""
    pairs = value if isinstance(value, Mapping) else parse_pairs(split_commas(value), keyword)
    shares = {str(name): parse_rate(share, keyword) for name, share in pairs.items()}
    total = math.fsum(shares.values())
    if abs(total - 1) > 1e-6:
        raise InputError(
            Text("The shares in {option} sum to {total:g}; they must sum to 1.", option=flag(keyword), total=total)
        )
    return shares


def split_commas(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip() for part in value.replace("，", ",").split(",")]
    return list(as_tuple(value))


def as_tuple(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    if isinstance(value, Mapping):
        return tuple(f"{name}={item}" for name, item in value.items())
    if isinstance(value, str | os.PathLike) or not hasattr(value, "__iter__") or len(getattr(value, "shape", ())) > 1:
        return (value,)
    return tuple(value)


def refuse(keywords: Iterable[str], reason: Text) -> None:
    """Refuse options, if there are any, that cannot act on this input."""
    if flags := [flag(keyword) for keyword in keywords]:
        raise InputError(Text("Leave out {options:join}: {reason}", options=flags, reason=reason))


def _as_typed(value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{name}={share:g}" for name, share in value.items())
    return ", ".join(map(str, as_tuple(value)))


def contradiction(keyword: str, given: Any, stored: Any) -> InputError:
    return InputError(
        Text(
            "{option} {given} contradicts the policy, which has {stored}. Leave the option out, or choose a new "
            "policy.",
            option=flag(keyword),
            given=_as_typed(given),
            stored=Text("no such setting") if stored in (None, False, [], ()) else _as_typed(stored),
        )
    )


def missing_extra(keyword: str, extra: str) -> InputError:
    return InputError(
        Text(
            "{option} needs verdet's {extra:q} extra. Install it again as {spec:q}.",
            option=flag(keyword),
            extra=extra,
            spec=f".[{extra}]",
        )
    )
