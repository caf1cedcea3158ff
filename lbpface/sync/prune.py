"""What `--prune` may remove, and when it must refuse."""

import os

from lbpface.errors import PruneRefusedError
from lbpface.formats import is_image
from lbpface.gallery.ledger import Entry
from lbpface.gallery.worklist import Scope, Worklist
from lbpface.sources.listing import Labeller, stream
from lbpface.sync.survey import Survey


def _refuse(path: str, why: str) -> PruneRefusedError:
    return PruneRefusedError(
        f"{path}: {why}, as an unmounted share would; nothing was changed. "
        "If this is meant, run again with --force-prune"
    )


def _has_images(scope: Scope) -> bool:
    items = stream([scope.path], Labeller()) if os.path.exists(scope.path) else ()
    return any(item and not item.error and is_image(item.path) for item in items)


def find_gone(worklist: Worklist, survey: Survey, force: bool) -> list[Entry]:
    """The entries whose files have gone from the sources, moved ones included."""
    if not force:
        for path in [failure.path for failure in survey.unlisted] + survey.hidden:
            raise _refuse(path, "could not be fully listed")
    unlisted = tuple(os.path.join(failure.path, "") for failure in survey.unlisted)
    result = []
    for scope in survey.scopes:
        gone = [
            (entry, moved)
            for entry, moved in worklist.gone(scope)
            if not entry.path.startswith(unlisted)
            # A file that was enrolled by name may be one that a folder's listing passes over.
            and (entry.source == scope.source or not os.path.exists(entry.file))
        ]
        lost = sum(entry.template is not None and not moved for entry, moved in gone)
        if not force and not _has_images(scope):
            raise _refuse(scope.path, "holds no images")
        if not force and lost and 2 * lost > (had := worklist.enrolled(scope)):
            raise _refuse(scope.path, f"has lost {lost:,} of its {had:,} images")
        result += [entry for entry, _ in gone]
    return result


def find_broken(worklist: Worklist, survey: Survey, force: bool) -> list[Entry]:
    """The enrolled files that have become unusable, unless a failing disk seems the cause."""
    return [
        entry
        for scope in survey.scopes
        for broken in [worklist.broken(scope)]
        if broken and (force or 2 * len(broken) <= worklist.enrolled(scope))
        for entry in broken
    ]
