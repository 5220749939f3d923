from collections.abc import Iterator

from verdet.messages import Text
from verdet.present.document import Answer, Block, Cell, Grid, Line
from verdet.present.views.shared import parts
from verdet.present.views.shared.cells import (
    count,
    estimate_cell,
    inline,
    number,
    percent,
    rate_cell,
)
from verdet.studies.identify import Identification


def view(result: Identification) -> Iterator[Block]:
    yield Line(
        Text(
            "{mated:n} probes with a mate and {others:n} without, against a gallery of {n:n}.",
            mated=result.mated,
            others=result.non_mated,
            n=result.gallery,
        )
    )
    if result.distractors:
        yield Line(Text("Of the gallery, {n:n} are distractors.", n=result.distractors))
    if result.run.columns:
        yield parts.reading_line(result, None)
    yield from parts.step_lines(result.steps)
    found = {entry.rank: entry.rate for entry in result.cmc}
    if found:
        yield Answer(
            Text(
                "The mate is found by rank {rank} for {rate} of probes.",
                rank=result.rank,
                rate=inline(found[result.rank]),
            )
        )
        rows = [
            [count(rank), *estimate_cell(found[rank])]
            for rank in sorted({1, 5, 10, 20, 100, result.rank} & found.keys())
        ]
        yield Grid(None, [Text("Rank"), Text("Mates found"), Text("Interval")], rows)
        yield Line(
            Text("Ties count against the mate: its rank is 1 plus the other subjects who score at least as well."), True
        )
    points = [[number(p.threshold), rate_cell(p.fpir), rate_cell(p.fnir)] for p in result.points]
    title = Text(
        "Open set: a candidate needs score {rule} threshold, and a mate rank {rank} or better",
        rule=result.rule,
        rank=result.rank,
    )
    yield Grid(title, [Text("Threshold"), "FPIR", "FNIR"], points)
    yield from parts.interval_line(result, [*found.values(), *(point.fpir for point in result.points)])
    grouped: list[list[Cell]] = [
        [
            f"{g.column}={g.value}",
            estimate_cell(next((e.rate for e in g.cmc if e.rank == result.rank), None)),
            *(rate_cell(getattr(g.points[0], name) if g.points else None) for name in ("fpir", "fnir")),
        ]
        for g in result.groups
    ]
    yield Grid(None, [Text("Group"), Text("Mates found"), "FPIR", "FNIR"], grouped)
    title = Text(
        "What a 1:1 FAR implies for a gallery of {n:n}, if comparisons are independent",
        n=result.implied[0].gallery_size,
    )
    yield Grid(title, ["FAR", "FPIR"], [[percent(row.far), percent(row.fpir)] for row in result.implied])
