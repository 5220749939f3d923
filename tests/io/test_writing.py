import threading
from pathlib import Path

import model
import polars as pl
import pytest
from helpers import write

import verdet
from verdet import InputError
from verdet.io import files
from verdet.trials.protocols import set_files


@pytest.fixture
def scores(rng):
    model.table(rng, 30).write_csv("scores.csv")
    return "scores.csv"


def held(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        "evaluate scores.csv --report x.xlsx",
        "evaluate scores.csv --report x.pdf",
        "evaluate scores.csv --curve x.xlsx",
        "evaluate scores.csv --plots x.png",
        "threshold scores.csv --pick eer --save x.yaml",
        "split scores.csv --out x.csv",
        "pairs scores.csv --out x.json",
    ],
)
def test_a_suffix_that_does_not_fit_is_refused(cli, scores, arguments):
    ran = cli(*arguments.split())
    assert (ran.status, held()) == (2, [scores]) and arguments.split()[-1] in ran.error


def test_suffixes_in_python_and_in_capitals(cli, scores):
    choice = verdet.choose_threshold(scores, pick="eer")
    for save in (lambda: verdet.save_report(choice, "r.docx"), lambda: choice.policy.save("p.pkl")):
        with pytest.raises(InputError, match="what its name says"):
            save()
    assert cli("evaluate", scores, "--curve", "C.PARQUET").status == 0 and len(pl.read_parquet("C.PARQUET")) > 100


def test_a_draft_stands_beside_its_target():
    Path("out").mkdir()
    with files.atomic_path("out/a.csv", files.TABLE) as draft:
        assert draft.parent == Path("out").resolve() and not Path("out/a.csv").exists()
        draft.write_text("a")
    assert held("out") == ["a.csv"] and Path("out/a.csv").stat().st_mode == Path(write("b", "")).stat().st_mode


def test_overwriting_a_split_leaves_no_stale_set(scores):
    pl.read_csv(scores).write_parquet("scores.parquet")
    verdet.split(scores, out="sets", shares="0.4,0.3,0.3")
    write("sets/notes.csv", "mine\n1\n")
    with pytest.raises(InputError, match="overwrite=True"):
        verdet.split("scores.parquet", out="sets")
    verdet.split(scores, out="sets", overwrite=True)
    assert held("sets") == ["dev.csv", "notes.csv", "test.csv"]
    verdet.split("scores.parquet", out="sets", overwrite=True)
    assert held("sets") == ["dev.parquet", "notes.csv", "test.parquet"]
    verdet.split(scores, out="named", shares="a=0.5,b=0.5")
    for overwrite in (False, True):
        with pytest.raises(InputError, match="'a.csv', 'b.csv', which may be sets"):
            verdet.split(scores, out="named", overwrite=overwrite)
    assert held("named") == ["a.csv", "b.csv"]


def test_a_split_keeps_its_input_and_a_lone_file_of_the_user(scores):
    Path(scores).rename("train.csv")
    for _ in range(2):
        verdet.split("train.csv", out=".", overwrite=True)
    assert held() == ["dev.csv", "test.csv", "train.csv"]
    Path("own").mkdir()
    write("own/train.csv", "mine\n1\n")
    for _ in range(2):
        verdet.split("train.csv", out="own", overwrite=True)
    assert held("own") == ["dev.csv", "test.csv", "train.csv"]
    pl.read_csv("train.csv").with_columns(pl.col("score") + 1).write_csv("own/train.csv")
    with pytest.raises(InputError, match="'train.csv', which may be sets"):
        verdet.split("train.csv", out="own", overwrite=True)


def test_two_runs_cannot_both_take_one_folder(scores, monkeypatch):
    both_are_writing, plain_write, outcomes = threading.Barrier(2), set_files.write_table, {}

    def write_in_step(frame, path):
        plain_write(frame, path)
        both_are_writing.wait(10)

    def run(seed):
        try:
            outcomes[seed] = verdet.split(scores, out="sets", seed=seed).frames
        except InputError:
            outcomes[seed] = None

    monkeypatch.setattr(set_files, "write_table", write_in_step)
    threads = [threading.Thread(target=run, args=(seed,)) for seed in (0, 1)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    [winner] = filter(None, outcomes.values())
    assert held("sets") == ["dev.csv", "test.csv"]
    for name, frame in winner.items():
        assert pl.read_csv(f"sets/{name}.csv")["probe_subject"].equals(frame["probe_subject"])
