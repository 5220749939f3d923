"""The gains table and `monitor`, beside pandas and toad. Run: python benchmarks/risk.py [SECTION...]"""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from timing import FOLDER, best, cached, command, process, row, run_sections, scores

import verdet

SIZE = 10**7


def with_pandas(labels, values):
    from sklearn.metrics import precision_recall_curve

    frame = pd.DataFrame({"label": labels, "score": values})
    table = frame.groupby(pd.qcut(frame["score"], 10), observed=True)["label"].agg(["size", "sum"])
    precision, recall, _ = precision_recall_curve(labels, values)
    false = recall * labels.sum() * (1 / np.maximum(precision, 1e-300) - 1) / (len(labels) - labels.sum())
    return table, np.abs(recall - false).max(), (2 * precision * recall / np.maximum(precision + recall, 1e-300)).max()


def with_toad(labels, values):
    """Without its search for the best F1, which takes many minutes."""
    from toad import metrics

    return metrics.KS_bucket(values, labels), metrics.KS(values, labels)


def gains():
    labels, values = scores(SIZE, 0.02, apart=2)
    labels = labels.astype(np.int8)

    def ours():
        trials = verdet.Trials({"label": labels, "score": values}, independent=True)
        return verdet.evaluate(trials, bins=10), verdet.choose_threshold(trials, pick="f1")

    for name, peer in (("pandas and scikit-learn", with_pandas), ("toad, with no F1", with_toad)):
        theirs = best(lambda peer=peer: peer(labels, values), 1)
        row("Gains, KS and the best F1 of 10M rows", best(ours), name, theirs)


def log(size, seed):
    labels, values = scores(size, 0.02, seed, 2)
    days = np.datetime64("2025-01-01") + np.sort(np.random.default_rng(seed).integers(365, size=size))
    return pl.DataFrame({"date": days, "score": values.round(6), "label": labels.astype(np.int8)})


def monitor():
    dev, year = (cached(f"risk/{name}.csv", lambda n=n: log(n, n)) for name, n in (("dev", 10**5), ("log", SIZE)))
    policy = verdet.choose_threshold(dev, max_fpr=0.02, independent=True, save=FOLDER / "risk/policy.json").policy
    ours = command("monitor", year, "--policy", FOLDER / "risk/policy.json", "--time", "date")
    theirs = process(Path(__file__).with_name("recipes.py"), "monthly", dev, year, policy.threshold)
    row("`monitor` on 10M rows", ours, "a pandas script", theirs)


if __name__ == "__main__":
    run_sections([gains, monitor])
