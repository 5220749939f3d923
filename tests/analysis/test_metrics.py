"""A metric is one class, and reaches sets, groups, systems and differences."""

from functools import partial

import model
import numpy as np
import polars as pl
import pytest
from helpers import two_classes
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score, roc_curve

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


def plain_figures(labels, scores):
    fpr, tpr, _ = roc_curve(labels, scores, drop_intermediate=False)
    precision, recall, _ = precision_recall_curve(labels, scores)
    return {
        "auc": roc_auc_score(labels, scores),
        "pauc@0.1": roc_auc_score(labels, scores, max_fpr=0.1),
        "ap": average_precision_score(labels, scores),
        "f1": np.nanmax(2 * precision * recall / np.maximum(precision + recall, 1e-300)),
        "ks": np.abs(tpr - fpr).max(),
        "tar@1%": tpr[fpr <= 0.01].max(),
        "tpr@0.05": tpr[fpr <= 0.05].max(),
        "frr@1e-2": 1 - tpr[fpr <= 0.01].max(),
        "fpr@0.95": fpr[tpr >= 0.95].min(),
    }


@pytest.mark.parametrize(("sign", "places"), [(1, 6), (-1, 6), (1, 1)])
def test_every_metric_of_groups_their_mean_and_the_functions(table, sign, places):
    table = table.with_columns(pl.col("score").round(places))
    labels, scores = table["label"].to_numpy(), table["score"].to_numpy()
    whole = plain_figures(labels, scores)
    result = verdet.evaluate(table.with_columns(pl.col("score") * sign), show=list(whole), by="site", distance=sign < 0)
    own = [plain_figures(labels[rows], scores[rows]) for rows in (~table["site"].to_numpy(), table["site"].to_numpy())]
    assert whole == values(result.metrics) and own == [values(group.metrics) for group in result.groups]
    assert {name: (own[0][name] + own[1][name]) / 2 for name in whole} == values(result.means["site"])
    assert all(one.low <= one.value <= one.high > one.low for one in result.metrics.values())
    functions = verdet.metrics
    calls = [functions.auc, functions.pauc, functions.ap, functions.f1, functions.ks]
    calls += [partial(functions.tar_at_far, far=0.01), partial(functions.tpr_at_fpr, fpr=0.05)]
    calls += [partial(functions.frr_at_far, far=0.01), functions.fpr_at_tpr]
    assert [call(labels, sign * scores, distance=sign < 0) for call in calls] == pytest.approx(list(whole.values()))


@pytest.mark.parametrize("places", [1, 2, 9])
def test_the_nearest_point_is_that_of_the_usual_script(rng, places):
    table = model.independent(rng, 300, 3000, 2).with_columns(pl.col("score").round(places))
    fpr, tpr, _ = roc_curve(table["label"], table["score"])
    targets = [0.0005, 0.00137, 0.01, 0.0333, 0.1, 0.5]
    result = verdet.evaluate(table, show=[f"tar@{far}" for far in targets], point_method="nearest")
    expected = [tpr[np.abs(fpr - far) == np.abs(fpr - far).min()].max() for far in targets]
    assert [one.value for one in result.metrics.values()] == pytest.approx(expected) and "(nearest)" in repr(result)


def test_what_the_data_cannot_give_is_a_gap_with_its_reason(dev):
    reasons = {"tar@1e-4": "less than one error", "accuracy": "folds", "bpcer@0.1": "no attacks", "tdcf19": "speaker"}
    result = verdet.evaluate(dev, show=list(reasons))
    for name, reason in reasons.items():
        assert result.metrics[name].value is None and reason in result.metrics[name].reason
    assert repr(result).count("n/a(") == 4


def test_accuracy_is_cross_validated_in_each_group_alone(rng):
    table = model.independent(rng, 600, 600, 2).with_columns(fold=rng.integers(5, size=1200), race=np.arange(1200) % 2)
    table = table.with_columns(pl.col("score") + 3 * pl.col("race"))
    result = verdet.evaluate(table, by="race", folds="fold", show="accuracy")
    for group in result.groups:
        own = table.filter(race=int(group.value))
        alone = verdet.evaluate(own, folds="fold").folds.accuracy.mean
        assert (
            alone == group.metrics["accuracy"].value == verdet.metrics.accuracy(own["label"], own["score"], own["fold"])
        )
        assert alone > result.metrics["accuracy"].value + 0.1


def test_disparities_at_the_overall_threshold():
    errors = {"a": 10, "b": 20, "c": 60}
    impostor = np.concatenate([np.arange(1000) < n for n in errors.values()])
    table = two_classes(np.ones(30), impostor, site=[*"abc" * 10, *np.repeat([*errors], 1000)])
    [far, frr] = verdet.evaluate(table, by="site", threshold=0.5).disparities
    assert (far.rate, far.ratio.value, far.gini.value) == ("far", pytest.approx(6), pytest.approx(200 / (12 * 30)))
    assert 1 < far.ratio.low < 6 < far.ratio.high and 0 < far.gini.low < far.gini.value < far.gini.high
    assert frr.ratio.value is frr.gini.value is None


@pytest.mark.parametrize("options", [{"priors": "0.9,0.05,0.05"}, {"point_method": "nearest"}])
def test_an_option_of_a_metric_that_is_not_shown_is_refused(dev, options):
    with pytest.raises(verdet.InputError, match="acts only on"):
        verdet.evaluate(dev, show="ks", **options)


@pytest.mark.parametrize("options", [{}, {"block_size": 64}])
def test_pairs_across_two_groups_are_no_group_of_the_mean(people, options):
    vectors, samples = people
    samples = samples.with_columns(race=pl.col("subject") % 2)
    result = verdet.evaluate(embeddings=vectors, samples=samples, by="race", show="eer", **options)
    own = [group.eer.value for group in result.groups if group.value in "01"]
    assert len(result.groups) == 3 and result.means["race"]["eer"].value == pytest.approx(np.mean(own))


def test_one_accuracy_under_traffic(table):
    result = verdet.evaluate(table, by="site", traffic={"true": 0.99, "false": 0.01}, folds="w", show="accuracy")
    assert result.metrics["accuracy"].value == result.folds.accuracy.mean
