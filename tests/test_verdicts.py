"""A pass must be true: who was tested, what the test is held to, and what the policy remembers."""

import json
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


# Who was tested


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


# What the test is held to


def attacked(rng, masks):
    """``masks`` has how many there are, and their mean score, by light."""
    parts = []
    for light, (count, mean) in masks.items():
        own = pl.DataFrame(
            {"label": np.zeros(count, int), "score": rng.normal(mean, 1, count), "kind": ["mask"] * count}
        )
        prints = pl.DataFrame({"label": np.zeros(200, int), "score": rng.normal(-3, 1, 200), "kind": "print"})
        both = [model.independent(rng, 200, 400, 7), own, prints]
        parts.append(pl.concat(both, how="diagonal_relaxed").with_columns(light=pl.lit(light)))
    return pl.concat(parts)


ATTACKS = {"attack_type": "kind", "max_far": 0.1, "max_attack_rate": 0.2, "independent": True}


@pytest.mark.parametrize(
    ("options", "verdict", "overall"),
    [
        ({"threshold_by": "light"}, "fail", 0.1),
        ({"threshold_by": "light", "traffic": "day=0.5,night=0.5"}, "fail", 0.5),
        ({"threshold_by": "light", "budget": "shared", "traffic": "day=0.5,night=0.5"}, "fail", 0.5),
        ({"by": "light", "traffic": "day=0.95,night=0.05", "impostor_traffic": "day=0.6,night=0.4"}, "fail", 0.4),
        ({"by": "light", "traffic": "day=0.95,night=0.05"}, "pass", 0.05),
    ],
)
def test_attack_limits_follow_scenarios_and_traffic(rng, options, verdict, overall):
    dev, test = (
        attacked(rng, {"day": (900, -4), "night": (100, -4)}),
        attacked(rng, {"day": (900, -4), "night": (100, 12)}),
    )
    test = test.with_columns(pl.col("score") - 0.5)
    choice = choose_threshold(dev, test=test, **ATTACKS, **options)
    assert (choice.verdict, choice.test.worst_attack.rate.value) == (verdict, approx(overall))


def test_attack_limits_follow_weights(rng):
    dev, test = (
        attacked(rng, {"day": (900, -4), "night": (100, -4)}),
        attacked(rng, {"day": (900, -4), "night": (100, 12)}),
    )
    dev, test = (t.with_columns(w=pl.when(light="night").then(9).otherwise(1)) for t in (dev, test))
    choice = choose_threshold(dev, test=test, weight="w", threshold_by="light", budget="shared", **ATTACKS)
    assert (choice.verdict, choice.test.worst_attack.rate.value) == ("fail", approx(0.5))


def test_one_threshold_for_scenarios_keeps_clear_of_attack_scores(rng):
    dev = attacked(rng, {"day": (300, 3.5), "night": (300, 3.5)})
    choice = choose_threshold(dev, by="light", traffic="day=0.5,night=0.5", **ATTACKS)
    assert choice.dev.worst_attack.rate.at_most * 1.03 > 0.19 and choice.dev.worst_attack.rate.at_most <= 0.2


def test_an_attack_type_that_the_test_lacks_is_an_error(rng):
    dev, test = (attacked(rng, {"day": (100, -4), "night": (100, -4)}) for _ in range(2))
    no_masks = test.filter(pl.col("kind").ne_missing("mask"))
    policy = choose_threshold(dev, threshold_by="light", **ATTACKS).policy
    for study in (
        lambda: choose_threshold(dev, test=no_masks, **ATTACKS),
        lambda: check(no_masks, policy),
        lambda: check(no_masks, dev=dev, threshold=3, **ATTACKS),
        lambda: compare(no_masks.with_columns(new="score"), score=["score", "new"], policy=policy),
    ):
        with pytest.raises(InputError, match="no attack of the types 'mask'"):
            study()
    by_day_only = test.filter(pl.col("kind").ne_missing("mask") | (pl.col("light") == "day"))
    with pytest.raises(InputError, match="In scenario 'night'"):
        check(by_day_only, policy)
    assert "untried-attacks" in codes(choose_threshold(by_day_only, threshold_by="light", **ATTACKS), "warning")
    with pytest.raises(InputError, match="nothing limits its threshold"):
        bare_night = dev.filter(pl.col("kind").is_null() | (pl.col("light") == "day"))
        choose_threshold(bare_night, threshold_by="light", attack_type="kind", max_attack_rate=0.2)


@pytest.mark.parametrize("option", [{"weight": "w"}, {"by": "light", "traffic": "day=1,night=0"}])
def test_a_verdict_has_the_weights_and_traffic_of_its_search(rng, dev, option):
    test = attacked(rng, {"day": (0, 0), "night": (0, 0)}).with_columns(w=1)
    with pytest.raises(InputError, match="contradicts the policy"):
        check(test, choose_threshold(dev, **LIMITS).policy, **option)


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


# What the policy remembers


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


@pytest.mark.parametrize("marker", [-1, -999.9, "FAIL"])
def test_a_policy_remembers_markers(dev, test, marker):
    def as_distances(table, failed):
        cells = [str(marker)] * failed + [repr(12 - score) for score in table["score"][failed:]]
        return table.with_columns(distance=pl.Series(cells)).drop("score")

    options = {"distance": True, "missing": "reject", "missing_value": marker, "independent": True, **LIMITS}
    choose_threshold(as_distances(dev, 8), save="p.json", **options)
    policy, failing = Policy.load("p.json"), as_distances(test, 100)
    assert (check(failing, policy).verdict, check(failing, policy).test.fn >= 100) == ("fail", True)
    assert not policy.decide(failing)[:100].any() and not policy.stream().push(marker)
    assert policy.decide({"distance": marker}) is False and policy.decide(3) is True
    if marker != "FAIL":
        assert policy.decide(marker) is policy.decide(np.float32(marker)) is False
        for kind in (np.float32, np.float64):
            assert policy.decide(np.array([marker, 3], kind)).tolist() == [False, True]
        unaware = verdet.read(failing)
        assert check(unaware, policy).verdict == "fail" and not policy.decide(unaware)[:100].any()
    with pytest.raises(InputError, match="contradicts"):
        check(failing, policy, missing="drop")


def test_a_policy_remembers_subjects(rng, dev, test):
    dev = dev.with_columns(owner=pl.format("d{}", pl.int_range(pl.len())))
    few = test.with_columns(owner=pl.format("t{}", pl.int_range(pl.len()) % 6))
    policy = choose_threshold(dev, subject="owner", **LIMITS).policy
    for data in (few, verdet.read(few)):
        assert (check(data, policy).trials.subjects, check(data, policy).verdict) == (6, "inconclusive")
    with pytest.raises(InputError, match="no column 'owner'"):
        check(few.rename({"owner": "user"}), policy)
    assert check(few.rename({"owner": "user"}), policy, subject="user").trials.subjects == 6
    assert check(test, policy, independent=True).verdict == "pass"

    by_pattern = choose_threshold(dev.select("score", "label", probe="owner"), subject_pattern="(.*)", **LIMITS).policy
    assert check(few.select("score", "label", probe=pl.col("owner")), by_pattern).trials.subjects == 6


def test_a_policy_remembers_independence_until_ids_say_otherwise(dev, test):
    policy = choose_threshold(dev, independent=True, **LIMITS).policy
    assert check(test, policy).verdict == "pass"
    assert check(test.with_columns(subject=pl.int_range(pl.len()) % 6), policy).verdict == "inconclusive"
    assert check(test, choose_threshold(dev, **LIMITS).policy).reason == "independence-unknown"


def test_a_policy_remembers_the_subjects_of_embeddings(rng):
    def people(name):
        owner = np.arange(120) // 4
        samples = {"who": [f"{name}{n}" for n in owner], "subject": np.arange(120)}
        return {"embeddings": rng.normal(size=(30, 16))[owner] + rng.normal(0, 0.3, (120, 16)), "samples": samples}

    policy = choose_threshold(**people("d"), subject="who", metric="dot", max_far=0.05).policy
    for block_size in (None, 10):
        assert check(policy=policy, block_size=block_size, **people("t")).trials.subjects == 30
    with pytest.raises(InputError, match="contradicts"):
        check(verdet.read(subject="who", **people("t")), policy)


@pytest.mark.parametrize(
    ("column", "other", "option"),
    [
        ("similarity", "distance", "score"),
        ("similarity", "score", "score"),
        ("score (old)", "score (new)", "score"),
        ("truth", "label", "label"),
        ("w", "weight", "weight"),
        ("n", "count", "count"),
    ],
)
def test_no_other_column_stands_in(dev, test, column, other, option):
    def with_header(table, name):
        return table.rename({option: name}) if option in table.columns else table.with_columns(pl.lit(1).alias(name))

    policy = choose_threshold(with_header(dev, column), **{option: column}, **LIMITS).policy
    renamed = with_header(test, other)
    studies = [
        lambda: check(renamed, policy),
        lambda: check(verdet.read(renamed), policy),
        lambda: verdet.evaluate(renamed, policy=policy),
        lambda: compare([renamed, renamed], policy=policy),
        *[lambda: policy.decide(renamed), lambda: policy.decide(verdet.read(renamed))] * (option == "score"),
    ]
    for study in studies:
        with pytest.raises(InputError, match="has no column"):
            study()
    assert check(renamed, policy, **{option: other}).test == check(with_header(test, column.upper()), policy).test


def test_label_values_are_replayed_or_refused(dev, test):
    def swapped(table):
        return table.with_columns(label=1 - pl.col("label"))

    policy = choose_threshold(swapped(dev), positive=0, independent=True, **LIMITS).policy
    swapped(test).write_csv("bare.csv", include_header=False)
    assert check("bare.csv", policy).verdict == check(verdet.read(swapped(test)), policy).verdict == "pass"
    with pytest.raises(InputError, match="contradicts"):
        check(test, policy, positive=1)
    with pytest.raises(InputError, match="Say which"):
        check(test.with_columns(pl.col("label").replace_strict({1: "no", 0: "yes"})), policy)
    in_words = test.with_columns(pl.col("label").replace_strict({1: "genuine", 0: "impostor"}))
    assert check(in_words, choose_threshold(dev, independent=True, **LIMITS).policy).verdict == "pass"


def test_format_version_2_opens_and_is_saved_unchanged():
    stored = Path(__file__).with_name("fixtures") / "policy-v2.json"
    policy = Policy.load(stored)
    assert policy.decide({"similarity": [9, -1, 0], "light": ["day"] * 3}).tolist() == [True, False, False]
    policy.save("again.json")
    assert json.loads(Path("again.json").read_text()) == json.loads(stored.read_text())


def test_nothing_stored_or_seeded_rests_on_the_hashes_of_polars(rng, monkeypatch):
    listed = verdet.pairs(
        {"sample": [f"s{n}" for n in range(150)], "subject": np.arange(150) // 5}, impostors=2000
    ).frame
    table = listed.select("reference", "probe", "label", score=2 * pl.col("label") + rng.standard_normal(len(listed)))
    monkeypatch.setattr("verdet.analysis.causes.MOST_EXAMINED", 500)

    def outcomes():
        policy = choose_threshold(table, calibrate=True, pick="eer").policy
        bare = choose_threshold(table["label", "score"], calibrate=True, pick="eer")
        drawn = verdet.evaluate(table, interval="bootstrap", replicates=50).eer
        paired = compare(table.with_columns(new=pl.col("score").round(0)), score=["score", "new"]).differences
        return policy.threshold, policy.origin.inputs, bare.dev, drawn, verdet.diagnose(table).point, paired

    before, plain_hash = outcomes(), pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda values: plain_hash(values, 99))
    monkeypatch.setattr(pl.DataFrame, "hash_rows", None)
    assert outcomes() == before


# Thresholds at the edges


@pytest.mark.parametrize("options", [{}, {"distance": True}, {"ties": "reject"}])
def test_a_threshold_past_the_last_score_stays_close(options):
    sign = -1 if options.get("distance") else 1
    normals = sign * np.linspace(0.4, 0.5, 300)
    past = sign * choose_threshold(two_classes([], normals), max_fpr=0.01, **options).threshold
    assert 0.5 < past <= 0.5 + 0.1 / 299
    before = sign * choose_threshold(two_classes(normals, []), max_frr=0.01, **options).threshold
    assert 0.4 - 0.1 / 299 <= before < 0.4
    alone = sign * choose_threshold(two_classes([], [sign * 70.0] * 300), max_fpr=0.01, **options).threshold
    assert 70 < np.float32(alone) < 70.001


@pytest.mark.parametrize("size", [200, 1000])
def test_of_equal_risks_the_pick_is_best_for_the_other_rate(size):
    table = two_classes(np.linspace(0.5, 0.9, size), np.linspace(0, 0.3, size))
    choice = choose_threshold(table, max_far=1e-4, max_frr=0.1)
    assert (choice.status, choice.threshold, choice.dev.fn, choice.dev.fp) == ("unproven", 0.4, 0, 0)
    choice = choose_threshold(table, max_far=0.1, max_frr=1e-4)
    assert (choice.status, choice.dev.fn, choice.dev.fp) == ("unproven", 0, 0)


@pytest.mark.parametrize("ties", ["accept", "reject"])
@pytest.mark.parametrize("spelling", [str, lambda value: f"{value:.9g}", lambda value: repr(float(value))])
@pytest.mark.parametrize("top", [1.0, 0.7, -300.3])
def test_thresholds_count_the_same_in_float32(rng, top, spelling, ties):
    steps = rng.integers(0, 12, 400).astype(np.float32)
    narrow = np.float32(top) - steps * np.spacing(np.nextafter(np.float32(abs(top)), np.float32(0)))
    saved = np.array([float(spelling(value)) for value in narrow])
    curve = verdet.Curve(genuine=[], impostor=saved, ties=ties)
    accepts = np.greater_equal if ties == "accept" else np.greater
    for far in np.linspace(0, 1, 30):
        point = curve.at_far(far)
        ways = (saved, point.threshold), (narrow, np.float32(point.threshold)), (narrow.astype(float), point.threshold)
        assert [accepts(*way).sum() for way in ways] == [point.fp] * 3


def test_a_quality_limit_is_compared_in_its_own_precision():
    table = pl.DataFrame(two_classes([1.0] * 3, [0.0] * 3, q=[0.9, 0.7, 0.5] * 2))
    narrow = table.with_columns(pl.col("q").cast(pl.Float32))
    gate = {"quality": "q", "min_quality": 0.7}
    assert [verdet.evaluate(t, threshold=0.5, **gate).points[0].fn for t in (table, narrow)] == [1, 1]
    policy = choose_threshold(table, pick="eer", **gate).policy
    assert policy.decide(narrow).tolist()[:3] == [True, True, False]
    assert [policy.decide(1.0, quality=kind(0.7)) for kind in (float, np.float32)] == [True, True]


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


def test_an_attack_label_is_a_type(rng):
    def with_attacks(label):
        attacks = pl.DataFrame({"label": [label] * 200, "score": rng.normal(size=200)})
        return pl.concat([model.independent(rng, 300, 500, 7).cast({"label": pl.String}), attacks])

    policy = choose_threshold(with_attacks("mask"), attack="mask", max_attack_rate=0.2, independent=True).policy
    with pytest.raises(InputError, match="no attack of the types 'mask'"):
        check(with_attacks("print"), policy, attack="print")


def test_a_plain_failure_is_not_called_reversed():
    assert verdet.counts(tp=0, fn=1000, fp=10, tn=990, max_frr=0.01).verdict == "fail"
    with pytest.raises(InputError, match="surely below"):
        verdet.counts(tp=0, fn=1000, fp=10, tn=990, max_far=0.05)


def test_a_matrix_policy_remembers_the_columns_of_its_key(rng):
    def matrix(name, owners):
        ids = [f"{name}{n}" for n in range(30)]
        scores = pl.DataFrame({"": ids, **dict(zip(ids, rng.normal(size=(30, 30)) + 6 * np.eye(30), strict=True))})
        rows = [(a, b, int(a == b), f"{name}{n % owners}", 1 + n % 2) for n, a in enumerate(ids) for b in ids]
        return scores, pl.DataFrame(rows, ["reference", "probe", "label", "owner", "w"], orient="row")

    (dev, dev_key), (test, test_key) = matrix("d", 30), matrix("t", 3)
    policy = choose_threshold(dev, matrix=True, key=dev_key, subject="owner", weight="w", max_far=0.2).policy
    result = check(test, policy, matrix=True, key=test_key)
    assert (result.trials.subjects, result.test.far.weighted, result.verdict) == (3, True, "inconclusive")


def test_a_column_named_for_the_test_is_not_sought_in_the_dev_data(dev, test):
    policy = choose_threshold(dev, independent=True, **LIMITS).policy
    renamed = test.rename({"score": "new"})
    for given in (dev, dev.with_columns(new=0.0), dev.rename({"score": "new"})):
        result = check(renamed, policy, score="new", dev=given)
        assert (result.verdict, codes(result)) == ("pass", [])


def test_normal_data_alone_can_have_scenarios(rng):
    normals = two_classes([], rng.normal(size=2000) + np.arange(2000) % 2, line=np.arange(2000) % 2)
    first, second = choose_threshold(normals, threshold_by="line", max_fpr=0.02).scenarios
    assert second.threshold - first.threshold == approx(1, abs=0.4)
