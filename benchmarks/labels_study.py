"""How many planted label errors `errors` finds, and how often it accuses clean data.

Run: python benchmarks/labels_study.py [planted] [clean] [XVECTORS]
The folder XVECTORS holds xvectors.npy and utt2spk.
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import expit, ndtr, ndtri

import verdet

SEED, PEOPLE, EACH, PLANTED_RUNS, CLEAN_RUNS = 1000, 100, 6, 30, 60
SHAPES = ("normal", "skewed", "wide", "heavy-tailed", "probabilities")
DESIGNS = ("no ids", "all pairs", "listed pairs", "one reference each")


def plant(rng, owners, twins=2, strays=4):
    """The ids after some people are split in two and some samples are misfiled; and what was done."""
    ids, chosen = owners.copy(), rng.permutation(np.flatnonzero(np.bincount(owners) >= EACH))
    split = {(int(who), int(owners.max()) + 1 + n) for n, who in enumerate(chosen[:twins])}
    for who, other in split:
        ids[np.flatnonzero(owners == who)[::2]] = other
    moved = set()
    for who, other in chosen[twins : twins + 2 * strays].reshape(-1, 2):
        ids[sample := rng.choice(np.flatnonzero(owners == who))] = other
        moved.add(int(sample))
    return ids, split, moved


def latent(rng, owners, first, second, apart):
    """Scores of unit variance in each class, of which a third is owed to people and to their samples."""
    people, same = owners.max() + 1, owners[first] == owners[second]
    lean = rng.normal(0, 0.25, (2, people))[:, owners] + rng.normal(0, 0.25, (2, len(owners)))
    cells = rng.normal(0, 0.2, (people, people))
    noise = lean[same.astype(int), first] + lean[same.astype(int), second] + rng.normal(0, 0.8, len(first))
    return apart * same + noise + (cells + cells.T)[owners[first], owners[second]]


def as_table(ids, first, second, scores):
    sides = {"reference": first, "probe": second, "reference_subject": ids[first], "probe_subject": ids[second]}
    return pl.DataFrame(sides | {"score": scores})


def found_share(job):
    kind, setting = job
    rng, counts = np.random.default_rng([SEED, *repr(job).encode()]), np.zeros((2, 3))
    owners, eers = np.arange(PEOPLE).repeat(EACH), []
    if kind == "x-vectors":
        vectors = np.load(Path(setting, "xvectors.npy"))
        speakers = [line.split()[1] for line in Path(setting, "utt2spk").read_text().splitlines()]
        owners = np.unique(speakers, return_inverse=True)[1]
    for _ in range(PLANTED_RUNS):
        ids, split, moved = plant(rng, owners)
        if kind == "scores":
            pairs = np.triu_indices(len(owners), 1)
            result = verdet.errors(as_table(ids, *pairs, latent(rng, owners, *pairs, -2 * ndtri(setting))))
        else:
            if kind == "vectors":
                width, noise = setting
                vectors = rng.normal(size=(PEOPLE, width))[owners]
                vectors += noise * rng.uniform(0.8, 1.25, (len(owners), 1)) * rng.normal(size=vectors.shape)
            result = verdet.errors(embeddings=vectors, samples={"sample": np.arange(len(ids)), "subject": ids})
        twins = {tuple(sorted((int(pair.a), int(pair.b)))) for pair in result.same_subjects}
        strays = {int(one.sample) for one in result.suspect_samples}
        counts += [[len(own & named), len(own), len(named)] for own, named in ((split, twins), (moved, strays))]
        eers.append(result.without.get("all", result.rates).eer)
    return np.median(eers), counts[:, 0] / counts[:, 1], counts[:, 0].sum() / counts[:, 2].sum()


def planted(pool):
    jobs = [("vectors", own) for own in ((32, 0.5), (32, 0.85), (128, 1.1), (128, 1.5), (512, 2.35))]
    jobs += [("scores", eer) for eer in (0.001, 0.01, 0.05)]
    jobs += [("x-vectors", folder) for folder in sys.argv[1:] if Path(folder).is_dir()]
    print("| Data | EER | Duplicates found | Misfiled found | Of those named, planted |\n|---|---|---|---|---|")
    for job, (eer, found, right) in zip(jobs, pool.map(found_share, jobs), strict=True):
        print(f"| {job} | {eer:.1%} | {found[0]:.0%} | {found[1]:.0%} | {right:.0%} |", flush=True)


def clean_table(rng, design, shape, auc):
    owners, apart = np.arange(60).repeat(5), 2**0.5 * ndtri(auc)
    first, second = np.triu_indices(len(owners), 1)
    same = owners[first] == owners[second]
    kept = {
        "listed pairs": same | (rng.random(len(same)) < 0.05),
        "one reference each": ((first % 5 == 0) != (second % 5 == 0)),
    }.get(design, slice(None))
    first, second, same = first[kept], second[kept], same[kept]
    if design == "no ids":
        same = rng.random(5000) < 0.2
    noise = rng.normal(size=len(same)) if design == "no ids" else latent(rng, owners, first, second, 0)
    scores = noise + apart * same
    if shape == "heavy-tailed":
        # Student's t with 3 degrees of freedom, moved about as far as that AUC takes.
        scores = stats.t.ppf(ndtr(noise), 3) + same * max(1.3 * apart, 2 ** (1 / 3) * stats.t.ppf(auc, 3))
    if shape == "wide":
        # As in face recognition: the genuine scores spread further, and most of all toward the impostors.
        scores = np.where(same, 2.2 * (apart - stats.gumbel_r.ppf(ndtr(-noise)) * 0.8), noise)
    scores = {"skewed": np.exp(0.7 * scores), "probabilities": expit(3 * (scores - apart / 2))}.get(shape, scores)
    return {"score": scores, "label": same} if design == "no ids" else as_table(owners, first, second, scores)


def accused_share(job):
    rng = np.random.default_rng([SEED, *repr(job).encode()])
    results = (verdet.errors(clean_table(rng, *job)) for _ in range(CLEAN_RUNS))
    return np.mean([bool(one.same_subjects or one.suspect_samples or one.suspect_trials) for one in results])


def clean(pool):
    print("| Design |", *(f"{shape} |" for shape in SHAPES), "\n|---|---|---|---|---|---|")
    for design in DESIGNS:
        shares = np.reshape(
            list(pool.map(accused_share, product([design], SHAPES, (0.6, 0.8, 0.95, 0.99, 0.9999)))), (len(SHAPES), -1)
        )
        print(f"| {design} |", *(f"{own.mean():.1%} ({own.max():.1%}) |" for own in shares), flush=True)


if __name__ == "__main__":
    os.environ |= {"VERDET_THREADS": "1", "POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for study in (planted, clean):
            if study.__name__ in sys.argv or not {"planted", "clean"} & set(sys.argv):
                study(pool)
