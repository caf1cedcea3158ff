"""The learned projection: from some 100,000 counts to a template of a few hundred bytes.

Each patch of cells is first reduced on its own, and a discriminant analysis then runs over all
patches. Both products are of whole numbers that float32 holds exactly, so a template does not
depend on its batch, the number of cores or the BLAS.
"""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from lbpface.arrays import Array, Arrays, slices
from lbpface.descriptors.table import Plane
from lbpface.parallel.threads import thread_map
from lbpface.projection.subspace import discriminants, person_means

PER_PATCH = 48
MOST_PATCHES = 256
_PATCH_SAMPLE = 8000
_ROOTS = np.round(8 * np.sqrt(np.arange(256))).astype(np.float32)
_EXACT = 2**24


def patches(planes: list[Plane]) -> Iterator[slice]:
    """The columns round each landmark; or, for a plain grid, those of each row of cells."""
    for plane in planes:
        across, down = plane.grid
        width = plane.bins * across * (down if plane.cells > across * down else 1)
        starts = range(plane.columns.start, plane.columns.stop, width)
        yield from (slice(start, start + width) for start in starts)


def _roots(counts: Array) -> Array:
    if counts.dtype == np.uint8:
        return cv2.LUT(counts, _ROOTS)
    return np.round(8 * np.sqrt(counts, dtype=np.float32))  # type: ignore[no-any-return]


def _to_bytes(array: Array, axis: int) -> tuple[Array, Array]:
    """Whole numbers in -127..127, and what to multiply them by."""
    scales = np.abs(array).max(axis=axis, keepdims=True) / np.float32(127) + np.float32(1e-30)
    return np.round(array / scales).astype(np.int8), scales


def _scatter(rows: Array, people: Array, jobs: int = 1) -> tuple[Array, Array, Array]:
    """The covariance within people; and each person's mean row and number of rows."""
    means, sizes, which = person_means(rows, people)

    def square(part: slice) -> Array:
        residuals = rows[part] - means[which[part]]
        return residuals.T @ residuals  # type: ignore[no-any-return]

    within = np.zeros((rows.shape[1],) * 2, np.float32)
    parts = slices(len(rows), 4096)
    for group in slices(len(parts), 2):
        for product in thread_map(square, parts[group], jobs):
            within += product
    return within / max(len(rows) - len(sizes), 1), means, sizes


def _ridge(within: Array, share: float) -> Array:
    """Add a share of the mean variance; more where there are few samples for the dimensions."""
    within.flat[:: len(within) + 1] += share * np.trace(within) / len(within) + 1e-6
    return within


def fit_patch(counts: Array, people: Array, ridge: float = 10) -> tuple[Array, Array]:
    """One patch's axes as bytes, and their scales."""
    rows = _roots(counts)
    rows -= rows.mean(axis=0)
    within, means, sizes = _scatter(rows, people)
    spread = means * np.sqrt(sizes, dtype=np.float32)[:, None] if len(sizes) > 500 else rows
    axes, _ = discriminants(_ridge(within, ridge), spread, PER_PATCH)
    axes = np.pad(axes, ((0, 0), (0, PER_PATCH - axes.shape[1])))
    axes, scales = _to_bytes(axes / (np.linalg.norm(axes, axis=0) + np.float32(1e-30)), 0)
    return axes, scales[0]


def fit_metric(
    reduced: Array, people: Array, dimensions: int, jobs: int, ridge: float = 1, power: float = 0.5
) -> Array:
    """The axes on which centred rows tell people apart."""
    within, means, sizes = _scatter(reduced, people, jobs)
    enough = len(sizes) > 2 * dimensions
    spread = means * (sizes[:, None] ** 0.25).astype(np.float32) if enough else reduced
    axes, variances = discriminants(_ridge(within, ridge), spread, dimensions)
    return axes / variances ** (power / 2)  # type: ignore[no-any-return]


def fit(
    counts: Array, people: Array, rows: Array, planes: list[Plane], dimensions: int, jobs: int
) -> Arrays:
    """Learn from those `rows` of N x D counts."""
    people = people[rows]
    # People with very many photos would otherwise have the first stage to themselves.
    order = np.argsort(people, kind="stable")
    turn = np.arange(len(order)) - np.searchsorted(people[order], people[order])
    sample = np.sort(order[turn < 12])[:: max(np.sum(turn < 12) // (4 * _PATCH_SAMPLE), 1)]
    columns = list(patches(planes))
    reduced = np.empty((len(rows), len(columns), PER_PATCH), np.float32)

    def first_stage(index: int) -> tuple[Array, Array]:
        patch = counts[rows, columns[index]]
        axes, scales = fit_patch(patch[sample], people[sample])
        reduced[:, index] = _roots(patch) @ axes.astype(np.float32) * scales
        return axes, scales

    axes, scales = zip(*thread_map(first_stage, range(len(columns)), jobs), strict=True)
    flat = reduced.reshape(len(rows), -1)
    mean = flat.mean(axis=0, dtype=float).astype(np.float32)
    flat -= mean
    flat /= np.sqrt(np.vecdot(flat, flat))[:, None] / 100 + np.float32(1e-30)
    (metric,) = thread_map(partial(fit_metric, flat, people, dimensions), [jobs], 1)
    metric, metric_scales = _to_bytes(
        np.pad(metric, ((0, 0), (0, dimensions - metric.shape[1]))), 0
    )
    return {
        "patches": np.concatenate(axes),
        "patch_scales": np.concatenate(scales),
        "mean": mean,
        "metric": metric,
        "metric_scales": metric_scales[0],
    }


class Projector:
    def __init__(self, arrays: Arrays, planes: list[Plane]) -> None:
        self._arrays, self._columns = arrays, list(patches(planes))
        self._patches = arrays["patches"].astype(np.float32)
        self._metric = arrays["metric"].astype(np.float32)
        # No sum of products can then pass the range of exact float32 whole numbers.
        self._length = _EXACT / (128 * np.sqrt(len(self._metric)) + 1) - np.sqrt(len(self._metric))

    def __call__(self, counts: Array) -> Array:
        """N x dimensions int8 templates."""
        roots = _roots(counts)
        reduced = np.hstack([roots[:, part] @ self._patches[part] for part in self._columns])
        reduced = reduced * self._arrays["patch_scales"] - self._arrays["mean"]
        lengths = np.sqrt(np.square(reduced, dtype=float).sum(axis=1, keepdims=True))
        whole = np.round(reduced * (self._length / (lengths + 1e-30))).astype(np.float32)
        return _to_bytes(whole @ self._metric * self._arrays["metric_scales"], 1)[0]
