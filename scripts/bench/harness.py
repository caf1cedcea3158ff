"""Timing whole processes and calls, and making the files to time them on."""

import itertools
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from facesets import DATA, ROOT

LBPFACE = [Path(sys.executable).with_name("lbpface")]
PEER = [sys.executable, Path(__file__).with_name("peers.py")]
IMPORT_CV2 = [sys.executable, "-c", "import cv2"]
# A child's peak memory starts at its parent's, so a small process does the measuring.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def process(*command, fresh=None, once=False):
    """The best of a few runs, or one run if it is long. `fresh` is deleted before each."""
    costs = []
    while len(costs) < (1 if once else 7) and sum(cost.seconds for cost in costs) < 4:
        if fresh:
            Path(fresh).unlink(missing_ok=True)
        output = subprocess.check_output([sys.executable, "-S", "-c", _MEASURE, *map(str, command)])
        seconds, megabytes, code = map(float, output.split())
        if code not in (0, 3, 4):
            raise RuntimeError(f"{command} exited {code:.0f}")
        costs.append(Cost(seconds, megabytes))
    return min(costs)


def call(function, fresh=None, once=False):
    times = []
    while len(times) < (1 if once else 7) and sum(times) < 2:
        if fresh:
            Path(fresh).unlink(missing_ok=True)
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


class Inputs:
    """Makes folders of real faces. When those run out, crops are shifted copies."""

    def __init__(self, lfw):
        self.orl = DATA / "orl" if (DATA / "orl").is_dir() else ROOT / "demo/orl"
        self.name = "LFW" if lfw else "ORL"
        self._paths = sorted(Path(lfw).glob("*/*.jpg") if lfw else self.orl.glob("*/*.pgm"))
        self._paths = [
            self._paths[i] for i in np.random.default_rng(0).permutation(len(self._paths))
        ]
        self.crops, self.photos = cache(self._crops), cache(self._photos)

    def _each(self, folder, first, count):
        for number in range(first, first + count):
            turn, at = divmod(number, len(self._paths))
            (person := Path(folder, self._paths[at].parent.name)).mkdir(parents=True, exist_ok=True)
            yield self._paths[at], turn, person / str(number)

    def _crops(self, count, first=0):
        shifts = sorted(itertools.product(range(-8, 9), repeat=2), key=np.linalg.norm)
        for path, turn, target in self._each(folder := f"crops-{first}-{count}", first, count):
            image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
            middle = np.subtract(image.shape[::-1], 1) / 2 + shifts[turn]
            cv2.imwrite(f"{target}.pgm", cv2.getRectSubPix(image, (92, 112), middle))
        return folder

    def _photos(self, count, first=0):
        for path, turn, target in self._each(folder := f"photos-{first}-{count}", first, count):
            target.with_suffix(path.suffix).write_bytes(path.read_bytes() + b"\n" * turn)
        return folder

    def portrait(self, width, height):
        """A photo enlarged to a phone's size, with grain so that its JPEG is as heavy."""
        small = cv2.imread(str(self._paths[2]))
        source = cv2.resize(small, (width, width), interpolation=cv2.INTER_CUBIC)
        photo = cv2.copyMakeBorder(source, 0, height - width, 0, 0, cv2.BORDER_REPLICATE)
        grain = np.random.default_rng(0).integers(0, 9, photo.shape, np.uint8)
        cv2.imwrite(
            path := f"portrait-{width}.jpg", cv2.add(photo, grain), [cv2.IMWRITE_JPEG_QUALITY, 92]
        )
        return path


def first_file(folder):
    return next(Path(folder).glob("*/*"))


def faces_in(folder):
    return np.stack(
        [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in Path(folder).glob("*/*.pgm")]
    )
