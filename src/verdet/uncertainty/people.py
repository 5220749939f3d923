"""Trials that come from fewer people than their ids, if they have any, tell apart."""

from __future__ import annotations

from typing import NamedTuple

from verdet.uncertainty.clusters import ClusteredErrors

# For fragments of people whose number is not given.
ASSUMED_PEOPLE = 30


class Crowd(NamedTuple):
    """One class: the ``units`` that can be told apart, and the ``people`` whom they belong to.

    Units are fragments or subjects; failing those, samples; and with no ids, trials.
    """

    units: float
    people: float
    in_pairs: bool
    """Whether a trial has two of the people."""

    @property
    def divisor(self) -> float:
        """c = (1 + max(1, G / P)) / 2, by which errors and trials are divided."""
        return (1 + max(1.0, self.units / self.people)) / 2

    @property
    def cells(self) -> float:
        """The most independent trials that the people's own ids could have shown."""
        return max(self.people * (self.people - 1) / 2, 1.0) if self.in_pairs else self.people

    def discounted(self, clustered: ClusteredErrors) -> ClusteredErrors:
        """What these trials are worth, for coming from so few."""
        errors, total, cells = (
            amount / self.divisor for amount in (clustered.errors, clustered.total, clustered.cells)
        )
        return clustered._replace(errors=errors, total=total, cells=min(cells, self.cells))

    def part(self, units: float) -> Crowd:
        """Some of the units. They may be all of only some people, as in a group by sex, so people shrink with them."""
        return self._replace(units=units, people=max(self.people * units / max(self.units, 1), 1.0))
