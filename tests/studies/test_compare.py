import model
import numpy as np
import polars as pl
import pytest
from helpers import codes
from pytest import approx

import verdet
from verdet import InputError


def with_ids(table):
    return table.with_columns(
        reference=pl.format("r{}", pl.int_range(pl.len())), probe=pl.format("p{}", pl.int_range(pl.len()))
    )


def test_compare_pairs_files_by_their_ids(rng):
    old = with_ids(model.independent(rng, 1000, 5000, 2.5))
    new = old.with_columns(pl.col("score") + 0.15 * pl.col("label") + rng.normal(0, 0.1, len(old))).reverse()
    [paired] = verdet.compare({"old": old, "new": new}).differences
    assert (paired.a, paired.paired, paired.differs, paired.auc.method) == ("old", True, True, "delong")
    assert paired.eer.low < paired.eer.value < paired.eer.high and paired.auc.high < 0 < paired.points[0].frr.value
    unpaired = verdet.compare(old["label", "score"], new["label", "score"])
    assert not unpaired.differences[0].differs and "no evidence of a difference" in repr(unpaired)
    with pytest.raises(InputError, match="share only 5,900"):
        verdet.compare(old, new.head(5900))
    assert "missing-scores" in codes(verdet.compare(old, new.head(5900), missing="drop"))
    with pytest.raises(InputError, match="another label"):
        verdet.compare(
            old,
            new.with_columns(1 - pl.col("label")).rename({"literal": "flip"}).drop("label").rename({"flip": "label"}),
        )


def test_compare_identical_systems_and_many(rng):
    table = model.table(rng, 40, mu=2.5)
    result = verdet.compare(table.with_columns(b="score", c="score"), score=["score", "b", "c"], threshold=1)
    assert len(result.differences) == 3 and "best-of-many" in codes(result)
    assert all(f.p == f.p_adjusted == 1 and f.low < 0 < f.high for pair in result.differences for f in pair.differences)


def test_compare_shows_drift_at_the_shipped_threshold(rng):
    policy = verdet.choose_threshold(model.independent(rng, 500, 5000), max_far=0.02, max_frr=0.1).policy
    full = with_ids(model.independent(rng, 500, 5000))
    quantized = full.with_columns(pl.col("score") + 0.6)
    result = verdet.compare(full, quantized, policy=policy, independent=True)
    drift = result.differences[0].drift["impostor"]
    assert [system.verdict for system in result.shipped] == ["pass", "fail"]
    assert (drift.mean, drift.newly_rejected, drift.newly_accepted) == (
        approx(0.6),
        0,
        result.shipped[1].point.fp - result.shipped[0].point.fp,
    )


@pytest.fixture
def four(rng):
    def make():
        label, shared = np.arange(6000) % 2, rng.normal(size=6000)
        own = {"old": 2.0, "new": 3.0, "twin": 3.0, "weak": 1.0}
        scores = {name: shared + rng.normal(0, 0.3, 6000) + apart * label for name, apart in own.items()}
        return pl.DataFrame({"label": label, "fold": np.arange(6000) // 2 % 5, **scores})

    return make


def test_many_systems_are_ranked(four):
    table, names = four(), ["old", "new", "twin", "weak"]
    result = verdet.compare(table, score=names, show="tar@1e-2", folds="fold")
    tars = {name: verdet.metrics.tar_at_far(table["label"], table[name], 0.01) for name in names}
    order = sorted(names, key=tars.get, reverse=True)
    assert (result.ranking.systems, result.ranking.tied) == (order, order[1:2]) and order[2:] == ["old", "weak"]
    assert f"'{order[0]}' is first by TAR@1e-2, but the data cannot tell it from '{order[1]}'" in repr(result)
    for system in result.systems:
        assert system.folds.accuracy == verdet.evaluate(table, score=system.name, folds="fold").folds.accuracy


def test_a_new_model_gets_its_own_threshold_for_a_policys_limits(four):
    limits, later = {"max_far": 0.05, "max_frr": 0.5}, four()
    old = verdet.choose_threshold(four(), score="old", independent=True, **limits).policy
    afresh = verdet.choose_threshold(later, score="new", independent=True, **limits)
    inherited = verdet.choose_threshold(later, score="new", policy=old, independent=True)
    assert (inherited.limits, inherited.threshold) == (afresh.limits, afresh.threshold)
    assert verdet.choose_threshold(later, score="new", policy=old, max_far=0.01).limits == {"far": 0.01, "frr": 0.5}
    new, weak = verdet.compare(later, score=["new", "weak"], policy=old, independent=True).shipped
    assert (new.rechosen.threshold, weak.rechosen.status) == (afresh.threshold, "infeasible")


@pytest.mark.parametrize(
    "aims",
    [
        {"max_far": 0.05, "threshold_by": "fold"},
        {"max_far": 0.05, "max_frr": 0.6, "pick": "strict"},
        {"max_far": 0.05, "threshold_by": "fold", "budget": "shared", "traffic": dict.fromkeys("01234", 0.2)},
        {"max_far": 0.05, "by": "fold", "traffic": dict(zip("01234", (0.6, 0.1, 0.1, 0.1, 0.1), strict=True))},
    ],
)
def test_limits_are_taken_over_with_the_scenarios_that_they_hold_in(four, aims):
    old, later = verdet.choose_threshold(four(), score="old", independent=True, **aims).policy, four()
    afresh, inherited = (
        verdet.choose_threshold(later, score="new", independent=True, **own).policy for own in (aims, {"policy": old})
    )
    assert (inherited.threshold, inherited.scenarios) == (afresh.threshold, afresh.scenarios)
    own = verdet.compare(later, score=["new", "old"], policy=old, independent=True).shipped[0].rechosen
    assert (
        own.thresholds == afresh.scenarios.thresholds if afresh.threshold is None else own.threshold == afresh.threshold
    )
