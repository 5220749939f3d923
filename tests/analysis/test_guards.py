from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from cases.thresholds import day_and_night
from helpers import codes

from verdet import InputError, check, choose_threshold

LIMITS = {"max_far": 0.02, "max_frr": 0.1, "independent": True}


@pytest.mark.parametrize(
    "disguise",
    [
        lambda t: t.reverse().rename({"score": "Score"}),
        lambda t: t.with_columns(pl.col("score").round(6)),
        lambda t: t.with_columns(pl.col("score").round(3)),
        lambda t: t.with_columns(pl.col("score").cast(pl.Float32)),
        lambda t: t.sample(fraction=0.9, seed=1),
        lambda t: t.gather_every(30),
        lambda t: t.with_columns(pl.col("score").round(1)),
        lambda t: t.with_columns(pl.col("score").round_sig_figs(3)),
        lambda t: t.with_columns(score=t["score"].to_numpy().astype(np.float16).astype(float)),
        lambda t: pl.concat([t, t]),
        lambda t: pl.concat([t, t.with_columns(pl.col("score") + 0.123456789).gather_every(3)]),
    ],
)
def test_dev_data_in_disguise_is_refused(dev, disguise):
    with pytest.raises(InputError, match="dev") as refusal:
        choose_threshold(dev, test=disguise(dev), **LIMITS)
    assert refusal.value.code == "same-data"


@pytest.mark.parametrize(
    ("size", "grid"), [(30, 1), (3000, 10), (3000, 255), (3000, 1000), (300_000, 10**5), (300_000, 10**6)]
)
def test_scores_that_collide_by_chance_are_not_refused(rng, size, grid):
    dev, test = (
        model.independent(rng, size // 10, size).with_columns((pl.col("score") * grid).round() / grid) for _ in range(2)
    )
    assert "same-data" not in codes(choose_threshold(dev, test=test, pick="eer"))


def test_shared_subjects_and_trials(rng):
    dev, same_people = model.table(rng, 30), model.table(rng, 40)
    with pytest.raises(InputError, match="30 of the 40 test subjects"):
        choose_threshold(dev, test=same_people, pick="eer", save="p.json")
    assert not Path("p.json").exists()
    assert "shared-subjects" in codes(
        choose_threshold(dev, test=same_people, pick="eer", allow_shared_subjects=True), "warning"
    )
    assert choose_threshold(dev, test=model.table(rng, 30, prefix="t"), pick="eer", save="p.json").not_checked == []
    assert '"s1' not in Path("p.json").read_text()
    customers = [table.select("score", "label", customer="probe_subject") for table in (dev, same_people)]
    assert "shared-subjects" in codes(choose_threshold(customers[0], test=customers[1], pick="eer"), "warning")
    listed = {"reference": list("aac"), "probe": list("bcd"), "label": [1, 0, 1], "score": [3, 1, 2]}
    mirrored = {"reference": list("bxx"), "probe": list("ayz"), "label": [1, 0, 1], "score": [5, 4, 6]}
    with pytest.raises(InputError, match="1 of the 3 test trials"):
        choose_threshold(listed, test=mirrored, pick="eer")
    with pytest.raises(InputError, match="holds no ids"):
        choose_threshold(dev.filter(pl.col("probe_subject") != "s0"), threshold_by="probe_subject", pick="eer")


def test_independent_data_is_not_taken_for_a_leak(rng, dev):
    tiny = [table.with_columns(pl.col("score") * 1e-8) for table in (dev, model.independent(rng, 400, 1500))]
    assert choose_threshold(tiny[0], test=tiny[1], **LIMITS).verdict == "pass"
    local = [
        model.table(rng, 20, prefix=name).with_columns(
            reference=pl.int_range(pl.len()) % 3, probe=pl.int_range(pl.len()) % 7
        )
        for name in "st"
    ]
    assert choose_threshold(local[0], test=local[1], pick="eer").not_checked == []


def test_what_fitted_the_steps_is_no_test_data(rng):
    first, second = day_and_night(rng), day_and_night(rng)
    lender = choose_threshold(first, normalize_by="light", **LIMITS).policy
    with pytest.raises(InputError, match="fitted on"):
        choose_threshold(second, policy=lender, test=first, **LIMITS)
    assert (
        lender.decide([9.0, 0.0], scenario="day").tolist()
        == lender.decide({"score": [9.0, 0.0]}, light="day").tolist()
        == [True, False]
    )
    with pytest.raises(InputError, match="contradicts"):
        check(second, lender, confidence=0.6)
