"""The options of each study: its own, and the shared ones that act in it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, TypedDict

from verdet.keywords.kinds import (
    REQUIRED,
    Between,
    Column,
    Columns,
    Cost,
    DataSet,
    Default,
    Flag,
    Kind,
    Needs,
    Number,
    Numbers,
    Output,
    Period,
    Policy,
    Rate,
    RateLike,
    Rates,
    Scores,
    Share,
    Table,
    Terms,
    Values,
    Whole,
)
from verdet.keywords.shared import (
    Amounts,
    BaseRate,
    Binning,
    Comparisons,
    Deciding,
    DecisionLog,
    Device,
    Direction,
    Embedded,
    Estimating,
    Excluding,
    Grouping,
    Independence,
    Limits,
    Metrics,
    MoreColumns,
    Outsiders,
    RateLimits,
    Reading,
    Recording,
    Reporting,
    ReviewLimit,
    Sampled,
    SavedScores,
    Scored,
    Stating,
    Streaming,
    Targets,
    TwoLists,
    Vectors,
    WhoWasTested,
)

_FIXED_POPULATION = "The population is fixed, so subjects may recur."
_ITS_SAMPLES = "Its sample table, where it holds embeddings."
_ITS_TEMPLATES = "Its templates, where they are in another file."
MOST_PAIRS = 100_000_000


class KindsAndAmounts(TypedDict, total=False):
    """For the studies that take no other of the columns that bear on intervals."""

    attack: Annotated[Values, "Label value of attacks, a third class."]
    attack_type: Annotated[Column, "Column that is filled on attacks, with their type."]
    weight: Annotated[Column, "Column of sampling weights."]
    count: Annotated[Column, "Column of how many trials a row stands for."]


class TrialsOptions(Reading, Deciding, total=False):
    """The options of a step are kept for the studies that the trials go into."""


class ReadOptions(TrialsOptions, Vectors, total=False):
    pass


class EvaluateOptions(
    Excluding, Targets, Amounts, Binning, SavedScores, Reading, Deciding, Reporting, Vectors, total=False
):
    policy: Annotated[Policy, "Replay this policy's steps, and report its point."]


class ThresholdOptions(
    Excluding, Limits, ReviewLimit, Amounts, Scored, TwoLists, Deciding, Reporting, Vectors, total=False
):
    test: Annotated[DataSet, "Independent data, for a verdict."]
    save: Annotated[Output, "Write the policy to this file."]
    test_key: Annotated[Table, "Its key, where --key is the dev data's.", Needs("test")]
    test_samples: Annotated[Table, _ITS_SAMPLES, Needs("test")]
    test_templates: Annotated[Table, _ITS_TEMPLATES, Needs("test")]
    threshold_by: Annotated[Columns, "A threshold for each value of this column."]
    budget: Annotated[
        Literal["each", "shared", "all"] | None,
        "each|shared|all: hold the FAR limit in each scenario, or overall; or every limit in each.",
        Default("each"),
    ]
    basis: Annotated[
        Literal["bounds", "observed"] | None, "bounds|observed: what must meet the limits.", Default("bounds")
    ]
    pick: Annotated[
        Literal["margin", "lenient", "strict", "eer", "cost", "f1"] | None,
        "margin|lenient|strict|eer|cost|f1.",
        Default("margin"),
    ]
    dcf: Annotated[Cost, "PRIOR[,COST_MISS,COST_FA] for --pick cost."]
    review: Annotated[Flag, "Two thresholds: trials between them go to review."]
    policy: Annotated[Policy, "Reuse this policy's steps and limits."]
    allow_shared_subjects: Annotated[Flag, _FIXED_POPULATION, Needs("test")]


class DevData(TypedDict, total=False):
    dev: Annotated[DataSet, "The data that chose it, to rule out leaks."]
    dev_key: Annotated[Table, "Its key, where --key is the test data's.", Needs("dev")]
    dev_samples: Annotated[Table, _ITS_SAMPLES, Needs("dev")]
    dev_templates: Annotated[Table, _ITS_TEMPLATES, Needs("dev")]
    allow_shared_subjects: Annotated[Flag, _FIXED_POPULATION, Needs("dev")]


class CheckOptions(
    DevData, Excluding, Limits, ReviewLimit, Amounts, SavedScores, Reading, Deciding, Reporting, Vectors, total=False
):
    threshold: Annotated[Number, "A threshold to judge, in place of a policy."]


class JudgedPolicy(TypedDict, total=False):
    policy: Annotated[Policy, "The policy to judge."]


class CheckCommand(JudgedPolicy, CheckOptions, total=False):
    """In Python, the policy is the second argument."""


class ErrorsOptions(Comparisons, TwoLists, KindsAndAmounts, Excluding, Deciding, Recording, Embedded, total=False):
    decision_positive: Annotated[
        Values, "The decision or prediction that stands for the positive class.", Needs("score_of")
    ]
    terms: Annotated[Terms | None, "biometric|detection|inspection: the rates' names."]
    top: Annotated[Whole, "How many of the worst trials to list of each kind (20).", Default(20), Between(1, 1000)]
    threshold: Annotated[Number, "List the errors here, not at the EER."]
    far: Annotated[Rate, "List the errors at this FAR."]
    policy: Annotated[Policy, "Replay this policy, and list its errors."]
    images: Annotated[Output, "Folder of the samples, to show them in the report."]
    out: Annotated[Output, "Write the suspects to this list, for review."]
    overwrite: Annotated[Flag, "Replace that list if it exists.", Needs("out")]
    device: Device


class DiagnoseOptions(Reading, Excluding, Deciding, Estimating, Embedded, total=False):
    threshold: Annotated[Number, "Explain the errors here, not at the EER."]
    far: Annotated[Rate, "Explain the errors at this FAR."]
    policy: Annotated[Policy, "Replay this policy's steps first."]


class ShippedPolicy(TypedDict, total=False):
    policy: Annotated[Policy, "What ships: shows the decisions that flip."]


class CompareOptions(
    Excluding, Targets, ShippedPolicy, Limits, DevData, Scored, Deciding, Reporting, Streaming, total=False
):
    pass


class TableOptions(Metrics, Scored, Deciding, Estimating, total=False):
    pass


class IdentifyOptions(Comparisons, Independence, Deciding, Grouping, Embedded, Outsiders, total=False):
    gallery: Annotated[Scores, "List of the gallery's samples; for an array, its rows' subjects."]
    probes: Annotated[Scores, "List of the probes; for an array, its columns' subjects."]
    rank: Annotated[Whole, "A mate past this rank is a miss (1).", Default(1)]
    fpir: Annotated[Rates, "Report the point at this FPIR."]
    threshold: Annotated[Numbers, "Report the point at this threshold."]
    open_set: Annotated[Flag, "Some probes have no mate in the gallery."]
    far: Annotated[Share, "Show what this 1:1 FAR implies for the gallery."]
    gallery_size: Annotated[Whole, "...for a gallery of this size."]


class MonitorOptions(Limits, KindsAndAmounts, Sampled, Independence, Direction, Binning, Stating, total=False):
    dev: Annotated[DataSet, "The data to compare with, in place of what the policy keeps."]
    threshold: Annotated[Number, "The threshold that shipped, where there is no policy."]
    time: Annotated[Column, "Column of the rows' dates."]
    period: Annotated[Period | None, "day|week|month (month)."]
    by: Annotated[Columns, "Also watch each value of this column."]
    score: Annotated[Columns, "Score column, by header or position from 1."]
    label: Annotated[Column, "Label column, if there is one. It may have blanks."]
    positive: Annotated[Values, "Label value of the class of interest."]
    negative: Annotated[Values, "Label value of the other class."]
    others: Annotated[Literal["positive", "negative"] | None, "positive|negative: the class of every other label."]
    key: Annotated[Table, "File of the labels that have arrived, joined on the ids."]
    missing_value: Annotated[Values, "A marker, such as -1, that stands for no score; or none."]


class WatchedPolicy(TypedDict, total=False):
    policy: Annotated[Policy, "The policy that shipped."]


class MonitorCommand(WatchedPolicy, MonitorOptions, total=False):
    """In Python, the policy is the second argument."""


_COUNT = Between(0, 10**15)


class ConfusionMatrix(TypedDict, total=False):
    tp: Annotated[Whole, "Genuine trials accepted.", _COUNT]
    fn: Annotated[Whole, "Genuine trials rejected.", _COUNT]
    fp: Annotated[Whole, "Impostor trials accepted.", _COUNT]
    tn: Annotated[Whole, "Impostor trials rejected.", _COUNT]


class CountsOptions(ConfusionMatrix, RateLimits, BaseRate, WhoWasTested, Estimating, total=False):
    pass


class PlanOptions(RateLimits, Stating, total=False):
    expected_far: Annotated[Rate, "The FAR that you expect the system to have."]
    expected_frr: Annotated[Rate, "The FRR that you expect it to have."]
    power: Annotated[
        Share, "The chance of passing at those rates (0.8).", Default(0.8), Needs("expected_far", "expected_frr")
    ]


class SplitOptions(Comparisons, Independence, MoreColumns, DecisionLog, Recording, total=False):
    out: Annotated[Output, "The folder to write the sets into.", REQUIRED]
    shares: Annotated[
        str | Sequence[RateLike] | Mapping[str, RateLike] | None,
        Kind("text"),
        "Such as 0.6,0.2,0.2 or dev=0.5,test=0.5.",
    ]
    stratify: Annotated[Column, "Keep this column's mix alike in every set."]
    overwrite: Annotated[Flag, "Replace files that exist.", Needs("out")]


class PairsOptions(Sampled, Recording, total=False):
    out: Annotated[Output, "The CSV file to write.", REQUIRED]
    impostors: Annotated[Whole, "Impostor pairs to draw (all, up to a million).", Between(0, MOST_PAIRS)]
    genuine: Annotated[Whole, "Genuine pairs to draw (all, up to a million).", Between(0, MOST_PAIRS)]
    max_per_subject: Annotated[Whole, "Most trials of each class for one subject.", Between(1, MOST_PAIRS)]
    match: Annotated[Columns, "Impostor pairs must agree on this column."]
    differ: Annotated[Column, "Genuine pairs must differ on this column."]
    sample: Annotated[Column, "Column of the sample ids."]
    overwrite: Annotated[Flag, "Replace the file if it exists.", Needs("out")]


STUDIES = (
    EvaluateOptions,
    ThresholdOptions,
    CheckCommand,
    DiagnoseOptions,
    CompareOptions,
    TableOptions,
    IdentifyOptions,
    MonitorCommand,
    ErrorsOptions,
    CountsOptions,
    PlanOptions,
    SplitOptions,
    PairsOptions,
)
