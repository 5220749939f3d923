import contextlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import codes, two_classes, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import verdet
from verdet import InputError, Policy, check, choose_threshold

FIXTURES = Path(__file__).parents[1] / "fixtures"


LIMITS = {"max_far": 0.02, "max_frr": 0.1, "independent": True}


def test_a_saved_policy_gives_the_evaluated_counts(dev, test):
    choice = choose_threshold(dev, test=test, save="policy.json", note={"model": "v1"}, **LIMITS)
    policy = Policy.load("policy.json")
    assert policy == choice.policy
    checked = check(test, "policy.json", note="model=v2")
    assert (checked.test, checked.dev, checked.verdict) == (choice.test, choice.dev, "pass")
    assert "changed-system" in codes(checked, "warning") and "shared-trials" in checked.not_checked
    scores = test["score"].to_numpy()
    for decisions in (
        policy.decide(scores),
        policy.decide(test),
        policy.decide(verdet.Trials(test)),
        np.array(list(map(policy.decide, scores.tolist()))),
    ):
        assert (decisions[:500].sum(), decisions[500:].sum()) == (choice.test.tp, choice.test.fp)
    assert policy.decide(float("nan")) is policy.decide(None) is False


def test_format_version_1_still_opens():
    plain, full = (Policy.load(FIXTURES / f"policy-v1-{name}.json") for name in ("plain", "steps"))
    assert (plain.threshold, plain.limits, plain.decide([0.49, 0.5]).tolist()) == (
        0.5,
        {"far": 0.01, "frr": 0.05},
        [False, True],
    )
    with pytest.raises(InputError, match="is the dev data"):
        check(two_classes([0.9] * 100, [0.1] * 400), plain)
    stream = full.stream()
    assert [stream.push([face, 0.2], device="a", light="day", quality=1) for face in (9, 0, 9)] == [False, False, True]
    for name, policy in (("plain", plain), ("steps", full)):
        policy.save("again.json")
        assert json.loads(Path("again.json").read_text()) == json.loads(
            (FIXTURES / f"policy-v1-{name}.json").read_text()
        )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 3', "Upgrade verdet"),
        ('"format_version": 1', '"format_version": 2', "damaged"),
        ('"rule": ">="', '"rule": "<="', "damaged"),
        ('"threshold": 0.5', '"threshold": null', "damaged"),
        ('"threshold": 0.5', '"threshold": NaN', "damaged"),
        ('"ties"', '"unknown_step": 1, "ties"', "damaged"),
        ("}", "", "damaged"),
    ],
)
def test_damaged_policies(old, new, message):
    with pytest.raises(InputError, match=message):
        Policy.load(write("p.json", (FIXTURES / "policy-v1-plain.json").read_text().replace(old, new, 1)))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10**4), st.sampled_from([None, 0, -1, 1e308, "x", [], {}, [1, 2, 3], True]))
def test_fuzzed_policies_work_or_give_our_own_error(place, value):
    def slots(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield node, key
            yield from slots(node[key])

    document = json.loads((FIXTURES / "policy-v1-steps.json").read_text())
    every = list(slots(document))
    node, key = every[place % len(every)]
    node[key] = value
    with contextlib.suppress(InputError):
        assert Policy.load(write("p.json", json.dumps(document))).stream().push(
            [1, 1], device="a", light="day", quality=1
        ) in (True, False)


@pytest.mark.parametrize(
    "option", [{"distance": True}, {"ties": "reject"}, {"max_far": 0.5}, {"threshold": 0}, {"normalize_by": "label"}]
)
def test_an_option_that_contradicts_the_policy(dev, test, option):
    with pytest.raises(InputError, match="contradicts the policy"):
        check(test, choose_threshold(dev, **LIMITS).policy, **option)


def test_a_policy_replays_how_labels_were_read(dev, test):
    def swapped(table):
        return table.select(sim=pl.col("score"), other=pl.col("score") * 0, label=1 - pl.col("label"))

    policy = choose_threshold(swapped(dev), score="sim", positive=0, **LIMITS).policy
    assert check(swapped(test), policy).verdict == "pass"
