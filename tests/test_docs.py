"""Run the examples in the README and the manual, in a directory with the files that they name."""

import doctest
import inspect
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import rocpaper as rp
from rocpaper._docstrings import REFERENCES, find_references
from rocpaper_notebooks.pipeline.tasks import CHAPTER_PATHS, Build

ROOT = Path(__file__).parents[1]
PAGES = {p.name: p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def read_page(page):
    return PAGES[page].read_text(encoding="utf-8")


def find_blocks(page, language):
    return re.findall(rf"^```({language})\n(.*?)^```", read_page(page), re.MULTILINE | re.DOTALL)


def parametrize_commands(*prefixes):
    lines = [
        line for page in PAGES for _, block in find_blocks(page, "sh") for line in block.split("\n")
    ]
    return pytest.mark.parametrize("line", [line for line in lines if line.startswith(prefixes)])


def fetch_downloads(request, example):
    if "downloads/" in example:
        shutil.copytree(request.getfixturevalue("reference_data") / "macro", "downloads")
        shutil.copy(ROOT / "data" / "bis.toml", "downloads")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notebooks").symlink_to(ROOT / "notebooks")
    is_case = np.repeat([0, 1], 15)
    study = {"outcome": np.where(is_case, "ill", "well"), "CRP": rng.lognormal(is_case)}
    study |= {"sex": [*"FM"] * 15, "age": rng.integers(30, 80, 30)}
    pd.DataFrame(study | {"albumin": rng.normal(40 - is_case)}).to_excel("study.xlsx")
    months = {"Дата": pd.date_range("2005", periods=200, freq="MS"), "Спред": rng.random(200)}
    months |= {"Кредит": rng.random(200).cumsum(), "Стресс": 1 * (np.arange(200) % 60 > 52)}
    pd.DataFrame(months).to_excel("месяцы.xlsx")
    quarters = pd.read_csv(ROOT / "data" / "us_macro.csv").rename(columns={"quarter": "date"})
    quarters[["date", "m1"]].to_csv("money.csv", index=False)
    quarters[["date", "cpi"]].to_csv("prices.csv", index=False)
    flags = {
        "date": pd.date_range("1959", periods=600, freq="MS"),
        "USREC": np.arange(600) % 90 // 80,
    }
    pd.DataFrame(flags).to_csv("USREC.csv", index=False)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if find_blocks(page, "python|pycon")])
def test_python_examples_run(request, page):
    namespace = {}
    for language, code in find_blocks(page, "python|pycon"):
        fetch_downloads(request, code)
        if language == "python":
            exec(code, namespace)
            continue
        example = doctest.DocTestParser().get_doctest(code, namespace, page, None, 0)
        assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
        namespace = example.globs


def test_proc_equivalents_run(draw):
    y, s = draw(15, 15)
    y2, s2 = draw(15, 15)
    namespace = {
        "rp": rp,
        "y": y,
        "s": s,
        "y2": y2,
        "s2": s2,
        "w": np.ones(30),
        "stage": np.arange(30) % 3,
    }
    for call in re.findall(r"\| `(rp\..*?)`", read_page("from-proc.md")):
        assert eval(call.replace('"Poor"', "1"), namespace) is not None


@parametrize_commands("rocpaper evaluate", "rocpaper signals", "rocpaper plan")
def test_commands_succeed(rocpaper, request, line):
    fetch_downloads(request, line)
    status, output, errors = rocpaper(*shlex.split(line)[1:])
    assert status == 0 and ("AUROC" in output or "cases" in output), errors


@parametrize_commands("papermill")
def test_papermill_commands_write_tables(line):
    argv = shlex.split(line)
    process = subprocess.run([sys.executable, "-m", *argv], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert list(Path(argv[-1]).glob("figures/**/*.csv"))


@parametrize_commands("doit", "rocpaper study")
def test_build_commands_name_existing_tasks_and_parameters(line):
    argv = shlex.split(re.sub(r"-p (\w+) ", r"\1=", line).replace("--out study", ""))
    Build.from_arguments(argv)
    task_names = {word for word in argv[1:] if "=" not in word}
    task_names -= {"list", "info", "forget", "study"}
    assert task_names <= {
        "report",
        "templates",
        *(path.stem.partition("_")[2] for path in CHAPTER_PATHS),
    }


def test_api_page_lists_every_public_name():
    assert [
        name
        for name in rp.__all__
        if f"`{name}" not in read_page("api.md") and f"rp.{name}" not in read_page("api.md")
    ] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", read_page(page)):
        path = PAGES[page].parent / target
        assert path.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text(encoding="utf-8").lower()


@pytest.mark.parametrize("name", [name for name in rp.__all__ if name.islower()])
def test_public_function_documents_every_parameter(name):
    function = getattr(rp, name)
    for section in ("Parameters", "Returns", "References", "Examples"):
        assert f"\n{section}\n---" in inspect.getdoc(function)
    for parameter in inspect.signature(function).parameters.values():
        if (name, parameter.name) != ("roc", "options"):
            assert f"\n{parameter.name} : " in inspect.getdoc(function)


def test_every_reference_is_cited():
    patterns = ("notebooks/*.ipynb", "rocpaper/**/*.py", "rocpaper/**/*.j2")
    paths = [*PAGES.values(), *(path for pattern in patterns for path in ROOT.glob(pattern))]
    corpus = " ".join(path.read_text(encoding="utf-8") for path in paths)
    assert find_references(re.sub(r'\\n|",?\s+f?"', " ", corpus)) == list(REFERENCES.values())


def test_every_work_that_the_code_cites_is_a_reference():
    paths = [*ROOT.glob("rocpaper/**/*.py"), *ROOT.glob("rocpaper/**/*.j2")]
    source = " ".join(" ".join(path.read_text(encoding="utf-8").split()) for path in paths)
    citations = re.findall(r"\b([A-Z][a-zü]+(?: et al\.)?)(?:'s)? \(?((?:19|20)\d\d)[);]", source)
    assert len(citations) > 30
    assert [x for x in citations if not any(" ".join(x) in key for key in REFERENCES)] == []


def test_every_cited_section_of_the_manual_exists():
    paths = [*ROOT.glob("rocpaper/**/*.py"), *ROOT.glob("rocpaper/**/*.j2")]
    source = " ".join(path.read_text(encoding="utf-8") for path in paths)
    citations = re.findall(r'"([\w-]+\.md)#(.*?)"', source)
    assert citations
    for page, section in citations:
        assert f"## {section}\n" in read_page(page)
