"""Write docs/results.md: python scripts/results.py LFW_FOLDER

It takes about half an hour on two cores, and needs the `dev` extra, dlib and its models.
"""

import argparse
import shelve
import tempfile

import jinja2
from bench.harness import duration
from facesets import ROOT, SETS, machine, markdown
from measure import accuracy, claims, matching, strangers

import lbpface


def percent(rate):
    return f"{100 * rate:.1f}"


def tables(lfw, store):
    def kept(function, *arguments):
        if (key := f"{function.__name__}{arguments}") not in store:
            print(key[:100], flush=True)
            store[key] = function(*arguments)
            store.sync()
        return store[key]

    plain = [name for name, *_ in lbpface.presets() if name not in ("default", "dlib")]
    plain = tuple(sorted([*plain, *accuracy.VARIANTS]))
    groups, scores = [("default",), plain, ("dlib",)], {}
    for column in [*accuracy.COLUMNS, "LFW"]:
        scores[column] = {None: kept(accuracy.opencv, column, lfw)}
        for group in groups:
            scores[column] |= kept(accuracy.ours, group, column, lfw)
    costs = {name: kept(accuracy.cost, name) for name in scores["LFW"]}
    yield markdown(
        ["Method", *scores, "Bytes", "Time"],
        [
            [
                "`{}`{}{}".format(*name.partition(",")) if name else "OpenCV's LBPH",
                *(percent(column[name]) for column in scores.values()),
                f"{size:,}",
                duration(seconds),
            ]
            for name, (size, seconds) in costs.items()
        ],
    )
    yield markdown(
        ["Set", "People enrolled", "Photo", "Strangers named", "Enrolled named rightly"],
        [
            [name, *case, *map(percent, found)]
            for name in ("ORL", "Yale", "London")
            for case, found in kept(strangers.rates, SETS[name], 500).items()
        ],
    )
    yield markdown(["Claim", "On our data", "Figures"], claims.verdicts(kept, scores, costs))
    yield markdown(
        ["Change", "POEM", "SIFT"],
        [[name, *map(percent, shares)] for name, *shares in kept(matching.table)],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lfw")
    parser.add_argument("--resume", metavar="FILE", help="keep finished measurements here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, shelve.open(options.resume or f"{folder}/m") as s:
        parts = dict(
            zip(("presets", "strangers", "claims", "matching"), tables(options.lfw, s), strict=True)
        )
    page = jinja2.Template((ROOT / "scripts/measure/results.md.in").read_text())
    (ROOT / "docs/results.md").write_text(page.render(**parts, machine=machine()) + "\n")
