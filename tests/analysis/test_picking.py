import numpy as np
import polars as pl
import pytest
from helpers import two_classes

import verdet
from verdet import choose_threshold


@pytest.mark.parametrize("options", [{}, {"distance": True}, {"ties": "reject"}])
def test_a_threshold_past_the_last_score_stays_close(options):
    sign = -1 if options.get("distance") else 1
    normals = sign * np.linspace(0.4, 0.5, 300)
    past = sign * choose_threshold(two_classes([], normals), max_fpr=0.01, **options).threshold
    assert 0.5 < past <= 0.5 + 0.1 / 299
    before = sign * choose_threshold(two_classes(normals, []), max_frr=0.01, **options).threshold
    assert 0.4 - 0.1 / 299 <= before < 0.4
    alone = sign * choose_threshold(two_classes([], [sign * 70.0] * 300), max_fpr=0.01, **options).threshold
    assert 70 < np.float32(alone) < 70.001


@pytest.mark.parametrize("size", [200, 1000])
def test_of_equal_risks_the_pick_is_best_for_the_other_rate(size):
    table = two_classes(np.linspace(0.5, 0.9, size), np.linspace(0, 0.3, size))
    choice = choose_threshold(table, max_far=1e-4, max_frr=0.1)
    assert (choice.status, choice.threshold, choice.dev.fn, choice.dev.fp) == ("unproven", 0.4, 0, 0)
    choice = choose_threshold(table, max_far=0.1, max_frr=1e-4)
    assert (choice.status, choice.dev.fn, choice.dev.fp) == ("unproven", 0, 0)


@pytest.mark.parametrize("ties", ["accept", "reject"])
@pytest.mark.parametrize("spelling", [str, lambda value: f"{value:.9g}", lambda value: repr(float(value))])
@pytest.mark.parametrize("top", [1.0, 0.7, -300.3])
def test_thresholds_count_the_same_in_float32(rng, top, spelling, ties):
    steps = rng.integers(0, 12, 400).astype(np.float32)
    narrow = np.float32(top) - steps * np.spacing(np.nextafter(np.float32(abs(top)), np.float32(0)))
    saved = np.array([float(spelling(value)) for value in narrow])
    curve = verdet.Curve(genuine=[], impostor=saved, ties=ties)
    accepts = np.greater_equal if ties == "accept" else np.greater
    for far in np.linspace(0, 1, 30):
        point = curve.at_far(far)
        ways = (saved, point.threshold), (narrow, np.float32(point.threshold)), (narrow.astype(float), point.threshold)
        assert [accepts(*way).sum() for way in ways] == [point.fp] * 3


def test_a_quality_limit_is_compared_in_its_own_precision():
    table = pl.DataFrame(two_classes([1.0] * 3, [0.0] * 3, q=[0.9, 0.7, 0.5] * 2))
    narrow = table.with_columns(pl.col("q").cast(pl.Float32))
    gate = {"quality": "q", "min_quality": 0.7}
    assert [verdet.evaluate(t, threshold=0.5, **gate).points[0].fn for t in (table, narrow)] == [1, 1]
    policy = choose_threshold(table, pick="eer", **gate).policy
    assert policy.decide(narrow).tolist()[:3] == [True, True, False]
    assert [policy.decide(1.0, quality=kind(0.7)) for kind in (float, np.float32)] == [True, True]
