"""Opening a gallery with its settings, and keeping what is derived from its templates current."""

import contextlib
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from lbpface.arrays import Arrays
from lbpface.config.load import SHIPPED_MODEL, ConfigLike, Overrides, preset_name, read_config
from lbpface.config.parse import build, tidy
from lbpface.config.schema import DECISION_KEYS, PATH_KEYS, Config
from lbpface.descriptors.table import feature_count
from lbpface.errors import LbpfaceError, UsageError
from lbpface.gallery.connection import write_lock
from lbpface.gallery.store import FITTED, Gallery
from lbpface.pipeline import calibration
from lbpface.pipeline.model import gather_arrays
from lbpface.pipeline.pipeline import Pipeline
from lbpface.pipeline.priors import with_prior
from lbpface.pipeline.settings import check, load_config
from lbpface.projection import head as heads
from lbpface.search.nearest import Index

_CHANGEABLE = (*DECISION_KEYS, "dlib_models")


class Request(NamedTuple):
    """The settings that a command was given."""

    config: ConfigLike = None
    overrides: Overrides = None
    cropped: bool = False


def stored_config(gallery: Gallery) -> Config:
    try:
        check(config := build(gallery.get("config")))
    except (UsageError, TypeError) as error:
        raise LbpfaceError(f"{gallery.path}: its settings are damaged: {error}") from error
    return config


def same_arrays(ours: Arrays, theirs: Arrays) -> bool:
    return all(name in theirs and np.array_equal(ours[name], theirs[name]) for name in ours)


class _ConflictError(UsageError):
    pass


def settings_for(gallery: Gallery, request: Request) -> Config:
    """The gallery's config, with whatever the request may change. Anything else is an error."""
    stored, given = stored_config(gallery), tidy(request.overrides or {})
    # A preset's name means what it meant when the gallery was made.
    same = request.config is None or (preset_name(request.config) or "") == gallery.get("preset")
    cropped = request.cropped or (stored.cropped and "cropped" not in given)
    wanted = read_config(stored if same else request.config, request.overrides, cropped)
    conflicts = stored.differences(wanted, (*DECISION_KEYS, *PATH_KEYS))
    if not conflicts and (not same or "model" in given) and heads.learns(wanted):
        trained = bool(wanted.model) == bool(stored.model)
        if not (trained and same_arrays(gather_arrays(wanted), gallery.arrays())):
            conflicts = ["model"]
    if conflicts:
        raise _ConflictError(
            f"{gallery.path}: was made with other settings: {', '.join(conflicts[:6])}; leave "
            "these options out, or change the gallery with `lbpface gallery reindex`"
        )
    changes = {
        key: getattr(wanted, key)
        for key in _CHANGEABLE
        if key in given or getattr(wanted, key) != getattr(Config(), key)
    }
    return msgspec.structs.replace(stored, **changes)


def new_pipeline(request: Request) -> tuple[Pipeline, dict[str, Any]]:
    """The pipeline of a new gallery, and the settings to store in it."""
    pipeline = Pipeline.of(config := with_prior(load_config(*request)))
    pipeline.locator  # noqa: B018  # A missing extra or model shows before any file is made.
    projected = config.model and config.projection in heads.PROJECTIONS
    axes = pipeline.arrays.get("metric", pipeline.arrays.get("axes"))
    width = axes.shape[1] if projected and axes is not None else feature_count(config)
    return pipeline, {
        "config": config.as_dict(),
        "preset": preset_name(request.config),
        "width": width,
    }


def _needs_creating(path: str, request: Request) -> bool:
    """A file of no bytes, or a gallery of nobody, takes whatever settings it is given."""
    if not os.path.exists(path) or (os.path.isfile(path) and not os.path.getsize(path)):
        return True
    with Gallery.open(path) as gallery:
        try:
            settings_for(gallery, request)
        except _ConflictError:
            if gallery.is_empty():
                return True
            raise
    return False


@contextlib.contextmanager
def for_adding(
    path: str, request: Request, wait: float, dry_run: bool = False
) -> Iterator[tuple[Gallery, Pipeline]]:
    """The gallery, made if need be, and its pipeline."""
    with contextlib.ExitStack() as stack:
        if not dry_run:
            stack.enter_context(write_lock(path, wait))
        pipeline, meta = new_pipeline(request) if _needs_creating(path, request) else (None, {})
        if pipeline and dry_run:
            yield stack.enter_context(Gallery.imagined(path)), pipeline
            return
        if pipeline:
            if not os.path.exists(path):
                stack.push(lambda kind, *_: _discard_if_unused(path) if kind else None)
            with Gallery.create(path, meta, pipeline.arrays):
                pass
        gallery = stack.enter_context(Gallery.open(path, write=not dry_run))
        if not pipeline:
            config = settings_for(gallery, request)
            if not dry_run and config != stored_config(gallery):
                gallery.outdate()
                gallery.set(config=config.as_dict())
            pipeline = Pipeline(config, gallery.arrays())
        yield gallery, pipeline


def _discard_if_unused(path: str) -> None:
    """A first run that ends in an error leaves no empty gallery behind."""
    with contextlib.suppress(LbpfaceError, OSError), Gallery.open(path) as gallery:
        if gallery.is_empty():
            os.unlink(os.path.realpath(path))


@contextlib.contextmanager
def for_editing(path: str, wait: float) -> Iterator[Gallery]:
    with Gallery.open(path):
        pass  # No lock file is made beside something that is not a gallery.
    with write_lock(path, wait), Gallery.open(path, write=True) as gallery:
        yield gallery


@dataclass(frozen=True)
class Searchable:
    head: heads.Head
    index: Index
    threshold: float | None
    """Infinite if everyone is named; None if nobody can be."""
    fitted: Arrays


def fixed_threshold(config: Config) -> float | None:
    if isinstance(config.threshold, str):
        return math.inf if config.threshold == "none" else None
    return config.threshold


def searchable(gallery: Gallery, config: Config, arrays: Arrays, jobs: int) -> Searchable:
    """The gallery's templates, ready to search. What is out of date is worked out afresh."""
    ids, people, templates = gallery.templates()
    fitted = {name.removeprefix(FITTED): arrays[name] for name in arrays if name.startswith(FITTED)}
    auto = config.threshold == "auto"
    known = gallery.get("calibration") if auto and config == stored_config(gallery) else None
    threshold = known["threshold"] if known else fixed_threshold(config)
    calibrating, refits = auto and not known, heads.fits_on_gallery(config)

    rows = np.empty(0, int)
    if calibrating or (refits and not fitted):
        wanted = heads.sample_limit(config) if refits else calibration.probe_count(templates)
        order = ids.argsort(kind="stable")
        rows = order[np.searchsorted(ids, gallery.sample(wanted), sorter=order)]
    if refits and not fitted:
        fitted = dict(heads.fit(config, templates, people, rows, jobs))
    head = heads.Head(config, {**arrays, **fitted})
    index = head.index(templates, people, jobs)
    if calibrating:
        count = gallery.count("people")
        if refits and config.projection in heads.PROJECTIONS:
            strangers = calibration.held_out(
                config, arrays, templates, people, rows, len(ids), jobs
            )
        else:
            strangers = calibration.among_others(
                index, rows[: calibration.probe_count(templates)], count
            )
        # A model that was trained on the gallery's own people makes them look too unlike.
        flattered = (
            config.model not in (None, SHIPPED_MODEL) and config.projection in heads.PROJECTIONS
        )
        threshold = calibration.threshold_of(strangers, count, config, flattered)
    return Searchable(head, index, threshold, fitted)


def refresh(gallery: Gallery, jobs: int) -> None:
    """Refit and recalibrate if anything has changed, and commit."""
    gallery.commit()
    config = stored_config(gallery)
    derives = config.threshold == "auto" or heads.fits_on_gallery(config)
    if derives and gallery.get("calibration") is None and not gallery.is_empty():
        ready = searchable(gallery, config, gallery.arrays(), jobs)
        gallery.put_arrays(ready.fitted, FITTED)
        gallery.set(
            calibration={"threshold": None if ready.threshold == math.inf else ready.threshold}
        )
        gallery.commit()


def current_threshold(gallery: Gallery) -> float | None:
    config, known = stored_config(gallery), gallery.get("calibration")
    if config.threshold != "auto" or gallery.is_empty():
        return fixed_threshold(config)
    if known:
        return known["threshold"]  # type: ignore[no-any-return]
    return searchable(gallery, config, gallery.arrays(), 1).threshold
