"""Ids as a copy of a data set may spell them, and ids that only count things."""

import numpy as np
import polars as pl

from verdet.parallel import in_threads

# "All" ids means this share of them, so that a few odd rows change nothing.
_NEARLY_ALL = 0.9
_MOST_FORMS = 12
_LEAST_DENSITY = 0.05
_MOST_EXAMINED = 100_000


def plainly(ids: pl.Series) -> pl.Series:
    """Without letter case, the kind of slash, and the zeros before a bare number."""
    ids = ids.str.strip_chars().str.to_lowercase()
    if ids.str.contains_any(["\\", "//"]).any():
        ids = ids.str.replace_all(r"[\\/]+", "/")
    if (ids.str.starts_with("0") | ids.str.ends_with(".0")).any():
        ids = ids.str.replace(r"^0+(\d+)$|^(\d+)\.0$", "${1}${2}")
    return ids


def shared_folder(ids: pl.Series) -> str:
    """The longest folder that nearly all of these distinct, plainly spelled ids lie in."""
    folder, ids = "", ids.gather_every(1 + len(ids) // _MOST_EXAMINED)
    while len(nested := ids.filter(ids.str.starts_with(folder)).str.strip_prefix(folder).str.extract("^([^/]*/)")):
        name, count = nested.value_counts(sort=True, name="\x1f").row(0)
        if name is None or count < _NEARLY_ALL * len(ids):
            break
        folder += name
    return folder


def _numbers(ids: pl.Series) -> dict[tuple[str, int], pl.Series] | None:
    """The distinct numbers in each place of each form, such as ``img_#.jpg``; ``None`` if the ids are names."""
    forms = ids.str.replace_all("[0-9]+", "#")
    usual = [(form, n) for form, n in forms.value_counts(sort=True, name="\x1f").head(_MOST_FORMS).rows() if n > 1]
    if sum(count for form, count in usual if "#" in form) < _NEARLY_ALL * len(ids):
        return None
    places = {}
    for form, count in usual:
        if count >= len(ids) / (2 * _MOST_FORMS):
            found = ids.filter(forms == form).str.extract_all("[0-9]+")
            for place in range(found.list.len().min() or 0):  # type: ignore[arg-type]
                numbers = found.list.get(place).unique().cast(pl.Int64, strict=False).drop_nulls()
                if len(numbers) > 1:
                    # A counter may go in steps, as that of every thirtieth frame does.
                    places[form, place] = numbers // int(np.gcd.reduce(np.diff(numbers.to_numpy())) or 1)
    return places or None


def _span(numbers: pl.Series) -> float:
    """Of nearly all of them."""
    ordered, odd = numbers.sort(), len(numbers) // 100
    return ordered[-1 - odd] - ordered[odd] + 1


def counters_in(dev: pl.Series, test: pl.Series) -> int:
    """How many counters an id has, if these ids match no more than two sets numbered afresh would; else 0.

    Sets that are each numbered from the start fill the same range, and so share about |dev| |test| / range of their
    numbers. Parts of one numbered set share far fewer, and real ids leave their range nearly empty.
    """
    ours, theirs = in_threads(_numbers, [dev, test], len(dev) + len(test))
    if ours is None or theirs is None:
        return 0
    common = ours.keys() & theirs.keys()
    for place in common:
        one, other = ours[place], theirs[place]
        span = _span(pl.concat([one, other]).unique())
        shared = one.is_in(other.implode()).sum()
        if max(len(one), len(other)) < _LEAST_DENSITY * span or shared < len(one) * len(other) / span / 2 - 2:
            return 0
    return max((sum(form == other for other, _ in common) for form, _ in common), default=0)
