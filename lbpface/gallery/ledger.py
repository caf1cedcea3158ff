"""What a gallery remembers of the files that it was made from."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from lbpface.gallery.schema import LEDGER
from lbpface.gallery.store import Gallery
from lbpface.sources.item import Eyes, Item


class Entry(NamedTuple):
    """One file. With neither template nor error, it is not an image."""

    path: str
    """Absolute. For a further face in the same photo, a NUL and a number follow."""
    source: int | None
    stamp: str
    """Size and times when it was read; empty if it must be read again."""
    given: str | None
    """The label from its source, before any `rename`."""
    eyes: str | None
    template: int | None
    error: str | None

    @property
    def file(self) -> str:
        return self.path.partition("\0")[0]

    def item(self, named: bool = True) -> Item:
        return Item(
            self.file, self.given, tuple(json.loads(self.eyes)) if self.eyes else None, named
        )


COLUMNS = ", ".join(f"f.{name}" for name in Entry._fields)


def entry_of(row: Sequence[Any]) -> Entry:
    return Entry(os.fsdecode(row[0]), *row[1:])


def eyes_text(eyes: Eyes | None) -> str | None:
    return eyes and json.dumps(eyes)


def path_range(folder: str) -> tuple[bytes, bytes]:
    prefix = os.fsencode(folder).rstrip(b"/")
    return prefix + b"/", prefix + b"0"  # "0" is the byte after "/".


class Ledger:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._db = gallery, gallery.db

    def _select(self, where: str, *arguments: object) -> Iterator[Entry]:
        query = f"SELECT {COLUMNS} FROM files f WHERE {where}"
        return map(entry_of, self._db.execute(query, arguments))

    def shadow(self) -> None:
        """From now on change temporary copies of the tables, and leave the file alone."""
        self._db.execute("PRAGMA query_only = OFF")
        for statement in LEDGER.replace("CREATE TABLE", "CREATE TEMP TABLE").split(";"):
            self._db.execute(statement)
        for table in ("sources", "files"):
            self._db.execute(f"INSERT INTO temp.{table} SELECT * FROM main.{table}")

    def at(self, path: str) -> Entry | None:
        return next(self._select("path = ?", os.fsencode(path)), None)

    def sample(self, source: int, count: int) -> list[tuple[Entry, bytes]]:
        """Some of a source's enrolled files, with their digests."""
        query = (
            f"SELECT {COLUMNS}, digest FROM templates t CROSS JOIN files f ON f.template = t.id"
            " WHERE source = ? ORDER BY digest LIMIT ?"
        )
        return [(entry_of(row[:-1]), row[-1]) for row in self._db.execute(query, (source, count))]

    def move(self, source: int, path: str, old_folder: str, new_folder: str) -> None:
        """The source is now at `path`, and all that was below one folder is below another."""
        (old, end), (new, _) = path_range(old_folder), path_range(new_folder)
        self._db.execute(
            "UPDATE OR IGNORE files SET path = CAST(? || substr(path, ?) AS BLOB)"
            " WHERE path >= ? AND path < ? AND source = ?",
            (new, len(old) + 1, old, end, source),
        )
        self._db.execute("UPDATE sources SET path = ? WHERE id = ?", (os.fsencode(path), source))

    def without_template(self, labels: Iterable[str]) -> list[Entry]:
        wanted = "template ISNULL AND given IN (SELECT value FROM json_each(?))"
        return list(self._select(wanted, json.dumps(list(labels))))

    def of_template(self, template: int) -> list[Entry]:
        return list(self._select("template = ?", template))

    def failures(self) -> list[Entry]:
        return list(self._select("error IS NOT NULL"))

    def everything(self) -> Iterator[Entry]:
        return self._select("true ORDER BY path")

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
