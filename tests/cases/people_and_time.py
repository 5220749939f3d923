import model
import numpy as np
import polars as pl

import verdet


def one_reference_a_person(rng, people=400):
    person = np.arange(people).repeat(5)
    probes = [f"q{n}" for n in range(len(person))]
    others = (person + rng.integers(1, people, len(person))) % people
    ids = pl.DataFrame({"reference": [f"r{n}" for n in (*person, *others)], "probe": probes * 2})
    return ids.hstack(model.independent(rng, len(person), len(person), 8))


def width(table, side="far", threshold=2.33, **options):
    measured = getattr(verdet.evaluate(table, threshold=threshold, **options).points[0], side)
    return measured.high - measured.low
