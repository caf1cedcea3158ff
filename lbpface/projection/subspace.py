"""Linear algebra that the fitted stages share."""

import numpy as np

from lbpface.arrays import Array, places_within, slices
from lbpface.parallel.threads import thread_map


def principal_axes(centred: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` unit axes as columns, by falling variance, and those variances."""
    rows, width = centred.shape
    gram = centred @ centred.T if rows < width else centred.T @ centred
    sizes, vectors = np.linalg.eigh(gram.astype(float))
    # The largest sizes come last; those lost in float32 rounding are no axes at all.
    keep = np.flatnonzero(sizes > 1e-6 * sizes[-1] + 1e-12)[::-1][:count]
    if not len(keep):
        return np.zeros((width, 1), np.float32), np.ones(1, np.float32)
    axes = vectors[:, keep].astype(np.float32)
    if rows < width:
        axes = centred.T @ (axes / np.sqrt(sizes[keep], dtype=np.float32))
    return axes, (sizes[keep] / rows).astype(np.float32)


def scatter(rows: Array, people: Array, jobs: int = 1) -> tuple[Array, Array, Array]:
    """The covariance within people; and each person's mean row and number of rows."""
    _, which, sizes = np.unique(people, return_inverse=True, return_counts=True)
    means = np.zeros((len(sizes), rows.shape[1]), np.float32)
    places = places_within(which)
    for place in range(sizes.max()):
        means[which[places == place]] += rows[places == place]
    means /= sizes[:, None]

    def square(part: slice) -> Array:
        residuals: Array = rows[part] - means[which[part]]
        return residuals.T @ residuals

    within = np.zeros((rows.shape[1],) * 2, np.float32)
    parts = slices(len(rows), 4096)
    for group in slices(len(parts), jobs):
        for product in thread_map(square, parts[group], jobs):
            within += product
    return within / max(len(rows) - len(sizes), 1), means, sizes


def ridged(within: Array, share: float) -> Array:
    """Add a share of the mean variance in every direction, in place."""
    within.flat[:: len(within) + 1] += share * np.trace(within) / len(within) + 1e-6
    return within


def _whitener(matrix: Array) -> Array:
    """The inverse of the Cholesky factor, by halves: float32 products far outrun numpy's LAPACK."""
    if len(matrix) <= 64:
        return np.linalg.inv(np.linalg.cholesky(matrix))
    half = len(matrix) // 2
    first = _whitener(matrix[:half, :half])
    cross = matrix[half:, :half] @ first.T
    last = _whitener(matrix[half:, half:] - cross @ cross.T)
    return np.block([[first, np.zeros_like(cross.T)], [-(last @ cross) @ first, last]])


def discriminants(within: Array, spread: Array, count: int) -> tuple[Array, Array]:
    """The axes along which the rows of `spread` vary most for their variance in `within`.

    Returns them as columns of unit variance in `within`, and the variance of `spread` on each.
    Subspace iteration finds them in a fraction of the time of a full decomposition.
    """
    whitener = _whitener(within)
    width = min(count + count // 2 + 8, *spread.shape)
    axes: Array = np.random.default_rng(0).standard_normal((len(within), width), np.float32)
    for _ in range(6):
        pulled = spread.T @ (spread @ axes)
        axes = whitener.T @ (whitener @ pulled)
        sizes, turn = np.linalg.eigh(axes.T.astype(float) @ pulled)
        keep = sizes > 1e-6 * sizes[-1] + 1e-30
        axes = axes @ (turn[:, keep] / np.sqrt(sizes[keep])).astype(np.float32)
        if not keep.any():
            return np.zeros((len(within), 1), np.float32), np.ones(1, np.float32)
    turn, variances = principal_axes(spread @ axes, count)
    return axes @ turn, variances
