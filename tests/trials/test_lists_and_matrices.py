import pytest
from cases.other_inputs import lines, numbered
from helpers import write

import verdet
from verdet import InputError

MATRIX = "name,a,b / a,.9,.1 / b,.2,.8"


@pytest.mark.parametrize("content", [numbered(MATRIX), "," + MATRIX.replace(" / ", " / ,")])
def test_a_matrix_after_other_columns(content):
    trials = verdet.read(write("m", lines(content)), matrix=True)
    assert trials.score[trials.kinds == 1].tolist() == [0.9, 0.8]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",099,100 / 99,.9,.1 / 100,.2,.8", "'99'.*leading zeros"),
        (",a,b,All / a,.9,.1,.5 / b,.2,.8,.5", "'All' marks totals"),
        (MATRIX + " / 平均值,.55,.45", "row 4.*marks totals"),
    ],
)
def test_a_matrix_that_could_be_misread(content, message):
    with pytest.raises(InputError, match=message):
        verdet.read(write("m", lines(content)), matrix=True)


@pytest.mark.parametrize(
    "content",
    [
        *(f"{name} / 0.9 / 0.8" for name in ("genuine_score", "Genuine Scores", "本人分数")),
        ",genuine / 0,0.9 / 1,0.8",
        "score / 0,9 / 0,8",
    ],
)
def test_a_list_with_a_header(content):
    assert verdet.read(genuine_scores=write("g", lines(content))).score.tolist() == [0.9, 0.8]


def test_lists_that_could_be_misread():
    for content, message in {
        "0 / 0.91 / 0.85 / 0.77": "header or a trial",
        "a,.9 / b,.8 / Total,1.7": "totals",
    }.items():
        with pytest.raises(InputError, match=message):
            verdet.read(genuine_scores=write("g", lines(content)))
    assert len(verdet.read(impostor_scores=write("i", lines("0 / 0.1 / 0.25")))) == 3
    with pytest.raises(InputError, match="one file"):
        verdet.read(genuine_scores="i", impostor_scores="i")
