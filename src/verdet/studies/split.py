"""Make train, dev and test sets that share no subject."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from verdet.curve import Integers
from verdet.files import FilePath, atomic_path, check_writable, make_folder, refuse_existing
from verdet.messages import InputError, Text
from verdet.options import Reading
from verdet.options.values import parse_shares, refuse_unknown, split_commas
from verdet.studies.call import Call
from verdet.studies.result import Record, Result
from verdet.trials import Table
from verdet.trials.assembly import assemble, hints_of
from verdet.trials.filters import apply_filters
from verdet.trials.formats import is_path, load_table
from verdet.trials.identity import given_subjects
from verdet.trials.roles import named_roles, settle_roles
from verdet.trials.samples import describe_samples, load_descriptions
from verdet.trials.table import ROW
from verdet.trials.writing import write_table


class Part(Record, frozen=True):
    name: str
    share: float
    subjects: int
    rows: int
    file: str | None


class Split(Result, frozen=True):
    sets: list[Part]
    left_out: int
    """Trials whose two subjects fell into different sets."""

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        return vars(self)["_frames"]


def _shares(given: Any, has_scores: bool) -> dict[str, float]:
    if given is None:
        return {"dev": 0.5, "test": 0.5} if has_scores else {"train": 0.6, "dev": 0.2, "test": 0.2}
    items = [] if isinstance(given, Mapping) else split_commas(given)
    if len(items) in (2, 3) and not any("=" in str(item) for item in items):
        given = dict(zip(("train", "dev", "test")[-len(items) :], items, strict=True))
    shares = parse_shares(given, "shares")
    if len({name.casefold() for name in shares if re.fullmatch(r"\w[\w-]{0,40}", name)}) < max(len(shares), 2):
        raise InputError(Text("--shares needs two sets or more, each named with letters and digits only."))
    return {name: share for name, share in shares.items() if share}


def _load(given: Any, options: Reading) -> tuple[Table, list[str], bool]:
    """The table, its subject columns, and whether it holds trials and not samples."""
    plain = not (options.matrix or options.key is not None or options.metadata is not None)
    if plain and is_path(given) and Path(given).name.startswith("utt2spk"):
        given = load_descriptions(given, hints_of(options), "samples")
    elif plain:
        given = load_table(given, hints_of(options))
    if plain and (given.header is not None or not any(map(given.is_numeric, given.columns))):
        roles = named_roles(given, options)
        if not (roles.score or roles.label or len(roles.samples) == 2 or len(roles.subjects) == 2):
            table, _, subject = describe_samples(given, options, None)
            return table, [subject], False
    table, options = assemble(given, options)
    roles = named_roles(table, options)
    if table.header is None or any(column.startswith("column_") for column in options.score):
        # With a header added, the columns can no longer be told by their values.
        roles = settle_roles(table, options)
        names = {old: new for old, new in zip((*roles.score[:1], roles.label), ("score", "label"), strict=False) if old}
        table = table.renamed(names) if not set(names.values()) - set(names) & set(table.columns) else table
    if not roles.subjects:
        raise InputError(
            Text(
                "A split needs real subject ids. Give --subject, or --reference-subject and --probe-subject, or "
                "--subject-pattern."
            )
        )
    return table, roles.subjects, True


def _assign(strata: Integers, shares: list[float], seed: int) -> Integers:
    """The set of each subject. Sets take turns along the shuffled strata, so that each gets its share of every one."""
    edges = np.rint(np.cumsum([0, *shares]) * len(strata)).astype(int)
    turns = np.concatenate([(np.arange(size) + 0.5) / size for size in np.diff(edges)])
    sets = np.empty(len(strata), np.int8)
    shuffled = np.lexsort((np.random.default_rng(seed).permutation(len(strata)), strata))
    sets[shuffled] = np.repeat(np.arange(len(shares)), np.diff(edges))[turns.argsort(kind="stable")]
    return sets


def _strata(table: Table, column: str | None, subjects: Integers, count: int) -> Integers:
    """Each subject's most common value."""
    strata = np.full(count, -1)
    if column is not None:
        codes, names = table.groups([table.find(column, "stratify")])
        keys, sizes = np.unique(subjects.astype(np.int64) * len(names) + codes, return_counts=True)
        owners, values = np.divmod(keys[sizes.argsort(kind="stable")][::-1], len(names))
        owners, first = np.unique(owners, return_index=True)
        strata[owners] = values[first]
    return strata


def split(
    table: Any = None,
    *,
    out: FilePath | None = None,
    shares: Any = None,
    stratify: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Split:
    """Seeded sets with no subject in common, from a table of samples or of scores.

    Samples go 60/20/20 into train, dev and test, and scores half and half into dev and test, unless ``shares``
    says otherwise. The sets are in ``frames``, and with ``out`` in that folder too.

    >>> result = split({"subject": list("abcde"), "sample": list("vwxyz")})
    >>> {name: len(frame) for name, frame in result.frames.items()}
    {'train': 3, 'dev': 1, 'test': 1}
    """
    with Call("split", options, table, out=out, shares=shares, stratify=stratify) as call:
        reading = call.take(Reading)
        refuse_unknown(call.keywords)
        _shares(shares, True)
        if out is not None:
            check_writable(out, folder=True)
        suffix = ".parquet" if is_path(table) and str(table).endswith(".parquet") else ".csv"
        loaded, columns, has_scores = _load(getattr(table, "table", table), reading)
        loaded = apply_filters(loaded, reading.where)
        call.sources += loaded.sources
        sizes, subjects = _shares(shares, has_scores), given_subjects(loaded, columns)
        assert subjects is not None and subjects.names is not None
        strata = _strata(
            loaded,
            stratify,
            subjects.sides[-1 - str(stratify).startswith("ref") * (len(columns) - 1)],
            len(subjects.names),
        )
        set_of = _assign(strata, list(sizes.values()), call.reporting.seed)
        people = np.bincount(set_of, minlength=len(sizes))
        if people.min() < len(columns):
            raise InputError(
                Text("{file} has only {n:subject|subjects}, too few for these sets.", file=loaded.name, n=len(set_of))
            )
        first, last = set_of[subjects.sides[0]], set_of[subjects.sides[-1]]
        frames = {
            name: loaded.where((first == code) & (last == code)).frame.drop(ROW) for code, name in enumerate(sizes)
        }
        if empty := [name for name, frame in frames.items() if not len(frame)]:
            raise InputError(
                Text(
                    "No trial would be left in {names:list}: each one crosses the split. Try another --seed, or split "
                    "the samples.",
                    names=empty,
                )
            )
        paths = {} if out is None else {name: Path(out, name + suffix) for name in sizes}
        refuse_existing(paths.values(), overwrite)
        with ExitStack() as drafts:
            for name, path in paths.items():
                make_folder(path.parent)
                write_table(
                    frames[name], drafts.enter_context(atomic_path(path, [source.name for source in call.sources]))
                )
        sets = [
            Part(name, sizes[name], int(n), len(frames[name]), str(paths[name]) if paths else None)
            for name, n in zip(sizes, people, strict=True)
        ]
        result = Split(sets, int(np.count_nonzero(first != last)), **call.common([]))
        call.attach(result)
        vars(result)["_frames"] = frames
        return result
