"""All pairs of embeddings, and shards. Run: python benchmarks/blocks.py [SECTION...]"""

import numpy as np
import polars as pl
from timing import FOLDER, cached, command, process, row, run_sections, trials

import verdet
from verdet.streaming.libraries import OnDevice

# Each sample is its subject's centre plus noise of this size: an EER near 0.002%, 0.5% or 13%.
NOISE = {"strong": 1.4, "good": 1.85, "weak": 3.0}
SAMPLES_EACH = 10

PRODUCT = """
import sys, numpy as np
vectors = np.load(sys.argv[1])
for row in range(0, len(vectors), 2048):
    for column in range(row, len(vectors), 2048):
        vectors[row : row + 2048] @ vectors[column : column + 2048].T
"""
UNSCREENED = "import sys; sys.modules['torch'] = None; from verdet.cli import main; main()"
PEER = """
import sys, numpy as np, score_analysis
vectors = np.load(sys.argv[1])
subjects = np.arange(len(vectors)) // 10
found = score_analysis.embedding_distances(vectors, subjects, "cosine", batch_size=10**7, **eval(sys.argv[2]))
print(found.eer(), found.fnr(found.threshold_at_fpr([1e-4, 1e-5, 1e-6])))
"""


def inputs(size, model, wrong=0.0):
    def vectors():
        rng = np.random.default_rng(0)
        centres = rng.standard_normal((size // SAMPLES_EACH, 512), np.float32).repeat(SAMPLES_EACH, 0)
        return centres + NOISE[model] * rng.standard_normal((size, 512), np.float32)

    def subjects():
        rng, own = np.random.default_rng(1), np.arange(size) // SAMPLES_EACH
        return pl.DataFrame({"subject": np.where(rng.random(size) < wrong, rng.permutation(own), own)})

    samples = cached(f"samples-{size}-{wrong}.csv", subjects)
    return cached(f"{model}-{size}.npy", vectors), samples


def evaluate(size, model, *options, wrong=0.0, study="evaluate"):
    vectors, samples = inputs(size, model, wrong)
    return command(study, "--embeddings", vectors, "--samples", samples, *options, repeats=2 if size < 50_000 else 1)


def peer(size, model, **options):
    """It keeps only the hardest impostors, as few as the figures need. It gives no AUC and no interval."""
    return process("-c", PEER, inputs(size, model)[0], repr(options), repeats=1)


def small():
    for model, kept in (("good", 0.011), ("weak", 0.13)):
        row(
            f"30,000 × 512, {model} model",
            evaluate(30_000, model),
            f"score-analysis, keeping {kept:.1%}",
            peer(30_000, model, neg_limit=kept),
        )


def large():
    product = process("-c", PRODUCT, inputs(100_000, "good")[0], repeats=1)
    for model in ("strong", "good"):
        row(f"100,000 × 512, {model} model", evaluate(100_000, model), "the bare product", product, as_multiple=True)
    row(
        "The same with 0.05% wrong labels", evaluate(100_000, "good", wrong=5e-4), "the same", product, as_multiple=True
    )


def tail():
    ours = evaluate(100_000, "good", "--tail", 1e-4)
    row("100,000 × 512, `--tail 1e-4`", ours, "score-analysis, keeping 0.01%", peer(100_000, "good", neg_limit=1e-4))
    row("`errors` on the same", evaluate(100_000, "good", wrong=5e-4, study="errors"), "that", ours, as_multiple=True)


def screening():
    """Against the same command where PyTorch cannot be imported."""
    vectors, samples = inputs(50_000, "good")
    for tail, metric in ((1e-4, "euclidean"), (1e-4, "dot"), (5e-4, "cosine"), (0.01, "cosine")):
        words = "evaluate", "--embeddings", vectors, "--samples", samples, "--tail", tail, "--metric", metric
        plain = process("-c", UNSCREENED, *words, repeats=1)
        row(
            f"50,000 × 512, `--tail {tail}`, {metric}",
            command(*words, repeats=1),
            "no screening",
            plain,
            as_multiple=True,
        )


def leaving(size=40_000):
    """The bytes that would leave a GPU, counted on a CPU."""
    fetch, sizes = OnDevice.fetch, []
    OnDevice.fetch = lambda library, array: sizes.append(getattr(array, "nbytes", 0)) or fetch(library, array)
    for count, wrong in ((size // 2, 0.0), (size, 0.0), (size, 5e-4)):
        vectors, samples = inputs(count, "good", wrong)
        verdet.evaluate(embeddings=vectors, samples=samples, device="cpu")
        print(
            f"The whole curve of {count:,} × 512, {wrong:.2%} wrong labels: {sum(sizes) / 1e6:.0f} MB leave the device"
        )
        sizes.clear()


def gpu():
    import torch

    if torch.cuda.is_available():
        ours = evaluate(1_000_000, "good", "--tail", 1e-6, "--device", "cuda")
        row(
            "1M × 512 on a GPU, `--tail 1e-6`",
            ours,
            "score-analysis on it",
            peer(1_000_000, "good", neg_limit=1e-6, use_torch=True),
        )


def shards():
    for number in range(40):
        cached(
            f"shards/{number:02}.parquet",
            lambda n=number: trials(5_000_000, 5000, seed=n).with_columns(
                pl.col("^.*_subject$").str.slice(2).cast(int) % 5000
            ),
        )
    tenth = command("evaluate", FOLDER / "shards/0[0-3].parquet", repeats=1)
    row(
        "200M rows of Parquet, with subjects",
        command("evaluate", FOLDER / "shards", repeats=1),
        "20M of them",
        tenth,
        as_multiple=True,
    )


if __name__ == "__main__":
    run_sections([small, large, tail, screening, leaving, gpu, shards])
