"""The data-generating mechanisms of Chapters 6 and 7: random distributions, and real data."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import optimize, stats

import rocpaper as rp
from rocpaper._arrays import Array
from rocpaper.estimators.empirical import estimate_empirical
from rocpaper.study import Scenario
from rocpaper.study.scenarios import create_rng

# Each maps a uniform draw to a shape. Our estimators' constants were set on the first group only.
type Families = Mapping[str, Callable[[float], Any]]
TUNING_FAMILIES: Families = {
    "normal": lambda u: stats.norm,
    "logistic": lambda u: stats.logistic,
    "Gumbel": lambda u: stats.gumbel_r,
    "t": lambda u: partial(stats.t, 3 + 7 * u),
    "exponential power": lambda u: partial(stats.gennorm, 1.2 + 2 * u),
    "gamma": lambda u: partial(stats.gamma, 1 + 8 * u),
    "lognormal": lambda u: partial(stats.lognorm, 0.2 + 0.8 * u),
    "Weibull": lambda u: partial(stats.weibull_min, 1 + 3 * u),
    "beta": lambda u: partial(stats.beta, 2 + 4 * u, 6 - 4 * u),
    "chi": lambda u: partial(stats.chi, 2 + 6 * u),
}
TEST_FAMILIES: Families = {
    "hyperbolic secant": lambda u: stats.hypsecant,
    "Johnson SU": lambda u: partial(stats.johnsonsu, 2 * u - 1, 1.5),
    "Johnson SB": lambda u: partial(stats.johnsonsb, 2 * u - 1, 1.2),
    "Moyal": lambda u: stats.moyal,
    "generalised logistic": lambda u: partial(stats.genlogistic, 0.4 + 3 * u),
    "log-logistic": lambda u: partial(stats.fisk, 3 + 5 * u),
    "inverse gamma": lambda u: partial(stats.invgamma, 4 + 8 * u),
    "Birnbaum–Saunders": lambda u: partial(stats.fatiguelife, 0.2 + 0.8 * u),
    "Gompertz": lambda u: partial(stats.gompertz, 0.02 + 0.5 * u),
    "Burr": lambda u: partial(stats.burr12, 2 + 2 * u, 3),
}
# The label column and the positive class of each bundled data set.
DATA_SETS = {
    "wisconsin": ("diagnosis", "malignant"),
    "diabetes": ("progression", "above median"),
    "penguins": ("sex", "male"),
}


def draw_scenarios(families: Families, count: int, seed: int) -> list[Scenario]:
    return [
        _draw_scenario(families, index, create_rng(seed, "shape", index)) for index in range(count)
    ]


def _draw_scenario(families: Families, index: int, rng: np.random.Generator) -> Scenario:
    first, second = rng.choice(list(families), 2)
    second = first if rng.random() < 2 / 3 else second
    negative = families[first](rng.random())()
    family = families[second](rng.random())
    auc = rng.uniform(0.55, 0.95)
    quantiles = family().ppf(np.arange(0.5, 200) / 200)

    def solve_auc(transform: Callable[[float], Array], bound: float) -> float:
        return optimize.brentq(lambda x: negative.cdf(transform(x)).mean() - auc, -bound, bound)

    if negative.support()[0] == family().support()[0] == 0:
        positive = family(scale=np.exp(solve_auc(lambda x: np.exp(x) * quantiles, 5)))
    else:
        scale = 2 ** rng.uniform(-1, 1) * negative.std() / family().std()
        positive = family(loc=solve_auc(lambda x: x + scale * quantiles, 99), scale=scale)
    return Scenario(f"{index + 1}. {first}, {second}", negative, positive)


class Population(Scenario):
    """Two arrays of real scores, which are sampled with replacement."""

    @cached_property
    def truth(self) -> rp.RocCurve:
        return estimate_empirical(self.negative, self.positive)

    def sample_block(self, size: Any, seed: int, replicates: Iterable[int]) -> tuple[Array, Array]:
        generators = [create_rng(seed, self.name, tuple(size), index) for index in replicates]
        negatives = np.array([rng.choice(self.negative, size[0]) for rng in generators])
        return negatives, np.array([rng.choice(self.positive, size[1]) for rng in generators])


def load_populations(data_set: str, markers: Iterable[str] = ("*",)) -> list[Scenario]:
    """Return a scenario for each marker, oriented so that its AUC is at least 0.5."""
    label, positive = DATA_SETS[data_set]
    table = rp.read_table(f"example:{data_set}", labels=label, numbers=list(markers))
    is_positive = table.pop(label).to_numpy() == positive
    populations: list[Scenario] = []
    for name, scores in table.items():
        oriented = scores.to_numpy(float) * (1 if rp.auc(is_positive, scores) >= 0.5 else -1)
        populations.append(
            Population(f"{data_set}: {name}", oriented[~is_positive], oriented[is_positive])
        )
    return populations
