import bz2
import contextlib
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from helpers import codes, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import verdet
from verdet import InputError, limits

ROWS = [("007", "1", "0.853"), ("7", "0", "0.125"), ("007", "0", "0.5"), ("8", "1", "0.75"), ("8", "0", "-0.25")]


def text(separator=",", header=("subject", "label", "score"), rows=ROWS, ending="\n"):
    return ending.join(separator.join(row) for row in [*([header] if header else []), *rows]) + ending


def relabelled(positive, negative):
    return [(who, positive if label == "1" else negative, score) for who, label, score in ROWS]


def zipped(files):
    with zipfile.ZipFile(stored := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stored.getvalue()


def assert_clean(trials, *, subjects=True):
    assert trials.score.tolist() == [0.853, 0.125, 0.5, 0.75, -0.25]
    assert trials.kinds.tolist() == [1, 0, 0, 1, 0]
    assert not subjects or trials.subjects.names.to_list() == ["007", "7", "8"]


CHINESE = text(header=("用户", "标签", "相似度"), rows=relabelled("本人", "非本人"))
AS_SAVED = {
    "commas": text(),
    "tabs": text("\t"),
    "pipes": text("|"),
    "semicolons and decimal commas": text(";").replace(".", ","),
    "quoted decimal commas": text(rows=[(a, b, f'"{c.replace(".", ",")}"') for a, b, c in ROWS]),
    "runs of spaces": "  " + text("   ", ending=" \n "),
    "spaces and tabs": text(" \t", ending="\r\n"),
    "comma and space": text(", "),
    "full-width commas": text("，"),
    "windows lines": text(ending="\r\n"),
    "old mac lines": text(ending="\r"),
    "no last newline": text().strip(),
    "byte-order mark": "\ufeff" + text(),
    "utf-16": text("\t").encode("utf-16"),
    "gbk": CHINESE.encode("gbk"),
    "chinese": CHINESE,
    "gzip": gzip.compress(text().encode()),
    "xz": lzma.compress(text().encode()),
    "bzip2": bz2.compress(text().encode(), 1),
    "zip": zipped({"run/": "", "run/s.csv": text(), "__MACOSX/run/._s.csv": "x"}),
    "a line break in the header": text(header=('"Subject\nID"', "label", '"score\r\n(cosine,\nraw)"')),
    "a line break in the title": '"Door test\n2025",,\n' + text(),
    "a line break in a note": text(header=("subject", "label", "score", "note"), rows=[(*r, '"a\nb c"') for r in ROWS]),
    "spaces and decimal commas": text(" ").replace(".", ","),
    "row names from R": text(" ", rows=[(f'"{n}"', *row) for n, row in enumerate(ROWS, 1)]),
    "row names from R, between commas": text(rows=[(f'"{n}"', *row) for n, row in enumerate(ROWS, 1)]),
    "numbered rows that end in a separator": "trial;subject;label;score\n"
    + text(";", None, [(f'"{n}"', *r, "") for n, r in enumerate(ROWS)]),
    "a repeated header": text(rows=ROWS[:2]) + text(rows=ROWS[2:]),
    "all quoted": '"' + text('","', ending='"\n"')[:-1],
    "title": "Door test, 2025\n\n" + text(),
    "title with a usual name": "Score report,,\nrun,12,\n" + text(),
    "comment header": "# made by a script\n# " + text(" "),
    "excel hint": "sep=;\n" + text(";"),
    "empty rows": "\n" + text(ending="\n\n,,\n"),
    "trailing columns": text(ending=",,\n"),
    "some trailing commas": text().replace("0.5\n", "0.5,\n"),
    "pandas index": text(header=("", "subject", "label", "score"), rows=[(str(n), *row) for n, row in enumerate(ROWS)]),
    "case and spaces": text(header=("Subject ID", " LABEL", "Score (cosine)"), rows=relabelled("Genuine ", "IMPOSTOR")),
    "percent": text(
        rows=[(a, b, c) for (a, b, _), c in zip(ROWS, ("85.3%", "12.5 %", "50%", "75%", "-25%"), strict=True)]
    ),
    "float labels": text(rows=relabelled("1.0", "0.0")),
    "a label that names its column": text(
        header=("subject", "target", "score"), rows=relabelled("target", "nontarget")
    ),
    "inch mark": text(header=("subject", "label", "score", "note"), rows=[(*row, "ok") for row in ROWS]).replace(
        "0.5,ok", '0.5,5" screen'
    ),
    "two files joined": text().replace("\n8,1", "\n\ufeff8,1") + "\x1a",
    "json columns": '{"subject": ["007", "7", "007", "8", "8"], '
    '"label": [1, 0, 0, true, 0], "score": [0.853, 0.125, 0.5, 0.75, -0.25]}',
    "float ids": text().replace("8,1", "8.0,1"),
    "json lines": "\n".join(f'{{"subject": "{a}", "label": {b}, "score": {c}}}' for a, b, c in ROWS),
    **{
        f"{p}/{n}": text(rows=relabelled(p, n))
        for p, n in [
            ("1", "-1"),
            ("TRUE", "false"),
            ("Yes", "No"),
            ("target", "non-target"),
            ("bonafide", "spoof"),
            ("fraud", "legit"),
        ]
    },
}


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
    pl.DataFrame({"vector": np.zeros((1000, 512), np.float32)}).write_parquet("v.parquet")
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


PIECES = [
    "label",
    "score",
    "reference",
    "probe",
    "subject",
    "0",
    "1",
    "0.5",
    "-1",
    "nan",
    "inf",
    "target",
    "a",
    "本人",
    "1e999",
    "5%",
    '"',
    "#",
    "{",
    "'=",
]


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.sampled_from([*PIECES, "", " ", "\r"]), max_size=5), max_size=6),
    st.sampled_from(",; \t"),
    st.sampled_from(
        [
            {},
            {"matrix": True},
            {"key": "fuzz"},
            {"metadata": "fuzz"},
            {"missing": "reject"},
            {"missing": "drop", "by": "1"},
        ]
    ),
)
def test_fuzzed_text_gives_a_result_or_our_own_error(rows, separator, options):
    Path("fuzz").write_bytes("\n".join(separator.join(row) for row in rows).encode())
    with contextlib.suppress(InputError):
        assert "NaN" not in verdet.evaluate("fuzz", **options).to_json()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["gzip", "zip", "xz", "bzip2", "json lines", "utf-16", "gbk", "all quoted"]),
    st.integers(0, 200),
    st.binary(max_size=4),
    st.booleans(),
)
def test_damaged_files_give_a_result_or_our_own_error(form, at, noise, cut):
    content = Path(write("fuzz", AS_SAVED[form])).read_bytes()
    with contextlib.suppress(InputError):
        assert len(verdet.read(write("fuzz", content[:at] + noise + (b"" if cut else content[at + len(noise) :])))) > 0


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


def test_a_sample_list_with_no_header():
    write("samples", "".join(f"p{n // 2}/{n % 2}.jpg\n" for n in range(12)))
    assert verdet.pairs("samples", subject_pattern="^([^/]+)/").possible.impostor == 60
    assert sum(part.rows for part in verdet.split("samples", subject_pattern="^([^/]+)/").sets) == 12


def test_numeric_metadata_stays_numeric():
    scores = {"subject": list("ab") * 10, "label": [1] * 20, "score": list(range(20))}
    assert len(verdet.read(scores, metadata=write("m", "id,age\na,9\nb,30\n"), where="probe_age>=22")) == 10
