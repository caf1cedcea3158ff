"""What a source yields."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from lbpface.errors import LbpfaceError

Eyes: TypeAlias = tuple[float, float, float, float]
"""x and y of the eye on the picture's left, then of the other, in the upright picture."""


class Item(NamedTuple):
    """A file to look at."""

    path: str
    label: str | None = None
    eyes: Eyes | None = None
    named: bool = True
    """False for a file met in a folder, which is passed over if it is not an image."""
    error: str | None = None
    """Why this path, which may be a folder, could not be listed."""


class Failure(NamedTuple):
    """An input that could not be used."""

    path: str
    reason: str


def none_usable(failures: Sequence[Failure]) -> LbpfaceError:
    return LbpfaceError(f"none of the images can be used; {': '.join(failures[0])}")
