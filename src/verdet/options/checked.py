"""``Options``: the keywords of one call, checked against their declarations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from verdet.keywords.kinds import Option, declared
from verdet.keywords.studies import EvaluateOptions, ThresholdOptions
from verdet.messages import InputError, Text
from verdet.options import values
from verdet.options.cells import Cells, holds_values, is_several
from verdet.options.costs import Costs
from verdet.options.values import PerHour, complement, flag

_PARSERS: dict[str, Callable[[Any, str], Any]] = {
    "rate": values.parse_rate,
    "share": partial(values.parse_rate, ends=False),
    "limit": values.parse_limit,
    "number": values.parse_number,
    "shares": values.parse_shares,
    "costs": Costs.parse,
    "amount": values.parse_amount,
    "edges": values.parse_edges,
}
_MAY_BE_PER_HOUR = ("far", "fpr", "max_far", "max_fpr")
_SAME_LIMIT = ("max_far", "max_fpr"), ("max_frr", "max_fnr"), ("max_frr", "min_tpr"), ("max_fnr", "min_tpr")


class Target(NamedTuple):
    """A point that is asked for: where the FAR, the FRR or the threshold has this value."""

    kind: Literal["far", "frr", "threshold", "per_hour"]
    value: float


def _parse_one(option: Option, value: Any) -> Any:
    kind = option.kind.name
    if option.keyword in _MAY_BE_PER_HOUR and (per_hour := values.parse_per_hour(value, option.keyword)) is not None:
        return per_hour
    if kind == "whole":
        return values.check_integer(value, option.keyword, *option.between)
    if kind == "flag":
        values.check_choice(value, option.keyword, (True, False))
        return bool(value)
    if kind == "choice":
        values.check_choice(value, option.keyword, option.choices)
    return _PARSERS[kind](value, option.keyword) if kind in _PARSERS else value


def _parse(option: Option, value: Any) -> Any:
    if option.kind.name == "column" and holds_values(value, option.kind.repeats):
        return (Cells(value),) if option.kind.repeats else Cells(value)
    if option.kind == ("vectors", True) and not is_several(value):
        return (value,)
    if option.kind.name == "pairs":
        return values.parse_pairs(values.as_tuple(value), option.keyword)
    if option.kind.repeats:
        return tuple(_parse_one(option, item) for item in values.as_tuple(value))
    return _parse_one(option, value)


def _is_default(value: Any, default: Any) -> bool:
    # The types come first, since a table or an array has no plain equality.
    if value is None or type(value) is not type(default):
        return value is None
    return not value if isinstance(value, tuple) else value == default


@cache
def _defaults(group: Any) -> dict[str, Any]:
    """Those of the group, and of the shared options that it lacks, so that shared code may ask for any."""
    options = declared(ThresholdOptions) | declared(EvaluateOptions) | declared(group)
    return {keyword: option.default for keyword, option in options.items()}


def _refuse_unknown(keyword: str, known: Mapping[str, Option]) -> None:
    if keyword not in known:
        hint = values.did_you_mean(keyword, known)
        raise InputError(Text("The option {keyword:q} does not apply here.{hint}", keyword=keyword, hint=hint))


class Options:
    """Each option is an attribute: its checked value, or its default. One that can be repeated is a tuple.

    A copy is made for each change, so whoever holds these sees the same ones throughout.

    >>> options = Options.parse(EvaluateOptions, {"far": "0.1%", "seed": None})
    >>> options.far, options.seed, options.given()
    ((0.001,), 0, {'far': (0.001,)})
    """

    needs_no_labels = False
    names_samples = False
    """Whether vectors with no ids get their row numbers for that."""
    """Set by a study, and not by the user: a table with no label column is then read all the same."""

    def __init__(self, group: Any = EvaluateOptions, /, **checked: Any) -> None:
        defaults = _defaults(group)
        self._group = group
        self._given = {key: value for key, value in checked.items() if not _is_default(value, defaults.get(key))}
        vars(self).update(defaults, **self._given)

    if TYPE_CHECKING:

        def __getattr__(self, keyword: str) -> Any: ...

    @staticmethod
    def parse(group: Any, keywords: Mapping[str, Any]) -> Options:
        """Check what a user gave for the options of this typed dictionary. ``None`` is the same as nothing."""
        known = declared(group)
        for keyword in keywords:
            _refuse_unknown(keyword, known)
        parsed = {key: _parse(known[key], value) for key, value in keywords.items() if value is not None}
        if parsed.pop("lower_is_positive", False):
            parsed["distance"] = True
        options = Options(group, **parsed)
        for keyword in options._given:
            needs = known[keyword].needs
            if needs and not options._given.keys() & needs:
                raise InputError(
                    Text("{option} does nothing without {other}.", option=flag(keyword), other=flag(needs[0]))
                )
        options._refuse_conflicts()
        return options

    def _refuse_conflicts(self) -> None:
        if self.people is not None and self.independent:
            raise InputError(Text("--people says that people recur, and --independent that none does. Give one."))
        given = [value for keyword in _MAY_BE_PER_HOUR for value in values.as_tuple(self._given.get(keyword))]
        if any(isinstance(value, PerHour) for value in given) and self.duration is None:
            raise InputError(Text("A rate per hour needs --duration, in verdet evaluate, threshold or check."))
        if (self.cost_fp is None) != (self.cost_fn is None):
            raise InputError(Text("--cost-fp and --cost-fn go together. One of them may be 0."))
        if self.bins is not None and self.edges is not None:
            raise InputError(Text("Give --bins or --edges, not both."))
        for one, other in _SAME_LIMIT:
            if {one, other} <= self._given.keys():
                raise InputError(
                    Text("{one} and {other} set the same limit. Give one of them.", one=flag(one), other=flag(other))
                )

    def given(self, *groups: Any) -> dict[str, Any]:
        """The options that differ from their defaults: all of them, or those of some groups."""
        if not groups:
            return dict(self._given)
        return {key: value for key, value in self._given.items() if any(key in declared(group) for group in groups)}

    def only(self, *groups: Any) -> Options:
        return Options(**self.given(*groups))

    def replace(self, **changes: Any) -> Options:
        """With other checked values. ``None`` takes an option away."""
        return Options(self._group, **(self._given | changes))

    def without(self, *keywords: str) -> Options:
        return self.replace(**dict.fromkeys(keywords))

    @property
    def targets(self) -> list[Target]:
        return [
            *(Target("per_hour" if isinstance(rate, PerHour) else "far", float(rate)) for rate in self.far + self.fpr),
            *(Target("frr", rate) for rate in (*self.frr, *map(complement, self.tpr))),
            *(Target("threshold", threshold) for threshold in self.threshold),
        ]

    @property
    def limits(self) -> dict[str, float]:
        """The limits that were given, by their rates. Only that on precision is a lowest value."""
        frr = self.max_frr if self.max_fnr is None else self.max_fnr
        far = self.max_far if self.max_fpr is None else self.max_fpr
        limits = {
            "per_hour" if isinstance(far, PerHour) else "far": far,
            "frr": frr if self.min_tpr is None else complement(self.min_tpr),
            "attack": self.max_attack_rate,
            "alarm": self.max_alarm_rate,
            "precision": self.min_precision,
            "review": self.max_review,
        }
        return {name: float(limit) for name, limit in limits.items() if limit is not None}
