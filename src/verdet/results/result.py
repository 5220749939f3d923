"""What every result has: findings, the record of its run, and ways to be shown."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec

from verdet.messages import Finding, InputError, Text, Wording

if TYPE_CHECKING:
    import polars as pl

    from verdet.curve import Curve
    from verdet.uncertainty import Estimator

SCHEMA_VERSION = 1


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """Part of a result. A field with a default appears in the JSON only where it applies."""


class ByClass(Record, frozen=True):
    genuine: float | None
    impostor: float | None


class Input(Record, frozen=True):
    name: str
    sha256: str


class Run(Record, frozen=True):
    """Everything needed to repeat a run."""

    version: str
    time: str
    command: str
    seed: int
    confidence: float
    notes: dict[str, str]
    hardware: dict[str, Any]
    """Of the machine that evaluated the scores, which need not be the one that made them."""
    libraries: dict[str, str]
    inputs: list[Input]
    columns: dict[str, Any]
    interval: str = "auto"
    """The method that the user named."""


@dataclass
class Context:
    """What a result is drawn from. It is not part of the JSON."""

    wording: Wording = field(default_factory=Wording)
    curves: dict[str, Estimator] = field(default_factory=dict)
    thresholds: dict[str, float] = field(default_factory=dict)
    """The threshold to mark on each curve."""
    groups: dict[str, Estimator] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    prevalence: float | None = None


class Result(msgspec.Struct, frozen=True, kw_only=True, dict=True, omit_defaults=True):
    """Attributes mirror the JSON."""

    schema_version: int
    findings: list[Finding]
    run: Run

    @property
    def context(self) -> Context:
        return vars(self).setdefault("_context", Context())

    @property
    def exit_status(self) -> int:
        return 0

    @property
    def curve(self) -> Curve:
        """The exact curve behind the main figures. For trials in blocks, a question may cost another pass."""
        return self._main().evidence.exact_curve

    def _main(self) -> Estimator:
        if not self.context.curves:
            raise InputError(Text("This result has no curve."))
        return next(iter(self.context.curves.values()))

    def wording(self, lang: str | None = None) -> Wording:
        return self.context.wording._replace(lang=lang or self.context.wording.lang)

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        """The JSON document, as plain Python values."""
        return msgspec.json.decode(self.to_json(lang))

    def to_json(self, lang: str | None = None) -> str:
        wording = self.wording(lang)

        def plain(value: Any) -> Any:
            return wording(value) if isinstance(value, Text) else value.item()

        return msgspec.json.format(msgspec.json.encode(self, enc_hook=plain), indent=2).decode()

    def to_frame(self, name: str | None = None) -> pl.DataFrame:
        """One of the result's lists, such as ``"points"`` or ``"groups"``, as a flat Polars frame."""
        from verdet.present.frames import result_frame

        return result_frame(self, name)

    def bands(self, points: int = 200) -> pl.DataFrame:
        """Exact ROC and DET points with their pointwise confidence bounds, thinned to about ``points``."""
        from verdet.present.frames import band_frame

        return band_frame(self._main(), points)

    def __repr__(self) -> str:
        from verdet.present.terminal import plain_text

        return plain_text(self)

    def _repr_html_(self) -> str:
        from verdet.present.html import result_fragment

        return result_fragment(self)
