from collections.abc import Iterator

from verdet.analysis.metrics import metric_named
from verdet.messages import Text, Wording
from verdet.present.document import Block, Cell, Grid, Line, Numeral
from verdet.present.views.shared import summaries
from verdet.present.views.shared.cells import Gaps
from verdet.results.table import Row, Table


def _with_all_digits(cell: Cell) -> Cell:
    """In a paper's column, 86.00% stands beside 85.38%."""
    if isinstance(cell, str) or not isinstance(first := cell[0], Numeral) or not first.endswith("%"):
        return cell
    whole, _, places = first.removesuffix("%").partition(".")
    places += "0" * (Wording.current().digits - len((whole + places).lstrip("0") or "0"))
    padded = Numeral(f"{whole}.{places}%" if places else first, first.value, is_rate=True)
    padded.beside = first.beside
    return padded, cell[1]


def _cell(row: Row | None, typed: str, gaps: Gaps) -> Cell:
    if row is None:
        return gaps.gap(Text("There is no file for it."))
    cell = _with_all_digits(gaps.cell(row.metrics[typed], rate=metric_named(typed).is_rate))
    return summaries.marked(cell, "best" if typed in row.best else "tied" if typed in row.tied else None)


def view(result: Table) -> Iterator[Block]:
    rows, gaps = {(row.system, row.set): row for row in result.rows}, Gaps()
    systems, sets = (list(dict.fromkeys(names)) for names in zip(*rows, strict=True))
    labels = {
        typed: summaries.metric_label(typed, [row.metrics[typed] for row in result.rows])
        for typed in result.rows[0].metrics
    }
    body: list[list[Cell]]
    if systems == [""]:  # One system, so its sets go down.
        header = [Text("Set"), *labels.values()]
        body = [[name, *(_cell(rows["", name], typed, gaps) for typed in labels)] for name in sets]
    else:
        columns = [(name, typed) for name in sets for typed in labels]
        header = [
            Text("System"),
            *(Text("{name} {label}", name=name, label=labels[t]) if name else labels[t] for name, t in columns),
        ]
        body = [
            [system, *(_cell(rows.get((system, name)), typed, gaps) for name, typed in columns)] for system in systems
        ]
    legend = [summaries.marks_note()] if any(row.best for row in result.rows) else []
    yield Grid(None, header, body, notes=[*legend, *gaps.notes], is_answer=True)
    yield Line(Text("Below each figure is its {confidence:%} interval.", confidence=result.run.confidence), True)
