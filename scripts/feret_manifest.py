"""Turn a FERET image list and the eye file into a manifest.

Usage: python scripts/feret_manifest.py LIST EYES IMAGE_FOLDER OUT.csv
"""

import csv
import os
import re
import sys
from pathlib import Path

NAME = re.compile(r"\d{5}[a-z]{2}\w*?_\d{6}", re.IGNORECASE)


def main(listing, eye_file, folder, output):
    paths = sorted(path for path in Path(folder).rglob("[!.]*") if path.suffix != ".bz2")
    images = {found[0].lower(): path for path in paths if (found := NAME.match(path.name))}
    rows = (line.lower().split() for line in Path(eye_file).read_text("utf-8-sig").splitlines())
    eyes = {found[0]: row[1:5] for row in rows if row and (found := NAME.search(row[0]))}
    names = NAME.findall(Path(listing).read_text("utf-8-sig").lower())
    if missing := [name for name in names if name not in images] or not names:
        sys.exit(f"{folder} has no image {missing[0]}" if names else f"{listing} names no images")
    with open(output, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y"])
        for name in names:
            path = os.path.relpath(images[name], Path(output).parent)
            writer.writerow([path, name[:5], *eyes.get(name, ())])


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
