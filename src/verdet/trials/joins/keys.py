"""Joining scores to a key, or to other scores of the same trials."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Integers
from verdet.io.formats import load_table
from verdet.io.header import Hints
from verdet.io.table import ROW, Table
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.trials.filters import parse_condition, rows_meeting
from verdet.trials.joins.columns import id_columns, join_columns, require_one_label, trial_name
from verdet.trials.joins.matching import matching_rows, require_equal_rows, trial_hashes
from verdet.trials.protocols import lfw
from verdet.trials.roles import Roles, named_roles
from verdet.trials.roles.label import LabelSearch, find_label
from verdet.trials.roles.named import with_usual_names
from verdet.trials.roles.score import find_decision, find_score
from verdet.trials.roles.settling import require_score
from verdet.trials.roles.toolkits import with_known_layout, with_official_subset, with_speaker_trials


def _own(options: Options, table: Table, *roles: str) -> Options:
    """The column options that apply to this file."""
    kept: dict[str, Any] = {}
    for role in roles:
        value = getattr(options, role)
        if value and all(table.match(name) for name in (value if isinstance(value, tuple) else [value])):
            kept[role] = value
    shared = {keyword: getattr(options, keyword) for keyword in ("positive", "negative", "attack", "ignore")}
    return Options(**shared, **kept)


def _unclear_label(key: Table, roles: Roles, options: Options) -> InputError:
    return InputError(
        Text(
            "It is not clear which column of the key {file} is the label. Name it with --label, or all of them with "
            "--key-columns.",
            file=key.name,
        ),
        "unclear-column",
        LabelSearch(key, roles, options).suggestions(),
    )


def load_key(options: Options, hints: Hints) -> tuple[Table, Roles]:
    layout = lfw.read_pairs if options.key_columns is None else None
    hints = replace(hints, columns=options.key_columns, columns_option="key_columns", sheet=None, own_layout=layout)
    key = load_table(options.key, hints, "key")
    own = _own(options, key, "label", *(("reference", "probe") if key.header else ()))
    key = with_known_layout(key, own)
    roles = named_roles(key, own)
    is_one_list = len(key.columns) == 1 and (key.shape is not None or options.interleaved)
    roles = replace(roles, label=key.columns[0] if is_one_list else find_label(key, roles, own))
    if roles.label is None:
        key = key.without_row_counters(2)
    if roles.label is None and len(key.columns) > 2 and len(roles.subjects) < 2:
        raise _unclear_label(key, roles, own)
    return key, roles


def _score_roles(scores: Table, key: Table, key_roles: Roles, options: Options) -> Roles:
    """Those of the score file. Its own label, which the key's replaces, must not pass for an id or the score."""
    own = _own(options, scores, "reference", "probe", "decision", "score_of").replace(score=options.score)
    roles = named_roles(scores, own.replace(score=with_speaker_trials(scores, own).score))
    if scores.header is None:
        with suppress(InputError):
            roles = replace(roles, label=find_label(scores, roles, own) if len(scores.columns) > 3 else None)
    else:
        named = [column for tier in with_usual_names(scores, "label", roles.taken) for column in tier]
        # A column that the key has too, such as y in a pair of ids x and y, is no label.
        labels = [column for column in named if column == key_roles.label or column not in key.columns]
        roles = replace(roles, label=next(iter(labels), None))
    if roles.score or options.decision is not None:
        return roles
    if find_score(scores, roles) is None and (decision := find_decision(scores, roles)) is not None:
        return replace(roles, decision=decision)
    return replace(roles, score=(require_score(scores, roles),))


def join_key(scores: Table, options: Options, hints: Hints) -> tuple[Table, Options]:
    """One table of the key's trials, and options that name its columns."""
    key, key_roles = load_key(options, hints)
    options = with_official_subset(key, options)
    if options.label is not None and not scores.match(options.label):
        key.find(options.label, "label")
    roles = _score_roles(scores, key, key_roles, options)
    sources = scores.sources + key.sources
    ours: list[str] = []
    theirs = id_columns(key, key_roles)
    if lfw.is_pairs_file(key):
        texts = (scores.frame[column] for column in id_columns(scores, roles))
        scores = scores.with_columns({ids.name: lfw.as_listed(ids) for ids in texts if ids.dtype == pl.String})
    # An array has no ids, so two of them can only go by row.
    if options.key_by_row or (scores.shape is not None and key.shape is not None and not id_columns(key, key_roles)):
        require_equal_rows(scores, key)
        listed = id_columns(scores, roles)
        if len(listed) == len(theirs) > 0:
            wanted, held = trial_hashes(key, theirs), trial_hashes(scores, listed)
            if not np.array_equal(wanted, held) and matching_rows(wanted, held).min() >= 0:
                raise InputError(
                    Text(
                        "{file} and {key} list the same ids in another order. Leave out --key-by-row, to join on them.",
                        file=scores.name,
                        key=key.name,
                    )
                )
        joined, theirs = scores.frame, theirs if len(theirs) == 2 else []
    else:
        ours, theirs = join_columns(scores, id_columns(scores, roles), key, theirs)
        wanted, held = trial_hashes(key, theirs), trial_hashes(scores, ours)
        if key_roles.label is None and len(key_roles.subjects) < 2:
            if len(theirs) < len(key.columns):
                raise _unclear_label(key, key_roles, options)
            return _with_listed_pairs(replace(scores, sources=sources), roles, ours, key, theirs, options)
        if key_roles.label is not None:
            require_one_label(key, theirs, key_roles.label)
        key, rows = _without_unwanted(key, matching_rows(wanted, held), options)
        joined = _in_key_order(scores, ours, key, theirs, rows, options)
    ids = (
        dict(zip(theirs[::-1], ("probe", "reference"), strict=False))
        if not key_roles.samples and not key_roles.subjects
        else {}
    )
    names = {column: f"key_{column}" for column in key.columns if key.header is None} | ids
    if key_roles.label:
        names[key_roles.label] = "label" if key.header is None else key_roles.label
    key = key.renamed(names)
    # The key is the protocol: where both files have a column, the key's counts.
    dropped = {*ours, *key.frame.columns, *filter(None, [roles.label])} - {*roles.score, ROW}
    key = replace(key, frame=key.frame.drop(roles.score, strict=False))
    frame = joined.drop(dropped, strict=False).hstack(key.frame.drop(ROW))
    label = names.get(key_roles.label) if key_roles.label else None
    reference, probe = (
        None if value in ours or str(value).isdecimal() else value for value in (options.reference, options.probe)
    )
    settled = options.replace(score=roles.score, label=label, reference=reference, probe=probe)
    return Table(frame, scores.name, frame.columns, sources, key=(key, frame[ROW]), shape=scores.shape), settled


def with_arrived_labels(scores: Table, key: Table, key_roles: Roles, options: Options) -> tuple[Table, int]:
    """The key's label for each row that has one yet, under the key's own name; and how many of its rows were used."""
    if key_roles.label is None:
        raise _unclear_label(key, key_roles, options)
    roles = _score_roles(scores, key, key_roles, options)
    ours, theirs = join_columns(scores, id_columns(scores, roles), key, id_columns(key, key_roles))
    require_one_label(key, theirs, key_roles.label)
    wanted, held = (pl.Series(trial_hashes(*side)) for side in ((scores, ours), (key, theirs)))
    labels = pl.DataFrame({"trial": held, "label": key.frame[key_roles.label]}).unique("trial")
    found = wanted.to_frame("trial").join(labels, "trial", "left", maintain_order="left")["label"]
    return scores.with_columns({key_roles.label: found}), found.count()


def _mismatch(table: Table, columns: list[str], absent: Integers, other: Table, fix: Text) -> InputError:
    return InputError(
        Text(
            "{file}, row {row}: the trial {trial:q} is not in {other}, or not as often ({n:n} like it). {fix}",
            file=table.name,
            row=table.row_number(absent[0]),
            trial=trial_name(table, columns, absent[0]),
            other=other.name,
            n=len(absent),
            fix=fix,
        )
    )


def _without_unwanted(key: Table, rows: Integers, options: Options) -> tuple[Table, Integers]:
    """A trial that --where leaves out needs no score."""
    own = tuple(condition for condition in options.where if parse_condition(condition)[0] in key.columns)
    if rows.min() >= 0 or not own:
        return key, rows
    kept = (rows >= 0) | rows_meeting(key, own)
    return (key.where(kept), rows[kept]) if kept.any() else (key, rows)


def _in_key_order(
    scores: Table, ours: list[str], key: Table, theirs: list[str], rows: Integers, options: Options
) -> pl.DataFrame:
    used = np.zeros(len(scores) + 1, bool)
    used[rows] = True
    if rows.min() < 0 and options.missing is None:
        fix = Text("Check that the files belong together. If it could not be scored, give --missing reject or drop.")
        raise _mismatch(key, theirs, np.flatnonzero(rows < 0), scores, fix)
    if not used[:-1].all():
        fix = Text("Remove the row, or add the trial to the key.")
        raise _mismatch(scores, ours, np.flatnonzero(~used[:-1]), key, fix)
    if np.array_equal(rows, np.arange(len(scores))):
        return scores.frame
    frame = scores.frame.drop(ours).select(pl.all().gather(pl.Series(rows).replace(-1, None)))
    return frame.with_columns(pl.col(ROW).fill_null(0))


def _with_listed_pairs(
    scores: Table, roles: Roles, ours: list[str], key: Table, theirs: list[str], options: Options
) -> tuple[Table, Options]:
    """A key with no labels lists the genuine pairs."""
    wanted, held = pl.Series(trial_hashes(key, theirs)), pl.Series(trial_hashes(scores, ours))
    listed, scored = held.is_in(wanted.implode()), wanted.is_in(held.implode())
    if len(ours) == 2:
        mirrored = pl.Series(trial_hashes(key, theirs[::-1]))
        named = options.key_columns is not None or key.header is not None or scores.header is not None
        # Only samples of one set can be mirrored; plain numbers may count two different lists.
        if not scores.is_numeric(ours[0]):
            listed, scored = listed | held.is_in(mirrored.implode()), scored | mirrored.is_in(held.implode())
        if not named:
            ours = ours[::-1]  # pyeer writes the probe first.
    if not scored.all():
        fix = Text("Check that the files belong together.")
        raise _mismatch(key, theirs, (~scored).arg_true().to_numpy(), scores, fix)
    if not roles.samples and not roles.subjects:
        scores = scores.renamed(dict(zip(ours[::-1], ("probe", "reference"), strict=False)))
    label = listed.replace_strict({True: "genuine", False: "impostor"})
    return scores.with_columns({"label": label}), options.replace(score=roles.score, label="label")
