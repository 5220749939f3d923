"""The options that several studies take."""

from typing import Annotated, Any, Literal, TypedDict

from verdet.keywords.kinds import (
    Amount,
    Between,
    Column,
    ColumnOrCells,
    Columns,
    ColumnsOrCells,
    Costs,
    DataSet,
    Default,
    Edges,
    EerMethod,
    Flag,
    Kind,
    Language,
    Limit,
    Matrices,
    Matrix,
    Missing,
    Names,
    Needs,
    Notes,
    Number,
    Numbers,
    Output,
    Period,
    PointMethod,
    Rate,
    Rates,
    Scores,
    Share,
    Shares,
    Table,
    Terms,
    Ties,
    Triple,
    Values,
    Whole,
    Wholes,
    Word,
    Words,
)


class Sampled(TypedDict, total=False):
    """How any table is read, even one of samples."""

    where: Annotated[Words, "Keep rows where COL=VALUE (or !=, <, <=, >, >=)."]
    subject: Annotated[ColumnOrCells, "Column of the row's one owner."]
    subject_pattern: Annotated[Word, "Regex whose first group is a sample id's subject."]
    columns: Annotated[Names, "Names A,B,... for a file with no header."]
    ignore: Annotated[Columns, "A column that plays no part, whatever its name."]
    encoding: Annotated[Word, "Text encoding, if it is misjudged."]
    separator: Annotated[Word, "Field separator: a character, tab or space."]
    sheet: Annotated[Column, "Sheet of a workbook; or name any as FILE#SHEET."]


class Comparisons(Sampled, total=False):
    """Where the scores, labels and ids are."""

    score: Annotated[ColumnsOrCells, "Score column, by header or position from 1."]
    label: Annotated[ColumnOrCells, "Label column. With none, equal subjects are genuine."]
    positive: Annotated[Values, "Label value of the class of interest."]
    negative: Annotated[Values, "Label value of the other class."]
    others: Annotated[Literal["positive", "negative"] | None, "positive|negative: the class of every other label."]
    label_pattern: Annotated[Word, "Regex whose first group is a sample id's label."]
    missing: Annotated[Missing | None, "reject|drop: what a trial with no score means."]
    missing_value: Annotated[Values, "A marker, such as -1, that stands for no score; or none."]
    reference: Annotated[Column, "Column of the reference sample's id."]
    probe: Annotated[Column, "Column of the probe sample's id."]
    reference_subject: Annotated[Column, "Column of the reference's subject."]
    probe_subject: Annotated[Column, "Column of the probe's subject."]
    key: Annotated[Table, "File of labelled trials, joined on the ids."]
    key_columns: Annotated[Names, "Names A,B,... for a key with no header."]
    key_by_row: Annotated[Flag, "Join the key by row order."]
    metadata: Annotated[Table, "File of more columns per sample or subject."]
    matrix: Annotated[Flag, "The file is a reference-by-probe matrix."]


class TwoLists(TypedDict, total=False):
    genuine_scores: Annotated[Scores, "Plain list of genuine scores."]
    impostor_scores: Annotated[Scores, "Plain list of impostor scores."]


class Independence(TypedDict, total=False):
    independent: Annotated[Flag, "No person, device or recording is in two trials of a class."]


class WhoWasTested(Independence, total=False):
    people: Annotated[Whole, "The ids are unknown, but the trials come from N people."]


class MoreColumns(TypedDict, total=False):
    """The roles that 1:N search has no use for."""

    time: Annotated[Column, "Column of the rows' order in time: dates or numbers."]
    attack: Annotated[Values, "Label value of attacks, a third class."]
    count: Annotated[Column, "Column of how many trials a row stands for."]


class Scored(Comparisons, WhoWasTested, MoreColumns, total=False):
    """How a file of scores becomes trials."""

    attack_type: Annotated[Column, "Column that is filled on attacks, with their type."]
    decision_positive: Annotated[Values, "The decision or prediction that stands for the positive class."]
    period: Annotated[Period | None, "day|week|month: make a column 'period' of --time."]
    weight: Annotated[ColumnOrCells, "Column of sampling weights."]


class DecisionLog(TypedDict, total=False):
    decision: Annotated[ColumnOrCells, "Column of accept/reject, in a log with no scores."]


class Reading(Scored, TwoLists, DecisionLog, total=False):
    """How any file becomes trials."""


class Embedded(TypedDict, total=False):
    embeddings: Annotated[Matrices, "Vectors: .npy, .npz, .ark, .scp, .parquet, a folder..."]
    samples: Annotated[Scores, "Table of the vectors' ids, subjects and more."]
    templates: Annotated[Table, "Lists the samples to pool into each template."]
    template_weight: Annotated[Column, "Column of each sample's weight in its template.", Needs("templates")]
    center: Annotated[Matrices, "Subtract this vector, or the mean of these."]
    cohort: Annotated[Matrices, "Other people's vectors, for S-norm."]
    cohort_top: Annotated[Whole, "Use each side's closest N of them: AS-norm.", Needs("cohort"), Between(2)]
    metric: Annotated[Literal["cosine", "dot", "euclidean"] | None, "cosine|dot|euclidean.", Default("cosine")]
    block_size: Annotated[Whole, "Trials held in memory at a time."]


Device = Annotated[Any, Kind("text"), "cpu|cuda: multiply through PyTorch."]


class Streaming(Embedded, total=False):
    interleaved: Annotated[Flag, "Vectors 2k and 2k + 1 are trial k of the key.", Needs("key")]
    tail: Annotated[Share, "Work out only the FARs up to this rate."]
    device: Device
    scheduler: Annotated[Any, Kind("text"), "Address of a Dask scheduler."]


class Outsiders(TypedDict, total=False):
    distractors: Annotated[Matrix, "Vectors of more impostors, from outside data."]


class Vectors(Streaming, Outsiders, total=False):
    pass


class Excluding(TypedDict, total=False):
    exclude: Annotated[Scores, "List of samples and subjects to leave out."]


class SavedScores(TypedDict, total=False):
    save_scores: Annotated[Output, "Write the trials as scored: .csv, .parquet or .txt."]


class Direction(TypedDict, total=False):
    distance: Annotated[Flag, "Lower scores mean more alike."]
    lower_is_positive: Annotated[Flag, "As --distance, in detection terms."]
    ties: Annotated[Ties | None, "accept|reject a score equal to the threshold (accept)."]


class Deciding(Direction, total=False):
    """How scores become decisions. Each step of a policy has its options here."""

    score_of: Annotated[Column, "The score is the confidence in the class that this column predicts."]
    distance_for: Annotated[Columns, "Of several scores, one that is a distance."]
    quality: Annotated[Columns, "Quality column; give two and the lower counts."]
    min_quality: Annotated[Number, "Reject trials of lower quality."]
    normalize_by: Annotated[Column, "Normalize scores for each value of this column."]
    fuse: Annotated[Literal["logistic", "mean", "and", "or"] | None, "logistic|mean|and|or: combine several scores."]
    calibrate: Annotated[Flag, "Turn scores into log-likelihood ratios."]
    attempt: Annotated[Column, "Column that groups frames into attempts."]
    frame: Annotated[Column, "Column of frame numbers or timestamps."]
    min_matches: Annotated[Wholes, "Frames that must match; repeat to choose one."]
    pool: Annotated[Literal["mean", "median", "max"] | None, "mean|median|max: one score for each attempt."]
    window: Annotated[Whole, "...among this many successive frames."]
    max_frames: Annotated[Whole, "Only the first M frames of an attempt count."]
    gaps: Annotated[Literal["skip", "break"] | None, "skip|break: what an unusable frame does (skip)."]


class Recording(TypedDict, total=False):
    """What every study takes."""

    seed: Annotated[Whole, "Seed of everything random (0).", Default(0), Between(0)]
    note: Annotated[Notes, "KEY=VALUE to record, such as model=v3.", Default({})]
    lang: Annotated[Language | None, "en|zh: the language of the output."]
    digits: Annotated[Whole, "Significant digits of each rate (4).", Default(4), Between(1, 15)]
    export: Annotated[Output, "Write the tables: .md, .tex, .csv or .xlsx."]


class Stating(Recording, total=False):
    """What every study that states a rate takes."""

    confidence: Annotated[Share, "Confidence of every interval (0.95).", Default(0.95)]
    terms: Annotated[Terms | None, "biometric|detection|inspection: the rates' names."]


class Estimating(Stating, total=False):
    """What every study that gives an interval takes."""

    interval: Annotated[
        Literal["auto", "exact", "wilson", "poisson", "bootstrap"] | None,
        "auto|exact|wilson|poisson|bootstrap.",
        Default("auto"),
    ]
    replicates: Annotated[Whole, "Bootstrap replicates (1000).", Default(1000), Between(10, 100_000)]


class Grouping(Estimating, total=False):
    by: Annotated[Columns, "Also give every figure for each value of a column."]


class Reporting(Grouping, total=False):
    traffic: Annotated[Shares, "Shares of the scenarios, as day=0.7,night=0.3."]
    impostor_traffic: Annotated[Shares, "Their shares among impostors, where different."]


class BaseRate(TypedDict, total=False):
    prevalence: Annotated[Share, "Real share of positives, for precision."]


class Points(TypedDict, total=False):
    far: Annotated[Rates, "Report the point at this FAR, such as 0.1% or 1/h."]
    frr: Annotated[Rates, "Report the point at this FRR."]
    threshold: Annotated[Numbers, "Report the point at this threshold."]
    fpr: Annotated[Rates, "As --far, in detection terms."]
    tpr: Annotated[Rates, "Report the point at this TPR."]


class Metrics(BaseRate, total=False):
    show: Annotated[Words, "Give this metric, such as ks or tar@1e-4."]
    eer_method: Annotated[EerMethod | None, "interpolated|nearest|fvc|hull.", Default("interpolated")]
    point_method: Annotated[PointMethod | None, "exact|nearest: how tar@ is read.", Default("exact")]
    folds: Annotated[Column, "A column of folds, or N consecutive blocks."]
    asv_scores: Annotated[DataSet, Kind("file"), "The speaker system's scores, for a t-DCF."]
    costs: Annotated[Triple, "Of a miss, an impostor and an attack (1,10,10)."]
    priors: Annotated[Triple, "Of targets, impostors and attacks (0.9405,0.0095,0.05)."]


class Targets(Points, Metrics, total=False):
    """What to measure."""

    dcf: Annotated[Costs, "Detection cost at PRIOR[,COST_MISS,COST_FA]."]
    cllr: Annotated[Flag, "Cllr of scores that are log-likelihood ratios."]


class RateLimits(TypedDict, total=False):
    max_far: Annotated[Limit, "Highest FAR allowed, such as 0.1%."]
    max_frr: Annotated[Limit, "Highest FRR allowed, such as 5%."]
    max_fpr: Annotated[Limit, "As --max-far, in detection terms."]
    max_fnr: Annotated[Limit, "As --max-frr, in detection terms."]
    min_tpr: Annotated[Rate, "Lowest TPR allowed."]


class Limits(RateLimits, total=False):
    max_attack_rate: Annotated[Limit, "Highest share accepted of any type of attack."]
    max_alarm_rate: Annotated[Limit, "Highest share of all trials that may be flagged."]
    min_precision: Annotated[Share, "Lowest share of the flagged trials that must be positive."]


class ReviewLimit(TypedDict, total=False):
    max_review: Annotated[Limit, "Highest share of all trials that may go to review."]


class Amounts(BaseRate, total=False):
    """What a point means in money and in time."""

    cost_fp: Annotated[Amount, "What a false positive costs: a number or a column."]
    cost_fn: Annotated[Amount, "What a false negative costs: a number or a column."]
    duration: Annotated[Column, "Column of the seconds that a negative trial stands for."]


class Binning(TypedDict, total=False):
    bins: Annotated[Whole, "Part the scores into N bins with equal shares of the rows.", Between(2, 1000)]
    edges: Annotated[Edges, "Or part them at the scores A,B,..."]
