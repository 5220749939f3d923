import re
import shutil
from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest

import verdet
from verdet.cli import made_up

HOSTILE = ["<script>alert(1)</script>", "$x^$", "[red]a[/red]", "../x", "=1+1", "\x1b[31m", "_hidden", "{FAR}", "红外"]


@pytest.fixture
def choice(rng):
    return verdet.choose_threshold(
        model.table(rng, 60, mu=5), test=model.table(rng, 60, mu=5, prefix="tester"), max_far=0.05, max_frr=0.2
    )


def test_users_text_stays_text(cli, rng):
    table = model.independent(rng, 300, 900)
    table.with_columns(pl.Series("<b>site", rng.choice(HOSTILE, len(table)))).write_csv("s.csv")
    ran = cli(
        "evaluate",
        "s.csv",
        "--by",
        "<b>site",
        "--note",
        "<i>=</script>",
        "--report",
        "r.html",
        "--plots",
        "out",
        "--curve",
        "c.csv",
    )
    assert "[red]a[/red]" in ran.out and "\x1b" not in ran.out and "{FAR}" in ran.out
    page = Path("r.html").read_text("utf-8")
    assert page.count("<script") == page.count("</script") == 1 and "<b>site" not in page and "<i>" not in page
    assert page.count("$x^$") > 1 and page.count("_hidden") > 1
    assert all(re.fullmatch(r"[a-z-]+\.png", path.name) for path in Path("out").iterdir())
    assert not any(cell.startswith("=") or "\x1b" in cell for cell in pl.read_csv("c.csv")["curve"].unique())


def test_the_report_is_small_and_names_no_one(rng):
    table = model.table(rng, 100, "sparse", "weak", mu=6, prefix="person-")
    goats = table["probe_subject"].is_in(["person-1", "person-2", "person-3"]) & (table["label"] == 1)
    table = table.with_columns(table["score"] - 7 * goats.cast(int), site=pl.int_range(pl.len()) % 200)
    result = verdet.evaluate(table, by="site")
    verdet.save_report(result, "r.html")
    assert Path("r.html").stat().st_size < 2_000_000 and "person-" not in Path("r.html").read_text("utf-8")
    verdet.save_report(verdet.evaluate(table), "r.html", show_ids=True)
    assert "person-2" in Path("r.html").read_text("utf-8")


def test_curve_file_has_every_point(cli, rng):
    model.independent(rng, 500, 3000).write_csv("s.csv")
    cli("evaluate", "s.csv", "--curve", "c.csv", "--ties", "reject")
    points, curve = pl.read_csv("c.csv"), verdet.evaluate("s.csv", ties="reject").curve
    assert len(points) == 3501 and points["far_high"].count() > 500
    assert all(
        (curve.at_threshold(t).fp, curve.at_threshold(t).fn) == (fp, fn)
        for t, fp, fn in points["threshold", "fp", "fn"].rows()
    )


def test_notebooks(choice, rng):
    assert "PASS" in repr(choice) and "<table>" in choice._repr_html_() and "<table>" in choice.curve._repr_html_()
    assert "EER" in repr(choice.curve) and choice.to_frame()["far_at_most"][0] == choice.test.far.at_most
    result = verdet.evaluate(
        model.independent(rng, 50, 200).with_columns(site=np.arange(250) % 2), by="site", far=[0.1, 0.2]
    )
    assert result.to_frame("groups")["value", "target_far"].rows() == [("0", 0.1), ("0", 0.2), ("1", 0.1), ("1", 0.2)]


@pytest.fixture
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (path := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield driver.chromium.launch(executable_path=path, args=quiet)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_explorer_in_a_browser(browser, choice, lang):
    verdet.save_report(choice, "r.html", lang=lang)
    address, page, complaints, requests = (
        Path("r.html").resolve().as_uri(),
        browser.new_page(viewport={"width": 375, "height": 800}),
        [],
        [],
    )
    page.on("console", complaints.append)
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)

    def shown(name):
        return page.locator(f"[data-show={name}]").inner_text()

    assert float(shown("threshold")) == choice.threshold
    seen = set()
    for key in ("ArrowRight", "PageUp", "Home", "PageUp", "End"):
        page.locator("#slider").press(key)
        counts = choice.curve.at_threshold(float(shown("threshold")))
        assert [shown(name) for name in ("tp", "fn", "fp", "tn")] == [
            f"{n:,}" for n in (counts.tp, counts.fn, counts.fp, counts.tn)
        ]
        seen.add((counts.threshold, page.locator("#det .mark").get_attribute("style")))
    assert len({threshold for threshold, _ in seen}) == 5 and len({style for _, style in seen}) >= 3
    assert (complaints, requests, page.evaluate("document.documentElement.scrollWidth")) == ([], [address], 375)
    plain = browser.new_context(java_script_enabled=False).new_page()
    plain.goto(address)
    assert (
        plain.locator(".answer").is_visible()
        and plain.locator("#det svg").is_visible()
        and not plain.locator("#slider").is_visible()
    )


def test_a_sentence_on_groups_speaks_for_every_threshold():
    result = verdet.evaluate(made_up.door_lock(0), by="light")
    text = " ".join(repr(result).split())
    differing = sorted(test.threshold for test in result.group_tests if test.frr.p < 1e-5)
    assert len(differing) == 3 and f"FRR differs by 'light' at thresholds {', '.join(map(str, differing))} (" in text
    assert "No evidence that FRR" not in text and "No evidence that FAR differs by 'light' at thresholds 0.3" in text


def test_weighted_rates_stand_apart_from_the_counts():
    table = {
        "score": [0.9] * 10 + [0.1] * 10 + [0.9] * 80 + [0.1] * 900,
        "is_fraud": [1] * 20 + [0] * 980,
        "amount": [1000] * 10 + [10] * 990,
    }
    for result in (
        verdet.evaluate(table, weight="amount", threshold=0.5),
        verdet.check(table, weight="amount", threshold=0.5, max_fpr=0.2),
    ):
        text = " ".join(repr(result).split())
        assert "0.9901% weighted" in text and "10 of 20 90 of 1,000" in text and "(10/20)" not in text
    assert result.to_dict()["test"]["frr"]["weighted"]
    assert "weighted" not in verdet.evaluate(table, threshold=0.5).to_json()


def test_the_explorer_starts_at_each_scenario_s_own_threshold(browser):
    sets = verdet.split(made_up.door_lock(0)).frames
    choice = verdet.choose_threshold(sets["dev"], max_far=0.001, max_frr=0.05, threshold_by="light", test=sets["test"])
    verdet.save_report(choice, "r.html")
    page = browser.new_page(viewport={"width": 375, "height": 800})
    page.goto(Path("r.html").resolve().as_uri())

    def shown(*names):
        return [float(page.locator(f"[data-show={name}]").inner_text().strip("%").replace(",", "")) for name in names]

    assert "Counted on the test data" in page.locator("#explorer").inner_text()
    for scenario in choice.scenarios:
        page.select_option("#scenario", scenario.value)
        shipped = [scenario.threshold, scenario.test.fp, scenario.test.fn]
        assert shown("threshold", "fp", "fn") == shipped
        assert page.locator(".mark:visible").count() == page.locator("#det-groups .mark:visible").count() == 1
        page.select_option("#typed-kind", "far")
        page.fill("#typed", "5")
        assert 3.5 < shown("far")[0] <= 5
        page.click("#back")
        assert shown("threshold", "fp", "fn") == shipped
    assert page.evaluate("document.documentElement.scrollWidth") == 375
