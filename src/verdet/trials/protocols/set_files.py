"""Writing the sets of a split into a folder, so that it never holds sets of two splits."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import polars as pl

from verdet.io.files import TABLE, Draft, check_writable, claimed, is_among, make_folder, refuse_existing
from verdet.io.writing import write_table
from verdet.messages import InputError, Text

USUAL_SETS = ("train", "dev", "test")


def _scanned(path: Path) -> pl.LazyFrame:
    if path.suffix == ".parquet":
        return pl.scan_parquet(path, glob=False)
    return pl.scan_csv(path, glob=False, infer_schema=False)


def _columns(path: Path) -> list[str] | None:
    with suppress(OSError, pl.exceptions.PolarsError):
        return _scanned(path).collect_schema().names()
    return None


def _is_part_of(path: Path, whole: pl.DataFrame) -> bool:
    """Whether every row of the file is in the table that is being split, so that removing it loses nothing."""
    with suppress(OSError, pl.exceptions.PolarsError):
        # Text cannot be cast to a Boolean, so those are compared as text.
        whole = whole.cast({pl.Boolean: pl.String})
        rows = _scanned(path).cast(whole.schema)
        return rows.join(whole.lazy(), whole.columns, "anti", nulls_equal=True).head(1).collect().is_empty()
    return False


def _stale_sets(targets: list[Path], whole: pl.DataFrame, inputs: Sequence[str], overwrite: bool) -> list[Path]:
    """The sets of an earlier split that the new ones would not replace. They share subjects with the new ones."""
    refuse_existing(targets, overwrite)
    folder = targets[0].parent
    tables = [path for path in sorted(folder.iterdir()) if path.suffix in TABLE and not path.name.startswith(".")]
    headers = [whole.columns, *(_columns(target) for target in targets if target.exists())]
    alike = [p for p in tables if p not in targets and not is_among(p, inputs) and (_columns(p) or []) in headers]
    parts = [path for path in alike if _is_part_of(path, whole)]
    stale = [path for path in parts if path.stem in (*USUAL_SETS, *(target.stem for target in targets))]
    refuse_existing(stale, overwrite)
    # A split leaves two sets at least, so one part under another name is the user's own.
    doubtful = [path.name for path in (alike if overwrite else parts if len(parts) > 1 else []) if path not in stale]
    if doubtful:
        raise InputError(
            Text(
                "{folder} also holds {names:list}, which may be sets of an earlier split. Remove them, or choose "
                "another folder.",
                folder=folder,
                names=doubtful,
            )
        )
    return stale


def write_sets(
    frames: dict[str, pl.DataFrame],
    whole: pl.DataFrame,
    folder: Path,
    suffix: str,
    inputs: Sequence[str],
    overwrite: bool,
) -> dict[str, Path]:
    """Write every set of the ``whole`` or none, and return their files."""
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
            stale = _stale_sets(list(paths.values()), whole, inputs, overwrite)
            # The old sets all go first, so that a run that is cut short here leaves no mix of old and new.
            for path in (*stale, *(draft.target for draft in drafts)):
                path.unlink(missing_ok=True)
            for draft in drafts:
                draft.publish()
    return paths
