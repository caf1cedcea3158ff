"""CSV manifests, as spreadsheets, scripts and OpenCV's tutorial write them."""

import csv
import io
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Iterator

from lbpface.errors import UsageError
from lbpface.files import read_text
from lbpface.formats import named_like_image
from lbpface.sources.item import Eyes, Item
from lbpface.text import clean_label

EXTENSIONS = (".csv", ".tsv", ".txt", ".ext", ".lst")
MAX_BYTES = 1 << 30

_EYES = ("lefteyex", "lefteyey", "righteyex", "righteyey")
_TITLES = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "photo"),
    "label": ("label", "person", "name", "subject", "identity"),
    **{title: (title,) for title in _EYES},
}
_SEPARATORS = ",;\t|"
_PREAMBLE_ROWS = 50


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row that is not empty."""
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip(" \t\u00a0\ufeff\u200b\x1a") for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _titles(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).lower() for cell in cells]


def _columns(cells: list[str]) -> dict[str, int]:
    """Where each known column is, if this row is a header."""
    titles = _titles(cells)
    found = {
        column: titles.index(name)
        for column, names in _TITLES.items()
        for name in reversed(names)
        if name in titles
    }
    return found if "path" in found else {}


def _locate(folder: str, path: str) -> str:
    """A cell's path below the manifest's folder, also if it was typed on another system."""
    exact = os.path.join(folder, os.fsdecode(path.encode()))
    if ("\\" in path or not path.isascii()) and not os.path.lexists(exact):
        forms = (unicodedata.normalize(form, path.replace("\\", "/")) for form in ("NFC", "NFD"))
        spellings = [os.path.join(folder, os.fsdecode(form.encode())) for form in forms]
        return next(filter(os.path.lexists, [exact.replace("\\", "/"), *spellings]), spellings[0])
    return exact


def _layout(manifest: str, text: str) -> tuple[str, int, list[str] | None]:
    """The separator, the first line of the table, and its header if it has one."""
    folder = os.path.dirname(manifest)
    rows = [
        (separator, line, cells)
        for separator in _SEPARATORS
        for line, cells in itertools.islice(_rows(text[: 1 << 16], separator), _PREAMBLE_ROWS)
    ]
    headers = [(separator, line, cells) for separator, line, cells in rows if _columns(cells)]
    if headers:
        return max(headers, key=lambda header: len(_columns(header[2])))
    tables = [
        (line, -len(cells), separator)
        for separator, line, cells in rows
        if named_like_image(cells[0]) or os.path.isfile(_locate(folder, cells[0]))
    ]
    if not tables:
        raise UsageError(
            f'{manifest}: is not a manifest; it needs a header with a "path" column '
            '(and "label"), or rows of the form path;label'
        )
    line, _, separator = min(tables)
    return separator, line, None


def _eyes(cells: list[str]) -> Eyes | None:
    if all(cell.lower() in ("", "na", "n/a", "nan", "null", "#n/a", "-") for cell in cells):
        return None
    try:
        a, b, c, d = (float(cell.replace(",", ".").replace("\u2212", "-")) for cell in cells)
    except ValueError:
        raise ValueError(f"the eye positions {cells} are not four numbers") from None
    if not 2 <= math.hypot(c - a, d - b) < 1e6 or c <= a:
        raise ValueError(
            f"the eye positions {cells} cannot be right; left_eye is the eye on the "
            "picture's left, so it has the smaller x"
        )
    return a, b, c, d


def _check_header(header: list[str]) -> None:
    titles, columns = _titles(header), _columns(header)
    for index in columns.values():
        if titles.count(titles[index]) > 1:
            raise ValueError(f'there are two "{header[index]}" columns')
    missing = [re.sub("eye", "_eye_", title) for title in _EYES if title not in columns]
    if 0 < len(missing) < len(_EYES):
        raise ValueError(f"the eye columns lack {', '.join(missing)}")


def read_manifest(manifest: str) -> Iterator[Item]:
    """The manifest's files, whose paths are relative to it."""
    text, folder, line = read_text(manifest, MAX_BYTES), os.path.dirname(manifest), 1
    try:
        separator, first, header = _layout(manifest, text)
        columns = _columns(header) if header else {"path": 0, "label": 1}
        width = len(header) if header else 2
        for line, cells in _rows(text, separator):
            if line == first and header:
                _check_header(header)
            comment = cells[0].startswith("#") and not any(map(named_like_image, cells))
            if line < first or cells == header or comment:
                continue
            if len(cells) > width:
                raise ValueError(
                    f"there are {len(cells)} cells, not {width}; "
                    f'put quotes round a value that holds "{separator}"'
                )
            if any("\n" in cells[index] for index in columns.values() if index < len(cells)):
                raise ValueError("a cell spans lines; is a closing quote missing above?")
            cells += [""] * (width - len(cells))
            row = {column: cells[index] for column, index in columns.items()}
            if not row["path"]:
                raise ValueError("the path is empty")
            eyes = _eyes([row.get(title, "") for title in _EYES])
            yield Item(
                _locate(folder, row["path"]), clean_label(row.get("label", "")) or None, eyes
            )
    except (ValueError, csv.Error) as error:
        raise UsageError(f"{manifest}, line {line}: {error}") from error
