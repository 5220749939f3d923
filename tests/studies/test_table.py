"""Systems by test sets."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import verdet

APART = {"epoch9": 1.0, "epoch10": 2.0, "epoch11": 2.02}


@pytest.fixture
def runs(rng):
    found = {}
    for name, size in (("lfw", 2000), ("cfp", 600)):
        label, noise = np.arange(size) % 2, rng.normal(size=size)
        for system, apart in APART.items():
            table = pl.DataFrame({"score": noise + apart * label, "label": label})
            Path("runs", system).mkdir(parents=True, exist_ok=True)
            table.write_csv(f"runs/{system}/{name}.csv")
            found.setdefault(system, {})[name] = table
    return found


def cells(result):
    return {(row.system, row.set): (row.metrics["auc"].value, row.best, row.tied) for row in result.rows}


def test_score_files_saved_results_and_dicts_give_one_table(runs, cli):
    expected = {
        (system, name): (pytest.approx(roc_auc_score(table["label"], table["score"])), *marks)
        for system, marks in zip(APART, (([], []), ([], ["auc"]), (["auc"], [])), strict=True)
        for name, table in runs[system].items()
    }
    for path in Path("runs").glob("*/*.csv"):
        path.with_suffix(".json").write_text(cli("evaluate", path, "--json").out)
    results = {system: {name: verdet.evaluate(t) for name, t in sets.items()} for system, sets in runs.items()}
    for given in ("runs/{system}/{set}.csv", "runs/{system}/{set}.json", runs, results):
        result = verdet.table(given, show="auc")
        assert cells(result) == expected and list(dict.fromkeys(row.system for row in result.rows)) == [*APART]
    Path("table.json").write_text(cli("table", "runs/{system}/{set}.json", "--show", "auc", "--json").out)
    assert cells(verdet.load_result("table.json")) == cells(pickle.loads(pickle.dumps(result))) == expected


def test_the_same_trials_tell_a_smaller_difference(runs):
    alone, paired = (verdet.table("runs/{system}/lfw.csv", show="auc", key_by_row=same) for same in (False, True))
    assert [row.tied for row in alone.rows] == [[], ["auc"], []] and [row.tied for row in paired.rows] == [[], [], []]


def test_gaps_are_marked_with_their_reasons(runs, cli):
    Path("runs/epoch9/lfw.csv").unlink()
    said = cli("table", "runs/{system}/{set}.csv", "--show", "tar@1e-3").text
    assert said.count("n/a(a)") == 3 and "(a) 0.1% is less than one error in 300 impostor trials." in said
    assert said.count("n/a(b)") == 1 and "(b) There is no file for it." in said


def test_a_saved_result_that_lacks_a_metric_has_a_gap(runs, cli):
    Path("a.json").write_text(cli("evaluate", "runs/epoch9/lfw.csv", "--json", "--show", "tar@1e-2").out)
    [row] = verdet.table("a.json", show=["tar@0.01", "pauc@0.1"]).rows
    assert row.metrics["tar@0.01"].value == verdet.evaluate(runs["epoch9"]["lfw"], far=0.01).points[0].tar.value
    assert row.metrics["pauc@0.1"].value is None and "pauc@0.1" in row.metrics["pauc@0.1"].reason


def test_a_pattern_that_matches_nothing_says_what_it_looked_for(cli):
    ran = cli("table", "out/{system}/{set}.json")
    assert ran.status == 2 and "out/*/*.json" in ran.error


def test_the_report_opens_with_the_table_and_overlays_the_curves(runs, cli):
    assert cli("table", "runs/{system}/{set}.csv", "--report", "t.html", "--plots", "curves").status == 0
    page = Path("t.html").read_text("utf-8")
    assert page.index("<table") < page.index("<svg") and page.count("<svg") == 4 == len(list(Path("curves").iterdir()))
    ax = verdet.plot.roc(verdet.table(runs).on("lfw"))
    assert {*APART} <= {text.get_text() for text in ax.get_legend().get_texts()}


def test_small_rates_have_their_ticks(rng):
    label = np.arange(1_200_000) < 1000
    table = verdet.table({"a": {"score": rng.normal(4 * label), "label": label}})
    for ax in (verdet.plot.roc(table, log=True), verdet.plot.det(table)):
        assert {"1e-6", "1e-4"} <= {tick.get_text() for tick in ax.get_xticklabels()}


@pytest.mark.parametrize(
    ("typed", "options", "label"),
    [
        ("eer", {"eer_method": "hull"}, "EER (hull)"),
        ("tar@0.0123", {"point_method": "nearest"}, "TAR@0.0123 (nearest)"),
        ("ap", {"prevalence": 0.01}, "AP (prevalence 0.01)"),
        ("auc", {"weight": "w"}, "AUC (weighted)"),
    ],
)
def test_figures_of_other_definitions_are_labelled_and_never_mixed(runs, typed, options, label):
    scores = runs["epoch9"]["lfw"].with_columns(w=1 + pl.int_range(pl.len()) % 3)
    plain, other = (verdet.evaluate(scores, show=typed, **own) for own in ({}, options))
    assert label in " ".join(repr(verdet.table({"a": other.to_dict()})).split())
    with pytest.raises(verdet.InputError, match="differ in"):
        verdet.table({"a": plain.to_dict(), "b": other.to_dict()}, show=typed)
    if "weight" not in options:
        saved, kept = verdet.table({"a": plain.to_dict(), "b": plain}, show=typed, **options).rows
        assert saved.metrics[typed].value is None and str(*options.values()) in saved.metrics[typed].reason
        assert kept.metrics[typed] == other.metrics[typed]


def test_a_column_has_all_its_digits():
    assert "50.00%" in repr(verdet.table({"a": {"score": [1, 3, 2, 4], "label": [0, 0, 1, 1]}}, show="eer"))
