"""The worst trials and the wrong labels, against what was planted and against plain counting."""

import json
import re
from collections import Counter
from pathlib import Path

import labels_study
import numpy as np
import polars as pl
import pytest
from cases.vectors import owner, people
from helpers import codes, write
from PIL import Image

import verdet
from verdet import InputError
from verdet.analysis.errors import suspects
from verdet.studies import errors as study

VECTORS = people(0, 40, 8, 64, 0.6)
FILED = {name: owner(name) for name in VECTORS} | {"s03/u0.wav": "s20", "s11/u5.wav": "s30"}
FILED |= {f"s07/u{n}.wav": "s99" for n in range(4)}
GIVEN = {"embeddings": VECTORS, "samples": {"sample": [*FILED], "subject": [*FILED.values()]}}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    verdet.evaluate(**GIVEN, save_scores=(path := tmp_path_factory.mktemp("errors") / "scores.csv"))
    return pl.read_csv(path)


def planted(result):
    strays = {(one.sample, one.subject, one.closer_to) for one in result.suspect_samples}
    return strays, [(pair.a, pair.b) for pair in result.same_subjects]


@pytest.mark.parametrize("way", ["vectors", "blocks", "euclidean", "file", "distances", "shards"])
def test_planted_labels_are_found_however_the_trials_come(way, table, monkeypatch):
    for module in (suspects, study):
        monkeypatch.setattr(module, "WORST_ROWS", 3000)
    Path("shards").mkdir()
    for number, part in enumerate(table.sample(fraction=1, shuffle=True, seed=0).iter_slices(20_000)):
        part.write_csv(f"shards/{number}.csv")
    given = {
        "vectors": GIVEN,
        "blocks": GIVEN | {"block_size": 100},
        "euclidean": GIVEN | {"block_size": 100, "metric": "euclidean"},
        "file": {"trials": table},
        "distances": {"trials": table.with_columns(score=1 - pl.col("score")), "distance": True},
        "shards": {"trials": "shards", "block_size": 100},
    }[way]
    result = verdet.errors(**given, far=0.001, out="list.csv")
    assert planted(result) == ({("s03/u0.wav", "s20", "s03"), ("s11/u5.wav", "s30", "s11")}, [("s07", "s99")])
    [whole], cleaned = (
        verdet.evaluate(**given, far=0.001).points,
        verdet.evaluate(**given, far=0.001, exclude="list.csv") if way != "shards" else None,
    )
    assert (result.rates.far, result.rates.frr) == (whole.far.value, whole.frr.value)
    assert result.without["all"].trials == 314 * 313 // 2
    if cleaned is not None:
        assert (result.without["all"].far, result.without["all"].frr) == (
            cleaned.points[0].far.value,
            cleaned.points[0].frr.value,
        )
        assert (cleaned.run.excluded.trials[0][1], cleaned.run.excluded.frr) == (
            len(table) - 314 * 313 // 2,
            whole.frr.value,
        )
    assert verdet.load_result(write("r.json", result.to_json())) == result


def test_the_worst_trials_are_rows_of_the_file_and_no_pair_fills_the_list(table):
    table.write_csv("scores.csv")
    result = verdet.errors("scores.csv", threshold=0.5, top=12)
    for listed, genuine in ((result.false_accepts, False), (result.false_rejects, True)):
        own = table.with_row_index("row", 2).filter((pl.col("reference_subject") == pl.col("probe_subject")) == genuine)
        seen, expected = Counter(), []
        for row in (
            own.filter((pl.col("score") < 0.5) == genuine).sort("score", descending=not genuine).rows(named=True)
        ):
            seen[cell := frozenset((row["reference_subject"], row["probe_subject"]))] += 1
            expected += [(row["row"], row["reference"], row["probe"])] * (seen[cell] <= 2)
        assert [(trial.row, trial.reference, trial.probe) for trial in listed] == expected[:12]


def test_vectors_with_no_ids_go_by_their_rows():
    given = {"embeddings": np.array([*VECTORS.values()]), "samples": [*FILED.values()]}
    assert {one.sample for one in verdet.errors(**given, out="list.csv").suspect_samples} == {"25", "94"}
    assert verdet.evaluate(**given, exclude="list.csv").eer.value < 0.001


def test_goats_lambs_and_wolves():
    rng = np.random.default_rng(0)
    claimed, probe = np.divmod(np.arange(60 * 600), 600)
    who = probe // 10
    lean = np.where(claimed == who, 4 - 3 * (who == 5), 1.5 * (claimed == 8) + 1.5 * (who == 13))
    frame = {"reference_subject": claimed, "probe_subject": who, "probe": probe, "score": rng.normal(lean)}
    result = verdet.errors(frame, threshold=2.3)
    assert {(one.subject, one.kind) for one in result.subjects} == {("5", "goat"), ("8", "lamb"), ("13", "wolf")}
    others = (claimed != who) & (claimed != 13) & (who != 13)
    assert result.without["wolf"].far == np.mean(frame["score"][others] >= 2.3)


@pytest.mark.parametrize("shape", labels_study.SHAPES)
def test_clean_data_is_seldom_accused(shape):
    rng, accused = np.random.default_rng(0), 0
    for design in labels_study.DESIGNS:
        for auc in (0.6, 0.9, 0.9999):
            frame = labels_study.clean_table(rng, design, shape, auc)
            accused += "suspect-labels" in codes(verdet.diagnose(frame))
    assert accused <= 1


def test_flipped_labels_with_no_ids_are_rows_to_leave_out():
    rng, truth = np.random.default_rng(0), np.arange(6000) < 2000
    labels = truth ^ (np.arange(6000) % 100 == 0)
    pl.DataFrame({"score": rng.normal(7 * truth), "label": labels.astype(int)}).write_csv("flipped.csv")
    rows = {trial.row - 2 for trial in verdet.errors("flipped.csv", out="list.csv").suspect_trials}
    assert len(rows) >= 55
    assert len(rows - {*np.flatnonzero(labels != truth)}) <= 3
    assert verdet.evaluate("flipped.csv", exclude="list.csv").run.excluded.trials == [("flipped.csv", len(rows))]
    with pytest.raises(InputError, match="matches nothing"):
        verdet.evaluate(write("other.csv", Path("flipped.csv").read_text()), exclude="list.csv")


def test_speakers_of_real_vectors(data):
    vectors = np.load(data / "xvectors/xvectors.npy")
    owners = np.unique(
        [line.split()[1] for line in (data / "xvectors/utt2spk").read_text().splitlines()], return_inverse=True
    )[1]
    ids, split, moved = labels_study.plant(np.random.default_rng(0), owners)
    clean, found = (verdet.errors(embeddings=vectors, samples={"subject": own}) for own in (owners, ids))
    assert planted(clean) == (set(), [])
    assert {int(one.sample) - 1 for one in found.suspect_samples} == moved
    assert {tuple(sorted((int(pair.a), int(pair.b)))) for pair in found.same_subjects} == split


def test_diagnose_quotes_evaluate_and_points_to_errors(table, monkeypatch):
    monkeypatch.setattr("verdet.analysis.causes.MOST_EXAMINED", 5000)
    result = verdet.diagnose(table, far=0.001)
    [point], cause = verdet.evaluate(table, far=0.001).points, result.findings[0]
    assert (cause.code, cause.details["before"], result.point.fp) == ("suspect-labels", point.frr.value, point.fp)
    assert cause.details["command"].startswith("verdet errors")
    assert "The likeliest cause is wrong labels" in str(result)


def test_diagnose_claims_no_more_than_it_tried():
    rng = np.random.default_rng(1)
    frame = pl.DataFrame({"score": -rng.normal(size=400), "label": np.arange(400) % 2})
    assert verdet.evaluate(frame).auc.value < 0.5
    assert "reversed-scores" not in codes(verdet.diagnose(frame))
    assert "'remark' could not be tried" in str(
        verdet.diagnose(frame.with_columns(remark=pl.format("a b {}", pl.int_range(400))))
    )


def test_a_verdict_with_exclusions_gives_the_one_without_too(table):
    test = table.with_columns(
        pl.col("reference", "probe", "^.*_subject$") + "x",
        pl.col("score") + 1e-3 * np.random.default_rng(0).normal(size=len(table)),
    )
    listed = write("list.txt", "s03/u0.wavx\ns11/u5.wavx\ns99x\n")
    result = verdet.check(test, threshold=0.93, max_frr=0.2, exclude=listed, export="t.md")
    assert result.run.excluded.verdict == verdet.check(test, threshold=0.93, max_frr=0.2).verdict
    verdet.save_report(result, "r.html")
    for said in (str(result), Path("t.md").read_text(), Path("r.html").read_text()):
        assert f"Excluded: {len(table) - 314 * 313 // 2:,} trials" in said
    verdet.choose_threshold(test, max_far=0.1, exclude=listed, save="p.json")
    assert "excluded" in json.loads(Path("p.json").read_text())["origin"]["notes"]


def test_a_reviewed_list_is_read_as_it_was_marked(table):
    verdet.errors(table, out="list.csv")
    with pytest.raises(InputError, match="exists"):
        verdet.errors(table, out="list.csv")
    marked = pl.read_csv("list.csv").with_columns(exclude=pl.when(sample="s03/u0.wav").then(pl.lit("Yes")))
    assert verdet.evaluate(table, exclude=marked).run.excluded.trials[0][1] == 319
    with pytest.raises(InputError, match="yes or no"):
        verdet.evaluate(table, exclude=marked.with_columns(exclude=pl.lit("maybe")))


def test_a_report_names_nobody_unless_it_is_asked_to(table):
    result = verdet.errors(table)
    for show_ids in (False, True):
        verdet.save_report(result, "r.html", show_ids=show_ids)
        assert bool(re.search(r"s03/u0|>s99<", Path("r.html").read_text())) == show_ids


def test_only_sound_pictures_inside_the_folder_are_shown():
    Path("faces/a").mkdir(parents=True)
    for name in ("faces/a/1.png", "faces/a/2.jpg", "secret.png"):
        Image.new("RGB", (300, 200), "red").save(name)
    Image.new("1", (8000, 8000)).save("faces/huge.png")
    Path("faces/link.png").symlink_to(Path("secret.png").resolve())
    write("faces/broken.jpg", "no picture")
    write("faces/voice.wav", "RIFF")
    shown = ["a/1.png", "a\\2", "voice"]
    hidden = ["../secret.png", str(Path("secret.png").resolve()), "link.png", "huge.png", "broken.jpg", "<b>absent"]
    frame = {"probe": [*shown, *hidden, "x"], "score": [1] * 9 + [0], "label": [0] * 9 + [1]}
    verdet.save_report(verdet.errors(frame, probe="probe", threshold=0.5, images="faces"), "r.html")
    page = Path("r.html").read_text()
    assert (page.count("data:image/jpeg"), page.count('href="file:'), page.count("not shown")) == (2, 1, 7)
    assert "personal data" in page
    assert "<b>absent" not in page


@pytest.mark.parametrize("apart", [5, 8])
def test_many_flipped_labels_do_not_take_their_class_with_them(apart):
    rng, truth = np.random.default_rng(0), np.arange(6000) < 1200
    frame = {"score": rng.normal(apart * truth), "label": truth ^ (np.arange(6000) % 50 == 0)}
    result = verdet.errors(frame)
    assert 90 <= result.rates.trials - result.without["suspect_trials"].trials <= 150
    assert codes(verdet.diagnose(frame))[0] == "suspect-labels"


def test_a_list_leaves_out_what_it_names_and_no_more(table):
    by_ids = table.select("reference", "probe", "score", label=pl.col("reference_subject") == pl.col("probe_subject"))
    excluded = verdet.evaluate(by_ids, exclude=["s01/u0.wav", "typo"]).run.excluded
    assert (excluded.trials[0][1], excluded.unmatched) == (319, 1)
    assert verdet.evaluate(by_ids, exclude=by_ids.select("reference", "probe").head(3)).run.excluded.trials[0][1] == 3
    for folder in "ab":
        Path("parts", folder).mkdir(parents=True)
        by_ids.select("score", "label").write_csv(f"parts/{folder}/part.csv")
    rows = {"file": ["parts/a/part.csv"], "row": [5]}
    assert verdet.evaluate("parts", exclude=rows).run.excluded.trials[0][1] == 1
    with pytest.raises(InputError, match="only some of the systems"):
        verdet.compare(["parts/a/part.csv", "parts/b/part.csv"], exclude=rows)
    with pytest.raises(InputError, match="both a sample and a subject"):
        verdet.evaluate(embeddings=np.array([*VECTORS.values()]), samples=np.arange(320) // 8, exclude=[5])


@pytest.mark.parametrize("scale", [lambda z: 100 / (1 + np.exp(-z)), lambda z: np.tanh(z / 2)])
def test_scores_that_pile_up_at_their_ends_are_not_accused(scale):
    rng, labels = np.random.default_rng(0), np.arange(8000) % 2
    assert not verdet.errors(score=scale(rng.normal(5.5 * (2 * labels - 1), 4)), label=labels).suspect_trials


def test_exclusions_hide_no_leak_stay_with_a_result_and_name_nobody(table):
    dev = table.filter(pl.all_horizontal(pl.col("^.*_subject$") <= "s19"))
    test = table.filter(pl.all_horizontal(pl.col("^.*_subject$") >= "s19")).with_columns(
        pl.col("reference", "probe") + "x"
    )
    theirs = {"sample": [f"s19/u{n}.wav" for n in range(8)]}
    with pytest.raises(InputError, match="subject|matches nothing"):
        verdet.check(test, verdet.choose_threshold(dev, max_far=0.1), dev=dev, exclude=theirs)
    result = verdet.evaluate(table, exclude=["s99"])
    assert "s99" not in result.run.command
    for again in (verdet.evaluate(result, far=0.01), verdet.table({"model": {"set": result}})):
        assert "Excluded" in str(again)
