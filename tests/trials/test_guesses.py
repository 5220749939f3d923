"""A role is guessed only where the file leaves one reading, and each command that a stop suggests works."""

import shlex

import numpy as np
import polars as pl
import pytest
from helpers import codes, write
from scipy.io import savemat
from sklearn.metrics import roc_auc_score

import verdet
from verdet import InputError

N = 240
_rng = np.random.default_rng(3)
TRUTH = _rng.permutation(np.arange(N) % 3 == 0).astype(int)
PROBABILITY = (1 / (1 + np.exp(-_rng.normal(2 * TRUTH - 1, 1.2)))).round(5)
OTHER = _rng.normal(TRUTH).round(4)
SAID = (PROBABILITY >= 0.5).astype(int)
WEIGHTS = _rng.integers(1, 5, N)
FAILED = np.arange(N) % 10 == 0
CLASSES = np.where(TRUTH, _rng.integers(0, 9, N), -1)
THREE = np.where(TRUTH, 1, np.arange(N) % 2 * 2)


def words(flags, yes, no):
    return np.where(flags, yes, no)


def right(truth=TRUTH, scores=PROBABILITY, rows=slice(None), **weights):
    """The genuine trials and the AUC, by scikit-learn."""
    repeats = weights.get("counts", np.ones(N, int))[rows]
    auc = roc_auc_score(truth[rows], scores[rows], sample_weight=weights.get("weights", repeats))
    return int((truth[rows] * repeats).sum()), pytest.approx(auc)


def reached(ran):
    assert ran.status != 2, ran.error
    return ran.json["trials"]["genuine"], ran.json["auc"]["value"]


def suggested(ran):
    assert ran.status == 2, ran.out
    return [shlex.split(line)[1:] for line in ran.error.splitlines() if line.startswith("    verdet ")]


NAMES = [f"{'anomaly' if bad else 'normal'}_id_01_{n:04}.wav" for n, bad in enumerate(TRUTH)]
AMOUNTS = {f"amount{n}": _rng.integers(9, size=N) * 10 for n in range(12)}
# The table, the options, and what each suggested command must give.
STOPS = {
    "two labels": (
        {"Class": TRUTH, "Anomaly": (PROBABILITY > 0.8).astype(int), "Anomaly_Score": PROBABILITY},
        "",
        [right(), right(PROBABILITY > 0.8)],
    ),
    "labels that mean the opposite": (
        {"label": 1 - TRUTH, "is_fraud": TRUTH, "score": PROBABILITY},
        "",
        [right(1 - TRUTH, -PROBABILITY), right()],
    ),
    "two scores": ({"label": TRUTH, "score": OTHER, "probability": PROBABILITY}, "", [right(scores=OTHER), right()]),
    "two classes' probabilities": (
        {"label": TRUTH, "prob_0": 1 - PROBABILITY, "prob_1": PROBABILITY},
        "",
        [right()] * 2,
    ),
    "a label cut at a half": ({"label": SAID, "probability": PROBABILITY}, "", [right(SAID)]),
    "the same beside the truth": ({"label": SAID, "checked": TRUTH, "score": PROBABILITY}, "", [right(), right(SAID)]),
    "a detector's own cut": (
        {"status": TRUTH, "outlier": (OTHER > 0.7).astype(int), "score": OTHER},
        "",
        [right(scores=OTHER), right(OTHER > 0.7, OTHER)],
    ),
    "a prediction and a truth with no usual name": (
        {"pred": SAID, "checked": TRUTH, "score": PROBABILITY},
        "",
        [right()],
    ),
    "a confidence": (
        {
            "ID": range(N),
            "Actual": words(TRUTH, "Spam", "Normal"),
            "Predicted": words(SAID, "Spam", "Normal"),
            "Confidence": (confidence := np.maximum(PROBABILITY, 1 - PROBABILITY).round(5)),
        },
        "",
        [right(), right(scores=confidence)],
    ),
    "a pipeline's label and score": (
        {"y_true": TRUTH, "label": SAID, "score": confidence},
        "",
        [right(), right(scores=confidence)],
    ),
    "-1 for an outlier": (
        {"anomaly_score": -PROBABILITY, "label": 1 - 2 * TRUTH},
        "",
        [right(), right(1 - TRUTH, -PROBABILITY)],
    ),
    **{
        f"the marker {marker}": (
            {"label": TRUTH, "score": (marked := np.where(FAILED, marker, PROBABILITY))},
            "",
            [right(scores=np.where(FAILED, -1, PROBABILITY)), right(rows=~FAILED), right(scores=marked)],
        )
        for marker in (-1, -999, 9999)
    },
    "counts": ({"label": TRUTH, "score": PROBABILITY, "Count": WEIGHTS}, "", [right(counts=WEIGHTS), right()]),
    "weights": ({"label": TRUTH, "score": PROBABILITY, "权重": WEIGHTS / 2}, "", [right(weights=WEIGHTS), right()]),
    "labels in the ids": ({"file": NAMES, "score": PROBABILITY}, "", [right()]),
    "labels as folders": (
        {"file": [f"test/{'defect' if t else 'good'}/{n}.png" for n, t in enumerate(TRUTH)], "score": PROBABILITY},
        "",
        [right()],
    ),
    "many classes": ({"pred": CLASSES % 5, "conf": PROBABILITY, "label": CLASSES}, "--negative -1", [right()]),
    "many classes, none named": (
        {"conf": PROBABILITY, "label": CLASSES},
        "",
        [right(), right(1 - TRUTH, -PROBABILITY)],
    ),
    "three classes": (
        {"score": PROBABILITY, "label": THREE},
        "",
        [right(rows=THREE < 2), right(), right(THREE > 0)],
    ),
    "a wide sheet": (
        {
            "type": words(FAILED, "IN", "OUT"),
            **AMOUNTS,
            "isFraud - Copy": TRUTH,
            "Predicted_isFraud": words(SAID, "Fraud", "Safe"),
            "Fraud_Probability": PROBABILITY,
        },
        "",
        [right()],
    ),
    "a distance that is none": (
        {"label": TRUTH, "distance": PROBABILITY},
        "",
        [right(), right(1 - TRUTH, -PROBABILITY)],
    ),
    "paths with no label": (
        {
            "img1": [f"p{n % 9}/a{n}" for n in range(N)],
            "img2": [f"p{n % 9 + 9 - 9 * t}/b{n}" for n, t in enumerate(TRUTH)],
            "score": PROBABILITY,
        },
        "",
        [right()],
    ),
}


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("name", STOPS)
def test_each_suggested_command_ends_in_its_figure(cli, name, lang):
    columns, options, figures = STOPS[name]
    pl.DataFrame(columns).write_csv("my scores.csv")
    stop = cli("my scores.csv", *options.split(), "--json", "--lang", lang)
    assert [reached(cli(*command)) for command in suggested(stop)] == figures, stop.error
    assert "--where" not in stop.error


def test_a_stop_in_python_shows_python():
    table = pl.DataFrame(STOPS["counts"][0])
    with pytest.raises(InputError, match=r"verdet.evaluate\(<DataFrame>, far=0.1, count='Count'\)"):
        verdet.evaluate(table, far=0.1)


def test_a_wide_sheet_names_its_likely_columns():
    with pytest.raises(InputError, match="'isFraud - Copy', 'Predicted_isFraud', 'Fraud_Probability'"):
        verdet.read(STOPS["a wide sheet"][0])


@pytest.mark.parametrize("options", ["", "--attack-type attack_type"])
def test_one_for_an_attack(cli, options):
    kinds = words(TRUTH, words(FAILED, "print", "video"), "real")
    pl.DataFrame({"label": TRUTH, "attack_type": kinds, "score": PROBABILITY}).write_csv("s.csv")
    live, detection = (cli(*command).json for command in suggested(cli("s.csv", "--json", *options.split())))
    assert (live["trials"]["genuine"], live["trials"]["attacks"]) == (N - TRUTH.sum(), TRUTH.sum())
    assert live["attack_eer"]["value"] == pytest.approx(detection["eer"]["value"])
    assert (detection["trials"]["genuine"], detection["auc"]["value"]) == right()


ONE_READING = {
    "the truth beside a prediction": {"y_pred": SAID, "y_true": TRUTH, "y_pred_proba": PROBABILITY},
    "a label beside a decision": {"decision": SAID, "label": TRUTH, "score": PROBABILITY},
    "labels that agree": {"label": TRUTH, "type": words(TRUTH, "genuine", "impostor"), "score": PROBABILITY},
    "a type of something else": {"label": TRUTH, "type": words(FAILED, "rgb", "ir"), "score": PROBABILITY},
    "a grade of quality": {"y": TRUTH, "quality": words(FAILED, "bad", "good"), "score": PROBABILITY},
    "a score and its distance": {"label": TRUTH, "score": PROBABILITY, "distance": 1 - PROBABILITY},
    "a distance from the camera": {"label": TRUTH, "score": PROBABILITY, "distance": WEIGHTS / 2},
    "a distance": {"same": TRUTH, "L2 distance": 2 - PROBABILITY},
    "a distance from normal": {"is_anomaly": TRUTH, "distance": PROBABILITY},
    "a credit score": {"好坏": words(TRUTH, "坏", "好"), "评分": 900 - 600 * PROBABILITY},
    "a default probability": {"客户": range(N), "是否违约": words(TRUTH, "是", "否"), "违约概率": PROBABILITY},
    "inspection": {
        "序号": range(N),
        "人工判定": words(TRUTH, "NG", "OK"),
        "AI判定": words(SAID, "NG", "OK"),
        "得分": PROBABILITY,
    },
    "liveness": {"标签": words(TRUTH, "活体", "假体"), "活体分数": PROBABILITY},
    "one hinted score": {"label": TRUTH, "age": WEIGHTS, "xgb_score": PROBABILITY},
    "row numbers": {"n": range(N), "label": TRUTH, "value": PROBABILITY},
    "weights that are all one": {"label": TRUTH, "score": PROBABILITY, "weight": np.ones(N)},
    "a count of something": {"label": TRUTH, "score": PROBABILITY, "frame_count": WEIGHTS},
    "printed tensors": {
        "label": [f"tensor({t})" for t in TRUTH],
        "score": [f"tensor([{p}], device='cuda:0')" for p in PROBABILITY],
    },
    "printed NumPy values": {"label": TRUTH, "score": [f"np.float32({p})" for p in PROBABILITY]},
}


@pytest.mark.parametrize("name", ONE_READING)
def test_a_file_with_one_reading_needs_no_option(cli, name):
    pl.DataFrame(ONE_READING[name]).write_csv("s.csv")
    assert reached(cli("s.csv", "--json")) == right()


@pytest.mark.parametrize("header", [True, False])
def test_an_id_is_no_score(header):
    pl.DataFrame({"number": range(N), "label": TRUTH}).write_csv("s.csv", include_header=header)
    with pytest.raises(InputError, match="not clear which column"):
        verdet.read("s.csv")


def test_one_class_does_not_show_which_way_a_credit_score_runs():
    good = {"is_default": np.zeros(N, int), "credit_score": 900 - 600 * PROBABILITY}
    with pytest.raises(InputError, match="one class"):
        verdet.check(good, threshold=700, max_fpr=0.1, independent=True)


def test_a_negated_header_makes_the_good_ones_positive():
    log = verdet.evaluate({"not_fraud": 1 - TRUTH, "decision": words(SAID, "reject", "accept")}, label="not_fraud")
    assert (log.points[0].fn, log.points[0].fp) == (np.sum(SAID > TRUTH), np.sum(SAID < TRUTH))


def test_a_mistyped_label_does_not_make_all_rows_one_class():
    with pytest.raises(InputError, match="no label 'god'"):
        verdet.evaluate(
            {"label": words(TRUTH, "crack", "good"), "score": PROBABILITY}, negative="god", others="positive"
        )


def test_scores_given_as_labels_are_named():
    with pytest.raises(InputError, match="swapped"):
        verdet.evaluate(score=TRUTH, label=PROBABILITY)


def test_arrays_of_two_structs_or_of_an_unknown_class_are_not_mixed():
    savemat("s.mat", {"dev": {"score": OTHER, "label": TRUTH}, "test": {"score": PROBABILITY, "label": TRUTH}})
    np.savez("s.npz", genuine=OTHER, impostor=OTHER - 1, masks=OTHER - 2)
    for name in ("s.mat", "s.npz"):
        with pytest.raises(InputError, match="Name one"):
            verdet.evaluate(name)
    assert verdet.evaluate("s.mat#test").auc.value == right()[1]


def test_scores_that_only_look_like_markers_or_a_cut():
    for scores in (np.clip(OTHER, -1, 1), np.sign(OTHER.round()), np.where(TRUTH, 0.7, 0.1) + PROBABILITY / 5):
        assert verdet.evaluate({"label": TRUTH, "score": scores}).auc.value == right(scores=scores)[1]


@pytest.mark.parametrize(
    "sides", ["id1 id2", "person_a person_b", "spk1 spk2", "SpeakerA SpeakerB", "人员1 人员2", "user_0_id user_1_id"]
)
def test_paired_headers_are_the_two_sides(sides):
    first, second = sides.split()
    ids = np.arange(N) % 8
    result = verdet.evaluate({first: ids, second: (ids + 1 - TRUTH) % 8, "score": PROBABILITY})
    assert (result.trials.genuine, result.auc.value, result.trials.subjects) == (*right(), 8)


def test_a_distance_by_its_header_goes_through_to_the_verdict(cli, dev, test):
    for name, table in (("dev", dev), ("test", test)):
        table.select("label", distance=9 - pl.col("score")).write_csv(f"{name}.csv")
        table.write_csv(f"{name}-scores.csv")
    options = {"max_far": 0.05, "max_frr": 0.1, "independent": True}
    told = verdet.choose_threshold("dev.csv", test="test.csv", distance=True, **options)
    found = verdet.choose_threshold("dev.csv", test="test.csv", save="p.json", **options)
    assert (found.threshold, found.test, found.verdict, found.policy.rule) == (told.threshold, told.test, "pass", "<=")
    assert verdet.check("test.csv", "p.json").test == told.test
    systems = verdet.compare(["dev.csv", "dev-scores.csv"], key_by_row=True).systems
    streamed = verdet.evaluate("dev.csv", block_size=500)
    assert systems[0].auc.value == systems[1].auc.value == streamed.auc.value > 0.9
    assert verdet.evaluate(["dev.csv", "dev-scores.csv"], key_by_row=True, fuse="mean").auc.value > 0.9


def test_a_policy_remembers_patterns_others_and_ignored_columns(rng):
    def made(prefix, kinds):
        kind = rng.choice(kinds, 2000)
        names = [f"{own}_{prefix}{n}" for n, own in enumerate(kind)]
        return pl.DataFrame({"file": names, "score": rng.normal(4 * (kind != "good")), "weight": rng.random(2000)})

    dev, test = made("d", ["good", "crack"]), made("t", ["good", "crack", "dent"])
    reading = {"label_pattern": "^([a-z]+)_", "negative": "good", "others": "positive", "ignore": "weight"}
    verdet.choose_threshold(dev, max_fpr=0.1, max_fnr=0.1, independent=True, save="p.json", **reading)
    result, policy = verdet.check(test, "p.json"), verdet.Policy.load("p.json")
    bad, flagged = ~test["file"].str.starts_with("good").to_numpy(), policy.decide(test)
    assert (result.verdict, result.test.tp, result.test.fp) == ("pass", (bad & flagged).sum(), (~bad & flagged).sum())


def test_a_policy_turns_confidences_as_its_dev_data_did(rng):
    def made(size):
        truth = rng.random(size) < 0.4
        chance = (1 / (1 + np.exp(-rng.normal(5 * truth - 2.5, 1.5)))).round(4)
        said = {"Actual": words(truth, "Spam", "Normal"), "Predicted": words(chance > 0.5, "Spam", "Normal")}
        return pl.DataFrame(said | {"Confidence": np.maximum(chance, 1 - chance).round(4)}), truth, chance

    (dev, _, _), (test, truth, chance) = made(1500), made(1400)
    verdet.choose_threshold(dev, score_of="Predicted", max_fpr=0.1, independent=True, save="p.json")
    policy = verdet.Policy.load("p.json")
    flagged = chance >= policy.threshold
    assert (
        np.array_equal(policy.decide(test), flagged) and verdet.check(test, policy).test.fp == (flagged & ~truth).sum()
    )
    assert policy.decide(0.99, Predicted="spam") and not policy.decide(0.99, Predicted="Normal")
    with pytest.raises(InputError, match="takes one score"):
        verdet.compare([test, test], key_by_row=True, score_of="Predicted")


def test_a_square_matrix_needs_no_option(cli, rng):
    ids, scores = [f"S{n}" for n in range(7)], (rng.normal(size=(7, 7)) + 2 * np.eye(7)).round(3)
    expected = 7, pytest.approx(roc_auc_score(np.eye(7).ravel(), scores.ravel()))
    pl.DataFrame({"": ids, **dict(zip(ids, scores.T, strict=True))}).write_csv("m.csv")
    np.save("m.npy", scores)
    assert reached(cli("m.csv", "--json")) == reached(cli("m.npy", "--json")) == expected
    np.save("own.npy", scores + scores.T)
    [command] = suggested(cli("own.npy", "--json"))
    assert command[-1] == "--matrix" and reached(cli(*command))[0] == 7


@pytest.mark.parametrize("more", ["", " 21.8597 19.2599 0.3321 0.5889"])
def test_wespeaker_scores_have_their_ids(more):
    rows = (
        f"id{n % 9}/{n}.wav id{(n + 1 - t) % 9}/x{n}.wav {p} {'target' if t else 'nontarget'}{more}\n"
        for n, (t, p) in enumerate(zip(TRUTH, PROBABILITY, strict=True))
    )
    result = verdet.evaluate(write("t.score", "".join(rows)), subject_pattern="^([^/]+)/")
    assert (result.trials.genuine, result.auc.value, result.trials.subjects) == (*right(), 9)
    assert verdet.evaluate("t.score").auc.value == right()[1]


ASVSPOOF_KEYS = {
    "LA": "{who} {trial} alaw ita_tx {attack} {label} notrim {subset}",
    "DF": "{who} {trial} mp3 vcc2020 {attack} {label} notrim {subset} neural - - - -",
    "PA": "{who} {trial} R3 M3 d4 r1 m1 s4 c4 {label} notrim {subset}",
    "5": "{who} {trial} F - 0 - AC1 {attack} {label} -",
}


@pytest.mark.parametrize("track", ASVSPOOF_KEYS)
def test_asvspoof_keys_bring_speakers_and_the_official_subset(track):
    rows = (
        ASVSPOOF_KEYS[track].format(
            who=f"LA_{n % 7}",
            trial=f"E_{n}",
            attack="A00" if t else f"A0{7 + n % 2}",
            label="bonafide" if t else "spoof",
            subset="progress" if FAILED[n] else "eval",
        )
        for n, t in enumerate(TRUTH)
    )
    write("key.txt", "\n".join(rows))
    lines = np.array([f"E_{n} {p}" for n, p in enumerate(PROBABILITY)])
    result = verdet.evaluate(write("s.txt", "\n".join(lines[::-1])), key="key.txt")
    used = slice(None) if track == "5" else ~FAILED
    assert (result.trials.genuine, result.auc.value, result.trials.subjects) == (*right(rows=used), 7)
    assert ("official-subset" in codes(result)) == (track != "5")
    if track != "5":
        assert verdet.evaluate("s.txt", key="key.txt", where="subset=progress").auc.value == right(rows=FAILED)[1]
        assert verdet.evaluate(write("part.txt", "\n".join(lines[used])), key="key.txt").auc.value == result.auc.value
    if track != "PA":
        assert verdet.evaluate("s.txt", key="key.txt", attack_type="attack").trials.genuine == result.trials.genuine
