"""Exact counts and rates from scores. The only place that compares a score with a threshold."""

from verdet.curve.curve import Curve, CurvePoints
from verdet.curve.cuts import Counts, Cut
from verdet.curve.rule import Rule
from verdet.curve.scores import ClassScores, ClassTrials

__all__ = [
    "ClassScores",
    "ClassTrials",
    "Counts",
    "Curve",
    "CurvePoints",
    "Cut",
    "Rule",
]
