"""Is this system good enough to ship, and at which threshold?

>>> import verdet
>>> verdet.Curve(genuine=[0.9, 0.8, 0.4], impostor=[0.1, 0.5]).at_far(0).tp
2
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from verdet.version import VERSION

if TYPE_CHECKING:
    from verdet import metrics as metrics
    from verdet import plot as plot
    from verdet.curve import Counts as Counts
    from verdet.curve import Curve as Curve
    from verdet.messages import Finding as Finding
    from verdet.messages import InputError as InputError
    from verdet.policy import Policy as Policy
    from verdet.present.html import save_report as save_report
    from verdet.studies.check import check as check
    from verdet.studies.compare import compare as compare
    from verdet.studies.counts import counts as counts
    from verdet.studies.diagnose import diagnose as diagnose
    from verdet.studies.evaluate import evaluate as evaluate
    from verdet.studies.identify import identify as identify
    from verdet.studies.pairs import pairs as pairs
    from verdet.studies.plan import plan as plan
    from verdet.studies.shared.inputs import read as read
    from verdet.studies.split import split as split
    from verdet.studies.threshold import choose_threshold as choose_threshold
    from verdet.trials import Trials as Trials

__version__ = VERSION

# Each name is imported on first use, so that `Curve` costs only NumPy and `--help` not even that.
_HOMES = {
    "Counts": "curve",
    "Curve": "curve",
    "Finding": "messages",
    "InputError": "messages",
    "Policy": "policy",
    "Trials": "trials",
    "check": "studies.check",
    "choose_threshold": "studies.threshold",
    "compare": "studies.compare",
    "counts": "studies.counts",
    "diagnose": "studies.diagnose",
    "evaluate": "studies.evaluate",
    "identify": "studies.identify",
    "metrics": "metrics",
    "pairs": "studies.pairs",
    "plan": "studies.plan",
    "plot": "plot",
    "read": "studies.shared.inputs",
    "save_report": "present.html",
    "split": "studies.split",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'verdet' has no attribute {name!r}")
        module = import_module(f"verdet.{_HOMES[name]}")
        globals()[name] = module if name in ("metrics", "plot") else getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
