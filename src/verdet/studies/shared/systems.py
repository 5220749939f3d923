"""The systems of a comparison, from several sources or from several columns of one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from verdet.analysis.scored.base import ScoredTrials
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.policy import Policy, Steps
from verdet.policy.cross_fitting import require_among_scores
from verdet.results.result import Result
from verdet.studies.shared.call import Call
from verdet.studies.shared.inputs import Data, are_same_pairs, as_joined, names_of, sources_of
from verdet.studies.shared.prepare import loader, prepare, record, remeasured, step_options
from verdet.trials import Trials

MAX_SYSTEMS = 30


class Systems(NamedTuple):
    scored: dict[str, ScoredTrials]
    paired: bool
    """Whether they scored the same trials, in the same order."""
    first_steps: Options


def is_column(value: Any) -> bool:
    return isinstance(value, list) or len(getattr(value, "shape", ())) == 1 or isinstance(value, tuple | range)


def _named_sources(given: Any, options: Options) -> dict[str, Any]:
    """A dict whose values are no columns names its systems."""
    if isinstance(given, Mapping) and not options.score and not any(map(is_column, given.values())):
        return {str(name): source for name, source in given.items()}
    sources = sources_of(None if isinstance(given, list) and not given else given, options)
    return dict(zip(names_of(sources), sources, strict=True))


def _check_count(count: int) -> None:
    if not 2 <= count <= MAX_SYSTEMS:
        raise InputError(
            Text("Give from 2 to {most} systems to compare: several files, or --score repeated.", most=MAX_SYSTEMS)
        )


def _of_results(call: Call, sources: dict[str, Any], for_verdicts: bool) -> Systems:
    _check_count(len(sources))
    if for_verdicts or not all(isinstance(source, Result) for source in sources.values()):
        raise InputError(Text("Results are compared with other results alone, and get no verdict. Give the trials."))
    return Systems({name: remeasured(call, result, name) for name, result in sources.items()}, False, Options())


def _refuse_unfair_verdicts(loaded: Trials | list[Data], steps: Options) -> None:
    if Steps.need_fitting(steps):
        raise InputError(Text("A verdict needs steps that were fitted on dev data: give a --policy that holds them."))
    if not isinstance(loaded, list) and any(map(loaded.left_out.get, ("partly_scored", "unshared"))):
        raise InputError(
            Text(
                "--missing drop would leave a system's own trials out of its verdict, because another has no score "
                "for them. Give --missing reject, or judge each system with verdet check."
            )
        )


def load_systems(call: Call, given: Any, policy: Policy | None, *, for_verdicts: bool) -> Systems:
    """Each system alone, and with ``--fuse`` their fusion as one more."""
    sources, options = _named_sources(given, call.options), call.options
    if any(isinstance(source, Result) for source in sources.values()):
        return _of_results(call, sources, for_verdicts)
    loaded = loader(call, policy).systems(list(sources.values()), list(sources))
    if call.excluding and 0 < sum(not count for _, count in call.excluding.trials) < len(sources):
        raise InputError(Text("--exclude matches trials of only some of the systems, which would favour those."))
    alone: dict[str, Data]
    if isinstance(loaded, list):
        alone = dict(zip(sources, loaded, strict=True))
        paired = are_same_pairs(loaded)
    else:
        alone, paired = {name: loaded.with_scores({name: scores}) for name, scores in loaded.scores.items()}, True
    for data in loaded if isinstance(loaded, list) else [loaded]:
        record(call, data)
    _check_count(len(alone))
    each = {name: (data, step_options(call, data, policy)) for name, data in alone.items()}
    together = next(iter(each.values()))[1] if isinstance(loaded, list) else step_options(call, loaded, policy)
    if not isinstance(loaded, list) and (together.score_of is not None or (policy and policy.steps.score_of)):
        raise InputError(Text("--score-of takes one score, since each system makes its own predictions."))
    require_among_scores(together.distance_for, list(alone))
    if for_verdicts:
        _refuse_unfair_verdicts(loaded, together)
    for name, (data, steps) in each.items():
        distance = steps.distance or name in steps.distance_for
        each[name] = data, steps.without("fuse", "distance_for").replace(distance=distance)
    if together.fuse is not None:
        each[f"fused ({together.fuse})"] = as_joined(loaded), together
    fars = [target.value for target in options.targets if target.kind == "far"]
    scored = {name: prepare(call, data, steps, policy, fars, options.threshold) for name, (data, steps) in each.items()}
    for one in scored.values():
        one.require_scores()
    return Systems(scored, paired, next(iter(each.values()))[1])
