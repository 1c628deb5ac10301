import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from rocpaper.report.output_directory import OutputDirectory
from rocpaper_notebooks.directories import BuildDirectory
from rocpaper_notebooks.output import NotebookOutput
from rocpaper_notebooks.pipeline.tasks import CHAPTER_PATHS, Build

FIGURES = Path(__file__).parents[2] / "figures"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("simulation.parquet", {"chapter": 1}),
        ("figures/01_simulation/mean_error.csv", {"chapter": 1}),
        ("figures/roc.png", {"for_print": True}),
    ],
)
def test_notebook_rejects_user_file_before_computing(tmp_path, name, options):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=r"not written by rocpaper.*output_dir"):
        NotebookOutput(tmp_path, **options)
    assert (tmp_path / name).read_text() == "mine"


def test_rerun_replaces_exhibit_until_it_is_edited(tmp_path):
    def write_table(value):
        NotebookOutput(tmp_path).show_table(pd.DataFrame({"x": [value]}), "table", "")

    write_table(1)
    write_table(2)
    path = tmp_path / "figures" / "table.csv"
    assert "2" in path.read_text()
    path.write_text("mine")
    with pytest.raises(ValueError, match="edited"):
        write_table(3)


def test_concurrent_writers_and_report_keep_each_others_files(tmp_path):
    names = [f"figures/{index}.csv" for index in range(12)]
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda name: BuildDirectory.open(tmp_path).write({name: b"1"}), names))
    OutputDirectory(tmp_path).write({"report.html": b"1"})
    BuildDirectory.open(tmp_path).check([*names, "report.html"])
    assert len(list(tmp_path.glob("figures/*"))) == len(names)


def test_output_of_earlier_release_is_replaceable_and_backed_up(tmp_path):
    shutil.copytree(FIGURES, tmp_path / "figures")
    names = [f"figures/{path.relative_to(FIGURES)}" for path in FIGURES.glob("**/*.*")]
    (tmp_path / "figures" / "roc.png").write_text("mine")
    directory = BuildDirectory.open(tmp_path)
    directory.check(names)
    directory.write({"figures/00_abstract/abstract.png": b"new"})
    (backup,) = tmp_path.glob("rocpaper-backup-*/figures/00_abstract/abstract.png")
    assert backup.read_bytes() == (FIGURES / "00_abstract/abstract.png").read_bytes()
    with pytest.raises(ValueError, match="not written by rocpaper"):
        directory.check(["figures/roc.png"])


def test_build_neither_replaces_nor_cleans_edited_figure(tmp_path):
    names = ["figures/00_abstract/abstract.png", "figures/00_abstract/abstract.pdf"]
    BuildDirectory.open(tmp_path).write(dict.fromkeys(names, b"1"))
    (tmp_path / names[0]).write_text("mine")
    build = Build(tmp_path, {})
    with pytest.raises(ValueError, match=r"abstract\.png was not written"):
        build.check_outputs(CHAPTER_PATHS)
    (clean,) = build.create_report_task()["clean"]
    clean(SimpleNamespace(targets=[tmp_path / name for name in names]), dryrun=False)
    assert [path.name for path in tmp_path.glob("figures/*/*")] == ["abstract.png"]
