"""Make train, dev and test sets that share no subject."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Integers
from verdet.io.coding import as_text, encode
from verdet.io.files import FilePath, check_folder
from verdet.io.formats import is_path, load_table
from verdet.io.table import ROW, Table
from verdet.messages import Finding, InputError, Text
from verdet.options import Reading
from verdet.options.values import parse_shares, refuse_unknown, split_commas
from verdet.results.result import Record, Result
from verdet.studies.shared.call import Call
from verdet.trials.assembly import assemble, hints_of
from verdet.trials.filters import apply_filters
from verdet.trials.identity import given_subjects, recurs
from verdet.trials.protocols.set_files import USUAL_SETS, write_sets
from verdet.trials.roles import Roles, named_roles, settle_roles
from verdet.trials.samples import describe_samples, load_descriptions
from verdet.trials.times import read_times
from verdet.trials.trials import not_independent, read_amounts


class Part(Record, frozen=True):
    name: str
    share: float
    subjects: int | None
    rows: int
    file: str | None


class Split(Result, frozen=True):
    sets: list[Part]
    left_out: int
    """Trials whose two subjects fell into different sets."""
    time: str | None = None
    """The column of times, if each set is a period."""

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        return vars(self)["_frames"]


def _shares(given: Any, has_scores: bool) -> dict[str, float]:
    if given is None:
        return {"dev": 0.5, "test": 0.5} if has_scores else {"train": 0.6, "dev": 0.2, "test": 0.2}
    items = [] if isinstance(given, Mapping) else split_commas(given)
    if len(items) in (2, 3) and not any("=" in str(item) for item in items):
        given = dict(zip(USUAL_SETS[-len(items) :], items, strict=True))
    shares = parse_shares(given, "shares")
    if len({name.casefold() for name in shares if re.fullmatch(r"\w[\w-]{0,40}", name)}) < max(len(shares), 2):
        raise InputError(Text("--shares needs two sets or more, each named with letters and digits only."))
    return {name: share for name, share in shares.items() if share}


def _load(given: Any, options: Reading) -> tuple[Table, Roles, bool]:
    """The table, the roles of its columns, and whether it holds trials and not samples."""
    needs_subjects = not options.independent and options.time is None
    plain = not (options.matrix or options.key is not None or options.metadata is not None)
    if plain and is_path(given) and Path(given).name.startswith("utt2spk"):
        given = load_descriptions(given, hints_of(options), "samples")
    elif plain:
        given = load_table(given, hints_of(options))
    if plain and (given.header is not None or not any(map(given.is_numeric, given.columns))):
        roles = named_roles(given, options)
        if not (roles.score or roles.label or len(roles.samples) == 2 or len(roles.subjects) == 2):
            table, ids, subject = describe_samples(given, options, None, needs_subjects=needs_subjects)
            return table, Roles(probe=ids, subject=subject, time=roles.time), False
    table, options = assemble(given, options)
    roles = named_roles(table, options)
    if table.header is None or any(column.startswith("column_") for column in options.score):
        # With a header added, the columns can no longer be told by their values.
        roles = settle_roles(table, options)
        names = {old: new for old, new in zip((*roles.score[:1], roles.label), ("score", "label"), strict=False) if old}
        if not set(names.values()) - set(names) & set(table.columns):
            table, roles = table.renamed(names), replace(roles, score=("score",), label=roles.label and "label")
    if not roles.subjects and needs_subjects:
        raise InputError(
            Text(
                "A split needs real subject ids. Give --subject, or --reference-subject and --probe-subject, or "
                "--subject-pattern. If no person, device or recording is in two trials, --independent splits by row; "
                "--time splits by period."
            )
        )
    return table, roles, True


def _refuse_recurring_ids(table: Table, roles: Roles) -> None:
    classes = encode(table.frame[roles.label])[0][0] if roles.label else np.zeros(len(table), np.int32)
    counts = table.numbers(roles.count) if roles.count else np.ones(1)
    for columns, who in ((roles.subjects, Text("a subject")), (roles.samples, Text("a sample"))):
        sides, names = table.ids(*columns) if columns else ([], pl.Series([]))
        if len(names) > 1 or (columns and columns == roles.subjects):
            within = classes if roles.label or len(sides) < 2 else sides[0] == sides[1]
            if counts.max() > 1 or recurs(*(within * np.int64(len(names)) + side for side in sides)):
                raise not_independent(table.name, who)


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


def _by_subject(
    table: Table, columns: list[str], stratify: str | None, shares: list[float], seed: int
) -> tuple[list[pl.DataFrame], list[int | None], int]:
    """Each set's rows and its number of subjects, and how many trials cross the split."""
    subjects = given_subjects(table, columns)
    assert subjects is not None and subjects.names is not None
    side = subjects.sides[0 if str(stratify).startswith("ref") else -1]
    set_of = _assign(_strata(table, stratify, side, len(subjects.names)), shares, seed)
    people = np.bincount(set_of, minlength=len(shares))
    if people.min() < len(columns):
        raise InputError(
            Text("{file} has only {n:subject|subjects}, too few for these sets.", file=table.name, n=len(set_of))
        )
    first, last = set_of[subjects.sides[0]], set_of[subjects.sides[-1]]
    frames = [table.where((first == code) & (last == code)).frame.drop(ROW) for code in range(len(shares))]
    return frames, people.tolist(), int(np.count_nonzero(first != last))


def _by_row(table: Table, roles: Roles, stratify: str | None, shares: list[float], seed: int) -> list[pl.DataFrame]:
    """Each set gets its share of every label. The trials that a counted row stands for are dealt out one by one."""
    # The draw goes by the rows' content, so that it does not depend on their order.
    keys = [*roles.score, *(column for column in table.columns if column not in roles.score)]
    numbered = pl.DataFrame({str(place): table.frame[key] for place, key in enumerate(keys)})
    rows = numbered.select(pl.arg_sort_by(numbered.columns)).to_series().to_numpy()
    frame = table.frame.drop(ROW)
    if roles.count is not None:
        dealt = np.empty((len(table), len(shares)), np.int64)
        counts = read_amounts(table, roles.count, whole=True)
        dealt[rows] = np.random.default_rng(seed).multinomial(counts[rows], np.divide(shares, sum(shares)))
        return [frame.with_columns(pl.Series(roles.count, own)).filter(own > 0) for own in dealt.T]
    columns = [column for column in (roles.label, stratify and table.find(stratify, "stratify")) if column]
    strata = table.groups(columns, any_case=True)[0] if columns else np.zeros(len(table), np.int32)
    set_of = np.empty(len(table), np.int8)
    set_of[rows] = _assign(strata[rows], shares, seed)
    return [frame.filter(set_of == code) for code in range(len(shares))]


def _by_time(table: Table, roles: Roles, shares: list[float]) -> list[pl.DataFrame]:
    """The oldest trials go into the first set. Rows with one time stay together, in the set that holds their middle."""
    assert roles.time is not None
    _, moments = np.unique(read_times(table, roles.time), return_inverse=True)
    sizes = np.bincount(moments, read_amounts(table, roles.count, whole=True))
    set_of = np.cumsum(shares[:-1]).searchsorted((sizes.cumsum() - sizes / 2) / sizes.sum())[moments]
    return [table.frame.drop(ROW).filter(set_of == code) for code in range(len(shares))]


def _people_over_time(parts: list[pl.DataFrame], columns: list[str]) -> tuple[list[int | None], list[Finding]]:
    """Each set's number of subjects, and a warning if some come back in a later one."""
    if not columns:
        return [None] * len(parts), []
    ids = [pl.concat([as_text(part[column]) for column in columns]).unique() for part in parts]
    shared = pl.concat(ids).filter(pl.concat(ids).is_duplicated()).n_unique()
    message = Text("{n:n} subjects are in more than one period.", n=shared)
    advice = Text("A verdict then holds for a fixed population. For new people, split by subject: leave out --time.")
    finding = Finding("shared-subjects", "warning", message, advice, details={"shared": shared})
    return [len(own) for own in ids], [finding] if shared else []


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
    says otherwise. With ``independent`` and no subjects, the rows are split; with ``time``, the
    oldest come first. The sets are in ``frames``, and with ``out`` in that folder too.

    >>> result = split({"subject": list("abcde"), "sample": list("vwxyz")})
    >>> {name: len(frame) for name, frame in result.frames.items()}
    {'train': 3, 'dev': 1, 'test': 1}
    """
    with Call("split", options, table, out=out, shares=shares, stratify=stratify) as call:
        reading = call.take(Reading)
        refuse_unknown(call.keywords | ({} if reading.people is None else {"people": None}))
        if reading.time is not None and stratify is not None:
            raise InputError(Text("--time puts each row in the set of its period, so there is nothing to --stratify."))
        _shares(shares, True)
        if out is not None:
            check_folder(out)
        suffix = ".parquet" if is_path(table) and str(table).endswith(".parquet") else ".csv"
        loaded, roles, has_scores = _load(getattr(table, "table", table), reading)
        whole = loaded.frame.drop(ROW)
        loaded = apply_filters(loaded, reading.where)
        call.sources += loaded.sources
        sizes, seed = _shares(shares, has_scores), call.reporting.seed
        if reading.independent:
            _refuse_recurring_ids(loaded, roles)
        findings: list[Finding] = []
        if roles.time is not None:
            parts, crossing = _by_time(loaded, roles, list(sizes.values())), 0
            people, findings = _people_over_time(parts, roles.subjects)
        elif roles.subjects:
            parts, people, crossing = _by_subject(loaded, roles.subjects, stratify, list(sizes.values()), seed)
        else:
            parts, people, crossing = (
                _by_row(loaded, roles, stratify, list(sizes.values()), seed),
                [None] * len(sizes),
                0,
            )
        frames = dict(zip(sizes, parts, strict=True))
        if empty := [name for name, frame in frames.items() if not len(frame)]:
            raise InputError(
                Text(
                    "No trial would be left in {names:list}: they are too few, or each one crosses the split. Try "
                    "another --seed, or split the samples.",
                    names=empty,
                )
            )
        inputs = [source.name for source in call.sources]
        paths = {} if out is None else write_sets(frames, whole, Path(out), suffix, inputs, overwrite)
        sets = [
            Part(name, sizes[name], n, len(frames[name]), str(paths[name]) if paths else None)
            for name, n in zip(sizes, people, strict=True)
        ]
        result = Split(sets, crossing, roles.time, **call.common(findings))
        call.attach(result)
        vars(result)["_frames"] = frames
        return result
