import contextlib
import json
from itertools import product
from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from helpers import codes, two_classes, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import verdet
from verdet import InputError, Policy, check, choose_threshold

FIXTURES = Path(__file__).with_name("fixtures")
LIMITS = {"max_far": 0.02, "max_frr": 0.1, "independent": True}


@pytest.fixture
def dev(rng):
    return model.independent(rng, 400, 1500)


@pytest.fixture
def test(rng):
    return model.independent(rng, 500, 2000)


def errors(point):
    return point.fn, point.fp


@pytest.mark.parametrize("subjects", [False, True])
@pytest.mark.parametrize("options", [{}, {"distance": True, "ties": "reject"}])
def test_range_and_pick_match_a_scan_of_every_threshold(rng, subjects, options):
    table = model.table(rng, 60, "sparse", "weak", mu=4.5) if subjects else model.independent(rng, 300, 3000)
    table = table.with_columns((table["score"] * (-1 if options else 1)).round(2))
    choice = choose_threshold(table, max_far=0.03, max_frr=0.15, **options)
    every = verdet.evaluate(table, threshold=choice.curve.points().threshold, **options).points
    first = 1 + max(index for index, point in enumerate(every) if point.far.high > 0.03)
    inside = every[first : min(index for index, point in enumerate(every) if point.frr.high > 0.15)]
    ends = [
        choice.curve.at_threshold(end) for end in sorted((choice.range.low, choice.range.high), reverse=bool(options))
    ]
    assert (choice.status, list(map(errors, ends))) == ("found", [errors(inside[0]), errors(inside[-1])])
    worst = [sorted((point.far.high / 0.03, point.frr.high / 0.15), reverse=True) for point in inside]
    tied = [point for point, value in zip(inside, worst, strict=True) if value == min(worst)]
    assert errors(choice.dev) == errors(tied[(len(tied) - 1) // 2])
    for pick, end in (("lenient", 0), ("strict", -1)):
        assert errors(choose_threshold(table, max_far=0.03, max_frr=0.15, pick=pick, **options).dev) == errors(
            inside[end]
        )


def test_one_limit_takes_the_end_that_is_best_for_the_other(dev):
    allowed = max(k for k in range(50) if stats.beta.ppf(0.95, k + 1, 1500 - k) <= 0.02)
    choice = choose_threshold(dev, max_far=0.02)
    assert errors(choice.dev) == errors(choice.curve.at_far(allowed / 1500))
    assert choose_threshold(dev, max_far=0.02, basis="observed").dev.fp == 30
    assert errors(choose_threshold(dev, max_frr=0.1, basis="observed").dev) == errors(choice.curve.at_frr(0.1))


@pytest.mark.parametrize(("impostors", "status"), [(3688, "found"), (3687, "unproven")])
def test_plan_gives_what_threshold_needs(impostors, status):
    assert choose_threshold(two_classes(np.ones(72), np.zeros(impostors)), max_far=0.001, max_frr=0.05).status == status


def test_unproven_and_infeasible(dev, cli):
    dev.write_csv("dev.csv")
    ran = cli("threshold", "dev.csv", "--max-far", "0.1%", "--max-frr", "50%", "--save", "p.json", "--json")
    assert (ran.status, ran.json["status"], Policy.load("p.json").status) == (4, "unproven", "unproven")
    assert 3688 <= ran.json["advice"]["more_data"][0]["trials"] < 3900
    before = Path("p.json").read_bytes()
    ran = cli("threshold", "dev.csv", "--max-far", "0.1%", "--max-frr", "1%", "--save", "p.json", "--json")
    assert (ran.status, ran.json["threshold"], Path("p.json").read_bytes()) == (3, None, before)
    second = ran.json["advice"]["second_factor"]
    [alone] = verdet.evaluate(dev, threshold=second["threshold"]).points
    assert (alone.far.value * second["max_far"], 1 - alone.tar.value * (1 - second["max_frr"])) == approx((0.001, 0.01))
    assert "independent" in cli("threshold", "dev.csv", "--max-far", "0.1%", "--max-frr", "1%").text


@pytest.mark.parametrize(
    ("false_accepts", "verdict", "status"), [(2, "pass", 0), (10, "inconclusive", 4), (25, "fail", 3)]
)
def test_verdicts(cli, false_accepts, verdict, status):
    pl.DataFrame(two_classes([1.0], np.arange(1000) < false_accepts)).write_csv("test.csv")
    ran = cli("check", "test.csv", "--threshold", 0.5, "--max-far", "1%", "--independent", "--json")
    assert (ran.json["verdict"], ran.status) == (verdict, status)
    assert cli("check", "test.csv", "--threshold", 0.5).status == 2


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


@pytest.mark.parametrize(
    "disguise",
    [
        lambda t: t.reverse().rename({"score": "Score"}),
        lambda t: t.with_columns(pl.col("score").round(6)),
        lambda t: t.with_columns(pl.col("score").round(3)),
        lambda t: t.with_columns(pl.col("score").cast(pl.Float32)),
        lambda t: t.sample(fraction=0.9, seed=1),
        lambda t: t.gather_every(30),
        lambda t: t.with_columns(pl.col("score").round(1)),
        lambda t: t.with_columns(pl.col("score").round_sig_figs(3)),
        lambda t: t.with_columns(score=t["score"].to_numpy().astype(np.float16).astype(float)),
        lambda t: pl.concat([t, t]),
        lambda t: pl.concat([t, t.with_columns(pl.col("score") + 0.123456789).gather_every(3)]),
    ],
)
def test_dev_data_in_disguise_is_refused(dev, disguise):
    with pytest.raises(InputError, match="dev") as refusal:
        choose_threshold(dev, test=disguise(dev), **LIMITS)
    assert refusal.value.code == "same-data"


@pytest.mark.parametrize(
    ("size", "grid"), [(30, 1), (3000, 10), (3000, 255), (3000, 1000), (300_000, 10**5), (300_000, 10**6)]
)
def test_scores_that_collide_by_chance_are_not_refused(rng, size, grid):
    dev, test = (
        model.independent(rng, size // 10, size).with_columns((pl.col("score") * grid).round() / grid) for _ in range(2)
    )
    assert "same-data" not in codes(choose_threshold(dev, test=test, pick="eer"))


def test_shared_subjects_and_trials(rng):
    dev, same_people = model.table(rng, 30), model.table(rng, 40)
    with pytest.raises(InputError, match="30 of the 40 test subjects"):
        choose_threshold(dev, test=same_people, pick="eer", save="p.json")
    assert not Path("p.json").exists()
    assert "shared-subjects" in codes(
        choose_threshold(dev, test=same_people, pick="eer", allow_shared_subjects=True), "warning"
    )
    assert choose_threshold(dev, test=model.table(rng, 30, prefix="t"), pick="eer", save="p.json").not_checked == []
    assert '"s1' not in Path("p.json").read_text()
    customers = [table.select("score", "label", customer="probe_subject") for table in (dev, same_people)]
    assert "shared-subjects" in codes(choose_threshold(customers[0], test=customers[1], pick="eer"), "warning")
    listed = {"reference": list("aac"), "probe": list("bcd"), "label": [1, 0, 1], "score": [3, 1, 2]}
    mirrored = {"reference": list("bxx"), "probe": list("ayz"), "label": [1, 0, 1], "score": [5, 4, 6]}
    with pytest.raises(InputError, match="1 of the 3 test trials"):
        choose_threshold(listed, test=mirrored, pick="eer")
    with pytest.raises(InputError, match="holds no ids"):
        choose_threshold(dev.filter(pl.col("probe_subject") != "s0"), threshold_by="probe_subject", pick="eer")


def day_and_night(rng, genuine=400, impostor=3000):
    day, night = model.independent(rng, genuine, impostor, 5.5), model.independent(rng, genuine, impostor, 4)
    return pl.concat(
        [day.with_columns(light=pl.lit("day")), night.with_columns(pl.col("score") + 1, light=pl.lit("night"))]
    )


def test_scenarios(rng):
    dev, test = day_and_night(rng), day_and_night(rng)
    choice = choose_threshold(
        dev,
        test=test,
        threshold_by="light",
        traffic="day=70%,night=0.3",
        impostor_traffic={"day": 0.1, "night": 0.9},
        **LIMITS,
    )
    day, night = choice.scenarios
    assert (choice.status, choice.verdict, choice.threshold) == ("found", "pass", None)
    assert day.threshold < night.threshold and max(day.dev.far.at_most, night.dev.far.at_most) <= 0.02
    assert choice.test.frr.value == approx(0.7 * day.test.frr.value + 0.3 * night.test.frr.value)
    assert choice.test.far.at_most == approx(0.1 * day.test.far.high + 0.9 * night.test.far.high)
    assert choice.one_threshold.frr.value > choice.dev.frr.value
    assert choice.policy.decide(test).sum() == choice.test.tp + choice.test.fp
    between = (day.threshold + night.threshold) / 2
    assert (choice.policy.decide(between, light="day"), choice.policy.decide({"score": between, "light": "night"})) == (
        True,
        False,
    )
    with pytest.raises(InputError, match="does not know 'dusk'"):
        check(test.with_columns(pl.col("light").replace("day", "dusk")), choice.policy)
    with pytest.raises(InputError, match="no trial of the policy's scenarios 'night'"):
        check(test, choice.policy, where="light=day")


@pytest.mark.parametrize("basis", ["observed", "bounds"])
@pytest.mark.parametrize("seed", range(6))
def test_shared_budget_matches_brute_force(seed, basis):
    rng, shares, limit = np.random.default_rng(seed), [0.5, 0.3, 0.2], 0.3
    parts = [
        model.independent(rng, 8, 30, mu).with_columns(pl.col("score").round(1), s=pl.lit(n))
        for n, mu in zip("abc", (0.5, 1, 2), strict=True)
    ]
    options = []
    for part, share in zip(parts, shares, strict=True):
        points = verdet.Curve.from_labels(part["label"], part["score"]).points()
        cost = (
            points.far
            if basis == "observed"
            else np.nan_to_num(stats.beta.ppf(1 - 0.05 / 3, points.fp + 1, 30 - points.fp), nan=1)
        )
        options.append(list(zip(share * cost, share * points.frr, strict=True)))
    best = min(a[1] + b[1] + c[1] for a, b, c in product(*options) if a[0] + b[0] + c[0] <= limit + 1e-12)
    choice = choose_threshold(
        pl.concat(parts), threshold_by="s", budget="shared", traffic="a=0.5,b=0.3,c=0.2", max_far=limit, basis=basis
    )
    assert (choice.status, choice.dev.frr.value) == ("found", approx(best))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"traffic": "day=0.5,night=0.6"}, "sum to 1.1"),
        ({"traffic": "day=-0.5,night=1.5"}, "from 0 to 1"),
        ({"traffic": "day=0.5,dusk=0.5"}, "'dusk'"),
        ({"where": "score>-0.5", "threshold_by": "label"}, "has no"),
    ],
)
def test_bad_scenarios(rng, options, message):
    with pytest.raises(InputError, match=message):
        choose_threshold(day_and_night(rng, 20, 50), **({"threshold_by": "light"} | options), **LIMITS)


def test_evaluate_weights_by_traffic(rng):
    result = verdet.evaluate(day_and_night(rng), by="light", traffic="day=0.9,night=0.1", far=0.01)
    [point], (day, night) = result.points, (group.points[0] for group in result.groups)
    assert point.far.value == approx(0.9 * day.far.value + 0.1 * night.far.value)
    assert 0.0096 < point.far.value <= 0.01 and point.threshold == day.threshold


def test_attack_limit_and_costs(rng, dev):
    masks = pl.DataFrame({"label": ["mask"] * 300, "score": rng.normal(2, 1, 300)})
    table = pl.concat([dev.with_columns(pl.col("label").cast(pl.String)), masks])
    choice = choose_threshold(table, attack="mask", max_far=0.02, max_attack_rate=0.1)
    assert choice.dev.far.total == 1500 and 0.08 < choice.dev.attacks.high <= 0.1
    assert choice.dev.attacks.errors == (masks["score"] >= choice.threshold).sum()
    assert check(table, attack="mask", threshold=2.5, max_far=0.02, max_attack_rate=0.1).verdict == "fail"
    cheapest = choose_threshold(dev, pick="cost", dcf="0.01,10,1")
    assert cheapest.dev.frr.value + 9.9 * cheapest.dev.far.value == approx(cheapest.curve.min_dcf(0.01, 10, 1))


def test_split_scores(rng, cli):
    table = model.table(rng, 40).with_columns(site=pl.col("probe_subject").str.slice(1).cast(int) < 10)
    table.write_csv("scores.csv")
    made = cli("split", "scores.csv", "--out", "sets", "--stratify", "site", "--json").json
    dev, test = (pl.read_csv(f"sets/{name}.csv") for name in ("dev", "test"))
    people = [{*part["reference_subject"], *part["probe_subject"]} for part in (dev, test)]
    assert not people[0] & people[1] and list(map(len, people)) == [20, 20]
    assert len(dev) + len(test) + made["left_out"] == len(table)
    assert dev.filter("site")["probe_subject"].n_unique() == 5
    assert "--overwrite" in cli("split", "scores.csv", "--out", "sets", "--seed", 1).error
    assert pl.read_csv("sets/dev.csv").equals(dev)
    assert (
        verdet.split(table.reverse(), stratify="site")
        .frames["dev"]
        .reverse()["probe_subject"]
        .equals(dev["probe_subject"])
    )
    with pytest.raises(InputError, match="real subject ids"):
        verdet.split(table["label", "score"])


def test_split_keeps_cells_as_text():
    samples = {"sample": ["=1+1", "-a", "007", "@x"], "subject": ["-1", "2", "3", "4"]}
    verdet.split(samples, out="sets", shares="0.5,0.5")
    written = Path("sets/dev.csv").read_text() + Path("sets/test.csv").read_text()
    assert "'=1+1,-1" in written and "\n007," in written
    again = verdet.split("sets/dev.csv", shares="a=0.5,b=0.5").frames
    assert {*again["a"]["sample"], *again["b"]["sample"]} <= set(samples["sample"])
    with pytest.raises(InputError, match="letters and digits"):
        verdet.split(samples, out="sets", shares="../x=0.5,b=0.5")


def test_pairs(rng):
    subject = np.repeat(np.arange(30), rng.integers(1, 9, 30))
    samples = pl.DataFrame(
        {
            "sample": np.arange(len(subject)),
            "subject": subject,
            "sex": subject % 2,
            "day": rng.integers(0, 2, len(subject)),
        }
    )
    facts = {str(row[0]): row for row in samples.rows()}
    listed = [(a, b) for a, b in product(samples.rows(), repeat=2) if a[0] < b[0]]
    everything = verdet.pairs(samples, match="sex", differ="day")
    expected = {(a[0], b[0]) for a, b in listed if (a[3] != b[3] if a[1] == b[1] else a[2] == b[2])}
    assert sorted(tuple(sorted((int(a), int(b)))) for a, b in everything.frame["reference", "probe"].rows()) == sorted(
        expected
    )
    some = verdet.pairs(samples, impostors=100, max_per_subject=8, seed=3).frame
    assert some.equals(verdet.pairs(samples.reverse(), impostors=100, max_per_subject=8, seed=3).frame)
    assert all((facts[a][1] == facts[b][1]) == label for a, b, label in some["reference", "probe", "label"].rows())
    impostors, genuine = some.filter(label=0), some.filter(label=1)
    assert len(impostors) == 100 and genuine["probe_subject"].value_counts()["count"].max() == 8
    assert pl.concat([impostors["reference_subject"], impostors["probe_subject"]]).value_counts()["count"].max() <= 8
    huge = verdet.pairs({"sample": np.arange(300_000), "subject": np.arange(300_000) // 3}, impostors=10, genuine=10)
    assert (huge.impostor, huge.possible.impostor) == (10, 300_000 * 299_997 // 2)


def test_independent_data_is_not_taken_for_a_leak(rng, dev):
    tiny = [table.with_columns(pl.col("score") * 1e-8) for table in (dev, model.independent(rng, 400, 1500))]
    assert choose_threshold(tiny[0], test=tiny[1], **LIMITS).verdict == "pass"
    local = [
        model.table(rng, 20, prefix=name).with_columns(
            reference=pl.int_range(pl.len()) % 3, probe=pl.int_range(pl.len()) % 7
        )
        for name in "st"
    ]
    assert choose_threshold(local[0], test=local[1], pick="eer").not_checked == []


def test_what_fitted_the_steps_is_no_test_data(rng):
    first, second = day_and_night(rng), day_and_night(rng)
    lender = choose_threshold(first, normalize_by="light", **LIMITS).policy
    with pytest.raises(InputError, match="fitted on"):
        choose_threshold(second, policy=lender, test=first, **LIMITS)
    assert (
        lender.decide([9.0, 0.0], scenario="day").tolist()
        == lender.decide({"score": [9.0, 0.0]}, light="day").tolist()
        == [True, False]
    )
    with pytest.raises(InputError, match="contradicts"):
        check(second, lender, confidence=0.6)


def test_one_threshold_weighted_by_traffic(rng):
    dev, test = day_and_night(rng), day_and_night(rng)
    choice = choose_threshold(dev, test=test, by="light", traffic="day=0.1,night=0.9", max_far=0.02, save="p.json")
    assert 0.019 < choice.dev.far.at_most <= 0.02 and choice.policy.decide(choice.threshold)
    assert check(test, "p.json").test == choice.test
    with pytest.raises(InputError, match="damaged"):
        Policy.load(write("p.json", Path("p.json").read_text().replace('"night": 0.9', '"night": 0.1')))
    hopeless = choose_threshold(
        dev, threshold_by="light", traffic="day=0.1,night=0.9", max_far=0.001, max_frr=0.001
    ).advice
    assert hopeless.frr_at_far_limit.fp == 6 and hopeless.second_factor.max_far < 1
