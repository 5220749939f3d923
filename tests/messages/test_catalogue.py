import importlib.util
import re
from pathlib import Path

import polars as pl
from helpers import two_classes

import verdet
from verdet.messages.text import catalogue


def test_every_text_has_a_chinese_translation():
    spec = importlib.util.spec_from_file_location("messages", Path(__file__).parents[2] / "tools" / "messages.py")
    tool = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tool)
    chinese = catalogue("zh")
    assert set(tool.templates()) == set(chinese), "run python tools/messages.py"
    for english, translated in chinese.items():
        assert set(re.findall(r"\{(\w+)", english)) == set(re.findall(r"\{(\w+)", translated)), english


def test_chinese_output(cli):
    pl.DataFrame(two_classes([1, 2, 5], [3, 4, 6])).write_csv("s.csv")
    said = cli("evaluate", "s.csv", "--lang", "zh").out
    assert all(term in said for term in ("误接受率", "误拒绝率", "等错误率", "阈值", "警告"))
    english, chinese = (cli("evaluate", "s.csv", "--json", "--lang", lang).json for lang in ("en", "zh"))
    assert english["eer"] == chinese["eer"] and [f["code"] for f in english["findings"]] == [
        f["code"] for f in chinese["findings"]
    ]
    assert chinese["findings"] == verdet.evaluate("s.csv").to_dict(lang="zh")["findings"] != english["findings"]
    assert "错误：--far 必须" in cli("evaluate", "s.csv", "--far", 9, "--lang", "zh").error
