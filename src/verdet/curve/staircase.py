"""The whole curve, kept as its corners: one step for each distinct genuine score."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from verdet.arrays import Floats, Integers, run_starts
from verdet.curve.ranks import sorted_ranks
from verdet.curve.scores import ClassScores


@dataclass(frozen=True)
class Staircase:
    """Masses at each distinct genuine level, ascending.

    Only a threshold at a genuine score can be best at anything: any other can be made stricter for free.
    """

    levels: Floats
    genuine_below: Integers
    """One longer than ``levels``: the last entry is the total."""
    impostor_below: Integers
    impostor_through: Integers
    impostor_failed: int
    impostor_mass: int

    @staticmethod
    def of(genuine: ClassScores, impostor: ClassScores) -> Staircase:
        starts = run_starts(genuine.levels)
        levels = genuine.levels if len(starts) == genuine.rows else genuine.levels[starts]
        below, through = sorted_ranks(impostor.levels, levels)
        return Staircase(
            levels,
            genuine.masses_at(np.append(starts, genuine.rows)),
            impostor.masses_at(below),
            impostor.masses_at(through),
            impostor.masses[0],
            impostor.mass,
        )

    @property
    def genuine_mass(self) -> int:
        return int(self.genuine_below[-1])

    def corners(self) -> tuple[Floats, Floats]:
        """FAR and FRR at each level, and then for accepting nothing."""
        false_accepts = np.append(self.impostor_mass - self.impostor_below, 0)
        return false_accepts / self.impostor_mass, self.genuine_below / self.genuine_mass

    def placements(self) -> tuple[Floats, Floats]:
        """Each genuine level's share of its class, and the share of impostors above it, ties as half.

        The failed trials come first, as a level below every score.
        """
        shares = np.diff(self.genuine_below, prepend=0) / self.genuine_mass
        beaten = np.append(self.impostor_failed, self.impostor_below + self.impostor_through)
        return shares, (2 * self.impostor_mass - beaten) / (2 * self.impostor_mass)

    def impostor_placements(self) -> tuple[Floats, Floats]:
        """The same for impostors, by place: the failed ones, then each gap and level in turn."""
        edges = np.empty(2 * len(self.levels) + 3, np.int64)
        edges[:2], edges[-1] = (0, self.impostor_failed), self.impostor_mass
        edges[2:-1:2], edges[3:-1:2] = self.impostor_below, self.impostor_through
        below = np.append(0, self.genuine_below.repeat(2))
        return np.diff(edges) / self.impostor_mass, (below[:-1] + below[1:]) / (2 * self.genuine_mass)

    def partial_auc(self, max_far: float) -> float:
        # Each genuine level adds its share to TAR along a ramp as wide as the impostors tied with it.
        start = 1 - np.append(self.impostor_failed, self.impostor_through) / self.impostor_mass
        stop = 1 - np.append(0, self.impostor_below) / self.impostor_mass
        climbed = np.clip(max_far - start, 0, stop - start)
        ramp = np.divide(climbed**2, 2 * (stop - start), out=np.zeros(len(start)), where=stop > start)
        return float(np.sum(self.placements()[0] * (ramp + np.maximum(max_far - stop, 0))))

    def hull(self) -> tuple[Floats, Floats]:
        """FAR and FRR at the vertices of the convex hull, from lenient to strict."""
        far, frr = self.corners()
        return convex_hull(np.append(1 - self.impostor_failed / self.impostor_mass, far), np.append(frr[0], frr))


def convex_hull(far: Floats, frr: Floats) -> tuple[Floats, Floats]:
    """The vertices of the lower convex hull of points that go from lenient to strict."""
    # A point with no impostor since the one before cannot be a vertex, unless it is the last.
    keep = np.append(run_starts(far[:-1]), len(far) - 1)
    far, frr = far[keep], frr[keep]
    gained, length = np.diff(frr), np.diff(frr) - np.diff(far)
    moving = (length > 0).nonzero()[0]
    if not len(moving):
        return far[:1], frr[:1]
    from scipy.optimize import isotonic_regression

    # Pooling adjacent violators of a rising slope is what leaves the hull.
    blocks = isotonic_regression(gained[moving] / length[moving], weights=length[moving]).blocks
    vertices = np.append(moving, len(far) - 1)[blocks]
    return far[vertices], frr[vertices]
