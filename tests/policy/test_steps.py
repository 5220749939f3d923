import model
import numpy as np
import polars as pl
import pytest
from helpers import figures, two_classes
from pytest import approx

import verdet
from verdet import InputError, Policy, choose_threshold
from verdet.options import Options
from verdet.policy.cross_fitting import fit_steps


def two_factors(rng, genuine=500, impostor=4000):
    table = model.independent(rng, genuine, impostor, 3).rename({"score": "face"})
    device = rng.choice(["a", "b"], len(table))
    return table.with_columns(
        face=pl.col("face") + 3 * (device == "b"),
        finger=50 - 10 * (rng.normal(size=len(table)) + 3 * table["label"].to_numpy()),
        device=pl.Series(device),
        quality=rng.random(len(table)),
    )


FACTORS = {"score": ["face", "finger"], "distance_for": "finger", "normalize_by": "device"}


@pytest.mark.parametrize(
    "options",
    [
        {"score": "face", "normalize_by": "device"},
        {"score": "finger", "distance": True, "calibrate": True},
        {"score": "face", "quality": "quality", "min_quality": 0.02},
        *({**FACTORS, "fuse": method} for method in ("logistic", "mean", "and", "or")),
    ],
)
def test_steps_are_saved_and_replayed(rng, options):
    dev, test = two_factors(rng), two_factors(rng)
    test = test.with_columns(pl.when(pl.int_range(pl.len()) % 97 > 0).then("finger").alias("finger"))
    choice = choose_threshold(dev, test=test, max_far=0.01, missing="reject", save="p.json", **options)
    policy = Policy.load("p.json")
    decisions = policy.decide(test)
    assert (decisions[:500].sum(), decisions[500:].sum()) == (choice.test.tp, choice.test.fp)
    assert [policy.decide(row) for row in test.iter_rows(named=True)] == decisions.tolist()
    assert verdet.check(test, policy, missing="reject").test == choice.test
    assert verdet.evaluate(test, policy=policy, missing="reject").points[0].fp == choice.test.fp


def test_normalizing_uses_the_impostors_moments(rng):
    table = two_factors(rng)
    result = verdet.evaluate(table, score="face", normalize_by="device")
    own = table.filter(label=0, device="b")["face"]
    assert (*result.steps.normalize.means["b"], *result.steps.normalize.deviations["b"]) == approx(
        (own.mean(), own.std(0))
    )
    assert result.eer.value < 0.6 * verdet.evaluate(table, score="face").eer.value
    assert figures(verdet.evaluate(table.reverse(), score="face", normalize_by="device")) == figures(result)
    with pytest.raises(InputError, match="at least 100"):
        verdet.evaluate(table.head(650), score="face", normalize_by="device")
    with pytest.raises(InputError, match="not all equal"):
        verdet.evaluate(table.with_columns(face=pl.lit(0.1)), score="face", normalize_by="device")
    with pytest.raises(InputError, match="does not know 'c'"):
        choose_threshold(table, score="face", normalize_by="device", pick="eer").policy.decide(1.0, device="c")


def test_a_subject_does_not_help_to_fit_its_own_scores(rng):
    table = model.table(rng, 30).with_columns(device=pl.lit("a"))
    theirs = (table["probe_subject"] == "s9").to_numpy()
    changed = table.with_columns(pl.col("score") + 50 * ((table["reference_subject"] == "s9").to_numpy() & ~theirs))
    before, after = (fit_steps(verdet.Trials(t), Options(normalize_by="device"))[1] for t in (table, changed))
    assert np.array_equal(before[theirs], after[theirs]) and not np.allclose(before[:20], after[:20])


@pytest.mark.parametrize("method", ["logistic", "mean", "and", "or"])
def test_fusion_beats_each_factor(rng, method):
    result = verdet.evaluate(two_factors(rng, 1500, 8000), **FACTORS, fuse=method, far=0.005)
    assert result.points[0].frr.value < 0.7 * min(factor.points[0].frr.value for factor in result.fusion.factors)
    [dependence] = result.fusion.dependence
    assert dependence.false_accepts.both == approx(dependence.false_accepts.if_independent, rel=0.3)


def test_calibration_gives_log_likelihood_ratios(rng):
    result = verdet.evaluate(model.independent(rng, 20_000, 40_000, 2), calibrate=True, dcf=0.1)
    assert (*result.steps.calibrate.weights, result.steps.calibrate.offset) == approx((2, -2), abs=0.06)
    assert 0 < result.calibration.cllr.value - result.calibration.min_cllr.value < 0.005
    assert 0 <= result.dcf[0].actual.value - result.dcf[0].min < 0.02


def test_the_gate_counts_against_frr():
    table = two_classes([9, 9, 1, 9], [9, 1], a=[1, 0.1, 1, 1, 0.1, 1], b=[1, 1, 1, None, 1, 1])
    [point] = verdet.evaluate(table, quality=["a", "b"], min_quality=0.5, threshold=5).points
    assert (point.frr.value, point.fnmr.value, point.far.value, point.fmr.total) == (0.75, 0.5, 0, 1)
    [point] = verdet.evaluate(table, quality=["a", "b"], min_quality=0.5, frr=0.1).points
    assert point.threshold is None and "50%" in point.reason
