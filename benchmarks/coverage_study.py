"""How often each interval holds the truth, and how wide it is.

Run: python benchmarks/coverage_study.py [default] [named] [stress] [widths]
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import model
import numpy as np
import polars as pl

import verdet
from verdet.analysis.scored.in_memory import InMemory
from verdet.curve import ClassTrials, Rule
from verdet.options import Options
from verdet.policy.step import Score
from verdet.policy.steps import Steps
from verdet.uncertainty import Estimator, Evidence, Method

MU = 4.0
FARS, FRRS = (1e-2, 1e-3, 1e-4, 1e-5), (0.1, 0.01)
KINDS = ("FAR", "FRR", "EER", "AUC", "FRR at FAR 1%")
SUBJECTS = (10, 30, 100)
RUNS = 2000


@dataclass(frozen=True)
class Setting:
    design: str
    dependence: str
    size: int
    """Subjects; or for independent trials and time series, trials."""
    skew: float = 0.0
    goats: float = 0.0
    wolves: float = 0.0
    step: float = 0.001
    """A larger step rounds the scores."""
    confidence: float = 0.95
    ids: str = "subjects"
    """Or ``samples``, ``samples and people``, or ``people``."""
    likeness: float = 0.0

    @property
    def faults(self):
        return {"skew": self.skew, "goats": self.goats, "wolves": self.wolves}


def held(table, **options):
    trials = verdet.Trials(table, **options)
    return InMemory(trials, Steps([Score("score", False)], "accept"), trials.score, Options()).evidence


def down_sampled(rng, size, uneven):
    """Independent trials, of which the easy impostors are kept less often and weighted up."""
    scores = rng.standard_normal(200 * size)
    chance = np.exp(-1 - rng.random(len(scores)) * 3) if uneven else np.where(scores > 1, 1, 0.05)
    kept = rng.random(len(scores)) < chance
    genuine = ClassTrials(MU + rng.standard_normal(6 * size), weights=rng.lognormal(0, 0.7, 6 * size))
    return Evidence.of_trials(genuine, ClassTrials(scores[kept], weights=1 / chance[kept]), Rule())


def draw(rng, setting):
    design, size = setting.design, setting.size
    if design.startswith("down-sampled"):
        return down_sampled(rng, size, uneven=design.endswith("unevenly"))
    if design.startswith("time"):
        return held(model.time_series(rng, size, setting.likeness, MU, kind=design.split()[-1]), time="time")
    if design == "independent":
        return held(model.independent(rng, size, 10 * size, MU))
    classes, samples = model.simulate_samples(
        rng, size, design.removeprefix("weighted "), setting.dependence, MU, **setting.faults
    )
    if setting.step > Setting.step:
        classes = [replace(c, levels=(c.levels.astype(float) / setting.step).round() * setting.step) for c in classes]
    if design.startswith("weighted"):
        classes = [replace(c, weights=rng.lognormal(0, 0.7, len(c.levels))) for c in classes]
    if setting.ids == "subjects":
        return Evidence.of_trials(*classes, Rule())
    table = {
        "label": np.repeat([1, 0], [len(c.levels) for c in classes]),
        "score": np.concatenate([c.levels for c in classes]),
    }
    if "samples" in setting.ids:
        table["reference"], table["probe"] = np.concatenate(samples, axis=1)
    return held(pl.DataFrame(table), people=size if "people" in setting.ids else None)


def measure(setting, runs=RUNS, method="auto"):
    """For each figure: the share of runs that held the truth, and the median width over the estimates' own spread."""
    true = model.truth(setting.dependence, MU, step=setting.step, **setting.faults)
    points = {("FAR", far): true.at_far(far + 2 * setting.wolves) for far in FARS}
    points |= {("FRR", frr): true.at_frr(frr) for frr in FRRS}
    truths = {key: getattr(point, key[0].lower()) for key, point in points.items()}
    truths |= {("EER", 0): true.eer(), ("AUC", 0): true.auc(), ("FRR at FAR 1%", 0): true.at_far(0.01).frr}
    rng, seen = np.random.default_rng(list(repr(setting).encode())), {key: [] for key in truths}
    for run in range(runs):
        options = Method(method, confidence=setting.confidence, replicates=200, seed=run)
        estimator = Estimator(draw(rng, setting), options)
        found = [estimator.rate(k[0].lower(), estimator.curve.cut_at_threshold(p.threshold)) for k, p in points.items()]
        found += [estimator.eer(), estimator.auc(), estimator.at_target("far", 0.01).frr]
        for key, estimate in zip(truths, found, strict=True):
            if estimate.value is not None:
                seen[key].append((estimate.value, estimate.low, estimate.high))
    results = {}
    for key, rows in seen.items():
        values, low, high = np.array(rows).T
        spread = np.ptp(np.quantile(values, [(1 - setting.confidence) / 2, (1 + setting.confidence) / 2]))
        results[key] = np.mean((low <= truths[key]) & (truths[key] <= high)), np.median(high - low) / max(spread, 1e-9)
    return results


def grid(designs, sizes=SUBJECTS, dependences=model.DEPENDENCE, **more):
    return [Setting(*one, **more) for one in product(designs, dependences, sizes)]


def print_table(pool, rows, **options):
    """Each row's worst coverage over its settings."""
    print(f"| Setting | {' | '.join(KINDS)} |\n|{'---|' * (len(KINDS) + 1)}")
    for name, settings in rows.items():
        results = list(pool.map(partial(measure, **options), settings))
        cells = [min(one[key][0] for one in results for key in one if key[0] == kind) for kind in KINDS]
        print(f"| {name} |", *(f"{cell:.1%} |" for cell in cells), flush=True)
        worst = min(
            (share, repr(s), key) for s, one in zip(settings, results, strict=True) for key, (share, _) in one.items()
        )
        print("  lowest:", *worst, file=sys.stderr)


def default(pool):
    few = {"sizes": (30, 100), "dependences": ("weak", "strong")}
    rows = {design: grid([design]) for design in (*model.DESIGNS, "lognormal", "dominant")}
    rows |= {
        "skewed": grid(["balanced", "sparse"], skew=0.25),
        "300 subjects": grid(["unbalanced", "sparse"], [300], ["strong"]),
        "independent": grid(["independent"], [30, 100, 300, 1000, 3000], ["weak"]),
        "weights": grid(["down-sampled", "down-sampled unevenly"], dependences=["weak"])
        + grid(["weighted sparse"], **few),
        "heavy ties": grid(["balanced", "sparse"], step=0.5, **few),
        "fragments": grid(["listed"], [30, 100, 300], ids="samples"),
        "fragments and people": grid(["listed"], [10, 30, 100, 300], ids="samples and people"),
        "people alone": grid(["listed", "balanced"], [10, 30, 100], ids="people"),
        "time": [Setting("time", "weak", n, likeness=r) for n in (5000, 50_000) for r in (0, 0.5, 0.9, 0.98)],
    }
    for kind in ("spread", "bursts", "customers"):
        rows[f"time, {kind}"] = [Setting(f"time {kind}", "weak", 20_000, likeness=r) for r in (0.9, 0.98)]
    rows |= {f"confidence {c:.1%}": grid(["balanced", "sparse"], confidence=c, **few) for c in (0.8, 0.99, 0.999)}
    print_table(pool, rows)


def named(pool):
    for method in ("exact", "wilson", "bootstrap"):
        rows = {f"{method}, subjects": grid(model.DESIGNS, [30, 100], ["strong"])}
        rows[f"{method}, independent"] = grid(["independent"], [100, 3000], ["weak"])
        print_table(pool, rows, method=method, runs=500)


def stress(pool):
    rows = {
        "one subject in 200 always fails": grid(["balanced"], [30, 100], goats=0.005)
        + grid(["sparse"], [300], goats=0.005),
        "one subject in 200 matches everyone": grid(["balanced"], [30, 100], ["weak"], wolves=0.005),
        "strongly skewed": grid(["balanced"], [30, 100], skew=0.6),
        "fragments of 10 people": grid(["listed"], [10], ids="samples"),
        "bursts too rare to be seen": [Setting("time bursts", "weak", 5000, likeness=0.98)],
        "people alone, unbalanced": grid(["unbalanced"], [30, 100], ids="people"),
    }
    print_table(pool, rows)


def widths(pool):
    """Of the EER, where it rests on some 60 independent errors or more."""
    settings = grid(["independent"], [3000, 30_000], ["weak"]) + grid(["listed"], [600, 1500], ["weak", "strong"])
    for setting, results in zip(settings, pool.map(measure, settings), strict=True):
        print(
            setting.design,
            setting.dependence,
            setting.size,
            *(f"{k[0]} {results[k][1]:.2f}" for k in results if not k[1]),
        )


if __name__ == "__main__":
    os.environ |= {"VERDET_THREADS": "1", "POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for study in (default, named, stress, widths):
            if study.__name__ in sys.argv or len(sys.argv) == 1:
                study(pool)
