"""The keys of a config, with their types, ranges and defaults. docs/config.md explains each."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

Size = Annotated[str, Meta(pattern=r"^[1-9][0-9]{0,5}x[1-9][0-9]{0,5}$")]
Resolution = Annotated[str, Meta(pattern=r"^(native|[1-9][0-9]{0,5}x[1-9][0-9]{0,5})$")]
Fraction = Annotated[float, Meta(gt=0, lt=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]


def width_and_height(size: str) -> tuple[int, int]:
    width, height = size.split("x")
    return int(width), int(height)


class Descriptor(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How one kind of code is made and counted."""

    operator: str = "ulbp"
    P: Annotated[int, Meta(ge=2, le=32)] = 8
    R: Annotated[float, Meta(ge=0.1, le=64)] = 1.0
    grid: Size = "8x8"
    square: bool = False
    start: Annotated[float, Meta(ge=-360, le=360)] = 0.0
    split: Annotated[int, Meta(ge=1, le=16)] = 2
    window: Annotated[int, Meta(ge=1, le=31)] = 7
    tolerance: Annotated[float, Meta(ge=0, le=255)] = 0.0
    orientations: Annotated[int, Meta(ge=1, le=16)] = 3
    signed: bool = True
    lighting: tuple[str, ...] = ()
    level: Annotated[int, Meta(ge=0, le=6)] = 0
    zoom: Annotated[float, Meta(ge=0.1, le=1)] = 1.0
    cell: Annotated[int, Meta(ge=0, le=64)] = 0

    @property
    def cells(self) -> tuple[int, int]:
        return width_and_height(self.grid)
