from collections.abc import Iterator

from verdet.messages import Text
from verdet.present.document import Answer, Block, Grid, Line
from verdet.present.views.shared.cells import count
from verdet.studies.split import Split


def view(result: Split) -> Iterator[Block]:
    values = {"n": len(result.sets), "seed": result.run.seed}
    if result.time is not None:
        yield Answer(Text("Made {n} sets in order of {column:q}, the oldest first.", n=values["n"], column=result.time))
    elif result.sets[0].subjects is None:
        yield Answer(Text("Made {n} sets of independent rows (seed {seed}).", **values))
    else:
        yield Answer(Text("Made {n} sets with no subject in common (seed {seed}).", **values))
    rows = [[part.name, count(part.subjects), count(part.rows), part.file or "-"] for part in result.sets]
    yield Grid(None, [Text("Set"), Text("Subjects"), Text("Rows"), Text("File")], rows)
    if result.left_out:
        yield Line(Text("Left out {n:trial|trials} whose two subjects fell into different sets.", n=result.left_out))
