"""Watching a log, against plain counting."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cases.payments import payments, psi
from helpers import codes, figures

import verdet
from verdet import InputError

DEV = payments()
LOG = pl.concat([payments(month, 1500, shift=0.6 * (month > 3), month=month) for month in range(1, 6)])
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def policy():
    return verdet.choose_threshold(DEV, max_fpr=0.05, independent=True).policy


def month(number, log=LOG):
    return log.filter(pl.col("date").str.starts_with(f"2025-{number:02}"))


def test_each_period_has_its_alarms_and_its_psi(policy):
    result = verdet.monitor(LOG.drop("is_fraud"), policy, time="date")
    assert (result.status, result.first_shifted, result.exit_status) == ("shifted", "2025-04", 4)
    assert [period.status for period in result.periods] == ["stable"] * 3 + ["shifted"] * 2
    for number, period in enumerate(result.periods, 1):
        scores = month(number)["score"]
        assert (period.rows, period.alarm_rate.errors) == (1500, policy.decide(scores).sum())
        assert period.psi == pytest.approx(psi(scores, DEV["score"]))
        assert period.verdict is None


def test_labels_give_verdicts_however_they_arrive(policy):
    log = LOG.with_columns(id=pl.format("t{}", pl.int_range(len(LOG))))
    arrived = pl.col("date") < "2025-05"
    blank = verdet.monitor(log.with_columns(pl.when(arrived).then("is_fraud").alias("is_fraud")), policy, time="date")
    keyed = verdet.monitor(log.drop("is_fraud"), policy, time="date", key=log.filter(arrived).select("id", "is_fraud"))
    assert blank.periods == keyed.periods
    assert (blank.status, blank.exit_status) == ("fail", 3)
    assert [period.status for period in blank.periods] == ["stable"] * 3 + ["fail", "shifted"]
    assert blank.periods[3].point.fp == policy.decide(month(4).filter(is_fraud=0)).sum()


def test_labels_of_the_alarms_alone_give_no_verdict(policy):
    log = LOG.with_columns(pl.when(pl.col("score") >= policy.threshold).then("is_fraud").alias("is_fraud"))
    for period in verdet.monitor(log, policy, time="date").periods:
        assert (period.verdict, period.labelled) == (None, period.alarm_rate.value)
        assert "no fair sample" in period.reason


def test_shards_give_what_one_file_gives(policy):
    Path("logs").mkdir()
    for number, part in enumerate(LOG.sample(fraction=1, shuffle=True, seed=0).iter_slices(2000)):
        part.write_csv(f"logs/{number}.csv")
    given = {"time": "date", "period": "week", "by": "shop"}
    assert figures(verdet.monitor("logs", policy, **given)) == figures(verdet.monitor(LOG, policy, **given))


def test_a_group_is_compared_with_its_own_past():
    log = payments(5, 6000).with_columns(pl.col("score") + 0.5 * (pl.col("shop") == "web"))
    [period] = verdet.monitor(log, dev=DEV, by="shop", edges=[0, 1, 2]).periods
    assert {group.value: group.status for group in period.groups} == {"till": "stable", "web": "shifted"}
    for group in period.groups:
        own, past = (frame.filter(shop=group.value)["score"] for frame in (log, DEV))
        assert group.psi == pytest.approx(psi(own, past, [0, 1, 2]))


def test_unknown_scenarios_missing_scores_and_thin_periods_are_counted():
    policy = verdet.choose_threshold(DEV, max_fpr=0.05, threshold_by="shop", independent=True).policy
    row = pl.int_range(pl.len())
    log = pl.concat([month(1), month(2).head(5)]).with_columns(
        shop=pl.when(row < 40).then(pl.lit("app")).otherwise("shop"), score=pl.when(row < 1200).then("score")
    )
    result = verdet.monitor(log, policy, time="date")
    first, second = result.periods
    assert (first.unknown, first.failed, second.status) == (40, 300 / 1460, None)
    assert first.alarm_rate.errors == policy.decide(log[40:1200]).sum()
    assert {"unknown-scenario", "missing-scores", "few-rows"} <= {*codes(result)}


def test_a_policy_of_format_1_needs_the_dev_data():
    with pytest.raises(InputError, match="Give dev= too"):
        verdet.monitor(LOG, FIXTURES / "policy-v1-plain.json")
    assert verdet.monitor(LOG.select("score"), FIXTURES / "policy-v1-plain.json", dev=DEV).periods[0].rows == len(LOG)


def test_a_stable_year_of_thin_months_seldom_raises_an_alarm():
    rng, dates = np.random.default_rng(0), np.repeat([f"2025-{n:02}-01" for n in range(1, 13)], 200)
    statuses = [
        verdet.monitor(
            {"score": rng.normal(size=2400), "date": dates},
            dev={"score": rng.normal(size=500)},
            threshold=1.6,
            time="date",
        ).status
        for _ in range(60)
    ]
    assert statuses.count("stable") >= 56


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_command_and_its_report(cli, policy, lang):
    policy.save("policy.json")
    LOG.write_csv("log.csv")
    ran = cli("monitor", "log.csv", "--policy", "policy.json", "--time", "date", "--report", "r.html", "--lang", lang)
    assert ran.status == 3
    assert Path("r.html").read_text("utf-8").count("<svg") >= 2


@pytest.mark.parametrize("who", [{"time": "date"}, {"subject": "customer"}])
def test_a_policy_with_clusters_still_sees_a_shift(who):
    dev, log = (frame.with_columns(customer=pl.int_range(pl.len()) % 50) for frame in (payments(month=1), month(4)))
    policy = verdet.choose_threshold(dev, max_fpr=0.2, **who).policy
    assert "psi" in verdet.monitor(log, policy).periods[0].shifts


def test_alarms_over_their_limit_need_no_labels():
    policy = verdet.choose_threshold(DEV, max_alarm_rate=0.1, independent=True).policy
    [period] = verdet.monitor(payments(3, 30_000, shift=0.15).drop("is_fraud"), policy).periods
    assert (period.status, period.shifts, period.verdict) == ("shifted", ["alarm-limit"], None)


def test_an_outage_is_a_shift():
    log = LOG.with_columns(score=pl.when(pl.col("date") < "2025-03").then("score"))
    periods = verdet.monitor(log, dev=DEV, time="date").periods
    assert [period.shifts for period in periods] == [[]] * 2 + [["unscored"]] * 3


def test_a_policy_s_base_rate_holds_beside_its_own_dev_file():
    payments(rate=0.5).write_csv("dev.csv")
    policy = verdet.choose_threshold("dev.csv", max_fpr=0.05, prevalence=0.1, independent=True).policy
    assert verdet.monitor(month(1), policy, dev="dev.csv", by="shop").status == "stable"


@pytest.mark.parametrize("mark", ["pending", -1, None])
def test_labels_that_are_to_come(policy, mark):
    Path("logs").mkdir()
    month(1).write_csv("logs/1.csv")
    later = month(2).drop("is_fraud")
    (later if mark is None else later.with_columns(is_fraud=pl.lit(mark))).write_csv("logs/2.csv")
    assert [period.labelled for period in verdet.monitor("logs", policy, time="date").periods] == [1, 0]
