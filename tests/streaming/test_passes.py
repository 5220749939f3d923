from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cases.blocks import brute_force
from helpers import close, codes, figures
from pytest import approx

import verdet
from verdet import InputError
from verdet.embeddings import kernels
from verdet.streaming import passes


@pytest.mark.parametrize("ties", ["accept", "reject"])
def test_counts_stay_exact_when_impostors_are_binned(people, monkeypatch, ties):
    monkeypatch.setattr(kernels.Kernel, "side", 64)
    monkeypatch.setattr(passes, "WORST_ROWS", 200)
    vectors, samples = people
    options = {
        "far": [0.6, 0.05, 0.002],
        "threshold": [0, 4321.5],
        "eer_method": "nearest",
        "by": "device",
        "ties": ties,
    }
    result = verdet.evaluate(embeddings=vectors, samples=samples, metric="dot", block_size=10, **options)
    expected = verdet.evaluate(brute_force(vectors, samples), **options)
    assert result.curve.impostor.rows < 0.9 * len(np.unique(expected.curve.impostor.levels))
    assert (result.eer.value, result.auc.value, result.auc.low) == approx(
        (expected.eer.value, expected.auc.value, expected.auc.low), rel=1e-12
    )
    for ours, theirs in zip(
        [*result.points, *result.groups[1].points], [*expected.points, *expected.groups[1].points], strict=True
    ):
        assert (ours.threshold, ours.fp, ours.fn) == (theirs.threshold, theirs.fp, theirs.fn)
        assert ours.far.high == approx(theirs.far.high, rel=0.03)
    for threshold, fp, fn in result.bands()["threshold", "fp", "fn"].rows():
        assert (expected.curve.at_threshold(threshold).fp, expected.curve.at_threshold(threshold).fn) == (fp, fn)


def test_threshold_check_and_compare_in_blocks(people, rng, cli):
    vectors, samples = people
    for name, rows in (("dev", samples["subject"] < 35), ("test", samples["subject"] >= 35)):
        np.save(f"{name}.npy", vectors[rows])
        samples.filter(rows).write_csv(f"{name}.csv")
    command = [
        "threshold",
        "--embeddings",
        "dev.npy",
        "--samples",
        "dev.csv",
        "--test",
        "test.npy",
        "--test-samples",
        "test.csv",
        "--max-far",
        "10%",
        "--json",
    ]
    held, blocks = (cli(*command, *more).json for more in ([], ["--block-size", 10, "--save", "p.json"]))
    assert (blocks["threshold"], blocks["test"], blocks["verdict"]) == (
        held["threshold"],
        close(held["test"]),
        held["verdict"],
    )
    assert (
        "is the dev data"
        in cli(
            "check", "--embeddings", "dev.npy", "--samples", "dev.csv", "--policy", "p.json", "--block-size", 10
        ).error
    )
    np.save("noisy.npy", np.load("dev.npy") + rng.normal(0, 60, np.load("dev.npy").shape))
    for more in ([], ["--block-size", 10]):
        [pair] = cli(
            "compare", "--embeddings", "dev.npy", "--embeddings", "noisy.npy", "--samples", "dev.csv", "--json", *more
        ).json["differences"]
        assert (pair["paired"], pair["differs"]) == (True, True)


def without_intervals(document):
    """Past the worst impostors, which keep their subjects, blocks interpolate the design effect."""
    if isinstance(document, list):
        return [without_intervals(item) for item in document]
    if not isinstance(document, dict):
        return document
    bounds = ("low", "high", "at_least", "at_most", "precision_low", "precision_high", "p", "p_adjusted", "method")
    return {key: without_intervals(value) for key, value in document.items() if key not in (*bounds, "findings")}


@pytest.mark.parametrize("seed", range(16))
def test_every_figure_in_blocks_is_its_value_in_memory(people, monkeypatch, seed):
    rng = np.random.default_rng([3, seed])
    monkeypatch.setattr(kernels.Kernel, "side", 64)
    monkeypatch.setattr(passes, "WORST_ROWS", 200)
    monkeypatch.setattr(passes, "_PILOT_LEVELS", 30)
    vectors, samples = people
    # Divided by a power of two, the products stay exact and can be read as log-likelihood ratios.
    vectors = vectors / 64 * np.where(rng.random((len(vectors), 1)) < 0.02 * (seed % 4 == 3), np.nan, 1)
    options = {
        "far": [float(rng.choice([0.3, 0.05])), 0.002],
        "frr": float(rng.uniform(0.02, 0.3)),
        "threshold": float(rng.normal(0, 1)),
        "eer_method": rng.choice(["interpolated", "nearest", "fvc", "hull"]).item(),
        "ties": rng.choice(["accept", "reject"]).item(),
        "distance": bool(rng.random() < 0.2),
        "missing": rng.choice(["reject", "drop"]).item(),
        "by": ["device"] * (rng.random() < 0.5),
        "dcf": [0.01, 0.4],
        "cllr": True,
        "prevalence": 0.01,
    }
    if seed % 2:
        source = {"embeddings": vectors, "samples": samples, "metric": "dot"}
    else:
        Path("shards").mkdir()
        for number, part in enumerate(pl.DataFrame(brute_force(vectors, samples)).iter_slices(20_000)):
            part.write_parquet(f"shards/{number}.parquet")
        source = {"trials": "shards"}
    in_memory, in_blocks = (verdet.evaluate(**source, **options, block_size=size) for size in (None, 10))
    ours, theirs = (without_intervals(figures(result)) for result in (in_blocks, in_memory))
    # A curve in blocks is thinned to other points, which are as exact.
    del ours["curves"], theirs["curves"]
    drawn = in_blocks.curves[0]
    exact = in_memory.curve.at_thresholds(np.array(drawn.threshold))
    assert (drawn.fn, drawn.fp) == (exact.fn.tolist(), exact.fp.tolist())
    if seed % 2:  # Tiles are not scored again only to centre a threshold in its gap, so it may stand elsewhere in it.
        for point in [*in_blocks.points, in_blocks.eer.point]:
            counts = in_memory.curve.at_threshold(point.threshold)
            assert (counts.fp, counts.fn) == (point.fp, point.fn)
        for document in (ours, theirs):
            for key in ("points", "groups", "group_tests"):
                document.pop(key, None)
            for part in (document["eer"]["point"], *document["dcf"]):
                del part["threshold"]
    assert ours == close(theirs)
    assert set(codes(in_blocks)) - {"dominant-subjects"} == set(codes(in_memory)) - {"dominant-subjects"}

    exact, binned = in_memory.curve, in_blocks.curve
    assert binned.impostor.rows < len(np.unique(exact.impostor.levels))
    rate, level = float(rng.uniform(0.1, 0.9)), float(rng.normal(-1, 1))
    for name, *arguments in (("at_far", rate), ("at_frr", rate / 10), ("at_threshold", level), ("at_eer",)):
        assert getattr(binned, name)(*arguments) == getattr(exact, name)(*arguments)
    summaries = [(name,) for name in ("auc", "average_precision", "ks", "cllr", "min_cllr")]
    for name, *arguments in (*summaries, ("partial_auc", rate), ("min_dcf", rate), ("eer", "nearest"), ("eer", "fvc")):
        assert getattr(binned, name)(*arguments) == close(getattr(exact, name)(*arguments))
    with pytest.raises(InputError, match="counted in blocks"):
        binned.points()


def test_a_tail_has_no_whole_curve(people):
    vectors, samples = people
    options = {"embeddings": vectors, "samples": samples, "tail": 0.01}
    result = verdet.evaluate(**options, cllr=True, dcf=0.01)
    assert (result.calibration.cllr.value, result.dcf[0].min) == (None, None)
    with pytest.raises(InputError, match="no whole curve"):
        result.curve.eer()
    traffic = {"by": "device", "traffic": "a=0.3,b=0.3,a+b=0.4"}
    for more in ({}, traffic):
        with pytest.raises(InputError, match="beyond tail="):
            verdet.check(**options, **more, threshold=0, max_far=0.9)
