"""How often the intervals of figures with attacks, folds or groups hold the truth, and equal systems are told apart.

Run: python benchmarks/protocols_study.py
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

import verdet

RUNS, SITES, THRESHOLD = 400, (0.0, 0.2, 0.4), 1.5
# Subjects, the share of the variance that is theirs, and how far the genuine scores lie above the impostors'.
SETTINGS = list(product((60, 300), (0.0, 0.3), (2.5, 4.0)))
LEVELS = np.linspace(-9, 13, 100_001)
SPEAKER = {
    "score": [0.5] + [3] * 9 + [2] + [0] * 9 + [3, 0],
    "label": ["target"] * 10 + ["nontarget"] * 10 + ["spoof"] * 2,
}


def draw(rng, subjects, share, means):
    """Five trials of each kind for each subject."""
    kind, owner = np.repeat([*means], 5 * subjects), np.tile(np.arange(subjects).repeat(5), len(means))
    lean = rng.standard_normal(len(means) * subjects).repeat(5)
    noise = share**0.5 * lean + (1 - share) ** 0.5 * rng.standard_normal(len(kind))
    score = noise + np.repeat([*means.values()], 5 * subjects)
    table = pl.DataFrame({"score": score, "label": kind, "subject": owner, "fold": owner % 5, "site": owner % 3})
    return table if share else table.drop("subject")


def gini(rates):
    return np.abs(np.subtract.outer(rates, rates)).sum() / (2 * len(rates) * (len(rates) - 1) * rates.mean())


def truth(mu):
    frr, far, attacks = ndtr(LEVELS - mu), ndtr(-LEVELS), (ndtr(0.5 - LEVELS) + ndtr(1 - LEVELS)) / 2
    c0 = 0.9405 * 0.1 + 0.095 * 0.1
    c1, c2, by_site = 0.9405 - c0, 0.5 * 0.5, ndtr(np.array(SITES) - THRESHOLD)
    return {
        "BPCER at 10% APCER": ndtr(1 + ndtri(0.9) - mu),
        "a-DCF": (0.9405 * frr + 0.095 * far + 0.5 * attacks).min() / 0.595,
        "t-DCF": (c0 + (c1 * frr + c2 * attacks).min()) / (c0 + min(c1, c2)),
        "Accuracy": ndtr(mu / 2),
        "Mean EER of groups": ndtr((np.array(SITES) - mu) / 2).mean(),
        "Ratio of FARs": by_site.max() / by_site.min(),
        "Gini of FARs": gini(by_site),
    }


def estimates(rng, subjects, share, mu):
    table = draw(rng, subjects, share, {"genuine": mu, "impostor": 0, "print": 0.5, "mask": 1})
    plain, attacks = table.filter(pl.col("label").is_in(["genuine", "impostor"])), {"attack": ["print", "mask"]}
    alone = table.filter(pl.col("label") != "impostor")
    live = verdet.evaluate(alone, show=["bpcer@0.1", "tdcf21"], asv_scores=SPEAKER, **attacks).metrics
    harder = pl.col("score") + (pl.col("label") == "impostor") * pl.col("site").replace_strict(dict(enumerate(SITES)))
    grouped = verdet.evaluate(plain.with_columns(harder), by="site", show="eer", threshold=THRESHOLD)
    return [
        live["bpcer@0.1"],
        verdet.evaluate(table, show="adcf", **attacks).metrics["adcf"],
        live["tdcf21"],
        verdet.evaluate(plain, folds="fold", show="accuracy").metrics["accuracy"],
        grouped.means["site"]["eer"],
        grouped.disparities[0].ratio,
        grouped.disparities[0].gini,
    ]


def tells_equals_apart(rng, subjects, share, mu):
    """Whether `table` leaves one of five equal systems unmarked."""
    base, *own = (draw(rng, subjects, share, {"genuine": mu, "impostor": 0}) for _ in range(6))
    systems = {str(n): base.with_columns((pl.col("score") + one["score"]) / 2) for n, one in enumerate(own)}
    return not all(row.best or row.tied for row in verdet.table(systems, show="eer", key_by_row=True).rows)


def measure(setting):
    rng, true = np.random.default_rng(list(repr(setting).encode())), truth(setting[2])
    held = [
        [
            one.low <= value <= (one.high or np.inf)
            for one, value in zip(estimates(rng, *setting), true.values(), strict=True)
        ]
        for _ in range(RUNS)
    ]
    marked = 1 - np.mean([tells_equals_apart(rng, *setting) for _ in range(RUNS)])
    return dict(zip(true, np.mean(held, 0), strict=True)) | {"`table` marks all of five equal systems": marked}


if __name__ == "__main__":
    os.environ |= {"VERDET_THREADS": "1", "POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        results = dict(zip(SETTINGS, pool.map(measure, SETTINGS), strict=True))
    print("| Figure | No subjects | Subjects |\n|---|---|---|")
    for name in results[SETTINGS[0]]:
        worst = (min(own[name] for setting, own in results.items() if setting[1] == share) for share in (0, 0.3))
        print(f"| {name} |", *(f"{share:.1%} |" for share in worst))
