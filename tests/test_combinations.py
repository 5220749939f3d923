"""Options drawn together, held to one oracle from the search through the saved policy to each verdict."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import oracle
import polars as pl
import pytest
from pytest import approx

import verdet

TRAFFIC = {"day": 0.8, "night": 0.2}
SCENARIOS = [
    {},
    {"threshold_by": "light"},
    {"threshold_by": "light", "traffic": TRAFFIC},
    {"threshold_by": "light", "budget": "shared"},
    {"threshold_by": "light", "budget": "shared", "traffic": TRAFFIC, "impostor_traffic": {"day": 0.3, "night": 0.7}},
    {"by": "light", "traffic": TRAFFIC},
]
SEEDS = range(60)


def draw_options(rng):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    attempts = {"attempt": "try", "frame": "step", "min_matches": 2, "window": 3, "gaps": one_of("skip", "break")}
    return (
        {"score": "likeness", "label": "truth", "max_far": 0.1, **one_of({}, {"max_frr": 0.45})}
        | one_of({"positive": "1"}, {"positive": "0"})
        | one_of({}, {"distance": True})
        | one_of({}, {"ties": "reject"})
        | one_of({}, {"missing": one_of("reject", "drop"), "missing_value": -77})
        | one_of({"independent": True}, {"independent": True}, {"subject": "owner"}, {})
        | one_of({}, {}, {"weight": "w"})
        | one_of({}, {}, {"count": "n"})
        | one_of({}, {"quality": "q", "min_quality": 0.05})
        | one_of(
            {},
            {},
            {"normalize_by": "light"},
            {"calibrate": True},
            attempts,
            {"attempt": "try", "pool": one_of("mean", "median", "max")},
        )
        | one_of({}, {"attack_type": "disguise", "max_attack_rate": 0.3})
        | one_of(*SCENARIOS)
    )


def draw_table(rng, options, name, drift):
    """``drift`` raises the night's impostors, and its masks more."""
    size = 1500
    kind = rng.choice(["genuine", "impostor", "mask", "print"], size, p=[0.3, 0.4, 0.15, 0.15])
    kind = kind if "attack_type" in options else np.where(kind == "genuine", kind, "impostor")
    night = rng.random(size) < 0.4
    centre = np.select([kind == "genuine", kind == "mask", kind == "print"], [4.0, 1.5, 0.8], 0) + 0.5 * night
    centre += night * drift * np.select([kind == "mask", kind == "impostor"], [2, 0.5], 0)
    table = pl.DataFrame(
        {
            "truth": ((kind == "genuine") == (options["positive"] == "1")).astype(int),
            "disguise": [value if value in ("mask", "print") else None for value in kind.tolist()],
            "light": np.where(night, "night", "day"),
            "owner": [f"{name}{number}" for number in rng.integers(0, 600, size)],
            "w": rng.choice([1.0, 1.5, 3.0], size),
            "n": rng.integers(1, 3, size),
            "try": np.arange(size),
            "centre": centre,
        }
    )
    if "attempt" in options:
        table = pl.concat([table.with_columns(step=pl.lit(step)) for step in (2, 0, 3, 1)])
    scores = (table["centre"].to_numpy() + rng.standard_normal(len(table))).round(2)
    scores = -scores if options.get("distance") else scores
    marked = rng.random(len(table)) < 0.03 * ("missing" in options)
    return table.drop("centre").with_columns(likeness=np.where(marked, -77, scores), q=rng.random(len(table)))


def by_key(requirements):
    return {
        (one.rate, *((one.of, one.scenario) if one.rate == "attack" else (None, one.of))): one for one in requirements
    }


def run_case(seed):
    rng = np.random.default_rng([14, seed])
    options = draw_options(rng)
    dev, test = draw_table(rng, options, "d", 0), draw_table(rng, options, "t", rng.choice([-1, -1, 0, 1]))
    dev.write_csv("dev.csv")
    test.with_columns(twin=pl.col("likeness")).write_csv("test.csv")
    verdet.choose_threshold("dev.csv", save="policy.json", **options)
    policy = json.loads(Path("policy.json").read_text())

    if not {"normalize_by", "calibrate"} & options.keys():  # Those are cross-fitted on dev, so its figures differ.
        for (rate, *_), (value, *_) in oracle.held_rates(policy, dev.rows(named=True)).items():
            assert value <= policy["limits"][rate] + 1e-12

    rows, loaded = test.rows(named=True), verdet.Policy.load("policy.json")
    expected = [accepted for _, accepted in oracle.decisions(policy, rows)]
    assert loaded.decide("test.csv").tolist() == loaded.decide(test).tolist() == expected
    if "attempt" not in options:
        assert [loaded.decide(row) for row in rows[:100]] == expected[:100]

    held = oracle.held_rates(policy, rows)
    together = verdet.choose_threshold("dev.csv", test="test.csv", **options)
    checked = verdet.check("test.csv", "policy.json", dev="dev.csv")
    compared = verdet.compare("test.csv", score=["likeness", "twin"], policy="policy.json", replicates=20)
    for judged in (together, checked, *compared.shipped):
        requirements = by_key(judged.requirements)
        assert requirements.keys() == held.keys()
        for key, (value, errors, *_) in held.items():
            assert (requirements[key].measured.value, requirements[key].measured.errors) == (approx(value), errors)
        assert (judged.verdict, judged.reason) == (checked.verdict, checked.reason)
    assert together.exit_status == checked.exit_status == compared.exit_status
    assert verdet.evaluate("test.csv", policy="policy.json").points[-1].far == checked.test.far

    broken = any(value > policy["limits"][rate] for (rate, *_), (value, *_) in held.items())
    assert checked.verdict != ("pass" if broken else "fail")
    if not {"weight", "subject"} & options.keys():
        verdict = oracle.exact_verdict(policy, held)
        assert checked.verdict == (verdict if verdict != "pass" or "independent" in options else "inconclusive")
    assert checked.verdict != "pass" or {"independent", "subject"} & options.keys()
    return checked.verdict


@pytest.mark.parametrize("seeds", np.array_split(SEEDS, 3), ids=lambda seeds: f"from-{seeds[0]}")
def test_options_together_match_the_oracle(seeds):
    verdicts = Counter(run_case(int(seed)) for seed in seeds)
    assert verdicts.keys() == {"pass", "fail", "inconclusive"}
