import math
from collections import Counter
from itertools import combinations

import coverage_study
import model
import numpy as np
import polars as pl
import pytest
from helpers import figures, two_classes
from pytest import approx
from scipy import stats

import verdet
from verdet.cli import made_up


def rate(side, cells):
    """``cells`` are (subject, subject, trials, errors)."""
    rows = [(a, b, float((n < k) == (side == "far"))) for a, b, size, k in cells for n in range(size)]
    table = dict(zip(("reference_subject", "probe_subject", "score"), zip(*rows, strict=True), strict=True))
    return getattr(verdet.evaluate(table, threshold=0.5).points[0], side)


@pytest.mark.parametrize(
    ("side", "cells", "expected"),
    [
        ("frr", [(s, s, 1, s < 3) for s in range(50)], (0.0122719319, 0.1669749852)),
        ("frr", [(s, s, 10, 10 * (s < 3)) for s in range(50)], (0.0122719319, 0.1669749852)),
        ("frr", [(s, s, 5, {0: 3, 1: 1}.get(s, 0)) for s in range(10)], (0.0051000639, 0.3883511533)),
        (
            "far",
            [(*p, 4, {(0, 1): 3, (0, 2): 1}.get(p, 0)) for p in combinations(range(6), 2)],
            (0.000121864, 0.603647),
        ),
        (
            "far",
            [(*p, 1, int((p[0] == 0 and p[1] <= 8) or p == (20, 21))) for p in combinations(range(40), 2)],
            (0.000552693, 0.0920381),
        ),
        ("frr", [(s, s, 12, (s < 39) + (36 <= s < 39)) for s in range(600)], (0.00412921, 0.0116435)),
        ("far", [(*p, 4, 0) for p in combinations(range(6), 2)], (0, 0.2180193609)),
    ],
)
def test_padded_vectors(side, cells, expected):
    measured = rate(side, cells)
    assert (measured.low, measured.high) == approx(expected, rel=5e-6)
    assert (measured.at_least, measured.at_most, measured.method) == (measured.low, measured.high, "padded")


def padded_upper(total, errors, effect, pad):
    scale = (errors * effect + pad**2) / (errors + pad)
    return stats.beta.ppf(0.975, (errors + pad) / scale, (total - errors) / scale)


def cell_pad(errors, cell, effect):
    return max(effect, min(cell, 3 * effect - 2 + (cell - 1) * math.exp(-errors / cell)))


def slow_upper(pairs, wrong):
    sizes = Counter(map(frozenset, pairs))
    errors = Counter(frozenset(p) for p, w in zip(pairs, wrong, strict=True) if w)
    total, count = len(pairs), int(sum(wrong))
    residual = {cell: errors[cell] - count / total * size for cell, size in sizes.items()}
    subjects = set().union(*sizes)
    r, n = (np.array([sum(v for cell, v in of.items() if s in cell) for s in subjects]) for of in (residual, sizes))
    s2, binomial = sum(v**2 for v in residual.values()), count * (1 - count / total)
    m = sum(size**2 for size in sizes.values()) / total
    if all(len(cell) == 1 for cell in sizes):
        effect = max(1, s2 * len(n) / (len(n) - 1) / binomial)
        return padded_upper(total, count, effect, max(m, effect, *r))
    j, within = r / (1 - n / total), max(1, s2 / binomial)
    effect, uneven = max(within, (sum(j**2) - s2) / binomial), n.sum() * (n**3).sum() / (n**2).sum() ** 2
    pad = cell_pad(count, m, within) + within / 2 + min(4 * uneven * (effect - within), 2 * j.max())
    return max(padded_upper(total, count, effect, pad), 1 - 0.025 ** (m / total))


def test_padded_bounds_and_auc_match_their_formulas(rng):
    table = model.table(rng, 20, "unbalanced", mu=2.5).sample(fraction=1, shuffle=True, seed=1)
    table = table.with_columns(table["score"].round(1))
    first, second, label, score = (column.to_numpy() for column in table)
    result = verdet.evaluate(table, threshold=[2.0, 0.5, 1.2])
    for point in result.points:
        for measured, kind in ((point.far, 0), (point.frr, 1)):
            rows = label == kind
            wrong = (score[rows] >= point.threshold) != kind
            if wrong.any():
                pairs = list(zip(first[rows], second[rows], strict=True))
                assert (measured.low, measured.high) == approx(
                    (1 - slow_upper(pairs, ~wrong), slow_upper(pairs, wrong))
                )
    genuine = label == 1
    misordered = (np.sign(score[~genuine] - score[genuine][:, None]) + 1) / 2
    q, values = misordered.mean(), np.empty(len(label))
    values[genuine], values[~genuine] = (
        misordered.mean(1) - q,
        (misordered.mean(0) - q) * genuine.sum() / (~genuine).sum(),
    )
    own = [(first == s) | (second == s) for s in {*first, *second}]
    j = np.array([values[rows].sum() / (1 - max(rows[genuine].mean(), rows[~genuine].mean())) for rows in own])
    total, m = genuine.sum(), sum(n**2 for n in Counter(first[genuine]).values()) / genuine.sum()
    effect = (j**2).sum() / (q * total * (1 - q))
    rejects = np.array([(rows & genuine & (score < result.eer.point.threshold)).sum() for rows in own])
    within = (rejects**2).sum() / rejects.sum()
    pad = max(effect, min(m, 3 * effect + cell_pad(rejects.sum(), m, within) / (2 * (1 + rejects.sum() / within))))
    assert result.auc.low == approx(1 - padded_upper(total, q * total, effect, pad))


def test_vectors_of_figures_at_estimated_thresholds():
    (first, second), own = np.triu_indices(40, 1), np.arange(200)
    table = {
        "reference_subject": np.append(first, own // 5),
        "probe_subject": np.append(second, own // 5),
        "score": np.append(7919 * np.arange(780) % 780 / 780, 0.8501 + 37 * own % 200 / 200),
    }
    result = verdet.evaluate(table, far=0.05)
    found = [(figure.value, figure.low, figure.high) for figure in (result.eer, result.points[0].frr, result.auc)]
    expected = [(0.075, 0.0540189, 0.102949), (0.1, 0.0531649, 0.194705), (0.988481, 0.982639, 0.991936)]
    assert np.array(found) == approx(np.array(expected), rel=5e-6)


def test_estimated_thresholds_combine_the_bounds(rng):
    def moved(value, sign, *ends):
        x, y, z = (max(sign * (end - value), 0) for end in ends)
        return approx(value + sign * min(math.sqrt(x * x + y * y + x * y / 2), z))

    table = model.independent(rng, 150, 400, mu=2)
    result = verdet.evaluate(table, far=0.05, frr=0.2)
    every = verdet.evaluate(table, threshold=result.curve.points().threshold).points
    for end, sign, outer, inner in (("low", -1, max, min), ("high", 1, min, max)):
        ways = (("value", end), (end, "value"), (end, end))
        ends = [outer(inner(getattr(p.far, far), getattr(p.frr, frr)) for p in every) for far, frr in ways]
        assert getattr(result.eer, end) == moved(result.eer.value, sign, *ends)
    for point, own, other, step in ((result.points[0], "far", "frr", 1), (result.points[1], "frr", "far", -1)):
        [here] = (getattr(p, other) for p in every if (p.fp, p.fn) == (point.fp, point.fn))
        target, rate = point.target[own], getattr(point, other)
        above = [getattr(p, other) for p in every[::step] if getattr(p, own).low >= target][-1]
        below = next(getattr(p, other) for p in every[::step] if getattr(p, own).high <= target)
        assert rate.low == moved(rate.value, -1, here.low, above.value, above.low)
        assert rate.high == moved(rate.value, 1, here.high, below.value, below.high)


def test_worked_examples():
    point = verdet.counts(tp=95, fn=5, fp=2, tn=98).point
    assert (point.tar.value, point.far.value) == (0.95, 0.02)
    assert (point.far.low, point.far.high) == approx(tuple(stats.binomtest(2, 100).proportion_ci()))
    genuine, impostor = np.repeat([3, 2, 1, 0], [800, 100, 50, 50]), np.repeat([2, 1, 0], [2, 8, 990])
    door = verdet.evaluate(two_classes(genuine, impostor), threshold=[1, 2, 3]).points
    assert [(p.tar.value, p.frr.value, p.far.value) for p in door] == [
        (0.95, 0.05, 0.01),
        (0.9, 0.1, 0.002),
        (0.8, 0.2, 0),
    ]
    none = verdet.counts(fp=0, tn=50)
    assert none.findings[0].message == "No false accept in 50 tries. FAR could still be 5.8%; proving 0.1% takes 2,995."
    assert none.point.frr.value is None
    assert verdet.counts(fp=0, tn=50, interval="poisson").point.far.at_most == approx(0.059915, abs=1e-6)
    wilson = verdet.counts(fp=7, tn=93, interval="wilson").point.far
    assert (wilson.low, wilson.high) == approx(tuple(stats.binomtest(7, 100).proportion_ci(method="wilson")))


def estimates(document):
    if isinstance(document, dict):
        yield from [document] if {"value", "low", "high"} <= document.keys() else []
        document = list(document.values())
    for item in document if isinstance(document, list) else []:
        yield from estimates(item)


@pytest.mark.parametrize("interval", ["auto", "exact", "wilson", "poisson", "bootstrap"])
@pytest.mark.parametrize("subjects", [None, 1, 4])
@pytest.mark.parametrize(
    ("genuine", "impostor"),
    [
        ([2] * 40, [1] * 40),
        ([1] * 40, [2] * 40),
        ([1] * 40, [1] * 40),
        ([2], [1]),
        ([1, 2], []),
        ([math.inf, 1], [-math.inf, math.inf]),
    ],
)
def test_degenerate_data_never_gives_zero_width(genuine, impostor, subjects, interval):
    size = len(genuine) + len(impostor)
    columns = {"site": np.arange(size) < 1} | ({"subject": np.arange(size) % subjects} if subjects else {})
    result = verdet.evaluate(
        two_classes(genuine, impostor, **columns),
        far=0.1,
        frr=0.1,
        threshold=1.5,
        by="site",
        interval=interval,
        terms="detection",
        replicates=50,
    )
    known = [estimate for estimate in estimates(result.to_dict()) if estimate["value"] is not None]
    assert known
    for estimate in known:
        assert estimate["low"] <= estimate["value"] <= estimate["high"] and estimate["low"] < estimate["high"], estimate


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
@pytest.mark.parametrize("subjects", [False, True])
def test_row_order_and_threads_change_nothing(rng, monkeypatch, interval, subjects):
    table = model.table(rng, 200, mu=2.5)
    table = table.with_columns(table["score"].round(3), site=rng.integers(0, 2, len(table)))
    table = table if subjects else table.drop("reference_subject", "probe_subject")
    options = {"interval": interval, "by": "site", "far": 0.01, "replicates": 100}
    first = verdet.evaluate(table, **options)
    monkeypatch.setenv("VERDET_THREADS", "3")
    assert figures(verdet.evaluate(table.sample(fraction=1, shuffle=True, seed=2), **options)) == figures(first)
    assert (verdet.evaluate(table, seed=1, **options).eer.low != first.eer.low) == (interval == "bootstrap")


def test_a_named_interval_is_given_with_scenarios_and_weights(rng):
    table = model.independent(rng, 200, 2000).with_columns(light=pl.int_range(pl.len()) % 2, w=rng.uniform(1, 2, 2200))
    at = {"threshold": 2.5, "max_far": 0.05}
    assert (
        verdet.check(table, by="light", traffic="0=0.9,1=0.1", interval="bootstrap", **at).test.far.method
        == "bootstrap"
    )
    assert verdet.check(table, weight="w", interval="exact", **at).test.far.method == "exact"
    heavy = two_classes(np.ones(1000), [], w=np.where(np.arange(1000) < 3, 1e4, 1))
    for interval in ("exact", "wilson", "poisson", "bootstrap"):
        assert verdet.evaluate(heavy, weight="w", threshold=0.5, interval=interval).points[0].frr.at_most > 0.5


def test_bands_are_the_pointwise_bounds(rng):
    table = model.table(rng, 30)
    bands = verdet.evaluate(table).bands(30)
    points = verdet.evaluate(table, threshold=bands["threshold"]).points
    assert bands["fp", "far_low", "frr_high"].rows() == [(p.fp, p.far.low, p.frr.high) for p in points]


@pytest.mark.parametrize(
    "setting",
    [
        coverage_study.Setting("balanced", "strong", 30),
        coverage_study.Setting("lognormal", "strong", 30, skew=0.25),
        coverage_study.Setting("listed", "strong", 60, ids="samples"),
        coverage_study.Setting("listed", "strong", 60, ids="people"),
        coverage_study.Setting("time", "weak", 5000, likeness=0.9),
    ],
    ids=lambda setting: f"{setting.design}-{setting.ids}",
)
def test_coverage_on_a_slice_of_the_study(setting):
    assert min(share for share, _ in coverage_study.measure(setting, runs=100).values()) >= 0.9
    assert min(share for share, _ in coverage_study.measure(setting, runs=40, method="exact").values()) < 0.85


def test_intervals_are_narrow_enough_to_use():
    assert 1 < coverage_study.measure(coverage_study.Setting("independent", "weak", 3000), runs=300)["EER", 0][1] < 1.45
    auc = verdet.evaluate(made_up.door_lock(0)).auc
    assert 1 - auc.low < 3.5 * (1 - auc.value)


def test_one_upper_limit_for_a_rate_on_one_screen():
    table = two_classes(np.ones(50), np.arange(254) < 1)
    evaluated, counted = (
        " ".join(repr(result).split())
        for result in (verdet.evaluate(table, threshold=0.5), verdet.counts(fp=1, tn=253))
    )
    assert "to 2.174%" in evaluated and "could be 2.174%" in evaluated and "1.85" not in evaluated
    assert "at most 1.854%" in counted and "could be 1.854%" in counted and "2.17" not in counted


@pytest.mark.parametrize("errors", [0, 20, 50])
def test_errors_never_prove_more_than_none_at_a_high_confidence(errors):
    table = two_classes(np.arange(5000) >= errors, [], subject=np.arange(5000) % 50)
    assert verdet.evaluate(table, threshold=0.5, confidence=0.999).points[0].frr.high >= 0.141
