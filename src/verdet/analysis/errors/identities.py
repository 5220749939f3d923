"""Samples that are filed under the wrong subject, and people who have two ids.

Both show as a group of impostor trials that score as genuine ones do. A group must pass two tests: one that holds for
any shape of scores if trials are independent, and one that allows for trials of the same people being alike.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np
import polars as pl
from scipy.special import gammaincc, ndtr, stdtr

from verdet.arrays import Floats, Integers, Mask
from verdet.findings.causes.examined import FALSE_ALARMS
from verdet.results.records import Record
from verdet.trials.review.listing import Lister, Survey, named_cells

_FALSE_SHARE = 0.05
"""Once a check has named anything, about the share that it names by chance."""
_LEAST_SUBJECTS, _LEAST_TRIALS, _LEAST_GROUPS = 8, 200, 20
_MOST_CELLS, _MOST_ROWS, _LOWEST_SAMPLES, _CELLS_OF_EACH = 20_000, 400_000, 1000, 2
_LIKE_GENUINE = 0.6
_PANEL, _PRECISE, _SAME_PROFILE = 40, 0.03, 0.9
_SIDES = (("reference", "a", "b"), ("probe", "b", "a"))


class SuspectSample(Record, frozen=True):
    sample: str
    subject: str
    closer_to: str
    own_score: float
    """Its mean score against its own subject's other samples."""
    score: float
    """The same against those of the other subject."""


class SameSubject(Record, frozen=True):
    a: str
    b: str
    score: float
    """The mean of the trials between them."""
    trials: int


def discoveries(chances: Floats) -> Integers:
    """``chances`` are p-values times the number of tests. Simes's test, and then Benjamini and Hochberg's list."""
    order = chances.argsort(kind="stable")
    each = chances[order] / np.arange(1, len(order) + 1)
    return order[: (each <= _FALSE_SHARE).nonzero()[0][-1] + 1] if (each <= FALSE_ALARMS).any() else order[:0]


class _Scale:
    """Normal scores among the impostors, carried on in a straight line past those that the sample shows well."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.usual = survey, np.sort(survey.usual["level"].drop_nulls().to_numpy())
        self.worst, finite = survey.worst["level"].to_numpy()[::-1], self.usual[np.isfinite(self.usual)]
        reach = 2 + 0.5 * (len(finite) > 5000) + 0.5 * (len(finite) > 100_000)
        scores = np.arange(-2, reach + 0.1, 0.5)
        self.knots, first = np.unique(np.quantile(finite, ndtr(scores), method="lower"), return_index=True)
        self.scores, self.cap = scores[first], math.inf
        if len(self.knots) > 2:
            self.cap = float(np.quantile(self._normal(survey.genuine["level"].drop_nulls().to_numpy()), 0.75))

    def _normal(self, levels: Floats) -> Floats:
        slope = (self.scores[-1] - self.scores[-3]) / (self.knots[-1] - self.knots[-3])
        beyond = (levels.clip(self.knots[-1], 1e150) - self.knots[-1]) * slope
        return np.minimum(np.interp(levels, self.knots, self.scores) + beyond, self.cap)

    def measured(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With ``z``, and as ``surprise`` minus the log of the share of impostors that score as high."""
        frame = frame.drop_nulls("level")
        levels = frame["level"].to_numpy()
        in_usual, in_worst = (len(own) - own.searchsorted(levels) for own in (self.usual, self.worst))
        share = np.where(levels > self.worst[0], in_worst / self.survey.impostors, in_usual / len(self.usual))
        return frame.with_columns(z=self._normal(levels), surprise=-np.log(share.clip(1 / self.survey.impostors)))


def _sides(frame: pl.DataFrame) -> pl.DataFrame:
    """Each trial once for each of its sides."""
    return pl.concat(
        frame.select("level", "z", "surprise", "cell", sample=own, subject=a, other=b) for own, a, b in _SIDES
    )


def _by_sample(frame: pl.DataFrame) -> pl.DataFrame:
    return _sides(frame).drop_nulls("sample")


def _groups(frame: pl.DataFrame, keys: Sequence[str], *more: pl.Expr) -> pl.DataFrame:
    figures = pl.col("z", "level").mean(), pl.col("surprise").sum(), pl.col("z").var().alias("variance")
    return frame.group_by(keys).agg(*figures, *more, n=pl.len())


def _if_related(groups: pl.DataFrame, usual: pl.DataFrame) -> Floats:
    """Of scoring so high as impostors. A group gets no credit for scoring above its subjects' ``genuine`` level."""
    if len(usual) < _LEAST_GROUPS:
        return np.ones(len(groups))
    means, sizes = usual["z"].to_numpy(), usual["n"].to_numpy()
    within = float(np.nansum(usual["variance"].to_numpy() * (sizes - 1)) / max(np.sum(sizes - 1.0), 1))
    between = max(float(means.clip(max=3).var() - within * np.mean(1 / sizes)), 0.01)
    centre = float(np.median(means))
    standard = (means - centre) / np.sqrt(between + within / sizes)
    # The upper tail's own width, from as far out as a few wrong labels cannot reach.
    width = max(
        np.quantile(standard, ndtr(z)) / z for z, least in ((1, 0), (2, 500), (2.5, 20_000)) if len(usual) > least
    )
    n = groups["n"].to_numpy()
    excess = np.minimum(groups["z"].to_numpy(), 1.1 * groups["genuine"].to_numpy()) - centre
    return stdtr(len(usual) / 2, -excess / (max(width, 0.5) * np.sqrt(between + within / n)))


def _if_independent(groups: pl.DataFrame) -> Floats:
    """Fisher's combination of the trials' ranks among the impostors."""
    return gammaincc(groups["n"].to_numpy(), groups["surprise"].to_numpy())


def _past_the_tail(values: Floats, among: Floats) -> Floats:
    """How many of ``among`` would reach each value, if their tail went on falling exponentially."""
    top, rank = np.sort(among)[::-1], max(len(among) // 50, 10)
    if len(top) < 10 * rank or top[rank] == top[4 * rank]:
        return np.full(len(values), np.inf)
    scale, spacings = (top[rank] - top[4 * rank]) / math.log(4), 3 * rank
    return rank * (1 + (values - top[rank]).clip(0) / scale / spacings) ** -spacings


class Identities:
    def __init__(self, survey: Survey, lister: Lister, turn: float) -> None:
        """``turn`` makes a level a score."""
        self.survey, self.lister, self.turn, self.scale = survey, lister, turn, _Scale(survey)
        self.people = len(survey.tried)
        if len(self.scale.knots) < 3:
            self.cells = None
            return
        genuine = self.scale.measured(survey.genuine)
        self.own = _groups(_by_sample(genuine), ["sample", "subject"]).sort("z", "sample", "subject")
        self.levels = genuine.group_by(subject="a").agg(total=pl.col("z").sum(), count=pl.len())
        self.typical = float(genuine["z"].to_numpy().mean())
        self.usual = self.scale.measured(survey.usual)
        whole = len(survey.worst) == survey.impostors
        self.cells = self.scale.measured(survey.worst if whole else lister.of_cells(self._likely_cells()))

    @staticmethod
    def can_be_checked(survey: Survey) -> bool:
        """It takes subjects on both sides of the trials, and enough of them to show what is usual."""
        usual, genuine = survey.usual.filter(pl.col("level").is_finite()), survey.genuine["level"].count()
        is_paired = bool((usual["a"] != usual["b"]).any())
        return is_paired and len(survey.tried) >= _LEAST_SUBJECTS and len(usual) >= _LEAST_TRIALS and genuine > 0

    def _likely_cells(self) -> pl.DataFrame:
        """Those with the most of the worst trials, and the best few of each sample that fits its subject badly."""
        worst = self.survey.worst.with_columns(z=0.0, surprise=1 + (pl.len() / pl.int_range(1, pl.len() + 1)).log())
        cells = worst.group_by("cell").agg(pl.col("a", "b").first(), pl.col("surprise").sum())
        size = len(self.usual) / self.usual["cell"].n_unique()
        top = cells.top_k(max(min(_MOST_CELLS, int(_MOST_ROWS / size)), 100), by=["surprise", "cell"])["cell"]
        lowest = _by_sample(worst).join(self.own.head(_LOWEST_SAMPLES), ["sample", "subject"], "semi")
        theirs = lowest.group_by("sample", "subject", "cell").agg(pl.col("surprise").sum()).sort("surprise", "cell")
        wanted = pl.concat([top, theirs.group_by("sample", "subject").tail(_CELLS_OF_EACH)["cell"]])
        return cells.filter(pl.col("cell").is_in(wanted.implode()))

    def _with_genuine(self, groups: pl.DataFrame, *sides: str) -> pl.DataFrame:
        """With the genuine level of these subjects, which leans toward everyone's where they have few trials."""
        total, count = pl.lit(3 * self.typical), pl.lit(3)
        for side in sides:
            groups = groups.join(
                self.levels.select(**{side: "subject", f"{side}1": "total", f"{side}2": "count"}), side, "left"
            )
            total, count = total + pl.col(f"{side}1").fill_null(0), count + pl.col(f"{side}2").fill_null(0)
        return groups.with_columns(genuine=total / count)

    def _like_genuine(self, groups: pl.DataFrame, *sides: str) -> pl.DataFrame:
        return self._with_genuine(groups, *sides).filter(pl.col("z") >= _LIKE_GENUINE * pl.col("genuine"))

    def suspect_samples(self, twins: Sequence[SameSubject]) -> list[SuspectSample]:
        if self.cells is None or not len(self.own):
            return []
        keys = ["sample", "subject", "other"]
        own = self.own.select("sample", "subject", own="z", own_level="level").with_row_index("rank")
        alike = pl.DataFrame(
            [both for pair in twins for both in permutations((pair.a, pair.b))],
            dict.fromkeys(keys[1:], pl.String),
            orient="row",
        )
        best = _groups(_by_sample(self.cells), keys).join(alike, keys[1:], "anti").join(own, keys[:2])
        best = best.sort("z", *keys, descending=True).unique(keys[:2], keep="first", maintain_order=True)
        best = best.with_columns(margin=pl.col("z") - pl.col("own"))
        groups = self._like_genuine(best, "other").filter(pl.col("margin") > 0).sort(keys)
        # The samples that fit their own subject worst get most of the chance that is allowed.
        few = max(5, len(own) / 200)
        tests = (
            min(self.people - 1, 2 * self.survey.impostors / len(own))
            * (groups["rank"].to_numpy() + few + 1) ** 2
            / few
        )
        by_height = _if_related(groups, _groups(_by_sample(self.usual), keys)) * tests
        by_height[(groups["own"] >= _LIKE_GENUINE * groups["z"]).to_numpy()] = np.inf
        by_margin = _past_the_tail(groups["margin"].to_numpy(), best["margin"].to_numpy())
        found = groups[discoveries(np.maximum(np.minimum(by_height, by_margin), _if_independent(groups) * tests))]
        return [SuspectSample(*row) for row in found.select(*keys, pl.col("own_level", "level") * self.turn).rows()]

    def _indistinguishable(self, groups: pl.DataFrame) -> Mask:
        """Pairs of subjects who surely score with each other as with themselves, and alike with a panel of others.

        Where people differ much in how alike they are, this shows what the height of their scores alone cannot.
        """
        error = (pl.col("variance") * (1 / pl.col("n") + 0.25 / pl.col("a2") + 0.25 / pl.col("b2"))).sqrt()
        own = (pl.col("a1") / pl.col("a2") + pl.col("b1") / pl.col("b2")) / 2
        close = groups.select((((own - pl.col("z")).abs() < 3 * error) & (error < _PRECISE * own)).fill_null(False))
        chosen = close.to_series().to_numpy().copy()
        if not 0 < chosen.sum() <= _PANEL:
            return chosen & False
        names = self.survey.tried["subject"].sort()
        panel = names.gather_every(math.ceil(len(names) / _PANEL))
        pairs = groups.filter(chosen).select("a", "b")
        wanted = pl.concat([panel, *pairs]).unique().to_frame("a").join(panel.to_frame("b"), how="cross")
        cells = self.scale.measured(self.lister.of_cells(named_cells(wanted)))
        means = (
            _sides(cells)
            .filter(pl.col("other").is_in(panel.implode()))
            .group_by("subject", "other")
            .agg(pl.col("z").mean())
        )
        means = means.with_columns(pl.col("z") - pl.col("z").mean().over("other"))
        for place, (a, b) in zip(chosen.nonzero()[0], pairs.rows(), strict=True):
            both = means.filter(subject=a).join(means.filter(subject=b), "other")
            chosen[place] = (
                len(both) >= _LEAST_SUBJECTS and both.select(pl.corr("z", "z_right").fill_nan(0)).item() > _SAME_PROFILE
            )
        return chosen

    def same_subjects(self, misfiled: Sequence[SuspectSample]) -> list[SameSubject]:
        if self.cells is None:
            return []
        strays = [one.sample for one in misfiled]
        cells = self.cells.filter(~pl.any_horizontal(pl.col("reference", "probe").is_in(strays).fill_null(False)))
        ends = pl.min_horizontal("a", "b").first().alias("a"), pl.max_horizontal("a", "b").first().alias("b")
        groups = self._like_genuine(_groups(cells, ["cell"], *ends), "a", "b").sort("a", "b")
        tests = min(self.people * (self.people - 1) / 2, self.survey.impostors)
        related = np.where(self._indistinguishable(groups), 0, _if_related(groups, _groups(self.usual, ["cell"])))
        found = groups[discoveries(np.maximum(related, _if_independent(groups)) * tests)]
        return [SameSubject(*row) for row in found.select("a", "b", self.turn * pl.col("level"), "n").rows()]
