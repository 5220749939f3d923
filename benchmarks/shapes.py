"""`evaluate` on awkward inputs, each beside its clean twin. Run: python benchmarks/shapes.py [SECTION...]"""

import gzip

import polars as pl
from speed import MANY, plain, with_subjects
from timing import cached, command, row, run_sections, script, trials, with_sample_ids


def beside(twin, name, shapes):
    clean = command("evaluate", *twin, repeats=2)[0]
    for work, arguments in shapes.items():
        row(work, command("evaluate", *arguments, repeats=2), name, clean, as_multiple=True)


def values():
    shapes = {
        "Heavy ties": [cached("ties.csv", lambda: trials(MANY).with_columns(pl.col("score").round(1)))],
        "Sorted": [cached("sorted.csv", lambda: trials(MANY).sort("score"))],
        "Balanced classes": [cached("balanced.csv", lambda: trials(MANY, genuine=0.5))],
        "1,000 groups": [
            cached("groups.csv", lambda: trials(MANY).with_columns(site=pl.int_range(pl.len()) % 1000)),
            "--by",
            "site",
        ],
    }
    beside([plain()], "plain CSV", shapes)


def formats():
    def chinese():
        table = trials(MANY).select(标签=pl.col("label").replace_strict({1: "本人", 0: "非本人"}), 分数="score")
        return table.write_csv().encode("gbk")

    shapes = {
        "Single spaces": [cached("spaces.txt", lambda: trials(MANY), separator=" ")],
        "Runs of spaces": [cached("aligned.txt", lambda: plain().read_bytes().replace(b",", b"   "))],
        "Semicolons, decimal commas": [cached("commas.csv", lambda: trials(MANY), separator=";", decimal_comma=True)],
        "gzip": [cached("plain.csv.gz", lambda: gzip.compress(plain().read_bytes(), 6))],
        "GBK": [cached("gbk.csv", chinese)],
        "Parquet": [cached("plain.parquet", lambda: trials(MANY))],
        "JSON Lines": [cached("plain.jsonl", lambda: trials(MANY))],
    }
    beside([plain()], "plain CSV", shapes)
    beside([plain(1_000_000)], "CSV of 1M rows", {"xlsx, 1M rows": [cached("plain.xlsx", lambda: trials(1_000_000))]})


def ids():
    def listed():
        return with_sample_ids(trials(MANY, 5000))

    scores = cached("kaldi-scores", lambda: listed().drop("label"), separator=" ", include_header=False)
    key = cached(
        "kaldi-key",
        lambda: listed().drop("score").sample(fraction=1, shuffle=True, seed=0),
        separator=" ",
        include_header=False,
    )
    long = cached(
        "long-ids.csv", lambda: with_sample_ids(trials(MANY, 5000), "datasets/faces/evaluation/{}/capture-{}.jpg")
    )
    beside([cached("ids.csv", listed)], "short ids", {"Long ids": [long], "A shuffled key": [scores, "--key", key]})
    million = cached("million.csv", lambda: trials(MANY, 1_000_000, genuine=0.1))
    beside([with_subjects()], "5,000 subjects", {"A million subjects": [million]})
    row("A million subjects", command("evaluate", million, repeats=1), "pandas + scikit-learn", script(million, 1))


def growth():
    for smaller, larger in ((1000, 1_000_000), (1_000_000, MANY), (MANY, 10 * MANY)):
        row(
            f"{larger:,} rows",
            command("evaluate", plain(larger), repeats=2),
            f"{smaller:,} rows",
            command("evaluate", plain(smaller), repeats=2),
            as_multiple=True,
        )


if __name__ == "__main__":
    run_sections([values, formats, ids, growth])
