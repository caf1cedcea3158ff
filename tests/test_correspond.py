import cv2
import numpy as np
import pytest
import skimage.data
from helpers import grey, run, run_json
from measure import matching

import lbpface


def test_a_known_homography_is_recovered():
    truth = np.vstack([cv2.getRotationMatrix2D((256, 256), 70, 0.8), [0, 0, 1]])
    cv2.imwrite("a.png", skimage.data.camera())
    cv2.imwrite("b.png", cv2.warpPerspective(skimage.data.camera(), truth, (512, 512)))
    result = run_json("correspond", "a.png", "b.png", "-o", "m.png")
    corners = np.float32([[[100, 100], [400, 100], [400, 400], [100, 400]]])
    assert cv2.perspectiveTransform(corners, np.array(result["homography"])) == pytest.approx(
        cv2.perspectiveTransform(corners, truth), abs=1
    )
    assert result["inliers"] > 100
    assert grey("m.png").shape == (700, 1400)


def test_unrelated_or_blank_pictures_give_no_homography():
    for name, picture in {
        "a": skimage.data.camera(),
        "b": skimage.data.coins(),
        "c": np.zeros((40, 40), np.uint8),
    }.items():
        cv2.imwrite(f"{name}.png", picture)
    assert lbpface.correspond("a.png", "b.png").homography is None
    assert "No homography" in run("correspond", "c.png", "a.png", "-o", "m.png").stdout


@pytest.mark.parametrize("degrees", [20, 45, 135, 180])
def test_poem_matches_nearly_as_well_as_sift_at_any_rotation(degrees):
    ours, sift = matching.shares(skimage.data.camera(), degrees=degrees)
    assert ours >= 0.9 * sift > 0.5
