"""`match`: name the faces in photos."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from lbpface.commands.opening import Request, Searchable, same_arrays, searchable, settings_for
from lbpface.commands.pictures import PictureFolder
from lbpface.config.load import ConfigLike, Overrides
from lbpface.errors import ImageError, LbpfaceError, UsageError
from lbpface.files import PathLike
from lbpface.gallery.store import FITTED, Gallery
from lbpface.images.decode import decode_colour
from lbpface.images.read import read_image
from lbpface.parallel.runner import Runner, RunOptions
from lbpface.pipeline.pipeline import Pipeline, Reading
from lbpface.sources.listing import Labeller, Sources, as_paths, stream

_BATCH, _BATCH_BYTES, _BATCH_SECONDS = 1024, 1 << 25, 3


class Candidate(NamedTuple):
    label: str
    distance: float


@dataclass(frozen=True)
class Match:
    """One face, or one file that gave none."""

    path: str
    status: Literal["match", "unknown", "no_face", "error"]
    label: str | None = None
    distance: float | None = None
    threshold: float | None = None
    """Infinite if everyone is named; None if nobody can be."""
    box: tuple[int, int, int, int] | None = None
    candidates: tuple[Candidate, ...] = ()
    error: str | None = None

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"candidates": [each._asdict() for each in self.candidates]}


def _batches(readings: Iterable[Reading | None]) -> Iterator[list[Reading]]:
    """Search is quickest for many faces at once, but nobody is kept waiting for that."""
    batch: list[Reading] = []
    size, due = 0, time.monotonic() + _BATCH_SECONDS
    for reading in readings:
        if reading and (reading.faces or reading.error):
            batch.append(reading)
            size += 0 if reading.templates is None else reading.templates.nbytes
        full = len(batch) >= _BATCH or size > _BATCH_BYTES or time.monotonic() > due
        if batch and (reading is None or full):
            yield batch
            batch, size, due = [], 0, time.monotonic() + _BATCH_SECONDS
    if batch:
        yield batch


class Matcher:
    """A gallery that stays loaded between calls, and follows changes to its file."""

    _pipeline: Pipeline
    _ready: Searchable

    def __init__(
        self,
        gallery: PathLike,
        *,
        top: int = 1,
        threshold: float | Literal["none"] | None = None,
        config: ConfigLike = None,
        overrides: Overrides = None,
        cropped: bool = False,
        **run: Unpack[RunOptions],
    ) -> None:
        if top < 1:
            raise UsageError(f"--top must be at least 1, not {top}")
        if threshold is not None:
            overrides = {**(overrides or {}), "threshold": threshold}
        self._path, self._top, self._runner = os.fspath(gallery), top, Runner(**run)
        self._request, self._revision = Request(config, overrides, cropped), None
        with Gallery.open(self._path) as store:
            self._load(store)

    @property
    def threshold(self) -> float | None:
        """Infinite if everyone is named; None if the gallery cannot be calibrated."""
        return self._ready.threshold

    def _load(self, store: Gallery) -> None:
        config, arrays = settings_for(store, self._request), store.arrays()
        if store.is_empty():
            raise LbpfaceError(f"{self._path}: has nobody in it; add people with `lbpface enroll`")
        self._ready = searchable(store, config, arrays, self._runner.cores)
        arrays = {name: array for name, array in arrays.items() if not name.startswith(FITTED)}
        known = self._revision is not None and config == self._pipeline.config
        if not (known and same_arrays(arrays, self._pipeline.arrays)):
            self._pipeline = Pipeline(config, arrays, "every", "boxes")
        self._revision = store.get("revision")

    def match(self, probes: Sources, annotate: PathLike | None = None) -> Iterator[Match]:
        """A result for each face, or file that gave none, in order and as they become known."""
        paths = as_paths(probes)
        folder = PictureFolder(annotate, "annotated{}.jpg", paths) if annotate else None
        return self._matches(paths, folder)

    def _matches(self, paths: list[str], folder: PictureFolder | None) -> Iterator[Match]:
        pipeline = self._pipeline
        for batch in _batches(pipeline.run(stream(paths, Labeller()), self._runner, "Matching")):
            for reading, matches in self._answer(batch, pipeline):
                if folder and matches[0].status != "error":
                    matches += _annotate(folder, reading, matches)
                yield from matches

    def _answer(self, batch: list[Reading], used: Pipeline) -> list[tuple[Reading, list[Match]]]:
        # One transaction covers both the check and the names, whose numbers may be reused.
        with Gallery.open(self._path) as store:
            if store.get("revision") != self._revision:
                self._load(store)
            if used is not self._pipeline:
                batch = self._pipeline.read([reading.item for reading in batch])
            head, index, threshold = self._ready.head, self._ready.index, self.threshold
            rows = [reading.templates for reading in batch if reading.templates is not None]
            found = index.nearest(head.searchable(np.concatenate(rows)), self._top) if rows else []
            labels = store.labels({person for row in found for _, person in row})
        remaining, answers = iter(found), []
        for reading in batch:
            path, matches = reading.item.path, []
            for face in reading.faces:
                candidates = tuple(Candidate(labels[who], far) for far, who in next(remaining))
                label, distance = candidates[0]
                if threshold is not None and distance <= threshold:
                    matches.append(
                        Match(path, "match", label, distance, threshold, face.box, candidates)
                    )
                else:
                    matches.append(
                        Match(path, "unknown", None, distance, threshold, face.box, candidates)
                    )
            if reading.fault == "no_face":
                matches.append(Match(path, "no_face", threshold=threshold))
            answers.append(
                (
                    reading,
                    matches or [Match(path, "error", threshold=threshold, error=reading.error)],
                )
            )
        return answers


def _annotate(folder: PictureFolder, reading: Reading, matches: list[Match]) -> list[Match]:
    """Save the picture; or give an error, if the photo has gone since it was read."""
    from lbpface.report.annotate import annotated

    path = reading.item.path
    try:
        photo = decode_colour(read_image(path) or b"")
    except (OSError, ImageError) as error:
        return [Match(path, "error", error=f"cannot be annotated: {error}")]
    folder.save(annotated(photo, reading.faces, [match.label for match in matches]), path)
    return []


def match(
    gallery: PathLike,
    probes: Sources,
    *,
    top: int = 1,
    threshold: float | Literal["none"] | None = None,
    annotate: PathLike | None = None,
    config: ConfigLike = None,
    overrides: Overrides = None,
    cropped: bool = False,
    **run: Unpack[RunOptions],
) -> list[Match]:
    """Name every face in `probes`. A `Matcher` streams, and keeps the gallery loaded."""
    matcher = Matcher(
        gallery,
        top=top,
        threshold=threshold,
        config=config,
        overrides=overrides,
        cropped=cropped,
        **run,
    )
    return list(matcher.match(probes, annotate))
