"""Read what an executed notebook records, and give a chapter its committed form."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rocpaper._files import hash_values

type Notebook = Mapping[str, Any]

# These parameters say how to compute, or where the input is, and do not make a different study.
EXECUTION_PARAMETERS = frozenset({"n_jobs", "scheduler", "data_dir"})
RESULTS_FILE = "simulation.parquet"
TITLE = "Which ROC estimate to trust on a small sample"


def read_notebook(path: Path) -> Notebook:
    """A notebook that is absent or corrupt has no cells."""
    try:
        return json.loads(path.read_bytes())
    except OSError, ValueError:
        return {"cells": []}


def find_records(notebook: Notebook, key: str) -> list[dict[str, Any]]:
    """Return the metadata of each "exhibit" or "failed_check" of a `NotebookOutput`."""
    outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", ())]
    records = [output.get("metadata", {}).get("rocpaper", {}) for output in outputs]
    return [dict(record) for record in records if key in record]


def list_exhibit_files(notebook: Notebook) -> list[str]:
    return [name for exhibit in find_records(notebook, "exhibit") for name in exhibit["files"]]


def get_title(notebook: Notebook) -> str:
    return "".join(notebook["cells"][0]["source"]).splitlines()[0].removeprefix("# ")


def list_code_cells(notebook: Notebook) -> list[Any]:
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


def get_code(notebook: Notebook) -> str:
    return "\n".join("".join(cell["source"]) for cell in list_code_cells(notebook))


def hash_code(notebook: Notebook) -> str:
    return hash_values(get_code(notebook))[:16]


def has_current_outputs(notebook: Notebook) -> bool:
    return notebook["metadata"].get("rocpaper", {}).get("code") == hash_code(notebook)


def copy_outputs(source: Any, executed: Notebook) -> Any:
    """Give `source` the outputs of its execution, without anything that differs between runs."""
    results = [
        cell
        for cell in list_code_cells(executed)
        if "injected-parameters" not in cell["metadata"].get("tags", ())
    ]
    for count, (cell, result) in enumerate(zip(list_code_cells(source), results, strict=True), 1):
        cell["execution_count"] = count
        # Standard error holds progress bars and warnings, which contain paths.
        cell["outputs"] = [output for output in result["outputs"] if output.get("name") != "stderr"]
        for output in cell["outputs"]:
            if "execution_count" in output:
                output["execution_count"] = count
    source["metadata"]["language_info"] = {"name": "python"}
    source["metadata"]["rocpaper"] = {"code": hash_code(source)}
    return source
