"""The public face sets as the scripts use them. docs/results.md gives their layout and credit."""

import math
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lbpface.parallel.runner import Runner
from lbpface.pipeline.dataset import gather
from lbpface.pipeline.pipeline import Pipeline
from lbpface.sources.item import Item

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("LBPFACE_DATA", ROOT.parent / "shared/data"))


class FaceSet(NamedTuple):
    files: str
    enrolled: str
    """Matches the one image of each person that is enrolled."""
    name: str
    """Its group is the person."""
    cropped: bool = False

    def items(self):
        paths = map(str, sorted(DATA.glob(self.files)))
        return [Item(path, re.search(self.name, path)[1]) for path in paths]

    def split(self):
        items = self.items()
        return [
            [i for i in items if bool(re.search(self.enrolled, i.path)) == side]
            for side in (True, False)
        ]


SETS = {
    "ORL": FaceSet("orl/*/*.pgm", r"/1\.pgm$", r"(s\d+)/\d+\.pgm$"),
    "Yale": FaceSet("yale/subject*", r"normal$", r"(subject\d+)[^/]*$"),
    "Yale B": FaceSet("yaleb/*/*.png", r"A\+000E\+00", r"(yaleB\d+)/", cropped=True),
    "London": FaceSet("london/*/*/*.jpg", r"/neutral/", r"(\d+)\.jpg$"),
}


def lamp_angle(path):
    """How many degrees the lamp of a Yale B image is from the camera."""
    azimuth, elevation = map(int, re.search(r"A([-+]\d+)E([-+]\d+)", path).groups())
    return math.degrees(
        math.acos(math.cos(math.radians(azimuth)) * math.cos(math.radians(elevation)))
    )


def templates_of(config, items):
    """The head that compares them, the templates, which are usable, and each one's person."""
    pipeline = Pipeline.of(config, choice="central")
    data = gather(pipeline.run(items, Runner()), len(items))
    people = np.unique([item.label for item in items], return_inverse=True)[1]
    return pipeline.head, data.rows, data.usable, people


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def machine():
    import platform

    import cv2

    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    return (
        f"{Runner().cores} cores of {model[1] if model else platform.machine()}, Python "
        f"{platform.python_version()}, numpy {np.__version__} and OpenCV {cv2.__version__}"
    )
