"""Writing output files: whole or not at all, and never over an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from verdet.messages import InputError, Text

FilePath: TypeAlias = str | os.PathLike[str]


def _cannot_write(path: FilePath, error: OSError) -> InputError:
    return InputError(Text("Cannot write {file}: {cause}.", file=path, cause=error.strerror or error))


def _is_same(target: Path, source: FilePath) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samestat(target.stat(), os.fstat(0) if source == "-" else Path(source).stat())
    return False


def check_writable(path: FilePath, inputs: Iterable[FilePath] = (), *, folder: bool = False) -> None:
    """Refuse, before any long work, an output that cannot be written or that is an input."""
    target = Path(path)
    try:
        if target.exists():
            if any(_is_same(target, source) for source in inputs):
                raise InputError(Text("{file} is an input. Choose another name for the output.", file=path))
            if not (target.is_dir() if folder else target.is_file()):
                wanted = Text("a folder") if folder else Text("a plain file")
                raise InputError(Text("{file} exists and is not {wanted}.", file=path, wanted=wanted))
            if not folder:
                target.open("ab").close()  # It may be read-only, or on Windows open in Excel.
        target = target.resolve()
        home = next(p for p in (target, *target.parents) if p.exists()) if folder else target.parent
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise _cannot_write(path, error) from None


def make_folder(path: FilePath) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from None
    return Path(path)


@contextmanager
def atomic_path(path: FilePath, inputs: Iterable[FilePath] = ()) -> Iterator[Path]:
    """A draft to write to, which takes the place of ``path`` only once it is complete."""
    check_writable(path, inputs)
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".verdet-") as scratch:
            draft = Path(scratch, target.name)
            yield draft
            with draft.open("ab") as written:
                os.fsync(written.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from None


def refuse_existing(paths: Iterable[FilePath], overwrite: bool) -> None:
    for path in paths:
        if not overwrite and (Path(path).exists() or Path(path).is_symlink()):
            raise InputError(Text("{file} exists. Choose another place, or give --overwrite.", file=path))
