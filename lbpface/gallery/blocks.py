"""Templates packed many to a row, so that a million of them load in a fraction of a second."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lbpface.arrays import Array

_DTYPES = ("|u1", "<u2", "<u4", "|i1", "<f4")
_ID = np.dtype("<i8")
_VALUES_A_BLOCK = 1 << 18


class Templates(NamedTuple):
    ids: Array
    people: Array
    vectors: Array


class Blocks:
    """Template `id` lives in block `id // per_block`. Changes are written by `flush`."""

    def __init__(self, db: sqlite3.Connection, width: int) -> None:
        self._db, self._width = db, width
        self._per_block = max(_VALUES_A_BLOCK // width, 1)
        self._added: dict[int, dict[int, tuple[int, Array]]] = defaultdict(dict)
        self._dropped: dict[int, set[int]] = defaultdict(set)

    @property
    def is_full(self) -> bool:
        """Whether enough is waiting to be worth writing."""
        return len(self._added) > 32

    def put(self, template: int, person: int, vector: Array) -> None:
        self._added[template // self._per_block][template] = person, vector

    def drop(self, template: int) -> None:
        self._added[template // self._per_block].pop(template, None)
        self._dropped[template // self._per_block].add(template)

    def get(self, template: int) -> Array:
        block = template // self._per_block
        if template in self._added.get(block, ()):
            return self._added[block][template][1]
        for ids, _, vectors in self._read("WHERE id = ?", block):
            for row in vectors[ids == template]:
                return np.array(row)
        raise sqlite3.DatabaseError(f"template {template} is missing")

    def flush(self) -> None:
        for block in self._added.keys() | self._dropped.keys():
            rows = {
                template: (person, vector)
                for old in self._read("WHERE id = ?", block)
                for template, person, vector in zip(*old, strict=True)
                if template not in self._dropped[block]
            } | self._added[block]
            self._db.execute("DELETE FROM blocks WHERE id = ?", (block,))
            if rows:
                people, vectors = zip(*rows.values(), strict=True)
                data = np.array(vectors)
                numbers = np.array(list(rows), _ID), np.array(people, _ID)
                self._db.execute(
                    "INSERT INTO blocks VALUES (?, ?, ?, ?, ?)",
                    (block, data.dtype.str, *(array.data for array in (*numbers, data))),
                )
        self._added.clear()
        self._dropped.clear()

    def load(self) -> Templates:
        kinds = self._db.execute(
            "SELECT dtype, sum(length(people)) FROM blocks GROUP BY dtype"
        ).fetchall()
        count = sum(size for _, size in kinds) // _ID.itemsize
        dtype = np.result_type(*(kind for kind, _ in kinds if kind in _DTYPES), np.bool_)
        whole = Templates(
            np.empty(count, _ID), np.empty(count, _ID), np.empty((count, self._width), dtype)
        )
        start = 0
        for block in self._read("ORDER BY id"):
            for target, part in zip(whole, block, strict=True):
                target[start : start + len(part)] = part
            start += len(block.ids)
        return whole

    def _read(self, clause: str, *arguments: int) -> Iterator[Templates]:
        query = f"SELECT id, dtype, templates, people, data FROM blocks {clause}"
        for block, dtype, ids, people, data in self._db.execute(query, arguments):
            count = len(ids) // _ID.itemsize
            if dtype not in _DTYPES or (len(ids), len(people), len(data)) != tuple(
                count * size
                for size in (_ID.itemsize, _ID.itemsize, self._width * np.dtype(dtype).itemsize)
            ):
                raise sqlite3.DatabaseError(f"block {block} has the wrong size")
            vectors = np.frombuffer(data, dtype).reshape(count, self._width)
            yield Templates(np.frombuffer(ids, _ID), np.frombuffer(people, _ID), vectors)
