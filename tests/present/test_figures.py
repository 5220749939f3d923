import math
import re
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import matplotlib as mpl
import model
import polars as pl
import pytest
from helpers import two_classes
from matplotlib.figure import Figure

import verdet


def axes():
    return Figure().add_subplot()


@pytest.mark.parametrize("kind", ["png", "pdf", "svg"])
def test_chinese_never_shows_as_boxes(rng, kind):
    result = verdet.evaluate(
        model.independent(rng, 50, 200).with_columns(设备=pl.Series(["红外", "可见光"] * 125)), by="设备"
    )
    for draw in (
        lambda ax: verdet.plot.groups(result, ax=ax),
        lambda ax: verdet.plot.det(result, ax=ax, groups=True, lang="zh"),
    ):
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # Matplotlib warns of each missing glyph.
            draw(axes()).figure.savefig(f"figure.{kind}")
    assert all(
        path.stat().st_size > 1000 for path in verdet.plot.save_plots(result, "out", plot_format=kind, lang="zh")
    )


def test_det_keeps_the_low_far_tail(rng):
    curve = verdet.Curve(genuine=rng.normal(3, 1, 5000), impostor=rng.normal(size=500_000))
    ax = axes()
    assert verdet.plot.det(curve, ax=ax) is ax
    far, frr = ax.lines[0].get_data()
    exact = {(fp, fn) for fp, fn in zip(curve.points().fp.tolist(), curve.points().fn.tolist(), strict=True)}
    drawn = {
        (round(x * 500_000), round(y * 5000))
        for x, y in zip(far, frr, strict=True)
        if x >= 2e-6 and 2e-4 <= y < 1 and x < 1
    }
    assert len(far) < 700 and drawn <= exact and {1, 2, 3, 4, 5} <= {fp for fp, _ in drawn}
    verdet.plot.det({"_other": verdet.Curve(genuine=[1, 3], impostor=[0, 2])}, ax=ax)
    assert "_other" in [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("genuine", "impostor"),
    [
        ([2, 3], [0, 1]),
        ([1, 1], [1, 1]),
        ([math.inf, 1], [-math.inf, math.inf]),
        ([1, 2], []),
        ([1e308, 1], [-1e308, math.nan]),
        ([math.nan], [math.nan]),
    ],
)
def test_degenerate_data_draws(genuine, impostor):
    verdet.save_report(
        verdet.evaluate(two_classes(genuine, impostor), threshold=1, missing="reject", terms="detection"), "r.html"
    )
    page = Path("r.html").read_text("utf-8")
    assert "<svg" in page and not re.search(r"\bnan\b", page, re.IGNORECASE)


@pytest.mark.parametrize("threshold", [-9, 9])
@pytest.mark.parametrize("draw", [verdet.plot.det, partial(verdet.plot.roc, log=True)])
def test_a_far_off_threshold_is_marked_on_the_edge(draw, threshold):
    ax = draw(verdet.Curve(genuine=[2, 3], impostor=[0, 1]), ax=Figure().add_subplot(), threshold=threshold)
    [[x, y]] = next(line for line in ax.lines if line.get_marker() == "o").get_xydata()
    assert ax.viewLim.contains(x, y)


def test_reports_from_two_threads_leave_the_users_settings_alone(monkeypatch):
    result = verdet.evaluate({"score": [1, 3, 2, 4], "label": [0, 0, 1, 1]})
    monkeypatch.setitem(mpl.rcParams, "svg.fonttype", "path")
    monkeypatch.setitem(mpl.rcParams, "hist.bins", 1)
    before = dict(mpl.rcParams)
    with ThreadPoolExecutor(2) as pool:
        saving = [pool.submit(verdet.save_report, result, f"{number}.html") for number in range(4)]
        while not all(report.done() for report in saving):
            mpl.rcParams["hist.bins"] += 1  # The user goes on working.
            before["hist.bins"] += 1
            time.sleep(0.01)
    assert [report.result() for report in saving] == [None] * 4 and dict(mpl.rcParams) == before
    assert len({Path(f"{number}.html").read_text("utf-8") for number in range(4)}) == 1
