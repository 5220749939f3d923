"""The sizes of IJB-C and VoxCeleb1-E, and a large gallery. Run: python benchmarks/protocols.py [SECTION...]"""

from pathlib import Path

import numpy as np
import polars as pl
from timing import FOLDER, cached, command, process, row, run_sections

LINES = {"separator": " ", "include_header": False}


def recipe(name, *files, repeats=2):
    return process(Path(__file__).with_name("recipes.py"), name, *files, repeats=repeats)


def samples_of(owners, width, noise, seed=0):
    rng = np.random.default_rng(seed)
    vectors = rng.standard_normal((len(owners), width), np.float32)
    vectors *= noise * rng.uniform(0.7, 1.5, (len(owners), 1)).astype(np.float32)
    vectors += rng.standard_normal((owners.max() + 1, width), np.float32)[owners]
    return vectors


def ijb():
    rng, people, probes = np.random.default_rng(0), 3531, 19_593
    owners = np.append(np.arange(people), rng.integers(people, size=probes))
    names = np.append(np.arange(1, people + 1), 20_000 + rng.choice(170_000, probes, replace=False))
    sizes = 1 + rng.multinomial(469_375 - len(owners), rng.dirichlet(np.full(len(owners), 0.6)))
    template = np.arange(len(owners)).repeat(sizes)
    media = np.cumsum((rng.random(len(template)) < 0.15) | (np.diff(template, prepend=-1) > 0))

    def pairs():
        first, second = np.nonzero(rng.random((people, probes), np.float32) < 0.2262)
        first, second = (side[first != owners[people + second]] for side in (first, second))
        first, second = np.append(owners[people:], first), people + np.append(np.arange(probes), second)
        return pl.DataFrame({"a": names[first], "b": names[second], "same": (first == owners[second]).astype(int)})

    members = {"file": [f"{n + 1}.jpg" for n in range(len(template))], "template": names[template], "medium": media}
    files = (
        cached("ijb/features.npy", lambda: samples_of(owners[template], 512, 2.2)),
        cached("ijb/face_tid_mid.txt", lambda: pl.DataFrame(members), **LINES),
        cached("ijb/template_pair_label.txt", pairs, **LINES),
    )
    fars = [word for power in range(1, 7) for word in ("--far", f"1e-{power}")]
    ours = command(
        "evaluate", "--embeddings", files[0], "--templates", files[1], "--key", files[2], "--people", people, *fars
    )
    row("IJB-C's size, six FARs with intervals", ours, "insightface's steps", recipe("ijb", *files))


def kaldi(name, ids, vectors):
    path = FOLDER / f"vox/{name}.scp"
    if not path.exists():
        import kaldiio

        path.parent.mkdir(parents=True, exist_ok=True)
        kaldiio.save_ark(str(path.with_suffix(".ark")), dict(zip(ids, vectors(), strict=True)), scp=str(path))
    return path


def voxceleb():
    rng, size, count = np.random.default_rng(0), 145_000, 580_000
    owners = np.sort(rng.integers(1251, size=size))
    ids = pl.Series([f"id{10_000 + who}/{n // 8:011x}/{n % 8:05}.wav" for n, who in enumerate(owners)])

    def trials():
        first, same = np.arange(count) // 4, np.arange(count) % 2 == 0
        start, stop = (owners.searchsorted(owners[first], side) for side in ("left", "right"))
        mate = start + (first - start + rng.integers(1, stop - start)) % (stop - start)
        second = np.where(same, mate, (stop + rng.integers(size - (stop - start))) % size)
        return pl.DataFrame({"a": ids[first], "b": ids[second], "label": np.where(same, "target", "nontarget")})

    files = (
        kaldi("test", ids, lambda: 0.3 + samples_of(owners, 256, 1.4)),
        kaldi("cohort", map(str, range(5994)), lambda: 0.3 + samples_of(np.arange(5994), 256, 0.2, 1)),
        cached("vox/mean.npy", lambda: np.full(256, 0.3, np.float32)),
        cached("vox/trials.txt", trials, **LINES),
    )
    options = "--embeddings", "--cohort", "--center", "--key"
    given = [word for pair in zip(options, files, strict=True) for word in pair]
    ours = command("evaluate", *given, "--cohort-top", 300, "--subject-pattern", "^([^/]+)/", "--dcf", 0.01)
    row("VoxCeleb1-E's size, AS-norm", ours, "a vectorised script", recipe("vectorised", *files))
    row("The same", ours, "WeSpeaker's steps", recipe("by_trial", *files, repeats=1))


def gallery():
    owners = np.append(np.arange(3500), np.random.default_rng(0).integers(4000, size=20_000))
    roles = pl.DataFrame({"subject": owners, "role": ["reference"] * 3500 + ["probe"] * 20_000})
    vectors = cached("gallery/vectors.npy", lambda: samples_of(owners, 512, 1.6))
    outside = cached("gallery/outside.npy", lambda: np.random.default_rng(1).standard_normal((10**6, 512), np.float32))
    samples = cached("gallery/samples.csv", lambda: roles)
    ours = command("identify", "--embeddings", vectors, "--samples", samples, "--distractors", outside, repeats=1)
    work = "1:N: 20,000 probes, 3,500 references and 1M distractors"
    row(work, ours, "the bare product", recipe("product", vectors, outside, repeats=1), as_multiple=True)


if __name__ == "__main__":
    run_sections([ijb, voxceleb, gallery])
