"""Every command and function on 1,000, 1M and 10M rows. Run: python benchmarks/sizes.py [JOB...] [functions]"""

import io
import sys
from functools import partial

import numpy as np
import polars as pl
import scripts
from matplotlib.figure import Figure
from timing import FOLDER, best, cached, command, scores, script, seconds, trials

import verdet

SIZES = (1000, 1_000_000, 10_000_000)
LIMITS = {"max_far": 0.01, "max_frr": 0.3}


def with_subjects(size):
    return trials(size, min(size // 20, 5000), genuine=0.05)


def with_conditions(size):
    rng = np.random.default_rng(1)
    columns = {"device": ["rgb", "ir", "phone"], "light": ["day", "night"]}
    return with_subjects(size).with_columns(
        **{name: pl.Series(values)[rng.integers(len(values), size=size)] for name, values in columns.items()}
    )


def two_systems(size):
    noise = np.random.default_rng(2).normal(0, 0.03, size)
    return with_subjects(size).with_columns(other=(pl.col("score") + noise).round(6))


def searches(size):
    gallery = round(size**0.5)
    probe, reference = np.divmod(np.arange(size), gallery)
    label = reference == probe % gallery
    score = (np.random.default_rng(3).standard_normal(size) + 3 * label).round(5)
    table = pl.DataFrame({"reference": reference, "probe": probe, "label": label.astype(np.int8), "score": score})
    return table.with_columns(reference=pl.format("g{}", "reference"), probe=pl.format("p{}", "probe"))


def sample_table(size):
    """With five samples a subject, and so two genuine pairs for each."""
    number = pl.int_range(size // 10)
    return pl.select(sample=pl.format("s{}.jpg", number), subject=pl.format("id{}", number // 5))


def jobs(size):
    """Each command's Python function, input and options."""
    return {
        "evaluate": (verdet.evaluate, with_subjects, {}),
        "threshold": (verdet.choose_threshold, with_subjects, LIMITS),
        "check": (verdet.check, with_subjects, LIMITS | {"threshold": 0.25}),
        "diagnose": (verdet.diagnose, with_conditions, {}),
        "compare": (verdet.compare, two_systems, {"score": ["score", "other"]}),
        "identify": (verdet.identify, searches, {}),
        "split": (verdet.split, with_subjects, {"out": FOLDER / "sets", "overwrite": True}),
        "pairs": (
            verdet.pairs,
            sample_table,
            {"out": FOLDER / "pairs.csv", "overwrite": True, "genuine": size // 5, "impostors": size // 5 * 4},
        ),
        "counts": (verdet.counts, None, {"tp": 95, "fn": 5, "fp": 2, "tn": 98}),
        "plan": (verdet.plan, None, {"max_far": 0.001}),
    }


def as_words(options):
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            yield from [f"--{name.replace('_', '-')}", value][: 1 if value is True else 2]


def cell(ours, theirs):
    return f"{seconds(ours)} ({theirs / ours:.1f}×)"


def time_job(name):
    shell, python = [], []
    for size in SIZES:
        function, make, options = jobs(size)[name]
        if make is None and size > SIZES[0]:
            break
        paths = [cached(f"{make.__name__}-{size}.csv", partial(make, size))] if make else []
        path, repeats = next(iter(paths), ""), {1000: 5, 1_000_000: 2}.get(size, 1)
        shell.append(
            cell(command(name, *paths, *as_words(options), repeats=repeats + 1)[0], script(path, repeats, name)[0])
        )
        ours, theirs = partial(function, *paths, **options), partial(getattr(scripts, name), path)
        python.append(cell(best(ours, repeats + 1), best(theirs, repeats)))
    for way, cells in ((f"`verdet {name}`", shell), (f"`{function.__name__}()`", python)):
        print(f"| {way} | {' | '.join(cells)} |", flush=True)


def calls(size):
    """The functions that have no command of their own."""
    labels, values = scores(size, 0.05)
    table, path = with_subjects(size), cached(f"with_subjects-{size}.csv", partial(with_subjects, size))
    result, policy = verdet.evaluate(table), verdet.choose_threshold(table, pick="eer").policy

    def accumulate():
        seen = verdet.metrics.Accumulator()
        for start in range(0, size, 1000):
            seen.update(labels[start : start + 1000], values[start : start + 1000])
        return seen.curve().eer()

    def draw(figures):
        for name in figures:
            figure = Figure()
            getattr(verdet.plot, name)(verdet.Curve.from_labels(labels, values), ax=figure.add_subplot())
            figure.savefig(io.BytesIO(), format="png")

    def methods():
        curve = verdet.Curve.from_labels(labels, values)
        names = ("eer", "auc", "at_eer", "points", "average_precision", "ks", "cllr", "min_cllr")
        rated = ("at_far", "at_frr", "at_threshold", "partial_auc", "min_dcf")
        return [getattr(curve, name)() for name in names], [getattr(curve, name)(0.01) for name in rated]

    return {
        "`read`": lambda: verdet.read(path),
        "`Trials` of a frame": lambda: verdet.Trials(table),
        "`Curve` and all its methods": methods,
        "`metrics.eer`": lambda: verdet.metrics.eer(labels, values),
        "`metrics.tar_at_far`": lambda: verdet.metrics.tar_at_far(labels, values),
        "`Accumulator`, in batches of 1,000": accumulate,
        "`Policy.decide` on a table": lambda: policy.decide(table),
        "Six `plot` figures as PNG": lambda: draw(
            ["det", "roc", "scores", "error_rates", "confusion", "precision_recall"]
        ),
        "`save_report`": lambda: verdet.save_report(result, FOLDER / "report.html"),
    }


def time_functions():
    times = [{name: best(call, 2) for name, call in calls(size).items()} for size in SIZES]
    for name in times[0]:
        print(f"| {name} | {' | '.join(seconds(own[name]) for own in times)} |", flush=True)


if __name__ == "__main__":
    print("| Work | 1,000 rows | 1M | 10M |\n|---|---|---|---|")
    for job in sys.argv[1:] or [*jobs(0), "functions"]:
        time_functions() if job == "functions" else time_job(job)
