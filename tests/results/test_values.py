"""Results are plain values, whatever made them."""

import copy
import io
import json
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from helpers import codes, figures, write
from matplotlib.figure import Figure

import verdet
from verdet import InputError
from verdet.cli import made_up
from verdet.present.series import series_of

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


def test_a_curve_gets_nothing_that_needs_what_it_has_lost():
    table = people().select("label", "score", "other")
    one, other = (verdet.Curve.from_labels(table["label"], table[name]) for name in ("score", "other"))
    tied = verdet.Curve.from_labels([1] * 20 + [0] * 200, [1] * 20 + [0] * 200, weights=[1] * 219 + [600])
    calibrated = verdet.choose_threshold(people(1, "t").drop("other"), calibrate=True, **LIMITS)
    for study, message in (
        (lambda: verdet.compare(one, other, key_by_row=True), "no rows to join"),
        (lambda: verdet.evaluate(one, folds=3), "sorted its scores"),
        (lambda: verdet.check(tied, threshold=0.5, max_far=0.05, independent=True), "each trial's own"),
        (lambda: verdet.check(one, calibrated, independent=True), "before or after"),
    ):
        with pytest.raises(InputError, match=message):
            study()


@pytest.mark.parametrize("who", [{}, {"independent": True}])
def test_a_curve_passes_only_on_the_users_word_whatever_the_policy_knew(who):
    dev = people(1, "t").select("label", "score", *([] if who else ["reference_subject", "probe_subject"]))
    choice, curve = verdet.choose_threshold(dev, **LIMITS, **who), verdet.evaluate(people().drop("other")).curve
    assert verdet.check(curve, choice).reason == "independence-unknown"
    assert verdet.check(curve, choice, independent=True).verdict == "pass"


def test_a_result_that_is_measured_again_keeps_its_settings_steps_and_findings():
    table = people().drop("other").with_columns(pl.when(pl.int_range(pl.len()) % 9 > 0).then("score"))
    settings = {"prevalence": 0.01, "eer_method": "hull", "confidence": 0.8, "missing": "drop", "calibrate": True}
    first = verdet.evaluate(table, far=0.05, **settings)
    again = verdet.evaluate(first, far=0.05)
    for name in ("points", "eer", "average_precision", "steps"):
        assert getattr(again, name) == getattr(first, name)
    assert "missing-scores" in codes(again)
    assert verdet.evaluate(first, confidence=0.95).eer.high > first.eer.high


def test_results_are_equal_whenever_they_were_made():
    result = verdet.choose_threshold(people().drop("other"), **LIMITS)
    later = result.to_json().replace(result.run.time, "2031-01-01T00:00:00+00:00")
    assert verdet.load_result(write("later.json", later)) == result
    with pytest.raises(InputError, match="lang="):
        result.to_dict("fr")


def test_steps_that_were_given_with_the_test_data_are_not_ignored():
    gated = verdet.read(people(1, "t"), score="score", quality="other", min_quality=0)
    with pytest.raises(InputError, match="contradicts the policy"):
        verdet.choose_threshold(people().drop("other"), test=gated, **LIMITS)


def test_a_plot_of_streamed_trials_marks_the_exact_point(rng):
    subject = np.arange(500).repeat(5)
    embeddings = rng.normal(size=(500, 16))[subject] + 0.5 * rng.normal(size=(2500, 16))
    result = verdet.evaluate(embeddings=embeddings, samples={"subject": subject})
    for threshold in (-0.3, 0.05, 0.8):
        [series] = series_of(result, threshold=threshold)
        marked, exact = series.curve.counts(series.curve.marked), result.curve.at_threshold(threshold)
        assert (marked.fp, marked.fn) == (exact.fp, exact.fn)


def test_folds_of_all_pairs_share_no_subject_and_a_pipe_is_read_once(rng, cli, monkeypatch):
    subject = np.arange(40).repeat(3)
    np.save("v.npy", embeddings := rng.normal(size=(40, 8))[subject] + rng.normal(size=(120, 8)))
    samples = pl.DataFrame({"subject": [f"{n:02}" for n in subject], "half": subject % 2})
    monkeypatch.setattr("verdet.embeddings.all_pairs.PAIRS_IN_MEMORY", 100)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(samples.write_csv().encode())))
    folds = cli("evaluate", "--embeddings", "v.npy", "--samples", "-", "--folds", 2, "--json").json["folds"]
    by_column = verdet.evaluate(embeddings=embeddings, samples=samples, folds="half").folds
    even = verdet.evaluate(embeddings=embeddings, samples=samples, where="half=0", threshold=folds["thresholds"][0])
    accuracy = (even.points[0].tp + even.points[0].tn) / (60 * 59 / 2)
    assert folds["accuracy"]["values"] == by_column.accuracy.values
    assert by_column.accuracy.values[0] == pytest.approx(accuracy)


@pytest.mark.parametrize("study", [verdet.evaluate, verdet.compare])
def test_the_wording_decides_nothing(study):
    def numbers(**wording):
        result = study(people(), score=["score", "other"] if study is verdet.compare else "score", by="site", **wording)
        return figures(result) | {"findings": [finding.code for finding in result.findings]}

    assert numbers() == numbers(terms="detection") == numbers(lang="zh")
