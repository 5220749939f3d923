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
    from verdet.results.result import Result as Result
    from verdet.results.table import Table as Table
    from verdet.studies.check import Check as Check
    from verdet.studies.check import check as check
    from verdet.studies.compare import Comparison as Comparison
    from verdet.studies.compare import compare as compare
    from verdet.studies.counts import CountsResult as CountsResult
    from verdet.studies.counts import counts as counts
    from verdet.studies.diagnose import Diagnosis as Diagnosis
    from verdet.studies.diagnose import diagnose as diagnose
    from verdet.studies.errors import Errors as Errors
    from verdet.studies.errors import errors as errors
    from verdet.studies.evaluate import Evaluation as Evaluation
    from verdet.studies.evaluate import evaluate as evaluate
    from verdet.studies.identify import Identification as Identification
    from verdet.studies.identify import identify as identify
    from verdet.studies.monitor import Monitoring as Monitoring
    from verdet.studies.monitor import monitor as monitor
    from verdet.studies.pairs import Pairs as Pairs
    from verdet.studies.pairs import pairs as pairs
    from verdet.studies.plan import Plan as Plan
    from verdet.studies.plan import plan as plan
    from verdet.studies.read import read as read
    from verdet.studies.shared.saved import load_result as load_result
    from verdet.studies.split import Split as Split
    from verdet.studies.split import split as split
    from verdet.studies.table import table as table
    from verdet.studies.threshold import Choice as Choice
    from verdet.studies.threshold import choose_threshold as choose_threshold
    from verdet.trials import Trials as Trials

__version__ = VERSION

# Each name is imported on first use, so that `Curve` costs only NumPy and `--help` not even that.
_EXPORTS = {
    "curve": ("Counts", "Curve"),
    "messages": ("Finding", "InputError"),
    "metrics": ("metrics",),
    "plot": ("plot",),
    "policy": ("Policy",),
    "present.html": ("save_report",),
    "results.result": ("Result",),
    "results.table": ("Table",),
    "studies.check": ("check", "Check"),
    "studies.compare": ("compare", "Comparison"),
    "studies.counts": ("counts", "CountsResult"),
    "studies.diagnose": ("diagnose", "Diagnosis"),
    "studies.evaluate": ("evaluate", "Evaluation"),
    "studies.identify": ("identify", "Identification"),
    "studies.errors": ("errors", "Errors"),
    "studies.monitor": ("monitor", "Monitoring"),
    "studies.pairs": ("pairs", "Pairs"),
    "studies.plan": ("plan", "Plan"),
    "studies.read": ("read",),
    "studies.shared.saved": ("load_result",),
    "studies.split": ("split", "Split"),
    "studies.table": ("table",),
    "studies.threshold": ("choose_threshold", "Choice"),
    "trials": ("Trials",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'verdet' has no attribute {name!r}")
        module = import_module(f"verdet.{_HOMES[name]}")
        globals()[name] = module if name in ("metrics", "plot") else getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
