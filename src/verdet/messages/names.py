"""The words for a rate, a class and its errors. A side is ``"far"`` or ``"frr"``."""

from verdet.messages.text import Text


def rate_name(error_type: str) -> Text:
    return Text("{FAR}") if error_type == "far" else Text("{FRR}") if error_type == "frr" else Text("Attacks (worst)")


def class_name(error_type: str) -> Text:
    return Text("{impostor}") if error_type == "far" else Text("{genuine}")


def errors_name(error_type: str) -> Text:
    return Text("{false_accepts}") if error_type == "far" else Text("{false_rejects}")
