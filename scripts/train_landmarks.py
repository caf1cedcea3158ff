"""Fit the landmark regressor and its face judge to model-labelled photos.

A part of scripts/build_weights.py.
"""

import cmath
import multiprocessing
from itertools import pairwise

import cv2
import numpy as np
from scipy.interpolate import griddata
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from lbpface.faces import cascade
from lbpface.faces.geometry import similarity
from lbpface.faces.landmarks import MIRROR, STAGES, describe, eyes_of, inputs_of
from lbpface.images.pyramid import Pyramid
from lbpface.images.relight import RELIEF_SPAN, relight

# Face-mesh vertices for the points of lbpface.faces.landmarks: left, right, midline.
VERTICES = [
    33, 133, 159, 145, 70, 105, 107, 129, 61, 39, 181, 50, 93, 172, 149,
    263, 362, 386, 374, 300, 334, 336, 358, 291, 269, 405, 280, 323, 397, 378,
    151, 168, 195, 4, 2, 0, 17, 152,
]  # fmt: skip
VARIANTS = 12
TURNED = 4
STARTS = 3
RIDGE = 3e-4

# Forked workers read these instead of having the pictures pickled to them.
shared = {}


def in_parallel(function, count):
    cv2.setNumThreads(1)
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool() as pool:
        return pool.map(function, range(count), chunksize=50)


def points_of(mesh):
    return mesh[VERTICES, 0].astype(float) + 1j * mesh[VERTICES, 1]


def relief_of(mesh, shape):
    """The mesh as a height map, falling away outside the face."""
    rows, columns = np.indices(shape)
    height = griddata(mesh[:468, :2], -mesh[:468, 2], (columns, rows))
    outside = np.isnan(height)
    fall = cv2.distanceTransform(outside.astype(np.uint8), cv2.DIST_L2, 3)
    if outside.any():
        known = np.where(outside, 0, height)
        spread = cv2.GaussianBlur(known, (0, 0), 4) + 1e-3 * np.nanmin(height)
        spread /= cv2.GaussianBlur(1.0 - outside, (0, 0), 4) + 1e-3
        height = np.where(outside, spread - 0.5 * fall, height)
    return cv2.GaussianBlur(height.astype(np.float32), (0, 0), 1.2)


def candidates(picture, smallest, views):
    widths = cascade.widths(picture, smallest)
    found = [candidate for width in widths for candidate in cascade.scan(picture, width, views)]
    return [box for box, _ in sorted(found, key=lambda candidate: -candidate.votes)]


def mean_shape(photos, meshes):
    """The average of the labelled points in the cascade's box, made symmetric."""
    shapes = []
    for photo, mesh in zip(photos, meshes, strict=True):
        points = points_of(mesh)
        for box in candidates(Pyramid(photo), 80, cascade.QUICK[:1])[:1]:
            if abs(box.centre - points.mean()) < 0.2 * box.width:
                shapes.append((points - box.centre) / box.side)
    mean = np.mean(shapes, axis=0)
    return (mean - mean[MIRROR].conj()) / 2


def turn(photo, relief, mesh, rng):
    """The head turned further to the side that it faces, as few of the photos show it."""
    points, depth = points_of(mesh), -mesh[VERTICES, 2]
    facing = np.arctan2(mesh[454, 2] - mesh[234, 2], mesh[454, 0] - mesh[234, 0])
    angle = np.copysign(rng.uniform(0, max(np.radians(55) - abs(facing), 0)), facing)
    middle, axis, columns = points.real.mean(), depth.mean(), np.arange(photo.shape[1])

    def moved(x, height):
        return middle + (x - middle) * np.cos(angle) + (height - axis) * np.sin(angle)

    # What is nearer the camera hides whatever it moves across.
    ahead = moved(columns, relief)
    if angle > 0:
        ahead = np.maximum.accumulate(ahead, axis=1)
    else:
        ahead = np.minimum.accumulate(ahead[:, ::-1], axis=1)[:, ::-1]
    across = np.array([np.interp(columns, row, columns) for row in ahead], np.float32)
    down = np.indices(photo.shape, np.float32)[0]
    photo, relief = (cv2.remap(each, across, down, cv2.INTER_LINEAR) for each in (photo, relief))
    return photo, relief, moved(points.real, depth) + 1j * points.imag


def spoil(photo, relief, truth, rng):
    """A photo as another camera, lamp or cropping tool might have made it."""
    if rng.random() < 0.4:
        photo = relight(photo, relief, rng)
    if rng.random() < 0.2:
        photo = cv2.GaussianBlur(photo, (0, 0), rng.uniform(0.8, 2.5))
    if rng.random() < 0.15:
        photo = (photo + rng.normal(0, rng.uniform(1, 6), photo.shape)).clip(0, 255)
    if rng.random() < 0.35:
        side, centre = similarity(shared["mean"], truth)
        reach = abs(side) * rng.uniform([0.33, 0.33, 0.3, 0.42], [0.55, 0.55, 0.6, 0.65])
        left, top = max(int(centre.real - reach[0]), 0), max(int(centre.imag - reach[2]), 0)
        photo = photo[top : int(centre.imag + reach[3]), left : int(centre.real + reach[1])]
        truth = truth - complex(left, top)
    if rng.random() < 0.5:
        photo, truth = photo[:, ::-1], photo.shape[1] - 1 - truth[MIRROR].conj()
    return np.ascontiguousarray(photo, np.uint8), truth


def variants(index):
    """Spoilt copies of one photo, each with its true points."""
    rng = np.random.default_rng([1, index])
    photo, mesh = shared["photos"][index][25:225, 25:225].copy(), shared["meshes"][index] - 25
    relief = relief_of(mesh, photo.shape)
    views = [(photo, relief, points_of(mesh))] * VARIANTS
    views += [turn(photo, relief, mesh, rng) for _ in range(TURNED)]
    return [spoil(*view, rng) for view in views]


def false_hits(index):
    """Where the cascade fires on a photo that is upside down or on its side."""
    starts = []
    for turns in (1, 2, 3):
        photo = np.ascontiguousarray(np.rot90(shared["photos"][index], turns))
        boxes = candidates(Pyramid(photo), 24, cascade.QUICK)
        boxes += candidates(Pyramid(photo), 60, cascade.THOROUGH)
        starts += [(photo, box.centre + box.side * shared["mean"]) for box in boxes]
    return starts


def start_near(truth, rng):
    side, centre = similarity(shared["mean"], truth)
    spread = rng.choice([0.5, 1, 1.4])
    shift = complex(*rng.normal(0, 0.055 * spread, 2))
    change = cmath.exp(complex(*rng.normal(0, [0.11 * spread, 0.15 * spread])))
    return centre + side * (shift + change * shared["mean"])


def observe(index):
    picture, mean = Pyramid(shared["pictures"][index]), shared["mean"]
    description, at, side = describe(picture, shared["points"][index], mean, shared["stage"])
    return inputs_of(description, at, mean), at, side


def train(photos, meshes):
    """The regressor's arrays, from grey 250x250 photos and their face meshes."""
    rng = np.random.default_rng(0)
    mean = mean_shape(photos, meshes)
    shared.update(photos=photos, meshes=meshes, mean=mean)
    faces = [copy for copies in in_parallel(variants, len(photos)) for copy in copies] * STARTS
    others = [hit for hits in in_parallel(false_hits, len(photos)) for hit in hits]
    count = len(faces)
    truth = np.array([points for _, points in faces])
    eye_distance = np.abs(np.diff([eyes_of(points) for points in truth]))[:, 0]
    points = np.array([start_near(t, rng) for t in truth] + [start for _, start in others])
    shared["pictures"] = [picture for picture, _ in faces + others]
    print(f"landmarks: {count} starts on faces, {len(others)} false hits")

    all_moves = []
    for stage in STAGES:
        shared.update(points=points, stage=stage)
        inputs, at, side = map(np.array, zip(*in_parallel(observe, len(points)), strict=True))
        wanted = ((truth - at[:count]) / side[:count, None]).view(float)
        # Starts that are lost for good must not pull the fine stages toward large moves.
        miss = np.linalg.norm(wanted, axis=1)
        weight = np.minimum(1, 1.5 * np.median(miss) / miss)[:, None].astype(np.float32)
        gram, cross = 0.0, 0.0
        for a, b in pairwise([*range(0, count, 4096), count]):
            rows = inputs[a:b] * weight[a:b]
            gram = gram + (rows.T @ rows).astype(float)
            cross = cross + rows.T @ (wanted[a:b] * weight[a:b])
        moves = np.linalg.solve(gram + RIDGE * count * np.eye(len(gram)), cross)
        all_moves.append(moves)
        points = at + side[:, None] * (inputs @ moves.astype(np.float32)).view(np.complex64)
        error = np.abs(points[:count] - truth).mean(axis=1) / eye_distance
        print(f"  {stage}: median training error {np.median(error):.1%} of the eye distance")

    good = np.flatnonzero(error < 0.1)[::3]
    bad = np.r_[np.flatnonzero(error > 0.2), count : len(points)]
    judge = LogisticRegression(C=1, class_weight="balanced", max_iter=300)
    judge.fit(inputs[np.r_[good, bad], :-1], np.r_[np.ones(len(good)), np.zeros(len(bad))])
    scales = np.abs(all_moves).max(axis=1) / 32767
    return {
        "landmarks.mean": mean.view(float).reshape(-1, 2),
        "landmarks.moves": np.round(all_moves / scales[:, None]).astype(np.int16),
        "landmarks.scales": scales.astype(np.float32),
        "landmarks.judge": np.r_[judge.coef_[0], judge.intercept_].astype(np.float32),
        "landmarks.relief": mean_relief(meshes, mean),
    }


def mean_relief(meshes, mean):
    """The average face's height map, in widths of the face box, laid out as `relight` wants."""
    size, reliefs = 96, []
    for mesh in meshes[:300]:
        side, centre = similarity(mean, points_of(mesh))
        zoom = size / RELIEF_SPAN
        flat = (mesh[:, 0] + 1j * mesh[:, 1] - centre) / side * zoom + (size - 1) * (0.5 + 0.5j)
        depth = (mesh[:, 2] - mesh[:468, 2].max()) / abs(side) * zoom
        reliefs.append(relief_of(np.c_[flat.real, flat.imag, depth], (size, size)) / zoom)
    relief = np.mean(reliefs, axis=0)
    return ((relief + relief[:, ::-1]) / 2).astype(np.float32)
