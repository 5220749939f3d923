"""Findings about rows that follow one another in time."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from verdet.curve import Rule
from verdet.io.spelling import plain_name
from verdet.messages import Finding, InputError, Text
from verdet.trials import Trials
from verdet.trials.times import LEAST_BLOCKS, TimeBlocks, likeness_in_time, read_times
from verdet.trials.vocabulary import speaks_of_time

_MOST_EXAMINED = 100_000
_MOST_COLUMNS = 3
_VIDEO = re.compile("(video|vid|clip|attempt|视频)(id|name|path|file|编号|名|名称)?")
_FRAME = re.compile("(frame|帧)(id|idx|index|no|num|number|name|path|号|序号|编号)?")


def _blocks_used(blocks: TimeBlocks, trials: Trials) -> Finding:
    column, details = trials.roles.time, {"blocks": blocks.count, "correlation": blocks.correlation}
    if blocks.are_independent:
        values = {"n": blocks.count, "size": round(len(trials) / blocks.count)}
        message = Text("{n:n} blocks of about {size:row|rows}, in order of time, stand in for subjects.", **values)
        advice = Text("The intervals hold while the future is like this period, and if people seldom come back.")
        if trials.periods is not None:
            message = Text("The intervals allow for {n:n} blocks of about {size:row|rows} too.", **values)
            advice = Text("They hold while the future is like this period.")
        return Finding("time-blocks", "note", message, advice, column, details)
    if blocks.count < LEAST_BLOCKS:
        message = Text(
            "The rows have only {n:distinct time|distinct times}, too few to tell blocks apart.", n=blocks.count
        )
    else:
        message = Text(
            "The scores may drift: even the means of {n:n} long blocks correlate with their neighbours' by {r:.2f}.",
            n=blocks.count,
            r=blocks.correlation,
        )
    advice = Text("The intervals may be too narrow, so nothing can pass. Give a longer period, or finer times.")
    return Finding("time-blocks", "warning", message, advice, column, details)


def _unused_times(trials: Trials, rule: Rule, frame: str | None) -> Iterator[Finding]:
    table = trials.table
    others = (column for column in table.columns if column not in trials.roles.taken and column != frame)
    columns = [column for column in others if table.frame[column].dtype.is_temporal() or speaks_of_time(column)]
    head = trials.take(np.arange(min(len(trials), _MOST_EXAMINED))) if columns else trials
    for column in columns[:_MOST_COLUMNS]:
        with suppress(InputError):  # A column that the user did not name need not hold times.
            times = read_times(head.table, column)
            if correlation := likeness_in_time(times, head.kinds, rule.turn(head.score), head.subjects):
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


def time_findings(trials: Trials, rule: Rule, blocks: TimeBlocks | None, frame: str | None) -> Iterator[Finding]:
    """``frame`` is the column that orders the frames of an attempt, which are meant to be alike."""
    if blocks is not None:
        yield _blocks_used(blocks, trials)
    elif trials.roles.time is not None:
        message = Text("Different subjects do not score alike for being close in time.")
        advice = Text("So the intervals go by the subjects alone.")
        if trials.subjects is None:
            return
        yield Finding("time-blocks", "note", message, advice, trials.roles.time)
    elif trials.subjects is None or trials.has_one_owner:
        yield from _unused_times(trials, rule, frame)


def overlapping_times(ours: TimeBlocks | None, theirs: TimeBlocks | None, column: str | None) -> Iterator[Finding]:
    if (
        ours
        and theirs
        and theirs.count < theirs.rows
        and max(ours.first_time, theirs.first_time) < min(ours.last_time, theirs.last_time)
    ):
        yield Finding(
            "overlapping-times",
            "warning",
            Text("The dev and the test data are from overlapping periods, and neighbours in time score alike."),
            Text("Test on a later period: verdet split --time makes such sets."),
            column,
        )


def unpooled_frames(trials: Trials) -> Iterator[Finding]:
    table = trials.table
    video, frame = (
        next((column for column in table.columns if names.fullmatch(plain_name(column))), None)
        for names in (_VIDEO, _FRAME)
    )
    if video is not None and frame is not None and table.frame[video].head(_MOST_EXAMINED).is_duplicated().any():
        yield Finding(
            "frame-level",
            "warning",
            Text(
                "{video:q} and {frame:q} show that the rows are frames of videos, but each is counted as a trial.",
                video=video,
                frame=frame,
            ),
            Text(
                "For one decision on each video, give --attempt {video:q} with --pool mean, or with --frame and "
                "--min-matches.",
                video=video,
            ),
            video,
        )
