"""Deciding live, one frame at a time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from verdet.messages import InputError, Text
from verdet.policy.attempt_steps import AttemptRule


class Stream:
    """One attempt in progress; ``Policy.stream`` makes it. It decides as the batch evaluation does."""

    __slots__ = (
        "_constant",
        "_counts_gaps",
        "_judge",
        "_matches",
        "_most",
        "_needed",
        "_scenario",
        "_seen",
        "_window",
        "accepted",
        "frames",
    )

    def __init__(
        self, judge: Callable[[Any, dict[str, Any]], bool | None], rule: AttemptRule | None, constant: list[str]
    ) -> None:
        self._judge, self._constant = judge, constant
        self._needed, self._window = (rule.min_matches, rule.window) if rule else (1, 1)
        self._most = (rule.max_frames or math.inf) if rule else 1
        self._counts_gaps = rule is not None and rule.gaps == "break"
        self.reset()

    def reset(self) -> None:
        """Begin the next attempt."""
        self._matches: deque[int] = deque(maxlen=self._needed)
        self._scenario: list[Any] = []
        self._seen = 0
        self.frames = 0
        self.accepted = False

    @property
    def finished(self) -> bool:
        """Whether further frames can change nothing."""
        return self.accepted or self.frames >= self._most

    def push(self, score: Any, /, **columns: Any) -> bool:
        """Take one frame, and say whether to open.

        Parameters
        ----------
        score : float, None or list
            ``None`` for a frame with no score, and a list for fused scores.
        **columns
            The other columns that the policy reads: by name, or as ``quality`` and ``scenario``.

        Returns
        -------
        bool
            Whether the attempt is accepted by now.

        Examples
        --------
        >>> import verdet
        >>> verdet.choose_threshold({"score": [0.9, 0.3], "label": [1, 0]}, pick="eer").policy.stream().push(0.1)
        False
        """
        if self.accepted or self.frames >= self._most:
            return self.accepted
        if self._constant:
            scenario = [columns[name] for name in self._constant if name in columns]
            if self.frames and scenario != self._scenario:
                raise InputError(
                    Text(
                        "The scenario changed inside an attempt, from {old:list} to {new:list}. Call reset() first.",
                        old=self._scenario,
                        new=scenario,
                    )
                )
            self._scenario = scenario
        match = self._judge(score, columns)
        self.frames += 1
        if match is not None or self._counts_gaps:
            self._seen += 1
        if match:
            matches = self._matches
            matches.append(self._seen)
            self.accepted = len(matches) == self._needed and self._seen - matches[0] < self._window
        return self.accepted
