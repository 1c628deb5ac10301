import json
import os
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from rocpaper.cli import main

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    directory = os.environ.get("ROCPAPER_REFERENCE_DATA")
    if not directory:
        pytest.skip("ROCPAPER_REFERENCE_DATA is not set to the reference data directory")
    return (Path(__file__).parents[1] / directory).resolve()


@pytest.fixture(scope="session")
def proc_reference(reference_data):
    """The results of pROC 1.18.0 on five published data sets."""
    return json.loads((reference_data / "diagnostic" / "reference.json").read_bytes())


@pytest.fixture(
    params=["asah", "wieand_pancreas", "hanley_mcneil_1982", "obuchowski_1997_mra", "caret_psa"]
)
def published(request, reference_data, proc_reference):
    """One data set: its table, its labels, and pROC's results with each marker's direction."""
    reference = proc_reference["datasets"][request.param]
    table = pd.read_csv(reference_data / "diagnostic" / reference["file"])
    for marker in reference["markers"].values():
        marker["way"] = marker["direction"].partition("_")[0]
    return table, table[reference["label_column"]] == reference["positive_class"], reference


@pytest.fixture
def rng():
    return np.random.default_rng(20090422)


@pytest.fixture
def draw(rng):
    """A function that draws shuffled labels and binormal scores, rounded to `digits` decimals."""

    def draw_sample(n_negative, n_positive, shift=1.0, digits=12):
        labels = rng.permutation(np.repeat([0, 1], [n_negative, n_positive]))
        return labels, (rng.normal(size=n_negative + n_positive) + shift * labels).round(digits)

    return draw_sample


@pytest.fixture
def crisis_panel(rng):
    """Six countries over 120 quarters, with one informative indicator and one of pure noise."""
    quarters = pd.period_range("1990Q1", periods=120, freq="Q")
    starts = {"AT": [30], "BE": [45, 95], "DK": [60], "ES": [25, 80], "FI": [70], "NA": [100]}
    frames = []
    for country, country_starts in starts.items():
        lead = np.subtract.outer(country_starts, np.arange(120))
        is_pre_crisis = ((lead >= 5) & (lead <= 12)).any(axis=0)
        columns = {"gap": rng.normal(size=120) + 2 * is_pre_crisis, "noise": rng.normal(size=120)}
        frames.append(
            pd.DataFrame({"country": country, "quarter": quarters.astype(str), **columns})
        )
    crises = pd.DataFrame(
        [
            (country, str(quarters[start]), str(quarters[start + 5]))
            for country, country_starts in starts.items()
            for start in country_starts
        ],
        columns=["country", "start", "end"],
    )
    design = dict(unit="country", period="quarter", window=(5, 12), covered=("1990Q1", "2019Q4"))
    return pd.concat(frames, ignore_index=True).round(3), crises, design


@pytest.fixture
def rocpaper(capsys):
    """A function that runs the command line and returns its exit status, stdout and stderr."""

    def run_command(*argv):
        try:
            status = main([str(argument) for argument in argv])
        except SystemExit as error:
            status = error.code
        return status, *capsys.readouterr()

    return run_command
