"""The files that toolkits and challenges write with no header."""

from __future__ import annotations

from verdet.io.table import Table
from verdet.options import Options
from verdet.trials.filters import parse_condition, rows_meeting
from verdet.trials.roles.cells import some_words
from verdet.trials.roles.label import find_label
from verdet.trials.roles.named import Roles
from verdet.trials.vocabulary import LIVENESS

OFFICIAL_SUBSET = "subset=eval"
_BOB = {
    4: "reference_subject probe_subject probe score",
    5: "reference_subject reference probe_subject probe score",
}
_ASVSPOOF = {
    5: "subject probe environment attack label",
    8: "subject probe codec transmission attack label trim subset",
    10: "subject probe sex codec codec_quality codec_seed attack_tag attack label extra",
    12: "subject probe room microphone asv_distance attacker_room attacker_microphone replay_device attacker_distance "
    "label trim subset",
    13: "subject probe compression source attack label trim subset vocoder task team sex_pair language",
}
_WESPEAKER_WIDTHS = (4, 8)


def _named(table: Table, names: str) -> Table:
    return table.renamed(dict(zip(table.columns, names.split(), strict=True)))


def _holds(table: Table, column: str, words: frozenset[str] | set[str]) -> bool:
    seen = set(some_words(table, column))
    return bool(seen) and seen <= words


def _is_bob(table: Table, names: list[str], options: Options) -> bool:
    columns = table.columns
    claimed, real = (table.frame[columns[names.index(role)]] for role in ("reference_subject", "probe_subject"))
    if options.score or options.label is not None:
        return False
    if not table.is_numeric(columns[-1]) or claimed.dtype != real.dtype or not (claimed == real).any():
        return False
    are_ids = (claimed.name, real.name) if max(claimed.n_unique(), real.n_unique()) > 2 else ()
    return find_label(table, Roles(score=(columns[-1],), ignored=are_ids), options) is None


def with_known_layout(table: Table, options: Options) -> Table:
    """Name the columns of bob's 4- and 5-column files, and of the ASVspoof keys."""
    width = len(table.columns)
    if table.header is not None or options.label_pattern is not None:
        return table
    if width in _ASVSPOOF:
        label = table.columns[_ASVSPOOF[width].split().index("label")]
        is_the_label = options.label is None or (str(options.label).isdecimal() and table.match(options.label) == label)
        if is_the_label and _holds(table, label, LIVENESS.words) and not any(map(table.is_numeric, table.columns[:2])):
            return _named(table, _ASVSPOOF[width])
    return _named(table, _BOB[width]) if width in _BOB and _is_bob(table, _BOB[width].split(), options) else table


def with_speaker_trials(table: Table, options: Options) -> Options:
    """Kaldi and WeSpeaker write two ids, and then a score and target or nontarget. AS-norm adds four numbers."""
    columns = table.columns
    if table.header is not None or len(columns) not in _WESPEAKER_WIDTHS or any(map(table.is_numeric, columns[:2])):
        return options
    for score, label in (columns[2:4], columns[3:1:-1]):
        if table.is_numeric(score) and _holds(table, label, {"target", "nontarget"}):
            named = options.given().keys() & {"reference", "probe", "subject", "reference_subject", "probe_subject"}
            ids = {} if named else {"reference": columns[0], "probe": columns[1]}
            return options.replace(score=options.score or (score,), label=options.label or label, **ids)
    return options


def with_official_subset(key: Table, options: Options) -> Options:
    """The figures of ASVspoof 2021 are for one subset of its keys."""
    is_2021 = any(key.columns == names.split() and "subset" in key.columns for names in _ASVSPOOF.values())
    if not is_2021 or any(key.match(parse_condition(condition)[0]) == "subset" for condition in options.where):
        return options
    return (
        options.replace(where=(*options.where, OFFICIAL_SUBSET))
        if rows_meeting(key, (OFFICIAL_SUBSET,)).any()
        else options
    )
