import numpy as np
import pytest
from cases.blocks import brute_force, same_figures
from pytest import approx

import verdet
from verdet import InputError
from verdet.embeddings import kernels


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
    kernel = kernels.TorchKernel(kernels.Side(vectors, (vectors**2).sum(1)), False, "cpu", True)
    half = torch.from_numpy(vectors / kernel.longest).bfloat16()
    assert np.abs((half @ half.T).float().numpy() - vectors @ vectors.T / kernel.longest**2).max() <= kernel.margin


def test_no_gpu(people):
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("this machine has a GPU")
    with pytest.raises(InputError, match="no GPU"):
        verdet.read(embeddings=people[0], samples=people[1], device="cuda")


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


def test_an_old_pytorch_is_named(people, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.4.1+cu121"))
    with pytest.raises(InputError, match=r"needs PyTorch 2.9 or later, and this is 2.4.1\+cu121"):
        verdet.evaluate(embeddings=people[0], samples=people[1], device="cpu")
