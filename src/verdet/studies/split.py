"""Make train, dev and test sets that share no subject."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from verdet.io.files import check_folder
from verdet.io.formats import is_path, load_table
from verdet.io.header import distinct_names
from verdet.io.table import ROW, Table
from verdet.keywords.kinds import ReadTrials, TableLike
from verdet.keywords.shared import Reading
from verdet.keywords.studies import SplitOptions
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.signatures import lists_options
from verdet.options.values import parse_shares, split_commas
from verdet.results.records import Record
from verdet.results.result import PlainResult
from verdet.studies.shared.call import Call
from verdet.trials import Trials
from verdet.trials.assembly import assemble, hints_of
from verdet.trials.classes.labels import label_cells
from verdet.trials.filters import apply_filters
from verdet.trials.protocols.set_files import USUAL_SETS, write_sets
from verdet.trials.protocols.splitting import part
from verdet.trials.roles import Roles, named_roles, settle_roles
from verdet.trials.roles.label import find_label
from verdet.trials.roles.named import with_usual_names
from verdet.trials.roles.toolkits import OFFICIAL_SUBSET
from verdet.trials.samples import describe_samples, load_descriptions


class Part(Record, frozen=True):
    name: str
    share: float
    subjects: int | None
    rows: int
    file: str | None


class Split(PlainResult, frozen=True):
    """What ``split`` gives."""

    sets: list[Part]
    left_out: int
    """Trials whose two subjects fell into different sets."""
    time: str | None = None
    """The column of times, if each set is a period."""

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        """Each set's rows, by its name."""
        return self.require_bulk().tables


@lists_options(SplitOptions)
def split(table: TableLike | ReadTrials | None = None, **options: Unpack[SplitOptions]) -> Split:
    """Seeded sets with no subject in common, from a table of samples or of scores.

    Samples go 60/20/20 into train, dev and test, and scores half and half into dev and test, unless ``shares``
    says otherwise. With ``independent`` and no subjects, the rows are split; with ``time``, the oldest come first.

    Parameters
    ----------
    table : path, table or Trials
        Samples, or scored trials.
    **options

    Returns
    -------
    Split
        The sets are in its ``frames``, and with ``out`` in that folder too.

    References
    ----------
    ISO/IEC 19795-1:2021, "Biometric performance testing and reporting", on test subjects who had no part in tuning.

    Examples
    --------
    >>> result = split({"subject": list("abcde"), "sample": list("vwxyz")})
    >>> {name: len(frame) for name, frame in result.frames.items()}
    {'train': 3, 'dev': 1, 'test': 1}
    """
    return Call("split", SplitOptions, options, table).run(lambda call: _split(call, table))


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


def _load(given: Any, options: Options) -> tuple[Table, Roles, bool]:
    """The table, the roles of its columns, and whether it holds trials and not samples."""
    needs_subjects = not options.independent and options.time is None
    plain = not (options.matrix or options.key is not None or options.metadata is not None)
    if plain and is_path(given) and Path(given).name.startswith("utt2spk"):
        given = load_descriptions(given, hints_of(options), "samples")
    elif plain:
        given = load_table(given, hints_of(options))
    if plain and (given.header is not None or not any(map(given.is_numeric, given.columns))):
        roles = named_roles(given, options)
        named = [*with_usual_names(given, "score", roles.taken), *with_usual_names(given, "label", roles.taken)]
        if not (roles.score or roles.label or any(named) or len(roles.samples) == 2 or len(roles.subjects) == 2):
            table, ids, subject = describe_samples(given, options, None, needs_subjects=needs_subjects)
            return table, Roles(probe=ids, subject=subject, time=roles.time), False
    table, options = assemble(given, options)
    if OFFICIAL_SUBSET in options.where:
        table = apply_filters(table, (OFFICIAL_SUBSET,))
    if options.label_pattern is not None:
        labels = label_cells(table, settle_roles(table, options).label or "", options)
        name = distinct_names([*table.columns, "label"])[-1]
        table, options = table.with_columns({name: labels}), options.replace(label=name, label_pattern=None)
    roles = named_roles(table, options)
    if table.header is None or any(column.startswith("column_") for column in options.score):
        # With a header added, the columns can no longer be told by their values.
        roles = settle_roles(table, options)
        olds = {
            "score": next(iter(roles.score), None),
            "label": roles.label,
            "reference": roles.reference,
            "probe": roles.probe,
        }
        names = {old: new for new, old in olds.items() if old and old.startswith("column_")}
        if not set(names.values()) & set(table.columns):
            renamed: dict[str, Any] = {new: (new,) if new == "score" else new for new in names.values()}
            table, roles = table.renamed(names), replace(roles, **renamed)
    else:
        roles = replace(roles, label=find_label(table, roles, options))
    if not roles.subjects and needs_subjects:
        raise InputError(
            Text(
                "A split needs real subject ids. Give --subject, or --reference-subject and --probe-subject, or "
                "--subject-pattern. If no person, device or recording is in two trials, --independent splits by row; "
                "--time splits by period."
            )
        )
    return table, roles, True


def _split(call: Call, given: Any) -> Split:
    options = call.options
    if options.time is not None and options.stratify is not None:
        raise InputError(Text("--time puts each row in the set of its period, so there is nothing to --stratify."))
    _shares(options.shares, True)  # Refuse bad ones before the long read.
    if options.out is not None:
        check_folder(options.out)
    whole, roles, has_scores = _load(given.table if isinstance(given, Trials) else given, options.only(Reading))
    table, shares = apply_filters(whole, options.where), _shares(options.shares, has_scores)
    call.sources += table.sources
    for column in table.columns:
        table.refuse_guessed_names(column)  # Saved as UTF-8, garbled text would no longer look like a guess.
    parted = part(table, roles, list(shares.values()), options)
    frames = dict(zip(shares, parted.frames, strict=True))
    if empty := [name for name, frame in frames.items() if not len(frame)]:
        raise InputError(
            Text(
                "No trial would be left in {names:list}: they are too few, or each one crosses the split. Try "
                "another --seed, or split the samples.",
                names=empty,
            )
        )
    paths = {}
    if options.out is not None:
        suffix = ".parquet" if is_path(given) and str(given).endswith(".parquet") else ".csv"
        inputs = [source.name for source in call.sources]
        paths = write_sets(frames, whole.frame.drop(ROW), Path(options.out), suffix, inputs, options.overwrite)
    sets = [
        Part(name, shares[name], subjects, len(frames[name]), str(paths[name]) if paths else None)
        for name, subjects in zip(shares, parted.subjects, strict=True)
    ]
    return Split(sets, parted.crossing, roles.time, **call.common(parted.findings, tables=frames))
