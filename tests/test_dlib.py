import importlib.util
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from helpers import run, run_json
from PIL import Image

import lbpface

dlib = pytest.importorskip("dlib")


@pytest.fixture(scope="module")
def models():
    package = importlib.util.find_spec("face_recognition_models")
    if package is None:
        pytest.skip("needs the face-recognition-models package")
    return Path(package.origin).parent / "models"


@pytest.mark.parametrize("cropped", [False, True])
def test_descriptors_are_dlibs_own(models, cropped):
    photo = (
        skimage.data.astronaut()[60:180, 165:285].copy() if cropped else skimage.data.astronaut()
    )
    Image.fromarray(photo).save("a.png")
    box = (
        dlib.rectangle(0, 0, 119, 119) if cropped else dlib.get_frontal_face_detector()(photo, 1)[0]
    )
    shape = dlib.shape_predictor(str(models / "shape_predictor_68_face_landmarks.dat"))(photo, box)
    network = dlib.face_recognition_model_v1(
        str(models / "dlib_face_recognition_resnet_model_v1.dat")
    )
    lbpface.extract(
        "a.png",
        "f.npz",
        config="dlib",
        overrides={"dlib_models": models},
        cropped=cropped,
        crops="c",
        codes="c",
    )
    assert np.load("f.npz")["features"][0] == pytest.approx(
        list(network.compute_face_descriptor(photo, shape)), abs=1e-6
    )


def test_dlib_works_with_the_gallery_and_evaluation(models, photos, orl):
    assert "dlib_models=FOLDER" in run("enroll", "g.db", photos, "-c", "dlib", code=2).stderr
    options = ["-c", "dlib", "--set", f"dlib_models={models}"]
    assert run_json("enroll", "g.db", photos, *options)["added"] == 24
    found = run_json("match", "g.db", orl / "s2/9.pgm", orl / "s30/1.pgm", "--annotate", "out")
    assert [face["label"] for face in found] == ["s2", None]
    assert run_json("evaluate", photos, *options, "--report", "r.html")["rank1"] == 1
