"""One call of a study: its options, its inputs, its wording, and the record that it leaves."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
import scipy

from verdet.messages import Finding, Wording
from verdet.options import Reporting, build
from verdet.options.values import OptionGroup
from verdet.progress import command_line
from verdet.results.result import SCHEMA_VERSION, Context, Input, Result, Run
from verdet.version import VERSION

if TYPE_CHECKING:
    from verdet.io.sources import Source

_DETECTION_OPTIONS = {"fpr", "tpr", "max_fpr", "min_tpr"}


def _processor() -> str:
    with suppress(OSError), Path("/proc/cpuinfo").open() as file:
        return next(
            (line.partition(":")[2].strip() for line in file if line.startswith("model name")), platform.machine()
        )
    return platform.processor() or platform.machine()


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple) and len(value) <= 20:
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    simple = isinstance(value, str | int | float | None) or (
        isinstance(value, dict) and all(isinstance(v, str | float) for v in value.values())
    )
    return repr(value) if simple else f"<{type(value).__name__}>"


def _encodable(text: str) -> str:
    """A file name that is not valid Unicode would break the JSON."""
    return text.encode(errors="backslashreplace").decode()


class Call(ExitStack):
    """``with Call(...)`` words every text in the call's language and, once known, its terms."""

    def __init__(self, name: str, keywords: dict[str, Any], *sources: Any, **own: Any) -> None:
        super().__init__()
        given = {key: value for key, value in (own | keywords).items() if value is not None and value is not False}
        arguments = [_shown(source) for source in sources if source is not None] + [
            f"{k}={_shown(v)}" for k, v in given.items()
        ]
        self.command = command_line.get() or f"verdet.{name}({', '.join(arguments)})"
        self.given, self.keywords = given, dict(keywords)
        self.reporting = self.take(Reporting)
        asked = any(
            given.get(option, ()) is not None and np.size(given.get(option, ())) for option in _DETECTION_OPTIONS
        )
        self._terms: str | None = self.reporting.terms or ("detection" if asked else None)
        self.draws_subjects = name == "compare" or self.reporting.interval == "bootstrap"
        self.sources: list[Source] = []
        self.columns: dict[str, Any] = {}

    def __enter__(self) -> Self:
        self.enter_context(Wording(self.reporting.lang or Wording.current().lang, self._terms or "biometric").applied())
        return self

    def take(self, group: type[OptionGroup]) -> OptionGroup:
        return build(group, self.keywords)

    def suggest_terms(self, terms: str) -> None:
        """Use the data's own words, unless the user chose."""
        if terms == "detection":
            self.settle_terms(terms)

    def settle_terms(self, terms: str) -> None:
        """Use these words whatever the data's are, unless the user chose."""
        if self._terms is None:
            self._terms = terms
            self.enter_context(Wording.current()._replace(terms=terms).applied())

    def run(self) -> Run:
        import polars

        hardware = {
            "role": "evaluating machine",
            "processor": _processor(),
            "cores": os.cpu_count(),
            "system": f"{platform.system()} {platform.machine()}",
        }
        return Run(
            VERSION,
            datetime.now(UTC).isoformat(timespec="seconds"),
            _encodable(self.command),
            self.reporting.seed,
            float(self.reporting.confidence),
            {_encodable(key): _encodable(value) for key, value in self.reporting.notes.items()},
            hardware,
            {"python": platform.python_version(), **{m.__name__: m.__version__ for m in (np, scipy, polars, msgspec)}},
            [Input(_encodable(source.name), source.sha256) for source in self.sources],
            self.columns,
            self.reporting.interval,
        )

    def common(self, findings: Iterable[Finding]) -> dict[str, Any]:
        """The fields that every result has. Warnings come before notes."""
        distinct = {(finding.code, str(finding.message)): finding for finding in findings}
        ordered = sorted(distinct.values(), key=lambda finding: finding.severity == "note")
        return {"schema_version": SCHEMA_VERSION, "findings": ordered, "run": self.run()}

    def attach(self, result: Result, **context: Any) -> None:
        files = [source.name for source in self.sources if source.is_file]
        vars(result)["_context"] = Context(Wording.current(), files=files, **context)
