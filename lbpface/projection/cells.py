"""Stages that work on cell histograms: proportions, cell weights and dominant codes."""

import numpy as np

from lbpface.arrays import Array, places_within
from lbpface.descriptors.table import Plane
from lbpface.search.distances import DISTANCES

_WEIGHT_SAMPLE = 500


def proportions(counts: Array, bins: int) -> Array:
    """New float32 rows in which every cell's histogram sums to 1."""
    cells = counts.astype(np.float32).reshape(-1, bins)
    cells *= (1 / np.maximum(cells @ np.ones(bins, np.float32), 1))[:, None]
    return cells.reshape(counts.shape)


def learn_dominant(counts: Array, plane: Plane, keep: int) -> Array:
    """The `keep` most frequent codes of one plane (Zhong and Zhang 2013)."""
    totals = counts[:, plane.columns].sum(axis=0, dtype=np.int64).reshape(-1, plane.bins).sum(0)
    return np.sort(np.argsort(-totals, kind="stable")[:keep])


def pool_rare(counts: Array, bins: int, dominant: Array) -> Array:
    """Each cell's counts of the dominant codes, and then of all the rest together."""
    cells = counts.astype(np.float32).reshape(-1, bins)
    pooled = cells.take(np.append(dominant, 0), axis=1)
    pooled[:, -1] = 0
    pooled[:, -1] = cells @ np.ones(bins, np.float32) - pooled @ np.ones_like(pooled[0])
    return pooled.reshape(len(counts), -1)


def learn_weights(counts: Array, people: Array, planes: list[Plane]) -> Array:
    """A weight for each cell, from how well it names people alone (Ahonen et al. 2004)."""
    across, down = planes[0].grid
    _, which, sizes = np.unique(people, return_inverse=True, return_counts=True)
    first = places_within(which) == 0
    # Each person's first image is the gallery, and the others are probes.
    gallery = np.flatnonzero(first)[np.argsort(sizes[which[first]] < 2, kind="stable")][
        :_WEIGHT_SAMPLE
    ]
    probes = np.flatnonzero(~first & np.isin(which, which[gallery]))
    probes = probes[:: -(-len(probes) // _WEIGHT_SAMPLE) or 1]
    rates = np.zeros(across * down)
    for cell in range(across * down if len(probes) else 0):
        ours, theirs = (
            np.hstack([
                proportions(counts[rows, start : start + plane.bins], plane.bins)
                for plane in planes
                for start in [plane.columns.start + cell * plane.bins]
            ])
            for rows in (probes, gallery)
        )  # fmt: skip
        nearest = DISTANCES["chi-square"].matrix(ours, theirs).argmin(axis=1)
        rates[cell] = np.mean(which[gallery[nearest]] == which[probes])
    rates = (rates + rates.reshape(down, across)[:, ::-1].ravel()) / 2
    low, high, top = np.percentile(rates, [20, 80, 90])
    return np.select([rates < low, rates > top, rates > high], [0, 4, 2], 1).astype(np.float32)
