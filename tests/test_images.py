import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from helpers import grey, people, run
from PIL import Image, ImageOps

from lbpface.formats import is_image
from lbpface.images.decode import decode_grey

pillow_heif.register_heif_opener()


@pytest.fixture
def face(orl):
    return grey(orl / "s1/1.pgm")


def saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def difference(data, expected):
    return np.abs(decode_grey(data).level(0).astype(int) - expected).mean()


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "CMYK", {}),
        ("JPEG", "L", {}),
        ("PNG", "P", {}),
        ("PNG", "RGBA", {}),
        ("PNG", "L", {}),
        ("GIF", "L", {}),
        ("WEBP", "RGB", {}),
        ("AVIF", "RGB", {}),
        ("HEIF", "RGB", {}),
        ("TIFF", "RGB", {}),
        ("BMP", "RGB", {}),
        ("PPM", "L", {}),
    ],
)
def test_formats_are_known_by_content(face, kind, mode, options):
    Path("face.happy").write_bytes(
        data := saved(Image.fromarray(face).convert(mode), kind, quality=95, **options)
    )
    assert is_image("face.happy")
    assert difference(data, face) < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize(
    ("orientation", "turn"), [(2, 0), (3, 3), (4, 1), (5, 5), (6, 2), (7, 6), (8, 4)]
)
def test_every_exif_orientation_comes_out_upright(face, kind, orientation, turn):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert (
        difference(saved(Image.fromarray(face).transpose(turn), kind, exif=exif, quality=95), face)
        < 3
    )


@pytest.mark.parametrize("extension", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("channels", [1, 3])
def test_deep_samples_keep_their_contrast(face, extension, bits, channels):
    deep = np.dstack([(face * ((2**bits - 1) / 255)).round().astype(np.uint16)] * channels)
    assert difference(cv2.imencode(extension, deep)[1].tobytes(), face) < 1


def test_transparency_is_laid_on_white():
    pixels = np.array([[[0, 0, 0, 0], [0, 0, 0, 255], [0, 0, 0, 128]]], np.uint8)
    assert decode_grey(saved(Image.fromarray(pixels), "PNG")).level(0).tolist() == [[255, 0, 127]]


def test_every_sample_file_agrees_with_pillow(shared):
    paths = [path for path in (shared / "formats").glob("*/**/*.*") if "LICENSE" not in path.name]
    assert len(paths) > 200
    for path in paths:
        image = ImageOps.exif_transpose(Image.open(path))
        ours = decode_grey(path.read_bytes()).level(0)
        if image.mode[0] in "IF":
            assert np.corrcoef(ours.ravel(), np.asarray(image).ravel())[0, 1] > 0.999, path
        else:
            flat = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
            assert np.abs(ours - np.asarray(flat.convert("L"), int)).mean() < 2, path


def test_bad_files_are_reported_and_the_rest_carry_on(photos, face):
    jpeg, png = (saved(Image.fromarray(face), kind) for kind in ("JPEG", "PNG"))
    header = b"IHDR" + struct.pack(">IIBBBBB", 60000, 60000, 8, 0, 0, 0, 0)
    bad = {
        "cut.jpg": (jpeg[:900], "truncated"),
        "cut.png": (png[:900], "truncated"),
        "cut.pgm": ((photos / "s1/1.pgm").read_bytes()[:5000], "truncated"),
        "empty.jpg": (b"", "is empty"),
        "text.jpg": (b"<html>", "not an image"),
        "tiny.png": (saved(Image.new("L", (5, 5)), "PNG"), "too small: 5x5"),
        "huge.png": (
            png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
            "500 megapixels",
        ),
    }
    for name, (data, _) in bad.items():
        (photos / "s1" / name).write_bytes(data)
    (photos / "s1/link.jpg").symlink_to("nowhere")
    lines = run(
        "enroll", "-q", "g.db", photos, "-c", "ulbp", "--cropped", code=3
    ).stderr.splitlines()
    assert len(lines) == len(bad) + 1
    for name, (_, cause) in bad.items():
        assert any(f"s1/{name}: " in line and cause in line for line in lines), name
    assert sum(people("g.db").values()) == 24
