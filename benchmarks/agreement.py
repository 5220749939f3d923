"""Checks verdet against its peers wherever the definitions are the same. Run: python benchmarks/agreement.py"""

import bob.measure
import bob.measure.calibration
import numpy as np
from llreval.cllr import cllr, min_cllr
from llreval.pav_rocch import PAV, ROCCH
from scipy.optimize import brentq
from sklearn import metrics
from timing import scores

import verdet


def pairs(seed):
    labels, values = scores(2000, 0.3, seed, apart=2)
    curve, genuine, impostor = verdet.Curve.from_labels(labels, values), values[labels], values[~labels]
    pav, (fpr, tpr, _) = PAV(values, labels.astype(int)), metrics.roc_curve(labels, values)
    matrix, ids = np.random.default_rng(seed).normal(size=(30, 30)) + 2 * np.eye(30), np.arange(30)
    listed = [(np.delete(matrix[:, n], n), matrix[n, n : n + 1]) for n in ids]
    return {
        "scikit-learn AUC": (curve.auc(), metrics.roc_auc_score(labels, values)),
        "scikit-learn partial AUC": (
            curve.partial_auc(0.1, standardized=True),
            metrics.roc_auc_score(labels, values, max_fpr=0.1),
        ),
        "scikit-learn average precision": (curve.average_precision(), metrics.average_precision_score(labels, values)),
        "roc_curve + brentq": (curve.eer(), brentq(lambda x: 1 - x - np.interp(x, fpr, tpr), 0, 1)),
        "bob EER": (curve.eer("nearest"), bob.measure.eer(impostor, genuine)),
        "llreval hull EER": (curve.eer("hull"), ROCCH(pav).EER()),
        "bob rates": (curve.at_threshold(1).far, bob.measure.farfrr(impostor, genuine, 1)[0]),
        "bob Cllr": (curve.cllr(), bob.measure.calibration.cllr(impostor, genuine)),
        "bob rank 3": (verdet.identify(matrix, gallery=ids, probes=ids).cmc[2].rate.value, bob.measure.cmc(listed)[2]),
        "llreval Cllr": (curve.cllr(), cllr(genuine, impostor)),
        "llreval minimum Cllr": (curve.min_cllr(), min_cllr(pav)),
        "llreval minimum DCF": (curve.min_dcf(0.05), ROCCH(pav).Bayes_error_rate(np.log(0.05 / 0.95)) / 0.05),
    }


if __name__ == "__main__":
    runs = [pairs(seed) for seed in range(10)]
    gaps = {name: max(abs(run[name][0] - run[name][1]) for run in runs) for name in runs[0]}
    print(*(f"{name}: differs by at most {gap:.1e}" for name, gap in gaps.items()), sep="\n")
    raise SystemExit(int(max(gaps.values()) > 1e-8))
