from collections.abc import Iterator, Sequence

from verdet.analysis.errors.causes import wrong_labels
from verdet.analysis.errors.suspects import Rates
from verdet.messages import Text
from verdet.present.document import Answer, Block, Cell, Grid, Id, Line, SampleId
from verdet.present.views.shared import parts
from verdet.present.views.shared.cells import count, number, percent, rounded
from verdet.studies.errors import Errors, Trial

_MOST_SUSPECT_TRIALS = 20


def _kinds() -> dict[str, Text]:
    return {
        "same_subjects": Text("the second ids"),
        "suspect_samples": Text("the misfiled samples"),
        "suspect_trials": Text("the suspect trials"),
        "all": Text("all those wrong labels"),
        "goat": Text("the often rejected (goats)"),
        "lamb": Text("the often imitated (lambs)"),
        "wolf": Text("the often wrongly {accepted} (wolves)"),
    }


def _side(sample: str | None, subject: str | None) -> Cell:
    if sample is None:
        return Id(subject or "")
    return (
        SampleId(sample)
        if subject is None or (subject in sample and not subject.isdecimal())
        else (SampleId(sample), Id(subject))
    )


def _trial_grid(title: str, trials: Sequence[Trial]) -> Grid:
    columns: dict[str, list[Cell]] = {Text("Score"): [rounded(trial.score, ".6g") for trial in trials]}
    is_paired = any(trial.reference or trial.probe_subject for trial in trials)
    if is_paired:
        columns[Text("Reference")] = [_side(trial.reference, trial.reference_subject) for trial in trials]
        columns[Text("Probe")] = [_side(trial.probe, trial.probe_subject) for trial in trials]
    elif any(trial.probe or trial.reference_subject for trial in trials):
        columns[Text("Sample")] = [_side(trial.probe, trial.reference_subject) for trial in trials]
    if any(trial.label for trial in trials):
        columns[Text("Label")] = [
            Text("{genuine}") if trial.label == "genuine" else Text("{impostor}") for trial in trials
        ]
    if len({trial.file for trial in trials}) > 1:
        columns[Text("File")] = [trial.file or "" for trial in trials]
    if any(trial.row for trial in trials):
        columns[Text("Row")] = [rounded(trial.row, "d") for trial in trials]
    return Grid(title, list(columns), list(zip(*columns.values(), strict=True)))


def _answer(result: Errors) -> Answer:
    said = wrong_labels(len(result.same_subjects), len(result.suspect_samples))
    said += [Text("trials that lie deep inside the other class")] if result.suspect_trials else []
    if said:
        return Answer(Text("Some labels look wrong: {parts:join}.", parts=said), "unsure")
    if not result.checked_identities and not result.checked_trials:
        return Answer(Text("In blocks and without ids, the labels are not checked. The worst trials are below."))
    return Answer(Text("The scores show no label to be wrong. The worst trials are below."))


def _rates_row(name: str, rates: Rates, has_eer: bool) -> list[Cell]:
    row: list[Cell] = [name, count(rates.trials), number(rates.threshold), percent(rates.far), percent(rates.frr)]
    return [*row, percent(rates.eer)] if has_eer else row


def view(result: Errors) -> Iterator[Block]:
    yield parts.reading_line(result, result.rule)
    yield _answer(result)
    if not result.checked_identities:
        yield Line(
            Text(
                "To find duplicate people and misfiled samples takes both classes, with the ids of 8 subjects or more."
            ),
            True,
        )
    kinds, has_eer = _kinds(), result.rates.eer is not None
    at = Text("At {FAR} {rate:%}", rate=result.target["far"]) if "far" in result.target else None
    rows = [_rates_row(Text("As labelled"), result.rates, has_eer)]
    rows += [_rates_row(Text("Without {kind}", kind=kinds[kind]), own, has_eer) for kind, own in result.without.items()]
    header = ["", Text("Trials"), Text("Threshold"), Text("{FAR}"), Text("{FRR}"), *["EER"] * has_eer]
    yield Grid(at or (None if result.target or not has_eer else Text("At the EER")), header, rows, is_answer=True)
    if result.without:
        yield Line(
            Text("Look before you leave any out. Hard cases that are rightly labelled belong in the test."), True
        )
    yield Grid(
        Text("Likely one person"),
        [Text("Subject"), Text("And"), Text("Mean score"), Text("Trials")],
        [[Id(pair.a), Id(pair.b), rounded(pair.score, ".4g"), count(pair.trials)] for pair in result.same_subjects],
    )
    yield Grid(
        Text("Samples that fit another subject better"),
        [Text("Sample"), Text("Filed under"), Text("Mean score"), Text("Closer to"), Text("Mean score")],
        [
            [
                SampleId(one.sample),
                Id(one.subject),
                rounded(one.own_score, ".4g"),
                Id(one.closer_to),
                rounded(one.score, ".4g"),
            ]
            for one in result.suspect_samples
        ],
    )
    yield _trial_grid(Text("Trials that lie deep inside the other class"), result.suspect_trials[:_MOST_SUSPECT_TRIALS])
    does = {"goat": Text("often {rejected}"), "lamb": Text("often imitated"), "wolf": Text("often wrongly {accepted}")}
    yield Grid(
        Text("Subjects who stand out"),
        [Text("Subject"), "", Text("Errors"), Text("Trials"), Text("Times the others' rate")],
        [
            [Id(one.subject), does[one.kind], count(one.errors), count(one.trials), rounded(one.times, ".1f")]
            for one in result.subjects
        ],
    )
    yield _trial_grid(Text("The worst {impostor} trials that are {accepted}"), result.false_accepts)
    yield _trial_grid(Text("The worst {genuine} trials that are {rejected}"), result.false_rejects)
    if result.file is not None:
        yield Line(Text("Wrote {file}. Review it, and give it to --exclude.", file=result.file))
