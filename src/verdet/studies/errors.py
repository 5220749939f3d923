"""Which trials fail, and which labels are wrong?"""

from __future__ import annotations

import math
from collections import Counter
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from verdet import progress
from verdet.analysis.errors.identities import SameSubject, SuspectSample
from verdet.analysis.errors.suspects import WORST_ROWS, Inquiry, Rates, Suspects
from verdet.analysis.errors.zoo import Standout, goats, lambs_and_wolves
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import InMemory
from verdet.curve import Rule
from verdet.io.files import TABLE, atomic_path, check_writable, refuse_existing
from verdet.io.writing import write_table
from verdet.keywords.kinds import Array, TrialsLike
from verdet.keywords.studies import ErrorsOptions
from verdet.limits import needs_memory
from verdet.messages import InputError, Text
from verdet.options.signatures import lists_options
from verdet.options.values import refuse
from verdet.results.records import Record
from verdet.results.result import PlainResult
from verdet.streaming.source import StreamedSource
from verdet.studies.shared.call import Call
from verdet.studies.shared.prepare import load_data, load_policy, prepare
from verdet.trials.review.exclusion import Exclusion

_OF_ONE_CELL, _MOST_SUSPECT_TRIALS, _MOST_HELD = 2, 1000, 10_000_000


class Trial(Record, frozen=True):
    reference: str | None
    probe: str | None
    score: float | None
    reference_subject: str | None = None
    probe_subject: str | None = None
    file: str | None = None
    row: int | None = None
    label: str | None = None
    """For a suspect trial, the class that it is labelled as."""


class Errors(PlainResult, frozen=True):
    """What ``errors`` gives."""

    rule: str
    target: dict[str, float]
    """The ``threshold`` or ``far`` that the errors are at; empty at the EER."""
    rates: Rates
    without: dict[str, Rates]
    """The same without each kind of suspect, and without ``all`` the wrong labels."""
    false_accepts: list[Trial]
    false_rejects: list[Trial]
    suspect_samples: list[SuspectSample]
    same_subjects: list[SameSubject]
    suspect_trials: list[Trial]
    subjects: list[Standout]
    checked_identities: bool
    checked_trials: bool
    """Not so in blocks."""
    images: str | None = None
    file: str | None = None
    """The list that was written."""


@lists_options(ErrorsOptions)
def errors(trials: TrialsLike | Array | None = None, **options: Unpack[ErrorsOptions]) -> Errors:
    """The worst trials, the samples and subjects whose labels look wrong, and the figures without them.

    Two subjects are likely one person if the trials between them average at least 0.6 of the way from the impostors'
    scores to their own genuine ones, and chance would not do that to any pair. A sample is suspect if it does that
    with another subject and not with its own.

    Parameters
    ----------
    trials : path, table or Trials
        Scores, best with the ids of samples and subjects.
    **options

    Returns
    -------
    Errors

    References
    ----------
    G. Doddington, W. Liggett, A. Martin, M. Przybocki and D. Reynolds, "Sheep, goats, lambs and wolves", ICSLP
    (1998). Y. Benjamini and Y. Hochberg, "Controlling the false discovery rate", JRSS B 57 (1995).

    Examples
    --------
    >>> result = errors({"score": [0.9, 0.2, 0.7, 0.1], "label": [1, 1, 0, 0]}, threshold=0.5)
    >>> result.false_accepts[0].row, result.false_rejects[0].score
    (3, 0.2)
    """
    return Call("errors", ErrorsOptions, options, trials).run(lambda call: _errors(call, trials))


def _trials(frame: pl.DataFrame, rule: Rule) -> list[Trial]:
    label = (
        pl.when("genuine").then(pl.lit("genuine")).otherwise(pl.lit("impostor")) if "genuine" in frame else pl.lit(None)
    )
    score = pl.when(pl.col("level").is_finite()).then(pl.col("level") * rule.turn(1.0))
    rows = frame.select("reference", "probe", score, "a", "b", "file", "row", label.alias("label")).rows()
    return [Trial(*row) for row in rows]


def _varied(frame: pl.DataFrame, top: int) -> pl.DataFrame:
    """The first of these, with only a few of any one pair of subjects."""
    seen, chosen = Counter[int](), list[int]()
    for place, cell in enumerate(frame["cell"]):
        seen[cell] += 1
        chosen += [place] if cell is None or seen[cell] <= _OF_ONE_CELL else []
        if len(chosen) == top:
            break
    return frame[chosen]


def _in_blocks(
    source: StreamedSource, rule: Rule, threshold: float | None, far: float | None
) -> tuple[Inquiry, float | None]:
    """The EER would take every impostor, so the default is the highest decade of FAR that the worst ones reach."""
    from verdet.embeddings.all_pairs import AllPairs
    from verdet.embeddings.listing import PairLister
    from verdet.streaming.spilled import Spilled

    impostors = max(source.impostors()[0], 1)
    if threshold is not None:
        reach = float(np.mean(rule.accepts(source.pilot(), threshold)))
    else:
        reach = far = far if far is not None else min(10.0 ** math.floor(math.log10(2 * WORST_ROWS / impostors)), 0.01)
    if reach * impostors > _MOST_HELD:
        raise needs_memory(Text("A list of over {limit:n} errors", limit=_MOST_HELD))
    assert isinstance(source, AllPairs | Spilled)
    lister = PairLister(source, rule) if isinstance(source, AllPairs) else source.lister(rule)
    return Inquiry(lister, rule, max(WORST_ROWS, math.ceil(1.3 * reach * impostors))), far


def _inquiry(scored: ScoredTrials, threshold: float | None, far: float | None) -> tuple[Inquiry, float | None]:
    if isinstance(scored, InMemory):
        return Inquiry.in_memory(scored.with_own_subjects, scored.rule), far
    assert isinstance(scored.data, StreamedSource)
    return _in_blocks(scored.data, scored.rule, threshold, far)


def _review_list(suspects: Suspects, standouts: list[Standout], rule: Rule) -> pl.DataFrame:
    """Those who only score badly are real users, so they are listed but not excluded."""
    rows: list[dict[str, Any]] = [
        *({"kind": "same-subject", "subject": p.b, "closer_to": p.a, "score": p.score} for p in suspects.subjects),
        *(
            {
                "kind": "suspect-sample",
                "sample": s.sample,
                "subject": s.subject,
                "closer_to": s.closer_to,
                "score": s.score,
            }
            for s in suspects.samples
        ),
        *(
            {
                "kind": "suspect-trial",
                "reference": t.reference,
                "probe": t.probe,
                "file": t.file,
                "row": t.row,
                "score": t.score,
            }
            for t in _trials(suspects.trials, rule)
        ),
    ]
    rows = [{"exclude": "yes"} | row for row in rows]
    rows += [{"exclude": "no", "kind": one.kind, "subject": one.subject} for one in standouts]
    texts = dict.fromkeys(
        ("exclude", "kind", "sample", "subject", "closer_to", "reference", "probe", "file"), pl.String
    )
    return pl.DataFrame(rows, texts | {"row": pl.Int64, "score": pl.Float64})


def _errors(call: Call, source: Any) -> Errors:
    policy, options = load_policy(call, call.options.policy), call.options
    if options.out is not None:
        check_writable(options.out, TABLE)
        refuse_existing([options.out], options.overwrite)  # It may hold someone's review.
    if options.images is not None and not Path(options.images).is_dir():
        raise InputError(Text("{file} is no folder.", file=options.images))
    if options.threshold is not None and options.far is not None:
        raise InputError(Text("Give --threshold or --far, not both."))
    scored = prepare(call, *load_data(call, source, policy), policy)
    scored.require_scores()
    threshold = policy.threshold if policy and options.threshold is None and options.far is None else options.threshold
    if policy is not None and threshold is None and options.far is None:
        raise InputError(Text("This policy has a threshold for each scenario. Give one as --threshold, with --where."))
    progress.report(Text("Looking at the errors"))
    (inquiry, far), rule = _inquiry(scored, threshold, options.far), scored.rule
    refuse(
        ["far"] if options.far is not None and not inquiry.survey.impostors else [],
        Text("there are no {impostor} trials."),
    )
    rates, suspects, survey = inquiry.rates(None, threshold, far), inquiry.suspects(), inquiry.survey
    if rates.threshold is None:
        raise needs_memory(Text("An exact answer"))
    exclusions = suspects.exclusions
    wrong_labels = Exclusion.joined([*exclusions.values()])
    is_accepted = pl.col("level").map_batches(
        lambda own: pl.Series(rule.accepts(rule.turn(own.to_numpy()), rates.threshold)), pl.Boolean
    )
    genuine, accepted = survey.genuine.with_columns(wrong=~is_accepted), survey.worst.filter(is_accepted)
    sound_genuine, sound_accepted = (own.filter(~wrong_labels.of_listing(own)) for own in (genuine, accepted))
    standouts = [*goats(sound_genuine), *lambs_and_wolves(sound_accepted, survey.tried)]
    exclusions |= {"all": wrong_labels} if len(exclusions) > 1 else {}
    for kind in dict.fromkeys(one.kind for one in standouts):
        exclusions[kind] = Exclusion.of(subject=[one.subject for one in standouts if one.kind == kind])
    common = call.common(scored.reading_findings())
    if options.out is not None:
        with atomic_path(
            options.out, TABLE, [one.name for one in common["run"].inputs], overwrite=options.overwrite
        ) as draft:
            write_table(_review_list(suspects, standouts, rule), draft)
    rejected = genuine.filter("wrong").sort("level", "cell", "row", nulls_last=True)
    return Errors(
        rule=rule.symbol,
        target={"threshold": threshold} if threshold is not None else {} if far is None else {"far": far},
        rates=rates,
        without={kind: inquiry.rates(own, threshold, far) for kind, own in exclusions.items()},
        false_accepts=_trials(_varied(accepted, options.top), rule),
        false_rejects=_trials(_varied(rejected, options.top), rule),
        suspect_samples=suspects.samples,
        same_subjects=suspects.subjects,
        suspect_trials=_trials(suspects.trials.head(_MOST_SUSPECT_TRIALS), rule),
        subjects=standouts,
        checked_trials=inquiry.trials is not None,
        checked_identities=inquiry.checks_identities,
        images=None if options.images is None else str(Path(options.images).resolve()),
        file=None if options.out is None else str(options.out),
        **common,
    )
