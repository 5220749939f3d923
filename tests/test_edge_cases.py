"""Faults that users have reported in other tools, each with its exact answer."""

from fractions import Fraction

import numpy as np
import pytest
from helpers import codes, two_classes, write

import verdet
from verdet import Curve, InputError
from verdet.uncertainty.resampling import bootstrap


def expand(scores, dtype=float):
    if isinstance(scores, dict) and "range" in scores:
        return np.arange(*scores["range"], dtype=dtype)
    if isinstance(scores, dict):
        values, counts = zip(*scores["repeat"], strict=True)
        return np.repeat(np.array(values, dtype), counts)
    return np.array([float(score) for score in scores], dtype)


def exact(fraction):
    return None if fraction is None else pytest.approx(float(Fraction(fraction)), abs=1e-12)


def within(value, interval):
    low, high = (float(end) for end in interval[1:-1].split(","))
    return (low < value or (interval[0] == "[" and low == value)) and (
        value < high or (interval[-1] == "]" and value == high)
    )


def assert_counts(counts, expected):
    for name in expected.keys() & {"far", "frr", "tar", "tp", "fp"}:
        assert getattr(counts, name) == exact(expected[name]), name
    assert within(counts.threshold, expected.get("threshold_in", "(-inf, inf)"))


def test_every_case_with_two_lists(edge_cases):
    cases = [case for case in edge_cases.values() if "genuine" in case["input"]]
    assert len(cases) > 20
    for case in cases:
        given, expected = case["input"], case["expected"]
        classes = {name: expand(given[name], given.get("dtype", float)) for name in ("genuine", "impostor")}
        curve = Curve(**classes, distance=given.get("polarity") == "distance", missing="reject")
        eer = curve.at_eer()
        summaries = {
            "auc": curve.auc(),
            "eer_interp": curve.eer(),
            "eer_rocch": curve.eer("hull"),
            "eer_nearest_mean": curve.eer("nearest"),
            "eer_minmax": eer and max(eer.far, eer.frr),
        }
        for name in summaries.keys() & expected.keys():
            assert summaries[name] == exact(expected[name]), (case["name"], name)
        for point in expected.get("at", []):
            assert_counts(curve.at_threshold(point["threshold"]), point)
        for point in expected.get("tar_at_far", []):
            assert_counts(curve.at_far(point["target"]), point)
        for point in expected.get("far_at_tar", []):
            assert_counts(curve.at_frr(1 - Fraction(point["target"])), point)
        for prior, cost in expected.get("min_dcf", {}).items():
            assert curve.min_dcf(float(prior)) == exact(cost)
        variants = {
            "strict": {"ties": "reject"},
            "nan_dropped": {"missing": "drop"},
            "nan_rejected": {"missing": "reject"},
        }
        for name in variants.keys() & expected.keys():
            assert_counts(Curve(**classes, **variants[name]).at_threshold(expected[name]["threshold"]), expected[name])


@pytest.mark.parametrize(
    ("name", "options", "code"),
    [
        ("constant-scores", {}, "coarse-scores"),
        ("reject-all-threshold", {"far": 0}, "target-too-small"),
        ("tar-at-far-nearest", {"far": 0.08}, "target-too-small"),
        ("distance-vs-similarity", {}, "reversed-scores"),
        ("automatic-flip", {}, "reversed-scores"),
        ("nan-and-failed-samples", {"missing": "drop"}, "missing-scores"),
    ],
)
def test_warnings(edge_cases, name, options, code):
    given = edge_cases[name]["input"]
    assert code in codes(
        verdet.evaluate(two_classes(expand(given["genuine"]), expand(given["impostor"])), **options), "warning"
    )


def test_third_label(edge_cases):
    case = edge_cases["third-label"]
    table = {"label": case["input"]["labels"], "score": case["input"]["scores"]}
    with pytest.raises(InputError, match="'-1', '0', '1'"):
        verdet.evaluate(table)
    assert verdet.evaluate(table, where="label!=-1").auc.value == exact(case["expected"]["auc_without_unknown"])


def test_batches(edge_cases):
    seen = verdet.metrics.Accumulator()
    for batch in edge_cases["per-batch-transform"]["input"]["batches"]:
        seen.update([1, 0], batch["genuine"] + batch["impostor"])
    assert (seen.curve().auc(), seen.curve().eer()) == (1, 0)


@pytest.mark.parametrize("block_size", [None, 1, 3])
def test_all_pairs(edge_cases, block_size):
    given, expected = (edge_cases["all-pairs-in-blocks"][part] for part in ("input", "expected"))
    result = verdet.evaluate(
        embeddings=np.array(given["embeddings"]),
        samples={"subject": given["subjects"]},
        threshold=0.7,
        block_size=block_size,
    )
    assert (result.trials.genuine, result.trials.impostor, result.auc.value) == (2, 8, exact(expected["auc"]))
    assert (result.points[0].far.value, result.points[0].frr.value) == (1 / 8, 0)


def test_key_join(edge_cases):
    given = edge_cases["score-key-join"]["input"]

    def evaluate(rows):
        key, scores = ("\n".join(" ".join(map(str, row)) for row in table) for table in (given["key"], rows))
        return verdet.evaluate(write("scores", scores), key=write("key", key))

    result = evaluate(given["score_rows"])
    assert (result.trials.genuine, result.trials.impostor, result.auc.value) == (2, 2, 1)
    for rows in (given["score_rows"][1:], given["score_rows"] + given["score_rows"][:1]):
        with pytest.raises(InputError, match="'d f'"):
            evaluate(rows)


def test_zero_errors(edge_cases):
    expected, far = edge_cases["zero-error-interval"]["expected"], verdet.counts(fp=0, tn=50).point.far
    assert (far.at_most, far.high) == pytest.approx((expected["upper_one_sided_95"], expected["upper_two_sided_95"]))


@pytest.mark.parametrize("by_subject", [False, True])
def test_clustered_bootstrap(edge_cases, by_subject):
    case = edge_cases["clustered-bootstrap"]
    rows = [(name, score) for name, scores in case["input"]["genuine_by_subject"].items() for score in scores]
    table = two_classes(
        [score for _, score in rows], [], **({"subject": [name for name, _ in rows]} if by_subject else {})
    )
    [estimator] = verdet.evaluate(table).estimators()
    figure = bootstrap.rate_statistic(estimator.curve, estimator.curve.cut_at_threshold(0.5), "frr")
    [replicates] = bootstrap.Resampler([estimator.evidence], 0, 20_000)([figure])
    expected = case["expected"]["variance_subject_bootstrap" if by_subject else "variance_row_bootstrap"]
    assert replicates.var() == pytest.approx(float(Fraction(expected)), rel=0.04)


def test_dev_threshold_on_test(edge_cases):
    given = edge_cases["dev-threshold-on-test"]["input"]
    choice = verdet.choose_threshold(
        two_classes(**given["dev"]), test=two_classes(given["genuine"], given["impostor"]), pick="eer"
    )
    assert 5 < choice.threshold <= 6
    assert (choice.test.far.value, choice.test.frr.value, choice.test.hter.value) == (0.5, 0, 0.25)


def test_open_set(edge_cases):
    given, expected = (edge_cases["open-set-fpir"][part] for part in ("input", "expected"))
    result = verdet.identify(
        np.transpose(given["score_matrix"]), gallery=given["gallery"], probes=given["probe_ids"], threshold=0.5
    )
    assert (result.points[0].fpir.value, 1 - result.points[0].fnir.value) == (
        exact(expected["fpir"]),
        exact(expected["tpir_rank1"]),
    )


def test_worst_and_pooled_attacks(edge_cases):
    attacks, expected = (
        edge_cases["apcer-worst-vs-pooled"]["input"]["attack_scores"],
        edge_cases["apcer-worst-vs-pooled"]["expected"],
    )
    rows = [("live", "", 0.9)] + [("spoof", kind, score) for kind, scores in attacks.items() for score in scores]
    table = dict(zip(("label", "kind", "score"), zip(*rows, strict=True), strict=True))
    [point] = verdet.evaluate(table, attack_type="kind", threshold=0.5).points
    assert (point.worst_attack.rate.value, point.attacks.value) == (exact(expected["worst"]), exact(expected["pooled"]))
    assert (point.worst_attack.value, point.acer.value, point.far.value) == ("replay", 0.25, None)


def test_consecutive_frames(edge_cases):
    given, expected = (edge_cases["consecutive-frames"][part] for part in ("input", "expected"))
    rows = [
        (f"{label}-{number}", frame, label, score)
        for label in ("genuine", "impostor")
        for number, scores in enumerate(given[f"{label}_sessions"])
        for frame, score in enumerate(scores)
    ]
    table = dict(zip(("attempt", "frame", "label", "score"), zip(*rows, strict=True), strict=True))
    result = verdet.evaluate(
        table, attempt="attempt", frame="frame", min_matches=given["k"], threshold=given["threshold"]
    )
    assert (result.points[0].far.value, result.points[0].frr.value) == (exact(expected["far"]), exact(expected["frr"]))
    assert [result.curve.genuine.levels.tolist(), result.curve.impostor.levels.tolist()] == list(
        map(sorted, expected["session_scores"])
    )
