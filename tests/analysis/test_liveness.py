"""Data with attacks, with or without impostors."""

import numpy as np
import polars as pl
import pytest
from helpers import oracle_eer, oracle_points

import verdet

MEANS = {"live": 3, "print": 0, "replay": 1.5}


def presentations(rng, sign=1, size=150, **means):
    means = means or MEANS
    kind = np.repeat([*means], size)
    score = rng.normal(np.repeat([*means.values()], size)).round(3)
    return pl.DataFrame({"score": sign * score, "label": (kind == "live").astype(int), "attack_type": kind})


def scores(table, *kinds):
    return table.filter(pl.col("attack_type").is_in(kinds))["score"].to_numpy()


def eer(genuine, others):
    return pytest.approx(float(oracle_eer(oracle_points(genuine.tolist(), others.tolist()), "interpolated")))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_dev_eer_threshold_gives_the_test_rates(rng, sign):
    dev, test = presentations(rng, sign), presentations(rng, sign)
    reading = {"attack_type": "attack_type", "distance": sign < 0}
    choice = verdet.choose_threshold(dev, pick="eer", test=test, save="policy.json", **reading)

    def accepted(table, *kinds):
        return np.mean(sign * scores(table, *kinds) >= sign * choice.threshold)

    assert abs(accepted(dev, "print", "replay") - (1 - accepted(dev, "live"))) <= 1 / 150
    apcer, bpcer = max(accepted(test, "print"), accepted(test, "replay")), 1 - accepted(test, "live")
    for point in (choice.test, verdet.evaluate(test, policy="policy.json").points[0]):
        found = point.worst_attack.rate.value, point.frr.value, point.acer.value
        assert found == pytest.approx((apcer, bpcer, (apcer + bpcer) / 2))


def test_limits_on_a_liveness_detector_are_proved_or_failed(rng):
    dev = presentations(rng, size=2000)
    choice = verdet.choose_threshold(dev, attack_type="attack_type", max_attack_rate=0.3, max_frr=0.3, independent=True)
    same, stronger = presentations(rng, size=2000), presentations(rng, size=2000, live=3, print=0, replay=2.5)
    assert [verdet.check(test, choice, independent=True).verdict for test in (same, stronger)] == ["pass", "fail"]


def test_each_attack_has_its_eer_and_the_worst_sets_bpcer(rng):
    table = presentations(rng)
    result = verdet.evaluate(table, attack_type="attack_type", by="attack_type", show=["eer", "bpcer@0.1"])
    live, groups = scores(table, "live"), {group.value: group for group in result.groups}
    assert result.eer.value == eer(live, scores(table, "print", "replay"))
    for kind in ("print", "replay"):
        assert result.attack_eers[kind].value == groups[kind].eer.value == eer(live, scores(table, kind))
    assert result.means["attack_type"]["eer"].value == (groups["print"].eer.value + groups["replay"].eer.value) / 2
    bpcer = np.mean(live <= max(np.sort(scores(table, kind))[-16] for kind in ("print", "replay")))
    assert result.metrics["bpcer@0.1"].value == pytest.approx(bpcer)
    assert verdet.metrics.bpcer_at_apcer(
        table["label"], table["score"], 0.1, attack_type=table["attack_type"]
    ) == pytest.approx(bpcer)


@pytest.fixture
def speaker(rng):
    table = presentations(rng, target=3, nontarget=0, spoof=2)
    return table.select("score", "attack_type", label="attack_type")


def test_adcf(speaker):
    target, nontarget, spoof = (scores(speaker, kind) for kind in ("target", "nontarget", "spoof"))
    for options, (miss, impostor, attack) in (
        ({}, (0.9405, 0.095, 0.5)),
        ({"priors": "0.5,0.3,0.2", "costs": (1, 2, 5)}, (0.5, 0.6, 1.0)),
    ):
        least = min(
            miss * np.mean(target < t) + impostor * np.mean(nontarget >= t) + attack * np.mean(spoof >= t)
            for t in [*speaker["score"], np.inf]
        ) / min(miss, impostor + attack)
        found = verdet.evaluate(speaker["score", "label"], attack="spoof", show="adcf", **options).metrics["adcf"]
        assert found.low < found.value == pytest.approx(least) and found.value < found.high
        assert verdet.metrics.adcf(target, nontarget, spoof, **options) == pytest.approx(least)


def test_tdcf(rng, speaker):
    target, nontarget, spoof = (scores(speaker, kind) for kind in ("target", "nontarget", "spoof"))
    at = min(sorted({*target, *nontarget}), key=lambda t: abs(np.mean(target < t) - np.mean(nontarget >= t)))
    c0 = 0.9405 * np.mean(target < at) + 0.095 * np.mean(nontarget >= at)
    c1, c2 = 0.9405 - c0, 0.5 * np.mean(spoof >= at)
    table = presentations(rng)
    live, attacks = scores(table, "live"), scores(table, "print", "replay")
    least = min(c1 * np.mean(live < t) + c2 * np.mean(attacks >= t) for t in table["score"])
    expected = pytest.approx([least / min(c1, c2), (c0 + least) / (c0 + min(c1, c2))])
    asv = speaker["score", "label"]
    for reading in ({"ignore": "attack_type"}, {"attack_type": "attack_type"}):
        result = verdet.evaluate(table, show=["tdcf19", "tdcf21"], asv_scores=asv, **reading)
        assert [one.value for one in result.metrics.values()] == expected
    assert [f(table["label"], table["score"], asv) for f in (verdet.metrics.tdcf19, verdet.metrics.tdcf21)] == expected


def test_attacks_take_the_impostors_place_in_folds(rng):
    table = presentations(rng).sample(fraction=1, shuffle=True, seed=0)
    found, plain = (
        verdet.evaluate(table, folds=3, show="accuracy", **{role: "attack_type"}) for role in ("attack_type", "ignore")
    )
    assert (found.folds.accuracy, found.metrics) == (plain.folds.accuracy, plain.metrics)


def test_a_group_with_no_impostors_borrows_them_where_there_are_some(speaker):
    site = np.where(speaker["label"] == "nontarget", "a", np.resize(["a", "b"], len(speaker)))
    _, lacking = verdet.evaluate(speaker["score", "label"].with_columns(site=site), attack="spoof", by="site").groups
    assert lacking.eer.value == eer(scores(speaker.filter(site == "b"), "target"), scores(speaker, "nontarget"))


def test_a_result_with_attacks_alone_is_not_measured_again(rng):
    result = verdet.evaluate(presentations(rng), attack_type="attack_type", show="bpcer@0.005")
    assert "less than one error in 150" in result.metrics["bpcer@0.005"].reason
    with pytest.raises(verdet.InputError, match="attacks"):
        verdet.evaluate(result, threshold=1)
    assert "lacks it" in verdet.table({"a": result}, show="bpcer@0.1").rows[0].metrics["bpcer@0.1"].reason
