import bz2
import gzip
import io
import lzma
import zipfile

ROWS = [("007", "1", "0.853"), ("7", "0", "0.125"), ("007", "0", "0.5"), ("8", "1", "0.75"), ("8", "0", "-0.25")]


def text(separator=",", header=("subject", "label", "score"), rows=ROWS, ending="\n"):
    return ending.join(separator.join(row) for row in [*([header] if header else []), *rows]) + ending


def relabelled(positive, negative):
    return [(who, positive if label == "1" else negative, score) for who, label, score in ROWS]


def zipped(files):
    with zipfile.ZipFile(stored := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stored.getvalue()


CHINESE = text(header=("用户", "标签", "相似度"), rows=relabelled("本人", "非本人"))


AS_SAVED = {
    "commas": text(),
    "tabs": text("\t"),
    "pipes": text("|"),
    "semicolons and decimal commas": text(";").replace(".", ","),
    "quoted decimal commas": text(rows=[(a, b, f'"{c.replace(".", ",")}"') for a, b, c in ROWS]),
    "runs of spaces": "  " + text("   ", ending=" \n "),
    "spaces and tabs": text(" \t", ending="\r\n"),
    "comma and space": text(", "),
    "full-width commas": text("，"),
    "windows lines": text(ending="\r\n"),
    "old mac lines": text(ending="\r"),
    "no last newline": text().strip(),
    "byte-order mark": "\ufeff" + text(),
    "utf-16": text("\t").encode("utf-16"),
    "gbk": CHINESE.encode("gbk"),
    "chinese": CHINESE,
    "gzip": gzip.compress(text().encode()),
    "xz": lzma.compress(text().encode()),
    "bzip2": bz2.compress(text().encode(), 1),
    "zip": zipped({"run/": "", "run/s.csv": text(), "__MACOSX/run/._s.csv": "x"}),
    "a line break in the header": text(header=('"Subject\nID"', "label", '"score\r\n(cosine,\nraw)"')),
    "a line break in the title": '"Door test\n2025",,\n' + text(),
    "a line break in a note": text(header=("subject", "label", "score", "note"), rows=[(*r, '"a\nb c"') for r in ROWS]),
    "spaces and decimal commas": text(" ").replace(".", ","),
    "row names from R": text(" ", rows=[(f'"{n}"', *row) for n, row in enumerate(ROWS, 1)]),
    "row names from R, between commas": text(rows=[(f'"{n}"', *row) for n, row in enumerate(ROWS, 1)]),
    "numbered rows that end in a separator": "trial;subject;label;score\n"
    + text(";", None, [(f'"{n}"', *r, "") for n, r in enumerate(ROWS)]),
    "a repeated header": text(rows=ROWS[:2]) + text(rows=ROWS[2:]),
    "all quoted": '"' + text('","', ending='"\n"')[:-1],
    "title": "Door test, 2025\n\n" + text(),
    "title with a usual name": "Score report,,\nrun,12,\n" + text(),
    "comment header": "# made by a script\n# " + text(" "),
    "excel hint": "sep=;\n" + text(";"),
    "empty rows": "\n" + text(ending="\n\n,,\n"),
    "trailing columns": text(ending=",,\n"),
    "some trailing commas": text().replace("0.5\n", "0.5,\n"),
    "pandas index": text(header=("", "subject", "label", "score"), rows=[(str(n), *row) for n, row in enumerate(ROWS)]),
    "case and spaces": text(header=("Subject ID", " LABEL", "Score (cosine)"), rows=relabelled("Genuine ", "IMPOSTOR")),
    "percent": text(
        rows=[(a, b, c) for (a, b, _), c in zip(ROWS, ("85.3%", "12.5 %", "50%", "75%", "-25%"), strict=True)]
    ),
    "float labels": text(rows=relabelled("1.0", "0.0")),
    "a label that names its column": text(
        header=("subject", "target", "score"), rows=relabelled("target", "nontarget")
    ),
    "inch mark": text(header=("subject", "label", "score", "note"), rows=[(*row, "ok") for row in ROWS]).replace(
        "0.5,ok", '0.5,5" screen'
    ),
    "two files joined": text().replace("\n8,1", "\n\ufeff8,1") + "\x1a",
    "json columns": '{"subject": ["007", "7", "007", "8", "8"], '
    '"label": [1, 0, 0, true, 0], "score": [0.853, 0.125, 0.5, 0.75, -0.25]}',
    "float ids": text().replace("8,1", "8.0,1"),
    "json lines": "\n".join(f'{{"subject": "{a}", "label": {b}, "score": {c}}}' for a, b, c in ROWS),
    **{
        f"{p}/{n}": text(rows=relabelled(p, n))
        for p, n in [
            ("1", "-1"),
            ("TRUE", "false"),
            ("Yes", "No"),
            ("target", "non-target"),
            ("bonafide", "spoof"),
            ("fraud", "legit"),
        ]
    },
}
