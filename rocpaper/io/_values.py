"""Parse a column as categories or as numbers, by one convention for all of its cells."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from string.templatelib import Template
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocpaper._arrays import Array
from rocpaper.errors import Param, format_values
from rocpaper.io._grid import Column, factorize_text, match_cells, to_mask
from rocpaper.io.names import BOOLEAN_CELLS, BULLETS, normalize_category, normalize_whitespace

MISSING_CLASS = -1
OTHER_CLASS = -2
GROUPING_SPACES = " \u00a0\u2007\u2009\u202f'’"
PROBE_ROWS = 1000
MAX_SENTINEL_DISTANCE = 3  # from the other values, in multiples of their range
_LONG_CODES = [10**digits - offset for digits in range(3, 10) for offset in (1, 2, 3)]
_LONG_CODES += [777, 7777, 888, 8888, 999.9, 999.99, 9999.9, 9999.99]
_SHORT_CODES = [-77, -88, -97, -98, -99, -99.9, -99.99]
MISSING_VALUE_SENTINELS = [*_SHORT_CODES, *_LONG_CODES, *(-code for code in _LONG_CODES)]
_SIGN = "[-+]?"
_NUMBER = rf"{_SIGN}((\d+\.?\d*|\.\d+)(e{_SIGN}\d+)?|inf|infinity)"
_NO_VALUE = re.compile(r"\W*|miss\w*|unknown|not (done|measured|tested|available|known)|нет данных")
_GENOTYPE = re.compile(r"(?!ii$)(([^\W\d])[/|]?\2 ?)+", re.IGNORECASE)  # II may be a stage
# In a short code or an irregular spelling, letter case may matter, except in M, F and the like.
CASED_CODE = re.compile(r"(?!(?i:[mfynмж]|no|да|ha)$)[^\W\d]{1,2}|.*[a-z][A-Z].*")

type Censoring = dict[str, tuple[int, float]]  # for "below" and "above": the count and tied value


def parse_categories(column: Column, role: str = "group") -> pd.Categorical:
    """Merge equivalent spellings under the most frequent. In a "unit" or "filter", NA is Namibia.

    Letter case distinguishes genotypes, and a column's only two codes, such as A and a. It is
    ambiguous in an "id", and in other codes unless they are a "unit" or two of a "class".
    """
    codes, spellings = factorize_text(column.text)
    keys = list(map(normalize_category, spellings))
    country_codes = {"na"} if role in ("unit", "filter") else set()
    missing_codes = set(column.options.missing_codes) - country_codes
    key_count = len(set(keys) - missing_codes)
    is_code = role != "unit" and (role, key_count) != ("class", 2)
    by_key: dict[str, int] = {}
    names: list[str] = []
    merged = np.full(len(spellings), -1)
    for index in np.argsort(-np.bincount(codes), kind="stable").tolist():
        if (key := keys[index]) in missing_codes:
            continue
        name = normalize_whitespace(spellings[index]).lstrip(BULLETS)
        is_cased = _GENOTYPE.fullmatch(name) or (key_count == 1 and CASED_CODE.fullmatch(name))
        key = name if is_cased and role not in ("unit", "id") else key
        merged[index] = by_key.setdefault(key, len(by_key))
        if len(by_key) > len(names):
            names.append(name)
        elif (other := names[merged[index]]) != name and other.lower() == name.lower():
            has_code = is_code and any(map(CASED_CODE.fullmatch, (name, other)))
            column.reject_first(
                (codes == index) & (role == "id" or has_code),
                t"differs from {other!r} only in letter case. If they are the same, add "
                t"{Param('replace', f'{name}={other}')}. If not, replace one by a new name",
            )
    return pd.Categorical.from_codes(merged[codes], pd.Index(names, object))


def parse_classes(
    column: Column, positive: list[str], negative: list[str], order: list[str]
) -> tuple[Array, Array, list[str]]:
    """Return each cell's label and its index in `order` or -1, and the names of classes 0 and 1.

    A label is 1, 0, MISSING_CLASS or OTHER_CLASS.
    """
    classes = parse_categories(column, "class")
    names = list(classes.categories)
    ranks = np.full(len(names) + 1, -1)
    ranks[_find_classes(column, names, "class_order", order)] = range(len(order))
    if order and (ranks >= 0).sum() < max(len(order), 2):
        column.raise_at(0, t"{Param('class_order')} must name at least two classes, each once")
    listing = format_values(names)
    if len(names) < 2:
        column.raise_at(0, f"two classes are required; got {listing or 'none'}")
    positives = set(_find_classes(column, names, "positive", positive))
    negatives = set(_find_classes(column, names, "negative", negative))
    if not positives and not negatives and len(names) == 2:
        keys = (set(map(normalize_category, names)), set(map(column.codes.get, names)))
        if {"0", "1"} not in keys and {"-1", "1"} not in keys:
            column.raise_at(0, t"the classes are {listing}. Name one with {Param('positive')}")
        positives = set(_find_classes(column, names, "positive", ["1"]))
    others = set(range(len(names))) - positives - negatives
    if not (positives and negatives) and len(others) > 1:
        column.reject_first(
            classes.codes == max(others),  # the rarest is the most likely typo
            t"is one of {len(names):,} classes, {listing}, and two are required. Correct it, or "
            t"name the classes with {Param('positive')} and {Param('negative')}",
        )
    sides = [negatives or others, positives or others]
    if sides[0] & sides[1] or not all(sides):
        column.raise_at(0, f"the two classes must be disjoint subsets of {listing}")
    labels = np.array([OTHER_CLASS] * len(names) + [MISSING_CLASS], np.int8)
    for label, indices in enumerate(sides):
        labels[list(indices)] = label
    titles = [" or ".join(names[index] for index in sorted(side)) for side in sides]
    return labels[classes.codes], ranks[classes.codes], titles


def find_category(names: Sequence[str], value: str) -> int | None:
    """Return the index of the name that equals `value`, or else of the only equivalent one."""
    key = normalize_category(value)
    indices = [index for index, name in enumerate(names) if normalize_category(name) == key]
    exact = [index for index in indices if names[index] == normalize_whitespace(value)]
    return (exact or indices)[0] if exact or len(indices) == 1 else None


def _find_classes(column: Column, names: list[str], option: str, requested: list[str]) -> list[int]:
    """Find each class by its label, or else by its Stata or SPSS code."""
    by_code = {column.codes[x]: index for index, x in enumerate(names) if x in column.codes}
    by_label = {x: index for x in requested if (index := find_category(names, x)) is not None}
    indices = {x: by_label.get(x, by_code.get(normalize_category(x), -1)) for x in requested}
    if absent := [name for name in requested if indices[name] < 0]:
        listing = format_values(names)
        column.raise_at(0, t"{Param(option)} is {absent[0]!r}, but the classes are {listing}")
    return [indices[name] for name in requested]


def match_numbers(column: Column) -> Array:
    """Return the mask of the cells that resemble a number in some format, and not a date."""
    is_date = match_cells(column.text, r"\d\d?\.\d\d?\.\d+")
    return match_cells(column.text, r"[-+−<>]?[\d.,\s]*\d[\d.,\s%]*(e[-+]?\d+)?") & ~is_date


def parse_floats(column: Column) -> Array:
    numbers, missing = _parse_numbers(column)
    return np.where(missing, np.nan, numbers.astype(float))


def parse_scores(column: Column) -> tuple[Any, Censoring]:
    """Parse numbers whose order alone matters, which may include censored ones such as <0.05."""
    if not column.special_characters & set("<>≤≥") and not column.codes:
        return _mask_missing(*_parse_numbers(column)), {}
    bare = pc.replace_substring_regex(column.text, r"^(?:[<>]=?|[≤≥])\s*([-−\d.,])", r"\1")
    has_sign = to_mask(pc.not_equal(bare, column.text))
    numbers, missing = _parse_numbers(replace(column, text=bare))
    measured = numbers[~has_sign & ~missing].astype(float)
    censoring = {}
    for symbols, sign, side in (("<≤", -1, "below"), (">≥", 1, "above")):
        is_censored = has_sign & ~missing & match_cells(column.text, f"[{symbols}].*")
        if not is_censored.any():
            continue
        numbers = numbers.astype(float)
        extreme = (sign * measured).max(initial=-np.inf)
        # <14 is ranked just below 14, so that a threshold of 14 classifies it correctly.
        is_closed = match_cells(column.text, "(.=|[≤≥]).*")
        bounds = np.where(is_closed, sign * numbers, np.nextafter(sign * numbers, np.inf))
        column.reject_first(
            is_censored & (bounds <= extreme),
            t"is censored, but some measured values are also {side} that limit, so its rank is "
            t"unknown. Censor those too, or assign it a number with {Param('replace')}",
        )
        numbers[is_censored] = tied_value = sign * float(bounds[is_censored].min())
        censoring[side] = (int(is_censored.sum()), tied_value)
    return _mask_missing(numbers, missing), censoring


def _mask_missing(numbers: Array, missing: Array) -> Any:
    if not missing.any():
        return numbers
    if numbers.dtype.kind == "i" and np.abs(numbers).max() >= 2**53:  # a float would round these
        return pd.arrays.IntegerArray(numbers, missing)
    return np.where(missing, np.nan, numbers)


def _parse_numbers(column: Column) -> tuple[Array, Array]:
    if column.is_order_lost:
        hint = "Save it as plain numbers, such as its .cat.codes, or pass the data frame"
        column.raise_at(0, f"the file does not store the order of these categories. {hint}")
    values = _cast_text(_decode_labels(column))
    numbers = (values.fill_null(0) if values.null_count else values).to_numpy()
    missing = to_mask(values.is_null(nan_is_null=True))
    codes = column.options.missing_numbers  # -999 also matches -999.0
    missing = missing | np.isin(numbers, codes) if codes else missing
    has_sign = "%" in column.special_characters
    if has_sign and (is_percent := to_mask(pc.ends_with(column.text, "%"))).any():
        # A workbook displays a stored code of -999 as -99900%.
        stored = np.where(is_percent & column.is_numeric, numbers / 100, numbers)
        missing = missing | np.isin(stored, codes)
        _reject_sentinels(column, stored, missing)
        _reject_fractions(column, np.where(missing, 0, np.abs(numbers)), is_percent)
    _reject_sentinels(column, numbers, missing)
    return numbers, missing


def _reject_fractions(column: Column, magnitudes: Array, is_percent: Array) -> None:
    """Beside percentages, plain numbers are in per cent if they are too large for fractions."""
    is_plain = ~is_percent & (magnitudes > 0)
    max_fraction = max(1, magnitudes[is_percent].max() / 100)
    if is_plain.any() and np.median(magnitudes[is_plain]) <= max_fraction:
        reason = "has no per cent sign, but other cells do, and could be a fraction. Use one format"
        column.reject_first(is_plain, reason)


def _decode_labels(column: Column) -> Column:
    """Use a code only if it is binary, has a declared order, or begins its label ("3 severe")."""
    has_digit = re.search(r"\d", "".join(column.codes))
    is_binary = set(column.codes.values()) == {"0", "1"} and not has_digit
    codes = {
        label: code
        for label, code in column.codes.items()
        if is_binary or column.is_ordered or re.match(rf"{re.escape(code)}\b[^\d]*[^\W\d]", label)
    }
    if not codes:
        return column
    return replace(column, text=pa.array([codes.get(x, x) for x in column.text.to_pylist()]))


def _reject_sentinels(column: Column, numbers: Array, missing: Array) -> None:
    present = numbers[~missing] if missing.any() else numbers
    extremes = {float(present.min(initial=0)), float(present.max(initial=0))}
    for code in filter(extremes.__contains__, MISSING_VALUE_SENTINELS):
        others = present[~np.isin(present, MISSING_VALUE_SENTINELS)]
        if not others.size or str(code) in column.options.replacements.values():
            continue
        low = float(others.min())
        high = float(others.max())
        if max(low - code, code - high) > MAX_SENTINEL_DISTANCE * (high - low) or code < 0 <= low:
            column.reject_first(
                numbers == code,
                t"is far from every other value, and may be a code for a missing value. If so, add "
                t"{Param('missing', str(code))}. If not, add {Param('replace', f'{code}={code}')}",
            )


def _cast_text(column: Column) -> pa.Array:
    # Each step runs only if the column contains a character that requires it.
    text = column.text
    special = column.special_characters
    if special - set(GROUPING_SPACES + ",%eE"):
        text = pc.replace_substring(pc.utf8_lower(text), "−", "-")
        for word, digit in BOOLEAN_CELLS.items():
            if special & {word[0], word[0].upper()}:
                text = pc.if_else(pc.equal(text, word), digit, text)
    if (
        is_missing := pc.is_in(text, options=_build_lookup(column.options.missing_codes))
    ).true_count:
        text = pc.if_else(is_missing, None, text)
    if "%" in special:  # 12.5% is read as 12.5
        text = pc.replace_substring_regex(text, rf"(\d)[{GROUPING_SPACES}]?%$", r"\1")
    if special & set(GROUPING_SPACES):
        text = _remove_grouping(text, f"[{GROUPING_SPACES}]")
    has_point = column.decimal_hint == "." or (
        not column.is_numeric.any() and _proves_decimal(text[:PROBE_ROWS], ".", ",")
    )
    if "," in special or not has_point or column.options.decimal == ",":
        text = _normalize_decimal(text, column)
    try:
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        index = int((~match_cells(text, _NUMBER) & to_mask(text.is_valid())).argmax())
        column.raise_at(index, _format_parse_error(column, column.text[index].as_py()))
    if not special & set(",eE") and not pc.match_substring(text[:PROBE_ROWS], ".").true_count:
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.int64())
    return numbers


@cache
def _build_lookup(values: tuple[str, ...]) -> pc.SetLookupOptions:
    return pc.SetLookupOptions(pa.array(values))


def _remove_grouping(text: pa.Array, separator: str) -> pa.Array:
    pattern = rf"^{_SIGN}[1-9]\d{{0,2}}({separator}\d{{3}})+([.,]\d*)?$"
    stripped = pc.replace_substring_regex(text, separator, "")
    return pc.if_else(pc.match_substring_regex(text, pattern), stripped, text)


def _normalize_decimal(text: pa.Array, column: Column) -> pa.Array:
    typed = pc.if_else(column.is_numeric, None, text)
    if (column.options.decimal or _infer_decimal(typed, column)) == ".":
        return _remove_grouping(text, ",")
    typed = _remove_grouping(typed, r"\.")
    reason = "has a point, but the decimal separator is a comma. Use one format"
    column.reject_first(to_mask(pc.match_substring(typed, ".")), reason)
    return pc.coalesce(pc.replace_substring(typed, ",", "."), text)


def _infer_decimal(typed: pa.Array, column: Column) -> str:
    for decimal, grouping in ((",", "."), (".", ",")):
        if _proves_decimal(typed, decimal, grouping):
            return decimal
    # With a decimal point, integers are rarely mixed with values that all have three decimals.
    hint = column.decimal_hint
    is_ambiguous = hint == "," or (hint is None and match_cells(column.text, rf"{_SIGN}\d+").any())
    for separator in ",." if is_ambiguous else ",":
        choices = t"{Param('decimal', ',')} or {Param('decimal', '.')}"
        reason = t"could be a decimal or a number of thousands. Add {choices}"
        column.reject_first(_match_thousands(typed, separator), reason)
    return "."


def _proves_decimal(text: pa.Array, decimal: str, grouping: str) -> bool:
    """Return whether some cell is valid only with these separators."""
    has_fraction = match_cells(text, rf"{_SIGN}[\d{grouping}]*[{decimal}]\d+(e{_SIGN}\d+)?")
    has_millions = match_cells(text, rf"{_SIGN}\d+([{grouping}]\d{{3}}){{2,}}")
    return bool((has_fraction & ~_match_thousands(text, decimal) | has_millions).any())


def _match_thousands(text: pa.Array, separator: str) -> Array:
    return match_cells(text, rf"{_SIGN}[1-9]\d{{0,2}}[{separator}]\d{{3}}")


def _format_parse_error(column: Column, text: str) -> Template:
    # Treating a result such as "Undetermined" as missing would drop the most extreme patients.
    cell = text[:60]
    if _NO_VALUE.fullmatch(text.casefold()):
        return t"{cell!r} is not a number. If it is a missing value, add {Param('missing', cell)}"
    return (
        t"{cell!r} is {'a label' if text in column.codes else 'text'} and not a number. Correct "
        t"it, or assign the number that should rank it, as in {Param('replace', f'{cell}=NUMBER')}."
        t" Skip a row of units or notes with {Param('skip_row')}"
    )
