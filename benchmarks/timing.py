"""Timing calls and whole commands, and the made-up inputs that they run on."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(tempfile.gettempdir(), "verdet-benchmarks")

# Run from a small process: a child's peak memory starts at its parent's.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20, status)
"""


def best(call, repeats=3, loops=1):
    """Seconds for one call, the best of a few."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(loops):
            call()
        times.append((time.perf_counter() - start) / loops)
    return min(times)


def process(*arguments, repeats=3):
    """Seconds and peak GB of a new Python process, the best of a few."""
    runs = []
    for _ in range(repeats):
        command = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
        *figures, status = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
        if status not in ("0", "3", "4"):
            raise SystemExit(f"Failed: {arguments}")
        runs.append(tuple(map(float, figures)))
    return min(runs)


def command(*arguments, repeats=3):
    return process("-m", "verdet", *arguments, repeats=repeats)


def script(path, repeats=2, job="evaluate", **reading):
    """What a user would write with pandas and scikit-learn."""
    return process(Path(__file__).with_name("scripts.py"), job, path, repr(reading), repeats=repeats)


def seconds(value):
    return f"{value * 1e6:.3g} µs" if value < 1e-3 else f"{value * 1e3:.3g} ms" if value < 0.1 else f"{value:.3g} s"


def row(work, ours, against, theirs, *, as_multiple=False):
    """A line of a Markdown table. A pair is seconds and GB."""
    cells = [
        f"{seconds(value[0])}, {value[1]:.2f} GB" if isinstance(value, tuple) else seconds(value)
        for value in (ours, theirs)
    ]
    ours, theirs = (value[0] if isinstance(value, tuple) else value for value in (ours, theirs))
    ratio = f"{ours / theirs:.2f} times as long" if as_multiple else f"{theirs / ours:,.1f}× faster"
    print(f"| {work} | {cells[0]} | {against} | {cells[1]} | {ratio} |", flush=True)


def scores(size, genuine=0.01, seed=0, apart=4):
    rng = np.random.default_rng(seed)
    labels = rng.random(size) < genuine
    return labels, rng.standard_normal(size) + apart * labels


def trials(size, subjects=0, genuine=0.01, seed=0):
    """A table of labels and scores; with subjects, of those on both sides too."""
    labels, values = scores(size, genuine, seed)
    table = pl.DataFrame({"label": labels.astype(np.int8), "score": (values / 10).round(6)})
    if not subjects:
        return table
    rng = np.random.default_rng(seed + 1)
    first = rng.integers(subjects, size=size)
    second = np.where(labels, first, (first + rng.integers(1, subjects, size)) % subjects)
    names = pl.select(pl.format("id{}", pl.int_range(seed * subjects, (seed + 1) * subjects))).to_series()
    return table.with_columns(reference_subject=names[first], probe_subject=names[second])


def with_sample_ids(table, form="{}/{}.jpg"):
    rng = np.random.default_rng(2)
    takes = rng.integers(4, size=len(table)), rng.integers(4, 8, len(table))
    ids = {
        side: pl.format(form, f"{side}_subject", pl.Series(take))
        for side, take in zip(("reference", "probe"), takes, strict=True)
    }
    return table.select(**ids, label="label", score="score")


def cached(name, make, **keywords):
    """The path of an input, which is made on first use. ``make`` gives a table, bytes or an array."""
    path = FOLDER / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        made = make()
        if isinstance(made, bytes):
            path.write_bytes(made)
        elif isinstance(made, np.ndarray):
            np.save(path, made)
        else:
            {".parquet": made.write_parquet, ".xlsx": made.write_excel, ".jsonl": made.write_ndjson}.get(
                path.suffix, made.write_csv
            )(path, **keywords)
    return path


def run_sections(sections):
    """Those named on the command line, or all."""
    print("| Work | verdet | Against | Its time | Ratio |\n|---|---|---|---|---|")
    for section in sections:
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            section()
