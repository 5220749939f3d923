"""Joining a score file, its key and its metadata into one table."""

from dataclasses import replace
from typing import Any

from verdet.io.formats import load_table
from verdet.io.header import Hints
from verdet.io.spelling import plain_name
from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.cells import Cells
from verdet.options.values import refuse
from verdet.trials.filters import parse_condition
from verdet.trials.joins.arrays import as_arrays, with_arrays
from verdet.trials.joins.keys import join_key
from verdet.trials.joins.metadata import with_metadata, with_pattern
from verdet.trials.joins.periods import with_periods
from verdet.trials.layouts import is_square_matrix, matrix_as_table, read_lists
from verdet.trials.remembered import Remembered
from verdet.trials.roles import ID_ROLES, named_roles, usual_column
from verdet.trials.roles.toolkits import with_known_layout, with_speaker_trials
from verdet.trials.vocabulary import LABEL_PAIRS, LABEL_WORDS, ROLE_NAMES, USUAL_NAMES

# The later tiers hold names, such as "type", that are often something else.
_SCORE_NAMES, _LABEL_NAMES = (frozenset[str]().union(*ROLE_NAMES[role][:2]) for role in ("score", "label"))
_LABEL_SETS = tuple(pair.words for pair in LABEL_PAIRS)


def hints_of(options: Options, remembered: Remembered | None = None) -> Hints:
    mentioned = [
        *options.score,
        options.label,
        options.decision,
        options.time,
        options.score_of,
        *(getattr(options, role) for role in ID_ROLES),
    ]
    mentioned += [parse_condition(condition)[0] for condition in options.where]
    scores = options.score or (remembered.scores if remembered else ())
    if remembered is not None:
        mentioned += [*scores, remembered.label, *remembered.stored.columns.values()]
        options = remembered.with_missing(options)
    names = frozenset(plain_name(str(name)) for name in mentioned if name is not None and not isinstance(name, Cells))
    return Hints(
        options.encoding,
        options.separator,
        options.sheet,
        options.columns,
        names=(names | USUAL_NAMES) - {""},
        mentioned=names,
        markers=tuple(str(marker).casefold() for marker in options.missing_value),
        floats=_SCORE_NAMES | {plain_name(str(name)) for name in scores},
        signs=_LABEL_NAMES,
        value_words=LABEL_WORDS,
        value_sets=_LABEL_SETS,
    )


def _load(given: Any, options: Options, hints: Hints, remembered: Remembered | None) -> tuple[Table, Options]:
    """The scores, in whichever layout, with a row for each trial."""
    lists = options.genuine_scores is not None or options.impostor_scores is not None
    if lists and given is None:
        refuse(options.given().keys() & {"matrix"}, Text("two lists are no matrix."))
        return read_lists(options, hints), options.replace(score=())
    if lists or (given is None and not options.score and options.decision is None):
        raise InputError(Text("Give one score file, or else --genuine-scores and --impostor-scores."))
    if options.matrix:
        return matrix_as_table(given, options, hints), options
    table = None if given is None else load_table(given, hints)
    if table is None or as_arrays(options, has_table=True):
        table, options = with_arrays(table, options, hints)
    elif not options.score and not (options.key is not None and table.shape) and is_square_matrix(given, table):
        return matrix_as_table(given, options, hints), options.replace(matrix=True)
    return table, options if remembered is None else remembered.with_scores(table, options)


def assemble(given: Any, options: Options, remembered: Remembered | None = None) -> tuple[Table, Options]:
    """One table with a row for each trial and every column joined to it, and the options that read it."""
    said = options
    options = options if remembered is None else remembered.with_missing(options)
    hints = hints_of(options, remembered)
    lists = options.genuine_scores is not None or options.impostor_scores is not None
    table, options = _load(given, options, hints, remembered)
    has_header = table.header is not None and options.key is None
    if options.key is not None:
        if options.label_pattern is not None and options.label is None:
            raise InputError(Text("With --key, name the key's column that --label-pattern reads, with --label."))
        table, options = join_key(table, options, hints)
    elif options.key_by_row or options.key_columns is not None:
        raise InputError(Text("--key-by-row and --key-columns need --key."))
    table = with_known_layout(table, options)
    options = with_speaker_trials(table, options)
    if remembered is None:
        for column in options.ignore:
            table.find(column, "ignore")
    options = options if remembered is None else remembered.with_samples(table, options, said)
    if options.subject_pattern is not None:
        roles = named_roles(table, _sample_options(options))
        roles = roles if roles.samples else replace(roles, probe=usual_column(table, "sample", roles.taken, "probe"))
        table = with_pattern(table, roles, options.subject_pattern)
    if options.metadata is not None:
        joining = options if remembered is None else remembered.with_subjects(table, options, said)
        present = {r: getattr(joining, r) for r in ID_ROLES if getattr(joining, r) and table.match(getattr(joining, r))}
        table = with_metadata(
            table, named_roles(table, Options(ignore=options.ignore, **present)), options.metadata, hints
        )
    if remembered is not None:
        options = remembered.with_roles(table, options, said)
        if not lists and not (options.matrix and options.key is None):
            options = remembered.with_labels(table, options, has_header=has_header)
    if options.period is not None:
        table = with_periods(table, options.time, options.period)
    if options.matrix and options.key is None and not named_roles(table, options).subjects:
        options = options.replace(reference_subject="reference", probe_subject="probe")
    return table, options


def _sample_options(options: Options) -> Options:
    return Options(reference=options.reference, probe=options.probe, ignore=options.ignore)
