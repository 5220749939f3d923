import contextlib
import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from cases.reading import AS_SAVED, ROWS, relabelled, text, zipped
from helpers import write

import verdet
from verdet import InputError, limits


def assert_clean(trials, *, subjects=True):
    assert trials.score.tolist() == [0.853, 0.125, 0.5, 0.75, -0.25]
    assert trials.kinds.tolist() == [1, 0, 0, 1, 0]
    assert not subjects or trials.subjects.names.to_list() == ["007", "7", "8"]


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_people_save_them(form):
    assert_clean(verdet.read(write("分数 [1].csv", AS_SAVED[form])))


@pytest.mark.parametrize("separator", [",", "\t", " ", ";"])
def test_no_header(separator):
    trials = verdet.read(write("scores", text(separator, None)))
    assert_clean(trials, subjects=False)
    assert trials.described()["other"] == ["column_1"]
    assert_clean(verdet.read("scores", columns="subject,label,score"))
    assert_clean(verdet.read("scores", subject=1, label=2, score=3))


def test_spaces_and_decimal_commas_with_no_header():
    assert_clean(verdet.read(write("scores", text(" ", None).replace(".", ","))), subjects=False)


@pytest.mark.parametrize("name", ["Loë Gïlü", "Müller", "Zoë", "Søren", "张三", "李四 王五"])
@pytest.mark.parametrize("rows", [3, 3000])
def test_utf8_is_not_taken_for_another_encoding(name, rows):
    content = f"subject,label,score\n{name},1,−0.5\n" + "a,0,0.3\n" * rows
    assert name in verdet.read(write("s", content)).subjects.names


def test_initials_may_be_na():
    assert len(verdet.read(write("s", "subject,label,score\nNA,1,0.5\nJB,0,0.2\nNan,1,0.3\n")).subjects.names) == 3


def test_joined_sample_tables_have_no_subject_named_subject():
    write("samples", "sample,subject\na1,a\na2,a\nsample,subject\nb1,b\nb2,b\n")
    assert verdet.pairs("samples").subjects == 2


def test_other_containers(monkeypatch):
    frame = pl.read_csv(text().encode(), schema_overrides={"subject": pl.String})
    frame.write_parquet("s.parquet")
    columns = frame.to_dict(as_series=False)
    for source in (
        "s.parquet",
        frame,
        frame.lazy(),
        columns,
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes(),
    ):
        assert_clean(verdet.Trials(source))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text().encode())))
    assert_clean(verdet.read("-"))


def test_workbook():
    with xlsxwriter.Workbook("s.xlsx") as book:
        book.add_worksheet("empty")
        sheet = book.add_worksheet("run 1")
        sheet.write(1, 1, "Door test")
        for number, row in enumerate([("subject", "label", "score"), *((a, int(b), float(c)) for a, b, c in ROWS)], 3):
            sheet.write_row(number, 1, row)
        precise = book.add_worksheet("run 2")
        for number, row in enumerate([("label", "score"), (True, 0.1234567890123), (False, "NaN"), (False, 1e-12)]):
            precise.write_row(number, 0, row)
    with pytest.raises(InputError, match="'run 1', 'run 2'. Name one with sheet="):
        verdet.read("s.xlsx")
    assert_clean(verdet.read("s.xlsx", sheet="run 1"))
    assert verdet.read("s.xlsx", sheet="run 2", missing="drop").score.tolist() == [0.1234567890123, 1e-12]


def test_a_late_float_among_integers():
    for content in (
        "label,score\n" + "1,3\n0,2\n" * 500 + "0,0.7\n",
        '{"label":1,"score":3}\n' * 500 + '{"label":0,"score":0.7}\n',
    ):
        assert verdet.read(write("late", content)).score[-1] == 0.7


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("label,score\n", {}, "no rows"),
        (gzip.compress(text().encode())[:-9], {}, "cut off"),
        (b"PAR1 broken", {}, "Cannot read"),
        (b"PK\x03\x04 broken", {}, "cut off or damaged"),
        (zipped({"a.csv": text(), "b.csv": text()}), {}, "holds the files 'a.csv', 'b.csv'"),
        (text().replace("8,0", "NA,0"), {}, "row 6.*'NA' stands for no id"),
        ("subject1,subject2,score\na,a,0.9\na,nan,0.1\nnan,nan,0.2\n", {}, "row 4.*'nan' stands for no id"),
        ("label score\n1 1 0.2\n2 0 0.1\n3 0 0.5\n", {}, "header lacks a name"),
        ("run,label,score\n1,1,0,85\n2,0,0,25\n3,0,1,5\n", {}, "row 2: 4 fields"),
        ("id\tscore\tlabel\n1\t0.5\t1\t0\n2\t0.4\t0\t1\n3\t0.1\t0\t1\n", {}, "row 2: 4 fields"),
        (bytes(range(256)), {}, "not a table"),
        (text().replace("0.5", "oops"), {}, "row 4, column 'score': 'oops' is not a number"),
        ("target,oops\nnontarget,0.1\ntarget,0.9\nnontarget,0.3\n", {}, "row 1, column 'column_2': 'oops'"),
        ("1\n0 0.1\n1 0.9\n0 0.3\n", {"missing": "drop"}, "row 1: 1 field where 2"),
        (text().replace(",0.5\n", "\n"), {"missing": "drop"}, "row 4: 2 fields where 3"),
        (text(" ").replace("007 0 ", "0 "), {"missing": "drop"}, "row 4: 2 fields where 3"),
        (text().replace("0.5", "0,5"), {}, "row 4: 4 fields"),
        (text().replace("0.5", '"0.5'), {}, "row 4.*quote"),
        (text().replace("0.5", ""), {}, "row 4.*0 genuine and 1 impostor.*missing='reject'"),
        (text().replace("7,0,0.125", "7,2,0.125"), {}, "row 3.*'0', '1', '2'"),
        (text().replace("7,0,0.125", "7,,0.125"), {}, "row 3.*label is blank"),
        (text().replace("7,0,0.125", ",0,0.125"), {}, "row 3.*id is blank"),
        (text(rows=relabelled("genuine", "fraud")), {}, "positive="),
        (text(), {"positive": "yes"}, "positive="),
        (text(header=("subject", "is_impostor", "score")), {"label": "is_impostor"}, "positive="),
        (text(header=("subject", "glasses", "score")), {}, "label="),
        (text(), {"score": "scor"}, "no column 'scor'"),
        ("label,score,Score\n1,2,3\n", {}, "several columns"),
        ("label;score\n1;1,234\n0;2,500\n", {}, "decimals or thousands"),
        ("0.5 1 0.7\n0.2 0 0.1\n", {}, "columns="),
        ("0,1\n1,0.5\n0,0.2\n1,0.7\n", {}, "header or a trial"),
        ("1;0.1\n0,0.2\n1,0.9\n0,0.3\n", {}, "row 1: 1 field"),
        ("genuine,ERR\nimpostor,0.1\nimpostor,0.2\n", {}, "row 1.*'ERR'"),
        ('label,score,note\n1,0.9,"a\n0,0.2,ok\n1,0.1,b"\n0,0.3,ok\n', {}, "row 2.*takes in the rows"),
        ("label,score,\n1,0,95\n0,0,12\n", {}, "decimal comma"),
        ("label,score\n1,90%\n0,30\n", {}, "no percent sign"),
        ("score,decision,is_owner\n.9,1,1\n.8,1,0\n.1,0,1\n", {}, "label="),
        ("score,label (predicted),other\n.9,1,1\n.8,1,0\n.1,0,1\n", {}, "label="),
        (",label\n0,1\n1,0\n2,1\n", {}, "score="),
        ("label,match_value,duration\n1,90,0.5\n0,20,0.7\n", {}, "score="),
        ("label,score,score\n1,2,3\n", {}, "several columns"),
        ("100,10,20\n10,100,30\n20,30,100\n", {"matrix": True}, "probe ids in its first row"),
        (text(), {"matrix": True}, "probe ids in its first row"),
        ('{"label":1,"score":1}\n\n{"label":0,"sco', {}, "row 3: not valid JSON"),
        ('{"label":1,"score":1}\n{"label":0,"score":NaN}', {}, "missing='reject'"),
        (text(), {"columns": "a,b"}, "names 2 columns"),
        (text(), {"where": "score>9"}, "No row"),
        (text(), {"where": "score"}, "COL=VALUE"),
        (text(), {"encoding": "nonsense"}, "unknown encoding"),
        (text(), {"wrong_keyword": 1}, "wrong_keyword"),
        ("label;score;w\n1;0,9;950\n0;0,2;1.401\n", {"weight": "w"}, "row 3.*could mark thousands"),
        ("label,score,w\n1,2,-1\n", {"weight": "w"}, "row 2.*weight"),
        ("label,score,w\n1,2,\n", {"weight": "w"}, "row 2.*weight"),
        ("label,score,n\n1,2,1.5\n", {"count": "n"}, "whole number"),
    ],
)
def test_bad_input_names_its_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        verdet.read(write("s.csv", content), **options)


def test_limits(monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_BYTES", 1 << 20)
    wide = "label,score" + ",x" * 500 + "\n1,0.5" + ",0" * 500 + "\n"
    assert len(verdet.read(write("s", wide + "\n" * 9000))) == 1
    cases = {
        "expands": gzip.compress(b"1,0\n" * 2_000_000),
        "line of over": b"1" * (limits.LINE_BYTES + 1),
        "columns; the limit": b"1," * limits.COLUMNS + b"1\n",
        "row 3: 2 fields": wide + "1,0.5\n" * 9000,
        "9,002 rows and 502 columns": wide + "\n" * 9000 + wide.partition("\n")[2],
        "2,000 rows and 2,001 columns": "".join(f'{{"score":1,"k{n}":1}}\n' for n in range(2000)),
    }
    for message, content in cases.items():
        with pytest.raises(InputError, match=message):
            verdet.read(write("s", content))
    size = limits.GROUPS + 1
    with pytest.raises(InputError, match="groups, the limit"):
        verdet.evaluate({"score": np.ones(size), "label": np.ones(size), "row": np.arange(size)}, by="row")


def test_parquet_that_expands_too_far(monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_BYTES", 1 << 20)
    pl.DataFrame({"vector": np.zeros((10_000, 512), np.float32)}).write_parquet("v.parquet")
    for options in ({"source": "v.parquet"}, {"embeddings": "v.parquet", "samples": {"subject": [1]}}):
        with pytest.raises(InputError, match="expands"):
            verdet.read(**options)


def test_nested_json_stays_text():
    rows = (f'{{"label":1,"score":0.5,"more":{{"u{n}":{"[" * 40}{"]" * 40}}}}}\n' for n in range(3))
    assert verdet.read(write("s", "".join(rows))).frame["more"][2].startswith('{"u2": [[')


@pytest.mark.parametrize("content", [" ", None])
def test_a_stray_cell_far_from_the_table(content):
    with xlsxwriter.Workbook("s.xlsx") as book:
        for name in ("clean", "stray"):
            sheet = book.add_worksheet(name)
            for number, row in enumerate([("label", "score"), (1, 0.9), (0, 0.1)]):
                sheet.write_row(number, 0, row)
        sheet.write("XFD1048576", content, book.add_format({"bold": True}))
    assert len(verdet.read("s.xlsx#clean")) == 2
    with pytest.raises(InputError, match="1,048,576 rows and 16,384 columns") if content else contextlib.nullcontext():
        assert len(verdet.read("s.xlsx#stray")) == 2


@pytest.mark.parametrize("ending", ["1,NA\n", "1,0.5,\n", "Yes,0.5\n", "1,oops\n", "1\n"])
def test_a_long_file_is_read_like_a_short_one(ending):
    def outcome(repeats):
        try:
            return verdet.read(
                write("s", "label,score\n" + "0,0.25\n1,0.75\n" * repeats + ending), missing="drop"
            ).score[-1]
        except InputError as error:
            return str(error).partition(":")[2]

    assert outcome(300) == outcome(2)
