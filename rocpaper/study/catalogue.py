"""Named scenarios beyond the paper's."""

from scipy import stats
from scipy.stats import Mixture, Normal

from rocpaper.study.scenarios import Scenario


def _mix_normals(*components: tuple[float, float, float]) -> Mixture:
    """Each component is (weight, mean, standard deviation)."""
    normals = [Normal(mu=mean, sigma=sd) for _, mean, sd in components]
    return Mixture(normals, weights=[weight for weight, _, _ in components])


# These two sets were used in the design of the adaptive estimator.
BENCHMARK = (
    Scenario("normal, shift 1", stats.norm(), stats.norm(1)),
    Scenario("normal, shift 2", stats.norm(), stats.norm(2)),
    Scenario("normal, twice the spread", stats.norm(), stats.norm(1.5, 2)),
    Scenario("lognormal", stats.lognorm(1), stats.lognorm(1, scale=2.718281828459045)),
    Scenario("exponential", stats.expon(), stats.expon(scale=3)),
    Scenario("t(3)", stats.t(3), stats.t(3, 1.5)),
    Scenario("beta", stats.beta(1, 5), stats.beta(2, 2)),
    Scenario("half the cases respond", stats.norm(), _mix_normals((0.5, 0, 1), (0.5, 4, 1))),
    Scenario("outliers", *(_mix_normals((0.95, mu, 1), (0.05, mu, 8)) for mu in (0, 1.2))),
    Scenario("uniform", stats.uniform(), stats.uniform(0.4)),
)
AWKWARD = (
    Scenario("gamma, worse than chance", stats.gamma(3), stats.gamma(2)),
    Scenario("Weibull", stats.weibull_min(1.5), stats.weibull_min(2.5, scale=1.5)),
    Scenario("logistic, nearly separated", stats.logistic(), stats.logistic(5)),
    Scenario("Laplace", stats.laplace(), stats.laplace(1)),
    Scenario("Cauchy", stats.cauchy(), stats.cauchy(2.5)),
    Scenario("Gumbel, narrow cases", stats.gumbel_r(), stats.gumbel_r(1.2, 0.5)),
    Scenario("cases on both sides", stats.norm(), _mix_normals((0.3, -2.5, 1), (0.7, 2, 1))),
    Scenario("Poisson counts", stats.poisson(2), stats.poisson(4)),
    Scenario("exponential, nearly separated", stats.expon(), stats.expon(scale=32)),
    Scenario("uniform, nearly separated", stats.uniform(), stats.uniform(0.755)),
)
# These were first run after its design was fixed.
HELD_OUT = (
    Scenario("chi-square, reversed", stats.chi2(6), stats.chi2(4)),
    Scenario("Rayleigh", stats.rayleigh(), stats.rayleigh(scale=1.8)),
    Scenario("Gumbel, nearly separated", stats.gumbel_r(), stats.gumbel_r(3.5)),
    Scenario("t(5), wider cases", stats.t(5), stats.t(5, 1.5, 1.5)),
    Scenario("Pareto", stats.pareto(3), stats.pareto(1.2)),
    Scenario("triangular", stats.triang(0.5), stats.triang(0.5, 0.25)),
    Scenario("mixed controls", _mix_normals((0.8, 0, 1), (0.2, 2.5, 1)), stats.norm(2)),
    Scenario("counts", stats.nbinom(3, 0.5), stats.nbinom(6, 0.5)),
)
SCENARIOS = {scenario.name: scenario for scenario in BENCHMARK + AWKWARD + HELD_OUT}
SETS = {"benchmark": BENCHMARK, "awkward": AWKWARD, "held out": HELD_OUT}
