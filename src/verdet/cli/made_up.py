"""Seeded, made-up scores for the demo. As in life, each person is a little easier or harder than the next."""

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers


def _trials(
    generator: np.random.Generator, people: int, genuine: int, impostor: int, apart: float
) -> tuple[pl.DataFrame, Floats, Integers]:
    """Who is in each trial, its score with impostors near 0 ± 1, and its label."""
    label = np.repeat([1, 0], [people * genuine, people * impostor])
    reference = np.concatenate([np.arange(people).repeat(genuine), np.arange(people).repeat(impostor)])
    probe = np.where(label, reference, (reference + generator.integers(1, people, len(label))) % people)
    likeness, ease = generator.normal(0, 0.2, people), generator.normal(0, 0.35, people)
    scores = np.where(label, apart + ease[probe], likeness[reference] + likeness[probe]) + generator.normal(
        0, 0.95, len(label)
    )
    names = pl.Series([f"p{number:04}" for number in range(people)])
    return (
        pl.DataFrame({"reference_subject": names[reference], "probe_subject": names[probe], "label": label}),
        scores,
        label,
    )


def door_lock(seed: int) -> pl.DataFrame:
    generator = np.random.default_rng([seed, 0])
    table, scores, label = _trials(generator, 600, 12, 300, 5.95)
    night = generator.random(len(table)) < 0.3
    scores -= 0.7 * (night * label)
    return table.with_columns(light=pl.Series(np.where(night, "night", "day")), score=(0.12 + 0.09 * scores).round(5))


def voiceprints(seed: int) -> pl.DataFrame:
    generator = np.random.default_rng([seed, 1])
    table, scores, _ = _trials(generator, 200, 15, 100, 4.2)
    device = generator.choice(["headset", "laptop", "phone"], len(table))
    return table.with_columns(
        device=pl.Series(device),
        room=pl.Series(generator.choice(["office", "home"], len(table))),
        seconds=generator.uniform(2, 8, len(table)).round(1),
        score=(0.2 + 0.08 * (scores - 2.6 * (device == "laptop"))).round(5),
    )


def video_door(seed: int) -> pl.DataFrame:
    generator = np.random.default_rng([seed, 2])
    table, scores, _ = _trials(generator, 200, 5, 25, 4.3)
    lengths = generator.integers(6, 16, len(table))
    attempt = np.arange(len(table)).repeat(lengths)
    frame = np.arange(len(attempt)) - (lengths.cumsum() - lengths)[attempt]
    # The frames of an attempt share most of their score, so they are far from independent.
    scores = scores[attempt] + generator.normal(0, 0.6, len(attempt))
    return table[attempt].with_columns(
        attempt=attempt, time=(frame / 10).round(1), score=(0.12 + 0.09 * scores).round(5)
    )


def payments(seed: int, year: int) -> pl.DataFrame:
    """A year of scored payments, 2% of them fraud. In 2025 honest ones drift up from September, and labels lag."""
    generator, size = np.random.default_rng([seed, year]), 60_000
    days = np.sort(generator.integers(365, size=size))
    is_fraud, drift = generator.random(size) < 0.02, 0.5 * (year == 2025) * (days >= 243)
    risk = generator.normal(np.where(is_fraud, 2.7, drift))
    return pl.DataFrame(
        {
            "date": np.datetime64(f"{year}-01-01") + days,
            "channel": generator.choice(["app", "web"], size),
            "amount": generator.lognormal(4 + 0.8 * is_fraud, 0.9).round(2),
            "score": (1 / (1 + np.exp(4.5 - 1.6 * risk))).round(5),
            "is_fraud": pl.Series(is_fraud.astype(int)).set(pl.Series((year == 2025) & (days >= 181)), None),
        }
    )
