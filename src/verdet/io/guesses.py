"""The encoding of a file that is not UTF-8 is a guess, until a word that we know confirms it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from verdet.messages import InputError, Suggestion, Text

_USUAL_ENCODINGS = ("gb18030", "big5", "cp932", "cp949", "cp1252")
_SHOWN = 4


class Guess:
    def __init__(self, encoding: str) -> None:
        self.encoding, self.is_confirmed = encoding, False

    def confirm_by(self, known: Iterable[str]) -> None:
        """``known`` are words of the file that were expected. ASCII reads the same in every encoding."""
        self.is_confirmed = self.is_confirmed or not all(map(str.isascii, known))

    def _readings(self, names: list[str], encodings: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
        for encoding in encodings:
            with suppress(UnicodeError):
                yield encoding, [name.encode(self.encoding).decode(encoding) for name in names][:_SHOWN]

    def refuse_names(self, file: str, column: str, names: Iterable[str]) -> None:
        """A garbled name would be shown, and saved in a policy, as if it were right."""
        if self.is_confirmed or not (doubtful := [name for name in names if not name.isascii()]):
            return
        problem = Text(
            "{file} is not UTF-8. Read as {encoding}, which is a guess, column {column:q} holds {names:list}. Name "
            "the encoding with --encoding, or save the file as UTF-8.",
            file=file,
            encoding=self.encoding,
            column=column,
            names=doubtful[:_SHOWN],
        )
        for _, own in self._readings(doubtful, ["utf-8"]):
            mend = Text("If that should be {names:list}, it is UTF-8 with stray bytes: remove them.", names=own)
            raise InputError(Text("{problem} {fix}", problem=problem, fix=mend), "guessed-encoding")
        suggestions = [
            Suggestion(Text("If that should be {names:list}:", names=own), {"encoding": encoding})
            for encoding, own in self._readings(doubtful, _USUAL_ENCODINGS)
        ]
        raise InputError(problem, "guessed-encoding", suggestions)
