"""How often each 95% interval holds the truth, and how wide it is. Run: python benchmarks/coverage_study.py"""

import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import model
import numpy as np
from scipy.special import ndtr, ndtri

from verdet.curve import ClassTrials, Rule
from verdet.options import Reporting
from verdet.uncertainty import Estimator, Evidence

METHODS = ("auto", "exact", "wilson", "poisson", "bootstrap")
MU = 4.0
FARS = {"FAR 1%": 1e-2, "FAR 0.1%": 1e-3, "FAR 0.01%": 1e-4, "FAR 0.001%": 1e-5}
FRRS = {"FRR 10%": 0.1, "FRR 1%": 0.01}
TRUTH = FARS | FRRS | {"EER": ndtr(-MU / 2), "AUC": ndtr(MU / 2**0.5), "FRR at FAR 1%": ndtr(-ndtri(0.01) - MU)}
SUBJECTS = (10, 30, 100, 1000)
# All pairs of 1,000 subjects are 8M trials, so they get fewer runs and no bootstrap. Elsewhere it gets a quarter.
RUNS, LARGE_RUNS = 1000, 300


def intervals(estimator):
    curve = estimator.curve
    found = {name: estimator.rate("far", curve.cut_at_threshold(-ndtri(far))) for name, far in FARS.items()}
    found |= {name: estimator.rate("frr", curve.cut_at_threshold(MU + ndtri(frr))) for name, frr in FRRS.items()}
    return found | {
        "EER": estimator.eer(),
        "AUC": estimator.auc(),
        "FRR at FAR 1%": estimator.at_target("far", 0.01).frr,
    }


def down_sampled(rng, spread, size):
    """Independent trials, of which the easy impostors are kept less often and weighted up."""
    scores = rng.standard_normal(200 * size)
    chance = {"two rates": np.where(scores > 1, 1, 0.05), "uneven": np.exp(-1 - rng.random(len(scores)) * 3)}[spread]
    kept = rng.random(len(scores)) < chance
    genuine = ClassTrials(MU + rng.standard_normal(6 * size), weights=rng.lognormal(0, 0.7, 6 * size))
    return Evidence.of_trials(genuine, ClassTrials(scores[kept], weights=1 / chance[kept]), Rule())


def measure(setting, runs=None, methods=METHODS):
    """For each method and figure: the share of runs that held the truth, and the median width."""
    design, dependence, subjects = setting
    large = subjects > 100 and design != "sparse"
    rng, runs, seen = (
        np.random.default_rng([subjects, *(design + dependence).encode()]),
        runs or (LARGE_RUNS if large else RUNS),
        {},
    )
    for run in range(runs):
        evidence = (
            down_sampled(rng, dependence, subjects)
            if design == "weighted"
            else model.evidence(rng, subjects, design, dependence, MU)
        )
        for method in methods:
            if method == "bootstrap" and (run % 4 or large):
                continue
            for name, estimate in intervals(
                Estimator(evidence, replace(Reporting(replicates=200), interval=method, seed=run))
            ).items():
                seen.setdefault((method, name), []).append(
                    (estimate.low <= TRUTH[name] <= estimate.high, estimate.high - estimate.low)
                )
    return {
        key: (np.mean([held for held, _ in results]), np.median([width for _, width in results]))
        for key, results in seen.items()
    }


def main():
    os.environ["VERDET_THREADS"] = "1"
    settings = [
        *product(model.DESIGNS, model.DEPENDENCE, SUBJECTS),
        *product(["weighted"], ["two rates", "uneven"], [10, 30, 100]),
    ]
    with ProcessPoolExecutor() as pool:
        results = dict(zip(settings, pool.map(measure, settings), strict=True))
    kinds = {"FAR": FARS, "FRR": FRRS, "EER": ["EER"], "AUC": ["AUC"], "FRR at FAR 1%": ["FRR at FAR 1%"]}
    print(f"| Design | Method | {' | '.join(kinds)} |\n|{'---|' * (len(kinds) + 2)}")
    for design, method in [*product(model.DESIGNS, METHODS), ("weighted", "auto")]:
        cells = []
        for names in kinds.values():
            own = [
                (found[method, name], found["auto", name])
                for setting, found in results.items()
                if setting[0] == design and (method, "EER") in found
                for name in names
            ]
            width = np.median([mine[1] / default[1] for mine, default in own])
            cells.append(f"{min(mine[0] for mine, _ in own):.1%}" + f" ({width:.2f})" * (method != "auto"))
        print(f"| {design} | {method} | {' | '.join(cells)} |")
    lowest = sorted(
        (found[key][0], setting, key[1]) for setting, found in results.items() for key in found if key[0] == "auto"
    )
    print(
        "\nThe default's lowest coverage:",
        *(f"{share:.1%} {name}, {setting}" for share, setting, name in lowest[:8]),
        sep="\n",
    )


if __name__ == "__main__":
    main()
