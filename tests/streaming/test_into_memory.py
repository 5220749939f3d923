"""What cannot be done on streamed trials is done in memory, if they fit."""

import pytest
from helpers import figures

import verdet
from verdet import limits
from verdet.embeddings import all_pairs
from verdet.streaming import spilled

NEED_MEMORY = [
    (verdet.evaluate, {"calibrate": True}),
    (verdet.evaluate, {"normalize_by": "GROUP"}),
    (verdet.evaluate, {"folds": "GROUP"}),
    (verdet.evaluate, {"interval": "bootstrap", "replicates": 50}),
    (verdet.evaluate, {"by": "GROUP", "traffic": "SHARES"}),
    (verdet.choose_threshold, {"calibrate": True, "max_far": 0.2}),
    (verdet.check, {"threshold": 0.5, "max_far": 0.2, "interval": "bootstrap", "replicates": 50}),
    (verdet.diagnose, {}),
]


@pytest.fixture(params=["embeddings", "shards"])
def source(request):
    if request.param == "shards":
        request.getfixturevalue("sharded")
        return ["shards"], {"positive": "ours"}, {"GROUP": "site", "SHARES": "x=0.9,y=0.1"}
    vectors, samples = request.getfixturevalue("people")
    return [], {"embeddings": vectors, "samples": samples}, {"GROUP": "probe_device", "SHARES": "a=0.9,b=0.1"}


@pytest.mark.parametrize(("study", "options"), NEED_MEMORY)
def test_past_the_block_size(source, monkeypatch, study, options):
    inputs, reading, words = source
    options = reading | {keyword: words.get(value, value) for keyword, value in options.items()}
    expected = study(*inputs, **options)
    monkeypatch.setattr(spilled, "ROWS_IN_MEMORY", 100)
    monkeypatch.setattr(all_pairs, "PAIRS_IN_MEMORY", 100)
    assert not isinstance(verdet.read(*inputs, **reading), verdet.Trials)
    assert figures(study(*inputs, **options)) == figures(expected)
    with pytest.raises(verdet.InputError, match="fit in memory. Leave out block_size="):
        study(*inputs, **options, block_size=50)
    monkeypatch.setattr(limits, "free_memory", lambda: 10_000)
    with pytest.raises(verdet.InputError, match="fit in memory. These take .* GB or more"):
        study(*inputs, **options)
    assert figures(study(*inputs, **options, block_size=10**7)) == figures(expected)
