"""Label photos with MediaPipe's face mesh, for the landmark regressor to learn from.

MediaPipe brings its own OpenCV wheel, so scripts/build_weights.py runs this in a separate
environment. Usage: label_landmarks.py OUT.npy < PATHS. OUT holds N x 478 x 3 coordinates in
pixels, or NaN where the middle of a photo has no face.
"""

import sys

import cv2
import mediapipe
import numpy as np


def main(output: str) -> None:
    mesh = mediapipe.solutions.face_mesh.FaceMesh(
        static_image_mode=True, max_num_faces=3, refine_landmarks=True
    )
    paths = sys.stdin.read().splitlines()
    meshes = np.full((len(paths), 478, 3), np.nan, np.float32)
    for row, path in enumerate(paths):
        image = cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB)
        height, width = image.shape[:2]
        for face in mesh.process(image).multi_face_landmarks or []:
            points = np.array([(point.x, point.y, point.z) for point in face.landmark])
            if np.linalg.norm(points[:, :2].mean(axis=0) - 0.5) < 0.15:
                meshes[row] = points * (width, height, width) - 0.5
    np.save(output, meshes)


if __name__ == "__main__":
    main(sys.argv[1])
