"""A result's tables in the formats that papers and spreadsheets take."""

from __future__ import annotations

from verdet.io.files import EXPORT, atomic_path
from verdet.keywords.kinds import FilePath, Language
from verdet.present.document import Answer, Grid, Line
from verdet.present.exports import markup, sheets
from verdet.present.views import blocks_of
from verdet.results.result import Result

_WRITERS = {
    ".md": markup.write_markdown,
    ".tex": markup.write_latex,
    ".csv": sheets.write_csv,
    ".xlsx": sheets.write_xlsx,
}


def export(result: Result, path: FilePath, lang: Language | None) -> None:
    blocks = blocks_of(result, lang)
    grids = [block for block in blocks if isinstance(block, Grid) and block.rows]
    # A result with no table still has something to say.
    grids = grids or [Grid(None, [""], [[block.text] for block in blocks if isinstance(block, Answer | Line)])]
    grids += [Grid(None, [""], [[footer]]) for footer in [grids[0].footer] if footer]
    with atomic_path(path, EXPORT, result.input_names) as draft, result.wording(lang).applied():
        _WRITERS[draft.suffix](grids, draft)
