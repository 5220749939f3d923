"""What errors cost."""

from __future__ import annotations

from dataclasses import dataclass

from verdet.messages import InputError, Text
from verdet.options.values import parse_number, parse_rate, split_commas


@dataclass(frozen=True)
class Costs:
    """The prior of the class of interest, and what each kind of error costs."""

    prior: float
    cost_miss: float = 1.0
    cost_false_accept: float = 1.0

    @staticmethod
    def parse(value: object, keyword: str = "dcf") -> Costs:
        prior, *costs = split_commas(value)
        numbers = [parse_number(cost, keyword) for cost in costs]
        if len(numbers) not in (0, 2) or any(cost <= 0 for cost in numbers):
            raise InputError(
                Text("--dcf takes PRIOR or PRIOR,COST_MISS,COST_FA with costs above 0; got {value:q}.", value=value)
            )
        return Costs(parse_rate(prior, keyword, ends=False), *numbers)

    @property
    def weights(self) -> tuple[float, float]:
        """What FRR and FAR are multiplied by in the normalized cost."""
        miss, false_accept = self.cost_miss * self.prior, self.cost_false_accept * (1 - self.prior)
        return miss / min(miss, false_accept), false_accept / min(miss, false_accept)
