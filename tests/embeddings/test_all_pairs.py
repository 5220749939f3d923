import pickle

import numpy as np
import polars as pl
import pytest
from cases.blocks import brute_force, same_figures
from helpers import codes, figures, write
from pytest import approx

import verdet
from verdet import InputError
from verdet.embeddings import kernels
from verdet.streaming import passes, tally

POINTS = {"far": [0.05, 0.002], "frr": 0.1}


@pytest.mark.parametrize(("side", "threads"), [(1024, "2"), (16, "1"), (50, "3")])
@pytest.mark.parametrize("roles", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"by": "device", "ties": "reject"}, {"where": "device!=a+b", "distance": True}]
)
def test_blocks_equal_brute_force(people, rng, monkeypatch, side, threads, roles, options):
    monkeypatch.setattr(kernels.Kernel, "side", side)
    monkeypatch.setenv("VERDET_THREADS", threads)
    vectors, samples = people
    samples = samples.with_columns(role=rng.choice(["reference", "probe"], len(samples))) if roles else samples
    expected = verdet.evaluate(brute_force(vectors, samples), **POINTS, **options)
    for block_size in (None, 10):
        same_figures(
            verdet.evaluate(
                embeddings=vectors, samples=samples, metric="dot", block_size=block_size, **POINTS, **options
            ),
            expected,
        )


@pytest.mark.parametrize("missing", ["reject", "drop"])
def test_failed_samples(people, missing):
    vectors, samples = people
    vectors[3], vectors[10, 2] = 0, np.nan
    with pytest.raises(InputError, match="2 samples in all"):
        verdet.read(embeddings=vectors, samples=samples)
    held, blocks = (
        verdet.evaluate(embeddings=vectors, samples=samples, missing=missing, block_size=size, far=0.01)
        for size in (None, 10)
    )
    assert (blocks.trials, blocks.points[0].frr, blocks.findings[0].details) == (
        held.trials,
        held.points[0].frr,
        held.findings[0].details,
    )
    assert (blocks.auc.value, blocks.auc.low) == approx((held.auc.value, held.auc.low))


def test_vector_files(people):
    from safetensors.numpy import save_file

    vectors, samples = people
    np.save("v.npy", vectors.astype(np.float16))
    np.savez_compressed("v.npz", features=vectors, labels=np.arange(3))
    save_file({"embeddings": vectors.astype(np.float32)}, "v.safetensors")
    pl.DataFrame({"id": range(len(vectors)), "vector": vectors.tolist()}).write_parquet("v.parquet")
    expected = verdet.evaluate(embeddings=vectors, samples=samples)
    for name in ("v.npy", "v.npz", "v.safetensors", "v.parquet"):
        assert figures(verdet.evaluate(embeddings=name, samples=samples)) == figures(expected)
    np.save("pickled.npy", np.array([{}], object))
    pl.DataFrame({"vector": [[1.0], [1.0, 2.0]]}).write_parquet("mixed.parquet")
    bad = {
        "pickled.npy": "is a pickle",
        write("v.pkl", pickle.dumps(vectors)): "is a pickle",
        "mixed.parquet": "mixed dimensions",
        "absent.npy": "Cannot read",
    }
    for name, message in bad.items():
        with pytest.raises(InputError, match=message):
            verdet.read(embeddings=name, samples=samples)
    with pytest.raises(InputError, match="vectors, but"):
        verdet.read(embeddings=vectors[1:], samples=samples)


def test_key_distractors_and_search(people, rng):
    vectors, samples = people
    listed = verdet.pairs(samples, impostors=500, out="key.csv").frame
    keyed = verdet.read(embeddings=vectors, samples=samples, metric="dot", key="key.csv")
    assert keyed.score.tolist() == [vectors[int(a)] @ vectors[int(b)] for a, b in listed["reference", "probe"].rows()]
    outside = rng.normal(0, 8, (90, 16)).round()
    result = verdet.evaluate(embeddings=vectors, samples=samples, metric="dot", distractors=outside, threshold=1000)
    assert (result.distractors.trials, result.distractors.points[0].far.errors) == (
        90 * len(vectors),
        (vectors @ outside.T >= 1000).sum(),
    )
    assert (
        "class-confound" in codes(result)
        and result.trials == verdet.evaluate(embeddings=vectors, samples=samples).trials
    )
    gallery = samples["subject"].is_first_distinct().to_numpy()
    found = verdet.identify(
        embeddings=vectors, samples=samples.with_columns(role=np.where(gallery, "gallery", "probe")), metric="dot"
    )
    subjects = samples["subject"].to_numpy()
    assert (
        found.cmc
        == verdet.identify(
            vectors[gallery] @ vectors[~gallery].T, gallery=subjects[gallery], probes=subjects[~gallery]
        ).cmc
    )


def test_a_policy_knows_its_embeddings_on_either_engine(people):
    given = {"embeddings": people[0], "samples": people[1]}
    policy = verdet.choose_threshold(**given, metric="euclidean", max_far=0.1).policy
    with pytest.raises(InputError, match="is the dev data"):
        verdet.check(policy=policy, block_size=10, **given)
    with pytest.raises(InputError, match="contradicts"):
        verdet.check(policy=policy, metric="dot", **given)
    with pytest.raises(InputError, match="distractors= does not go with"):
        verdet.evaluate(**given, distractors=people[0], calibrate=True)


def test_quantization_shows_in_blocks(people):
    vectors, samples = people
    held, blocks = (
        verdet.compare(
            embeddings=[vectors, (vectors / 40).round()], samples=samples, threshold=0.4, block_size=size
        ).differences[0]
        for size in (None, 10)
    )
    assert (blocks.auc.low, blocks.auc.high) == approx((held.auc.low, held.auc.high), rel=0.25)
    assert blocks.drift["genuine"] == held.drift["genuine"]


@pytest.mark.parametrize("where", ["status!=bad", "quality>0.5", "status=ok", ["subject!=x", "sample!=none"]])
@pytest.mark.parametrize("way", [{}, {"block_size": 1}, {"key": True}])
def test_where_keeps_or_drops_samples(where, way):
    vectors = np.array([[1, 0], [1, 0.1], [0, 1], [0.1, 1], [1, 0.05], [np.nan, np.nan]])
    samples = pl.DataFrame(
        {
            "sample": ["a1", "a2", "b1", "b2", "x1", "x2"],
            "subject": list("aabbxx"),
            "status": ["ok"] * 4 + ["bad"] * 2,
            "quality": [0.9, 0.8, 0.9, 0.7, 0.1, 0.2],
        }
    )
    way = {"key": verdet.pairs(samples).frame["reference", "probe", "label"]} if "key" in way else way
    result = verdet.evaluate(embeddings=vectors, samples=samples, where=where, **way)
    assert (result.trials.genuine, result.trials.impostor, result.eer.value) == (2, 4, 0)
    assert result.run.columns["filtered"] == 9


@pytest.mark.parametrize("distance", [False, True])
def test_tiles_that_are_sorted_in_bulk_give_the_same_counts(people, monkeypatch, distance):
    vectors, samples = people
    vectors[3] = np.nan
    monkeypatch.setattr(kernels.Kernel, "side", 40)
    monkeypatch.setattr(passes, "WORST_ROWS", 100)
    given = {"embeddings": vectors, "samples": samples, "metric": "euclidean" if distance else "dot", "far": 0.01}
    expected, tiles = verdet.evaluate(**given, missing="reject", block_size=10), []
    add_bulk = tally.Tally.add_bulk
    monkeypatch.setattr(tally.Tally, "add_bulk", lambda *own: tiles.append(add_bulk(*own)))
    for name, value in (("_LEAST_FOR_BULK", 0), ("_SORTS_FAST", True)):
        monkeypatch.setattr(passes, name, value)
    for every, tolerance in ((1, 1e-9), (4, 0.01)):
        monkeypatch.setattr(tally, "_SAMPLED_EVERY", every)
        result = verdet.evaluate(**given, missing="reject", block_size=10)
        same_figures(result, expected, tolerance)
        assert (result.auc.value, result.eer.value) == (expected.auc.value, expected.eer.value)
    assert tiles
