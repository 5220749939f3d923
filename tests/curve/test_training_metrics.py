import numpy as np
from sklearn import metrics

import verdet


def test_metrics_work_in_model_selection(rng):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV, cross_val_score

    labels = np.tile([0, 1], 200)
    features = rng.normal(size=(400, 2)) + 2 * labels[:, None]
    eer = metrics.make_scorer(verdet.metrics.eer, response_method="decision_function", greater_is_better=False)
    tar = metrics.make_scorer(verdet.metrics.tar_at_far, response_method="predict_proba", far=0.1, pos_label="b")
    assert (
        -0.15 < cross_val_score(LogisticRegression(), features, labels, scoring=eer, error_score="raise").mean() < -0.03
    )
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, scoring=tar, error_score="raise")
    assert search.fit(features, np.array(["a", "b"])[labels]).best_score_ > 0.85
