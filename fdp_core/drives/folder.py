"""The drive folder: camera.yaml, images/, times.txt, and optionally depth/ and poses.txt."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from fdp_core.camera import Camera
from fdp_core.depth_files import read_depth, read_rgb, require_size, write_depth
from fdp_core.drives.base import Frame, IndexedDrive
from fdp_core.errors import InputError
from fdp_core.poses import interpolate, pose_from_quaternion, pose_to_quaternion

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
_SAME_INSTANT_S = 0.002
_MAX_POSE_GAP_S = 0.5


class FolderDrive(IndexedDrive):
    def __init__(self, path: Path, calibration_file: Path | None = None, rectified: bool = False) -> None:
        self.name = path.resolve().name
        self.camera = Camera.from_yaml(calibration_file or path / "camera.yaml", rectified)
        self._images = sorted(_files(path / "images", _IMAGE_SUFFIXES), key=_natural_order)
        if not self._images:
            raise InputError(f"{path / 'images'} holds no images")
        name, count = Counter(image.stem for image in self._images).most_common(1)[0]
        if count > 1:
            raise InputError(f"{path / 'images'} holds {count} images named {name}")
        self._depths = {file.stem: file for file in _files(path / "depth", (".png",))}
        self.stamps = None
        self._pose_stamps = np.zeros(0)
        self._poses: list[np.ndarray] = []
        if (times := path / "times.txt").exists():
            self.stamps = _read_table(times, "seconds")[:, 0]
            if len(self.stamps) != len(self._images):
                raise InputError(f"{times} has {len(self.stamps)} times for {len(self._images)} images")
            if (path / "poses.txt").exists():
                self._pose_stamps, self._poses = _read_poses(path / "poses.txt", self.stamps)

    def __len__(self) -> int:
        return len(self._images)

    def frame(self, index: int) -> Frame:
        path = self._images[index]
        stamp = None if self.stamps is None else float(self.stamps[index])
        pose = None if stamp is None else self.pose_at(stamp)
        return Frame(index, path.stem, stamp, read_rgb(path, self.camera), self.camera, pose)

    def has_depth(self, index: int) -> bool:
        return self._images[index].stem in self._depths

    def depth(self, index: int) -> np.ndarray:
        path = self._depths[self._images[index].stem]
        return require_size(path, read_depth(path), self.camera)

    def pose_at(self, stamp: float) -> np.ndarray | None:
        after = int(np.searchsorted(self._pose_stamps, stamp - _SAME_INSTANT_S))
        if after == len(self._poses):
            return None
        end = self._pose_stamps[after]
        if end - stamp <= _SAME_INSTANT_S:
            return self._poses[after]
        start = self._pose_stamps[after - 1]
        if after == 0 or end - start > _MAX_POSE_GAP_S:
            return None
        return interpolate(self._poses[after - 1], self._poses[after], (stamp - start) / (end - start))


def write_frames(frames: Iterable[Frame], path: Path) -> list[str]:
    """Stores one camera's frames as a new drive folder with no depth maps yet. Returns their names."""
    (path / "images").mkdir(parents=True)
    (path / "depth").mkdir()
    names: list[str] = []
    stamps, poses = [], []
    for frame in frames:
        if not names:
            frame.camera.to_yaml(path / "camera.yaml")
        names.append(frame.name)
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2BGR))[1]
        (path / "images" / f"{frame.name}.jpg").write_bytes(jpeg.tobytes())
        if frame.stamp is not None:
            stamps.append(frame.stamp)
        if frame.pose is not None:
            position, quaternion = pose_to_quaternion(frame.pose)
            poses.append([frame.stamp, *position, *quaternion])
    if stamps:
        np.savetxt(path / "times.txt", stamps, "%.6f")
    if poses:
        np.savetxt(path / "poses.txt", np.array(poses), "%.6f", header="t x y z qx qy qz qw")
    return names


def write_folder(drive: IndexedDrive, path: Path) -> None:
    """Stores a drive as a new drive folder."""

    def with_depth() -> Iterator[Frame]:  # in one pass, since a synthetic drive renders both at once
        for frame in drive:
            yield frame
            if drive.has_depth(frame.index):
                write_depth(path / "depth" / f"{frame.name}.png", drive.depth(frame.index))

    write_frames(with_depth(), path)


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [file for file in folder.glob("[!.]*") if file.suffix.lower() in suffixes]


def _natural_order(path: Path) -> list[str | int]:
    parts = re.split(r"(\d+)", path.stem.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _read_poses(path: Path, frame_stamps: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    table = _read_table(path, "t x y z qx qy qz qw")
    stamps = table[:, 0]
    if not len(stamps):
        raise InputError(f"{path} holds no poses: remove it to go without odometry")
    if stamps[0] > frame_stamps[-1] + _SAME_INSTANT_S or stamps[-1] < frame_stamps[0] - _SAME_INSTANT_S:
        raise InputError(f"{path} covers {stamps[0]} to {stamps[-1]} s, which no frame in times.txt falls into")
    poses = []
    for row in table.tolist():
        try:
            poses.append(pose_from_quaternion(row[1:4], row[4:]))
        except InputError as error:
            raise InputError(f"{path}, at {row[0]} s: {error}") from None
    order = np.argsort(stamps, kind="stable")
    return stamps[order], [poses[index] for index in order]


def _read_table(path: Path, columns: str) -> np.ndarray:
    """Rows of numbers. Comments, blank rows, and titles above the first row are passed over."""
    width = len(columns.split())
    rows: list[list[float]] = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        if "\0" in line:
            raise InputError(f"{path} is not UTF-8 text: save it as UTF-8")
        fields = re.findall(r"[^\s,;\"']+", line.partition("#")[0])
        if not fields or (not rows and not re.match(r"[-+.]*\d|nan$", fields[0], re.IGNORECASE)):
            continue
        try:
            row = [float(field) for field in fields]
        except ValueError:
            row = []
        if len(row) != width or not np.isfinite(row).all():
            raise InputError(f"{path}, line {number}: expected `{columns}` with decimal points, found {line[:80]!r}")
        rows.append(row)
    return np.array(rows).reshape(-1, width)
