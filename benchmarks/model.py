"""Simulated trials whose true rates are known.

For samples k of subject i and l of subject j, with zero-mean normal terms and a total variance of 1:

    impostor = a_i + a_j + b_ij + u_ik + u_jl + noise
    genuine  = mu + g_i + v_ik + v_il + noise,   corr(a_i, g_i) = -0.5

So FAR(t) = Φ(-t), FRR(t) = Φ(t - mu), EER = Φ(-mu / 2) and AUC = Φ(mu / √2).
"""

from functools import lru_cache

import numpy as np
import polars as pl
from scipy.signal import lfilter

from verdet.curve import ClassTrials, Rule
from verdet.uncertainty import Evidence

# Variances of a, b, u, g and v.
DEPENDENCE = {
    "weak": (0.02, 0.15, 0.01, 0.15, 0.05),
    "strong": (0.15, 0.35, 0.05, 0.50, 0.15),
    "near-duplicates": (0.02, 0.92, 0.005, 0.95, 0.01),
}
DESIGNS = ("balanced", "unbalanced", "sparse")
_UNBALANCED = (1, 1, 2, 2, 2, 3, 3, 4, 6, 16)


@lru_cache(2)
def _pairs(design, subjects):
    owner = np.repeat(
        np.arange(subjects, dtype=np.int32), np.resize(_UNBALANCED if design == "unbalanced" else 4, subjects)
    )
    first, second = np.triu_indices(len(owner), 1)
    same = owner[first] == owner[second]
    return owner, (first[same], second[same]), (first[~same], second[~same])


def simulate(rng, subjects, design="balanced", dependence="strong", mu=4.0):
    """The genuine and the impostor trials."""
    owner, genuine, impostor = _pairs(design, subjects)
    if design == "sparse":
        chosen = rng.choice(len(impostor[0]), min(50 * subjects, len(impostor[0])), replace=False)
        impostor = impostor[0][chosen], impostor[1][chosen]
    a, b, u, g, v = np.sqrt(DEPENDENCE[dependence])
    likeness = rng.standard_normal(subjects)
    ease = -0.5 * likeness + np.sqrt(0.75) * rng.standard_normal(subjects)
    lean = (a * likeness[owner] + u * rng.standard_normal(len(owner))).astype(np.float32)
    first, second = owner[impostor[0]], owner[impostor[1]]
    scores = rng.standard_normal(len(first), np.float32) * np.float32(np.sqrt(1 - 2 * a**2 - b**2 - 2 * u**2))
    scores += lean[impostor[0]] + lean[impostor[1]]
    scores += (b * rng.standard_normal(subjects**2, np.float32)).astype(np.float32)[first * subjects + second]
    quality, who = v * rng.standard_normal(len(owner)), owner[genuine[0]]
    own = (
        mu
        + g * ease[who]
        + quality[genuine[0]]
        + quality[genuine[1]]
        + np.sqrt(1 - g**2 - 2 * v**2) * rng.standard_normal(len(who))
    )
    return ClassTrials(own, who, who), ClassTrials(scores, first, second)


def evidence(*arguments, **keywords):
    return Evidence.of_trials(*simulate(*arguments, **keywords), Rule())


def table(*arguments, prefix="s", **keywords):
    """The same as a table of trials."""
    classes = simulate(*arguments, **keywords)
    columns = {name: np.concatenate([getattr(c, name) for c in classes]) for name in ("levels", "first", "second")}
    names = pl.Series([f"{prefix}{number}" for number in range(columns["second"].max() + 1)])
    return pl.DataFrame(
        {
            "reference_subject": names[columns["first"]],
            "probe_subject": names[columns["second"]],
            "label": np.repeat([1, 0], [len(c.levels) for c in classes]),
            "score": columns["levels"],
        }
    )


def independent(rng, genuine, impostor, mu=4.0):
    label = np.repeat([1, 0], [genuine, impostor])
    return pl.DataFrame({"label": label, "score": rng.standard_normal(len(label)) + mu * label})


def time_series(rng, size, likeness, mu=4.0, share=0.3):
    """Scores whose noise is AR(1), with neighbours that correlate by ``likeness``."""
    shocks = rng.standard_normal(size) * np.append(1, np.full(size - 1, np.sqrt(1 - likeness**2)))
    label = (rng.random(size) < share).astype(int)
    return pl.DataFrame(
        {"time": np.arange(size), "label": label, "score": lfilter([1], [1, -likeness], shocks) + mu * label}
    )
