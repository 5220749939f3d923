import numpy as np
from helpers import close, figures


def brute_force(vectors, samples, metric="dot"):
    first, second = np.triu_indices(len(vectors), 1)
    if "role" in samples.columns:
        first, second = (np.outer(samples["role"] == "reference", samples["role"] == "probe")).nonzero()
    a, b = vectors[first], vectors[second]
    score = {
        "dot": (a * b).sum(1),
        "euclidean": np.linalg.norm(a - b, axis=1),
        "cosine": (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1),
    }[metric]
    devices = [
        "+".join(sorted({x, y})) for x, y in zip(samples["device"][first], samples["device"][second], strict=True)
    ]
    return {
        "reference_subject": samples["subject"][first],
        "probe_subject": samples["subject"][second],
        "score": score,
        "device": devices,
    }


def _without(found, keys):
    if isinstance(found, dict):
        return {key: _without(value, keys) for key, value in found.items() if key not in keys}
    return [_without(value, keys) for value in found] if isinstance(found, list) else found


def same_figures(result, expected, tolerance=1e-9, but=()):
    ours, theirs = (_without(figures(one), ("findings", *but)) for one in (result, expected))
    assert ours == close(theirs, tolerance)
