"""Which files are images: decided by content, and by name only where the content is broken."""

import os
import re

HEAD = 64
"""The bytes that `image_format` needs."""

_SIGNATURES = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG)|(?P<GIF>GIF8[79]a)|(?P<WEBP>RIFF....WEBP)"
    rb"|(?P<PPM>P[1-6]\s+(?:#|\d+\s))|(?P<BMP>BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0)"
    rb"|(?P<TIFF>II[*+]\0|MM\0[*+])|(?P<AVIF>....ftyp(?:....){0,8}?avi[fs])"
    rb"|(?P<HEIF>....ftyp(?:hei[cxms]|hev[cxms]|mif1|msf1))",
    re.DOTALL,
)
_EXTENSIONS = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".gif", ".webp", ".avif", ".heic", ".heif",
    ".hif", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm",
})  # fmt: skip
RAW_EXTENSIONS = (".cr2", ".nef", ".nrw", ".arw", ".sr2", ".dng", ".pef", ".srw", ".3fr", ".erf")
"""Camera raw files look like TIFF, but all that a TIFF reader finds in them is a thumbnail."""


def image_format(head: bytes) -> str | None:
    """Pillow's name for the format of a file that begins with `head`."""
    found = _SIGNATURES.match(head)
    return found.lastgroup if found else None


def named_like_image(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in _EXTENSIONS


def is_image(path: str) -> bool:
    """Whether a regular file is an image, or is meant to be one."""
    if named_like_image(path):
        return True
    try:
        with open(path, "rb") as file:
            return image_format(file.read(HEAD)) is not None
    except OSError:
        return False
