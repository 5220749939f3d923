import polars as pl

import verdet
from verdet import choose_threshold


def listed(rng, name=lambda person, n: f"p{person}/{n}.jpg", people=range(60), seed=0):
    """A trial list with new scores."""
    rows = [(name(person, n), f"p{person}") for person in people for n in range(3)]
    frame = verdet.pairs(pl.DataFrame(rows, ["sample", "subject"], orient="row"), impostors=800, seed=seed).frame
    return frame.with_columns(score=6 * pl.col("label") + rng.standard_normal(len(frame)))


def rescored(rng, table):
    return table.with_columns(pl.col("score") + rng.normal(0, 0.05, len(table)))


def judged(dev, test, **options):
    return choose_threshold(dev, test=test, max_far=0.05, **options)


def one_row_set(table, **cells):
    return pl.concat(
        [table.head(-1), table.tail(1).with_columns(**{name: pl.lit(cell) for name, cell in cells.items()})]
    )
