import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import rocpaper as rp


def test_multiclass_auc_matches_scikit_learn(rng):
    classes = rng.integers(4, size=90)
    probabilities = rng.dirichlet(np.ones(4), 90)
    result = rp.multiclass_auc(classes, probabilities)
    assert result.estimate == pytest.approx(
        roc_auc_score(classes, probabilities, multi_class="ovo")
    )


def test_string_classes_require_explicit_order():
    with pytest.raises(ValueError, match="order in which"):
        rp.multiclass_auc([*"abc"], [1, 2, 3])
