"""The committed notebooks, and the kernel that executes them."""

import json
import re

import nbformat
import pytest

from rocpaper._files import NOTEBOOKS
from rocpaper_notebooks.pipeline.execution import execute_notebook
from rocpaper_notebooks.pipeline.parameters import format_parameters_cell
from rocpaper_notebooks.pipeline.tasks import CHAPTER_PATHS
from rocpaper_notebooks.records import find_records, has_current_outputs, list_exhibit_files


@pytest.mark.parametrize("path", CHAPTER_PATHS, ids=lambda path: path.stem)
def test_chapter_has_the_outputs_of_its_current_code(path):
    chapter = nbformat.read(path, as_version=4)
    assert has_current_outputs(chapter), "Run doit, and commit the result."
    assert chapter.cells[1].metadata.tags == ["parameters"]
    for name in list_exhibit_files(chapter):
        assert (NOTEBOOKS.parent / "figures" / name).exists()
    assert not re.search(r'papermill"|injected|"stderr"|"execution"', path.read_text("utf-8"))
    assert find_records(chapter, "failed_check") == [], "The results contradict the prose."


def test_prose_refers_only_to_existing_exhibits():
    chapters = [nbformat.read(path, as_version=4) for path in CHAPTER_PATHS]
    exhibits = [exhibit for chapter in chapters for exhibit in find_records(chapter, "exhibit")]
    captions = " ".join(exhibit["caption"] for exhibit in exhibits)
    cells = [cell for chapter in chapters for cell in chapter.cells if cell.cell_type == "markdown"]
    for cell in cells:
        for kind, number in re.findall(r"(Figure|Table)s?\s(\d+[a-d]?\.\d+)", cell.source):
            assert f"{kind} {number}. " in captions


def test_code_edit_makes_the_outputs_stale():
    chapter = nbformat.read(CHAPTER_PATHS[0], as_version=4)
    chapter.cells[1].source += "\nseed = 1"
    assert not has_current_outputs(chapter)


@pytest.mark.parametrize("command", ["evaluate", "signals"])
def test_command_notebook_declares_the_command_options(command):
    cells = json.loads((NOTEBOOKS / f"{command}.ipynb").read_bytes())["cells"]
    assert "".join(cells[1]["source"]) == format_parameters_cell(command), "Run doit templates."


def test_kernel_is_encrypted_and_runs_no_startup_file(tmp_path, monkeypatch):
    (tmp_path / "start.py").write_text("import os; os.environ['STARTED'] = 'yes'")
    monkeypatch.setenv("PYTHONSTARTUP", str(tmp_path / "start.py"))
    code = "import os; from ipykernel import get_connection_info as info\n"
    code += "print(os.environ.get('STARTED'), 'curve_secretkey' in info())"
    notebook = nbformat.read(CHAPTER_PATHS[0], as_version=4)
    notebook.cells = [nbformat.v4.new_code_cell(code)]
    nbformat.write(notebook, tmp_path / "probe.ipynb")
    assert execute_notebook(tmp_path / "probe.ipynb", {}).cells[0].outputs[0].text == "None True\n"


def test_text_parameters_are_converted_to_booleans_and_pairs(tmp_path):
    parameters = {"percentile": "false", "window": "[1, 8]", "output_dir": str(tmp_path)}
    cells = execute_notebook(NOTEBOOKS / "signals.ipynb", parameters).cells
    outputs = str([cell.get("outputs") for cell in cells])
    assert "1 to 8 quarters" in outputs and "as a percentile" not in outputs
