"""Is the test data really other data than the dev data?"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from scipy.special import bdtrc

from verdet.curve import Floats, Integers
from verdet.curve.scores import run_starts, sort_in_place
from verdet.messages import Finding, InputError, Text
from verdet.trials import Trials
from verdet.trials.coding import loosely
from verdet.trials.digests import DECIMALS

Rounding = Callable[[Floats], Any]
_CHANCE = 1e-6
_MOST_COMPARED = 300_000


def refusal(cause: Text, code: str = "same-data") -> InputError:
    return InputError(
        Text(
            "{cause} A verdict needs data that did not choose the threshold; verdet split makes such sets.", cause=cause
        ),
        code,
    )


def refuse_same_digest(dev: str | None, test: str | None, trials: int) -> None:
    if dev is not None and dev == test:
        raise refusal(Text("The test data is the dev data: all {n:n} scores and labels are the same.", n=trials))


def _shared_people(message: Text, shared: int, allowed: bool) -> Finding:
    if not allowed:
        fix = Text(
            "{message} If the same people will always use the system, give --allow-shared-subjects.", message=message
        )
        raise refusal(fix, "shared-subjects")
    advice = Text("The verdict holds for this fixed population, and may not for new people.")
    return Finding("shared-subjects", "warning", message, advice, details={"shared": shared})


def shared_subjects(dev: pl.Series, test: pl.Series, *, allowed: bool) -> Iterator[Finding]:
    if shared := int(test.is_in(dev.implode()).sum()):
        message = Text("{shared:n} of the {n:n} test subjects are in the dev data too.", shared=shared, n=len(test))
        yield _shared_people(message, shared, allowed)
    elif shared := int(loosely(test).is_in(loosely(dev).implode()).sum()):
        message = Text(
            "{shared:n} of the {n:n} test subjects are in the dev data too, but for letter case or leading zeros.",
            shared=shared,
            n=len(test),
        )
        if 2 * shared > min(len(dev), len(test)):
            yield _shared_people(message, shared, allowed)
        else:
            advice = Text("If they are the same people, spell each one way.")
            yield Finding("similar-ids", "warning", message, advice, details={"ids": shared})


def _count_in(values: Any, among: Any) -> int:
    sort_in_place(values, among)
    return int(np.count_nonzero(among.take(among.searchsorted(values), mode="clip") == values))


def refuse_shared_trials(dev: Trials, test: Trials) -> None:
    if dev.samples is None or test.samples is None or dev.samples.one_set != test.samples.one_set:
        return
    shared = _count_in(test.samples.hashes(test.score) >> 1, dev.samples.hashes(dev.score) >> 1)
    if shared:
        raise refusal(Text("{shared:n} of the {n:n} test trials are in the dev data too.", shared=shared, n=len(test)))


def shared_samples(dev: Trials, test: Trials, *, allowed: bool) -> Iterator[Finding]:
    """Where subjects have no names, a sample that both sets use shows a person in both."""
    if not (dev.samples and test.samples and dev.samples.one_set and test.samples.one_set):
        return
    ours, theirs = (
        pl.concat([pl.Series(s.reference), pl.Series(s.probe)]).unique() for s in (dev.samples, test.samples)
    )
    if shared := int(theirs.is_in(ours.implode()).sum()):
        message = Text(
            "{shared:n} of the {n:n} test samples are in the dev data too, and so are their subjects.",
            shared=shared,
            n=len(theirs),
        )
        yield _shared_people(message, shared, allowed)


def _significant(scores: Floats, digits: int) -> Floats:
    scale = 10.0 ** (digits - 1 - np.floor(np.log10(np.abs(scores).clip(1e-290))))
    return np.rint(scores * scale) / scale


def _roundings(scores: Floats) -> Iterator[Rounding]:
    """For each way of rounding, the coarsest that these scores may have been through."""
    head = scores[:: 1 + len(scores) // 2000]
    families: list[list[Rounding]] = [
        [partial(np.round, decimals=decimals) for decimals in range(13)],
        [partial(_significant, digits=digits) for digits in range(2, 10)],
        [
            partial(lambda values, kind: values.astype(kind).astype(np.float64), kind=kind)
            for kind in (np.float16, np.float32)
        ],
    ]
    for family in families:
        yield from islice(
            (
                rounding
                for rounding in family
                if np.allclose(rounding(head), head, 1e-7 if family is not families[2] else 0, 0)
            ),
            1,
        )


def _without_repeats(scores: Floats) -> Floats:
    """If nearly every score is there the same number of times, as with mirrored pairs, each once."""
    starts = run_starts(scores)
    times = np.bincount(np.diff(starts, append=len(scores)).clip(max=100), minlength=3)
    return scores[starts] if len(starts) >= 20 and times[2:100].max() > 0.8 * len(starts) else scores


def _tallies(dev: Floats, test: Floats) -> tuple[Integers, Integers]:
    """How often each distinct value occurs in the sorted dev and test scores."""
    values = np.concatenate([dev, test])
    values.sort(kind="stable")
    starts = run_starts(values)
    in_dev = np.diff(dev.searchsorted(values[starts]), append=len(dev))
    return in_dev, np.diff(starts, append=len(values)) - in_dev


def _recurrence(classes: list[tuple[Floats, Floats]]) -> tuple[int, int, bool]:
    """Of the scores that are unique in one file: how many recur in the other, of how many, and if chance is ruled out.

    Large sets and coarse scores collide by themselves. But by chance, a value seen twice in all is seen twice
    in one file about as often as once in each; and neither file lies wholly inside the other.
    """
    recurring, unique = np.zeros(2, int), np.zeros(2, int)
    split = twice = 0
    by_chance, escapes, inside = 0.0, np.zeros(2), np.ones(2, bool)
    for dev, test in classes:
        if not len(dev) or not len(test):
            continue
        tallies, share = _tallies(dev, test), len(test) / (len(dev) + len(test))
        pairs = tallies[0] + tallies[1] == 2
        split, twice = split + int((pairs & (tallies[0] == 1)).sum()), twice + int(pairs.sum())
        by_chance += 2 * share * (1 - share) * int(pairs.sum())
        for index, (own, other) in enumerate((tallies, tallies[::-1])):
            recurring[index] += np.count_nonzero((own == 1) & (other > 0))
            unique[index] += np.count_nonzero(own == 1)
            inside[index] &= bool((own <= other).all())
            span = slice(int((own > 0).argmax()), len(own) - int((own[::-1] > 0).argmax()))
            escapes[index] += np.count_nonzero(other[span] == 1) * min(own.sum() / other.sum(), 1) / 2
    suspicious = bool(twice and split and bdtrc(split - 1, twice, by_chance / twice) < _CHANCE)
    suspicious |= bool((inside & (escapes > 30)).any())
    most = int((recurring / np.maximum(unique, 1)).argmax())
    return int(recurring[most]), int(unique[most]), suspicious


def _same_histograms(classes: list[tuple[Floats, Floats]]) -> bool:
    """Whether many distinct scores each occur about as often in both files, far more closely than chance allows."""
    tallies = np.concatenate([_tallies(dev, test) for dev, test in classes], axis=1)
    by_chance = np.sqrt(tallies.sum(0) / 2).sum()
    return bool(tallies.shape[1] >= 30 and np.abs(tallies[0] - tallies[1]).sum() <= 0.05 * by_chance)


def same_scores(classes: list[tuple[Floats, Floats]]) -> Iterator[Finding]:
    """Refuse test scores that are the dev scores renamed, reordered, rounded or trimmed. Each class is (dev, test)."""
    stretches = []
    for given in classes:
        parts = [scores[np.isfinite(scores)].astype(np.float64, copy=False) for scores in given]
        sort_in_place(*parts)
        if sum(map(len, parts)) > _MOST_COMPARED and min(map(len, parts)):
            # A copy shows in any stretch of the scores, and chance collides least at their end.
            floor = max(part[max(len(part) - _MOST_COMPARED // 2, 0)] for part in parts)
            parts = [part[part.searchsorted(floor) :] for part in parts]
        stretches.append([_without_repeats(part) for part in parts])
    findings = []
    with np.errstate(over="ignore", invalid="ignore"):
        found = [rounding for side in zip(*stretches, strict=True) for rounding in _roundings(np.concatenate(side))]
        always: list[Rounding] = [np.asarray, partial(np.round, decimals=DECIMALS)]
        for rounding in always + found:
            rounded = [(rounding(dev), rounding(test)) for dev, test in stretches]
            recurring, unique, suspicious = _recurrence(rounded)
            message = Text(
                "{recurring:n} of {unique:n} scores that are unique in their file are in both the dev and the test "
                "data, with the same label: far more than chance would have it.",
                recurring=recurring,
                unique=unique,
            )
            if suspicious and 2 * recurring > unique:
                raise refusal(message)
            if _same_histograms(rounded):
                raise refusal(Text("The test data is the dev data, rounded: each score occurs as often in both."))
            if suspicious:
                advice = Text("Some trials may be in both sets. Give their ids, so that this can be checked.")
                findings.append(
                    Finding("same-data", "warning", message, advice, details={"recurring": recurring, "unique": unique})
                )
    yield from findings[:1]
