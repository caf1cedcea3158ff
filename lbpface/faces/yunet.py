"""Faces from OpenCV's YuNet network, with our landmarks on them."""

import math
from typing import Any

import cv2
import numpy as np

from lbpface.arrays import Array
from lbpface.errors import UsageError
from lbpface.faces import finder
from lbpface.faces.geometry import box_at
from lbpface.faces.landmarks import Fit, Regressor
from lbpface.images.pyramid import Pyramid

_CONFIDENCE = 0.75
_LONG_SIDES = (256, 1280)
"""The network is surest of faces up to about 300 pixels wide, so it looks at two sizes."""


def load(model: Array) -> Any:
    try:
        return cv2.FaceDetectorYN.create("onnx", model, model[:0], (320, 320), _CONFIDENCE)
    except cv2.error as error:
        raise UsageError("detector_model is not a YuNet model that this OpenCV can load") from error


def find(picture: Pyramid, regressor: Regressor, network: Any) -> list[Fit]:
    faces: list[Fit] = []
    longest = max(picture.width, picture.height)
    for step in sorted({max(longest / side, 1) for side in _LONG_SIDES}, reverse=True):
        # The network wants multiples of 32, and a margin round a face that fills the frame.
        width, height = (32 * math.ceil(n / step / 32 + 1) for n in (picture.width, picture.height))
        origin = -16 * step * (1 + 1j)
        frame = cv2.cvtColor(picture.warp(step, origin, (width, height)), cv2.COLOR_GRAY2BGR)
        network.setInputSize((width, height))
        rows = network.detect(frame)[1]
        for row in () if rows is None else rows:
            box = box_at(origin + step * np.array(row[4:8], float).view(complex))
            if box.width > 12 and not any(box.overlaps(face.box) for face in faces):
                fit = finder.settle(picture, regressor, box)
                if fit.box.overlaps(box):
                    faces.append(fit._replace(score=max(fit.score, finder.SURE)))
    return faces
