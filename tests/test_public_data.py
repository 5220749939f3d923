"""Published and peer answers for public score files."""

import pytest
from helpers import codes
from pytest import approx

import verdet


def pyeer(data, name, **options):
    return verdet.evaluate(
        genuine_scores=data / f"pyeer/{name}_true.txt", impostor_scores=data / f"pyeer/{name}_false.txt", **options
    )


def sizes(result):
    return result.trials.genuine, result.trials.impostor


def six(value):
    return approx(value, abs=6e-7)


def test_pyeer(data):
    first, third = pyeer(data, "exp1", far="0.1%"), pyeer(data, "exp3", eer_method="fvc")
    assert (sizes(first), sizes(third)) == ((2793, 4950), (2786, 66633))
    assert (first.auc.value, first.eer.value, first.points[0].frr.value) == (
        six(0.965005),
        six(0.080917),
        approx(0.29144, abs=6e-6),
    )
    assert (first.curve.eer("fvc"), first.curve.eer("nearest")) == (six(0.080862), six(0.080963))
    assert pyeer(data, "exp2").curve.eer("fvc") == six(0.044190)
    assert (third.eer.value, third.curve.eer()) == (six(0.114169), six(0.117023))


def test_cmc(data):
    found = verdet.identify(data / "pyeer/cmc_scores.txt.gz", key=data / "pyeer/cmc_genuine_pairs.txt")
    assert [found.cmc[rank - 1].rate.value * 85 for rank in (1, 5, 10, 20)] == approx([21, 29, 34, 40])
    found = verdet.identify(data / "bob-bio-base/scores-cmc-4col.txt")
    assert [entry.rate.value for entry in found.cmc[:5]] == [0.76, 0.89, 0.96, 0.98, 1.0]


@pytest.mark.parametrize(("name", "expected"), [("dev-1", (31, 495, 28, 451)), ("test-1", (27, 479, 29, 473))])
def test_bob_measure(data, name, expected):
    [point] = verdet.evaluate(data / f"bob-measure/{name}.txt", missing="drop", threshold=-0.008025286).points
    assert (point.fp, point.far.total, point.fn, point.frr.total) == expected


def test_bob_nonseparable(data):
    lists = {
        "genuine_scores": data / "bob-measure/nonsep-positives.txt",
        "impostor_scores": data / "bob-measure/nonsep-negatives.txt",
    }
    result = verdet.evaluate(**lists, far=0.01, eer_method="hull", cllr=True)
    assert (result.auc.value, result.points[0].frr.value, result.eer.value) == approx((0.9326, 0.48, 0.116363636))
    assert result.calibration.cllr.value == approx(3.61833, abs=1e-5)
    assert "not-calibrated" in codes(result, "warning")


@pytest.mark.parametrize(("name", "eer"), [("dev-4col", 0.067308), ("dev-5col", 0.067308), ("test-4col", 0.043590)])
def test_bob_layouts(data, name, eer):
    result = verdet.evaluate(data / f"bob-bio-base/{name}.txt")
    assert (sizes(result), result.eer.value, result.eer.method) == ((390, 520), six(eer), "padded")
    assert "duplicate-trials" not in codes(result)


def test_bob_reversed_and_attacks(data):
    result = verdet.evaluate(data / "bob-bio-base/scores-nonorm-dev")
    assert (result.auc.value, codes(result)[0]) == (six(0.070453), "reversed-scores")
    with pytest.raises(verdet.InputError, match="attack_type="):
        verdet.read(data / "bob-bio-base/vuln-dev.csv")
    result = verdet.evaluate(data / "bob-bio-base/vuln-dev.csv", attack_type="probe_attack_type")
    assert (result.eer.value, result.trials.attacks, sizes(result)) == (approx(0.0214), 5000, (5000, 5000))
    assert "few-subjects" in codes(result, "warning")


def test_nist(data):
    folder = data / "nist-bssr1"
    right = verdet.evaluate(folder / "finger-right.csv.gz", matrix=True, far=1e-4)
    assert (sizes(right), right.eer.value, right.auc.value, right.points[0].tp) == (
        (517, 266772),
        six(0.048861),
        six(0.982252),
        441,
    )
    left = verdet.evaluate(folder / "finger-left.csv.gz", matrix=True).curve
    assert [left.eer(method) for method in ("interpolated", "nearest", "fvc")] == six([0.083887, 0.085131, 0.075027])
    both = verdet.read(
        [folder / "face-C.csv.gz", folder / "finger-right.csv.gz"], matrix=True, missing_value=-1, missing="reject"
    )
    fused = verdet.evaluate(both, fuse="logistic", far=1e-4)
    assert fused.fusion.factors[1].points[0].frr.value == approx(0.147, abs=1e-3)
    assert 0.02 < fused.points[0].frr.value < 0.04


def test_asvspoof(data):
    folder = data / "asvspoof2019"
    keyed = verdet.evaluate(
        folder / "softmax_cm_score.txt.gz", key=folder / "ASVspoof2019.LA.cm.eval.trl.txt.gz", eer_method="nearest"
    )
    assert (sizes(keyed), keyed.eer.value, keyed.trials.subjects) == ((7355, 63882), six(0.050578), 67)
    assert verdet.evaluate(folder / "ocsoftmax_cm_score.txt.gz").eer.value == approx(0.9782, abs=1e-4)
    curve = verdet.evaluate(folder / "ocsoftmax_cm_score.txt.gz", distance=True).curve
    assert (curve.eer(), curve.eer("nearest")) == (six(0.021806), six(0.021780))


def test_asvspoof_tandem_costs_and_attacks(data):
    folder = data / "asvspoof2019"
    result = verdet.evaluate(
        folder / "softmax_cm_score.txt.gz",
        key=folder / "ASVspoof2019.LA.cm.eval.trl.txt.gz",
        asv_scores=folder / "asv_eval_scores.txt.gz",
        show=["tdcf19", "tdcf21"],
        by="attack",
        eer_method="nearest",
    )
    assert [one.value for one in result.metrics.values()] == approx([0.1208, 0.1760], abs=1e-4)
    eers = {group.value: group.eer.value for group in result.groups}
    assert [eers["A07"], eers["A19"]] == six([0.003667, 0.013446])
    assert eers["A17"] == approx(0.234823, abs=1e-4)  # The challenge's script cuts between two equal scores.


def test_asah(data):
    def read(*scores):
        return verdet.read(data / "asah/aSAH.csv", score=scores, positive="Poor")

    wfns, ndka = verdet.evaluate(read("wfns")), verdet.evaluate(read("ndka")).auc
    assert (wfns.auc.value, wfns.curve.partial_auc(0.1)) == approx((0.823678861788618, 0.0334417344173442), rel=1e-12)
    assert (ndka.value, ndka.low, ndka.high) == approx(
        (0.611957994579946, 0.501244999271703, 0.722670989888189), rel=1e-12
    )
    pairs = verdet.compare(read("wfns", "s100b", "ndka")).differences
    assert [pair.auc.p for pair in pairs[:2]] == approx([0.0271757822291882, 0.00514557970691098], rel=1e-9)


@pytest.mark.parametrize(
    ("score", "eer"), [("VGG-Face_cosine", 0.035714), ("Facenet_cosine", 0), ("OpenFace_cosine", 0.271429)]
)
def test_deepface(data, score, eer):
    result = verdet.evaluate(data / "deepface/face-recognition-pivot.csv", score=score, distance=True)
    assert (sizes(result), result.eer.value) == ((140, 140), six(eer))


def test_error_versus_discard(data):
    result = verdet.diagnose(data / "quality/genuine_with_quality.csv", threshold=0.026744164070579553)
    assert (result.point.fn, result.findings[0].code) == (500, "low-quality")
    assert result.findings[0].details["discard_area"] == approx(0.00695968, abs=1e-8)


@pytest.mark.parametrize("block_size", [None, 1000])
def test_xvectors(data, block_size):
    result = verdet.evaluate(
        embeddings=data / "xvectors/xvectors.npy", samples=data / "xvectors/utt2spk", block_size=block_size
    )
    assert (sizes(result), result.eer.value, result.auc.value) == ((14820, 273600), six(0.120783), six(0.954312))


def test_diagnose_finds_the_hard_attack(data):
    folder = data / "asvspoof2019"
    result = verdet.diagnose(folder / "ocsoftmax_cm_score.txt.gz", key=folder / "ASVspoof2019.LA.cm.eval.trl.txt.gz")
    assert codes(result)[:2] == ["reversed-scores", "weak-group"]
    assert result.findings[1].details["values"] == ["A17"]
