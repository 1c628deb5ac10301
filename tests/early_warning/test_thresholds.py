import numpy as np
import pytest

import rocpaper as rp
from rocpaper.early_warning.thresholds import LossRule, select_real_time


@pytest.mark.parametrize("loss", ["alessi_detken", "sarlin", "noise_to_signal"])
def test_real_time_threshold_matches_ranking_on_truncated_data(crisis_panel, loss):
    panel, crises, design = crisis_panel
    data = rp.prepare_indicators(panel, crises, ["gap"], **design)
    thresholds = select_real_time(data, "gap", LossRule(loss, 0.7))
    assert np.isnan(thresholds[:25]).all()  # the first crisis starts in quarter 25
    for time in (33, 50, 64, 83, 119):
        quarter = panel["quarter"][time]
        truncated = panel[panel["quarter"] <= quarter], crises[crises["start"] <= quarter]
        truncated_design = design | {"covered": ("1990Q1", quarter), "unlisted": "calm"}
        table = rp.rank_indicators(
            *truncated, indicators=["gap"], loss=loss, miss_weight=0.7, **truncated_design
        )
        assert thresholds[time] == table.loc["gap", "threshold"]


def test_in_sample_and_real_time_usefulness(crisis_panel):
    panel, crises, design = crisis_panel
    usefulness = rp.real_time_usefulness(panel, crises, indicators=["gap", "noise"], **design)
    ranking = rp.rank_indicators(panel, crises, indicators=["gap", "noise"], **design)
    np.testing.assert_allclose(usefulness["in_sample"], ranking["usefulness"])
    assert usefulness.loc["gap", "real_time"] > 0.5 > usefulness.loc["noise", "real_time"]
