"""One call of a study: its options, its inputs, its wording, and the record that it leaves."""

from __future__ import annotations

import os
import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import polars as pl
import scipy
from msgspec.structs import replace

from verdet.analysis.scored.base import ScoredTrials
from verdet.findings.rows import guessed_encodings
from verdet.io.files import EXPORT, TRIAL_LIST, check_writable
from verdet.io.sources import Source, keeping_pipes
from verdet.keywords.kinds import Language, Terms, declared
from verdet.limits import NeedsMemory
from verdet.messages import Finding, InputError, Suggestion, Text, Wording
from verdet.messages.calls import PythonCall, calling, current_call
from verdet.options import Options
from verdet.options.values import flag
from verdet.results.curves import POINTS, thinned
from verdet.results.records import Excluded, Input, Run
from verdet.results.result import SCHEMA_VERSION, Bulk, Result
from verdet.studies.shared.excluding import NOT_FOR_THE_WHOLE, Excluding
from verdet.studies.shared.saving import save_scores
from verdet.uncertainty import Point
from verdet.version import VERSION

Found = TypeVar("Found", bound=Result)
_DETECTION_OPTIONS = {
    "fpr",
    "tpr",
    "max_fpr",
    "max_fnr",
    "min_tpr",
    "lower_is_positive",
    "max_alarm_rate",
    "min_precision",
    "cost_fp",
}
_CROWD, _POINTS_IN_A_CROWD = 12, 60


class Drawn(NamedTuple):
    """A curve for a result to hold. The first of ``marks`` is the threshold that the study is about."""

    name: str | None
    scored: ScoredTrials
    marks: Sequence[float] = ()
    is_group: bool = False


def marks_of(point: Point | None) -> list[float]:
    return [] if point is None or point.threshold is None else [point.threshold]


@cache
def _processor() -> str:
    with suppress(OSError), Path("/proc/cpuinfo").open() as file:
        return next(
            (line.partition(":")[2].strip() for line in file if line.startswith("model name")), platform.machine()
        )
    return platform.processor() or platform.machine()


def _encodable(text: str) -> str:
    """A file name that is not valid Unicode would break the JSON."""
    return text.encode(errors="backslashreplace").decode()


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Each once, and warnings before notes."""
    distinct = {(finding.code, str(finding.message)): finding for finding in findings}
    return sorted(distinct.values(), key=lambda finding: finding.severity == "note")


class Call:
    options: Options
    need: NeedsMemory | None = None
    """Why the trials must be read into memory, once a first try has shown it."""
    excluding: Excluding | None = None
    excluded: Excluded | None = None
    """What was left out of a result that is used again."""

    def __init__(self, function: str, group: Any, keywords: Mapping[str, Any], *inputs: Any, **own: Any) -> None:
        """``keywords`` are the options of the typed dictionary ``group``; ``own`` the function's other arguments."""
        self.study, self._group, self._keywords = function.removeprefix("choose_"), group, keywords
        self.given = {
            key: value for key, value in {**own, **keywords}.items() if value is not None and value is not False
        }
        """As the user wrote them."""
        self._function, self._inputs, self._own = function, inputs, own
        self.has_input = any(given is not None for given in inputs)
        # A report shows the call, and must name nobody.
        unnamed = {"exclude": {"ids": ()}} if isinstance(self.given.get("exclude"), list | tuple | set) else {}
        self._typed = current_call.get() or PythonCall(function, inputs, self.given | unnamed, declared(group))

    def run(self, study: Callable[[Call], Found]) -> Found:
        """Check the options, and do the study in the call's language."""
        lang: Language = "zh" if self.given.get("lang", Wording.current().lang) == "zh" else "en"
        with ExitStack() as self._wordings, keeping_pipes(), calling(self._typed):
            self._wordings.enter_context(Wording(lang).applied())
            if (listed := self.given.get("exclude")) is not None and "exclude" in declared(self._group):
                keywords = {key: value for key, value in self._keywords.items() if key not in NOT_FOR_THE_WHOLE}
                whole = Call(self._function, self._group, keywords, *self._inputs, **self._own)
                self.excluding = Excluding(listed, lambda: whole.run(study))
            result = self._in_memory_if_need_be(study)
            if self.options.export is not None:
                result.export(self.options.export)
            return result

    def _in_memory_if_need_be(self, study: Callable[[Call], Found]) -> Found:
        try:
            return self._attempt(study)
        except NeedsMemory as need:
            self.need = need.with_traceback(None)  # The traceback would keep the first try's trials alive.
        return self._attempt(study)

    def _attempt(self, study: Callable[[Call], Found]) -> Found:
        self.options = options = Options.parse(self._group, self._keywords)
        # compare bootstraps whatever the interval. A loop over the intervals may give each the same replicates.
        if "replicates" in options.given() and "interval" not in self.given and self.study != "compare":
            raise InputError(
                Text(
                    "{option} does nothing without {other}.",
                    option=flag("replicates"),
                    other=Text("--interval bootstrap"),
                )
            )
        for path, suffixes in ((options.export, EXPORT), (options.save_scores, TRIAL_LIST)):
            if path is not None:
                check_writable(path, suffixes)
        self._wordings.enter_context(Wording.current()._replace(digits=options.digits).applied())
        self.sources: list[Source] = []
        if self.excluding is not None:
            self.excluding.trials.clear()
        self.columns: dict[str, Any] = {}
        self._has_terms = False
        if options.terms is not None or _DETECTION_OPTIONS & self.given.keys():
            self.settle_terms(options.terms or "detection")
        if options.terms == "inspection":
            self.refuse_unclear_limits()
        return study(self)

    def refuse_unclear_limits(self) -> None:
        """Where the positive class is the bad one, to "accept" may be to flag a trial or to let it through."""
        given = {keyword: self.given[keyword] for keyword in ("max_far", "max_frr") if keyword in self.given}
        if "per_hour" in self.options.limits:
            given.pop("max_far", None)  # Only false alarms come by the hour.
        meanings = {
            "max_fpr": Text("good ones that are wrongly flagged"),
            "max_fnr": Text("bad ones that get through"),
        }
        suggestions = []
        for keywords in permutations(meanings, len(given)) if given else ():
            limits = dict(zip(keywords, given.values(), strict=True))
            parts = [Text("at most {limit} of {kind}", limit=own, kind=meanings[key]) for key, own in limits.items()]
            suggestions.append(Suggestion(Text("For {parts:join}:", parts=parts), dict.fromkeys(given) | limits))
        if given:
            problem = Text(
                "The positive class is the bad one here, so {options:join} could mean either error. Say which, with "
                "--max-fpr or --max-fnr.",
                options=list(map(flag, given)),
            )
            raise InputError(problem, suggestions=suggestions)

    def settle_terms(self, terms: Terms) -> None:
        """Use these words, unless some were settled before: the user's come first, then a policy's, then the data's."""
        if not self._has_terms:
            self._has_terms = True
            self._wordings.enter_context(Wording.current()._replace(terms=terms).applied())

    def save_scores(self, scored: ScoredTrials) -> None:
        """If that is asked for."""
        if self.options.save_scores is not None:
            save_scores(scored, self.options.save_scores, [source.name for source in self.sources])

    def record(self) -> Run:
        options, wording = self.options, Wording.current()
        listed = self.excluding.exclusion.sources if self.excluding else ()
        return Run(
            study=self.study,
            version=VERSION,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            command=_encodable(self._typed.written({})),
            seed=options.seed,
            confidence=options.confidence,
            notes={_encodable(key): _encodable(value) for key, value in options.note.items()},
            hardware={
                "role": "evaluating machine",
                "processor": _processor(),
                "cores": os.cpu_count(),
                "system": f"{platform.system()} {platform.machine()}",
            },
            libraries={
                "python": platform.python_version(),
                **{m.__name__: m.__version__ for m in (np, scipy, pl, msgspec)},
            },
            inputs=[Input(_encodable(source.name), source.sha256) for source in (*self.sources, *listed)],
            columns=self.columns,
            lang=wording.lang,
            terms=wording.terms,
            interval=options.interval,
            prevalence=options.prevalence,
            digits=options.digits,
            excluded=self.excluding.record() if self.excluding else self.excluded,
        )

    def common(
        self, findings: Iterable[Finding], drawn: Sequence[Drawn] = (), tables: dict[str, pl.DataFrame] | None = None
    ) -> dict[str, Any]:
        """The fields that every result has."""
        estimators, curves = [], []
        for name, scored, marks, is_group in drawn:
            if (estimator := scored.drawable()) is not None:
                points = _POINTS_IN_A_CROWD if is_group and len(drawn) > _CROWD else POINTS
                estimators.append(estimator)
                curves.append(
                    thinned(
                        estimator.evidence,
                        name,
                        # Attacks may stand in for the impostors.
                        replace(scored.counts(), impostor=estimator.total("far")),
                        marks,
                        points=points,
                        is_group=is_group,
                        method=estimator.bounds.method,
                    )
                )
        return {
            "schema_version": SCHEMA_VERSION,
            "findings": in_order([*findings, *guessed_encodings(self.sources)]),
            "run": self.record(),
            "curves": curves,
            "bulk": Bulk(estimators, tables or {}),
        }
