"""Convert command options and notebook parameters from text to their declared types."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Real
from types import NoneType
from typing import Any, Self, Union, get_args, get_origin, get_type_hints

from rocpaper.errors import InputError, Param, check_choice

INJECTED_HEADER = "# Parameters\n"  # the first line of the cell that papermill inserts
BOOLEAN_STRINGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def option(metavar: Any, description: str, default: Any = None, group: str = "") -> Any:
    """Declare a dataclass field with the metadata of its command-line flag."""
    return field(default=default, metadata=dict(metavar=metavar, help=description, group=group))


@dataclass(frozen=True, kw_only=True)
class Options:
    @classmethod
    @cache
    def get_types(cls) -> dict[str, Any]:
        return get_type_hints(cls)

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        types = cls.get_types()
        for name in values:
            check_choice("option", name, types)
        merged = {item.name: item.default for item in fields(cls)} | dict(values)
        return cls(**{name: convert_value(name, merged[name], types[name]) for name in types})

    @classmethod
    def select_overrides(cls, namespace: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options in a notebook's globals that differ from their defaults."""
        defaults: Any = {item.name: (item.default, None, []) for item in fields(cls)}
        return {name: namespace[name] for name in defaults if namespace[name] not in defaults[name]}

    def select_fields(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}


def convert_value(name: str, value: Any, annotation: Any) -> Any:
    if get_origin(annotation) is Union:
        (annotation,) = set(get_args(annotation)) - {NoneType}
    if value is None:
        return [] if get_origin(annotation) is list else None
    if annotation is bool:
        check_choice(name, str(value).casefold(), BOOLEAN_STRINGS)
        return BOOLEAN_STRINGS[str(value).casefold()]
    if annotation in (int, float) and not isinstance(value, Real):
        try:
            return annotation(str(value))
        except ValueError:
            expected = "an integer" if annotation is int else "a number"
            raise InputError(t"{Param(name)} must be {expected}; got {value!r}.") from None
    if annotation == list[str]:
        if isinstance(value, Mapping):
            return [f"{key}={item}" for key in value for item in to_names(value[key])]
        # A name may contain a comma, so only brackets denote a list of names.
        is_list = isinstance(value, str) and value.startswith("[") and value.endswith("]")
        return to_names(to_list(name, value, keep_text=True) if is_list else value)
    if annotation == list[float]:
        return [convert_value(name, item, float) for item in convert_value(name, value, list[str])]
    if annotation == list[tuple]:
        return to_tuples(to_list(name, value, keep_text=True))
    if annotation is tuple:
        items = to_list(name, value, keep_text=True)
        return tuple(items) if len(items) > 1 else items[0]
    if annotation is list:
        return to_list(name, value)
    return str(value) if annotation is str else value


def to_list(name: str, value: Any, keep_text: bool = False) -> list[Any]:
    """Convert a sequence, a single item, or text such as "15, 30" or "[(2, 1)]"."""
    if isinstance(value, str):
        import yaml

        is_literal = keep_text and value.startswith("[")
        text = value if is_literal else value.replace("(", "[").replace(")", "]")
        try:
            value = yaml.load(f"[{text}]", yaml.BaseLoader if keep_text else yaml.SafeLoader)
        except yaml.YAMLError:
            raise InputError(t"{Param(name, value)} is not a list such as [15, 30].") from None
        if len(value) == 1 and isinstance(value[0], list):
            value = value[0]
    is_sequence = hasattr(value, "__iter__") and not isinstance(value, Mapping)
    items = list(value) if is_sequence else [value]
    if not items and not keep_text:
        raise InputError(t"{Param(name)} is empty.")
    return items


def to_names(names: Any) -> list[str]:
    """Convert none, one or several names. A name may be a number."""
    if hasattr(names, "__iter__") and not isinstance(names, str):
        return list(map(str, names))
    return [] if names is None else [str(names)]


def to_tuples(value: Any) -> list[tuple]:
    """Convert none, one or several tuples."""
    items = list(value or ())
    is_nested = all(isinstance(item, list | tuple) for item in items)
    return list(map(tuple, items)) if is_nested else [tuple(items)]


def parse_assignments(assignments: Any, split_last: bool = False) -> dict[str, list[str]]:
    """Group a mapping, or strings such as "sex=F", by name. A string is split once."""
    if isinstance(assignments, Mapping):
        return {str(name): to_names(values) for name, values in assignments.items()}
    groups: dict[str, list[str]] = {}
    for text in to_names(assignments):
        if "=" not in text:
            raise InputError(f"{text!r} has no equals sign. Write NAME=VALUE, as in crp=10.")
        name, _, value = text.rpartition("=") if split_last else text.partition("=")
        groups.setdefault(name, []).append(value)
    return groups
