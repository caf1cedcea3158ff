"""One-to-many results from a probes x people matrix of distances. A tie counts against."""

import numpy as np

from lbpface.arrays import Array
from lbpface.metrics.rates import FAILED
from lbpface.metrics.verification import Scores

NEVER = np.iinfo(np.int32).max
"""The rank of a probe that failed, or whose person has no usable image."""


def ranks(distances: Array, truth: Array) -> Array:
    """The place, from 1, of each probe's own person, whose column `truth` gives."""
    own = distances[np.arange(len(truth)), truth]
    return np.where(own < FAILED, np.count_nonzero(distances <= own[:, None], axis=1), NEVER)


def cmc(places: Array, length: int) -> list[float]:
    """The share of probes at rank 1 or better, 2 or better, and so on to `length`."""
    counts = np.bincount(places.ravel().clip(max=length + 1), minlength=length + 2)
    return (counts.cumsum()[1:-1] / places.size).tolist()  # type: ignore[no-any-return]


def verification_scores(distances: Array, truth: Array) -> Scores:
    """Each probe against each person; `truth` is -1 for a probe of nobody in the gallery."""
    own = truth[:, None] == np.arange(distances.shape[1])
    return Scores(distances[own], distances[~own])


def open_set_scores(distances: Array, truth: Array) -> Scores:
    """Scores whose FMR is the FPIR, and whose FNMR is the FNIR."""
    mated, nearest = truth >= 0, distances.min(axis=1)
    first = ranks(distances, truth) == 1
    return Scores(np.where(first, nearest, FAILED)[mated], nearest[~mated])
