"""`gallery info`, `list`, `remove`, `rename`, `check` and `reindex`."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

from lbpface.commands.enroll import Enrolment
from lbpface.commands.opening import (
    Request,
    current_threshold,
    for_editing,
    new_pipeline,
    refresh,
    stored_config,
)
from lbpface.config.load import ConfigLike, Overrides
from lbpface.config.parse import tidy
from lbpface.config.schema import Config
from lbpface.errors import LbpfaceError, UsageError
from lbpface.files import PathLike
from lbpface.gallery.ledger import Ledger
from lbpface.gallery.store import Gallery
from lbpface.parallel.runner import Runner, RunOptions
from lbpface.sources.item import Failure
from lbpface.sync.sync import Sync
from lbpface.text import clean_label, counted


@dataclass(frozen=True)
class GalleryInfo:
    format_version: int
    bytes: int
    people: int
    images: int
    threshold: float | None
    preset: str | None
    sources: list[str]
    failures: list[Failure]
    config: Config

    def as_dict(self) -> dict[str, Any]:
        failures = [failure._asdict() for failure in self.failures]
        return vars(self) | {"failures": failures, "config": self.config.as_dict()}


class Person(NamedTuple):
    label: str
    images: int


class Removal(NamedTuple):
    label: str
    images: int
    still_on_disk: list[str]
    """The photos from which the next sync would enrol this person again."""


def gallery_info(gallery: PathLike) -> GalleryInfo:
    with Gallery.open(os.fspath(gallery)) as store:
        ledger = Ledger(store)
        return GalleryInfo(
            store.version,
            os.path.getsize(gallery),
            store.count("people"),
            store.count("templates"),
            current_threshold(store),
            store.get("preset"),
            sorted(ledger.sources()),
            [Failure(entry.file, entry.error or "") for entry in ledger.failures()],
            stored_config(store),
        )


def gallery_list(gallery: PathLike) -> list[Person]:
    with Gallery.open(os.fspath(gallery)) as store:
        return [Person(*row) for row in store.people()]


def gallery_check(gallery: PathLike) -> list[str]:
    """What is wrong with the gallery; nothing, if it is sound."""
    with Gallery.open(os.fspath(gallery)) as store:
        stored_config(store)
        store.arrays()
        return store.problems()


def gallery_remove(
    gallery: PathLike, *labels: str, wait: float = 0, jobs: int | None = None
) -> list[Removal]:
    """Erase people: their templates, names and paths, and what was fitted on them."""
    removals = []
    with for_editing(os.fspath(gallery), wait) as store:
        ledger, renames = Ledger(store), store.renames()
        people = {label: store.person(label) for label in map(clean_label, labels)}
        for label, person in people.items():
            templates = [template for template, _ in store.templates_of(person)]
            entries = [entry for template in templates for entry in ledger.of_template(template)]
            there = [entry.file for entry in entries if os.path.exists(entry.file)]
            names = [name for name in {label, *renames} if renames.get(name, name) == label]
            for entry in entries + ledger.without_template(names):
                ledger.forget(entry)
            for template in templates:
                store.drop(template)
            removals.append(Removal(label, len(templates), there))
        store.put_renames({given: now for given, now in renames.items() if now not in people})
        if numbers := store.get("opencv_labels"):
            store.set(opencv_labels={name: n for name, n in numbers.items() if name not in people})
        ledger.forget_unused_sources()
        refresh(store, Runner(jobs).cores)
        store.erase_remnants()
    return removals


def gallery_rename(
    gallery: PathLike, old: str, new: str, *, wait: float = 0, jobs: int | None = None
) -> Person:
    """Rename a person, for later syncs too. Renaming onto an existing name merges the two."""
    old, new = clean_label(old), clean_label(new)
    if not new:
        raise UsageError("the new name is empty")
    with for_editing(os.fspath(gallery), wait) as store:
        ledger, person = Ledger(store), store.person(old)
        for template, digest in store.templates_of(person) if old != new else ():
            heir = store.holders(digest).get(new) or store.add(
                new, digest, store.blocks.get(template)
            )
            for entry in ledger.of_template(template):
                ledger.put(entry._replace(template=heir))
            store.drop(template)
        renames = {old: new} | store.renames()
        store.put_renames({given: new if now == old else now for given, now in renames.items()})
        if old in (numbers := store.get("opencv_labels") or {}):
            store.set(opencv_labels={new: numbers.pop(old)} | numbers)
        refresh(store, Runner(jobs).cores)
        return Person(new, len(store.templates_of(store.person(new))))


def gallery_reindex(
    gallery: PathLike,
    *,
    config: ConfigLike = None,
    overrides: Overrides = None,
    cropped: bool = False,
    force: bool = False,
    wait: float = 0,
    **run: Unpack[RunOptions],
) -> Enrolment:
    """Read every photo again under new settings. The old gallery serves until the new is whole.

    Unless `force` is given, nothing changes if an enrolled image could not be carried over.
    """
    path, runner, result = os.fspath(gallery), Runner(**run), Enrolment()
    with for_editing(path, wait) as old:
        before, given = stored_config(old), tidy(overrides or {})
        # A fixed threshold is a distance under the old settings.
        kept = {"fpir": before.fpir, "cropped": before.cropped, "threshold": "auto"}
        pipeline, meta = new_pipeline(Request(config or before, kept | given, cropped))
        with Gallery.create(path, meta, pipeline.arrays) as new:
            new.put_renames(old.renames())
            carried = Sync(new, runner, result, dry_run=False).rebuild(Ledger(old), pipeline)
            result.removed = old.count("templates") - carried
            if result.removed and not force:
                cause = ": ".join(result.failures[0]) if result.failures else "it was imported"
                raise LbpfaceError(
                    f"{path}: {counted(result.removed, 'image')} could not be read again "
                    f"({cause}); nothing was changed. To go on without them, add --force"
                )
            refresh(new, runner.cores)
            result.take_stock(new)
            old.db.rollback()
    return result
