"""Names for the array types that pass between the stages."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = Mapping[str, Array]
"""Learned arrays by name, as a model file or a gallery holds them."""

CACHE = 1 << 16
"""So many float32 values, a few times over, stay in a core's own cache."""

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it hands each
# batch's working arrays back to the kernel, and faulting them in again triples their cost.
np.empty(30 << 20, np.uint8)


def slices(count: int, size: int) -> list[slice]:
    """Cut range(count) into pieces of at most `size`, and at least 1."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def places_within(groups: Array) -> Array:
    """For each element, how many of the same value come before it."""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), int)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places
