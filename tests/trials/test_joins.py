import numpy as np
import polars as pl
import pytest
from cases.other_inputs import lines, numbered
from helpers import write

import verdet
from verdet import InputError
from verdet.trials.joins.matching import matching_rows

SCORES = "one,other,score / a1,a2,.9 / a1,b2,.2 / b1,b2,.8 / b1,a2,.1"


KEY = "one,other,label / a1,b2,0 / a1,a2,1 / b1,a2,0 / b1,b2,1"


@pytest.mark.parametrize(
    ("scores", "key"),
    [
        (numbered(SCORES), KEY),
        *((numbered(SCORES, name), numbered(KEY, name)) for name in ("", "序号", "No.", "id", "Unnamed: 0")),
        (SCORES.replace(" / ", " / x,").replace("one", "site,one"), KEY),
        (SCORES, numbered("one,other / a1,a2 / b1,b2")),
        ("id,txn,score / 1,a,.9 / 2,b,.8 / 3,c,.2 / 4,d,.1", "id,txn,label / 1,c,0 / 2,a,1 / 3,d,0 / 4,b,1"),
        *(
            (f"{name},score,rank / 1,.1,4 / 2,.2,3 / 3,.8,2 / 4,.9,1", f"{name},{key}")
            for name in ("id", "index", "序号")
            for key in ("label / 1,0 / 2,0 / 3,1 / 4,1", "label,site / 1,0,x / 2,0,y / 3,1,x / 4,1,y")
        ),
        ("id,sum,score / 1,5,.1 / 2,6,.2 / 3,7,.8 / 4,5,.9", "id,sum,label / 1,5,0 / 2,6,0 / 3,7,1 / 4,5,1"),
        ("txn,flag,score / a,0,.1 / b,0,.2 / c,1,.8 / d,1,.9", "txn,site,label / d,x,1 / a,x,0 / c,y,1 / b,y,0"),
        ("no,sum,score / 1,5,.1 / 2,6,.2 / 3,7,.8 / 4,5,.9", "no,sum,label / 1,5,0 / 2,6,0 / 3,7,1 / 4,5,1"),
        ("id,score / 1,.1 / 2,.2 / 3,.8 / 4,.9", "txn,label / 4,1 / 1,0 / 3,1 / 2,0"),
        ("id,score / 1,.9 / 2,.8 / 3,.2 / 4,.1", "id,site,label / 1,x,1 / 2,x,1 / 3,y,0 / 4,x,0"),
        ("id,site,score / 1,x,.9 / 2,x,.8 / 3,y,.2 / 4,x,.1", "id,site,label / 4,x,0 / 2,x,1 / 3,y,0 / 1,x,1"),
        ("id,site,score / 1,x,.9 / 2,x,.8 / 3,y,.2 / 4,x,.1", "id,site,label / 1,x,1 / 2,x,1 / 3,y,0 / 4,x,0"),
    ],
)
def test_row_numbers_do_not_spoil_a_join(scores, key):
    trials = verdet.read(write("s", lines(scores)), key=write("k", lines(key)))
    assert sorted(zip(trials.score, trials.kinds, strict=True)) == [(0.1, 0), (0.2, 0), (0.8, 1), (0.9, 1)]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("one,label / a1,0 / a1,1 / b1,0 / b1,1", "k, row 3.*another label"),
        (KEY.replace(",0", ",x").replace(",1", ",y"), "Column 'label' of k holds"),
        (KEY.replace("b1,a2,0", "b1,a2,"), "k, row 4, column 'label': the label is blank"),
    ],
)
def test_a_fault_in_the_key_is_found_there(key, message):
    with pytest.raises(InputError, match=message):
        verdet.read(write("s", lines(SCORES)), key=write("k", lines(key)))


@pytest.mark.parametrize("header", ["序号,图片,person_id", ",name,人员", "sample,用户"])
def test_sample_tables_and_metadata(header):
    rows = "a1,a / a2,a / b1,b / b2,b"
    table = write("m", lines(f"{header} / {rows}" if header.count(",") == 1 else header + numbered(f"x / {rows}")[2:]))
    assert set(verdet.pairs(table).frame["reference"]) == {"a1", "a2", "b1"}
    trials = verdet.read(write("s", lines(SCORES)), reference="one", probe="other", metadata=table)
    assert trials.kinds.tolist() == [1, 0, 1, 0]


def test_matching_tells_close_hashes_apart_and_keeps_copies_in_order(rng):
    held = rng.choice(np.array([5, 2**40 + 900, 2**40, 2**63, 2**40 + 500], np.uint64), 1500)
    wanted = rng.permutation(held)
    rows = matching_rows(wanted, held)
    assert np.array_equal(held[rows], wanted) and sorted(rows) == list(range(1500))
    assert (np.diff(rows[wanted == 2**40]) > 0).all()


def test_categorical_ids_join():
    scores = pl.DataFrame({"id": pl.Series(["a", "b"], dtype=pl.Categorical), "score": [0.1, 0.9]})
    assert verdet.read(scores, key={"id": ["b", "a"], "label": [1, 0]}).score.tolist() == [0.9, 0.1]
