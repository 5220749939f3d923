"""``Policy``: a threshold with everything that belongs to it, and its file."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from verdet.arrays import as_scores
from verdet.curve.rule import COMPARISONS
from verdet.io.cells import marked_numbers, without_markers
from verdet.io.files import POLICY, atomic_path
from verdet.io.formats import is_path, load_table
from verdet.io.ndarrays import as_series
from verdet.io.sources import cannot_read
from verdet.io.table import Table
from verdet.keywords.kinds import FilePath
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.policy.attempts import Frames, attempt_scores
from verdet.policy.inputs import RowInputs, TableInputs, as_float
from verdet.policy.parts import Amount, Baseline, Origin, Scenarios, Stakes
from verdet.policy.step import Stored
from verdet.policy.steps import Steps
from verdet.policy.stream import Stream
from verdet.trials import Trials
from verdet.trials.assembly import hints_of
from verdet.trials.remembered import Remembered, StoredReading

FORMAT_VERSION = 2
ROUTES = ("negative", "review", "positive")
MAX_BYTES = 16 << 20


class _Versioned(msgspec.Struct):
    format: Literal["verdet-policy"]
    format_version: int


class Policy(Stored, frozen=True, dict=True):
    """The decision that ships. ``choose_threshold`` makes one.

    Examples
    --------
    >>> import verdet
    >>> dev = {"score": [0.9, 0.8, 0.3, 0.1], "label": [1, 1, 0, 0]}
    >>> policy = verdet.choose_threshold(dev, pick="eer").policy
    >>> policy.threshold, policy.decide(0.7), policy.decide([0.2, 0.6]).tolist()
    (0.6, True, [False, True])
    """

    format: Literal["verdet-policy"]
    format_version: int
    status: Literal["found", "unproven"]
    rule: Literal[">=", ">", "<=", "<"]
    threshold: float | None
    scenarios: Scenarios | None
    limits: dict[Literal["far", "frr", "attack", "alarm", "precision", "review", "per_hour"], Amount]
    steps: Steps
    origin: Origin
    metric: Literal["cosine", "dot", "euclidean"] | None = None
    """How the scores were made, if from embeddings."""
    reading: StoredReading | UnsetType = UNSET
    """How the dev data was read. Format 1 has only the scores and labels."""
    verdict: Literal["pass", "fail", "inconclusive"] | UnsetType | None = UNSET
    """Of the test data that it was chosen with; ``None`` if there was none."""
    review: float | dict[str, float] | UnsetType = UNSET
    """The lenient threshold, or each scenario's. A trial that passes only this one goes to review."""
    stakes: Stakes | UnsetType = UNSET
    baseline: Baseline | UnsetType = UNSET

    def save(self, path: FilePath) -> None:
        """Write the policy as JSON. An existing file is replaced whole or not at all.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import tempfile, verdet
        >>> policy = verdet.choose_threshold({"score": [0.9, 0.3], "label": [1, 0]}, pick="eer").policy
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     policy.save(f"{folder}/policy.json")
        ...     Policy.load(f"{folder}/policy.json").threshold
        0.6
        """
        if self.verdict == "fail":
            raise InputError(Text("This policy failed its test, so it is not saved."))
        with atomic_path(path, POLICY) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self, enc_hook=str.__str__), indent=2) + b"\n")

    @staticmethod
    def load(path: FilePath) -> Policy:
        """Read a policy file. It is data only; nothing in it is run.

        Parameters
        ----------
        path : str or path
            As ``save`` wrote it, in this release or an earlier one.

        Returns
        -------
        Policy

        Examples
        --------
        >>> Policy.load("absent.json")
        Traceback (most recent call last):
        verdet.messages.finding.InputError: Cannot read absent.json: ...
        """
        try:
            with Path(path).open("rb") as file:
                stored = file.read(MAX_BYTES + 1)
        except (OSError, ValueError) as error:
            raise cannot_read(path, error) from None
        if len(stored) > MAX_BYTES:
            raise InputError(
                Text("{file} is over {limit:n} MB, the limit for a policy.", file=path, limit=MAX_BYTES >> 20)
            )
        fault: object
        try:
            text = stored.decode("utf-8-sig")
            version = msgspec.json.decode(text, type=_Versioned).format_version
            if version <= FORMAT_VERSION:
                policy = msgspec.json.decode(text, type=Policy, dec_hook=lambda _, value: Text("{value}", value=value))
                if (fault := policy.fault()) is None:
                    return policy
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            version, fault = 0, error
        if version > FORMAT_VERSION:
            raise InputError(
                Text(
                    "{file} is a policy of format {version}, and this verdet reads up to {known}. Upgrade verdet.",
                    file=path,
                    version=version,
                    known=FORMAT_VERSION,
                )
            )
        raise InputError(
            Text(
                "{file} is not a policy, or is damaged ({cause}). Save it again with verdet threshold --save.",
                file=path,
                cause=fault,
            )
        )

    def fault(self) -> str | None:
        if self.format_version < 1 or (self.format_version == 1) != (self.reading is UNSET):
            return "format_version"
        scenarios = self.scenarios
        thresholds = {self.threshold} if scenarios is None else set(scenarios.thresholds.values())
        if None in thresholds or (self.threshold is not None and thresholds != {self.threshold}):
            return "threshold"
        for shares in (scenarios.traffic, scenarios.impostor_traffic) if scenarios else ():
            if (
                scenarios
                and shares is not None
                and (shares.keys() != scenarios.thresholds.keys() or abs(sum(shares.values()) - 1) > 1e-6)
            ):
                return "traffic"
        if any(limit > 1 for rate, limit in self.limits.items() if rate != "per_hour"):
            return "limits"
        if self.baseline and not self.baseline.is_sound:
            return "baseline"
        if "per_hour" in self.limits and not (self.stakes and self.stakes.duration):
            return "stakes"
        if not self._has_sound_review():
            return "review"
        return "rule" if self.rule != self.steps.rule.symbol else self.steps.fault()

    def _has_sound_review(self) -> bool:
        if self.review is UNSET:
            return "review" not in self.limits
        names = list(self.review) if isinstance(self.review, dict) else None
        if names != (list(self.scenarios.thresholds) if self.scenarios else None):
            return False
        lenient, turn = (
            list(self.review.values()) if isinstance(self.review, dict) else [self.review],
            self.steps.rule.turn,
        )
        return all(turn(own) <= turn(strict) for own, strict in zip(lenient, self.thresholds, strict=True))

    @cached_property
    def lenient(self) -> Policy | None:
        """With two thresholds, the same policy at the lenient one."""
        if self.review is UNSET:
            return None
        ends = list(self.review.values()) if isinstance(self.review, dict) else [self.review]
        threshold, scenarios = None if self.threshold is None else ends[0], self.scenarios and self.scenarios.at(ends)
        return msgspec.structs.replace(self, threshold=threshold, scenarios=scenarios, review=UNSET)

    def route(self, scores: Any, /, **columns: Any) -> Any:
        """``"positive"`` past the strict threshold, ``"review"`` past the lenient one alone, and else ``"negative"``.

        Parameters
        ----------
        scores, **columns
            As for ``decide``. A policy with one threshold sends nothing to review.

        Returns
        -------
        str or array of str

        Examples
        --------
        >>> import verdet
        >>> dev = {"score": [1, 2, 3, 5, 4, 6, 7, 8], "label": [0, 0, 0, 0, 1, 1, 1, 1]}
        >>> policy = verdet.choose_threshold(dev, max_fpr=0, max_fnr=0, review=True).policy
        >>> policy.route([2, 4.5, 7]).tolist()
        ['negative', 'review', 'positive']
        """
        strict = self.decide(scores, **columns)
        passed = np.add(strict, strict if self.lenient is None else self.lenient.decide(scores, **columns), dtype=int)
        return ROUTES[passed] if np.ndim(passed) == 0 else np.array(ROUTES)[passed]

    @cached_property
    def remembered(self) -> Remembered:
        """How the dev data was read, to read other data the same way."""
        labels, scores = self.origin.labels, [score.column for score in self.steps.scores]
        stored = self.reading or StoredReading(self.metric is None, {}, None, None, False, None, [])
        return Remembered(scores, labels.column, labels.positive, labels.negative, labels.attack, stored)

    @cached_property
    def _markers(self) -> tuple[str, ...]:
        return tuple(self.remembered.stored.missing_values)

    def decide(self, scores: Any, /, **columns: Any) -> Any:
        """Accept (``True``) or reject: one score, an array of them, or each row of a table.

        Parameters
        ----------
        scores : float, array-like, table or Trials
            A missing score is rejected, and so is a marker that stood for one in the dev data.
        **columns
            Other columns that the policy reads, where they are not in the table.

        Returns
        -------
        bool or array of bool
            With an attempt rule, one for each attempt, in the order of their first rows.

        Examples
        --------
        >>> import verdet
        >>> policy = verdet.choose_threshold({"score": [0.9, 0.3], "label": [1, 0]}, pick="eer").policy
        >>> policy.decide([0.2, 0.7, None]).tolist()
        [False, True, False]
        """
        if isinstance(scores, float | int | np.number) or scores is None:
            return self._decide_one(scores, columns)
        if isinstance(scores, Trials):
            named = bool(scores.given.score) or not scores.has_columns or len(scores.scores) > 1
            if named or scores.table.header is None:
                given = [without_markers(own, self._markers) for own in self.match_scores(scores)]
                return self._decide_table(scores.table, given)
            scores = scores.table
        if isinstance(scores, Mapping) and all(np.ndim(value) == 0 for value in scores.values()):
            row = RowInputs({**scores, **columns})
            return self._decide_one([row.value(score.column, score.column) for score in self.steps.scores], row.values)
        if not (isinstance(scores, Mapping) or is_path(scores) or hasattr(scores, "columns")):
            array = as_scores(scores, flat=len(self.steps.scores) > 1 or bool(columns))
            if self._is_bare:
                return self.steps.rule.accepts(without_markers(array, self._markers), self.threshold)
            if not len(array):
                return np.zeros(0, bool)
            scores = {self.steps.scores[0].column: array}
        table = load_table(scores, hints_of(Options(), self.remembered))
        table = table.with_columns(self._keyword_columns(columns, len(table)))
        names = [TableInputs(table).column(score.column) for score in self.steps.scores]
        return self._decide_table(table, [table.numbers(name, self._markers) for name in names])

    def stream(self) -> Stream:
        """An object that takes an attempt's frames one at a time, and says when to open.

        Returns
        -------
        Stream

        Examples
        --------
        >>> import verdet
        >>> policy = verdet.choose_threshold({"score": [0.9, 0.3], "label": [1, 0]}, pick="eer").policy
        >>> policy.stream().push(0.7)
        True
        """
        self._refuse_pooled()
        return Stream(
            self._judge,
            self.steps.attempts,
            ["scenario", *self.scenarios.columns] if self.scenarios and self.threshold is None else [],
        )

    def match_scores(self, trials: Trials) -> list[Any]:
        """The trials' scores in the order that the steps expect: by name where they can be, else as given."""
        names = [score.column for score in self.steps.scores]
        if len(trials.scores) != len(names):
            raise InputError(Text("The policy reads the scores {names:list}. Name as many with --score.", names=names))
        return (
            [trials.scores[name] for name in names] if set(names) == set(trials.scores) else [*trials.scores.values()]
        )

    @property
    def fixed(self) -> float | Scenarios:
        """The scenarios if there are any, else the one threshold."""
        fixed = self.scenarios or self.threshold
        assert fixed is not None
        return fixed

    @property
    def thresholds(self) -> list[float]:
        """Each scenario's, or the one."""
        fixed = self.fixed
        return list(fixed.thresholds.values()) if isinstance(fixed, Scenarios) else [fixed]

    def thresholds_for(self, table: Table) -> Any:
        scenarios = self._deciding_scenarios
        return (
            self.threshold if scenarios is None else TableInputs(table).look_up(scenarios.columns, scenarios.thresholds)
        )

    @property
    def _deciding_scenarios(self) -> Scenarios | None:
        return self.scenarios if self.threshold is None else None

    @cached_property
    def _is_bare(self) -> bool:
        return not self.steps.changes_scores and self.steps.by_attempt is None and self.threshold is not None

    @cached_property
    def _judge(self) -> Callable[[Any, Mapping[str, Any]], bool | None]:
        """The decision on one frame; ``None`` where it failed."""
        steps, scenarios, threshold, compare = (
            self.steps,
            self._deciding_scenarios,
            self.threshold or 0.0,
            COMPARISONS[self.rule],
        )
        count, plain = len(steps.scores), not steps.changes_scores and scenarios is None
        numbers, words = marked_numbers(self._markers), {marker.strip().lower() for marker in self._markers}

        def number(given: Any) -> float:
            if isinstance(given, str) and given.strip().lower() in words:
                return math.nan
            return math.nan if (value := as_float(given)) in numbers else value

        def judge(given: Any, columns: Mapping[str, Any]) -> bool | None:
            if type(given) is float:
                scores = [math.nan if given in numbers else given]
            else:
                scores = (
                    list(map(number, given)) if isinstance(given, list | tuple) or np.ndim(given) else [number(given)]
                )
            if len(scores) != count:
                raise InputError(
                    Text(
                        "The policy reads the scores {names:list}. Give them all.",
                        names=[s.column for s in steps.scores],
                    )
                )
            score, level = scores[0], threshold
            if not plain:
                inputs = RowInputs(columns)
                score = steps.frame_scores(scores, inputs)
                level = threshold if scenarios is None else inputs.look_up(scenarios.columns, scenarios.thresholds)
            return compare(score, level) if score == score else None

        return judge

    def _refuse_pooled(self) -> None:
        if self.steps.pool is not None:
            raise InputError(Text("This policy pools all the frames of an attempt. Give decide() a table of them."))

    def _decide_one(self, scores: Any, columns: Mapping[str, Any]) -> bool:
        self._refuse_pooled()
        if self.steps.attempts is not None:
            raise InputError(Text("This policy decides whole attempts. Give it a table of frames, or use stream()."))
        return bool(self._judge(scores, columns))

    def _keyword_columns(self, given: Mapping[str, Any], rows: int) -> dict[str, Any]:
        """Under the names that the steps read, with a single value repeated for every row."""
        steps = self.steps
        meant = {
            "quality": steps.gate.columns if steps.gate else [],
            "scenario": (self.scenarios.columns if self.scenarios else steps.group_columns)[:1],
        }
        return {
            column: as_series([value] * rows if np.ndim(value) == 0 else value)
            for name, value in given.items()
            for column in meant.get(name) or [name]
        }

    def _decide_table(self, table: Table, scores: list[Any]) -> Any:
        steps = self.steps
        final, thresholds = steps.array_scores(scores, TableInputs(table)), self.thresholds_for(table)
        if (step := steps.by_attempt) is None:
            return steps.rule.accepts(final, thresholds)
        frames = Frames(table, step.attempt, step.frame)
        if self.scenarios is not None and self.threshold is None:
            frames.require_constant_columns([TableInputs(table).column(column) for column in self.scenarios.columns])
            thresholds = thresholds[frames.first_rows]
        decisions = steps.rule.accepts(attempt_scores(frames, final, step, steps.rule), thresholds)
        return (
            decisions if frames.order is None else decisions[np.minimum.reduceat(frames.order, frames.starts).argsort()]
        )
