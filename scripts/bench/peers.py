"""What lbpface is measured against, each written as a careful user would write it.

Run as `python peers.py NAME ARGUMENT...`, so that a peer pays for its own start-up too.
"""

import itertools
import os
import sys


def labelled(folder):
    for number, person in enumerate(sorted(os.listdir(folder))):
        for name in (
            sorted(os.listdir(f"{folder}/{person}")) if os.path.isdir(f"{folder}/{person}") else ()
        ):
            yield f"{folder}/{person}/{name}", number


def haar_crop():
    """The usual script's detector: the largest face at scale 1.1 with 5 neighbours, or None."""
    import cv2

    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")

    def crop(image):
        for x, y, w, h in sorted(cascade.detectMultiScale(image, 1.1, 5), key=lambda box: -box[2]):
            return image[y : y + h, x : x + w]

    return crop


def opencv_enroll(folder, model, detect=""):
    import cv2
    import numpy as np

    crop = haar_crop() if detect else lambda image: image
    faces = [(crop(cv2.imread(path, cv2.IMREAD_GRAYSCALE)), who) for path, who in labelled(folder)]
    images, labels = zip(*(face for face in faces if face[0] is not None), strict=True)
    recogniser = cv2.face.LBPHFaceRecognizer.create()
    recogniser.train(images, np.array(labels))
    recogniser.write(f"{model}?base64")


def opencv_match(model, folder):
    import cv2

    recogniser = cv2.face.LBPHFaceRecognizer.create()
    recogniser.read(model)
    for path, _ in labelled(folder):
        print(path, *recogniser.predict(cv2.imread(path, cv2.IMREAD_GRAYSCALE)))


def walk(folder):
    for parent, _, names in os.walk(folder):
        for name in names:
            os.stat(os.path.join(parent, name))


def skimage_histograms(image, points, radius, grid, method, bins):
    import numpy as np
    from skimage.feature import local_binary_pattern

    codes = local_binary_pattern(image, points, radius, method).astype(int)
    cells = [c for row in np.array_split(codes, grid[1]) for c in np.array_split(row, grid[0], 1)]
    return np.concatenate([np.bincount(c.ravel(), minlength=bins) / c.size for c in cells])


def skimage_study(folder):
    """The 108 riu runs, with five images a person in the gallery and the rest as probes."""
    import cv2
    import numpy as np

    paths, people = map(np.array, zip(*labelled(folder), strict=True))
    images, enrolled = (
        [cv2.imread(p, cv2.IMREAD_GRAYSCALE) for p in paths],
        np.arange(len(paths)) % 2 == 0,
    )
    sizes, grids = [(35, 40), (70, 80), (140, 160)], [(3, 4), (7, 8), (14, 16), (21, 24)]
    for points, radius, size, grid in itertools.product((4, 8, 16), (1, 2, 3), sizes, grids):
        faces = (cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images)
        rows = np.array(
            [skimage_histograms(f, points, radius, grid, "uniform", points + 2) for f in faces]
        )
        gallery = rows[enrolled]
        nearest = [
            ((gallery - p) ** 2 / (gallery + p + 1e-10)).sum(1).argmin() for p in rows[~enrolled]
        ]
        print(np.mean(people[enrolled][nearest] == people[~enrolled]))


def dlib_models():
    """The folder of the face-recognition-models package, if it and dlib are installed."""
    from importlib.util import find_spec

    package = find_spec("dlib") and find_spec("face_recognition_models")
    return package and os.path.join(os.path.dirname(package.origin), "models")


def dlib_extract(folder):
    import dlib

    detector, models = dlib.get_frontal_face_detector(), dlib_models()
    shapes = dlib.shape_predictor(f"{models}/shape_predictor_68_face_landmarks.dat")
    network = dlib.face_recognition_model_v1(f"{models}/dlib_face_recognition_resnet_model_v1.dat")
    for path, _ in labelled(folder):
        image = dlib.load_rgb_image(path)
        for box in list(detector(image, 1))[:1]:
            network.compute_face_descriptor(image, shapes(image, box))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
