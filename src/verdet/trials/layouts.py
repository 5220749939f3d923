"""Scores that do not come one trial to a row: two plain lists, or a matrix."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from verdet.curve import Floats, as_scores
from verdet.messages import InputError, Text
from verdet.options import Reading
from verdet.trials.coding import as_text
from verdet.trials.formats import is_path, load_table
from verdet.trials.header import Hints, is_number
from verdet.trials.roles import named_roles, score_by_values, unclear
from verdet.trials.table import ROW, Table
from verdet.trials.vocabulary import ROLE_NAMES, plain_name


def score_fix() -> Text:
    return Text("Mend the row, or if that stands for no score, give it as --missing-value.")


def markers(options: Reading) -> tuple[str, ...]:
    return tuple(map(str, options.missing_value))


def _score_list(given: Any, label: str, options: Reading, hints: Hints) -> Table:
    table = load_table(given if is_path(given) else {"score": as_scores(given)}, hints, label)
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
    roles = named_roles(table, Reading(score=options.score))
    column = next(iter(roles.score), None) or (columns[0] if len(columns) == 1 else score_by_values(table, roles))
    if column is None and table.header is None and not any(map(table.is_numeric, columns)):
        column = columns[-1]
    if column is None:
        raise unclear(table, "score")
    scores = table.numbers(column, markers(options), score_fix())
    frame = pl.DataFrame({"score": scores.astype(np.float64), ROW: table.frame[ROW]})
    return replace(table, frame=frame.with_columns(label=pl.lit(label, pl.Enum(["genuine", "impostor"]))))


def read_lists(options: Reading, hints: Hints) -> Table:
    given = {"genuine": options.genuine_scores, "impostor": options.impostor_scores}
    parts = [_score_list(scores, label, options, hints) for label, scores in given.items() if scores is not None]
    return replace(Table.joined(parts, " + ".join(part.name for part in parts)), header=["score", "label"])


def _no_edges(table: Table) -> InputError:
    return InputError(
        Text(
            "{file} must have the probe ids in its first row and the reference ids in its first column. Equal ids are "
            "one subject; for other ids, give --subject-pattern, --metadata or --key.",
            file=table.name,
        )
    )


def read_matrix(given: Any, options: Reading, hints: Hints) -> tuple[Table, pl.Series, pl.Series, Floats]:
    """The file, the ids of its rows (references) and columns (probes), and its scores."""
    if hasattr(given, "reset_index") and len(given.select_dtypes("number").columns) == len(given.columns):
        given = given.reset_index()
    table = load_table(given, replace(hints, kind="matrix"))
    header = list(table.header or [""])[: len(table.columns)]
    if len(header) < 2 or not all(header[1:]) or is_number(header[0]) or (is_number(header[1]) and "." in header[1]):
        raise _no_edges(table)
    if plain_name(header[1]) in ROLE_NAMES["sample"][1] | ROLE_NAMES["subject"][0] and header[0] == "":
        table, header = replace(table, frame=table.frame.drop(table.columns[0])), header[1:]  # A pandas index.
    [codes], names = table.ids(table.columns[0])
    described = options.key is not None or options.metadata is not None or options.subject_pattern is not None
    if not described and set(names).isdisjoint(cell.removesuffix(".0") for cell in header[1:]):
        raise _no_edges(table)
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


def matrix_as_table(given: Any, options: Reading, hints: Hints) -> Table:
    table, references, probes, scores = read_matrix(given, options, hints)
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
    return replace(table, frame=frame, header=frame.columns)
