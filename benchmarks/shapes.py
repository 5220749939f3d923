"""`evaluate` on awkward inputs, beside its clean twin and a script. Run: python benchmarks/shapes.py [SECTION...]"""

import gzip

import polars as pl
from speed import MANY, plain, with_subjects
from timing import cached, command, row, run_sections, script, trials, with_sample_ids


def beside(twin, name, shapes):
    """A shape is a file, the command's options, and the script's."""
    clean = command("evaluate", twin)[0]
    for work, (path, options, reading) in shapes.items():
        ours = command("evaluate", path, *options, repeats=2)
        row(work, ours, name, clean, as_multiple=True)
        row(work, ours, "the script", script(path, 1, **reading))


def values():
    groups = cached("groups.csv", lambda: trials(MANY).with_columns(site=pl.int_range(pl.len()) % 1000))
    shapes = {
        "Heavy ties": (cached("ties.csv", lambda: trials(MANY).with_columns(pl.col("score").round(1))), [], {}),
        "Sorted": (cached("sorted.csv", lambda: trials(MANY).sort("score")), [], {}),
        "Balanced classes": (cached("balanced.csv", lambda: trials(MANY, genuine=0.5)), [], {}),
        "1,000 groups": (groups, ["--by", "site"], {"by": "site"}),
    }
    beside(plain(), "plain CSV", shapes)


def formats():
    def chinese():
        table = trials(MANY).with_columns(pl.col("label").replace_strict({1: "本人", 0: "非本人"}))
        return table.write_csv().encode("gbk")

    aligned = cached("aligned.txt", lambda: plain().read_bytes().replace(b",", b"   "))
    commas = cached("commas.csv", lambda: trials(MANY), separator=";", decimal_comma=True)
    shapes = {
        "Single spaces": (cached("spaces.txt", lambda: trials(MANY), separator=" "), [], {"sep": " "}),
        "Runs of spaces": (aligned, [], {"sep": r"\s+"}),
        "Semicolons, decimal commas": (commas, [], {"sep": ";", "decimal": ","}),
        "gzip": (cached("plain.csv.gz", lambda: gzip.compress(plain().read_bytes(), 6)), [], {}),
        "GBK": (cached("chinese.csv", chinese), [], {"encoding": "gbk", "positive": "本人"}),
        "Parquet": (cached("plain.parquet", lambda: trials(MANY)), [], {}),
        "JSON Lines": (cached("plain.jsonl", lambda: trials(MANY)), [], {"lines": True}),
    }
    beside(plain(), "plain CSV", shapes)
    workbook = cached("plain.xlsx", lambda: trials(1_000_000))
    beside(plain(1_000_000), "CSV of 1M rows", {"xlsx, 1M rows": (workbook, [], {})})


def ids():
    def listed():
        return with_sample_ids(trials(MANY, 5000))

    kaldi = {"separator": " ", "include_header": False}
    scores = cached("kaldi-scores", lambda: listed().drop("label"), **kaldi)
    key = cached("kaldi-key", lambda: listed().drop("score").sample(fraction=1, shuffle=True, seed=0), **kaldi)
    long = cached(
        "long-ids.csv", lambda: with_sample_ids(trials(MANY, 5000), "datasets/faces/evaluation/{}/capture-{}.jpg")
    )
    shapes = {"Long ids": (long, [], {}), "A shuffled key": (scores, ["--key", key], {"key": str(key)})}
    beside(cached("ids.csv", listed), "short ids", shapes)
    million = cached("million.csv", lambda: trials(MANY, 1_000_000, genuine=0.1))
    beside(with_subjects(), "5,000 subjects", {"A million subjects": (million, [], {})})


def growth():
    for smaller, larger in ((1_000_000, MANY), (MANY, 10 * MANY)):
        row(
            f"{larger:,} rows",
            command("evaluate", plain(larger), repeats=2),
            f"{smaller:,} rows",
            command("evaluate", plain(smaller), repeats=2),
            as_multiple=True,
        )


if __name__ == "__main__":
    run_sections([values, formats, ids, growth])
