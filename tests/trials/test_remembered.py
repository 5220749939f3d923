import json
from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from helpers import codes

import verdet
from verdet import InputError, Policy, check, choose_threshold, compare

LIMITS = {"max_far": 0.02, "max_frr": 0.1}


@pytest.fixture
def dev(rng):
    return model.independent(rng, 400, 1500, 6)


@pytest.fixture
def test(rng):
    return model.independent(rng, 500, 2000, 6.5).with_columns(pl.col("score") - 0.5)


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
        unaware = verdet.read(failing, missing_value="none")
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
        ("similarity", "probability", "score"),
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
    stored = Path(__file__).parents[1] / "fixtures" / "policy-v2.json"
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
