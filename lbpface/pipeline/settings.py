"""Configs whose keys fit together, and that leave no cell empty and no memory exhausted."""

from collections.abc import Collection

from lbpface.config.load import ConfigLike, Overrides, name_of, read_config
from lbpface.config.schema import Config, Descriptor
from lbpface.descriptors import table
from lbpface.errors import UsageError, unknown
from lbpface.images.lighting import STEPS
from lbpface.projection import learned
from lbpface.search.distances import DISTANCES, FOR_ANY_SIGN

MAX_FEATURES = 1 << 24
MAX_SIDE = 2048
MAX_AXES = 1 << 28


class UnknownNameError(UsageError):
    """A slip in a name, as opposed to settings that do not go together."""


def _require(holds: object, message: str) -> None:
    if not holds:
        raise UsageError(message)


def _known(kind: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UnknownNameError(unknown(kind, value, choices))


def empty_cells(spec: Descriptor, size: tuple[int, int]) -> str | None:
    """Why a face of this size is too small for the grid, if it is."""
    have, need = table.scaled_size(spec, *size), table.least_size(spec)
    if have[0] >= need[0] and have[1] >= need[1]:
        return None
    return f"grid {spec.grid} needs {need[0]}x{need[1]} pixels and would have {have[0]}x{have[1]}"


def _check_descriptor(spec: Descriptor, config: Config) -> None:
    _known("operator", spec.operator, [*table.OPERATORS, *table.WHOLE_FACE])
    for step in spec.lighting:
        _known("lighting step", step, STEPS)
    whole = spec.operator in table.WHOLE_FACE or config.operator in table.WHOLE_FACE
    _require(not (whole and config.descriptors), "pixels and dlib cannot be among descriptors")
    _require(not spec.square or spec.P == 8, f"the square operator has P 8, not {spec.P}")
    match spec.operator:
        case "mdriu":
            _require(
                spec.P % spec.split == 0 and 2 * spec.split <= spec.P,
                f"P {spec.P} cannot be split into {spec.split} equal rings of 2 points or more",
            )
        case "cslbp":
            _require(spec.P % 2 == 0, f"cslbp needs an even P, not {spec.P}")
        case "opencv":
            _require(spec.R % 1 == 0, f"OpenCV's LBPH needs a whole R, not {spec.R}")
        case "lpq":
            _require(spec.window % 2 and spec.window > 1, "lpq needs an odd window of 3 or more")
        case "pixels":
            _require(config.size, "pixels needs a fixed resolution")
            _require(spec.zoom == 1 and not spec.level, "pixels takes no zoom or level")
    _require(not spec.cell or config.align == "landmarks", "cell needs align: landmarks")
    if config.size and not whole and (reason := empty_cells(spec, config.size)):
        raise UsageError(f"{reason} at resolution {config.resolution}, so cells would be empty")


def _check_head(config: Config) -> None:
    planes, width = table.layout(config), table.feature_count(config)
    _require(
        width <= MAX_FEATURES,
        f"each image would have {width:,} values, and the limit is {MAX_FEATURES:,}; "
        "lower P or the grid, or use ulbp",
    )
    _known("distance", config.distance, DISTANCES)
    _require(
        config.distance in FOR_ANY_SIGN or (planes and config.projection == "none"),
        f"distance {config.distance} is for plain histograms; use {' or '.join(FOR_ANY_SIGN)}",
    )
    if config.weights or config.dominant or config.projection == "learned":
        _require(planes, f"{config.operator} has no cells to weigh, pool or learn from")
    if config.weights:
        across, down = planes[0].grid
        one_grid = all((p.grid, p.cells) == ((across, down), across * down) for p in planes)
        _require(one_grid, "weights need one plain grid for all descriptors")
        _require(
            config.weights == "learned" or len(config.weights) == across * down,
            f"there are {len(config.weights)} weights for {across * down} cells; "
            "give one a cell, or set weights=none",
        )
        _require(any(config.weights), "all weights are 0")
    fewest = min((plane.bins for plane in planes), default=1)
    _require(config.dominant < fewest, f"dominant must be less than the {fewest} codes")
    if config.projection == "learned":
        patches = list(learned.patches(planes))
        _require(not (config.weights or config.dominant), "learned takes no weights or dominant")
        _require(config.size and config.distance == "cosine", "learned needs cosine and a size")
        _require(
            len(patches) <= learned.MOST_PATCHES and all(p.stop - p.start <= 4096 for p in patches),
            f"learned takes at most {learned.MOST_PATCHES} patches of 4,096 values each",
        )
    elif config.projection not in ("none", "root"):
        _require(
            width * config.dimensions <= MAX_AXES,
            f"{config.dimensions} axes of {width:,} values are past the limit of {MAX_AXES:,}",
        )
    _require(not config.augment or config.align == "landmarks", "augment needs align: landmarks")


def check(config: Config) -> None:
    _require(
        max(config.size or (0,)) <= MAX_SIDE,
        f"resolution {config.resolution} is past the limit of {MAX_SIDE} pixels a side",
    )
    _require(config.eyes[0] < 0.45, "eyes gives the left eye's x and y, so x must be under 0.45")
    for spec in config.specs:
        _check_descriptor(spec, config)
    _check_head(config)


def load_config(
    config: ConfigLike = None, overrides: Overrides = None, cropped: bool = False
) -> Config:
    """A preset, YAML file or model as a checked `Config`, with `overrides` for some keys."""
    result = read_config(config, overrides, cropped)
    try:
        check(result)
    except UsageError as error:
        raise UsageError(f"{name_of(config)}: {error}") from error
    return result
