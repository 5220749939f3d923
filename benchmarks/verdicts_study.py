"""How often a system that is just over one limit gets a PASS, and how often `plan`'s sizes are enough for one.

Run: python benchmarks/verdicts_study.py [passes] [plans]
"""

import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import model
import numpy as np
import polars as pl
from scipy.special import ndtri

import verdet

RUNS, LIMIT, PEOPLE, TRIES = 2000, 0.05, 200, 5
OVER, SAFE = 1.02 * LIMIT, LIMIT / 50
KINDS, LIGHTS = ("genuine", "impostor", "print", "mask"), ("day", "night")
# The data is half day and half night, so the rate by day is over the limit only by the traffic.
TRAFFIC, BY_DAY = {"day": 0.9, "night": 0.1}, (OVER - 0.1 * SAFE) / 0.9
EACH = {"threshold_by": "light", "traffic": TRAFFIC}
SHARED, ONE = EACH | {"budget": "shared"}, {"by": "light", "traffic": TRAFFIC}
COMBINATIONS = {
    "one threshold": [({}, {(kind, light): OVER for light in LIGHTS}) for kind in KINDS[:3]],
    "`--budget each`": [
        (EACH, {("impostor", "night"): OVER}),
        (EACH, {("mask", "night"): OVER}),
        (EACH, {("genuine", "day"): BY_DAY}),
    ],
    "`--budget shared`": [(SHARED, {(kind, "day"): BY_DAY}) for kind in KINDS[:3]],
    "`--by` and `--traffic`": [(ONE, {(kind, "day"): BY_DAY}) for kind in KINDS[:3]],
}
WHO = {
    "subjects": {},
    "`--independent`": {"independent": True},
    "`--weight`": {"independent": True, "weight": "weight"},
    "`--people`": {"people": PEOPLE},
    "`--time`": {"time": "time"},
}


def trials(rng, who, rates, thresholds, suffix):
    """Trials of each kind in each light, whose true error rates at ``thresholds`` are ``rates``."""
    tables, lean = [], rng.standard_normal((len(KINDS), PEOPLE)) * (who in ("subjects", "`--people`")) * 0.4
    noise = np.sqrt(1 - np.array([1, 2, 1, 1]) * 0.16 * lean.any())
    for (number, kind), light in product(enumerate(KINDS), LIGHTS):
        first = np.arange(PEOPLE).repeat(TRIES)
        second = (first + rng.integers(1, PEOPLE, len(first))) % PEOPLE if kind == "impostor" else first
        spread = noise[number] * rng.standard_normal(len(first)) + lean[number][first]
        spread += lean[number][second] * (kind == "impostor")
        columns = {"reference_subject": first, "probe_subject": second, "spread": spread}
        reach = ndtri(rates.get((kind, light), SAFE)) * (-1 if kind == "genuine" else 1)
        fixed = {"label": pl.lit(kind), "light": pl.lit(light), "mean": thresholds[light] + reach}
        tables.append(pl.DataFrame(columns).with_columns(**fixed))
    table = pl.concat(tables).sample(fraction=1, shuffle=True, seed=int(rng.integers(2**31)))
    if who == "`--time`":
        series = model.time_series(rng, len(table), 0.9, mu=0)
        table = table.with_columns(time=series["time"], spread=series["score"])
    table = table.with_columns(pl.col("^.*_subject$").cast(str) + suffix, score=pl.col("mean") + pl.col("spread"))
    if who == "`--weight`":  # The errors are kept less often than the rest, and weighted up.
        hard = table["spread"].to_numpy() * np.where(table["label"] == "genuine", -1, 1) > 1
        table = table.with_columns(weight=np.where(hard, 2.0, 1.0)).filter(~hard | (rng.random(len(table)) < 0.5))
    return table.drop("mean", "spread", *(() if who == "subjects" else ("reference_subject", "probe_subject")))


def pass_share(job, runs=RUNS // 5):
    """Choose and save a policy on a good system, then check systems that have one true rate just over its limit."""
    who, options, rates = job
    rng, limits = np.random.default_rng(list(repr(job).encode())), dict.fromkeys(("max_far", "max_frr"), LIMIT)
    dev = trials(rng, who, {}, dict.fromkeys(LIGHTS, 0.0), "dev")
    choice = verdet.choose_threshold(dev, attack=KINDS[2:], max_attack_rate=LIMIT, **limits, **options, **WHO[who])
    with tempfile.TemporaryDirectory() as folder:
        choice.policy.save(Path(folder, "policy.json"))
        policy = verdet.Policy.load(Path(folder, "policy.json"))
    thresholds = policy.scenarios.thresholds if policy.threshold is None else dict.fromkeys(LIGHTS, policy.threshold)

    def share(rates, runs):
        tests = (trials(rng, who, rates, thresholds, "test") for _ in range(runs))
        return np.mean([verdet.check(test, policy, **WHO[who]).verdict == "pass" for test in tests])

    return share(rates, runs), share({}, 20)


def passes(pool):
    """The worst PASS rate over the limits; in brackets, that of a system well under all of them."""
    print(f"| Options | {' | '.join(WHO)} |\n|{'---|' * (len(WHO) + 1)}")
    for name, cases in COMBINATIONS.items():
        cells = [np.array(list(pool.map(pass_share, [(who, *case) for case in cases]))) for who in WHO]
        print(f"| {name} |", *(f"{c[:, 0].max():.1%} ({c[:, 1].min():.0%}) |" for c in cells), flush=True)


def power(job, runs=RUNS):
    side, limit, expected, variance = job
    rng, options = np.random.default_rng(list(repr(job).encode())), {f"max_{side}": limit}
    subjects = verdet.plan(**options, **{f"expected_{side}": expected}).subjects
    first, second = np.triu_indices(subjects, 1) if side == "far" else [np.arange(subjects)] * 2
    ids, passed = {"reference_subject": first, "probe_subject": second, "label": first == second}, []
    for _ in range(runs):
        lean = rng.normal(0, variance**0.5, subjects)
        scores = lean[first] + lean[second] + rng.normal(0, (1 - 2 * variance) ** 0.5, len(first))
        threshold = ndtri(expected) * (-1 if side == "far" else 1)
        passed.append(verdet.check(ids | {"score": scores}, threshold=threshold, **options).verdict == "pass")
    return np.mean(passed)


def plans(pool):
    """The chance of a PASS with the subjects that `plan` asks for, at a power of 80%."""
    rates = [(0.05, 0.02), (0.01, 0.001), (0.01, 0.006), (0.001, 0.0003)]
    for side, variance in (("frr", 0), ("far", 0), ("far", 0.02), ("far", 0.05)):
        shares = list(pool.map(power, [(side, *pair, variance) for pair in rates]))
        print(f"{side}, {2 * variance:.0%} of the variance from subjects: {min(shares):.0%} to {max(shares):.0%}")


if __name__ == "__main__":
    os.environ |= {"VERDET_THREADS": "1", "POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for study in (passes, plans):
            if study.__name__ in sys.argv or len(sys.argv) == 1:
                study(pool)
