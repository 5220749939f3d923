"""A slow, plain reading of a policy file, written from docs/policy.md and docs/thresholds.md alone."""

import statistics
from collections import defaultdict

import numpy as np
from helpers import COMPARE
from scipy import stats


def _frame_score(policy, row):
    """``None`` for a trial with no score."""
    steps, cell = policy["steps"], row[policy["steps"]["scores"][0]["column"]]
    if cell is None or any(cell == float(marker) for marker in policy["reading"]["missing_values"]):
        return None
    if normalize := steps.get("normalize"):
        group = row[normalize["column"]]
        cell = (cell - normalize["means"][group][0]) / normalize["deviations"][group][0]
    if calibrate := steps.get("calibrate"):
        cell = calibrate["offset"] + calibrate["weights"][0] * cell
    gate = steps.get("gate")
    return None if gate and any(row[column] < gate["min_quality"] for column in gate["columns"]) else cell


def _pooled(policy, frames):
    scores = [score for row in frames if (score := _frame_score(policy, row)) is not None]
    best = min if policy["rule"].startswith("<") else max
    return (
        {"mean": statistics.mean, "median": statistics.median, "max": best}[policy["steps"]["pool"]["method"]](scores)
        if scores
        else None
    )


def _matches(policy, row, frames=None):
    score, scenarios = _pooled(policy, frames) if frames else _frame_score(policy, row), policy["scenarios"]
    threshold = policy["threshold"] if scenarios is None else scenarios["thresholds"][row[scenarios["columns"][0]]]
    return None if score is None else COMPARE[policy["rule"]](score, threshold)


def decisions(policy, rows):
    """Each trial, or each attempt's first row, with whether it is accepted."""
    rule = policy["steps"].get("attempts") or policy["steps"].get("pool")
    if rule is None:
        return [(row, bool(_matches(policy, row))) for row in rows]
    attempts = defaultdict(list)
    for row in rows:
        attempts[row[rule["attempt"]]].append(row)
    if "method" in rule:
        return [(frames[0], bool(_matches(policy, frames[0], frames))) for frames in attempts.values()]
    decided = []
    for frames in attempts.values():
        seen = [_matches(policy, row) for row in sorted(frames, key=lambda row: row[rule["frame"]])]
        seen = [bool(match) for match in seen if match is not None or rule["gaps"] == "break"]
        windows = (seen[start : start + rule["window"]] for start in range(len(seen)))
        decided.append((frames[0], any(sum(window) >= rule["min_matches"] for window in windows)))
    return decided


def _kind(policy, row):
    column, labels = policy["reading"]["columns"].get("attack_type"), policy["origin"]["labels"]
    if column and row[column]:
        return "attack", row[column]
    return ("frr" if str(row[labels["column"]]) in labels["positive"] else "far"), None


def _tallies(policy, rows):
    """For each rate and scenario: errors, trials, the errors' weight and all the weight."""
    columns, scenarios = policy["reading"]["columns"], policy["scenarios"]
    if policy["reading"]["missing"] == "drop":
        unmarked = policy | {"steps": {"scores": policy["steps"]["scores"]}}
        rows = [row for row in rows if _frame_score(unmarked, row) is not None]
    tallies = defaultdict(lambda: defaultdict(lambda: np.zeros(4)))
    for row, accepted in decisions(policy, rows):
        kind = _kind(policy, row)
        count, weight = row.get(columns.get("count"), 1), row.get(columns.get("weight"), 1)
        wrong = accepted != (kind[0] == "frr")
        scenario = row[scenarios["columns"][0]] if scenarios else ""
        tallies[kind][scenario] += count * np.array([wrong, 1, wrong * weight, weight])
    return tallies


def _rate(parts, shares, tail):
    """The value, the errors, and Clopper-Pearson's one-sided bounds."""
    value, errors, least, most = 0, 0, 0, 0
    for name, (k, n, wrong, mass) in parts.items():
        share = shares[name] / sum(shares[other] for other in parts)
        value, errors = value + share * wrong / mass, errors + k
        least += share * (stats.beta.ppf(tail, k, n - k + 1) if k else 0)
        most += share * (stats.beta.ppf(1 - tail, k + 1, n - k) if k < n else 1)
    return value, errors, least, most


def held_rates(policy, rows):
    """Every rate that a limit holds, by (rate, attack type, scenario)."""
    scenarios, held = policy["scenarios"] or {}, {}
    for (rate, kind), parts in _tallies(policy, rows).items():
        if rate not in policy["limits"]:
            continue
        given = scenarios.get("traffic")
        given = given if rate == "frr" else scenarios.get("impostor_traffic") or given
        shares = given or {name: part[3] for name, part in parts.items()}
        held[rate, kind, None] = _rate(parts, shares, 0.05 / len(scenarios.get("thresholds", [1])))
        for name, part in parts.items() if scenarios.get("budget") == "each" and rate != "frr" else ():
            held[rate, kind, name] = _rate({name: part}, {name: 1}, 0.05)
    return held


def exact_verdict(policy, held):
    """For independent trials with no weights."""
    bounds = [(least, most, policy["limits"][rate]) for (rate, *_), (*_, least, most) in held.items()]
    if any(least > limit for least, _, limit in bounds):
        return "fail"
    return "pass" if all(most <= limit for _, most, limit in bounds) else "inconclusive"
