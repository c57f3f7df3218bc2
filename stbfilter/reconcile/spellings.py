"""Dates and times as booking sheets spell them. What cannot be read raises ValueError."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, date, timedelta, timezone, tzinfo
from typing import Literal, NamedTuple

DateOrder = Literal["dmy", "mdy", "ymd"]

DAY_S = 86400
_YEARS = range(1971, 3000)
_SERIAL_DAY_0 = date(1899, 12, 30)  # spreadsheets count days from here
_MONTHS = (
    *("jan|ene|gen", "fe[bv]", "ma?r|maer", "a[pvb]r", "ma[yigj]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|aou|ago", "se[pt]", "o[ckut]t", "nov", "de[cz]|dic"),
)
_CLOCK = re.compile(
    r"""(?: (?P<h>\d\d?) (?: \s?[:.h]\s? (?P<m>\d\d) (?: [:.m] (?P<s>\d\d) s? )? | h | (?=\s?[ap]) )
          | (?P<packed>\d{3,6}) )
        (?(s) (?: [.,]\d+ | [:;]\d\d )? )  # a fraction, or a time code's frames
        \s* (?: (?P<half>[ap]) \.?\s? (?:m\.?)? | h | hrs | uhr )?
        \s* (?P<utc>z|utc|gmt)? (?: (?P<sign>[-+]) (?P<oh>\d\d?) :? (?P<om>\d\d)? )?""",
    re.VERBOSE,
)
_CLOCK_IN_DATE = re.compile(r"(?:(?<=\d)t|\s)(\d\d?[:h]\d\d.*)")
_SERIAL = re.compile(r"(\d{5})([.,]\d+)?")


class ClockTime(NamedTuple):
    """A time, which may be past 24:00."""

    seconds: int
    zone: tzinfo | None
    """If the text names one."""


def plain(text: str) -> str:
    """In lower case, with no accents and with single spaces."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return " ".join("".join(c for c in letters if not unicodedata.combining(c)).split())


def split_moment(text: str) -> tuple[str, str]:
    """The date, and the time if one follows it."""
    if serial := _SERIAL.fullmatch(text):
        return serial[1], f"0{serial[2]}0000" if serial[2] else ""
    clock = _CLOCK_IN_DATE.search(text)
    return (text[: clock.start()], clock[1]) if clock else (text, "")


def read_time(text: str) -> ClockTime:
    if re.fullmatch(r"[01][.,]\d{3,}", text):  # a share of a day, from a cell with no format
        return ClockTime(round(float(text.replace(",", ".")) * DAY_S), None)
    if not (found := _CLOCK.fullmatch(text)):
        raise ValueError
    parts = found.group("h", "m", "s")
    if packed := found["packed"]:
        digits = packed.zfill(len(packed) + len(packed) % 2)
        parts = digits[:2], digits[2:4], digits[4:]
    hour, minute, second = (int(part or 0) for part in parts)
    if hour >= 48 or max(minute, second) >= 60 or (found["half"] and hour > 12):
        raise ValueError
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    zone = UTC if found["utc"] else None
    if found["sign"]:
        offset = timedelta(hours=int(found["oh"]), minutes=int(found["om"] or 0))
        if offset > timedelta(hours=14):  # the end of a slot, as in 20:00-20:30
            raise ValueError
        zone = timezone(-offset if found["sign"] == "-" else offset)
    return ClockTime(hour * 3600 + minute * 60 + second, zone)


def readings(text: str) -> dict[DateOrder, date]:
    """The day that a date means in each order that fits it. A clear one fits them all."""
    numbers, words = re.findall(r"\d+", text), re.findall(r"[a-z]{3,}", text)
    # A weekday comes first, and in some languages it begins as March does.
    months = [n for w in words for n, start in enumerate(_MONTHS, 1) if re.match(start, w)]
    match numbers:
        case [serial] if _SERIAL.fullmatch(text):
            day = _SERIAL_DAY_0 + timedelta(days=int(serial))
            clear = str(day.year), str(day.month), str(day.day)
        case [packed] if len(packed) == len("20270131") and packed.startswith("20"):
            clear = packed[:4], packed[4:6], packed[6:]
        case [first, last] if months:
            year, number = (first, last) if len(first) == len("2027") else (last, first)
            clear = year, str(months[-1]), number
        case [first, middle, last] if len(first) == len("2027"):
            clear = first, middle, last
        case [first, middle, last]:
            return _valid(
                {
                    "dmy": (last, middle, first),
                    "mdy": (last, first, middle),
                    "ymd": (first, middle, last),
                }
            )
        case _:
            raise ValueError
    return _valid({"dmy": clear, "mdy": clear, "ymd": clear})


def fitting_orders(texts: Iterable[str]) -> list[DateOrder]:
    """Those that a sheet may be in. A short year comes last, unless the reader is told."""
    orders: list[DateOrder] = ["dmy", "mdy"]
    dotted = False
    for text in texts:
        fitting = readings(text)
        orders = [order for order in orders if order in fitting] or orders
        dotted |= bool(re.search(r"(?<!\d)\d\d?\. ?\d\d?\.", text))
    return orders[:1] if dotted else orders  # where dots are written, the day comes first


def _valid(candidates: dict[DateOrder, tuple[str, str, str]]) -> dict[DateOrder, date]:
    days = {}
    for order, (year, month, day) in candidates.items():
        try:
            found = date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
        except ValueError, OverflowError:
            continue
        if found.year in _YEARS:
            days[order] = found
    if not days:
        raise ValueError
    return days
