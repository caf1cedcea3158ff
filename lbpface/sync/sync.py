"""Bring a gallery into line with its sources, decoding only content that it has not seen."""

import os
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lbpface.formats import is_image
from lbpface.gallery.ledger import Entry, Ledger
from lbpface.gallery.store import Gallery
from lbpface.gallery.worklist import Pending, Worklist
from lbpface.parallel.runner import Runner
from lbpface.pipeline.pipeline import Pipeline, Reading
from lbpface.sources.item import Failure, Item
from lbpface.sources.listing import Labeller
from lbpface.sync import prune
from lbpface.sync.survey import content_digest, stamp_at, survey

_COMMIT_SECONDS = 1


class Step(NamedTuple):
    """One line of a dry run's plan."""

    action: str
    path: str
    label: str | None


@dataclass
class Changes:
    """What a sync did, in images."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    failures: list[Failure] = field(default_factory=list)
    plan: list[Step] = field(default_factory=list)

    @property
    def failed(self) -> int:
        return len(self.failures)


def _digests(items: list[Item]) -> list[bytes | None]:
    return [content_digest(item) for item in items]


class Sync:
    def __init__(self, gallery: Gallery, runner: Runner, changes: Changes, dry_run: bool) -> None:
        self._gallery, self._runner, self._changes, self._dry = gallery, runner, changes, dry_run
        self._ledger, self._renames = Ledger(gallery), gallery.renames()
        if dry_run:
            self._ledger.shadow()
        self._worklist = Worklist(gallery)
        self._fresh = gallery.is_empty()
        self._pending = 0

    def run(
        self, sources: list[str], labeller: Labeller, pipeline: Pipeline, pruning: bool, force: bool
    ) -> None:
        found = survey(sources, labeller, self._ledger, self._worklist)
        self._pending, listed = self._worklist.compare()
        unusable = self._worklist.without_template()
        self._changes.unchanged = listed - self._pending - len(unusable)
        self._changes.failures += found.unlisted
        self._changes.failures += [Failure(e.file, e.error) for e in unusable if e.error]
        if self._pending and not self._fresh:
            self._hash()
        gone = prune.find_gone(self._worklist, found, force) if pruning else []
        if self._pending and not self._fresh:
            self._relink()
        for entry in gone:
            self._remove(entry)
        if self._dry:
            self._foresee()
            return
        if self._pending:
            self._decode(pipeline)
        for entry in prune.find_broken(self._worklist, found, force) if pruning else ():
            self._ledger.put(entry._replace(template=None))
            self._changes.removed += self._release(entry.template)
        if gone or self._pending:
            self._ledger.forget_unused_sources()

    def rebuild(self, old: Ledger, pipeline: Pipeline) -> int:
        """Enrol the files of another gallery. Returns how many of its templates have an heir."""
        sources = {number: self._ledger.source(path) for path, number in old.sources().items()}
        self._worklist.add(
            (
                os.fsencode(e.path),
                sources.get(e.source or 0),
                stamp_at(e.file),
                e.given,
                e.eyes,
                bool(e.template),
            )
            for e in old.everything()
            if e.template or os.path.exists(e.file)
        )
        self._pending = self._worklist.compare()[0]
        self._decode(pipeline)
        heirs = ((entry.template, self._ledger.at(entry.path)) for entry in old.everything())
        return len({template for template, heir in heirs if template and heir and heir.template})

    def _label(self, entry: Entry) -> str:
        assert entry.given is not None
        return self._renames.get(entry.given, entry.given)

    def _count(self, action: str, entry: Entry) -> None:
        setattr(self._changes, action, getattr(self._changes, action) + 1)
        if self._dry and action != "unchanged":
            self._changes.plan.append(Step(action, entry.file, entry.given and self._label(entry)))

    def _release(self, template: int | None) -> bool:
        if self._dry:
            return template is not None and not self._ledger.of_template(template)
        return self._ledger.release(template)

    def _remove(self, entry: Entry) -> None:
        if self._ledger.at(entry.path):
            self._ledger.forget(entry)
            if self._release(entry.template):
                self._count("removed", entry)

    def _queue(self, sent: deque[tuple[int, Pending]]) -> Iterator[Item]:
        for number, pending in self._worklist.pending():
            sent.append((number, pending))
            yield pending.entry.item(pending.named)

    def _hash(self) -> None:
        sent: deque[tuple[int, Pending]] = deque()
        local = replace(self._runner, scheduler=None)
        for digest in local.map(_digests, self._queue(sent), "Comparing", total=self._pending):
            self._worklist.set_digest(sent.popleft()[0], digest)

    def _relink(self) -> None:
        """Deal with the files whose content is enrolled already: touched, moved or copied."""
        loose: set[int | None] = set()
        for number, (entry, _, digest) in self._worklist.pending():
            holders = self._gallery.holders(digest) if digest else {}
            if not digest or not holders:
                continue
            label, before = self._label(entry), self._ledger.at(entry.path)
            left = [
                old
                for held in holders.values()
                for old in self._ledger.of_template(held)
                if not self._worklist.is_present(old.path) and not os.path.exists(old.file)
            ]
            # Of identical photos under several names, only one has come here.
            left = [old for old in left if old.template == holders.get(label, left[0].template)]
            template = holders.get(label)
            had = before.template if before else None
            if template is None:
                self._count("updated" if left or had else "added", entry)
            else:
                self._count("updated" if had not in (None, template) else "unchanged", entry)
            if template is None and not self._dry:
                vector = self._gallery.blocks.get(next(iter(holders.values())))
                template = self._gallery.add(label, digest, vector)
            for old in left:
                self._ledger.forget(old)
            self._ledger.put(entry._replace(template=template))
            self._worklist.set_done(number)
            self._pending -= 1
            loose |= {had, *(old.template for old in left)}
        # Only now, as a later file may have wanted a template that an earlier one let go.
        for template in loose:
            self._release(template)

    def _foresee(self) -> None:
        seen: set[tuple[bytes, str]] = set()
        for _, (entry, named, digest) in self._worklist.pending():
            before = self._ledger.at(entry.path)
            if digest and (digest, self._label(entry)) in seen:
                self._count("unchanged", entry)
            elif named or is_image(entry.file):
                self._count("updated" if before and before.template else "added", entry)
                seen.add((digest or b"", self._label(entry)))

    def _decode(self, pipeline: Pipeline) -> None:
        sent: deque[tuple[int, Pending]] = deque()
        due = time.monotonic() + _COMMIT_SECONDS
        for reading in pipeline.run(self._queue(sent), self._runner, "Enrolling", self._pending):
            assert reading is not None
            self._record(sent.popleft()[1].entry, reading)
            if time.monotonic() > due or self._gallery.blocks.is_full:
                self._gallery.commit()
                due = time.monotonic() + _COMMIT_SECONDS

    def _record(self, entry: Entry, reading: Reading) -> None:
        before = None if self._fresh else self._ledger.at(entry.path)
        had = before.template if before else None
        if reading.templates is None:
            error = reading.error or (None if had is None else "is no longer an image")
            if error:
                self._changes.failures.append(Failure(entry.file, error))
            stamp = "" if reading.fault == "access" else entry.stamp
            self._ledger.put(entry._replace(stamp=stamp, template=had, error=error))
            return
        label = self._label(entry)
        known = self._gallery.holders(reading.digest).get(label)
        template = known or self._gallery.add(label, reading.digest, reading.templates[0])
        self._ledger.put(entry._replace(template=template))
        if had not in (None, template):
            self._release(had)
            self._count("updated", entry)
        else:
            self._count("unchanged" if known else "added", entry)
