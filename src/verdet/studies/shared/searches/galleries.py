"""The searches of a gallery of embeddings."""

from __future__ import annotations

from typing import Any

import numpy as np
from msgspec import structs

from verdet.analysis.identification import Probes
from verdet.embeddings.all_pairs import refuse_too_many
from verdet.embeddings.gallery import Gallery
from verdet.embeddings.reading import read_samples
from verdet.findings import rows
from verdet.io.table import ROW
from verdet.io.vectors import load_vectors
from verdet.keywords.shared import Outsiders
from verdet.limits import needs_memory
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import flag, refuse
from verdet.policy import Steps
from verdet.policy.inputs import TableInputs
from verdet.policy.step import Score
from verdet.policy.steps import Gate
from verdet.studies.shared.call import Call
from verdet.studies.shared.inputs import Loader, as_joined, names_of, sources_of
from verdet.studies.shared.prepare import step_options
from verdet.studies.shared.searches.tables import probes_of_trials
from verdet.trials import Trials


def _pairs_of(gallery: Gallery, deciding: Options) -> Trials:
    """For the steps that need a table of the trials."""
    embeddings, [step, *_] = (
        gallery.embeddings,
        [flag(kind.keyword) for kind in Steps.asked_for(deciding).values()] or [flag("embeddings")],
    )
    refuse(
        embeddings.options.given(Outsiders), Text("outside vectors have no columns for {option} to read.", option=step)
    )
    refuse_too_many(embeddings, len(gallery.references) * len(gallery.probes), needs_memory(step))
    if embeddings.id_column is None:
        embeddings.table, embeddings.id_column = (
            embeddings.table.with_columns({"sample": embeddings.table.frame[ROW]}),
            "sample",
        )
    return embeddings.as_trials(embeddings.pair_table(*gallery.pairs()), missing="reject")


def _gated(gallery: Gallery, deciding: Options) -> Steps:
    """A sample's quality is its own, so the gate needs no table of the pairs."""
    steps, table = Steps([Score("score", deciding.distance)], deciding.ties or "accept"), gallery.embeddings.table
    for name in deciding.quality:
        sides, column = gallery.column(name, "quality")
        [scores] = Gate([column], deciding.min_quality).apply([np.zeros(len(table))], [], TableInputs(table))
        for side in sides:
            gallery.gated[side] |= np.isnan(scores)
    gate = Gate(list(map(str, deciding.quality)), deciding.min_quality) if deciding.quality else None
    return structs.replace(steps, gate=gate)


def probes_of_embeddings(call: Call, source: Any, reading: Options) -> Probes:
    options, sources = call.options, sources_of(source, reading)
    deciding = step_options(call, None, None)
    if len(sources) > 1 and deciding.fuse is None:
        raise InputError(Text("1:N search takes the embeddings of one system, or several with --fuse."))
    lists, each = {"gallery": options.gallery, "probes": options.probes}, Loader(reading.without("embeddings"))
    galleries = [
        Gallery(read_samples(own, each.of_system(place, len(sources)).options), lists)
        for place, own in enumerate(sources)
    ]
    if Steps.asked_for(deciding).keys() - {"gate"} or deciding.distance_for:
        # An attempt is made of a probe's frames, and among pairs their columns are named for the side.
        sided = {
            key: galleries[0].column(own, key)[1] for key in ("attempt", "frame") if (own := getattr(options, key))
        }
        call.options = options.replace(
            **{key: "probe" + galleries[0].embeddings.suffix(own) for key, own in sided.items()}
        )
        return probes_of_trials(
            call,
            as_joined(Loader(Options()).systems([_pairs_of(one, deciding) for one in galleries], names_of(sources))),
        )
    [gallery] = galleries
    embeddings, steps = (
        gallery.embeddings,
        _gated(gallery, deciding.replace(distance=deciding.distance or options.metric == "euclidean")),
    )
    searches, distractors = gallery.searches(steps.rule.distance), 0
    call.sources += embeddings.sources
    call.columns = embeddings.described()
    if reading.distractors is not None:
        stored = load_vectors(reading.distractors, "distractors")
        searches, distractors = gallery.among(stored, searches, steps.rule.distance), len(stored.matrix)
        call.sources += stored.sources
    return Probes(
        searches,
        gallery.subjects + distractors,
        embeddings.owners[gallery.probes],
        embeddings.table.take(gallery.probes),
        steps.rule,
        list(rows.unlisted_vectors(embeddings.left_out)),
        steps if steps.present else None,
        distractors,
    )
