"""dlib's detector, 68 landmarks and ResNet descriptor, from a folder of its model files."""

import os
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from lbpface.arrays import Array
from lbpface.errors import UsageError, import_extra
from lbpface.faces.finder import LIKELY, SURE
from lbpface.faces.geometry import Box, box_at
from lbpface.faces.landmarks import Fit
from lbpface.faces.locator import Face, Locator
from lbpface.images.decode import decode_colour
from lbpface.images.pyramid import Pyramid

FILES = "shape_predictor_68_face_landmarks.dat", "dlib_face_recognition_resnet_model_v1.dat"
_DOUBLED_UP_TO, _SEARCHED_SIDE = 1024, 2400
_LIKELY_SCORE = 0.5


def check_folder(folder: str | None) -> None:
    import_extra("dlib", "dlib")
    missing = [name for name in FILES if not os.path.isfile(os.path.join(folder or "", name))]
    if missing or not folder:
        raise UsageError(
            f"dlib needs {' and '.join(missing or FILES)}{f' in {folder}' if folder else ''}; "
            "name the folder that holds them with --set dlib_models=FOLDER"
        )


@cache
def _models(folder: str) -> tuple[Any, Any, Any, Any]:
    dlib = import_extra("dlib", "dlib")
    shapes, network = (os.path.join(folder, name) for name in FILES)
    try:
        loaded = dlib.shape_predictor(shapes), dlib.face_recognition_model_v1(network)
    except RuntimeError as error:
        raise UsageError(f"{folder}: dlib cannot load its models: {error}") from error
    return dlib, dlib.get_frontal_face_detector(), *loaded


def embed(chips: Array, folder: str) -> Array:
    """N x 128 descriptors of N x 150 x 150 x 3 face chips."""
    network = _models(folder)[3]
    return np.array([network.compute_face_descriptor(chip) for chip in chips], np.float32)


class DlibLocator(Locator):
    @staticmethod
    def decode(data: bytes) -> Pyramid:
        return Pyramid(decode_colour(data).copy())

    def _fit(self, picture: Pyramid, edges: Iterable[int], score: float = SURE) -> Fit:
        dlib, _, predictor, _ = _models(self.config.dlib_models)
        left, top, right, bottom = edges
        shape = predictor(picture.level(0), dlib.rectangle(left, top, right, bottom))
        points = np.array([complex(point.x, point.y) for point in shape.parts()])
        return Fit(points, Box(complex(left + right, top + bottom) / 2, right - left + 1), score)

    def _detect(self, picture: Pyramid, every: bool) -> list[Fit]:
        doubled = int(max(picture.width, picture.height) <= _DOUBLED_UP_TO)
        level, faces = picture.level_within(_SEARCHED_SIDE), []
        pixels, detector = picture.level(level), _models(self.config.dlib_models)[1]
        # A face that fills the frame may be found only with a margin round it.
        for margin in (0, min(pixels.shape[:2]) // 4):
            padded = np.pad(pixels, ((margin, margin), (margin, margin), (0, 0)), "edge")
            for box, score, _ in zip(*detector.run(padded, doubled), strict=True):
                edges = box.left(), box.top(), box.right(), box.bottom()
                odds = LIKELY * score / _LIKELY_SCORE
                faces.append(self._fit(picture, (edge - margin << level for edge in edges), odds))
            if faces:
                break
        return faces

    def _at_eyes(self, picture: Pyramid, eyes: Array) -> Fit:
        box = box_at(eyes)
        half = 0.45 * box.width * (1 + 1j)
        first, last = box.centre - half, box.centre + half
        return self._fit(picture, map(round, (first.real, first.imag, last.real, last.imag)))

    def _crop(self, picture: Pyramid) -> Face:
        fit = self._fit(picture, (0, 0, picture.width - 1, picture.height - 1))
        return self._align(picture, fit)._replace(box=(0, 0, picture.width, picture.height))

    def _align(self, picture: Pyramid, face: Fit) -> Face:
        dlib = _models(self.config.dlib_models)[0]
        points = dlib.points([dlib.point(int(z.real), int(z.imag)) for z in face.points])
        shape = dlib.full_object_detection(dlib.rectangle(0, 0, 1, 1), points)
        chip = dlib.get_face_chip(picture.level(0), shape, size=150, padding=0.25)
        return Face(chip, None, face.box.within(picture.width, picture.height), face.points)
