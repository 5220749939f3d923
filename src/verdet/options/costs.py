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


@dataclass(frozen=True)
class TandemCosts:
    """Prior × cost: of a miss, of an impostor who is accepted, and of an attack that is."""

    expected: tuple[float, float, float]

    @staticmethod
    def of(priors: object = None, costs: object = None) -> TandemCosts:
        """By default those of ASVspoof 2019 and 2021."""
        shares = [
            parse_rate(one, "priors") for one in split_commas((0.9405, 0.0095, 0.05) if priors is None else priors)
        ]
        prices = [parse_number(one, "costs") for one in split_commas((1, 10, 10) if costs is None else costs)]
        if len(shares) != 3 or abs(sum(shares) - 1) > 1e-6 or shares[0] in (0, 1):
            raise InputError(Text("--priors takes the shares of targets, impostors and attacks, which add up to 1."))
        if len(prices) != 3 or min(prices) <= 0:
            raise InputError(Text("--costs takes those of a miss, an impostor and an attack, each above 0."))
        miss, impostor, attack = (share * price for share, price in zip(shares, prices, strict=True))
        return TandemCosts((miss, impostor, attack))

    @property
    def adcf_weights(self) -> tuple[float, ...]:
        """Scaled so that accepting all or nothing, whichever is better, costs 1."""
        miss, impostor, attack = self.expected
        return tuple(cost / min(miss, impostor + attack) for cost in self.expected)
