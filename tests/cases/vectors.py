"""Made-up people with vectors, the files that toolkits keep them in, and plain versions of the protocols."""

import struct
from pathlib import Path

import numpy as np


def people(seed=0, subjects=12, each=6, width=16, noise=0.9, prefix="s"):
    """A vector under each id, such as s03/u2.wav."""
    rng = np.random.default_rng(seed)
    return {
        f"{prefix}{who:02}/u{n}.wav": (0.4 + centre + rng.normal(0, noise, width)).astype(np.float32)
        for who, centre in enumerate(rng.normal(size=(subjects, width)))
        for n in range(each)
    }


def owner(sample):
    return sample.partition("/")[0]


def shuffled(items, seed=1):
    items = list(items)
    return [items[place] for place in np.random.default_rng(seed).permutation(len(items))]


def write_lines(name, rows):
    Path(name).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows), "utf-8")
    return name


def write_ark(name, vectors, kind="f"):
    """With its scp beside it."""
    places = []
    with Path(name).open("wb") as file:
        for key, vector in vectors.items():
            file.write(f"{key} ".encode())
            places.append((key, f"{name}:{file.tell()}"))
            file.write(
                b"\0B" + kind.upper().encode() + b"V \4" + struct.pack(f"<i{len(vector)}{kind}", len(vector), *vector)
            )
    write_lines(Path(name).with_suffix(".scp"), places)
    return name


def cosine(a, b):
    a, b = np.asarray(a, float), np.asarray(b, float)
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def normalized(a, b, center=0, cohort=None, top=None):
    a, b = np.asarray(a, float) - center, np.asarray(b, float) - center
    if cohort is None:
        return cosine(a, b)
    closest = (sorted(cosine(side, other - center) for other in cohort)[-(top or len(cohort)) :] for side in (a, b))
    return sum((cosine(a, b) - np.mean(own)) / np.std(own) for own in closest) / 2


def pooled(members):
    """From (vector, medium, weight)."""
    media = {medium for _, medium, _ in members}
    return sum(np.mean([w * np.asarray(v, float) for v, own, w in members if own == m], 0) for m in media)
