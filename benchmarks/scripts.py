"""What a user would write with pandas and scikit-learn. Run: python benchmarks/scripts.py JOB FILE [READING]

None gives an interval that allows for subjects, or checks its input. Each imports only what it needs.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np


def read(path, key=None, **reading):
    import pandas as pd

    if key:
        scores = pd.read_csv(path, sep=" ", names=["reference", "probe", "score"])
        return scores.merge(pd.read_csv(key, sep=" ", names=["reference", "probe", "label"]))
    readers = {".parquet": pd.read_parquet, ".xlsx": pd.read_excel, ".jsonl": pd.read_json}
    return readers.get(Path(path).suffix, pd.read_csv)(path, **reading)


def _figures(labels, scores):
    from sklearn.metrics import auc, roc_curve

    fpr, tpr, _ = roc_curve(labels, scores)
    return auc(fpr, tpr), fpr[np.abs(1 - tpr - fpr).argmin()], np.interp([1e-2, 1e-3, 1e-4], fpr, tpr)


def evaluate(path, by=None, positive=1, **reading):
    table = read(path, **reading)
    parts = [table, *(part for _, part in (table.groupby(by) if by else ()))]
    return [_figures(part["label"] == positive, part["score"]) for part in parts]


def pixels(path, key):
    from sklearn.metrics import auc, average_precision_score, roc_curve

    labels, scores = np.load(key).ravel(), np.load(path).ravel()
    fpr, tpr, _ = roc_curve(labels, scores)
    return auc(fpr, tpr), average_precision_score(labels, scores), fpr[tpr.searchsorted(0.95)]


def threshold(path):
    from sklearn.metrics import roc_curve

    table = read(path)
    fpr, tpr, thresholds = roc_curve(table["label"], table["score"])
    return thresholds[(fpr <= 0.01) & (tpr >= 0.7)]


def _bound(errors, total):
    from scipy.stats import binomtest

    return binomtest(errors, total, alternative="less").proportion_ci().high


def check(path):
    from sklearn.metrics import confusion_matrix

    table = read(path)
    tn, fp, fn, tp = confusion_matrix(table["label"], table["score"] >= 0.25).ravel()
    return _bound(fp, fp + tn), _bound(fn, fn + tp)


def diagnose(path):
    table = read(path)
    parts = [table, *(part for column in ("device", "light") for _, part in table.groupby(column))]
    return [_figures(part["label"], part["score"]) for part in parts]


def compare(path):
    table = read(path)
    return [_figures(table["label"], table[column]) for column in ("score", "other")]


def table(folder):
    from sklearn.metrics import roc_curve

    cells = {}
    for path in sorted(Path(folder).glob("*/*.csv")):
        scores = read(path)
        fpr, tpr, _ = roc_curve(scores["label"], scores["score"])
        at = fpr.searchsorted(10.0 ** -np.arange(1, 7), "right") - 1
        cells[path.parent.name, path.stem] = fpr[np.abs(1 - tpr - fpr).argmin()], tpr[at]
    return cells


def identify(path):
    table = read(path)
    ranks = table.groupby("probe")["score"].rank(ascending=False, method="max")[table["label"] == 1]
    return [(ranks <= rank).mean() for rank in range(1, 101)]


def split(path):
    table = read(path)
    people = np.random.default_rng(0).permutation(np.asarray(table["probe_subject"].unique()))
    with tempfile.TemporaryDirectory() as folder:
        for number, some in enumerate(np.array_split(people, 2)):
            inside = table["reference_subject"].isin(some) & table["probe_subject"].isin(some)
            table[inside].to_csv(Path(folder, f"{number}.csv"), index=False)


def pairs(path):
    table = read(path)
    genuine = table.merge(table, on="subject").query("sample_x < sample_y")
    first, second = (table.sample(8 * len(table), replace=True, ignore_index=True) for _ in range(2))
    impostor = first.merge(second, left_index=True, right_index=True).query("subject_x != subject_y").drop_duplicates()
    with tempfile.TemporaryFile("w") as file:
        genuine.to_csv(file, index=False)
        impostor.to_csv(file, index=False)


def counts(_):
    return _bound(2, 100), _bound(5, 100)


def plan(_):
    return next(total for total in range(2900, 10_000) if _bound(0, total) <= 0.001)


if __name__ == "__main__":
    print(globals()[sys.argv[1]](sys.argv[2], **eval(sys.argv[3] if len(sys.argv) > 3 else "{}")))
