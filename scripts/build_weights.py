"""Rebuild lbpface/weights from LFW: python scripts/build_weights.py LFW_FOLDER PAIRS.txt

The landmark regressor learns only from people who are in none of the pairs, so that
`evaluate --pairs --refit` stays an honest test. The projection learns from everyone.
Needs the `dev` extra. MediaPipe goes into a temporary environment of its own.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import train_landmarks

HERE = Path(__file__).parent
WEIGHTS = HERE.parent / "lbpface/weights"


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
    import lbpface

    result = lbpface.train(lfw, WEIGHTS / "default.npz", config="default")
    print(f"projection: {result.images} photos of {result.people} people")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lfw", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--only", choices=["landmarks", "projection"])
    parser.add_argument("--mediapipe", metavar="PYTHON", help="a Python that has MediaPipe")
    options = parser.parse_args()
    WEIGHTS.mkdir(exist_ok=True)
    if options.only != "projection":
        build_landmarks(options.lfw, options.pairs, options.mediapipe)
    if options.only != "landmarks":
        build_projection(options.lfw)
