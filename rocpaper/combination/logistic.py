"""Ridge logistic regression with an empirical Bayes penalty. Chapter 10c has the equations."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from rocpaper._arrays import Array, Floats

PENALTY_GRID = np.logspace(-2, 4, 49)  # for the squared coefficients of standardised columns
MAX_SKEWNESS = 1.0  # a non-negative column that is more skewed is log-transformed
UNIT_PENALTY = 1.0  # a standard normal prior for each unit's intercept
MIN_ALIGNED_PENALTY = 4.0  # a prior standard deviation of 0.5 for each coefficient
MAX_ITERATIONS = 100
MAX_WARM_LOG_ODDS = 15  # a fit beyond this may be separated, and is no starting point


@dataclass
class PenalisedLogit:
    """A classifier with scikit-learn's methods.

    The default `penalty` maximises the marginal likelihood. `observation_weight` is the effective
    sample size per observation. If the columns are `aligned`, so that higher values should indicate
    the positive class in each, the coefficients are shrunk towards equal weights and not to zero.
    With `warm_start`, each fit starts from the previous one, which must have the same columns.

    The fitted log odds are `intercept_` plus `coef_` times the columns, where those marked in
    `logged_` enter as log(x + `offsets_`).
    """

    penalty: float | None = None
    log_transform: bool = True
    observation_weight: float = 1.0
    aligned: bool = False
    names: list[Any] | None = None
    warm_start: bool = False

    def fit(self, X: Any, y: Any, units: Array | None = None) -> Self:
        """Fit the model. Any `units`, which are integer codes, get intercepts in `effects_`."""
        table = self._to_matrix(X)
        self._select_transforms(table)
        table = self._transform(table)
        mean = table.mean(axis=0)
        columns = np.empty((mean.size + 1, len(table)))
        columns[0] = 1
        centred = np.subtract(table.T, mean[:, None], out=columns[1:])
        scale = np.sqrt(np.vecdot(centred, centred) / len(table))
        scale[scale <= 1e-12 * np.abs(mean)] = np.inf  # a constant column gets a zero coefficient
        prior_mean = np.full(mean.size, mean.size**-0.5 * (self.aligned and self.penalty != 0))
        offset = prior_mean / scale @ centred
        if mean.size > len(table):
            design, basis = _project_on_row_space(centred.T / scale)
            columns = np.vstack([columns[0], design.T])
        else:
            centred /= scale[:, None]
            basis = np.eye(mean.size) + prior_mean.any() / mean.size
            centred += offset * mean.size**-0.5  # the product with `basis`
        slopes = basis @ (coefficients := self._maximise_posterior(columns, y, offset, units))[1:]
        self.coef_ = (prior_mean + slopes) / scale
        self.intercept_ = float(coefficients[0] - self.coef_ @ mean)
        return self

    def decision_function(self, X: Any) -> Floats:
        return self.intercept_ + self._transform(self._to_matrix(X)) @ self.coef_

    def predict_proba(self, X: Any) -> Floats:
        return expit(self.decision_function(X)[:, None] * [-1, 1])

    def predict(self, X: Any) -> Array:
        return self.decision_function(X) > 0

    def _to_matrix(self, X: Any) -> Floats:
        if self.names and (isinstance(X, dict) or hasattr(X, "columns")):
            return np.column_stack([np.asarray(X[name], float) for name in self.names])
        return np.asarray(X, float)

    def _select_transforms(self, table: Floats) -> None:
        self.logged_ = np.zeros(table.shape[1], bool)
        self.offsets_ = np.zeros(table.shape[1])
        if not self.log_transform:
            return
        centred = table - table.mean(axis=0)
        squares = centred * centred
        is_skewed = (squares * centred).mean(axis=0) > MAX_SKEWNESS * squares.mean(axis=0) ** 1.5
        minimum = table.min(axis=0)
        self.logged_ = is_skewed & (minimum >= 0) & ~np.isin(table, (0, 1)).all(axis=0)
        self._min_positive = table.min(axis=0, where=table > 0, initial=np.inf)[self.logged_]
        self.offsets_[self.logged_] = self._min_positive * (minimum[self.logged_] == 0)

    def _transform(self, table: Floats) -> Floats:
        if not self.logged_.any():
            return table
        shifted = table[:, self.logged_] + self.offsets_[self.logged_]
        table = table.copy()
        # New data may contain a zero although the training data did not.
        table[:, self.logged_] = np.log(np.where(shifted <= 0, self._min_positive / 2, shifted))
        return table

    def _maximise_posterior(self, columns: Floats, y: Any, offset: Floats, units: Any) -> Floats:
        """Return the coefficients by Newton's method. Set `penalty_`, `effects_`, `log_odds_`."""
        y = np.asarray(y, bool).astype(float)
        coefficients = np.zeros(len(columns))
        coefficients[0] = logit(y.mean())
        log_odds = offset + coefficients[0]
        self.effects_ = np.zeros(0 if units is None else units.max() + 1)
        self.penalty_ = self.penalty or 0.0
        unit_penalty = 1e-8 if self.penalty == 0 else UNIT_PENALTY
        shape = (coefficients.size, self.effects_.size)
        starts = getattr(self, "_optima", {}) if self.warm_start else {}
        self._optima: dict[tuple, tuple[Floats, Floats]] = {}
        # The penalty is selected at zero slopes, and again at the resulting optimum.
        for stage in range(2 if self.penalty is None else 1):
            for iteration in range(MAX_ITERATIONS):
                risk = 1 / (1 + np.exp(-log_odds.clip(-700)))  # three times as fast as expit
                residuals = self.observation_weight * (y - risk)
                weighted = columns * (self.observation_weight * risk * (1 - risk))
                gradient = columns @ residuals
                hessian = weighted @ columns.T
                if units is not None:  # the unit effects' Hessian is diagonal, so eliminate them
                    cross = np.array([np.bincount(units, column) for column in weighted])
                    unit_hessian = cross[0] + unit_penalty
                    unit_gradient = np.bincount(units, residuals) - unit_penalty * self.effects_
                    gradient -= cross @ (unit_gradient / unit_hessian)
                    hessian -= cross / unit_hessian @ cross.T
                if iteration == 0 and self.penalty is None:
                    selected = _select_penalty(hessian, gradient + hessian @ coefficients)
                    self.penalty_ = max(selected, MIN_ALIGNED_PENALTY * self.aligned)
                ridge = np.append(0, np.full(len(columns) - 1, self.penalty_))
                gradient -= ridge * coefficients
                step = np.linalg.solve(hessian + np.diag(ridge + 1e-12), gradient)
                unit_step = 0 if units is None else (unit_gradient - step @ cross) / unit_hessian
                change = step @ columns + (0 if units is None else np.take(unit_step, units))
                max_change = np.abs(change).max()
                if max_change > 1e-4 and (start := starts.pop((stage, shape), None)):
                    coefficients, self.effects_ = start
                    log_odds = offset + coefficients @ columns
                    log_odds += 0 if units is None else self.effects_[units]
                    continue
                # Far from the optimum, a full step can overshoot.
                step_size = min(1, max(4, np.abs(log_odds).max()) / max(max_change, 1e-300))
                coefficients += step_size * step
                self.effects_ += step_size * unit_step
                log_odds += step_size * change
                if max_change < 1e-4:
                    break
            if np.abs(log_odds).max() < MAX_WARM_LOG_ODDS:
                self._optima[stage, shape] = coefficients.copy(), self.effects_.copy()
        self.log_odds_ = log_odds
        return coefficients


def _select_penalty(hessian: Floats, gradient: Floats) -> float:
    """Maximise the marginal likelihood of a quadratic log likelihood with a free intercept."""
    projection = hessian[1:, 0] / hessian[0, 0]
    values, vectors = np.linalg.eigh(hessian[1:, 1:] - np.outer(projection, hessian[0, 1:]))
    squares = ((gradient[1:] - projection * gradient[0]) @ vectors) ** 2
    precisions = values.clip(0) + PENALTY_GRID[:, None]
    evidence = (squares / precisions - np.log(precisions / PENALTY_GRID[:, None])).sum(axis=1)
    return float(PENALTY_GRID[evidence.argmax()])


def _project_on_row_space(design: Floats) -> tuple[Floats, Floats]:
    """Return an equivalent design with at most as many columns as rows, and its basis."""
    values, vectors = np.linalg.eigh(design @ design.T)
    kept = values > 1e-10 * values[-1]
    singular_values = np.sqrt(values[kept])
    return vectors[:, kept] * singular_values, design.T @ (vectors[:, kept] / singular_values)
