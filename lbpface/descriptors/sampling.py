"""A pixel's neighbours as shifted slices of one flat array, for a whole batch at once."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from lbpface.arrays import Array

Offset = tuple[float, float]

ONE = 1 << 22
"""Bilinear weights are whole multiples of 1 / ONE, so 8-bit samples are exact in int32."""

SQUARE: list[Offset] = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]
"""The original 3x3 operator, lowest bit first: the highest is top left, then clockwise."""


def ring(points: int, radius: float, start: float = 0) -> list[Offset]:
    """Point p at (R cos t, -R sin t), where t = start + 360 p / P degrees."""
    angles = (math.radians(start + 360 * p / points) for p in range(points))
    # cos(90 deg) is not exactly 0; round so that this neighbour lands on a pixel.
    return [(round(radius * math.cos(t), 9), round(-radius * math.sin(t), 9)) for t in angles]


def _taps(x: float, y: float) -> list[tuple[int, int, int]]:
    """The (x, y, weight) of each pixel that a bilinear sample draws on.

    Only the two fractions and their product are rounded. The weights then sum to ONE, are
    the same in all four quadrants, and keep the ties that exact arithmetic has on a ramp.
    """
    (fx, x0), (fy, y0) = math.modf(x), math.modf(y)
    x1, y1 = x0 + math.copysign(1, x), y0 + math.copysign(1, y)
    u, v, uv = (round(abs(fraction) * ONE) for fraction in (fx, fy, fx * fy))
    taps = [(x0, y0, ONE - u - v + uv), (x1, y0, u - uv), (x0, y1, v - uv), (x1, y1, uv)]
    return [(int(column), int(row), weight) for column, row, weight in taps if weight]


class Neighbourhood:
    """N x H x W images, padded by `reach` replicated pixels and laid end to end.

    Every array that a method returns is flat and lines up with `centre`; `images` turns one
    back into N x H x W. Interpolated samples are exact for uint8 and float32 for the rest.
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
        self._products: dict[float, Array] = {}
        self.centre = self.at(0, 0)

    def at(self, x: float, y: float, weight: float | None = None) -> Array:
        """The neighbour at a whole-pixel offset, times `weight`.

        A ring uses each weight several times, so each product is made only once.
        """
        if weight is not None and weight not in self._products:
            kind = np.int32 if isinstance(weight, int) else np.float32
            self._products[weight] = np.multiply(self._flat, kind(weight), dtype=kind)
        source = self._flat if weight is None else self._products[weight]
        start = self._first + int(y) * self._shape[2] + int(x)
        return source[start : start + self._size]

    def blend(self, taps: Iterable[tuple[int, int, float]]) -> Array:
        """The weighted sum of the (x, y, weight) taps, added in their order."""
        first, *rest = (self.at(*tap) for tap in taps)
        if not rest:
            return first
        total: Array = first + rest[0]
        for term in rest[1:]:
            total += term
        return total

    @property
    def unit(self) -> float:
        """What one grey level measures in the results of `sample`."""
        return ONE if self._flat.dtype == np.uint8 else 1.0

    def sample(self, x: float, y: float) -> Array:
        """The bilinear sample at any offset, in units of `unit`."""
        exact = self.unit == ONE
        return self.blend((i, j, weight if exact else weight / ONE) for i, j, weight in _taps(x, y))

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
