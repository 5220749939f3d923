"""Checking the metrics that a call asks for, before the long read, and reading what they need."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from verdet.analysis.metrics import METRICS, asked_metrics
from verdet.analysis.metrics.spoofing import SpeakerSystem
from verdet.arrays import Floats
from verdet.curve import Curve, Rule
from verdet.io.spelling import plain_label
from verdet.messages import InputError, Text
from verdet.messages.calls import unsuggested
from verdet.options import Options
from verdet.options.costs import TandemCosts
from verdet.options.values import flag
from verdet.studies.shared.call import Call
from verdet.trials import ATTACK, Trials
from verdet.trials.trials import Uninferred

_MOST_TYPES = 200


def _attack_levels(trials: Trials) -> dict[str | None, Floats]:
    """All of them, and those under each value of any column with few, such as A07."""
    attacks = trials.take((trials.kinds == ATTACK).nonzero()[0])
    levels: dict[str | None, Floats] = {None: attacks.score}
    for column in attacks.table.columns:
        if (
            column not in (trials.roles.label, *trials.roles.score)
            and attacks.table.frame[column].n_unique() <= _MOST_TYPES
        ):
            codes, names = attacks.table.groups([column], any_case=True)
            levels |= {plain_label(name): attacks.score[codes == code] for code, name in enumerate(names)}
    return levels


def speaker_system(source: Any) -> tuple[SpeakerSystem, Trials]:
    """From scores with the labels target, nontarget and spoof."""
    try:
        with unsuggested():
            trials = source if isinstance(source, Trials) else Uninferred.read(source, Options(attack=("spoof",)))
    except InputError as error:
        problem = Text("--asv-scores is read with --attack spoof. {problem}", problem=error.problem)
        raise InputError(problem) from None
    curve = Curve.of_trials(*trials.classes(Rule()), Rule())
    if not curve.has_both or not trials.has_attacks:
        raise InputError(Text("{file} needs target, nontarget and spoof trials.", file=trials.name))
    return SpeakerSystem.of(curve, _attack_levels(trials)), trials


def settle_metrics(call: Call, act_anyway: Container[str] = ("folds", "prevalence", "eer_method")) -> None:
    """``act_anyway`` are the options that the study uses whatever the metrics.

    Afterwards, ``asv_scores`` in the call's options is the speaker system's rates.
    """
    options = call.options
    read = {keyword for metric in asked_metrics(options).values() for keyword in metric.reads}
    for keyword in sorted(options.given().keys() & {k for kind in METRICS.values() for k in kind.reads} - read):
        if keyword in act_anyway:
            continue
        names = [name for name, kind in METRICS.items() if keyword in kind.reads]
        raise InputError(
            Text("{option} acts only on these metrics of --show: {names:join}.", option=flag(keyword), names=names)
        )
    if "costs" in read:
        TandemCosts.of(options.priors, options.costs)
    if options.asv_scores is not None:
        system, trials = speaker_system(options.asv_scores)
        call.sources += trials.sources
        call.options = options.replace(asv_scores=system)
