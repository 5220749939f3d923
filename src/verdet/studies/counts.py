"""I only have counts. What do they prove?"""

from __future__ import annotations

from typing import Unpack

from msgspec.structs import replace

from verdet.analysis.scored.tableless import ANY_THRESHOLD, Counted
from verdet.analysis.thresholds.advice import MoreData, data_to_settle_verdict
from verdet.analysis.thresholds.guards import Leak
from verdet.analysis.thresholds.verdicts import EXIT_STATUS, Reason, Requirement, Standard, Verdict, judge
from verdet.findings import rates
from verdet.keywords.studies import CountsOptions
from verdet.messages import InputError, Text
from verdet.options.signatures import lists_options
from verdet.results.result import PlainResult
from verdet.studies.shared.call import Call
from verdet.uncertainty import Point


class CountsResult(PlainResult, frozen=True):
    """What ``counts`` gives."""

    point: Point
    verdict: Verdict | None
    reason: Reason | None
    limits: dict[str, float] | None = None
    requirements: list[Requirement] | None = None
    not_checked: list[Leak] | None = None
    more_data: list[MoreData] | None = None

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict or "pass"]

    @property
    def main_point(self) -> Point:
        return self.point


@lists_options(CountsOptions)
def counts(**options: Unpack[CountsOptions]) -> CountsResult:
    """FAR = fp / (fp + tn) and FRR = fn / (tp + fn), with bounds. One class alone will do.

    With ``max_far`` or ``max_frr`` there is a verdict. Counts do not show who was tested, so a pass needs
    ``independent`` or the number of ``people``.

    Parameters
    ----------
    **options

    Returns
    -------
    CountsResult

    References
    ----------
    C. J. Clopper and E. S. Pearson, "The use of confidence or fiducial limits illustrated in the case of the
    binomial", Biometrika 26 (1934).

    Examples
    --------
    >>> round(counts(fp=0, tn=50).point.far.at_most, 4)
    0.0582
    >>> counts(fp=0, tn=50, max_far="6%", independent=True).verdict
    'pass'
    """
    return Call("counts", CountsOptions, options).run(_counts)


def _counts(call: Call) -> CountsResult:
    options = call.options
    tp, fn, fp, tn = options.tp, options.fn, options.fp, options.tn
    if (tp is None) != (fn is None) or (fp is None) != (tn is None) or not (tp or fn or fp or tn):
        raise InputError(Text("Give --tp with --fn, or --fp with --tn, or all four, with one trial at least."))
    if options.prevalence is not None and not ((tp or fn) and (fp or tn)):
        raise InputError(Text("--prevalence gives precision, which needs trials of both classes."))
    counted = Counted([number or 0 for number in (tp, fn, fp, tn)], options)
    point = counted.at_threshold(ANY_THRESHOLD)
    findings = [
        *rates.few_errors([point], options.confidence, asked=True),
        *rates.few_for_bootstrap([point]),
        *counted.data_findings(),
    ]
    result = CountsResult(point, None, None, **call.common(findings))
    if not options.limits:
        return result
    judgement = judge(counted, Standard(options.limits, ANY_THRESHOLD))
    return replace(
        result,
        verdict=judgement.verdict,
        reason=judgement.reason,
        limits=options.limits,
        requirements=judgement.requirements,
        not_checked=judgement.not_checked,
        more_data=data_to_settle_verdict(judgement) or None,
    )
