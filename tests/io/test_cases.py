"""Small synthetic files, each with an irregularity that occurs in real data."""

import json
from pathlib import Path

import pytest

CASES_DIRECTORY = Path(__file__).with_name("cases")
CASES = json.loads((CASES_DIRECTORY / "cases.json").read_bytes())
# cases.json allows a reader to reject some files. These are rejected, with these messages.
EXPECTED_ERRORS = {
    "stata_encode_ordinal_words": "--replace low=NUMBER",
    "stata_labelled_missing_code": "--missing 'not measured'",
    "footnote_on_country": "Only in the list: 'Dominia Rep'",
    "limit_among_measured_values": "row 4, column 'crp': '<6.28' is censored",
    "validation_equals_training": "has the same data as the training cohort",
    "wide_other_series": "no series 'credit_gap'. Choose from 'GDP growth'",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case_gives_expected_auc_or_error(rocpaper, monkeypatch, case):
    monkeypatch.chdir(CASES_DIRECTORY / case["name"])
    status, output, errors = rocpaper(*case["arguments"].split(), "--json")
    if case["name"] in EXPECTED_ERRORS:
        assert case["auc"] is None or case["may_refuse"]
        assert status == 2 and EXPECTED_ERRORS[case["name"]] in errors
        return
    assert status == 0, errors
    result = json.loads(output)["results"][0]
    assert case["auc"] in ("any", pytest.approx(result["auc"], abs=1e-6))
    assert case.get("says", "") in output and case.get("fields", {}).items() <= result.items()
