"""Generate the parameters cells of evaluate.ipynb and signals.ipynb from the commands' options."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from rocpaper._files import write_atomically
from rocpaper.options import COMMAND_OPTIONS


def format_parameters_cell(command: str) -> str:
    lines = [f"# The options of `rocpaper {command}`. With no file, it runs on a shipped example."]
    for option in fields(COMMAND_OPTIONS[command]):
        default = None if option.default == () else option.default
        literal = json.dumps(default) if isinstance(default, str) else default
        kind: Any = str | None if option.type is Any else option.type
        annotation = kind.__name__ if type(kind) is type else kind
        lines.append(f"{option.name}: {annotation} = {literal}  # {option.metadata['help']}")
    lines.append("command: str | None = None  # quoted in the report")
    return "\n".join([*lines, f'output_dir: str = "build/{command}"'])


def write_parameters_cell(path: Path) -> None:
    notebook = json.loads(path.read_bytes())
    lines = format_parameters_cell(path.stem).splitlines(keepends=True)
    if notebook["cells"][1]["source"] != lines:
        notebook["cells"][1]["source"] = lines
        write_atomically(path, json.dumps(notebook, indent=1, ensure_ascii=False) + "\n")
