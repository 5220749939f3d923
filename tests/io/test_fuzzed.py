import contextlib
from pathlib import Path

from cases.reading import AS_SAVED
from helpers import write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import verdet
from verdet import InputError

PIECES = [
    "label",
    "score",
    "reference",
    "probe",
    "subject",
    "0",
    "1",
    "0.5",
    "-1",
    "nan",
    "inf",
    "target",
    "a",
    "本人",
    "1e999",
    "5%",
    '"',
    "#",
    "{",
    "'=",
]


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.sampled_from([*PIECES, "", " ", "\r"]), max_size=5), max_size=6),
    st.sampled_from(",; \t"),
    st.sampled_from(
        [
            {},
            {"matrix": True},
            {"key": "fuzz"},
            {"metadata": "fuzz"},
            {"missing": "reject"},
            {"missing": "drop", "by": "1"},
        ]
    ),
)
def test_fuzzed_text_gives_a_result_or_our_own_error(rows, separator, options):
    Path("fuzz").write_bytes("\n".join(separator.join(row) for row in rows).encode())
    with contextlib.suppress(InputError):
        assert "NaN" not in verdet.evaluate("fuzz", **options).to_json()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["gzip", "zip", "xz", "bzip2", "json lines", "utf-16", "gbk", "all quoted"]),
    st.integers(0, 200),
    st.binary(max_size=4),
    st.booleans(),
)
def test_damaged_files_give_a_result_or_our_own_error(form, at, noise, cut):
    content = Path(write("fuzz", AS_SAVED[form])).read_bytes()
    with contextlib.suppress(InputError):
        assert len(verdet.read(write("fuzz", content[:at] + noise + (b"" if cut else content[at + len(noise) :])))) > 0
