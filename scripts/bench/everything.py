"""Every command and every preset, through the command line and through Python."""

import shutil
from functools import partial
from pathlib import Path

from facesets import markdown

import lbpface
from bench import peers
from bench.harness import LBPFACE, call, duration, first_file, process


def _both(command, function, fresh=None):
    return [
        duration(process(*LBPFACE, *command, fresh=fresh).seconds),
        duration(call(function, fresh)),
    ]


def commands(inputs):
    """Each command on photos with the default preset, except where another is named.

    Python's times leave out start-up.
    """
    many, probes, orl = inputs.photos(1000), inputs.photos(1000, 1000), inputs.orl
    one, crops = first_file(probes), inputs.crops(1000)
    Path("lbph.db").unlink(missing_ok=True)
    lbpface.enroll("lbph.db", crops, config="opencv", cropped=True)
    cases = [
        (
            "`enroll` 1",
            ["enroll", "g.db", one, "--label", "A"],
            partial(lbpface.enroll, "g.db", one, label="A"),
            "g.db",
        ),
        ("`enroll` 1,000", ["enroll", "g.db", many], partial(lbpface.enroll, "g.db", many), "g.db"),
        (
            "`enroll` 1,000, unchanged",
            ["enroll", "g.db", many],
            partial(lbpface.enroll, "g.db", many),
        ),
        ("`match` 1", ["match", "g.db", one], partial(lbpface.match, "g.db", one)),
        ("`match` 1,000", ["match", "g.db", probes], partial(lbpface.match, "g.db", probes)),
        ("`extract` 1", ["extract", one, "-o", "f.npz"], partial(lbpface.extract, one, "f.npz")),
        (
            "`extract` 1,000",
            ["extract", many, "-o", "f.npz"],
            partial(lbpface.extract, many, "f.npz"),
        ),
        ("`verify`", ["verify", one, one], partial(lbpface.verify, one, one)),
        ("`evaluate` 1,000", ["evaluate", many], partial(lbpface.evaluate, many)),
        ("`train` 400", ["train", orl, "-o", "m.npz"], partial(lbpface.train, orl, "m.npz")),
        (
            "`sweep` 400, 3 runs of `ulbp`",
            ["sweep", orl, "--vary", "R=1,2,3", "-o", "s"],
            partial(lbpface.sweep, orl, "s", vary={"R": [1, 2, 3]}),
            "s/progress.jsonl",
        ),
        ("`correspond`", ["correspond", one, one], partial(lbpface.correspond, one, one)),
        ("`gallery info`", ["gallery", "info", "g.db"], partial(lbpface.gallery_info, "g.db")),
        ("`gallery list`", ["gallery", "list", "g.db"], partial(lbpface.gallery_list, "g.db")),
        ("`gallery check`", ["gallery", "check", "g.db"], partial(lbpface.gallery_check, "g.db")),
        (
            "`gallery export` 1,000, `opencv`",
            ["gallery", "export", "lbph.db", "m.yml"],
            partial(lbpface.gallery_export, "lbph.db", "m.yml"),
        ),
        (
            "`gallery import` 1,000",
            ["gallery", "import", "i.db", "m.yml"],
            partial(lbpface.gallery_import, "i.db", "m.yml"),
            "i.db",
        ),
        (
            "`gallery reindex` 1,000",
            ["gallery", "reindex", "g.db"],
            partial(lbpface.gallery_reindex, "g.db"),
        ),
    ]
    rows = [[name, *_both(*rest)] for name, *rest in cases]
    name = lbpface.gallery_list("g.db")[0].label
    for action, names in (("rename", [name, "B"]), ("remove", [name])):
        shutil.copy("g.db", "a.db")
        shutil.copy("g.db", "b.db")
        cost = process(*LBPFACE, "gallery", action, "a.db", *names, once=True)
        seconds = call(partial(getattr(lbpface, f"gallery_{action}"), "b.db", *names), once=True)
        rows.append([f"`gallery {action}`", duration(cost.seconds), duration(seconds)])
    matcher = lbpface.Matcher("g.db")
    rows.append(
        [
            "One more photo for an open `Matcher`",
            "",
            duration(call(lambda: list(matcher.match(one)))),
        ]
    )
    return markdown(["Command, and images", "Command line", "Python"], rows)


def presets(inputs):
    """Each preset on crops, as whole processes: `enroll` 1,000, then `match` against them."""
    gallery, probes, rows = inputs.crops(1000), inputs.crops(1000, 5000), []
    for name, *_ in lbpface.presets():
        if name == "dlib" and not peers.dlib_models():
            continue
        options = ["--set", f"dlib_models={peers.dlib_models()}"] * (name == "dlib")
        costs = [
            process(
                *LBPFACE,
                "enroll",
                "g.db",
                gallery,
                "-c",
                name,
                "--cropped",
                *options,
                fresh="g.db",
                once=True,
            ),
            *(
                process(*LBPFACE, "match", "g.db", each, once=True)
                for each in (first_file(probes), probes)
            ),
        ]
        rows.append([f"`{name}`", *(duration(cost.seconds) for cost in costs)])
    return markdown(["Preset", "Enrol 1,000", "Match 1", "Match 1,000"], rows)
