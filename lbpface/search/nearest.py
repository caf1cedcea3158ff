"""Exact search in bounded memory: bound every distance, and compute those that could matter."""

import heapq
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lbpface.arrays import CACHE, Array, slices
from lbpface.parallel.threads import single_threaded, thread_map
from lbpface.search.distances import Bounder, Distance, Values

_BLOCK = 1 << 23
"""The most float32 values in one working array: 32 MiB."""
_FARTHEST = float(np.finfo(np.float32).max)


class Space(NamedTuple):
    """How templates are compared."""

    distance: Distance
    values: Values


class Neighbour(NamedTuple):
    distance: float
    person: int


class _Best:
    """The `top` people nearest to one probe so far."""

    def __init__(self, top: int) -> None:
        self._top = top
        self._nearest: dict[int, float] = {}
        self.cutoff = _FARTHEST

    def offer(self, people: Array, distances: Array) -> None:
        for person, distance in zip(people.tolist(), distances.tolist(), strict=True):
            if distance <= self.cutoff and distance < self._nearest.get(person, np.inf):
                self._nearest[person] = distance
        if len(self._nearest) >= self._top:
            self.cutoff = heapq.nsmallest(self._top, self._nearest.values())[-1]

    def result(self) -> list[Neighbour]:
        ranked = sorted(Neighbour(distance, person) for person, distance in self._nearest.items())
        return ranked[: self._top]


class Index:
    """A gallery's templates, with each one's person as a number."""

    def __init__(self, space: Space, templates: Array, people: Array, jobs: int = 1) -> None:
        self.space, self.templates, self.people, self._jobs = space, templates, people, jobs

    def nearest(
        self, probes: Array, top: int = 1, without: Array | None = None
    ) -> list[list[Neighbour]]:
        """The `top` nearest people to each probe, leaving out the person `without` names for it.

        A person's distance is that of their nearest template. The lower number wins a tie.
        """
        results: list[list[Neighbour]] = []
        with single_threaded:
            for part in slices(len(probes), min(_BLOCK // probes.shape[1], 1024)):
                values = self.space.values(probes[part])
                results += self._search(values, top, None if without is None else without[part])
        return results

    def _search(self, probes: Array, top: int, without: Array | None) -> list[list[Neighbour]]:
        count, width = probes.shape
        best = [_Best(top) for _ in probes]
        bounder = self.space.distance.bounder(probes, self.space.values)
        # A few probes run best on tiles that stay in the cache; many need tall ones for BLAS.
        tile = min(max(2 * CACHE // width, count // 2), _BLOCK // 2 // width)
        span = max(_BLOCK // count // max(tile, 1), 1) * max(tile, 1)
        buffer = np.empty((count, min(span, len(self.templates))), np.float32)
        for part in slices(len(self.templates), span):
            templates, people = self.templates[part], self.people[part]
            bounds = buffer[:, : len(people)]
            fill = partial(_fill, bounds, bounder, templates, people, without)
            lowest = np.min(thread_map(fill, slices(len(people), tile), self._jobs), axis=0)
            for row in np.flatnonzero(lowest <= [each.cutoff for each in best]):
                self._refine(probes[row], bounds[row], templates, people, best[row], top)
        return [each.result() for each in best]

    def _refine(
        self, probe: Array, bounds: Array, templates: Array, people: Array, best: _Best, batch: int
    ) -> None:
        """Compute distances in order of their bounds, until no bound is under the cutoff."""
        most = max(4 * CACHE // len(probe), 1)
        left = (bounds <= best.cutoff).nonzero()[0]
        while len(left):
            batch = min(batch, most)
            if len(left) > batch:
                left = left[bounds[left].argpartition(batch - 1)]
            now, left = left[:batch], left[batch:]
            rows = self.space.values(templates[now])
            best.offer(people[now], self.space.distance.row(probe, rows))
            left = left[bounds[left] <= best.cutoff]
            batch *= 4

    def matrices(self, probes: Array) -> Iterator[tuple[slice, Array]]:
        """The exact distances from a block of probes to every template, block by block."""
        width = probes.shape[1]
        for part in slices(len(probes), _BLOCK // max(len(self.templates), width)):
            with single_threaded:
                block = partial(self._block, self.space.values(probes[part]))
                tiles = slices(len(self.templates), min(_BLOCK // width, 512))
                yield part, np.hstack(thread_map(block, tiles, self._jobs))

    def _block(self, probes: Array, tile: slice) -> Array:
        return self.space.distance.matrix(probes, self.space.values(self.templates[tile]))


def _fill(
    bounds: Array,
    bounder: Bounder,
    templates: Array,
    people: Array,
    without: Array | None,
    tile: slice,
) -> Array:
    """Write one tile's bounds, and return each probe's lowest."""
    block = bounder(templates[tile])
    if without is not None:
        block[without[:, None] == people[tile]] = np.inf
    bounds[:, tile] = block
    lowest: Array = block.min(axis=1)
    return lowest
