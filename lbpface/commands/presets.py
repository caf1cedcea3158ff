"""`presets`: the configs that come with the package."""

from typing import NamedTuple

from lbpface.config.load import preset_files
from lbpface.descriptors.table import feature_count
from lbpface.pipeline.settings import load_config
from lbpface.projection.head import PROJECTIONS


class Preset(NamedTuple):
    name: str
    features: int
    """The values that are taken from a face."""
    projected: int | None
    """The most values that a projection leaves of them."""
    about: str


def presets() -> list[Preset]:
    rows = []
    for name, path in preset_files().items():
        config, about = load_config(name), path.read_text("utf-8").partition("\n")[0].lstrip("# ")
        projected = config.dimensions if config.projection in PROJECTIONS else None
        rows.append(Preset(name, feature_count(config), projected, about))
    return rows
