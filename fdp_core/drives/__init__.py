"""Drives: recorded or generated frames, behind one interface."""

import logging
from pathlib import Path
from typing import Literal

from fdp_core.drives.base import Drive, Frame, IndexedDrive
from fdp_core.drives.folder import FolderDrive, holds_pictures, is_drive_folder
from fdp_core.drives.kitti import VALIDATION_DRIVES, KittiDrive, colour_cameras
from fdp_core.drives.options import DriveOptions, KittiOptions
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import crossing_street
from fdp_core.drives.video import VIDEO_SUFFIXES, VideoDrive
from fdp_core.errors import InputError

__all__ = [
    "CROSSING",
    "SYNTHETIC",
    "Drive",
    "DriveOptions",
    "Frame",
    "IndexedDrive",
    "KittiOptions",
    "find_drives",
    "is_bag",
    "open_drive",
]

SYNTHETIC, CROSSING = "synthetic", "synthetic-crossing"
_BUILT_IN = {SYNTHETIC: SyntheticDrive, CROSSING: lambda: SyntheticDrive(crossing_street(), frames=90)}
_BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".bag.active")

_log = logging.getLogger(__name__)


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").is_file() or any(path.glob("*.mcap")) or any(path.glob("*.db3"))
    return path.name.lower().endswith(_BAG_SUFFIXES)


def open_drive(path: str | Path, options: DriveOptions | None = None) -> Drive:
    """A drive folder, a KITTI raw drive, a bag, a video, plain pictures, or the built-in street, `synthetic`."""
    path, options = Path(path).expanduser(), options or DriveOptions()
    if not path.exists():
        if str(path) in _BUILT_IN:
            return _BUILT_IN[str(path)]()
        raise InputError(f"drive {path} does not exist")
    if is_drive_folder(path):
        return FolderDrive(path, options)
    if options.speed and (is_bag(path) or _kitti_drives(path)):
        raise InputError(f"--speed is for a video or pictures: {path} brings its own motion, or else none")
    if is_bag(path):
        from fdp_core.drives.bag import BagDrive  # slow to import

        return BagDrive(path, options)
    if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES:
        return VideoDrive(path, options)
    if len(kitti := _kitti_drives(path)) > 1:
        raise InputError(f"{path} holds {len(kitti)} KITTI drives: name one of them, such as {kitti[0]}")
    if kitti:
        return KittiDrive(kitti[0], options.kitti_camera or colour_cameras(kitti[0])[0], options)
    if holds_pictures(path):
        return FolderDrive(path, options)
    raise InputError(
        f"{path} is neither a drive folder (with images/), a KITTI drive (with image_02/), "
        "a bag (.mcap, .db3 or .bag), a video, nor a folder of pictures"
    )


def find_drives(
    root: Path, split: Literal["train", "val", "all"], options: KittiOptions | None = None
) -> list[IndexedDrive]:
    """The drive `root`, the drive folders directly in it, or the split of the KITTI drives in it, with both cameras."""
    root, options = root.expanduser(), DriveOptions(**vars(options or KittiOptions()))
    if not root.exists():
        if str(root) in _BUILT_IN:
            return [_BUILT_IN[str(root)]()]
        raise InputError(f"{root} does not exist")
    if is_bag(root) and not is_drive_folder(root) and not any(root.glob("*/images")):
        raise InputError(f"the bag {root} has no depth maps: `fdp prepare` makes a drive folder with them from it")
    # No deeper, or val/ would be taken along with train/.
    if folders := [root] if is_drive_folder(root) else sorted(filter(is_drive_folder, root.glob("*"))):
        return [FolderDrive(path, options) for path in folders]
    if paths := _kitti_drives(root):
        # A drive that is named by itself may be scored, whichever split it is in. None is trained on against it.
        return _kitti_split(root, paths, "all" if paths == [root] and split == "val" else split, options)
    raise InputError(f"{root} is no drive folder (with images/), has none directly in it, and is not KITTI raw data")


def _kitti_drives(root: Path) -> list[Path]:
    """`root` may be a drive, a day's folder, or the folder of the days."""
    return sorted(filter(colour_cameras, (root, *root.glob("*_sync"), *root.glob("2011_*/*_sync"))))


def _kitti_split(root: Path, paths: list[Path], split: str, options: DriveOptions) -> list[IndexedDrive]:
    chosen = [
        path for path in paths if split == "all" or (path.resolve().name in VALIDATION_DRIVES) == (split == "val")
    ]
    if not chosen:
        hint = " (a drive's own folder can be scored all the same)" if split == "val" else ""
        raise InputError(f"none of the {len(paths)} KITTI drives in {root} is in the official {split} split{hint}")
    drives = [
        KittiDrive(path, number, options)
        for path in chosen
        for number in ([options.kitti_camera] if options.kitti_camera else colour_cameras(path))
    ]
    # Annotated maps and single sweeps give different errors, and must not be mixed unasked.
    annotated: list[IndexedDrive] = [drive for drive in drives if drive.is_annotated]
    source = "annotated maps" if annotated or options.kitti_depth == "annotated" else "lidar sweeps"
    _log.info("KITTI: %d of %d camera streams, with depth from %s", len(annotated or drives), len(drives), source)
    return annotated or list(drives)
