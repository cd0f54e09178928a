"""A bag or a video as a drive folder to train on."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fdp_core.drives.bag import BagDrive
from fdp_core.drives.base import Drive, Frame, IndexedDrive
from fdp_core.drives.folder import FolderDrive, write_frames
from fdp_core.drives.image_files import write_depth
from fdp_core.errors import InputError
from fdp_core.files import require_unused
from fdp_core.geometry.lidar import project_sweep
from fdp_core.geometry.poses import invert, transform
from fdp_core.geometry.resampling import Resampler
from fdp_core.horizons import MAX_STAMP_MISS_S

_log = logging.getLogger(__name__)


def convert(source: Drive, out: Path) -> tuple[int, int]:
    """Returns the number of frames, and of those with a depth map. `out` appears whole or not at all."""
    require_unused(out)
    sweeps = source.sweeps() if isinstance(source, BagDrive) else None
    if sweeps is None and isinstance(source, BagDrive):
        _log.warning("%s has no PointCloud2, so the folder will have no depth maps", source.name)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-") as scratch:
        path = Path(scratch) / "drive"
        names = write_frames(_rectified(source), path)
        labelled = 0 if sweeps is None else _write_depths(source, sweeps, FolderDrive(path), names, path / "depth")
        path.replace(out)
    return len(names), labelled


def as_rectified_folder(source: Drive, scratch: Path) -> IndexedDrive:
    """The drive itself if that will do. Otherwise a copy in that new folder, which keeps the name and the mount."""
    if isinstance(source, IndexedDrive) and source.camera.lens is None:
        return source
    convert(source, scratch)
    return _Copy(scratch, source)


class _Copy(FolderDrive):
    def __init__(self, path: Path, source: Drive) -> None:
        super().__init__(path)
        self.name, self._mount = source.name, next(iter(source)).mount

    def frame(self, index: int) -> Frame:
        return replace(super().frame(index), mount=self._mount)


def _rectified(source: Drive) -> Iterator[Frame]:
    rectify, stamp, late = Resampler(source.camera, source.camera.width, source.camera.height), -np.inf, 0
    for frame in tqdm(source, "images", unit="frame", disable=None):
        if frame.camera != source.camera:
            raise InputError(f"the calibration changes at frame {frame.name}: give one with --calibration-file")
        if frame.stamp is None or frame.stamp <= stamp:
            late += 1
            continue
        stamp = frame.stamp
        yield replace(frame, rgb=rectify(frame.rgb), camera=rectify.view)
    if late:
        _log.warning("%s: left out %d frames whose stamps do not advance", source.name, late)


def _write_depths(
    source: Drive, sweeps: Iterator[tuple[float, np.ndarray]], drive: FolderDrive, names: list[str], folder: Path
) -> int:
    """Each sweep labels the frame nearest in time, unless that has a nearer sweep."""
    assert drive.stamps is not None
    between = (drive.stamps[1:] + drive.stamps[:-1]) / 2
    misses_s: dict[int, float] = {}
    for stamp, points in tqdm(sweeps, "lidar", unit="sweep", disable=None):
        index = int(np.searchsorted(between, stamp))
        if (miss_s := abs(drive.stamps[index] - stamp)) >= misses_s.get(index, MAX_STAMP_MISS_S):
            continue
        at_image, at_sweep = drive.pose_at(drive.stamps[index]), drive.pose_at(stamp)
        image_from_sweep = np.eye(4) if at_image is None or at_sweep is None else invert(at_image) @ at_sweep
        depth_m = project_sweep(transform(image_from_sweep, points), drive.camera)
        if np.isfinite(depth_m).any():
            write_depth(folder / f"{names[index]}.png", depth_m)
            misses_s[index] = miss_s
    if not misses_s:
        raise InputError(
            f"no sweep of {source.name} is within {1e3 * MAX_STAMP_MISS_S:.0f} ms of an image and in its view: "
            "check that both sensors stamp by one clock, and their transforms"
        )
    return len(misses_s)
