"""``Curve``: every exact figure of one set of scores."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from verdet.arrays import Floats, Integers, as_array, as_scores, flat_scores, select, sort_in_place
from verdet.curve import measures
from verdet.curve.cuts import Counts, Cuts
from verdet.curve.labels import as_weights, positive_mask
from verdet.curve.ranks import sorted_ranks
from verdet.curve.rule import Rule
from verdet.curve.scores import ClassScores, ClassTrials
from verdet.keywords.kinds import ArrayLike, EerMethod, Missing, RateLike, Ties
from verdet.messages import InputError, Text, number, percent
from verdet.options.costs import Costs
from verdet.options.values import check_choice, parse_rate
from verdet.parallel import WORTH_THREADS, block_by_block, in_threads

EER_METHODS = get_args(EerMethod)


@dataclass(frozen=True)
class CurvePoints:
    """Every point of the curve, from lenient to strict. ROC is (far, tar) and DET is (far, frr)."""

    threshold: Floats
    fn: Integers
    fp: Integers
    far: Floats
    frr: Floats

    @property
    def tar(self) -> Floats:
        return 1 - self.frr


class Curve(Cuts):
    """Exact rates of genuine and impostor scores: each class is sorted once, then counted by search.

    A trial is accepted when ``score >= threshold``. A figure that is undefined is ``None``.

    Parameters
    ----------
    genuine, impostor : array-like
        The scores of each class.
    distance : bool
        Lower scores mean more alike.
    ties : {'accept', 'reject'}
        What happens to a score equal to the threshold.
    missing : {'reject', 'drop'}, optional
        NaN is a failed trial, rejected at every threshold; or is left out. Without it, NaN is an error.

    Examples
    --------
    >>> curve = Curve(genuine=[3, 5, 6], impostor=[1, 4])
    >>> round(curve.eer(), 4), round(curve.auc(), 4)
    (0.3333, 0.8333)
    >>> curve.at_far(0)
    Counts(threshold=4.5, tp=2, fn=1, fp=0, tn=2, far=0.0, frr=0.333..., tar=0.666...)
    """

    def __init__(
        self,
        *,
        genuine: ArrayLike,
        impostor: ArrayLike,
        distance: bool = False,
        ties: Ties = "accept",
        missing: Missing | None = None,
    ) -> None:
        classes = as_scores(genuine), as_scores(impostor)
        self.rule = Rule.of(distance, ties)
        self._sort([_copied(scores, self.rule.distance) for scores in classes], classes[0], missing)

    def _sort(self, levels: list[Floats], given: Floats, missing: Missing | None) -> None:
        """Sort, in place, levels that this curve owns."""
        sort_in_place(*levels)
        self._settle(ClassScores.of_sorted(levels[0]), ClassScores.of_sorted(levels[1]), given, missing)

    def _settle(self, genuine: ClassScores, impostor: ClassScores, given: Floats, missing: Missing | None) -> None:
        if given.itemsize == 2:
            self._narrowest = np.float16
        if missing is not None:
            check_choice(missing, "missing", ("reject", "drop"))
        elif genuine.failed or impostor.failed:
            raise InputError(
                Text(
                    "{g:n} {genuine} and {i:n} {impostor} scores are NaN. Pass missing='reject' to count them as "
                    "{rejected}, or missing='drop' to leave them out.",
                    g=genuine.failed,
                    i=impostor.failed,
                ),
                "missing-scores",
            )
        self.genuine, self.impostor = (_scored(c) if missing == "drop" else c for c in (genuine, impostor))

    @classmethod
    def from_labels(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        positive: Any = None,
        weights: ArrayLike | None = None,
        distance: bool = False,
        ties: Ties = "accept",
        missing: Missing | None = None,
    ) -> Curve:
        """A curve from labels and scores.

        Parameters
        ----------
        y_true : array-like
            1/0, 1/-1, booleans, or any values with ``positive``.
        y_score : array-like
        positive : optional
            The label of the genuine class, where it is not plain. All other labels are then impostors.
        weights : array-like, optional
        distance, ties, missing
            As for ``Curve``.

        Returns
        -------
        Curve

        Examples
        --------
        >>> Curve.from_labels([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.1]).auc()
        0.75
        """
        scores = flat_scores(y_score)
        genuine = positive_mask(as_array(y_true), len(scores), positive)
        curve = cls.__new__(cls)
        rule = curve.rule = Rule.of(distance, ties)

        def levels_of(mask: Any) -> Floats:
            levels = select(scores, mask).astype(np.float64, copy=False)
            return np.subtract(0, levels, out=levels) if rule.distance else levels

        if weights is None:
            curve._sort(in_threads(levels_of, (genuine, ~genuine), len(scores)), scores, missing)
        else:
            given = as_weights(weights, len(scores))
            first, second = in_threads(
                lambda mask: ClassScores.of_weighted(ClassTrials(levels_of(mask), weights=select(given, mask))),
                (genuine, ~genuine),
                len(scores),
            )
            curve._settle(first, second, scores, missing)
        return curve

    @classmethod
    def of_classes(cls, genuine: ClassScores, impostor: ClassScores, rule: Rule) -> Curve:
        curve = cls.__new__(cls)
        curve.genuine, curve.impostor, curve.rule = genuine, impostor, rule
        return curve

    @classmethod
    def of_trials(cls, genuine: ClassTrials, impostor: ClassTrials, rule: Rule) -> Curve:
        if genuine.weights is not None or genuine.counts is not None:
            return cls.of_classes(ClassScores.of_weighted(genuine), ClassScores.of_weighted(impostor), rule)
        curve = cls.__new__(cls)
        curve.rule = rule
        curve._sort([_copied(c.levels, False) for c in (genuine, impostor)], genuine.levels, "reject")
        return curve

    # Points

    def at_threshold(self, threshold: float) -> Counts:
        """The counts at a threshold, compared in float64.

        Parameters
        ----------
        threshold : float

        Returns
        -------
        Counts

        Examples
        --------
        >>> Curve(genuine=[0.5, 0.8], impostor=[0.5, 0.1]).at_threshold(0.5).fp
        1
        """
        return self.counts(self.cut_at_threshold(float(threshold)), float(threshold))

    def at_far(self, far: RateLike) -> Counts | None:
        """The most lenient threshold with FAR <= ``far``: never the nearest point, never interpolated.

        Parameters
        ----------
        far : float or str
            Such as ``0.001`` or ``"0.1%"``.

        Returns
        -------
        Counts or None

        Examples
        --------
        >>> Curve(genuine=[200], impostor=range(100)).at_far(0.29).fp
        29
        """
        cut = self.cut_at_far(parse_rate(far, "far"))
        if cut is None or (self.rule.accepts_ties and cut > self.strictest):
            return None
        self.impostor.require(*self.gap(cut))
        return self.counts(cut if self.rule.accepts_ties else max(cut, self.most_lenient))

    def at_frr(self, frr: RateLike) -> Counts | None:
        """The strictest threshold with FRR <= ``frr``; ``None`` if failed trials alone exceed it.

        Parameters
        ----------
        frr : float or str
            Such as ``0.001`` or ``"0.1%"``.

        Returns
        -------
        Counts or None

        Examples
        --------
        >>> Curve(genuine=[3, 5, 6, 7], impostor=[1, 4]).at_frr("25%").threshold
        4.5
        """
        cut = self.cut_at_frr(parse_rate(frr, "frr"))
        if cut is None or (not self.rule.accepts_ties and cut < self.most_lenient):
            return None
        return self.counts(min(cut, self.strictest) if self.rule.accepts_ties else cut)

    def at_eer(self) -> Counts | None:
        """The real threshold with the smallest max(FAR, FRR); then the smaller sum, then the stricter.

        Returns
        -------
        Counts or None

        Examples
        --------
        >>> Curve(genuine=[7, 8, 9], impostor=[1, 2, 3]).at_eer().threshold
        5.0
        """
        cut = self.cut_at_eer()
        return None if cut is None else self.counts(cut)

    def points(self) -> CurvePoints:
        """The ROC and DET points: one for each distinct score, and one for accepting nothing.

        Each threshold is a score itself, but for the one beyond them all.

        Returns
        -------
        CurvePoints
            The arrays ``threshold``, ``fn``, ``fp``, ``far``, ``frr`` and ``tar``.

        Examples
        --------
        >>> points = Curve(genuine=[2, 4], impostor=[1, 3]).points()
        >>> points.far.tolist(), points.tar.tolist()
        ([1.0, 0.5, 0.5, 0.0, 0.0], [1.0, 1.0, 0.5, 0.5, 0.0])
        """
        levels = self.levels_between((0, 0), self.nothing)
        if self.rule.accepts_ties:
            levels = np.append(levels, self.rule.turn(self.threshold(self.strictest)))
        else:
            levels = np.append(self.rule.turn(self.threshold(self.most_lenient)), levels)
        return self.at_thresholds(self.rule.turn(np.unique(levels) if np.isinf(levels).any() else levels))

    def at_thresholds(self, thresholds: Floats) -> CurvePoints:
        """The points at many thresholds, given from lenient to strict."""
        genuine, impostor = self.genuine, self.impostor
        levels = self.rule.turn(thresholds)
        ranks = (sorted_ranks(c.levels, levels) for c in (genuine, impostor))
        g, i = (below if self.rule.accepts_ties else through for below, through in ranks)
        return CurvePoints(
            thresholds, genuine.counts_at(g), impostor.total - impostor.counts_at(i), *self.rates_at(g, i)
        )

    # Summaries

    def auc(self) -> float | None:
        """The share of genuine-impostor pairs in the right order, ties counting one half.

        Returns
        -------
        float or None

        References
        ----------
        J. A. Hanley and B. J. McNeil, "The meaning and use of the area under a ROC curve", Radiology 143 (1982).

        Examples
        --------
        >>> Curve(genuine=[1, 2, 5], impostor=[3, 4, 6]).auc() == 2 / 9
        True
        """
        genuine, impostor = self.genuine, self.impostor
        if not self.has_both:
            return None
        if not (genuine.is_plain and impostor.is_plain):
            shares, above = self.staircase.placements()
            return float(np.sum(shares * (1 - above)) / np.sum(shares))
        below, through = sorted_ranks(impostor.levels, genuine.levels)
        twice = 2 * int(below.sum()) if through is below else int(below.sum()) + int(through.sum())
        twice += (2 * genuine.rows + genuine.failed) * impostor.failed
        return twice / (2 * genuine.total * impostor.total)

    def partial_auc(self, max_far: RateLike, *, standardized: bool = False) -> float | None:
        """The area A under the ROC curve up to FAR = m.

        Parameters
        ----------
        max_far : float or str
            m.
        standardized : bool
            Give (1 + (A - m²/2) / (m - m²/2)) / 2, as scikit-learn does.

        Returns
        -------
        float or None

        References
        ----------
        D. K. McClish, "Analyzing a portion of the ROC curve", Medical Decision Making 9 (1989).

        Examples
        --------
        >>> Curve(genuine=[2, 4], impostor=[1, 3]).partial_auc(0.5)
        0.25
        """
        limit = parse_rate(max_far, "max_far")
        if not self.has_both or (standardized and limit == 0):
            return None
        area = self.staircase.partial_auc(limit)
        return measures.standardized(area, limit) if standardized else area

    def eer(self, method: EerMethod = "interpolated") -> float | None:
        """The equal error rate.

        Parameters
        ----------
        method : {'interpolated', 'nearest', 'fvc', 'hull'}
            Of the two points on either side of FAR = FRR: where the line between them crosses; (FAR + FRR) / 2 at
            the one with the smaller difference; the same at the one with the smaller sum; or where the convex hull
            crosses.

        Returns
        -------
        float or None
            ``None`` if so many trials failed that FAR never reaches FRR.

        References
        ----------
        D. Maio and others, "FVC2000: fingerprint verification competition", IEEE TPAMI 24 (2002).

        Examples
        --------
        >>> curve = Curve(genuine=[3, 5, 6], impostor=[1, 4])
        >>> [round(curve.eer(method), 4) for method in EER_METHODS]
        [0.3333, 0.4167, 0.1667, 0.2]
        """
        check_choice(method, "eer_method", EER_METHODS)
        if not self.has_both:
            return None
        before, after = self._crossing
        scale = self.genuine.mass * self.impostor.mass
        far2, frr2 = self._scaled(after)
        if before is None:
            return far2 / scale if far2 == frr2 else None
        far1, frr1 = self._scaled(before)
        if method == "hull":
            far, frr = self.staircase.hull()
            return float(np.interp(0, frr - far, far))
        if method == "interpolated":
            return (far1 * frr2 - far2 * frr1) / ((far1 - frr1 + frr2 - far2) * scale)
        self.impostor.require(self.gap(before)[0], self.gap(after)[1])
        if method == "fvc":
            return (2 * far2 if far2 == frr2 else min(far1 + frr1, far2 + frr2)) / (2 * scale)
        return sum(self._scaled(self.cut_nearest_eer())) / (2 * scale)

    def average_precision(self, prevalence: RateLike | None = None) -> float | None:
        """Σ ΔTPR · precision over the thresholds.

        Parameters
        ----------
        prevalence : float or str, optional
            Else the data's share of positives.

        Returns
        -------
        float or None

        Examples
        --------
        >>> round(Curve(genuine=[2, 4], impostor=[1, 3]).average_precision(), 4)
        0.8333
        """
        if not self.has_both:
            return None
        share = self.prevalence if prevalence is None else parse_rate(prevalence, "prevalence", ends=False)
        return measures.average_precision(*self.staircase.corners(), share)

    def ks(self) -> float | None:
        """The Kolmogorov-Smirnov statistic: the largest |TPR - FPR|.

        Returns
        -------
        float or None

        Examples
        --------
        >>> Curve(genuine=[2, 4], impostor=[1, 3]).ks()
        0.5
        """
        if not self.has_both:
            return None
        stairs = self.staircase
        far, frr = stairs.corners()
        behind = frr - np.append(stairs.impostor_failed, stairs.impostor_through) / stairs.impostor_mass
        return max(1 - measures.least_cost(far, frr, 1, 1), float(behind.max()))

    def min_dcf(self, prior: float, cost_miss: float = 1, cost_false_accept: float = 1) -> float | None:
        """The least of (C_miss P FRR + C_fa (1 - P) FAR) / min(C_miss P, C_fa (1 - P)).

        Parameters
        ----------
        prior : float
            P, the share of genuine trials.
        cost_miss, cost_false_accept : float

        Returns
        -------
        float or None

        References
        ----------
        G. Doddington, M. Przybocki, A. Martin and D. Reynolds, "The NIST speaker recognition evaluation", Speech
        Communication 31 (2000).

        Examples
        --------
        >>> Curve(genuine=[2, 4], impostor=[1, 3]).min_dcf(0.01)
        0.5
        """
        weights = Costs.parse((prior, cost_miss, cost_false_accept)).weights
        return measures.least_cost(*self.staircase.corners(), *weights) if self.has_both else None

    def cllr(self) -> float | None:
        """(mean log₂(1 + e^-s) of genuine + mean log₂(1 + e^s) of impostor scores) / 2, for natural-log ratios.

        Returns
        -------
        float or None

        References
        ----------
        N. Brümmer and J. du Preez, "Application-independent evaluation of speaker detection", Computer Speech and
        Language 20 (2006).

        Examples
        --------
        >>> Curve(genuine=[0], impostor=[0]).cllr()
        1.0
        """
        if not self.has_both or self.genuine.failed or self.impostor.failed:
            return None
        return measures.cllr(self.genuine, self.impostor)

    def min_cllr(self) -> float | None:
        """Cllr after the best calibration that keeps the order of the scores.

        Returns
        -------
        float or None

        References
        ----------
        N. Brümmer and J. du Preez, "Application-independent evaluation of speaker detection", Computer Speech and
        Language 20 (2006).

        Examples
        --------
        >>> Curve(genuine=[2, 4], impostor=[1, 3]).min_cllr()
        0.5
        """
        return measures.min_cllr(*self.staircase.corners()) if self.has_both else None

    @property
    def prevalence(self) -> float:
        """The genuine share of the trials, by weight where there are weights."""
        genuine, impostor = (c.mass * c.unit for c in (self.genuine, self.impostor))
        return genuine / (genuine + impostor)

    def __repr__(self) -> str:
        auc = self.auc()
        return (
            f"<Curve: {self.genuine.total:,} genuine, {self.impostor.total:,} impostor, "
            f"score {self.rule.symbol} threshold, EER {percent(self.eer())}, "
            f"AUC {'-' if auc is None else format(auc, '.6g')}>"
        )

    def _repr_html_(self) -> str:
        eer, auc = self.at_eer(), self.auc()
        cells = {
            Text("{Genuine}"): f"{self.genuine.total:,}",
            Text("{Impostor}"): f"{self.impostor.total:,}",
            "AUC": "-" if auc is None else f"{auc:.6g}",
            Text("EER"): percent(self.eer()),
            Text("Threshold"): f"{self.rule.symbol} {number(eer.threshold if eer else None)}",
        }
        header = "".join(f"<th>{name}</th>" for name in cells)
        row = "".join(f"<td>{html.escape(value)}</td>" for value in cells.values())
        return f"<table><tr>{header}</tr><tr>{row}</tr></table>"

    def classes(self) -> tuple[ClassScores, ClassScores]:
        """Every genuine and every impostor score."""
        return self.genuine, self.impostor

    def scored_only(self) -> Curve:
        """The curve without its failed trials, whose rates are FMR and FNMR."""
        return Curve.of_classes(_scored(self.genuine), _scored(self.impostor), self.rule)


def _copied(scores: Floats, turned: bool) -> Floats:
    if len(scores) < WORTH_THREADS and not turned:
        return scores.astype(np.float64)
    return block_by_block((lambda block: 0 - block) if turned else np.asarray, np.float64, scores)


def _scored(scores: ClassScores) -> ClassScores:
    if scores.is_plain:
        return ClassScores(scores.levels, range(scores.rows + 1))
    counts, masses = (np.asarray(sums) - sums[0] for sums in (scores.counts, scores.masses))
    return ClassScores(scores.levels, counts.data, masses.data, scores.unit)
