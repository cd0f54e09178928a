"""KITTI's synced and rectified raw drives, with the depth benchmark's annotated maps, as they unpack."""

import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from fdp_core.drives.base import Frame, IndexedDrive
from fdp_core.drives.image_files import ImageFiles, read_depth, require_size
from fdp_core.drives.options import KittiOptions
from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.lidar import project_sweep
from fdp_core.geometry.poses import compose, invert, pose_at, transform

# The depth benchmark validates on these, and trains on the other 138.
VALIDATION_DRIVES = frozenset(
    f"2011_{day}_drive_{number:04d}_sync"
    for day, numbers in {
        "09_26": (2, 5, 13, 20, 23, 36, 79, 95, 113),
        "09_28": (37,),
        "09_29": (26,),
        "09_30": (16,),
        "10_03": (47,),
    }.items()
    for number in numbers
)
_EARTH_RADIUS_M = 6378137.0
_MAX_PACKET_GAP_S, _MAX_PACKET_OFFSET_S = 0.25, 0.05


def colour_cameras(path: Path) -> list[int]:
    """Those of KITTI's two colour cameras that the folder has images of."""
    return [number for number in (2, 3) if (path / f"image_0{number}" / "data").is_dir()]


class KittiDrive(IndexedDrive):
    """Files belong together by their frame number: some drives miss sweeps, so their order says nothing."""

    stamps: np.ndarray

    def __init__(self, path: Path, camera_number: int, options: KittiOptions) -> None:
        path, stream = path.absolute(), f"image_0{camera_number}"
        self.name = path.name if camera_number == 2 else f"{path.name}/{stream}"
        self._images = _numbered(path / stream / "data", ".jpg", ".jpeg", ".png")
        if not self._images:
            raise InputError(f"{path / stream / 'data'} holds no images")
        self._numbers = sorted(self._images)
        stamps = _read_stamps(path / stream / "timestamps.txt", self._numbers)
        self.stamps = np.array([stamps[number] for number in self._numbers])

        cameras = _Calibration(path.parent / "calib_cam_to_cam.txt")
        projection = cameras.matrix(f"P_rect_0{camera_number}", 3, 4)
        width, height = cameras.matrix(f"S_rect_0{camera_number}", 2).astype(int).tolist()
        self.camera = Camera.from_calibration(width, height, projection[:, :3])
        self.camera.require_plausible()
        self._pictures = ImageFiles([self._images[number] for number in self._numbers], self.camera)
        # Every rectified camera has the reference one's orientation, and its projection holds its offset.
        offset = np.linalg.solve(projection[:, :3], projection[:, 3])
        camera_from_reference = compose(cameras.matrix("R_rect_00", 3, 3), offset)

        self._annotated = {} if options.kitti_depth == "lidar" else _find_annotated(path, stream, options)
        use_lidar = options.kitti_depth != "annotated" and not self._annotated
        self._sweeps = _numbered(path / "velodyne_points" / "data", ".bin") if use_lidar else {}
        self._packets = _numbered(path / "oxts" / "data", ".txt")
        if self._sweeps or self._packets:
            self._camera_from_lidar = camera_from_reference @ _Calibration(path.parent / "calib_velo_to_cam.txt").pose()
        if self._packets:
            lidar_from_imu = _Calibration(path.parent / "calib_imu_to_velo.txt").pose()
            self._imu_from_camera = invert(self._camera_from_lidar @ lidar_from_imu)
            self._packet_stamps = _read_stamps(path / "oxts" / "timestamps.txt", sorted(self._packets))
            self._origin = _read_packet(self._packets[min(self._packets)])

    @property
    def is_annotated(self) -> bool:
        return bool(self._annotated)

    def __len__(self) -> int:
        return len(self._numbers)

    def frame(self, index: int) -> Frame:
        number, stamp = self._numbers[index], float(self.stamps[index])
        path = self._images[number]
        return Frame(index, path.stem, stamp, self._pictures.rgb(index), self.camera, self._pose(number, stamp))

    def _pose(self, number: int, stamp: float) -> np.ndarray | None:
        """A packet is up to 10 ms from its image, which alone would put a tenth of noise on the speed."""
        # The next frame's packet is used only where there is no earlier one, so that a forecast stays causal.
        pair = [each for each in (number - 1, number, number + 1) if each in self._packets][:2]
        poses = [_world_from_imu(_read_packet(self._packets[each]), self._origin) for each in pair]
        stamps = [self._packet_stamps[each] for each in pair]
        world_from_imu = pose_at(stamps, poses, stamp, _MAX_PACKET_GAP_S, _MAX_PACKET_OFFSET_S)
        return None if world_from_imu is None else world_from_imu @ self._imu_from_camera

    def has_depth(self, index: int) -> bool:
        return self._numbers[index] in (self._annotated or self._sweeps)

    def depth(self, index: int) -> np.ndarray:
        path = (self._annotated or self._sweeps)[self._numbers[index]]
        if self._annotated:
            return require_size(path, read_depth(path), self.camera)
        if path.stat().st_size % 16:
            raise InputError(f"{path} is cut short: a sweep has 16 bytes for each point")
        points = np.fromfile(path, "<f4").reshape(-1, 4)[:, :3]
        return project_sweep(transform(self._camera_from_lidar, points), self.camera)


class _Calibration:
    """A file of `name: numbers` lines."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"the calibration {path} is missing: unpack that day's calibration beside its drives")
        self._path = path
        self._lines = {
            name.strip().lower(): rest for name, _, rest in (line.partition(":") for line in _read_lines(path))
        }

    def matrix(self, name: str, *shape: int) -> np.ndarray:
        try:
            return np.asarray_chkfinite(self._lines[name.lower()].split(), float).reshape(shape)
        except (KeyError, ValueError):
            raise InputError(f"{self._path} needs a line `{name}:` with {np.prod(shape)} numbers") from None

    def pose(self) -> np.ndarray:
        return compose(self.matrix("R", 3, 3), self.matrix("T", 3))


def _read_lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", errors="replace").splitlines()


def _numbered(folder: Path, *suffixes: str) -> dict[int, Path]:
    """Where a frame has two of the suffixes, the later one wins."""
    files = [file for file in folder.glob("*") if file.stem.isdecimal()]
    return {int(file.stem): file for suffix in suffixes for file in files if file.suffix.lower() == suffix}


def _find_annotated(drive: Path, stream: str, options: KittiOptions) -> dict[int, Path]:
    """In the drive itself, or in train/ or val/, unpacked into or beside the folder of the days."""
    root = drive.parent.parent
    places = [root, root / "data_depth_annotated", root.parent, root.parent / "data_depth_annotated"]
    if given := options.kitti_annotations:
        if not any((given / split).is_dir() for split in ("train", "val")):
            raise InputError(f"{given} has neither train/ nor val/: it should be the unpacked data_depth_annotated")
        places = [given]
    for folder in (drive, *(place / split / drive.name for place in places for split in ("train", "val"))):
        if maps := _numbered(folder / "proj_depth" / "groundtruth" / stream, ".png"):
            return maps
    return {}


def _read_stamps(path: Path, numbers: list[int]) -> dict[int, float]:
    """For those frames: in order if there is a time for each, and otherwise by the number of the line."""
    if not path.is_file():
        raise InputError(f"{path} is missing")
    stamps = {}
    for number, line in enumerate(_read_lines(path)):
        if text := line.strip():
            try:
                if not re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+", text):
                    raise ValueError
                stamps[number] = float(np.datetime64(text, "ns").astype(np.int64)) * 1e-9
            except ValueError:
                raise InputError(
                    f"{path}, line {number + 1}: expected a date and a time, found {text[:80]!r}"
                ) from None
    if len(stamps) == len(numbers):
        return dict(zip(numbers, stamps.values(), strict=True))
    if lacking := [number for number in numbers if number not in stamps]:
        raise InputError(f"{path} has {len(stamps)} times for {len(numbers)} frames, and none for frame {lacking[0]}")
    return stamps


def _read_packet(path: Path) -> np.ndarray:
    """Latitude and longitude (degrees), altitude, roll, pitch and yaw."""
    try:
        return np.asarray_chkfinite(" ".join(_read_lines(path)).split()[:6], float).reshape(6)
    except ValueError:
        raise InputError(f"{path} is not an OXTS packet: it must start with 6 numbers") from None


def _world_from_imu(packet: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """East, north and up from the origin, in a Mercator projection that is true to scale there."""
    latitudes, longitudes = np.radians([packet[:2], origin[:2]]).T
    east, north = _EARTH_RADIUS_M * np.cos(latitudes[1]) * np.array([longitudes, np.arcsinh(np.tan(latitudes))])
    position = (east[0] - east[1], north[0] - north[1], packet[2] - origin[2])
    return compose(Rotation.from_euler("xyz", packet[3:6]).as_matrix(), position)
