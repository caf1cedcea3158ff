"""Rates with their counts and 95% intervals."""

import math
from dataclasses import dataclass

import numpy as np

from lbpface.arrays import Array

FAILED = np.float32(1e30)
"""The distance of a comparison in which an image failed. No threshold accepts it."""
Z95 = 1.959964


@dataclass(frozen=True)
class Rate:
    value: float
    low: float
    high: float
    count: int
    total: int


def wilson(count: float, total: int) -> Rate:
    """`count` of `total`, with Wilson's score interval."""
    share, pull = count / total, Z95**2 / total
    middle = (share + pull / 2) / (1 + pull)
    half = math.sqrt(share * (1 - share) * pull + pull**2 / 4) / (1 + pull)
    return Rate(share, max(middle - half, 0.0), min(middle + half, 1.0), round(count), total)


def over_trials(hits: Array) -> Rate:
    """The rate of trials x probes booleans, within the middle 95% of the trials' own rates."""
    if len(hits) == 1:
        return wilson(int(hits.sum()), hits.size)
    # Unlike interpolation, these never claim a narrower range than the trials showed.
    rates = hits.mean(axis=1)
    low, high = (
        np.quantile(rates, 0.025, method="lower"),
        np.quantile(rates, 0.975, method="higher"),
    )
    return Rate(float(hits.mean()), float(low), float(high), int(hits.sum()), hits.size)


def supports(rate: float, trials: int) -> bool:
    """The rule of three: fewer than 3 / rate trials cannot show a rate this low."""
    return rate * trials >= 3 - 1e-9


def chance_of_beating(first: Array, second: Array, seed: int) -> tuple[float, float]:
    """How often the first method's hits outnumber the second's, and how often they tie.

    Several trials are compared one by one. A single trial is resampled, probe by probe.
    """
    if len(first) > 1:
        lead = first.sum(axis=1) - second.sum(axis=1)
    else:
        counts = np.bincount((first[0] * 1 - second[0] + 1), minlength=3)
        draws = np.random.default_rng(seed).multinomial(first.size, counts / first.size, 10_000)
        lead = draws[:, 2] - draws[:, 0]
    return float(np.mean(lead > 0)), float(np.mean(lead == 0))
