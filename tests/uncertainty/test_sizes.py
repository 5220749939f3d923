import model
import numpy as np
import pytest
import verdicts_study
from helpers import two_classes
from scipy import stats

import verdet


def test_plan():
    plans = [verdet.plan(max_far=limit) for limit in ("1%", "0.1%", "0.01%")]
    assert [(plan.impostor_trials, plan.subjects, plan.genuine_trials) for plan in plans] == [
        (299, 28, None),
        (2995, 87, None),
        (29956, 273, None),
    ]
    assert verdet.plan(max_far=0.001, max_frr=0.05).impostor_trials == 3688
    [need] = verdet.plan(max_frr=0.05, expected_frr=0.02, power=0.9).needs
    assert stats.binom.cdf(need.errors_allowed, need.trials, 0.02) >= 0.9
    assert (
        stats.binom.cdf(need.errors_allowed, need.trials, 0.05)
        <= 0.05
        < stats.binom.cdf(need.errors_allowed, need.trials - 1, 0.05)
    )
    with pytest.raises(verdet.InputError, match="No amount of data"):
        verdet.plan(max_far=0.01, expected_far=0.02)


def test_advice_for_more_data_is_in_subjects_and_proves_the_limit(rng):
    def people(count):
        table = two_classes(np.ones(count * 10), [], subject=np.arange(count * 10) % count)
        return verdet.check(table, threshold=0.5, max_frr=0.01)

    [need] = people(60).more_data
    assert need.subjects == 380 and "about 380 subjects" in " ".join(repr(people(60)).split())
    assert (people(need.subjects).verdict, people(360).verdict) == ("pass", "inconclusive")

    def all_pairs(count):
        return verdet.check(model.table(rng, count, mu=20), threshold=10, max_far=0.001)

    [need] = all_pairs(20).more_data
    assert 87 <= need.subjects <= 92 and all_pairs(need.subjects).verdict == "pass"


def test_advice_for_more_data_covers_attacks():
    def masks(count):
        return {"label": ["1"] * 500 + ["0"] * 500 + ["mask"] * count, "score": [1] * 500 + [0] * (500 + count)}

    options = {"attack": "mask", "max_attack_rate": 0.02, "independent": True}
    for [need] in (
        verdet.check(masks(50), threshold=0.5, **options).more_data,
        verdet.choose_threshold(masks(50), **options).advice.more_data,
    ):
        assert (need.rate, need.trials) == ("attack", 150)
    assert verdet.check(masks(150), threshold=0.5, **options).verdict == "pass"
    assert verdet.choose_threshold(masks(500), **options).advice.test_trials["attack"] >= 150


@pytest.mark.parametrize("job", [("far", 0.01, 0.003, 0), ("frr", 0.05, 0.02, 0)])
def test_the_subjects_that_plan_asks_for_mostly_pass(job):
    assert 0.72 <= verdicts_study.power(job, runs=150) < 0.98


@pytest.mark.parametrize("who", ["subjects", "`--weight`"])
def test_a_saved_policy_passes_a_good_system_and_hardly_one_just_over_a_limit(who):
    just_over, good = verdicts_study.pass_share((who, *verdicts_study.COMBINATIONS["`--budget shared`"][2]), runs=30)
    assert just_over <= 0.1 and good == 1


@pytest.mark.parametrize("design", ["balanced", "sparse"])
def test_the_advised_test_mostly_passes(rng, design):
    choice = verdet.choose_threshold(model.table(rng, 100, design, "weak", 5.5), max_far=0.01, max_frr=0.2)
    subjects = choice.advice.test_subjects
    tests = (model.table(rng, subjects, design, "weak", 5.5, prefix="t") for _ in range(10))
    assert subjects <= 100 and sum(verdet.check(test, choice.policy).verdict == "pass" for test in tests) >= 7
