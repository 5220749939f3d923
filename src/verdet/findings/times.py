"""Findings about rows that follow one another in time."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from verdet.messages import Finding, InputError, Text
from verdet.trials import Trials
from verdet.trials.times import LEAST_BLOCKS, TimeBlocks, likeness_in_time, read_times
from verdet.trials.vocabulary import speaks_of_time

_MOST_EXAMINED = 100_000
_MOST_COLUMNS = 3


def _blocks_used(blocks: TimeBlocks, rows: int, column: str | None) -> Finding:
    details = {"blocks": blocks.count, "correlation": blocks.correlation}
    if blocks.are_independent:
        message = Text(
            "{n:n} blocks of about {size:row|rows}, in order of time, stand in for subjects.",
            n=blocks.count,
            size=round(rows / blocks.count),
        )
        advice = Text("The intervals hold for as long as the future is like this period.")
        return Finding("time-blocks", "note", message, advice, column, details)
    if blocks.count < LEAST_BLOCKS:
        message = Text(
            "The rows have only {n:distinct time|distinct times}, too few to tell blocks apart.", n=blocks.count
        )
    else:
        message = Text(
            "Even in {n:n} long blocks, neighbours in time score alike (correlation {r:.2f}): the scores drift.",
            n=blocks.count,
            r=blocks.correlation,
        )
    advice = Text("The intervals may be too narrow, so nothing can pass. Give a longer period, or finer times.")
    return Finding("time-blocks", "warning", message, advice, column, details)


def _unused_times(trials: Trials, frame: str | None) -> Iterator[Finding]:
    table = trials.table
    others = (column for column in table.columns if column not in trials.roles.taken and column != frame)
    columns = [column for column in others if table.frame[column].dtype.is_temporal() or speaks_of_time(column)]
    head = trials.take(np.arange(min(len(trials), _MOST_EXAMINED))) if columns else trials
    for column in columns[:_MOST_COLUMNS]:
        with suppress(InputError):  # A column that the user did not name need not hold times.
            if correlation := likeness_in_time(read_times(head.table, column), head.kinds, head.score):
                yield Finding(
                    "time-order",
                    "warning",
                    Text(
                        "Rows that are close in {column:q} score alike (correlation {r:.2f}), so they are not "
                        "independent and the intervals are too narrow.",
                        column=column,
                        r=correlation,
                    ),
                    Text("Give --time {column:q}.", column=column),
                    column,
                    {"correlation": correlation},
                )
                return


def time_findings(trials: Trials, frame: str | None) -> Iterator[Finding]:
    """``frame`` is the column that orders the frames of an attempt, which are meant to be alike."""
    if blocks := trials.time_blocks:
        yield _blocks_used(blocks, len(trials), trials.roles.time)
    elif trials.roles.time is not None:
        message = Text("The intervals go by the subjects, not by blocks of time.")
        advice = Text("They do not allow for a drift that all subjects share. To see one, group by a period with --by.")
        yield Finding("time-blocks", "note", message, advice, trials.roles.time)
    elif trials.subjects is None:
        yield from _unused_times(trials, frame)


def overlapping_times(dev: Trials, test: Trials) -> Iterator[Finding]:
    ours, theirs = dev.time_blocks, test.time_blocks
    if (
        ours
        and theirs
        and theirs.count < len(test)
        and max(ours.first_time, theirs.first_time) < min(ours.last_time, theirs.last_time)
    ):
        yield Finding(
            "overlapping-times",
            "warning",
            Text("The dev and the test data are from overlapping periods, and neighbours in time score alike."),
            Text("Test on a later period: verdet split --time makes such sets."),
            test.roles.time,
        )
