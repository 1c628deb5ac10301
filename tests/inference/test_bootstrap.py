import numpy as np
import pytest
from scipy import stats

import rocpaper as rp
from rocpaper._ranking import rank_classes
from rocpaper._validation import BinarySample
from rocpaper.inference.bootstrap import MultinomialSampler, bootstrap_auc
from rocpaper.inference.fiducial import CurveRegion
from rocpaper.inference.partial import draw_regions


@pytest.mark.parametrize("counts", [[1, 1], [1, 2, 7], [1] * 40 + [60], [300, 500]])
def test_resampled_counts_have_binomial_marginals(rng, counts):
    counts = np.array(counts)
    size = counts.sum()
    resamples = MultinomialSampler(counts).draw(40_000, rng)
    assert (resamples.sum(axis=1) == size).all()
    for group in (0, -1):
        outcomes = np.arange(size + 1)
        empirical_cdf = np.bincount(resamples[:, group], minlength=size + 1).cumsum() / len(
            resamples
        )
        assert (
            np.abs(empirical_cdf - stats.binom.cdf(outcomes, size, counts[group] / size)).max()
            < 0.01
        )


@pytest.mark.parametrize("partial", [None, ("fpr", 0.1, 0.45), ("tpr", 0.6, 1.0)])
def test_bootstrap_auc_distribution_matches_row_resampling(draw, rng, partial):
    labels, scores = draw(14, 11, digits=0)
    negatives = scores[labels == 0]
    positives = scores[labels == 1]
    span = {partial[0]: partial[1:]} if partial else {"fpr": (0, 1)}
    expected = [
        rp.roc(
            np.sort(labels), np.append(rng.choice(negatives, 14), rng.choice(positives, 11))
        ).partial_auc(**span)
        for _ in range(2000)
    ]
    actual = bootstrap_auc(rank_classes(negatives, positives), 4000, rng)
    if partial:
        region = CurveRegion.from_range(span.get("fpr"), span.get("tpr"))
        sample = BinarySample(labels == 1, [scores])
        actual = draw_regions([region], sample, "bootstrap", 0.025, rng, 4000)[0].draws
    assert stats.ks_2samp(np.round(expected, 9), actual.round(9)).pvalue > 0.001


def test_bootstrap_interval_is_determined_by_seed(draw):
    sample = draw(200, 200)
    first, same_seed, other_seed = (
        rp.auc_interval(*sample, method="bootstrap", rng=seed) for seed in (1, 1, 2)
    )
    assert first == same_seed != other_seed
