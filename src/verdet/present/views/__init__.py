"""The wording of each kind of result."""

from dataclasses import replace
from importlib import import_module

from verdet.keywords.kinds import Language
from verdet.present.document import Answer, Block, Grid
from verdet.present.views.shared.parts import excluded_text
from verdet.results.result import Result


def blocks_of(result: Result, lang: Language | None = None) -> list[Block]:
    """Each study has a view module of the same name."""
    with result.wording(lang).applied():
        blocks = list(import_module(f"{__name__}.{result.run.study}").view(result))
        if (excluded := result.run.excluded) is None:
            return blocks
        said = excluded_text(excluded)
        after = next((at for at, block in enumerate(blocks, 1) if isinstance(block, Answer)), 0)
        blocks.insert(after, Answer(said, "unsure"))
        # An exported table is read without the lines around it.
        return [replace(block, footer=said) if isinstance(block, Grid) else block for block in blocks]
