"""``Step``: one thing that is done to scores on their way to the threshold."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from msgspec import Struct

from verdet.curve import Rule
from verdet.messages import Text
from verdet.options import Options
from verdet.policy.fitting import Fitting
from verdet.policy.inputs import Inputs


def where(condition: Any, then: Any, otherwise: Any) -> Any:
    """``np.where``, which keeps one trial's score a plain float."""
    if type(condition) is bool or type(condition) is np.bool_:
        return then if condition else otherwise
    return np.where(condition, then, otherwise)


class Stored(Struct, frozen=True, forbid_unknown_fields=True):
    """Part of a policy file. A field that is not understood must not be ignored."""


class Score(Stored, frozen=True):
    column: str
    distance: bool


class Step(Stored, frozen=True):
    """Its fields are what the policy file keeps. A subclass needs ``keyword``, ``fit``, ``apply`` and ``describe``."""

    keyword: ClassVar[str]
    """The option that asks for this step."""
    learns: ClassVar[bool] = False
    """Whether ``fit`` looks at the scores. Then the dev figures are cross-fitted, and a verdict needs other data."""
    changes_scores: ClassVar[bool] = True

    @classmethod
    def is_asked_for(cls, options: Options) -> bool:
        return cls.keyword in options.given()

    @classmethod
    def check(cls, options: Options) -> None:
        """Refuse options of this step that do not go together. It is called before any file is read."""

    @classmethod
    def fit(cls, fitting: Fitting, whole: Any) -> Self:
        """``whole`` is this step as it was fitted on all the rows; ``None`` while that is being done."""
        raise NotImplementedError

    def apply(self, scores: list[Any], rules: list[Rule], inputs: Inputs) -> list[Any]:
        """Each score is an array for a table, and a float for one trial. NaN is a failed trial."""
        raise NotImplementedError

    def describe(self, scores: list[Score], rules: list[Rule]) -> list[Text]:
        """What follows "Scores are" in the output."""
        raise NotImplementedError

    def rules_after(self, rules: list[Rule]) -> list[Rule]:
        """How each score that comes out meets a threshold."""
        return rules

    def settings(self) -> dict[str, Any]:
        """The options that made this step. Others contradict the policy."""
        return {self.keyword: True}

    @property
    def group_columns(self) -> list[str]:
        """The columns for each of whose values this step keeps a setting."""
        return []

    def is_sound(self, scores: int) -> bool:
        """Whether it can take so many scores, and agrees with itself, as a file edited by hand may not."""
        return True
