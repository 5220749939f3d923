"""Vectors with ids, in every kind of file, are joined on those ids."""

import pickle
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import safetensors.numpy
from cases.vectors import cosine, owner, people, shuffled, write_ark, write_lines
from helpers import codes, figures, write
from sklearn.metrics import roc_auc_score

import verdet
from verdet import InputError

VECTORS = people()
PAIRS = list(combinations(VECTORS, 2))
AUC = roc_auc_score([owner(a) == owner(b) for a, b in PAIRS], [cosine(VECTORS[a], VECTORS[b]) for a, b in PAIRS])
PATTERN = "(.*)/"


def stored(kind, vectors=None):
    vectors = dict(shuffled((vectors or VECTORS).items()))
    ids, matrix = list(vectors), np.array(list(vectors.values()))
    wide = {f"e{n}": matrix[:, n] for n in shuffled(range(matrix.shape[1]))}
    match kind:
        case "ark" | "double" | "scp":
            write_ark("x.ark", vectors, "d" if kind == "double" else "f")
            return "x.scp" if kind == "scp" else "x.ark"
        case "jobs":
            parts = [write_ark(f"x{n}.ark", {key: vectors[key] for key in ids[n::3]}) for n in range(3)]
            lines = [line for name in parts for line in Path(name).with_suffix(".scp").read_text().splitlines()]
            return write_lines("x.scp", zip(sorted(lines)))
        case "text":
            return write_lines("x.txt", ([key, " [", *map(float, vector), "]"] for key, vector in vectors.items()))
        case "keyed":
            np.savez("x.npz", **{key: vector[None] for key, vector in vectors.items()})
        case "listed":
            np.savez("x.npz", utts=ids, emb=matrix[:, None], boxes=matrix[:, :4])
        case "safetensors":
            safetensors.numpy.save_file(vectors, "x.safetensors")
            return "x.safetensors"
        case "folder":
            for key, vector in vectors.items():
                Path("x", key).parent.mkdir(parents=True, exist_ok=True)
                np.save(Path("x", key).with_suffix(".npy"), vector)
            return "x"
        case "lists" | "wide":
            columns = (
                {"vector": matrix.tolist()} if kind == "lists" else wide | {"x1": matrix[:, 0], "x2": matrix[:, 1]}
            )
            pl.DataFrame({"age": np.arange(len(ids)) * 9.5, "name": ids, **columns}).write_parquet("x.parquet")
            return "x.parquet"
        case "dict":
            return vectors
        case "frame":
            return pd.DataFrame(matrix, ids)
    return "x.npz"


KINDS = [
    "ark",
    "double",
    "scp",
    "jobs",
    "text",
    "keyed",
    "listed",
    "safetensors",
    "folder",
    "lists",
    "wide",
    "dict",
    "frame",
]


@pytest.mark.parametrize("kind", KINDS)
def test_each_file_is_joined_on_its_ids(kind):
    source = stored(kind)
    write_lines("utt2spk", ((key, owner(key)) for key in shuffled(VECTORS, 2)))
    write_lines("trials", ((int(owner(a) == owner(b)), a, b) for a, b in shuffled(PAIRS)))
    for described in ({"samples": "utt2spk"}, {"subject_pattern": PATTERN}, {"key": "trials"}):
        result = verdet.evaluate(embeddings=source, **described)
        assert result.auc.value == pytest.approx(AUC, abs=1e-5)
        assert (result.trials.genuine, result.trials.subjects) == (180, 12)


def test_a_table_may_list_only_some_and_name_its_ids_anywhere():
    some = [key for key in VECTORS if key < "s06"]
    table = {"subject": list(map(owner, some)), "light": ["day"] * len(some), "take": some}
    for blocks in ({}, {"block_size": 10}):
        result = verdet.evaluate(embeddings=VECTORS, samples=table, **blocks)
        alone = verdet.evaluate(embeddings={key: VECTORS[key] for key in some}, subject_pattern=PATTERN, **blocks)
        assert result.eer == alone.eer and "unlisted-vectors" in codes(result)


def test_a_list_with_no_ids_goes_by_row_only_where_the_vectors_have_an_order():
    labels = [owner(key) for key, _ in shuffled(VECTORS.items())]
    assert verdet.evaluate(embeddings=stored("listed"), samples=labels).auc.value == pytest.approx(AUC, abs=1e-5)
    for kind in ("folder", "safetensors"):
        with pytest.raises(InputError, match="are in no order"):
            verdet.evaluate(embeddings=stored(kind), samples=labels)


def test_a_file_may_describe_its_own_vectors():
    matrix, ids = np.array(list(VECTORS.values())), [int(owner(key)[1:]) for key in VECTORS]
    pl.DataFrame({f"e{n}": matrix[:, n] for n in range(16)} | {"subject": ids, "age": matrix[:, 0] * 50}).write_parquet(
        "e.parquet"
    )
    np.savez("e.npz", emb=matrix, ids=ids)
    for given in (
        {"embeddings": "e.parquet"},
        {"embeddings": "e.parquet", "samples": "e.parquet"},
        {"embeddings": "e.npz", "samples": ids},
        {"embeddings": "e.npz", "subject": "ids"},
    ):
        assert verdet.evaluate(**given).auc.value == pytest.approx(AUC, abs=1e-5)


def test_two_runs_of_columns_are_not_guessed_between():
    matrix = np.array(list(VECTORS.values()))
    columns = {f"{kind}_{n}": matrix[:, n] + (kind == "voice") for kind in ("face", "voice") for n in range(16)}
    pl.DataFrame(columns | {"id": list(VECTORS)}).write_parquet("e.parquet")
    with pytest.raises(InputError, match="'face_0', 'voice_0'"):
        verdet.evaluate(embeddings="e.parquet", subject_pattern=PATTERN)
    assert verdet.evaluate(embeddings="e.parquet#face_0", subject_pattern=PATTERN).auc.value == pytest.approx(
        AUC, abs=1e-5
    )


def test_an_id_with_no_vector_is_counted_shown_and_explained():
    trials = [(a, b, "target" if owner(a) == owner(b) else "nontarget") for a, b in PAIRS]
    write_lines("trials", trials)
    fewer = {key: vector for key, vector in VECTORS.items() if not key.endswith("u5.wav")}
    with pytest.raises(
        InputError, match=r"12 ids with no vector .*'s00/u5.wav', 's01/u5.wav', 's02/u5.wav', \.\.\..*missing="
    ):
        verdet.evaluate(embeddings=fewer, key="trials")
    for change in ("wav/{}".format, lambda key: key.removesuffix(".wav")):
        for missing in (None, "drop"):
            with pytest.raises(InputError, match="72 ids .* differs only in its folder or suffix"):
                verdet.evaluate(
                    embeddings={change(key): v for key, v in VECTORS.items()}, key="trials", missing=missing
                )
    write_lines("utt2spk", ((key, owner(key)) for key in VECTORS))
    with pytest.raises(InputError, match="utt2spk names 12 ids with no vector"):
        verdet.evaluate(embeddings=fewer, samples="utt2spk")
    for described in ({"key": "trials"}, {"key": "trials", "subject_pattern": PATTERN}, {"samples": "utt2spk"}):
        rejected, dropped = (verdet.evaluate(embeddings=fewer, missing=way, **described) for way in ("reject", "drop"))
        assert (rejected.trials.genuine, rejected.trials.failed.genuine, dropped.trials.genuine) == (180, 60, 120)


def test_bad_files_are_named_and_nothing_is_run():
    ark = Path(stored("ark")).read_bytes()
    np.savez("mixed.npz", a=np.ones(3), b=np.ones(3), c=np.ones(4))
    np.savez("twice.npz", utt=["a/1", "a/2", "a/1", "b/1"], emb=np.eye(4))
    np.savez("short.npz", utt=["a/1", "a/2", "b/1"], emb=np.eye(4))
    Path("empty").mkdir()
    for name, content, message in [
        ("cut.ark", ark[:-5], "cut off or damaged at 's"),
        ("cut.ark", ark[: len(ark) // 72 + 13], "cut off or damaged"),
        ("twice.ark", ark + ark[: len(ark) // 72], "is listed twice"),
        ("mixed.ark", ark + b"odd [ 1 2 ]\n", "mixed dimensions: '2', '16'. 'odd' has 2 values"),
        ("matrix.ark", b"a [\n 1 2\n 3 4 ]\n", "no plain vector"),
        ("pickled.ark", ark + b"z PKL" + pickle.dumps(1), "pickles are not read"),
        ("pipe.scp", "a touch ran |\n", "row 1: this is a shell pipe"),
        ("pipe.scp", Path("x.scp").read_text() + "a | touch ran\n", "row 73: this is a shell pipe"),
        ("far.scp", "a x.ark:999999999999\n", "cut off or damaged at 'a'"),
        ("gone.scp", "a y.ark:3\n", "'y.ark', which is no file"),
        ("table.csv", "a,b\n1,2\n", "is not a .npy"),
        ("mixed.npz", None, "'c' has 4 values, and most have 3"),
        ("twice.npz", None, "'a/1' is listed twice"),
        ("short.npz", None, "4 vectors, but 'utt' has 3"),
        ("empty", None, "holds no .npy"),
    ]:
        with pytest.raises(InputError, match=message):
            verdet.evaluate(embeddings=name if content is None else write(name, content), subject_pattern=PATTERN)
    assert not Path("ran").exists()


def test_an_scp_finds_its_ark_from_here_or_beside_itself():
    expected = figures(verdet.evaluate(embeddings=stored("scp"), subject_pattern=PATTERN))
    Path("copy").mkdir()
    write("copy/x.scp", Path("x.scp").read_text().replace("\n", "\r\n\r\n"))
    assert figures(verdet.evaluate(embeddings="copy/x.scp", subject_pattern=PATTERN)) == expected
    write("copy/x.ark", Path("x.ark").read_bytes())
    with pytest.raises(InputError, match="could be any of"):
        verdet.evaluate(embeddings="copy/x.scp", subject_pattern=PATTERN)
    Path("x.ark").unlink()
    assert figures(verdet.evaluate(embeddings="copy/x.scp", subject_pattern=PATTERN)) == expected


def test_damaged_arks_end_in_a_message():
    rng, ark = np.random.default_rng(0), Path(stored("ark", people(subjects=3, each=2, width=3))).read_bytes()
    outcomes = set()
    for _ in range(150):
        damaged = bytearray(ark[: rng.integers(1, 2 * len(ark))])
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        write("x.ark", bytes(damaged))
        for name in ("x.ark", "x.scp"):
            try:
                outcomes.add(type(verdet.read(embeddings=name, subject_pattern="(...)")))
            except InputError as error:
                outcomes.add(type(error))
    assert InputError in outcomes and len(outcomes) == 2


def test_systems_in_other_orders_are_paired_in_blocks_too():
    other = {key: vector + 0.5 * people(5)[key] for key, vector in shuffled(VECTORS.items())}
    for blocks in ({}, {"block_size": 10}):
        assert (
            verdet.compare(embeddings=[VECTORS, other], subject_pattern=PATTERN, replicates=20, **blocks)
            .differences[0]
            .paired
        )


@pytest.mark.parametrize("kind", ["numbers", "categories", "index", "box"])
def test_ids_of_any_type_join_the_rows(kind):
    vectors = people()
    matrix, numbers = np.array([*vectors.values()]), np.arange(72) * 7
    ids = [*vectors] if kind == "categories" else numbers
    table = pl.DataFrame({"uid": ids, "subject": [*map(owner, vectors)]}).sample(fraction=1, shuffle=True, seed=1)
    wide = pl.DataFrame(matrix).with_columns(uid=pl.Series(ids))
    given = {
        "numbers": wide,
        "categories": wide.with_columns(pl.col("uid").cast(pl.String).cast(pl.Categorical)),
        "index": pd.DataFrame(matrix, pd.Index(numbers, name="uid")).add_prefix("e"),
        "box": wide.with_columns(bbox=pl.Series(np.ones((72, 4)))),
    }[kind]
    expected = verdet.evaluate(embeddings=vectors, subject_pattern="(.*)/").auc.value
    assert verdet.evaluate(embeddings=given, samples=table).auc.value == expected


def test_only_a_list_of_ids_must_fit_the_vectors():
    vectors = people()
    matrix, table = np.array([*vectors.values()]), {"sample": [*vectors], "subject": [*map(owner, vectors)]}
    names = [f"P{n}" for n in (0, *range(71))]
    assert (
        verdet.evaluate(embeddings={"x": matrix, "classes": ["a", "b"], "names": names}, samples=table).auc.value > 0.8
    )
    with pytest.raises(InputError, match="72 vectors, but 'ids' has 71"):
        verdet.evaluate(embeddings={"x": matrix, "ids": [*vectors][1:], "labels": range(72)}, samples=table)
