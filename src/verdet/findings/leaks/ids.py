"""Subjects, samples and trials that both the dev and the test data name."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import ndtri

from verdet.findings.leaks import CHANCE, refusal
from verdet.findings.leaks.spelling import counters_in, plainly, shared_folder
from verdet.io.coding import hash_codes, hashed
from verdet.messages import Finding, Text
from verdet.parallel import in_threads
from verdet.trials import Trials

# With so large a share of sample ids under several subjects, each subject names its own samples.
_LOCAL_SHARE = 0.1
_ALIKE = 0.7
_LEAST_EQUAL = 10


def _shared_people(message: Text, shared: int, allowed: bool) -> Finding:
    if not allowed:
        fix = Text(
            "{message} If the same people will always use the system, give --allow-shared-subjects. If they are other "
            "people, give them other ids.",
            message=message,
        )
        raise refusal(fix, "shared-subjects")
    advice = Text("The verdict holds for this fixed population, and may not for new people.")
    return Finding("shared-subjects", "warning", message, advice, details={"shared": shared})


def _count_in(test: pl.Series, dev: pl.Series) -> int:
    return int(test.is_in(dev.implode()).sum())


class SharedSubjects:
    """Equal subject ids are one person. So are most that differ only in spelling, unless they were numbered afresh."""

    def __init__(self, dev: pl.Series, test: pl.Series) -> None:
        self.size, self.fewer = len(test), min(len(dev), len(test))
        self.exactly = _count_in(test, dev)
        dev, test = plainly(dev), plainly(test)
        self.loosely = _count_in(test, dev)
        dev, test = (ids.str.strip_prefix(shared_folder(ids)) for ids in (dev, test))
        in_other_folder = _count_in(test, dev)
        self.may_be_renumbered = in_other_folder > self.loosely and counters_in(dev, test) > 0
        if not self.may_be_renumbered:
            self.loosely = max(self.loosely, in_other_folder)

    @property
    def any(self) -> bool:
        return self.exactly > 0 or 2 * self.loosely > self.fewer

    def findings(self, *, allowed: bool) -> Iterator[Finding]:
        if self.exactly:
            message = Text(
                "{shared:n} of the {n:n} test subjects are in the dev data too.", shared=self.exactly, n=self.size
            )
            yield _shared_people(message, self.exactly, allowed)
        elif self.loosely:
            message = Text(
                "{shared:n} of the {n:n} test subjects are in the dev data too, but for letter case, leading zeros or "
                "their folder.",
                shared=self.loosely,
                n=self.size,
            )
            if self.any:
                yield _shared_people(message, self.loosely, allowed)
            else:
                advice = Text("If they are the same people, spell each one way.")
                yield Finding("similar-ids", "warning", message, advice, details={"ids": self.loosely})


class _Ids:
    """One data set's sample ids. A side that has none is known by its subject, or not at all."""

    def __init__(self, trials: Trials) -> None:
        self.trials, roles = trials, trials.roles
        assert trials.samples is not None and roles.probe is not None
        has_references = trials.samples.reference is not None and roles.reference is not None
        columns = [roles.reference, roles.probe] if has_references and roles.reference else [roles.probe]
        self.codes, self.plain = [], []
        for cells in map(trials.table.text, columns):
            [codes], count = hash_codes([hashed(cells)])
            example = np.empty(count, np.intp)
            example[codes] = np.arange(len(codes))
            self.codes.append(codes)
            self.plain.append(plainly(cells.gather(example)))
        self.folders = [shared_folder(ids) for ids in self.plain]

    def spelled(self, *, in_folder: bool) -> list[pl.Series]:
        """The distinct ids of each side."""
        if in_folder:
            return self.plain
        return [ids.str.strip_prefix(folder) for ids, folder in zip(self.plain, self.folders, strict=True)]

    def rows(self, spelled: list[pl.Series], shared: pl.Series) -> pl.DataFrame:
        """The trials whose ids are all among the ``shared`` hashes: those hashes, their subjects', class and score."""
        trials, hashes = self.trials, [ids.hash() for ids in spelled]
        known = (own.is_in(shared.implode()).to_numpy()[codes] for own, codes in zip(hashes, self.codes, strict=True))
        rows = np.flatnonzero(np.logical_and.reduce(list(known)))
        columns = {"kind": pl.Series(trials.kinds[rows]), "score": pl.Series(trials.score[rows], dtype=pl.Float64)}
        columns["id"] = spelled[-1].gather(self.codes[-1][rows])
        for side, own, codes in zip(("probe", "reference"), hashes[::-1], self.codes[::-1], strict=False):
            columns[side] = own.gather(codes[rows])
        subjects = trials.subjects
        if subjects is not None and subjects.names is not None:
            names = plainly(subjects.names)
            names = names.str.strip_prefix(shared_folder(names)).hash()
            columns |= {"first": names.gather(subjects.sides[0][rows]), "last": names.gather(subjects.sides[-1][rows])}
        return pl.DataFrame(columns)


def _distinct_hashes(ids: list[pl.Series]) -> pl.Series:
    return pl.concat([own.hash() for own in ids]).unique()


def _are_local(rows: pl.DataFrame) -> bool:
    owners = rows.group_by("probe").agg(pl.col("last").n_unique())["last"]
    return (owners > 1).sum() > _LOCAL_SHARE * len(owners)


def _keyed(rows: pl.DataFrame, *, local: bool, paired: bool, claimed: bool) -> pl.DataFrame:
    """A row for each distinct trial. Of repeats and frames, the best score stands for all."""
    probe = pl.col("probe") ^ pl.col("last").hash() if local else pl.col("probe")
    reference = pl.col("first") if claimed else pl.lit(0, pl.UInt64)
    if paired:
        reference = pl.col("reference") ^ pl.col("first").hash() if local else pl.col("reference")
    keys = {"reference": reference, "probe": probe}
    return rows.with_columns(**keys).group_by(*keys).agg(pl.col("kind", "score").max(), pl.col("id").first())


def _matched(both: list[pl.DataFrame], *, mirrored: bool) -> Iterator[pl.DataFrame]:
    """The test trials that have a dev trial's ids; and then those that have them the other way round."""
    paired, named = (all(name in rows.columns for rows in both) for name in ("reference", "last"))
    local = named and any(map(_are_local, both))
    dev, test = (_keyed(rows, local=local, paired=paired, claimed=named) for rows in both)
    yield dev.join(test, ["reference", "probe"])
    if paired and mirrored:
        yield dev.join(test, left_on=["reference", "probe"], right_on=["probe", "reference"])


def _scores_agree(matched: pl.DataFrame) -> bool:
    """Whether trials with the same ids also score alike, in some class, as trials that were numbered afresh do not."""
    matched = matched.filter(
        pl.col("kind") == pl.col("kind_right"), (pl.col("score") + pl.col("score_right")).is_finite()
    )
    for _, trials in matched.group_by("kind"):
        dev, test = (pl.col(name).round(6) for name in ("score", "score_right"))
        if trials.select(((dev == test) & dev.is_unique() & test.is_unique()).sum()).item() >= _LEAST_EQUAL:
            return True
        # Steps from one id to the next, since honest files may be numbered in a like order, by score or by condition.
        steps = (
            trials.sort(pl.col("id").str.len_bytes(), "id", "reference")
            .select(pl.col("score", "score_right").rank().diff())
            .drop_nulls()
        )
        correlation = steps.select(pl.corr("score", "score_right", method="spearman")).item() or 0
        if correlation > _ALIKE and correlation * math.sqrt(len(steps) / 1.5) > -ndtri(CHANCE):
            return True
    return False


class SharedSamples:
    """Ids are matched as they stand, and again without the folder that each file keeps them in."""

    def __init__(self, dev: Trials, test: Trials, subjects: SharedSubjects | None) -> None:
        (self.dev, self.test), self.subjects = in_threads(_Ids, [dev, test], len(dev) + len(test)), subjects
        self.shared = self.size = 0
        """How many of the test samples are surely dev samples."""

    def refuse_shared_trials(self) -> None:
        for in_folder in (True, False) if any(self.dev.folders + self.test.folders) else (True,):
            ours, theirs = (ids.spelled(in_folder=in_folder) for ids in (self.dev, self.test))
            dev, test = _distinct_hashes(ours), _distinct_hashes(theirs)
            common = test.filter(test.is_in(dev.implode()))
            if not (shared := len(common)):
                continue
            # p3/1.jpg names its person, and is taken at its word; in another folder, it may be another p3.
            counters = counters_in(*(pl.concat(ids) for ids in (ours, theirs)))
            other_people = self.subjects is not None and not self.subjects.any
            may_be_others = other_people or counters == 1 or (counters > 1 and not in_folder)
            # Equal numbers on the two sides of an impostor trial show that each side counts its own samples.
            sided = not all(ids.trials.samples and ids.trials.samples.one_set for ids in (self.dev, self.test))
            sided = sided and all(ids.head(1000).str.contains(r"^\d+$").all() for ids in ours + theirs)
            both = [self.dev.rows(ours, common), self.test.rows(theirs, common)]
            for matched in _matched(both, mirrored=not sided):
                if len(matched) and (not may_be_others or _scores_agree(matched)):
                    raise refusal(
                        Text(
                            "{shared:n} of the {n:n} test trials are in the dev data too.",
                            shared=len(matched),
                            n=len(self.test.trials),
                        )
                    )
            if sided:
                shared = sum(map(_count_in, theirs[::-1], ours[::-1]))
            if not may_be_others and shared > self.shared:
                self.shared, self.size = shared, len(test)

    def findings(self, *, allowed: bool) -> Iterator[Finding]:
        """Where subjects have no names, a sample that both sets use shows a person in both."""
        if self.shared and self.subjects is None:
            message = Text(
                "{shared:n} of the {n:n} test samples are in the dev data too, and so are their subjects.",
                shared=self.shared,
                n=self.size,
            )
            yield _shared_people(message, self.shared, allowed)
