"""Options that say how trials are decided and what is reported."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from verdet.messages import InputError, Text
from verdet.options.values import (
    Options,
    check_integer,
    parse_limit,
    parse_number,
    parse_pairs,
    parse_rate,
    parse_shares,
    split_commas,
)

MAX_REPLICATES = 100_000


def _complement(rate: float) -> float:
    # In decimal, so that a TPR of 0.9 is an FRR of exactly 0.1.
    return float(1 - Decimal(repr(rate)))


@dataclass(frozen=True, kw_only=True)
class Deciding(Options):
    distance: bool = False
    """Lower scores mean more alike."""
    distance_for: tuple[str, ...] = ()
    """Of several scores, one that is a distance."""
    ties: Literal["accept", "reject"] | None = None
    """accept|reject a score equal to the threshold (accept)."""
    quality: tuple[str, ...] = ()
    """Quality column; give two and the lower counts."""
    min_quality: float | None = None
    """Reject trials of lower quality."""
    normalize_by: str | None = None
    """Normalize scores for each value of this column."""
    fuse: Literal["logistic", "mean", "and", "or"] | None = None
    """logistic|mean|and|or: combine several scores."""
    calibrate: bool = False
    """Turn scores into log-likelihood ratios."""
    attempt: str | None = None
    """Column that groups frames into attempts."""
    frame: str | None = None
    """Column of frame numbers or timestamps."""
    min_matches: tuple[int, ...] = ()
    """Frames that must match; repeat to choose one."""
    window: int | None = None
    """...among this many successive frames."""
    max_frames: int | None = None
    """Only the first M frames of an attempt count."""
    gaps: Literal["skip", "break"] | None = None
    """skip|break: what an unusable frame does (skip)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.quality) != (self.min_quality is not None):
            raise InputError(Text("A quality gate needs both --quality and --min-quality."))
        if self.min_quality is not None:
            self._set("min_quality", parse_number(self.min_quality, "min_quality"))
        needed = (self.attempt, self.frame, self.min_matches or None)
        optional = (self.window, self.max_frames, self.gaps)
        if None in needed and any(value is not None for value in needed + optional):
            raise InputError(Text("Deciding per attempt needs --attempt, --frame and --min-matches."))
        self._set("min_matches", tuple(sorted({check_integer(k, "min_matches", 1) for k in self.min_matches})))
        for keyword in ("window", "max_frames"):
            if getattr(self, keyword) is not None:
                self._set(keyword, check_integer(getattr(self, keyword), keyword, 1))
                if self.min_matches[-1] > getattr(self, keyword):
                    raise InputError(
                        Text(
                            "No attempt can pass: --min-matches {k} is above --{option} {n}.",
                            k=self.min_matches[-1],
                            option=keyword.replace("_", "-"),
                            n=getattr(self, keyword),
                        )
                    )


@dataclass(frozen=True, kw_only=True)
class Recording(Options):
    """What every command takes."""

    seed: int = 0
    """Seed of everything random (0)."""
    note: tuple[str, ...] = ()
    """KEY=VALUE to record, such as model=v3."""
    lang: Literal["en", "zh"] | None = None
    """en|zh: the language of the output."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("seed", check_integer(self.seed, "seed", 0))
        parse_pairs(self.note, "note")

    @property
    def notes(self) -> dict[str, str]:
        return parse_pairs(self.note, "note")


@dataclass(frozen=True, kw_only=True)
class Stating(Recording):
    """What every command that states a rate takes."""

    confidence: str | float = 0.95
    """Confidence of every interval (0.95)."""
    terms: Literal["biometric", "detection"] | None = None
    """biometric|detection: FAR and FRR, or FPR and FNR."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("confidence", parse_rate(self.confidence, "confidence", ends=False))


@dataclass(frozen=True, kw_only=True)
class Estimating(Stating):
    """What every command that gives an interval takes."""

    interval: Literal["auto", "exact", "wilson", "poisson", "bootstrap"] = "auto"
    """auto|exact|wilson|poisson|bootstrap."""
    replicates: int = 1000
    """Bootstrap replicates (1000)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("replicates", check_integer(self.replicates, "replicates", 10, MAX_REPLICATES))


@dataclass(frozen=True, kw_only=True)
class Reporting(Estimating):
    by: tuple[str, ...] = ()
    """Also give every figure for each value of a column."""
    traffic: str | None = None
    """Shares of the scenarios, as day=0.7,night=0.3."""
    impostor_traffic: str | None = None
    """Their shares among impostors, where different."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for keyword in ("traffic", "impostor_traffic"):
            self.shares(keyword)

    def shares(self, keyword: str) -> dict[str, float] | None:
        given = getattr(self, keyword)
        return None if given is None else parse_shares(given, keyword)


@dataclass(frozen=True)
class Costs:
    """The prior of the class of interest, and what each kind of error costs."""

    prior: float
    cost_miss: float = 1.0
    cost_false_accept: float = 1.0

    @staticmethod
    def parse(value: object) -> "Costs":
        prior, *costs = split_commas(value)
        numbers = [parse_number(cost, "dcf") for cost in costs]
        if len(numbers) not in (0, 2) or any(cost <= 0 for cost in numbers):
            raise InputError(
                Text("--dcf takes PRIOR or PRIOR,COST_MISS,COST_FA with costs above 0; got {value:q}.", value=value)
            )
        return Costs(parse_rate(prior, "dcf", ends=False), *numbers)

    @property
    def weights(self) -> tuple[float, float]:
        """What FRR and FAR are multiplied by in the normalized cost."""
        miss, false_accept = self.cost_miss * self.prior, self.cost_false_accept * (1 - self.prior)
        return miss / min(miss, false_accept), false_accept / min(miss, false_accept)


@dataclass(frozen=True, kw_only=True)
class Targets(Options):
    far: tuple[str, ...] = ()
    """Report the point at this FAR, such as 0.1%."""
    frr: tuple[str, ...] = ()
    """Report the point at this FRR."""
    threshold: tuple[float, ...] = ()
    """Report the point at this threshold."""
    fpr: tuple[str, ...] = ()
    """As --far, in detection terms."""
    tpr: tuple[str, ...] = ()
    """Report the point at this TPR."""
    eer_method: Literal["interpolated", "nearest", "fvc", "hull"] = "interpolated"
    """interpolated|nearest|fvc|hull."""
    dcf: tuple[str, ...] = ()
    """Detection cost at PRIOR[,COST_MISS,COST_FA]."""
    prevalence: str | float | None = None
    """Real share of positives, for precision."""
    cllr: bool = False
    """Cllr of scores that are log-likelihood ratios."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("threshold", tuple(parse_number(value, "threshold") for value in self.threshold))
        if self.prevalence is not None:
            self._set("prevalence", parse_rate(self.prevalence, "prevalence", ends=False))
        _ = self.wanted, self.costs  # Refuse a bad value before any file is read.

    @property
    def wanted(self) -> list[tuple[str, float]]:
        """The points asked for, as ("far" | "frr" | "threshold", value)."""
        return [
            *(("far", parse_rate(rate, name)) for name in ("far", "fpr") for rate in getattr(self, name)),
            *(("frr", parse_rate(rate, "frr")) for rate in self.frr),
            *(("frr", _complement(parse_rate(rate, "tpr"))) for rate in self.tpr),
            *(("threshold", value) for value in self.threshold),
        ]

    @property
    def costs(self) -> list[Costs]:
        return [Costs.parse(value) for value in self.dcf]


@dataclass(frozen=True, kw_only=True)
class RateLimits(Options):
    max_far: str | float | None = None
    """Highest FAR allowed, such as 0.1%."""
    max_frr: str | float | None = None
    """Highest FRR allowed, such as 5%."""
    max_fpr: str | float | None = None
    """As --max-far, in detection terms."""
    min_tpr: str | float | None = None
    """Lowest TPR allowed."""

    def __post_init__(self) -> None:
        for keyword, value in self.given().items():
            (parse_rate if keyword == "min_tpr" else parse_limit)(value, keyword)
        for one, other in (("max_far", "max_fpr"), ("max_frr", "min_tpr")):
            if {one, other} <= self.given().keys():
                names = {"one": one.replace("_", "-"), "other": other.replace("_", "-")}
                raise InputError(Text("--{one} and --{other} set the same limit. Give one of them.", **names))

    @property
    def rates(self) -> dict[str, float]:
        """The limits that were given, under "far", "frr" and "attack"."""
        names = {"max_far": "far", "max_fpr": "far", "max_frr": "frr", "min_tpr": "frr", "max_attack_rate": "attack"}
        rates = {keyword: parse_rate(value, keyword) for keyword, value in self.given().items()}
        return {
            name: _complement(rates[keyword]) if keyword == "min_tpr" else rates[keyword]
            for keyword, name in names.items()
            if keyword in rates
        }


@dataclass(frozen=True, kw_only=True)
class Limits(RateLimits):
    max_attack_rate: str | float | None = None
    """Highest share accepted of any type of attack."""


@dataclass(frozen=True, kw_only=True)
class Choosing(Options):
    threshold_by: tuple[str, ...] = ()
    """A threshold for each value of this column."""
    budget: Literal["each", "shared"] = "each"
    """each|shared: the FAR limit per scenario, or overall."""
    basis: Literal["bounds", "observed"] = "bounds"
    """bounds|observed: what must meet the limits."""
    pick: Literal["margin", "lenient", "strict", "eer", "cost"] = "margin"
    """margin|lenient|strict|eer|cost."""
    dcf: str | None = None
    """PRIOR[,COST_MISS,COST_FA] for --pick cost."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.pick == "cost") != (self.costs is not None):
            raise InputError(Text("--pick cost and --dcf go together."))

    @property
    def costs(self) -> Costs | None:
        return None if self.dcf is None else Costs.parse(self.dcf)
