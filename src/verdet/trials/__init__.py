"""The trial table, and each file layout that becomes one."""

from verdet.trials.classes.labels import ATTACK, GENUINE, IMPOSTOR
from verdet.trials.trials import Trials

__all__ = ["ATTACK", "GENUINE", "IMPOSTOR", "Trials"]
