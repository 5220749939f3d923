"""The telling pairs among all those of some embeddings."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, cumulative
from verdet.curve import Rule
from verdet.embeddings.all_pairs import AllPairs
from verdet.embeddings.devices import fastest_kernel
from verdet.embeddings.tiles import Selection, Tiles, joined_pairs
from verdet.io.coding import rows_among
from verdet.streaming.running import over_blocks
from verdet.trials.review.exclusion import Exclusion
from verdet.trials.review.listing import USUAL_CELLS, USUAL_ROWS, Survey, cell_hashes, highest, listing, worst_first

Pairs = tuple[Floats, Integers, Integers]
_SAMPLED_ABOVE = 30
# Of two subjects with many samples, each sample meets only so many of the other's.
_MOST_PARTNERS = 16


def _reaching(tiles: Tiles, selection: Selection, distance: bool, floor: float, task: Any) -> list[Pairs]:
    levels, references, probes = joined_pairs([tiles.reaching(task[0], other, distance, floor) for other in task[1]])
    chosen = selection.admits(references, probes)
    return [(levels[chosen], references[chosen], probes[chosen])]


def _highest_of(count: int, parts: list[Pairs], more: list[Pairs]) -> list[Pairs]:
    if sum(len(levels) for levels, *_ in parts) <= 4 * count:
        return parts + more
    levels, references, probes = joined_pairs(parts + more)
    top = highest(levels, count)
    return [(levels[top], references[top], probes[top])]


class PairLister:
    def __init__(self, pairs: AllPairs, rule: Rule) -> None:
        self.pairs, self.rule, self.tiles, self.names = pairs, rule, pairs.reader, pairs.subject_names

    def _listed(self, levels: Floats, references: Integers, probes: Integers) -> pl.DataFrame:
        embeddings, first, second = self.pairs.embeddings, self.tiles.owners[references], self.tiles.owners[probes]
        ids = embeddings.table.text(embeddings.id_column or "")
        samples = {"reference": ids.gather(references), "probe": ids.gather(probes)}
        subjects = {"a": self.names.gather(first), "b": self.names.gather(second)}
        return listing({"level": levels, "cell": cell_hashes(self.names, first, second), **samples, **subjects})

    def _worst(self, count: int) -> pl.DataFrame:
        pairs, pilot = self.pairs, np.sort(self.rule.turn(self.pairs.pilot()))
        pilot = pilot[~np.isnan(pilot)]
        above = count / max(pairs.impostors()[0], 1) * len(pilot)
        above = math.ceil(max(above + 4 * math.sqrt(above), _SAMPLED_ABOVE))
        floor = float(pilot[-above]) if above < len(pilot) else -math.inf
        kernel, embeddings = self.tiles.kernel, pairs.embeddings
        # A tail is counted to twice its rate.
        kernel = fastest_kernel(
            kernel.samples, kernel.euclidean, embeddings.options, above / max(len(pilot), 1) / 2, embeddings.pair_count
        )
        pairs = pairs.narrowed(pairs.selection)
        pairs.reader = Tiles(kernel, self.tiles.owners, self.tiles.references)
        work = partial(_reaching, pairs.reader, pairs.selection, self.rule.distance, floor)
        parts = over_blocks(pairs, work, partial(_highest_of, count), list[Pairs])
        return worst_first([self._listed(*joined_pairs(parts))]).head(count)

    def _between(self, first: Integers, second: Integers) -> pl.DataFrame:
        """The trials of these pairs of subjects."""
        tiles, split = self.tiles, self.tiles.references or 0
        sets = [(0, tiles.owners[: split or None]), (split, tiles.owners[split:])]
        ways = np.sort([first, second], 0) if tiles.one_set else np.hstack([[first, second], [second, first]])
        starts, stops = (
            np.array([at + owners.searchsorted(own, side) for (at, owners), own in zip(sets, ways, strict=True)])
            for side in ("left", "right")
        )
        parts = []
        for turn in (0, 1):
            # Each sample of one side against the other's first few; the second time, without what the first had.
            sizes, offset = stops - starts, np.zeros((2, 1), int)
            sizes[1 - turn] = sizes[1 - turn].clip(max=_MOST_PARTNERS)
            sizes[turn], offset[turn] = (sizes[turn] - turn * _MOST_PARTNERS).clip(0), turn * _MOST_PARTNERS
            cell = np.arange(ways.shape[1]).repeat(sizes.prod(0))
            within = np.arange(len(cell)) - cumulative(sizes.prod(0))[cell]
            parts.append((starts + offset)[:, cell] + np.divmod(within, sizes[1, cell]))
        references, probes = (both := np.hstack(parts))[:, self.pairs.selection.admits(*both)]
        return self._listed(self.rule.turn(tiles.kernel.pair_scores(references, probes)), references, probes)

    def survey(self, worst: int) -> Survey:
        pairs, people = self.pairs, len(self.names)
        scores, references, probes = self.tiles.genuine
        chosen, impostors = pairs.selection.admits(references, probes), pairs.impostors()[0]
        genuine = self._listed(self.rule.turn(scores[chosen]), references[chosen], probes[chosen])
        cells = max(USUAL_CELLS, math.ceil(USUAL_ROWS * people**2 / 2 / max(impostors, 1)))
        drawn = np.unique(np.sort(np.random.default_rng(0).integers(people, size=(2, cells)), 0), axis=1)
        tried = pl.DataFrame(
            {"subject": self.names, "trials": pairs.design()[0].subject_sizes.round().astype(np.int64)}
        )
        return Survey(genuine, self._worst(worst), self._between(*drawn[:, drawn[0] != drawn[1]]), impostors, tried)

    def of_cells(self, cells: pl.DataFrame) -> pl.DataFrame:
        return self._between(*(rows_among(self.names, cells[side]) for side in "ab"))

    def impostors_without(self, exclusion: Exclusion) -> int:
        return self.pairs.without(exclusion).impostors()[0]
