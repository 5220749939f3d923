"""The subjects who are rejected, imitated or accepted as others far more than chance would have it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import gammainc

from verdet.findings.causes.examined import FALSE_ALARMS
from verdet.results.records import Record

Kind = Literal["goat", "lamb", "wolf"]
_FAR_MORE, _LEAST_SUBJECTS, _LEAST_ERRORS = 3, 5, 3


class Standout(Record, frozen=True):
    subject: str
    kind: Kind
    """A goat is rejected, a lamb is imitated, and a wolf is accepted as others."""
    errors: int
    trials: int
    times: float | None
    """Their rate ÷ everyone else's; ``None`` if nobody else has an error."""


def _standouts(counts: pl.DataFrame) -> pl.DataFrame:
    """Each subject has ``errors`` in ``trials``, and so many ``separate`` ones in ``chances``."""
    if len(counts) < _LEAST_SUBJECTS:
        return counts.clear().with_columns(times=None)
    errors, trials, found, chances = counts.select("errors", "trials", "separate", "chances").to_numpy().T.astype(float)
    expected = chances * (found.sum() - found + 1) / (chances.sum() - chances)
    # Errors come in clumps even among like people. How much is read from all but the few who have the most.
    squares = np.sort((found - expected) ** 2 / expected)
    clumps = max(float(squares[: int(0.95 * len(squares))].mean()) * 1.4, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        times = errors / trials / ((errors.sum() - errors) / (trials.sum() - trials))
    unlikely = gammainc(found / clumps, expected / clumps) * len(counts) < FALSE_ALARMS / 2
    chosen = counts.with_columns(times=times).filter(unlikely & (times >= _FAR_MORE) & (found >= _LEAST_ERRORS))
    return chosen.sort("errors", "subject", descending=[True, False]).with_columns(
        pl.col("times").replace(np.inf, None)
    )


def _sides(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
    one, other = (frame.select(*columns, side=pl.lit(a), subject=a, other=b) for a, b in ("ab", "ba"))
    return pl.concat([one, other.filter(pl.col("subject") != pl.col("other"))]).drop_nulls("subject")


def goats(genuine: pl.DataFrame) -> Iterator[Standout]:
    """``genuine`` says which trials are ``wrong``. Trials that share samples count for no more than those samples."""
    samples = pl.concat([pl.col("reference"), pl.col("probe")]).drop_nulls().n_unique()
    counts = genuine.drop_nulls("a").group_by(subject="a").agg(errors=pl.col("wrong").sum(), trials=pl.len(), n=samples)
    chances = pl.when(pl.col("n") > 0).then(pl.min_horizontal("n", "trials")).otherwise("trials")
    counts = counts.with_columns(chances=chances, separate=chances * pl.col("errors") / pl.col("trials"))
    for subject, *figures in _standouts(counts).select("subject", "errors", "trials", "times").rows():
        yield Standout(subject, "goat", *figures)


def lambs_and_wolves(accepted: pl.DataFrame, tried: pl.DataFrame) -> Iterator[Standout]:
    """The errors with one other subject count as one."""
    sides = _sides(accepted)
    partners = pl.when(pl.col("other").count() > 0).then(pl.col("other").n_unique()).otherwise(pl.len())
    own = sides.group_by("subject").agg(errors=pl.len(), partners=partners, as_reference=(pl.col("side") == "a").mean())
    counts = tried.filter(pl.col("trials") > 0).join(own, "subject", "left").fill_null(0)
    counts = counts.with_columns(chances="trials", separate="partners")
    if 0.1 * len(counts) < (counts["partners"].to_numpy().mean() if len(counts) else 0):
        counts = counts.with_columns(separate="errors")  # Most pairs of subjects have an error, so that says little.
    # Where the same samples stand on both sides, the sides mean nothing.
    one_set = accepted["reference"].is_in(accepted["probe"].drop_nulls().implode()).any()
    rows = _standouts(counts).select("subject", "as_reference", "errors", "trials", "times").rows()
    for subject, as_reference, *figures in rows:
        if accepted["b"].count() and (one_set or as_reference >= 1 / 3):
            yield Standout(subject, "lamb", *figures)
        if not accepted["b"].count() or one_set or as_reference <= 2 / 3:
            yield Standout(subject, "wolf", *figures)
