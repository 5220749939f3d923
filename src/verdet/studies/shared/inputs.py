"""From whatever the user gave to trials: files, frames, curves, several systems, shards or embeddings."""

from __future__ import annotations

import glob
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from verdet import progress
from verdet.curve import Curve
from verdet.io.formats import is_path
from verdet.keywords.shared import Vectors
from verdet.limits import NeedsMemory
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import flag, refuse
from verdet.results.result import Result
from verdet.streaming.source import StreamedSource
from verdet.trials import Trials
from verdet.trials.from_curve import trials_of_curve
from verdet.trials.remembered import Remembered
from verdet.trials.systems import join_systems, shared_rows, system_names
from verdet.trials.trials import read_otherwise

Data: TypeAlias = Trials | StreamedSource
_OF_SHARDS = ("block_size", "scheduler")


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


def names_of(sources: Sequence[Any]) -> list[str]:
    named = [s.name if isinstance(s, Trials) else str(s) if is_path(s) else "" for s in sources]
    return system_names([name if name not in ("", "table") else chr(65 + n % 26) for n, name in enumerate(named)])


def as_joined(systems: Any) -> Trials:
    if not isinstance(systems, Trials):
        raise InputError(
            Text(
                "These files share no trial ids to join on. If their rows are the same trials in the same order, give "
                "--key-by-row."
            )
        )
    return systems


def are_same_pairs(systems: Sequence[Data]) -> bool:
    """Streamed embeddings of the same samples make the same pairs, in the same order."""
    streamed = [system for system in systems if isinstance(system, StreamedSource)]
    return len(streamed) == len(systems) and all(map(streamed[0].has_the_pairs_of, streamed[1:]))


def are_embeddings(options: Options) -> bool:
    return bool(options.embeddings) or options.samples is not None


def sources_of(source: Any, options: Options) -> list[Any]:
    """What was given, as a list with an entry for each system. Embeddings are sources like any other."""
    if options.embeddings and source is not None:
        raise InputError(Text("--embeddings takes the place of the score file. Give one of them."))
    are_several = isinstance(source, list | tuple) and source and not isinstance(source[0], numbers.Number)
    return list(options.embeddings or (source if are_several else [source]))


@dataclass(frozen=True)
class Loader:
    options: Options
    remembered: Remembered | None = None
    need: NeedsMemory | None = None
    """If set, trials that would be streamed are read into memory."""
    frame_columns: Sequence[str] = ()
    """The columns of the attempt and the frame, which tell the rows of a video apart when files are joined."""
    kind: type[Trials] = Trials
    of_embeddings: bool = False
    """Whether the sources are embeddings, though no option says so."""
    context: Mapping[str, Any] = field(default_factory=dict)
    """What the study's other options tell of the columns: which are in use, and which way the scores point."""
    kept: Callable[[Data], Data] | None = None
    """What is left of each data set after ``--exclude``."""

    def load(self, source: Any) -> Data:
        """Several sources are joined, as the scores of one system."""
        sources = sources_of(source, self.options)
        return self.one(sources[0]) if len(sources) == 1 else as_joined(self.systems(sources, names_of(sources)))

    def one(self, source: Any) -> Data:
        data = self._read(source, self.options.without("embeddings"))
        data = data if self.need is None else data.in_memory(self.need)
        return data if self.kept is None else self.kept(data)

    def _read(self, source: Any, options: Options) -> Data:
        if isinstance(source, Result):
            raise InputError(Text("A result keeps no ids or columns, which this study needs. Give it the trials."))
        if isinstance(source, Curve):
            source = trials_of_curve(source)
        if isinstance(source, Trials | StreamedSource):
            return self._read_again(source, options)
        progress.report(Text("Reading"))
        if self.of_embeddings or are_embeddings(self.options):
            from verdet.embeddings.all_pairs import read_embeddings

            return read_embeddings(
                source, options.replace(names_samples=self.context.get("names_samples")), self.remembered
            )
        if stray := [keyword for keyword in options.given(Vectors) if keyword not in _OF_SHARDS]:
            raise InputError(Text("{option} needs --embeddings.", option=flag(stray[0])))
        paths, options = shard_paths(source), options.replace(**self.context)
        if (
            paths is None
            and options.given(Vectors)
            and is_path(source)
            and Path(source).is_file()
            and not options.matrix
        ):
            paths = [str(source)]  # Asked to stream one file, verdet takes it for the only shard.
        if paths is None:
            refuse(options.given(Vectors), Text("only shards and embeddings are counted in blocks."))
            return self.kind.read(source, options, self.remembered)
        from verdet.streaming.shards import Shards
        from verdet.streaming.spilled import read_shards

        shards = Shards(str(source), paths, options, self.remembered)
        return shards.in_memory(self.need) if self.need and not options.block_size else read_shards(shards)

    def _read_again(self, data: Data, options: Options) -> Data:
        """What ``read`` gave, read again if more options or a policy would change it."""
        if late := [key for key, value in options.given(Vectors).items() if (key, value) != ("metric", data.metric)]:
            raise read_otherwise(late)
        more, remembered = options.without("metric"), self.remembered
        if not more.given() and (
            remembered is None or remembered.is_met_by(data.reading(), data.described(), data.given)
        ):
            return data
        if not isinstance(data, Trials):
            raise read_otherwise([*more.given()])
        return data.reread(remembered, more)

    def of_system(self, place: int, count: int) -> Loader:
        """Each model may have its own centre and cohort."""
        own = {
            name: files[place : place + 1]
            for name in ("center", "cohort")
            if len(files := getattr(self.options, name)) == count
        }
        return replace(self, options=self.options.replace(**own))

    def systems(self, sources: Sequence[Any], names: Sequence[str]) -> Trials | list[Data]:
        """One table with a score for each source if they hold the same trials, else each source by itself."""
        if len(sources) == 1:
            data = self.one(sources[0])
            return data if isinstance(data, Trials) else [data]
        by_row = self.options.key is None and self.options.key_by_row
        each = replace(self, options=self.options.without("key_by_row") if by_row else self.options)
        if self.remembered is not None and len(self.remembered.scores) > 1:
            # Fused scores are named after their files, not their columns.
            each = replace(each, remembered=replace(self.remembered, scores=[]))
        systems = [each.of_system(place, len(sources)).one(source) for place, source in enumerate(sources)]
        trials = [system for system in systems if isinstance(system, Trials)]
        if any(len(system.scores) > 1 for system in trials):
            raise InputError(Text("Give several files or several --score columns, not both."))
        if len(trials) < len(systems):
            return systems
        frames = self.frame_columns or frame_columns(trials[0].given)
        matches = [shared_rows(trials[0], other, by_row, frames) for other in trials[1:]]
        found = [rows for rows in matches if rows is not None and np.any(rows >= 0)]
        if len(found) < len(matches):
            return systems
        return join_systems(trials, names, found, trials[0].options.missing == "drop")


def frame_columns(options: Options) -> list[str]:
    return [column for column in (options.attempt, options.frame) if column is not None]
