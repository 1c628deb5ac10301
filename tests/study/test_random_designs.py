from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

import rocpaper as rp
from rocpaper_notebooks.random_panels import PanelDesign, compute_pooled_auc
from rocpaper_notebooks.random_studies import StudyDesign


@pytest.mark.parametrize("seed", range(12))
def test_simulated_scores_match_true_auc_curve_and_accuracy(seed):
    rng = np.random.default_rng(seed)
    study = replace(StudyDesign.draw(rng), is_positive=np.repeat([False, True], 50_000))
    first, second = study.sample_pair(study.other_marker, 1, rng)[:, 0]
    assert rp.auc(study.is_positive, first) == pytest.approx(study.auc, abs=0.008)
    assert rp.auc(study.is_positive, second) == pytest.approx(study.other_auc, abs=0.008)
    assert rp.levy_distance(rp.roc(study.is_positive, first), study.marker.truth) < 0.01
    predicted = first >= first[7]
    observed = predicted[study.is_positive].mean(), 1 - predicted[~study.is_positive].mean()
    assert study.marker.compute_accuracy(first[7]) == pytest.approx(observed, abs=0.01)


def test_box_shaped_signal_has_binormal_auc(rng):
    design = PanelDesign("box", units=20, persistence=0.5, strength=0.8)
    auc = compute_pooled_auc([design.sample(rng) for _ in range(100)])
    assert auc == pytest.approx(ndtr(0.8 / 2**0.5), abs=0.01)
