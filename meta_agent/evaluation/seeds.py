"""How sure a mean over several training seeds is."""

import statistics
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from meta_agent.evaluation.results import interval


def margin(values: ArrayLike) -> np.ndarray:
    """Half the width of Student's 95% interval for a mean. `values` has a row for each seed."""
    rows = np.asarray(values)
    error = rows.std(axis=0, ddof=1) / np.sqrt(len(rows))
    return np.asarray(stdtrit(len(rows) - 1, 0.975) * error)


def across_seeds(rates: Sequence[float], episodes: int) -> list[float] | None:
    """A 95% interval for the mean of seeds' success rates; None for a single seed.

    It is Student's, widened to hold Wilson's for all the `episodes`: seeds that happen to agree
    are no proof of certainty.
    """
    if len(rates) < 2:
        return None
    mean, spread = statistics.fmean(rates), float(margin(rates))
    low, high = interval(round(mean * episodes), episodes)
    bounds = np.clip([min(low, mean - spread), max(high, mean + spread)], 0.0, 1.0)
    return list(bounds.round(3).tolist())
