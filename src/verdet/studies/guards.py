"""What a verdict must rule out first: leaks from the dev data, and a system that has changed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from verdet import progress
from verdet.findings import leaks
from verdet.messages import Finding, Text
from verdet.policy import Policy
from verdet.studies.call import Call
from verdet.studies.population import Held, Population


def _named_subjects(population: Population) -> Any:
    names = population.subject_names()
    if names is not None and isinstance(population, Held) and population.raw.subjects is not None:
        return names.gather(population.raw.subjects.present())
    return names


def guard(
    test: Population, dev: Population | None, policy: Policy | None, allowed: bool
) -> tuple[list[Finding], list[str]]:
    """Refuse test data that had a hand in the threshold. Returns the warnings, and what could not be checked."""
    progress.report(Text("Checking for leaks"))
    size = test.curve.genuine.total + test.curve.impostor.total
    digest, stored = test.digest(), policy.origin.digest if policy else None
    leaks.refuse_same_digest(stored, digest, size)
    if dev is None:
        return [], ["same-data"] * (stored is None) + ["shared-trials", "shared-subjects"]
    findings, unchecked = [], []
    dev_digest = dev.digest()
    leaks.refuse_same_digest(dev_digest, digest, size)
    if stored is not None and dev_digest != stored:
        message = Text("{file} is not the data that this policy was chosen on.", file=dev.name)
        findings.append(
            Finding(
                "same-data", "warning", message, Text("Leaks were looked for against it alone. Give the real dev data.")
            )
        )
        unchecked = ["shared-trials", "shared-subjects"]
    names = _named_subjects(dev), _named_subjects(test)
    named = names[0] is not None and names[1] is not None
    if not test.is_decision_log:
        findings += leaks.same_scores(list(zip(dev.raw_scores(), test.raw_scores(), strict=False)))
    if isinstance(dev, Held) and isinstance(test, Held):
        # Trials of different people are different trials, whatever their samples are called.
        if not named or names[1].is_in(names[0].implode()).any():
            leaks.refuse_shared_trials(dev.raw, test.raw)
        if not named:
            findings += leaks.shared_samples(dev.raw, test.raw, allowed=allowed)
        allowed = allowed or (test.raw.subjects is not None and test.raw.subjects.second is None)
    elif not named or allowed:
        unchecked.append("shared-trials")
    if named:
        findings += leaks.shared_subjects(*names, allowed=allowed)
    else:
        unchecked.append("shared-subjects")
    return findings, sorted(set(unchecked), reverse=True)


def changed_notes(call: Call, policy: Policy | None) -> Iterator[Finding]:
    for key in ("model", "hardware"):
        then, now = policy.origin.notes.get(key) if policy else None, call.reporting.notes.get(key)
        if then is not None and now is not None and then != now:
            yield Finding(
                "changed-system",
                "warning",
                Text(
                    "The policy was chosen with {key} {then:q}, but these scores are from {now:q}.",
                    key=key,
                    then=then,
                    now=now,
                ),
                Text(
                    "A threshold belongs to one fixed model and device. Choose it again, or see the drift with verdet "
                    "compare."
                ),
                details={"note": key, "policy": then, "test": now},
            )
