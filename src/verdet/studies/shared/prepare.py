"""Loading a study's data and running the steps on it: fitted here, or replayed from a policy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec.structs import asdict

from verdet import progress
from verdet.analysis.detection.money import measure_columns
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import InMemory, replayed
from verdet.analysis.scored.streamed import Streamed
from verdet.analysis.scored.tableless import DecisionLog, Remeasured
from verdet.analysis.summary import Summary
from verdet.analysis.traffic import OF_THE_MIX
from verdet.io.formats import is_path
from verdet.io.sources import Source
from verdet.io.spelling import plain_name
from verdet.keywords.shared import Deciding, Reading, Vectors
from verdet.limits import needs_memory
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import as_tuple, contradiction, flag, refuse
from verdet.policy import Policy, Steps
from verdet.policy.cross_fitting import fit_steps
from verdet.policy.parts import Stakes
from verdet.policy.step import Score
from verdet.results.result import Result
from verdet.streaming.passes import Passes
from verdet.streaming.source import StreamedSource
from verdet.studies.shared.call import Call
from verdet.studies.shared.inputs import Data, Loader, are_embeddings, frame_columns
from verdet.trials import IMPOSTOR, Trials
from verdet.trials.joins.arrays import as_arrays
from verdet.trials.joins.periods import PERIOD
from verdet.trials.trials import not_independent
from verdet.uncertainty.sizes import resolved_fars

# These name the files of one data set, so a study's second one does not take them over.
_OF_ONE_SET = ("embeddings", "distractors", "genuine_scores", "impostor_scores")
_NAME_COLUMNS = ("by", "threshold_by", "normalize_by", "quality", "frame", "folds")
_ERRORS_TO_FIT = 10


def _stakes(call: Call, policy: Policy) -> dict[str, Any]:
    """Those of the policy, unless others are given. A limit that rests on the base rate holds at its own alone."""
    stored, given = asdict(policy.stakes or Stakes()), call.options.given()
    is_other_mix = given.get("prevalence", stored["prevalence"]) != stored["prevalence"]
    if is_other_mix and policy.limits.keys() & OF_THE_MIX and call.study != "threshold":
        raise contradiction("prevalence", given["prevalence"], stored["prevalence"])
    return {keyword: value for keyword, value in stored.items() if keyword not in given}


def load_policy(call: Call, policy: Any) -> Policy | None:
    """A policy, its file, or the result that made it. The call takes over its words and its confidence."""
    if policy is None:
        return None
    if is_path(policy):
        path, policy = policy, Policy.load(policy)
        call.sources.append(Source.of_file(path))
    elif isinstance(policy, Result):
        policy = policy.run.policy
        if policy is None:
            raise InputError(Text("This result has no policy. choose_threshold makes one, unless that is infeasible."))
    if not isinstance(policy, Policy):
        raise InputError(Text("Expected a policy or the name of its file; got {kind:q}.", kind=type(policy).__name__))
    call.settle_terms(policy.origin.terms)
    if "confidence" in call.given and call.options.confidence != policy.origin.confidence:
        raise contradiction("confidence", call.options.confidence, policy.origin.confidence)
    call.options = call.options.replace(confidence=policy.origin.confidence, **_stakes(call, policy))
    return policy


def record(call: Call, data: Data) -> None:
    """Note in the run where the data came from and how it was read."""
    call.sources += [source for source in data.sources if source not in call.sources]
    if data.terms == "detection":
        call.settle_terms("detection")
    if data.positive_is_bad:
        call.refuse_unclear_limits()
    elif data.positive_is_bad is False and call.options.terms == "inspection":
        raise InputError(Text("--terms inspection counts the bad ones as positive. Name their label with --positive."))
    call.columns = call.columns or data.described()
    if data.options.period is not None:
        call.options = _by_period(call.options, call.study)


def _by_period(options: Options, study: str) -> Options:
    """``--period`` adds its table, where a study has tables by group."""
    if study in ("threshold", "table") and not any(
        PERIOD in str(used) for used in (*options.threshold_by, *options.where)
    ):
        refuse(["period"], Text("no table here is by period. verdet check gives one."))
    return (
        options
        if PERIOD in options.by or study in ("threshold", "table", "diagnose", "monitor")
        else options.replace(by=(*options.by, PERIOD))
    )


def loader(call: Call, policy: Policy | None, **changes: Any) -> Loader:
    """What reads a data set by the call's options, or by some others, and as the policy's dev data was read."""
    options = call.options.only(Reading, Vectors).replace(**changes)
    columns = (as_tuple(getattr(call.options, keyword)) for keyword in _NAME_COLUMNS)
    in_use: dict[str, Any] = {"by": tuple(column for some in columns for column in some if column is not None)}
    in_use["by"] += tuple(measure_columns(call.options).values())
    limits = {*call.options.limits, *(policy.limits if policy else ())}
    in_use["needs_no_labels"] = (
        limits == {"alarm"} and call.options.prevalence is None and call.study != "compare"
    ) or None
    in_use["names_samples"] = call.study in ("errors", "diagnose") or call.excluding is not None or None
    of_embeddings = are_embeddings(call.options) or options.samples is not None
    reading = partial(Loader, need=call.need, of_embeddings=of_embeddings, kept=call.excluding)
    if policy is None:
        own = {keyword: getattr(call.options, keyword) for keyword in ("distance", "score_of")}
        return reading(options, frame_columns=frame_columns(call.options), context=own | in_use)
    if policy.metric is not None and of_embeddings:
        if call.given.get("metric", policy.metric) != policy.metric:
            raise contradiction("metric", call.given["metric"], policy.metric)
        options = options.replace(metric=policy.metric)
        if options.cohort and options.cohort_top is None and (backends := policy.remembered.stored.backends):
            options = options.replace(cohort_top=backends[0].cohort_top)
    frames = policy.steps.frame_columns
    if policy.steps.score_of is not None:
        options = options.without("decision_positive")  # The step holds what it meant.
    in_use["by"] += (*policy.steps.group_columns, *(policy.scenarios.columns if policy.scenarios else ()))
    return reading(options, policy.remembered, frame_columns=frames, context=in_use)


def step_options(call: Call, data: Data | None, policy: Policy | None) -> Options:
    """The options of the steps, wherever they were given. A policy has its own steps, so then there are none."""
    at_reading = Options() if data is None else data.deciding if policy is None else data.given
    given = at_reading.given(Deciding) | call.options.given(Deciding)
    if policy is not None:
        _refuse_contradictions(given, policy.steps)
        return Options()
    given["distance_for"] = tuple(dict.fromkeys((*at_reading.distance_for, *call.options.distance_for)))
    options = Options(seed=call.options.seed, **given)
    Steps.check(options)
    if len(set(options.min_matches)) > 1 and call.study != "threshold":
        raise InputError(Text("Give one --min-matches here. verdet threshold chooses among several."))
    return options


def load_data(call: Call, source: Any, policy: Policy | None) -> tuple[Data, Options]:
    """A study's main data set, and the options of its steps."""
    if not isinstance(source, Trials | StreamedSource):
        step_options(call, None, policy)  # Refuse bad ones before the long read.
    data = loader(call, policy).load(source)
    record(call, data)
    if (
        call.study == "evaluate"
        and isinstance(data, Trials)
        and call.options.folds is None
        and not data.left_out.get("filtered")
    ):
        call.options = call.options.replace(folds=data.folds)
    return data, step_options(call, data, policy)


def load_other(call: Call, role: str, policy: Policy | None, **changes: Any) -> Data:
    """The ``dev`` or ``test`` data beside the main set. It is read like that one, but for its own files."""
    arrays = as_arrays(call.options, has_table=call.has_input)
    own = {name: getattr(call.options, f"{role}_{name}") for name in ("key", "samples", "templates")}
    changes = (
        dict.fromkeys([*_OF_ONE_SET, *arrays])
        | changes
        | {name: file for name, file in own.items() if file is not None}
    )
    own_loader = loader(call, policy, **changes)
    if role == "dev" and not (policy and "excluded" in policy.origin.notes):
        own_loader = replace(own_loader, kept=None)  # All of it chose the threshold, so all of it can leak.
    data = own_loader.load(getattr(call.options, role))
    record(call, data)
    if policy is not None:
        _refuse_contradictions(data.given.given(Deciding), policy.steps)
    return data


def load_dev(call: Call, policy: Policy | None, steps: Options, **changes: Any) -> ScoredTrials | None:
    """The dev data beside a verdict. That the test's trials are independent is not said of it."""
    if call.options.dev is None:
        return None
    changes["independent"] = None
    # A column that the user names is the test data's, so the dev data is first tried with the policy's own.
    named = {"score", "label", *policy.remembered.stored.columns} & call.options.given().keys() if policy else set()
    try:
        data = load_other(call, "dev", policy, **dict.fromkeys(named) | changes)
    except InputError as error:
        if error.code != "absent-column" or not named:
            raise
        data = load_other(call, "dev", policy, **changes)
    if policy is None:
        other_steps = [key for key, value in data.given.given(Deciding).items() if getattr(steps, key) != value]
        refuse(other_steps, Text("the dev data goes through the same steps as the test data."))
    return prepare(call, data, steps, policy)


def _refuse_contradictions(given: dict[str, Any], steps: Steps) -> None:
    def comparable(value: Any) -> set[Any]:
        return {plain_name(item) if isinstance(item, str) else item for item in as_tuple(value)}

    stored = steps.settings()
    for keyword, value in given.items():
        if comparable(value) != comparable(stored.get(keyword)):
            raise contradiction(keyword, "" if value is True else value, stored.get(keyword))


def remeasured(call: Call, result: Result, name: str) -> ScoredTrials:
    """The trials that a result holds, to ask them something else. Its settings stay, unless others are given."""
    unusable = [
        *call.options.given(Reading, Deciding, Vectors),
        *call.options.given().keys() & {"policy", "folds", "save_scores", "exclude"},
        *measure_columns(call.options),
    ]
    refuse(unusable, Text("a result's trials are already read and scored."))
    call.settle_terms(result.run.terms)
    call.excluded = call.excluded or result.run.excluded
    if not call.columns:
        call.columns, run = result.run.columns, result.run
        earlier = {
            "confidence": run.confidence,
            "interval": run.interval,
            "prevalence": run.prevalence,
            "seed": run.seed,
        }
        earlier["eer_method"] = result.eer.definition if isinstance(result, Summary) else None
        call.options = call.options.replace(**{key: value for key, value in earlier.items() if key not in call.given})
    return Remeasured(result, name, call.options)


def _streamed(
    call: Call, source: StreamedSource, steps: Steps, fars: Sequence[float], thresholds: Sequence[float]
) -> Streamed:
    for column in call.options.by:
        source.column(column, "by")  # Refuse a wrong one before the long work.
    if source.given.independent and source.ids_recur():
        raise not_independent(source.name, Text("a sample or its subject"))
    return Streamed(Passes.whole(source, steps.rule, fars, thresholds), steps, call.options, source.given.independent)


def _in_memory(call: Call, trials: Trials, steps: Options, policy: Policy | None, fars: Sequence[float]) -> InMemory:
    if call.study == "compare" or call.options.interval == "bootstrap" or Steps.need_fitting(steps):
        trials = trials.for_seeded_draws()
    if trials.roles.decision is not None:
        log = DecisionLog(trials, *fit_steps(trials, Options()), call.options)
        if policy is not None or steps.given(Deciding):
            log.require_scores()
        return log
    if policy is not None:
        return replayed(trials, policy.steps, policy.match_scores(trials), call.options)
    if call.study == "evaluate" and not call.options.targets and Steps.need_fitting(steps):
        # With no point asked for, steps are fitted for the lowest default FAR that has enough errors.
        fars = resolved_fars(trials.total(trials.kinds == IMPOSTOR) // _ERRORS_TO_FIT)
    return InMemory(trials, *fit_steps(trials, steps, min(fars, default=None)), call.options)


def _first_step(steps: Options, policy: Policy | None) -> Text | None:
    """The option of any step that the scores go through."""
    if policy is not None:
        return flag("policy") if policy.steps.present else None
    return next((flag(kind.keyword) for kind in Steps.asked_for(steps).values()), None)


def _refuse_other_scoring(data: Data, policy: Policy) -> None:
    """A threshold holds only for embeddings that are scored as the dev data's were."""
    if policy.metric != data.metric:
        raise contradiction("metric", data.metric, policy.metric)
    for keyword in ("center", "cohort", "cohort_top"):
        stored, own = (
            [*dict.fromkeys(filter(None, (getattr(backend, keyword) for backend in reading.backends)))]
            for reading in (policy.remembered.stored, data.reading())
        )
        if own == stored:
            continue
        if not stored or keyword == "cohort_top":
            raise contradiction(keyword, own if keyword == "cohort_top" else "...", stored)
        files = {digest: name for name, digest in policy.origin.inputs.items()}
        raise InputError(
            Text(
                "The policy's scores were made with {option} {file:join}, and its threshold holds for those vectors "
                "alone. Give the same, in the same order.",
                option=flag(keyword),
                file=[files.get(digest, "...") for digest in stored],
            )
        )


def prepare(
    call: Call,
    data: Data,
    steps: Options,
    policy: Policy | None = None,
    fars: Sequence[float] = (),
    thresholds: Sequence[float] = (),
) -> ScoredTrials:
    """The trials after the policy's steps, or else after those that ``steps`` asks for.

    ``fars`` and ``thresholds`` are the points of interest. Steps are fitted for the lowest FAR, and a pass over
    streamed trials keeps the scores around all of them.
    """
    progress.report(Text("Counting"))
    if policy is not None and policy.metric and data.metric:
        _refuse_other_scoring(data, policy)
    step = _first_step(steps, policy)
    if step is not None and data.distractors is not None:
        raise InputError(
            Text(
                "--distractors does not go with {option}: outside vectors have no columns for a step to read.",
                option=step,
            )
        )
    if step is not None and policy is not None and data.is_curve:
        raise InputError(
            Text("A Curve may hold scores from before or after the policy's steps. Give the study a table.")
        )
    scored: ScoredTrials
    if isinstance(data, Trials):
        scored = _in_memory(call, data, steps, policy, fars)
    elif step is not None or steps.distance_for:
        raise needs_memory(step or flag("distance_for"))
    elif policy is not None:
        scored = _streamed(call, data, policy.steps, fars, [*thresholds, *policy.thresholds])
    else:
        scored = _streamed(
            call, data, Steps([Score("score", steps.distance)], steps.ties or "accept"), fars, thresholds
        )
    # A curve cannot show that ids recur, which would overrule the policy's word.
    is_like_dev = policy is not None and policy.remembered.stored.independent and not data.is_curve
    return scored.presumed_independent() if is_like_dev else scored


def replayed_from(call: Call, data: Data, steps: Steps) -> ScoredTrials:
    """The trials after steps that were fitted on other data."""
    trials = data.in_memory(needs_memory(flag(next(iter(steps.present.values())).keyword)))
    return replayed(trials, steps, list(trials.scores.values()), call.options)
