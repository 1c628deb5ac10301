"""Parse periods such as 2007, 2007Q4, Q4 2007, 2007M12 and dates."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache
from numbers import Real
from string.templatelib import Template
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._arrays import Array
from rocpaper.errors import InputError, Param
from rocpaper.io._grid import Column

LOCALES = ("en", "ru", "uz_Latn", "uz_Cyrl")
MAX_PERIOD_LENGTH = 60
CENTURY_START = 1940  # a two-digit year lies in the century that starts here
SPREADSHEET_EPOCH = date(1899, 12, 30)
_QUARTERS = {"1": 1, "2": 2, "3": 3, "4": 4, "i": 1, "ii": 2, "iii": 3, "iv": 4}
_YEAR = r"(?P<year>[12]\d{3})"
_SEP = r"[-\s/.:_,]*"
_NAME = r"(?P<name>[a-zа-я]{3,12})"
_TIME = r"(?:[t\s]\d\d?:\d\d.*)?"
_QUARTER = r"(?P<quarter>[1-4]|i{1,3}|iv)"
_QUARTER_WORD = r"[-\s]?(?:q|кв\.?|квартал|chorak|чорак)"
_AMBIGUOUS_DATE = re.compile(rf"(?P<left>\d\d?)[/-](?P<right>\d\d?)[/-]{_YEAR}{_TIME}")
_DECIMAL_YEAR = re.compile(r"(19|20)\d\d\.(25|50?|75)")
_YEAR_AND_NUMBER = re.compile(r"(\d{4})[-–/.,: ]?(\d\d?)")
_FORMATS = (
    rf"(?:yr)?{_YEAR}(?:\.0)?",
    rf"{_YEAR}{_SEP}q0?{_QUARTER}",
    rf"q0?{_QUARTER}{_SEP}{_YEAR}",
    rf"{_QUARTER}{_QUARTER_WORD}{_SEP}{_YEAR}",
    rf"{_YEAR}{_SEP}{_QUARTER}{_QUARTER_WORD}",
    rf"{_YEAR}(?:{_SEP}m|[-/])(?P<month>\d\d?)",
    rf"{_YEAR}\.?(?P<month>\d\d)",
    rf"(?P<month>\d\d?)[-/.]{_YEAR}",
    rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}",
    rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}{_TIME}",
    rf"(?:(?P<day>\d\d?){_SEP})?{_NAME}{_SEP}{_YEAR}",
    rf"{_NAME}{_SEP}(?P<day>\d\d?)[,\s]+{_YEAR}",
    rf"{_YEAR}{_SEP}(?:(?P<day>\d\d?){_SEP})?{_NAME}",
    rf"{_NAME}[-. ]+(?P<year>\d\d)",  # Excel's format for a month
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
)
_PATTERNS = list(map(re.compile, _FORMATS))
# The World Bank's "1960 [YR1960]", and "year" and "as of" in Russian and Uzbek.
_AFFIXES = re.compile(
    r" ?\[yr\w+\]$|(?<=\d)[- ]?(г\.?|года?|yil|йил)(?!\w)"
    r"|^(по состоянию )?на | (holatiga|ҳолатига)$"
)
# A footnote, or a flag for a provisional, estimated or revised value.
_FOOTNOTE = re.compile(r"( ?[*†]+|(?<=\d) ?([per]|\([a-z]\)|\[\w\]))$")


@dataclass(frozen=True, order=True)
class Period:
    first: int  # the first month, counted from January of year 0
    months: int

    def __str__(self) -> str:
        year, month = divmod(self.first, 12)
        suffixes = {12: "", 3: f"Q{month // 3 + 1}", 1: f"-{month + 1:02}"}
        if self.months in suffixes and not month % self.months:
            return f"{year}{suffixes[self.months]}"
        return f"{Period(self.first, 1)}/{Period(self.first + self.months - 1, 1)}"

    def extend_to(self, months: int) -> Period:
        return self if months == self.months else Period(self.first // months * months, months)


def parse_period(value: Any, day_first: Any = None, date_format: str | None = None) -> Period:
    """Parse one value. A date represents its month, and `day_first` disambiguates 03/04/2007."""
    if isinstance(value, Period):
        return value
    if isinstance(value, pd.Period):  # the name of a fiscal period is not its calendar position
        return _join_months(value.start_time.date(), value.end_time.date())
    if isinstance(value, date):
        return Period(12 * value.year + value.month - 1, 1)
    if isinstance(value, Real):
        if value % 1:
            raise InputError(f"{value} is not a period. Write it as 2007Q4 or 2007-12")
        value = int(float(value))
    if period := _apply_format(value, date_format):
        return period
    text = _strip_affixes(value)
    if re.fullmatch(r"\d{4}-\d\d/\d{4}-\d\d", text):
        return _join_months(*text.split("/"))
    if match := _AMBIGUOUS_DATE.fullmatch(text):
        text = _resolve_date(match, day_first, date_format)
    for pattern in _PATTERNS:
        if match := pattern.fullmatch(text):
            with suppress(KeyError, ValueError):
                return _build_period(**match.groupdict())
    hint = t"Write it as 2007, 2007Q4, 2007-12 or 2007-12-31, or set {Param('date_format')}"
    raise InputError(t"{str(value)[:MAX_PERIOD_LENGTH]!r} is not a period. {hint}")


def _join_months(start: date | str, end: date | str) -> Period:
    first = parse_period(start).first
    if (months := parse_period(end).first - first + 1) not in (1, 3, 6, 12):
        raise InputError(f"{start} to {end} is not a month, a quarter, a half-year or a year")
    return Period(first, months)


def guess_period(value: Any, date_format: str | None = None) -> Period | None:
    """Return an approximate period if `value` could be one."""
    if match := _DECIMAL_YEAR.fullmatch(str(value).strip()):
        return Period(int(float(match[0]) * 12), 1)
    try:
        return parse_period(value, _infer_day_first([value]) is not False, date_format)
    except ValueError:
        return None


def parse_period_cells(column: Column, *, is_list: bool = False) -> Array:
    """Return a `Period` for each cell. In a list, an empty cell gives None."""
    values = column.text.to_pandas().replace("", None)
    values = values.dropna() if is_list else values
    codes, distinct = _factorize_periods(values, column.locate, column.options.date_format, is_list)
    periods = np.full(len(column.text), None, object)
    periods[values.index] = np.array(distinct, object)[codes]
    return periods


def parse_period_series(name: Template | str, values: pd.Series, *, is_list: bool = False) -> Array:
    """Return two rows: the first month of each value, and its length in months."""
    codes, distinct = _factorize_periods(values, lambda row: t"{name}, row {row}", None, is_list)
    return np.array([[x.first, x.months] for x in distinct], np.int64).reshape(-1, 2)[codes].T


def _factorize_periods(
    values: pd.Series, locate: Callable[[Any], Any], date_format: str | None, is_list: bool
) -> tuple[Array, list[Period]]:
    """Parse each distinct value once. A list, unlike a series, does not reveal its frequency."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    periods: list[Period] = []
    try:
        # `date_format` may be intended for another file of the same run.
        is_resolved = any(isinstance(x, Period) or _apply_format(x, date_format) for x in distinct)
        spellings = list(distinct) if is_resolved else _interpret_numbers(list(distinct), is_list)
        day_first = _infer_day_first(spellings)
        for spelling in spellings:
            if pd.isna(spelling):
                raise InputError("the period is missing. Fill it in, or remove the row")
            periods.append(parse_period(spelling, day_first, date_format))
    except ValueError as error:
        row = values.index[(codes == len(periods)).argmax()]
        raise InputError(t"{locate(row)}: {error}.") from None
    return codes, periods


def _interpret_numbers(values: list[Any], is_list: bool) -> Sequence[Any]:
    """Rewrite numeric periods by the one interpretation that is consistent with all of them."""
    texts = [f"{value:.10g}" if isinstance(value, Real) else str(value).strip() for value in values]

    def match_all(pattern: str) -> list[tuple[str, ...]]:
        matches = [re.fullmatch(pattern, text) for text in texts]
        return [match.groups("") for match in matches if match] if all(matches) else []

    years = match_all(r"([12]\d{3})[-/–](\d\d)")
    if len(years) > 1 and all((int(first) + 1) % 100 == int(last) for first, last in years):
        raise InputError(
            t"{texts[0]!r} and {texts[1]!r} could be financial years or months. Set "
            t"{Param('date_format', '%Y-%y')} for years, or {Param('date_format', '%Y-%m')}"
        )
    if quarters := match_all(r"((?:1[89]|20)\d\d)[.,]?0?([1-4])"):
        if not is_list and len(set(quarters)) > 4 and len({q for _, q in quarters}) == 4:
            return [f"{year}Q{quarter}" for year, quarter in quarters]
        if len(texts[0]) > 5 and any(quarter != "1" for _, quarter in quarters):
            raise InputError(
                t"{texts[0]!r} and the others could be quarters or months. Write them as 2007Q4 or "
                t"2007-04, or set {Param('date_format', '%Y%q')} or {Param('date_format', '%Y%m')}"
            )
    if any(fraction for _, fraction in match_all(r"([12]\d{3})(?:[.,](\d+))?")):
        numbers = np.array([float(text.replace(",", ".")) for text in texts])
        return _interpret_decimal_years(numbers) or values
    if serials := match_all(r"([1-7]\d{4})(?:[.,]\d*)?"):
        return [SPREADSHEET_EPOCH + timedelta(int(days)) for (days,) in serials]
    return values


def _interpret_decimal_years(numbers: Array) -> list[Any]:
    """Read 2007.12 as December, R's 2007.75 as the fourth quarter, and its 2007.917 as December."""
    years = numbers.astype(int)
    if not (numbers % 1).any():
        return years.tolist()
    conventions = ((4, 1, "Q", 1e-9), (100, 0, "M", 1e-6), (12, 1, "M", 0.05))
    for scale, offset, letter, tolerance in conventions:
        exact = numbers % 1 * scale + offset
        rounded = exact.round().astype(int)
        if ((np.abs(exact - rounded) < tolerance) & (rounded >= 1) & (rounded <= 12)).all():
            return [f"{year}{letter}{number}" for year, number in zip(years, rounded, strict=True)]
    return []


def _apply_format(value: Any, date_format: str | None) -> Period | None:
    """Extend strptime with quarters (%q) and financial years (%Y-%y). Return None on a mismatch."""
    text = str(value).strip()
    if date_format in ("%Y%q", "%Y-%y") and (match := _YEAR_AND_NUMBER.fullmatch(text)):
        return guess_period(f"{match[1]}Q{match[2]}" if date_format == "%Y%q" else match[1])
    if not date_format or "%Y-%y" in date_format:
        return None
    try:
        parsed = datetime.strptime(text, date_format.replace("%q", "%m"))
        year = f"{parsed:%y}" if "%y" in date_format else str(parsed.year)
        if "%q" in date_format:
            return _build_period(year, quarter=str(parsed.month))
        has_month = re.search("%[mbBjx]", date_format)
        return _build_period(year, month=str(parsed.month) if has_month else "")
    except ValueError, KeyError, re.error:
        return None


def _infer_day_first(values: Iterable[Any]) -> bool | None:
    texts = (_strip_affixes(value) for value in values if isinstance(value, str))
    matches = list(filter(None, map(_AMBIGUOUS_DATE.fullmatch, texts)))
    left, right = (any(int(match[side]) > 12 for match in matches) for side in ("left", "right"))
    return None if left == right else left


def _strip_affixes(value: Any) -> str:
    text = " ".join(str(value).casefold().split())[: MAX_PERIOD_LENGTH + 1]
    return _AFFIXES.sub("", _FOOTNOTE.sub("", text))


def _resolve_date(match: re.Match[str], day_first: bool | None, date_format: str | None) -> str:
    if date_format:
        raise InputError(t"{match[0]!r} does not match {Param('date_format', date_format)}")
    if day_first is None and int(match["left"]) != int(match["right"]):
        hint = t"Set {Param('date_format')}, such as %d/%m/%Y or %m/%d/%Y"
        raise InputError(t"{match[0]!r} could be day first or month first. {hint}")
    day, month = match.group("left", "right") if day_first else match.group("right", "left")
    return f"{match['year']}-{month}-{day}"


def _build_period(
    year: str, quarter: str = "", month: str = "", name: str = "", day: str = ""
) -> Period:
    number = CENTURY_START + (int(year) - CENTURY_START) % 100 if len(year) == 2 else int(year)
    if quarter:
        return Period(12 * number + 3 * (_QUARTERS[quarter] - 1), 3)
    if not (month or name):
        return Period(12 * number, 12)
    return parse_period(date(number, _parse_month(name) if name else int(month), int(day or 1)))


@cache
def _parse_month(name: str) -> int:
    from babel.dates import get_month_names

    widths: Any = ("wide", "abbreviated")
    tables: Any = [get_month_names(x, locale=locale) for locale in LOCALES for x in widths]
    for prefix in (name[:3], name[:4]):  # the Uzbek "iyun" and "iyul" share three letters
        months = {x for table in tables for x in table if table[x].casefold().startswith(prefix)}
        if len(months) == 1:
            return months.pop()
    raise KeyError(name)
