"""`enroll`: make a gallery, or bring one up to date."""

import os
from dataclasses import dataclass
from typing import Any, Unpack

from lbpface.commands.opening import Request, current_threshold, for_adding, refresh
from lbpface.config.load import ConfigLike, Overrides
from lbpface.errors import UsageError
from lbpface.files import PathLike, check_writable
from lbpface.gallery.store import Gallery
from lbpface.parallel.runner import Runner, RunOptions
from lbpface.sources.listing import Labeller, Sources, as_paths, check_exist
from lbpface.sync.sync import Changes, Sync


@dataclass
class Enrolment(Changes):
    """The changes, and the gallery after them. A dry run cannot know which files would fail."""

    people: int = 0
    images: int = 0
    threshold: float | None = None
    """Infinite if everyone is named; None if nobody can be."""
    shared: tuple[str, ...] = ()
    """For each image that is enrolled under several names, those names."""

    def take_stock(self, gallery: Gallery, dry_run: bool = False) -> None:
        self.people, self.images = gallery.count("people"), gallery.count("templates")
        self.threshold = None if dry_run else current_threshold(gallery)

    def as_dict(self) -> dict[str, Any]:
        names = (
            "added",
            "updated",
            "unchanged",
            "removed",
            "failed",
            "people",
            "images",
            "threshold",
        )
        return {name: getattr(self, name) for name in names}


def enroll(
    gallery: PathLike,
    sources: Sources,
    *,
    config: ConfigLike = None,
    overrides: Overrides = None,
    cropped: bool = False,
    label: str | None = None,
    label_pattern: str | None = None,
    prune: bool = False,
    force_prune: bool = False,
    dry_run: bool = False,
    wait: float = 0,
    **run: Unpack[RunOptions],
) -> Enrolment:
    """Add what is new in `sources`, follow what has changed or moved, and recalibrate."""
    path, paths, labeller = os.fspath(gallery), as_paths(sources), Labeller(label, label_pattern)
    runner, result, prune = Runner(**run), Enrolment(), prune or force_prune
    check_writable(path)
    if not (prune and os.path.exists(path)):
        check_exist(paths)
    with for_adding(path, Request(config, overrides, cropped), wait, dry_run) as (store, pipeline):
        sync = Sync(store, runner, result, dry_run)
        sync.run(paths, labeller, pipeline, prune, force_prune)
        seen = result.added + result.updated + result.unchanged + result.failed
        if not (seen or prune or "-" in paths):
            raise UsageError(f"{', '.join(paths)}: holds no images")
        if not dry_run:
            refresh(store, runner.cores)
            store.erase_remnants()
        if result.added or result.updated:
            result.shared = tuple(store.shared_content())
        result.take_stock(store, dry_run)
    return result
