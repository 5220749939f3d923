"""Keys, metadata, sample tables, matrices, lists and workbooks as people save them."""

import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from helpers import codes, write

import verdet
from verdet import InputError
from verdet.trials.joins.matching import matching_rows


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def numbered(text, header=""):
    first, *rows = text.split(" / ")
    return " / ".join([f"{header},{first}", *(f"{number},{row}" for number, row in enumerate(rows, 1))])


SCORES = "one,other,score / a1,a2,.9 / a1,b2,.2 / b1,b2,.8 / b1,a2,.1"
KEY = "one,other,label / a1,b2,0 / a1,a2,1 / b1,a2,0 / b1,b2,1"


@pytest.mark.parametrize(
    ("scores", "key"),
    [
        (numbered(SCORES), KEY),
        *((numbered(SCORES, name), numbered(KEY, name)) for name in ("", "序号", "No.", "id", "Unnamed: 0")),
        (SCORES.replace(" / ", " / x,").replace("one", "site,one"), KEY),
        (SCORES, numbered("one,other / a1,a2 / b1,b2")),
        ("id,txn,score / 1,a,.9 / 2,b,.8 / 3,c,.2 / 4,d,.1", "id,txn,label / 1,c,0 / 2,a,1 / 3,d,0 / 4,b,1"),
        *(
            (f"{name},score,rank / 1,.1,4 / 2,.2,3 / 3,.8,2 / 4,.9,1", f"{name},{key}")
            for name in ("id", "index", "序号")
            for key in ("label / 1,0 / 2,0 / 3,1 / 4,1", "label,site / 1,0,x / 2,0,y / 3,1,x / 4,1,y")
        ),
        ("id,sum,score / 1,5,.1 / 2,6,.2 / 3,7,.8 / 4,5,.9", "id,sum,label / 1,5,0 / 2,6,0 / 3,7,1 / 4,5,1"),
        ("txn,flag,score / a,0,.1 / b,0,.2 / c,1,.8 / d,1,.9", "txn,site,label / d,x,1 / a,x,0 / c,y,1 / b,y,0"),
        ("no,sum,score / 1,5,.1 / 2,6,.2 / 3,7,.8 / 4,5,.9", "no,sum,label / 1,5,0 / 2,6,0 / 3,7,1 / 4,5,1"),
        ("id,score / 1,.1 / 2,.2 / 3,.8 / 4,.9", "txn,label / 4,1 / 1,0 / 3,1 / 2,0"),
        ("id,score / 1,.9 / 2,.8 / 3,.2 / 4,.1", "id,site,label / 1,x,1 / 2,x,1 / 3,y,0 / 4,x,0"),
        ("id,site,score / 1,x,.9 / 2,x,.8 / 3,y,.2 / 4,x,.1", "id,site,label / 4,x,0 / 2,x,1 / 3,y,0 / 1,x,1"),
        ("id,site,score / 1,x,.9 / 2,x,.8 / 3,y,.2 / 4,x,.1", "id,site,label / 1,x,1 / 2,x,1 / 3,y,0 / 4,x,0"),
    ],
)
def test_row_numbers_do_not_spoil_a_join(scores, key):
    trials = verdet.read(write("s", lines(scores)), key=write("k", lines(key)))
    assert sorted(zip(trials.score, trials.kinds, strict=True)) == [(0.1, 0), (0.2, 0), (0.8, 1), (0.9, 1)]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("one,label / a1,0 / a1,1 / b1,0 / b1,1", "k, row 3.*another label"),
        (KEY.replace(",0", ",x").replace(",1", ",y"), "Column 'label' of k holds"),
        (KEY.replace("b1,a2,0", "b1,a2,"), "k, row 4, column 'label': the label is blank"),
    ],
)
def test_a_fault_in_the_key_is_found_there(key, message):
    with pytest.raises(InputError, match=message):
        verdet.read(write("s", lines(SCORES)), key=write("k", lines(key)))


@pytest.mark.parametrize("header", ["序号,图片,person_id", ",name,人员", "sample,用户"])
def test_sample_tables_and_metadata(header):
    rows = "a1,a / a2,a / b1,b / b2,b"
    table = write("m", lines(f"{header} / {rows}" if header.count(",") == 1 else header + numbered(f"x / {rows}")[2:]))
    assert set(verdet.pairs(table).frame["reference"]) == {"a1", "a2", "b1"}
    trials = verdet.read(write("s", lines(SCORES)), reference="one", probe="other", metadata=table)
    assert trials.kinds.tolist() == [1, 0, 1, 0]


def test_an_unknown_header_above_file_names():
    table = write("m", lines("shot,camera / a_1.jpg,x / a_2.jpg,x / b_1.jpg,y / b_2.jpg,y"))
    assert verdet.pairs(table, subject_pattern="^([^_]+)").subjects == 2


@pytest.mark.parametrize("form", ["1.1010{}E+17", "11010119900307{}000"])
def test_ids_that_a_spreadsheet_rounded(form):
    with pytest.raises(InputError, match="rounded"):
        verdet.pairs({"sample": list("abcd"), "subject": [form.format(n // 2) for n in range(4)]})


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


@pytest.mark.parametrize("option", [{"by": "light"}, {"where": "light=day"}, {"normalize_by": "light"}])
def test_groups_that_differ_in_letter_case(option):
    with pytest.raises(InputError, match="'Day', 'day', which differ only in letter case"):
        verdet.evaluate({"score": [4, 3, 2, 1], "label": [1, 1, 0, 0], "light": ["day", "Day"] * 2}, **option)


def test_a_date_that_cannot_be_read_is_not_taken_to_differ():
    with pytest.raises(InputError, match="1/12/25"):
        verdet.read({"score": [1, 0], "label": [1, 0], "date": ["1/12/25", "1/13/25"]}, where="date!=2025-01-12")


@pytest.mark.parametrize("form", ["{:03}", "P{}"])
def test_respelled_subjects_are_still_shared(rng, form):
    def trials(names):
        people = [name for name in names for _ in range(2)]
        others = [name for pair in zip(names, names[1:] + names[:1], strict=True) for name in pair]
        return {"reference_subject": people, "probe_subject": others, "score": rng.random(len(people))}

    dev = [form.format(number) for number in range(1, 9)]
    test = [name.lower().lstrip("0") for name in dev]
    with pytest.raises(InputError, match="8 of the 8 test subjects.*leading zeros"):
        verdet.check(trials(test), dev=trials(dev), threshold=0.5, max_far=0.5)
    mostly_new = verdet.check(trials([test[0], *"uvwxyz"]), dev=trials(dev), threshold=0.5, max_far=0.5)
    assert "similar-ids" in codes(mostly_new)


@pytest.mark.parametrize(
    "form", ["0.{}", "2025-02-01 00:00:13,{}", "0 days 00:00:23.{}", "00:13.{}", "14时05分09.{}秒", "9:05:00.{}"]
)
def test_interleaved_frames_with_fractions_of_a_second(form):
    frames = {
        "attempt": list("ababab"),
        "time": [form.format(tenths) for tenths in (3, 1, 1, 3, 2, 2)],
        "score": [0.9, 0.7, 0.8, 0.6, 0.1, 0.5],
        "label": [1, 0] * 3,
    }
    result = verdet.evaluate(frames, attempt="attempt", frame="time", min_matches=2)
    assert (result.curve.genuine.levels.tolist(), result.curve.impostor.levels.tolist()) == ([0.1], [0.5])


def test_sheets_merged_cells_and_dates():
    with xlsxwriter.Workbook("b.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        scores, key = book.add_worksheet("scores"), book.add_worksheet("key")
        for column, cells in enumerate((["id", *"abcd"], ["score", 0.9, 0.8, 0.2, 0.1], ["light"], ["date"]), 1):
            scores.write_column(0, column, cells)
        scores.merge_range(1, 3, 3, 3, "day")
        scores.write_column(1, 4, [datetime.date(2025, 1, 10)] * 4)
        key.write_column(0, 0, ["id", *"dcba"])
        key.write_column(0, 1, ["label", 0, 0, 1, 1])
    with pytest.raises(InputError, match="'b.xlsx#scores'"):
        verdet.read("b.xlsx", sheet="scores", key="b.xlsx")
    frame = verdet.read("b.xlsx#scores", key="b.xlsx#key").frame.sort("probe")
    assert frame["light"].to_list() == ["day", "day", "day", None]
    assert frame["label"].cast(pl.Int8).to_list() == [1, 1, 0, 0] and set(frame["date"]) == {"2025-01-10"}
    with pytest.raises(InputError, match="is an input"):
        verdet.save_report(verdet.evaluate("b.xlsx#scores", key="b.xlsx#key"), "b.xlsx")


def test_matching_tells_close_hashes_apart_and_keeps_copies_in_order(rng):
    held = rng.choice(np.array([5, 2**40 + 900, 2**40, 2**63, 2**40 + 500], np.uint64), 1500)
    wanted = rng.permutation(held)
    rows = matching_rows(wanted, held)
    assert np.array_equal(held[rows], wanted) and sorted(rows) == list(range(1500))
    assert (np.diff(rows[wanted == 2**40]) > 0).all()


def test_categorical_ids_join():
    scores = pl.DataFrame({"id": pl.Series(["a", "b"], dtype=pl.Categorical), "score": [0.1, 0.9]})
    assert verdet.read(scores, key={"id": ["b", "a"], "label": [1, 0]}).score.tolist() == [0.9, 0.1]


def test_what_only_looks_like_a_fault():
    failed = verdet.read(write("m", lines(",1,2,3 / 1,,.2,.1 / 2,,.9,.3 / 3,,.1,.8")), matrix=True, missing="drop")
    assert failed.score[failed.kinds == 1].tolist() == [0.9, 0.8]
    assert verdet.read(write("s", lines("# scores / 1,114 / 0,20 / 0,35"))).score.tolist() == [114, 20, 35]
    assert len(verdet.read(impostor_scores=write("i", lines("0 / 0.031245 / 0.123456 / 0.221177")))) == 4
    assert len(verdet.read(write("s", lines("subject,label,score / 99999,1,.5 / 1e+05,0,.1"))).subjects.names) == 2
    with pytest.raises(InputError, match="decimal commas or two columns"):
        verdet.read(genuine_scores=write("g", lines("# genuine scores / 1,85 / 2,90 / 3,77")))


def test_a_comma_after_a_space_and_a_number():
    with pytest.raises(InputError, match="separator='comma' or space"):
        verdet.read(genuine_scores=write("g", lines("Take 1,85 / Take 2,90 / Take 3,77")))
    assert verdet.read(genuine_scores="g", separator="comma").score.tolist() == [85, 90, 77]
    for content in ("a 0,5 / b 1,5", "id score / a 0,5 / b 12,5"):
        assert verdet.read(genuine_scores=write("g", lines(content))).score[0] == 0.5
