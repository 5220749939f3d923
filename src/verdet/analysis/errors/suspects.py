"""All the checks of labels, and what the figures would be without what each finds."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from verdet.analysis.errors.identities import Identities, SameSubject, SuspectSample
from verdet.analysis.errors.strays import stray_trials
from verdet.arrays import Integers
from verdet.curve import ClassTrials, Curve, Rule
from verdet.findings.causes.examined import operating_threshold
from verdet.results.records import Record
from verdet.trials import GENUINE, Trials
from verdet.trials.review.exclusion import Exclusion, subject_names
from verdet.trials.review.listing import Chunks, Lister, Survey, impostor_rows, listed, listing

WORST_ROWS = 400_000


class Rates(Record, frozen=True):
    """At the threshold that was given, or else at the one that these trials have for the FAR or the EER."""

    trials: int
    threshold: float | None
    far: float | None
    frr: float | None
    eer: float | None


class Suspects(NamedTuple):
    samples: list[SuspectSample]
    subjects: list[SameSubject]
    trials: pl.DataFrame
    """A listing, which says which are ``genuine``."""
    rows: Integers = np.zeros(0, np.int64)
    """Their places among the trials."""

    @property
    def exclusions(self) -> dict[str, Exclusion]:
        """Of the kinds that were found. Of a person with two ids, the second goes."""
        samples, rows = self.samples, self.trials
        kinds = {
            "same_subjects": Exclusion.of(subject=[pair.b for pair in self.subjects]),
            "suspect_samples": Exclusion.of(
                sample=[one.sample for one in samples], subject=[one.subject for one in samples]
            ),
            "suspect_trials": Exclusion.of(**rows.select("reference", "probe", "file", "row").to_dict()),
        }
        return {kind: own for kind, own in kinds.items() if len(own.listed)}

    @property
    def wrong_ids(self) -> Exclusion:
        return Exclusion.joined([own for kind, own in self.exclusions.items() if kind != "suspect_trials"])


class Inquiry:
    """Of trials in memory, or in blocks, where only the worst impostors are held."""

    def __init__(self, lister: Lister, rule: Rule, worst: int, trials: Trials | None = None) -> None:
        self.lister, self.rule, self.trials = lister, rule, trials
        self.worst = worst

    @cached_property
    def survey(self) -> Survey:
        return self.lister.survey(self.worst)

    @staticmethod
    def in_memory(trials: Trials, rule: Rule) -> Inquiry:
        names = subject_names(trials)
        lister = Chunks(lambda: [trials], rule, int(impostor_rows(trials).sum()), 0 if names is None else len(names))
        return Inquiry(lister, rule, WORST_ROWS, trials)

    @property
    def checks_identities(self) -> bool:
        subjects = self.trials.subjects if self.trials is not None else None
        may_be_paired = self.trials is None or (subjects is not None and subjects.second is not None)
        return may_be_paired and Identities.can_be_checked(self.survey)

    def suspects(self) -> Suspects:
        found = Suspects([], [], listing({"level": []}).clear().with_columns(genuine=pl.lit(True)))
        if self.checks_identities:
            identities = Identities(self.survey, self.lister, self.rule.turn(1.0))
            samples = identities.suspect_samples(twins := identities.same_subjects([]))
            found = found._replace(
                samples=samples, subjects=identities.same_subjects(samples) if samples and twins else twins
            )
        if (trials := self.trials) is None:
            return found
        rows = stray_trials(trials, self.rule, ~found.wrong_ids.of_trials(trials))
        if not len(rows):
            return found
        strays = listed(trials, rows, self.rule, subject_names(trials))
        return found._replace(rows=rows, trials=strays.with_columns(genuine=trials.kinds[rows] == GENUINE))

    def curve(self, exclusion: Exclusion | None) -> tuple[Curve, float]:
        """And the level down to which it is exact."""
        if (trials := self.trials) is not None:
            kept = np.ones(len(trials), bool) if exclusion is None else ~exclusion.of_trials(trials)
            ours, others = (
                trials.of_class(kept & own, self.rule) for own in (trials.kinds == GENUINE, impostor_rows(trials))
            )
            return Curve.of_trials(ours, others, self.rule), -math.inf
        survey = self.survey
        genuine, worst = (
            (own if exclusion is None else own.filter(~exclusion.of_listing(own)))["level"].to_numpy()
            for own in (survey.genuine, survey.worst)
        )
        rest = (survey.impostors if exclusion is None else self.lister.impostors_without(exclusion)) - len(worst)
        counts = np.append(np.ones(len(worst), np.int64), rest)
        impostors = ClassTrials(np.append(worst, np.nan), counts=counts).take(counts > 0)
        floor = survey.worst["level"][-1] if rest and len(survey.worst) else -math.inf
        return Curve.of_trials(
            ClassTrials(genuine, counts=np.ones(len(genuine), np.int64)), impostors, self.rule
        ), floor

    def rates(self, exclusion: Exclusion | None, threshold: float | None, far: float | None) -> Rates:
        curve, floor = self.curve(exclusion)
        total = curve.genuine.total + curve.impostor.total
        if threshold is None and total:
            threshold = operating_threshold(curve, far)
        if threshold is None or self.rule.turn(threshold) <= floor > -math.inf:
            return Rates(total, None, None, None, None)
        counts = curve.at_threshold(threshold)
        return Rates(total, threshold, counts.far, counts.frr, curve.eer() if self.trials is not None else None)
