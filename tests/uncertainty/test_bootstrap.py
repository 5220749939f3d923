import model
import numpy as np
import pytest
from helpers import codes, two_classes
from pytest import approx
from scipy import stats

import verdet


@pytest.mark.parametrize("subjects", [False, True])
def test_bootstrap_matches_plain_resampling(rng, subjects):
    table = model.table(rng, 80, "sparse", mu=2)
    score, genuine = table["score"].to_numpy(), table["label"].to_numpy() == 1
    first, second = (table[side].str.slice(1).cast(int).to_numpy() for side in ("reference_subject", "probe_subject"))
    slow = []
    for _ in range(1500):
        drawn = rng.multinomial(80, np.full(80, 1 / 80))
        weights = np.where(genuine, drawn[first], drawn[first] * drawn[second])
        for rows in () if subjects else (genuine, ~genuine):
            weights[rows] = rng.multinomial(rows.sum(), np.full(rows.sum(), 1 / rows.sum()))
        curve = verdet.Curve.from_labels(genuine, score, weights=weights)
        slow.append((curve.eer(), curve.auc(), curve.at_far(0.05).frr))
    result = verdet.evaluate(
        table if subjects else table["label", "score"], interval="bootstrap", far=0.05, replicates=4000
    )
    for estimate, (low, high) in zip(
        (result.eer, result.auc, result.points[0].frr), np.quantile(slow, [0.025, 0.975], 0).T, strict=True
    ):
        assert estimate.method == "bootstrap"
        assert (estimate.low, estimate.high) == approx((low, high), abs=0.08 * (high - low))


@pytest.mark.parametrize("subjects", [False, True])
def test_a_named_bootstrap_is_given_from_few_errors(rng, subjects):
    def bound(errors, interval="bootstrap"):
        columns = {"subject": np.arange(2500) % 500} if subjects else {}
        table = two_classes([], np.arange(2500) < errors, **columns)
        return verdet.check(table, threshold=0.5, max_far=0.01, interval=interval, confidence=0.8, replicates=5000)

    result = bound(15)
    assert (result.test.far.method, result.test.far.at_most) == ("bootstrap", stats.binom.ppf(0.8, 2500, 0.006) / 2500)
    assert "few-errors" in codes(result, "warning") and "--interval bootstrap" in " ".join(repr(result).split())
    assert result.verdict == ("pass" if subjects else "inconclusive")
    for interval in ("bootstrap", "wilson"):
        none = bound(0, interval).test.far.at_most
        assert all(bound(errors, interval).test.far.at_most >= none for errors in (1, 2, 3))
        assert not subjects or none >= 1 - 0.2 ** (1 / 500) - 1e-12


def test_a_bootstrap_of_no_errors_is_the_default_bound():
    table = two_classes(np.ones(400), [], subject=np.arange(400) % 200)
    default, named = (verdet.check(table, threshold=0.5, max_frr=0.016, interval=i) for i in ("auto", "bootstrap"))
    assert (named.test.frr, named.verdict) == (default.test.frr, "inconclusive")
