import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import model
import pytest
from helpers import write

import verdet
from verdet.cli.commands import COMMANDS, parser

POSIX = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


COMMAND = [sys.executable, "-m", "verdet"]


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.fixture
def scores(rng):
    model.table(rng, 40).write_csv("scores.csv")
    return "scores.csv"


def test_default_output_fits_a_screen(cli, rng):
    model.independent(rng, 2000, 150_000).write_csv("scores.csv")
    lines = cli("evaluate", "scores.csv").out.splitlines()
    assert len(lines) <= 25 and max(map(len, lines)) <= 80


def test_json_document(cli, scores):
    document = cli(
        "evaluate", scores, "--threshold", -0.5, "--frr", "1/10", "--far", "1%", "--note", "model=v3", "--json"
    ).json
    assert [point["target"] for point in document["points"]] == [{"far": 0.01}, {"frr": 0.1}, None]
    assert (document["schema_version"], document["rule"], document["run"]["notes"]) == (1, ">=", {"model": "v3"})
    assert document["run"]["command"].startswith("verdet evaluate scores.csv --threshold -0.5")
    assert (
        len(document["run"]["inputs"][0]["sha256"]) == 64
        and document["run"]["hardware"]["role"] == "evaluating machine"
    )
    assert {**document, "run": None} == {
        **verdet.evaluate(scores, threshold=-0.5, frr=0.1, far=0.01).to_dict(),
        "run": None,
    }
    assert [point["target"]["far"] for point in cli("evaluate", scores, "--json").json["points"]] == [1e-2, 1e-3, 1e-4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate absent.csv", "Cannot read absent.csv"),
        ("evaluate", "Give one score file"),
        ("evaluate scores.csv --far 5", "from 0 to 1"),
        ("evaluate scores.csv --confidence 95", "below 1"),
        ("evaluate scores.csv --threshold nan", "finite"),
        ("evaluate scores.csv --ties maybe", "accept"),
        ("evaluate scores.csv --replicates 1000000000", "100,000"),
        ("evaluate scores.csv --nonsense", "There is no option"),
        ("evaluate absent.csv --report no/folder/r.html", "Cannot write"),
        ("evaluate scores.csv --report ./scores.csv", "is an input"),
        ("evaluate scores.csv --curve a --report a", "same name"),
        ("evaluate scores.csv --plots scores.csv", "is an input"),
        ("threshold scores.csv --pick eer --save scores.csv", "is an input"),
        ("counts --tp 1", "--tp with --fn"),
        ("counts --fp -1 --tn 5", "whole number"),
        ("counts --fp 1 --tn 5 --by site", "--by"),
        ("plan", "--max-far"),
    ],
)
def test_bad_usage(cli, scores, arguments, message):
    before, ran = Path(scores).read_bytes(), cli(*arguments.split(), "--json")
    assert (ran.status, ran.out, files(), Path(scores).read_bytes()) == (2, "", [scores], before)
    assert message in ran.error and ran.error.count("\n") == 1


@pytest.mark.parametrize("name", COMMANDS)
def test_help_starts_with_an_example(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli(name, "--help").out.splitlines()
    assert lines[0].startswith(f"Example: verdet {name} ") and len(lines) <= 24
    everything = cli(name, "--help-all").out.split()
    assert all(option.flag in everything for option in COMMANDS[name].options)


def test_help_in_chinese(cli):
    chinese, english = cli("check", "--help", "--lang", "zh").out, cli("check", "--help").out
    assert chinese.startswith("示例：verdet check") and "是否满足要求？" in chinese and "要评判的策略文件。" in chinese
    assert "Does it meet the requirement?" in english


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion(shell):
    assert all(word in parser().generate_completion(shell=shell) for word in ("threshold", "max-far"))


@pytest.mark.skipif(not shutil.which("bash") or os.name != "posix", reason="needs bash")
@pytest.mark.parametrize("typed", ["evaluate sco", "check x --policy sco", "evaluate x --key sco", "split sco"])
def test_bash_completes_file_names(scores, typed):
    script = f"""{parser().generate_completion(shell="bash")}
        COMP_WORDS=(verdet {typed}) COMP_CWORD={len(typed.split())} COMP_LINE="verdet {typed}"
        _verdet; echo $COMPREPLY"""
    assert subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout.split() == [scores]


def test_no_temporary_file_is_left(scores, tmp_path):
    Path("temporary").mkdir()
    environment = os.environ | dict.fromkeys(("TMPDIR", "TEMP"), str(tmp_path / "temporary"))
    subprocess.run([*COMMAND, "evaluate", "s*.csv", "--block-size", "100"], env=environment, check=True)
    assert not list(Path("temporary").iterdir())


def test_a_full_disk_loses_no_file(cli, scores, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write("policy.json", "kept")
    monkeypatch.setattr(os, "fsync", full)
    ran = cli("threshold", scores, "--pick", "eer", "--save", "policy.json")
    assert ran.status == 2 and "No space left" in ran.error
    assert (Path("policy.json").read_text(), files()) == ("kept", ["policy.json", scores])


@pytest.mark.parametrize("encoding", ["ascii", "gbk"])
def test_narrow_terminals(scores, encoding):
    ran = subprocess.run(
        [*COMMAND, "evaluate", scores, "--lang", "zh"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": encoding},
    )
    assert (ran.returncode, ran.stderr) == (0, b"") and "AUC" in ran.stdout.decode(encoding)


@POSIX
@pytest.mark.parametrize("more", [[], ["--json"]])
def test_a_closed_pipe(scores, more):
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run([*COMMAND, "evaluate", scores, *more], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (141, b"")


@POSIX
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_nothing_half_written(scores, name):
    number = getattr(signal, name)
    running = subprocess.Popen(
        [*COMMAND, "evaluate", scores, "--report", "r.html"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    while running.poll() is None and not any(Path().glob(".verdet-*")):
        time.sleep(0.005)
    time.sleep(0.05)
    running.send_signal(number)
    assert (running.communicate()[1], running.returncode, files()) == (b"", 128 + number, [scores])


def test_only_what_is_needed_is_imported(scores):
    def imported(code):
        script = f"import sys, verdet\n{code}\nprint(*sys.modules)"
        return set(
            subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
        )

    assert not imported("verdet.Curve(genuine=[1], impostor=[0]).eer()") & {"scipy", "polars"}
    assert not imported("from verdet.cli.run import run; run(['evaluate', 'scores.csv'])") & {
        "matplotlib",
        "scipy.stats",
        "jinja2",
        "torch",
    }


def test_demo(cli):
    ran = cli("demo", "here")
    assert ran.status == 0 and all(
        text in ran.text for text in ("$ verdet check", "PASS.", "score-shift", "per attempt")
    )
    assert "already holds" in cli("demo", "here").error


def test_a_file_alone_is_evaluated_and_only_a_near_miss_is_offered(cli, dev):
    dev.write_csv("s.csv")
    assert cli("s.csv").out == cli("evaluate", "s.csv").out != ""
    assert "Did you mean 'evaluate'" in cli("evalute", "s.csv").error
    assert "Did you mean '--threshold'" in cli("s.csv", "--treshold", 1).error
    assert "Did you mean 'score'" in cli("s.csv", "--score", "scor").error
    for line in ("banana", "s.csv --colour red", "s.csv --by site"):
        assert cli(*line.split()).status == 2 and "Did you mean" not in cli(*line.split()).error
