import pickle
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import close
from scipy.io import savemat
from sklearn.metrics import average_precision_score, roc_auc_score

import verdet
from verdet import InputError

_rng = np.random.default_rng(4)
Y = (_rng.random(60) < 0.4).astype(int)
S = _rng.normal(Y)
AUC = pytest.approx(roc_auc_score(Y, S))


def save(name, **arrays):
    savemat(name, arrays) if name.endswith(".mat") else np.savez(name, **arrays)
    return name


@pytest.mark.parametrize("name", ["s.npz", "s.mat"])
@pytest.mark.parametrize(
    "arrays",
    [
        {"scores": S, "labels": Y},
        {"y_score": S[:, None], "y_true": Y[None] == 1, "epoch": 7, "fpr": np.arange(5)},
        {"score": S.astype(">f8"), "label": np.where(Y, "genuine", "impostor")},
        {"genuine_scores": S[Y == 1], "impostors": S[Y == 0]},
    ],
)
def test_named_arrays(name, arrays):
    assert verdet.evaluate(save(name, **arrays)).auc.value == AUC


def test_arrays_as_lists_keys_and_tables(cli):
    for name, array in {"s": S, "y": Y, "g": S[Y == 1], "i": S[Y == 0, None], "t": np.c_[Y, S]}.items():
        np.save(f"{name}.npy", array)
    np.save("pairs.npy", np.c_[np.arange(60), np.arange(100, 160), Y])
    np.save("record.npy", np.rec.fromarrays([Y, S], names="label,score"))
    save("x.mat", a=S[Y == 1], b=S[Y == 0], results={"sc": S, "lb": Y})
    for command in (
        "s.npy --key y.npy",
        "s.npy --key pairs.npy --key-by-row",
        "--score s.npy --label y.npy",
        "--genuine-scores g.npy --impostor-scores i.npy",
        "--genuine-scores x.mat#a --impostor-scores x.mat#b",
        "x.mat --score sc --label lb",
        "t.npy --columns label,score",
        "record.npy",
    ):
        assert cli("evaluate", *command.split(), "--json").json["auc"]["value"] == AUC, command
    for command, cause in (
        ("t.npy", "two classes"),
        ("s.npy", "no labels"),
        ("x.mat", "x.mat#a"),
        ("s.npy --key g.npy", "shape"),
    ):
        assert cause in cli(*command.split()).error


def test_values_in_python():
    for kind in (list, tuple, np.array, pd.Series, lambda values: np.array(values)[:, None]):
        assert verdet.evaluate(score=kind(S.tolist()), label=kind(Y.tolist())).auc.value == AUC
    assert verdet.evaluate(S, label=Y).auc.value == verdet.evaluate({"score": S}, label=Y).auc.value == AUC
    assert verdet.evaluate(score=[3, 1, 2], label=[1, 0, 0]).auc.value == 1
    assert verdet.evaluate(score=S, label=Y, subject=np.arange(60) // 4).trials.subjects == 15
    assert [one.auc.value for one in verdet.compare(score={"a": S, "b": 2 * S}, label=Y).systems] == [AUC, AUC]
    test = {"score": _rng.normal(np.tile(Y, 2)), "label": np.tile(Y, 2)}
    assert verdet.choose_threshold(score=S, label=Y, max_far=0.5, test=test).test.far.total == 2 * (Y == 0).sum()
    for options, cause in (
        ({"score": S, "label": Y[1:]}, "shape"),
        ({"score": np.c_[1 - S, S], "label": Y}, "two classes"),
    ):
        with pytest.raises(InputError, match=cause):
            verdet.evaluate(**options)


def test_one_class_against_the_rest():
    classes = np.where(Y, 2, np.arange(60) % 2)
    assert verdet.evaluate(score=S, label=classes, positive=2).auc.value == AUC
    assert verdet.Curve.from_labels(classes, S, positive=2).auc() == AUC
    with pytest.raises(InputError, match="None may be missing"):
        verdet.Curve.from_labels(np.append(classes[1:], np.nan), S, positive=2)


def test_embeddings_with_a_list_of_subjects(people):
    vectors, samples = people
    expected = verdet.evaluate(embeddings=vectors, samples=samples).eer
    np.save("y.npy", samples["subject"].to_numpy())
    for subjects in (samples["subject"].to_list(), samples["subject"].to_numpy(), "y.npy"):
        assert verdet.evaluate(embeddings=vectors.tolist(), samples=subjects).eer.value == expected.value


def test_tensors(people):
    torch = pytest.importorskip("torch")
    assert verdet.evaluate(score=torch.tensor(S, requires_grad=True), label=torch.tensor(Y)).auc.value == AUC
    assert verdet.evaluate(score=list(torch.tensor(S)), label=list(torch.tensor(Y))).auc.value == AUC
    vectors, samples = people
    result = verdet.evaluate(embeddings=torch.tensor(vectors), samples=torch.tensor(samples["subject"].to_list()))
    assert result.eer.value == verdet.evaluate(embeddings=vectors, samples=samples).eer.value
    torch.save({"score": torch.tensor(S), "label": torch.tensor(Y)}, "s.pt")
    assert verdet.evaluate(converted("s.pt")).auc.value == AUC


def test_pixel_maps_have_intervals_by_image(cli, rng):
    masks = rng.random((12, 1, 9, 7)) < 0.2
    maps = rng.normal(masks + rng.normal(size=(12, 1, 1, 1))).astype(np.float32)
    np.save("maps.npy", maps)
    np.save("masks.npy", masks[:, 0].astype(np.uint8) * 255)
    found = cli("maps.npy", "--key", "masks.npy", "--json").json
    flat = {"label": masks.ravel(), "score": maps.ravel(), "subject": np.arange(12).repeat(63)}
    for same in (verdet.evaluate(flat), verdet.evaluate(score=maps, label=masks)):
        assert same.to_dict()["auc"] == close(found["auc"])
    assert found["average_precision"]["value"] == pytest.approx(average_precision_score(flat["label"], flat["score"]))
    seen = verdet.metrics.Accumulator()
    for batch in np.split(np.arange(12), 3):
        seen.update(masks[batch], maps[batch])
    assert seen.curve().auc() == pytest.approx(found["auc"]["value"])
    with pytest.raises(InputError, match="shape"):
        verdet.evaluate(score=maps, label=masks.swapaxes(2, 3))


def converted(name):
    """Run the line that the error gives."""
    with pytest.raises(InputError, match="is a pickle") as caught:
        verdet.read(name)
    words = shlex.split(str(caught.value).splitlines()[-1])
    subprocess.run([sys.executable, *words[1:]], check=True)
    return words[-1]


@pytest.mark.parametrize("name", ["it's.pkl", "frame.pkl", "dict.npy", "objects.npz"])
def test_a_pickle_is_named_with_the_line_that_converts_it(name):
    columns = {"score": S.tolist(), "label": np.where(Y, "genuine", "impostor").astype(object)}
    Path("it's.pkl").write_bytes(pickle.dumps(columns))
    pd.DataFrame(columns).to_pickle("frame.pkl")
    np.save("dict.npy", columns)
    np.savez("objects.npz", **columns)
    assert verdet.evaluate(converted(name)).auc.value == AUC
