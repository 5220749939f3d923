"""From the options to the samples that are compared, and the way that they are scored."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from verdet.arrays import Integers
from verdet.embeddings.backend import Scoring
from verdet.embeddings.ids import KnownIds, own_id_columns
from verdet.embeddings.samples import SampleSet, described_samples
from verdet.embeddings.templates import read_membership, with_ids_of, with_templates
from verdet.io.spelling import plain_label
from verdet.io.table import ROW, Table
from verdet.io.vectors import load_vectors
from verdet.keywords.kinds import declared
from verdet.keywords.shared import Reading, Sampled
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import refuse
from verdet.trials.assembly import hints_of
from verdet.trials.remembered import Remembered
from verdet.trials.samples import load_descriptions, unclear_subjects

OF_A_KEY = ("key", "key_columns", "positive", "negative", "others", "label")
_APPLY = {*declared(Sampled), "missing", "independent", "people", *OF_A_KEY}
_ROLES = {
    **dict.fromkeys(("reference", "gallery", "enroll", "enrol", "注册"), 0),
    **dict.fromkeys(("probe", "query", "test", "测试"), 1),
}


class Read(NamedTuple):
    samples: SampleSet
    scoring: Scoring
    options: Options
    """With what a policy adds."""
    given: Options


def _refuse_idle_options(options: Options) -> None:
    unusable = [keyword for keyword in options.given(Reading) if keyword not in _APPLY]
    refuse(unusable, Text("embeddings have no table of scores to read that way."))
    if options.key is None:
        refuse(options.given().keys() & OF_A_KEY, Text("without --key, the subjects give the labels."))
    if options.samples is None:
        refuse(options.given().keys() & {"columns", "sheet"}, Text("there is no --samples to read that way."))
    if options.interleaved:
        refuse(options.given().keys() & {"templates"}, Text("interleaved vectors are already paired."))
    if len(options.center) > 1 or len(options.cohort) > 1:
        raise InputError(Text("Give --center and --cohort once, or once for each --embeddings."))


def read_samples(source: Any, options: Options, remembered: Remembered | None = None) -> Read:
    _refuse_idle_options(options)
    given = options.replace(distance=True) if options.metric == "euclidean" else options
    options, hints = given if remembered is None else remembered.with_missing(given), hints_of(options)
    stored = load_vectors(source, "embeddings")
    scoring = Scoring(stored, options)
    table = None if options.samples is None else load_descriptions(options.samples, hints, "samples")
    membership = None
    if options.templates is not None and table is None and not own_id_columns(stored):
        membership = read_membership(options, hints, None)
        table = membership.table
    samples, options = described_samples(stored, table, scoring.center, options, remembered)
    if options.key is None or options.templates is not None or not scoring.sees_copies:
        scoring.refuse_cohort_among(stored, samples.rows)
    if options.templates is not None and membership is None and samples.id_column is None:
        samples = with_ids_of(samples, read_membership(options, hints, None))
    if samples.id_column is not None and not options.interleaved and membership is None:
        samples.table.distinct_ids(samples.id_column)
    if options.templates is not None:
        by_row = membership is not None or samples.id_column is None
        known = (
            None
            if by_row
            else KnownIds(samples.table.text(samples.id_column or ""), samples.name, stored.ids_lack_suffixes)
        )
        membership = membership or read_membership(options, hints, known)
        samples = with_templates(samples, membership, options, by_row=by_row)
    if options.names_samples and samples.id_column is None and options.key is None:
        samples = replace(
            samples, table=samples.table.with_columns({"sample": samples.table.frame[ROW]}), id_column="sample"
        )
    return Read(replace(samples, sources=(*samples.sources, *scoring.sources)), scoring, options, given)


def _roles(table: Table) -> Integers | None:
    """0 for a reference and 1 for a probe, if a column named role says so."""
    if (column := table.match("role") or table.match("角色")) is None:
        return None
    codes, names = table.groups([column], any_case=True)
    sides = [_ROLES.get(plain_label(name)) for name in names]
    if set(sides) != {0, 1}:
        raise InputError(
            Text(
                "Column {column:q} must hold both 'reference' and 'probe', and nothing else; it holds {values:list}.",
                column=column,
                values=names,
            )
        )
    return np.array(sides)[codes]


def without_pooled(samples: SampleSet) -> SampleSet:
    """The templates, and the samples that are in none."""
    if samples.members is None or samples.id_column is None:
        return samples
    pooled = samples.table.text(samples.id_column).is_in(samples.members["sample"].implode()).to_numpy()
    return samples.take(np.flatnonzero(~pooled | (np.arange(len(samples)) < samples.templates)))


def require_subjects(samples: SampleSet, options: Options) -> None:
    if samples.subject_column is not None:
        return
    if options.samples is not None or len(samples.table.columns) > 1:
        raise unclear_subjects(samples.table)
    if samples.id_column is None:
        problem = Text("{file} has no ids or subjects. Give --samples, with a row for each vector.", file=samples.name)
    else:
        problem = Text(
            "Nothing says whose the vectors of {file} are. Give --samples, --subject-pattern or --key. Its ids look "
            "like {id:q}.",
            file=samples.name,
            id=samples.table.text(samples.id_column)[0],
        )
    raise InputError(problem)


def with_roles(samples: SampleSet, options: Options) -> SampleSet:
    """Where no list says who meets whom. Templates are the references of any samples that are in none."""
    require_subjects(samples, options)
    samples = without_pooled(samples)
    samples.require_vectors(options)
    roles = _roles(samples.table)
    if roles is None and 0 < samples.templates < len(samples):
        roles = (np.arange(len(samples)) >= samples.templates).astype(np.int64)
    return replace(samples, roles=roles)
