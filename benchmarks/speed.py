"""verdet beside its peers, in one run. Run: python benchmarks/speed.py [SECTION...]"""

import io
from functools import partial

import numpy as np
import polars as pl
from sklearn import metrics
from timing import FOLDER, best, cached, command, row, run_sections, scores, script, trials, with_sample_ids

import verdet

MANY = 10_000_000
FARS = (1e-2, 1e-3, 1e-4)


def _figures(curve):
    return curve.eer(), curve.auc(), [curve.at_far(far) for far in FARS]


def _roc_curve(labels, values, **keywords):
    return metrics.auc(*metrics.roc_curve(labels, values, **keywords)[:2])


def _peers(labels, values):
    """Each peer's nearest equivalent, from the input that it prefers. bob and rapidstats do only a part."""
    import bob.measure
    import rapidstats.metrics
    import score_analysis
    from pyeer import eer_stats

    genuine, impostor = values[labels], values[~labels]

    def with_score_analysis():
        found = score_analysis.Scores(genuine, impostor)
        return found.eer(), found.auc(), found.fnr(found.threshold_at_fpr(FARS))

    def with_bob():
        negatives, positives = np.sort(impostor), np.sort(genuine)
        bob.measure.eer(negatives, positives, True)
        return [
            bob.measure.farfrr(negatives, positives, bob.measure.far_threshold(negatives, positives, far, True))
            for far in FARS
        ]

    def with_pyeer():
        _, fmr, fnmr = eer_stats.calculate_roc(genuine, impostor)
        return (
            eer_stats.get_eer_values(fmr, fnmr),
            eer_stats.calculate_roc_auc(fmr, fnmr),
            [eer_stats.get_fmr_op(fmr, fnmr, far) for far in FARS],
        )

    bob.measure.eer(np.sort(impostor[:99]), np.sort(genuine[:99]), True)
    return {
        "score-analysis": best(with_score_analysis, 2),
        "bob.measure (warm, no AUC)": best(with_bob, 2),
        "rapidstats (AUC only)": best(lambda: rapidstats.metrics.roc_auc(labels, values), 2),
        "pyeer": best(with_pyeer, 1),
    }


def curve():
    for size, share in ((MANY, 0.01), (MANY, 0.5), (1000, 0.5)):
        labels, values = scores(size, share)
        genuine, impostor, loops = values[labels], values[~labels], 1 if size == MANY else 500
        work, theirs = (f"{size:,} scores, {share:.0%} genuine", best(partial(_roc_curve, labels, values), 3, loops))
        ours = best(lambda g=genuine, i=impostor: _figures(verdet.Curve(genuine=g, impostor=i)), 7, loops)
        row(f"`Curve`, {work}", ours, "`roc_curve` + `auc`", theirs)
        row(
            f"`Curve.from_labels`, {work}",
            best(lambda y=labels, s=values: _figures(verdet.Curve.from_labels(y, s)), 7, loops),
            "the same",
            theirs,
        )
        if size == MANY:
            peers = _peers(labels, values)
            row(f"`Curve`, {work}", ours, f"the fastest peer, {min(peers, key=peers.get)}", min(peers.values()))


def plain(size=MANY, seed=0):
    return cached(f"plain-{size}-{seed}.csv", lambda: trials(size, seed=seed))


def with_subjects(seed=0):
    return cached(f"subjects-{seed}.csv", lambda: trials(MANY, 5000, seed=seed))


def commands():
    files = {
        "1,000 rows": plain(1000),
        "10M rows of `label,score`": plain(),
        "10M rows with sample ids": cached("ids.csv", lambda: with_sample_ids(trials(MANY, 5000))),
        "10M rows with subjects": with_subjects(),
    }
    for work, path in files.items():
        repeats = 9 if "1,000" in work else 3
        row(
            f"`evaluate`, {work}",
            command("evaluate", path, repeats=repeats),
            "pandas + scikit-learn",
            script(path, repeats),
        )


def pixels():
    """400 maps of 500 × 500. Half have a defect, and each has a level of its own."""

    def masks():
        sides = np.random.default_rng(0).integers(20, 180, 400) * (np.arange(400) % 2)
        return np.maximum.outer(np.arange(500), np.arange(500)) < sides[:, None, None]

    def maps():
        rng = np.random.default_rng(1)
        noise = rng.standard_normal((400, 500, 500), np.float32) + rng.normal(0, 0.3, (400, 1, 1)).astype(np.float32)
        return noise + np.float32(2.5) * masks()

    scores, key = cached("maps.npy", maps), cached("masks.npy", masks)
    ours = command("evaluate", scores, "--key", key, "--tpr", 0.95, "--show", "ap")
    row("AUC, AP and FPR at 95% TPR of 100M pixels", ours, "scikit-learn", script(scores, 1, "pixels", key=str(key)))


def bootstrap():
    import score_analysis

    table = trials(1_000_000, 2000, genuine=0.05)
    labels, values = table["label"].to_numpy() == 1, table["score"].to_numpy()
    peer, independent, by_subject = (
        score_analysis.Scores(values[labels], values[~labels]),
        verdet.Trials(table["label", "score"]),
        verdet.Trials(table),
    )
    ours = best(lambda: verdet.evaluate(independent, interval="bootstrap"), 7)
    row(
        "1,000 replicates of 1M scores, all figures",
        ours,
        "score-analysis, the EER alone",
        best(lambda: peer.bootstrap_ci(lambda s: s.eer()[1]), 1),
    )
    first, second = by_subject.subjects.sides

    def replicate(rng=np.random.default_rng(0)):  # noqa: B008
        drawn = rng.multinomial(2000, np.full(2000, 1 / 2000))
        _roc_curve(labels, values, sample_weight=np.where(labels, drawn[first], drawn[first] * drawn[second]))

    ours = best(lambda: verdet.evaluate(by_subject, interval="bootstrap"))
    row(
        "1,000 replicates of 2,000 subjects, 1M trials",
        ours,
        "a `roc_curve` loop (20 replicates × 50)",
        1000 * best(replicate, 1, 20),
    )


def thresholds():
    limits = ["--max-far", "0.1%", "--max-frr", "30%"]

    def scenarios(seed):
        return cached(
            f"scenarios-{seed}.csv",
            lambda: trials(MANY, 5000, seed=seed).with_columns(scene=pl.int_range(pl.len()) % 20),
        )

    for work, make, more in (
        ("", lambda seed: plain(seed=seed), []),
        (" with subjects", with_subjects, []),
        (" with subjects, 20 scenarios", scenarios, ["--threshold-by", "scene"]),
    ):
        base, policy = command("evaluate", make(0))[0], FOLDER / "policy.json"
        row(
            f"`threshold`, 10M rows{work}",
            command("threshold", make(0), *limits, *more, "--save", policy)[0],
            "`evaluate`",
            base,
            as_multiple=True,
        )
        row(
            f"`check`, 10M rows{work}",
            command("check", make(1), "--policy", policy)[0],
            "`evaluate`",
            base,
            as_multiple=True,
        )
    policy, values = verdet.choose_threshold(trials(10_000), pick="eer").policy, scores(MANY)[1]
    row(
        "`Policy.decide`, 10M scores",
        best(lambda: policy.decide(values), 9),
        "`scores >= t`",
        best(lambda: values >= 0.2, 9),
        as_multiple=True,
    )
    row("`Policy.decide`, one score", best(lambda: policy.decide(0.3), 5, 10**5), "the goal", 5e-6)


def figures():
    from matplotlib.figure import Figure

    added = {}
    for work, path in (
        ("100,000 rows", plain(100_000)),
        ("10M rows", plain()),
        ("10M rows with subjects", with_subjects()),
    ):
        added[work] = command("evaluate", path, "--report", FOLDER / "report.html")[0] - command("evaluate", path)[0]
        row(
            f"What `--report` adds, {work}",
            added[work],
            "the goal",
            min(3, added["100,000 rows"] + 1),
            as_multiple=True,
        )
    labels, values = scores(MANY)

    def saved(draw):
        figure = Figure()
        draw(figure.add_subplot())
        figure.savefig(io.BytesIO(), format="png")

    ours = best(lambda: saved(lambda ax: verdet.plot.det(verdet.Curve.from_labels(labels, values), ax=ax)))
    row(
        "DET figure of 10M scores as PNG",
        ours,
        "`DetCurveDisplay`",
        best(lambda: saved(lambda ax: metrics.DetCurveDisplay.from_predictions(labels, values, ax=ax)), 2),
    )


def diagnosis():
    def wide():
        rng = np.random.default_rng(3)
        kinds = {f"kind{n}": pl.Series(list("abcdef"))[rng.integers(2 + n, size=MANY)] for n in range(4)}
        return trials(MANY, 5000).with_columns(
            **kinds, quality=rng.random(MANY).round(3), length=rng.random(MANY).round(3)
        )

    def two(subjects):
        return trials(MANY, subjects).with_columns(
            other=(pl.col("score") + np.random.default_rng(4).normal(0, 0.03, MANY)).round(6)
        )

    path = cached("wide.csv", wide)
    row(
        "`diagnose`, 10M rows, 10 columns",
        command("diagnose", path)[0],
        "`evaluate`",
        command("evaluate", path)[0],
        as_multiple=True,
    )
    for subjects in (0, 5000):
        path = cached(f"two-{subjects}.csv", partial(two, subjects))
        ours = command("compare", path, "--score", "score", "--score", "other")[0]
        row(
            f"`compare`, 10M rows{' with subjects' * bool(subjects)}",
            ours,
            "`evaluate`",
            command("evaluate", path)[0],
            as_multiple=True,
        )


def video():
    import pandas as pd

    rng = np.random.default_rng(5)
    lengths = rng.integers(10, 91, 200_000)
    attempt = np.arange(len(lengths)).repeat(lengths)
    labels, values = (column[attempt] for column in scores(len(lengths), 0.1))
    frame = np.arange(len(attempt)) - (lengths.cumsum() - lengths)[attempt]
    table = pd.DataFrame(
        {"attempt": attempt, "frame": frame, "label": labels, "score": values + rng.normal(0, 0.5, len(attempt))}
    )

    def with_pandas(window):
        groups = table.groupby("attempt")
        rolling = groups["score"].rolling(window)
        third_best = (
            rolling.min() if window == 3 else rolling.quantile((window - 3) / (window - 1), interpolation="nearest")
        )
        return _roc_curve(groups["label"].first(), third_best.groupby(level=0).max())

    rule = {"attempt": "attempt", "frame": "frame", "min_matches": 3}
    for work, window in (("3 in a row", 3), ("3 of 10", 10)):
        ours = best(partial(verdet.evaluate, table, window=window, **rule))
        row(
            f"10M frames, {work}, with all the side figures",
            ours,
            "pandas `rolling` + `roc_curve`",
            best(partial(with_pandas, window), 2),
        )
    few = table.head(100_000).assign(quality=1.0, light=lambda t: np.where(t["attempt"] % 2, "day", "night"))
    stream = verdet.choose_threshold(few, pick="eer", **rule).policy.stream()
    row("`Stream.push`", best(lambda: stream.push(-9.0), 5, 10**5), "the goal", 5e-6)
    stream = verdet.choose_threshold(
        few, pick="eer", quality="quality", min_quality=0.5, threshold_by="light", **rule
    ).policy.stream()
    row(
        "`Stream.push` with a gate and scenarios",
        best(lambda: stream.push(-9.0, quality=0.9, light="day"), 5, 10**5),
        "the goal",
        5e-6,
    )


def fields():
    from llreval.cllr import min_cllr
    from llreval.pav_rocch import PAV, ROCCH

    for share in (0.01, 0.5):
        labels, values = scores(MANY, share)
        weights, work = np.random.default_rng(6).random(MANY) + 0.5, f"10M scores, {share:.0%} genuine"

        def with_llreval(labels=labels, values=values):
            pav = PAV(values, labels.astype(int))
            return ROCCH(pav).Bayes_error_rate(-4.6), min_cllr(pav)

        def ours(figure, labels=labels, values=values, **keywords):
            return best(lambda: figure(verdet.Curve.from_labels(labels, values, **keywords)))

        row(
            f"Minimum DCF and Cllr, {work}",
            ours(lambda c: (c.min_dcf(0.01), c.min_cllr())),
            "llreval",
            best(with_llreval, 2),
        )
        row(
            f"Average precision, {work}",
            ours(verdet.Curve.average_precision),
            "scikit-learn",
            best(partial(metrics.average_precision_score, labels, values), 2),
        )
        row(
            f"Weighted AUC, {work}",
            ours(verdet.Curve.auc, weights=weights),
            "scikit-learn",
            best(partial(metrics.roc_auc_score, labels, values, sample_weight=weights), 2),
        )
    size = 10_000
    matrix, ids = np.random.default_rng(7).standard_normal((size, size)) + 3 * np.eye(size), np.arange(size)
    ours, peers = best(lambda: verdet.identify(matrix, gallery=ids, probes=ids), 5), _cmc_peers(matrix)
    for name, theirs in peers.items():
        row("CMC of 10,000 × 10,000", ours, name, theirs)


def _cmc_peers(matrix):
    """bob's input is made outside its timing. The others need each probe's candidates sorted or ranked first."""
    import bob.measure
    import score_analysis
    from pyeer.cmc_stats import get_cmc_curve

    size = len(matrix)
    listed = [(np.delete(matrix[:, n], n), matrix[n, n : n + 1]) for n in range(size)]

    def with_score_analysis():
        mates = matrix.diagonal()
        found = score_analysis.OneToNScores([], matrix.max(0), mates, (matrix >= mates).sum(0), score_class="pos")
        return found.tpir(rank=np.arange(1, 101))

    def with_pyeer():
        best_first = np.argsort(-matrix.T)[:, :100].tolist()
        return get_cmc_curve({n: ([n], [(c, 0) for c in row]) for n, row in enumerate(best_first)}, 100)

    return {
        "bob.measure": best(lambda: bob.measure.cmc(listed), 5),
        "score-analysis": best(with_score_analysis, 5),
        "pyeer": best(with_pyeer, 1),
    }


if __name__ == "__main__":
    run_sections([curve, commands, pixels, bootstrap, thresholds, figures, diagnosis, video, fields])
