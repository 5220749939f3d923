import numpy as np
import pytest
from helpers import codes, write

import verdet
from verdet import InputError

SCORES = "a b 0.9\na c 0.2\nc d 0.7\nb d 0.4\n"


@pytest.mark.parametrize(
    ("scores", "key", "options"),
    [
        (SCORES, "b d nontarget\nc d target\na b target\na c nontarget\n", {}),
        ("0.9 a b\n0.2 a c\n0.7 c d\n0.4 b d\n", "1 a b\n0 b d\n0 a c\n1 c d\n", {}),
        (SCORES, "d b nontarget\nd c target\nb a target\nc a nontarget\n", {}),
        (SCORES, "a b\nc d\n", {}),
        ("0.9\n0.2\n0.7\n0.4\n", "1 a b\n0 a c\n1 c d\n0 b d\n", {"key_by_row": True}),
        ("score\n0.9\n0.2\n0.7\n0.4\n", "label\n1\n0\n1\n0\n", {"key_by_row": True}),
        ("x,y,sim\n" + SCORES.replace(" ", ","), "Trial list\nx;y;same\nb;d;No\nc;d;Yes\na;b;Yes\na;c;No\n", {}),
        ("id,score\nt1,0.9\nt2,0.2\nt3,0.7\nt4,0.4\n", "id,fraud\nt4,0\nt3,1\nt2,0\nt1,1\n", {}),
        (SCORES, "b d u\nc d s\na b s\na c u\n", {"key_columns": "reference,probe,label", "positive": "s"}),
    ],
)
def test_keys(scores, key, options):
    trials = verdet.read(write("scores", scores), key=write("key", key), **options)
    assert sorted(zip(trials.score.tolist(), trials.kinds.tolist(), strict=True)) == [
        (0.2, 0),
        (0.4, 0),
        (0.7, 1),
        (0.9, 1),
    ]


def test_keys_that_do_not_match():
    write("key", "a b target\na c nontarget\nc d target\nb d nontarget\ne e target\n")
    with pytest.raises(InputError, match="key, row 5: the trial 'e e' is not in scores"):
        verdet.read(write("scores", SCORES), key="key")
    assert verdet.evaluate("scores", key="key", missing="reject").trials.failed.genuine == 1
    with pytest.raises(InputError, match="equal row counts"):
        verdet.read("scores", key="key", key_by_row=True)
    with pytest.raises(InputError, match="key_by_row=True"):
        verdet.read(write("scores", "0.1\n0.2\n"), key="key")


def test_a_key_is_the_protocol():
    scores, key = (write("s", SCORES + "a a 1\na b 0.9\n"), write("k", "a b 1\na b 1\na a 1\nc d 1\na c 0\nb d 0\n"))
    result = verdet.evaluate(scores, key=key)
    assert result.trials.genuine == 4
    assert {"self-comparisons", "duplicate-trials"} <= set(codes(result))


def test_metadata():
    scores = write("s.csv", "reference,probe,score\n" + SCORES.replace(" ", ","))
    metadata = write("m.csv", "Samples\nfile,subject,device\na,x,rgb\nb,x,ir\nc,y,rgb\nd,y,rgb\n")
    result = verdet.evaluate(scores, metadata=metadata, by="probe_device", where="reference_device=RGB")
    assert [(g.value, g.trials.genuine, g.trials.impostor) for g in result.groups] == [("ir", 1, 0), ("rgb", 1, 1)]
    with pytest.raises(InputError, match="'d' is not in the first column"):
        verdet.read(scores, metadata=write("m.csv", "file,subject\na,x\nb,x\nc,y\n"))
    with pytest.raises(InputError, match="'a' is listed twice"):
        verdet.read(scores, metadata=write("m.csv", "file,subject\na,x\na,y\n"))


@pytest.mark.parametrize(
    ("values", "condition", "kept"),
    [
        (["9", "10", "11"], "v>9.5", 2),
        (["1.0", "1", "2"], "v=1", 2),
        (["007", "7", "8"], "v=7", 1),
        (["", "x", "y"], "v!=", 2),
        (["2025/1/31", "2025/2/1", "2025/10/1"], "v>=2025-02-01", 2),
        (["31.01.2025 10:00", "01.02.2025 10:00", "02.02.2025 10:00"], "v<2025-02-02", 2),
        (["2025年1月31日", "2025年2月1日", "2025年2月1日"], "v=2025-02-01", 2),
        (["Jan 31, 2025", "Feb 1, 2025", "March 3, 2025"], "v>2025-02-01", 1),
    ],
)
def test_where(values, condition, kept):
    assert len(verdet.Trials({"v": values, "score": [1, 2, 3], "label": [1, 1, 1]}, where=condition)) == kept


def test_a_date_that_could_be_read_two_ways():
    with pytest.raises(InputError, match="day or the month"):
        verdet.Trials({"v": ["01/02/2025", "03/04/2025"], "score": [1, 2], "label": [1, 0]}, where="v>2025-01-01")


def test_what_ids_mean():
    def read(reference, probe, label):
        return verdet.evaluate(
            {"reference": list(reference), "probe": list(probe), "label": label, "score": np.arange(len(label))}
        )

    assert read("abcab", "abcbc", [1, 1, 1, 0, 0]).trials.subjects == 3
    assert "no-subject-ids" in codes(read("abc", "def", [1, 0, 0]))
    fragments = read("acab", "bdcd", [1, 1, 0, 0])
    assert fragments.trials.subjects is None and "inferred-subjects" in codes(fragments, "warning")
    whole = read("aaabbceeeffga", "bcdcddfghghhe", [1] * 12 + [0])
    assert whole.trials.subjects == 2 and "inferred-subjects" in codes(whole, "note")
    # Numbered apart, equal ids on the two sides are a coincidence, not a self-comparison.
    assert read("1122", "1232", [1, 1, 1, 0]).trials.genuine == 3


@pytest.mark.parametrize(
    ("key", "options", "message"),
    [
        ("id,label\na,1\nb,0\n", {"score": "score_v3"}, "no column 'score_v3'"),
        ("id,label\na,1\nb,0\n", {"label": "truht"}, "no column 'truht'"),
        ("id,status\na,owner\nb,stranger\n", {}, "which column of the key"),
        ("id,label\nb,0\na,1\n", {"key_by_row": True}, "another order"),
    ],
)
def test_keys_that_could_be_misread(key, options, message):
    with pytest.raises(InputError, match=message):
        verdet.read(write("s", "id,score\na,0.9\nb,0.1\n"), key=write("k", key), **options)


def test_numeric_metadata_stays_numeric():
    scores = {"subject": list("ab") * 10, "label": [1] * 20, "score": list(range(20))}
    assert len(verdet.read(scores, metadata=write("m", "id,age\na,9\nb,30\n"), where="probe_age>=22")) == 10
