"""Tables for papers and spreadsheets, and numbers as the field writes them."""

import csv
import re
import shutil
import subprocess
from pathlib import Path

import model
import numpy as np
import openpyxl
import polars as pl
import pytest
from markdown_it import MarkdownIt
from markupsafe import escape

import verdet

NAMES = ["=1+1", "a|b *c* <i>d</i>", r"\input{x} 5% $_^#&~", "[1]", "007"]


@pytest.fixture
def table(rng):
    return verdet.table({name: model.independent(rng, 200, 300, 1 + at) for at, name in enumerate(NAMES)}, show="eer")


def test_a_workbook_has_numbers_as_numbers_and_text_as_text(table):
    table.export("t.xlsx")
    header, *rows = openpyxl.load_workbook("t.xlsx").active.iter_rows()
    assert [cell.value for cell in header[:4]] == ["System", "EER", "EER low", "EER high"]
    for cells, row in zip(rows, table.rows, strict=True):
        eer = row.metrics["eer"]
        assert (cells[0].value, cells[0].data_type, cells[1].font.b) == (row.system, "s", bool(row.best))
        assert [cell.value for cell in cells[1:4]] == pytest.approx([eer.value, eer.low, eer.high])


def test_csv_has_every_digit_and_no_formula(table):
    table.export("t.csv")
    rows = list(csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines()))
    assert [row["System"] for row in rows] == ["'=1+1", *NAMES[1:]]
    assert [float(row["EER"]) for row in rows] == [row.metrics["eer"].value for row in table.rows]


def test_markdown_shows_names_as_they_are(table):
    table.export("t.md")
    page = MarkdownIt("commonmark").enable("table").render(Path("t.md").read_text("utf-8"))
    assert re.findall(r"<tr>\n<td>(.*)</td>", page) == [*map(escape, NAMES)] and page.count("<strong>") == 1


def test_latex_escapes_names(table):
    table.export("t.tex")
    text = Path("t.tex").read_text("utf-8")
    assert r"\toprule" in text and r"\input{" not in text and r"5\% \$\_" in text and "\n[1]" not in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(table, dev):
    table.export("a.tex")
    verdet.evaluate(dev.with_columns(site=np.resize(NAMES, len(dev))), by="site", show="ks").export("b.tex")
    verdet.table({"λ=0.1 β": dev}).export("c.tex")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input a \input b \input c \end{document}"
    )
    ran = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, check=False)
    assert ran.returncode == 0, ran.stdout[-1000:]


def test_an_export_never_takes_the_place_of_its_input(dev, cli):
    dev.write_csv("scores.csv")
    for name in ("scores.csv", "t.docx"):
        assert cli("evaluate", "scores.csv", "--export", name).status == 2
    assert pl.read_csv("scores.csv").equals(dev)


def test_digits(cli):
    counts = ["counts", "--fp", 1, "--tn", 1_065_000, "--fn", 4095, "--tp", 95_906]
    assert "9.39e-7" in cli(*counts).text and "4.095% " in cli(*counts).text
    assert "4.09496% " in cli(*counts, "--digits", 6).text


@pytest.mark.parametrize("options", [{}, {"block_size": 64}])
def test_thresholds_are_short_and_give_their_counts(rng, options):
    subject = np.arange(60).repeat(4)
    vectors = (rng.normal(size=(60, 24))[subject] + rng.normal(size=(240, 24))).astype(np.float32)
    result = verdet.evaluate(embeddings=vectors, samples=subject, far=[0.1, 0.01], **options)
    for point in (result.eer.point, *result.points):
        [again] = verdet.evaluate(embeddings=vectors, samples=subject, threshold=point.threshold, **options).points
        assert len(repr(point.threshold)) <= 9 and (again.fp, again.fn) == (point.fp, point.fn)


def test_lines_break_between_words(cli, monkeypatch, dev):
    dev.write_csv("scores.csv")
    words = []
    for width in (60, 300):
        monkeypatch.setenv("COLUMNS", str(width))
        words.append(sorted(cli("evaluate", "scores.csv", "--show", "tar@1e-2").out.split()))
    assert words[0] == words[1]
