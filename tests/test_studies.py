import shlex

import faults
import model
import numpy as np
import polars as pl
import pytest
from helpers import close, codes, figures, two_classes
from pytest import approx
from sklearn import metrics

import verdet
from verdet import InputError


@pytest.mark.parametrize(
    ("code", "subjects"), [(c, s) for c in faults.FAULTS for s in (False, True) if s or c != "dominant-subjects"]
)
def test_diagnose_puts_the_planted_fault_first(code, subjects):
    rng = np.random.default_rng(1)
    result = verdet.diagnose(faults.planted(rng, faults.healthy(rng, subjects), code))
    assert codes(result, "warning")[0] == code
    assert verdet.plot.finding(
        result.findings[0], ax=pytest.importorskip("matplotlib.figure").Figure().add_subplot()
    ).has_data()


@pytest.mark.parametrize("subjects", [False, True])
def test_diagnose_is_silent_on_healthy_data(rng, subjects):
    assert [codes(verdet.diagnose(faults.healthy(rng, subjects)), "warning") for _ in range(5)] == [[]] * 5


@pytest.mark.parametrize("code", ["score-shift", "reversed-scores", "low-quality"])
def test_the_repair_gives_the_promised_gain(rng, cli, code):
    faults.planted(rng, faults.healthy(rng, False), code).rename({"score": "my score"}).write_csv("a b.csv")
    details = cli("diagnose", "a b.csv", "--score", "my score", "--json").json["findings"][0]["details"]
    before = cli("evaluate", "a b.csv", "--score", "my score", "--json").json["eer"]["point"]["threshold"]
    repaired = cli(*shlex.split(details["command"])[1:], "--threshold", before, "--json").json
    assert details["after"] == approx(
        repaired["points"][0]["fnmr"]["value"] if code == "low-quality" else repaired["eer"]["value"]
    )


def test_diagnose_lists_skipped_columns_and_narrow_impostors(rng):
    table = model.independent(rng, 500, 500)
    rows = pl.int_range(pl.len())
    table = table.with_columns(
        same=pl.lit("x"),
        number=rows,
        name=pl.format("f{}.jpg", rows),
        remark=pl.format("seen at {}", rows),
        rare=pl.when(rows < 9).then(rows),
        logit=pl.col("score") * 2,
        light=pl.when((pl.col("label") == 1) & (rows % 2 == 0)).then(pl.lit("night")).otherwise(pl.lit("day")),
    )
    result = verdet.diagnose(table)
    assert result.skipped == {
        "same": "constant",
        "number": "id-like",
        "name": "id-like",
        "remark": "free text",
        "rare": "mostly empty",
        "logit": "another score",
    }
    assert codes(result, "warning") == ["narrow-impostors"]
    few = model.table(rng, 60).filter((pl.col("label") == 1) | pl.col("probe_subject").is_in(["s58", "s59"]))
    assert "narrow-impostors" in codes(verdet.diagnose(few))


def with_ids(table):
    return table.with_columns(
        reference=pl.format("r{}", pl.int_range(pl.len())), probe=pl.format("p{}", pl.int_range(pl.len()))
    )


def test_compare_pairs_files_by_their_ids(rng):
    old = with_ids(model.independent(rng, 1000, 5000, 2.5))
    new = old.with_columns(pl.col("score") + 0.15 * pl.col("label") + rng.normal(0, 0.1, len(old))).reverse()
    [paired] = verdet.compare({"old": old, "new": new}).differences
    assert (paired.a, paired.paired, paired.differs, paired.auc.method) == ("old", True, True, "delong")
    assert paired.eer.low < paired.eer.value < paired.eer.high and paired.auc.high < 0 < paired.points[0].frr.value
    unpaired = verdet.compare(old["label", "score"], new["label", "score"])
    assert not unpaired.differences[0].differs and "no evidence of a difference" in repr(unpaired)
    with pytest.raises(InputError, match="share only 5,900"):
        verdet.compare(old, new.head(5900))
    assert "missing-scores" in codes(verdet.compare(old, new.head(5900), missing="drop"))
    with pytest.raises(InputError, match="another label"):
        verdet.compare(
            old,
            new.with_columns(1 - pl.col("label")).rename({"literal": "flip"}).drop("label").rename({"flip": "label"}),
        )


def test_compare_identical_systems_and_many(rng):
    table = model.table(rng, 40, mu=2.5)
    result = verdet.compare(table.with_columns(b="score", c="score"), score=["score", "b", "c"], threshold=1)
    assert len(result.differences) == 3 and "best-of-many" in codes(result)
    assert all(f.p == f.p_adjusted == 1 and f.low < 0 < f.high for pair in result.differences for f in pair.differences)


def test_compare_shows_drift_at_the_shipped_threshold(rng):
    policy = verdet.choose_threshold(model.independent(rng, 500, 5000), max_far=0.02, max_frr=0.1).policy
    full = with_ids(model.independent(rng, 500, 5000))
    quantized = full.with_columns(pl.col("score") + 0.6)
    result = verdet.compare(full, quantized, policy=policy, independent=True)
    drift = result.differences[0].drift["impostor"]
    assert [system.verdict for system in result.shipped] == ["pass", "fail"]
    assert (drift.mean, drift.newly_rejected, drift.newly_accepted) == (
        approx(0.6),
        0,
        result.shipped[1].point.fp - result.shipped[0].point.fp,
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("distance", [False, True])
def test_identify_matches_a_plain_loop(rng, order, distance):
    gallery, probes = rng.integers(0, 12, 20), rng.integers(0, 16, 60)
    scores = np.asarray(rng.integers(0, 6, (20, 60)) + 2 * (gallery[:, None] == probes), float, order=order)
    best = [{subject: column[gallery == subject].max() for subject in set(gallery)} for column in scores.T]
    ranks = [
        (sum(s >= own[who] for s in own.values()), own[who])
        for own, who in zip(best, probes, strict=True)
        if who in own
    ]
    strangers = [max(own.values()) for own, who in zip(best, probes, strict=True) if who not in own]
    sign = -1 if distance else 1
    rows, columns = np.indices(scores.shape).reshape(2, -1)
    table = {
        "reference_subject": gallery[rows],
        "probe_subject": probes[columns],
        "probe": columns,
        "score": sign * scores.ravel(),
    }
    options = {"rank": 2, "threshold": sign * 5, "distance": distance}
    for result in (
        verdet.identify(sign * scores, gallery=gallery, probes=probes, **options),
        verdet.identify(table, **options),
    ):
        assert [entry.rate.value for entry in result.cmc] == approx(
            [np.mean([r <= k for r, _ in ranks]) for k in range(1, len(set(gallery)) + 1)]
        )
        assert result.points[0].fnir.errors == sum(rank > 2 or score < 5 for rank, score in ranks)
        assert result.points[0].fpir.errors == sum(score >= 5 for score in strangers)
    assert "no-mate" in codes(verdet.identify(scores, gallery=gallery, probes=probes), "warning")
    assert verdet.identify(table, far=0.001, gallery_size=1000).implied[0].fpir == approx(1 - 0.999**1000)


def test_counts_are_plain_repeats(rng):
    table = model.table(rng, 12, mu=2).with_columns(n=pl.int_range(pl.len()) % 4)
    repeated = table[np.arange(len(table)).repeat(table["n"].to_numpy())]
    for drop in ([], ["reference_subject", "probe_subject"]):
        options = {"far": 0.05, "dcf": 0.2, "terms": "detection"}
        assert figures(verdet.evaluate(table.drop(drop), count="n", **options)) == close(
            figures(verdet.evaluate(repeated.drop(drop), **options))
        )
    huge = verdet.evaluate(two_classes([1, 0], [1, 0], n=[9, 1, 3, 10**12]), count="n", threshold=1)
    assert (huge.points[0].far.value, huge.auc.value) == (3 / (10**12 + 3), approx(0.95))


def test_weights_enter_rates_but_not_counts(rng):
    table = model.independent(rng, 300, 600, 2).with_columns(w=pl.int_range(pl.len()) % 5 + 1)
    weighted, repeated = (
        verdet.evaluate(table, far=0.05, terms="detection", **{name: "w"}) for name in ("weight", "count")
    )
    for name in ("auc", "eer", "average_precision", "ks"):
        assert getattr(weighted, name).value == approx(getattr(repeated, name).value)
    [point], [other] = weighted.points, repeated.points
    assert (point.far.value, point.frr.value, point.precision) == approx(
        (other.far.value, other.frr.value, other.precision)
    )
    assert point.far.total == 600 and point.far.high - point.far.low > 1.5 * (other.far.high - other.far.low)


def test_detection_figures_and_words(rng, cli):
    table = model.independent(rng, 200, 2000, 2).rename({"label": "is_fraud"})
    table.write_csv("s.csv")
    [point] = verdet.evaluate(table, threshold=1.5).points
    flagged = table["score"] >= 1.5
    assert (point.precision, point.f1.value) == approx(
        (metrics.precision_score(table["is_fraud"], flagged), metrics.f1_score(table["is_fraud"], flagged))
    )
    [rare] = verdet.evaluate(table, threshold=1.5, prevalence="0.1%").points
    alarms = 0.001 * point.tar.value + 0.999 * point.far.value
    assert (rare.alarms_per_10000.value, rare.precision) == approx((10_000 * alarms, 0.001 * point.tar.value / alarms))
    for command in (["evaluate", "--tpr", 0.9, "--distance"], ["threshold", "--max-fpr", 0.1], ["diagnose"]):
        said = cli(command[0], "s.csv", *command[1:]).text
        assert "positive" in said and not any(word in said for word in ("genuine", "impostor", "FAR", "FRR"))


def test_decision_logs():
    log = {"label": [1] * 100 + [0] * 400, "opened": ["accept"] * 99 + ["Reject"] * 401}
    result = verdet.evaluate(log, decision="opened")
    assert (
        result.points[0].fn,
        result.points[0].fp,
        result.points[0].threshold,
        result.auc.value,
        result.eer.value,
    ) == (1, 0, None, None, None)
    assert verdet.check(log, decision="opened", max_far=0.01, max_frr=0.05, independent=True).verdict == "pass"
    for call in (
        lambda: verdet.evaluate(log, decision="opened", far=0.1),
        lambda: verdet.choose_threshold(verdet.read(log, decision="opened"), max_far=0.1),
        lambda: verdet.diagnose(log, decision="opened", threshold=0.5),
    ):
        with pytest.raises(InputError, match="no scores"):
            call()


def test_cllr_of_probabilities_is_flagged():
    result = verdet.evaluate(two_classes([0.9, 0.4], [0.1, 0.6]), cllr=True, dcf=0.05)
    assert (result.calibration.min_cllr.value, result.dcf[0].min, result.dcf[0].actual) == (0.5, 0.5, None)
    assert "not-calibrated" in codes(result, "warning")
    with pytest.raises(InputError, match="above 0 and below 1"):
        verdet.evaluate(two_classes([1], [0]), dcf=1.5)


def test_folds(rng):
    table = (
        model.independent(rng, 300, 300, 2)
        .sample(fraction=1, shuffle=True, seed=0)
        .with_columns(fold=pl.int_range(pl.len()) // 200)
    )
    folds = verdet.evaluate(table, folds=3, far=0.1).folds
    for fold, threshold in enumerate(folds.thresholds):
        own, others = table.filter(fold=fold), table.filter(pl.col("fold") != fold)
        accuracy = [((others["score"] >= t) == others["label"]).mean() for t in (threshold, *others["score"])]
        assert accuracy[0] == max(accuracy)
        assert folds.accuracy.values[fold] == approx(((own["score"] >= threshold) == own["label"]).mean())
    assert folds.accuracy.standard_error == approx(np.std(folds.accuracy.values, ddof=1) / 3**0.5)
    assert verdet.evaluate(table, folds="fold", far=0.1).folds.points == folds.points
    with pytest.raises(InputError, match="lacks one of the classes"):
        verdet.evaluate(table.sort("label"), folds=3)


def test_diagnose_on_harder_plants(rng):
    base = model.independent(rng, 2000, 8000)
    device, volume = rng.integers(0, 20, len(base)), rng.random(len(base))
    genuine = base["label"].to_numpy()

    def first(change=0, label=genuine, **columns):
        result = verdet.diagnose(base.with_columns(pl.col("score") + change, label=label, **columns))
        return next(((f.code, f.column) for f in result.findings if f.severity == "warning"), None)

    assert first(3 * (device < 7), device=device) == ("score-shift", "device")
    assert first(label=np.where(device % 3 > 0, 1 - genuine, genuine), site=device % 3) == ("reversed-scores", "site")
    assert first(6 * volume, volume=volume) == ("score-shift", "volume")
    assert first(-3 * genuine * (volume < 0.15), q=np.where(volume < 0.15, np.nan, volume)) == ("low-quality", "q")
    assert first(3 * (1 - genuine) * (volume < 0.15), q=volume) == ("low-quality", "q")
    assert first(correct=(pl.col("score") > 2) == pl.col("label"), band=(pl.col("score") // 3).clip(0, 2)) is None
    assert codes(verdet.diagnose(base.with_columns(q=volume), quality="q", min_quality=0.05), "warning") == []


def test_identify_drops_probes_and_not_their_mates():
    scores, ids = np.array([[np.nan, 0.1, 0.7], [0.6, 0.9, 0.2]]), {"gallery": list("AB"), "probes": list("ABC")}
    table = {
        "reference_subject": list("AAABBB"),
        "probe_subject": list("ABC") * 2,
        "probe": list("xyz") * 2,
        "score": scores.ravel(),
    }
    for missing, mated in (("drop", 1), ("reject", 2)):
        for result in (verdet.identify(scores, missing=missing, **ids), verdet.identify(table, missing=missing)):
            assert (result.mated, result.non_mated, result.cmc[0].rate.value) == (mated, 1, 1 / mated)
            assert "missing-scores" in codes(result)


@pytest.mark.parametrize("code", ["suspect-labels", "dominant-subjects"])
def test_most_faults_are_found_when_a_few_subjects_supply_most_trials(rng, code):
    tables = (faults.planted(rng, model.table(rng, 70, "unbalanced", "near-duplicates"), code) for _ in range(20))
    assert sum(verdet.diagnose(table).findings[0].code == code for table in tables) >= 14
