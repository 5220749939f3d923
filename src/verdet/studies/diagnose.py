"""Why do the numbers look wrong?"""

from __future__ import annotations

from typing import Any, Unpack

from verdet import progress
from verdet.analysis.causes import find_causes
from verdet.analysis.scored.in_memory import in_memory
from verdet.io.formats import is_path
from verdet.keywords.kinds import Array, TrialsLike, declared
from verdet.keywords.shared import Estimating
from verdet.keywords.studies import DiagnoseOptions, ErrorsOptions
from verdet.limits import needs_memory
from verdet.messages import Text, shell_line
from verdet.options.signatures import lists_options
from verdet.options.values import as_tuple, flag
from verdet.results.records import TrialCounts
from verdet.results.result import PlainResult
from verdet.studies.shared.call import Call, Drawn
from verdet.studies.shared.prepare import load_data, load_policy, prepare
from verdet.uncertainty import Estimate, Point
from verdet.uncertainty.estimates import Eer

_NAME = "verdet diagnose"
_NOT_FOR_A_REPAIR = {*declared(Estimating), "threshold", "far"}


class Diagnosis(PlainResult, frozen=True):
    """What ``diagnose`` gives. The causes come first in ``findings``, each with ``details["explains"]``."""

    rule: str
    trials: TrialCounts
    auc: Estimate
    eer: Eer
    point: Point
    examined: int
    columns: list[str]
    skipped: dict[str, Text]

    @property
    def main_point(self) -> Point:
        return self.point


@lists_options(DiagnoseOptions)
def diagnose(trials: TrialsLike | Array | None = None, **options: Unpack[DiagnoseOptions]) -> Diagnosis:
    """Look through every other column for what explains the errors, and rank what is found.

    A cause explains 1 - (error with it repaired or removed) / (error now), where the error is the EER,
    or FRR at ``far``. Each finding has its evidence, and in ``details["command"]`` the repair.

    Parameters
    ----------
    trials : path, table or Trials
        Scores, with any other columns.
    **options

    Returns
    -------
    Diagnosis

    References
    ----------
    G. Doddington, W. Liggett, A. Martin, M. Przybocki and D. Reynolds, "Sheep, goats, lambs and wolves", ICSLP
    (1998), for errors that a few subjects cause.

    Examples
    --------
    >>> diagnose({"score": range(60), "label": [1, 1, 0] * 10 + [0] * 30}).findings[0].code
    'reversed-scores'
    """
    return Call("diagnose", DiagnoseOptions, options, trials).run(lambda call: _diagnose(call, trials))


def _command(call: Call, study: str, sources: Any, more: list[str], turned: bool) -> str:
    """The study on the same input, with some more options, and perhaps the scores turned round."""
    listed = [] if sources is None else sources if isinstance(sources, list) else [sources]
    words = ["verdet", study, *(str(source) if is_path(source) else "SCORES" for source in listed)]
    options = {keyword: value for keyword, value in call.given.items() if keyword not in _NOT_FOR_A_REPAIR}
    if study == "errors":
        options = {keyword: value for keyword, value in options.items() if keyword in declared(ErrorsOptions)}
        options |= {keyword: call.given[keyword] for keyword in ("threshold", "far") if keyword in call.given}
    if turned:
        options["distance"] = not options.get("distance")
    for keyword, given in options.items():
        if keyword in ("quality", "min_quality", "normalize_by") and flag(keyword) in more:
            continue
        if given is True:
            words.append(flag(keyword))
        elif given is not False and (isinstance(given, int | float | list | tuple) or is_path(given)):
            words += [word for value in as_tuple(given) for word in (flag(keyword), str(value))]
    return shell_line([*words, *more])


def _diagnose(call: Call, trials: Any) -> Diagnosis:
    call.need = needs_memory(_NAME)
    policy, options = load_policy(call, call.options.policy), call.options
    scored = in_memory(prepare(call, *load_data(call, trials, policy), policy), _NAME)
    if options.far is not None:
        scored.require_scores()
    threshold = scored.fixed_threshold(policy.threshold if policy and options.threshold is None else options.threshold)

    def command(study: str, more: list[str], distance: bool) -> str:
        return _command(call, study, trials, more, distance != scored.rule.distance)

    progress.report(Text("Looking through the columns"))
    findings, examined, skipped = find_causes(scored, threshold, options.far, command)
    return Diagnosis(
        rule=scored.rule.symbol,
        trials=scored.counts(),
        auc=scored.auc(),
        eer=scored.eer(),
        point=scored.at_threshold(examined.threshold),
        examined=len(examined.trials),
        columns=list(examined.columns),
        skipped=skipped,
        **call.common(findings, [Drawn(None, scored, [examined.threshold])]),
    )
