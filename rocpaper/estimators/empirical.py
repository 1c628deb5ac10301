"""The empirical ROC curve (EE2)."""

from rocpaper._arrays import Array
from rocpaper._ranking import Ranking, rank_classes
from rocpaper.curve import CurveBatch, RocCurve
from rocpaper.estimators import accepts_batch


@accepts_batch
def estimate_empirical(negatives: Array, positives: Array) -> RocCurve:
    """Return a vertex for each distinct score, so that a tie gives one diagonal segment."""
    return build_empirical_curve(rank_classes(negatives, positives))


def build_empirical_curve(ranking: Ranking) -> RocCurve:
    fpr, tpr = ranking.count_above_thresholds(float)
    # On a large sample, allocation costs more than division.
    fpr /= ranking.sizes[0]
    tpr /= ranking.sizes[1]
    return (CurveBatch if fpr.ndim > 1 else RocCurve)(fpr, tpr, "empirical")
