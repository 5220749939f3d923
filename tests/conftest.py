import json
import os
from dataclasses import dataclass
from pathlib import Path

import model
import numpy as np
import polars as pl
import pytest
from hypothesis import settings

from verdet.cli.run import run

pytest.register_assert_rewrite("cases")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

REFERENCE = Path(os.environ.get("VERDET_REFERENCE", Path(__file__).parents[2] / "shared"))


@pytest.fixture
def data():
    """Other people's public score files, read in place."""
    if not (REFERENCE / "data").exists():
        pytest.skip("other people's data is not part of this project; set VERDET_REFERENCE to the folder above it")
    return REFERENCE / "data"


@pytest.fixture
def edge_cases():
    cases = json.loads((Path(__file__).parent / "fixtures" / "edge-cases.json").read_text("utf-8"))["cases"]
    return {case["name"]: case for case in cases}


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@dataclass
class Ran:
    status: int
    out: str
    error: str

    @property
    def json(self):
        assert self.out, self.error
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))

    @property
    def text(self):
        return " ".join(self.out.split())


@pytest.fixture
def cli(capsys):
    def verdet(*arguments):
        status = run([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return verdet


@pytest.fixture
def people(rng):
    """Whole-numbered vectors, whose dot products are exact in any order."""
    subject = rng.permutation(np.repeat(np.arange(70), rng.integers(1, 9, 70)))
    vectors = (rng.normal(0, 30, (70, 16))[subject] + rng.normal(0, 25, (len(subject), 16))).round()
    samples = pl.DataFrame(
        {"sample": np.arange(len(subject)), "subject": subject, "device": rng.choice(["a", "b"], len(subject))}
    )
    return vectors, samples


@pytest.fixture
def sharded(rng):
    table = model.table(rng, 50, mu=2.5)
    table = table.with_columns(
        pl.col("label").replace_strict({1: "ours", 0: "theirs"}), site=rng.choice(["x", "y"], len(table))
    )
    Path("shards").mkdir()
    for number, part in enumerate(table.iter_slices(4000)):
        part.write_parquet(f"shards/{number}.parquet") if number % 2 else part.write_csv(f"shards/{number}.csv")
    Path("shards/_SUCCESS").touch()
    return table


@pytest.fixture
def dev(rng):
    return model.independent(rng, 400, 1500)


@pytest.fixture
def test(rng):
    return model.independent(rng, 500, 2000)
