"""POEM beside SIFT on the same keypoints, under known changes."""

import cv2
import numpy as np
import skimage.data

from lbpface.commands.correspond import ratio_matches
from lbpface.descriptors.keypoints import describe_keypoints
from lbpface.images.pyramid import Pyramid

PICTURES = ("camera", "astronaut", "coffee", "chelsea", "rocket", "coins")
CHANGES = {
    **{f"rotation {angle}°": {"degrees": angle} for angle in range(0, 181, 15)},
    **{f"zoom {zoom}": {"zoom": zoom} for zoom in (0.5, 1.5)},
    **{f"blur {sigma} px": {"blur": sigma} for sigma in (1, 2)},
    **{f"gamma {gamma}": {"gamma": gamma} for gamma in (0.5, 2)},
}


def shares(picture, degrees=0, zoom=1, blur=0, gamma=1):
    """Of the keypoints that are found again within 3 pixels, how many each descriptor matches."""
    matrix = cv2.getRotationMatrix2D(np.divide(picture.shape[::-1], 2), degrees, zoom)
    other = cv2.warpAffine(picture, matrix, picture.shape[::-1])
    other = cv2.GaussianBlur(other, (0, 0), blur) if blur else other
    other = (255 * (other / 255) ** gamma).round().astype(np.uint8)
    sift, points, poem, theirs = cv2.SIFT.create(1000, enable_precise_upscale=True), [], [], []
    for image in (picture, other):
        keypoints, rows = sift.detectAndCompute(image, None)
        points.append(np.array([keypoint.pt for keypoint in keypoints]))
        poem.append(describe_keypoints(Pyramid(image), keypoints))
        theirs.append(rows / np.linalg.norm(rows, axis=1, keepdims=True))
    moved = cv2.transform(points[0][None], matrix)[0]
    near = np.linalg.norm(moved[:, None] - points[1], axis=2) < 3
    found = (ratio_matches(*rows, 1)[:2] for rows in (poem, theirs))
    return [near[pairs].sum() / near.any(axis=1).sum() for pairs in found]


def table():
    pictures = [getattr(skimage.data, name)() for name in PICTURES]
    pictures = [p if p.ndim == 2 else cv2.cvtColor(p, cv2.COLOR_RGB2GRAY) for p in pictures]
    return [
        (name, *np.mean([shares(picture, **change) for picture in pictures], axis=0))
        for name, change in CHANGES.items()
    ]
