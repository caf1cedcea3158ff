"""Opening a gallery file, and keeping writers from each other."""

import contextlib
import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from lbpface.errors import GalleryBusyError, LbpfaceError
from lbpface.gallery.schema import APPLICATION_ID, VERSION

COMMIT_WAIT = 120
"""Seconds for which a reader waits for a commit to end, and a commit for readers."""


def _busy(path: str) -> GalleryBusyError:
    return GalleryBusyError(
        f"{path}: another process is writing to this gallery; try later, or give --wait SECONDS"
    )


def _not_a_gallery(path: str) -> LbpfaceError:
    return LbpfaceError(f"{path}: is not an lbpface gallery; the gallery is the first argument")


@contextlib.contextmanager
def explained(path: str) -> Iterator[None]:
    """Turn SQLite's errors into ones that say what to do."""
    try:
        yield
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith("SQLITE_BUSY"):
            raise _busy(path) from error
        if name == "SQLITE_NOTADB":
            raise _not_a_gallery(path) from error
        if name == "SQLITE_READONLY_ROLLBACK":
            advice = "a write was cut short; run `lbpface gallery check` as the gallery's owner"
        elif name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            advice = "if the disk is full, free some space and run again; nothing saved is lost"
        elif name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            advice = "check the permissions of the file and of its folder"
        else:
            advice = "the gallery is damaged; restore it from a backup, or enrol into a new one"
        raise LbpfaceError(f"{path}: {error}; {advice}") from error


def connect(path: str, write: bool) -> sqlite3.Connection:
    if not os.path.lexists(path):
        raise LbpfaceError(f"{path}: no such gallery; make one with `lbpface enroll`")
    if not os.path.isfile(path):
        raise _not_a_gallery(path)
    # A reader asks for write access too, and does without it on a read-only file: SQLite needs
    # it to undo a commit that a crash cut short.
    uri = f"{Path(path).absolute().as_uri()}?mode=rw"
    db = sqlite3.connect(
        uri, timeout=COMMIT_WAIT, isolation_level=None, uri=True, check_same_thread=False
    )
    try:
        db.execute("PRAGMA trusted_schema = OFF")
        db.execute("PRAGMA secure_delete = ON" if write else "PRAGMA query_only = ON")
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise _not_a_gallery(path)
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise LbpfaceError(
                f"{path}: was written by a newer lbpface (format {version}, and this one reads "
                f"up to {VERSION}); upgrade lbpface"
            )
        if write:
            # Changes stay in memory until the commit, so readers are held up only then.
            db.execute("PRAGMA cache_size = -16384")
    except BaseException:
        db.close()
        raise
    return db


def draft_of(path: str) -> str:
    """Where a new gallery is built. The next writer removes what a crash leaves there."""
    return f"{os.path.realpath(path)}-draft"


@contextlib.contextmanager
def write_lock(path: str, wait: float) -> Iterator[None]:
    """Be the gallery's only writer. The kernel holds the lock, so it cannot outlive a crash."""
    name = f"{os.path.realpath(path)}-lock"
    deadline = time.monotonic() + wait
    while True:
        try:
            descriptor = os.open(name, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        except OSError as error:
            raise LbpfaceError(f"{path}: cannot write in its folder: {error.strerror}") from error
        with os.fdopen(descriptor):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The last holder removes the file, so this may be a lock on nothing.
                held = os.path.samestat(os.fstat(descriptor), os.stat(name))
            except FileNotFoundError:
                held = False
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise _busy(path) from None
                time.sleep(0.05)
                held = False
            if held:
                try:
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(draft_of(path))
                    yield
                finally:
                    with contextlib.suppress(OSError):
                        os.unlink(name)
                return
