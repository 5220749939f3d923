"""Matplotlib figures. Each function draws on ``ax``, or on a new figure, and returns the axes."""

from verdet.present.figures.breakdowns import attacks, cmc, finding, groups, time_to_accept
from verdet.present.figures.gallery import save_plots
from verdet.present.figures.risk import ks, lift, periods
from verdet.present.figures.thresholds import confusion, error_rates, scores
from verdet.present.figures.tradeoffs import det, precision_recall, roc

__all__ = [
    "attacks",
    "cmc",
    "confusion",
    "det",
    "error_rates",
    "finding",
    "groups",
    "ks",
    "lift",
    "periods",
    "precision_recall",
    "roc",
    "save_plots",
    "scores",
    "time_to_accept",
]
