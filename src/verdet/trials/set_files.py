"""Writing the sets of a split into a folder, so that it never holds sets of two splits."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import polars as pl

from verdet.files import TABLE, Draft, check_writable, claimed, is_among, make_folder, refuse_existing
from verdet.messages import InputError, Text
from verdet.trials.writing import write_table

USUAL_SETS = ("train", "dev", "test")


def _has_columns(path: Path, columns: list[str]) -> bool:
    with suppress(OSError, pl.exceptions.PolarsError):
        if path.suffix == ".parquet":
            return list(pl.read_parquet_schema(path)) == columns
        return pl.scan_csv(path, glob=False, infer_schema=False).collect_schema().names() == columns
    return False


def _other_tables(folder: Path, targets: Sequence[Path], inputs: Sequence[str]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        is_table = path.suffix in TABLE and not path.name.startswith(".") and path.is_file()
        if is_table and path not in targets and not is_among(path, inputs):
            yield path


def _stale_sets(targets: list[Path], columns: list[str], inputs: Sequence[str], overwrite: bool) -> list[Path]:
    """The sets of an earlier split that the new ones would not replace. They share subjects with the new ones."""
    others = list(_other_tables(targets[0].parent, targets, inputs))
    stale = [path for path in others if path.stem in (*USUAL_SETS, *(target.stem for target in targets))]
    if len(stale) < 2 and not any(target.exists() for target in targets):
        stale = []  # A split leaves two sets at least, so this file is the user's own.
    refuse_existing([*targets, *stale], overwrite)
    doubtful = [path.name for path in others if overwrite and path not in stale and _has_columns(path, columns)]
    if doubtful:
        raise InputError(
            Text(
                "{folder} also holds {names:list}, which may be sets of an earlier split. Remove them, or choose "
                "another folder.",
                folder=targets[0].parent,
                names=doubtful,
            )
        )
    return stale


def write_sets(
    frames: dict[str, pl.DataFrame], folder: Path, suffix: str, inputs: Sequence[str], overwrite: bool
) -> dict[str, Path]:
    """Write every set or none, and return their files."""
    paths = {name: folder / (name + suffix) for name in frames}
    refuse_existing(paths.values(), overwrite)
    make_folder(folder)
    with ExitStack() as cleanup:
        drafts = []
        for name, path in paths.items():
            check_writable(path, TABLE, inputs)
            drafts.append(cleanup.enter_context(Draft(path)))
            with drafts[-1].filling() as unfinished:
                write_table(frames[name], unfinished)
        with claimed(folder):
            stale = _stale_sets(list(paths.values()), next(iter(frames.values())).columns, inputs, overwrite)
            # The old sets all go first, so that a run that is cut short here leaves no mix of old and new.
            for path in (*stale, *(draft.target for draft in drafts)):
                path.unlink(missing_ok=True)
            for draft in drafts:
                draft.publish()
    return paths
