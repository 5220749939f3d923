"""What ships: the steps, the thresholds, and their file."""

from verdet.policy.policy import Policy
from verdet.policy.steps import Steps

__all__ = ["Policy", "Steps"]
