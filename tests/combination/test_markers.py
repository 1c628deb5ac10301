import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from statsmodels.discrete.discrete_model import Logit

import rocpaper as rp
from rocpaper.combination.cross_validation import MarkerSelector
from rocpaper.combination.logistic import PenalisedLogit


def test_unpenalised_logit_matches_statsmodels(rng):
    markers = rng.normal([0, 50, 3], [1, 20, 0.01], size=(300, 3))
    labels = rng.random(300) < ndtr(markers[:, 0] - 1)
    model = PenalisedLogit(0).fit(markers, labels)
    reference = Logit(labels, np.c_[np.ones(300), markers]).fit(disp=0)
    assert [model.intercept_, *model.coef_] == pytest.approx(reference.params, abs=1e-6)


@pytest.mark.parametrize("n_markers", [4, 80])
def test_penalised_logit_matches_scikit_learn(rng, n_markers):
    markers = rng.normal(size=(40, n_markers))
    labels = np.arange(40) % 2
    markers = (markers - markers.mean(axis=0)) / markers.std(axis=0)
    reference = LogisticRegression(alpha=3, tol=1e-10, max_iter=1000).fit(markers, labels)
    assert PenalisedLogit(3, log_transform=False).fit(markers, labels).coef_ == pytest.approx(
        reference.coef_[0], abs=1e-5
    )


def test_uninformative_markers_have_cross_validated_auc_of_one_half(rng):
    labels = np.repeat([0, 1], 20)
    results = [rp.combine_markers(labels, rng.normal(size=(40, 6))) for _ in range(150)]
    assert np.mean([result.auc for result in results]) == pytest.approx(0.5, abs=0.03)
    assert np.mean([result.beats_chance for result in results]) <= 0.06
    assert np.mean([result.apparent_auc for result in results]) > 0.65


def test_combination_of_informative_markers_exceeds_best_single_auc(rng):
    labels = np.repeat([0, 1], 200)
    table = pd.DataFrame({"a": np.exp(rng.normal(labels)), "b": rng.normal(-labels)})
    result = rp.combine_markers(labels, table)
    assert result.low < ndtr(1) < result.high and result.beats_best_single
    assert result.model.logged_.tolist() == [True, False]
    assert (
        rp.auc(labels, result.model.predict_proba(table[["b", "a"]])[:, 1]) == result.apparent_auc
    )
    assert rp.combine_markers(labels, table).auc == result.auc


@pytest.mark.parametrize("tuned", [False, True])
def test_cross_validation_does_not_split_clusters(rng, tuned):
    labels = (np.arange(60) % 2).repeat(2)
    markers = rng.normal(size=(60, 3)).repeat(2, axis=0)
    model = KNeighborsClassifier(1)
    model = GridSearchCV(model, {"n_neighbors": [1]}, cv=2) if tuned else model
    clustered = rp.combine_markers(labels, markers, model=model, cluster=np.arange(120) // 2)
    assert clustered.low < 0.5 and not hasattr(model, "classes_")
    assert (
        clustered.model.best_score_ < 0.7
        if tuned
        else rp.combine_markers(labels, markers, model=model).auc > 0.85
    )


def test_marker_selector_aucs_match_auc_with_missing_scores(rng):
    labels = np.arange(50) % 2 == 1
    scores = rng.normal(size=(8, 50)).round(1)
    scores[rng.random(scores.shape) < 0.1] = np.nan
    rows = rng.random(50) < 0.7
    expected = [rp.auc(labels[rows], marker[rows], nan_policy="omit") for marker in scores]
    assert MarkerSelector(scores, labels, False).compute_aucs(rows) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(model=LogisticRegression), "must be a classifier"),
        (dict(cluster=[0, 1] * 6), "4 patients"),
    ],
)
def test_invalid_model_or_too_few_clusters_is_rejected(rng, options, message):
    with pytest.raises(ValueError, match=message):
        rp.combine_markers([0, 1] * 6, rng.normal(size=(12, 2)), **options)
