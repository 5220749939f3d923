"""A digest of scores and labels that does not depend on their order or their file's format."""

import hashlib
from typing import Any

import numpy as np

from verdet.arrays import Floats, Integers
from verdet.io.coding import Hashes, mixed
from verdet.parallel import in_threads
from verdet.trials.trials import Trials

DECIMALS = 6
_BLOCK = 1 << 15


def digest_sums(scores: Floats, kinds: Integers, counts: Integers | None = None) -> Hashes:
    """The trials, those that six decimals turn into 0 or 1, and sums of hashes of the rounded and the whole scores.

    Each score is hashed with its label. The sums of parts add up.
    """

    def part(start: int) -> list[Any]:
        rows = slice(start, start + _BLOCK)
        times = np.uint64(1) if counts is None else counts[rows].astype(np.uint64)
        # The bits are hashed, so -0.0 becomes 0.0 and every NaN the same one. Sums wrap around at 2⁶⁴.
        whole = scores[rows].astype(np.float64) + 0.0
        whole[np.isnan(whole)] = np.nan
        with np.errstate(over="ignore"):
            rounded = np.rint(whole * 10**DECIMALS) + 0.0
        flattened = ((rounded == 0) | (rounded == 10**DECIMALS)) & (whole != 0) & (whole != 1)
        hashes = mixed(np.array([rounded, whole]).view(np.uint64) + kinds[rows].astype(np.uint64))
        return [(np.ones(len(whole), np.uint64) * times).sum(), (flattened * times).sum(), *(hashes * times).sum(1)]

    return np.array(in_threads(part, range(0, len(scores), _BLOCK), len(scores)), np.uint64).sum(0)


def digest_of(columns: list[Hashes]) -> str:
    """Of the rounded scores, so that a copy saved with six decimals is known; unless that leaves little of them."""
    chosen = [
        (trials, whole if 2 * flattened > trials else rounded)
        for trials, flattened, rounded, whole in map(np.ndarray.tolist, columns)
    ]
    return hashlib.sha256(repr(sorted(chosen)).encode()).hexdigest()


def trials_digest(trials: Trials) -> str:
    return trials.vector_digest or digest_of(
        [digest_sums(scores, trials.kinds, trials.counts) for scores in trials.scores.values()]
    )
