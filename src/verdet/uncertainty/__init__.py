"""Intervals, tests and sample sizes."""

from verdet.uncertainty.estimates import Estimate, Point, Rate
from verdet.uncertainty.estimator import Estimator
from verdet.uncertainty.evidence import Evidence
from verdet.uncertainty.method import Method

__all__ = ["Estimate", "Estimator", "Evidence", "Method", "Point", "Rate"]
