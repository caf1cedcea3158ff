"""`verify`: whether two photos show the same person."""

import os
from dataclasses import dataclass
from typing import Any, Literal

from lbpface.commands.opening import fixed_threshold
from lbpface.config.load import ConfigLike, Overrides, name_of
from lbpface.errors import ImageError, NoFaceError, UsageError
from lbpface.files import PathLike
from lbpface.parallel.runner import Runner
from lbpface.pipeline.pipeline import Pipeline
from lbpface.pipeline.priors import with_prior
from lbpface.pipeline.settings import load_config
from lbpface.projection.head import fits_on_gallery
from lbpface.sources.item import Item


@dataclass(frozen=True)
class Verdict:
    same: bool
    distance: float
    threshold: float | None
    """None if the config has no `prior`; then no pair is the same."""

    def as_dict(self) -> dict[str, Any]:
        return {"status": "match" if self.same else "unknown", **vars(self)}


def verify(
    first: PathLike,
    second: PathLike,
    *,
    threshold: float | Literal["none"] | None = None,
    config: ConfigLike = None,
    overrides: Overrides = None,
    cropped: bool = False,
) -> Verdict:
    """Compare the main face of each photo."""
    if threshold is not None:
        overrides = {**(overrides or {}), "threshold": threshold}
    settings = with_prior(load_config(config, overrides, cropped))
    if fits_on_gallery(settings):
        raise UsageError(
            f"{name_of(config)}: has a stage to fit, and two photos are too few; make a model "
            "with `lbpface train` and give that to -c"
        )
    pipeline, templates = Pipeline.of(settings), []
    items = iter([Item(os.fspath(first)), Item(os.fspath(second))])
    for reading in filter(None, pipeline.run(items, Runner(jobs=1))):
        if reading.templates is None:
            kind = NoFaceError if reading.fault == "no_face" else ImageError
            raise kind(f"{reading.item.path}: {reading.error}")
        templates.append(reading.templates)
    limit = settings.prior if settings.threshold == "auto" else fixed_threshold(settings)
    (distance,) = pipeline.head.between(templates[1], templates[0])
    return Verdict(limit is not None and distance <= limit, distance, limit)
