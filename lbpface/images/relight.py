"""Harsh artificial light on a face, to train on."""

import cv2
import numpy as np

from lbpface.arrays import Array

RELIEF_SPAN = 1.6
"""The side of the average face's height map, in widths of the face box at its centre."""


def relight(face: Array, relief: Array, rng: np.random.Generator) -> Array:
    """Light `face` by one random lamp, with cast shadows, and add a camera's noise.

    `relief` has the face's shape and holds each pixel's height toward the camera, in pixels.
    """
    azimuth, elevation = np.radians([rng.uniform(-105, 105), rng.uniform(-40, 70)])
    x, y = np.sin(azimuth) * np.cos(elevation), -np.sin(elevation)
    z = np.cos(azimuth) * np.cos(elevation)
    slope_y, slope_x = np.gradient(relief)
    light = np.maximum(z - x * slope_x - y * slope_y, 0) / np.sqrt(1 + slope_x**2 + slope_y**2)

    # A pixel is in shadow where the relief rises above its ray to the lamp.
    above = np.zeros_like(relief)
    for distance in np.geomspace(0.02, 0.4, 10) * len(face):
        shift = np.array([[1, 0, -distance * x], [0, 1, -distance * y]])
        ahead = cv2.warpAffine(relief, shift, relief.shape[::-1], borderValue=(-1e3,))
        above = np.maximum(above, ahead - relief - distance * z)
    light = cv2.GaussianBlur(
        (light * (above < 0.5)).astype(np.float32), (0, 0), rng.uniform(0.6, 2)
    )

    ambient = np.exp(rng.uniform(np.log(0.02), np.log(0.4)))
    lit = face * (ambient + light * rng.uniform(0.6, 1.3))
    noisy: Array = lit + rng.normal(0, rng.uniform(0, 0.8), face.shape)
    return noisy.round().clip(0, 255).astype(np.uint8)
