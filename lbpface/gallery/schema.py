"""The tables of a gallery. docs/gallery-format.md describes them."""

APPLICATION_ID = int.from_bytes(b"LBPF")
VERSION = 1

LEDGER = """
CREATE TABLE sources (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE);
CREATE TABLE files (
    path BLOB NOT NULL UNIQUE,
    source INTEGER REFERENCES sources,
    stamp TEXT NOT NULL,
    given TEXT,
    eyes TEXT,
    template INTEGER REFERENCES templates,
    error TEXT
);
CREATE INDEX files_by_template ON files (template);
"""

SCHEMA = f"""
PRAGMA page_size = 8192;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
BEGIN;
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE arrays (name TEXT PRIMARY KEY, npy BLOB NOT NULL);
CREATE TABLE people (id INTEGER PRIMARY KEY, label TEXT NOT NULL UNIQUE);
CREATE TABLE renames (given TEXT PRIMARY KEY, label TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE templates (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL,
    person INTEGER NOT NULL REFERENCES people,
    UNIQUE (digest, person)
);
CREATE INDEX templates_by_person ON templates (person);
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY,
    dtype TEXT NOT NULL,
    templates BLOB NOT NULL,
    people BLOB NOT NULL,
    data BLOB NOT NULL
);
{LEDGER}
COMMIT;
"""
