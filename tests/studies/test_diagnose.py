import shlex

import faults
import model
import numpy as np
import polars as pl
import pytest
from helpers import codes
from pytest import approx

import verdet


@pytest.mark.parametrize(
    ("code", "subjects"), [(c, s) for c in faults.FAULTS for s in (False, True) if s or c != "dominant-subjects"]
)
def test_diagnose_puts_the_planted_fault_first(code, subjects):
    rng = np.random.default_rng(1)
    result = verdet.diagnose(faults.planted(rng, faults.healthy(rng, subjects), code))
    assert codes(result, "warning")[0] == code
    assert verdet.plot.finding(
        result.findings[0], ax=pytest.importorskip("matplotlib.figure").Figure().add_subplot()
    ).has_data()


@pytest.mark.parametrize("subjects", [False, True])
def test_diagnose_is_silent_on_healthy_data(rng, subjects):
    assert [codes(verdet.diagnose(faults.healthy(rng, subjects)), "warning") for _ in range(5)] == [[]] * 5


@pytest.mark.parametrize("code", ["score-shift", "reversed-scores", "low-quality"])
def test_the_repair_gives_the_promised_gain(rng, cli, code):
    faults.planted(rng, faults.healthy(rng, False), code).rename({"score": "my score"}).write_csv("a b.csv")
    details = cli("diagnose", "a b.csv", "--score", "my score", "--json").json["findings"][0]["details"]
    before = cli("evaluate", "a b.csv", "--score", "my score", "--json").json["eer"]["point"]["threshold"]
    repaired = cli(*shlex.split(details["command"])[1:], "--threshold", before, "--json").json
    assert details["after"] == approx(
        repaired["points"][0]["fnmr"]["value"] if code == "low-quality" else repaired["eer"]["value"]
    )


def test_diagnose_lists_skipped_columns_and_narrow_impostors(rng):
    table = model.independent(rng, 500, 500)
    rows = pl.int_range(pl.len())
    table = table.with_columns(
        same=pl.lit("x"),
        number=rows,
        name=pl.format("f{}.jpg", rows),
        remark=pl.format("seen at {}", rows),
        rare=pl.when(rows < 9).then(rows),
        logit=pl.col("score") * 2,
        light=pl.when((pl.col("label") == 1) & (rows % 2 == 0)).then(pl.lit("night")).otherwise(pl.lit("day")),
    )
    result = verdet.diagnose(table)
    assert result.skipped == {
        "same": "constant",
        "number": "id-like",
        "name": "id-like",
        "remark": "free text",
        "rare": "mostly empty",
        "logit": "another score",
    }
    assert codes(result, "warning") == ["narrow-impostors"]
    few = model.table(rng, 60).filter((pl.col("label") == 1) | pl.col("probe_subject").is_in(["s58", "s59"]))
    assert "narrow-impostors" in codes(verdet.diagnose(few))


def test_diagnose_on_harder_plants(rng):
    base = model.independent(rng, 2000, 8000)
    device, volume = rng.integers(0, 20, len(base)), rng.random(len(base))
    genuine = base["label"].to_numpy()

    def first(change=0, label=genuine, **columns):
        result = verdet.diagnose(base.with_columns(pl.col("score") + change, label=label, **columns))
        return next(((f.code, f.column) for f in result.findings if f.severity == "warning"), None)

    assert first(3 * (device < 7), device=device) == ("score-shift", "device")
    assert first(label=np.where(device % 3 > 0, 1 - genuine, genuine), site=device % 3) == ("reversed-scores", "site")
    assert first(6 * volume, volume=volume) == ("score-shift", "volume")
    assert first(-3 * genuine * (volume < 0.15), q=np.where(volume < 0.15, np.nan, volume)) == ("low-quality", "q")
    assert first(3 * (1 - genuine) * (volume < 0.15), q=volume) == ("low-quality", "q")
    assert first(correct=(pl.col("score") > 2) == pl.col("label"), band=(pl.col("score") // 3).clip(0, 2)) is None
    assert codes(verdet.diagnose(base.with_columns(q=volume), quality="q", min_quality=0.05), "warning") == []


@pytest.mark.parametrize("code", ["suspect-labels", "dominant-subjects"])
def test_most_faults_are_found_when_a_few_subjects_supply_most_trials(rng, code):
    tables = (faults.planted(rng, model.table(rng, 70, "unbalanced", "near-duplicates"), code) for _ in range(20))
    assert sum(codes(verdet.diagnose(table))[:1] == [code] for table in tables) >= 14
