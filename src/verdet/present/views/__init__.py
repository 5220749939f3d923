"""The wording of each kind of result."""

from importlib import import_module

from verdet.keywords.kinds import Language
from verdet.present.document import Block
from verdet.results.result import Result


def blocks_of(result: Result, lang: Language | None = None) -> list[Block]:
    """Each study has a view module of the same name."""
    with result.wording(lang).applied():
        return list(import_module(f"{__name__}.{result.run.study}").view(result))
