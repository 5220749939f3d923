"""Each benchmark's figure, in the steps that its toolkit takes. Run: python benchmarks/recipes.py NAME FILE..."""

import sys

import numpy as np


def unit(matrix):
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def ijb(vectors, listing, pairs):
    """As insightface: a loop over the templates, the pairs in batches of 100,000, and scikit-learn's ROC."""
    import pandas as pd
    from sklearn.metrics import roc_curve

    features = np.load(vectors)
    members, key = (pd.read_csv(path, sep=" ", header=None) for path in (listing, pairs))
    owners, media = members[1].to_numpy(), members[2].to_numpy()
    names = np.unique(owners)
    templates = np.zeros((len(names), features.shape[1]))
    for place, name in enumerate(names):
        rows = np.flatnonzero(owners == name)
        templates[place] = np.sum(
            [features[rows[media[rows] == medium]].mean(0) for medium in np.unique(media[rows])], 0
        )
    templates, place_of = unit(templates), np.zeros(names.max() + 1, int)
    place_of[names] = np.arange(len(names))
    first, second, scores = place_of[key[0]], place_of[key[1]], np.zeros(len(key))
    for at in range(0, len(key), 100_000):
        some = slice(at, at + 100_000)
        scores[some] = (templates[first[some]] * templates[second[some]]).sum(1)
    far, tar, _ = roc_curve(key[2], scores)
    print([float(tar[::-1][np.abs(far[::-1] - 10.0**-power).argmin()]) for power in range(1, 7)])


def _read_speakers(scp, cohort_scp, mean):
    import kaldiio

    center = np.load(mean)
    return ({key: vector - center for key, vector in kaldiio.load_scp_sequential(path)} for path in (scp, cohort_scp))


def _closest(vectors, cohort):
    cosines = np.sort(unit(vectors) @ unit(np.array(list(cohort.values()))).T, 1)[:, -300:]
    return cosines.mean(1), cosines.std(1)


def _print_eer(same, scores):
    from sklearn.metrics import roc_curve

    far, tar, _ = roc_curve(same, scores)
    print(far[np.abs(far + tar - 1).argmin()])


def vectorised(scp, cohort_scp, mean, trials):
    """AS-norm with no loop over the trials, and each vector's moments worked out once."""
    import pandas as pd

    vectors, cohort = _read_speakers(scp, cohort_scp, mean)
    key, matrix = pd.read_csv(trials, sep=" ", header=None), unit(np.array(list(vectors.values())))
    first, second = (pd.Index(list(vectors)).get_indexer(key[side]) for side in (0, 1))
    means, deviations = _closest(matrix, cohort)
    scores = (matrix[first] * matrix[second]).sum(1)
    _print_eer(key[2] == "target", sum((scores - means[side]) / deviations[side] for side in (first, second)) / 2)


def by_trial(scp, cohort_scp, mean, trials):
    """As WeSpeaker: scikit-learn's cosine for each trial, and then the moments of each side's list."""
    from sklearn.metrics.pairwise import cosine_similarity

    vectors, cohort = _read_speakers(scp, cohort_scp, mean)
    with open(trials) as file:  # noqa: PTH123
        rows = [line.split() for line in file]
    scores = [cosine_similarity(vectors[a][None], vectors[b][None])[0, 0] for a, b, _ in rows]
    sides = []
    for side in (0, 1):
        names = sorted({row[side] for row in rows})
        moments = _closest(np.array([vectors[name] for name in names]), cohort)
        sides.append(dict(zip(names, zip(*moments, strict=True), strict=True)))
    normalized = [
        sum((score - own[name][0]) / own[name][1] for own, name in zip(sides, row, strict=False)) / 2
        for score, row in zip(scores, rows, strict=True)
    ]
    _print_eer([row[2] == "target" for row in rows], normalized)


def product(vectors, distractors):
    """The bare product of 20,000 probes with everything else."""
    own, outside = np.load(vectors), np.load(distractors, mmap_mode="r")
    probes, scores = own[-20_000:], np.empty((2000, 4000), np.float32)
    probes @ own[:-20_000].T
    for at in range(0, len(outside), 4000):
        for row in range(0, len(probes), 2000):
            np.matmul(probes[row : row + 2000], outside[at : at + 4000].T, out=scores)


def monthly(dev, log, threshold):
    """Each month's PSI, alarm rate and error rates."""
    import pandas as pd

    past, frame = pd.read_csv(dev)["score"], pd.read_csv(log, parse_dates=["date"])
    edges = [-np.inf, *past.quantile(np.arange(1, 10) / 10), np.inf]
    expected = pd.cut(past, edges, right=False, labels=False).value_counts(normalize=True)
    frame["bin"] = pd.cut(frame["score"], edges, right=False, labels=False)
    frame["flagged"] = frame["score"] >= float(threshold)
    for month, own in frame.groupby(frame["date"].dt.to_period("M")):
        actual = own["bin"].value_counts(normalize=True)
        psi = ((actual - expected) * np.log(actual / expected)).sum()
        print(month, psi, own["flagged"].mean(), own["score"].isna().mean(), own.groupby("label")["flagged"].mean())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
