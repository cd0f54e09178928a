"""Street folders: unrelated pictures with no calibration, and with boxes around road users or with masks."""

import csv
import io
import logging
import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from fdp_core.drives.image_files import IMAGE_SUFFIXES
from fdp_core.errors import InputError
from fdp_core.files import natural_order, write_atomically
from fdp_core.geometry.boxes import CYCLIST, KINDS, NO_BOXES, PEDESTRIAN, VEHICLE, Boxes

ROAD, MARKING, NOT_DRIVABLE, ROAD_USER, OWN_VEHICLE = range(1, 6)  # a mask's values; 0 is unlabelled

_COLUMNS = ("image", "class", "x0", "y0", "x1", "y1")
_KINDS = {
    **dict.fromkeys(("vehicle", "car", "van", "truck", "lorry", "bus"), VEHICLE),
    **dict.fromkeys(("pedestrian", "person"), PEDESTRIAN),
    **dict.fromkeys(("cyclist", "biker", "motorcyclist"), CYCLIST),
}
_DOUBLED = 0.7  # boxes that overlap by more are one thing, labelled twice

_log = logging.getLogger(__name__)


class StreetFolder:
    """`images/`, and beside it `boxes.csv`, `masks/`, both or neither."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = path.name, path
        files = (file for file in (path / "images").iterdir() if file.suffix.lower() in IMAGE_SUFFIXES)
        self._images = sorted(files, key=natural_order)
        self.names = [image.stem for image in self._images]
        self.boxes = read_boxes(path / "boxes.csv") if (path / "boxes.csv").exists() else None
        if strangers := sorted(set(self.boxes or ()) - set(self.names)):
            raise InputError(f"{path / 'boxes.csv'} names the picture {strangers[0]!r}, which is not in images/")

    def __len__(self) -> int:
        return len(self._images)

    def rgb(self, index: int) -> np.ndarray:
        return np.array(_open(self._images[index]).convert("RGB"))

    def labelled_boxes(self, index: int) -> Boxes:
        return (self.boxes or {}).get(self.names[index], NO_BOXES)

    def mask(self, index: int) -> np.ndarray | None:
        """(H, W) uint8."""
        if not (path := self._path / "masks" / f"{self.names[index]}.png").exists():
            return None
        mask = np.array(_open(path))
        if mask.ndim != 2 or mask.max() > OWN_VEHICLE:
            raise InputError(f"{path} must be a grey or palette picture of the numbers 0 to {OWN_VEHICLE}")
        return mask


def find_street_folders(path: Path) -> list[StreetFolder]:
    """That folder, or those in it."""
    folders = [images.parent for pattern in ("images", "*/images") for images in sorted(path.glob(pattern))]
    if not (found := [folder for folder in map(StreetFolder, folders) if len(folder)]):
        raise InputError(f"{path} holds no street folder: one has its pictures in images/")
    return found


def read_boxes(path: Path) -> dict[str, Boxes]:
    """By the picture's name without its suffix. Classes that are no road users are passed over."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    title = next((number for number, line in enumerate(lines) if "x0" in line.lower()), None)
    expected = f"{path} must be UTF-8 text with the columns {','.join(_COLUMNS)}"
    if title is None:
        raise InputError(expected)
    table = csv.reader(lines[title:], delimiter=max(",;\t|", key=lines[title].count))
    names = [name.strip().lower() for name in next(table)]
    if not set(names) >= set(_COLUMNS):
        raise InputError(expected)
    rows: dict[str, list[list[float]]] = defaultdict(list)
    others: set[str] = set()
    for number, fields in enumerate(table, title + 2):
        if not "".join(fields).strip():
            continue
        row = dict(zip(names, map(str.strip, fields), strict=False))
        try:
            x0, y0, x1, y1, score = values = [*(float(row[name]) for name in _COLUMNS[2:]), float(row.get("score", 1))]
            if not all(map(math.isfinite, values)) or x1 < x0 or y1 < y0:
                raise ValueError
            if (kind := _KINDS.get(row["class"].lower())) is not None:
                rows[Path(row["image"]).stem].append([x0, y0, x1, y1, kind, score])
            else:
                others.add(row["class"][:40])
        except (KeyError, ValueError):
            raise InputError(
                f"{path}, line {number}: expected a box from x0, y0 to a larger x1, y1, with decimal points, "
                f"found {lines[number - 1][:80]!r}"
            ) from None
    if others:
        _log.warning("%s: taking these classes for no road users: %s", path, sorted(others)[:10])
    tables = {name: np.array(own) for name, own in rows.items()}
    return {
        name: Boxes(own[:, :4], own[:, 4].astype(int), own[:, 5]).distinct(_DOUBLED) for name, own in tables.items()
    }


def write_boxes(path: Path, boxes: Mapping[str, Boxes]) -> None:
    table = csv.writer(text := io.StringIO())
    table.writerow([*_COLUMNS, "score"])
    for name, own in boxes.items():
        for edges, kind, score in zip(*own, strict=True):
            table.writerow([f"{name}.jpg", KINDS[kind], *(f"{edge:.1f}" for edge in edges), f"{score:.2f}"])
    write_atomically(path, text.getvalue().encode())


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path) as picture:
            return picture.copy()
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
