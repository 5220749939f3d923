"""Each benchmark's protocol against a plain version of it, whatever the order of the rows."""

import hashlib
import json
from itertools import combinations, product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cases.vectors import cosine, normalized, owner, people, pooled, shuffled, write_ark, write_lines
from helpers import codes, figures, write

import verdet
from verdet import InputError
from verdet.embeddings import listed

PATTERN = "(.*)/"


@pytest.fixture(params=["made-up", "xvectors"])
def vectors(request):
    if request.param == "made-up":
        return people()
    folder = request.getfixturevalue("data") / "xvectors"
    speakers = [line.split()[1] for line in (folder / "utt2spk").read_text().splitlines()]
    rows = {who: np.flatnonzero(np.array(speakers) == who) for who in sorted(set(speakers))[:12]}
    matrix = np.load(folder / "xvectors.npy")
    return {f"s{who:02}/u{n}.wav": matrix[own[n]] for who, own in enumerate(rows.values()) for n in range(6)}


def scored(**options):
    result = verdet.evaluate(**options, save_scores="scores.parquet")
    frame = pl.read_parquet("scores.parquet")
    return result, {(a, b): score for a, b, score in frame.select("reference", "probe", "score").rows()}


def lfw_pairs(folds=3, size=4):
    rows = []
    for fold in range(folds):
        names = [f"s{who:02}" for who in range(4 * fold, 4 * fold + 4)]
        rows += [(names[n], 1 + n % 2, 3 + n) for n in range(size)]
        rows += [(names[n], 1 + n, names[n - 1], 2) for n in range(size)]
    return rows


def sides(row):
    return f"{row[0]}/u{row[1] - 1}.wav", f"{row[-2] if len(row) == 4 else row[0]}/u{row[-1] - 1}.wav"


def ten_fold_accuracy(scores, same, folds):
    accuracies = []
    for test in np.split(np.arange(len(scores)), folds):
        train = np.setdiff1d(np.arange(len(scores)), test)
        levels = np.sort(scores[train])
        cuts = (levels[1:] + levels[:-1]) / 2
        best = cuts[np.argmax([((scores[train] >= cut) == same[train]).mean() for cut in cuts])]
        accuracies.append(((scores[test] >= best) == same[test]).mean())
    return np.mean(accuracies)


@pytest.mark.parametrize("title", [[(3, 4)], [], [("name", "imagenum1", "imagenum2")]])
def test_lfw_pairs_bring_their_folds_and_people(vectors, title):
    rows = lfw_pairs()
    write_lines("pairs.txt", title + rows)
    scores = np.array([cosine(*(vectors[key] for key in sides(row))) for row in rows])
    same = np.array([len(row) == 3 for row in rows])
    photos = {f"lfw\\{owner(key)}\\{owner(key)}_000{int(key[-5]) + 1}.png": v for key, v in shuffled(vectors.items())}
    result, found = scored(embeddings=photos, key="pairs.txt")
    assert list(found.values()) == pytest.approx(scores, abs=1e-6)
    assert result.trials.subjects == 12 and len(result.folds.names) == 3
    assert result.folds.accuracy.mean == pytest.approx(ten_fold_accuracy(scores, same, 3))

    np.save("interleaved.npy", [vectors[key] for row in rows for key in sides(row)])
    assert figures(verdet.evaluate(embeddings="interleaved.npy", key="pairs.txt", interleaved=True)) == figures(result)
    np.save("issame.npy", same)
    for key in ("issame.npy", write_lines("issame.txt", zip(same)), same.tolist()):
        plain = verdet.evaluate(embeddings="interleaved.npy", key=key, interleaved=True, folds=3)
        assert plain.folds == result.folds and plain.eer.value == result.eer.value

    pl.read_parquet("scores.parquet").select("score").write_csv("alone.csv")
    assert verdet.evaluate("alone.csv", key="pairs.txt", key_by_row=True).folds.accuracy == result.folds.accuracy
    by_path = pl.read_parquet("scores.parquet").select(
        "score", *(("data/" + pl.col(side) + ".jpg").alias(side) for side in ("reference", "probe"))
    )
    by_path.columns = ["score", "img1", "img2"]
    assert verdet.evaluate(by_path.reverse(), key="pairs.txt").folds == result.folds


def test_pairs_that_do_not_fit_are_refused():
    rows, matrix = lfw_pairs(), np.random.default_rng(0).normal(size=(48, 4))
    for lines, message in (
        ([(3, 4), *rows[:-1]], "promises 3 folds"),
        ([(3, 4), *rows[:5], ("s01", 2)], "row 7: expected"),
    ):
        with pytest.raises(InputError, match=message):
            verdet.evaluate(embeddings=matrix, key=write_lines("pairs.txt", lines), interleaved=True)
    with pytest.raises(InputError, match="has 46 and pairs.txt has 24 trials"):
        verdet.evaluate(embeddings=matrix[2:], key=write_lines("pairs.txt", rows), interleaved=True)
    with pytest.raises(InputError, match="the vectors have no ids"):
        verdet.evaluate(embeddings=matrix, key="pairs.txt")


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("has_ids", [False, True])
def test_ijb_templates(vectors, monkeypatch, dense, has_ids):
    if dense:
        for name, value in (("WORTH_THREADS", 0), ("_BAND_SCORES", 1), ("_LEAST_BAND", 5)):
            monkeypatch.setattr(listed, name, value)
    weights = dict(zip(vectors, np.random.default_rng(3).uniform(0.2, 1, 72).round(3), strict=True))
    rows = [(key, int(key[1:3]) + 100 * (key[-5] > "3"), int(key[-5] in "123")) for key in vectors]
    templates = {t: pooled([(vectors[k], m, weights[k]) for k, own, m in rows if own == t]) for _, t, _ in rows}
    pairs = [(a, b, int(a == b - 100)) for a in range(12) for b in range(100, 112)]
    results = []
    for seed in (1, 2):
        mixed = shuffled(rows, seed)
        source = dict(shuffled(vectors.items(), seed + 5)) if has_ids else np.array([vectors[key] for key, *_ in mixed])
        write_lines("five_points.txt", ((key, 30.25, 51.75, weights[key]) for key, *_ in mixed))
        given = {"templates": write_lines("tid_mid.txt", mixed), "key": write_lines("pairs.txt", shuffled(pairs, seed))}
        result, found = scored(embeddings=source, **given, samples="five_points.txt", template_weight=4)
        assert found == pytest.approx(
            {(str(a), str(b)): cosine(templates[a], templates[b]) for a, b, _ in pairs}, abs=1e-6
        )
        results.append((figures(result), found))
    assert results[0] == results[1]
    plain = {t: pooled([(vectors[k], m, 1) for k, own, m in rows if own == t]) for t in templates}
    assert scored(embeddings=source, **given)[1]["3", "105"] == pytest.approx(cosine(plain[3], plain[105]), abs=1e-6)


def enrolment():
    return {f"m{who:02}": [f"s{who:02}/u{n}.wav" for n in range(1 + who % 3)] for who in range(12)}


@pytest.mark.parametrize("form", ["spk2utt", "rows", "reversed", "headed", "dict"])
@pytest.mark.parametrize("backend", [(), ("center",), ("cohort",), ("center", "cohort", "cohort_top")])
def test_speaker_models_against_samples_with_each_back_end(vectors, form, backend):
    width, models = len(vectors["s00/u0.wav"]), enrolment()
    others = people(9, 20, 2, width, prefix="t")
    rows = [(sample, model) for model, samples in models.items() for sample in samples]
    templates = {
        "spk2utt": write_lines("spk2utt", ([model, *samples] for model, samples in shuffled(models.items()))),
        "rows": write_lines("rows.txt", shuffled(rows)),
        "reversed": write_lines("reversed.txt", (row[::-1] for row in rows)),
        "headed": write("headed.csv", "Template;Sample\n" + "".join(f"{b};{a}\n" for a, b in rows)),
        "dict": models,
    }[form]
    given = {"center": write_ark("train.ark", others), "cohort": "train.scp", "cohort_top": 7}
    given = {keyword: given[keyword] for keyword in backend}
    plain = {
        "center": np.mean(list(others.values()), 0, float) if "center" in backend else 0,
        "top": given.get("cohort_top"),
    }
    plain["cohort"] = list(others.values()) if "cohort" in backend else None
    trials = [(model, key) for model in models for key in vectors if key.endswith("u5.wav")]
    write_lines("trials", ((a, b, "target" if a[1:] == b[1:3] else "nontarget") for a, b in shuffled(trials)))
    result, found = scored(embeddings=vectors, key="trials", templates=templates, subject_pattern=PATTERN, **given)
    expected = {(a, b): normalized(np.mean([vectors[k] for k in models[a]], 0), vectors[b], **plain) for a, b in trials}
    assert found == pytest.approx(expected, rel=1e-4, abs=1e-4) and result.trials.subjects == 12


def test_with_no_key_templates_meet_the_other_samples_in_memory_and_in_blocks():
    vectors, cohort = people(), np.array(list(people(9).values()))
    models = enrolment()
    given = {"embeddings": vectors, "templates": models, "subject_pattern": PATTERN, "cohort": cohort, "cohort_top": 9}
    result, found = scored(**given)
    loose = set(vectors) - {key for samples in models.values() for key in samples}
    assert found.keys() == set(product(models, loose))
    a, b = np.mean([vectors[key] for key in models["m02"]], 0), vectors["s07/u4.wav"]
    assert found["m02", "s07/u4.wav"] == pytest.approx(normalized(a, b, 0, cohort, 9), abs=1e-5)
    assert verdet.evaluate(**given, block_size=10).auc.value == pytest.approx(result.auc.value)


def test_templates_with_faults():
    vectors = people()
    models, given = enrolment(), {"embeddings": vectors, "subject_pattern": PATTERN}
    for templates, message in (
        (write("spk2utt", "m0 s00/u0.wav s00/u1.wav\nm1\nm2 s02/u0.wav\n"), "row 2: the template 'm1' is empty"),
        (models | {"m00": []}, "'m00' is empty"),
        (models | {"m00": ["s00/u0.wav", "s01/u4.wav"]}, "'m00' holds samples of several subjects"),
        (models | {"m00": ["s00/u0.wav"] * 2}, "in its template twice"),
        (models | {"m00": ["s00/u9.wav"]}, "1 id with no vector"),
    ):
        with pytest.raises(InputError, match=message):
            verdet.evaluate(**given, templates=templates)
    broken = given | {"embeddings": vectors | {"s02/u1.wav": np.zeros(16), "s00/u0.wav": np.full(16, np.nan)}}
    with pytest.raises(InputError, match="'s00/u0.wav': its vector is zero or not finite, as for 2 samples"):
        verdet.evaluate(**broken, templates=models)
    _, found = scored(**broken, templates=models, missing="reject")
    assert found["m00", "s00/u4.wav"] is None
    assert found["m02", "s00/u4.wav"] == pytest.approx(
        cosine(vectors["s02/u0.wav"] + vectors["s02/u2.wav"], vectors["s00/u4.wav"]), abs=1e-6
    )
    write_lines("trials", [("m01", "s01/u1.wav", 1), ("m01", "s01/u4.wav", 1), ("m01", "s02/u4.wav", 0)])
    assert "self-comparisons" in codes(verdet.evaluate(**given, templates=models, key="trials"))


def test_a_cohort_must_be_large_enough_and_of_other_people():
    vectors, others = people(), np.array(list(people(9).values()))
    given, own = {"embeddings": vectors, "subject_pattern": PATTERN}, vectors["s02/u1.wav"]
    for options, message in (
        ({"cohort": others, "cohort_top": 73}, "has 72 vectors, but 73 are needed"),
        ({"cohort": np.vstack([others, own]), "templates": enrolment()}, "holds samples of the data"),
        ({"cohort": np.vstack([others, (own / 3).astype(np.float16)])}, "holds samples of the data"),
        ({"cohort": others[:, :5]}, "mixed dimensions"),
        ({"cohort": others[[0, 0, 0]]}, "are all the same"),
        ({"cohort": others, "metric": "dot"}, "normalizes cosines"),
        ({"center": others, "metric": "euclidean"}, "changes no distance"),
        ({"cohort_top": 5}, "does nothing without"),
    ):
        with pytest.raises(InputError, match=message):
            verdet.evaluate(**given, **options)


def test_a_centre_may_be_one_vector_in_any_form():
    vectors, mean = people(), np.linspace(0.1, 0.7, 16).astype(np.float32)
    np.save("mean.npy", mean)
    write("mean.vec", b"\0BFV \4\x10\0\0\0" + mean.tobytes())
    for center in (mean, mean.tolist(), "mean.npy", "mean.vec", write_lines("mean.txt", [[" [", *mean.tolist(), "]"]])):
        found = scored(embeddings=vectors, subject_pattern=PATTERN, center=center)[1]
        assert found["s00/u0.wav", "s03/u1.wav"] == pytest.approx(
            normalized(vectors["s00/u0.wav"], vectors["s03/u1.wav"], mean), abs=1e-6
        )


@pytest.mark.parametrize("blocks", [{}, {"block_size": 50}])
def test_the_back_end_belongs_to_the_policy(blocks):
    dev, test, cohort = (
        people(1, 30, noise=0.5),
        people(2, 30, noise=0.5, prefix="t"),
        np.array(list(people(9).values())),
    )
    np.save("cohort.npy", cohort)
    np.save("other.npy", cohort[1:])
    files = {"center": "cohort.npy", "cohort": "cohort.npy", **blocks}
    choice = verdet.choose_threshold(
        embeddings=dev, subject_pattern=PATTERN, **files, cohort_top=10, max_far=0.2, test=test, save="p.json"
    )
    digest = hashlib.sha256(Path("cohort.npy").read_bytes()).hexdigest()
    assert json.loads(Path("p.json").read_text())["reading"]["backends"] == [
        {"center": digest, "cohort": digest, "cohort_top": 10}
    ]
    checked = verdet.check(embeddings=test, policy="p.json", **files)
    assert checked.verdict == choice.verdict and checked.test.fp == choice.test.fp
    genuine = [
        normalized(test[a], test[b], cohort.mean(0), cohort, 10)
        for a, b in combinations(test, 2)
        if owner(a) == owner(b)
    ]
    assert checked.test.tp == verdet.Policy.load("p.json").decide(genuine).sum()
    assert "AS-norm with the top 10" in str(checked)
    for change, message in (
        ({"cohort": None}, "made with cohort= cohort.npy"),
        ({"center": "other.npy"}, "made with center= cohort.npy"),
        ({"cohort_top": 11}, "contradicts the policy"),
    ):
        with pytest.raises(InputError, match=message):
            verdet.check(embeddings=test, policy="p.json", **files | change)
    with pytest.raises(InputError, match="made with center="):
        verdet.check(verdet.read(embeddings=test, subject_pattern=PATTERN, **blocks), "p.json")
    plain = verdet.choose_threshold(embeddings=dev, subject_pattern=PATTERN, max_far=0.2)
    with pytest.raises(InputError, match="contradicts the policy"):
        verdet.check(embeddings=test, policy=plain, center="cohort.npy")


def test_each_compared_model_has_its_own_centre():
    systems, centres = [people(1), people(2, width=8)], [np.full((1, 16), 0.4), np.full((1, 8), 0.2)]
    both = verdet.compare(embeddings=systems, center=centres, subject_pattern=PATTERN, replicates=20)
    for system, vectors, center in zip(both.systems, systems, centres, strict=True):
        assert system.auc.value == verdet.evaluate(embeddings=vectors, center=center, subject_pattern=PATTERN).auc.value


@pytest.mark.parametrize("name", ["s.csv", "s.parquet", "s.txt"])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_saved_scores_give_the_same_figures(name, metric):
    result = verdet.evaluate(embeddings=people(), subject_pattern=PATTERN, metric=metric, save_scores=name)
    more = {"subject_pattern": PATTERN, "distance": metric == "euclidean"} if name == "s.txt" else {}
    again = verdet.evaluate(name, **more)
    assert (again.trials, again.auc, again.eer.value) == (result.trials, result.auc, result.eer.value)
    with pytest.raises(InputError, match="is an input"):
        verdet.evaluate(name, **more, save_scores=name)


def test_numbered_templates_and_samples_are_not_guessed_between():
    vectors = {str(n): vector for n, vector in enumerate(people().values())}
    given = {"embeddings": vectors, "templates": {n: [6 * n, 6 * n + 1] for n in range(12)}}
    late = [(a, 6 * b + 3, int(a == b)) for a, b in product(range(12), repeat=2)]
    early = [(a, b, int(a == b // 6)) for a, b in product(range(12), (3, 9))]
    header = ("reference", "probe", "label")
    found = scored(**given, key=write_lines("late", [header, *late]))[1]
    assert found["1", "3"] == pytest.approx(cosine(vectors["6"] + vectors["7"], vectors["3"]), abs=1e-6)
    with pytest.raises(InputError, match="could be templates or samples"):
        verdet.evaluate(**given, key=write_lines("early", [header, *early]))


def test_interleaving_that_contradicts_the_ids_is_refused():
    vectors = people(each=2)
    pairs = [(a, b, int(owner(a) == owner(b))) for a, b in np.reshape(shuffled(vectors), (-1, 2))]
    with pytest.raises(InputError, match="but its own id is"):
        verdet.evaluate(
            embeddings=vectors, key=write_lines("key", [*pairs[:-1], (*pairs[-1][:2], 1)]), interleaved=True
        )


def test_templates_find_their_samples_under_any_heading():
    vectors = people()
    models = {"template": [owner(name) + name[-5:-4] * (name[-5] > "2") for name in vectors], "sample": [*vectors]}
    table, matrix = {"shot": [*vectors], "subject": [*map(owner, vectors)]}, np.array([*vectors.values()])
    results = [
        verdet.evaluate(embeddings=matrix, samples=table, templates=own).auc.value
        for own in (models, pl.DataFrame(models).reverse())
    ]
    assert results[0] == results[1] > 0.8


def test_a_cohort_is_refused_for_the_people_who_are_tested_and_no_others():
    vectors = people()
    means = {f"s{n:02}": vector for n, vector in enumerate(people(5, each=1).values())}
    with pytest.raises(InputError, match="holds samples of the data"):
        verdet.evaluate(embeddings=vectors, subject_pattern=PATTERN, cohort=means)
    tested, others = ([name for name in vectors if (name < "s06") == first] for first in (True, False))
    key = write_lines("key", [(a, b, int(owner(a) == owner(b))) for a, b in combinations(tested, 2)])
    assert verdet.evaluate(embeddings=vectors, key=key, cohort={n: vectors[n] for n in others}).auc.value > 0.8


def test_a_policy_tells_each_system_s_centre_and_each_array_of_a_file_apart():
    np.savez("means.npz", a=np.full(16, 0.4), b=np.zeros(16) + 0.1)
    dev, test = ([people(ord(own) * n, prefix=own) for n in (1, 2)] for own in "st")
    centres, given = ["means.npz#a", "means.npz#b"], {"subject_pattern": PATTERN}
    policy = verdet.choose_threshold(embeddings=dev, center=centres, fuse="mean", max_far=0.3, **given).policy
    assert verdet.check(embeddings=test, policy=policy, center=centres).verdict
    with pytest.raises(InputError, match="in the same order"):
        verdet.check(embeddings=test, policy=policy, center=centres[::-1])


def test_scores_from_a_file_are_not_taken_for_normalized_ones_in_silence():
    given = {"subject_pattern": PATTERN, "max_far": 0.3}
    policy = verdet.choose_threshold(embeddings=people(), cohort=people(9, prefix="c"), **given).policy
    verdet.evaluate(embeddings=people(3, prefix="t"), subject_pattern=PATTERN, save_scores="raw.csv")
    assert "policy-backend" in codes(verdet.check("raw.csv", policy))
