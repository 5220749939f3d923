from collections.abc import Iterator

from verdet.messages import Text
from verdet.present.document import Answer, Block, Grid, Line
from verdet.present.views.shared.cells import count
from verdet.studies.pairs import Pairs


def view(result: Pairs) -> Iterator[Block]:
    yield Answer(
        Text(
            "Drew {g:n} of {all_g:n} {genuine} pairs and {i:n} of {all_i:n} {impostor} pairs, from {n:n} subjects "
            "(seed {seed}).",
            g=result.genuine,
            all_g=result.possible.genuine,
            i=result.impostor,
            all_i=result.possible.impostor,
            n=result.subjects,
            seed=result.run.seed,
        )
    )
    rows = [
        [Text("{Genuine}"), count(result.genuine), count(result.possible.genuine)],
        [Text("{Impostor}"), count(result.impostor), count(result.possible.impostor)],
    ]
    yield Grid(None, ["", Text("Drawn"), Text("Possible")], rows, True)
    if result.file is not None:
        yield Line(Text("Wrote {file}. Score its pairs, then give it to verdet evaluate as --key.", file=result.file))
