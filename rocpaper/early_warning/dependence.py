"""The variance of an AUROC under serial and cross-sectional dependence. See Chapter 10d.

The estimation error is approximately a weighted sum of ranks. Ranks within each class retain the
dependence and remove the signal, so their covariances give the variance under the null hypothesis.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import next_fast_len
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from rocpaper._arrays import Floats, find_run_starts
from rocpaper._ranking import Ranking
from rocpaper.curve import Range
from rocpaper.early_warning.indicators import IndicatorSet
from rocpaper.early_warning.labels import POSITIVE, TRANQUIL
from rocpaper.inference.difference_tests import MoverTest
from rocpaper.inference.limits import compute_placement_factor, compute_score_limits

MIN_CRISIS_COUNT = 3
RANK_VARIANCE = 1 / 12
MAX_PERSISTENCE = 0.99


@dataclass(frozen=True)
class PanelAuc:
    estimate: float
    null_variance: float
    df: float
    # The variance of the sample's mean level, which one history conceals, relative to the rest.
    unobserved_variance: float

    @property
    def standard_error(self) -> float:
        return (self.estimate * (1 - self.estimate) / self._compute_size(self.estimate)) ** 0.5

    @property
    def one_sided_pvalue(self) -> float:
        return float(stdtr(self.df, (0.5 - self.estimate) / self.null_variance**0.5))

    def compute_limits(self, one_sided_alpha: float) -> Range:
        critical_value = -float(stdtrit(self.df, one_sided_alpha))
        limits = compute_score_limits(self.estimate, critical_value, self._compute_size)
        attenuated = ndtr(ndtri(limits) / (1 + self.unobserved_variance) ** 0.5).tolist()
        return min(limits[0], attenuated[0]), max(limits[1], attenuated[1])

    def compute_lower_limit(self, one_sided_alpha: float) -> float:
        return self.compute_limits(one_sided_alpha)[0]

    def compute_upper_limit(self, one_sided_alpha: float) -> float:
        return self.compute_limits(one_sided_alpha)[1]

    def _compute_size(self, auc: float) -> float:
        return RANK_VARIANCE / (self.null_variance * compute_placement_factor(auc))


class DependenceModel:
    """The common rows of some indicators, on a grid of units by periods."""

    def __init__(self, data: IndicatorSet) -> None:
        status = data.labelled.status[data.common_rows]
        unit = np.unique(data.panel.unit[data.common_rows], return_inverse=True)[1]
        time = data.panel.time[data.common_rows] - data.panel.time[data.common_rows].min()
        self.n_units = int(unit.max()) + 1
        self.n_periods = int(time.max()) + 1
        self.cells = [(unit * self.n_periods + time)[status == x] for x in (TRANQUIL, POSITIVE)]
        self.weights = self._fill_grid([-1 / self.cells[0].size, 1 / self.cells[1].size])
        # Covariances are tapered to zero at half of the span, beyond which there are few pairs.
        self.lags = np.arange((self.n_periods + 1) // 2)
        self.taper = (1 + np.cos(2 * np.pi * self.lags / self.n_periods)) / 2
        self.pair_counts = self._sum_lagged_products(self._fill_grid([1, 1])).clip(0.5)
        within, across = self._sum_lagged_products(self.weights)
        # The weights' common and unit-specific components.
        self.components = (within + across, within - (within + across) / self.n_units)
        self.spectra = list(map(_compute_spectrum, self.components))

    def compute_residuals(self, ranking: Ranking) -> Floats:
        """Return the centred ranks within each class, scaled to the variance of untied ranks."""
        ranks = [np.empty(ordered.size) for ordered in ranking.classes]
        orders = ranking.orders or ()
        for values, ordered, order in zip(ranks, ranking.classes, orders, strict=True):
            starts = find_run_starts(ordered)
            sizes = np.diff(starts, append=ordered.size)
            values[order] = ((starts + sizes / 2) / ordered.size - 0.5).repeat(sizes)
        grid = self._fill_grid(ranks)
        # An indicator that is constant within each class is as persistent as the labels.
        grid = grid if grid.any() else self.weights
        return grid * np.sqrt(RANK_VARIANCE * self.pair_counts[0, 0] / np.square(grid).sum())

    def estimate_variance(self, residuals: Floats) -> tuple[float, float, float]:
        """Return the last three fields of a `PanelAuc`, with Satterthwaite's degrees of freedom."""
        within, across = self._sum_lagged_products(residuals) / self.pair_counts * self.taper
        covariances = (across + (within - across) / self.n_units, within - across)
        multiplicity = np.where(self.lags > 0, 2, 1)
        common, specific = (
            max(float((multiplicity * covariance * component).sum()), 0.0)
            for covariance, component in zip(covariances, self.components, strict=True)
        )
        independent = float(within[0] * np.square(self.weights).sum())
        if (variance := common + specific) <= 0:
            return independent, 1.0, 0.0
        persistence = np.clip(within[1:2].sum() / within[0], 0, MAX_PERSISTENCE)
        model_spectrum = _compute_spectrum(persistence**self.lags * self.taper)
        dfs = [self._count_frequencies(model_spectrum * spectrum) for spectrum in self.spectra]
        df = variance**2 / (common**2 / dfs[0] + specific**2 / (dfs[1] * max(self.n_units - 1, 1)))
        fraction = _compute_mean_variance_fraction(persistence, self.n_periods)
        unobserved = max(covariances[0][0] / within[0], 0) * fraction / (1 - fraction)
        return max(variance, independent), df, unobserved

    def compare_aucs(self, first: PanelAuc, second: PanelAuc, residuals: Floats) -> MoverTest:
        """`residuals` are those of the first indicator minus those of the second."""
        variance, df, _ = self.estimate_variance(residuals)
        first, second = (replace(auc, df=df, unobserved_variance=0) for auc in (first, second))
        covariance = (first.null_variance + second.null_variance - variance) / 2
        scale = (first.null_variance * second.null_variance) ** 0.5
        correlation = np.clip(covariance / scale, -1, 1)
        return MoverTest(first, second, float(correlation) if residuals.any() else 1.0)

    def _count_frequencies(self, power: Floats) -> float:
        """Return the effective number of independent frequencies in a power spectrum."""
        count = power.sum() ** 2 / max(np.square(power).sum(), 1e-300)
        return max(float(count) * self.n_periods / power.size, 1.0)

    def _fill_grid(self, by_class: list) -> Floats:
        grid = np.zeros((self.n_units, self.n_periods))
        for cells, values in zip(self.cells, by_class, strict=True):
            grid.ravel()[cells] = values
        return grid

    def _sum_lagged_products(self, grid: Floats) -> Floats:
        """Return, at each lag, the sums of products within units and across different units."""
        length = next_fast_len(self.n_periods + self.lags.size, real=True)
        transform = np.fft.rfft(grid, length)
        within = (transform.real**2 + transform.imag**2).sum(axis=0)
        across = np.abs(transform.sum(axis=0)) ** 2 - within
        return np.fft.irfft([within, across], length)[:, : self.lags.size]


def _compute_mean_variance_fraction(persistence: float, length: int) -> float:
    """Return the variance of the mean of an AR(1) series, relative to that of one value."""
    # The autocorrelation of ranks within classes is biased further than Kendall (1954) implies.
    rho = min(persistence + 2.5 * (1 + 3 * persistence) / length, MAX_PERSISTENCE)
    lags = np.arange(1, length)
    return min(float(1 + 2 * ((1 - lags / length) * rho**lags).sum()) / length, MAX_PERSISTENCE)


def _compute_spectrum(covariances: Floats) -> Floats:
    return np.fft.fft(np.concatenate([covariances, [0], covariances[:0:-1]])).real.clip(0)
