import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control
from statsmodels.stats.multitest import multipletests

from rocpaper.inference.multiplicity import adjust_benjamini_hochberg, adjust_holm

# The fixed values produce ties, and both ends of the range.
pvalue_arrays = st.lists(
    st.sampled_from([0.0, 0.01, 0.5, 1.0]) | st.floats(1e-12, 1), min_size=1, max_size=20
).map(np.array)


def test_holm_matches_r():
    # p.adjust(c(0.01, 0.04, 0.03, 0.5), "holm")
    assert adjust_holm(np.array([0.01, 0.04, 0.03, 0.5])) == pytest.approx([0.04, 0.09, 0.09, 0.5])


@given(pvalue_arrays)
def test_holm_matches_statsmodels(pvalues):
    expected = multipletests(pvalues, method="holm")[1]
    np.testing.assert_allclose(adjust_holm(pvalues), expected, rtol=1e-12)


@given(pvalue_arrays)
def test_benjamini_hochberg_matches_scipy(pvalues):
    expected = false_discovery_control(pvalues, method="bh")
    np.testing.assert_allclose(adjust_benjamini_hochberg(pvalues), expected, rtol=1e-12)
