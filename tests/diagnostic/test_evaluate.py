import json

import docx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from PIL import Image
from scipy.stats import false_discovery_control

import rocpaper as rp
from rocpaper.plots.style import apply_paper_style

STUDY_OPTIONS = dict(label="ill", score=["crp", "pct"])


@pytest.fixture
def patients(rng):
    is_positive = np.arange(120) % 3 == 0
    columns = {
        "ill": is_positive,
        "crp": rng.lognormal(1.2 * is_positive).round(2),
        "pct": rng.normal(is_positive),
    }
    columns |= {"sex": rng.choice([*"FM"], 120), "age": rng.integers(30, 80, 120)}
    return pd.DataFrame(columns | {"site": np.repeat([*"AB"], 60), "id": np.arange(120) // 2})


def test_data_frame_and_command_line_results_agree(rocpaper, patients, tmp_path):
    patients.to_csv(tmp_path / "study.csv", index=False)
    report = rp.evaluate(patients, **STUDY_OPTIONS, threshold={"crp": 2}, lower="pct")
    argv = [
        "--label",
        "ill",
        "--score",
        "crp",
        "--score",
        "pct",
        "--threshold",
        "crp=2",
        "--lower",
        "pct",
        "--json",
    ]
    json_results = json.loads(rocpaper("evaluate", tmp_path / "study.csv", *argv)[1])["results"]
    for name in ("auc", "low", "pvalue_adjusted", "threshold", "sensitivity_low"):
        assert report.results[name].tolist() == [result[name] for result in json_results]
    polars_results = rp.evaluate(pl.from_pandas(patients), **STUDY_OPTIONS).results
    assert polars_results.loc["crp", "auc"] == rp.auc(patients["ill"], patients["crp"])
    assert "<table" in report._repr_html_() and "AUC (95% CI)" in repr(report)


def test_validation_cohort_uses_training_threshold(patients):
    training = patients[:60]
    validation = patients[60:]
    training_threshold = rp.best_threshold(training["ill"], training["crp"]).threshold
    expected = rp.accuracy_at(validation["ill"], validation["crp"], threshold=training_threshold)
    for report in (
        rp.evaluate(patients, **STUDY_OPTIONS, train="site=a"),
        rp.evaluate(training, **STUDY_OPTIONS, validation=validation),
    ):
        result = report.results.loc["crp"]
        assert (result["threshold"], result["auc"]) == (
            training_threshold,
            rp.auc(validation["ill"], validation["crp"]),
        )
        assert result[list(expected.measures)].to_dict() == expected.measures


def test_combination_does_not_depend_on_validation_labels(patients):
    options = dict(STUDY_OPTIONS, train={"site": "A"}, combine=True)
    flipped = patients.assign(ill=patients["ill"] ^ (patients["site"] == "B"))
    original_result, flipped_result = (
        rp.evaluate(table, **options).results.loc["combination"] for table in (patients, flipped)
    )
    assert original_result["threshold"] == flipped_result["threshold"] and original_result[
        "auc"
    ] == pytest.approx(1 - flipped_result["auc"])


def test_optional_analyses_match_library_functions(patients):
    options = dict(
        specificity_range=(0.8, 1), at_sensitivity=0.9, by="sex", adjust="age", cluster="id"
    )
    report = rp.evaluate(patients, **STUDY_OPTIONS, **options, combine=True)
    y_true = patients["ill"]
    crp = patients["crp"]
    pct = patients["pct"]
    clustering = dict(cluster=patients["id"])
    partial_auc_low, specificity_low = report.parts[report.parts["name"] == "crp"]["low"]
    assert partial_auc_low == pytest.approx(
        rp.partial_auc_interval(y_true, crp, fpr=(0, 0.2), **clustering).low
    )
    assert specificity_low == pytest.approx(
        rp.specificity_interval(y_true, crp, sensitivity=0.9, **clustering).low
    )
    comparison = rp.compare_auc(y_true, crp, pct, fpr=(0, 0.2), **clustering)
    assert report.part_comparisons["pvalue"][0] == pytest.approx(comparison.pvalue)
    groups = rp.compare_groups(y_true, crp, by=patients["sex"], **clustering)
    assert report.subgroup_comparisons["pvalue"][0] == pytest.approx(groups.pvalue)
    adjusted = rp.adjusted_auc(
        y_true, crp, by=patients["sex"], covariates=patients[["age"]], **clustering
    )
    assert report.adjusted["low"][0] == pytest.approx(adjusted.low)
    assert (
        report.combination.auc
        == rp.combine_markers(y_true, patients[["crp", "pct"]], **clustering).auc
    )
    assert report.results.filter(regex="ity_(low|high)").notna().all(axis=None)


def test_ordered_classes_and_ordinal_marker(patients):
    stage = pd.cut(patients["crp"], [0, 1, 3, 99], labels=["mild", "moderate", "severe"])
    table = patients.assign(stage=stage)
    report = rp.evaluate(table, label="stage", score="pct", class_order=list(stage.cat.categories))
    assert report.multiclass["auc"][0] == rp.multiclass_auc(stage, patients["pct"]).estimate
    ordinal_results = rp.evaluate(table, label="ill", score="stage").results
    assert ordinal_results["auc"].item() == rp.auc(patients["ill"], stage)


def test_screen_is_sorted_and_tolerates_degenerate_markers(rng):
    genes = pd.DataFrame(rng.normal(size=(40, 60))).add_prefix("gene_")
    is_positive = np.arange(40) % 2
    genes["gene_ill"] = is_positive
    genes["gene_0"] = 1.0
    genes["gene_1"] = np.where(is_positive, np.nan, 1)
    genes["gene_2"] = -3 * is_positive + genes["gene_2"]
    options = dict(criterion="specificity", at_least=0.9, any_direction=True)
    report = rp.evaluate(genes, label="gene_ill", score="gene_*", **options)
    results = report.results
    notes = " ".join(report.notes)
    assert results["auc"].is_monotonic_decreasing and len(results) == 59
    assert results.index[0] == "gene_2" and results["beats_chance"].iloc[0]
    assert results["fdr"].tolist() == pytest.approx(false_discovery_control(results["pvalue"]))
    assert np.isnan(results.loc["gene_0", "threshold"]) and "gene_0" in notes and "gene_1." in notes


def test_selection_bias_correction_removes_optimism_of_null_markers(rng):
    def simulate_selection():
        table = (
            pd.DataFrame(rng.normal(size=(40, 35))).add_prefix("m").assign(ill=np.arange(40) % 2)
        )
        return rp.evaluate(table, label="ill", score="m*", threshold={"m*": 0}).winner

    selections = pd.DataFrame([simulate_selection() for _ in range(40)])
    assert selections["auc"].mean() > 0.65 and selections["corrected_auc"].mean() < 0.56


def test_saved_report_has_citations_escaped_names_and_print_resolution(patients, tmp_path):
    name = "=<b>$CRP$ (мг/л)"
    options = dict(cohort=True, by="sex", combine=True, name={"crp": name}, prevalence=None)
    page = (
        rp.evaluate(patients, **STUDY_OPTIONS, **options).save(tmp_path).read_text(encoding="utf-8")
    )
    assert "<b>" not in page and "Janes H, Pepe MS (2009)" in page and "DeLong" in page
    table = docx.Document(tmp_path / "tables" / "summary.docx").tables[1]
    assert table.cell(1, 0).text == name and "PPV (95% CI)" in [
        cell.text for cell in table.rows[0].cells
    ]
    sheet = openpyxl.load_workbook(tmp_path / "tables" / "summary.xlsx").active
    assert sheet["A2"].data_type == "s" and sheet["D2"].value == pytest.approx(
        rp.auc(patients["ill"], patients["crp"])
    )
    assert round(Image.open(tmp_path / "figures" / "roc.png").info["dpi"][0]) == 300
    assert (tmp_path / "tables" / "subgroups.xlsx").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(scores="crp"), "Did you mean 'score'"),
        (dict(score="gene_*"), "no column 'gene_"),
        (dict(train="site=C"), "never contains 'C'"),
        (dict(train="sex=F", cluster="id"), "in both the training and the validation"),
        (dict(by="ill"), "'ill' is named twice"),
        (dict(by="age"), "the limit is 30"),
        (dict(specificity_range=(80, 100)), "between 0 and 1"),
        (dict(cohort=True, prevalence=0.1), "prevalence or cohort"),
        (dict(model="sklearn:Nothing"), "'sklearn:Nothing' cannot be loaded"),
        (dict(score="crp", combine=True), "combine requires at least two markers"),
    ],
)
def test_invalid_option_error_names_cause(patients, options, message):
    with pytest.raises(ValueError, match=message):
        rp.evaluate(patients, **STUDY_OPTIONS | options)


def test_unadjusted_auc_uses_rows_with_complete_covariates(patients):
    table = patients.assign(age=patients["age"].mask(patients["ill"] & (patients["crp"] > 4)))
    report = rp.evaluate(table, **STUDY_OPTIONS, adjust="age")
    complete_rows = table.dropna()
    assert report.adjusted["unadjusted_auc"][0] == rp.auc(
        complete_rows["ill"], complete_rows["crp"]
    )
    assert f"missing for {120 - len(complete_rows)} cases and 0 controls" in " ".join(report.notes)


def test_best_marker_is_selected_in_training_cohort(patients):
    table = patients.assign(pct=np.where(patients["site"] == "A", 9, -9) * patients["ill"])
    report = rp.evaluate(table, **STUDY_OPTIONS, train="site=A")
    assert "pct, the best marker" in report.findings[0] and report.winner is None


def test_validation_table_is_checked_for_shared_clusters_and_unknown_classes(patients):
    report = rp.evaluate(patients[::2], **STUDY_OPTIONS, validation=patients[1::2], cluster="id")
    assert "60 values of id occur in both cohorts" in " ".join(report.notes)
    text_labels = patients.assign(ill=np.where(patients["ill"], "ill", "well"))
    with pytest.raises(ValueError, match="'unknown' in the validation"):
        rp.evaluate(
            text_labels,
            **STUDY_OPTIONS,
            positive="ill",
            validation=text_labels.replace("well", "unknown"),
        )


def test_categoricals_keep_order_and_labels(patients):
    grade = pd.Categorical(np.where(patients["ill"], 1, 5), [5, 3, 1], ordered=True)
    stage = pd.Categorical(
        np.where(patients["ill"], "late", "early"), ["early", "late"], ordered=True
    )
    table = patients.assign(grade=grade, stage=stage, ward=pd.Categorical(patients["id"] % 3))
    report = rp.evaluate(table, label="ill", score=["stage", "grade"], adjust="ward")
    assert report.results["auc"].tolist() == [1, 1]
    assert "stage ≥ late" in repr(report) and "ward is taken as 3 categories" in repr(report)


def test_weighted_analyses_equal_those_of_expanded_rows(patients, rng):
    table = patients.assign(n=rng.integers(0, 4, 120))
    options = dict(STUDY_OPTIONS, by="sex", adjust="age", at_specificity=0.8, combine=True)
    weighted = rp.evaluate(table, **options, weight="n")
    expanded = rp.evaluate(table.loc[table.index.repeat(table["n"])], **options)
    pd.testing.assert_frame_equal(weighted.results, expanded.results)
    assert weighted.records == expanded.records and weighted.findings == expanded.findings


@pytest.mark.parametrize(
    ("weight", "message"), [(0.5, "integer"), (-1, "integer"), (np.nan, "integer"), (1e6, "limit")]
)
def test_invalid_weight_is_rejected(patients, weight, message):
    with pytest.raises(ValueError, match=message):
        rp.evaluate(patients.assign(n=weight), **STUDY_OPTIONS, weight="n")


def test_every_fixed_threshold_is_reported(patients, tmp_path):
    report = rp.evaluate(patients, label="ill", score="crp", threshold={"crp": [1, 4]}, by="sex")
    expected = [rp.accuracy_at(patients["ill"], patients["crp"], threshold=x).tp for x in (1, 4)]
    assert report.thresholds["tp"].tolist() == expected
    assert "crp ≥ 1" in " ".join(report.findings) and "crp ≥ 4" in " ".join(report.findings)
    report.save(tmp_path)
    for name in ("summary", "thresholds", "accuracy", "subgroups"):
        assert {"≥ 1", "≥ 4"} == set(pd.read_csv(tmp_path / "tables" / f"{name}.csv")["cut-off"])


def test_validation_cohort_must_differ_from_training_cohort(patients, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as workbook:
        patients[:60].to_excel(workbook, sheet_name="train")
        patients[60:].to_excel(workbook, sheet_name="test")
    options = dict(STUDY_OPTIONS, score="crp", sheet="train")
    for validation in (dict(validation_sheet="test"), dict(validation=patients[60:])):
        auc = rp.evaluate(path, **options, **validation, cluster="id").results["auc"].item()
        assert auc == rp.auc(patients["ill"][60:], patients["crp"][60:])
    for validation in (path, patients[:60][::-1]):
        with pytest.raises(ValueError, match="same data"):
            rp.evaluate(path, **options, validation=validation)


def test_genotypes_are_distinct_in_every_role(patients):
    table = patients.assign(genotype=np.repeat(["aa", "Aa", "AA"], 40))
    report = rp.evaluate(table, **STUDY_OPTIONS, by="genotype", train="genotype=Aa")
    assert set(report.subgroups["group"]) == {"aa", "AA"}
    assert "3 categories" in repr(rp.evaluate(table, **STUDY_OPTIONS, adjust="genotype"))
    report = rp.evaluate(table, label="genotype", score="id", class_order=["aa", "Aa", "AA"])
    assert report.multiclass["auc"].item() == 1 and report.results["n_negative"].item() == 80


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(threshold="*=1", criterion="closest"), "criterion has no effect"),
        (dict(name="combination=All"), "name names 'combination'"),
        (dict(train="site=A", validation_sheet="B"), "train or validation_sheet"),
        (dict(label=None, score=(), cases="crp", controls="pct", positive=1), "requires label"),
    ],
)
def test_option_without_effect_is_rejected(patients, options, message):
    with pytest.raises(ValueError, match=message):
        rp.evaluate(patients, **STUDY_OPTIONS | options)


def test_clustered_report_distinguishes_measurements_from_patients(reference_data, tmp_path):
    path = reference_data / "diagnostic" / "caret_psa.csv"
    report = rp.evaluate(path, label="status", score="marker1", cluster="id")
    assert "229 measurements on 71 cases" in report.findings[0]
    report.save(tmp_path)
    rows = docx.Document(tmp_path / "tables" / "summary.docx").tables[0].rows
    cells = {title.text: cell.text for title, cell in zip(*(x.cells for x in rows), strict=True)}
    assert (cells["Case measurements"], cells["Control measurements"]) == ("229", "454")
    assert (cells["Case patients"], cells["Control patients"]) == ("71", "70")


@pytest.mark.parametrize("marker_count", [1, 6])
def test_legend_gives_auc_and_is_clear_of_axis_label(rng, marker_count):
    table = pd.DataFrame(rng.normal(size=(30, marker_count))).add_prefix("m")
    report = rp.evaluate(table.assign(ill=np.arange(30) % 2), label="ill", score="m*")
    (block,) = report.get_view().build("roc_figure")
    with apply_paper_style():
        figure = block.draw()
        figure.draw_without_rendering()
    title = figure.legends[0].get_title()
    gap = figure.axes[0].xaxis.label.get_window_extent().y0 - title.get_window_extent().y1
    assert title.get_text() == "AUC (95% CI)" and gap / figure.dpi > 0.1
