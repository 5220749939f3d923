"""How often the intervals of average precision, KS, F1, the partial AUC, Cllr and the least costs hold the truth.

Run: python benchmarks/summaries_study.py
"""

import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import model
import numpy as np
from scipy.integrate import trapezoid
from scipy.special import ndtr

from verdet.analysis.metrics import metric_named
from verdet.curve import ClassTrials, Rule
from verdet.options import Options
from verdet.uncertainty import Estimator, Evidence, Method

RARE = 0.001
PRIOR = 0.01
SEPARATIONS = (1.0, 2.5, 4.0, 5.5)
SETTINGS = [
    *product(["independent", "weighted"], [(20, 400), (100, 400), (100, 10_000), (2000, 2000)], SEPARATIONS),
    *product(["balanced", "sparse"], [("weak", 30), ("strong", 30), ("strong", 100)], SEPARATIONS),
]


def truth(mu, share):
    """For scores N(mu, 1) against N(0, 1), turned into log-likelihood ratios."""
    levels = np.linspace(-9, 9 + mu, 1_000_001)
    far, frr, ratios = ndtr(-levels), ndtr(levels - mu), mu * levels - mu**2 / 2

    def average_precision(prevalence):
        hits = prevalence * ndtr(mu - levels)
        return trapezoid(hits / (hits + (1 - prevalence) * far), frr)

    cllr = trapezoid(np.logaddexp(0, -ratios), frr) / np.log(2)
    return {
        "AP": average_precision(share),
        "AP, rare positives": average_precision(RARE),
        "KS": 1 - 2 * ndtr(-mu / 2),
        "F1": (2 * share * (1 - frr) / (share * (2 - frr) + (1 - share) * far)).max(),
        "Partial AUC": 0.5 + (-trapezoid(1 - frr[far <= 0.1], far[far <= 0.1]) - 0.005) / 0.19,
        "Minimum DCF": (frr + (1 - PRIOR) / PRIOR * far).min(),
        "Cllr": cllr,
        "Minimum Cllr": cllr,
    }


def draw(rng, design, size, mu):
    if design in model.DESIGNS:
        classes = model.simulate(rng, size[1], design, size[0], mu)
    else:
        genuine = max(rng.binomial(sum(size), size[0] / sum(size)), 2)
        classes = [
            ClassTrials(
                shift + rng.standard_normal(n), weights=rng.lognormal(0, 0.7, n) if design == "weighted" else None
            )
            for shift, n in ((mu, genuine), (0, sum(size) - genuine))
        ]
    return Evidence.of_trials(*(replace(c, levels=mu * c.levels - mu**2 / 2) for c in classes), Rule())


METRICS = {
    "AP": metric_named("ap"),
    "AP, rare positives": metric_named("ap", Options(prevalence=RARE)),
    "KS": metric_named("ks"),
    "F1": metric_named("f1"),
    "Partial AUC": metric_named("pauc@0.1"),
    "Minimum DCF": metric_named(f"mindcf@{PRIOR}"),
    "Cllr": metric_named("cllr"),
    "Minimum Cllr": metric_named("mincllr"),
}


def measure(setting, runs=1000):
    """For each figure: the share of runs that held the truth, and the median width over the estimates' own spread."""
    design, size, mu = setting
    rng, seen = np.random.default_rng(list(repr(setting).encode())), {}
    for _ in range(runs):
        estimator = Estimator(draw(rng, *setting), Method())
        found = {name: metric.estimate(estimator) for name, metric in METRICS.items()}
        for name, estimate in found.items():
            ends = (estimate.value,) * 2 if estimate.low is None else (estimate.low, estimate.high)
            seen.setdefault(name, []).append((estimate.value, *ends))
    true = truth(mu, estimator.curve.prevalence if design in model.DESIGNS else size[0] / sum(size))
    results = {}
    for name, rows in seen.items():
        values, low, high = np.array(rows).T
        spread = np.ptp(np.quantile(values, [0.025, 0.975]))
        results[name] = np.mean((low <= true[name]) & (true[name] <= high)), np.median(high - low) / max(spread, 1e-9)
    return results


def main():
    os.environ["VERDET_THREADS"] = "1"
    with ProcessPoolExecutor() as pool:
        results = dict(zip(SETTINGS, pool.map(measure, SETTINGS), strict=True))
    designs = list(dict.fromkeys(setting[0] for setting in SETTINGS))
    print(f"| Figure | {' | '.join(designs)} |\n|{'---|' * (len(designs) + 1)}")
    for name in results[SETTINGS[0]]:
        own = [np.array([r[name] for setting, r in results.items() if setting[0] == design]) for design in designs]
        print(f"| {name} |", *(f"{rows[:, 0].min():.1%} ({np.median(rows[:, 1]):.1f}) |" for rows in own))


if __name__ == "__main__":
    main()
