"""Operators on edge responses: POEM, LDP and ELDP."""

from collections.abc import Iterator

import cv2
import numpy as np

from lbpface.arrays import Array
from lbpface.config.schema import Descriptor
from lbpface.descriptors.binary import offsets_of, uniform_codes, window_sums
from lbpface.descriptors.sampling import Neighbourhood

_COMPASS = [(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)]
"""E, NE, N, NW, W, SW, S, SE."""

_LDP_BINS = (np.cumsum(np.bitwise_count(np.arange(256)) == 3) - 1).astype(np.uint8)
"""Ranks the 56 codes that have three bits set."""


def _oriented_magnitudes(faces: Array, orientations: int) -> Iterator[Array]:
    near = Neighbourhood(faces, 1)
    right = np.subtract(near.at(1, 0), near.at(-1, 0), dtype=np.float32)
    up = np.subtract(near.at(0, -1), near.at(0, 1), dtype=np.float32)
    magnitude = np.sqrt(right * right + up * up) * np.float32(0.5)
    # Fold into [0, 180) degrees, and compare by cross product: no arctangent is needed.
    flip = (up < 0) | ((up == 0) & (right < 0))
    right *= 1 - 2 * flip.view(np.int8)
    up = np.abs(up)
    rest = magnitude
    for edge in np.arange(1, orientations) * np.pi / orientations:
        cos, sin = np.round([np.cos(edge), np.sin(edge)], 7).astype(np.float32)
        beyond = magnitude * (up * cos >= right * sin)
        yield near.images(rest - beyond)
        rest = beyond
    yield near.images(rest)


def poem(faces: Array, spec: Descriptor) -> Iterator[Array]:
    """Uniform LBP on box sums of each orientation's gradient magnitudes (Vu and Caplier 2012)."""
    for magnitudes in _oriented_magnitudes(faces, spec.orientations):
        near = Neighbourhood(window_sums(magnitudes, spec.window, cv2.CV_32F), spec.R)
        bar = near.centre + np.float32(spec.tolerance)
        bits = (near.sample(*offset) > bar for offset in offsets_of(spec)[::-1])
        yield uniform_codes(near, bits, spec.P)


def _strongest_directions(near: Neighbourhood, count: int, signed: bool) -> list[Array]:
    """The directions of the `count` largest Kirsch responses; the lower index wins a tie."""
    ring = [near.at(*offset).astype(np.int16) for offset in _COMPASS]
    total = 3 * sum(ring[1:], ring[0])
    best = [np.full_like(total, -(2**15)) for _ in range(count)]
    for i in range(8):
        response = 8 * (ring[i - 1] + ring[i] + ring[(i + 1) % 8]) - total
        # A response is at most 3825 in size, which leaves int16 room for the direction.
        key = 8 * (response if signed else np.abs(response)) + (7 - i)
        for rank in range(count):
            best[rank], key = np.maximum(best[rank], key), np.minimum(best[rank], key)
    return [(~key & 7).astype(np.uint8) for key in best]


def ldp(faces: Array, spec: Descriptor) -> Iterator[Array]:
    """The three largest absolute Kirsch responses as bits (Jabid et al. 2010), ranked 0..55."""
    near = Neighbourhood(faces, 1)
    first, second, third = (1 << d for d in _strongest_directions(near, 3, signed=False))
    yield near.images(cv2.LUT((first | second | third)[None], _LDP_BINS))


def eldp(faces: Array, spec: Descriptor) -> Iterator[Array]:
    """8 d1 + d2 of the two strongest directions (Zhong and Zhang 2013), ranked 0..55."""
    near = Neighbourhood(faces, 1)
    first, second = _strongest_directions(near, 2, spec.signed)
    yield near.images(7 * first + second - (second > first))
