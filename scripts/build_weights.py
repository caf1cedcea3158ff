"""Rebuild lbpface/weights from LFW: python scripts/build_weights.py LFW_FOLDER

The landmark regressor learns only from people who are in none of the pairs, so that
`evaluate --pairs --refit` stays an honest test. The projection learns from everyone.
Needs the `dev` extra, dlib with its models, and the sets of facesets.py.
MediaPipe goes into a temporary environment of its own.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import NormalDist

import cv2
import numpy as np
import train_landmarks
from facesets import DATA, SETS, lamp_angle, templates_of
from measure.accuracy import config_of

import lbpface
from lbpface.config.load import WEIGHTS
from lbpface.pipeline import priors
from lbpface.pipeline.calibration import PRIOR_FMR, WIDEST_SPREAD
from lbpface.pipeline.model import LANDMARKS, read_arrays, save_model
from lbpface.projection.head import fits_on_gallery

HERE = Path(__file__).parent
RATES = PRIOR_FMR, 0.01


def label(photos, python):
    with tempfile.TemporaryDirectory() as folder:
        if not python:
            python = f"{folder}/bin/python"
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "mediapipe==0.10.21"], check=True)
        command = [python, HERE / "label_landmarks.py", f"{folder}/meshes.npy"]
        subprocess.run(command, input="\n".join(map(str, photos)), text=True, check=True)
        return np.load(f"{folder}/meshes.npy")


def build_landmarks(lfw, pairs, python):
    tested = set(pairs.read_text().split())
    photos = [path for path in sorted(lfw.glob("*/*.jpg")) if path.parent.name not in tested]
    meshes = label(photos, python)
    found = np.flatnonzero(np.isfinite(meshes).all(axis=(1, 2)))
    print(f"landmarks: {len(found)} of {len(photos)} photos were labelled")
    pictures = [cv2.imread(str(photos[index]), cv2.IMREAD_GRAYSCALE) for index in found]
    np.savez(WEIGHTS / "landmarks.npz", **train_landmarks.train(pictures, meshes[found]))


def build_projection(lfw):
    with tempfile.TemporaryDirectory() as folder:
        result = lbpface.train(lfw, f"{folder}/model.npz", config="default")
        arrays = read_arrays(f"{folder}/model.npz")
    print(f"projection: {result.images} photos of {result.people} people")
    own = {name: array for name, array in arrays.items() if not name.startswith(LANDMARKS)}
    save_model(WEIGHTS / "default.npz", lbpface.load_config(), own)
    (WEIGHTS / "default.npz").chmod(0o644)


def closest_strangers(config, items):
    head, templates, usable, people = templates_of(config, items)
    templates, people = templates[usable], people[usable]
    matrix = np.vstack([block for _, block in head.index(templates, people, 2).matrices(templates)])
    return np.quantile(matrix[people[:, None] != people], RATES)


def build_priors():
    """For each preset, the strictest of several single-camera sets' distances at RATES."""
    well_lit = [item for item in SETS["Yale B"].items() if lamp_angle(item.path) < 12.5]
    sets = {
        False: [SETS[name].items() for name in ("ORL", "Yale", "London")],
        True: [SETS["ORL"].items(), well_lit],
    }
    found = {}
    for preset, cropped in itertools.product(lbpface.presets(), sets):
        config = config_of(preset.name, cropped)
        # At native resolution, the scale of distances depends on the size of the images.
        if (config.size or preset.name == "dlib") and not fits_on_gallery(config):
            prior, lax = np.min([closest_strangers(config, each) for each in sets[cropped]], axis=0)
            spread = (lax / prior - 1) / np.ptp(list(map(NormalDist().inv_cdf, RATES)))
            found[priors.fingerprint(config)] = {
                "preset": preset.name,
                "cropped": cropped,
                "prior": float(f"{prior:.3g}"),
                "spread": round(min(spread, WIDEST_SPREAD), 3),
            }
    lines = ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in found.items())
    priors.FILE.write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lfw", type=Path)
    parser.add_argument("--only", choices=["landmarks", "projection", "priors"])
    parser.add_argument("--mediapipe", metavar="PYTHON", help="a Python that has MediaPipe")
    options = parser.parse_args()
    if options.only in (None, "landmarks"):
        build_landmarks(options.lfw, DATA / "lfw-lists/pairs.txt", options.mediapipe)
    if options.only in (None, "projection"):
        build_projection(options.lfw)
    if options.only in (None, "priors"):
        build_priors()
