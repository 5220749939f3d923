"""A digest of scores and labels that does not depend on their order or their file's format."""

import hashlib

import numpy as np

from verdet.curve import Floats, Integers
from verdet.parallel import in_threads
from verdet.trials.trials import Trials

DECIMALS = 6
_BLOCK = 1 << 16
# A policy file keeps a digest, so these numbers can never change.
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)


def digest_sum(scores: Floats, kinds: Integers, counts: Integers | None = None) -> int:
    """A sum of hashes of each score, to six decimals, with its label. Sums of parts add up."""

    def part(start: int) -> int:
        rows = slice(start, start + _BLOCK)
        with np.errstate(over="ignore"):
            rounded = np.rint(scores[rows].astype(np.float64, copy=False) * 10**DECIMALS) + 0.0
        rounded[np.isnan(rounded)] = np.nan
        hashes = rounded.view(np.uint64) + kinds[rows].astype(np.uint64)
        for mixer in _MIXERS:
            hashes ^= hashes >> np.uint64(32)
            hashes *= mixer
        return int((hashes if counts is None else hashes * counts[rows].astype(np.uint64)).sum())

    return sum(in_threads(part, range(0, len(scores), _BLOCK), len(scores))) % 2**64


def digest_of(sums: list[int], trials: int) -> str:
    return hashlib.sha256(repr((sorted(sums), trials)).encode()).hexdigest()


def trials_digest(trials: Trials) -> str:
    sums = [digest_sum(scores, trials.kinds, trials.counts) for scores in trials.scores.values()]
    return digest_of(sums, len(trials) if trials.counts is None else int(trials.counts.sum()))
