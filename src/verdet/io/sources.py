"""Getting a file's bytes, and the record of where they came from."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cached_property
from pathlib import Path
from typing import Any

from verdet import limits
from verdet.io.guesses import Guess
from verdet.keywords.kinds import FilePath
from verdet.messages import InputError, Text
from verdet.parallel import Outcome

ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_WORTH_PREFETCH = 8 << 20
_WORTH_A_THREAD = 1 << 18


def _in_background(work: Callable[[], Outcome]) -> Future[Outcome]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(copy_context().run, work)
    pool.shutdown(wait=False)
    return future


class Source:
    """One input and its SHA-256. A large file's is worked out in the background, any other when asked for."""

    guess: Guess | None = None

    def __init__(self, name: str, digest: Callable[[], str], *, in_background: bool = False) -> None:
        self.name, self._digest = name, _in_background(digest).result if in_background else digest

    @staticmethod
    def of_file(path: FilePath, *, in_background: bool = True) -> "Source":
        def digest() -> str:
            with Path(path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        return Source(str(path), digest, in_background=in_background)

    @cached_property
    def sha256(self) -> str:
        return self._digest()

    def __getstate__(self) -> dict[str, object]:
        return {"name": self.name, "sha256": self.sha256, "guess": self.guess}


def cannot_read(name: FilePath, cause: object) -> InputError:
    cause = getattr(cause, "strerror", None) or str(cause).strip().partition("\n")[0][:200]
    return InputError(Text("Cannot read {file}: {cause}.", file=name, cause=str(cause).rstrip(".")))


_prefetched: dict[str, Future[tuple[bytes, Source]]] = {}


def prefetch(path: str) -> None:
    """Start reading a large file, so that the command can import its libraries meanwhile."""
    with suppress(OSError, ValueError):
        if Path(path).is_file() and Path(path).stat().st_size > _WORTH_PREFETCH:
            _prefetched[path] = _in_background(lambda: _load(path))


def drop_prefetched() -> None:
    _prefetched.clear()


def load_bytes(path: FilePath) -> tuple[bytes, Source]:
    """The unpacked content of a file, or of standard input for ``-``."""
    started = _prefetched.pop(str(path), None)
    return _load(path) if started is None else started.result()


_piped: ContextVar[dict[str, bytes] | None] = ContextVar("piped", default=None)


@contextmanager
def keeping_pipes() -> Iterator[None]:
    """A study may start again, and a pipe can be read only once."""
    token = _piped.set(_piped.get() or {})
    try:
        yield
    finally:
        _piped.reset(token)


def _stored(path: FilePath) -> bytes:
    if path != "-" and Path(path).is_file():
        return Path(path).read_bytes()
    piped = _piped.get()
    piped = {} if piped is None else piped
    if str(path) not in piped:
        piped[str(path)] = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    return piped[str(path)]


def _load(path: FilePath) -> tuple[bytes, Source]:
    name = "<stdin>" if path == "-" else str(path)
    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError(Text("Nothing is piped to standard input. Give a file name in place of '-'."))
    try:
        stored = _stored(path)
    except (OSError, ValueError) as error:
        raise cannot_read(name, error) from None
    source = Source(name, lambda: hashlib.sha256(stored).hexdigest(), in_background=len(stored) > _WORTH_A_THREAD)
    return _unpacked(stored, name), source


def _open_packed(stored: bytes, name: str) -> Any:
    """A stream of the content; ``None`` for a file that is not compressed, or is zipped by its format."""
    for start, library in ((rb"\x1f\x8b", gzip), (rb"\xfd7zXZ", lzma), (rb"BZh\d1AY", bz2)):
        if re.match(start, stored):
            return library.open(io.BytesIO(stored))
    if not stored.startswith(b"PK\x03\x04"):
        return None
    archive = zipfile.ZipFile(io.BytesIO(stored))
    members = [member for member in archive.namelist() if not re.search(r"/$|(^|/)\.", member)]
    if any(re.fullmatch(r"\[Content_Types]\.xml|mimetype|.*\.npy|.*/data\.pkl", member) for member in members):
        return None
    if len(members) != 1:
        raise InputError(
            Text("{file} holds the files {names:list}. Unpack it, and name one.", file=name, names=members)
        )
    return archive.open(members[0])


def _unpacked(stored: bytes, name: str) -> bytes:
    content = io.BytesIO()
    try:
        if (stream := _open_packed(stored, name)) is None:
            return stored
        while piece := stream.read(1 << 22):
            content.write(piece)
            limits.check_expansion(name, len(stored), content.tell())
    except InputError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(Text("{file} is cut off or damaged ({cause}).", file=name, cause=error)) from None
    return content.getvalue()


def as_utf8(data: bytes, name: str, encoding: str | None) -> tuple[bytes, Guess | None]:
    """The text, in UTF-8 and with no byte-order mark; and its encoding, where that is only a guess."""
    if encoding is None and data.isascii():
        return data, None
    import charset_normalizer

    try:
        if encoding is not None:
            return data.decode(encoding).replace("\ufeff", "").encode(), None
        # Left to rank them, the library takes some valid UTF-8 for GBK or Windows-1252.
        readings = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1)
        if (best := min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)) is not None:
            guess = None if best.encoding.startswith("utf") else Guess(best.encoding)
            return str(best).replace("\ufeff", "").encode(), guess
    except (LookupError, UnicodeError) as error:
        raise cannot_read(name, error) from None
    raise not_text(name)


def not_text(name: str) -> InputError:
    return InputError(
        Text(
            "{file} is not a table that verdet reads (text, Parquet, JSON Lines, xlsx, npy, npz or mat). If it is "
            "text, name its encoding with --encoding.",
            file=name,
        )
    )
