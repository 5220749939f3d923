"""Errors, findings and other texts, and the catalogue that words them."""

from verdet.messages.calls import Suggestion
from verdet.messages.finding import Finding, InputError
from verdet.messages.text import Text, Wording, number, percent, printable, shell_line

__all__ = ["Finding", "InputError", "Suggestion", "Text", "Wording", "number", "percent", "printable", "shell_line"]
