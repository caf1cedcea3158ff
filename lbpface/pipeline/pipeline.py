"""A config and its arrays, applied to files: read, decode, find faces, describe, project."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from lbpface.arrays import Array, Arrays
from lbpface.config.schema import Config
from lbpface.descriptors import table
from lbpface.errors import ImageError, NoFaceError, UsageError, WorkerDiedError
from lbpface.faces.locator import Choice, Face, Locator
from lbpface.images.pyramid import Pyramid
from lbpface.images.read import digest_of, read_image
from lbpface.parallel.runner import Runner
from lbpface.pipeline.model import gather_arrays
from lbpface.pipeline.settings import empty_cells
from lbpface.projection.head import Head
from lbpface.sources.item import Item

_HELD_BYTES = 1 << 25
"""Features are turned into templates, and pixels let go, when so much has gathered."""


class Reading(NamedTuple):
    """What came of one file. With neither faces nor an error, it is not an image."""

    item: Item
    digest: bytes = b""
    templates: Array | None = None
    """A row for each face; with `copies`, followed by rows for the spoilt copies."""
    faces: tuple[Face, ...] = ()
    """Without their pixels, unless the pipeline is asked to keep them."""
    error: str | None = None
    fault: Literal["no_face", "content", "access"] | None = None
    """A fault of access may pass without the file changing."""


@dataclass(frozen=True)
class Pipeline:
    config: Config
    arrays: Arrays
    choice: Choice = "dominant"
    keep: Literal["nothing", "boxes", "pixels"] = "nothing"
    copies: int = 0
    """How many spoilt copies of each face to add, for training."""
    noise: float = 0
    seed: int = 0
    folder: str = ""
    """Where relative paths start, for workers that were not started there."""

    @classmethod
    def of(cls, config: Config, **options: Any) -> "Pipeline":
        if config.projection == "learned" and not config.model:
            raise UsageError("projection learned needs a model; make one with `lbpface train`")
        return cls(config, gather_arrays(config), **options)

    @classmethod
    def for_fitting(cls, config: Config, choice: Choice) -> "Pipeline":
        """For a config with no model, whose templates are therefore the features themselves."""
        return cls(config, gather_arrays(config), choice, copies=config.augment)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def head(self) -> Head:
        return Head(self.config, self.arrays)

    @cached_property
    def locator(self) -> Locator:
        if self.config.operator != "dlib":
            return Locator(self.config, self.arrays)
        from lbpface.faces import neural

        neural.check_folder(self.config.dlib_models)
        return neural.DlibLocator(self.config, self.arrays)

    def run(
        self,
        items: Iterable[Item | None],
        runner: Runner,
        stage: str = "Reading",
        total: int | None = None,
    ) -> Iterator[Reading | None]:
        """A reading for each item, in order; a None among the items is passed on."""
        worker = replace(self, folder=os.getcwd()) if runner.scheduler else self
        self.locator  # noqa: B018  # A missing extra or model shows here, not in each worker.
        return runner.map(worker.read, items, stage, _lost, total)

    def faces_in(self, data: bytes, item: Item, digest: bytes) -> list[Face]:
        picture = self.locator.decode(data)
        if self.noise:
            pixels = picture.level(0)
            grain = self._random(digest).standard_normal(pixels.shape, np.float32) * self.noise
            picture = Pyramid((pixels + grain).round().clip(0, 255).astype(np.uint8))
        faces = self.locator.locate(picture, item.eyes, self.choice)
        self.check_sizes(faces)
        if self.copies:
            from lbpface.faces.augment import spoil

            relief, rng = self.arrays["landmarks.relief"], self._random(digest)
            faces += [spoil(faces[0], relief, rng) for _ in range(self.copies)]
        return faces

    def check_sizes(self, faces: list[Face]) -> None:
        if self.config.resolution == "native" and self.config.operator != "dlib":
            for face, spec in itertools.product(faces, self.config.specs):
                if reason := empty_cells(spec, face.pixels.shape[::-1]):
                    raise ImageError(f"is too small: {reason}")

    def _random(self, digest: bytes) -> "np.random.Generator":
        return np.random.default_rng([self.seed, int.from_bytes(digest)])

    def look(self, item: Item) -> Reading:
        """One file's aligned faces, with no templates yet."""
        if item.error:
            return Reading(item, error=item.error, fault="access")
        try:
            data = read_image(
                os.path.join(self.folder, item.path) if self.folder else item.path, item.named
            )
            if data is None:
                return Reading(item)
            digest = digest_of(data, item.eyes)
            return Reading(item, digest, None, tuple(self.faces_in(data, item, digest)))
        except ImageError as error:
            no_face = isinstance(error, NoFaceError)
            return Reading(item, error=str(error), fault="no_face" if no_face else "content")
        except OSError as error:
            return Reading(item, error=f"cannot be read: {error.strerror}", fault="access")
        except MemoryError:
            return Reading(item, error="needs more memory than is free", fault="access")

    def features(self, faces: list[Face]) -> Array:
        """N x D features of aligned faces."""
        runs = itertools.groupby(faces, lambda face: face.pixels.shape)
        parts = [self._features_of_alike(list(alike)) for _, alike in runs]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _features_of_alike(self, faces: list[Face]) -> Array:
        pixels = np.stack([face.pixels for face in faces])
        if self.config.operator == "dlib":
            from lbpface.faces import neural

            return neural.embed(pixels, self.config.dlib_models or "")
        marked = [face.points for face in faces if face.points is not None]
        return table.describe(pixels, np.stack(marked) if marked else None, self.config)

    def _finish(self, readings: list[Reading]) -> Iterator[Reading]:
        faces = [face for reading in readings for face in reading.faces]
        rows, start = self.head.template(self.features(faces)) if faces else np.empty(0), 0
        for reading in readings:
            if not reading.faces:
                yield reading
                continue
            kept = reading.faces if self.keep != "nothing" else ()
            if self.keep == "boxes":
                kept = tuple(face._replace(pixels=np.empty(0), points=None) for face in kept)
            templates = rows[start : (start := start + len(reading.faces))]
            yield Reading(reading.item, reading.digest, templates, kept)

    def read(self, items: list[Item]) -> list[Reading]:
        done: list[Reading] = []
        waiting: list[Reading] = []
        held, width = 0, 5 * table.feature_count(self.config)
        for item in items:
            waiting.append(self.look(item))
            held += sum(face.pixels.size + width for face in waiting[-1].faces)
            if held > _HELD_BYTES:
                done += self._finish(waiting)
                waiting, held = [], 0
        return [*done, *self._finish(waiting)]


def _lost(item: Item, error: WorkerDiedError) -> Reading:
    return Reading(item, error=str(error), fault="access")
