"""Operators that compare grey values round a pixel: LBP and its closest relatives.

Like every operator, each takes N x H x W uint8 faces and yields N x H x W planes of codes.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np

from lbpface.arrays import Array
from lbpface.config.schema import Descriptor
from lbpface.descriptors import mappings
from lbpface.descriptors.sampling import SQUARE, Neighbourhood, Offset, pack, ring


def offsets_of(spec: Descriptor) -> list[Offset]:
    if spec.square:
        return [(x * spec.R, y * spec.R) for x, y in SQUARE]
    return ring(spec.P, spec.R, spec.start)


def ring_codes(
    near: Neighbourhood, offsets: list[Offset], mapping: mappings.Mapping | None = None
) -> Array:
    """Bit p is set where neighbour p is at least the centre."""
    codes = pack((near.at_least_centre(*offset) for offset in offsets[::-1]), len(offsets))
    return near.images(mappings.apply(mapping, codes, len(offsets)) if mapping else codes)


def uniform_codes(near: Neighbourhood, bits: Iterator[Array], points: int) -> Array:
    return near.images(mappings.apply(mappings.uniform, pack(bits, points), points))


def lbp(faces: Array, spec: Descriptor) -> Iterator[Array]:
    yield ring_codes(Neighbourhood(faces, spec.R), offsets_of(spec))


def ulbp(faces: Array, spec: Descriptor) -> Iterator[Array]:
    yield ring_codes(Neighbourhood(faces, spec.R), offsets_of(spec), mappings.uniform)


def riu(faces: Array, spec: Descriptor) -> Iterator[Array]:
    yield ring_codes(Neighbourhood(faces, spec.R), offsets_of(spec), mappings.rotation_invariant)


def mdriu(faces: Array, spec: Descriptor) -> Iterator[Array]:
    """`riu` on each of `split` interleaved rings (Fang et al. 2011)."""
    near, offsets = Neighbourhood(faces, spec.R), offsets_of(spec)
    for first in range(spec.split):
        yield ring_codes(near, offsets[first :: spec.split], mappings.rotation_invariant)


def ltp(faces: Array, spec: Descriptor) -> Iterator[Array]:
    """Uniform codes of g >= c + t, and of g <= c - t (Tan and Triggs 2010)."""
    near = Neighbourhood(faces, spec.R)
    centre, tolerance = near.sample(0, 0), np.float32(spec.tolerance)
    samples = [near.sample(*offset) for offset in offsets_of(spec)[::-1]]
    upper, lower = centre + tolerance, centre - tolerance
    yield uniform_codes(near, (sample >= upper for sample in samples), spec.P)
    yield uniform_codes(near, (sample <= lower for sample in samples), spec.P)


def cslbp(faces: Array, spec: Descriptor) -> Iterator[Array]:
    """Bit p is set where point p exceeds the opposite point by more than the tolerance."""
    near, half = Neighbourhood(faces, spec.R), spec.P // 2
    bits = (
        near.sample(x, y) - near.sample(-x, -y) > spec.tolerance
        for x, y in offsets_of(spec)[half - 1 :: -1]
    )
    yield near.images(pack(bits, half))


def window_sums(images: Array, side: int, depth: int) -> Array:
    return np.stack([
        cv2.boxFilter(image, depth, (side, side), normalize=False, borderType=cv2.BORDER_REPLICATE)
        for image in images
    ])  # fmt: skip


def ilbp(faces: Array, spec: Descriptor) -> Iterator[Array]:
    """The 3x3 patch against its mean, the centre as the highest bit; less 1, as 0 cannot occur."""
    near = Neighbourhood(faces, 1)
    pixels = [near.centre] + [near.at(*offset) for offset in SQUARE[::-1]]
    total = sum(pixels, np.full(len(near.centre), 8, np.uint16))
    mean_rounded_up = (total // 9).astype(np.uint8)
    yield near.images(pack((pixel >= mean_rounded_up for pixel in pixels), 9) - 1)


def mblbp(faces: Array, spec: Descriptor) -> Iterator[Array]:
    """The square operator on the means of 3x3 adjoining blocks, each `window` pixels wide."""
    near = Neighbourhood(window_sums(faces, spec.window, cv2.CV_32S), spec.window)
    yield ring_codes(near, [(x * spec.window, y * spec.window) for x, y in SQUARE])


@lru_cache(maxsize=64)
def _opencv_taps(point: int, spec: Descriptor) -> list[tuple[int, int, float]]:
    angle = 2 * math.pi * point / spec.P
    x, y = np.float32(spec.R * math.cos(angle)), np.float32(-spec.R * math.sin(angle))
    left, right, top, bottom = math.floor(x), math.ceil(x), math.floor(y), math.ceil(y)
    tx, ty = x - left, y - top
    taps = [
        (left, top, (1 - tx) * (1 - ty)),
        (right, top, tx * (1 - ty)),
        (left, bottom, (1 - tx) * ty),
        (right, bottom, tx * ty),
    ]
    return [(column, row, float(weight)) for column, row, weight in taps if weight]


def _opencv_sample(near: Neighbourhood, point: int, spec: Descriptor) -> Array:
    """Each product and each sum is rounded, in OpenCV's order."""
    terms = (near.sample(x, y) * weight for x, y, weight in _opencv_taps(point, spec))
    total: Array = next(terms)
    for term in terms:
        total += term
    return total


def opencv(faces: Array, spec: Descriptor) -> Iterator[Array]:
    """OpenCV's LBPH codes, float32 rounding included, cut to the cells that OpenCV uses."""
    near, edge = Neighbourhood(faces, spec.R), int(spec.R)
    # OpenCV also accepts a sample less than 2**-23 below the centre; this is the lowest such float.
    lowest = near.sample(0, 0) - np.float32(2**-24)
    bits = (_opencv_sample(near, point, spec) >= lowest for point in reversed(range(spec.P)))
    width, height = (
        (side - 2 * edge) // cells * cells
        for side, cells in zip(faces.shape[:0:-1], spec.cells, strict=True)
    )
    yield near.images(pack(bits, spec.P))[:, edge : edge + height, edge : edge + width]
