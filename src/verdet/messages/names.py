"""The words for a rate, a class and its errors. A side is ``"far"`` or ``"frr"``."""

from verdet.messages.text import Text


def rate_name(rate: str) -> Text:
    """Of any rate that can have a limit."""
    names = {
        "far": Text("{FAR}"),
        "frr": Text("{FRR}"),
        "attack": Text("Attacks (worst)"),
        "alarm": Text("Alarm rate"),
        "precision": Text("Precision"),
        "review": Text("Share to review"),
        "per_hour": Text("False alarms per hour"),
    }
    return names[rate]


def class_name(error_type: str) -> Text:
    return Text("{impostor}") if error_type == "far" else Text("{genuine}")


def errors_name(error_type: str) -> Text:
    return Text("{false_accepts}") if error_type == "far" else Text("{false_rejects}")
