"""Limits on alarms and precision, money, review, gains and rates per hour, against plain counting."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from cases.payments import at_least, at_most, payments
from scipy.stats import chi2, norm

import verdet
from verdet import InputError, Policy

DEV, TEST = payments(), payments(1)
SCORES, FRAUD, AMOUNTS = (DEV[name].to_numpy() for name in ("score", "is_fraud", "amount"))
FLAGS = np.sort(SCORES)[:, None] <= SCORES


def choose(frame=DEV, **options):
    return verdet.choose_threshold(frame, **{"independent": True, "label": "is_fraud", "score": "score"} | options)


def test_the_alarm_limit_takes_as_many_as_its_bound_allows_and_needs_no_labels():
    allowed = max(count for count in range(300) if at_most(count, len(DEV)) <= 0.05)
    labelled = choose(max_alarm_rate=0.05).policy
    bare = verdet.choose_threshold(DEV.select("score"), max_alarm_rate=0.05, independent=True).policy
    assert labelled.decide(SCORES).sum() == bare.decide(SCORES).sum() == allowed
    [found] = verdet.check(TEST.select("score"), bare).requirements
    assert found.measured.at_most == pytest.approx(at_most(bare.decide(TEST["score"]).sum(), len(TEST)))


def test_at_another_prevalence_the_rates_of_the_classes_are_mixed_anew():
    [point] = verdet.evaluate(DEV, threshold=2, prevalence=0.01).points
    hits, wrong = 0.01 * np.mean(SCORES[FRAUD == 1] >= 2), 0.99 * np.mean(SCORES[FRAUD == 0] >= 2)
    assert (point.alarm_rate.value, point.precision) == pytest.approx((hits + wrong, hits / (hits + wrong)))


@pytest.mark.parametrize("pick", ["f1", "cost"])
def test_a_pick_is_the_best_of_every_threshold(pick):
    costs = {"cost_fp": 7, "cost_fn": "amount"} if pick == "cost" else {}
    choice = choose(pick=pick, **costs)

    def badness(flags):
        if pick == "f1":
            return -2 * (flags @ FRAUD) / (flags.sum(-1) + FRAUD.sum())
        return 7 * (flags @ (1 - FRAUD)) + ~flags @ (FRAUD * AMOUNTS)

    assert badness(choice.policy.decide(SCORES)) == pytest.approx(badness(FLAGS).min())
    if costs:
        assert choice.dev.cost == pytest.approx(badness(FLAGS).min())
        assert choice.dev.fn == np.sum(FRAUD[~choice.policy.decide(SCORES)])


@pytest.mark.parametrize(("by", "mirrored", "review"), list(product([None, "shop"], [False, True], [False, True])))
def test_the_options_together_reach_the_policy_the_verdict_and_the_report(by, mirrored, review):
    dev, test = (frame.with_columns(pl.col("score") * (-1 if mirrored else 1)) for frame in (DEV, TEST))
    limits = {"max_alarm_rate": 0.12, "min_precision": 0.7} | ({"max_fnr": 0.1, "review": True} if review else {})
    choose(dev, **limits, threshold_by=by, lower_is_positive=mirrored, cost_fp=3, cost_fn="amount", save="p.json")
    policy = Policy.load("p.json")
    result, flags, fraud = verdet.check(test, "p.json"), policy.decide(test), test["is_fraud"].to_numpy() == 1
    assert result.test.cost == pytest.approx(3 * np.sum(flags & ~fraud) + test["amount"].filter(~flags & fraud).sum())
    routes = np.asarray(policy.route(test))
    assert ((routes == "positive") == flags).all()
    assert (routes == "review").any() == review
    for found in result.requirements:
        rows = np.ones(len(test), bool) if found.of is None else (test["shop"] == found.of).to_numpy()
        count, total = {
            "alarm": (flags[rows].sum(), rows.sum()),
            "precision": ((flags & fraud)[rows].sum(), flags[rows].sum()),
            "frr": (((routes == "negative") & fraud)[rows].sum(), fraud[rows].sum()),
        }[found.rate]
        assert (found.measured.errors, found.measured.total) == (count, total)
        if not by or found.rate != "frr" or found.of:
            met = at_least(count, total) >= 0.7 if found.rate == "precision" else at_most(count, total) <= found.limit
            assert (found.verdict == "pass") == met
    assert {found.rate for found in result.requirements} == {"alarm", "precision", *["frr"] * review}
    verdet.save_report(result, "report.html")


def test_two_thresholds_meet_what_one_cannot():
    limits = {"max_fpr": 0.01, "max_fnr": 0.05}
    alone, choice = choose(**limits), choose(**limits, review=True)
    assert (alone.status, choice.status) == ("infeasible", "found")
    assert "review" in str(alone)
    low, high = choice.review.low, choice.review.high
    between = np.sum((low <= SCORES) & (high > SCORES))
    assert (choice.review.share.errors, choice.review.share.at_most) == (between, pytest.approx(at_most(between, 4000)))
    assert at_most(np.sum(SCORES[FRAUD == 0] >= high), np.sum(1 - FRAUD)) <= 0.01
    assert at_most(np.sum(SCORES[FRAUD == 1] < low), FRAUD.sum()) <= 0.05
    assert choose(**limits, review=True, max_review=0.01).status == "infeasible"


def test_every_scenario_can_be_held_to_the_miss_limit():
    for limits in ({"max_fnr": 0.1}, {"max_fnr": 0.1, "max_fpr": 0.5, "budget": "all"}):
        policy = choose(**limits, threshold_by="shop").policy
        assert {"web", "till"} <= {r.of for r in verdet.check(TEST, policy).requirements if r.rate == "frr"}
        for (_,), own in DEV.filter(is_fraud=1).group_by("shop"):
            assert at_most(np.sum(~policy.decide(own)), len(own)) <= 0.1


@pytest.mark.parametrize("mirrored", [False, True])
def test_gains_keep_ties_together(mirrored):
    scores = SCORES.round(1)
    frame = {"score": -scores if mirrored else scores, "label": FRAUD}
    bins = verdet.evaluate(frame, bins=10, lower_is_positive=mirrored).bins
    assert sum(one.rows for one in bins) == len(scores)
    for place, one in enumerate(bins, 1):
        low, high = (-one.high, -one.low) if mirrored else (one.low, one.high)
        inside, so_far = (scores >= low) & (scores <= high), scores >= low
        assert (one.rows, one.positives) == (inside.sum(), FRAUD[inside].sum())
        assert one.lift == pytest.approx(FRAUD[inside].mean() / FRAUD.mean())
        assert one.ks == pytest.approx(abs(so_far[FRAUD == 1].mean() - so_far[FRAUD == 0].mean()))
        assert np.mean(scores > low) < place / 10 <= so_far.mean() + 1e-12


def test_false_alarms_per_hour():
    negatives = DEV.filter(is_fraud=0)
    hours = negatives["seconds"].sum() / 3600
    at_rate, given = verdet.evaluate(DEV, duration="seconds", far="0.1/h", threshold=2).points
    count = (negatives["score"] >= 2).sum()
    assert at_rate.fp == int(0.1 * hours)
    assert (given.per_hour.value, given.per_hour.high) == pytest.approx(
        (count / hours, chi2.ppf(0.975, 2 * count + 2) / 2 / hours)
    )
    choice = choose(duration="seconds", max_far="0.1/h", test=TEST)
    assert choice.dev.fp == max(n for n in range(99) if chi2.ppf(0.95, 2 * n + 2) / 2 <= 0.1 * hours)
    assert [found.rate for found in verdet.check(TEST, choice.policy).requirements] == ["per_hour"]


def test_periods_are_groups_in_order_of_time():
    groups = verdet.evaluate(DEV, time="date", period="month", threshold=2).groups
    months = DEV.group_by(pl.col("date").str.head(7)).agg(pl.col("is_fraud").sum()).sort("date")
    assert [(group.value, group.trials.genuine) for group in groups] == months.rows()


@pytest.mark.parametrize("limit", [{"max_alarm_rate": 0.05}, {"min_precision": 0.6}])
def test_a_found_threshold_seldom_breaks_its_limit(limit):
    broken = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        label = rng.random(1500) < 0.1
        choice = verdet.choose_threshold({"score": rng.normal(2 * label), "label": label}, independent=True, **limit)
        if choice.status == "found":
            hits, wrong = 0.1 * norm.sf(choice.policy.threshold - 2), 0.9 * norm.sf(choice.policy.threshold)
            broken.append(hits + wrong > 0.05 if "max_alarm_rate" in limit else hits / (hits + wrong) < 0.6)
    assert len(broken) > 90
    assert sum(broken) <= 10


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (pl.col("amount") - 50, {"cost_fp": 1, "cost_fn": "amount"}, "0 or more"),
        (
            pl.col("amount").replace(DEV.filter(is_fraud=1)["amount"][0], None),
            {"cost_fp": 1, "cost_fn": "amount"},
            "amount",
        ),
        (-pl.col("seconds"), {"duration": "seconds"}, "0 or more"),
        (pl.col("seconds") * 0, {"duration": "seconds"}, "no time at all"),
        (pl.col("date") + "x", {"time": "date", "period": "month"}, "date"),
        (pl.col("date"), {"far": "1/h"}, "needs duration"),
        (pl.col("date"), {"cost_fp": 1}, "go together"),
    ],
)
def test_bad_amounts_and_dates(change, options, message):
    with pytest.raises(InputError, match=message):
        verdet.evaluate(DEV.with_columns(change), **options)


@pytest.mark.parametrize("other", [{}, {"max_alarm_rate": 0.225}, {"max_alarm_rate": 0.05}, {"max_fnr": 0.5}])
def test_precision_that_dips_is_met_all_through_the_range(other):
    rng = np.random.default_rng(0)
    scores = rng.random(20_000)
    chance = np.select([scores > 0.96, scores > 0.88, scores > 0.55], [0.95, 0.15, 0.97], 0.02)
    frame = pl.DataFrame({"score": scores, "is_fraud": (rng.random(20_000) < chance).astype(int)})
    choice = choose(frame, min_precision=0.75, **other)
    assert choice.status == "found"
    for threshold in (choice.threshold, *np.linspace(choice.range.low, choice.range.high, 40)):
        own = frame.filter(pl.col("score") >= threshold)["is_fraud"]
        assert at_least(own.sum(), len(own)) >= 0.75


def test_a_score_that_most_rows_have_gets_a_bin_to_itself():
    scores = np.where(SCORES > 3, SCORES, 0)
    assert [one.rows for one in verdet.evaluate(score=scores, label=FRAUD, bins=10).bins] == [
        sum(SCORES > 3),
        sum(SCORES <= 3),
    ]
    for sign in (1, -1):
        assert verdet.monitor({"score": sign * SCORES.clip(0)}, dev={"score": sign * scores}).status == "shifted"
