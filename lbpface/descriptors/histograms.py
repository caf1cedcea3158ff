"""Counting codes in the cells of a grid, or in cells round landmarks."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lbpface.arrays import Array

_EXACT_IN_FLOAT32 = 1 << 24


def _cell_of(pixels: int, cells: int) -> Array:
    """Cell i begins at floor(i * pixels / cells)."""
    return np.repeat(np.arange(cells), np.diff(np.arange(cells + 1) * pixels // cells))


@lru_cache(maxsize=16)
def _cell_plane(height: int, width: int, across: int, down: int) -> Array:
    plane: Array = _cell_of(height, down)[:, None] * across + _cell_of(width, across)
    return plane.astype(np.min_scalar_type(across * down - 1))


def count(codes: Array, cells: tuple[int, int], bins: int) -> Array:
    """N x cells x bins counts of N x H x W codes; `cells` is (across, down), read by rows."""
    _, height, width = codes.shape
    across, down = cells
    plane = _cell_plane(height, width, across, down)
    # One type for each grid and size, so that a template does not depend on its batch.
    fullest = -(-height // down) * -(-width // across)
    counts = np.empty((len(codes), across * down, bins), np.min_scalar_type(fullest))
    if plane.dtype == codes.dtype == np.uint8 and fullest < _EXACT_IN_FLOAT32:
        shape = counts.shape[1:]
        for image, target in zip(codes, counts, strict=True):
            target[:] = cv2.calcHist([plane, image], [0, 1], None, shape, [0, shape[0], 0, bins])
    else:
        first = plane.astype(np.intp) * bins
        for image, target in zip(codes, counts.reshape(len(codes), -1), strict=True):
            target[:] = np.bincount((first + image).ravel(), minlength=len(target))
    return counts


def count_round(codes: Array, points: Array, cells: tuple[int, int], cell: int, bins: int) -> Array:
    """N x (points * cells) x bins counts in a grid of `cell`-pixel squares round each point.

    `points` is N x L, complex. A patch that would cross the image's edge is moved inside.
    """
    across, down = cells
    width, height = across * cell, down * cell
    windows = sliding_window_view(codes, (height, width), axis=(1, 2))
    left = np.rint(points.real - (width - 1) / 2).astype(int).clip(0, windows.shape[2] - 1)
    top = np.rint(points.imag - (height - 1) / 2).astype(int).clip(0, windows.shape[1] - 1)
    patches = windows[np.arange(len(codes))[:, None], top, left]
    return count(patches.reshape(len(codes), -1, width), (across, down * points.shape[1]), bins)
