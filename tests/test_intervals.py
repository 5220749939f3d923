import math
from collections import Counter
from itertools import combinations

import coverage_study
import model
import numpy as np
import pytest
import summaries_study
from helpers import codes, figures, two_classes
from pytest import approx
from scipy import stats

import verdet
from verdet.curve import ClassTrials, Rule
from verdet.uncertainty import Evidence, lump_masses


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
            (0.0038145388, 0.3037822784),
        ),
        ("far", [(*p, 4, 0) for p in combinations(range(6), 2)], (0, 0.2180193609)),
    ],
)
def test_padded_vectors(side, cells, expected):
    measured = rate(side, cells)
    assert (measured.low, measured.high) == approx(expected, abs=1e-10)
    assert (measured.at_least, measured.at_most, measured.method) == (measured.low, measured.high, "padded")


def padded_upper(total, errors, effect, pad):
    scale = (errors * effect + pad**2) / (errors + pad)
    return stats.beta.ppf(0.975, (errors + pad) / scale, (total - errors) / scale)


def slow_upper(pairs, wrong):
    sizes, errors = (
        Counter(map(frozenset, pairs)),
        Counter(frozenset(p) for p, w in zip(pairs, wrong, strict=True) if w),
    )
    total, count = len(pairs), int(sum(wrong))
    residual = {cell: errors[cell] - count / total * size for cell, size in sizes.items()}
    by_subject = [sum(r for cell, r in residual.items() if s in cell) for s in set().union(*sizes)]
    s1, s2 = sum(r**2 for r in by_subject), sum(r**2 for r in residual.values())
    effect = max(1, max(s1 - s2, s2) * len(by_subject) / (len(by_subject) - 1) / (count * (1 - count / total)))
    return padded_upper(total, count, effect, max(sum(n**2 for n in sizes.values()) / total, effect, *by_subject))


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
    residuals = np.array([values[(first == s) | (second == s)].sum() for s in {*first, *second}])
    total, pad = genuine.sum(), sum(n**2 for n in Counter(first[genuine]).values()) / genuine.sum()
    effect = (residuals**2).sum() * 20 / 19 / (q * total * (1 - q))
    assert result.auc.low == approx(1 - padded_upper(total, q * total, effect, max(pad, residuals.max())))


def test_estimated_thresholds_invert_the_bounds(rng):
    table = model.independent(rng, 150, 400, mu=2)
    result = verdet.evaluate(table, far=0.05, frr=0.2)
    every = verdet.evaluate(table, threshold=result.curve.points().threshold).points
    assert result.eer.low == max(min(p.far.low, p.frr.low) for p in every)
    assert result.eer.high == min(max(p.far.high, p.frr.high) for p in every)
    assert result.points[0].frr.low == [p for p in every if p.far.low >= 0.05][-1].frr.low
    assert result.points[0].frr.high == next(p for p in every if p.far.high <= 0.05).frr.high
    assert result.points[1].far.low == next(p for p in every if p.frr.low >= 0.2).far.low
    assert result.points[1].far.high == [p for p in every if p.frr.high <= 0.2][-1].far.high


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


@pytest.mark.parametrize("subjects", [False, True])
def test_bootstrap_matches_plain_resampling(rng, subjects):
    table = model.table(rng, 80, "sparse", mu=2)
    score, genuine = table["score"].to_numpy(), table["label"].to_numpy() == 1
    first, second = (table[side].str.slice(1).cast(int).to_numpy() for side in ("reference_subject", "probe_subject"))
    slow = []
    for _ in range(1500):
        drawn = rng.multinomial(80, np.full(80, 1 / 80))
        weights = np.where(genuine, drawn[first], drawn[first] * drawn[second])
        for rows in () if subjects else (genuine, ~genuine):
            weights[rows] = rng.multinomial(rows.sum(), np.full(rows.sum(), 1 / rows.sum()))
        curve = verdet.Curve.from_labels(genuine, score, weights=weights)
        slow.append((curve.eer(), curve.auc(), curve.at_far(0.05).frr))
    result = verdet.evaluate(
        table if subjects else table["label", "score"], interval="bootstrap", far=0.05, replicates=4000
    )
    for estimate, (low, high) in zip(
        (result.eer, result.auc, result.points[0].frr), np.quantile(slow, [0.025, 0.975], 0).T, strict=True
    ):
        assert estimate.method == "bootstrap"
        assert (estimate.low, estimate.high) == approx((low, high), abs=0.08 * (high - low))


def test_bootstrap_gives_way_where_errors_are_few(rng):
    assert verdet.evaluate(model.independent(rng, 100, 100), interval="bootstrap").eer.method == "exact"


def test_bands_are_the_pointwise_bounds(rng):
    table = model.table(rng, 30)
    bands = verdet.evaluate(table).bands(30)
    points = verdet.evaluate(table, threshold=bands["threshold"]).points
    assert bands["fp", "far_low", "frr_high"].rows() == [(p.fp, p.far.low, p.frr.high) for p in points]


def test_coverage_on_a_slice_of_the_study():
    covered = coverage_study.measure(("balanced", "strong", 30), runs=120, methods=("auto", "exact"))
    assert min(share for (method, _), (share, _) in covered.items() if method == "auto") >= 0.92
    assert covered["exact", "FAR 1%"][0] < 0.75


def test_groups_differ(rng):
    def groups(errors, size, **columns):
        wrong = np.concatenate([np.arange(size) < count for count in errors])
        table = two_classes([], wrong, site=np.repeat(list("abc")[: len(errors)], size), **columns)
        return verdet.evaluate(table, by="site", threshold=0.5).group_tests[0].far

    large, small = groups([30, 55, 40], 500), groups([0, 6], 40)
    assert large.p == approx(stats.chi2_contingency([[30, 55, 40], [470, 445, 460]]).pvalue)
    assert (small.p, small.method, large.worst) == (approx(stats.fisher_exact([[0, 6], [40, 34]]).pvalue), "exact", "b")
    # The same errors prove nothing when they all come from a person or two.
    assert groups([30, 55, 40], 500, subject=np.arange(1500) // 25).p > 0.3


def test_subject_findings(rng):
    assert "few-subjects" in codes(verdet.evaluate(model.table(rng, 15, mu=2)), "note")
    assert "no-subject-ids" in codes(verdet.evaluate(model.independent(rng, 50, 50)), "note")
    table = model.table(rng, 100, "sparse", "weak", mu=6)
    goats = table["probe_subject"].is_in(["s1", "s2", "s3"]) & (table["label"] == 1)
    [finding] = (
        f
        for f in verdet.evaluate(table.with_columns(table["score"] - 7 * goats.cast(int))).findings
        if f.severity == "warning"
    )
    assert (finding.code, sorted(finding.details["subjects"])) == ("dominant-subjects", ["s1", "s2", "s3"])


def test_plan():
    plans = [verdet.plan(max_far=limit) for limit in ("1%", "0.1%", "0.01%")]
    assert [(plan.impostor_trials, plan.subjects, plan.genuine_trials) for plan in plans] == [
        (299, 28, None),
        (2995, 87, None),
        (29956, 273, None),
    ]
    assert verdet.plan(max_far=0.001, max_frr=0.05).impostor_trials == 3688
    [need] = verdet.plan(max_frr=0.05, expected_frr=0.02, power=0.9).needs
    assert stats.binom.cdf(need.errors_allowed, need.trials, 0.02) >= 0.9
    assert (
        stats.binom.cdf(need.errors_allowed, need.trials, 0.05)
        <= 0.05
        < stats.binom.cdf(need.errors_allowed, need.trials - 1, 0.05)
    )
    with pytest.raises(verdet.InputError, match="No amount of data"):
        verdet.plan(max_far=0.01, expected_far=0.02)


def test_no_interval_has_zero_width_when_every_trial_failed():
    result = verdet.evaluate(two_classes([np.nan] * 3, [np.nan] * 3), missing="reject", terms="detection")
    assert (result.average_precision.value, result.average_precision.high) == (0, None)
    assert "Average precision 0.0000 at" in repr(result)


@pytest.mark.parametrize("most", [0, 150, 10**6])
@pytest.mark.parametrize("weighted", [False, True])
def test_lump_masses_follow_their_formula(rng, monkeypatch, most, weighted):
    monkeypatch.setattr(lump_masses, "_MOST_MULTIPLIED", most)
    first, second = rng.integers(8, size=(2, 600))
    lumps = rng.choice(4, 600, p=[0.55, 0.05, 0.3, 0.1])
    trials = ClassTrials(rng.random(600), first, second, rng.random(600) if weighted else None)
    clusters = Evidence.of_trials(trials, trials, Rule()).clusters[1]
    draws = np.append(rng.poisson(2, 8) + 1, 1)
    one, other = draws[first], np.where(first == second, 1, draws[second])
    multiplied = np.isin(lumps, {0: [], 150: [1, 3], 10**6: range(4)}[most])
    expected = np.bincount(
        lumps, np.where(multiplied, one * other, one + other - 1) * (clusters.amounts if weighted else 1)
    )
    assert lump_masses.LumpMasses(clusters, lumps, 4)(draws[:, None])[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "setting",
    [("independent", (100, 400), 2.5), ("weighted", (100, 10_000), 4.0), ("sparse", ("strong", 100), 2.5)],
    ids=lambda setting: setting[0],
)
def test_summaries_of_a_curve_hold_the_truth_and_are_not_too_wide(setting):
    for name, (coverage, width) in summaries_study.measure(setting, runs=100).items():
        assert coverage >= 0.9 and 0.8 < width < 4, name
