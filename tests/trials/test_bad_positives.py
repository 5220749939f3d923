"""Where the positive class is the one to keep out, the words, the decisions and the limits follow it."""

import shlex

import numpy as np
import polars as pl
import pytest

import verdet
from verdet import InputError

BAD = np.arange(1000) < 100
FLAGGED = np.where(BAD, np.arange(1000) >= 10, np.arange(1000) >= 982)


def log(label, bad, good, decision, flagged, passed):
    pl.DataFrame({label: np.where(BAD, bad, good), decision: np.where(FLAGGED, flagged, passed)}).write_csv("s.csv")
    return "s.csv"


@pytest.mark.parametrize(
    "words",
    [
        "is_fraud 1 0 decision reject accept",
        "是否欺诈 是 否 审批结果 拒绝 通过",
        "人工判定 NG OK AI判定 NG OK",
        "label bad good decision deny approve",
        "y_true 1 0 y_pred 1 0",
        "is_fraud 1 0 prediction fraud normal",
        "Actual Spam Normal Predicted Spam Normal",
    ],
)
def test_a_table_of_truth_and_decision(words):
    [point] = verdet.evaluate(log(*words.split())).points
    assert (point.fp, point.fn, point.threshold) == (18, 10, None)


@pytest.mark.parametrize("decision", ["blocked 1 0", "approved 0 1", "是否通过 否 是"])
def test_a_header_says_what_yes_means(decision):
    column = decision.split()[0]
    [fraud] = verdet.evaluate(log("is_fraud", 1, 0, *decision.split()), decision=column).points
    [door] = verdet.evaluate(log("label", "impostor", "genuine", *decision.split()), decision=column).points
    assert (fraud.fp, fraud.fn) == (door.fn, door.fp) == (18, 10)


@pytest.mark.parametrize("decisions", ["reject accept", "红 绿"])
def test_decisions_that_no_word_settles(cli, decisions):
    stop = cli(log("label", 1, 0, "decision", *decisions.split()), "--json")
    commands = [shlex.split(line)[1:] for line in stop.error.splitlines() if line.startswith("    verdet")]
    errors = {command[-1]: cli(*command).json["points"][0]["fn"] for command in commands}
    assert errors == dict(zip(decisions.split(), (10, 90), strict=True))


def test_a_limit_on_accepts_could_mean_either_error(cli):
    stop = cli("check", log("人工判定", "NG", "OK", "AI判定", "NG", "OK"), "--max-far", "4%", "--independent", "--json")
    commands = [shlex.split(line)[1:] for line in stop.error.splitlines() if line.startswith("    verdet")]
    verdicts = {command[-2]: cli(*command).json["verdict"] for command in commands}
    assert stop.status == 2 and verdicts == {"--max-fpr": "pass", "--max-fnr": "fail"}


@pytest.mark.parametrize("labels", ["fraud legit", "坏 好", "NG OK", "fake real", "spoof bonafide"])
def test_the_words_are_those_of_detection(cli, rng, labels):
    bad, good = labels.split()
    pl.DataFrame({"label": np.where(BAD, bad, good), "score": rng.normal(-4 * BAD)}).write_csv("s.csv")
    reading = ["s.csv", "--positive", bad, "--lower-is-positive"]
    assert cli("threshold", *reading, "--max-frr", "20%").status == 2
    ran = cli("threshold", *reading, "--max-fnr", "20%", "--lang", "zh", "--save", "p.json", "--report", "r.html")
    assert ran.status == 0 and verdet.Policy.load("p.json").decide(-4)
    with open("r.html", encoding="utf-8") as page:  # noqa: PTH123
        said = ran.out + page.read()
    assert [word for word in ("比对", "本人", "误接受") if word in said] == []


def test_inspection_terms(cli):
    log("人工判定", "NG", "OK", "AI判定", "NG", "OK")
    assert "Overkill rate 2% (" in cli("s.csv", "--terms", "inspection").text
    assert "漏检率 10%" in cli("s.csv", "--terms", "inspection", "--lang", "zh").text
    with pytest.raises(InputError, match="bad ones as positive"):
        verdet.evaluate("s.csv", terms="inspection", positive="OK")


def test_chinese_gives_both_names_of_each_rate(cli, dev):
    dev.write_csv("s.csv")
    assert all(word in cli("s.csv", "--lang", "zh").out for word in ("误接受率", "误识率", "误拒绝率", "拒识率"))
