"""From the SOURCE arguments of a command to labelled files."""

import os
import re
import select
import sys
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

from lbpface.errors import UsageError
from lbpface.files import PathLike
from lbpface.formats import is_image
from lbpface.sources import manifest
from lbpface.sources.item import Item
from lbpface.sources.walk import walk
from lbpface.text import clean_label

Sources: TypeAlias = PathLike | Iterable[PathLike]
Kind: TypeAlias = Literal["folder", "manifest", "file", "stdin"]


class Labeller:
    """Names files by `--label`, by `--label-pattern`, or else as their source does."""

    def __init__(self, label: str | None = None, pattern: str | None = None) -> None:
        if label is not None and pattern is not None:
            raise UsageError("give --label or --label-pattern, not both")
        self._label = None if label is None else clean_label(label)
        if self._label == "":
            raise UsageError("--label is empty")
        try:
            self.pattern = None if pattern is None else re.compile(clean_label(pattern))
        except re.error as error:
            raise UsageError(f"--label-pattern {pattern}: {error}") from error
        if self.pattern and not self.pattern.groups:
            raise UsageError(f"--label-pattern {pattern}: put (brackets) round the name")

    def __call__(self, below: str, given: str | None = None) -> str | None:
        if self.pattern is None:
            return self._label or given
        found = self.pattern.search(clean_label(below))
        return (found and found[1] and found[1].strip()) or None

    def single(self, path: str) -> Item:
        return Item(path, self(os.path.basename(path)) or self(path))


def as_paths(sources: Sources) -> list[str]:
    several = [sources] if isinstance(sources, str | os.PathLike) else sources
    return [os.fspath(source) for source in several]


def kind_of(source: str) -> Kind:
    if source == "-":
        return "stdin"
    if os.path.isdir(source):
        return "folder"
    if source.lower().endswith(manifest.EXTENSIONS) and not is_image(source):
        return "manifest"
    return "file"


def check_exist(sources: Iterable[str]) -> None:
    for source in sources:
        if source != "-" and not os.path.lexists(source):
            raise UsageError(f"{source}: no such file or folder")


def _stdin_paths() -> Iterator[str | None]:
    """Each line of standard input, and None whenever the next has not arrived yet."""
    rest = b""
    while True:
        if not select.select([sys.stdin], [], [], 0)[0]:
            yield None
        data = os.read(sys.stdin.fileno(), 1 << 16)
        *lines, rest = (rest + (data or b"\n")).replace(b"\0", b"\n").split(b"\n")
        lines = [line.removesuffix(b"\r").removeprefix(b"\xef\xbb\xbf") for line in lines]
        yield from (os.fsdecode(line) for line in lines if line)
        if not data:
            return


def _folder_items(root: str, labeller: Labeller) -> Iterator[Item]:
    for folder in walk(root):
        if folder.error:
            yield Item(folder.path, error=folder.error)
        prefix = os.path.join(folder.path, "")
        label = labeller(folder.below, clean_label(folder.below.partition("/")[0]) or None)
        for name in folder.files:
            if labeller.pattern:
                label = labeller(folder.below + name)
            yield Item(prefix + name, label, None, False)


def stream(sources: Iterable[str], labeller: Labeller) -> Iterator[Item | None]:
    """The sources' files in order. None means that standard input is about to be waited for."""
    for source in sources:
        match kind_of(source):
            case "folder":
                yield from _folder_items(source, labeller)
            case "manifest":
                folder = os.path.join(os.path.dirname(source), "")
                for item in manifest.read_manifest(source):
                    yield item._replace(label=labeller(item.path.removeprefix(folder), item.label))
            case "stdin":
                for path in _stdin_paths():
                    if path and os.path.isdir(path):
                        yield from _folder_items(path, labeller)
                    else:
                        yield labeller.single(path) if path else None
            case "file":
                yield labeller.single(source)


def labelled(sources: Iterable[str], labeller: Labeller) -> Iterator[Item]:
    """Like `stream`, but an image with no label stops the job."""
    for item in filter(None, stream(sources, labeller)):
        if item.label or item.error:
            yield item
        elif item.named or is_image(item.path):
            raise UsageError(
                f"{item.path}: has no label; put each person's images in a subfolder named "
                "after them, or give --label NAME, --label-pattern REGEX or a CSV manifest "
                "with path and label columns"
            )
