"""Healthy trials with 20 irrelevant columns, and the same with one fault planted."""

import model
import numpy as np
import polars as pl


def healthy(rng, subjects):
    """With subjects, half the columns describe the subject and not the trial."""
    if subjects:
        design, dependence = rng.choice(model.DESIGNS), rng.choice(list(model.DEPENDENCE))
        table = model.table(rng, 200 if design == "sparse" else 70, design, dependence)
    else:
        table = model.independent(rng, 2000, 10_000)
    owner = table["probe_subject"].rank("dense").to_numpy() if subjects else None
    columns = {}
    for number in range(20):
        size = 1000 if subjects and number % 4 > 1 else len(table)
        values = (
            rng.choice([f"v{n}" for n in range(2 + number // 4)], size) if number % 2 else rng.random(size).round(4)
        )
        columns[f"extra_{chr(97 + number)}"] = values[owner] if size == 1000 else values
    return table.with_columns(**{name: pl.Series(values) for name, values in columns.items()})


def _reversed(rng, score, genuine, _):
    site = rng.choice(["north", "south", "east", "west"], len(score))
    return {"site": site, "score": np.where(site == "east", 4 - score, score)}


def _shift(rng, score, genuine, _):
    device = rng.choice(["a", "b", "c"], len(score))
    return {
        "device": device,
        "score": np.where(device == "b", score * rng.uniform(0.8, 1.3) + rng.choice([-2.5, 2.5]), score),
    }


def _mismatch(rng, score, genuine, _):
    sides = rng.choice(["rgb", "ir"], (2, len(score)), p=[0.75, 0.25])
    return {
        "reference_channel": sides[0],
        "probe_channel": sides[1],
        "score": score - 2 * (genuine & (sides[0] != sides[1])),
    }


def _quality(rng, score, genuine, _):
    quality = rng.random(len(score)).round(3)
    return {"sharpness": quality, "score": score - genuine * 12 * np.maximum(0.3 - quality, 0)}


def _confound(rng, score, genuine, _):
    borrowed = ~genuine & (rng.random(len(score)) < 0.9)
    return {"source": np.where(borrowed, "public", "ours"), "score": score - 1.5 * borrowed}


def _labels(rng, score, genuine, _):
    wrong = genuine & (rng.random(len(score)) < 0.07)
    return {"score": np.where(wrong, rng.standard_normal(len(score)), score)}


def _subjects(rng, score, genuine, owner):
    sizes = np.bincount(owner[genuine])
    order = rng.permutation((sizes > 0).nonzero()[0])
    order = order[sizes[order] <= 0.05 * sizes.sum()]
    goats = order[: np.searchsorted(sizes[order].cumsum(), 0.06 * sizes.sum()) + 1]
    return {"score": score - 5.5 * (genuine & np.isin(owner, goats))}


FAULTS = {
    "reversed-scores": _reversed,
    "score-shift": _shift,
    "channel-mismatch": _mismatch,
    "low-quality": _quality,
    "class-confound": _confound,
    "suspect-labels": _labels,
    "dominant-subjects": _subjects,
}


def planted(rng, table, code):
    owner = table["probe_subject"].rank("dense").to_numpy().astype(int) if "probe_subject" in table.columns else None
    changes = FAULTS[code](rng, table["score"].to_numpy(), table["label"].to_numpy() == 1, owner)
    return table.with_columns(**{name: pl.Series(values) for name, values in changes.items()})
