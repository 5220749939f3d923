import model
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
