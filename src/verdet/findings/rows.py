"""Findings about the rows that were read."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from verdet.io.sources import Source
from verdet.messages import Finding, Text
from verdet.trials import GENUINE, IMPOSTOR, Trials


def missing_scores(left_out: Mapping[str, int], genuine: int, impostor: int) -> Iterator[Finding]:
    """``genuine`` and ``impostor`` are the trials that are kept without a score."""
    if genuine or impostor:
        yield Finding(
            "missing-scores",
            "warning",
            Text(
                "{g:n} {genuine} and {i:n} {impostor} rows have no score, and count as {rejected}.",
                g=genuine,
                i=impostor,
            ),
            Text("FMR and FNMR are the rates among scored trials. Find out why the others failed."),
            details={"genuine": genuine, "impostor": impostor, "missing": "reject"},
        )
    genuine, impostor = left_out.get("genuine", 0), left_out.get("impostor", 0)
    if genuine or impostor:
        yield Finding(
            "missing-scores",
            "warning",
            Text("{g:n} {genuine} and {i:n} {impostor} rows have no score, and are left out.", g=genuine, i=impostor),
            Text("Users still meet those failures. --missing reject counts them."),
            details={"genuine": genuine, "impostor": impostor, "missing": "drop"},
        )
    if unshared := left_out.get("unshared"):
        yield Finding(
            "missing-scores",
            "warning",
            Text("{n:n} rows are left out, since not every file has their trial.", n=unshared),
            Text("Score the same trials with every system."),
            details={"unshared": unshared},
        )


def self_comparisons(left_out: Mapping[str, int]) -> Iterator[Finding]:
    if dropped := left_out.get("selves"):
        message = Text("Left out {n:trial|trials} of a sample against itself.", n=dropped)
    elif kept := left_out.get("selves_kept"):
        message = Text("Kept {n:trial|trials} of a sample against itself, since the key lists them.", n=kept)
    else:
        return
    advice = Text("They always match, and so flatter {FRR}. Remove them from the trial list.")
    yield Finding(
        "self-comparisons", "warning", message, advice, details={"trials": dropped or kept, "left_out": bool(dropped)}
    )


def duplicate_trials(trials: Trials) -> Iterator[Finding]:
    samples = trials.samples
    if samples is None or trials.counts is not None:
        return
    repeated, mirrored = samples.repeats(trials.score)
    if not repeated + mirrored:
        return
    yield Finding(
        "duplicate-trials",
        "warning",
        Text("{repeated:n} trials repeat another, and {mirrored:n} mirror one.", repeated=repeated, mirrored=mirrored),
        Text("They are kept, so that counts match the file, but they add no evidence. List each pair once."),
        details={"repeated": repeated, "mirrored": mirrored},
    )


def unchecked_ids(no_subjects: bool) -> Finding:
    message = Text(
        "Across shards that do not fit in memory, repeated trials are not looked for and subjects are not inferred."
    )
    return Finding(
        "inferred-subjects" if no_subjects else "unchecked-ids",
        "warning" if no_subjects else "note",
        message,
        Text("Give --subject-pattern if subjects are missing, or raise --block-size."),
    )


def contradicted_labels(trials: Trials) -> Iterator[Finding]:
    subjects = trials.subjects
    if subjects is None or subjects.second is None or trials.roles.label is None:
        return
    same = subjects.first == subjects.second
    wrong = np.flatnonzero(trials.kinds == np.where(same, np.int8(IMPOSTOR), np.int8(GENUINE)))
    if len(wrong):
        rows = trials.table.row_numbers(wrong[:1000])
        yield Finding(
            "suspect-labels",
            "warning",
            Text(
                "The label disagrees with who is in the trial on {n:row|rows}, first on row {row}.",
                n=len(wrong),
                row=rows[0],
            ),
            Text("The labels were used. Check them, the ids, and --positive."),
            trials.roles.label,
            {"trials": len(wrong), "rows": rows},
        )


def similar_ids(trials: Trials) -> Iterator[Finding]:
    names = trials.subjects.names if trials.subjects else None
    if names is not None and (twins := len(names) - names.str.to_lowercase().n_unique()):
        message = Text("{n:n} subject ids differ from another only in letter case, and count as other people.", n=twins)
        yield Finding(
            "similar-ids",
            "warning",
            message,
            Text("If they are the same people, spell each one way."),
            details={"ids": twins},
        )


def guessed_encodings(sources: Iterable[Source]) -> Iterator[Finding]:
    for source in sources:
        if source.guess is not None:
            encoding = source.guess.encoding
            message = Text("{file} is not UTF-8, and was read as {encoding}.", file=source.name, encoding=encoding)
            advice = Text("That is a guess. If some text looks garbled, give --encoding.")
            yield Finding("guessed-encoding", "note", message, advice, details={"encoding": encoding})


def unlisted_vectors(left_out: Mapping[str, int]) -> Iterator[Finding]:
    if count := left_out.get("unlisted"):
        message = Text("Left out {n:vector|vectors} that the sample table does not list.", n=count)
        yield Finding(
            "unlisted-vectors", "note", message, Text("To use them, add their rows."), None, {"vectors": count}
        )


def other_subsets(left_out: Mapping[str, int]) -> Iterator[Finding]:
    if rows := left_out.get("other_subsets"):
        message = Text("Used the subset 'eval', as the official figures do, and left out {n:row|rows}.", n=rows)
        yield Finding("official-subset", "note", message, Text("For another, give --where subset=NAME."), "subset")


def row_findings(trials: Trials, *, frames: bool) -> Iterator[Finding]:
    kept = [0, 0]
    if trials.has_unscored:
        kept = [trials.total(trials.unscored() & (trials.kinds == kind)) for kind in (GENUINE, IMPOSTOR)]
    yield from missing_scores(trials.left_out, *kept)
    yield from self_comparisons(trials.left_out)
    yield from other_subsets(trials.left_out)
    yield from unlisted_vectors(trials.left_out)
    yield from contradicted_labels(trials)
    yield from similar_ids(trials)
    if not frames:
        yield from duplicate_trials(trials)
