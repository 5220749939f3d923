import math
from collections import Counter
from itertools import combinations

import coverage_study
import model
import numpy as np
import polars as pl
import pytest
import summaries_study
import verdicts_study
from helpers import codes, figures, two_classes
from pytest import approx
from scipy import stats

import verdet
from verdet.cli import made_up
from verdet.curve import ClassTrials, Rule
from verdet.uncertainty import Evidence, bin_masses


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


@pytest.mark.parametrize("subjects", [False, True])
def test_a_named_bootstrap_is_given_from_few_errors(rng, subjects):
    def bound(errors, interval="bootstrap"):
        columns = {"subject": np.arange(2500) % 500} if subjects else {}
        table = two_classes([], np.arange(2500) < errors, **columns)
        return verdet.check(table, threshold=0.5, max_far=0.01, interval=interval, confidence=0.8, replicates=5000)

    result = bound(15)
    assert (result.test.far.method, result.test.far.at_most) == ("bootstrap", stats.binom.ppf(0.8, 2500, 0.006) / 2500)
    assert "few-errors" in codes(result, "warning") and "--interval bootstrap" in " ".join(repr(result).split())
    assert result.verdict == ("pass" if subjects else "inconclusive")
    for interval in ("bootstrap", "wilson"):
        none = bound(0, interval).test.far.at_most
        assert all(bound(errors, interval).test.far.at_most >= none for errors in (1, 2, 3))
        assert not subjects or none >= 1 - 0.2 ** (1 / 500) - 1e-12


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
    monkeypatch.setattr(bin_masses, "_MOST_MULTIPLIED", most)
    first, second = rng.integers(8, size=(2, 600))
    bins = rng.choice(4, 600, p=[0.55, 0.05, 0.3, 0.1])
    trials = ClassTrials(rng.random(600), first, second, rng.random(600) if weighted else None)
    clusters = Evidence.of_trials(trials, trials, Rule()).clusters[1]
    draws = np.append(rng.poisson(2, 8) + 1, 1)
    one, other = draws[first], np.where(first == second, 1, draws[second])
    multiplied = np.isin(bins, {0: [], 150: [1, 3], 10**6: range(4)}[most])
    expected = np.bincount(
        bins, np.where(multiplied, one * other, one + other - 1) * (clusters.amounts if weighted else 1)
    )
    assert bin_masses.BinMasses(clusters, bins, 4)(draws[:, None])[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "setting",
    [("independent", (100, 400), 2.5), ("weighted", (100, 10_000), 4.0), ("sparse", ("strong", 100), 2.5)],
    ids=lambda setting: setting[0],
)
def test_summaries_of_a_curve_hold_the_truth_and_are_not_too_wide(setting):
    for name, (coverage, width) in summaries_study.measure(setting, runs=100).items():
        assert coverage >= 0.9 and 0.8 < width < 4, name


def test_cllr_of_huge_scores(rng):
    table = model.table(rng, 20)
    table = table.with_columns(score=pl.when(pl.int_range(pl.len()) < 2).then(-1e300).otherwise("score"))
    cllr = verdet.evaluate(table, cllr=True).calibration.cllr
    assert cllr.low < cllr.value < cllr.high < math.inf


def test_one_upper_limit_for_a_rate_on_one_screen():
    table = two_classes(np.ones(50), np.arange(254) < 1)
    evaluated, counted = (
        " ".join(repr(result).split())
        for result in (verdet.evaluate(table, threshold=0.5), verdet.counts(fp=1, tn=253))
    )
    assert "to 2.17%" in evaluated and "could be 2.17%" in evaluated and "1.85%" not in evaluated
    assert "at most 1.85%" in counted and "could be 1.85%" in counted and "2.17%" not in counted


def test_advice_for_more_data_is_in_subjects_and_proves_the_limit(rng):
    def people(count):
        table = two_classes(np.ones(count * 10), [], subject=np.arange(count * 10) % count)
        return verdet.check(table, threshold=0.5, max_frr=0.01)

    [need] = people(60).more_data
    assert need.subjects == 380 and "about 380 subjects" in " ".join(repr(people(60)).split())
    assert (people(need.subjects).verdict, people(360).verdict) == ("pass", "inconclusive")

    def all_pairs(count):
        return verdet.check(model.table(rng, count, mu=20), threshold=10, max_far=0.001)

    [need] = all_pairs(20).more_data
    assert 87 <= need.subjects <= 92 and all_pairs(need.subjects).verdict == "pass"


def test_advice_for_more_data_covers_attacks():
    def masks(count):
        return {"label": ["1"] * 500 + ["0"] * 500 + ["mask"] * count, "score": [1] * 500 + [0] * (500 + count)}

    options = {"attack": "mask", "max_attack_rate": 0.02, "independent": True}
    for [need] in (
        verdet.check(masks(50), threshold=0.5, **options).more_data,
        verdet.choose_threshold(masks(50), **options).advice.more_data,
    ):
        assert (need.rate, need.trials) == ("attack", 150)
    assert verdet.check(masks(150), threshold=0.5, **options).verdict == "pass"
    assert verdet.choose_threshold(masks(500), **options).advice.test_trials["attack"] >= 150


@pytest.mark.parametrize("job", [("far", 0.01, 0.003, 0), ("frr", 0.05, 0.02, 0)])
def test_the_subjects_that_plan_asks_for_mostly_pass(job):
    assert 0.72 <= verdicts_study.power(job, runs=150) < 0.98


@pytest.mark.parametrize("who", ["subjects", "`--weight`"])
def test_a_saved_policy_passes_a_good_system_and_hardly_one_just_over_a_limit(who):
    just_over, good = verdicts_study.pass_share((who, *verdicts_study.COMBINATIONS["`--budget shared`"][2]), runs=30)
    assert just_over <= 0.1 and good == 1


@pytest.mark.parametrize("design", ["balanced", "sparse"])
def test_the_advised_test_mostly_passes(rng, design):
    choice = verdet.choose_threshold(model.table(rng, 100, design, "weak", 5.5), max_far=0.01, max_frr=0.2)
    subjects = choice.advice.test_subjects
    tests = (model.table(rng, subjects, design, "weak", 5.5, prefix="t") for _ in range(10))
    assert subjects <= 100 and sum(verdet.check(test, choice.policy).verdict == "pass" for test in tests) >= 7


@pytest.mark.parametrize("errors", [0, 20, 50])
def test_errors_never_prove_more_than_none_at_a_high_confidence(errors):
    table = two_classes(np.arange(5000) >= errors, [], subject=np.arange(5000) % 50)
    assert verdet.evaluate(table, threshold=0.5, confidence=0.999).points[0].frr.high >= 0.141


def test_a_bootstrap_of_no_errors_is_the_default_bound():
    table = two_classes(np.ones(400), [], subject=np.arange(400) % 200)
    default, named = (verdet.check(table, threshold=0.5, max_frr=0.016, interval=i) for i in ("auto", "bootstrap"))
    assert (named.test.frr, named.verdict) == (default.test.frr, "inconclusive")
