from itertools import pairwise

import numpy as np
import pytest

import rocpaper as rp
from rocpaper.inference.band import _is_below
from rocpaper.study.catalogue import SCENARIOS


@pytest.mark.parametrize("sizes", [(1, 1), (2, 30), (15, 15), (3000, 2000)])
@pytest.mark.parametrize(("shift", "digits"), [(0, 9), (1, 0), (50, 9), (-2, 1)])
def test_bands_are_nested_and_contain_empirical_curve(draw, sizes, shift, digits):
    sample = draw(*sizes, shift, digits)
    band = rp.roc_band(*sample)
    wider = rp.roc_band(*sample, confidence_level=0.99)
    curves = [wider.low, band.low, rp.roc(*sample), band.high, wider.high]
    assert all(_is_below(lower, upper) for lower, upper in pairwise(curves))
    assert band.area > 0


@pytest.mark.parametrize("scenario", ["normal, shift 1", "uniform", "Poisson counts"])
def test_band_attains_simultaneous_coverage(scenario):
    model = SCENARIOS[scenario]
    labels = np.repeat([0, 1], [30, 20])
    bands = [
        rp.roc_band(labels, np.concatenate(model.sample((30, 20), 1, replicate)))
        for replicate in range(400)
    ]
    assert np.mean([band.holds(model.truth) for band in bands]) > 0.92


@pytest.mark.parametrize("confidence_level", [0.5, 0.8])
def test_band_attains_nominal_coverage_at_low_confidence_levels(draw, confidence_level):
    bands = [rp.roc_band(*draw(15, 15), confidence_level=confidence_level) for _ in range(400)]
    assert np.mean([band.holds(rp.binormal_curve(1)) for band in bands]) == pytest.approx(
        confidence_level, abs=0.1
    )


def test_band_reaches_unit_square_boundary_with_separated_classes():
    separated = [0] * 9 + [1] * 9, range(18)
    assert rp.roc_band(*separated).high(0) == 1
    assert rp.roc_band(*separated).low(0.4) == rp.roc_band(*separated).low(0.9) > 0.7
    assert rp.roc_band(*separated, direction="lower").low(0.999) == 0


def test_is_below_detects_crossing_between_vertices():
    crossing = rp.RocCurve(np.array([0, 0.5, 0.5, 1]), np.array([0, 0.4, 0.9, 1]))
    assert not _is_below(rp.binormal_curve(0), crossing)
