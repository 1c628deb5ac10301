import numpy as np
import pytest
from scipy.special import ndtri
from scipy.stats import binom

import rocpaper as rp
from rocpaper.inference.limits import Confidence
from rocpaper.inference.proportions import compute_exact_interval


def build_binormal_scores(auc, labels, noise):
    return noise + 2**0.5 * ndtri(auc) * labels


def test_paired_plan_attains_stated_power(rng):
    plan = rp.plan_auc(0.9, other_auc=0.75, correlation=0.6, ratio=2)
    labels = np.repeat([0, 1], [plan.n_negative, plan.n_positive])
    rejected = []
    for _ in range(1500):
        first_noise, second_noise = rng.multivariate_normal(
            [0, 0], [[1, 0.6], [0.6, 1]], labels.size
        ).T
        result = rp.compare_auc(
            labels,
            build_binormal_scores(0.9, labels, first_noise),
            build_binormal_scores(0.75, labels, second_noise),
        )
        rejected.append(result.pvalue < 0.05)
    assert plan.power >= 0.8 and np.mean(rejected) == pytest.approx(plan.power, abs=0.03)


@pytest.mark.parametrize("target", [dict(null=0.7), dict(null=0.785), dict(width=0.2)])
def test_single_auc_plan_attains_target_power_or_width(rng, target):
    plan = rp.plan_auc(0.8, **target)
    labels = np.repeat([0, 1], plan.n_positive)
    intervals = [
        rp.auc_interval(labels, build_binormal_scores(0.8, labels, rng.normal(size=labels.size)))
        for _ in range(1500)
    ]
    if "width" in target:
        assert np.mean([interval.high - interval.low for interval in intervals]) == pytest.approx(
            0.2, abs=0.005
        )
    else:
        assert np.mean([interval.low > target["null"] for interval in intervals]) == pytest.approx(
            0.81, abs=0.035
        )


@pytest.mark.parametrize(("sensitivity", "null"), [(0.9, 0.75), (0.6, 0.8), (0.85, 0.5)])
def test_sensitivity_plan_has_the_power_of_the_default_interval_at_every_larger_size(
    sensitivity, null
):
    def compute_power(n):
        _, low, high = compute_exact_interval(np.arange(n + 1), n, Confidence())
        is_rejected = low > null if sensitivity > null else high < null
        return binom.pmf(range(n + 1), n, sensitivity) @ is_rejected

    plan = rp.plan_sensitivity(sensitivity, null=null)
    assert plan.power == pytest.approx(compute_power(plan.n_positive))
    assert compute_power(plan.n_positive - 1) < 0.8
    assert min(map(compute_power, range(plan.n_positive, plan.n_positive + 30))) >= 0.8


def test_solve_power_inverts_auc_power():
    auc = rp.solve_power(n_positive=20, power=0.9, ratio=3).auc
    assert rp.auc_power(auc, 20, 60) == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("--auc 0.8 --n-positive 15", 0, "15 cases and 15 controls"),
        ("--sensitivity 0.9 --width 0.1", 0, "151 cases"),
        ("--specificity 0.9 --null 0.75 --prevalence 0.2", 0, "58 controls, 73 in total"),
        ("--auc 0.8 --ratio 2 --prevalence 0.2", 2, "either --ratio or --prevalence"),
        ("--sensitivity 0.9 --specificity 0.9 --width 0.1", 2, "exactly one"),
        ("--auc 0.5", 2, "No study can show"),
        ("--auc 0.5001", 2, "more than 1,000,000"),
        ("--auc 80", 2, "between 0 and 1"),
        ("--sensitivity 0.9", 2, "--null"),
    ],
)
def test_plan_command_exit_status_and_output(rocpaper, arguments, status, text):
    exit_status, stdout, stderr = rocpaper("plan", *arguments.split())
    assert exit_status == status and text in " ".join((stdout + stderr).split())


def test_planned_size_is_small_for_auc_near_one():
    assert rp.plan_auc(0.999).n_positive <= rp.plan_auc(0.95).n_positive < 10


def test_auc_formula_matches_proc():
    # power.roc.test(auc=0.7, power=0.8, kappa=3)$ncases is 20.52
    formula = rp.plan_auc(0.7, prevalence=0.25).formula
    assert (formula["n_positive"], formula["n_total"]) == (21, 84)
    # A <- sqrt(2) * qnorm(c(0.7, 0.95))
    # power.roc.test(list(A1=A[1], B1=1, A2=A[2], B2=1, rn=0.8, ra=0.8, delta=0.25), power=0.8)
    assert rp.plan_auc(0.95, other_auc=0.7, correlation=0.8).formula["n_positive"] == 24  # 23.37


@pytest.mark.parametrize(
    # epi.ssdxsesp(test=0.9, type="se", Py=0.2, epsilon=0.05, error="absolute", nfractional=TRUE)
    # epi.ssdxsesp(test=0.85, type="sp", Py=0.2, epsilon=0.05, error="absolute", nfractional=TRUE)
    ("rate", "expected", "proportion"),
    [(dict(sensitivity=0.9), 691.46, 0.2), (dict(specificity=0.85), 244.89, 0.8)],
)
def test_enrolment_formula_matches_epir_up_to_one_subject_of_the_class(rate, expected, proportion):
    formula = rp.plan_sensitivity(**rate, width=0.1, prevalence=0.2).formula
    assert 0 <= formula["n_total"] - expected < 1 / proportion


def test_specificity_plan_sizes_controls_and_total_enrolment():
    plan = rp.plan_sensitivity(specificity=0.9, null=0.75, prevalence=0.2)
    assert plan.n_negative == rp.plan_sensitivity(0.9, null=0.75).n_positive == 58
    assert plan.n_total == np.ceil(58 / 0.8)
