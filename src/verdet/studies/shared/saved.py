"""Opening a result's JSON."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import msgspec

from verdet.io.sources import as_utf8, cannot_read, load_bytes
from verdet.keywords.kinds import FilePath
from verdet.messages import InputError, Text
from verdet.results.result import SCHEMA_VERSION, Result
from verdet.results.table import Table
from verdet.studies.check import Check
from verdet.studies.compare import Comparison
from verdet.studies.counts import CountsResult
from verdet.studies.diagnose import Diagnosis
from verdet.studies.errors import Errors
from verdet.studies.evaluate import Evaluation
from verdet.studies.identify import Identification
from verdet.studies.monitor import Monitoring
from verdet.studies.pairs import Pairs
from verdet.studies.plan import Plan
from verdet.studies.split import Split
from verdet.studies.threshold import Choice

MAX_BYTES = 256 << 20
_RESULTS: dict[str, type[Result]] = {
    "evaluate": Evaluation,
    "threshold": Choice,
    "check": Check,
    "diagnose": Diagnosis,
    "compare": Comparison,
    "table": Table,
    "identify": Identification,
    "errors": Errors,
    "monitor": Monitoring,
    "counts": CountsResult,
    "plan": Plan,
    "split": Split,
    "pairs": Pairs,
}


class _Study(msgspec.Struct):
    study: str | None = None


class _Heading(msgspec.Struct):
    schema_version: int
    run: _Study


def _as_text(kind: type, value: Any) -> Text:
    if kind is not Text or not isinstance(value, str):
        raise msgspec.ValidationError(f"Expected `{kind.__name__}`, got `{type(value).__name__}`")
    return Text("{value}", value=value)


def _fault(result: Result) -> str | None:
    """What the types do not show, in a file that was edited by hand."""
    if not all(curve.is_sound for curve in result.curves):
        return "curves"
    if isinstance(result, Table) and any(row.curve not in (None, *range(len(result.curves))) for row in result.rows):
        return "rows"
    return None if result.run.policy is None else result.run.policy.fault()


def open_result(path: FilePath) -> Result | None:
    """``None`` for a JSON file of another kind, such as one of scores."""
    if Path(path).stat().st_size > MAX_BYTES:
        return None
    text, _ = as_utf8(load_bytes(path)[0], str(path), None)
    return load_result(path) if b'"schema_version"' in text or not text.strip() else None


def load_result(path: FilePath) -> Any:
    """Open what ``--json`` printed, or ``to_json`` gave. It is data only; nothing in it is run.

    The result has every figure, its policy, and enough of each curve to draw it. It has no trials, so it has no
    ``curve`` and no bands, and its findings stay in the language that they were saved in.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Result
        Of the class that the study gave, such as ``Evaluation``.

    Examples
    --------
    >>> import pathlib, tempfile, verdet
    >>> result = verdet.counts(fp=0, tn=50)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "result.json").write_text(result.to_json(), encoding="utf-8")
    ...     load_result(f"{folder}/result.json") == result
    True
    """
    try:
        with Path(path).open("rb") as file:
            stored = file.read(MAX_BYTES + 1)
    except (OSError, TypeError, ValueError) as error:
        raise cannot_read(path, error) from None
    if len(stored) > MAX_BYTES:
        raise InputError(Text("{file} is over {limit:n} MB, the limit for a result.", file=path, limit=MAX_BYTES >> 20))
    return of_json(as_utf8(stored, str(path), None)[0], path)


def of_json(text: bytes, path: FilePath) -> Result:
    fault: object
    try:
        heading = msgspec.json.decode(text, type=_Heading)
        if heading.schema_version > SCHEMA_VERSION or heading.run.study not in _RESULTS:
            raise InputError(Text("{file} is a result of another version of verdet. Run its command again.", file=path))
        result = msgspec.json.decode(text, type=_RESULTS[heading.run.study], dec_hook=_as_text)
        if (fault := _fault(result)) is None:
            return result
    except (msgspec.DecodeError, RecursionError) as error:
        fault = error
    raise InputError(
        Text("{file} is not a result, or is damaged ({cause}). Save it with --json.", file=path, cause=fault)
    )
