"""Running many configs on the same images: each is decoded once, and codes are made once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from lbpface.config.schema import Config, Descriptor
from lbpface.descriptors import table
from lbpface.errors import ImageError, UsageError
from lbpface.evaluation.pairs import evaluate_pairs
from lbpface.evaluation.protocols import Protocol
from lbpface.evaluation.splits import evaluate_splits
from lbpface.faces.landmarks import Fit
from lbpface.faces.locator import Face
from lbpface.images.read import digest_of, read_image
from lbpface.parallel.runner import Runner
from lbpface.pipeline.dataset import MAX_BYTES, Dataset
from lbpface.pipeline.pipeline import Pipeline
from lbpface.sources.item import Failure, Item, none_usable

Outcome = dict[str, Any]
Way = tuple[object, ...]
_SHARED_BYTES = 1 << 28


def _finding(config: Config) -> Way:
    """The settings that decide where a face is."""
    marked = config.align == "landmarks"
    return (
        config.operator == "dlib",
        config.cropped,
        config.detector,
        marked,
        marked and config.model,
    )


def _cutting(config: Config) -> Way:
    return *_finding(config), config.align, config.eyes, config.resolution


@dataclass
class _Cutter:
    """Gives an image's digest, and its face or why it has none for each way of cutting it."""

    pipelines: list[Pipeline]

    def __call__(self, items: list[Item]) -> list[tuple[bytes, list[Face | str]]]:
        return [self._cut(item) for item in items]

    def _cut(self, item: Item) -> tuple[bytes, list[Face | str]]:
        locators = [pipeline.locator for pipeline in self.pipelines]
        try:
            data = read_image(item.path) or b""
            pictures = {decode: decode(data) for decode in {each.decode for each in locators}}
        except (OSError, ImageError) as error:
            return b"", [str(error)] * len(locators)
        found: dict[object, Fit | str | None] = {}
        faces: list[Face | str] = []
        for locator in locators:
            picture, key = pictures[locator.decode], _finding(locator.config)
            if key not in found:
                try:
                    found[key] = locator.find(picture, item.eyes, "central")[0]
                except ImageError as error:
                    found[key] = str(error)
            fit = found[key]
            faces.append(fit if isinstance(fit, str) else locator.cut(picture, fit))
        return digest_of(data, item.eyes), faces


@dataclass
class Factorial:
    pipelines: list[Pipeline]
    protocol: Protocol
    digests: list[bytes]
    faces: dict[Way, list[Face | str]]

    @classmethod
    def prepare(cls, pipelines: list[Pipeline], protocol: Protocol, runner: Runner) -> "Factorial":
        ways = {_cutting(pipeline.config): pipeline for pipeline in pipelines}
        sizes = [pipeline.config.size or (128, 128) for pipeline in ways.values()]
        if len(protocol.items) * sum(width * height for width, height in sizes) > MAX_BYTES:
            raise UsageError(f"the aligned faces would take over {MAX_BYTES >> 30} GiB; use fewer")
        cut = runner.map(_Cutter(list(ways.values())), protocol.items, "Reading")
        digests, faces = zip(*filter(None, cut), strict=True)
        by_way = dict(zip(ways, map(list, zip(*faces, strict=True)), strict=True))
        return cls(pipelines, protocol, list(digests), by_way)

    def failures(self, way: Way) -> list[Failure]:
        faces = zip(self.protocol.items, self.faces[way], strict=True)
        return [Failure(item.path, face) for item, face in faces if isinstance(face, str)]

    def groups(self, runs: list[int]) -> Iterator[list[int]]:
        """The runs, gathered by the codes that they count, as far as memory allows."""
        alike = defaultdict(list)
        for run in runs:
            config = self.pipelines[run].config
            codes = tuple(table.coding(spec) for spec in config.specs)
            shares = config.size and config.operator not in table.WHOLE_FACE
            alike[(_cutting(config), config.mirror, codes) if shares else run].append(run)
        for group in alike.values():
            width = sum(table.feature_count(self.pipelines[run].config) for run in group)
            fits = width * len(self.digests) < _SHARED_BYTES
            yield from [group] if fits else ([run] for run in group)

    def __call__(self, groups: list[list[int]]) -> list[list[Outcome]]:
        return [self._measure([self.pipelines[run] for run in group]) for group in groups]

    def _measure(self, pipelines: list[Pipeline]) -> list[Outcome]:
        first, faces = pipelines[0], self.faces[_cutting(pipelines[0].config)]
        good = [face for face in faces if isinstance(face, Face)]
        usable = np.array([isinstance(face, Face) for face in faces])
        failures = self.failures(_cutting(first.config))
        if not good:
            raise none_usable(failures)
        try:
            first.check_sizes(good)
        except ImageError as error:
            return [{"status": f"impossible: an image {error}"}] * len(pipelines)
        # One fused config counts every run's cells on the same codes.
        specs: tuple[Descriptor, ...] = tuple(s for each in pipelines for s in each.config.specs)
        fused = replace(first.config, descriptors=specs) if len(pipelines) > 1 else first.config
        features = Pipeline(fused, first.arrays).features(good)
        ends = np.cumsum([table.feature_count(each.config) for each in pipelines])
        outcomes = []
        for pipeline, columns in zip(pipelines, np.hsplit(features, ends[:-1]), strict=True):
            templates = pipeline.head.template(np.ascontiguousarray(columns))
            rows = np.zeros((len(faces), templates.shape[1]), templates.dtype)
            rows[usable] = templates
            data = Dataset(rows, usable, self.digests, failures)
            given = "", pipeline.config, pipeline.arrays, data, data, self.protocol
            result = (
                evaluate_pairs(*given, Runner(1))
                if self.protocol.pairs
                else evaluate_splits(*given, 1)
            )
            names = "accuracy" if self.protocol.pairs else "rank1", "eer", "auc", "failed"
            outcomes.append(
                {
                    **{name: result.figure(name) for name in names},
                    "dimensions": rows.shape[1],
                    "status": "ok",
                }
            )
        return outcomes
