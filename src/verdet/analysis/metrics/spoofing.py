"""Figures for data with attacks: BPCER at an APCER, and the detection costs of the ASVspoof challenges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from verdet.analysis.metrics.base import Gap, Measurable, Metric
from verdet.analysis.metrics.rates import require_one_error
from verdet.arrays import Floats
from verdet.curve import Curve
from verdet.io.spelling import plain_label
from verdet.messages import Text
from verdet.options import Options
from verdet.options.costs import TandemCosts
from verdet.options.values import parse_rate
from verdet.uncertainty import Estimate


def _no_attacks() -> Gap:
    return Gap(Text("There are no attacks: give --attack or --attack-type."))


class BpcerAtApcer(Metric):
    """FRR at the most lenient threshold at which every type of attack is accepted at most so often."""

    name, title, higher_is_better, is_rate, example = "bpcer", "BPCER", False, True, "0.05"

    def __init__(self, argument: str = "", options: Options | None = None) -> None:
        super().__init__(argument, options)
        self.target = parse_rate(argument, "show")

    @property
    def identity(self) -> object:
        return self.name, self.target

    def measure(self, trials: Measurable) -> Estimate:
        if not (contests := trials.attack_contests()):
            raise _no_attacks()
        require_one_error(self.target, min(one.total("far") for one in contests), Text("attack"))
        points = [one.at_target("far", self.target) for one in contests]
        for point in points:
            if point.frr.value is None:
                raise Gap(point.reason or Text("There are no {genuine} trials."))
        # The strictest type sets the threshold, and FRR only rises with that.
        value, low, high = (max(getattr(point.frr, end) for point in points) for end in ("value", "low", "high"))
        return Estimate(value, low, high, points[0].frr.method)


class MinAdcf(Metric):
    """The least cost of one threshold against both impostors and attacks."""

    name, title, higher_is_better = "adcf", "a-DCF", False
    reads = ("costs", "priors")

    def least(self, curve: Curve, attacks: Curve) -> tuple[float, float]:
        """The cost and its level. ``attacks`` has them in the impostors' place."""
        miss, impostor, attack = TandemCosts.of(self.options.priors, self.options.costs).adcf_weights
        levels, (far, frr) = np.append(curve.staircase.levels, np.inf), curve.staircase.corners()
        passed = attacks.rates_at(np.zeros(len(levels), int), attacks.impostor.levels.searchsorted(levels))[0]
        passed[-1] = 0
        costs = miss * frr + impostor * far + attack * passed
        return float(costs.min()), float(levels[costs.argmin()])

    def measure(self, trials: Measurable) -> Estimate:
        if not trials.attacks:
            raise _no_attacks()
        own, attacks = trials.estimator, trials.attacks[None]
        if not own.curve.has_both:
            raise Gap(Text("a-DCF needs {genuine} trials, {impostor} trials and attacks."))
        value, level = self.least(own.curve, attacks.curve)
        rates = [own.rate(error_type, own.curve.cut_at(level)) for error_type in ("frr", "far")]
        rates.append(attacks.rate("far", attacks.curve.cut_at(level)))
        # Adding the three errors, and not their squares, makes up for the best threshold's flattering the estimate.
        weights = TandemCosts.of(self.options.priors, self.options.costs).adcf_weights
        low, high = (float(np.dot(weights, [getattr(rate, end) for rate in rates])) for end in ("low", "high"))
        return Estimate(value, min(low, value), max(min(high, 1), value), "band")


@dataclass(frozen=True)
class SpeakerSystem:
    """The rates of the system that a countermeasure guards, at its own ``nearest`` EER."""

    frr: float
    far: float
    attacks: dict[str | None, float]
    """The share that it accepts: of all of them under ``None``, and of each type."""

    @staticmethod
    def of(curve: Curve, attacks: dict[str | None, Floats]) -> SpeakerSystem:
        """``attacks`` are their levels."""
        cut = curve.cut_nearest_eer()
        lowest = curve.gap(cut)[1]
        shares = {name: float(np.mean(levels >= lowest)) for name, levels in attacks.items()}
        return SpeakerSystem(curve.frr(cut), curve.far(cut), shares)


class MinTdcf21(Metric):
    """The least cost of the countermeasure and the speaker system in tandem. The latter's rates are taken as known."""

    name, title, higher_is_better = "tdcf21", "t-DCF21", False
    reads = ("asv_scores", "costs", "priors")
    counts_speaker_errors = True
    attack_type: str | None = None

    def of_rates(self, far: Floats, frr: Floats) -> float:
        speaker: SpeakerSystem = self.options.asv_scores
        miss, impostor, attack = TandemCosts.of(self.options.priors, self.options.costs).expected
        alone = miss * speaker.frr + impostor * speaker.far
        of_frr, of_far = miss - alone, attack * speaker.attacks.get(self.attack_type, speaker.attacks[None])
        floor = alone if self.counts_speaker_errors else 0.0
        if of_frr <= 0 or floor + of_far <= 0:
            raise Gap(Text("The speaker system accepts no attack, or is worse than none, so a t-DCF has no scale."))
        default = min(of_frr, of_far)
        return (floor + min(float((of_frr * frr + of_far * far).min()), default)) / (floor + default)

    def measure(self, trials: Measurable) -> Estimate:
        if self.options.asv_scores is None:
            raise Gap(Text("A t-DCF needs the speaker system's scores: give --asv-scores."))
        if trials.attacks and trials.estimator.total("far"):
            raise Gap(
                Text("A countermeasure has bona fide trials and attacks alone, but here are {impostor} trials too.")
            )
        self.attack_type = trials.group_name and plain_label(trials.group_name)
        return super().measure(trials)


class MinTdcf19(MinTdcf21):
    name, title = "tdcf19", "t-DCF19"
    counts_speaker_errors = False
