from itertools import product
from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest

import verdet
from verdet import InputError


def test_split_scores(rng, cli):
    table = model.table(rng, 40).with_columns(site=pl.col("probe_subject").str.slice(1).cast(int) < 10)
    table.write_csv("scores.csv")
    made = cli("split", "scores.csv", "--out", "sets", "--stratify", "site", "--json").json
    dev, test = (pl.read_csv(f"sets/{name}.csv") for name in ("dev", "test"))
    people = [{*part["reference_subject"], *part["probe_subject"]} for part in (dev, test)]
    assert not people[0] & people[1] and list(map(len, people)) == [20, 20]
    assert len(dev) + len(test) + made["left_out"] == len(table)
    assert dev.filter("site")["probe_subject"].n_unique() == 5
    assert "--overwrite" in cli("split", "scores.csv", "--out", "sets", "--seed", 1).error
    assert pl.read_csv("sets/dev.csv").equals(dev)
    assert (
        verdet.split(table.reverse(), stratify="site")
        .frames["dev"]
        .reverse()["probe_subject"]
        .equals(dev["probe_subject"])
    )
    with pytest.raises(InputError, match="real subject ids"):
        verdet.split(table["label", "score"])


def test_split_keeps_cells_as_text():
    samples = {"sample": ["=1+1", "-a", "007", "@x"], "subject": ["-1", "2", "3", "4"]}
    verdet.split(samples, out="sets", shares="0.5,0.5")
    written = Path("sets/dev.csv").read_text() + Path("sets/test.csv").read_text()
    assert "'=1+1,-1" in written and "\n007," in written
    again = verdet.split("sets/dev.csv", shares="a=0.5,b=0.5").frames
    assert {*again["a"]["sample"], *again["b"]["sample"]} <= set(samples["sample"])
    with pytest.raises(InputError, match="letters and digits"):
        verdet.split(samples, out="sets", shares="../x=0.5,b=0.5")


def test_pairs(rng):
    subject = np.repeat(np.arange(30), rng.integers(1, 9, 30))
    samples = pl.DataFrame(
        {
            "sample": np.arange(len(subject)),
            "subject": subject,
            "sex": subject % 2,
            "day": rng.integers(0, 2, len(subject)),
        }
    )
    facts = {str(row[0]): row for row in samples.rows()}
    listed = [(a, b) for a, b in product(samples.rows(), repeat=2) if a[0] < b[0]]
    everything = verdet.pairs(samples, match="sex", differ="day")
    expected = {(a[0], b[0]) for a, b in listed if (a[3] != b[3] if a[1] == b[1] else a[2] == b[2])}
    assert sorted(tuple(sorted((int(a), int(b)))) for a, b in everything.frame["reference", "probe"].rows()) == sorted(
        expected
    )
    some = verdet.pairs(samples, impostors=100, max_per_subject=8, seed=3).frame
    assert some.equals(verdet.pairs(samples.reverse(), impostors=100, max_per_subject=8, seed=3).frame)
    assert all((facts[a][1] == facts[b][1]) == label for a, b, label in some["reference", "probe", "label"].rows())
    impostors, genuine = some.filter(label=0), some.filter(label=1)
    assert len(impostors) == 100 and genuine["probe_subject"].value_counts()["count"].max() == 8
    assert pl.concat([impostors["reference_subject"], impostors["probe_subject"]]).value_counts()["count"].max() <= 8
    huge = verdet.pairs({"sample": np.arange(300_000), "subject": np.arange(300_000) // 3}, impostors=10, genuine=10)
    assert (huge.impostor, huge.possible.impostor) == (10, 300_000 * 299_997 // 2)
