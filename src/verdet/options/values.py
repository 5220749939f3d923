"""Turning what people type, or pass in Python, into checked values."""

import dataclasses
import math
import numbers
import os
import types
from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar, get_args, get_origin

from verdet.messages import InputError, Text

OptionGroup = TypeVar("OptionGroup", bound="Options")

FileName: TypeAlias = str | Path
"""The command keeps it as typed. ``Path`` is what makes the shell complete file names."""


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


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


@cache
def _annotations(fields: tuple[dataclasses.Field[Any], ...]) -> list[tuple[str, bool, tuple[Any, ...]]]:
    """Each field's name, whether it repeats, and the values that it allows (none for any)."""
    described = []
    for field in fields:
        members = get_args(field.type) if get_origin(field.type) not in (tuple, Literal) else (field.type,)
        allowed = tuple(v for member in members if get_origin(member) is Literal for v in get_args(member))
        optional = types.NoneType in members
        described.append(
            (field.name, get_origin(field.type) is tuple, allowed + (None,) * (optional and bool(allowed)))
        )
    return described


class Options:
    """A group of options. A repeatable one takes a single value too; choices are checked."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __post_init__(self) -> None:
        for name, repeats, allowed in _annotations(dataclasses.fields(self)):
            if repeats:
                self._set(name, as_tuple(getattr(self, name)))
            elif allowed:
                check_choice(getattr(self, name), name, allowed)

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {
            field.name: value
            for field, value in values
            if value is not None
            and (field.default is None or (len(value) if field.default == () else value != field.default))
        }


def build(group: type[OptionGroup], keywords: dict[str, Any]) -> OptionGroup:
    """Take a group's options out of ``keywords``."""
    names = [name for name in group.__dataclass_fields__ if name in keywords]
    return group(**{name: keywords.pop(name) for name in names})


def refuse_unknown(keywords: Mapping[str, Any]) -> None:
    if keywords:
        raise InputError(Text("These options do not apply here: {names:list}.", names=list(keywords)))


def contradiction(keyword: str, given: Any, stored: Any) -> InputError:
    return InputError(
        Text(
            "{option} {given} contradicts the policy, which has {stored}. Leave the option out, or choose a new "
            "policy.",
            option=flag(keyword),
            given=given,
            stored=Text("no such setting") if stored in (None, False, [], ()) else stored,
        )
    )
