from itertools import product
from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from cases.thresholds import day_and_night
from helpers import write
from pytest import approx
from scipy import stats

import verdet
from verdet import InputError, Policy, check, choose_threshold

LIMITS = {"max_far": 0.02, "max_frr": 0.1, "independent": True}


def test_scenarios(rng):
    dev, test = day_and_night(rng), day_and_night(rng)
    choice = choose_threshold(
        dev,
        test=test,
        threshold_by="light",
        traffic="day=70%,night=0.3",
        impostor_traffic={"day": 0.1, "night": 0.9},
        **LIMITS,
    )
    day, night = choice.scenarios
    assert (choice.status, choice.verdict, choice.threshold) == ("found", "pass", None)
    assert day.threshold < night.threshold and max(day.dev.far.at_most, night.dev.far.at_most) <= 0.02
    assert choice.test.frr.value == approx(0.7 * day.test.frr.value + 0.3 * night.test.frr.value)
    assert choice.test.far.at_most == approx(0.1 * day.test.far.high + 0.9 * night.test.far.high)
    assert choice.one_threshold.frr.value > choice.dev.frr.value
    assert choice.policy.decide(test).sum() == choice.test.tp + choice.test.fp
    between = (day.threshold + night.threshold) / 2
    assert (choice.policy.decide(between, light="day"), choice.policy.decide({"score": between, "light": "night"})) == (
        True,
        False,
    )
    with pytest.raises(InputError, match="does not know 'dusk'"):
        check(test.with_columns(pl.col("light").replace("day", "dusk")), choice.policy)
    with pytest.raises(InputError, match="no trial of the policy's scenarios 'night'"):
        check(test, choice.policy, where="light=day")


@pytest.mark.parametrize("basis", ["observed", "bounds"])
@pytest.mark.parametrize("seed", range(6))
def test_shared_budget_matches_brute_force(seed, basis):
    rng, shares, limit = np.random.default_rng(seed), [0.5, 0.3, 0.2], 0.3
    parts = [
        model.independent(rng, 8, 30, mu).with_columns(pl.col("score").round(1), s=pl.lit(n))
        for n, mu in zip("abc", (0.5, 1, 2), strict=True)
    ]
    options = []
    for part, share in zip(parts, shares, strict=True):
        points = verdet.Curve.from_labels(part["label"], part["score"]).points()
        cost = (
            points.far
            if basis == "observed"
            else np.nan_to_num(stats.beta.ppf(1 - 0.05 / 3, points.fp + 1, 30 - points.fp), nan=1)
        )
        options.append(list(zip(share * cost, share * points.frr, strict=True)))
    best = min(a[1] + b[1] + c[1] for a, b, c in product(*options) if a[0] + b[0] + c[0] <= limit + 1e-12)
    choice = choose_threshold(
        pl.concat(parts), threshold_by="s", budget="shared", traffic="a=0.5,b=0.3,c=0.2", max_far=limit, basis=basis
    )
    assert (choice.status, choice.dev.frr.value) == ("found", approx(best))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"traffic": "day=0.5,night=0.6"}, "sum to 1.1"),
        ({"traffic": "day=-0.5,night=1.5"}, "from 0 to 1"),
        ({"traffic": "day=0.5,dusk=0.5"}, "'dusk'"),
        ({"where": "score>-0.5", "threshold_by": "label"}, "has no"),
    ],
)
def test_bad_scenarios(rng, options, message):
    with pytest.raises(InputError, match=message):
        choose_threshold(day_and_night(rng, 20, 50), **({"threshold_by": "light"} | options), **LIMITS)


def test_evaluate_weights_by_traffic(rng):
    result = verdet.evaluate(day_and_night(rng), by="light", traffic="day=0.9,night=0.1", far=0.01)
    [point], (day, night) = result.points, (group.points[0] for group in result.groups)
    assert point.far.value == approx(0.9 * day.far.value + 0.1 * night.far.value)
    assert 0.0096 < point.far.value <= 0.01 and point.threshold == day.threshold


def test_one_threshold_weighted_by_traffic(rng):
    dev, test = day_and_night(rng), day_and_night(rng)
    choice = choose_threshold(dev, test=test, by="light", traffic="day=0.1,night=0.9", max_far=0.02, save="p.json")
    assert 0.019 < choice.dev.far.at_most <= 0.02 and choice.policy.decide(choice.threshold)
    assert check(test, "p.json").test == choice.test
    with pytest.raises(InputError, match="damaged"):
        Policy.load(write("p.json", Path("p.json").read_text().replace('"night": 0.9', '"night": 0.1')))
    hopeless = choose_threshold(
        dev, threshold_by="light", traffic="day=0.1,night=0.9", max_far=0.001, max_frr=0.001
    ).advice
    assert hopeless.frr_at_far_limit.fp == 6 and hopeless.second_factor.max_far < 1
