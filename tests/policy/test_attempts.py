import math

import model
import numpy as np
import polars as pl
import pytest
from helpers import COMPARE, codes, two_classes
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from pytest import approx

import verdet
from verdet import InputError, choose_threshold
from verdet.analysis.attempts import independent_acceptance
from verdet.policy.step import Score
from verdet.policy.steps import AttemptRule, Gate, Steps


def replay(frames, threshold, accepts, rule):
    """The frame at which the attempt is accepted."""
    seen = []
    for number, (score, quality) in enumerate(frames[: rule.max_frames], 1):
        usable = not math.isnan(score) and quality
        if usable or rule.gaps == "break":
            seen.append(usable and accepts(score, threshold))
        if sum(seen[-rule.window :]) >= rule.min_matches:
            return number
    return None


BASE = choose_threshold(two_classes([1.0], [0.0]), pick="eer").policy


FRAMES = st.lists(
    st.tuples(st.sampled_from([0.0, 1.0, 2.0, 3.0, math.nan, math.inf]), st.sampled_from([1, 1, 1, 0])),
    min_size=1,
    max_size=9,
)


@given(
    st.lists(FRAMES, min_size=1, max_size=5),
    st.integers(1, 4),
    st.integers(0, 4),
    st.none() | st.integers(0, 4),
    st.sampled_from(["skip", "break"]),
    st.sampled_from(list(COMPARE)),
    st.randoms(),
)
def test_batch_stream_and_replay_agree(attempts, k, slack, extra, gaps, symbol, random):
    rule = AttemptRule("attempt", "frame", k, k + slack, None if extra is None else k + extra, gaps)
    steps = Steps(
        [Score("score", "<" in symbol)], "accept" if "=" in symbol else "reject", gate=Gate(["q"], 0.5), attempts=rule
    )
    rows = [
        (a, 10 * f, score, quality, 1) for a, frames in enumerate(attempts) for f, (score, quality) in enumerate(frames)
    ]
    random.shuffle(rows)
    table = pl.DataFrame(rows, ["attempt", "frame", "score", "q", "label"], orient="row")
    for threshold in (-1.0, 0.0, 1.0, 1.5, 3.0):
        policy = replace(BASE, steps=steps, rule=symbol, threshold=threshold)
        expected = [replay(frames, threshold, COMPARE[symbol], rule) for frames in attempts]
        for frames, at in zip(attempts, expected, strict=True):
            stream = policy.stream()
            assert (
                next((n for n, (score, quality) in enumerate(frames, 1) if stream.push(score, quality=quality)), None)
                == at
            )
        assert policy.decide(table).tolist() == [
            expected[a] is not None for a in table["attempt"].unique(maintain_order=True)
        ]
    result = verdet.evaluate(table, policy=policy, missing="reject")
    assert result.points[0].tp == sum(at is not None for at in expected)
    assert result.attempts.points[0].genuine.frames.at == sorted({at for at in expected if at})


@pytest.mark.parametrize(("k", "window"), [(3, 10), (9, 10), (12, 30)])
def test_long_windows(rng, k, window):
    scores = rng.random((300, 150))
    table = {
        "attempt": np.arange(300).repeat(150),
        "frame": np.tile(np.arange(150), 300),
        "score": scores.ravel(),
        "label": np.ones(scores.size),
    }
    expected = np.sort(np.lib.stride_tricks.sliding_window_view(scores, window, 1))[..., -k].max(1)
    curve = verdet.evaluate(table, attempt="attempt", frame="frame", min_matches=k, window=window).curve
    assert np.array_equal(curve.genuine.levels, np.sort(expected))


@pytest.mark.parametrize(("k", "window"), [(1, 1), (3, 3), (2, 4), (3, 20)])
def test_independent_frames_by_enumeration(k, window):
    rule, chance = AttemptRule("", "", k, window, None, "skip"), 0.3
    patterns = [[(float(bits >> n & 1), 1) for n in range(7)] for bits in range(128)]
    expected = sum(
        math.prod(chance if s else 1 - chance for s, _ in p) for p in patterns if replay(p, 1, COMPARE[">="], rule)
    )
    assert independent_acceptance(chance, np.array([7]), k, window) == approx(expected)


RULE = {"attempt": "attempt", "frame": "frame", "min_matches": 2}


def video(**changes):
    return {
        "attempt": list("xxxyy"),
        "frame": [1, 2, 3, 1, 2],
        "score": [1, 9, 9, 9, 1],
        "label": [1, 1, 1, 0, 0],
    } | changes


def test_timestamps():
    times = [f"2025/3/1 10:00:0{second}" for second in ("0.5", "1", "3.25", "0", "1")]
    summary = verdet.evaluate(video(frame=times), threshold=5, **RULE).attempts
    assert (summary.points[0].genuine.seconds.median, summary.points[0].impostor.never) == (2.75, 1)
    assert (summary.points[0].per_frame.far, summary.points[0].if_independent.far) == (0.5, 0.25)
    assert verdet.evaluate(video(), **(RULE | {"min_matches": 3})).attempts.too_short.impostor == 1


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"frame": [1, 2, 2, 1, 2]}, {}, "attempt 'x' has this frame twice"),
        ({"label": [1, 1, 1, 1, 0]}, {}, "'label': attempt 'y' has more than one"),
        ({"subject": list("aabcc")}, {}, "'subject': attempt 'x'"),
        ({"light": list("ddndd")}, {"by": "light"}, "'light': attempt 'x'"),
        ({"frame": [1, None, 3, 1, 2]}, {}, "no number or time"),
        ({}, {"window": 1}, "above window"),
        ({}, {"max_frames": 1}, "above max_frames"),
        ({}, {"min_matches": 0}, "at least 1"),
    ],
)
def test_bad_attempts(changes, options, message):
    with pytest.raises(InputError, match=message):
        verdet.evaluate(video(**changes), **(RULE | options))


def test_choosing_k(rng):
    attempts = model.independent(rng, 300, 2000, 2).with_row_index("attempt")
    frames = attempts.join(pl.DataFrame({"frame": range(8)}), how="cross")
    # Single frames of impostors flare up, so one match is a poor rule.
    frames = frames.with_columns(pl.col("score") * 0.3 + pl.col("label") + 5 * (rng.random(len(frames)) < 0.01))
    choice = choose_threshold(frames, attempt="attempt", frame="frame", min_matches=[1, 3], max_far=0.02)
    assert [rule.chosen for rule in choice.rules] == [False, True] and choice.policy.steps.attempts.min_matches == 3
    assert (
        choice.dev.fp < choose_threshold(frames, attempt="attempt", frame="frame", min_matches=3, max_far=0.02).dev.fp
    )
    assert "duplicate-trials" not in codes(choice)


def test_a_stream_refuses_a_change_of_scenario():
    table = {
        "attempt": np.arange(8) // 2,
        "frame": np.arange(8),
        "score": [9, 9, 1, 1] * 2,
        "label": [1, 1, 0, 0] * 2,
        "light": list("ddddnnnn"),
    }
    choice = choose_threshold(table, threshold_by="light", pick="eer", **RULE)
    assert choice.attempts.points[0].per_frame.far == 0
    stream = choice.policy.stream()
    stream.push(9, light="d")
    with pytest.raises(InputError, match="scenario changed"):
        stream.push(9, light="n")


def test_weights_and_counts_go_with_attempts():
    frames = {"score": [0.9, 0.8, 0.1, 0.2, 0.7], "label": [1, 1, 0, 0, 0], "a": [1, 1, 2, 2, 3], "t": [0, 1, 0, 1, 0]}
    amounts = {"w": [1.5, 1.5, 1.5, 1.5, 3], "c": [2, 2, 2, 2, 1]}
    rule = {"attempt": "a", "frame": "t", "min_matches": 1}
    [point] = verdet.evaluate(frames | amounts, weight="w", count="c", threshold=0.5, **rule).points
    assert (point.tp, point.fp, point.tn, point.far.value) == (2, 1, 2, 0.5)
