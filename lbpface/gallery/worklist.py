"""What the sources hold now, in a temporary table, to be compared with the ledger."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lbpface.gallery.ledger import COLUMNS, Entry, entry_of, path_range
from lbpface.gallery.store import Gallery

Row = tuple[bytes, int | None, str, str | None, str | None, bool]
"""Path, source, stamp (empty if the file is missing), label, eyes, and whether it was named."""

_SAME = "f.stamp = l.stamp AND f.stamp != '' AND f.given IS l.given AND f.eyes IS l.eyes"
_PAGE = 1000


class Pending(NamedTuple):
    """A file that is new, or is not as the ledger remembers it."""

    entry: Entry
    named: bool
    digest: bytes | None


class Scope(NamedTuple):
    """The files that one source answers for: those below a folder, or in a manifest."""

    path: str
    source: int
    is_folder: bool

    def condition(self) -> tuple[str, tuple[object, ...]]:
        if self.is_folder:
            return "f.path >= ? AND f.path < ?", path_range(self.path)
        return "f.source = ?", (self.source,)


class Worklist:
    def __init__(self, gallery: Gallery) -> None:
        self._db = gallery.db
        self._db.execute(
            "CREATE TEMP TABLE listed"
            " (path BLOB PRIMARY KEY, source, stamp, given, eyes, named) WITHOUT ROWID"
        )
        self._db.execute(
            "CREATE TEMP TABLE pending (path, source, stamp, given, eyes, named, digest, done)"
        )

    def add(self, rows: Iterable[Row]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO listed VALUES (?, ?, ?, ?, ?, ?)", rows)

    def listed(self, path: bytes) -> tuple[str | None, str | None] | None:
        """The label and eyes that a path is already listed with."""
        query = "SELECT given, eyes FROM listed WHERE path = ?"
        return self._db.execute(query, (path,)).fetchone()  # type: ignore[no-any-return]

    def compare(self) -> tuple[int, int]:
        """Find what is pending. Returns how many files are, and how many are listed in all."""
        pending = self._db.execute(
            "INSERT INTO pending SELECT l.*, NULL, 0 FROM listed l LEFT JOIN files f USING (path)"
            f" WHERE NOT coalesce({_SAME} AND (l.source ISNULL OR f.source IS l.source), 0)"
        ).rowcount
        return pending, self._db.execute("SELECT count(*) FROM listed").fetchone()[0]

    def without_template(self) -> list[Entry]:
        """The unchanged files that failed before, or are no images."""
        query = (
            f"SELECT {COLUMNS} FROM files f CROSS JOIN listed l USING (path)"
            f" WHERE (f.template ISNULL OR f.error NOTNULL) AND {_SAME}"
            " AND (l.source ISNULL OR f.source IS l.source) ORDER BY f.path"
        )
        return list(map(entry_of, self._db.execute(query)))

    def pending(self) -> Iterator[tuple[int, Pending]]:
        """Each file that is not done, with its number. The table may change meanwhile."""
        query = "SELECT rowid, * FROM pending WHERE rowid > ? AND NOT done ORDER BY rowid LIMIT ?"
        last = 0
        while rows := self._db.execute(query, (last, _PAGE)).fetchall():
            for last, path, source, stamp, given, eyes, named, digest, _ in rows:
                entry = Entry(os.fsdecode(path), source, stamp, given, eyes, None, None)
                yield last, Pending(entry, bool(named), digest)

    def set_digest(self, number: int, digest: bytes | None) -> None:
        self._db.execute("UPDATE pending SET digest = ? WHERE rowid = ?", (digest, number))

    def set_done(self, number: int) -> None:
        self._db.execute("UPDATE pending SET done = 1 WHERE rowid = ?", (number,))

    def is_present(self, path: str) -> bool:
        query = "SELECT 1 FROM listed WHERE path = ? AND stamp != ''"
        return bool(self._db.execute(query, (os.fsencode(path),)).fetchone())

    def enrolled(self, scope: Scope) -> int:
        condition, arguments = scope.condition()
        query = f"SELECT count(template) FROM files f WHERE {condition}"
        return int(self._db.execute(query, arguments).fetchone()[0])

    def gone(self, scope: Scope) -> list[tuple[Entry, bool]]:
        """The files in `scope` that are there no more, and whether each was met elsewhere."""
        condition, arguments = scope.condition()
        query = (
            f"SELECT {COLUMNS}, (SELECT digest FROM templates WHERE id = f.template)"
            f" IN (SELECT digest FROM pending) FROM files f WHERE {condition}"
            " AND NOT EXISTS (SELECT 1 FROM listed l WHERE l.path = f.path AND l.stamp != '')"
        )
        return [(entry_of(row[:-1]), bool(row[-1])) for row in self._db.execute(query, arguments)]

    def broken(self, scope: Scope) -> list[Entry]:
        """The files in `scope` that were enrolled and have since become unusable."""
        condition, arguments = scope.condition()
        query = (
            f"SELECT {COLUMNS} FROM files f WHERE {condition}"
            " AND error NOTNULL AND template NOTNULL AND stamp != ''"
        )
        return list(map(entry_of, self._db.execute(query, arguments)))
