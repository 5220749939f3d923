"""What every result has: findings, curves, the record of its run, and ways to be shown."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, get_args

import msgspec
import polars as pl

from verdet.curve import Curve
from verdet.keywords.kinds import FilePath, Language
from verdet.messages import Finding, InputError, Text, Wording
from verdet.options.values import check_choice
from verdet.results.curves import ThinnedCurve
from verdet.results.records import Run
from verdet.uncertainty import Estimator, Point

SCHEMA_VERSION = 1
_LONG_LIST_OF_NUMBERS = re.compile(r"\[\n(?:[ ]+(?:[-\d.e+]+|null),?\n){8,}[ ]*\]")


@dataclass(frozen=True)
class Bulk:
    """What is too large for the JSON. It is pickled with its result."""

    estimators: list[Estimator] = field(default_factory=list)
    """One for each of the result's ``curves``."""
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # Nothing changes it.


class Result:
    """What a study found. Its attributes mirror its JSON.

    It is a value: it can be compared, copied and pickled, and ``load_result`` opens its JSON.

    Attributes
    ----------
    findings : list of Finding
        What looks wrong, warnings first.
    curves : list
        Each curve as a few hundred exact points.
    run : Run
        How to repeat it.

    Examples
    --------
    >>> import pickle, verdet
    >>> result = verdet.counts(fp=0, tn=50)
    >>> pickle.loads(pickle.dumps(result)) == result
    True
    """

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def findings(self) -> list[Finding]: ...
        @property
        def run(self) -> Run: ...
        @property
        def curves(self) -> list[ThinnedCurve]: ...
        @property
        def bulk(self) -> Bulk | None: ...

    @property
    def exit_status(self) -> int:
        """That of the command."""
        return 0

    @property
    def main_point(self) -> Point | None:
        """The point that the result is about."""
        return None

    @property
    def curve(self) -> Curve:
        """The exact curve behind the main figures. For trials in blocks, a question may cost another pass."""
        return self.estimators()[0].evidence.exact_curve

    def estimators(self) -> list[Estimator]:
        if not self.curves:
            raise InputError(Text("This result has no curve."))
        return self.require_bulk().estimators

    def require_bulk(self) -> Bulk:
        if self.bulk is None:
            raise InputError(Text("A result that is opened from JSON has its figures, but not its trials."))
        return self.bulk

    @property
    def speaks_of_precision(self) -> bool:
        """Whether precision, F1, AP and KS are shown. They are always worked out."""
        return self.run.terms != "biometric" or self.run.prevalence is not None

    @property
    def input_names(self) -> list[str]:
        return [source.name for source in self.run.inputs]

    def wording(self, lang: Language | None = None) -> Wording:
        check_choice(lang or "en", "lang", get_args(Language))
        return Wording(lang or self.run.lang, self.run.terms, digits=self.run.digits)

    def _encoded(self, lang: Language | None) -> bytes:
        wording = self.wording(lang)

        def plain(value: Any) -> Any:
            return wording(value) if isinstance(value, Text) else value.item()

        return msgspec.json.encode(msgspec.structs.replace(self, bulk=None), enc_hook=plain)  # type: ignore[type-var]

    def to_dict(self, lang: Language | None = None) -> dict[str, Any]:
        """The JSON document, as plain Python values.

        Parameters
        ----------
        lang : {'en', 'zh'}, optional
            The language of its findings; else that of the study.

        Returns
        -------
        dict

        Examples
        --------
        >>> import verdet
        >>> verdet.counts(fp=1, tn=99).to_dict()["point"]["far"]["value"]
        0.01
        """
        return msgspec.json.decode(self._encoded(lang))

    def to_json(self, lang: Language | None = None) -> str:
        """The document that ``--json`` prints, and that ``load_result`` opens.

        Parameters
        ----------
        lang : {'en', 'zh'}, optional
            The language of its findings; else that of the study.

        Returns
        -------
        str

        Examples
        --------
        >>> import verdet
        >>> '"impostor_trials": 2995' in verdet.plan(max_far=0.001).to_json()
        True
        """
        indented = msgspec.json.format(self._encoded(lang), indent=2).decode()
        # No string holds a raw line break, so this meets only the curves' lists, and puts each on one line.
        return _LONG_LIST_OF_NUMBERS.sub(lambda found: "".join(found[0].split()), indented)

    def to_frame(self, name: str | None = None) -> pl.DataFrame:
        """One of the result's lists, as a flat table.

        Parameters
        ----------
        name : str, optional
            Such as ``"points"`` or ``"groups"``; else the main one.

        Returns
        -------
        polars.DataFrame

        Examples
        --------
        >>> import verdet
        >>> verdet.plan(max_far=0.001).to_frame()["trials"].to_list()
        [2995]
        """
        from verdet.present.frames import result_frame

        return result_frame(self, name)

    def export(self, path: FilePath, lang: Language | None = None) -> None:
        """Write the result's tables, as ``--export`` does.

        Parameters
        ----------
        path : str or path
            Its suffix picks the format: ``.md``, ``.tex``, ``.csv`` or ``.xlsx``.
        lang : {'en', 'zh'}, optional

        Examples
        --------
        >>> import pathlib, tempfile, verdet
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     verdet.plan(max_far=0.001).export(f"{folder}/plan.md")
        ...     "| 2,995 |" in pathlib.Path(folder, "plan.md").read_text()
        True
        """
        from verdet.present.exports import export

        export(self, path, lang)

    def bands(self, points: int = 200) -> pl.DataFrame:
        """Exact ROC and DET points with their pointwise confidence bounds.

        Parameters
        ----------
        points : int
            About how many. A result from JSON gives those that it has, with no bounds.

        Returns
        -------
        polars.DataFrame
            ``threshold``, the counts, the rates, and ``far_low``, ``far_high``, ``frr_low`` and ``frr_high``.

        Examples
        --------
        >>> import verdet
        >>> verdet.evaluate({"score": [1, 2], "label": [0, 1]}).bands()["far"].to_list()
        [1.0, 0.0, 0.0]
        """
        from verdet.present.frames import band_frame

        return band_frame(self, points)

    def __repr__(self) -> str:
        from verdet.present.terminal import plain_text

        return plain_text(self)

    def _repr_html_(self) -> str:
        from verdet.present.html import result_fragment

        return result_fragment(self)

    def _timeless(self) -> dict[str, Any]:
        document = self.to_dict()
        del document["run"]["time"]
        if "policy" in document["run"]:
            del document["run"]["policy"]["origin"]["time"]
        return document

    def __eq__(self, other: object) -> bool:
        """The same JSON, whenever it was made."""
        return isinstance(other, Result) and self._timeless() == other._timeless()

    def __ne__(self, other: object) -> bool:
        return not self == other


class PlainResult(Result, msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The fields of a result. ``Evaluation`` repeats them, since a struct can take fields from one base alone."""

    schema_version: int
    findings: list[Finding]
    run: Run
    curves: list[ThinnedCurve] = []
    bulk: Bulk | None = None
