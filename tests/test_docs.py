"""Every `console` and `python` block of the manual is run, on the demo's files and a few more."""

import contextlib
import re
import runpy
import shlex
import shutil
from pathlib import Path

import matplotlib as mpl
import model
import numpy as np
import polars as pl
import pytest
from cases.vectors import owner, people, write_ark, write_lines

import verdet
from verdet.cli import made_up

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def write_embeddings(rng):
    subject = np.arange(40).repeat(4)
    vectors = rng.normal(size=(40, 32))[subject] + 0.7 * rng.normal(size=(160, 32))
    np.save("vectors.npy", vectors)
    np.save("masks.npy", masks := rng.random((20, 16, 16)) < 0.1)
    np.save("maps.npy", rng.normal(2 * masks))
    np.save("outside.npy", rng.normal(size=(50, 32)))
    samples = pl.DataFrame(
        {
            "sample": [f"p{s}/{n}" for n, s in enumerate(subject)],
            "subject": subject,
            "device": rng.choice(["rgb", "ir"], 160),
        }
    )
    samples.write_csv("samples.csv")
    listed = verdet.pairs(samples).frame
    listed["label", "reference", "probe"].write_csv("key.txt", separator=" ", include_header=False)
    listed.select("reference", "probe", score=pl.col("label") + rng.normal(0, 0.3, len(listed))).write_csv(
        "trials.txt", separator=" ", include_header=False
    )
    matrix = vectors[::4] @ vectors[1::4].T
    pl.DataFrame({"": range(40), **{str(n): matrix[:, n] for n in range(40)}}).write_csv("matrix.csv")


def write_protocols():
    faces, voices = people(0, 20, 6, 32), people(1, 30, 6, 32, prefix="id")
    np.savez("lfw.npz", **{f"{owner(key)}/{owner(key)}_000{int(key[-5]) + 1}.jpg": v for key, v in faces.items()})
    folds = [
        [(f"s{n:02}", 1, 2), (f"s{n + 10}", 1, 2), (f"s{n:02}", 3, f"s{n + 10}", 3), (f"s{n:02}", 4, f"s{n + 10}", 4)]
        for n in range(10)
    ]
    write_lines("pairs.txt", [(10, 2), *(row for fold in folds for row in fold)])
    np.save(
        "bin.npy", np.array(list(faces.values()))[np.r_[0:120].reshape(-1, 12)[:, [0, 1, 2, 8, 3, 4, 5, 9]].ravel()]
    )
    np.save("issame.npy", np.arange(40) % 2 == 0)
    np.save("features.npy", list(faces.values()))
    write_lines("tid_mid.txt", ((f"{n}.jpg", n // 3 + 1, n // 2) for n in range(120)))
    write_lines("name_5pts_score.txt", ((f"{n}.jpg", *[50.5] * 10, 0.9) for n in range(120)))
    write_lines("template_pair_label.txt", ((a, b, int(b == a + 1)) for a in range(1, 41, 2) for b in range(2, 41, 2)))
    for name, templates in (("gallery", range(1, 31, 2)), ("probes", range(2, 41, 2))):
        pl.DataFrame({"TEMPLATE_ID": templates, "SUBJECT_ID": [(n + 1) // 2 for n in templates]}).write_csv(
            f"{name}.csv"
        )
    write_ark("xvector.ark", voices)
    write_ark("train.ark", people(2, 200, 2, 32, prefix="t"))
    tests, speakers = [key for key in voices if key[-5] > "2"], sorted(set(map(owner, voices)))
    write_lines("utt2spk", ((key, owner(key)) for key in voices))
    write_lines("trials", ((int(who == owner(key)), f"{who}/u0.wav", key) for who in speakers for key in tests))
    write_lines("enroll.map", ((f"{who}-enroll", *(f"{who}/u{n}.wav" for n in range(3))) for who in speakers))
    write_lines("trials.lst", ((f"{who}-enroll", key, int(who == owner(key))) for who in speakers for key in tests))


def write_tables(rng):
    table = model.independent(rng, 500, 3000, 3).sample(fraction=1, shuffle=True, seed=0)
    for name, label in (("genuine", 1), ("impostor", 0)):
        table.filter(label=label).select("score").write_csv(f"{name}.txt", include_header=False)
    noise = rng.normal(size=len(table))
    table.select(
        "label",
        face="score",
        finger=3 * pl.col("label") + noise,
        quantized=pl.col("score").round(1),
        quality=rng.random(len(table)),
    ).write_csv("two.csv")
    table.select(
        "score",
        is_fraud="label",
        weight=10 - 9 * pl.col("label"),
        blocked=pl.col("score") > 2,
        time=rng.permutation(len(table)),
    ).write_csv("fraud.csv")
    table.with_columns(seconds=60).write_csv("wake.csv")
    kinds = pl.when(pl.col("label") == 0).then(pl.Series(rng.choice(["", "", "", "print", "mask"], len(table))))
    table.with_columns(attack_type=kinds).write_csv("attacks.csv")
    classes = (
        pl.when(kinds != "")
        .then(pl.lit("spoof"))
        .otherwise(pl.col("label").replace_strict({0: "nontarget", 1: "target"}))
    )
    table.with_columns(label=classes).write_csv("speaker.csv")
    live = table.with_columns(attack_type=kinds).filter((pl.col("label") == 1) | (pl.col("attack_type") != ""))
    live[::2].write_csv("live-dev.csv")
    live[1::2].write_csv("live-test.csv")
    for system, spread in (("small", 1), ("large", 0.5)):
        Path("runs", system).mkdir(parents=True)
        for name, part in (("indoor", slice(2000)), ("outdoor", slice(2000, None))):
            table.with_columns(pl.col("score") + spread * noise)[part].write_csv(f"runs/{system}/{name}.csv")


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with contextlib.chdir(folder):
        for name, make in (
            ("scores", made_up.door_lock),
            ("voice", made_up.voiceprints),
            ("video", made_up.video_door),
        ):
            make(0).write_csv(f"{name}.csv")
        for name, year in (("dev", 2023), ("test", 2024)):
            made_up.payments(0, year).write_csv(f"payments-{name}.csv")
        verdet.split("scores.csv", out="sets")
        shutil.copytree("sets", "shards")
        verdet.choose_threshold("sets/dev.csv", max_far=0.001, max_frr=0.05, save="policy.json")
        write_embeddings(np.random.default_rng(0))
        write_protocols()
        write_tables(np.random.default_rng(1))
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page, examples, cli):
    mpl.use("agg")
    shutil.copytree(examples, ".", dirs_exist_ok=True)
    for kind, code in BLOCK.findall(page.read_text("utf-8")):
        if kind == "python":
            exec(code, {})
        for line in code.splitlines() if kind == "console" else ():
            ran = cli(*shlex.split(line.removeprefix("$ verdet ")))
            assert ran.status == 0, (line, ran.error or ran.out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r'(?:\]\(|src=")([\w./-]+)', page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_command_reference_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "commands.py"))
    assert tool["PAGE"].read_text("utf-8") == tool["page"](), "run python tools/commands.py"
