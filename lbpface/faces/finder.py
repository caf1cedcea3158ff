"""From a picture to its faces: propose boxes, fit landmarks, and keep what the judge accepts."""

import math
from collections.abc import Iterator, Sequence

from lbpface.faces import cascade
from lbpface.faces.geometry import Box
from lbpface.faces.landmarks import Fit, Regressor
from lbpface.images.pyramid import Pyramid

DOMINANCE = 1.4
"""A face is dominant when it is this many times as wide as any other: twice the area."""

LIKELY = 2.0
SURE = 5.0
SETTLED = 9.0
"""Under this score a fit may be on a face and yet astray, as with the mouth on the chin."""


def smallest_face(picture: Pyramid) -> float:
    return max(30, max(picture.width, picture.height) / 80)


def settle(picture: Pyramid, regressor: Regressor, start: Box) -> Fit:
    """Fit landmarks, and fit again if the start turns out to have been a poor one."""
    fit = regressor.fit(picture, start)
    change = abs(fit.box.side / start.side - 1) + abs(fit.box.centre - start.centre) / start.width
    if change > 0.7:
        return fit._replace(score=min(fit.score, -SURE))
    if fit.score > -SURE and (change > 0.25 or fit.score < SURE):
        return regressor.fit(picture, fit.box)
    return fit


def _search(
    picture: Pyramid,
    regressor: Regressor,
    views: Sequence[cascade.View],
    smallest: float,
    reach: float,
    faces: list[Fit],
) -> None:
    """Add to `faces`, down to 1 / `reach` of the width of the largest sure one."""
    for width in cascade.widths(picture, smallest):
        if any(face.score > LIKELY and width * reach < face.box.width for face in faces):
            break
        for box, votes in cascade.scan(picture, width, views):
            if any(face.score > SETTLED and box.overlaps(face.box) for face in faces):
                continue
            fit = settle(picture, regressor, box)
            # Several hits in one place are evidence too, and of a kind that the judge lacks.
            support = 3 * math.log(votes) - 0.5 if views[0].close else math.log(votes) - 1
            fit = fit._replace(score=fit.score + support)
            rivals = [face for face in faces if face.box.overlaps(fit.box)]
            if fit.score > max((face.score for face in rivals), default=0):
                faces[:] = [face for face in faces if not face.box.overlaps(fit.box)] + [fit]


def off_centre(picture: Pyramid, box: Box) -> float:
    """How far a box is from the middle of the picture, in its own widths."""
    return abs(box.centre - complex(picture.width - 1, picture.height - 1) / 2) / box.width


def find(picture: Pyramid, regressor: Regressor, every: bool) -> list[Fit]:
    """The faces in a photo. Without `every`, those far smaller than the largest are not sought."""
    faces: list[Fit] = []
    smallest = smallest_face(picture)
    _search(picture, regressor, cascade.QUICK, smallest, math.inf if every else DOMINANCE, faces)
    if not any(face.score > LIKELY and off_centre(picture, face.box) < 0.5 for face in faces):
        # The subject may have been missed, and a bystander must not be taken for them.
        large = max(smallest, min(picture.width, picture.height) / 5)
        _search(picture, regressor, cascade.THOROUGH, large, DOMINANCE, faces)
    if not faces and (fit := in_frame(picture, regressor)).score > SURE:
        # The cascades miss a face that is cut very tight, or half in shadow.
        faces.append(fit)
    return faces


def _frame_boxes(picture: Pyramid) -> Iterator[Box]:
    """Where the face box is in a detector's crop, in a tighter one, and in a looser one."""
    middle = complex(picture.width - 1, picture.height - 1) / 2
    side = min(picture.width, picture.height)
    yield Box(middle, side)
    yield Box(middle - 0.05j * side, 1.3 * side)
    yield Box(middle, 0.7 * side)
    yield Box(middle, 0.5 * side)


def in_frame(picture: Pyramid, regressor: Regressor) -> Fit:
    """The landmarks of a picture that is already a face crop."""
    fits = []
    for box in _frame_boxes(picture):
        fits.append(settle(picture, regressor, box))
        if fits[-1].score > SURE:
            break
    return max(fits, key=lambda fit: fit.score)
