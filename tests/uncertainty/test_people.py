from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from cases.people_and_time import one_reference_a_person, width
from helpers import codes, two_classes
from pytest import approx
from scipy import stats

import verdet
from verdet import InputError, check, choose_threshold


def rate(table, side="frr", **options):
    return getattr(verdet.evaluate(table, threshold=0.5, **options).points[0], side)


def test_people_vector():
    subject, turn = np.arange(7200) // 12, np.arange(7200) % 12
    table = two_classes(turn >= (subject < 39).astype(int) + ((subject >= 36) & (subject < 39)), [], subject=subject)
    measured = rate(table, people=100)
    assert (measured.low, measured.high, measured.errors) == (approx(0.00284292, 1e-5), approx(0.0362167, 1e-5), 42)
    assert rate(table, people=600).high == rate(table).high


def test_people_with_no_ids():
    table = two_classes(np.arange(4000) >= 400, np.arange(40_000) < 2000)
    for side, errors, total in (("frr", 400, 4000), ("far", 2000, 40_000)):
        k, n = np.array([errors, total]) / ((1 + total / 200) / 2)
        assert rate(table, side, people=200).at_most == approx(stats.beta.ppf(0.975, k + 1, n - k))
    clean = two_classes(np.ones(4000), np.zeros(3))
    assert rate(clean, people=200).at_most == approx(1 - 0.025 ** (1 / 200))
    assert rate(clean, "far", people=2).at_most == approx(0.975)
    counted = verdet.counts(tp=3600, fn=400, people=200, max_frr=0.2)
    assert (counted.point.frr, counted.verdict) == (rate(table, people=200), "pass")


def test_people_widen_every_figure(rng):
    table = model.independent(rng, 3000, 6000, 2).with_columns(new=pl.col("score") + rng.normal(0, 1, 9000))
    table = table.with_columns(site=pl.int_range(pl.len()) % 2)

    def widths(**options):
        result = verdet.evaluate(table, score="score", far=0.1, by="site", terms="detection", **options)
        [pair] = verdet.compare(table, score=["score", "new"], replicates=200, **options).differences
        drawn = verdet.evaluate(table, score="score", interval="bootstrap", replicates=200, **options).eer
        own = (result.eer, result.auc, result.points[0].frr, result.ks, result.average_precision, result.groups[0].eer)
        return np.array([figure.high - figure.low for figure in (*own, pair.auc, pair.eer, drawn)])

    assert (widths(people=50) > 3 * widths()).all()


def test_a_group_has_its_share_of_the_people():
    table = two_classes(np.ones(4000), [], sex=np.arange(4000) < 1000)
    groups = verdet.evaluate(table, by="sex", people=200, threshold=0.5).groups
    assert [group.points[0].frr.high for group in groups] == approx([1 - 0.025 ** (1 / n) for n in (150, 50)])


def test_fragments_are_taken_for_thirty_people_until_their_number_is_given(rng):
    table, at = one_reference_a_person(rng), {"threshold": 4, "max_frr": 0.02, "max_far": 0.02}
    unknown, known = check(table, **at), check(table, people=400, **at)
    assert (unknown.reason, unknown.test.frr.high) == ("independence-unknown", approx(1 - 0.025 ** (1 / 30)))
    assert "come from 30 people" in " ".join(repr(unknown).split())
    assert (known.verdict, codes(known, "warning")) == ("pass", [])
    assert check(table, threshold=4, max_frr=0.5).reason == "independence-unknown"
    assert check(table, people=400, interval="exact", **at).reason == "interval-assumes-independence"


def test_the_number_of_people_belongs_to_one_data_set(rng):
    dev, test = model.independent(rng, 3000, 3000, 8), model.independent(rng, 3000, 3000, 8)
    choice = choose_threshold(dev, test=test, people=300, max_far=0.05, max_frr=0.05, save="p.json")
    assert choice.verdict == "pass" and check(test, "p.json", people=300).test == choice.test
    assert check(test, "p.json").reason == "independence-unknown"
    assert check(test, "p.json", people=6).reason == "too-little-data"
    assert check(test, choose_threshold(dev, max_frr=0.05, independent=True).policy, people=6).verdict == "inconclusive"


def test_people_in_blocks_and_with_attacks(rng):
    table = model.independent(rng, 500, 3000)
    Path("shards").mkdir()
    table.write_parquet("shards/0.parquet")
    assert rate("shards", "far", people=40, block_size=10) == rate(table, "far", people=40)
    masks = pl.concat([table.cast({"label": str}), pl.DataFrame({"label": ["mask"] * 2000, "score": [-9.0] * 2000})])
    assert rate(masks, "attacks", attack="mask", people=40).high == approx(1 - 0.025 ** (1 / 40))


def test_options_that_cannot_act_are_refused(rng):
    table = model.independent(rng, 50, 50).with_columns(t=pl.int_range(pl.len()))
    Path("shards").mkdir()
    table.write_parquet("shards/0.parquet")
    for study, message in (
        (lambda: verdet.evaluate(table, people=5, independent=True), "Give one"),
        (lambda: verdet.evaluate(table, people=0), "whole number"),
        (lambda: verdet.split(table, people=5, time="t"), "does not apply"),
        (lambda: verdet.split(table, time="t", stratify="label"), "nothing to stratify"),
        (lambda: verdet.identify([[1]], gallery=["a"], probes=["a"], people=5), "does not apply"),
        (lambda: verdet.evaluate("shards", time="t", block_size=10), "fit in memory"),
        (lambda: verdet.evaluate(table.with_columns(pl.col("t").replace(7, None)), time="t"), "row 8"),
    ):
        with pytest.raises(InputError, match=message):
            study()


def test_more_impostors_of_the_same_people_do_not_widen_the_auc_or_the_bootstrap(rng):
    table = model.independent(rng, 600, 60_000)
    few, many = (verdet.evaluate(table.head(rows), people=100).auc for rows in (1200, 60_600))
    assert 1 - many.low < 1.5 * (1 - few.low) < 0.05
    drawn = {"side": "frr", "people": 100, "interval": "bootstrap", "replicates": 200}
    assert width(table, **drawn) == approx(width(table.head(1200), **drawn), rel=0.3)


def test_people_prove_no_more_than_their_ids_where_rows_have_one_owner():
    table = pl.DataFrame({"is_fraud": 0, "score": np.zeros(4000), "customer": np.arange(4000) % 200})
    assert rate(table.drop("customer"), "far", people=200).high == approx(rate(table, "far").high)


def test_each_attack_type_has_its_share_of_the_people():
    table = {"label": ["1"] + ["mask"] * 1000 + ["print"] * 3000, "score": [1] + [0] * 4000}
    types = rate(table, "attack_types", attack=["mask", "print"], people=200)
    assert [kind.rate.high for kind in types] == approx([1 - 0.025 ** (1 / n) for n in (50, 150)])


def test_diagnose_allows_for_people(rng):
    def causes(**options):
        person = np.arange(4000) % 20
        table = model.independent(rng, 2000, 2000, 3).with_columns(site=pl.Series(person % 5).cast(str))
        table = table.with_columns(pl.col("score") + rng.normal(0, 1.2, 20)[person])
        return sum(f.column == "site" for f in verdet.diagnose(table, **options).findings)

    assert sum(causes() for _ in range(6)) >= 2 and sum(causes(people=20) for _ in range(6)) == 0
