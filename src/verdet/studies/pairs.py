"""Build a trial list, with seeded sampling."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Integers, cumulative, run_starts
from verdet.io.files import TRIAL_LIST, FilePath, atomic_path, check_writable, refuse_existing
from verdet.io.writing import write_table
from verdet.messages import Finding, InputError, Text
from verdet.options import Reading
from verdet.options.values import as_tuple, check_integer, refuse_unknown
from verdet.results.result import ByClass, Result
from verdet.studies.shared.call import Call
from verdet.trials.assembly import hints_of
from verdet.trials.filters import apply_filters
from verdet.trials.samples import describe_samples, load_descriptions

DEFAULT_PAIRS = 1_000_000
MAX_PAIRS = 100_000_000


class Pairs(Result, frozen=True):
    genuine: int
    impostor: int
    subjects: int
    possible: ByClass
    file: str | None

    @property
    def frame(self) -> pl.DataFrame:
        return vars(self)["_frame"]


class _Space:
    """The pairs that agree on ``same`` and differ on ``other``, numbered without being listed."""

    def __init__(self, samples: Integers, same: Integers, other: Integers) -> None:
        self.samples = samples = samples[np.lexsort((other[samples], same[samples]))]
        outer = same[samples].astype(np.int64)
        inner = outer * (int(other.max()) + 1) + other[samples]
        # Each sample pairs with those after its own inner run, up to the end of its outer run.
        self.partners = inner.searchsorted(inner, "right")
        self.before = cumulative(outer.searchsorted(outer, "right") - self.partners)
        self.size = int(self.before[-1])
        self.group_edges = np.append(self.before[run_starts(outer)], self.size)

    def pairs(self, numbers: Integers) -> Integers:
        first = self.before.searchsorted(numbers, "right") - 1
        return self.samples[np.column_stack([first, self.partners[first] + numbers - self.before[first]])]


def _draw(generator: np.random.Generator, size: int, count: int) -> Integers:
    return generator.choice(size, min(count, size), replace=False) if size else np.zeros(0, np.int64)


def _genuine_pairs(space: _Space, count: int, cap: int | None, generator: np.random.Generator) -> Integers:
    if cap is None:
        return space.pairs(np.sort(_draw(generator, space.size, count)))
    sizes, starts = np.diff(space.group_edges), space.group_edges[:-1]
    kept = np.minimum(sizes, cap)
    edges = cumulative(kept)
    numbers = np.arange(edges[-1]) + (starts - edges[:-1]).repeat(kept)
    for subject in (sizes > cap).nonzero()[0].tolist():
        numbers[edges[subject] : edges[subject + 1]] = starts[subject] + _draw(generator, int(sizes[subject]), cap)
    return space.pairs(np.sort(numbers[_draw(generator, len(numbers), count)]))


def _impostor_pairs(
    subjects: Integers, matched: Integers, count: int, cap: int | None, generator: np.random.Generator
) -> Integers:
    samples = np.arange(len(subjects))
    if cap is None:
        space = _Space(samples, matched, subjects)
        return space.pairs(np.sort(_draw(generator, space.size, count)))
    # No subject can use more samples than its cap, and leaving out the rest evens the draw.
    samples = np.lexsort((generator.permutation(len(subjects)), subjects))
    samples = samples[np.arange(len(samples)) - subjects[samples].searchsorted(subjects[samples]) < cap]
    space, room, kept = _Space(samples, matched, subjects), [cap] * (int(subjects.max()) + 1), list[int]()
    drawn = space.pairs(_draw(generator, space.size, 4 * min(count, cap * len(room) // 2) + 1000))
    for index, (first, second) in enumerate(zip(*subjects[drawn].T.tolist(), strict=True)):
        if room[first] and room[second] and len(kept) < count:
            room[first] -= 1
            room[second] -= 1
            kept.append(index)
    return drawn[kept]


def pairs(
    samples: Any = None,
    *,
    out: FilePath | None = None,
    impostors: int | None = None,
    genuine: int | None = None,
    max_per_subject: int | None = None,
    match: Any = (),
    differ: str | None = None,
    sample: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Pairs:
    """A seeded trial list with no self, mirrored or repeated pair. It is in ``frame``, and with ``out`` in that file.

    ``match`` keeps impostor pairs that agree on some columns, and ``differ`` genuine pairs that differ on one.

    >>> result = pairs({"sample": ["a1", "a2", "b1", "b2"], "subject": list("aabb")}, impostors=3)
    >>> result.genuine, result.impostor, result.possible.impostor
    (2, 3, 4)
    """
    asked = {"genuine": genuine, "impostors": impostors, "max_per_subject": max_per_subject}
    with Call("pairs", options, samples, out=out, match=match or None, differ=differ, **asked) as call:
        reading = call.take(Reading)
        refuse_unknown(call.keywords)
        wanted = [
            DEFAULT_PAIRS if asked[name] is None else check_integer(asked[name], name, 0, MAX_PAIRS)
            for name in ("genuine", "impostors")
        ]
        cap = None if max_per_subject is None else check_integer(max_per_subject, "max_per_subject", 1, MAX_PAIRS)
        if out is not None:
            check_writable(out, TRIAL_LIST)
            refuse_existing([out], overwrite)
        table, id_column, subject_column = describe_samples(
            load_descriptions(samples, hints_of(replace(reading, probe=sample)), "samples"), reading, sample
        )
        if id_column is None:
            raise InputError(Text("{file} needs a column of sample ids. Name it with --sample.", file=table.name))
        table = apply_filters(table, reading.where)
        call.sources += table.sources
        # In order of id, so that the list does not depend on the order of the rows.
        table = table.take(table.distinct_ids(id_column).argsort())
        [subjects], names = table.ids(subject_column)
        everyone, generator = np.arange(len(table)), np.random.default_rng(call.reporting.seed)
        matched = (
            table.groups([table.find(c, "match") for c in as_tuple(match)])[0]
            if match
            else np.zeros(len(table), np.int32)
        )
        own = _Space(everyone, subjects, everyone if differ is None else table.ids(table.find(differ, "differ"))[0][0])
        drawn = (
            _genuine_pairs(own, wanted[0], cap, generator),
            _impostor_pairs(subjects, matched, wanted[1], cap, generator),
        )
        first, second = np.concatenate(drawn).T
        ids, owners = table.text(id_column), table.text(subject_column)
        columns = {
            "reference": ids[first],
            "probe": ids[second],
            "label": np.repeat(np.array([1, 0], np.int8), list(map(len, drawn))),
        }
        frame = pl.DataFrame(columns | {"reference_subject": owners[first], "probe_subject": owners[second]})
        if out is not None:
            with atomic_path(out, TRIAL_LIST, [source.name for source in call.sources], overwrite=overwrite) as draft:
                write_table(frame, draft)
        findings = [
            Finding(
                "few-pairs",
                "warning",
                Text("Only {n:n} {kind} pairs could be made.", n=len(made), kind=kind),
                Text("Add subjects or samples, or loosen --match, --differ and --max-per-subject."),
            )
            for kind, made, count in zip(
                (Text("{genuine}"), Text("{impostor}")), drawn, (genuine, impostors), strict=True
            )
            if len(made) < (1 if count is None else count)
        ]
        possible = ByClass(own.size, _Space(everyone, matched, subjects).size)
        result = Pairs(
            len(drawn[0]),
            len(drawn[1]),
            len(names),
            possible,
            None if out is None else str(out),
            **call.common(findings),
        )
        call.attach(result)
        vars(result)["_frame"] = frame
        return result
