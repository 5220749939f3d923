"""Headers and cells as people spell them."""

import re
import unicodedata
from functools import lru_cache

_SPREADSHEET_ERRORS = ("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
MISSING_WORDS = ("", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", *_SPREADSHEET_ERRORS)
# As programs spell them: Nan and Na are people.
NO_ID_WORDS = ["NA", "N/A", "n/a", "#N/A", "<NA>", "nan", "NaN", "NULL", "null", "None", "\\N"]
# One value as PyTorch, NumPy, TensorFlow or a list prints it: tensor([0.55]), np.float32(0.55), [[0.55]].
PRINTED = (
    r"^(?:(?:(?:tf\.)?[tT]ensor|[aA]rray|(?:np|numpy)\.\w+)\([\[\s]*|\[[\[\s]*)([-+.\w]+)[\]\s]*(?:(?:,.*)?\)|\])$"
)


def nfkc(text: str) -> str:
    """One spelling for characters that look the same, such as é in one or two code points, or a full-width Ａ."""
    return unicodedata.normalize("NFKC", text)


@lru_cache(1 << 16)
def plain_name(name: str) -> str:
    """A header without case, spacing or a remark in brackets. A prediction keeps its remark: it is not the truth."""
    return re.sub(r"\s*\((?!.*(pred|预测)).*\)$|[\W_]+", "", nfkc(name).strip().casefold())


def remark(name: str) -> str:
    """What a header has in brackets, without case or spacing."""
    return plain_name(nfkc(name).partition("(")[2])


def words_of(name: str) -> list[str]:
    """The words of a header, in lower case: isFraud and is_fraud have the same."""
    return re.findall(r"[a-z]+|\d+|[^\W\da-z_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", nfkc(name)).casefold())


@lru_cache(1 << 12)
def plain_label(value: str) -> str:
    """A label without case or spacing; 1.0 and +1 are 1."""
    text = re.sub(PRINTED, r"\1", nfkc(value).strip()).casefold().replace("−", "-")
    whole = re.fullmatch(r"\+?(-?\d+)([.,]0*)?(e\+?0+)?", text)
    return whole[1] if whole else re.sub(r"(?<=.)[\s_-]+", "", text)


def is_counter(header: str) -> bool:
    """Whether a column of numbers with this header, such as id or No., only numbers things."""
    if words_of(header)[-1:] in (["id"], ["no"], ["index"], ["idx"], ["row"]):
        return True
    return bool(re.search(r"^(column_\d+|unnamed.*)$|编号|序号|[行卡账工]号", header, re.IGNORECASE))


def numbers_rows(header: str) -> bool:
    """Whether this header, such as a pandas index's, is never that of an id."""
    return bool(re.fullmatch(r"|unnamed\d+|index|no|row|序号|行号", plain_name(header)))


def is_total(cell: str) -> bool:
    return bool(re.fullmatch(r"all|(grand)?total|sum|mean|average|总计|合计|总和|均值|平均[值分]?", plain_name(cell)))
