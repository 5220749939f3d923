"""The searches of a table with a row for each probe against each entry of the gallery."""

from __future__ import annotations

import numpy as np

from verdet.analysis.identification import Probes
from verdet.arrays import Floats
from verdet.curve.searches import Searches
from verdet.findings import rows
from verdet.messages import Finding, InputError, Text
from verdet.policy import Steps
from verdet.policy.attempts import Frames, attempt_scores
from verdet.policy.cross_fitting import fit_steps
from verdet.studies.shared.call import Call
from verdet.studies.shared.prepare import record, step_options
from verdet.trials import ATTACK, GENUINE, Trials

_NEARLY_ALL_PAIRS = 0.9


def _attempts_of(trials: Trials, scores: Floats, steps: Steps, gallery: str) -> tuple[Trials, str]:
    """A row for each attempt against each entry of the gallery, and the column that then names the probes."""
    step, table = steps.by_attempt, trials.table
    assert step is not None and trials.roles.probe is not None
    ([attempts], names), ([entries], enrolled) = table.ids(step.attempt), table.ids(trials.roles.reference or gallery)
    crossed = attempts.astype(np.int64) * len(enrolled) + entries
    column = f"{step.attempt} × {trials.roles.reference or gallery}"
    frames = Frames(table.with_columns({column: crossed}), column, step.frame)
    frames.require_constant(trials.kinds, trials.roles.label or step.attempt)
    decided = trials.take(frames.first_rows).with_scores({"attempt": attempt_scores(frames, scores, step, steps.rule)})
    return decided, step.attempt if len(frames.starts) > len(names) else trials.roles.probe


def probes_of_trials(call: Call, trials: Trials) -> Probes:
    record(call, trials)
    deciding = step_options(call, trials, None)
    steps, scores = fit_steps(trials.for_seeded_draws() if Steps.need_fitting(deciding) else trials, deciding)
    rule, findings = steps.rule, list(rows.row_findings(trials, frames=steps.by_attempt is not None))
    roles = trials.roles
    gallery = roles.reference_subject or roles.reference
    if gallery is None or roles.probe is None or trials.kinds.max() == ATTACK or roles.weight or roles.count:
        raise InputError(
            Text(
                "1:N search needs a --probe and a --reference or --reference-subject for each row, and no attacks or "
                "weights."
            )
        )
    trials, probe = trials.with_scores({"score": scores}), roles.probe
    if steps.by_attempt is not None:
        trials, probe = _attempts_of(trials, scores, steps, gallery)
    table = trials.table
    ([probes], names), ([owners], enrolled) = table.ids(probe), table.ids(gallery)
    if len(names) == 1 and len(trials) > len(enrolled):
        raise InputError(
            Text("Column {column:q} holds one placeholder, so the probes cannot be told apart.", column=probe)
        )
    example = np.zeros(len(names), np.intp)
    example[probes] = np.arange(len(probes))
    named = trials.subjects is not None and trials.subjects.names is not None
    people = trials.subjects.sides[-1][example] if trials.subjects and named else None
    searches = Searches.of_trials(rule.turn(trials.score), trials.kinds == GENUINE, probes, owners)
    if len(trials) < _NEARLY_ALL_PAIRS * len(names) * len(enrolled):
        message = Text(
            "Only {share:~} of the probe-gallery pairs have a score.", share=len(trials) / (len(names) * len(enrolled))
        )
        findings.append(
            Finding("missing-scores", "warning", message, Text("Ranks count only those, and may be too good."))
        )
    return Probes(
        searches, len(enrolled), people, table.take(example), rule, findings, steps if steps.present else None
    )
