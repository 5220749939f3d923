"""The words for a rate, a class and its errors. A side is ``"far"`` or ``"frr"``."""

from verdet.messages.text import Text


def rate_name(side: str) -> Text:
    return Text("{FAR}") if side == "far" else Text("{FRR}") if side == "frr" else Text("Attacks (worst)")


def class_name(side: str) -> Text:
    return Text("{impostor}") if side == "far" else Text("{genuine}")


def errors_name(side: str) -> Text:
    return Text("{false_accepts}") if side == "far" else Text("{false_rejects}")
