"""How a report shows ids: as numbers that name nobody, as they are, or with the samples themselves."""

from __future__ import annotations

import base64
import io
import warnings
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from markupsafe import Markup

from verdet.messages import Text, Wording
from verdet.present.document import Cell, Id, SampleId

_IMAGES = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".png": "PNG",
    ".bmp": "BMP",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".pgm": "PPM",
}
_SOUNDS = (".wav", ".flac", ".mp3", ".ogg", ".m4a", ".opus")
_SIDE, _MOST_BYTES, _MOST_PIXELS, _ROOM = 112, 30 << 20, 50_000_000, 7 << 20


def sample_file(folder: Path, sample: str) -> Path | None:
    """The file that an id names, with its suffix or without. Ids come from a file, so none may lead out."""
    relative = PureWindowsPath(sample)  # It takes both kinds of slash.
    if relative.anchor or ".." in relative.parts:
        return None
    for suffix in ("", *_IMAGES, *_SOUNDS):
        with suppress(OSError, ValueError, RuntimeError):
            path = (folder / (relative.as_posix() + suffix)).resolve()
            if path.is_relative_to(folder) and path.is_file():
                return path
    return None


def thumbnail(path: Path) -> str | None:
    """As a data address. ``None`` if it is huge or damaged."""
    from PIL import Image, ImageOps

    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # Each decoder fails in a way of its own.
        if path.stat().st_size > _MOST_BYTES:
            return None
        with Image.open(path, formats=list(set(_IMAGES.values()))) as image:
            if image.width * image.height > _MOST_PIXELS:
                return None
            image.thumbnail((_SIDE, _SIDE))
            upright = ImageOps.exif_transpose(image).convert("RGB")
        upright.info.clear()
        upright.save(stored := io.BytesIO(), "JPEG", quality=80)
        return "data:image/jpeg;base64," + base64.b64encode(stored.getvalue()).decode()
    return None


class Ids:
    def __init__(self, folder: str | None, shown: bool, wording: Wording) -> None:
        self.folder, self.wording = None if folder is None else Path(folder).resolve(), wording
        self.shown, self.room = shown or folder is not None, _ROOM
        self.hidden: dict[tuple[type, str], int] = {}

    def cell(self, cell: Cell) -> Cell:
        if isinstance(cell, tuple):
            return self._text(cell[0]), self._text(cell[1])
        return self._text(cell)

    def _text(self, text: str) -> str:
        if not isinstance(text, Id) or not text:
            return text
        if not self.shown:
            number = self.hidden.setdefault((type(text), text), len(self.hidden) + 1)
            return Text("sample {n}", n=number) if isinstance(text, SampleId) else Text("subject {n}", n=number)
        name = self.wording(text[-200:])
        if self.folder is None or not isinstance(text, SampleId):
            return name
        path = sample_file(self.folder, text)
        if path is not None and path.suffix.lower() in _SOUNDS:
            return Markup('<a href="{}">▶ {}</a>').format(path.as_uri(), name)
        if path is None or self.room < 0 or (address := thumbnail(path)) is None:
            return Markup('<span class="sample">{}</span>{}').format(self.wording(Text("not shown")), name)
        self.room -= len(address)
        return Markup('<img class="sample" alt="" src="{}">{}').format(address, name)
