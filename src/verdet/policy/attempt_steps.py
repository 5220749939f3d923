"""The steps that make one decision of an attempt's frames."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import Meta, structs

from verdet.curve import Rule
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import flag, refuse
from verdet.policy.fitting import Fitting
from verdet.policy.inputs import Inputs
from verdet.policy.step import Score, Step

Count = Annotated[int, Meta(ge=1, le=2**31)]


class AttemptRule(Step, frozen=True):
    """Accept when ``min_matches`` of some ``window`` successive frames match, within ``max_frames``.

    It leaves each frame's score as it is. ``Attempts`` and ``Stream`` count the matches.
    """

    keyword: ClassVar[str] = "attempt"
    changes_scores: ClassVar[bool] = False

    attempt: str
    frame: str
    min_matches: Count
    window: Count
    max_frames: Count | None
    gaps: Literal["skip", "break"]

    @classmethod
    def is_asked_for(cls, options: Options) -> bool:
        return options.attempt is not None and options.pool is None

    @classmethod
    def check(cls, options: Options) -> None:
        given = set() if options.pool else options.given().keys() & cls.__struct_fields__
        if given and not given >= {"attempt", "frame", "min_matches"}:
            raise InputError(
                Text("Deciding per attempt needs --attempt, --frame and --min-matches; or --attempt and --pool.")
            )
        for keyword in sorted(given & {"window", "max_frames"}, reverse=True):
            if (most := max(options.min_matches)) > (frames := getattr(options, keyword)):
                raise InputError(
                    Text(
                        "No attempt can pass: --min-matches {k} is above {option} {given}.",
                        k=most,
                        option=flag(keyword),
                        given=frames,
                    )
                )

    @classmethod
    def fit(cls, fitting: Fitting, whole: Any) -> Self:
        dev, options = fitting.dev, fitting.dev.options
        matches = min(options.min_matches)
        window, gaps = options.window or matches, options.gaps
        return cls(dev.column("attempt"), dev.column("frame"), matches, window, options.max_frames, gaps or "skip")

    def apply(self, scores: list[Any], rules: list[Rule], inputs: Inputs) -> list[Any]:
        return scores

    def describe(self, scores: list[Score], rules: list[Rule]) -> list[Text]:
        return []  # Attempts have a part of the output to themselves.

    def settings(self) -> dict[str, Any]:
        return structs.asdict(self)

    def is_sound(self, scores: int) -> bool:
        return self.min_matches <= min(self.window, self.max_frames or self.window)


class Pool(Step, frozen=True):
    """An attempt's score is the mean, the median or the best of its scored frames, within ``max_frames``."""

    keyword: ClassVar[str] = "pool"
    changes_scores: ClassVar[bool] = False

    attempt: str
    method: Literal["mean", "median", "max"]
    frame: str | None
    max_frames: Count | None

    @classmethod
    def check(cls, options: Options) -> None:
        if options.pool is None:
            return
        for keyword, needed in (("pool", "attempt"), ("max_frames", "frame")):
            if getattr(options, keyword) is not None and getattr(options, needed) is None:
                raise InputError(
                    Text("{option} does nothing without {other}.", option=flag(keyword), other=flag(needed))
                )
        counting = options.given().keys() & {"min_matches", "window", "gaps"}
        refuse(sorted(counting), Text("--pool makes one score of the frames, and counts no matches."))
        if options.fuse in ("and", "or") and options.pool != "max":
            raise InputError(Text("--fuse and, and --fuse or, settle each frame, so only --pool max goes with them."))

    @classmethod
    def fit(cls, fitting: Fitting, whole: Any) -> Self:
        dev, options = fitting.dev, fitting.dev.options
        frame = None if options.frame is None else dev.column("frame")
        return cls(dev.column("attempt"), options.pool, frame, options.max_frames)

    def apply(self, scores: list[Any], rules: list[Rule], inputs: Inputs) -> list[Any]:
        return scores

    def describe(self, scores: list[Score], rules: list[Rule]) -> list[Text]:
        best = Text("lowest") if rules[0].distance else Text("highest")
        kind = {"mean": Text("mean"), "median": Text("median"), "max": best}[self.method]
        pooled = Text("pooled to the {kind} of each {column:q}", kind=kind, column=self.attempt)
        return [pooled, *([Text("within the first {m:n}", m=self.max_frames)] if self.max_frames else [])]

    def settings(self) -> dict[str, Any]:
        return {"attempt": self.attempt, "pool": self.method, "frame": self.frame, "max_frames": self.max_frames}

    def is_sound(self, scores: int) -> bool:
        return self.max_frames is None or self.frame is not None
