"""Reading trials once, for several studies."""

from __future__ import annotations

from typing import Unpack

from verdet.io.sources import keeping_pipes
from verdet.keywords.kinds import Array, TrialsLike, declared
from verdet.keywords.studies import ReadOptions
from verdet.messages.calls import PythonCall, calling
from verdet.options import Options
from verdet.options.signatures import lists_options
from verdet.studies.shared.inputs import Data, Loader


@lists_options(ReadOptions)
def read(source: TrialsLike | Array | None = None, **options: Unpack[ReadOptions]) -> Data:
    """Read trials, which every study then takes in place of a file.

    Parameters
    ----------
    source : path, table, Curve or list
        A file, ``"-"``, a table in memory, a folder or glob of shards, or a list of files that score the same trials.
        Leave it out with ``genuine_scores`` and ``impostor_scores``, or with ``embeddings`` and ``samples``.
    **options

    Returns
    -------
    Trials
        Or for trials too many to hold, a handle that the same studies take.

    Examples
    --------
    >>> read(genuine_scores=[0.9, 0.7], impostor_scores=[0.2])
    <Trials: 2 genuine, 1 impostor; score 'score', label 'label'>
    """
    with keeping_pipes(), calling(PythonCall("read", [source], options, declared(ReadOptions))):
        return Loader(Options.parse(ReadOptions, options)).load(source)
