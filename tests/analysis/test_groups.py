import numpy as np
from helpers import two_classes
from pytest import approx
from scipy import stats

import verdet


def test_groups_differ(rng):
    def groups(errors, size, **columns):
        wrong = np.concatenate([np.arange(size) < count for count in errors])
        table = two_classes([], wrong, site=np.repeat(list("abc")[: len(errors)], size), **columns)
        return verdet.evaluate(table, by="site", threshold=0.5).group_tests[0].far

    large, small = groups([30, 55, 40], 500), groups([0, 6], 40)
    assert large.p == approx(stats.chi2_contingency([[30, 55, 40], [470, 445, 460]]).pvalue)
    assert (small.p, small.method, large.worst) == (approx(stats.fisher_exact([[0, 6], [40, 34]]).pvalue), "exact", "b")
    # The same errors prove nothing when they all come from a person or two.
    assert groups([30, 55, 40], 500, subject=np.arange(1500) // 25).p > 0.3
