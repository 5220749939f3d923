"""What a verdict must rule out first: leaks from the dev data, and a system that has changed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from verdet import progress
from verdet.analysis.scored.base import ScoredTrials
from verdet.findings.leaks import refusal
from verdet.findings.leaks.ids import SharedSamples, SharedSubjects
from verdet.findings.leaks.scores import LEAST_WITNESSES, SharedScores, refuse_same_digest, refuse_witnessed_copy
from verdet.findings.times import overlapping_times
from verdet.messages import Finding, Text
from verdet.options import Options
from verdet.policy import Policy

Leak = Literal["same-data", "shared-trials", "shared-subjects"]


def _against_policy(test: ScoredTrials, policy: Policy) -> bool:
    """A policy knows its dev data by a digest of the whole, and by a few scores. Says if those can show a part."""
    origin = policy.origin
    refuse_same_digest(origin.digest, test.digest, test.size)
    if test.digest in [earlier.digest for earlier in origin.earlier or ()]:
        raise refusal(Text("The test data is what the steps of --policy were fitted on."))
    for each_class in (origin.witnesses or [], *(earlier.witnesses for earlier in origin.earlier or ())):
        for witnesses, scores in zip(each_class, test.raw_classes, strict=False):
            refuse_witnessed_copy(witnesses, scores, test.raw_rule)
    kept = zip(origin.witnesses or (), (origin.dev.frr.total, origin.dev.far.total), strict=False)
    return bool(origin.witnesses) and all(len(own.scores) >= LEAST_WITNESSES for own, trials in kept if trials)


def _against_dev(test: ScoredTrials, dev: ScoredTrials, allowed: bool) -> tuple[list[Finding], list[Leak]]:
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
    findings += overlapping_times(dev.time_blocks, test.time_blocks, test.data.described().get("time"))
    if subjects is not None:
        findings += subjects.findings(allowed=allowed or test.has_one_owner)
    checked: dict[Leak, bool] = {
        "same-data": trials_checked or scores.can_tell,
        "shared-trials": trials_checked,
        "shared-subjects": subjects is not None and not subjects.may_be_renumbered,
    }
    return findings, [leak for leak, ran in checked.items() if not ran]


def guard(
    test: ScoredTrials, dev: ScoredTrials | None, policy: Policy | None, allowed: bool
) -> tuple[list[Finding], list[Leak]]:
    """Refuse test data that had a hand in the threshold. Returns the warnings, and what could not be checked."""
    progress.report(Text("Checking for leaks"))
    findings, unchecked = ([], []) if dev is None else _against_dev(test, dev, allowed)
    knows_copies = policy is not None and _against_policy(test, policy)
    if dev is not None and (policy is None or policy.origin.digest in (None, dev.digest)):
        return findings, unchecked
    unknown: list[Leak] = ["shared-trials", "shared-subjects"]
    unknown = unknown if knows_copies else ["same-data", *unknown]
    if dev is None:
        return [], unknown
    message = Text("{file} is not the data that this policy was chosen on.", file=dev.name)
    advice = Text("Leaks were looked for against it alone. Give the real dev data.")
    return [Finding("same-data", "warning", message, advice), *findings], unknown


def unseen_backend(test: ScoredTrials, policy: Policy | None) -> Iterator[Finding]:
    if policy is not None and policy.remembered.stored.backends and not test.data.reading().backends:
        yield Finding(
            "policy-backend",
            "warning",
            Text("The policy was chosen on centered or normalized scores, and a file cannot show that these are."),
            Text("Give the embeddings with the same --center and --cohort, or the scores that those make."),
        )


def changed_notes(options: Options, policy: Policy | None) -> Iterator[Finding]:
    for key in ("model", "hardware"):
        then, now = policy.origin.notes.get(key) if policy else None, options.note.get(key)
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
