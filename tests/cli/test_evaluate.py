import json
import shlex
from html import escape
from unittest.mock import Mock

import nbformat
import numpy as np
import pandas as pd
import pytest

import rocpaper as rp
from rocpaper.cli import EXAMPLES
from rocpaper.diagnostic import cohort
from rocpaper_notebooks.records import find_records

MARKER_FLAGS = ["--label", "ill", "--score", "a", "--score", "b"]


@pytest.fixture
def study(tmp_path, draw, rng):
    labels, scores = draw(20, 15, digits=2)
    table = pd.DataFrame(
        {"ill": labels, "a": scores, "b": rng.normal(-labels), "id": np.arange(35) // 2}
    )
    table.loc[[0, 1], "a"] = np.nan
    table.loc[[2], "b"] = np.nan
    table.to_csv(tmp_path / "study.csv", index=False)
    return tmp_path / "study.csv", table


@pytest.mark.parametrize("cluster", [[], ["--cluster", "id"]])
def test_json_matches_library(rocpaper, study, cluster):
    path, table = study
    status, output, _ = rocpaper(
        "evaluate", path, *MARKER_FLAGS, "--lower", "b", "--json", *cluster
    )
    record = json.loads(output)
    options = dict(nan_policy="omit", cluster=table["id"] if cluster else None)
    assert status == 0 and [result["n_dropped"] for result in record["results"]] == [2, 1]
    for result, direction in zip(record["results"], ("higher", "lower"), strict=True):
        expected = rp.auc_interval(
            table["ill"], table[result["name"]], direction=direction, **options
        )
        assert (result["auc"], result["low"]) == pytest.approx((expected.estimate, expected.low))
    comparison = rp.compare_auc(table["ill"], table["a"], -table["b"], **options)
    assert record["comparisons"][0]["pvalue"] == pytest.approx(comparison.pvalue)


def test_auc_below_half_is_reported(rocpaper, study):
    assert (
        "below 0.5 for b, and no marker was reversed"
        in rocpaper("evaluate", study[0], *MARKER_FLAGS)[1]
    )


@pytest.mark.parametrize("command", ["evaluate", "signals"])
def test_help_example_succeeds(rocpaper, command):
    assert EXAMPLES[command] in rocpaper(command, "--help")[1]
    status, output, _ = rocpaper(*shlex.split(EXAMPLES[command])[1:])
    assert status == 0 and "95% CI" in output


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--label", "il", "--score", "a"], "Did you mean 'ill'"),
        (["--label", "id", "--score", "a"], "two are required"),
        ([*MARKER_FLAGS, "--positive", "yes"], "the classes are"),
        ([*MARKER_FLAGS, "--lower", "c"], "--lower names 'c'"),
        ([*MARKER_FLAGS, "--level", "95"], "between 0 and 1"),
        ([*MARKER_FLAGS, "--criterion", "cost"], "prevalence"),
        ([*MARKER_FLAGS, "--encoding", "klingon"], "--encoding"),
        (["--label", "ill"], "--score"),
        ([*MARKER_FLAGS, "--label", "id"], "--label takes one value"),
        (
            [*MARKER_FLAGS, "--at-least", "0.9"],
            "--at-least is required by, and applies only to, --criterion sensitivity",
        ),
    ],
)
def test_invalid_arguments_exit_with_status_2(rocpaper, study, argv, message):
    status, output, errors = rocpaper("evaluate", study[0], *argv)
    assert (status, output) == (2, "") and message in errors


def test_report_escapes_unsafe_column_names(rocpaper, study, tmp_path):
    names = ['=1+<script>alert("x")</script>', "_$\\frac{ Маркер$ {0}"]
    path = tmp_path / "мои {данные}.csv"
    output_directory = tmp_path / "мой отчёт"
    study[1].set_axis(["007", *names, "id"], axis=1).to_csv(path)
    scores = [f"--score={name}" for name in names]
    status, output, errors = rocpaper(
        "evaluate", path, "--label=007", *scores, "--out", output_directory, "--json"
    )
    assert status == 0, errors
    assert [result["name"] for result in json.loads(output)["results"]] == names
    page = (output_directory / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page and "own method" in page
    saved_results = pd.read_excel(output_directory / "tables" / "results.xlsx", engine="openpyxl")
    assert saved_results["name"].tolist() == names
    assert saved_results["auc"].tolist() == pytest.approx(
        [result["auc"] for result in json.loads(output)["results"]]
    )
    notebook = nbformat.read(output_directory / "evaluate.ipynb", as_version=4)
    nbformat.validate(notebook)
    assert find_records(notebook, "exhibit")
    assert str(tmp_path) not in page.replace(escape(str(path)), "").replace(
        str(output_directory), ""
    )
    assert (output_directory / "figures" / "curves.pdf").exists()


def test_out_does_not_overwrite_user_file(rocpaper, study, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert rocpaper("evaluate", study[0], *MARKER_FLAGS, "--out", tmp_path)[0] == 2
    assert (tmp_path / "report.html").read_text() == "mine"


def test_headline_is_adjusted_for_multiple_comparisons(rocpaper, tmp_path, rng):
    table = pd.DataFrame(rng.normal(size=(40, 60))).add_prefix("m")
    # m0 has an AUC that is typical of the maximum over 60 null markers.
    table["m0"] = np.arange(40) + 10.5 * (np.arange(40) % 2)
    table.assign(ill=np.arange(40) % 2).to_csv(tmp_path / "many.csv")
    scores = [f"--score={name}" for name in table]
    record = json.loads(
        rocpaper("evaluate", tmp_path / "many.csv", "--label=ill", *scores, "--json")[1]
    )
    results = pd.DataFrame(record["results"])
    assert (results["pvalue"] < 0.05).equals(results["low"] > 0.5) and results["low"].max() > 0.5
    assert results["pvalue_adjusted"].min() == pytest.approx(min(60 * results["pvalue"].min(), 1))
    assert "60 markers, no AUC is significantly above 0.5" in record["findings"][1]


def test_report_reads_input_once(rocpaper, study, tmp_path, monkeypatch):
    load_table = Mock(wraps=cohort.load_table)
    monkeypatch.setattr(cohort, "load_table", load_table)
    options = "--criterion", "specificity", "--at-least", 0.8, "--prevalence", 0.1
    assert (
        rocpaper("evaluate", study[0], *MARKER_FLAGS, *options, "--out", tmp_path / "out")[0] == 0
    )
    expected = rp.sensitivity_interval(
        study[1]["ill"], study[1]["a"], specificity=0.8, nan_policy="omit"
    )
    saved_results = pd.read_csv(tmp_path / "out" / "tables" / "at_bound.csv")
    assert load_table.call_count == 1 and saved_results["sensitivity_low"][0] == pytest.approx(
        expected.low
    )
