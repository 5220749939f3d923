"""Wrong labels as causes of a bad figure."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from verdet.analysis.errors.suspects import Suspects
from verdet.findings.causes.examined import Cause, Chart, Examined
from verdet.io.table import ROW
from verdet.messages import Text
from verdet.trials import Trials

_LISTED = 1000


def _cause(examined: Examined, after: float | None, found: Text, details: dict[str, Any]) -> Cause:
    names = [Text("As labelled"), Text("Without them")]
    chart = Chart(names, [examined.error_name], [[examined.error, after]], Text("Error rate"))
    return Cause(
        "suspect-labels",
        None,
        max(examined.explained(after), 0),
        Text("{message} Without them, {figure} is {after:%}, not {before:%}.", message=found, **examined.change(after)),
        Text("verdet errors lists them. Mend only labels that are really wrong."),
        details=details | {"before": examined.error, "after": after, "chart": chart},
    )


def wrong_identities(examined: Examined, suspects: Suspects, after: float | None) -> Cause:
    found = Text(
        "Some labels look wrong: {parts:join}.", parts=wrong_labels(len(suspects.subjects), len(suspects.samples))
    )
    subjects = [name for pair in suspects.subjects for name in (pair.a, pair.b)] + [
        one.subject for one in suspects.samples
    ]
    details = {"same_subjects": suspects.subjects[:_LISTED], "suspect_samples": suspects.samples[:_LISTED]}
    return _cause(examined, after, found, details | {"subjects": list(dict.fromkeys(subjects))[:_LISTED]})


def wrong_labels(people: int, samples: int) -> list[Text]:
    parts = [Text("{n:pair|pairs} of ids for one person", n=people)] if people else []
    return parts + ([Text("{n:sample|samples} under the wrong subject", n=samples)] if samples else [])


def strays_left(strays: Trials, suspects: Suspects, examined: Examined) -> Iterator[Cause]:
    """Unless the causes that were repaired or removed account for most of them."""
    left = np.isin(examined.trials.table.frame[ROW].to_numpy(), strays.table.frame[ROW].to_numpy())
    if not len(strays) or examined.trials.amounts()[left & examined.wrong].sum() < strays.amounts().sum() / 2:
        return
    listed = suspects.trials
    found = Text(
        "{g:n} {genuine} and {i:n} {impostor} trials lie deep inside the other class.",
        g=listed["genuine"].sum(),
        i=(~listed["genuine"]).sum(),
    )
    review = [
        {"row": row, "score": examined.rule.turn(level), "label": "genuine" if genuine else "impostor"}
        for row, level, genuine in listed.drop_nulls("row").head(_LISTED).select("row", "level", "genuine").rows()
    ]
    yield _cause(
        examined, examined.error_without(left), found, {"rows": [one["row"] for one in review], "review": review}
    )
