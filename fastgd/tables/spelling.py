"""How people write numbers and dates."""

import functools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from fastgd.arrays import Floats

BOOLEANS = {"true": 1.0, "false": 0.0}
CURRENCY = "[$€£¥₹₩]"
ISO = "ISO8601"

_DRESSED = re.compile(
    rf"(?P<before>\(|[-+]?) ?{CURRENCY}? ?(?P<inner>-?)(?P<digits>[\d.,][\d.,' ]*?)"
    rf"(?P<exponent>[eE][-+]?\d+)? ?(?P<unit>%|{CURRENCY})?(?P<after>[-)]?)"
)
_WITH_UNIT = re.compile(
    r"[-+]?[\d.,]*\d ?°?[^\W\d_]{1,8}[23²³]?(/\w+)?"
    r"|([A-Z]{1,3}\$|USD|EUR|GBP|CHF|CNY|JPY) ?-?[\d.,]+"
)
_ISO = re.compile(r"\d{4}-\d\d?-\d\d?([T ]|$)")
_DAYS = [
    *(f"%d{mark}%m{mark}%{year}" for mark in "/-." for year in "Yy"),
    *(f"%m{mark}%d{mark}%{year}" for mark in "/-" for year in "Yy"),
    *("%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%b %d, %Y"),
    *("%d %B %Y", "%B %d, %Y"),
]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S.%f")


@functools.cache
def _digits(decimal: str | None) -> re.Pattern[str]:
    """Where nothing shows which the decimal mark is, the other cannot group thousands."""
    point, groups = re.escape(decimal or "."), " '" + {".": ",", ",": ".", None: ""}[decimal]
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{2,3}})*[{groups}]\d{{3}})"
    return re.compile(rf"{whole}(?:{point}\d*)?|{point}\d+")


def number(text: str, decimal: str | None) -> float | None:
    """Return the value of 1.5, 1 234,5, $1,234.50, (12), 12- or 12%, or None for anything else."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    parts = _DRESSED.fullmatch(text) if len(text) < 400 else None
    if not (parts and _digits(decimal).fullmatch(parts["digits"])):
        return None
    signs = parts["before"] + parts["inner"] + parts["after"]
    if signs not in ("", "+", "-", "()"):
        return None
    digits = re.sub(rf"[^\d{decimal or '.'}]", "", parts["digits"]).replace(",", ".")
    value = float(digits + (parts["exponent"] or "")) / (100 if parts["unit"] == "%" else 1)
    return value if signs in ("", "+") else -value


def looks_numeric(text: str) -> bool:
    """Return whether ``text`` is meant as a number, under either decimal mark."""
    return number(text, ".") is not None or number(text, ",") is not None


def has_unit(text: str) -> bool:
    return bool(_WITH_UNIT.fullmatch(text))


def decimal_mark(cells: Iterable[str], doubt_points: bool) -> tuple[str | None, str | None]:
    """Return the mark that the cells show, or else any cell whose value depends on it."""
    votes, doubtful = {".": 0, ",": 0}, None
    for cell in cells:
        if "," in cell or "." in cell:
            point, comma = (number(cell, mark) is not None for mark in ".,")
            if point and comma and re.match("-?[$£]", cell):
                comma = False
            if point != comma:
                votes["." if point else ","] += 1
            elif point and ("," in cell or doubt_points):
                doubtful = doubtful or cell
            if max(votes.values()) > 50:
                break
    return (max(votes, key=votes.__getitem__), None) if any(votes.values()) else (None, doubtful)


def date_formats(text: str) -> list[str]:
    """Return each format of the day under which ``text`` is a date, with or without a time."""
    if _ISO.match(text):
        return [ISO]
    if re.fullmatch(r"(19|20)\d\d-(0\d|1[012])", text):
        return ["%Y-%m"]
    if re.fullmatch(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d", text):  # a version
        return []
    if not (len(text) < 40 and re.search(r"\d\D+\d", text)) or looks_numeric(text):
        return []
    times = _TIMES[1:] if ":" in text else _TIMES[:1]
    return [day for day in _DAYS if any(_fits(text, day + time) for time in times)]


def likely_date_formats(texts: list[str], expected: str | None = None) -> list[str]:
    """Return the formats that fit a sample best, if they fit most of it."""
    sample = texts[:: len(texts) // 20 + 1]
    if expected and 2 * np.isnan(dates(sample, expected)).sum() < len(sample):
        return [expected]
    votes = Counter(format for text in sample for format in date_formats(text))
    best = max(votes.values(), default=0)
    return [format for format, count in votes.items() if count == best > len(sample) / 2]


def _fits(text: str, format: str) -> bool:
    try:
        return bool(datetime.strptime(text, format))
    except ValueError:
        return False


def dates(texts: list[str], format: str) -> Floats:
    """Return days since 1970, or NaN for each text that is neither in ``format`` nor ISO 8601."""
    values, out = np.array(texts, object), np.full(len(texts), math.nan)
    timed = any(code in format for code in ("%H", "%I", "%T"))
    for form in [] if format == ISO else [format + time for time in _TIMES[: 1 if timed else None]]:
        if (left := np.isnan(out)).any():
            stamps = pd.to_datetime(values[left], format=form, errors="coerce", utc=True)
            if "%y" in form:  # 50 is 1950
                stamps = stamps.where(~(stamps.year >= 2050), stamps - pd.DateOffset(years=100))
            out[left] = days(stamps)
    left = np.flatnonzero(np.isnan(out))
    left = left[[bool(_ISO.match(text)) for text in values[left]]]
    out[left] = days(pd.to_datetime(values[left], format=ISO, errors="coerce", utc=True))
    return out


def days(stamps: Any) -> Floats:
    """Return dates as days since 1970 (UTC, if they have a zone), and durations as days."""
    kind = f"{stamps.dtype.kind}8[us]"
    micro = stamps.to_numpy(kind, na_value=np.array("NaT", kind)[()])
    return np.where(np.isnat(micro), math.nan, micro.view(np.int64) / 86_400e6)
