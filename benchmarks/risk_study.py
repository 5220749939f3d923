"""How often a limit on alarms or precision is broken, and how often `monitor` raises an alarm.

Run: python benchmarks/risk_study.py [limits] [years] [shifts]
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

import verdet

RUNS, BASE_RATE = 1000, 0.05
# The last is a score that tells nothing, so that its precision is just under the limit at every threshold.
LIMITS = [
    ("max_alarm_rate", 0.03, 2),
    ("min_precision", 0.5, 2),
    ("min_precision", 0.15, 1),
    ("min_precision", 0.051, 0),
]
DESIGNS = ("independent", "customers who recur", "sampled, with `--prevalence`", "two scenarios")
MONTHS = pl.Series([f"2025-{month:02}-15" for month in range(1, 13)]).str.to_date()


def payments(rng, size, gap, design="independent"):
    label = rng.random(size) < (0.3 if "prevalence" in design else BASE_RATE)
    table = pl.DataFrame({"score": rng.normal(gap * label), "label": label.astype(np.int8)})
    if design == "customers who recur":
        who = rng.integers(size // 20, size=size)
        noise = 0.6 * rng.normal(size=size // 20)[who] + 0.8 * rng.normal(size=size)
        return table.with_columns(score=noise + gap * label, subject=who), {}
    if design == "two scenarios":
        return table.with_columns(shop=rng.integers(2, size=size)), {"independent": True, "threshold_by": "shop"}
    return table, {"independent": True} | ({"prevalence": BASE_RATE} if "prevalence" in design else {})


def broken_share(job):
    design, (keyword, limit, gap), size = job
    rng, broken = np.random.default_rng(list(repr(job).encode())), 0
    for _ in range(RUNS):
        table, options = payments(rng, size, gap, design)
        try:
            choice = verdet.choose_threshold(table, **options, **{keyword: limit})
        except verdet.InputError:  # A score that tells nothing sometimes looks reversed.
            continue
        if choice.status == "found":
            cuts = np.array([own.threshold for own in choice.scenarios] or [choice.threshold])
            hits, wrong = BASE_RATE * ndtr(gap - cuts), (1 - BASE_RATE) * ndtr(-cuts)
            broken += (hits + wrong > limit if keyword == "max_alarm_rate" else hits < limit * (hits + wrong)).any()
    return broken / RUNS


def limits(pool):
    print("| Design | Alarm rate | Precision |\n|---|---|---|")
    for design in DESIGNS:
        shares = np.reshape(list(pool.map(broken_share, product([design], LIMITS, (2000, 20_000)))), (-1, 2))
        print(f"| {design} | {shares[0].max():.1%} | {shares[1:].max():.1%} |", flush=True)


def alarm_share(job):
    """The policy is the worst that keeps its limit: its true FPR is the limit."""
    dev_size, size, shift, runs = job
    rng, raised = np.random.default_rng(list(repr(job).encode())), 0
    for _ in range(runs):
        dev, log = (payments(rng, rows, 2)[0] for rows in (dev_size, 12 * size))
        month = np.arange(12).repeat(size)
        log = log.with_columns(pl.col("score") + shift * (month == 11), date=MONTHS.gather(month))
        labelled = {} if shift else {"max_fpr": 0.02, "independent": True}
        result = verdet.monitor(log, dev=dev, threshold=-ndtri(0.02), time="date", **labelled)
        raised += result.periods[-1].status == "shifted" if shift else result.status != "stable"
    return raised / runs


def years(pool):
    jobs = [(dev, size, 0, RUNS) for dev in (500, 20_000) for size in (200, 2000)]
    jobs += [(20_000, 50_000, 0, 400), (500, 50_000, 0, 400), (20_000, 10**6, 0, 60)]
    for (dev, size, _, runs), share in zip(jobs, pool.map(alarm_share, jobs), strict=True):
        print(
            f"A stable year, {dev:,} dev rows and {size:,} a month: an alarm in {share:.1%} of {runs} runs", flush=True
        )


def shifts(pool):
    jobs = [(dev, 2000, shift, 300) for dev in (2000, 20_000) for shift in (-0.5, 0.5)]
    print(f"Half a standard deviation at 2,000 rows is found in at least {min(pool.map(alarm_share, jobs)):.1%}")


if __name__ == "__main__":
    os.environ |= {"VERDET_THREADS": "1", "POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for study in (limits, years, shifts):
            if study.__name__ in sys.argv or len(sys.argv) == 1:
                study(pool)
