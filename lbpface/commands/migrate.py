"""`gallery import` and `export`: the model files of OpenCV's LBPHFaceRecognizer."""

import contextlib
import itertools
import math
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from lbpface.arrays import Array
from lbpface.commands.enroll import Enrolment
from lbpface.commands.opening import Request, current_threshold, for_adding, refresh, stored_config
from lbpface.config.load import Overrides
from lbpface.config.parse import tidy
from lbpface.config.schema import DECISION_KEYS, PATH_KEYS, Config
from lbpface.errors import LbpfaceError, UsageError
from lbpface.files import PathLike, check_output, check_writable, replacing
from lbpface.gallery.store import Gallery
from lbpface.images.read import digest_of
from lbpface.parallel.runner import Runner
from lbpface.pipeline.settings import load_config
from lbpface.projection.cells import proportions
from lbpface.sources.item import Failure
from lbpface.text import clean_label

_ROOT = "opencv_lbphfaces"


@contextlib.contextmanager
def _storage(path: str, extension: str, mode: int) -> Iterator[Any]:
    """OpenCV takes the format from a file's name, and cannot take every name: it gets a link."""
    with tempfile.TemporaryDirectory() as folder:
        os.symlink(os.path.abspath(path), link := f"{folder}/model{extension}")
        storage = cv2.FileStorage(link, mode)
        try:
            yield storage
        finally:
            storage.release()


def _extension(path: str) -> str:
    found = re.search(r"\.(xml|ya?ml)(\.gz)?$", path.lower())
    return found[0] if found else ".yml"


def _counts(histogram: Array, bins: int) -> Array:
    """The whole counts behind a histogram, which take a quarter of the room, if they show."""
    counts = np.round(histogram / histogram[histogram > 0].min())
    if counts.max() < 2**16 and np.array_equal(proportions(counts[None], bins)[0], histogram):
        return counts.astype(np.min_scalar_type(int(counts.max())))  # type: ignore[no-any-return]
    return histogram


def _read(
    path: str, extension: str
) -> tuple[dict[str, Any], list[tuple[int, Array | None]], dict[int, str]]:
    """A model's settings, each image's label and histogram, and the labels' names."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        raise UsageError(f"{path}: no such file, or it cannot be read")
    try:
        with _storage(path, extension, cv2.FILE_STORAGE_READ) as storage:
            root = storage.root() if storage.getNode(_ROOT).empty() else storage.getNode(_ROOT)
            keys = "radius", "neighbors", "grid_x", "grid_y"
            if any(root.getNode(key).empty() for key in keys):
                raise ValueError
            radius, points, across, down = (int(root.getNode(key).real()) for key in keys)
            limit = root.getNode("threshold")
            threshold = "none" if limit.empty() or limit.real() > 1e30 else limit.real()
            settings = {
                "R": radius,
                "P": points,
                "grid": f"{across}x{down}",
                "threshold": threshold,
            }
            load_config("opencv", settings)
            nodes, images = root.getNode("histograms"), []
            labels = root.getNode("labels").mat().ravel().tolist()
            for label, index in zip(labels, range(nodes.size()), strict=True):
                values = nodes.at(index).mat().astype(np.float32).reshape(across * down << points)
                usable = np.isfinite(values).all() and values.min() >= 0 and values.any()
                images.append((label, _counts(values, 2**points) if usable else None))
            infos = [
                root.getNode("labelsInfo").at(i) for i in range(root.getNode("labelsInfo").size())
            ]
            names = {int(i.getNode("label").real()): i.getNode("value").string() for i in infos}
    except (cv2.error, SystemError, ValueError, AttributeError) as error:
        raise LbpfaceError(f"{path}: is not a whole, trained OpenCV LBPH model") from error
    return settings, images, names


def gallery_import(
    gallery: PathLike,
    model: PathLike,
    *,
    overrides: Overrides = None,
    wait: float = 0,
    jobs: int | None = None,
) -> Enrolment:
    """Add a model's people. Like OpenCV, a new gallery takes crops and the model's threshold."""
    path, result = os.fspath(gallery), Enrolment()
    check_writable(path)
    settings, images, names = _read(os.fspath(model), _extension(os.fspath(model)))
    if os.path.isfile(path) and os.path.getsize(path):
        del settings["threshold"]
    else:
        settings["cropped"] = True
    with for_adding(path, Request("opencv", settings | tidy(overrides or {})), wait) as (store, _):
        numbers, renames = store.get("opencv_labels") or {}, store.renames()
        for index, (number, counts) in enumerate(images):
            label = clean_label(names.get(number, "")) or str(number)
            label = renames.get(label, label)
            if counts is None:
                reason = f"image {index} of {label} was too small for the grid"
                result.failures.append(Failure(os.fspath(model), reason))
            elif label in store.holders(digest := digest_of(counts.tobytes())):
                result.unchanged += 1
            else:
                store.add(label, digest, counts)
                numbers.setdefault(label, number)
                result.added += 1
        store.set(opencv_labels=numbers)
        refresh(store, Runner(jobs).cores)
        result.take_stock(store)
    return result


def _numbers(labels: list[str], imported: dict[str, int]) -> dict[str, int]:
    """Imported people keep their numbers, and a label that is a number is its own."""
    owners = {imported[label]: label for label in labels if label in imported}
    for label in labels:
        if label not in imported and re.fullmatch(r"0|[1-9][0-9]{0,8}", label):
            owners.setdefault(int(label), label)
    numbers = {label: number for number, label in owners.items()}
    free = (number for number in itertools.count() if number not in owners)
    return {label: numbers[label] if label in numbers else next(free) for label in labels}


def _check_exportable(path: str, config: Config) -> None:
    plain = load_config("opencv")
    free = (
        *DECISION_KEYS,
        *PATH_KEYS,
        "P",
        "R",
        "grid",
        "resolution",
        "cropped",
        "detector",
        "align",
        "eyes",
    )
    if config.differences(plain, free):
        raise UsageError(
            f"{path}: OpenCV can use only templates of the opencv preset; "
            "convert a copy with `lbpface gallery reindex COPY -c opencv`"
        )


def gallery_export(
    gallery: PathLike, model: PathLike, *, old_layout: bool = False
) -> dict[str, int]:
    """Write a model as YAML or XML, by its name. Returns each person's number in it."""
    path, model = os.fspath(gallery), os.fspath(model)
    check_output(model, [path])
    with Gallery.open(path) as store:
        _check_exportable(path, config := stored_config(store))
        if store.is_empty():
            raise LbpfaceError(f"{path}: has nobody in it")
        _, people, templates = store.templates()
        labels, threshold = store.labels(set(people.tolist())), current_threshold(store) or 0.0
        numbers = _numbers(sorted(labels.values()), store.get("opencv_labels") or {})
    with replacing(model) as draft:
        with _storage(draft, _extension(model), cv2.FILE_STORAGE_WRITE) as storage:
            if not old_layout:
                storage.startWriteStruct(_ROOT, cv2.FILE_NODE_MAP)
            storage.write("threshold", sys.float_info.max if threshold == math.inf else threshold)
            keys = "radius", "neighbors", "grid_x", "grid_y"
            for key, value in zip(keys, (int(config.R), config.P, *config.cells), strict=True):
                storage.write(key, value)
            storage.startWriteStruct("histograms", cv2.FILE_NODE_SEQ)
            for counts in templates:
                storage.write("", proportions(counts[None], 2**config.P))
            storage.endWriteStruct()
            storage.write("labels", np.array([[numbers[labels[p]]] for p in people], np.int32))
            storage.startWriteStruct("labelsInfo", cv2.FILE_NODE_SEQ)
            for label, number in numbers.items():
                storage.startWriteStruct("", cv2.FILE_NODE_MAP)
                storage.write("label", number)
                storage.write("value", label)
                storage.endWriteStruct()
            storage.endWriteStruct()
        # OpenCV ignores a full disk, so the file is read back before it takes the model's place.
        try:
            whole = len(_read(draft, _extension(model))[2]) == len(numbers)
        except LbpfaceError:
            whole = False
        if not whole:
            raise LbpfaceError(f"{model}: could not be written whole; is the disk full?")
    return numbers
