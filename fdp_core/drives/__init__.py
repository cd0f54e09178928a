"""Drives: recorded or generated frames, behind one interface."""

from pathlib import Path

from fdp_core.drives.base import Drive, Frame, IndexedDrive
from fdp_core.drives.folder import FolderDrive
from fdp_core.drives.options import DriveOptions
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.errors import InputError

__all__ = ["SYNTHETIC", "Drive", "DriveOptions", "Frame", "IndexedDrive", "find_folders", "open_drive"]

SYNTHETIC = "synthetic"
_BAG_SUFFIXES = (".mcap", ".db3")


def open_drive(path: str | Path, options: DriveOptions | None = None) -> Drive:
    """A drive folder, a bag, or the built-in street for the name `synthetic`."""
    path, options = Path(path).expanduser(), options or DriveOptions()
    if not path.exists():
        if str(path) == SYNTHETIC:
            return SyntheticDrive()
        raise InputError(f"drive {path} does not exist")
    if (path / "metadata.yaml").is_file() or (path.is_file() and path.suffix in _BAG_SUFFIXES):
        from fdp_core.drives.bag import BagDrive  # slow to import

        return BagDrive(path, options)
    if (path / "images").is_dir():
        return FolderDrive(path, options.calibration_file, bool(options.rectified))
    raise InputError(
        f"{path} is neither a drive folder (with images/) nor a bag (with metadata.yaml, or .mcap or .db3)"
    )


def find_folders(root: Path) -> list[IndexedDrive]:
    """The drive folder `root`, or those directly in it. No deeper, or val/ would be taken along with train/."""
    if not root.is_dir():
        raise InputError(f"data folder {root} does not exist")
    found = [root] if (root / "images").is_dir() else sorted(images.parent for images in root.glob("*/images"))
    if not found:
        raise InputError(f"{root} is no drive folder (with images/), and has none directly in it")
    return [FolderDrive(path) for path in found]
