"""The published rivals and the ensemble, against R or a slow, obvious formula."""

import numpy as np
import pytest
from scipy import optimize, spatial, special, stats

import rocpaper as rp
from rocpaper.errors import EstimationError
from rocpaper.estimators import METHODS, load_estimator
from rocpaper.study import Scenario, error_ratio, simulate

RATES = np.array([0.05, 0.2, 0.5, 0.8])
NEGATIVES = np.array([0.3, 0.9, 1.1, 1.1, 1.6, 2.0, 2.4, 3.1, 4.5, 9.0])
POSITIVES = np.array([1.0, 2.2, 2.9, 3.3, 4.0, 4.1, 5.5, 8.0, 30.0])
NEW_METHODS = [*list(METHODS)[11:17], "ensemble"]


def fit(method, negatives=NEGATIVES, positives=POSITIVES, **options):
    return load_estimator(method)(negatives, positives, **options)


def test_box_cox_maximises_the_sum_of_scipy_likelihoods():
    def compute_loss(power):
        return -stats.boxcox_llf(power, NEGATIVES) - stats.boxcox_llf(power, POSITIVES)

    power = optimize.minimize_scalar(compute_loss, bounds=(-2, 3), options={"xatol": 1e-9}).x
    x, y = (special.boxcox(scores, power) for scores in (NEGATIVES, POSITIVES))
    curve = fit("box_cox")
    assert curve.power == pytest.approx(power, abs=1e-6)
    assert curve.auc == pytest.approx(fit("normal", x, y).auc)
    assert fit("box_cox", -POSITIVES, -NEGATIVES).auc == pytest.approx(curve.auc)


def test_log_concave_matches_logcondens():
    # With a <- logConDens(negatives) and b <- logConDens(positives), each is
    # 1 - evaluateLogConDens(q, b)[, "CDF"], where uniroot finds the quantile q of a.
    expected = [0.3842624, 0.5936536, 0.8384249, 1]
    np.testing.assert_allclose(fit("log_concave")(RATES), expected, atol=5e-5)


@pytest.mark.parametrize("size", [5, 80, 3000])
def test_log_concave_density_has_the_sample_mean(size):
    from rocpaper.estimators.log_concave import fit_log_concave

    scores = np.random.default_rng(size).standard_t(2, size)
    knots, phi = fit_log_concave(scores, "scores")
    x = np.linspace(knots[0], knots[-1], 400_001)
    density = np.exp(np.interp(x, knots, phi))
    assert np.trapezoid([density, x * density], x) == pytest.approx([1, scores.mean()], abs=1e-5)
    assert (np.diff(np.diff(phi) / np.diff(knots)) < 1e-6).all()


def test_bernstein_is_the_binomial_mixture_of_the_empirical_curve():
    k = np.arange(8)
    expected = stats.binom.pmf(k, 7, RATES[:, None]) @ fit("empirical")(k / 7)
    np.testing.assert_allclose(fit("bernstein", degree=7)(RATES), expected, atol=1e-4)


def test_bayesian_bootstrap_is_the_mean_of_resampled_curves():
    rng = np.random.default_rng(1)
    p, q = (rng.dirichlet(np.ones(x.size), 100_000) for x in (NEGATIVES, POSITIVES))
    placements = p @ (NEGATIVES[:, None] > POSITIVES)
    expected = [(q * (placements <= rate)).sum(axis=1).mean() for rate in RATES]
    np.testing.assert_allclose(fit("bayesian_bootstrap")(RATES), expected, atol=0.003)


@pytest.mark.parametrize("seed", range(5))
def test_concave_hull_has_the_area_of_the_convex_hull(seed):
    x, y = np.random.default_rng(seed).normal([[0], [0.5]], size=(2, 30)).round(1)
    curve = fit("empirical", x, y)
    hull = spatial.ConvexHull([*zip(curve.fpr, curve.tpr, strict=True), (1, 0)])
    assert fit("concave_hull", x, y).auc == pytest.approx(hull.volume)


@pytest.mark.parametrize(("mu", "sigma"), [(1, 2), (0.8, 0.5), (1.5, 1.1)])
def test_proper_binormal_recovers_the_likelihood_ratio_curve(mu, sigma):
    z = special.ndtri(np.arange(0.5, 5000) / 5000)
    classes = (z, mu + sigma * z)
    x, y = (stats.norm.logpdf(scores, mu, sigma) - stats.norm.logpdf(scores) for scores in classes)
    curve = fit("proper_binormal", x, y)
    assert rp.levy_distance(curve, fit("empirical", x, y)) < 0.003
    assert curve.c == pytest.approx((1 - sigma) / (1 + sigma), abs=0.01)


def test_proper_binormal_maximises_the_likelihood_of_ratings():
    counts = np.array([[33, 6, 6, 11, 2], [3, 2, 2, 11, 33]])  # Hanley and McNeil (1982)

    def compute_loss(parameters):
        # The decision variable has a scaled noncentral chi-square distribution in each class.
        ratio, centrality, *steps = np.exp(parameters)
        cuts = np.cumsum([0, *steps, np.inf])
        cdfs = stats.ncx2.cdf([cuts, cuts / ratio], 1, [[centrality], [centrality * ratio]])
        return -(counts * np.log(np.diff(cdfs))).sum()

    ratio, centrality = np.exp(optimize.minimize(compute_loss, [0.7, 1.5, 1.5, 0, 0, 1]).x[:2])
    cuts = stats.ncx2.isf(RATES, 1, centrality)
    expected = stats.ncx2.sf(cuts / ratio, 1, centrality * ratio)
    curve = fit("proper_binormal", *(np.arange(5).repeat(row) for row in counts))
    np.testing.assert_allclose(curve(RATES), expected, atol=0.002)


@pytest.mark.parametrize("method", NEW_METHODS)
def test_degenerate_samples_give_a_curve_or_an_estimation_error(method):
    rng = np.random.default_rng(0)
    for _ in range(40):
        m, n = rng.integers(1, 12, 2)
        step = rng.choice([1e-9, 1, 30])
        x, y = (rng.normal(rng.choice([0, 9]), size=size) // step for size in (m, n))
        try:
            assert 0 <= fit(method, x, y).auc <= 1
        except EstimationError:
            assert method in ("box_cox", "log_concave", "proper_binormal")


def test_constant_marker_has_no_skill_or_no_estimate():
    assert fit("bayesian_bootstrap", np.zeros(9), np.zeros(4)).auc == pytest.approx(0.5, abs=1e-4)
    with pytest.raises(EstimationError, match="three categories"):
        fit("proper_binormal", np.zeros(9), np.zeros(4))


def test_ensemble_is_equivariant_under_scale_and_reflection():
    curve = fit("ensemble")
    assert curve.model_weight > 0.5
    assert rp.levy_distance(curve, fit("ensemble", 7 * NEGATIVES, 7 * POSITIVES)) < 1e-9
    assert fit("ensemble", -POSITIVES, -NEGATIVES).auc == pytest.approx(curve.auc, abs=1e-4)


@pytest.mark.parametrize("name", ["cases on both sides", "Poisson counts", "Cauchy"])
def test_ensemble_converges_where_its_model_is_wrong(name):
    results = simulate([name], [(30_000, 10_000)], ["ensemble"], replicates=1, n_jobs=1)
    assert results["levy"].item() < 0.012


def test_ensemble_improves_on_adaptive_for_skewed_scores():
    scenario = Scenario("gamma", stats.gamma(3), stats.gamma(5))
    results = simulate([scenario], [20], ["ensemble", "adaptive"], replicates=100, n_jobs=1)
    ratio = error_ratio(results, "ensemble", "adaptive", "levy").iloc[0]
    assert ratio["ratio"] + 2 * ratio["ratio_se"] < 1
