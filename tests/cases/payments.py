"""A made-up risk score, with plain versions of what is measured on it."""

import numpy as np
import polars as pl
from scipy.stats import beta


def payments(seed=0, rows=4000, rate=0.1, gap=2.5, shift=0.0, month=None):
    rng = np.random.default_rng(seed)
    label, shop = rng.random(rows) < rate, rng.choice(["web", "till"], rows)
    months = rng.integers(1, 7, rows) if month is None else np.full(rows, month)
    return pl.DataFrame(
        {
            "score": (rng.normal(gap * label + shift) + 0.5 * (shop == "web")).round(7),
            "is_fraud": label.astype(int),
            "shop": shop,
            "amount": rng.lognormal(4, 1, rows).round(2),
            "seconds": rng.integers(100, 900, rows),
            "date": [f"2025-{m:02}-{d:02}" for m, d in zip(months, rng.integers(1, 29, rows), strict=True)],
        }
    )


def at_most(count, total, alpha=0.05):
    return beta.ppf(1 - alpha, count + 1, total - count) if count < total else 1.0


def at_least(count, total, alpha=0.05):
    return 1 - at_most(total - count, total, alpha)


def psi(scores, dev, edges=None):
    edges = np.quantile(dev, np.arange(1, 10) / 10) if edges is None else edges
    actual, expected = (
        np.maximum(np.bincount(np.searchsorted(edges, own, "right"), minlength=len(edges) + 1), 0.5) / len(own)
        for own in (np.asarray(scores), np.asarray(dev))
    )
    return float(np.sum((actual - expected) * np.log(actual / expected)))
