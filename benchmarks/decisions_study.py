"""How often `threshold`, `diagnose`, `compare` and the group test are right.

Run: python benchmarks/decisions_study.py [thresholds] [diagnoses] [comparisons]
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import faults
import model
import numpy as np
import polars as pl
from scipy.special import ndtr

import verdet

LIMITS = (0.05, 0.01, 0.002)
SETTINGS = [(None, None, 0), *product(model.DESIGNS, model.DEPENDENCE, [30, 100])]


def generator(*key):
    return np.random.default_rng(list(repr(key).encode()))


def draw(rng, setting, mu):
    design, dependence, subjects = setting
    return model.table(rng, subjects, design, dependence, mu) if subjects else model.independent(rng, 500, 10_000, mu)


def broken_limits(setting, runs=2000):
    """For each basis and limit, the share of runs in which a threshold was found whose true FAR is over the limit."""
    rng, broken = generator(setting), {"bounds": [], "observed": []}
    for run in range(runs if setting[2] else 3 * runs):
        trials = verdet.Trials(draw(rng, setting, 4))
        for basis in ["bounds"] if run % 4 else broken:
            choices = {limit: verdet.choose_threshold(trials, max_far=limit, basis=basis) for limit in LIMITS}
            broken[basis].append([c.status == "found" and ndtr(-c.threshold) > limit for limit, c in choices.items()])
    return [np.mean(shares, 0) for shares in broken.values()]


def thresholds(pool):
    settings = [*SETTINGS, *product(["lognormal", "dominant"], model.DEPENDENCE, [30, 100])]
    results = dict(zip(settings, pool.map(broken_limits, settings), strict=True))
    print("| Design | True FAR over the limit: default | With --basis observed |\n|---|---|---|")
    for design in dict.fromkeys(setting[0] for setting in settings):
        own = np.hstack([shares for setting, shares in results.items() if setting[0] == design])
        print(f"| {design or 'no subjects'} |", *(f"{shares.min():.1%} to {shares.max():.1%} |" for shares in own))
    worst = sorted(
        ((s, key, limit) for key, own in results.items() for s, limit in zip(own[0], LIMITS, strict=True)),
        key=lambda one: -one[0],
    )
    print("\nThe default's worst:", *(f"{share:.1%} {key}, limit {limit}" for share, key, limit in worst[:5]), sep="\n")


def first_warnings(job):
    code, subjects, runs = job
    # Not the seeds that the checks were tuned on.
    rng, firsts = generator("held out", job), []
    for _ in range(runs):
        table = faults.healthy(rng, subjects)
        findings = verdet.diagnose(faults.planted(rng, table, code) if code else table).findings
        firsts.append(next((finding.code for finding in findings if finding.severity == "warning"), None))
    return firsts


def diagnoses(pool):
    jobs = [
        (code, subjects, 150 if code else 500)
        for code in (None, *faults.FAULTS)
        for subjects in (False, True)
        if subjects or code != "dominant-subjects"
    ]
    print("| Planted | Subjects | Right | Said instead |\n|---|---|---|---|")
    for (code, subjects, runs), firsts in zip(jobs, pool.map(first_warnings, jobs), strict=True):
        others = {name: firsts.count(name) for name in set(firsts) - {code}}
        print(
            f"| {code or 'nothing'} | {'yes' if subjects else 'no'} | {firsts.count(code) / runs:.1%} | {others} |",
            flush=True,
        )


def false_differences(setting, runs=300):
    """Two equal systems that share half their variance, and two groups of subjects with equal rates."""
    rng, claims = generator(setting), []
    for run in range(runs if setting[2] else 3 * runs):
        base = draw(rng, setting, 0)
        # Each draw of a sparse design has other pairs, so there the systems differ by plain noise.
        noise = [
            draw(rng, setting, 0)["score"] if setting[0] != "sparse" else rng.standard_normal(len(base))
            for _ in range(2)
        ]
        table = base.with_columns(
            **{name: (base["score"] + own) / 2**0.5 + 3 * base["label"] for name, own in zip("ab", noise, strict=True)}
        )
        site = pl.col("probe_subject").rank("dense") % 2 if setting[2] else pl.int_range(pl.len()) % 2
        [test, _] = verdet.evaluate(table.with_columns(site=site), score="a", by="site", threshold=1.5).group_tests
        pair = verdet.compare(table, score=["a", "b"], seed=run, replicates=300).differences[0]
        claims.append([pair.differs, test.far.p < 0.05, test.frr.p < 0.05])
    return np.mean(claims, 0)


def comparisons(pool):
    settings = [setting for setting in SETTINGS if setting[2] < 100 or setting[0] == "sparse"]
    results = list(pool.map(false_differences, settings))
    print("| Design | compare claims a difference | Groups' FAR | Groups' FRR |\n|---|---|---|---|")
    for design in (None, *model.DESIGNS):
        own = np.array([shares for setting, shares in zip(settings, results, strict=True) if setting[0] == design])
        print(f"| {design or 'no subjects'} |", *(f"{column.max():.1%} |" for column in own.T))


if __name__ == "__main__":
    os.environ |= {"VERDET_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for study in (thresholds, diagnoses, comparisons):
            if study.__name__ in sys.argv or len(sys.argv) == 1:
                study(pool)
