"""Each command, as a thin shell over its Python function. Studies are imported only when they run."""

from typing import Annotated, Any, Literal, TypeAlias

from cyclopts import App, Group, Parameter

import verdet
from verdet.cli.help import compact_help
from verdet.cli.output import Drawn, Output, Printed, deliver
from verdet.io.sources import prefetch
from verdet.options import (
    Choosing,
    Deciding,
    Estimating,
    Limits,
    RateLimits,
    Reading,
    Recording,
    Reporting,
    Sampled,
    Stating,
    Targets,
    Vectors,
)
from verdet.options.values import FileName, Options

app = App(
    name="verdet",
    help="Is this system good enough to ship, and at which threshold?",
    version=verdet.__version__,
    help_format="plaintext",
    help_formatter=compact_help,
    default_parameter=Parameter(negative=(), show_default=False, show_choices=False, json_list=False, json_dict=False),
    group_arguments=Group("Input", sort_key=0),
    group_parameters=Group("Options", sort_key=1),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.register_install_completion_command(add_to_startup=False)

_OWN = Parameter(name="*")
_OUTPUT = Parameter(name="*", group=Group("Output", sort_key=2))
_READING = Parameter(name="*", group=Group("Reading", sort_key=3))
_REPORTING = Parameter(name="*", group=Group("Reporting", sort_key=5))
Scores: TypeAlias = list[FileName] | None
TargetOptions: TypeAlias = Annotated[Targets | None, _OWN]
LimitOptions: TypeAlias = Annotated[Limits | None, _OWN]
ChoosingOptions: TypeAlias = Annotated[Choosing | None, _OWN]
OutputOptions: TypeAlias = Annotated[Output | None, _OUTPUT]
ReadingOptions: TypeAlias = Annotated[Reading | None, _READING]
DecidingOptions: TypeAlias = Annotated[Deciding | None, Parameter(name="*", group=Group("Deciding", sort_key=4))]
ReportingOptions: TypeAlias = Annotated[Reporting | None, _REPORTING]
VectorOptions: TypeAlias = Annotated[
    Vectors | None, Parameter(name="*", group=Group("Embeddings and shards", sort_key=6))
]


def _run(study: str, given: dict[str, Any], *sources: Any) -> int:
    """``given`` is the command's ``locals()``: groups of options, single ones, and the inputs."""
    options: dict[str, Any] = {}
    for name, value in given.items():
        if isinstance(value, Options):
            options |= value.given()
        elif name not in ("output", "scores") and value is not None and value is not False:
            options[name] = value
    if isinstance(given.get("scores"), list) and "samples" not in options:
        prefetch(given["scores"][0])
    return deliver(getattr(verdet, study), given["output"], options, *sources)


@app.command(sort_key=1)
def evaluate(
    scores: Scores = None,
    /,
    *,
    targets: TargetOptions = None,
    policy: FileName | None = None,
    folds: str | None = None,
    output: OutputOptions = None,
    reading: ReadingOptions = None,
    deciding: DecidingOptions = None,
    reporting: ReportingOptions = None,
    vectors: VectorOptions = None,
) -> int:
    """How good is this system?

    Parameters
    ----------
    scores
        A table of scores, or - for standard input.
    policy
        Replay this policy's steps, and report its point.
    folds
        A column of folds, or N consecutive blocks.
    """
    return _run("evaluate", locals(), scores)


@app.command(sort_key=2)
def threshold(
    scores: Scores = None,
    /,
    *,
    limits: LimitOptions = None,
    test: tuple[FileName, ...] | None = None,
    save: FileName | None = None,
    test_key: FileName | None = None,
    test_samples: FileName | None = None,
    choosing: ChoosingOptions = None,
    policy: FileName | None = None,
    allow_shared_subjects: bool = False,
    output: OutputOptions = None,
    reading: ReadingOptions = None,
    deciding: DecidingOptions = None,
    reporting: ReportingOptions = None,
    vectors: VectorOptions = None,
) -> int:
    """Which threshold do I ship?

    Parameters
    ----------
    scores
        The dev data.
    test
        Independent data, for a verdict.
    test_key
        Its key, where --key is the dev data's.
    test_samples
        Its sample table, where it holds embeddings.
    save
        Write the policy to this file.
    policy
        Reuse this policy's steps.
    allow_shared_subjects
        The population is fixed, so subjects may recur.
    """
    return _run("choose_threshold", locals(), scores)


@app.command(sort_key=3)
def check(
    scores: Scores = None,
    /,
    *,
    policy: FileName | None = None,
    dev: tuple[FileName, ...] | None = None,
    dev_key: FileName | None = None,
    dev_samples: FileName | None = None,
    threshold: float | None = None,
    limits: LimitOptions = None,
    allow_shared_subjects: bool = False,
    output: OutputOptions = None,
    reading: ReadingOptions = None,
    deciding: DecidingOptions = None,
    reporting: ReportingOptions = None,
    vectors: VectorOptions = None,
) -> int:
    """Does it meet the requirement?

    Parameters
    ----------
    scores
        The test data.
    policy
        The policy to judge.
    dev
        The data that chose it, to rule out leaks.
    dev_key
        Its key, where --key is the test data's.
    dev_samples
        Its sample table, where it holds embeddings.
    threshold
        A threshold to judge, in place of a policy.
    allow_shared_subjects
        The population is fixed, so subjects may recur.
    """
    return _run("check", locals(), scores)


@app.command(sort_key=4)
def diagnose(
    scores: Scores = None,
    /,
    *,
    threshold: float | None = None,
    far: str | None = None,
    policy: FileName | None = None,
    output: OutputOptions = None,
    reading: ReadingOptions = None,
    deciding: DecidingOptions = None,
    reporting: Annotated[Estimating | None, _REPORTING] = None,
    vectors: VectorOptions = None,
) -> int:
    """Why do the numbers look wrong?

    Parameters
    ----------
    scores
        A table of scores, with any other columns.
    threshold
        Explain the errors here, not at the EER.
    far
        Explain the errors at this FAR.
    policy
        Replay this policy's steps first.
    """
    return _run("diagnose", locals(), scores)


@app.command(sort_key=5)
def compare(
    scores: Scores = None,
    /,
    *,
    targets: TargetOptions = None,
    policy: FileName | None = None,
    limits: LimitOptions = None,
    dev: tuple[FileName, ...] | None = None,
    dev_key: FileName | None = None,
    dev_samples: FileName | None = None,
    allow_shared_subjects: bool = False,
    output: OutputOptions = None,
    reading: ReadingOptions = None,
    deciding: DecidingOptions = None,
    reporting: ReportingOptions = None,
    vectors: VectorOptions = None,
) -> int:
    """Is the new model, or the quantized one, really different?

    Parameters
    ----------
    scores
        A file for each system, or one with --score repeated.
    policy
        What ships: shows the decisions that flip.
    dev
        The data that chose it, to rule out leaks.
    dev_key
        Its key, where --key is the test data's.
    dev_samples
        Its sample table, where it holds embeddings.
    allow_shared_subjects
        The population is fixed, so subjects may recur.
    """
    return _run("compare", locals(), scores)


@app.command(sort_key=6)
def identify(
    scores: Scores = None,
    /,
    *,
    rank: int | None = None,
    fpir: tuple[str, ...] | None = None,
    threshold: tuple[float, ...] | None = None,
    open_set: bool = False,
    far: str | None = None,
    gallery_size: int | None = None,
    distance: bool = False,
    ties: Literal["accept", "reject"] | None = None,
    output: Annotated[Drawn | None, _OUTPUT] = None,
    reading: ReadingOptions = None,
    reporting: ReportingOptions = None,
    vectors: VectorOptions = None,
) -> int:
    """How good is 1:N search?

    Parameters
    ----------
    scores
        Scores of each probe against the gallery.
    rank
        A mate past this rank is a miss (1).
    fpir
        Report the point at this FPIR.
    threshold
        Report the point at this threshold.
    open_set
        Some probes have no mate in the gallery.
    far
        Show what this 1:1 FAR implies for the gallery.
    gallery_size
        ...for a gallery of this size.
    distance
        Lower scores mean more alike.
    ties
        accept|reject a score equal to the threshold.
    """
    return _run("identify", locals(), scores)


@app.command(sort_key=7)
def counts(
    *,
    tp: int | None = None,
    fn: int | None = None,
    fp: int | None = None,
    tn: int | None = None,
    limits: Annotated[RateLimits | None, _OWN] = None,
    independent: bool = False,
    people: int | None = None,
    prevalence: str | None = None,
    output: Annotated[Drawn | None, _OUTPUT] = None,
    reporting: Annotated[Estimating | None, _REPORTING] = None,
) -> int:
    """I only have counts. What do they prove?

    Parameters
    ----------
    tp
        Genuine trials accepted.
    fn
        Genuine trials rejected.
    fp
        Impostor trials accepted.
    tn
        Impostor trials rejected.
    independent
        No person, device or recording is in two trials of a class.
    people
        The trials come from this many people.
    prevalence
        Real share of positives, for precision.
    """
    return _run("counts", locals())


@app.command(sort_key=8)
def plan(
    *,
    limits: Annotated[RateLimits | None, _OWN] = None,
    expected_far: str | None = None,
    expected_frr: str | None = None,
    power: str | None = None,
    output: Annotated[Printed | None, _OUTPUT] = None,
    reporting: Annotated[Stating | None, _REPORTING] = None,
) -> int:
    """How many trials and subjects do I need?

    Parameters
    ----------
    expected_far
        The FAR that you expect the system to have.
    expected_frr
        The FRR that you expect it to have.
    power
        The chance of passing at those rates (0.8).
    """
    return _run("plan", locals())


@app.command(sort_key=9)
def split(
    scores: Annotated[FileName, Parameter(name="TABLE")],
    /,
    *,
    out: FileName,
    shares: str | None = None,
    stratify: str | None = None,
    overwrite: bool = False,
    output: Annotated[Printed | None, _OUTPUT] = None,
    reading: ReadingOptions = None,
    reporting: Annotated[Recording | None, _REPORTING] = None,
) -> int:
    """Make train, dev and test sets that share no subject.

    Parameters
    ----------
    scores
        A table of samples or of scores.
    out
        The folder to write the sets into.
    shares
        Such as 0.6,0.2,0.2 or dev=0.5,test=0.5.
    stratify
        Keep this column's mix alike in every set.
    overwrite
        Replace files that exist.
    """
    return _run("split", locals(), scores)


@app.command(sort_key=10)
def pairs(
    scores: Annotated[FileName, Parameter(name="SAMPLES")],
    /,
    *,
    out: FileName,
    impostors: int | None = None,
    genuine: int | None = None,
    max_per_subject: int | None = None,
    match: tuple[str, ...] | None = None,
    differ: str | None = None,
    sample: str | None = None,
    overwrite: bool = False,
    output: Annotated[Printed | None, _OUTPUT] = None,
    reading: Annotated[Sampled | None, _READING] = None,
    reporting: Annotated[Recording | None, _REPORTING] = None,
) -> int:
    """Build a trial list, with seeded impostor sampling.

    Parameters
    ----------
    scores
        A table with a sample and its subject in each row.
    out
        The CSV file to write.
    impostors
        Impostor pairs to draw (all, up to a million).
    genuine
        Genuine pairs to draw (all, up to a million).
    max_per_subject
        Most trials of each class for one subject.
    match
        Impostor pairs must agree on this column.
    differ
        Genuine pairs must differ on this column.
    sample
        Column of the sample ids.
    overwrite
        Replace the file if it exists.
    """
    return _run("pairs", locals(), scores)


@app.command(sort_key=11)
def demo(
    folder: FileName | None = None,
    /,
    *,
    out: FileName | None = None,
    story: Literal["door", "voice", "video", "all"] = "all",
    seed: int = 0,
    lang: Literal["en", "zh"] | None = None,
) -> int:
    """Show me the whole job on a made-up door lock.

    Parameters
    ----------
    folder
        Where to write the files (a new temporary folder).
    out
        The same, as an option.
    story
        door|voice|video|all.
    seed
        Seed of the made-up data (0).
    lang
        en|zh: the language of the output.
    """
    from verdet.cli.demo import tell

    return tell(folder or out, story, seed, lang)
