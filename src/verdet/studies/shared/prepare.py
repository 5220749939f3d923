"""Loading a study's data and running the steps on it: fitted here, or replayed from a policy."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from verdet import progress
from verdet.analysis.scored import InMemory, ScoredTrials, Streamed
from verdet.io.formats import is_path
from verdet.io.sources import Source
from verdet.io.spelling import plain_name
from verdet.messages import InputError, Text
from verdet.options import Deciding
from verdet.options.values import contradiction, flag
from verdet.policy import Policy, Steps
from verdet.policy.fitting import fit_steps, needs_fitting
from verdet.policy.inputs import TableInputs
from verdet.policy.steps import Score
from verdet.studies.shared.call import Call
from verdet.studies.shared.inputs import Data, in_memory, load
from verdet.trials import Trials
from verdet.trials.trials import not_independent


def load_policy(call: Call, policy: Any) -> Policy | None:
    if is_path(policy):
        path, policy = policy, Policy.load(policy)
        call.sources.append(Source.of_file(path))
    if policy is not None and not isinstance(policy, Policy):
        raise InputError(Text("Expected a policy or the name of its file; got {kind:q}.", kind=type(policy).__name__))
    if policy is not None:
        call.settle_terms(policy.origin.terms)
        if call.given.get("confidence") is not None and call.reporting.confidence != policy.origin.confidence:
            raise contradiction("confidence", call.reporting.confidence, policy.origin.confidence)
        call.reporting = dataclasses.replace(call.reporting, confidence=policy.origin.confidence)
        from_vectors = policy.metric is not None and call.keywords.get("samples") is not None
        if from_vectors and call.keywords.setdefault("metric", policy.metric) != policy.metric:
            raise contradiction("metric", call.keywords["metric"], policy.metric)
    return policy


def record(call: Call, data: Data) -> None:
    """Note in the run where the data came from and how it was read."""
    call.sources += [source for source in data.sources if source not in call.sources]
    call.suggest_terms(data.terms)
    call.columns = call.columns or data.described()


def load_data(call: Call, source: Any, policy: Policy | None = None) -> tuple[Data, Deciding]:
    """Call this once the study has taken its own options; the rest are for reading and deciding."""
    keywords = dict(call.keywords)
    given = {name: keywords.pop(name) for name in list(keywords) if name in Deciding.__dataclass_fields__}
    if isinstance(source, list | tuple) and len(source) > 1:
        keywords |= given
    if policy is None:
        Deciding(**(getattr(source, "deciding", {}) | given))  # Refuse bad options before the long read.
    data = load(source, keywords, policy.remembered if policy else None)
    record(call, data)
    if policy is not None:
        refuse_contradictions(data.deciding | given, policy.steps)
        return data, Deciding()
    return data, Deciding(**(data.deciding | given))


def load_other(call: Call, source: Any, policy: Policy | None, key: Any, samples: Any, **own: Any) -> Data:
    """A study's second data set, read like its first but for the files that belong to that one.

    ``own`` are options that differ for this set; an empty one is left out.
    """
    theirs = {"embeddings", "distractors", "genuine_scores", "impostor_scores", *Deciding.__dataclass_fields__}
    keywords = {name: value for name, value in call.keywords.items() if name not in (*theirs, *own)}
    keywords |= {name: value for name, value in own.items() if value}
    keywords |= {name: value for name, value in (("key", key), ("samples", samples)) if value is not None}
    data = load(source, keywords, policy.remembered if policy else None)
    record(call, data)
    return data


def load_dev(
    call: Call, dev: Any, policy: Policy | None, deciding: Deciding, key: Any, samples: Any, **own: Any
) -> ScoredTrials | None:
    """The dev data beside a verdict. That the test's trials are independent is not said of it."""
    if dev is None:
        return None
    own["independent"] = False
    # A column that the user names is the test data's, so the dev data is first tried with the policy's own.
    named = {"score", "label", *policy.remembered.stored.columns} & call.keywords.keys() if policy else set()
    try:
        data = load_other(call, dev, policy, key, samples, **dict.fromkeys(named) | own)
    except InputError as error:
        if error.code != "absent-column" or not named:
            raise
        data = load_other(call, dev, policy, key, samples, **own)
    return prepare(call, data, deciding, policy)


def fitted_on_dev() -> InputError:
    return InputError(Text("This step is fitted on dev data: give --dev, or a --policy that holds it."))


def refuse_contradictions(given: dict[str, Any], steps: Steps) -> None:
    gate, attempts = steps.gate, steps.attempts
    stored: dict[str, Any] = {
        "distance": all(score.distance for score in steps.scores),
        "distance_for": [score.column for score in steps.scores if score.distance],
        "ties": steps.ties,
        "quality": gate and gate.columns,
        "min_quality": gate and gate.min_quality,
        "normalize_by": steps.normalize and steps.normalize.column,
        "fuse": steps.fuse and steps.fuse.method,
        "calibrate": steps.calibrate is not None,
    }
    stored |= {
        name: getattr(attempts, name, None)
        for name in ("attempt", "frame", "min_matches", "window", "max_frames", "gaps")
    }

    def comparable(value: Any) -> set[Any]:
        values = value if isinstance(value, list | tuple) else [value]
        return {plain_name(item) if isinstance(item, str) else item for item in values}

    for keyword, value in given.items():
        if (
            value is not None
            and value is not False
            and value != ()
            and comparable(value) != comparable(stored[keyword])
        ):
            raise contradiction(keyword, "" if value is True else value, stored[keyword])


def prepare(
    call: Call,
    data: Data,
    deciding: Deciding,
    policy: Policy | None = None,
    fars: Sequence[float] = (),
    thresholds: Sequence[float] = (),
) -> ScoredTrials:
    """``fars`` are the FARs of interest: fusion is tuned for the lowest, and blocks keep their scores whole there."""
    progress.report(Text("Counting"))
    if policy is not None and policy.metric and data.metric and policy.metric != data.metric:
        raise contradiction("metric", data.metric, policy.metric)
    changes = set(deciding.given()) - {"distance", "ties"}
    if policy is not None and (policy.steps.changes_scores or policy.steps.attempts is not None):
        changes = {"policy"}
    if changes and data.distractors is not None:
        raise InputError(
            Text(
                "--distractors does not go with {option}: outside vectors have no columns for a step to read.",
                option=flag(min(changes)),
            )
        )
    if not isinstance(data, Trials) and not changes:
        from verdet.streaming.passes import Passes

        for column in call.reporting.by:
            data.column(column, "by")  # Refuse a wrong one before the long work.
        steps = policy.steps if policy else Steps([Score("score", deciding.distance)], deciding.ties or "accept")
        if policy is not None:
            thresholds = [
                *thresholds,
                *(policy.scenarios.thresholds.values() if policy.scenarios else [policy.threshold or 0.0]),
            ]
        if data.given.independent and data.ids_recur():
            raise not_independent(data.name, Text("a sample or its subject"))
        pooled = Streamed(Passes.whole(data, steps.rule, fars, thresholds), steps, data.given.independent)
        return pooled.presumed_independent() if policy and policy.remembered.stored.independent else pooled
    trials = in_memory(data, flag(min(changes, default="score")))
    if call.draws_subjects or needs_fitting(deciding):
        trials = trials.for_seeded_draws()
    if trials.roles.decision is not None and (deciding.given() or policy):
        raise no_threshold_in_log()
    if policy is not None:
        scored = replay(trials, policy.steps, policy.match_scores(trials))
        return scored.presumed_independent() if policy.remembered.stored.independent else scored
    return InMemory(trials, *fit_steps(trials, deciding, call.reporting.seed, min(fars, default=None)))


def replay(trials: Trials, steps: Steps, scores: list[Any]) -> InMemory:
    return InMemory(trials, steps, steps.array_scores(scores, TableInputs(trials.table)))


def no_threshold_in_log() -> InputError:
    return InputError(
        Text(
            "A log of decisions has no scores, so there is no threshold to set or find. Log the scores, and name them "
            "with --score."
        )
    )


def one_rule(deciding: Deciding) -> None:
    if len(deciding.min_matches) > 1:
        raise InputError(Text("Give one --min-matches here. verdet threshold chooses among several."))
