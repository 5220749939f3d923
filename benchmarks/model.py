"""Simulated trials whose true rates are known.

For samples k of subject i and l of subject j, with zero-mean normal terms and a total variance of 1:

    impostor = a_i + a_j + b_ij + u_ik + u_jl + noise
    genuine  = mu + g_i + v_ik + v_il + noise,   corr(a_i, g_i) = -0.5

So FAR(t) = Φ(-t), FRR(t) = Φ(t - mu), EER = Φ(-mu / 2) and AUC = Φ(mu / √2). ``truth`` gives the same for subject
effects that are skewed, and for rare subjects who always fail.
"""

from functools import lru_cache

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

from verdet.curve import ClassTrials, Curve, Rule
from verdet.uncertainty import Evidence

# Variances of a, b, u, g and v.
DEPENDENCE = {
    "weak": (0.02, 0.15, 0.01, 0.15, 0.05),
    "strong": (0.15, 0.35, 0.05, 0.50, 0.15),
    "near-duplicates": (0.02, 0.92, 0.005, 0.95, 0.01),
}
DESIGNS = ("balanced", "unbalanced", "sparse")
_UNBALANCED = (1, 1, 2, 2, 2, 3, 3, 4, 6, 16)
FAR_OUT = 30.0


def _sizes(design, subjects):
    """The samples of each subject."""
    if design == "lognormal":
        return np.random.default_rng(subjects).lognormal(1, 0.8, subjects).round().clip(1, 40).astype(int)
    if design == "dominant":
        return np.append(3 * subjects // 4, np.full(subjects - 1, 3))
    return np.resize({"unbalanced": _UNBALANCED, "single": 1}.get(design, 4), subjects)


@lru_cache(2)
def _pairs(design, subjects):
    owner = np.repeat(np.arange(subjects, dtype=np.int32), _sizes(design, subjects))
    first, second = np.triu_indices(len(owner), 1)
    same = owner[first] == owner[second]
    return owner, (first[same], second[same]), (first[~same], second[~same])


def _listed_pairs(rng, subjects):
    """As in LFW: each person has 30 samples, and is in 10 genuine pairs and some 40 impostor pairs."""
    owner, who = np.arange(subjects, dtype=np.int32).repeat(30), np.arange(subjects).repeat(10)
    first = rng.integers(30, size=len(who))
    genuine = 30 * who + first, 30 * who + (first + rng.integers(1, 30, len(who))) % 30
    impostor = np.sort(rng.integers(len(owner), size=(2, 20 * subjects)), 0)
    return owner, genuine, tuple(impostor[:, owner[impostor[0]] != owner[impostor[1]]])


def _skewed(normal, skew):
    """A lognormal with this sigma, scaled to mean 0 and variance 1."""
    return normal if not skew else np.expm1(skew * normal - skew**2 / 2) / np.sqrt(np.expm1(skew**2))


def simulate_samples(rng, subjects, design="balanced", dependence="strong", mu=4.0, skew=0.0, goats=0.0, wolves=0.0):
    """The genuine and the impostor trials, and the two samples of each.

    ``goats`` is the share of subjects who always fail, and ``wolves`` that of those who match everyone.
    """
    owner, genuine, impostor = _listed_pairs(rng, subjects) if design == "listed" else _pairs(design, subjects)
    if design == "sparse":
        chosen = rng.choice(len(impostor[0]), min(50 * subjects, len(impostor[0])), replace=False)
        impostor = impostor[0][chosen], impostor[1][chosen]
    a, b, u, g, v = np.sqrt(DEPENDENCE[dependence])
    likeness = rng.standard_normal(subjects)
    ease = -_skewed(0.5 * likeness - np.sqrt(0.75) * rng.standard_normal(subjects), skew)
    lean = (a * _skewed(likeness, skew)[owner] + u * rng.standard_normal(len(owner))).astype(np.float32)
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
    if goats or wolves:
        own[(rng.random(subjects) < goats)[who]] = -FAR_OUT
        is_wolf = rng.random(subjects) < wolves
        scores[is_wolf[first] | is_wolf[second]] = FAR_OUT
    return (ClassTrials(own, who, who), ClassTrials(scores, first, second)), (genuine, impostor)


def simulate(*arguments, **keywords):
    """The genuine and the impostor trials."""
    return simulate_samples(*arguments, **keywords)[0]


@lru_cache
def truth(dependence="strong", mu=4.0, skew=0.0, goats=0.0, wolves=0.0, step=0.001):
    """The curve of the whole population, with its scores rounded to ``step``."""
    a, _, _, g, _ = np.sqrt(DEPENDENCE[dependence])
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    effects, weights = _skewed(nodes, skew), weights / weights.sum()
    if not skew:  # Then each class is one normal.
        a, g, effects, weights = 0, 0, np.zeros(1), np.ones(1)
    levels = np.arange(-round(10 / step), round(14 / step)) * step
    edges = np.concatenate([[-np.inf], levels[1:] - step / 2, [np.inf]])
    genuine = sum(w * ndtr((edges - mu + g * e) / np.sqrt(1 - g**2)) for e, w in zip(effects, weights, strict=True))
    sums, chances = np.add.outer(effects, effects).ravel(), np.outer(weights, weights).ravel()
    pairs = ((s, w) for s, w in zip(sums, chances, strict=True) if w > 1e-14)
    impostor = sum(w * ndtr((edges - a * s) / np.sqrt(1 - 2 * a**2)) for s, w in pairs)
    wolf_pairs = 1 - (1 - wolves) ** 2
    masses = np.concatenate(
        [np.diff(genuine) * (1 - goats), [goats], np.diff(impostor) * (1 - wolf_pairs), [wolf_pairs]]
    )
    scores = np.concatenate([levels, [-FAR_OUT], levels, [FAR_OUT]])
    return Curve.from_labels(np.arange(len(scores)) <= len(levels), scores, weights=masses)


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


def time_series(rng, size, likeness, mu=4.0, share=0.3, kind="level"):
    """Scores with standard normal noise, whose ``level`` or ``spread`` is AR(1) with this ``likeness``.

    With ``bursts``, the worst 1% of the noise comes in runs of 1 / (1 - likeness) rows. With ``customers``, the level
    is AR(1) and each row has an owner, of whom a few come back.
    """
    shocks = rng.standard_normal(size) * np.append(1, np.full(size - 1, np.sqrt(1 - likeness**2)))
    label, noise = (rng.random(size) < share).astype(int), lfilter([1], [1, -likeness], shocks)
    if kind == "spread":
        noise = rng.choice([-1, 1], size) * ndtri(ndtr(noise) / 2)
    if kind == "bursts":
        in_burst = (rng.random(size) < 0.01)[
            ((np.arange(size) + rng.integers(size)) % size * (1 - likeness)).astype(int)
        ]
        noise = (2 * label - 1) * ndtri(np.where(in_burst, 0.01 * rng.random(size), 1 - 0.99 * rng.random(size)))
    table = pl.DataFrame({"time": np.arange(size), "label": label, "score": noise + mu * label})
    return table.with_columns(customer=rng.integers(size, size=size)) if kind == "customers" else table
