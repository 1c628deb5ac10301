"""Crisis panels with random designs: persistent indicators, and crises that may come in waves."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from rocpaper._arrays import Array, Floats
from rocpaper._ranking import rank_classes
from rocpaper.early_warning.combination import CombinationSpec, add_combinations
from rocpaper.early_warning.indicators import IndicatorSet
from rocpaper.early_warning.labels import POSITIVE, TRANQUIL, Crises, LabelledPanel, assign_labels
from rocpaper.early_warning.panel import Frequency, Panel
from rocpaper.early_warning.ranking import compute_auc_table
from rocpaper.early_warning.thresholds import LossRule
from rocpaper.errors import InsufficientDataError
from rocpaper_notebooks.random_studies import draw_log_uniform

SHAPES = ("boom", "hazard", "box", "short")
WINDOW = (5, 12)
CRISIS_LENGTH = 12
BUILD_UP_LENGTH = 20
DECAY_LENGTH = 16
EMPTY_FRAME = pd.DataFrame()


@dataclass(frozen=True)
class PanelDesign:
    """AR(1) indicators, related to the crises by a `shape` with some `strength`.

    A "boom" builds up before each crisis and then decays, and a "box" is non-zero only in the
    labelled periods. Under "hazard" nothing is added, and the indicator raises the odds of a
    crisis. "short" is one monthly series with three episodes, labelled during them. `common` is
    the proportion of the noise's variance that the units share. Each of the `waves` is a date at
    which a unit has a crisis with probability 0.55.
    """

    shape: str
    units: int = 1
    periods: int = 160
    persistence: float = 0.95
    common: float = 0.0
    waves: int = 0
    unevenness: float = 0.0  # the standard deviation of each crisis's log strength
    strength: float = 0.0

    @classmethod
    def draw(cls, rng: np.random.Generator) -> PanelDesign:
        shape = str(rng.choice(SHAPES, p=[0.35, 0.25, 0.25, 0.15]))
        units = 1 if shape == "short" else round(float(draw_log_uniform(1, 30, rng)))
        has_waves = units > 2 and rng.random() < 0.5
        return cls(
            shape=shape,
            units=units,
            periods=int(rng.integers(100, 141) if shape == "short" else rng.integers(140, 201)),
            persistence=1 - float(draw_log_uniform(0.01, 0.1, rng)),
            common=rng.uniform(0.2, 0.7) * has_waves,
            waves=int(rng.integers(2, 5)) * has_waves,
            unevenness=rng.uniform(0, 0.6) * (rng.random() < 0.5),
            # These give AUCs from about 0.6 to 0.9.
            strength=rng.uniform(0.35, 1.6) * {"boom": 1.7, "hazard": 1.4}.get(shape, 1),
        )

    def describe(self) -> dict[str, Any]:
        return asdict(self)

    def sample(self, rng: np.random.Generator, n_indicators: int = 1) -> IndicatorSet:
        """Return a panel with at least three crises, whose indicators have the same true AUC."""
        while True:
            noise = self._draw_noise(n_indicators, rng)
            labelled = self._label_panel(*self._draw_onsets(noise, rng))
            crises = labelled.find_window_rows(labelled.status == POSITIVE)[0]
            if np.unique(crises).size >= 3 and (labelled.status == TRANQUIL).any():
                break
        names = [f"x{index}" for index in range(n_indicators)]
        values = noise.reshape(n_indicators, -1) + self._draw_signal(labelled, rng)
        return IndicatorSet(
            labelled, dict(zip(names, values, strict=True)), dict.fromkeys(names, 1)
        )

    def _draw_noise(self, n_indicators: int, rng: np.random.Generator) -> Floats:
        idiosyncratic = rng.normal(size=(n_indicators, self.units, self.periods))
        common = rng.normal(size=(n_indicators, 1, self.periods))
        shocks = (1 - self.common) ** 0.5 * idiosyncratic + self.common**0.5 * common
        shocks[..., 1:] *= (1 - self.persistence**2) ** 0.5
        return lfilter([1], [1, -self.persistence], shocks)

    def _draw_onsets(self, noise: Floats, rng: np.random.Generator) -> tuple[Array, Array]:
        if self.shape == "short":
            starts = (np.arange(3) + rng.uniform(0.1, 0.6, 3)) * self.periods / 3
            return np.zeros(3, int), starts.astype(int)
        # A single country needs a higher hazard to have three crises.
        hazard = np.full(noise.shape[1:], max(0.007, 0.022 / self.units) / (1 + (self.waves > 0)))
        hazard[:, rng.integers(WINDOW[1], self.periods, self.waves)] = 0.55
        if self.shape == "hazard":
            level = np.roll(noise.sum(axis=0), 1, axis=1) / len(noise) ** 0.5
            odds = hazard / (1 - hazard) * np.exp(self.strength * level - self.strength**2 / 4)
            hazard = odds / (1 + odds)
        hazard[:, : WINDOW[1]] = 0
        onsets: list[tuple[int, int]] = []
        for unit, start in np.argwhere(rng.random(hazard.shape) < hazard).tolist():
            if not onsets or onsets[-1][0] != unit or start >= onsets[-1][1] + CRISIS_LENGTH:
                onsets.append((unit, start))
        unit, start = np.array(onsets, int).reshape(-1, 2).T
        return unit, start

    def _label_panel(self, unit: Array, start: Array) -> LabelledPanel:
        is_short = self.shape == "short"
        units, times = np.indices((self.units, self.periods)).reshape(2, -1)
        frequency = Frequency(1 if is_short else 3)
        panel = Panel(EMPTY_FRAME, list(range(self.units)), units, times, 0, frequency)
        covered = [(code, 0, self.periods - 1) for code in range(self.units)]
        crises = Crises(unit, start, start + (7 if is_short else CRISIS_LENGTH - 1), covered)
        return assign_labels(panel, crises, None if is_short else WINDOW, post=0)

    def _draw_signal(self, labelled: LabelledPanel, rng: np.random.Generator) -> Floats:
        lead = labelled.crises.start[:, None] - np.arange(self.periods)
        profile: Any = {
            "boom": np.interp(lead, [-DECAY_LENGTH, 0, BUILD_UP_LENGTH], [0, 1, 0]),
            "box": (lead >= WINDOW[0]) & (lead <= WINDOW[1]),
            "short": (lead <= 0) & (lead >= -7),
            "hazard": 0 * lead,
        }[self.shape]
        amplitudes = self.strength * rng.lognormal(0, self.unevenness, (len(lead), 1))
        signal = np.zeros((self.units, self.periods))
        np.maximum.at(signal, labelled.crises.unit, amplitudes * profile)
        return signal.ravel()


def evaluate_logit(data: IndicatorSet) -> pd.Series:
    """Return the AUC of each indicator, of the first two's sum, and of an out-of-sample logit."""
    validation = "unit" if len(data.labelled.panel.units) > 1 else "crisis"
    logit = CombinationSpec(list(data.scores), validation=validation)
    try:
        data = add_combinations(data, {"logit": logit}, LossRule())
    except InsufficientDataError:  # no training set has a crisis
        return pd.Series(np.nan, [*data.scores, "sum", "logit"])
    scores = data.scores | {"sum": data.scores["x0"] + data.scores["x1"]}
    return compute_auc_table(replace(data, scores=scores, combinations={}), 0.95)["auc"]


def compute_pooled_auc(panels: list[IndicatorSet]) -> float:
    """Approximate the first indicator's true AUC by pooling many panels."""
    status = np.concatenate([panel.labelled.status for panel in panels])
    scores = np.concatenate([panel.scores["x0"] for panel in panels])
    return rank_classes(scores[status == TRANQUIL], scores[status == POSITIVE]).auc
