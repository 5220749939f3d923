import pytest
from helpers import codes, write

import verdet
from verdet import InputError


def test_two_lists():
    genuine, impostor = write("g", " 0.9\nimg1 0.5\n".replace("img1 ", "")), write("i", "a b 0.1\nc d 0.6\n")
    assert verdet.evaluate(genuine_scores=genuine, impostor_scores=impostor).auc.value == 0.75
    with pytest.raises(InputError, match="decimal commas"):
        verdet.read(genuine_scores=write("g", "0,9\n0,5\n"), impostor_scores=impostor)
    assert verdet.read(genuine_scores="g", separator=";").score.tolist() == [0.9, 0.5]


@pytest.mark.parametrize(
    "content", [",1,2\n1,9,3\n2,-1,8\n", "Scores\nid\t1\t2\n1\t9\t3\n2\t-1\t8\n", '"1" "2"\n"1" 9 3\n"2" -1 8\n']
)
def test_matrix(content):
    result = verdet.evaluate(write("m", content), matrix=True, missing_value=-1, missing="reject", threshold=2)
    assert (result.points[0].tp, result.points[0].fp, result.trials.failed.impostor, result.trials.subjects) == (
        2,
        1,
        1,
        2,
    )


def test_matrix_of_samples():
    write("m", ",a/1,a/2,b/1\na/1,1,0.8,0.1\na/2,0.8,1,0.2\nb/1,0.1,0.2,1\n")
    result = verdet.evaluate("m", matrix=True, subject_pattern="^([^/]+)/")
    assert (result.trials.genuine, result.trials.impostor) == (2, 4)
    assert {"self-comparisons", "duplicate-trials"} <= set(codes(result))


@pytest.mark.parametrize(
    "content",
    [
        "0.9,0.8,0.7\n",
        "0.9 0.8\n0.7 0.6\n",
        "FTA\n0.9\n0.8\n",
        "0\n0.91234567\n0.81234567\n",
        "9,5E-01\n8,5E-01\n",
        "95,5%\n85,1%\n",
    ],
)
def test_a_list_that_could_be_misread_is_refused(content):
    with pytest.raises(InputError):
        verdet.read(genuine_scores=write("g", content))


@pytest.mark.parametrize(
    "content",
    ["0.9,1\n0.8,1\n", "0.9 101\n0.8 102\n", ",0\n0,0.9\n1,0.8\n", "Scores of run A\n\n0.9\n0.8\n", "FTA\n0.9\n0.8\n"],
)
def test_lists_as_people_save_them(content):
    assert verdet.read(genuine_scores=write("g", content), missing="drop", missing_value="FTA").score.tolist() == [
        0.9,
        0.8,
    ]


def test_a_sample_list_with_no_header():
    write("samples", "".join(f"p{n // 2}/{n % 2}.jpg\n" for n in range(12)))
    assert verdet.pairs("samples", subject_pattern="^([^/]+)/").possible.impostor == 60
    assert sum(part.rows for part in verdet.split("samples", subject_pattern="^([^/]+)/").sets) == 12
