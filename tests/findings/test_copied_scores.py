import model
import numpy as np
import polars as pl
import pytest
from cases.leaks import judged, listed, one_row_set, rescored
from helpers import codes

from verdet import InputError, check, choose_threshold

IDS = ("reference", "probe")


def histogram(table):
    return table.group_by(pl.col("score").round(1), "label").len("n")


def test_histograms(rng):
    dev, test = (model.independent(rng, 6000, 14_000, 5) for _ in range(2))
    honest = judged(histogram(dev), histogram(test), count="n", independent=True)
    assert honest.verdict is not None and "same-data" not in codes(honest)
    for copy in (one_row_set(histogram(dev).cast({"n": pl.Int32}), n=5000), dev.with_columns(n=1)):
        with pytest.raises(InputError, match="dev"):
            judged(histogram(dev), copy, count="n")


def test_one_row_does_not_hide_the_rounding(rng):
    dev = model.independent(rng, 400, 1500)
    with pytest.raises(InputError, match="dev"):
        judged(dev, pl.concat([dev.head(1), dev.tail(-1).with_columns(pl.col("score").round(3))]))


@pytest.mark.parametrize("options", [{}, {"distance": True}, {"calibrate": True}])
def test_a_policy_alone_knows_a_copy_with_other_rows(rng, options):
    sign = -1 if options.get("distance") else 1
    dev, fresh = (model.independent(rng, 400, 5000).with_columns(pl.col("score") * sign) for _ in range(2))
    policy = choose_threshold(dev, max_far=0.05, **options).policy
    for copy in (
        dev.head(-1),
        pl.concat([dev, fresh]),
        pl.concat([dev, dev]).head(-1),
        dev.tail(-1).with_columns(pl.col("score").round(6)),
        pl.concat([dev.filter(label=1), fresh.filter(label=0)]),
    ):
        with pytest.raises(InputError, match="know its dev data by"):
            check(copy, policy)
    assert check(fresh, policy).not_checked == ["shared-trials", "shared-subjects"]


@pytest.mark.parametrize("values", [30, 300, 3000, 30_000])
def test_a_policy_lets_other_draws_of_few_values_through(rng, values):
    leaves = np.sort(rng.standard_normal(values))

    def draw(size):
        label = rng.random(size) < 0.5
        return {"label": label, "score": leaves[(rng.beta(2 + 3 * label, 5 - 3 * label) * values).astype(int)]}

    policy = choose_threshold(draw(3000), max_far=0.05).policy
    assert all(check(draw(size), policy).verdict for size in (1000, 3000, 10_000, 100_000))


def test_a_guard_that_cannot_run_says_so(rng):
    dev, test = listed(rng), listed(rng, lambda p, n: f"q{p}/{n}.jpg", range(60, 120))
    assert judged(dev, test).not_checked == []
    assert judged(dev["label", "score"], test).not_checked == ["shared-trials", "shared-subjects"]
    coarse = [table.select("label", pl.col("score").round(0)) for table in (dev, test)]
    assert judged(*coarse).not_checked == ["same-data", "shared-trials", "shared-subjects"]
    assert "not checked" in repr(judged(*coarse))


@pytest.mark.parametrize("size", [5000, 100_000])
@pytest.mark.parametrize(
    "copy",
    [lambda t: pl.concat([t, t]), lambda t: t.sample(fraction=0.97, seed=0), lambda t: t.sample(fraction=0.9, seed=0)],
)
def test_copies_of_coarse_scores(rng, copy, size):
    dev, fresh = (model.independent(rng, size // 5, size).with_columns(pl.col("score").round(2)) for _ in range(2))
    with pytest.raises(InputError, match="dev"):
        judged(dev, copy(dev))
    assert "same-data" not in codes(judged(dev, copy(fresh)))


def test_a_policy_says_when_it_cannot_know_a_copy(rng):
    dev, test = (model.independent(rng, 1000, 5000).with_columns(pl.col("score").round(1)) for _ in range(2))
    assert "same-data" in check(test, choose_threshold(dev, max_far=0.05).policy).not_checked


def test_a_copy_is_known_in_any_order_of_rows(rng):
    dev = listed(rng, lambda p, n: f"dev/id{p:03}/{n}.jpg").select(*IDS, "label", "score")
    test = rescored(rng, dev.with_columns(pl.col(*IDS).str.replace("dev", "test")))
    with pytest.raises(InputError, match="test trials are in the dev data"):
        judged(dev.sort("score"), test.sort("score"))


def test_witnesses_guard_lent_steps_and_go_with_the_dev_data(rng):
    train, dev = (model.independent(rng, 400, 5000) for _ in range(2))
    lender = choose_threshold(train, calibrate=True, max_far=0.05).policy
    rerun = dev.with_columns(pl.col("score") + rng.uniform(-1e-6, 1e-6, len(dev)))
    for study in (lambda: judged(dev, train.head(-1), policy=lender), lambda: judged(dev, rerun)):
        with pytest.raises(InputError, match="dev"):
            study()
    with pytest.raises(InputError, match="know its dev data by"):
        check(train.with_columns(pl.col("score").round(4)), lender)


def test_evenly_spaced_scores_are_no_copy():
    dev = {"score": np.append(np.linspace(0, 0.3, 277), np.linspace(0.6, 0.9, 177)), "label": [0] * 277 + [1] * 177}
    test = {"score": np.append(np.arange(300), np.arange(600, 900)) / 1000, "label": [0] * 300 + [1] * 300}
    assert check(test, choose_threshold(dev, max_far=0.05).policy, independent=True).verdict == "pass"


def test_copied_impostors_in_blocks(rng, tmp_path):
    impostors = model.independent(rng, 0, 5000)
    for name in ("dev", "test"):
        (tmp_path / name).mkdir()
        table = pl.concat([model.independent(rng, 500, 0), impostors])
        table.with_columns(subject=name + pl.int_range(pl.len()).cast(str)).write_parquet(f"{name}/0.parquet")
    with pytest.raises(InputError, match="dev"):
        judged("dev", "test", block_size=1000)
