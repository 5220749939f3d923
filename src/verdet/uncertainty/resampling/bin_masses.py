"""What each bin of one class weighs, when subject i is drawn w_i times: a trial weighs w_i, or w_i w_j."""

from typing import Any

import numpy as np

from verdet.arrays import Floats, Integers, cumulative, run_starts
from verdet.uncertainty.clusters import Clusters, count_cells, subject_sums

# Past this many trials, w_i w_j is taken as w_i + w_j - 1 in the largest bins. What that leaves out is a third copy
# of the variance within cells, so the replicates still vary at least as much as new data would.
_MOST_MULTIPLIED = 30_000


class BinMasses:
    """A last, spare subject of weight 1 is the other side of each trial that has only one."""

    def __init__(self, clusters: Clusters, bins: Integers, count: int) -> None:
        from scipy.sparse import csr_array

        sizes, spare = np.bincount(bins, minlength=count), clusters.subjects
        ordered, width = np.sort(sizes), spare + 1
        # With one subject to a trial, the sum is exact.
        most = _MOST_MULTIPLIED * (clusters.trials.second is not None)
        summed = sizes > ordered[ordered.cumsum() <= most].max(initial=0)
        # The largest bin holds most trials, and is what the others leave.
        largest = int(sizes.argmax()) if summed.any() else -1
        rows = (bins != largest).nonzero()[0]
        trials, bins = clusters.trials.take(rows), bins[rows].astype(np.int64)
        amounts = None if clusters.amounts is None else clusters.amounts[rows]
        assert trials.first is not None
        first = trials.first
        second = (
            np.full(len(rows), spare)
            if trials.second is None
            else np.where(first == trials.second, spare, trials.second)
        )

        self.sums: Any = csr_array((count, width))
        for subject in (first, second):
            keys, totals = count_cells(bins * width + subject, amounts)
            self.sums += csr_array((totals * summed[keys // width], np.divmod(keys, width)), (count, width))
        if summed.any():
            left = clusters.design.subject_sizes - subject_sums(first, trials.second, amounts, spare)
            left = np.append(
                left, 2 * (clusters.design.total - (len(rows) if amounts is None else amounts.sum())) - left.sum()
            )
            self.sums += csr_array((left, (np.full(width, largest), np.arange(width))), (count, width))
        if 20 * self.sums.nnz > count * width:
            self.sums = self.sums.toarray()

        rows = (~summed[bins]).nonzero()[0]
        keys, totals = count_cells(
            (bins[rows] * width + first[rows]) * width + second[rows], None if amounts is None else amounts[rows]
        )
        row_keys, columns = np.divmod(keys, width)
        starts, self.products = run_starts(row_keys), len(keys) + width
        self.partners = csr_array(
            (totals.astype(np.float32), columns, np.append(starts, len(keys))), (len(starts), width)
        )
        row_bins, self.subjects = np.divmod(row_keys[starts], width)
        edges = cumulative(np.bincount(row_bins, minlength=count))
        self.adder = csr_array((np.ones(len(starts), np.float32), np.arange(len(starts)), edges), (count, len(starts)))

    def __call__(self, draws: Integers) -> Floats:
        """From a column of draws for each replicate, a row of masses."""
        weights = draws.astype(np.float32)
        products = self.partners @ weights
        products *= weights[self.subjects]
        return np.maximum(self.adder @ products + self.sums @ (weights - 0.5), 0).T
