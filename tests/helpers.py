"""Slow, plainly right versions of what verdet does fast, and small aids."""

import operator
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

COMPARE = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def two_classes(genuine, impostor, **columns):
    return {"score": np.concatenate([genuine, impostor]), "label": [1] * len(genuine) + [0] * len(impostor), **columns}


def codes(result, severity=None):
    return [finding.code for finding in result.findings if severity in (None, finding.severity)]


def figures(result):
    return {key: value for key, value in result.to_dict().items() if key != "run"}


def close(value, tolerance=1e-9):
    """A JSON document whose numbers compare approximately."""
    if isinstance(value, dict):
        return {key: close(item, tolerance) for key, item in value.items()}
    if isinstance(value, list):
        return [close(item, tolerance) for item in value]
    return pytest.approx(value, rel=tolerance) if isinstance(value, float) else value


def oracle_points(genuine, impostor):
    """(FAR, FRR) for accepting each distinct score and above, and then nothing."""
    points = [
        (Fraction(sum(s >= t for s in impostor), len(impostor)), Fraction(sum(s < t for s in genuine), len(genuine)))
        for t in sorted({*genuine, *impostor})
    ]
    return [*points, (Fraction(0), Fraction(1))]


def _crossing(one, two):
    (far1, frr1), (far2, frr2) = one, two
    return far2 if far2 == frr2 else far1 + (far2 - far1) * (far1 - frr1) / (far1 - frr1 + frr2 - far2)


def oracle_eer(points, method):
    at = next(index for index, (far, frr) in enumerate(points) if far <= frr)
    one, two = points[at - 1], points[at]
    if method == "interpolated":
        return _crossing(one, two)
    if method == "nearest":
        return sum(min(reversed(points), key=lambda point: abs(point[0] - point[1]))) / 2
    if method == "fvc":
        return two[0] if two[0] == two[1] else min(sum(one), sum(two)) / 2
    return min(_crossing(a, b) for a, b in combinations(points, 2) if a[0] > a[1] and b[0] <= b[1])


def oracle_auc(genuine, impostor):
    return Fraction(sum(2 * (g > i) + (g == i) for g in genuine for i in impostor), 2 * len(genuine) * len(impostor))
