"""Scores that do not come one trial to a row: two plain lists, or a matrix."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Floats, flat_scores
from verdet.io.coding import as_text, encode, loosely
from verdet.io.formats import is_path, load_table
from verdet.io.header import Hints, is_number
from verdet.io.spelling import is_total, plain_name
from verdet.io.table import ROW, Table
from verdet.messages import InputError, Suggestion, Text
from verdet.options import Options
from verdet.trials.roles import named_roles
from verdet.trials.roles.score import find_score
from verdet.trials.roles.settling import require_score
from verdet.trials.vocabulary import LABEL_WORDS, ROLE_NAMES, USUAL_NAMES, speaks_of_distance

_LEAST_SQUARE = 3


def score_fix() -> Text:
    return Text("Mend the row, or if that stands for no score, give it as --missing-value.")


def markers(options: Options) -> tuple[str, ...]:
    return tuple(map(str, options.missing_value))


def _score_list(given: Any, label: str, options: Options, hints: Hints) -> Table:
    table = load_table(given if is_path(given) else {"score": flat_scores(given)}, hints, label)
    columns = table.columns
    if len(columns) == 2 and table.header is None and hints.separator is None:
        head = table.frame.head(1000)
        if (
            as_text(head[columns[0]]).str.contains(r"^-?\d+$").all()
            and as_text(head[columns[1]]).str.contains(r"^\d+([eE].*|%)?$").all()
        ):
            raise InputError(
                Text(
                    "{file} could hold decimal commas or two columns of whole numbers. For decimal commas, give "
                    "--separator ';'. For two columns, give the separator that is between them.",
                    file=table.name,
                )
            )
    roles = named_roles(table, Options(score=options.score, ignore=options.ignore))
    column = next(iter(roles.score), None) or (columns[0] if len(columns) == 1 else find_score(table, roles))
    if column is None and table.header is None and not any(map(table.is_numeric, columns)):
        column = columns[-1]
    column = column or require_score(table, roles)
    scores = table.numbers(column, markers(options), score_fix())
    frame = pl.DataFrame({"score": scores.astype(np.float64), ROW: table.frame[ROW]})
    frame = frame.with_columns(label=pl.lit(label, pl.Enum(["genuine", "impostor"])))
    return replace(table, frame=frame, header=[column])


def read_lists(options: Options, hints: Hints) -> Table:
    given = {"genuine": options.genuine_scores, "impostor": options.impostor_scores}
    if all(map(is_path, given.values())) and str(options.genuine_scores) == str(options.impostor_scores):
        raise InputError(Text("The two lists are one file. For two sheets of a workbook, give each as FILE#SHEET."))
    words = [word for word in LABEL_WORDS if len(word) > 1 and not is_number(word)]
    headers = {
        word + score for word in words for score in ("", *ROLE_NAMES["score"][0], "similarity", "distance", "相似度")
    }
    hints = replace(hints, names=hints.names | headers)
    parts = [_score_list(scores, label, options, hints) for label, scores in given.items() if scores is not None]
    # The header is kept only for what it says of the direction.
    name = "distance" if all(speaks_of_distance((part.header or "_")[0]) for part in parts) else "score"
    return Table.joined(parts, " + ".join(part.name for part in parts)).renamed({"score": name})


def _no_edges(table: Table) -> InputError:
    return InputError(
        Text(
            "{file} must have the probe ids in its first row and the reference ids in its first column. Equal ids are "
            "one subject; for other ids, give --subject-pattern, --metadata or --key.",
            file=table.name,
        )
    )


def _has_ids_second(table: Table) -> bool:
    second = table.columns[1]
    cells = table.frame[second]
    names = not table.is_numeric(second) and cells.drop_nulls().n_unique() == len(table) > 1
    return names or plain_name(second) in USUAL_NAMES


def _says_whose(options: Options) -> bool:
    return options.key is not None or options.metadata is not None or options.subject_pattern is not None


def _check_edges(table: Table, references: pl.Series, probes: pl.Series, options: Options) -> None:
    only_down, only_across = (a.filter(~a.is_in(b.implode())) for a, b in ((references, probes), (probes, references)))
    if len(respelled := only_down.filter(loosely(only_down).is_in(loosely(only_across).implode()))):
        raise InputError(
            Text(
                "The ids {ids:list} in the first column of {file} are in its first row too, but for letter case or "
                "leading zeros. Spell each one way.",
                ids=respelled.to_list(),
                file=table.name,
            )
        )
    if not _says_whose(options) and len(only_down) == len(references):
        raise _no_edges(table)


def is_square_matrix(given: Any, table: Table) -> bool:
    """Whether this table has the same ids down its first column and across its first row; or is a square array."""
    if table.shape is not None:
        return len(table.columns) == 1 and len(table.shape) == 2 and table.shape[0] == table.shape[1] >= _LEAST_SQUARE
    width, height = len(table.columns), len(table) + (table.header is not None)
    if width < _LEAST_SQUARE or abs(width - height) > 1:
        return False
    across = list(table.header or (str(cell or "") for cell in table.frame.row(0)[:width]))
    down = list(table.text(table.columns[0]))[table.header is None :]
    if hasattr(given, "reset_index") and len(across) == len(down):
        return set(map(str, given.index)) == set(across)
    return len(set(down)) == len(down) and set(down) == set(across[1:width])


def _refuse_symmetry(table: Table, references: pl.Series, probes: pl.Series, scores: Floats) -> None:
    ordered = scores[np.ix_(references.arg_sort().to_numpy(), probes.arg_sort().to_numpy())]
    if np.allclose(ordered, ordered.T, equal_nan=True):
        problem = Text(
            "{file} is a symmetric matrix, so its diagonal likely compares each sample with itself. Say whose the "
            "samples are, with --subject-pattern or --metadata.",
            file=table.name,
        )
        raise InputError(
            problem, None, [Suggestion(Text("If the diagonal holds the {genuine} trials:"), {"matrix": True})]
        )


def _array_matrix(table: Table, options: Options) -> tuple[Table, pl.Series, pl.Series, Floats]:
    """Its rows and columns are numbered from 0."""
    shape, described = table.shape or (), _says_whose(options)
    if len(shape) != 2 or (shape[0] != shape[1] and not described):
        raise InputError(
            Text(
                "{file} has the shape {shape} and no ids. As a matrix it must be square, with the genuine trials on "
                "its diagonal. Else give the labels with --key, and leave out --matrix.",
                file=table.name,
                shape=shape,
            )
        )
    scores = table.numbers(table.columns[0], markers(options), score_fix()).reshape(shape)
    references, probes = (pl.Series(np.arange(size)).cast(pl.String) for size in shape)
    return table.take(np.arange(shape[0])), references, probes, scores


def read_matrix(given: Any, options: Options, hints: Hints) -> tuple[Table, pl.Series, pl.Series, Floats]:
    """The file, the ids of its rows (references) and columns (probes), and its scores."""
    if hasattr(given, "reset_index") and len(given.select_dtypes("number").columns) == len(given.columns):
        given = given.reset_index()
    table = load_table(given, replace(hints, kind="matrix"))
    if table.shape is not None:
        return _array_matrix(table, options)
    if len(table.columns) > 2 and (table.frame.to_series().is_null().all() or _has_ids_second(table)):
        table = table.without_row_counters(len(table.columns) - 1)
    header = list(table.header or [""])[: len(table.columns)]
    if len(header) < 2 or not all(header[1:]) or is_number(header[0]) or (is_number(header[1]) and "." in header[1]):
        raise _no_edges(table)
    if len(header) > 3 and is_total(header[-1]):
        raise table.total_error(0, table.columns[-1], header[-1])
    [codes], names = table.ids(table.columns[0])
    _check_edges(table, names, encode(pl.Series(header[1:]))[1], options)
    cells = pl.concat(
        [
            table.frame[column].cast(table.frame.dtypes[1] if len(set(table.frame.dtypes[1:-1])) == 1 else pl.String)
            for column in table.columns[1:]
        ],
        rechunk=False,
    )
    try:
        scores = Table.of_frame(cells.to_frame("score"), table.name).numbers("score", markers(options))
    except InputError:
        # Column by column, the error names the right cell.
        scores = np.concatenate([table.numbers(c, markers(options), score_fix()) for c in table.columns[1:]])
    return (table, names.gather(codes), pl.Series(header[1:], dtype=pl.String), scores.reshape(-1, len(table)).T)


def matrix_as_table(given: Any, options: Options, hints: Hints) -> Table:
    table, references, probes, scores = read_matrix(given, options, hints)
    if not options.matrix and not _says_whose(options):
        _refuse_symmetry(table, references, probes, scores)
    ids = pl.Enum(pl.concat([references, probes]).unique().sort())
    column, row = np.divmod(np.arange(scores.size), len(references))
    frame = pl.DataFrame(
        {
            "reference": references.cast(ids).gather(row),
            "probe": probes.cast(ids).gather(column),
            "score": scores.T.ravel(),
            ROW: table.frame[ROW].gather(row),
        }
    )
    return replace(table, frame=frame, header=frame.columns, shape=None)
