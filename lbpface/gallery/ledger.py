"""What a gallery remembers of the files that it was made from."""

import json
import os
from collections.abc import Iterator
from typing import NamedTuple

from lbpface.gallery.store import Gallery
from lbpface.sources.item import Eyes


class Entry(NamedTuple):
    """One file. With neither template nor error, it is not an image."""

    path: str
    source: int | None
    stamp: str
    """Size and times when it was read; empty if it must be read again."""
    given: str | None
    """The label from its source, before any `rename`."""
    eyes: str | None
    template: int | None
    error: str | None


def stamp_of(status: os.stat_result) -> str:
    # The change time catches a copy that keeps size and modification time, as `cp -p` can.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def eyes_text(eyes: Eyes | None) -> str | None:
    return eyes and json.dumps(eyes)


def eyes_from(text: str | None) -> Eyes | None:
    return tuple(json.loads(text)) if text else None


def _range(folder: str) -> tuple[bytes, bytes]:
    prefix = os.fsencode(folder).rstrip(b"/")
    return prefix + b"/", prefix + b"0"  # "0" is the byte after "/".


class Ledger:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._db = gallery, gallery.db

    def _select(self, where: str, *arguments: object) -> Iterator[Entry]:
        query = f"SELECT path, source, stamp, given, eyes, template, error FROM files WHERE {where}"
        for row in self._db.execute(query, arguments):
            yield Entry(os.fsdecode(row[0]), *row[1:])

    def at(self, path: str) -> Entry | None:
        return next(self._select("path = ?", os.fsencode(path)), None)

    def below(self, folder: str) -> Iterator[Entry]:
        return self._select("path >= ? AND path < ?", *_range(folder))

    def listed_by(self, source: int) -> Iterator[Entry]:
        return self._select("source = ?", source)

    def of_template(self, template: int) -> list[Entry]:
        return list(self._select("template = ?", template))

    def failures(self) -> list[Entry]:
        return list(self._select("error IS NOT NULL"))

    def everything(self) -> Iterator[Entry]:
        return self._select("true")

    def put(self, entry: Entry) -> None:
        row = os.fsencode(entry.path), *entry[1:]
        self._db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def forget(self, entry: Entry) -> None:
        self._db.execute("DELETE FROM files WHERE path = ?", (os.fsencode(entry.path),))

    def release(self, template: int | None) -> bool:
        """Drop a template if no file stands for it any more, and say whether it went."""
        if template is None or self.of_template(template):
            return False
        return self._gallery.drop(template)

    def sources(self) -> dict[str, int]:
        rows = self._db.execute("SELECT path, id FROM sources")
        return {os.fsdecode(path): number for path, number in rows}

    def source(self, path: str) -> int:
        """The number of a folder or manifest, which is added if it is new."""
        name = (os.fsencode(path),)
        self._db.execute("INSERT OR IGNORE INTO sources VALUES (NULL, ?)", name)
        return int(self._db.execute("SELECT id FROM sources WHERE path = ?", name).fetchone()[0])

    def forget_unused_sources(self) -> None:
        self._db.execute(
            "DELETE FROM sources WHERE id NOT IN (SELECT source FROM files WHERE source NOTNULL)"
        )
