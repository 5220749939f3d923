"""Each option of each command changes the outcome where it belongs, and is never ignored where it does not."""

import contextlib
import inspect
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import verdet
from verdet.cli.commands import COMMANDS

SUBJECTS, PROBES = 24, 5


def write_set(name, prefix, seed):
    """One data set in every layout. Columns that an option should name have names that are not guessed."""
    rng, people = np.random.default_rng(seed), np.random.default_rng(ord(prefix))
    reference, probe = np.divmod(np.arange(SUBJECTS**2 * PROBES), SUBJECTS * PROBES)
    owner, size = probe // PROBES, len(probe)
    same = reference == owner
    table = pl.DataFrame(
        {
            "reference": [f"{prefix}{n}/r" for n in reference],
            "probe": [f"{prefix}{n // PROBES}/p{n % PROBES}" for n in probe],
            "label": same.astype(int),
            "score": (rng.normal(4 * same, 1 + owner % 2 / 2)).round(6),
        }
    )
    subjects = {
        "reference_subject": [f"{prefix}{n}" for n in reference],
        "probe_subject": [f"{prefix}{n}" for n in owner],
    }
    trick = ~same & ((reference + owner) % 6 == 0)
    extra = {
        "light": np.where(owner % 2, "night", "day"),
        "finger": rng.normal(3 * same).round(6),
        "gap": rng.normal(-3 * same).round(6),
        "sharp": people.random(size).round(3),
        "w": 1 + reference % 3,
        "when": people.permutation(size),
        "go": reference * SUBJECTS + owner,
        "go2": (reference * SUBJECTS + owner) * 2 + (probe % PROBES > 2),
        "step": probe % PROBES,
        "day": [f"2025-{1 + n % 3:02}-{1 + n % 28:02}" for n in people.permutation(size)],
        "trick": [
            ("mask" if n % 2 else "photo") if is_one else None for is_one, n in zip(trick, reference, strict=True)
        ],
        "truth": np.where(same, "good", np.where(trick, "mask", "bad")),
        "three": np.where(same, "ours", np.where(trick, "x", "y")),
        "kind": np.where(same & (probe % 7 > 0), "ours", "theirs"),
    }
    full = table.with_columns(**{key: pl.Series(values) for key, values in (subjects | extra).items()})
    hidden = full.rename({"reference": "u", "probe": "v", "reference_subject": "us", "probe_subject": "vs"})
    holes = full.with_columns(pl.when(pl.int_range(size) % 50 != 1).then("score").alias("score"))
    key = table.drop("score").with_columns(pl.when(pl.int_range(size) == 0).then(0).otherwise("label").alias("label"))
    layouts = {
        "full": full,
        "bare": full.select("label", "score", "light", who="probe_subject"),
        "counted": full.select("label", "score", "w"),
        "ids": table,
        "hidden": hidden,
        "holes": holes,
        "marked": holes.fill_null(-99).drop("trick"),
        "unlabelled": table.drop("label"),
        "key": key,
        "alone": table.select("score"),
        "log": full.select("label", "reference_subject", "probe_subject", opened=(pl.col("score") > 2).cast(int)),
        "sure": full.select(
            "reference", "probe", "label", score=(pl.col("score") - 2).abs().tanh() / 2 + 0.5
        ).with_columns(said=(full["score"] > 2).cast(int), word=np.where(full["score"] > 2, "x", "z")),
        "weighed": full.rename({"w": "weight"}),
        "named": full.select(
            "reference_subject", "probe_subject", "reference", "probe", "score", name=pl.col("kind") + "_1"
        ),
        "genuine": table.filter(same).select("score"),
        "impostor": table.filter(~same).select("score"),
        "matrix": full.pivot("probe", index="reference", values="score"),
        "people": full.select(sample="probe", subject="probe_subject", light="light", step="step")
        .unique()
        .sort("sample"),
    }
    layouts["nameless"] = layouts["people"].rename({"sample": "u", "subject": "us"}).with_columns(v=pl.col("u") + "x")
    layouts["twice"] = layouts["people"].with_columns(subject_id="subject")
    layouts["facts"] = layouts["people"].select("sample", site="light")
    for layout, frame in layouts.items():
        frame.write_csv(f"{name}-{layout}.csv")
    for layout, frame in (("table", full), ("listing", layouts["people"])):
        frame.write_csv(f"{name}-{layout}-tilde.csv", separator="~")
        Path(f"{name}-{layout}-ebcdic.csv").write_bytes(frame.write_csv().encode("cp037"))
        with pytest.importorskip("xlsxwriter").Workbook(f"{name}-{layout}.xlsx") as book:
            for sheet in ("one", "two"):
                frame.select(frame.columns[:6]).write_excel(book, sheet)
    full.select("score", "reference_subject", "probe", "label", "probe_subject").write_csv(
        f"{name}-table-headless.csv", include_header=False
    )
    layouts["people"].select("light", "subject", "sample").write_csv(
        f"{name}-listing-headless.csv", include_header=False
    )
    key.select("label", "probe", "reference", other=1 - pl.col("label")).write_csv(
        f"{name}-swapped.csv", include_header=False
    )
    listing = layouts["people"]
    listing.filter(pl.col("step") < 2).select("sample", template="subject", w=pl.col("step") + 1).write_csv(
        f"{name}-models.csv"
    )
    listing.filter(pl.col("step") < 3).select("sample", template="subject").write_csv(f"{name}-wider.csv")
    for side, steps in (("gallery", [0]), ("probes", [3, 4])):
        listing.filter(pl.col("step").is_in(steps)).select("sample").write_csv(f"{name}-{side}.csv")
    pl.DataFrame({"same": listing["subject"][::2] == listing["subject"][1::2]}).write_csv(f"{name}-same.csv")
    centres = people.normal(size=(SUBJECTS, 8))
    owners = layouts["people"]["subject"].str.slice(1).cast(int).to_numpy()
    np.save(f"{name}.npy", centres[owners] + rng.normal(0, 0.4, (len(owners), 8)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """``a`` and ``b`` are two systems on the same trials, and ``o`` is the first on other people."""
    with contextlib.chdir(tmp_path_factory.mktemp("options")):
        for seed, (name, prefix) in enumerate((("a", "s"), ("b", "s"), ("o", "t"))):
            write_set(name, prefix, seed)
        write_set("again", "s", 9)
        pl.read_csv("again-full.csv").with_columns(pl.col("probe") + "x").write_csv("again.csv")
        pl.DataFrame({"score": [3, 1, 4], "label": ["target", "nontarget", "spoof"]}).write_csv("asv.csv")
        np.save("outside.npy", np.random.default_rng(5).normal(size=(30, 8)))
        verdet.choose_threshold("o-full.csv", max_far=0.3, calibrate=True, save="policy.json")
        verdet.choose_threshold("o-full.csv", max_far=0.01, max_frr=0.1, review=True, save="two.json")
        Path("taken").mkdir()
        for name in ("taken/dev.csv", "taken/test.csv", "taken.csv"):
            Path(name).touch()
        return Path.cwd()


class Use(NamedTuple):
    """How an option can act. ``@`` stands for the name of a data set."""

    value: str = ""
    beside: str = ""
    data: str = "@-full.csv"


VECTORS = "--embeddings @.npy --samples a-people.csv"
ATTEMPTS = "--attempt go --frame step --min-matches 2"
USES = {
    "where": Use("light=day"),
    "subject": Use("who", "", "@-bare.csv"),
    "subject_pattern": Use("'(.*)/'", "", "@-ids.csv"),
    "columns": Use("score,reference_subject,probe,label,probe_subject", "", "@-table-headless.csv"),
    "encoding": Use("cp037", "", "@-table-ebcdic.csv"),
    "separator": Use("'~'", "", "@-table-tilde.csv"),
    "sheet": Use("two", "", "@-table.xlsx"),
    "score": Use("finger"),
    "label": Use("kind", "--positive ours"),
    "positive": Use("ours", "--label kind"),
    "negative": Use("theirs", "--label kind"),
    "others": Use("negative", "--label three --positive ours"),
    "label_pattern": Use("'(.*)_'", "--label name --positive ours", "@-named.csv"),
    "ignore": Use("weight", "", "@-weighed.csv"),
    "score_of": Use("said", "", "@-sure.csv"),
    "decision_positive": Use("0", "--decision opened", "@-log.csv"),
    "lower_is_positive": Use("", "--score gap"),
    "point_method": Use("nearest", "--show tar%0.01"),
    "asv_scores": Use("asv.csv", "--show tdcf21"),
    "costs": Use("1,2,3", "--show adcf --attack-type trick"),
    "priors": Use("0.5,0.3,0.2", "--show adcf --attack-type trick"),
    "digits": Use("6"),
    "export": Use("written/tables.md"),
    "max_fnr": Use("0.4"),
    "missing": Use("drop", "", "@-holes.csv"),
    "missing_value": Use("-99", "--missing reject", "@-marked.csv"),
    "reference": Use("u", "--probe v", "@-hidden.csv"),
    "probe": Use("v", "--reference u", "@-hidden.csv"),
    "reference_subject": Use("us", "--probe-subject vs --probe v", "@-hidden.csv"),
    "probe_subject": Use("vs", "--reference-subject us --probe v", "@-hidden.csv"),
    "key": Use("a-key.csv", "--subject-pattern '(.*)/'", "@-unlabelled.csv"),
    "key_columns": Use(
        "label,probe,reference,other", "--key a-swapped.csv --subject-pattern '(.*)/'", "@-unlabelled.csv"
    ),
    "key_by_row": Use("", "--key a-key.csv --subject-pattern '(.*)/'", "@-alone.csv"),
    "metadata": Use("a-facts.csv", "--where probe_site=day"),
    "genuine_scores": Use("a-genuine.csv", "--impostor-scores a-impostor.csv --independent", ""),
    "impostor_scores": Use("a-impostor.csv", "--genuine-scores a-genuine.csv --independent", ""),
    "matrix": Use("", "--subject-pattern '(.*)/'", "@-matrix.csv"),
    "independent": Use("", "", "@-bare.csv"),
    "people": Use("10"),
    "time": Use("when"),
    "attack": Use("mask", "--label truth --positive good --negative bad"),
    "attack_type": Use("trick"),
    "weight": Use("w"),
    "count": Use("w"),
    "decision": Use("opened", "", "@-log.csv"),
    "embeddings": Use("@.npy", "--samples a-people.csv", ""),
    "samples": Use("a-people.csv", "--embeddings @.npy", ""),
    "metric": Use("dot", VECTORS, ""),
    "templates": Use("a-models.csv", VECTORS, ""),
    "template_weight": Use("w", f"{VECTORS} --templates a-models.csv", ""),
    "test_templates": Use("o-wider.csv", f"{VECTORS} --test o.npy --test-samples o-people.csv", ""),
    "dev_templates": Use("o-wider.csv", f"{VECTORS} --dev o.npy --dev-samples o-people.csv", ""),
    "interleaved": Use("", f"{VECTORS} --key a-same.csv", ""),
    "center": Use("outside.npy", VECTORS, ""),
    "cohort": Use("outside.npy", VECTORS, ""),
    "cohort_top": Use("5", f"{VECTORS} --cohort outside.npy", ""),
    "gallery": Use("a-gallery.csv", VECTORS, ""),
    "probes": Use("a-probes.csv", VECTORS, ""),
    "pool": Use("mean", "--attempt go"),
    "save_scores": Use("written/scores.csv"),
    "tail": Use("0.4", VECTORS, ""),
    "distractors": Use("outside.npy", VECTORS, ""),
    "distance": Use("", "--score gap"),
    "ties": Use("reject"),
    "distance_for": Use("gap", "--score score --score gap --fuse mean"),
    "quality": Use("sharp", "--min-quality 0.05"),
    "min_quality": Use("0.05", "--quality sharp"),
    "normalize_by": Use("light"),
    "fuse": Use("mean", "--score score --score finger"),
    "calibrate": Use(),
    "attempt": Use("go", "--frame step --min-matches 2"),
    "frame": Use("step", "--attempt go --min-matches 2"),
    "min_matches": Use("2", "--attempt go --frame step"),
    "window": Use("4", ATTEMPTS),
    "max_frames": Use("3", ATTEMPTS),
    "gaps": Use("break", f"{ATTEMPTS} --quality sharp --min-quality 0.2"),
    "seed": Use("5"),
    "note": Use("model=v3"),
    "lang": Use("zh"),
    "confidence": Use("0.9"),
    "terms": Use("detection"),
    "interval": Use("wilson"),
    "replicates": Use("50", "--interval bootstrap"),
    "by": Use("light"),
    "traffic": Use("day=0.9,night=0.1", "--by light"),
    "impostor_traffic": Use("day=0.9,night=0.1", "--by light"),
    "prevalence": Use("0.01"),
    "far": Use("0.07"),
    "frr": Use("0.07"),
    "fpr": Use("0.07"),
    "tpr": Use("0.7"),
    "threshold": Use("1.5"),
    "show": Use("mincllr"),
    "eer_method": Use("hull"),
    "dcf": Use("0.1"),
    "cllr": Use(),
    "max_far": Use("0.4"),
    "max_frr": Use("0.4"),
    "max_fpr": Use("0.4"),
    "min_tpr": Use("0.6"),
    "max_alarm_rate": Use("0.2"),
    "min_precision": Use("0.5"),
    "review": Use("", "--max-far 0.01 --max-frr 0.05"),
    "max_review": Use("0.5", "--max-far 0.01 --max-frr 0.05 --review"),
    "cost_fp": Use("3", "--cost-fn w"),
    "cost_fn": Use("w", "--cost-fp 3"),
    "duration": Use("w"),
    "exclude": Use("a-probes.csv"),
    "top": Use("3"),
    "images": Use("taken"),
    "bins": Use("4"),
    "edges": Use("0,1"),
    "period": Use("week", "--time day"),
    "max_attack_rate": Use("0.4", "--attack-type trick"),
    "policy": Use("policy.json"),
    "folds": Use("3"),
    "test": Use("o-full.csv"),
    "save": Use("written/policy.json"),
    "test_key": Use("o-key.csv", "--key a-key.csv --test o-unlabelled.csv", "@-unlabelled.csv"),
    "test_samples": Use("o-people.csv", f"{VECTORS} --test o.npy", ""),
    "threshold_by": Use("light"),
    "budget": Use("shared", "--threshold-by light"),
    "basis": Use("observed"),
    "pick": Use("strict"),
    "dev": Use("o-full.csv"),
    "dev_key": Use("o-key.csv", "--key a-key.csv --dev o-unlabelled.csv", "@-unlabelled.csv"),
    "dev_samples": Use("o-people.csv", f"{VECTORS} --dev o.npy", ""),
    "allow_shared_subjects": Use("", "--dev again.csv"),
    "rank": Use("3"),
    "fpir": Use("0.1", "--where reference_subject!=s3"),
    "open_set": Use("", "--where reference_subject!=s3"),
    "gallery_size": Use("1000"),
    "tp": Use("9", "--fn 1"),
    "fn": Use("1", "--tp 9"),
    "fp": Use("3"),
    "tn": Use("30"),
    "expected_far": Use("0.1"),
    "expected_frr": Use("0.1", "--max-frr 0.3"),
    "power": Use("0.9", "--expected-far 0.1"),
    "out": Use("written/other"),
    "shares": Use("0.7,0.3"),
    "stratify": Use("light"),
    "overwrite": Use("", "--out taken"),
    "impostors": Use("7"),
    "genuine": Use("7"),
    "max_per_subject": Use("2"),
    "match": Use("light"),
    "differ": Use("light"),
    "sample": Use("v", "--subject us", "@-nameless.csv"),
    "report": Use("written/report.html"),
    "plots": Use("written/plots"),
    "plot_format": Use("svg", "--plots written/plots"),
    "curve": Use("written/curve.csv"),
}
FITTED = ("normalize_by", "fuse", "distance_for", "calibrate")
OF_DEV_DATA = ("dev", "dev_key", "dev_samples", "dev_templates", "allow_shared_subjects")
# Where a command needs something else.
OWN_USES = {
    **{("check", step): USES[step]._replace(beside=f"{USES[step].beside} --dev o-full.csv") for step in FITTED},
    **{("compare", dev): USES[dev]._replace(beside=f"{USES[dev].beside} --max-far 0.3") for dev in OF_DEV_DATA},
    **{("compare", step): USES[step]._replace(data="a-full.csv") for step in ("fuse", "distance_for")},
    **{
        ("counts", name): USES[name]._replace(beside="--tp 90 --fn 5")
        for name in ("max_frr", "max_fnr", "min_tpr", "prevalence")
    },
    **{
        ("split", role): USES[role]._replace(beside=f"{USES[role].beside} --subject-pattern '(.*)/'")
        for role in ("reference", "probe")
    },
    ("check", "max_review"): Use("0.5", "--policy two.json --max-far 0.01"),
    ("threshold", "period"): Use("month", "--time day --threshold-by period"),
    ("monitor", "missing_value"): Use("-99", "", "@-marked.csv"),
    ("monitor", "independent"): Use("", "--max-far 0.3", "@-bare.csv"),
    ("monitor", "max_attack_rate"): Use("0.4", "--attack-type trick"),
    ("monitor", "time"): Use("day"),
    ("counts", "replicates"): Use("50", "--interval bootstrap --fp 400 --tn 4000"),
    ("threshold", "replicates"): Use("50", "--interval bootstrap --test o-full.csv"),
    ("identify", "subject"): Use("us", "--embeddings a.npy --samples a-nameless.csv", ""),
    ("split", "count"): Use("w", "--independent", "@-counted.csv"),
    ("threshold", "dcf"): Use("0.1", "--pick cost"),
    ("threshold", "allow_shared_subjects"): Use("", "--test again.csv"),
    ("identify", "independent"): Use("", "--where step=0"),
    ("counts", "independent"): Use("", "--max-far 0.4"),
    ("split", "independent"): Use("", "", "@-bare.csv"),
    ("pairs", "ignore"): Use("subject_id", "", "@-twice.csv"),
    ("split", "ignore"): Use("subject_id", "", "@-twice.csv"),
    ("compare", "score_of"): Use("said", "", "a-sure.csv o-sure.csv"),
    **{
        (name, "decision_positive"): Use(
            "0", "--score-of said", "a-sure.csv o-sure.csv" if name == "compare" else "@-sure.csv"
        )
        for name in ("compare", "table")
    },
    ("threshold", "decision_positive"): Use("x", "--score-of word", "@-sure.csv"),
    ("compare", "dev_templates"): Use(
        "o-wider.csv", f"{VECTORS} --templates a-models.csv --dev o.npy --dev-samples o-people.csv --max-far 0.3", ""
    ),
    ("table", "period"): Use("month", "--time day --where period=2025-01"),
    ("table", "folds"): Use("3", "--show accuracy"),
    ("table", "prevalence"): Use("0.01", "--show ap"),
    ("errors", "decision_positive"): Use("x", "--score-of word", "@-sure.csv"),
    ("errors", "genuine_scores"): Use("a-genuine.csv", "--impostor-scores a-impostor.csv", ""),
    ("errors", "impostor_scores"): Use("a-impostor.csv", "--genuine-scores a-genuine.csv", ""),
    ("errors", "out"): Use("written/other.csv"),
    ("errors", "overwrite"): Use("", "--out taken.csv"),
    ("pairs", "out"): Use("written/other.csv"),
    ("pairs", "overwrite"): Use("", "--out taken.csv"),
    ("pairs", "subject"): Use("us", "--sample u", "@-nameless.csv"),
    ("pairs", "subject_pattern"): Use("'(.*)/'", "", "@-facts.csv"),
    ("pairs", "columns"): Use("light,subject,sample", "", "@-listing-headless.csv"),
    ("pairs", "encoding"): Use("cp037", "", "@-listing-ebcdic.csv"),
    ("pairs", "separator"): Use("'~'", "", "@-listing-tilde.csv"),
    ("pairs", "sheet"): Use("two", "", "@-listing.xlsx"),
}
# What each command needs in any case, and the options that take its place.
NEEDS = {
    "threshold": {"--max-far 0.3": ["--max-far", "--max-fpr"]},
    "check": {"--threshold 2": ["--threshold", "--policy", "--decision"], "--max-far 0.3": ["--max-far", "--max-fpr"]},
    "compare": {"--threshold 2": ["--threshold", "--policy"]},
    "monitor": {"--threshold 2": ["--threshold", "--policy"], "--dev a-full.csv": ["--dev", "--policy"]},
    "counts": {"--fp 1": ["--fp"], "--tn 50": ["--tn"]},
    "plan": {"--max-far 0.3": ["--max-far", "--max-fpr"]},
    "split": {"--out written/sets": ["--out"]},
    "pairs": {"--out written/pairs.csv": ["--out"]},
}
# These need an extra, a subject who stands out, no JSON, or a look at the memory. They have tests of their own.
ACT_ELSEWHERE = {
    "device": Use("cpu"),
    "scheduler": Use("nowhere"),
    "show_ids": Use(),
    "json": Use(),
    "block_size": Use("10"),
}
# They are about something that the plain input lacks, or repeat what it says already.
IDLE_ON_A_CLEAN_FILE = {
    "missing",
    "missing_value",
    "json",
    "block_size",
    "open_set",
    "key_by_row",
    "count",
    "overwrite",
    "metadata",
    "subject_pattern",
}
# split writes each row as it is. These only help it to find the header, the columns and the rows of a key.
ONLY_DESCRIBE_THE_FILE = {
    ("split", name)
    for name in (
        "score",
        "label",
        "positive",
        "negative",
        "missing",
        "others",
        "missing_value",
        "attack",
        "decision",
    )
}
ONLY_RECORDED = {"seed", "note", "lang", "terms", "digits"}
STUDIES = [name for name in COMMANDS if name != "demo"]


def command_line(name, use, *option):
    data = "@-people.csv" if name == "pairs" and use.data == Use().data else use.data
    words = [] if COMMANDS[name].input_help is None else shlex.split(data)
    words += [*shlex.split(use.beside), *option]
    for needed, in_its_place in NEEDS.get(name, {}).items():
        words += [] if set(in_its_place) & set(words) else needed.split()
    if name == "monitor" and "a-full.csv" in words[1:]:
        words[words.index("a-full.csv", 1)] = data
    line = [name]
    for before, word in zip(["", *words], words, strict=False):
        line.append(word.replace("@", "a"))
        if "@" in word and name == "compare":
            line += [before, word.replace("@", "b")] if before.startswith("--") else [word.replace("@", "b")]
    return [word.replace("tar%", "tar@") for word in line]


@pytest.fixture
def outcome(cli, folder, monkeypatch):
    """The JSON and the files written; or the error."""
    monkeypatch.chdir(folder)
    known = {}

    def of(line, keyword):
        if tuple(line) not in known:
            shutil.rmtree("written", ignore_errors=True)
            Path("written").mkdir()
            ran = cli(*line, "--json")
            files = {path: path.read_bytes() for path in Path("written").rglob("*.*")}
            known[tuple(line)] = ran.error if ran.status == 2 else ran.json | {"files": files}
        if isinstance(found := known[tuple(line)], str):
            return found
        return found | {"run": found["run"] | {"command": None, "time": None} if keyword in ONLY_RECORDED else None}

    return of


def cases(name):
    for option in COMMANDS[name].options:
        if (name, option.keyword) in ONLY_DESCRIBE_THE_FILE:
            continue
        use = OWN_USES.get((name, option.keyword)) or (USES | ACT_ELSEWHERE)[option.keyword]
        yield option.keyword, use, [option.flag, *shlex.split(use.value)]


@pytest.mark.parametrize("name", STUDIES)
def test_each_option_in_the_help_acts(outcome, name):
    faults = {}
    for keyword, use, option in cases(name):
        if keyword not in ACT_ELSEWHERE:
            given = outcome(command_line(name, use, *option), keyword)
            if isinstance(given, str) or given == outcome(command_line(name, use), keyword):
                faults[keyword] = given if isinstance(given, str) else "changes nothing"
    assert not faults, "\n".join(f"{keyword}: {fault.strip()}" for keyword, fault in faults.items())


@pytest.mark.parametrize("name", STUDIES)
def test_an_option_by_itself_acts_or_is_refused(outcome, name):
    ignored = []
    for keyword, use, option in cases(name):
        if keyword not in IDLE_ON_A_CLEAN_FILE and (use.beside or use.data != Use().data or keyword in ACT_ELSEWHERE):
            given = outcome(command_line(name, Use(), *option), keyword)
            ignored += [keyword] if given == outcome(command_line(name, Use()), keyword) else []
    assert not ignored, " ".join(ignored)


@pytest.mark.parametrize("name", STUDIES)
def test_the_options_of_other_commands_are_refused(outcome, name):
    function = getattr(verdet, "choose_threshold" if name == "threshold" else name)
    for keyword in USES.keys() - {option.keyword for option in COMMANDS[name].options}:
        flag = "--" + keyword.replace("_", "-")
        assert flag in outcome(command_line(name, Use(), flag, "1"), keyword)
        if keyword not in inspect.signature(function).parameters:
            with pytest.raises(verdet.InputError, match=f"'{keyword}' does not apply"):
                function(**{keyword: 1})
