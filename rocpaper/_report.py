"""The presentation methods that the results of `evaluate` and `evaluate_indicators` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class Report:
    call: str  # the command or function call, which the report quotes

    def get_view(self) -> Any:
        """Import and return the `rocpaper.report` view that presents these results."""
        raise NotImplementedError

    @property
    def findings(self) -> list[str]:
        return self.get_view().render_lines("findings")

    @property
    def notes(self) -> list[str]:
        return self.get_view().render_lines("notes")

    @property
    def methods(self) -> str:
        return "\n\n".join(self.get_view().render_lines("methods"))

    def save(self, folder: str | Path) -> Path:
        """Write the report, its figures and its tables to `folder`, and return the page's path."""
        return self.get_view().save(Path(folder).expanduser())

    def __repr__(self) -> str:
        return self.get_view().to_text()

    def _repr_html_(self) -> str:
        return self.get_view().to_html()


def format_call(function: str, first: Any, keywords: dict[str, Any]) -> str:
    arguments = [repr(first), *(f"{name}={value!r}" for name, value in keywords.items())]
    return f"{function}({', '.join(arguments)})"
