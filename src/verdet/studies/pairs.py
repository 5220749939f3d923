"""Build a trial list, with seeded sampling."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import polars as pl

from verdet.arrays import Integers
from verdet.io.files import TRIAL_LIST, atomic_path, check_writable, refuse_existing
from verdet.io.table import Table
from verdet.io.writing import write_table
from verdet.keywords.kinds import TableLike
from verdet.keywords.shared import Sampled
from verdet.keywords.studies import PairsOptions
from verdet.messages import Finding, InputError, Text
from verdet.options import Options
from verdet.options.signatures import lists_options
from verdet.results.records import ByClass
from verdet.results.result import PlainResult
from verdet.studies.shared.call import Call
from verdet.trials.assembly import hints_of
from verdet.trials.filters import apply_filters
from verdet.trials.protocols.pairing import PairSpace, genuine_pairs, impostor_pairs
from verdet.trials.samples import describe_samples, load_descriptions

DEFAULT_PAIRS = 1_000_000


class Pairs(PlainResult, frozen=True):
    """What ``pairs`` gives."""

    genuine: int
    impostor: int
    subjects: int
    possible: ByClass
    file: str | None

    @property
    def frame(self) -> pl.DataFrame:
        """The trial list."""
        return self.require_bulk().tables["pairs"]


@lists_options(PairsOptions)
def pairs(samples: TableLike | None = None, **options: Unpack[PairsOptions]) -> Pairs:
    """A seeded trial list with no self, mirrored or repeated pair.

    Parameters
    ----------
    samples : path or table
        A sample and its subject in each row.
    **options

    Returns
    -------
    Pairs
        The list is its ``frame``, and with ``out`` is in that file too.

    References
    ----------
    ISO/IEC 19795-1:2021, "Biometric performance testing and reporting", on mated and non-mated comparisons.

    Examples
    --------
    >>> result = pairs({"sample": ["a1", "a2", "b1", "b2"], "subject": list("aabb")}, impostors=3)
    >>> result.genuine, result.impostor, result.possible.impostor
    (2, 3, 4)
    """
    return Call("pairs", PairsOptions, options, samples).run(lambda call: _pairs(call, samples))


def _load(samples: Any, options: Options) -> tuple[Table, str, str]:
    """The table, and its columns of samples and of subjects."""
    reading = options.only(Sampled)
    described = load_descriptions(samples, hints_of(reading.replace(probe=options.sample)), "samples")
    table, id_column, subject_column = describe_samples(described, reading, options.sample)
    if id_column is None:
        raise InputError(Text("{file} needs a column of sample ids. Name it with --sample.", file=table.name))
    table = apply_filters(table, options.where)
    for column in (id_column, subject_column):
        table.refuse_guessed_names(column)
    # In order of id, so that the list does not depend on the order of the rows.
    return table.take(table.distinct_ids(id_column).argsort()), id_column, subject_column


def _too_few(kind: Text, made: int, asked: int | None) -> Iterator[Finding]:
    if made < (1 if asked is None else asked):
        yield Finding(
            "few-pairs",
            "warning",
            Text("Only {n:n} {kind} pairs could be made.", n=made, kind=kind),
            Text("Add subjects or samples, or loosen --match, --differ and --max-per-subject."),
        )


def _pairs(call: Call, samples: Any) -> Pairs:
    options = call.options
    if options.out is not None:
        check_writable(options.out, TRIAL_LIST)
        refuse_existing([options.out], options.overwrite)
    table, id_column, subject_column = _load(samples, options)
    call.sources += table.sources
    [subjects], names = table.ids(subject_column)
    everyone = np.arange(len(table))
    differing: Integers = everyone
    matched: Integers = np.zeros(len(table), np.int32)
    if options.match:
        matched, _ = table.groups([table.find(column, "match") for column in options.match])
    if options.differ is not None:
        [differing], _ = table.ids(table.find(options.differ, "differ"))

    own, generator, cap = (
        PairSpace(everyone, subjects, differing),
        np.random.default_rng(options.seed),
        options.max_per_subject,
    )
    wanted = [DEFAULT_PAIRS if count is None else count for count in (options.genuine, options.impostors)]
    genuine = genuine_pairs(own, wanted[0], cap, generator)
    impostor = impostor_pairs(subjects, matched, wanted[1], cap, generator)
    first, second = np.concatenate([genuine, impostor]).T
    ids, owners = table.text(id_column), table.text(subject_column)
    frame = pl.DataFrame(
        {
            "reference": ids[first],
            "probe": ids[second],
            "label": np.repeat(np.array([1, 0], np.int8), [len(genuine), len(impostor)]),
            "reference_subject": owners[first],
            "probe_subject": owners[second],
        }
    )
    if options.out is not None:
        inputs = [source.name for source in call.sources]
        with atomic_path(options.out, TRIAL_LIST, inputs, overwrite=options.overwrite) as draft:
            write_table(frame, draft)
    findings = [
        *_too_few(Text("{genuine}"), len(genuine), options.genuine),
        *_too_few(Text("{impostor}"), len(impostor), options.impostors),
    ]
    return Pairs(
        genuine=len(genuine),
        impostor=len(impostor),
        subjects=len(names),
        possible=ByClass(own.size, PairSpace(everyone, matched, subjects).size),
        file=None if options.out is None else str(options.out),
        **call.common(findings, tables={"pairs": frame}),
    )
