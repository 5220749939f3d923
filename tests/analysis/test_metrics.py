"""A metric is one class, and reaches sets, groups, systems and differences."""

import model
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_curve

import verdet
from verdet.analysis.metrics import METRICS, Metric


@pytest.fixture
def table(rng):
    table = model.table(rng, 60, mu=3)
    return table.with_columns(
        worse=pl.col("score") + rng.normal(0, 2.5, len(table)),
        site=pl.col("probe_subject").str.tail(1) < "5",
        w=rng.integers(1, 4, len(table)),
    )


def oracle(table, score="score"):
    labels, scores, weights = table["label"], table[score], table["w"]
    fpr, tpr, _ = roc_curve(labels, scores, sample_weight=weights)
    return {
        "ks": np.abs(tpr - fpr).max(),
        "AP": average_precision_score(labels, scores, sample_weight=weights),
        "mindcf@0.2": (1 - tpr + 4 * fpr).min(),
    }


def values(estimates):
    return pytest.approx({name: estimate.value for name, estimate in estimates.items()}, rel=1e-6)


def test_shown_metrics_of_sets_groups_systems_and_differences(table):
    options = {"show": list(oracle(table)), "weight": "w", "by": "site"}
    result = verdet.evaluate(table, **options)
    assert oracle(table) == values(result.metrics)
    for group in result.groups:
        assert oracle(table.filter(pl.col("site") == (group.value == "true"))) == values(group.metrics)
    compared = verdet.compare(table, score=["score", "worse"], **options)
    assert oracle(table, "worse") == values(compared.systems[1].metrics)
    differences = {name: value - oracle(table, "worse")[name] for name, value in oracle(table).items()}
    assert differences == values(compared.differences[0].metrics)
    said = " ".join(repr(compared).split())
    assert "'score' is better on AUC, EER, KS, AP, minDCF@0.2" in said and "'worse' is better" not in said


def test_a_new_metric_is_one_class(table, request):
    class LeastTotalError(Metric):
        name, title, higher_is_better, is_rate = "mte", "Least total error", False, True

        def of_rates(self, far, frr):
            return float(np.min(far + frr))

    request.addfinalizer(lambda: METRICS.pop("mte"))
    result = verdet.compare(table, score=["score", "worse"], show=["mte", "ks"], by="site")
    for summary in (*result.systems, *result.systems[0].groups):
        own = summary.metrics["mte"]
        assert own.low < own.value == pytest.approx(1 - summary.metrics["ks"].value) and own.value < own.high
    assert result.differences[0].metrics["mte"].high < 0 and repr(result).count("Least total error") >= 4


@pytest.mark.parametrize("typed", ["kss", "ks@1", "mindcf", "mindcf@2"])
def test_an_unknown_metric_is_refused_before_any_reading(typed):
    with pytest.raises(verdet.InputError, match="show="):
        verdet.evaluate("absent.csv", show=typed)
