"""Rotation-robust POEM: a patch round each keypoint, turned to its dominant gradient."""

import cmath
import math
from collections.abc import Sequence

import cv2
import numpy as np

from lbpface.arrays import Array
from lbpface.config.schema import Config
from lbpface.descriptors.table import describe, feature_count
from lbpface.images.pyramid import Pyramid

POEM = Config(
    operator="poem",
    P=6,
    R=3,
    window=3,
    tolerance=0.2,
    orientations=4,
    grid="4x4",
    lighting=("smooth",),
)
_PATCH = 40
_REACH = 8
"""A patch's side, in diameters of its keypoint."""


def describe_keypoints(picture: Pyramid, keypoints: Sequence[cv2.KeyPoint]) -> Array:
    """A unit row for each of OpenCV's keypoints, whose angle is the dominant gradient direction."""
    if not keypoints:
        return np.empty((0, feature_count(POEM)), np.float32)
    patches = []
    for keypoint in keypoints:
        step = cmath.rect(_REACH * keypoint.size / _PATCH, math.radians(keypoint.angle))
        origin = complex(*keypoint.pt) - step * (_PATCH - 1) * (0.5 + 0.5j)
        patches.append(picture.warp(step, origin, (_PATCH, _PATCH)))
    roots = np.sqrt(describe(np.stack(patches), None, POEM), dtype=np.float32)
    return roots / np.linalg.norm(roots, axis=1, keepdims=True)  # type: ignore[no-any-return]
