"""What libraries do to a file on its way in, and guessed encodings."""

import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from helpers import codes, write

import verdet
from verdet import InputError


@pytest.mark.parametrize("rows", [[0], [3], [9], [8, 9]])
def test_error_cells_are_missing_scores(rows):
    with xlsxwriter.Workbook("g.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["score", *np.linspace(0.6, 0.9, 10)])
        for row in rows:
            sheet.write_formula(row + 1, 0, "=1/0", value="#DIV/0!")
    lists = {"genuine_scores": "g.xlsx", "impostor_scores": [0.1]}
    frr = verdet.evaluate(**lists, missing="reject", threshold=0.5).points[0].frr
    assert (frr.errors, frr.total) == (len(rows), 10)
    with pytest.raises(InputError, match=f"row {rows[0] + 2}"):
        verdet.read(**lists)


def test_long_ids_keep_their_digits_across_shards():
    Path("s").mkdir()
    rows = {"label": [1, 0], "score": [0.9, 0.1]}
    pl.DataFrame(rows | {"subject": [110101199001011234, 110101199001011235]}).write_parquet("s/0.parquet")
    pl.DataFrame(rows | {"subject": [7.0, 8.0]}).write_parquet("s/1.parquet")
    assert verdet.evaluate("s").trials.subjects == 4


@pytest.mark.parametrize("block_size", [None, 300])
@pytest.mark.parametrize("source", ["run=1/t", "run=1/t/**/*.parquet"])
def test_hive_partitions_are_columns(dev, source, block_size):
    table = dev.with_columns(site=np.resize(["a b", "北京"], len(dev)))
    table.write_parquet("t", partition_by=["label", "site"])
    for path in Path("t").rglob("*.parquet"):
        pl.read_parquet(path, hive_partitioning=False).select("score").write_parquet(path)
    Path("run=1").mkdir()
    Path("t").rename("run=1/t")
    found, expected = verdet.evaluate(source, by="site", block_size=block_size), verdet.evaluate(table, by="site")
    assert [(g.value, g.auc.value) for g in found.groups] == [(g.value, g.auc.value) for g in expected.groups]


def test_dictionary_encoded_parquet_is_no_bomb():
    rows = pl.int_range(3_000_000)
    notes = {
        name: pl.lit(f"{name}: the model and the camera that were used for the whole of this run") for name in "ab"
    }
    pl.select(label=rows % 2, score=(rows % 2 + rows // 10**6).cast(float), **notes).write_parquet("s.parquet")
    assert len(verdet.read("s.parquet")) == 3_000_000


def lit(first, second, header="score,label,light"):
    return "\n".join([header, *(f"{n % 2 + n / 50},{n % 2},{(first, second)[n // 10]}" for n in range(20))])


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("gbk", "A区 B区"), ("big5", "白天 夜間"), ("cp932", "昼間 夜間"), ("cp1252", "Zürich Genève")],
)
def test_guessed_text_names_no_group(cli, encoding, names):
    write("s.csv", lit(*names.split()).encode(encoding))
    assert "guessed-encoding" in codes(verdet.evaluate("s.csv"))
    lines = cli("s.csv", "--by", "light", "--json").error.splitlines()
    command = next(lines[at + 1] for at, line in enumerate(lines) if at and names.split()[0] in line)
    result = cli(*shlex.split(command)[1:]).json
    assert sorted(group["value"] for group in result["groups"]) == sorted(names.split())
    assert "guessed-encoding" not in [finding["code"] for finding in result["findings"]]
    with pytest.raises(InputError, match="encoding"):
        verdet.choose_threshold("s.csv", threshold_by="light", max_far=0.5, save="p.json")
    assert not Path("p.json").exists()


@pytest.mark.parametrize(("header", "by"), [("分数,label,light", "light"), ("score,label,光照", "光照")])
def test_a_known_word_confirms_the_encoding(header, by):
    write("s.csv", lit("白天", "夜间", header).encode("gbk"))
    assert {group.value for group in verdet.evaluate("s.csv", by=by).groups} == {"白天", "夜间"}


def test_utf8_with_a_stray_byte_is_not_garbled():
    write("s.csv", lit("été,ok", "hiver,ok", "score,label,light,note").encode() + b"\xb0")
    with pytest.raises(InputError, match="'été', it is UTF-8 with stray bytes"):
        verdet.evaluate("s.csv", by="light")


def test_unicode_twins_are_one_subject_and_one_group():
    table = {"score": [0.9, 0.1, 0.8, 0.2], "label": [1, 0, 1, 0], "subject": ["Jos\u00e9", "Jose\u0301", "Ａ1", "A1"]}
    assert verdet.evaluate(table).trials.subjects == len(verdet.evaluate(table, by="subject").groups) == 2


def test_no_id_is_no_sample():
    table = {"reference": ["a", "NA", "c"], "probe": ["d", "NA", "f"], "score": [0.9, 0.8, 0.2], "label": [1, 1, 0]}
    with pytest.raises(InputError, match="row 2.*'NA' stands for no id"):
        verdet.read(table)


@pytest.mark.parametrize("days", ["", "-15"])
def test_a_year_month_is_the_whole_month(days):
    table = {
        "month": [f"2024-{month:02}{days}" for month in (7, 8, 8, 9, 9, 9, 10)],
        "score": range(7),
        "label": [1] * 7,
    }
    kept = {sign: len(verdet.read(table, where=f"month{sign}2024-8")) for sign in ("<", "<=", "=", "!=", ">=", ">")}
    assert kept == {"<": 1, "<=": 3, "=": 2, "!=": 5, ">=": 6, ">": 4}
