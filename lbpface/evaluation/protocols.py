"""Which images are compared with which: fixed splits, random splits and lists of pairs."""

import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lbpface.arrays import Array, places_within
from lbpface.errors import UsageError
from lbpface.files import PathLike, read_text
from lbpface.formats import is_image
from lbpface.sources.item import Item
from lbpface.sources.listing import Labeller, Sources, as_paths, check_exist, labelled
from lbpface.text import clean_label, counted

MAX_SCORES = 400_000_000
MAX_TRIALS = 10_000
FOLDS = 10


class Split(NamedTuple):
    gallery: Array
    probes: Array


class Pairs(NamedTuple):
    first: Array
    second: Array
    same: Array
    fold: Array
    disjoint: bool
    """Whether the file gave the folds. If not, they share people."""


@dataclass
class Protocol:
    name: str
    items: list[Item]
    seed: int
    splits: list[Split] = field(default_factory=list)
    pairs: Pairs | None = None

    def __post_init__(self) -> None:
        self.labels = sorted({item.label or "" for item in self.items})
        numbers = {label: number for number, label in enumerate(self.labels)}
        self.people = np.array([numbers[item.label or ""] for item in self.items])


def list_images(sources: Sources, labeller: Labeller) -> list[Item]:
    """Every labelled image, each once."""
    paths = as_paths(sources)
    check_exist(paths)
    items = {}
    for item in labelled(paths, labeller):
        if item.error:
            raise UsageError(f"{item.path}: {item.error}")
        if item.named or is_image(item.path):
            items[os.path.abspath(item.path), item.label, item.eyes] = item._replace(named=True)
    if not items:
        raise UsageError(f"{', '.join(paths)}: holds no images")
    return list(items.values())


def _checked(protocol: Protocol) -> Protocol:
    gallery, probes = protocol.splits[0]
    enrolled = np.unique(protocol.people[gallery])
    if len(enrolled) < 2:
        raise UsageError("there is only one person to choose from; give each a folder or a label")
    if not np.isin(protocol.people[probes], enrolled).any():
        raise UsageError("no probe has the label of a person in the gallery")
    if len(probes) * len(enrolled) > MAX_SCORES:
        raise UsageError(
            f"{len(probes):,} probes against {len(enrolled):,} people are past the limit of "
            f"{MAX_SCORES:,} scores; evaluate a sample"
        )
    return protocol


def fixed(gallery: list[Item], probes: list[Item], seed: int) -> Protocol:
    split = Split(np.arange(len(gallery)), len(gallery) + np.arange(len(probes)))
    return _checked(Protocol("fixed gallery and probes", gallery + probes, seed, [split]))


def random_splits(items: list[Item], per_person: int, trials: int, seed: int) -> Protocol:
    """In each trial, `per_person` images of each person are the gallery and the rest probes."""
    if per_person < 1 or not 1 <= trials <= MAX_TRIALS:
        raise UsageError(f"--per-person must be 1 or more, and --trials 1 to {MAX_TRIALS:,}")
    protocol = Protocol(
        f"{counted(trials, 'random trial')}, enrolling {counted(per_person, 'image')} a person",
        items,
        seed,
    )
    people, rng = protocol.people, np.random.default_rng(seed)
    if (most := np.bincount(people).max()) <= per_person:
        raise UsageError(
            f"--per-person {per_person} leaves no probes: nobody has over {most} images"
        )
    chosen = places_within(np.sort(people)) < per_person
    for _ in range(trials):
        order = np.lexsort((rng.random(len(people)), people)).astype(np.int32)
        protocol.splits.append(Split(order[chosen], np.sort(order[~chosen])))
    return _checked(protocol)


def _pair_rows(path: PathLike) -> tuple[list[int], list[tuple[str, int, str, int]]]:
    header: list[int] = []
    rows = []
    for number, line in enumerate(read_text(path, 1 << 28).splitlines(), 1):
        cells = [cell.strip(' "') for cell in re.split("[\t,;]", line) if cell.strip(' "')]
        cells = cells[0].split() if len(cells) == 1 else cells
        if len(cells) == 3:
            cells.insert(2, cells[0])
        if len(cells) == 4 and cells[1].isdecimal() and cells[3].isdecimal():
            rows.append(
                (clean_label(cells[0]), int(cells[1]), clean_label(cells[2]), int(cells[3]))
            )
        elif not rows and 0 < len(cells) < 3 and all(map(str.isdecimal, cells)):
            header = list(map(int, cells))
        elif rows and cells and not cells[0].startswith("#"):
            raise UsageError(f'{path}, line {number}: is not "name 1 2" or "name 1 other 2"')
    if len({a == b for a, _, b, _ in rows}) < 2:
        raise UsageError(f'{path}: needs rows of both "name 1 2" and "name 1 other 2", as in LFW')
    if len(header) == 2 and len(rows) != 2 * header[0] * header[1]:
        raise UsageError(
            f"{path}: its first line promises {2 * header[0] * header[1]:,} pairs, "
            f"and it has {len(rows):,}"
        )
    return header, rows


def listed_pairs(items: list[Item], path: PathLike, seed: int, fitting: bool) -> Protocol:
    """LFW's format. Image 4 of a person is the one whose file name ends in that number.

    The images that are in no pair are kept only for `fitting`.
    """
    header, rows = _pair_rows(path)
    items, known = list(items), {}
    for index, item in enumerate(items):
        if number := re.search(r"(\d+)(\.\w+)?$", item.path):
            known[item.label, int(number[1])] = index
    wanted = [image for a, i, b, j in rows for image in ((a, i), (b, j))]
    missing = sorted(set(wanted) - known.keys())
    if 2 * len(missing) > len(set(wanted)):
        raise UsageError(f"{path}: SOURCE lacks most of its images, such as {missing[0]}")
    for label, which in missing:
        known[label, which] = len(items)
        items.append(Item(f"{label} {which}", label, error="is in the pairs, but not in SOURCE"))
    places = np.array([known[image] for image in wanted])
    if not fitting:
        kept, places = np.unique(places, return_inverse=True)
        items = [items[index] for index in kept]
    first, second = places.reshape(-1, 2).T
    same, order = np.array([a == b for a, _, b, _ in rows]), np.arange(len(rows))
    folded = len(header) == 2 and header[0] > 1
    fold = order // (2 * header[1]) if folded else order % FOLDS
    name = f"{len(rows):,} pairs in {fold.max() + 1} folds"
    return Protocol(name, items, seed, pairs=Pairs(first, second, same, fold, folded))


def choose(
    source: Sources,
    labeller: Labeller,
    probes: Sources | None,
    pairs: PathLike | None,
    per_person: int | None,
    trials: int | None,
    seed: int,
    fitting: bool,
) -> Protocol:
    random = per_person is not None or trials is not None
    if (probes is not None) + (pairs is not None) + random > 1:
        raise UsageError("choose one protocol: --probes, --pairs, or --per-person with --trials")
    if seed < 0:
        raise UsageError("--seed must be 0 or more")
    items = list_images(source, labeller)
    if probes is not None:
        return fixed(items, list_images(probes, labeller), seed)
    if pairs is not None:
        return listed_pairs(items, pairs, seed, fitting)
    per_person, trials = 1 if per_person is None else per_person, 10 if trials is None else trials
    return random_splits(items, per_person, trials, seed)
