"""From whatever the user gave to trials: files, frames, several systems, shards or embeddings."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from verdet import progress
from verdet.io.formats import is_path
from verdet.limits import needs_memory
from verdet.messages import InputError, Text
from verdet.options import Vectors, build
from verdet.options.values import as_tuple
from verdet.trials import Trials
from verdet.trials.remembered import Remembered
from verdet.trials.systems import join_systems, shared_rows, system_names
from verdet.trials.trials import read_otherwise

if TYPE_CHECKING:
    from verdet.streaming.source import StreamedSource

Data: TypeAlias = "Trials | StreamedSource"


def shard_paths(source: Any) -> list[str] | None:
    """The files of a folder or a pattern. A name that exists as a file is never a pattern."""
    if not is_path(source) or source == "":
        return None
    try:
        path = Path(source)
        if path.is_dir():
            found = [
                file for file in path.rglob("*") if not any(part[0] in "._" for part in file.relative_to(path).parts)
            ]
        elif not path.exists() and glob.has_magic(str(source)):
            found = [Path(name) for name in glob.glob(str(source), recursive=True)]  # noqa: PTH207
        else:
            return None
    except (OSError, ValueError):
        return None
    files = sorted(str(file) for file in found if file.is_file())
    if not files:
        raise InputError(Text("Cannot read {file}: it names no file.", file=source))
    return files


def read(source: Any = None, **options: Any) -> Data:
    """Read trials. The keywords are the reading options of the command.

    ``source`` is a file, ``"-"``, a table in memory, a folder or glob of shards, or a list of files that
    score the same trials. Leave it out with ``genuine_scores`` and ``impostor_scores``, or with ``embeddings``
    and ``samples``. Trials too many to hold come back as a handle that the same studies take.

    >>> read(genuine_scores=[0.9, 0.7], impostor_scores=[0.2])
    <Trials: 2 genuine, 1 impostor; score 'score', label 'label'>
    """
    return load(source, options)


def sources_of(source: Any, options: dict[str, Any]) -> Any:
    """A list if there are several sources. Embeddings are taken out of the options, to be sources like any other."""
    embeddings = as_tuple(options.pop("embeddings", None))
    if embeddings and (source is not None or options.get("samples") is None):
        raise InputError(Text("--embeddings needs --samples, and the two take the place of the score file."))
    if embeddings or (isinstance(source, list | tuple) and source):
        return list(embeddings or source)
    return source


def load(
    source: Any, options: dict[str, Any], remembered: Remembered | None = None, kind: type[Trials] = Trials
) -> Data:
    options = dict(options)
    source = sources_of(source, options)
    vectors = build(Vectors, options)
    if isinstance(source, list):
        if len(source) > 1:
            return as_joined(load_systems(source, options, names_of(source), remembered))
        source = source[0]
    if isinstance(source, Trials) or (hasattr(source, "reader") and hasattr(source, "pilot")):
        return _read_before(source, options, vectors, remembered)
    progress.report(Text("Reading"))
    if vectors.samples is not None:
        from verdet.embeddings.all_pairs import read_embeddings

        return read_embeddings(source, vectors, options, remembered)
    if stray := [name for name in vectors.given() if name not in ("scheduler", "block_size")]:
        raise InputError(Text("--{option} needs --embeddings and --samples.", option=stray[0]))
    if (paths := shard_paths(source)) is not None:
        from verdet.streaming.shards import read_shards

        return read_shards(str(source), paths, vectors, options, remembered)
    return kind(source, remembered, **options)


def _read_before(data: Data, options: dict[str, Any], vectors: Vectors, remembered: Remembered | None) -> Data:
    """What ``read`` gave, read again if more options or a policy would change it."""
    fits = remembered is None or remembered.is_met_by(data.reading(), data.described(), data.given)
    if fits and not options and (isinstance(data, Trials) or not vectors.given()):
        return data
    if not isinstance(data, Trials):
        raise read_otherwise([*options, *vectors.given()])
    return data.reread(remembered, **options)


def in_memory(data: Data, what: str) -> Trials:
    if not isinstance(data, Trials):
        raise needs_memory(what)
    return data


def names_of(sources: Sequence[Any]) -> list[str]:
    named = [s.name if isinstance(s, Trials) else str(s) if is_path(s) else "" for s in sources]
    return system_names([name if name not in ("", "table") else chr(65 + n % 26) for n, name in enumerate(named)])


def load_systems(
    sources: Sequence[Any], options: dict[str, Any], names: Sequence[str], remembered: Remembered | None
) -> Trials | list[Data]:
    """One table with a score for each source if they hold the same trials, else each source by itself."""
    options = dict(options)
    by_row = options.get("key") is None and bool(options.pop("key_by_row", False))
    if remembered is not None and len(remembered.scores) > 1:
        remembered = replace(remembered, scores=[])  # Fused scores are named after their files, not their columns.
    systems = [load(source, options, remembered) for source in sources]
    trials = [system for system in systems if isinstance(system, Trials)]
    if any(len(system.scores) > 1 for system in trials):
        raise InputError(Text("Give several files or several --score columns, not both."))
    if len(trials) < len(systems):
        return systems
    frames = [trials[0].deciding[name] for name in ("attempt", "frame") if name in trials[0].deciding]
    matches = [shared_rows(trials[0], other, by_row, frames) for other in trials[1:]]
    if any(rows is None or not np.any(rows >= 0) for rows in matches):
        return systems
    return join_systems(
        trials, names, [rows for rows in matches if rows is not None], trials[0].options.missing == "drop"
    )


def as_joined(systems: Any) -> Trials:
    if not isinstance(systems, Trials):
        raise InputError(
            Text(
                "These files share no trial ids to join on. If their rows are the same trials in the same order, give "
                "--key-by-row."
            )
        )
    return systems
