"""Complete docstrings from parameters.txt, the shared numpydoc entries, and references.txt."""

import re
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, signature
from pathlib import Path
from typing import Any

PANEL_EXAMPLE = """\
>>> import rocpaper as rp
>>> panel = rp.read_panel("example:us_macro", ["cpi", "bill_rate"], period="quarter")
>>> crises = rp.read_crises("example:us_recessions")
>>> design = dict(period="quarter", window=(1, 4), covered=("1959Q1", "2009Q3"))"""
_ENTRY = re.compile(r"^\**(\w+)(?: : .*)?\n(?:    .*\n)+", re.MULTILINE)
_SECTION = 'docs/{}, under "{}".'
_HEADING = "Parameters\n----------\n"


def _parse_entries(text: str) -> dict[str, str]:
    return {match[1]: match[0] for match in _ENTRY.finditer(text)}


_SHARED = _parse_entries(Path(__file__).with_name("parameters.txt").read_text("utf-8"))
_BIBLIOGRAPHY = Path(__file__).with_name("references.txt").read_text("utf-8")
REFERENCES = dict(line.split(" | ") for line in _BIBLIOGRAPHY.splitlines())


def find_references(text: str) -> list[str]:
    """Return the entries that `text` cites, as "Holm (1979)" or "(Holm 1979)"."""
    text = " ".join(re.sub(r"[()]", " ", text).split())
    return [entry for key, entry in REFERENCES.items() if key in text]


def document[F: Callable[..., Any]](
    *references: str, keywords: Sequence[Callable] = (), entries: Mapping[str, str] | None = None
) -> Callable[[F], F]:
    """Add a References section, and the shared or given `entries` that Parameters lacks.

    A reference is a key of `REFERENCES`, a chapter, or a section such as "methods.md#Planning".
    The keyword-only parameters of the functions in `keywords` replace **kwargs in the signature.
    """
    citations = [
        _SECTION.format(*x.split("#")) if "#" in x else REFERENCES.get(x, x) for x in references
    ]

    def decorate(function: Any) -> Any:
        original = signature(function)
        parameters = dict(original.parameters)
        if keywords:
            parameters.popitem()
            for source in keywords:
                for name, parameter in signature(source).parameters.items():
                    if parameter.kind is Parameter.KEYWORD_ONLY and name in (entries or _SHARED):
                        parameters.setdefault(name, parameter)
            function.__signature__ = original.replace(parameters=list(parameters.values()))
        head, returns, tail = (function.__doc__ or "").partition("Returns\n-------\n")
        summary, _, section = head.partition(_HEADING)
        known = _SHARED | dict(entries or {}) | _parse_entries(section)
        section = "".join(known.get(name, "") for name in parameters)
        tail = tail.replace("{panel_example}", PANEL_EXAMPLE)
        bibliography = "\n".join(["References", "-" * 10, *citations])
        tail = tail.replace("Examples\n-", f"{bibliography}\n\nExamples\n-")
        function.__doc__ = f"{summary.rstrip()}\n\n{_HEADING}{section}\n{returns}{tail}"
        return function

    return decorate
