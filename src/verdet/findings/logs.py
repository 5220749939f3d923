"""Findings about a log that is watched."""

from collections.abc import Sequence

from verdet.messages import Finding, Text


def few_rows(periods: Sequence[str], least: int) -> Finding:
    message = Text(
        "{names:list}: under {least} rows with a score, which is too few to judge.", names=periods, least=least
    )
    return Finding("few-rows", "note", message, Text("Give a longer --period."), details={"periods": [*periods]})


def unknown_scenarios(rows: int, names: Sequence[str]) -> Finding:
    return Finding(
        "unknown-scenario",
        "warning",
        Text("The policy has no setting for {names:list}, so {n:row is|rows are} in no figure.", names=names, n=rows),
        Text("Choose it again from dev data that has them."),
        details={"rows": rows, "values": [*names]},
    )


def partly_labelled(share: float) -> Finding:
    return Finding(
        "partly-labelled",
        "note",
        Text("{share:~} of the rows have labels.", share=share),
        Text("The verdicts hold if those are like the rest. Labels that arrive first are often of one class."),
        details={"share": share},
    )


def more_failures(periods: Sequence[str], dev: float) -> Finding:
    return Finding(
        "missing-scores",
        "warning",
        Text("In {names:list}, far more rows have no score than the dev data's {dev:~}.", names=periods, dev=dev),
        Text("PSI is of the scored rows alone. Find out why the others failed."),
        details={"periods": [*periods]},
    )


def shifted_from_the_start() -> Finding:
    return Finding(
        "other-mix",
        "note",
        Text("Every period differs from the dev data, which may have had another mix of the classes."),
        Text("If so, give an early stretch of the log as --dev, or choose the policy with --prevalence."),
    )


def groups_without_dev(column: str) -> Finding:
    return Finding(
        "other-mix",
        "note",
        Text("Some groups of {column:q} are compared with all the dev data, and so get no status.", column=column),
        Text("Give --dev with that column, to compare each with its own past."),
        column,
    )
