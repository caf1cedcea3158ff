"""A gallery: its settings, learned arrays, people and templates.

Invariants, which hold after every commit and which `problems` tests:
- every person has a template, and no two of a person's templates come from the same content;
- the `templates` table and the blocks agree;
- whatever was derived from the templates (threshold, fitted arrays) is current, or absent.
"""

import contextlib
import io
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from lbpface.arrays import Array, Arrays
from lbpface.errors import UsageError, unknown
from lbpface.files import replacing
from lbpface.gallery.blocks import Blocks, Templates
from lbpface.gallery.connection import COMMIT_WAIT, connect, draft_of, explained
from lbpface.gallery.schema import SCHEMA

FITTED = "fitted."
"""Begins the name of each array that was fitted on the gallery's own images."""


class Gallery:
    def __init__(self, path: str, db: sqlite3.Connection) -> None:
        self.path, self.db = path, db
        self._blocks: Blocks | None = None
        self._changed = False

    @classmethod
    @contextlib.contextmanager
    def open(cls, path: str, write: bool = False) -> Iterator["Gallery"]:
        """Open inside a transaction. A writer must hold the write lock, and must `commit`."""
        with explained(path), contextlib.closing(connect(path, write)) as db:
            db.execute("PRAGMA busy_timeout = 1000" if write else "PRAGMA busy_timeout")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            db.execute(f"PRAGMA busy_timeout = {COMMIT_WAIT * 1000}")
            yield cls(path, db)

    @classmethod
    @contextlib.contextmanager
    def create(cls, path: str, meta: Mapping[str, Any], arrays: Arrays) -> Iterator["Gallery"]:
        """A new gallery, which appears at `path` whole when the block ends."""
        with (
            replacing(path, draft_of(path)) as draft,
            explained(path),
            contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as db,
        ):
            db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {SCHEMA}")
            gallery = cls(path, db)
            db.execute("BEGIN")
            gallery.set(**meta)
            gallery.put_arrays(arrays)
            yield gallery
            gallery.commit()
            # A dead predecessor's journal would be rolled back into the new file.
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{os.path.realpath(path)}-journal")

    @classmethod
    @contextlib.contextmanager
    def imagined(cls, path: str) -> Iterator["Gallery"]:
        """An empty gallery in memory, for a dry run."""
        with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
            db.executescript(f"{SCHEMA} BEGIN;")
            yield cls(path, db)

    def commit(self) -> None:
        if self._blocks:
            self._blocks.flush()
        self.db.execute("COMMIT")
        self.db.execute("BEGIN IMMEDIATE")
        self._changed = False

    def erase_remnants(self) -> None:
        """After a person has gone, rewrite the file, so that no stray copy of their name stays.

        SQLite zeroes what is deleted, but not the copies that splitting a page once left behind.
        """
        if self.get("remnants"):
            self.commit()
            self.db.executescript(
                "VACUUM; BEGIN IMMEDIATE; DELETE FROM meta WHERE key = 'remnants'"
            )
            self.commit()

    @property
    def version(self) -> int:
        return int(self._one("PRAGMA user_version"))

    def _one(self, query: str, *arguments: object) -> Any:
        row = self.db.execute(query, arguments).fetchone()
        return row and row[0]

    def _column(self, query: str, *arguments: object) -> list[Any]:
        return [row[0] for row in self.db.execute(query, arguments)]

    # Settings and arrays

    def get(self, key: str) -> Any:
        try:
            return json.loads(self._one("SELECT value FROM meta WHERE key = ?", key) or "null")
        except ValueError as error:
            raise sqlite3.DatabaseError(f"the setting {key} is unreadable") from error

    def set(self, **values: Any) -> None:
        """Store settings, and a new revision, by which readers see that something changed."""
        values["revision"] = os.urandom(8).hex()
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        self.db.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", rows)

    def arrays(self) -> dict[str, Array]:
        try:
            rows = self.db.execute("SELECT name, npy FROM arrays")
            return {name: np.load(io.BytesIO(npy), allow_pickle=False) for name, npy in rows}
        except (ValueError, EOFError) as error:
            raise sqlite3.DatabaseError("a learned array is unreadable") from error

    def put_arrays(self, arrays: Arrays, prefix: str = "") -> None:
        for name, array in arrays.items():
            np.save(npy := io.BytesIO(), array, allow_pickle=False)
            row = prefix + name, npy.getbuffer()
            self.db.execute("INSERT OR REPLACE INTO arrays VALUES (?, ?)", row)

    def outdate(self) -> None:
        """Drop what was derived from the templates."""
        if not self._changed:
            self._changed = True
            self.set()
            self.db.execute("DELETE FROM meta WHERE key = 'calibration'")
            self.db.execute("DELETE FROM arrays WHERE name GLOB ?", (f"{FITTED}*",))

    # People

    def people(self) -> list[tuple[str, int]]:
        """Each person's label and number of images, by label."""
        return self.db.execute(
            "SELECT label, (SELECT count(*) FROM templates WHERE person = people.id)"
            " FROM people ORDER BY label"
        ).fetchall()

    def count(self, table: str) -> int:
        return int(self._one(f"SELECT count(*) FROM {table}"))

    def is_empty(self) -> bool:
        return not self._one("SELECT 1 FROM templates")

    def labels(self, people: Iterable[int]) -> dict[int, str]:
        query = "SELECT id, label FROM people WHERE id IN (SELECT value FROM json_each(?))"
        return dict(self.db.execute(query, (json.dumps(list(people)),)))

    def person(self, label: str) -> int:
        found: int | None = self._one("SELECT id FROM people WHERE label = ?", label)
        if found is None:
            some = self._column("SELECT label FROM people LIMIT 20000")
            raise UsageError(f"{self.path}: {unknown('person', label, some)}")
        return found

    def renames(self) -> dict[str, str]:
        """The names that `rename` put in place of the ones that the sources give."""
        return dict(self.db.execute("SELECT given, label FROM renames"))

    def put_renames(self, renames: Mapping[str, str]) -> None:
        self.db.execute("DELETE FROM renames")
        changes = [(given, label) for given, label in renames.items() if given != label]
        self.db.executemany("INSERT INTO renames VALUES (?, ?)", changes)

    # Templates

    @property
    def blocks(self) -> Blocks:
        if self._blocks is None:
            self._blocks = Blocks(self.db, self.get("width"))
        return self._blocks

    def templates(self) -> Templates:
        return self.blocks.load()

    def sample(self, count: int) -> list[int]:
        """Some templates' ids, chosen by content, so not by the order of enrolment."""
        return self._column(
            "SELECT templates.id FROM templates JOIN people ON people.id = person"
            " ORDER BY digest, label LIMIT ?",
            count,
        )

    def contents(self) -> list[tuple[int, bytes, str]]:
        """Every template's id, digest and label."""
        query = "SELECT t.id, digest, label FROM templates t JOIN people p ON p.id = person"
        return self.db.execute(query).fetchall()

    def holders(self, digest: bytes) -> dict[str, int]:
        """The templates of this content, by the label that each has."""
        query = (
            "SELECT label, templates.id FROM templates JOIN people ON people.id = person"
            " WHERE digest = ?"
        )
        return dict(self.db.execute(query, (digest,)))

    def templates_of(self, person: int) -> list[tuple[int, bytes]]:
        query = "SELECT id, digest FROM templates WHERE person = ?"
        return self.db.execute(query, (person,)).fetchall()

    def add(self, label: str, digest: bytes, vector: Array) -> int:
        self.outdate()
        person = self._one("SELECT id FROM people WHERE label = ?", label)
        person = person or self._one("INSERT INTO people VALUES (NULL, ?) RETURNING id", label)
        template = self.db.execute("INSERT INTO templates VALUES (NULL, ?, ?)", (digest, person))
        assert template.lastrowid is not None
        self.blocks.put(template.lastrowid, person, vector)
        return template.lastrowid

    def drop(self, template: int) -> bool:
        """Delete a template, and its person if it was their last. False if it had gone already."""
        self.outdate()
        person = self._one("DELETE FROM templates WHERE id = ? RETURNING person", template)
        self.blocks.drop(template)
        if not self._one("SELECT 1 FROM templates WHERE person = ?", person):
            self.db.execute("DELETE FROM people WHERE id = ?", (person,))
            self.set(remnants=True)
        return person is not None

    def shared_content(self) -> list[str]:
        """For each image that is enrolled under several names, those names."""
        return self._column(
            "SELECT group_concat(label, ', ') FROM templates JOIN people ON people.id = person"
            " WHERE digest IN (SELECT digest FROM templates GROUP BY digest HAVING count(*) > 1)"
            " GROUP BY digest"
        )

    def problems(self) -> list[str]:
        found = [line for line in self._column("PRAGMA integrity_check") if line != "ok"]
        if found:
            return found
        if self._one("PRAGMA foreign_key_check"):
            found.append("a row refers to a person, template or source that is missing")
        if self._one("SELECT 1 FROM people WHERE id NOT IN (SELECT person FROM templates)"):
            found.append("a person has no images")
        ids, people, _ = self.templates()
        listed = self.db.execute("SELECT id, person FROM templates ORDER BY id").fetchall()
        if listed != sorted(zip(ids.tolist(), people.tolist(), strict=True)):
            found.append("the stored templates are not the ones listed")
        return found
