"""How good is 1:N search?"""

from __future__ import annotations

from typing import Any, Unpack

from verdet.analysis.identification import (
    Implied,
    Probes,
    RankRate,
    SearchGroup,
    SearchPoint,
    SearchRates,
    search_findings,
    search_groups,
)
from verdet.keywords.kinds import ArrayLike, TrialsLike
from verdet.keywords.studies import IdentifyOptions
from verdet.messages import InputError, Text
from verdet.options.signatures import lists_options
from verdet.policy import Steps
from verdet.results.result import PlainResult
from verdet.studies.shared.call import Call
from verdet.studies.shared.searches.loading import load_probes
from verdet.trials.identity import recurs
from verdet.trials.trials import not_independent

_USUAL_FPIRS = (0.1, 0.01, 0.001)
_USUAL_FARS = (1e-3, 1e-4, 1e-5, 1e-6)


class Identification(PlainResult, frozen=True):
    """What ``identify`` gives."""

    rule: str
    rank: int
    mated: int
    non_mated: int
    gallery: int
    cmc: list[RankRate]
    points: list[SearchPoint]
    implied: list[Implied]
    groups: list[SearchGroup]
    distractors: int = 0
    """How many of the gallery's subjects are from outside data."""
    steps: Steps | None = None


@lists_options(IdentifyOptions)
def identify(scores: TrialsLike | ArrayLike | None = None, **options: Unpack[IdentifyOptions]) -> Identification:
    """The CMC, and for open-set search FPIR and FNIR. Ties count against the mate.

    FPIR is the share of non-mated probes with any accepted score. FNIR is the share of mated probes whose
    mate is not accepted or is past ``rank``.

    Parameters
    ----------
    scores : path, table, Trials or array
        Anything that ``read`` takes, or a gallery-by-probe array, with the subjects as ``gallery`` and ``probes``.
    **options

    Returns
    -------
    Identification

    References
    ----------
    P. Grother, M. Ngan and K. Hanaoka, "Face Recognition Vendor Test, part 2: identification", NISTIR 8271 (2019).

    Examples
    --------
    >>> result = identify([[0.9, 0.8], [0.2, 0.7]], gallery=["A", "B"], probes=["A", "B"])
    >>> [(entry.rank, entry.rate.value) for entry in result.cmc]
    [(1, 0.5), (2, 1.0)]
    """
    return Call("identify", IdentifyOptions, options, scores).run(lambda call: _identify(call, scores))


def _take_as_independent(probes: Probes) -> None:
    mated = probes.searches.mated
    if probes.owners is not None and (recurs(probes.owners[mated]) or recurs(probes.owners[~mated])):
        raise not_independent(Text("the probes"), Text("a subject"))
    probes.owners = None


def _identify(call: Call, scores: Any) -> Identification:
    options, probes = call.options, load_probes(call, scores)
    if options.independent:
        _take_as_independent(probes)
    mated, kept = probes.searches.mated, ~(probes.unscored & (options.missing == "drop"))
    strangers, fpirs = int((kept & ~mated).sum()), options.fpir
    if not mated.any() and not (fpirs or options.threshold):
        raise InputError(Text("No probe has a mate in the gallery. Check the ids or the labels."))
    if fpirs and not strangers:
        raise InputError(Text("--fpir needs probes that have no mate in the gallery, and there are none."))
    if strangers and not (fpirs or options.threshold):
        fpirs = [rate for rate in _USUAL_FPIRS if rate * strangers >= 1] or [0.0]
    rates = SearchRates(probes, kept, options)
    points = [*map(rates.at_fpir, fpirs), *map(rates.at_threshold, options.threshold)]
    fars = _USUAL_FARS if options.far is None else [options.far]
    return Identification(
        rule=probes.rule.symbol,
        rank=options.rank,
        mated=int((kept & mated).sum()),
        non_mated=strangers,
        gallery=probes.gallery,
        cmc=rates.cmc(probes.ranks(options.rank)),
        points=points,
        implied=[Implied.of(far, options.gallery_size or probes.gallery) for far in fars],
        groups=list(search_groups(probes, kept, points, options)),
        distractors=probes.distractors,
        steps=probes.steps,
        **call.common(search_findings(probes, kept, options)),
    )
