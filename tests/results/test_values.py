"""Results are plain values, whatever made them."""

import copy
import json
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from helpers import figures, write
from matplotlib.figure import Figure

import verdet
from verdet import InputError
from verdet.cli import made_up

LIMITS = {"max_far": 0.1, "max_frr": 0.3}


def people(seed=0, prefix="s"):
    table = model.table(np.random.default_rng(seed), 25, prefix=prefix)
    noise = np.random.default_rng(seed + 1).normal(0, 1, len(table))
    return table.with_columns(other=pl.col("score") + noise, site=pl.col("probe_subject").str.tail(1) < "5")


def vectors():
    rng, subject = np.random.default_rng(1), np.arange(120) // 4
    return {
        "embeddings": rng.normal(size=(30, 8))[subject] + rng.normal(0, 0.6, (120, 8)),
        "samples": {"subject": subject},
    }


STUDIES = {
    "evaluate": lambda: verdet.evaluate(people(), by="site", show="ks", dcf=0.1, folds="site", terms="detection"),
    "distances": lambda: verdet.evaluate({"score": [1, 2, 2, 4], "label": [1, 1, 0, 0]}, distance=True, ties="reject"),
    "attempts": lambda: verdet.evaluate(
        made_up.video_door(0).head(20_000), attempt="attempt", frame="time", min_matches=2
    ),
    "one class": lambda: verdet.evaluate({"score": [1, 2], "label": [1, 1]}, threshold=1.5),
    "in blocks": lambda: verdet.evaluate(**vectors(), block_size=100),
    "threshold": lambda: verdet.choose_threshold(
        people(), test=people(5, "t"), threshold_by="site", calibrate=True, **LIMITS
    ),
    "infeasible": lambda: verdet.choose_threshold(people(), max_far=1e-9, max_frr=1e-9),
    "check": lambda: verdet.check(people(), threshold=2, lang="zh", **LIMITS),
    "diagnose": lambda: verdet.diagnose(people().with_columns(-pl.col("score")).drop("other")),
    "compare": lambda: verdet.compare(people(), score=["score", "other"], threshold=2, show="ap", **LIMITS),
    "identify": lambda: verdet.identify(
        **vectors() | {"samples": {"subject": np.arange(120) // 4, "site": np.arange(120) % 2}}, by="site"
    ),
    "counts": lambda: verdet.counts(tp=9, fn=1, fp=0, tn=50, **LIMITS),
    "plan": lambda: verdet.plan(**LIMITS),
    "split": lambda: verdet.split(people()),
    "pairs": lambda: verdet.pairs({"sample": list("abcd"), "subject": list("xxyy")}),
}


def reopened(result):
    return verdet.load_result(write("result.json", result.to_json()))


@pytest.mark.parametrize("study", STUDIES)
def test_a_result_is_the_same_after_a_copy_a_pickle_or_its_json(study):
    result = STUDIES[study]()
    assert isinstance(result, getattr(verdet, type(result).__name__)) and isinstance(result, verdet.Result)
    for twin in (copy.copy(result), copy.deepcopy(result), pickle.loads(pickle.dumps(result)), reopened(result)):
        assert type(twin) is type(result) and twin == result and not twin != result  # noqa: SIM202
        assert (repr(twin), twin.exit_status) == (repr(result), result.exit_status)
        assert twin._repr_html_() == result._repr_html_()
    verdet.save_report(twin, "report.html")
    verdet.save_report(result, "live.html")
    assert Path("report.html").read_text("utf-8").count("<svg") == Path("live.html").read_text("utf-8").count("<svg")


def test_a_choice_keeps_its_policy_and_its_curve_in_another_process():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        choice = pool.submit(verdet.choose_threshold, people(), calibrate=True, **LIMITS).result()
        with pytest.raises(InputError, match="max_far= must be a rate"):
            pool.submit(verdet.plan, max_far=7).result()
    here = verdet.choose_threshold(people(), calibrate=True, **LIMITS)
    for twin in (choice, reopened(choice)):
        assert np.array_equal(twin.policy.decide(people()), here.policy.decide(people()))
        assert figures(verdet.check(people(5, "t"), twin)) == figures(verdet.check(people(5, "t"), here.policy))
    assert choice.curve.at_far(0.01) == here.curve.at_far(0.01) and choice.bands().equals(here.bands())


def test_frames_are_pickled():
    split, pairs = (pickle.loads(pickle.dumps(STUDIES[name]())) for name in ("split", "pairs"))
    assert [len(frame) for frame in split.frames.values()] == [part.rows for part in split.sets]
    assert len(pairs.frame) == 6


@pytest.mark.parametrize("options", [{}, {"distance": True}, {"ties": "reject"}, {"distance": True, "ties": "reject"}])
def test_the_stored_points_are_exact(options):
    table = people().with_columns(pl.col("score").round(2))
    result = reopened(verdet.evaluate(table, threshold=1.234, **options))
    [curve], (labels, scores) = result.curves, table.select("label", "score").to_numpy().T
    accepts = {">=": np.greater_equal, ">": np.greater, "<=": np.less_equal, "<": np.less}[curve.rule]
    accepted = accepts(scores, np.array(curve.threshold)[:, None])
    assert (
        curve.fp == (accepted & (labels == 0)).sum(1).tolist()
        and curve.fn == (~accepted & (labels == 1)).sum(1).tolist()
    )
    assert 50 < len(curve.fp) < 300 and curve.threshold[curve.marked] == 1.234
    assert [curve.place_of(threshold) for threshold in curve.threshold] == list(range(len(curve.fp)))
    ax = verdet.plot.confusion(result, threshold=1.234, ax=Figure().add_subplot())
    assert ax.texts[0].get_text() == f"TP {result.points[0].tp}"
    with pytest.raises(InputError, match="not its trials"):
        _ = result.curve


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document.pop("eer"), "damaged.*eer"),
        (lambda document: document["curves"][0]["fp"].pop(), "damaged.*curves"),
        (lambda document: document["run"].pop("study"), "another version"),
        (lambda document: document.update(schema_version=2), "another version"),
        (lambda document: document.update(bulk={"estimators": ["x"]}), "damaged"),
        (lambda document: document["run"].update(lang="../x"), "damaged"),
        (lambda document: document.clear(), "not a result"),
    ],
)
def test_json_that_cannot_be_opened(change, message):
    change(document := verdet.evaluate(people()).to_dict())
    with pytest.raises(InputError, match=message):
        verdet.load_result(write("result.json", json.dumps(document)))


def test_json_as_a_shell_saves_it():
    result = verdet.counts(fp=0, tn=50, lang="zh")
    for encoding in ("utf-16", "utf-8-sig", "gbk"):
        assert verdet.load_result(write("result.json", result.to_json().encode(encoding))) == result


def test_a_curve_or_a_result_stands_for_its_trials():
    table = people().select("label", "score", "other")
    curves = {name: verdet.Curve.from_labels(table["label"], table[name]) for name in ("score", "other")}
    plain = table.drop("other")
    for study, options in (
        (verdet.evaluate, {}),
        (verdet.check, {"threshold": 2, **LIMITS}),
        (verdet.choose_threshold, LIMITS),
    ):
        assert figures(study(curves["score"], **options)) == figures(study(plain, **options))
    assert [system.auc.value for system in verdet.compare(curves).systems] == [curve.auc() for curve in curves.values()]
    verdet.save_report(curves["score"], "report.html")

    first = verdet.evaluate(people().drop("other"))
    again, direct = (verdet.evaluate(source, far=0.05, show="ap") for source in (first, people().drop("other")))
    assert (again.points, again.metrics, again.trials) == (direct.points, direct.metrics, direct.trials)
    assert verdet.compare(first, again).differences[0].auc.value == 0
    with pytest.raises(InputError, match="Give it the trials"):
        verdet.check(first, threshold=2, **LIMITS)


@pytest.mark.parametrize("study", [verdet.evaluate, verdet.compare])
def test_the_wording_decides_nothing(study):
    def numbers(**wording):
        result = study(people(), score=["score", "other"] if study is verdet.compare else "score", by="site", **wording)
        return figures(result) | {"findings": [finding.code for finding in result.findings]}

    assert numbers() == numbers(terms="detection") == numbers(lang="zh")
