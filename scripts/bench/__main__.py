"""Time lbpface beside its peers, and print the tables of docs/benchmarks.md."""

import argparse
import compileall
import contextlib
import inspect
import os
import re
import tempfile
from pathlib import Path

from facesets import ROOT, machine

from bench import everything, headline, scale
from bench.harness import Inputs

SECTIONS = {
    each.__name__: each
    for each in (
        headline.crops,
        headline.photos,
        headline.studies,
        scale.million,
        scale.streams,
        everything.commands,
        everything.presets,
    )
}

parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
parser.add_argument("sections", nargs="*", help=f"some of {', '.join(SECTIONS)}; by default all")
parser.add_argument("--lfw", type=os.path.abspath, help="LFW's folder; without it, ORL is used")
parser.add_argument("--write", action="store_true", help="put the tables in docs/benchmarks.md")
options = parser.parse_args()
compileall.compile_dir(ROOT / "lbpface", quiet=1)
page, inputs = Path(ROOT, "docs/benchmarks.md"), Inputs(options.lfw)
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    print(hardware := f"Measured with {inputs.name}'s faces on {machine()}.")
    for name in options.sections or SECTIONS:
        about = inspect.getdoc(SECTIONS[name]).replace("\n\n", "\n")
        print(
            text := f"## {name.title()}\n\n{about}\n\n{SECTIONS[name](inputs)}\n\n",
            end="",
            flush=True,
        )
        if options.write:
            parts = re.split(
                r"(?m)^(?=## )", re.sub("Measured with .*", hardware, page.read_text())
            )
            sections = {part.partition("\n")[0]: part for part in [*parts, text]}
            page.write_text("".join(sections.values()))
