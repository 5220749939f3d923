import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from verdet.cli.run import run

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
