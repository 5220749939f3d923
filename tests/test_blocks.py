import pickle
from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from helpers import close, codes, figures, write
from pytest import approx

import verdet
from verdet import InputError
from verdet.embeddings import kernels
from verdet.streaming import passes, spilled

POINTS = {"far": [0.05, 0.002], "frr": 0.1}


@pytest.fixture
def people(rng):
    """Whole-numbered vectors, whose dot products are exact in any order."""
    subject = rng.permutation(np.repeat(np.arange(70), rng.integers(1, 9, 70)))
    vectors = (rng.normal(0, 30, (70, 16))[subject] + rng.normal(0, 25, (len(subject), 16))).round()
    samples = pl.DataFrame(
        {"sample": np.arange(len(subject)), "subject": subject, "device": rng.choice(["a", "b"], len(subject))}
    )
    return vectors, samples


def brute_force(vectors, samples, metric="dot"):
    first, second = np.triu_indices(len(vectors), 1)
    if "role" in samples.columns:
        first, second = (np.outer(samples["role"] == "reference", samples["role"] == "probe")).nonzero()
    a, b = vectors[first], vectors[second]
    score = {
        "dot": (a * b).sum(1),
        "euclidean": np.linalg.norm(a - b, axis=1),
        "cosine": (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1),
    }[metric]
    devices = [
        "+".join(sorted({x, y})) for x, y in zip(samples["device"][first], samples["device"][second], strict=True)
    ]
    return {
        "reference_subject": samples["subject"][first],
        "probe_subject": samples["subject"][second],
        "score": score,
        "device": devices,
    }


def same_figures(result, expected, tolerance=1e-9):
    drop = ("findings",)
    ours, theirs = ({key: value for key, value in figures(r).items() if key not in drop} for r in (result, expected))
    assert ours == close(theirs, tolerance)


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


@pytest.mark.parametrize("ties", ["accept", "reject"])
def test_counts_stay_exact_when_impostors_are_lumped(people, monkeypatch, ties):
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


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("path", ["memory", "blocks", "torch", "torch-screened"])
def test_metrics_on_every_path(people, monkeypatch, metric, path):
    if "torch" in path:
        pytest.importorskip("torch")
        monkeypatch.setattr(kernels.TorchKernel, "has_fast_bfloat16", staticmethod(lambda: True))
    options = {
        "memory": {},
        "blocks": {"block_size": 10},
        "torch": {"device": "cpu"},
        "torch-screened": {"device": "cpu", "tail": 0.01},
    }[path]
    vectors, samples = people
    result = verdet.evaluate(embeddings=vectors, samples=samples, metric=metric, far=[0.002, 0.01, 0.2], **options)
    expected = verdet.evaluate(
        brute_force(vectors, samples, metric), distance=metric == "euclidean", far=[0.002, 0.01, 0.2]
    )
    counts = [[(point.fp, point.fn, round(point.far.high or 0, 12)) for point in r.points] for r in (result, expected)]
    assert counts[0][:2] == counts[1][:2]
    if path == "torch-screened":
        assert result.auc.value is None and result.eer.value is None and "--tail" in result.points[2].reason
        assert result.points[1].frr.low <= expected.points[1].frr.low
    else:
        assert (result.auc.value, result.eer.value, counts[0][2]) == (
            approx(expected.auc.value),
            approx(expected.eer.value),
            counts[1][2],
        )


def test_the_screening_margin_holds(rng):
    torch = pytest.importorskip("torch")
    # Every component rounds the same way, which is the worst case.
    worst = np.full((1, 256), (1 + 2**-8 - 2**-20) / 16.1, np.float32)
    vectors = np.concatenate([worst, rng.normal(0, 0.05, (200, 256)).astype(np.float32)])
    kernel = kernels.TorchKernel(vectors, False, "cpu", True)
    half = torch.from_numpy(vectors / kernel.longest).bfloat16()
    assert np.abs((half @ half.T).float().numpy() - vectors @ vectors.T / kernel.longest**2).max() <= kernel.margin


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
        "pickled.npy": "Pickles",
        write("v.pkl", pickle.dumps(vectors)): "Pickles",
        "mixed.parquet": "mixed dimensions",
        "absent.npy": "Cannot read",
    }
    for name, message in bad.items():
        with pytest.raises(InputError, match=message):
            verdet.read(embeddings=name, samples=samples)
    with pytest.raises(InputError, match="vectors, but"):
        verdet.read(embeddings=vectors[1:], samples=samples)


def test_no_gpu(people):
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("this machine has a GPU")
    with pytest.raises(InputError, match="no GPU"):
        verdet.read(embeddings=people[0], samples=people[1], device="cuda")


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


@pytest.fixture
def sharded(rng):
    table = model.table(rng, 50, mu=2.5)
    table = table.with_columns(
        pl.col("label").replace_strict({1: "ours", 0: "theirs"}), site=rng.choice(["x", "y"], len(table))
    )
    Path("shards").mkdir()
    for number, part in enumerate(table.iter_slices(4000)):
        part.write_parquet(f"shards/{number}.parquet") if number % 2 else part.write_csv(f"shards/{number}.csv")
    Path("shards/_SUCCESS").touch()
    return table


@pytest.mark.parametrize("worst_rows", [10**6, 300])
@pytest.mark.parametrize("options", [{"by": "site"}, {"subject": "probe_subject", "where": "site=x"}])
def test_shards_equal_memory(sharded, monkeypatch, worst_rows, options):
    monkeypatch.setattr(passes, "WORST_ROWS", worst_rows)
    monkeypatch.setattr(spilled, "_PARTITION_BYTES", 100_000)
    options = {"positive": "ours", **POINTS, **options}
    expected = verdet.evaluate(sharded, **options)
    same_figures(verdet.evaluate("shards", **options), expected)
    result = verdet.evaluate("shards/*.[cp]*", block_size=100, **options)
    if worst_rows > len(sharded):
        same_figures(result, expected)
    assert [(p.threshold, p.fp, p.fn) for p in (*result.points, result.eer.point)] == [
        (p.threshold, p.fp, p.fn) for p in (*expected.points, expected.eer.point)
    ]


@pytest.mark.parametrize("block_size", [None, 100])
def test_bad_shards(sharded, block_size):
    write("shards/9.csv", Path("shards/0.csv").read_text().replace("theirs", "other", 1))
    with pytest.raises(InputError, match="9.csv, row 302.*'other'"):
        verdet.read("shards", positive="ours", negative="theirs", block_size=block_size)
    write("shards/9.csv", "label,score\n1,2\n")
    with pytest.raises(InputError, match="9.csv has the columns"):
        verdet.read("shards", positive="ours", block_size=block_size)


def test_dask_survives_a_lost_worker(people, sharded, monkeypatch):
    distributed = pytest.importorskip("distributed")
    from verdet import progress
    from verdet.streaming import running

    monkeypatch.setattr(kernels.Kernel, "side", 8)
    vectors, samples = people
    options = {"embeddings": vectors, "samples": samples, "metric": "dot", **POINTS}
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "processes": False,
        "protocol": "tcp",
    }
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        ended = []

        def end_a_worker(_, share):
            if share and share > 0.2 and not ended:
                ended.append(next(iter(cluster.workers.values())))
                client.sync(ended[0].close)

        with progress.listening(end_a_worker):
            result = verdet.evaluate(scheduler=client, **options)
        assert ended and len(client.nthreads()) == 1
        same_figures(result, verdet.evaluate(**options))
        address = cluster.scheduler_address
        client.close()  # The command has no client of its own making to fall back on.
        same_figures(
            verdet.evaluate("shards", positive="ours", scheduler=address), verdet.evaluate(sharded, positive="ours")
        )
    monkeypatch.setattr(running, "_CONNECT_SECONDS", 0.3)
    with pytest.raises(InputError, match="Cannot use the Dask scheduler"):
        verdet.read("shards", scheduler=address)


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


def test_shards_with_one_class(sharded):
    result = verdet.evaluate("shards", positive="ours", by="label", block_size=100)
    assert [(group.trials.genuine > 0, group.trials.impostor > 0) for group in result.groups] == [
        (True, False),
        (False, True),
    ]


def test_torch_settings_of_a_training_script_are_set_aside_and_put_back(people, monkeypatch):
    backends = pytest.importorskip("torch").backends
    given = {"embeddings": people[0], "samples": people[1], "device": "cpu"}
    plain, seen, whole = verdet.evaluate(**given), set(), kernels.TorchKernel._whole

    def watched(*arguments):
        seen.update((backends.cuda.matmul.fp32_precision, backends.mkldnn.matmul.fp32_precision))
        return whole(*arguments)

    monkeypatch.setattr(kernels.TorchKernel, "_whole", watched)
    backends.cuda.matmul.fp32_precision, backends.mkldnn.matmul.fp32_precision = "tf32", "bf16"
    try:
        same_figures(verdet.evaluate(**given), plain)
        assert (seen, backends.cuda.matmul.fp32_precision) == ({"ieee"}, "tf32")
    finally:
        backends.cuda.matmul.fp32_precision = backends.mkldnn.matmul.fp32_precision = "none"


def test_identical_vectors_are_at_distance_zero_on_every_path(rng, euclidean_path):
    vectors = rng.normal(0, 3, (60, 128)).astype(np.float32)
    vectors[1::2][:20] = vectors[::2][:20]
    vectors[41] = vectors[40] + np.float32(1e-3)
    samples = {"subject": np.arange(60)}
    result = verdet.evaluate(
        embeddings=vectors, samples=samples, metric="euclidean", threshold=[0, 0.0112, 0.0114], **euclidean_path
    )
    assert [point.fp for point in result.points] == [20, 20, 21]


@pytest.fixture(params=["memory", "blocks", "torch", "torch-screened"])
def euclidean_path(request, monkeypatch):
    if "torch" in request.param:
        pytest.importorskip("torch")
        monkeypatch.setattr(kernels.TorchKernel, "has_fast_bfloat16", staticmethod(lambda: True))
    options = {
        "blocks": {"block_size": 10},
        "torch": {"device": "cpu"},
        "torch-screened": {"device": "cpu", "tail": 0.1},
    }
    return options.get(request.param, {})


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
    with pytest.raises(InputError, match="fit in memory"):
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
