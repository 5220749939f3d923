"""Joining a score file, its key and its metadata into one table."""

from dataclasses import replace
from typing import Any

from verdet.messages import InputError, Text
from verdet.options import Reading
from verdet.trials.coding import as_text
from verdet.trials.filters import parse_condition
from verdet.trials.formats import load_table
from verdet.trials.header import Hints
from verdet.trials.keys import join_key
from verdet.trials.layouts import matrix_as_table, read_lists
from verdet.trials.metadata import with_metadata, with_pattern
from verdet.trials.roles import ID_ROLES, named_roles, with_known_layout
from verdet.trials.table import Table
from verdet.trials.vocabulary import plain_label, plain_name


def hints_of(options: Reading) -> Hints:
    mentioned = [*options.score, options.label, options.decision, *(getattr(options, role) for role in ID_ROLES)]
    mentioned += [parse_condition(condition)[0] for condition in options.where]
    names = frozenset(plain_name(str(name)) for name in mentioned if name is not None)
    return Hints(
        options.encoding,
        options.separator,
        options.sheet,
        options.columns,
        names=names - {""},
        markers=tuple(str(marker).casefold() for marker in options.missing_value),
        scores=frozenset(plain_name(str(name)) for name in options.score),
    )


def assemble(given: Any, options: Reading) -> tuple[Table, Reading]:
    """One table with a row for each trial and every column joined to it."""
    hints = hints_of(options)
    lists = options.genuine_scores is not None or options.impostor_scores is not None
    if lists == (given is not None):
        raise InputError(Text("Give one score file, or else --genuine-scores and --impostor-scores."))
    if lists:
        table, options = read_lists(options, hints), replace(options, score=())
    elif options.matrix:
        table = matrix_as_table(given, options, hints)
    else:
        table = load_table(given, hints)
    if options.key is not None:
        table, options = join_key(table, options, hints)
    elif options.key_by_row or options.key_columns is not None:
        raise InputError(Text("--key-by-row and --key-columns need --key."))
    table = with_known_layout(table, options)
    if options.subject_pattern is not None:
        table = with_pattern(table, named_roles(table, _sample_options(options)), options.subject_pattern)
    if options.metadata is not None:
        present = {r: getattr(options, r) for r in ID_ROLES if getattr(options, r) and table.match(getattr(options, r))}
        table = with_metadata(table, named_roles(table, Reading(**present)), options.metadata, hints)
    if options.matrix and options.key is None and not named_roles(table, options).subjects:
        options = replace(options, reference_subject="reference", probe_subject="probe")
    return table, options


def recall(table: Table, options: Reading, remembered: Reading) -> Reading:
    """Read as a policy's dev data was read, where the options are silent and the file allows it."""
    if table.header is not None and not options.score and all(map(table.match, remembered.score)):
        options = replace(options, score=remembered.score)
    label = options.label or remembered.label
    column = (
        table.match(label)
        if label and (table.header is not None or options.label or label.startswith("column_"))
        else None
    )
    if column is None or options.positive or options.negative:
        return options
    known = set(map(plain_label, remembered.positive + remembered.negative + remembered.attack))
    if not {plain_label(value or "") for value in as_text(table.frame[column].head(1000).unique())} <= known:
        return options
    return replace(
        options,
        label=column,
        positive=remembered.positive,
        negative=remembered.negative,
        attack=options.attack or remembered.attack,
    )


def _sample_options(options: Reading) -> Reading:
    return Reading(reference=options.reference, probe=options.probe)
