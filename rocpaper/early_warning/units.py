"""Match the units of the crisis list to those of the panel, by name or as ISO countries."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

from rocpaper.errors import InputError, Param, format_values

MIN_COUNTRY_PROPORTION = 0.8  # of the units, for them to be treated as countries
OTHER_UNITS = re.compile(r"state|region|province|canton|county|bank|firm|sector", re.IGNORECASE)
# As in "Chile 8/", "Chile*", "Chile (1)", "Chile [a]" and "Chile²".
_FOOTNOTE = re.compile(r"([*†‡¹²³⁴-⁹]|\d\d?[/)]|[(\[](\d\d?|[a-z])[)\]])[\s,]*(?=$|[\d*(\[])")
_ABBREVIATIONS = {"rep": "republic", "dem": "democratic", "st": "saint"}
_ABBREVIATIONS |= {"dr": "democratic republic", "pdr": "peoples democratic republic"}
_OPTIONAL_WORDS = {"the", "of", "and", "mainland", "sar", "pr", "ir", "rb", "fyr"}
# The IMF and Eurostat use these, and neither ISO 3166 nor Unicode's CLDR lists them.
_UNOFFICIAL_NAMES = dict(Korea="KR", Turkey="TR", Swaziland="SZ", Macedonia="MK", UK="GB", EL="GR")


def check_distinct_units(units: Sequence[Any], countries: dict[Any, str] | None = None) -> None:
    by_key: dict[str, Any] = {}
    for unit in units:
        key = (countries or {}).get(unit) or _normalize_unit(unit)
        if (other := by_key.setdefault(key, unit)) != unit:
            raise InputError(f"The panel has units {other!r} and {unit!r}. Use one spelling.")


def identify_countries(units: Sequence[Any], column: str = "") -> dict[Any, str]:
    """Return the ISO code of each country, or nothing if the units appear not to be countries."""
    countries = {unit: code for unit in units if (code := _find_country(unit))}
    is_plausible = len(countries) >= MIN_COUNTRY_PROPORTION * len(units)
    is_plausible = is_plausible and not OTHER_UNITS.search(column)
    return countries if is_plausible or "country" in column.casefold() else {}


def match_units(listed: list[Any], panel_units: list[Any], column: str) -> dict[Any, Any]:
    """Return the panel's unit for each listed name that spells it differently."""
    if set(listed) == set(panel_units):
        return {}
    countries = identify_countries(panel_units, column)
    check_distinct_units(panel_units, countries)
    by_key = {_normalize_unit(unit): unit for unit in panel_units}
    by_code = {code: unit for unit, code in countries.items()}
    matches = {}
    for name in sorted(set(listed) - set(panel_units), key=str):
        keys = [_normalize_unit(name), _normalize_unit(_FOOTNOTE.sub("", str(name)))]
        candidates = [*map(by_key.get, keys), by_code.get(_find_country(name))]
        if units := [unit for unit in candidates if unit is not None]:
            matches[name] = units[0]
    return matches


def check_unlisted_units(
    units: list[Any], absent: list[Any], unlisted: str | None, ignore_unmatched: bool
) -> None:
    """`units` have no row in the crisis list, and `absent` names have a crisis but no unit."""
    summary = f"Only in the panel: {format_values(units, 30)}. "
    summary += f"Only in the list: {format_values(absent, 30) or 'none'}."
    if units and unlisted is None:
        raise InputError(
            t"Some units have no row in the crisis list. Set {Param('unlisted', 'calm')} if they "
            t"had no crisis, or {Param('unlisted', 'drop')} if it does not cover them. {summary}"
        )
    if not units or not absent or ignore_unmatched:
        return
    # A panel's short code that is not a country's, such as XM, denotes an aggregate.
    names = absent + [unit for unit in units if len(str(unit)) > 2]
    if unlisted == "calm" or not all(map(_find_country, names)):
        raise InputError(
            t"Some crises match no unit, and some units have no crisis. If a unit has two names, "
            t"use one (the command has {Param('rename_unit')}). If they are all different units, "
            t"set {Param('ignore_unmatched')}. {summary}"
        )


def _normalize_unit(unit: Any) -> str:
    if not isinstance(unit, str):
        return str(unit)
    return re.sub(r"[\s.,_'’]|(?<=[^\W\d])-", "", unit.casefold())


def _find_country(unit: Any) -> str:
    """Return the alpha-2 code, or "". Every word must match, so "New Mexico" is no country."""
    name = re.sub(r"(?<=[^\W\d]{4})\d$", "", _FOOTNOTE.sub("", str(unit)))  # as in "Chile1"
    countries = _load_countries()
    return countries.get(_normalize_unit(name)) or countries.get(_split_words(name), "")


def _split_words(name: str) -> frozenset[str]:
    text = re.sub("['’ʻ‘\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
    words = re.findall(r"\w+", re.sub(r"\b(\w)\. ?(?=\w\b)", r"\1", text))  # "P.R." is "pr"
    expanded = " ".join(_ABBREVIATIONS.get(word, word) for word in words)
    return frozenset(expanded.split()) - _OPTIONAL_WORDS


@cache
def _load_countries() -> dict[Any, str]:
    """Map each code, and the set of words of each name, to an alpha-2 code."""
    from babel import Locale
    from pycountry import countries

    territories = [Locale(language).territories for language in ("en", "ru", "uz")]
    codes: dict[Any, str] = {name.casefold(): code for name, code in _UNOFFICIAL_NAMES.items()}
    codes |= {_split_words(name): codes[name] for name in codes if len(name) > 2}
    for country in countries:
        names = [getattr(country, key, "") for key in ("name", "official_name", "common_name")]
        names += [territory.get(country.alpha_2, "") for territory in territories]
        keys = [country.alpha_2.casefold(), country.alpha_3.casefold(), *map(_split_words, names)]
        codes |= dict.fromkeys(filter(None, keys), country.alpha_2)
    return codes
