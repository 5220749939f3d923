import model
import numpy as np
import polars as pl
import pytest
from helpers import close, codes, figures, two_classes
from pytest import approx
from sklearn import metrics

import verdet
from verdet import InputError


def test_counts_are_plain_repeats(rng):
    table = model.table(rng, 12, mu=2).with_columns(n=pl.int_range(pl.len()) % 4)
    repeated = table[np.arange(len(table)).repeat(table["n"].to_numpy())]
    for drop in ([], ["reference_subject", "probe_subject"]):
        options = {"far": 0.05, "dcf": 0.2, "terms": "detection"}
        assert figures(verdet.evaluate(table.drop(drop), count="n", **options)) == close(
            figures(verdet.evaluate(repeated.drop(drop), **options))
        )
    huge = verdet.evaluate(two_classes([1, 0], [1, 0], n=[9, 1, 3, 10**12]), count="n", threshold=1)
    assert (huge.points[0].far.value, huge.auc.value) == (3 / (10**12 + 3), approx(0.95))


def test_weights_enter_rates_but_not_counts(rng):
    table = model.independent(rng, 300, 600, 2).with_columns(w=pl.int_range(pl.len()) % 5 + 1)
    weighted, repeated = (
        verdet.evaluate(table, far=0.05, terms="detection", **{name: "w"}) for name in ("weight", "count")
    )
    for name in ("auc", "eer", "average_precision", "ks"):
        assert getattr(weighted, name).value == approx(getattr(repeated, name).value)
    [point], [other] = weighted.points, repeated.points
    assert (point.far.value, point.frr.value, point.precision) == approx(
        (other.far.value, other.frr.value, other.precision)
    )
    assert point.far.total == 600 and point.far.high - point.far.low > 1.5 * (other.far.high - other.far.low)


def test_detection_figures_and_words(rng, cli):
    table = model.independent(rng, 200, 2000, 2).rename({"label": "is_fraud"})
    table.write_csv("s.csv")
    [point] = verdet.evaluate(table, threshold=1.5).points
    flagged = table["score"] >= 1.5
    assert (point.precision, point.f1.value) == approx(
        (metrics.precision_score(table["is_fraud"], flagged), metrics.f1_score(table["is_fraud"], flagged))
    )
    [rare] = verdet.evaluate(table, threshold=1.5, prevalence="0.1%").points
    alarms = 0.001 * point.tar.value + 0.999 * point.far.value
    assert (rare.alarms_per_10000.value, rare.precision) == approx((10_000 * alarms, 0.001 * point.tar.value / alarms))
    for command in (["evaluate", "--tpr", 0.9, "--distance"], ["threshold", "--max-fpr", 0.1], ["diagnose"]):
        said = cli(command[0], "s.csv", *command[1:]).text
        assert "positive" in said and not any(word in said for word in ("genuine", "impostor", "FAR", "FRR"))


def test_decision_logs():
    log = {"label": [1] * 100 + [0] * 400, "opened": ["accept"] * 99 + ["Reject"] * 401}
    result = verdet.evaluate(log, decision="opened")
    assert (
        result.points[0].fn,
        result.points[0].fp,
        result.points[0].threshold,
        result.auc.value,
        result.eer.value,
    ) == (1, 0, None, None, None)
    assert verdet.check(log, decision="opened", max_far=0.01, max_frr=0.05, independent=True).verdict == "pass"
    for call in (
        lambda: verdet.evaluate(log, decision="opened", far=0.1),
        lambda: verdet.choose_threshold(verdet.read(log, decision="opened"), max_far=0.1),
        lambda: verdet.diagnose(log, decision="opened", threshold=0.5),
    ):
        with pytest.raises(InputError, match="no scores"):
            call()


def test_cllr_of_probabilities_is_flagged():
    result = verdet.evaluate(two_classes([0.9, 0.4], [0.1, 0.6]), cllr=True, dcf=0.05)
    assert (result.calibration.min_cllr.value, result.dcf[0].min, result.dcf[0].actual) == (0.5, 0.5, None)
    assert "not-calibrated" in codes(result, "warning")
    with pytest.raises(InputError, match="above 0 and below 1"):
        verdet.evaluate(two_classes([1], [0]), dcf=1.5)


def test_folds(rng):
    table = (
        model.independent(rng, 300, 300, 2)
        .sample(fraction=1, shuffle=True, seed=0)
        .with_columns(fold=pl.int_range(pl.len()) // 200)
    )
    folds = verdet.evaluate(table, folds=3, far=0.1).folds
    for fold, threshold in enumerate(folds.thresholds):
        own, others = table.filter(fold=fold), table.filter(pl.col("fold") != fold)
        accuracy = [((others["score"] >= t) == others["label"]).mean() for t in (threshold, *others["score"])]
        assert accuracy[0] == max(accuracy)
        assert folds.accuracy.values[fold] == approx(((own["score"] >= threshold) == own["label"]).mean())
    assert folds.accuracy.standard_error == approx(np.std(folds.accuracy.values, ddof=1) / 3**0.5)
    assert verdet.evaluate(table, folds="fold", far=0.1).folds.points == folds.points
    with pytest.raises(InputError, match="lacks one of the classes"):
        verdet.evaluate(table.sort("label"), folds=3)
