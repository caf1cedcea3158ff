"""lbpface beside its peers."""

import os

import cv2
import numpy as np
from facesets import markdown

import lbpface
from bench import peers
from bench.harness import IMPORT_CV2, LBPFACE, PEER, call, duration, faces_in, process
from lbpface.descriptors.table import describe
from lbpface.parallel.threads import single_threaded

HEADER = ["Job", "lbpface", "Peer", "Its cost", "Ratio"]
ULBP = ["-c", "ulbp", "--cropped", "--set", "resolution=native"]
OPENCV = ["-c", "opencv", "--cropped"]


def row(job, ours, peer, theirs):
    ratio = f"{theirs / ours:.1f}x" if ours <= theirs else f"{ours / theirs:.1f}x as long"
    return [job, duration(ours), peer, duration(theirs), ratio]


def lbph_seconds(faces):
    """What OpenCV's LBPH spends on one face's codes and histograms."""
    train = cv2.face.LBPHFaceRecognizer.create().train
    return call(lambda: train(list(faces), np.arange(len(faces)))) / len(faces)


def crops(inputs):
    """Crops of 92x112, beside OpenCV's LBPH at its defaults.

    `ulbp` has an 8x8 grid at native resolution. Except in the first rows, times are of whole
    processes, with calibration; lbpface uses every core, and LBPH can use only one. OpenCV saves
    and loads `model.yml?base64`, its quickest format.
    """
    faces, config = faces_in(inputs.crops(1000)), lbpface.load_config("ulbp")
    with single_threaded:
        ours = call(lambda: describe(faces, None, config)) / len(faces)
        theirs = call(
            lambda: [
                peers.skimage_histograms(f, 8, 2, (8, 8), "nri_uniform", 59) for f in faces[:100]
            ]
        )
        job = "Codes and histograms of a face, one core, `ulbp`"
        rows = [
            row(job, ours, "LBPH", lbph_seconds(faces)),
            row(job, ours, "scikit-image", theirs / 100),
        ]
    many, some, probes = inputs.crops(10_000), inputs.crops(5000), inputs.crops(1000, 5000)
    enrolling = process(*PEER, "opencv_enroll", many, "many.yml").seconds
    process(*PEER, "opencv_enroll", some, "some.yml")
    matching = process(*PEER, "opencv_match", "some.yml", probes).seconds
    for options in (ULBP, OPENCV):
        name = f"`{options[1]}`"
        ours = process(*LBPFACE, "enroll", "g.db", many, *options, fresh="g.db").seconds
        rows.append(row(f"Enrol 10,000 files, {name}", ours, "LBPH", enrolling))
        size, theirs = (os.path.getsize(path) / 1e6 for path in ("g.db", "many.yml"))
        rows.append(
            [
                f"Size of that gallery, {name}",
                f"{size:.0f} MB",
                "LBPH",
                f"{theirs:.0f} MB",
                f"{theirs / size:.1f}x",
            ]
        )
        process(*LBPFACE, "enroll", "g.db", some, *options, fresh="g.db")
        ours = process(*LBPFACE, "match", "g.db", probes, "--format", "jsonl").seconds
        rows.append(row(f"Match 1,000 probes against 5,000, {name}", ours, "LBPH", matching))
    return markdown(HEADER, rows)


def photos(inputs):
    """Whole photos, with the default preset.

    OpenCV's script is Haar at 1.1 and 5 neighbours, on every core, and then LBPH. dlib's is its
    own detector, landmarks and network, on one core. A portrait's cost is that of one more in a
    running process, beside `cv2.imread` of it, on one core each.
    """
    folder = inputs.photos(1000)
    ours = process(*LBPFACE, "enroll", "g.db", folder, fresh="g.db").seconds
    theirs = process(*PEER, "opencv_enroll", folder, "m.yml", "detect").seconds
    rows = [row("Enrol 1,000 photos", ours, "Haar and LBPH", theirs)]
    if models := peers.dlib_models():
        theirs = process(*PEER, "dlib_extract", folder := inputs.photos(200)).seconds
        for name, options in {"default": [], "dlib": ["--set", f"dlib_models={models}"]}.items():
            ours = process(*LBPFACE, "extract", folder, "-o", "f.npz", "-c", name, *options).seconds
            rows.append(row(f"Extract 200 photos, `{name}`", ours, "dlib", theirs))
    for width, height in ((3000, 4000), (6000, 8000)):
        path, name = inputs.portrait(width, height), f"{width * height // 10**6}-megapixel portrait"
        one, six = (
            call(lambda paths=[path] * n: lbpface.extract(paths, "f.npz", jobs=1)) for n in (1, 6)
        )
        rows.append(
            row(
                f"Template of a {name}",
                (six - one) / 5,
                "a full decode",
                call(lambda path=path: cv2.imread(path)),
            )
        )
    return markdown(HEADER, rows)


def studies(inputs):
    """Evaluation on ORL, as whole processes.

    The study is one split with five images a person. The loop is scikit-image's
    `local_binary_pattern` with numpy chi-square, on one core, and makes no analysis or report.
    """
    split = [inputs.orl, "--cropped", "--per-person", 5]
    ours = process(*LBPFACE, "evaluate", *split, "-c", "ahonen-orl", "--trials", 100).seconds
    rows = [row("`ahonen-orl`, 100 trials", ours, "`import cv2`", process(*IMPORT_CV2).seconds)]
    sweep = "sweep", *split, "--design", "riu", "--trials", 1, "-o", "study"
    ours = process(*LBPFACE, *sweep, fresh="study/progress.jsonl").seconds
    rows.append(
        row(
            "The 108-run study", ours, "a loop", process(*PEER, "skimage_study", inputs.orl).seconds
        )
    )
    return markdown(HEADER, rows)
