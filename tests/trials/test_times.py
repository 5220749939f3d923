from datetime import datetime, timedelta

import model
import numpy as np
import polars as pl
import pytest
from cases.people_and_time import one_reference_a_person, width
from helpers import codes, figures
from pytest import approx

import verdet
from verdet import InputError, check, choose_threshold


def series(rng, likeness, size=6000, start=0):
    return model.time_series(rng, size, likeness, mu=7).with_columns(pl.col("time") + start)


def test_blocks_grow_with_the_likeness_of_neighbours(rng):
    results = [verdet.evaluate(series(rng, likeness), time="time", threshold=1) for likeness in (0, 0.7, 0.95)]
    blocks = [next(f.details["blocks"] for f in result.findings if f.code == "time-blocks") for result in results]
    assert blocks[0] == 6000 and blocks[0] / 4 > blocks[1] > blocks[2] >= 20
    widths = [result.points[0].far.high - result.points[0].far.low for result in results]
    assert widths[0] * 2.5 < widths[2] and results[2].trials.subjects is None


def test_times_may_be_dates_in_any_order(rng):
    table = series(rng, 0.9).with_columns(pl.col("time") // 3)
    dates = [(datetime(2025, 1, 1) + timedelta(minutes=n)).strftime("%Y/%m/%d %H:%M") for n in table["time"]]
    table.with_columns(time=pl.Series(dates)).sample(fraction=1, shuffle=True, seed=0).write_csv("dated.csv")
    assert figures(verdet.evaluate("dated.csv", time="time")) == figures(verdet.evaluate(table, time="time"))


@pytest.mark.parametrize("more", [{}, {"independent": True}, {"people": 1000}])
def test_no_pass_while_long_blocks_still_correlate(rng, more):
    at = {"time": "time", "threshold": 4.5, "max_far": 0.3, **more}
    assert check(series(rng, 0.5), **at).verdict == "pass"
    drifting = series(rng, 0).with_columns(pl.col("score") + pl.col("time") / 6000)
    few_days = series(rng, 0).with_columns(pl.col("time") // 400)
    for table in (drifting, few_days):
        result = check(table, **at)
        assert result.reason == "independence-unknown" and "time-blocks" in codes(result, "warning")
    assert check(series(rng, 0.9), **at, interval="exact").reason == "interval-assumes-independence"


def test_a_rare_class_that_comes_in_bursts(rng):
    label = (np.arange(20_000) % 2000 < 40).astype(int)
    bursts = rng.normal(size=10).repeat(2000) * label
    table = {"time": np.arange(20_000), "label": label, "score": 3 * label + 2 * bursts + rng.normal(size=20_000)}
    timed, plain = (verdet.evaluate(table, threshold=2, **more).points[0].frr for more in ({"time": "time"}, {}))
    assert timed.high - timed.low > 2 * (plain.high - plain.low)


def test_a_time_column_is_offered_where_neighbours_are_alike(rng):
    alike = series(rng, 0.8).rename({"time": "created_at"}).sample(fraction=1, shuffle=True, seed=0)
    [finding] = (f for f in verdet.evaluate(alike, independent=True).findings if f.code == "time-order")
    assert (finding.severity, finding.advice) == ("warning", "Give --time 'created_at'.")
    unrelated = [series(rng, 0, size) for size in (40, 300, 6000) for _ in range(5)]
    latency = series(rng, 0).select("label", "score", match_time_ms="score")
    for table in (*unrelated, series(rng, 0.8).with_columns(time=pl.lit("day")), latency, one_after_another(rng)):
        assert "time-order" not in codes(verdet.evaluate(table))
    days = series(rng, 0).select(
        "label", pl.col("score") + rng.normal(0, 0.4, 30).repeat(200), day=np.arange(6000) // 200
    )
    others = [model.time_series(rng, 20_000, 0.9, kind=kind) for kind in ("bursts", "customers")]
    for table in (days, alike.rename({"created_at": "TransactionDT"}), *others):
        assert "time-order" in codes(verdet.evaluate(table), "warning")


def one_after_another(rng):
    """Each subject's rows follow one another, so neighbours in time are alike only as subjects are."""
    return series(rng, 0).with_columns(
        pl.col("score") + rng.normal(size=60).repeat(100), subject=np.arange(6000) // 100
    )


@pytest.mark.parametrize("kind", ["bursts", "spread", "customers"])
def test_errors_that_come_in_runs_widen_the_interval(rng, kind):
    table = model.time_series(rng, 20_000, 0.95, kind=kind)
    assert width(table, time="time") > 2 * width(table)


def test_blocks_go_by_the_scores_after_the_steps(rng):
    table = series(rng, 0).with_columns(quality=rng.random(60).repeat(100))
    gate = {"side": "frr", "quality": "quality", "min_quality": 0.1}
    assert width(table, time="time", **gate) > 3 * width(table, **gate)


def test_time_beside_subjects(rng):
    people = one_after_another(rng)
    assert width(people, time="time") == width(people)
    customers = model.time_series(rng, 6000, 0.9, mu=7, kind="customers")
    at = {"time": "time", "threshold": 4.5, "max_far": 0.3}
    timed, blocks_alone = check(customers, **at), check(customers.drop("customer"), **at)
    assert timed.test.far == blocks_alone.test.far and timed.trials.subjects == customers["customer"].n_unique()
    drifting = customers.with_columns(pl.col("score") + pl.col("time") / 2000)
    assert (timed.verdict, check(drifting, **at).reason) == ("pass", "independence-unknown")
    with pytest.raises(InputError, match="both subjects and likeness in time"):
        check(customers, interval="bootstrap", **at)


def test_time_does_not_excuse_ids_that_recur(rng):
    table, at = series(rng, 0).with_columns(reference=np.arange(6000) % 20), {"threshold": 3.5, "max_frr": 0.3}
    assert check(table, time="time", **at).reason == "independence-unknown"
    assert check(table, time="time", people=20, **at).verdict == "pass"


@pytest.mark.parametrize("order", [["steady", "drifting"], ["drifting", "steady"]])
def test_compare_judges_each_system_in_its_own_blocks(rng, order):
    table = series(rng, 0).with_columns(steady="score", drifting=pl.col("score") + pl.col("time") / 6000).drop("score")
    at = {"time": "time", "threshold": 4.5, "max_far": 0.01}
    for shipped in verdet.compare(table, score=order, replicates=50, **at).shipped:
        alone = check(table, score=shipped.name, **at)
        assert (shipped.point.far, shipped.verdict) == (alone.test.far, alone.verdict)
        assert (alone.verdict == "pass") == (shipped.name == "steady") and not alone.more_data


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S UTC", "%Y%m%d_%H%M%S", "%Y%m%dT%H%M%S", "%Y年%m月%d日 %H时%M分"])
def test_spellings_of_times(rng, form):
    table = series(rng, 0.9, 2000)
    dates = pl.Series([(datetime(2025, 1, 1) + timedelta(minutes=n)).strftime(form) for n in table["time"]])
    assert width(table.with_columns(time=dates), time="time") == width(table, time="time")


def test_columns_that_cannot_be_times(rng):
    table = series(rng, 0, 90).with_columns(day=pl.Series(["03032025", "01042025", "28022025"] * 30))
    for column, message in (("day", "year last"), ("score", "cannot be time=")):
        with pytest.raises(InputError, match=message):
            verdet.evaluate(table, score="score", time=column)


def test_no_size_is_advised_where_more_trials_cannot_pass(rng):
    for limit in (0.02, 0.5):
        advice = choose_threshold(one_reference_a_person(rng), max_frr=limit).advice
        assert not advice.more_data and not advice.test_trials


def test_a_policy_remembers_its_time_column(rng):
    dev, later = series(rng, 0.8), series(rng, 0.8, start=6000)
    choice = choose_threshold(dev, test=later, time="time", max_far=0.1, max_frr=0.1, save="p.json")
    assert choice.verdict == "pass" and check(later, "p.json").test == choice.test
    with pytest.raises(InputError, match="no column 'time'"):
        check(later.drop("time"), "p.json")
    assert "overlapping-times" in codes(check(series(rng, 0.8, start=3000), "p.json", dev=dev), "warning")
    assert "overlapping-times" not in codes(choice)


def test_split_by_time(rng, cli):
    table = series(rng, 0.5, 1000).with_columns(pl.col("time") // 7)
    table.sample(fraction=1, shuffle=True, seed=0).write_csv("log.csv")
    assert "oldest first" in cli("split", "log.csv", "--out", "sets", "--time", "time", "--shares", "0.6,0.2,0.2").text
    train, dev, test = (pl.read_csv(f"sets/{name}.csv")["time"] for name in ("train", "dev", "test"))
    assert train.max() < dev.min() and dev.max() < test.min() and len(train) + len(dev) + len(test) == 1000
    assert (len(train), len(dev)) == (approx(600, abs=7), approx(200, abs=7))
    customers = verdet.split(table.with_columns(customer=pl.int_range(pl.len()) % 50), time="time")
    assert [part.subjects for part in customers.sets] == [50, 50] and "shared-subjects" in codes(customers)
