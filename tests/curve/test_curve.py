import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import COMPARE, oracle_auc, oracle_eer, oracle_points
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from verdet import Curve, InputError
from verdet.curve import Rule
from verdet.curve.ranks import RankTable

METHODS = ("interpolated", "nearest", "fvc", "hull")


VALUES = st.one_of(st.integers(-2, 3).map(float), st.floats(allow_nan=False, width=32))


SCORES = st.lists(VALUES, min_size=1, max_size=9)


RULES = {"distance": st.booleans(), "ties": st.sampled_from(["accept", "reject"])}


def turned(scores, distance):
    return [-score for score in scores] if distance else scores


@given(SCORES, SCORES, st.sampled_from([np.float32, np.float64]), st.booleans())
def test_summaries_match_the_oracle(genuine, impostor, dtype, distance):
    curve = Curve(genuine=np.array(genuine, dtype), impostor=np.array(impostor, dtype), distance=distance)
    genuine, impostor = turned(genuine, distance), turned(impostor, distance)
    points = oracle_points(genuine, impostor)
    assert curve.auc() == float(oracle_auc(genuine, impostor))
    assert curve.partial_auc(1) == pytest.approx(curve.auc())
    assert curve.ks() == pytest.approx(float(max(abs(1 - far - frr) for far, frr in points)))
    for method in METHODS:
        assert curve.eer(method) == pytest.approx(float(oracle_eer(points, method)), abs=1e-15)


@given(genuine=SCORES, impostor=SCORES, target=st.fractions(0, 1, max_denominator=9), **RULES)
def test_points_match_the_oracle_and_their_thresholds_give_them(genuine, impostor, target, distance, ties):
    curve = Curve(genuine=genuine, impostor=impostor, distance=distance, ties=ties)
    levels = turned(genuine + impostor, distance)
    points = oracle_points(turned(genuine, distance), turned(impostor, distance))
    # No threshold rejects +inf when ties are accepted, or accepts -inf when they are rejected.
    reachable = points[
        ties == "reject" and -math.inf in levels : len(points) - (ties == "accept" and math.inf in levels)
    ]
    expected = {
        "at_far": next((point for point in reachable if point[0] <= target), None),
        "at_frr": next((point for point in reversed(reachable) if point[1] <= target), None),
    }
    accepts = COMPARE[curve.rule.symbol]
    for name, point in expected.items():
        counts = getattr(curve, name)(target)
        assert (counts is None) == (point is None)
        if counts is not None:
            assert (Fraction(counts.fp, len(impostor)), Fraction(counts.fn, len(genuine))) == point
            assert curve.at_threshold(float(repr(counts.threshold))) == counts
            with np.errstate(over="ignore"):
                assert accepts(np.array(impostor, np.float32), counts.threshold).sum() == counts.fp
                assert accepts(np.array(genuine, np.float32), counts.threshold).sum() == counts.tp
    if all(map(math.isfinite, levels)):
        best = min(reversed(points), key=lambda point: (max(point), sum(point)))
        assert (curve.at_eer().far, curve.at_eer().frr) == tuple(map(float, best))
        assert math.isfinite(curve.at_far(0).threshold) and math.isfinite(curve.at_frr(0).threshold)
        assert list(zip(curve.points().far, curve.points().frr, strict=True)) == [tuple(map(float, p)) for p in points]


@given(st.lists(st.tuples(st.booleans(), VALUES, st.integers(1, 4)), min_size=1, max_size=12), st.randoms())
def test_row_order_changes_nothing_and_weights_are_repeats(rows, random):
    def summary(curve):
        counts = [curve.at_far(0.3), curve.at_frr(0.3), curve.at_eer()]
        rates = [value for c in counts if c for value in (c.threshold, c.far, c.frr)]
        return [
            *rates,
            curve.auc(),
            curve.average_precision(),
            curve.min_dcf(0.1),
            curve.min_cllr(),
            *map(curve.eer, METHODS),
        ]

    labels, scores, weights = zip(*rows, strict=True)
    repeated = [row[:2] for row in rows for _ in range(row[2])]
    plain = summary(Curve.from_labels(*zip(*repeated, strict=True)))
    random.shuffle(repeated)
    assert summary(Curve.from_labels(*zip(*repeated, strict=True))) == plain
    assert summary(Curve.from_labels(labels, scores, weights=weights)) == pytest.approx(plain)


@pytest.mark.parametrize(
    ("genuine", "impostor", "expected"),
    [
        ([2, 4], [1, 3], "1/2 1/2 1/2 1/4"),
        ([3, 5, 6], [1, 4], "1/3 5/12 1/6 1/5"),
        ([2, 2, 2, 3], [1, 1, 2], "3/13 1/6 1/6 3/13"),
        ([1, 1], [1, 1, 1], "1/2 1/2 1/2 1/2"),
    ],
)
def test_the_four_eers(genuine, impostor, expected):
    curve = Curve(genuine=genuine, impostor=impostor)
    assert list(map(curve.eer, METHODS)) == pytest.approx([float(Fraction(value)) for value in expected.split()])


@pytest.mark.parametrize(("size", "decimals"), [(500, 1), (600_000, 12), (600_000, 2)])
def test_agrees_with_scikit_learn(rng, size, decimals):
    labels = rng.random(size) < 0.3
    scores, weights = (rng.normal(size=size) + labels).round(decimals), rng.random(size)
    for given_weights in (None, weights):
        curve = Curve.from_labels(labels, scores, weights=given_weights)
        options = {"sample_weight": given_weights}
        assert curve.auc() == pytest.approx(metrics.roc_auc_score(labels, scores, **options))
        assert curve.average_precision() == pytest.approx(metrics.average_precision_score(labels, scores, **options))
        assert curve.partial_auc(0.1, standardized=True) == pytest.approx(
            metrics.roc_auc_score(labels, scores, max_fpr=0.1, **options)
        )


@pytest.mark.parametrize(
    "make", [list, tuple, np.int8, np.uint64, np.float16, np.longdouble, pd.Series, pl.Series, "torch"]
)
def test_takes_any_container_and_leaves_it_alone(make):
    if make == "torch":
        torch = pytest.importorskip("torch")
        make = lambda values: torch.tensor(values, dtype=torch.bfloat16, requires_grad=True)  # noqa: E731
    genuine, impostor = make([6, 3, 5]), make([4, 1])
    assert Curve(genuine=genuine, impostor=impostor, distance=True).auc() == 1 / 6
    assert Curve.from_labels(make([1, 0, 1]), genuine).auc() == 1
    assert [float(value) for value in getattr(genuine, "tolist", lambda: genuine)()] == [6, 3, 5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Curve(genuine=["a"], impostor=[1]), "real numbers"),
        (lambda: Curve(genuine=[1j], impostor=[1]), "real numbers"),
        (lambda: Curve(genuine=[[1, 2], [3, 4]], impostor=[1]), "one list"),
        (lambda: Curve(genuine=[2**53 + 1], impostor=[1]), "rounded"),
        (lambda: Curve(genuine=[1, math.nan], impostor=[1]), "1 genuine and 0 impostor"),
        (lambda: Curve(genuine=[1], impostor=[1], ties="maybe"), "accept"),
        (lambda: Curve(genuine=[1], impostor=[1]).at_far(-0.1), "from 0 to 1"),
        (lambda: Curve(genuine=[1], impostor=[1]).at_threshold(math.nan), "NaN"),
        (lambda: Curve.from_labels([1, 0, -1], [1, 2, 3]), "'-1', '0', '1'"),
        (lambda: Curve.from_labels([1, 2], [1, 2]), "positive="),
        (lambda: Curve.from_labels([1, 0], [1]), "1 scores but 2"),
        (lambda: Curve.from_labels([1, 0], [1, 2], weights=[1, -1]), "negative"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_failed_trials_are_rejected_everywhere():
    curve = Curve(genuine=[3, math.nan, -math.inf], impostor=[1, math.nan], missing="reject")
    assert (curve.at_threshold(-math.inf).fn, curve.at_threshold(-math.inf).fp) == (1, 1)
    assert curve.at_frr(0.1) is None
    assert curve.auc() == (2 + 0.5 + 1) / 6
    assert pickle.loads(pickle.dumps(curve)).auc() == curve.auc()


@pytest.mark.parametrize(
    ("low", "high", "expected"), [(3, 7, 5), (0.4312, 0.4387, 0.435), (-0.2, 0.3, 0), (11, 12, 11.5), (71, 130, 100)]
)
def test_thresholds_are_short(low, high, expected):
    assert Curve(genuine=[high], impostor=[low]).at_far(0).threshold == expected


@pytest.mark.parametrize("symbol", COMPARE)
def test_narrow_scores_compare_as_float64(symbol):
    scores = np.array([0.7, 0.1, math.nan, 1e30], np.float32)
    rule = Rule("<" in symbol, "=" in symbol)
    for threshold in (0.7, 0.1, float(scores[0]), 1e300):
        assert rule.accepts(scores, threshold).tolist() == COMPARE[symbol](scores.astype(float), threshold).tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rank_table_is_exact(rng, dtype):
    levels = np.unique(np.concatenate([rng.normal(size=3000) ** 5, [np.inf, -np.inf]]).astype(dtype))
    values = np.concatenate([levels, rng.normal(size=50_000) ** 5, [3e38, -3e38]]).astype(dtype)
    expected = levels.searchsorted(values) + levels.searchsorted(values, "right")
    assert np.array_equal(RankTable(levels, 10**6).places(values), expected)


def test_many_weighted_scores_equal_repeated_ones(rng):
    labels, weights = rng.random(300_000) < 0.1, rng.integers(1, 4, 300_000)
    scores = np.where(rng.random(300_000) < 0.01, np.nan, (rng.standard_normal(300_000) + labels).round(3))
    weighted = Curve.from_labels(labels, scores, weights=weights, missing="reject")
    repeated = Curve.from_labels(labels.repeat(weights), scores.repeat(weights), missing="reject")
    assert (weighted.auc(), weighted.eer()) == pytest.approx((repeated.auc(), repeated.eer()), rel=1e-12)
