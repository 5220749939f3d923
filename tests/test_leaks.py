"""Leak guards: a copy is refused however it is disguised, and other data is let through."""

import model
import numpy as np
import polars as pl
import pytest
from helpers import codes

import verdet
from verdet import InputError, check, choose_threshold

IDS = ("reference", "probe")


def listed(rng, name=lambda person, n: f"p{person}/{n}.jpg", people=range(60), seed=0):
    """A trial list with new scores."""
    rows = [(name(person, n), f"p{person}") for person in people for n in range(3)]
    frame = verdet.pairs(pl.DataFrame(rows, ["sample", "subject"], orient="row"), impostors=800, seed=seed).frame
    return frame.with_columns(score=6 * pl.col("label") + rng.standard_normal(len(frame)))


def rescored(rng, table):
    return table.with_columns(pl.col("score") + rng.normal(0, 0.05, len(table)))


def judged(dev, test, **options):
    return choose_threshold(dev, test=test, max_far=0.05, **options)


def one_row_set(table, **cells):
    return pl.concat(
        [table.head(-1), table.tail(1).with_columns(**{name: pl.lit(cell) for name, cell in cells.items()})]
    )


RENAMINGS = {
    "nothing": lambda ids: ids,
    "folder": lambda ids: "copy/of/" + ids,
    "windows": lambda ids: ("D:/Data/" + ids).str.replace_all("/", "\\", literal=True).str.to_uppercase(),
}


@pytest.mark.parametrize("renaming", RENAMINGS)
@pytest.mark.parametrize("odd_row", [{}, {"reference": "x/0.jpg", "probe": "x/0.jpg"}])
@pytest.mark.parametrize("subjects", ["none", "same", "renamed"])
def test_a_rescored_copy_is_known_by_its_ids(rng, renaming, odd_row, subjects):
    dev = listed(rng).with_columns(("dev/" + pl.col(*IDS)).name.keep() if renaming == "folder" else [])
    test = rescored(rng, listed(rng).with_columns(dev["score"], RENAMINGS[renaming](pl.col(*IDS)).name.keep()))
    test = one_row_set(test, **odd_row)
    people = pl.col("reference_subject", "probe_subject")
    if subjects == "none":
        dev, test = dev.drop(people), test.drop(people)
    elif subjects == "renamed":
        test = test.with_columns(people + "b")
    with pytest.raises(InputError, match=r"9\d\d of the 980 test trials"):
        judged(dev, test, allow_shared_subjects=True)


@pytest.mark.parametrize("name", [lambda p, n: str(3 * p + n), lambda p, n: f"img_{3 * p + n:04}.jpg"])
@pytest.mark.parametrize("seed", [0, 1])
def test_ids_numbered_afresh_are_let_through(rng, name, seed):
    dev, test = (listed(rng, name, seed=own).select(*IDS, "label", "score") for own in (0, seed))
    assert judged(dev, test).not_checked == ["shared-subjects"]
    with pytest.raises(InputError, match="test trials are in the dev data"):
        judged(dev, rescored(rng, dev))


def test_folders_numbered_afresh_are_let_through(rng):
    dev, test = (
        listed(rng, lambda p, n, f=folder: f"{f}/p{p}/{n}.jpg").select(*IDS, "label", "score") for folder in "ab"
    )
    assert judged(dev, test, subject_pattern="(.*)/").not_checked == ["shared-subjects"]


def test_row_numbers_of_sorted_files_are_no_ids(rng):
    dev, test = (model.independent(rng, 500, 3000).sort("score").with_row_index("probe") for _ in range(2))
    assert judged(dev, test, independent=True).verdict is not None


def test_parts_of_one_numbered_set_share_no_sample(rng):
    def part(people):
        return listed(rng, lambda p, n: str(3 * p + n), people).select(*IDS, "label", "score")

    assert judged(part(range(60)), part(range(60, 120))).not_checked == ["shared-subjects"]
    with pytest.raises(InputError, match="in the dev data too"):
        judged(part(range(60)), part(range(55, 115)))


def test_named_people_in_another_folder(rng):
    def people(folder):
        names = [f"{folder}/{first}{last}" for first in "abcdefgh" for last in "uvwxyz"]
        table = model.independent(rng, 480, 960)
        return table.with_columns(reference_subject=pl.Series(names * 30), probe_subject=pl.Series(names[::-1] * 30))

    with pytest.raises(InputError, match="48 of the 48 test subjects"):
        judged(people("dev"), people("TEST"))


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("digits", [9, 1])
def test_each_class_is_judged_alone(rng, label, digits):
    dev, fresh = (model.independent(rng, 2000, 2000).with_columns(pl.col("score").round(digits)) for _ in range(2))
    more = model.independent(rng, 9000, 9000).with_columns(pl.col("score").round(digits))
    test = pl.concat([dev.filter(label=label), pl.concat([fresh, more]).filter(label=1 - label)])
    with pytest.raises(InputError, match="dev"):
        judged(dev, test)


def test_copied_attacks_are_a_leak(rng):
    masks = pl.DataFrame({"label": ["mask"] * 200, "score": rng.normal(size=200)})
    dev, test = (pl.concat([model.independent(rng, 500, 3000).cast({"label": pl.String}), masks]) for _ in range(2))
    with pytest.raises(InputError, match="both the dev and the test"):
        judged(dev, test, attack="mask")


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


@pytest.mark.parametrize(
    "name",
    [
        lambda p, n: f"p{p}/{['front', 'left', 'right', 'up', 'down'][(p + n) % 5]}.jpg",
        lambda p, n: f"{90 * p + 30 * n}",
    ],
)
def test_other_ways_of_numbering_afresh(rng, name):
    dev, test = (listed(rng, lambda p, n, f=f: f"{f}/{name(p, n)}").select(*IDS, "label", "score") for f in "ab")
    assert judged(dev, test).not_checked == ["shared-subjects"]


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
