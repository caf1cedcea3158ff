"""From a ring's P-bit code to a histogram bin (Ojala, Pietikainen and Maenpaa 2002)."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from lbpface.arrays import Array

Mapping = Callable[[Array, int], Array]


def uniform_bins(points: int) -> int:
    return points * (points - 1) + 3


def _runs(codes: Array, points: int) -> tuple[Array, Array]:
    """The count of ones, and a mask of the bits at which a run of ones begins."""
    turned = (codes << 1) | (codes >> (points - 1))
    return np.bitwise_count(codes).astype(np.int32), codes & ~turned


def uniform(codes: Array, points: int) -> Array:
    """Bin 0 for no ones; 1 + (k - 1) P + s for k ones from bit s; all ones; then the rest."""
    ones, starts = _runs(codes, points)
    first = np.where(starts == 0, 0, np.bitwise_count(starts - 1))
    bins = np.maximum(1 + (ones - 1) * points + first, 0)
    return np.where(np.bitwise_count(starts) > 1, uniform_bins(points) - 1, bins)


def rotation_invariant(codes: Array, points: int) -> Array:
    """The count of ones for a uniform code, else P + 1."""
    ones, starts = _runs(codes, points)
    return np.where(np.bitwise_count(starts) > 1, points + 1, ones)


@cache
def _table(mapping: Mapping, points: int) -> Array:
    table = mapping(np.arange(2**points), points)
    table = np.pad(table, (0, max(256 - len(table), 0)))
    return table.astype(np.min_scalar_type(table.max()))


def apply(mapping: Mapping, codes: Array, points: int) -> Array:
    """Map a flat array of codes, through a table unless that would be too large."""
    if points <= 8:
        return cv2.LUT(codes[None], _table(mapping, points))[0]  # type: ignore[no-any-return]
    if points <= 16:
        return _table(mapping, points).take(codes)
    return mapping(codes, points).astype(np.uint16)
