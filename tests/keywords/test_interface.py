"""What an editor, ``help()`` and an error show of the options."""

import inspect
import re
from pathlib import Path

import pytest

import verdet
from verdet.cli.commands import COMMANDS
from verdet.keywords.kinds import declared

MISTAKES = [
    'verdet.evaluate("s.csv", fars=0.01)',
    'verdet.evaluate("s.csv", interval="bootsrap")',
    "verdet.evaluate(3.14)",
    'verdet.plan(by="nonsense")',
    'verdet.check("s.csv", max_far=[0.1])',
    "verdet.counts(fp=0, tn=5).point.far.at_mots",
    'verdet.Curve(genuine=[1], impostor=[0], ties="acept")',
    'verdet.plot.det(verdet.evaluate("s.csv"), lang="fr")',
]
SOUND = """
import numpy as np, polars as pl, pathlib, verdet
result: verdet.Evaluation = verdet.evaluate(pl.DataFrame(), far=[0.01, "0.1%"], by="site", interval="bootstrap")
curve = verdet.Curve(genuine=np.ones(3), impostor=range(3))
choice = verdet.choose_threshold(curve, test=pathlib.Path("t.csv"), max_far="1%", note={"model": 3})
verdet.check(verdet.read("t.csv"), choice, dev={"score": [1.0]}).test.far.at_most
verdet.compare({"old": result, "new": result}, threshold=0.5)
verdet.evaluate(embeddings=np.ones((2, 2)), samples="samples.csv", dcf=(0.01, 1, 10))
verdet.plot.det({"a": curve, "b": result})
"""


def test_a_type_checker_finds_mistakes():
    api = pytest.importorskip("mypy.api")
    Path("use.py").write_text(SOUND + "\n".join(MISTAKES))
    report, *_ = api.run(["use.py"])
    lines = (SOUND + "\n".join(MISTAKES)).splitlines()
    assert list(dict.fromkeys(lines[int(n) - 1] for n in re.findall(r"use.py:(\d+): error", report))) == MISTAKES, (
        report
    )


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "demo"])
def test_help_lists_each_keyword(name):
    function = getattr(verdet, "choose_threshold" if name == "threshold" else name)
    assert declared(COMMANDS[name].takes).keys() <= inspect.signature(function).parameters.keys()
    assert all(
        re.search(rf"(?m)^ *\*?(\w+, )?{keyword}(, \w+)? :", function.__doc__)
        for keyword in inspect.signature(function).parameters
    )
    assert all(f"{heading}\n---" in function.__doc__ for heading in ("Parameters", "Returns", "References", "Examples"))
    assert "--" not in re.sub("---+", "", function.__doc__)


def test_an_error_names_the_keyword_in_python_and_the_flag_in_a_shell(cli):
    with pytest.raises(verdet.InputError, match="^max_far= must be"):
        verdet.plan(max_far="--x")
    assert cli("plan", "--max-far", "x").error.startswith("Error: --max-far must be")
    with pytest.raises(verdet.InputError, match="'fars' does not apply here. Did you mean 'far'?"):
        verdet.evaluate("s.csv", fars=0.01)
    with pytest.raises(verdet.InputError, match="'--max-far'"):  # A user's own text stays as it is.
        verdet.evaluate({"score": [1, 2], "label": [0, 1]}, by="--max-far")
