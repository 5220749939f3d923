from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from helpers import codes, two_classes
from pytest import approx
from scipy import stats

import verdet
from verdet import InputError, Policy, check, choose_threshold, compare

LIMITS = {"max_far": 0.02, "max_frr": 0.1}


AT_THREE = {"threshold": 3, **LIMITS}


@pytest.fixture
def dev(rng):
    return model.independent(rng, 400, 1500, 6)


@pytest.fixture
def test(rng):
    return model.independent(rng, 500, 2000, 6.5).with_columns(pl.col("score") - 0.5)


def test_no_pass_without_knowing_who_was_tested(test, cli):
    unknown, stated = check(test, **AT_THREE), check(test, independent=True, **AT_THREE)
    assert (unknown.verdict, unknown.reason, unknown.exit_status) == ("inconclusive", "independence-unknown", 4)
    assert "--independent" in repr(unknown) and "no-subject-ids" in codes(unknown)
    assert (stated.verdict, stated.reason, codes(stated)) == ("pass", None, [])
    assert check(test, threshold=0, max_far=0.02).verdict == "fail"
    assert check(test, interval="exact", **AT_THREE).reason == "independence-unknown"
    found = choose_threshold(test, **LIMITS)
    assert (found.status, found.exit_status) == ("found", 0) and "if its trials are independent" in repr(found)
    assert "if its trials" not in repr(choose_threshold(test, independent=True, **LIMITS))


def test_fragments_of_people_are_not_people(test):
    chained = test.with_columns(reference=pl.int_range(pl.len()) * 2, probe=pl.int_range(pl.len()) % 1200 * 2 + 1)
    assert check(chained, **AT_THREE).reason == "independence-unknown"
    with pytest.raises(InputError, match="independent=True says"):
        check(chained, independent=True, **AT_THREE)


@pytest.mark.parametrize("ids", ["subject", "probe"])
def test_independent_is_refused_where_ids_recur(test, ids):
    once = test.with_columns(pl.int_range(pl.len()).over("label").alias(ids))
    assert check(once, independent=True, **AT_THREE).test == check(test, independent=True, **AT_THREE).test
    twice = test.with_columns((pl.int_range(pl.len()) // 2).alias(ids))
    Path("shards").mkdir()
    for part in (0, 1):
        twice.gather_every(2, part).write_parquet(f"shards/{part}.parquet")
    for study in (
        lambda: verdet.evaluate(twice, independent=True),
        lambda: verdet.split(twice, independent=True),
        lambda: check("shards", independent=True, block_size=10, **AT_THREE),
        lambda: check(once.with_columns(n=2), count="n", independent=True, **AT_THREE),
    ):
        with pytest.raises(InputError, match="independent=True says"):
            study()


def test_frames_of_one_attempt_are_one_trial(test):
    frames = pl.concat([test.with_columns(subject=pl.int_range(pl.len()), frame=frame) for frame in (0, 1)])
    frames = frames.with_columns(attempt="subject")
    assert (
        check(frames, attempt="attempt", frame="frame", min_matches=1, independent=True, **AT_THREE).verdict == "pass"
    )


@pytest.mark.parametrize("interval", ["exact", "poisson"])
def test_an_interval_for_independent_trials_cannot_pass_people_who_recur(test, interval):
    result = check(test.with_columns(subject=pl.int_range(pl.len()) % 7), interval=interval, **AT_THREE)
    assert (result.verdict, result.reason) == ("inconclusive", "interval-assumes-independence")
    assert f"--interval {interval}" in " ".join(repr(result).split())


def test_counts_get_the_same_verdict(cli):
    for fp, verdict, status in ((0, "pass", 0), (5, "inconclusive", 4), (15, "fail", 3)):
        ran = cli("counts", "--fp", fp, "--tn", 500 - fp, "--max-far", "1%", "--independent", "--json")
        assert (ran.json["verdict"], ran.status) == (verdict, status)
    assert verdet.counts(fp=0, tn=500, max_far=0.01).reason == "independence-unknown"
    assert verdet.counts(fp=0, tn=500).verdict is None
    with pytest.raises(InputError, match="no genuine trials"):
        verdet.counts(fp=0, tn=500, max_frr=0.01)


def test_split_by_row(test):
    frames = verdet.split(test, independent=True).frames
    assert [frame["label"].sum() for frame in frames.values()] == [250, 250]
    assert pl.concat(frames.values()).sort("score").equals(test.sort("score"))
    assert verdet.split(test.reverse(), independent=True).frames["dev"].reverse().equals(frames["dev"])
    histogram = {"score": [1, 2, 3], "label": [0, 0, 1], "n": [10_000, 100, 1000]}
    dev, held_out = (f["n"].to_numpy() for f in verdet.split(histogram, count="n", independent=True).frames.values())
    assert (dev + held_out).tolist() == histogram["n"] and dev == approx(held_out, rel=0.4)


def test_reversed_scores_get_no_verdict_and_no_policy(dev, test):
    turned = test.with_columns(score=5 - pl.col("score"))
    at_night = pl.concat([dev.with_columns(light=pl.lit("day")), turned.head(700).with_columns(light=pl.lit("night"))])
    vectors = np.random.default_rng(0).normal(size=(50, 8)).repeat(3, 0) + np.random.default_rng(1).normal(
        0, 0.1, (150, 8)
    )
    for study in (
        lambda: check(turned, threshold=9, max_far=0.01, independent=True),
        lambda: check(turned.with_columns(subject=pl.int_range(pl.len()) // 500), threshold=9, max_far=0.9),
        lambda: choose_threshold(turned, max_far=0.01, save="p.json"),
        lambda: choose_threshold(turned, pick="eer"),
        lambda: choose_threshold(at_night, threshold_by="light", max_far=0.05),
        lambda: choose_threshold(dev, test=turned.with_columns(pl.col("score") - 9), max_far=0.01, save="p.json"),
        lambda: compare(test.with_columns(new=5 - pl.col("score")), score=["score", "new"], threshold=9, max_far=0.01),
        lambda: choose_threshold(
            embeddings=vectors, samples={"subject": np.arange(150) // 3}, distance=True, tail=0.05, max_far=0.05
        ),
    ):
        with pytest.raises(InputError, match="surely below 0.5") as refusal:
            study()
        assert refusal.value.code == "reversed-scores" and not Path("p.json").exists()


def test_compare_exits_with_its_worst_verdict(dev, test, cli):
    test.with_columns(new=pl.col("score") + 1.2).write_csv("both.csv")
    both = ("compare", "both.csv", "--score", "score", "--score", "new", "--independent")
    ran = cli(*both, "--threshold", -1, "--max-far", "1%")
    assert ran.status == 3 and "FAIL. " in ran.text and "'score' fails, 'new' fails" in ran.text
    choose_threshold(dev, max_far=0.02, save="p.json")
    ran = cli(*both, "--policy", "p.json", "--json")
    assert (ran.status, [one["verdict"] for one in ran.json["shipped"]]) == (3, ["pass", "fail"])
    [pair] = ran.json["differences"]
    assert pair["differs"] and pair["shipped"]["far"]["p_adjusted"] < 1e-6 and pair["auc"]["value"] == 0
    assert "no evidence of a difference between" not in cli(*both, "--policy", "p.json").text
    assert "--policy" in cli(*both, "--threshold", 3, "--max-far", "1%", "--fuse", "mean").error


def test_compare_has_the_leak_guards(dev):
    policy = choose_threshold(dev, **LIMITS).policy
    on_dev = dev.with_columns(new=pl.col("score") + 0.01)
    for given in ({"policy": policy}, {"dev": dev, **AT_THREE}):
        with pytest.raises(InputError, match="is the dev data"):
            compare(on_dev, score=["score", "new"], **given)
    assert compare(on_dev, score=["score", "new"], threshold=3).differences[0].drift["genuine"].mean == approx(0.01)


@pytest.mark.parametrize("limit", [1, "1", "1.0"])
@pytest.mark.parametrize("name", ["max_far", "max_frr", "max_fpr", "max_attack_rate"])
def test_a_limit_of_one_is_refused(test, name, limit):
    with pytest.raises(InputError, match=r"did you mean 1%\?"):
        check(test, threshold=3, **{name: limit})


def test_a_bound_at_a_thousand_errors():
    table = {"score": [0.9, 0.1, 0.95], "label": [0, 0, 1], "n": [999, 10**10 - 999, 100]}
    result = check(table, count="n", threshold=0.5, max_far=1e-7, independent=True)
    assert (result.verdict, result.test.far.at_most) == ("inconclusive", approx(1.053e-7, rel=1e-3))
    for errors in (998, 999, 1000, 1001):
        far = verdet.counts(fp=errors, tn=10**9).point.far
        expected = stats.gamma.ppf([0.025, 0.975], [errors, errors + 1]) / 1e9
        assert (far.low, far.high) == approx(expected, rel=1e-4)


def test_a_policy_that_fails_is_not_saved(dev, test, cli):
    dev.write_csv("dev.csv")
    test.write_csv("good.csv")
    test.with_columns(pl.col("score") + 3).write_csv("bad.csv")
    command = ("threshold", "dev.csv", "--max-far", "5%", "--save", "p.json", "--test")
    for more, verdict in (((), "inconclusive"), (("--independent",), "pass")):
        cli(*command, "good.csv", *more)
        assert Policy.load("p.json").verdict == verdict
    before, ran = Path("p.json").read_bytes(), cli(*command, "bad.csv")
    assert (ran.status, Path("p.json").read_bytes()) == (3, before) and "was not written" in ran.text
    with pytest.raises(InputError, match="failed its test"):
        choose_threshold(dev, test="bad.csv", max_far=0.05).policy.save("p.json")


def test_a_few_linked_samples_do_not_make_the_rest_people(rng):
    own = verdet.pairs({"sample": list("abcd"), "subject": [0] * 4}).frame["reference", "probe"]
    strangers = pl.DataFrame({"reference": [f"r{n}" for n in range(3000)], "probe": [f"q{n}" for n in range(3000)]})
    table = pl.concat([own, strangers]).hstack(model.independent(rng, 6, 3000, 6))
    assert check(table, threshold=3, max_far=0.5).reason == "independence-unknown"


def test_a_lone_reference_column_shows_ids_that_recur(test):
    with pytest.raises(InputError, match="independent=True says"):
        check(test.with_columns(reference=pl.int_range(pl.len()) % 6), independent=True, **AT_THREE)


def test_independent_gives_the_same_bounds_in_blocks(test):
    Path("shards").mkdir()
    test.with_columns(subject=pl.int_range(pl.len())).write_parquet("shards/0.parquet")
    in_blocks = check("shards", block_size=10, independent=True, **AT_THREE)
    assert in_blocks.test == check(test, independent=True, **AT_THREE).test


def test_compare_judges_each_system_on_its_own_trials_at_one_threshold(test):
    both = test.with_columns(new="score", score=pl.when(pl.col("score").is_between(2, 3).not_()).then("score"))
    options = {"score": ["score", "new"], "max_far": 0.01, "independent": True}
    with pytest.raises(InputError, match="missing='drop' would leave"):
        compare(both, missing="drop", threshold=2, **options)
    with pytest.raises(InputError, match="one threshold"):
        compare(both, missing="reject", threshold=[3, 0], **options)


def test_a_plain_failure_is_not_called_reversed():
    assert verdet.counts(tp=0, fn=1000, fp=10, tn=990, max_frr=0.01).verdict == "fail"
    with pytest.raises(InputError, match="surely below"):
        verdet.counts(tp=0, fn=1000, fp=10, tn=990, max_far=0.05)


def test_normal_data_alone_can_have_scenarios(rng):
    normals = two_classes([], rng.normal(size=2000) + np.arange(2000) % 2, line=np.arange(2000) % 2)
    first, second = choose_threshold(normals, threshold_by="line", max_fpr=0.02).scenarios
    assert second.threshold - first.threshold == approx(1, abs=0.4)
