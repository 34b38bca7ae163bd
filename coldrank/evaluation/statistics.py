"""Intervals and significance tests. The user is the unit: one user's events are not independent."""

from collections.abc import Sequence

import numpy as np

from coldrank.data.arrays import Doubles

CONFIDENCE = 0.95
SIGNIFICANT = 0.05


def mean_interval(totals: Doubles, counts: Doubles) -> tuple[float, float] | None:
    """Student's interval for sum(totals) / sum(counts), given one of each for every user."""
    from scipy.special import stdtrit

    n_users = len(totals)
    if n_users < 2:
        return None
    mean = totals.sum() / counts.sum()
    variance = np.square(totals - mean * counts).sum() * n_users / (n_users - 1)
    margin = stdtrit(n_users - 1, (1 + CONFIDENCE) / 2) * np.sqrt(variance) / counts.sum()
    return float(mean - margin), float(mean + margin)


def wilcoxon(first: Doubles, second: Doubles) -> float:
    """The two-sided p of the signed-rank test on paired values."""
    from scipy import stats

    # Rounding keeps 0.3 - 0.2 tied with 0.2 - 0.1.
    differences = np.round(first - second, 12)
    differences = differences[differences != 0]
    return float(stats.wilcoxon(differences).pvalue) if len(differences) else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p, corrected for there being so many tests."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    corrected[order] = np.maximum.accumulate(scaled).clip(max=1)
    return list(corrected.tolist())
