from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from helpers import two_classes
from pytest import approx
from scipy import stats

import verdet
from verdet import Policy, check, choose_threshold


def errors(point):
    return point.fn, point.fp


@pytest.mark.parametrize("subjects", [False, True])
@pytest.mark.parametrize("options", [{}, {"distance": True, "ties": "reject"}])
def test_range_and_pick_match_a_scan_of_every_threshold(rng, subjects, options):
    table = model.table(rng, 60, "sparse", "weak", mu=4.5) if subjects else model.independent(rng, 300, 3000)
    table = table.with_columns((table["score"] * (-1 if options else 1)).round(2))
    choice = choose_threshold(table, max_far=0.03, max_frr=0.15, **options)
    every = verdet.evaluate(table, threshold=choice.curve.points().threshold, **options).points
    first = 1 + max(index for index, point in enumerate(every) if point.far.high > 0.03)
    inside = every[first : min(index for index, point in enumerate(every) if point.frr.high > 0.15)]
    ends = [
        choice.curve.at_threshold(end) for end in sorted((choice.range.low, choice.range.high), reverse=bool(options))
    ]
    assert (choice.status, list(map(errors, ends))) == ("found", [errors(inside[0]), errors(inside[-1])])
    worst = [sorted((point.far.high / 0.03, point.frr.high / 0.15), reverse=True) for point in inside]
    tied = [point for point, value in zip(inside, worst, strict=True) if value == min(worst)]
    assert errors(choice.dev) == errors(tied[(len(tied) - 1) // 2])
    for pick, end in (("lenient", 0), ("strict", -1)):
        assert errors(choose_threshold(table, max_far=0.03, max_frr=0.15, pick=pick, **options).dev) == errors(
            inside[end]
        )


def test_one_limit_takes_the_end_that_is_best_for_the_other(dev):
    allowed = max(k for k in range(50) if stats.beta.ppf(0.95, k + 1, 1500 - k) <= 0.02)
    choice = choose_threshold(dev, max_far=0.02)
    assert errors(choice.dev) == errors(choice.curve.at_far(allowed / 1500))
    assert choose_threshold(dev, max_far=0.02, basis="observed").dev.fp == 30
    assert errors(choose_threshold(dev, max_frr=0.1, basis="observed").dev) == errors(choice.curve.at_frr(0.1))


@pytest.mark.parametrize(("impostors", "status"), [(3688, "found"), (3687, "unproven")])
def test_plan_gives_what_threshold_needs(impostors, status):
    assert choose_threshold(two_classes(np.ones(72), np.zeros(impostors)), max_far=0.001, max_frr=0.05).status == status


def test_unproven_and_infeasible(dev, cli):
    dev.write_csv("dev.csv")
    ran = cli("threshold", "dev.csv", "--max-far", "0.1%", "--max-frr", "50%", "--save", "p.json", "--json")
    assert (ran.status, ran.json["status"], Policy.load("p.json").status) == (4, "unproven", "unproven")
    assert 3688 <= ran.json["advice"]["more_data"][0]["trials"] < 3900
    before = Path("p.json").read_bytes()
    ran = cli("threshold", "dev.csv", "--max-far", "0.1%", "--max-frr", "1%", "--save", "p.json", "--json")
    assert (ran.status, ran.json["threshold"], Path("p.json").read_bytes()) == (3, None, before)
    second = ran.json["advice"]["second_factor"]
    [alone] = verdet.evaluate(dev, threshold=second["threshold"]).points
    assert (alone.far.value * second["max_far"], 1 - alone.tar.value * (1 - second["max_frr"])) == approx((0.001, 0.01))
    assert "independent" in cli("threshold", "dev.csv", "--max-far", "0.1%", "--max-frr", "1%").text


@pytest.mark.parametrize(
    ("false_accepts", "verdict", "status"), [(2, "pass", 0), (10, "inconclusive", 4), (25, "fail", 3)]
)
def test_verdicts(cli, false_accepts, verdict, status):
    pl.DataFrame(two_classes([1.0], np.arange(1000) < false_accepts)).write_csv("test.csv")
    ran = cli("check", "test.csv", "--threshold", 0.5, "--max-far", "1%", "--independent", "--json")
    assert (ran.json["verdict"], ran.status) == (verdict, status)
    assert cli("check", "test.csv", "--threshold", 0.5).status == 2


def test_attack_limit_and_costs(rng, dev):
    masks = pl.DataFrame({"label": ["mask"] * 300, "score": rng.normal(2, 1, 300)})
    table = pl.concat([dev.with_columns(pl.col("label").cast(pl.String)), masks])
    choice = choose_threshold(table, attack="mask", max_far=0.02, max_attack_rate=0.1)
    assert choice.dev.far.total == 1500 and 0.08 < choice.dev.attacks.high <= 0.1
    assert choice.dev.attacks.errors == (masks["score"] >= choice.threshold).sum()
    assert check(table, attack="mask", threshold=2.5, max_far=0.02, max_attack_rate=0.1).verdict == "fail"
    cheapest = choose_threshold(dev, pick="cost", dcf="0.01,10,1")
    assert cheapest.dev.frr.value + 9.9 * cheapest.dev.far.value == approx(cheapest.curve.min_dcf(0.01, 10, 1))
