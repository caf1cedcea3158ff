"""Large galleries and long streams."""

import os
import shutil
from pathlib import Path

import numpy as np
from facesets import markdown

import lbpface
from bench.harness import IMPORT_CV2, LBPFACE, PEER, call, duration, first_file, process
from bench.headline import HEADER, ULBP, row
from lbpface.commands.opening import Request, for_adding, refresh
from lbpface.gallery.store import Gallery
from lbpface.parallel.runner import Runner
from lbpface.projection.head import Head


def _synthetic(path, count):
    rng = np.random.default_rng(0)
    with for_adding(path, Request(), 0) as (gallery, pipeline):
        for start in range(0, count, 1000):
            rows = rng.normal(0, 35, (1000, pipeline.config.dimensions)).clip(-127, 127)
            for number, template in enumerate(rows.astype(np.int8), start):
                gallery.add(f"person {number}", rng.bytes(16), template)
            if gallery.blocks.is_full:
                gallery.commit()
        refresh(gallery, Runner().cores)


def million(inputs):
    """Galleries of synthetic default templates, each of another person.

    The probe is a real photo, and times are of whole processes, but for the batched search, in
    which both sides use every core on the same vectors.
    """
    import faiss

    baseline, probe, rows = process(*IMPORT_CV2).seconds, first_file(inputs.photos(10)), []
    for count in (1000, 1_000_000):
        _synthetic(path := f"synthetic-{count}.db", count)
        ours = process(*LBPFACE, "match", path, probe).seconds
        rows.append(row(f"One probe against {count:,}", ours, "`import cv2`", baseline))
    rows.append(["Size of that gallery", f"{os.path.getsize(path) / 1e6:.0f} MB", "", "", ""])
    with Gallery.open(path) as gallery:
        _, people, templates = gallery.templates()
    probes = np.random.default_rng(1).integers(-127, 128, (1000, templates.shape[1]), np.int8)
    index = Head(lbpface.load_config(), {}).index(templates, people, Runner().cores)
    flat, vectors = faiss.IndexFlatIP(templates.shape[1]), templates.astype(np.float32)
    faiss.normalize_L2(vectors)
    flat.add(vectors)
    ours, theirs = (
        call(lambda: index.nearest(probes)),
        call(lambda: flat.search(probes.astype(np.float32), 1)),
    )
    rows.append(row("Search it for 1,000 templates", ours, "faiss `IndexFlatIP`", theirs))
    seconds = process(*LBPFACE, "enroll", path, inputs.photos(10), once=True).seconds
    rows.append(["Add ten photos to it, and recalibrate", duration(seconds), "", "", ""])
    os.unlink(path)
    return markdown(HEADER, rows)


def streams(inputs):
    """Peak memory of the largest process, and time, on crops with `ulbp`.

    `enroll` holds the gallery's templates, 3.8 kB each, while it calibrates; its second row has a
    fixed threshold, and so does not. `match` is against 1,000 images.
    """
    process(*LBPFACE, "enroll", "small.db", inputs.crops(1000), *ULBP, fresh="small.db")
    jobs = {
        "`enroll`": ["enroll", "g.db", *ULBP],
        "`enroll --threshold 20`": ["enroll", "g.db", *ULBP, "--threshold", 20],
        "`extract`": ["extract", "-o", "f.npz", *ULBP],
        "`match`": ["match", "small.db"],
    }
    rows = []
    for name, command in jobs.items():
        fresh = "g.db" if "enroll" in command else "f.npz"
        costs = [
            process(*LBPFACE, *command, inputs.crops(n), fresh=fresh) for n in (10_000, 100_000)
        ]
        rows.append(
            [name, *(f"{cost.megabytes:.0f} MB, {duration(cost.seconds)}" for cost in costs)]
        )
    folder = inputs.crops(100_000)
    ours, walk = (
        process(*LBPFACE, "enroll", "g.db", folder).seconds,
        process(*PEER, "walk", folder).seconds,
    )
    cost = process(*LBPFACE, "evaluate", inputs.crops(20_000), "--cropped", "--trials", 1)
    shutil.rmtree(folder)
    Path("g.db").unlink()
    return (
        f"{markdown(['Command', '10,000 images', '100,000 images'], rows)}\n\n"
        f"A sync of 100,000 unchanged files takes {duration(ours)}; a bare Python walk that stats "
        f"them takes {duration(walk)}.\n`evaluate` on 20,000 crops with the default preset "
        f"peaks at {cost.megabytes:,.0f} MB, and takes {duration(cost.seconds)}."
    )
