"""Headers and cells as people spell them."""

import re
import unicodedata
from functools import lru_cache

MISSING_WORDS = ("", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-")
# As programs spell them: Nan and Na are people.
NO_ID_WORDS = ["NA", "N/A", "n/a", "#N/A", "<NA>", "nan", "NaN", "NULL", "null", "None", "\\N"]


@lru_cache(1 << 16)
def plain_name(name: str) -> str:
    """A header without case, spacing or a remark in brackets. A prediction keeps its remark: it is not the truth."""
    return re.sub(r"\s*\((?!.*(pred|预测)).*\)$|[\W_]+", "", unicodedata.normalize("NFKC", name).strip().casefold())


def remark(name: str) -> str:
    """What a header has in brackets, without case or spacing."""
    return plain_name(unicodedata.normalize("NFKC", name).partition("(")[2])


def plain_label(value: str) -> str:
    """A label without case or spacing; 1.0 and +1 are 1."""
    text = unicodedata.normalize("NFKC", value).strip().casefold().replace("−", "-")
    whole = re.fullmatch(r"\+?(-?\d+)([.,]0*)?(e\+?0+)?", text)
    return whole[1] if whole else re.sub(r"(?<=.)[\s_-]+", "", text)


def is_counter(header: str) -> bool:
    """Whether a column of numbers with this header, such as id or No., only numbers things."""
    return bool(re.search(r"^(column_\d+|unnamed.*|no\.)$|(^|[_\s])(id|no|index)$|编号|序号", header, re.IGNORECASE))


def numbers_rows(header: str) -> bool:
    """Whether this header, such as a pandas index's, is never that of an id."""
    return bool(re.fullmatch(r"|unnamed\d+|index|no|row|序号|行号", plain_name(header)))


def is_total(cell: str) -> bool:
    return bool(re.fullmatch(r"all|(grand)?total|sum|mean|average|总计|合计|总和|均值|平均[值分]?", plain_name(cell)))
