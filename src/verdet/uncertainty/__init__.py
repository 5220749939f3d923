"""Intervals, tests and sample sizes."""

from verdet.uncertainty.bounds import Method
from verdet.uncertainty.estimates import Estimate, Point, Rate
from verdet.uncertainty.estimator import Estimator
from verdet.uncertainty.evidence import Evidence

__all__ = ["Estimate", "Estimator", "Evidence", "Method", "Point", "Rate"]
