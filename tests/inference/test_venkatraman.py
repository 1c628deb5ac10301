import numpy as np
import pytest

import rocpaper as rp


@pytest.mark.parametrize("unpaired", [False, True])
def test_venkatraman_detects_crossing_curves_and_controls_type_i_error(rng, unpaired):
    labels = np.repeat([0, 1], 60)
    options = dict(n_resamples=99, y_true_2=labels if unpaired else None)

    def simulate_pvalue(positive_sd, digits):
        first = rng.normal(0.3 * labels)
        second = rng.normal(0.3 * labels, np.where(labels, positive_sd, 1))
        return rp.compare_curves(
            labels, first.round(digits), second.round(digits), **options
        ).pvalue

    assert np.mean([simulate_pvalue(6, 9) <= 0.05 for _ in range(30)]) > 0.7
    assert np.mean([simulate_pvalue(1, 9) <= 0.1 for _ in range(200)]) == pytest.approx(
        0.1, abs=0.06
    )
    assert np.mean([simulate_pvalue(1, 0) <= 0.1 for _ in range(100)]) < 0.15


def test_venkatraman_statistic_does_not_depend_on_order_of_tied_rows(draw, rng):
    labels, first = draw(40, 40, digits=0)
    second = rng.normal(labels)
    by_class = labels.argsort()
    shuffled, ordered = (
        rp.compare_curves(labels[order], first[order], second[order])
        for order in (slice(None), by_class)
    )
    assert shuffled.statistic == pytest.approx(ordered.statistic, rel=0.03)
