"""A pixel's neighbours as shifted slices of one flat array, for a whole batch at once."""

import math
from collections.abc import Iterable
from functools import cached_property, lru_cache

import cv2
import numpy as np

from lbpface.arrays import Array

Offset = tuple[float, float]

ONE = 1 << 16
"""Bilinear weights are whole multiples of 1 / ONE, so 8-bit samples are exact in float32."""

SQUARE: list[Offset] = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]
"""The original 3x3 operator, lowest bit first: the highest is top left, then clockwise."""


@lru_cache(maxsize=64)
def ring(points: int, radius: float, start: float = 0) -> list[Offset]:
    """Point p at (R cos t, -R sin t), where t = start + 360 p / P degrees."""
    angles = (math.radians(start + 360 * p / points) for p in range(points))
    # cos(90 deg) is not exactly 0; round so that this neighbour lands on a pixel.
    return [(round(radius * math.cos(t), 9), round(-radius * math.sin(t), 9)) for t in angles]


@lru_cache(maxsize=256)
def _taps(x: float, y: float) -> list[tuple[int, int, float]]:
    """The (x, y, weight) of each pixel that a bilinear sample draws on.

    Only the two fractions and their product are rounded. The weights then sum to 1, are
    the same in all four quadrants, and keep the ties that exact arithmetic has on a ramp.
    """
    (fx, x0), (fy, y0) = math.modf(x), math.modf(y)
    x1, y1 = x0 + math.copysign(1, x), y0 + math.copysign(1, y)
    u, v, uv = (round(abs(fraction) * ONE) for fraction in (fx, fy, fx * fy))
    taps = [(x0, y0, ONE - u - v + uv), (x1, y0, u - uv), (x0, y1, v - uv), (x1, y1, uv)]
    return [(int(column), int(row), weight / ONE) for column, row, weight in taps if weight]


class Neighbourhood:
    """N x H x W images, padded by `reach` replicated pixels and laid end to end.

    Every array that a method returns is flat and lines up with `centre`; `images` turns one
    back into N x H x W. Samples are float32, and for uint8 images they are exact.
    """

    def __init__(self, images: Array, reach: float) -> None:
        count, self._height, self._width = images.shape
        pad = math.ceil(reach)
        self._shape = count, self._height + 2 * pad, self._width + 2 * pad
        self._size = math.prod(self._shape)
        self._first = pad * self._shape[2] + pad
        self._flat = np.empty(self._size + 2 * self._first, images.dtype)
        self._flat[self._size :] = 0
        padded = self._flat[: self._size].reshape(self._shape)
        for image, target in zip(images, padded, strict=True):
            cv2.copyMakeBorder(image, pad, pad, pad, pad, cv2.BORDER_REPLICATE, target)
        self.centre = self.at(0, 0)

    @cached_property
    def _floats(self) -> Array:
        return self._flat.astype(np.float32, copy=False)

    def _shifted(self, flat: Array, x: float, y: float) -> Array:
        start = self._first + int(y) * self._shape[2] + int(x)
        return flat[start : start + self._size]

    def at(self, x: float, y: float) -> Array:
        """The neighbour at a whole-pixel offset."""
        return self._shifted(self._flat, x, y)

    def sample(self, x: float, y: float) -> Array:
        """The bilinear sample at any offset."""
        terms = [(self._shifted(self._floats, i, j)[None], weight) for i, j, weight in _taps(x, y)]
        if len(terms) == 1:
            return terms[0][0].ravel()
        total: Array = cv2.addWeighted(*terms[0], *terms[1], 0)
        for pixels, weight in terms[2:]:
            cv2.scaleAdd(pixels, weight, total, total)
        return total.ravel()

    def at_least_centre(self, x: float, y: float) -> Array:
        if x == int(x) and y == int(y):
            return self.at(x, y) >= self.centre
        return self.sample(x, y) >= self.sample(0, 0)

    def images(self, flat: Array) -> Array:
        return flat.reshape(self._shape)[:, : self._height, : self._width]


def pack(bits: Iterable[Array], count: int) -> Array:
    """Whole numbers from `count` boolean arrays, which come highest bit first."""
    planes = iter(bits)
    codes = next(planes).astype(np.min_scalar_type(2**count - 1))
    for plane in planes:
        codes += codes
        codes += plane.view(np.uint8)
    return codes
