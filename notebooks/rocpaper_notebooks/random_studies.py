"""Diagnostic studies with random designs, so that no default can be tuned to a fixed grid."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from rocpaper._arrays import Array, Floats
from rocpaper._validation import BinarySample
from rocpaper.curve import RocCurve
from rocpaper.inference.variance import AucInfluence, estimate_aucs
from rocpaper.study import Scenario
from rocpaper.study.scenarios import create_rng

KINDS = ("continuous", "ordinal", "binary")
_NORMAL_GRID = np.linspace(-5, 5, 201)


@dataclass(frozen=True)
class SimulatedMarker:
    """A score whose true curve is exactly `truth`: the threshold -k gives its vertex k.

    A discrete marker has one value for each segment of the curve.
    """

    truth: RocCurve
    is_discrete: bool

    def compute_scores(self, noise: Floats, is_positive: Array) -> Floats:
        """Transform standard normal noise into scores, by an increasing function in each class."""
        vertices = np.arange(self.truth.fpr.size)
        tails = ndtr(-noise)
        positions = np.empty_like(tails)
        positions[..., ~is_positive] = np.interp(tails[..., ~is_positive], self.truth.fpr, vertices)
        positions[..., is_positive] = np.interp(tails[..., is_positive], self.truth.tpr, vertices)
        return -np.ceil(positions) if self.is_discrete else -positions

    def compute_accuracy(self, thresholds: Any) -> tuple[Floats, Floats]:
        """Return the true sensitivity and specificity."""
        vertices = np.arange(self.truth.fpr.size)
        fpr = np.interp(np.negative(thresholds), vertices, self.truth.fpr)
        return np.interp(np.negative(thresholds), vertices, self.truth.tpr), 1 - fpr


@dataclass(frozen=True)
class ScoreModel:
    """Two sinh-arcsinh distributions (Jones and Pewsey 2009). The negatives' comes first.

    A proportion `non_responders` of the positives are distributed as the negatives. With
    `cut_points`, the score is ordinal.
    """

    skews: Floats
    tail_weights: Floats
    scale: float
    non_responders: float
    cut_points: Floats

    @classmethod
    def draw(cls, kind: str, rng: np.random.Generator) -> ScoreModel:
        n_cut_points = {"continuous": 0, "ordinal": int(rng.integers(2, 7)), "binary": 1}[kind]
        return cls(
            skews=rng.uniform(-0.7, 0.7, 2),
            tail_weights=draw_log_uniform(0.6, 1.5, rng, 2),
            scale=draw_log_uniform(0.5, 2, rng),
            non_responders=rng.uniform(0, 0.5) * (rng.random() < 0.25),
            cut_points=rng.normal(0, 1.2, n_cut_points),
        )

    def build_marker(self, auc: float) -> SimulatedMarker:
        """Shift the positives so that the true AUC is `auc`."""
        shift = brentq(lambda shift: self._build_curve(shift, auc).auc - auc, -500, 500, xtol=1e-13)
        return SimulatedMarker(self._build_curve(shift, auc), self.cut_points.size > 0)

    def _build_curve(self, shift: float, target_auc: float) -> RocCurve:
        thresholds = self.cut_points + shift / 2
        if not self.cut_points.size:
            shifted = np.arcsinh(_NORMAL_GRID) + self.skews[:, None]
            quantiles = np.sinh(shifted / self.tail_weights[:, None])
            thresholds = np.append(quantiles[0], shift + self.scale * quantiles[1])
        fpr = self._compute_survival(thresholds, 0)
        responder_tpr = self._compute_survival((thresholds - shift) / self.scale, 1)
        weight = min(self.non_responders, 1 - target_auc)  # more would make the AUC unattainable
        return RocCurve.from_points(fpr, weight * fpr + (1 - weight) * responder_tpr)

    def _compute_survival(self, x: Floats, label: int) -> Floats:
        return ndtr(-np.sinh(self.tail_weights[label] * np.arcsinh(x) - self.skews[label]))


@dataclass(frozen=True)
class StudyDesign:
    """A design with a `marker`, an `equal_marker` of the same AUC, and an `other_marker`.

    `correlation` is that of the markers' noise, and `cluster_correlation` that within a cluster.
    """

    kind: str
    is_positive: Array
    clusters: Array | None
    cluster_correlation: float
    correlation: float
    auc: float
    other_auc: float
    models: tuple[ScoreModel, ScoreModel]

    @classmethod
    def draw(
        cls,
        rng: np.random.Generator,
        *,
        clustered: bool = False,
        min_size: int = 3,
        max_size: int = 1000,
    ) -> StudyDesign:
        sizes = np.round(draw_log_uniform(12 if clustered else min_size, max_size, rng, 2)).astype(
            int
        )
        kind = str(rng.choice(KINDS, p=[0.5, 0.25, 0.25]))
        model = ScoreModel.draw(kind, rng)
        auc = rng.uniform(0.3, 0.99)
        # A difference for which a study of this size has moderate power.
        difference = min(rng.uniform(0.3, 1) * np.sqrt((1 / sizes).sum()), 0.34)
        return cls(
            kind=kind,
            is_positive=np.repeat([False, True], sizes),
            clusters=_draw_clusters(sizes, rng) if clustered else None,
            cluster_correlation=rng.uniform(0, 0.8) * clustered,
            correlation=rng.uniform(0, 0.8),
            auc=auc,
            other_auc=auc - difference if auc > 0.645 else auc + difference,
            models=(model, model if rng.random() < 0.5 else ScoreModel.draw(kind, rng)),
        )

    @cached_property
    def marker(self) -> SimulatedMarker:
        return self.models[0].build_marker(self.auc)

    @cached_property
    def equal_marker(self) -> SimulatedMarker:
        return self.models[1].build_marker(self.auc)

    @cached_property
    def other_marker(self) -> SimulatedMarker:
        return self.models[1].build_marker(self.other_auc)

    def describe(self) -> dict[str, Any]:
        m, n = np.bincount(self.is_positive).tolist()
        n_clusters = 0 if self.clusters is None else int(self.clusters.max()) + 1
        sizes = {"n_negative": m, "n_positive": n, "fewest": min(m, n), "n_clusters": n_clusters}
        return {"kind": self.kind, "auc": self.auc} | sizes

    def sample(self, marker: SimulatedMarker, replicates: int, rng: np.random.Generator) -> Floats:
        """Return one marker's scores, with a row for each replicate."""
        return marker.compute_scores(self.draw_noise(replicates, rng), self.is_positive)

    def sample_pair(
        self, other: SimulatedMarker, replicates: int, rng: np.random.Generator
    ) -> Floats:
        """Return the scores of `marker` and of `other` on the same subjects, as in `sample`."""
        noise = self.draw_noise(replicates, rng)
        innovation = self.draw_noise(replicates, rng)
        correlated = self.correlation * noise + (1 - self.correlation**2) ** 0.5 * innovation
        first = self.marker.compute_scores(noise, self.is_positive)
        return np.array([first, other.compute_scores(correlated, self.is_positive)])

    def estimate_aucs(self, *markers: Floats) -> AucInfluence:
        """Return the AUCs and influence values of markers with one replicate in each row."""
        return estimate_aucs(BinarySample(self.is_positive, list(markers), clusters=self.clusters))

    def draw_noise(self, replicates: int, rng: np.random.Generator) -> Floats:
        """Return standard normal noise, which is equicorrelated within each cluster."""
        noise = rng.normal(size=(replicates, self.is_positive.size))
        if self.clusters is None:
            return noise
        effects = rng.normal(size=(replicates, self.clusters.max() + 1))[:, self.clusters]
        return (
            1 - self.cluster_correlation
        ) ** 0.5 * noise + self.cluster_correlation**0.5 * effects


@dataclass(frozen=True)
class MarkerScenario(Scenario):
    """A scenario whose `negative` and `positive` are both one `SimulatedMarker`."""

    @cached_property
    def truth(self) -> RocCurve:
        return self.positive.truth

    def sample_block(self, size: Any, seed: int, replicates: Iterable[int]) -> tuple[Array, Array]:
        generators = (create_rng(seed, self.name, tuple(size), index) for index in replicates)
        noise = np.array([rng.normal(size=sum(size)) for rng in generators])
        scores = self.positive.compute_scores(noise, np.repeat([False, True], size))
        return scores[:, : size[0]], scores[:, size[0] :]


def draw_models(count: int, seed: int) -> list[Scenario]:
    """Draw score models, of which half are continuous, with AUCs that span 0.5 to 0.98."""
    models: list[Scenario] = []
    for index in range(count):
        rng = create_rng(seed, "model", index)
        kind = KINDS[(0, 1, 0, 2)[index % 4]]
        marker = ScoreModel.draw(kind, rng).build_marker(
            0.5 + 0.48 * (index + rng.random()) / count
        )
        models.append(MarkerScenario(f"{index + 1}. {kind}", marker, marker))
    return models


def draw_log_uniform(
    low: float, high: float, rng: np.random.Generator, size: int | None = None
) -> Any:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _draw_clusters(sizes: Array, rng: np.random.Generator) -> Array:
    """Draw clusters of lognormal size, which either contain one class each or mix the two."""
    log_size_sd = rng.uniform(0, 1.3)
    is_mixed = rng.random() < 0.5
    groups = []
    for n_rows in [sizes.sum()] if is_mixed else sizes:
        count = round(float(draw_log_uniform(10 if is_mixed else 5, min(n_rows / 2, 100), rng)))
        weights = rng.lognormal(0, log_size_sd, count)
        cluster_sizes = 1 + rng.multinomial(n_rows - count, weights / weights.sum())
        groups.append(rng.permutation(np.arange(count).repeat(cluster_sizes)))
    return groups[0] if is_mixed else np.append(groups[0], groups[1] + groups[0].max() + 1)
