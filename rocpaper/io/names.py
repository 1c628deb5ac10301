"""Compare names, and resolve the names and patterns in an option to markers or indicators."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from fnmatch import translate

from rocpaper._parameters import parse_assignments
from rocpaper.errors import InputError, Param, format_values

BOOLEAN_CELLS = {"true": "1", "false": "0", "истина": "1", "ложь": "0"}
PADDING = " \t\r\n\u00a0\u2007\u2009\u202f\u200b\ufeff\x1a\x00"
BULLETS = "·• "  # the OECD indents the members of a group with these
_INTEGER = re.compile(r"\+?(-?\d+)(?:[.,]0*)?")


def normalize_whitespace(text: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(text)).strip(PADDING).split())


def normalize_name(text: object) -> str:
    """Return the key by which names are compared, which ignores letter case and extra spaces."""
    return unicodedata.normalize("NFKC", normalize_whitespace(text)).casefold()


def normalize_category(text: object) -> str:
    """Like `normalize_name`, where 1, 1.0 and TRUE are also equal."""
    key = normalize_name(text).lstrip(BULLETS)
    return match[1] if (match := _INTEGER.fullmatch(key)) else BOOLEAN_CELLS.get(key, key)


def compile_pattern(pattern: str) -> Callable[[str], object]:
    """Return a test for normalised names. Brackets are literal, as in "CRP [mg/L]"."""
    key = normalize_name(pattern)
    if "*" not in key and "?" not in key:
        return key.__eq__
    return re.compile(translate(key.replace("[", "[[]"))).match


def match_names(option: str, requested: Sequence[str], columns: dict[str, str]) -> list[str]:
    """Match each request to a key of `columns`, else to its values, else as a pattern."""
    by_key: dict[str, list[str]] = {}
    for name in columns if requested else ():
        by_key.setdefault(normalize_name(name), []).append(name)
    names = []
    for text in requested:
        key = normalize_name(text)
        is_match = compile_pattern(text)
        matches = [text] if text in columns else by_key.get(key)
        matches = matches or [name for name in columns if normalize_name(columns[name]) == key]
        matches = matches or [name for x in filter(is_match, by_key) for name in by_key[x]]
        if not matches:
            raise InputError(t"{Param(option)} names {text!r}, not among {format_values(columns)}.")
        names += matches
    return names


def match_values(option: str, texts: list[str], columns: dict[str, str]) -> dict[str, str]:
    """Return the one value that assignments such as "crp=CRP" give each name."""
    by_name = {}
    for requested, values in parse_assignments(texts).items():
        for name in match_names(option, [requested], columns):
            if len(values) > 1 or name in by_name:
                raise InputError(t"{Param(option)} is given twice for {name!r}.")
            by_name[name] = values[0]
    return by_name
