"""1:N search among embeddings, against a search of every score."""

import numpy as np
import polars as pl
import pytest
from cases.vectors import normalized, owner, people, shuffled, write_lines

import verdet
from verdet import InputError
from verdet.embeddings import gallery as galleries

VECTORS = people(noise=1.3)
GALLERY = [key for key in VECTORS if key < "s09" and key[-5] in "01"]
PROBES = [key for key in VECTORS if key[-5] in "345"]
OUTSIDE, COHORT = (np.array(list(people(seed, 10, 4).values())) for seed in (7, 8))
QUALITY = dict(zip(VECTORS, np.random.default_rng(0).random(72).round(2), strict=True))
TABLE = {
    "sample": [*VECTORS],
    "subject": [*map(owner, VECTORS)],
    "sharp": [*QUALITY.values()],
    "take": [key[-6:-4] for key in VECTORS],
}


def searched(entries, probes, score, threshold, rank=1):
    """``entries`` and ``probes`` are subjects with what ``score`` takes. Mates by rank, false alarms and misses."""
    ranks, alarms, misses = [], 0, 0
    for who, probe in probes:
        best = {}
        for subject, entry in entries:
            best[subject] = max(best.get(subject, -np.inf), score(entry, probe))
        if who not in best:
            alarms += max(best.values()) >= threshold
        else:
            ranks.append(sum(value >= best[who] for value in best.values()) if best[who] > -np.inf else np.inf)
            misses += ranks[-1] > rank or best[who] < threshold
    return [np.mean(np.array(ranks) <= k) for k in (1, 2, 5)], alarms, misses


def found(result):
    cmc = {entry.rank: entry.rate.value for entry in result.cmc}
    return [pytest.approx(cmc[k]) for k in (1, 2, 5)], result.points[0].fpir.errors, result.points[0].fnir.errors


@pytest.mark.parametrize("backend", [{}, {"center": COHORT.mean(0), "cohort": COHORT, "cohort_top": 8}])
@pytest.mark.parametrize("distractors", [None, OUTSIDE])
@pytest.mark.parametrize("gate", [None, "probe_sharp", "sharp"])
@pytest.mark.parametrize("where", [(), ("probe_take!=u4", "gallery_take=u1")])
def test_lists_with_distractors_a_gate_a_filter_and_a_back_end(monkeypatch, backend, distractors, gate, where):
    monkeypatch.setattr(galleries, "_DISTRACTORS_AT_ONCE", 7)
    monkeypatch.setattr(galleries, "_PROBES_IN_TILE", 5)
    threshold, everything = 0.5, VECTORS | dict(enumerate(OUTSIDE))

    def score(entry, probe):
        if (gate and QUALITY[probe] < 0.2) or (gate == "sharp" and QUALITY.get(entry, 1) < 0.2):
            return -np.inf
        return normalized(everything[entry], VECTORS[probe], *backend.values())

    entries = [(owner(key), key) for key in GALLERY if not where or "u1" in key]
    entries += [] if distractors is None else [(n, n) for n in range(len(OUTSIDE))]
    probes = [(owner(key), key) for key in PROBES if not where or "u4" not in key]
    result = verdet.identify(
        embeddings=dict(shuffled(VECTORS.items())),
        samples=TABLE,
        gallery=write_lines("gallery.txt", zip(shuffled(GALLERY))),
        probes=shuffled(PROBES),
        distractors=distractors,
        threshold=threshold,
        rank=2,
        where=where,
        by="probe_take",
        **backend,
        **({"quality": gate, "min_quality": 0.2} if gate else {}),
    )
    assert found(result) == searched(entries, probes, score, threshold, 2)
    assert result.gallery == len(dict(entries)) and len(result.groups) == 3 - bool(where)


def test_distances_with_distractors():
    result = verdet.identify(
        embeddings=VECTORS,
        subject_pattern="(.*)/",
        gallery=GALLERY,
        distractors=OUTSIDE,
        metric="euclidean",
        threshold=6.5,
    )
    entries = [*((owner(key), VECTORS[key]) for key in GALLERY), *enumerate(OUTSIDE)]
    probes = [(owner(key), vector) for key, vector in VECTORS.items() if key not in GALLERY]
    assert found(result) == searched(entries, probes, lambda a, b: -np.linalg.norm(a - b), -6.5)


def test_ijb_lists_of_templates_bring_their_subjects():
    rows = [(key, int(key[1:3]) + 100 * (key[-5] > "2"), key[-5]) for key in VECTORS]
    for name, chosen in (("g.csv", range(9)), ("p.csv", range(100, 112))):
        listed = [(template, template % 100 + 1, key) for key, template, _ in rows if template in chosen]
        pl.DataFrame(listed, ["TEMPLATE_ID", "SUBJECT_ID", "FILENAME"], orient="row").write_csv(name)
    matrix, templates = np.array(list(VECTORS.values())), write_lines("tid_mid.txt", rows)
    result = verdet.identify(embeddings=matrix, templates=templates, gallery="g.csv", probes="p.csv", threshold=0.4)
    sums = matrix.reshape(12, 2, 3, -1).sum(2)
    assert found(result) == searched(list(enumerate(sums[:9, 0])), list(enumerate(sums[:, 1])), normalized, 0.4)


def test_a_probe_in_the_gallery_is_refused():
    given = {"embeddings": VECTORS, "subject_pattern": "(.*)/"}
    with pytest.raises(InputError, match="1 sample is both in the gallery and among the probes"):
        verdet.identify(**given, gallery=GALLERY, probes=[*PROBES, GALLERY[0]])
    with pytest.raises(InputError, match="such as 's00/u3.wav'"):
        verdet.identify(**given, templates={"m": ["s00/u0.wav", "s00/u3.wav"]}, gallery=["m"], probes=PROBES)


@pytest.mark.parametrize("lists", [{}, {"gallery": GALLERY, "probes": PROBES}])
def test_a_step_that_keeps_the_order_keeps_the_ranks(lists):
    given = {"embeddings": VECTORS, "samples": TABLE, "quality": "probe_sharp", "min_quality": 0.2, **lists}
    plain, calibrated = verdet.identify(**given), verdet.identify(**given, calibrate=True)
    assert calibrated.cmc == plain.cmc and calibrated.steps.calibrate is not None


def test_the_frames_of_a_probe_are_pooled_against_each_entry():
    rows = [
        (entry, probe, owner(entry), owner(probe), f"{owner(probe)}.mp4", normalized(VECTORS[entry], VECTORS[probe]))
        for entry in GALLERY
        for probe in PROBES
    ]
    table = pl.DataFrame(
        shuffled(rows), ["reference", "probe", "reference_subject", "probe_subject", "video", "score"], orient="row"
    )
    result = verdet.identify(table, attempt="video", pool="mean", threshold=0.3)
    videos = [(who, [key for key in PROBES if owner(key) == who]) for who in sorted(set(map(owner, PROBES)))]

    def score(entry, frames):
        return np.mean([normalized(VECTORS[entry], VECTORS[frame]) for frame in frames])

    assert found(result) == searched([(owner(key), key) for key in GALLERY], videos, score, 0.3)


def test_an_array_and_its_lists_may_be_files(cli):
    scores = np.array([[normalized(VECTORS[a], VECTORS[b]) for b in PROBES] for a in GALLERY])
    np.save("scores.npy", scores)
    for name, keys in (("g.txt", GALLERY), ("p.txt", PROBES)):
        write_lines(name, zip(map(owner, keys)))
    ran = cli("identify", "scores.npy", "--gallery", "g.txt", "--probes", "p.txt", "--json")
    assert (
        ran.json["cmc"]
        == verdet.identify(embeddings=VECTORS, samples=TABLE, gallery=GALLERY, probes=PROBES).to_dict()["cmc"]
    )


def test_the_frames_of_a_probe_are_pooled_by_a_column_of_the_samples():
    table = TABLE | {"video": [owner(key) + "abbccc"[int(key[-5])] for key in VECTORS]}
    given = {"embeddings": VECTORS, "samples": table, "gallery": {"sample": GALLERY}, "probes": {"sample": PROBES}}
    plain, sided = (verdet.identify(**given, attempt=name, pool="mean") for name in ("video", "probe_video"))
    assert plain.cmc == sided.cmc != verdet.identify(**given).cmc


def test_distractors_that_are_the_probes_are_refused():
    with pytest.raises(InputError, match="copies of the probes"):
        verdet.identify(embeddings=VECTORS, samples=TABLE, distractors=np.array([*VECTORS.values()]))
