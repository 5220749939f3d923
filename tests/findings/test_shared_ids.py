import model
import polars as pl
import pytest
from cases.leaks import judged, listed, one_row_set, rescored

from verdet import InputError

IDS = ("reference", "probe")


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
