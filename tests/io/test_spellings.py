import datetime

import polars as pl
import pytest
import xlsxwriter
from cases.other_inputs import lines
from helpers import codes, write

import verdet
from verdet import InputError


def test_an_unknown_header_above_file_names():
    table = write("m", lines("shot,camera / a_1.jpg,x / a_2.jpg,x / b_1.jpg,y / b_2.jpg,y"))
    assert verdet.pairs(table, subject_pattern="^([^_]+)").subjects == 2


@pytest.mark.parametrize("form", ["1.1010{}E+17", "11010119900307{}000"])
def test_ids_that_a_spreadsheet_rounded(form):
    with pytest.raises(InputError, match="rounded"):
        verdet.pairs({"sample": list("abcd"), "subject": [form.format(n // 2) for n in range(4)]})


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
