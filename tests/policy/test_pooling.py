"""One score for each video, through to the policy and the verdict."""

import numpy as np
import polars as pl
import pytest
from helpers import codes, figures

import verdet
from verdet import InputError

POOLS = {"mean": np.mean, "median": np.median, "max": np.max}


def frames(seed, videos=300):
    rng = np.random.default_rng(seed)
    video = np.arange(videos).repeat(rng.integers(1, 7, videos))
    scores = 2.0 * (video % 2) + rng.normal(size=videos)[video] + rng.normal(size=len(video))
    columns = {
        "video": [f"v{seed}-{n}" for n in video],
        "frame": np.arange(len(video)),
        "label": video % 2,
        "light": np.where(video % 4 < 2, "day", "night"),
        "sharp": rng.random(len(video)),
        "score": np.where(rng.random(len(video)) < 0.05, np.nan, scores),
    }
    return pl.DataFrame(columns).sample(fraction=1, shuffle=True, seed=seed)


def by_video(table, pool, first=None, least=0):
    rows = []
    for (video,), own in table.group_by("video", maintain_order=True):
        usable = (
            own.sort("frame").head(first or len(own)).filter(pl.col("sharp") >= least)["score"].drop_nans().to_numpy()
        )
        rows.append((video, own["label"][0], own["light"][0], POOLS[pool](usable) if len(usable) else np.nan))
    return pl.DataFrame(rows, ["video", "label", "light", "score"], orient="row")


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("more", [{}, {"frame": "frame", "max_frames": 3, "quality": "sharp", "min_quality": 0.1}])
def test_pooling_equals_a_table_of_the_videos(pool, sign, more):
    dev, test = frames(1), frames(2)
    plain = [by_video(table, pool, more.get("max_frames"), more.get("min_quality", 0)) for table in (dev, test)]
    dev, test, plain_dev, plain_test = (table.with_columns(pl.col("score") * sign) for table in (dev, test, *plain))
    shared = {"missing": "reject", "distance": sign < 0, "independent": True}
    steps, aims = {"attempt": "video", "pool": pool, **more}, {"max_far": 0.3, "threshold_by": "light"}
    result, expected = (
        verdet.evaluate(dev, **shared, **steps, save_scores="s.csv"),
        verdet.evaluate(plain_dev, **shared),
    )
    assert (result.trials, result.auc, result.eer.value) == (expected.trials, expected.auc, expected.eer.value)
    assert verdet.evaluate("s.csv", **shared).auc == result.auc and "frame" not in pl.read_csv("s.csv").columns
    verdet.choose_threshold(dev, **shared, **steps, **aims, save="p.json")
    wanted = verdet.choose_threshold(plain_dev, **shared, **aims, test=plain_test)
    checked = verdet.check(test, "p.json")
    assert (checked.verdict, checked.test.far, checked.test.frr) == (wanted.verdict, wanted.test.far, wanted.test.frr)
    assert verdet.Policy.load("p.json").decide(test).tolist() == wanted.policy.decide(plain_test).tolist()
    assert "pooled to the" in str(checked)


def test_the_order_of_the_rows_changes_nothing():
    table, options = (
        frames(1).with_columns(pl.col("score").round(1)),
        {"attempt": "video", "pool": "mean", "missing": "drop"},
    )
    assert figures(verdet.evaluate(table, **options)) == figures(verdet.evaluate(table.reverse(), **options))


def test_frames_that_are_counted_as_trials_get_a_finding():
    assert "frame-level" in codes(verdet.evaluate(frames(1), missing="drop"), "warning")
    assert "frame-level" not in codes(verdet.evaluate(frames(1), missing="drop", attempt="video", pool="max"))
    assert "frame-level" not in codes(verdet.evaluate(frames(1).unique("video"), missing="drop"))


def test_what_does_not_go_with_pooling():
    for options, message in (
        ({}, "does nothing without attempt"),
        ({"attempt": "video", "min_matches": 2}, "counts no matches"),
        ({"attempt": "video", "max_frames": 2}, "does nothing without frame"),
        ({"attempt": "light"}, "more than one value"),
    ):
        with pytest.raises(InputError, match=message):
            verdet.evaluate(frames(1), missing="drop", pool="mean", **options)
    policy = verdet.choose_threshold(frames(1), missing="drop", attempt="video", pool="mean", pick="eer").policy
    for use in (policy.stream, lambda: policy.decide(0.5)):
        with pytest.raises(InputError, match="pools all the frames"):
            use()
