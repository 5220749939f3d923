"""Writing output files: whole or not at all, and never over an input."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from verdet.keywords.kinds import FilePath
from verdet.messages import InputError, Text

# The suffixes that fit each kind of output.
REPORT = (".html", ".htm")
POLICY = (".json",)
TABLE = (".csv", ".parquet")
EXPORT = (".md", ".tex", ".csv", ".xlsx")
TRIAL_LIST = (*TABLE, ".txt")
_NO_FOLDER = {*REPORT, *POLICY, *TRIAL_LIST, *EXPORT, ".tsv", ".png", ".svg", ".pdf", ".jpg", ".zip"}


@contextmanager
def _writing(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(Text("Cannot write {file}: {cause}.", file=path, cause=error.strerror or error)) from None


def is_among(target: Path, inputs: Iterable[FilePath]) -> bool:
    """Whether the target is one of these files, under whatever name."""
    for source in inputs:
        with suppress(OSError, ValueError):
            if os.path.samestat(target.stat(), os.fstat(0) if source == "-" else Path(source).stat()):
                return True
    return False


def _refuse_other_kind(path: FilePath, inputs: Iterable[FilePath], *, folder: bool) -> None:
    if is_among(Path(path), inputs):
        raise InputError(Text("{file} is an input. Choose another name for the output.", file=path))
    if Path(path).exists() and not (Path(path).is_dir() if folder else Path(path).is_file()):
        wanted = Text("a folder") if folder else Text("a plain file")
        raise InputError(Text("{file} exists and is not {wanted}.", file=path, wanted=wanted))


def check_writable(path: FilePath, suffixes: Sequence[str], inputs: Iterable[FilePath] = ()) -> None:
    """Refuse, before any long work, a file that cannot be written, is an input, or is named as another format."""
    target = Path(path)
    with _writing(path):
        _refuse_other_kind(path, inputs, folder=False)
        # Only an export's suffix says which format it is.
        if target.suffix.lower() not in (suffixes if suffixes == EXPORT else ("", *suffixes)):
            raise InputError(
                Text(
                    "{file} would not hold what its name says. End the name in one of {suffixes:list}.",
                    file=path,
                    suffixes=suffixes,
                )
            )
        if target.exists():
            target.open("ab").close()  # It may be read-only, or on Windows open in Excel.
        tempfile.TemporaryFile(dir=target.resolve().parent).close()


def check_folder(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """The same for a folder, which need not exist yet."""
    with _writing(path):
        _refuse_other_kind(path, inputs, folder=True)
        target = Path(path).resolve()
        if target.suffix.lower() in _NO_FOLDER and not target.exists():
            raise InputError(Text("{file} is named like a file, but this output is a folder of files.", file=path))
        tempfile.TemporaryFile(dir=next(p for p in (target, *target.parents) if p.exists())).close()


def make_folder(path: FilePath) -> Path:
    with _writing(path):
        Path(path).mkdir(parents=True, exist_ok=True)
    return Path(path)


def refuse_existing(paths: Iterable[FilePath], overwrite: bool) -> None:
    for path in paths:
        if not overwrite and (Path(path).exists() or Path(path).is_symlink()):
            raise InputError(Text("{file} exists. Choose another place, or give --overwrite.", file=path))


class Draft:
    """A file beside its target, where it gets that folder's rights. It is removed unless it is published."""

    def __init__(self, target: FilePath) -> None:
        self.name, self.target = target, Path(target).resolve()
        self.path = self.target.with_name(f".verdet-{secrets.token_hex(6)}{Path(target).suffix.lower()}")

    @contextmanager
    def filling(self) -> Iterator[Path]:
        with _writing(self.name):
            self.path.touch(exist_ok=False)
            if self.target.exists():
                self.path.chmod(self.target.stat().st_mode)
            yield self.path
            with self.path.open("ab") as written:
                os.fsync(written.fileno())

    def publish(self) -> None:
        with _writing(self.name):
            self.path.replace(self.target)

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self.path.unlink()


@contextmanager
def claimed(place: Path) -> Iterator[None]:
    """Keep other runs from publishing this file, or into this folder, between a look at it and the change."""
    lock = place / ".verdet.lock" if place.is_dir() else place.with_name(f".{place.name}.lock")
    with _writing(place):
        try:
            lock.touch(exist_ok=False)
        except FileExistsError:
            raise InputError(
                Text("Another run is writing {file}. If none is, remove {lock}.", file=place, lock=lock)
            ) from None
        try:
            yield
        finally:
            lock.unlink()


@contextmanager
def atomic_path(
    path: FilePath, suffixes: Sequence[str], inputs: Iterable[FilePath] = (), *, overwrite: bool = True
) -> Iterator[Path]:
    """A draft to write to, which takes the place of ``path`` only once it is complete."""
    check_writable(path, suffixes, inputs)
    with Draft(path) as draft:
        with draft.filling() as unfinished:
            yield unfinished
        with nullcontext() if overwrite else claimed(draft.target):
            refuse_existing([path], overwrite)
            draft.publish()
