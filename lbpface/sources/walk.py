"""The files below a folder, in a fixed order."""

import os
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from lbpface.formats import RAW_EXTENSIONS

_SYSTEM_FOLDERS = frozenset({
    "@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@__thumb", "~snapshot",
    "$recycle.bin", "system volume information", "__macosx", "lost+found",
})  # fmt: skip
"""Thumbnails, bins and snapshots that NAS boxes and operating systems leave among photos."""


class Folder(NamedTuple):
    path: str
    below: str
    """The path below the source, with a closing slash; empty for the source itself."""
    files: list[str]
    """Names of regular files, and of links whose target is missing."""
    error: str | None = None


def walk(root: str) -> Iterator[Folder]:
    """Follow links, but enter no ancestor, and no folder twice below one of root's subfolders."""
    ancestors, above = set(), os.path.realpath(root)
    while above != (above := os.path.dirname(above)):
        ancestors.add(above)
    seen: set[tuple[str, str]] = set()
    stack = [(root, os.path.realpath(root), "")]
    while stack:
        path, real, below = stack.pop()
        visit = below.partition("/")[0], real
        if real in ancestors or visit in seen or ("", real) in seen:
            continue
        seen.add(visit)
        files, folders = [], []
        try:
            with os.scandir(path) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            yield Folder(path, below, [], f"the folder cannot be listed: {error.strerror}")
            continue
        for entry in entries:
            name = entry.name
            if name[0] == "." or name.lower().endswith(RAW_EXTENSIONS):
                continue
            if entry.is_file(follow_symlinks=False):
                files.append(name)
            elif os.path.isdir(entry):
                if name.lower() not in _SYSTEM_FOLDERS:
                    linked = entry.is_symlink()
                    target = os.path.realpath(entry) if linked else os.path.join(real, name)
                    folders.append((entry.path, target, f"{below}{name}/"))
            elif os.path.isfile(entry) or not os.path.exists(entry):
                files.append(name)
        yield Folder(path, below, files)
        stack.extend(reversed(folders))
