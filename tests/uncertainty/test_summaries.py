import math

import model
import numpy as np
import polars as pl
import pytest
import summaries_study
from helpers import two_classes

import verdet
from verdet.curve import ClassTrials, Rule
from verdet.uncertainty import Evidence
from verdet.uncertainty.resampling import bin_masses


def test_no_interval_has_zero_width_when_every_trial_failed():
    result = verdet.evaluate(two_classes([np.nan] * 3, [np.nan] * 3), missing="reject", terms="detection")
    assert (result.average_precision.value, result.average_precision.high) == (0, None)
    assert "Average precision 0.0000 at" in repr(result)


@pytest.mark.parametrize("most", [0, 150, 10**6])
@pytest.mark.parametrize("weighted", [False, True])
def test_bin_masses_follow_their_formula(rng, monkeypatch, most, weighted):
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
