"""What a verdict must rule out first: leaks from the dev data, and a system that has changed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from verdet import progress
from verdet.findings.leaks import refusal
from verdet.findings.leaks.ids import SharedSamples, SharedSubjects
from verdet.findings.leaks.scores import SharedScores, refuse_same_digest, refuse_witnessed_copy
from verdet.messages import Finding, Text
from verdet.policy import Policy
from verdet.studies.call import Call
from verdet.studies.population import Population

Leak = Literal["same-data", "shared-trials", "shared-subjects"]


def _against_policy(test: Population, policy: Policy, *, has_dev: bool) -> None:
    """A policy knows its dev data by a digest of the whole, and by a few of its scores."""
    origin, digest = policy.origin, test.digest
    refuse_same_digest(origin.digest, digest, test.size)
    if digest in (origin.earlier_digests or ()):
        raise refusal(Text("The test data is what the steps of --policy were fitted on."))
    if not has_dev:
        for witnesses, scores in zip(origin.witnesses or (), test.raw_classes, strict=False):
            refuse_witnessed_copy(witnesses, scores, test.raw_rule)


def _against_dev(test: Population, dev: Population, allowed: bool) -> tuple[list[Finding], list[Leak]]:
    refuse_same_digest(dev.digest, test.digest, test.size)
    scores = SharedScores(dev.raw_classes, test.raw_classes)
    findings = scores.findings()
    names = dev.present_subject_names(), test.present_subject_names()
    subjects = None if names[0] is None or names[1] is None else SharedSubjects(names[0], names[1])
    # Trials of different people are different trials.
    people_differ = subjects is not None and not subjects.any and not subjects.may_be_renumbered
    trials_checked = people_differ
    if (ours := dev.identified_trials) is not None and (theirs := test.identified_trials) is not None:
        samples = SharedSamples(ours, theirs, subjects)
        samples.refuse_shared_trials()
        findings += samples.findings(allowed=allowed)
        trials_checked = True
    if subjects is not None:
        findings += subjects.findings(allowed=allowed or test.has_one_owner)
    checked: dict[Leak, bool] = {
        "same-data": trials_checked or scores.can_tell,
        "shared-trials": trials_checked,
        "shared-subjects": subjects is not None and not subjects.may_be_renumbered,
    }
    return findings, [leak for leak, ran in checked.items() if not ran]


def guard(
    test: Population, dev: Population | None, policy: Policy | None, allowed: bool
) -> tuple[list[Finding], list[Leak]]:
    """Refuse test data that had a hand in the threshold. Returns the warnings, and what could not be checked."""
    progress.report(Text("Checking for leaks"))
    stored = policy.origin.digest if policy else None
    is_the_dev_data = dev is not None and stored in (None, dev.digest)
    if policy is not None:
        _against_policy(test, policy, has_dev=is_the_dev_data)
    unknown: list[Leak] = ["shared-trials", "shared-subjects"]
    if dev is None:
        return [], unknown if stored is not None else ["same-data", *unknown]
    findings, unchecked = _against_dev(test, dev, allowed)
    if is_the_dev_data:
        return findings, unchecked
    message = Text("{file} is not the data that this policy was chosen on.", file=dev.name)
    advice = Text("Leaks were looked for against it alone. Give the real dev data.")
    return [Finding("same-data", "warning", message, advice), *findings], unknown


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
