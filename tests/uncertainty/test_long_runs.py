import numpy as np
import pytest
from helpers import close, figures

import verdet
from verdet.uncertainty import long_runs


@pytest.mark.parametrize(
    "options", [{}, {"distance": True, "ties": "reject"}, {"interval": "bootstrap", "replicates": 50}]
)
def test_long_runs_give_what_single_rows_give(rng, monkeypatch, options):
    masks = rng.random((14, 30, 20)) < rng.random((14, 1, 1)) * (np.arange(14) % 3 > 0)[:, None, None]
    maps = (rng.normal(2 * masks + rng.normal(0, 0.4, (14, 1, 1))) * (-1 if "distance" in options else 1)).round(1)
    maps[rng.random(maps.shape) < 0.01] = np.nan
    other = maps + rng.normal(0, 0.3, maps.shape)

    def results():
        asked = {"label": masks, "missing": "reject", "tpr": 0.9, "fpr": 0.05, "threshold": [-9, 0.5, 9], **options}
        return verdet.evaluate(score=maps, **asked), verdet.compare(score={"a": maps, "b": other}, **asked)

    expected = results()
    monkeypatch.setattr(long_runs, "LEAST_ROWS", 100)
    monkeypatch.setattr(long_runs, "LEAST_RUN", 2)
    found = results()
    assert all(isinstance(one, long_runs.LongRuns) for one in found[0].bulk.estimators[0].evidence.clusters)
    assert list(map(figures, found)) == [close(figures(result)) for result in expected]
