import model
import numpy as np
import polars as pl
import pytest
from helpers import codes
from pytest import approx

from verdet import InputError, check, choose_threshold, compare

LIMITS = {"max_far": 0.02, "max_frr": 0.1}


@pytest.fixture
def dev(rng):
    return model.independent(rng, 400, 1500, 6)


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


def test_an_attack_label_is_a_type(rng):
    def with_attacks(label):
        attacks = pl.DataFrame({"label": [label] * 200, "score": rng.normal(size=200)})
        return pl.concat([model.independent(rng, 300, 500, 7).cast({"label": pl.String}), attacks])

    policy = choose_threshold(with_attacks("mask"), attack="mask", max_attack_rate=0.2, independent=True).policy
    with pytest.raises(InputError, match="no attack of the types 'mask'"):
        check(with_attacks("print"), policy, attack="print")
