"""The drive folder: camera.yaml, images/, times.txt, and optionally depth/, poses.txt and ego_speed.txt."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from fdp_core.drives.base import Frame, IndexedDrive
from fdp_core.drives.image_files import IMAGE_SUFFIXES, ImageFiles, picture_sizes, read_depth, require_size, write_depth
from fdp_core.drives.options import DriveOptions
from fdp_core.drives.speeds import Speeds
from fdp_core.drives.tables import POSE_TITLE, read_poses, read_times
from fdp_core.errors import InputError
from fdp_core.files import natural_order, writing
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import pose_at, pose_to_quaternion

_SPEED_FILE = "ego_speed.txt"
_SAME_INSTANT_S = 0.002
_MAX_POSE_GAP_S = 0.5


class FolderDrive(IndexedDrive):
    """Without images/, the folder's own pictures are the frames."""

    def __init__(self, path: Path, options: DriveOptions | None = None) -> None:
        self.name, options = path.resolve().name, options or DriveOptions()
        images = folder if (folder := _child(path, "images")).is_dir() else path
        self._images = sorted(_files(images, IMAGE_SUFFIXES), key=natural_order)
        if not self._images:
            raise InputError(f"{images} holds no images")
        name, count = Counter(image.stem for image in self._images).most_common(1)[0]
        if count > 1:
            raise InputError(f"{images} holds {count} images named {name}")
        stored_size, upright_size = picture_sizes(self._images)
        if (calibration := _child(path, "camera.yaml")).exists() and not (options.calibration_file or options.fov):
            self.camera = Camera.from_yaml(calibration, bool(options.rectified))
        else:
            self.camera = options.stated_camera(calibration.parent, *upright_size)
        # A calibration is for the pictures as they are stored, unless its size shows that it was made upright.
        upright = bool(options.fov) or stored_size != upright_size == (self.camera.width, self.camera.height)
        self._pictures = ImageFiles(self._images, self.camera, upright)
        self._depths = {file.stem: file for file in _files(_child(path, "depth"), (".png",))}
        self.stamps = np.arange(len(self._images)) / options.rate if options.rate else None
        self._pose_stamps = np.zeros(0)
        self._poses: list[np.ndarray] = []
        if (times := _child(path, "times.txt")).exists():
            if options.rate:
                raise InputError(f"{times} gives the times already: leave out --rate")
            self.stamps = read_times(times)
            if len(self.stamps) != len(self._images):
                raise InputError(f"{times} has {len(self.stamps)} times for {len(self._images)} images")
        if self.stamps is not None and (poses := _child(path, "poses.txt")).exists():
            self._pose_stamps, self._poses = read_poses(poses)
            first, last = self._pose_stamps[[0, -1]]
            if first > self.stamps.max() + _SAME_INSTANT_S or last < self.stamps.min() - _SAME_INSTANT_S:
                raise InputError(f"{poses} covers {first} to {last} s, which no frame in times.txt falls into")
        speed = options.speed or (file if (file := _child(path, _SPEED_FILE)).exists() else None)
        self._speeds = Speeds(speed) if speed else None
        if self._speeds and self.stamps is not None:
            self._speeds.require_overlap(self.stamps.min(), self.stamps.max())

    def __len__(self) -> int:
        return len(self._images)

    def frame(self, index: int) -> Frame:
        path = self._images[index]
        stamp = None if self.stamps is None else float(self.stamps[index])
        pose = None if stamp is None else self.pose_at(stamp)
        speed = self._speeds.at(stamp) if self._speeds and stamp is not None and pose is None else None
        return Frame(index, path.stem, stamp, self._pictures.rgb(index), self.camera, pose, speed)

    def has_depth(self, index: int) -> bool:
        return self._images[index].stem in self._depths

    def depth(self, index: int) -> np.ndarray:
        path = self._depths[self._images[index].stem]
        return require_size(path, read_depth(path), self.camera)

    def pose_at(self, stamp: float) -> np.ndarray | None:
        return pose_at(self._pose_stamps, self._poses, stamp, _MAX_POSE_GAP_S, same_instant_s=_SAME_INSTANT_S)


def write_frames(frames: Iterable[Frame], path: Path) -> list[str]:
    """Stores one camera's frames as a new drive folder with no depth maps yet. Returns their names."""
    (path / "images").mkdir(parents=True)
    (path / "depth").mkdir()
    names: list[str] = []
    stamps, poses, speeds = [], [], []
    for frame in frames:
        if not names:
            frame.camera.to_yaml(path / "camera.yaml")
        names.append(frame.name)
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2BGR))[1]
        with writing(file := path / "images" / f"{frame.name}.jpg"):
            file.write_bytes(jpeg.tobytes())
        if frame.stamp is not None:
            stamps.append(frame.stamp)
        if frame.pose is not None:
            position, quaternion = pose_to_quaternion(frame.pose)
            poses.append([frame.stamp, *position, *quaternion])
        elif frame.speed is not None:
            speeds.append([frame.stamp, frame.speed])
    if stamps:
        with writing(file := path / "times.txt"):
            np.savetxt(file, stamps, "%.6f")
    if poses:
        with writing(file := path / "poses.txt"):
            np.savetxt(file, np.array(poses), "%.6f", header=POSE_TITLE)
    if speeds:
        with writing(file := path / _SPEED_FILE):
            np.savetxt(file, np.array(speeds), "%.6f", header="seconds m/s")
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


def _child(folder: Path, name: str) -> Path:
    """In any letter case. A name that is nearly right would otherwise pass for a missing, optional file."""
    children = {child.name.lower(): child for child in folder.iterdir()}
    if name not in children and name.endswith(".txt"):
        for like in {f"{name}.txt", *difflib.get_close_matches(name, children, 1, 0.88)} & children.keys():
            raise InputError(f"{children[like]} is not read: did you mean to name it {name}?")
    return children.get(name, folder / name)


def is_drive_folder(path: Path) -> bool:
    return path.is_dir() and _child(path, "images").is_dir()


def holds_pictures(path: Path) -> bool:
    return path.is_dir() and bool(_files(path, IMAGE_SUFFIXES))
