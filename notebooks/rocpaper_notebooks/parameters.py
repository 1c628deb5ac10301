"""Read a notebook's declared parameters, and convert those that papermill injected."""

import ast
import json
from annotationlib import ForwardRef
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rocpaper._parameters import INJECTED_HEADER, convert_value
from rocpaper.errors import InputError, Param, check_choice

# Text parameters that are not the name of a column or an input file, and may be given as integers.
INTEGER_PARAMETERS = {"positive", "negative", "class_order", "missing", "sheet", "crises_sheet"}
INTEGER_PARAMETERS |= {"skip_row", "over", "burn_in", "lag", "lags", "post", "output_dir"}


def find_declared_parameters(notebook: Mapping[str, Any]) -> dict[str, Any]:
    """Return the type of each name in a notebook's parameters cell."""
    cells = [cell for cell in notebook["cells"] if "parameters" in cell["metadata"].get("tags", ())]
    return _parse_declarations("\n".join("".join(cell["source"]) for cell in cells))


def read_parameters(namespace: dict[str, Any], upstream: Path | None = None) -> dict[str, Any]:
    """Convert in place, and return, the parameters that papermill injected into `namespace`.

    A name that neither this notebook nor the `upstream` one declares is an error.
    """
    history = namespace.get("In", [])
    indices = [index for index, source in enumerate(history) if source.startswith(INJECTED_HEADER)]
    if not indices:
        return {}
    declared = find_declared_parameters(json.loads(upstream.read_bytes())) if upstream else {}
    declared |= _parse_declarations(history[indices[-1] - 1])
    injected = _parse_declarations(history[indices[-1]])
    for name in injected:
        check_choice("parameter", name, declared)
        if declared[name] in (str, str | None, list[str]):
            _reject_coerced_text(name, namespace[name])
        namespace[name] = convert_value(name, namespace[name], declared[name])
    return {name: namespace[name] for name in injected}


def _reject_coerced_text(name: str, value: Any) -> None:
    """papermill's -p turns "None" into None, "101.10" into 101.1 and "007" into 7."""
    for item in value if isinstance(value, list) else [value]:
        is_ambiguous = type(item) is float or (type(item) is int and name not in INTEGER_PARAMETERS)
        if is_ambiguous or (item is None and name != "scheduler"):
            raise InputError(
                t"{Param(name)} takes text, and papermill converted its value to {item!r}. Pass it "
                t"with -r in place of -p, quote it in YAML, or omit it for the default."
            )


def _parse_declarations(source: str) -> dict[str, Any]:
    types = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.AnnAssign):
            types[ast.unparse(node.target)] = ForwardRef(ast.unparse(node.annotation)).evaluate()
        elif isinstance(node, ast.Assign):
            types[ast.unparse(node.targets[0])] = Any
    return types
