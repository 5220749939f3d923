"""Makes the README's pictures from the demo's door lock. Needs Chromium. Run: python tools/images.py"""

import shutil
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import verdet
from verdet.cli.made_up import door_lock

IMAGES = Path(__file__).parents[1] / "docs" / "images"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def main():
    sets = verdet.split(door_lock(0)).frames
    policy = verdet.choose_threshold(sets["dev"], max_far=0.001, max_frr=0.05).policy
    result = verdet.check(sets["test"], policy, dev=sets["dev"])
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page(
            viewport={"width": 1000, "height": 900}
        )
        for lang, suffix in (("en", ".png"), ("zh", ".zh.png")):
            figure = Figure(figsize=(5, 4.8), layout="constrained")
            verdet.plot.det(result, ax=figure.add_subplot(), lang=lang)
            figure.savefig(IMAGES / f"det{suffix}", dpi=130)
            verdet.save_report(result, report := Path(folder, f"{lang}.html"), lang=lang)
            page.goto(report.as_uri())
            page.screenshot(path=IMAGES / f"report{suffix}")


if __name__ == "__main__":
    main()
