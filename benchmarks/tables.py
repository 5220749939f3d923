"""Many systems, sets and groups at once. Run: python benchmarks/tables.py [SECTION...]"""

from functools import partial

import numpy as np
import polars as pl
import scripts
from sizes import two_systems
from timing import FOLDER, best, cached, command, row, run_sections, script, trials

import verdet


def table():
    def run(system, number):
        own = np.random.default_rng([system, number]).normal(0, 0.02 + 0.005 * system, 1_000_000)
        return trials(1_000_000, seed=number).with_columns((pl.col("score") + own).round(6))

    for system in range(10):
        for number in range(5):
            cached(f"runs/model{system}/set{number}.csv", partial(run, system, number))
    shown = [word for name in ("eer", *(f"tar@1e-{n}" for n in range(1, 7))) for word in ("--show", name)]
    ours = command("table", FOLDER / "runs/{system}/{set}.csv", *shown, repeats=2)
    row("`table` of 10 × 5 files of 1M scores", ours, "the script", script(FOLDER / "runs", 2, "table"))


def systems():
    names = [f"model{n}" for n in range(20)]

    def many(subjects):
        rng = np.random.default_rng(0)
        own = {name: pl.col("score") + rng.normal(0, 0.05 + 0.002 * n, 20_000) for n, name in enumerate(names)}
        return trials(20_000, subjects, genuine=0.2).with_columns(**own).drop("score")

    for subjects in (0, 500):
        path = cached(f"twenty-{subjects}.csv", partial(many, subjects))
        few, all_ = (command("compare", path, *(f"--score={name}" for name in names[:n]))[0] for n in (2, 20))
        work = f"20 systems on 20,000 rows{' with subjects' * bool(subjects)}"
        row(f"`compare`, {work}", all_, "2 systems", few, as_multiple=True)
        few, all_ = (best(partial(verdet.compare, path, score=names[:n])) for n in (2, 20))
        row(f"`compare()`, {work}", all_, "2 systems", few, as_multiple=True)


def pair():
    def two(columns):
        return two_systems(1_000_000).select(columns)

    for work, columns in (("", ["label", "score", "other"]), (" with subjects", pl.all())):
        path = cached(f"pair{work}.csv", partial(two, columns))
        ours = best(partial(verdet.compare, path, score=["score", "other"]), 5)
        row(f"`compare()`, two systems on 1M rows{work}", ours, "the script", best(partial(scripts.compare, path)))


def groups():
    def grouped():
        return trials(10_000_000, genuine=0.05).with_columns(site=np.random.default_rng(1).integers(1000, size=10**7))

    path, shown = (
        cached("sites.csv", grouped),
        [f"--show={m}" for m in ("ks", "ap", "fpr@0.95", "tar@1e-2", "pauc@0.1")],
    )
    ours, whole = (command("evaluate", path, *shown, *more)[0] for more in (["--by", "site"], []))
    row("1,000 groups and five metrics, 10M rows", ours, "no groups", whole, as_multiple=True)


if __name__ == "__main__":
    run_sections([table, systems, pair, groups])
