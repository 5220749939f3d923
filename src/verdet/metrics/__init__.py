"""Metrics for a training loop, in scikit-learn's ``(y_true, y_score)`` form. They have no intervals."""

from verdet.metrics.accumulator import Accumulator
from verdet.metrics.protocols import accuracy, adcf, bpcer_at_apcer, tdcf19, tdcf21
from verdet.metrics.rates import eer, fpr_at_tpr, frr_at_far, tar_at_far, tpr_at_fpr
from verdet.metrics.summaries import ap, auc, cllr, f1, ks, mincllr, mindcf, pauc

__all__ = [
    "Accumulator",
    "accuracy",
    "adcf",
    "ap",
    "auc",
    "bpcer_at_apcer",
    "cllr",
    "eer",
    "f1",
    "fpr_at_tpr",
    "frr_at_far",
    "ks",
    "mincllr",
    "mindcf",
    "pauc",
    "tar_at_far",
    "tdcf19",
    "tdcf21",
    "tpr_at_fpr",
]
