"""The options that select rows and resolve an ambiguous file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rocpaper._parameters import Options, convert_value, option, parse_assignments, to_names
from rocpaper.errors import InputError, Param, check_choice
from rocpaper.io.names import compile_pattern, match_names, normalize_name, normalize_whitespace

READING = "reading the file"
# Calamine reads a workbook's error cells as empty, so their text is missing in other formats too.
MISSING_STRINGS = (
    "", "na", "n/a", "n.a.", "nan", "null", "<na>", ".", "..", "...", "…", ":", "н/д",
    "#n/a", "#div/0!", "#value!", "#num!", "#null!", "#н/д", "#дел/0!", "#знач!", "#число!",
)  # fmt: skip
# The first equals sign takes precedence, so a column may be named "age>65" and a value ">=65".
_CONDITION = re.compile(r"([^=]*?)([<>!]?=|[<>](?!.*=))(.*)", re.DOTALL)

type Condition = tuple[str, str]  # an operator and a value


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    where: list[str] = option("COLUMN=VALUE", "keep such rows; also != < <= > >=", (), READING)
    sheet: str | None = option("NAME", "a workbook's sheet, by name or number", None, READING)
    encoding: str | None = option("NAME", "such as cp1251", None, READING)
    decimal: str | None = option("CHAR", "the decimal separator", None, READING)
    missing: list[str] = option("[COLUMN=]CODE", "a missing-value code", (), READING)
    replace: list[str] = option("OLD=NEW", "read a cell that equals OLD as NEW", (), READING)
    skip_row: list[str] = option("N", "skip this row, numbered as in a spreadsheet", (), READING)
    date_format: str | None = option("FORMAT", "of dates, such as %d/%m/%Y", None, READING)

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal or ".", (".", ","))
        if not all(row.isdecimal() for row in to_names(self.skip_row)):
            raise InputError(t"{Param('skip_row')} must be a row number; got {self.skip_row!r}.")

    @property
    def read_keywords(self) -> dict[str, Any]:
        return self.select_fields(*ReadOptions.get_types())

    @cached_property
    def codes_by_column(self) -> dict[str, list[str]]:
        """The codes in `missing`, keyed by a column or a pattern, or by "" for every column."""
        if isinstance(self.missing, Mapping):
            return parse_assignments(self.missing)
        codes = to_names(self.missing)
        return parse_assignments(x if re.match("(?![<>]).*=", x) else f"={x}" for x in codes)

    @cached_property
    def missing_codes(self) -> tuple[str, ...]:
        return (*MISSING_STRINGS, *map(normalize_name, self.codes_by_column.get("", ())))

    @cached_property
    def missing_numbers(self) -> list[float]:
        codes = (x for x in self.missing_codes if re.fullmatch(r"[-+]?[0-9]+([.,][0-9]*)?", x))
        return [float(code.replace(",", ".")) for code in codes]

    def select_column(self, title: str) -> ReadOptions:
        """Return options whose `missing_codes` include those of one column."""
        if not any(self.codes_by_column):
            return self
        key = normalize_name(title)
        groups = self.codes_by_column.items()
        codes = [x for name, group in groups if name and compile_pattern(name)(key) for x in group]
        return replace(self, missing=[f"={code}" for code in (*self.missing_codes, *codes)])

    def check_missing_columns(self, names: Iterable[str]) -> None:
        """Require each column in `missing` to be among the `names` that are read, or a filter."""
        columns = {name: name for name in (*names, *self.filters)}
        match_names("missing", list(filter(None, self.codes_by_column)), columns)

    @cached_property
    def filters(self) -> dict[str, list[Condition]]:
        if isinstance(self.where, Mapping):
            return replace(self, where=convert_value("where", self.where, list[str])).filters
        filters: dict[str, list[Condition]] = {}
        for text in to_names(self.where):
            if not (match := _CONDITION.fullmatch(text)):
                raise InputError(t"{Param('where', text)} is not a condition such as age>=65.")
            filters.setdefault(match[1].strip(), []).append((match[2], match[3].strip()))
        return filters

    @cached_property
    def replacements(self) -> dict[str, str]:
        pairs = parse_assignments(self.replace, split_last=True).items()
        return {normalize_whitespace(old): normalize_whitespace(new[-1]) for old, new in pairs}


def parse_threshold(name: str, text: str, is_percent: bool) -> float:
    """For cells that are formatted as percentages, 0.5 could be the stored or the shown value."""
    value = convert_value(name, text.removesuffix("%"), float)
    if is_percent and "%" not in text and 0 < abs(value) < 1:
        hint = f"Write {text}% or {100 * value:g}%."
        raise InputError(t"{Param(name)} {text} is ambiguous for a column in per cent. {hint}")
    return value
