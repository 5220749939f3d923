import numpy as np
import pytest
from helpers import codes
from pytest import approx

import verdet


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
