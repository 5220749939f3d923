import numpy as np
import pytest
from cases.blocks import brute_force, same_figures
from pytest import approx

import verdet
from verdet import InputError
from verdet.embeddings import devices, kernels, screening


def always_screen(monkeypatch):
    monkeypatch.setattr(devices, "_would_pay", lambda samples, tail, pairs: tail is not None)
    monkeypatch.setattr(devices, "has_int8_products", lambda: True)
    monkeypatch.setattr(screening, "_MOST_CANDIDATES", 1)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("path", ["memory", "blocks", "torch", "torch-screened"])
def test_metrics_on_every_path(people, monkeypatch, metric, path):
    if "torch" in path:
        pytest.importorskip("torch")
        always_screen(monkeypatch)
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


def awkward(rng, kind):
    vectors = rng.normal(size=(300, 70)).astype(np.float32)
    if kind == "rounding one way":
        vectors = (rng.integers(100, 127, (300, 70)) + 0.499).astype(np.float32)
        vectors[:, 0] = 127
    vectors *= {"tiny": 1e-12, "huge": 1e12, "uneven": rng.lognormal(0, 2, (300, 1))}.get(kind, 1)
    vectors[7], vectors[200] = (np.nan, np.nan) if kind == "failed" else (vectors[7], vectors[200])
    return kernels.Side(vectors, (vectors**2).sum(1))


@pytest.mark.parametrize("euclidean", [False, True])
@pytest.mark.parametrize("kind", ["plain", "rounding one way", "tiny", "huge", "uneven", "failed"])
def test_screening_loses_no_pair(rng, monkeypatch, kind, euclidean):
    torch = pytest.importorskip("torch")
    always_screen(monkeypatch)
    samples, rows, columns = awkward(rng, kind), slice(0, 131), slice(131, 300)
    screen, scores = (
        screening.Screen(samples, euclidean, "cpu"),
        kernels.Kernel(samples, euclidean).scores(rows, columns),
    )
    levels = (-scores if euclidean else scores).ravel()
    for floor in np.nanquantile(levels, [0.5, 0.99, 1], method="nearest").tolist():
        for library in (np, torch):
            found = {*np.asarray(screen.candidates(rows, columns, floor, library))}
            assert found >= {*np.flatnonzero(levels >= floor)}
    assert len(found) < 20 or kind not in ("plain", "tiny", "huge")


def test_a_crowded_tile_is_not_screened(rng):
    pytest.importorskip("torch")
    screen = screening.Screen(awkward(rng, "plain"), False, "cpu")
    assert [screen.candidates(slice(0, 150), slice(150, 300), floor, np) is None for floor in (5, 35)] == [True, False]


def test_a_tail_takes_the_fastest_kernel_or_says_what_would_help(people, monkeypatch):
    pytest.importorskip("torch")
    given = {"embeddings": people[0], "samples": people[1], "tail": 0.01, "far": 0.005}
    plain = verdet.evaluate(**given)
    always_screen(monkeypatch)
    assert verdet.read(embeddings=people[0], samples=people[1], tail=0.01).reader.kernel.screen is not None
    same_figures(verdet.evaluate(**given), plain, 1e-4)
    monkeypatch.setattr(devices, "find_spec", lambda name: None)
    assert "faster-kernel" in [finding.code for finding in verdet.evaluate(**given).findings]


def test_a_tile_that_does_not_fit_is_halved(people, monkeypatch):
    torch = pytest.importorskip("torch")
    given = {"embeddings": people[0], "samples": people[1], "device": torch.device("cpu")}
    plain, tile = verdet.evaluate(**given), kernels.Kernel.tile

    def cramped(kernel, first, second, library=np):
        if library is torch and len(first.vectors) > room:
            raise torch.OutOfMemoryError
        return tile(kernel, first, second, library)

    monkeypatch.setattr(devices.TorchKernel, "tile", cramped)
    room = 40
    same_figures(verdet.evaluate(**given), plain, 1e-4)
    room = 0
    with pytest.raises(InputError, match="too little free memory"):
        verdet.evaluate(**given)


def test_the_caller_s_own_gpu_is_taken(monkeypatch):
    cuda = pytest.importorskip("torch").cuda
    monkeypatch.setattr(cuda, "device_count", lambda: 4)
    monkeypatch.setattr(cuda, "current_device", lambda: 2)
    assert [devices.device_name(given) for given in ("cuda", 0, "cuda:3")] == ["cuda:2", "cuda:0", "cuda:3"]


def test_an_inherited_precision_goes_on_following_its_parent(people):
    backends = pytest.importorskip("torch").backends
    backends.fp32_precision = "tf32"
    try:
        verdet.evaluate(embeddings=people[0], samples=people[1], device="cpu")
    finally:
        backends.fp32_precision = "none"
    assert backends.cuda.matmul.fp32_precision == "none"


def test_no_gpu(people):
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("this machine has a GPU")
    with pytest.raises(InputError, match="no GPU"):
        verdet.read(embeddings=people[0], samples=people[1], device="cuda")


def test_torch_settings_of_a_training_script_are_set_aside_and_put_back(people, monkeypatch):
    backends = pytest.importorskip("torch").backends
    given = {"embeddings": people[0], "samples": people[1], "device": "cpu"}
    plain, seen, whole = verdet.evaluate(**given), set(), kernels.Kernel.tile

    def watched(*arguments):
        if len(arguments) > 3:
            seen.update((backends.cuda.matmul.fp32_precision, backends.mkldnn.matmul.fp32_precision))
        return whole(*arguments)

    monkeypatch.setattr(devices.TorchKernel, "tile", watched)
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
        always_screen(monkeypatch)
    options = {
        "blocks": {"block_size": 10},
        "torch": {"device": "cpu"},
        "torch-screened": {"device": "cpu", "tail": 0.1},
    }
    return options.get(request.param, {})


def test_an_old_pytorch_is_named(people, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.4.1+cu121"))
    with pytest.raises(InputError, match=r"needs PyTorch 2.9 or later, and this is 2.4.1\+cu121"):
        verdet.evaluate(embeddings=people[0], samples=people[1], device="cpu")


@pytest.mark.parametrize("options", [{}, {"by": "device", "distance": True}, {"tail": 0.05}])
def test_counting_stays_on_the_device(people, monkeypatch, options):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr("verdet.streaming.passes.WORST_ROWS", 100)
    always_screen(monkeypatch)
    given = {"embeddings": people[0], "samples": people[1], "metric": "dot", "far": 0.02, "block_size": 10, **options}
    expected, fetched, numpy = verdet.evaluate(**given), [], torch.Tensor.numpy
    # A GPU's tensors do not mix with NumPy's arrays, as a CPU's would.
    monkeypatch.setattr(torch.Tensor, "__array__", None)
    monkeypatch.setattr(torch.Tensor, "numpy", lambda own: fetched.append(own.numel()) or numpy(own))
    result = verdet.evaluate(**given, device="cpu")
    same_figures(result, expected)
    assert sum(fetched) < result.trials.impostor / (1 if "by" in options else 2)


def test_the_worst_pairs_are_the_same_when_they_are_screened(people, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(kernels.Kernel, "side", 40)
    monkeypatch.setattr("verdet.studies.errors.WORST_ROWS", 500)
    given = {"embeddings": people[0], "samples": people[1], "metric": "dot", "block_size": 10, "far": 0.001}
    plain = verdet.errors(**given)
    always_screen(monkeypatch)
    for result in (verdet.errors(**given), verdet.errors(**given, device="cpu")):
        assert (result.rates, result.false_accepts) == (plain.rates, plain.false_accepts)
