"""Drawing pairs of samples, without listing all that there are."""

from __future__ import annotations

import numpy as np

from verdet.arrays import Integers, cumulative, run_starts


class PairSpace:
    """The pairs that agree on ``same`` and differ on ``other``, numbered without being listed."""

    def __init__(self, samples: Integers, same: Integers, other: Integers) -> None:
        self.samples = samples = samples[np.lexsort((other[samples], same[samples]))]
        outer = same[samples].astype(np.int64)
        inner = outer * (int(other.max()) + 1) + other[samples]
        # Each sample pairs with those after its own inner run, up to the end of its outer run.
        self.partners = inner.searchsorted(inner, "right")
        self.before = cumulative(outer.searchsorted(outer, "right") - self.partners)
        self.size = int(self.before[-1])
        self.group_edges = np.append(self.before[run_starts(outer)], self.size)

    def pairs(self, numbers: Integers) -> Integers:
        first = self.before.searchsorted(numbers, "right") - 1
        return self.samples[np.column_stack([first, self.partners[first] + numbers - self.before[first]])]


def _draw(generator: np.random.Generator, size: int, count: int) -> Integers:
    return generator.choice(size, min(count, size), replace=False) if size else np.zeros(0, np.int64)


def genuine_pairs(space: PairSpace, count: int, cap: int | None, generator: np.random.Generator) -> Integers:
    """A uniform draw from each subject's pairs down to the cap, and then ``count`` of all those."""
    if cap is None:
        return space.pairs(np.sort(_draw(generator, space.size, count)))
    sizes, starts = np.diff(space.group_edges), space.group_edges[:-1]
    kept = np.minimum(sizes, cap)
    edges = cumulative(kept)
    numbers = np.arange(edges[-1]) + (starts - edges[:-1]).repeat(kept)
    for subject in (sizes > cap).nonzero()[0].tolist():
        numbers[edges[subject] : edges[subject + 1]] = starts[subject] + _draw(generator, int(sizes[subject]), cap)
    return space.pairs(np.sort(numbers[_draw(generator, len(numbers), count)]))


def impostor_pairs(
    subjects: Integers, matched: Integers, count: int, cap: int | None, generator: np.random.Generator
) -> Integers:
    samples = np.arange(len(subjects))
    if cap is None:
        space = PairSpace(samples, matched, subjects)
        return space.pairs(np.sort(_draw(generator, space.size, count)))
    # No subject can use more samples than its cap, and leaving out the rest evens the draw.
    samples = np.lexsort((generator.permutation(len(subjects)), subjects))
    samples = samples[np.arange(len(samples)) - subjects[samples].searchsorted(subjects[samples]) < cap]
    space, room, kept = PairSpace(samples, matched, subjects), [cap] * (int(subjects.max()) + 1), list[int]()
    drawn = space.pairs(_draw(generator, space.size, 4 * min(count, cap * len(room) // 2) + 1000))
    for index, (first, second) in enumerate(zip(*subjects[drawn].T.tolist(), strict=True)):
        if room[first] and room[second] and len(kept) < count:
            room[first] -= 1
            room[second] -= 1
            kept.append(index)
    return drawn[kept]
