"""A scenario is a pair of distributions, with its true curve and its seeded samples."""

import copyreg
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr

from rocpaper._arrays import Array
from rocpaper._files import hash_values
from rocpaper.curve import NORMAL_GRID, RocCurve, build_paper_grid
from rocpaper.errors import InputError

# With SciPy's own pickling, Normal(mu=3) arrives in a worker process as the standard normal.
copyreg.pickle(stats.Normal, lambda normal: (object.__new__, (stats.Normal,), normal.__dict__))


@dataclass(frozen=True)
class Scenario:
    """Negatives and positives from two scipy.stats distributions.

    `name` seeds the samples. `mu` and `sigma` are set for the comparison study's binormal models.

    Examples
    --------
    >>> round(Scenario("waiting times", stats.expon(), stats.expon(scale=3)).truth.auc, 4)
    0.75
    """

    name: str
    negative: Any
    positive: Any
    mu: float = np.nan
    sigma: float = np.nan

    @classmethod
    def binormal(cls, mu: float, sigma: float = 1.0) -> Scenario:
        if not (np.isfinite(mu) and 0 < sigma < np.inf):
            raise InputError(f"A model requires a finite mu and sigma > 0; got {mu=}, {sigma=}.")
        name = f"mu={mu:.12g}, sigma={sigma:.12g}"
        return cls(name, stats.norm(), stats.norm(mu, sigma), float(mu), float(sigma))

    @cached_property
    def truth(self) -> RocCurve:
        """The true curve. Its vertices are exact, and its chords are within about 1e-5."""
        tails = np.concat([ndtr(NORMAL_GRID), build_paper_grid()[:-1], np.arange(1, 200) / 200])
        thresholds = np.concat([inverse(tails) for inverse in self._get_methods("isf", "iccdf")])
        thresholds = thresholds[~np.isnan(thresholds)]
        with np.errstate(divide="ignore"):  # some of SciPy's take a logarithm far in the tail
            fpr, tpr = (survival(thresholds) for survival in self._get_methods("sf", "ccdf"))
        return RocCurve.from_points(fpr, tpr, method="truth")

    def sample(self, size: tuple[int, int], seed: int, replicate: int) -> tuple[Array, Array]:
        """Return one replicate's negatives and positives, which depend only on the arguments."""
        negatives, positives = self.sample_block(size, seed, [replicate])
        return negatives[0], positives[0]

    def sample_block(
        self, size: tuple[int, int], seed: int, replicates: Iterable[int]
    ) -> tuple[Array, Array]:
        """Like `sample`, with one replicate in each row."""
        generators = [create_rng(seed, self.name, tuple(size), index) for index in replicates]
        negatives = _draw_samples(self.negative, size[0], generators)
        return negatives, _draw_samples(self.positive, size[1], generators)

    def _get_methods(self, frozen_name: str, variable_name: str) -> list[Any]:
        """scipy.stats has frozen distributions, and random variables such as Mixture."""
        pair = self.negative, self.positive
        return [getattr(x, frozen_name if hasattr(x, "rvs") else variable_name) for x in pair]


def create_rng(*identity: object) -> np.random.Generator:
    """Return a generator that depends only on these values, as Python or NumPy scalars."""
    return np.random.default_rng(int(hash_values(*_to_builtin(identity)), 16))


def _to_builtin(item: Any) -> Any:
    if isinstance(item, tuple):
        return tuple(map(_to_builtin, item))
    return item.item() if isinstance(item, np.generic) else item


def _draw_samples(distribution: Any, size: int, generators: list[np.random.Generator]) -> Array:
    if not hasattr(distribution, "rvs"):
        return np.array([distribution.sample(size, rng=rng) for rng in generators])
    if isinstance(getattr(distribution, "dist", None), type(stats.norm)):
        # SciPy draws the same values, but checks its arguments for longer than a fit takes.
        scores = np.array([rng.standard_normal(size) for rng in generators])
        return scores * distribution.std() + distribution.mean()
    return np.array([distribution.rvs(size=size, random_state=rng) for rng in generators])
