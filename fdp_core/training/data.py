"""Checks on the drives that a run trains on."""

from fdp_core.drives.base import IndexedDrive
from fdp_core.errors import InputError


def describe(drives: list[IndexedDrive]) -> list[list[object]]:
    """Enough to notice that a run is resumed on other data."""
    return [[drive.name, len(drive), sum(map(drive.has_depth, range(len(drive))))] for drive in drives]


def require_rectified(drives: list[IndexedDrive]) -> None:
    if distorted := [drive.name for drive in drives if drive.camera.lens is not None]:
        raise InputError(f"{distorted[0]} has distorted images: training needs rectified images and depth")


def require_apart(training: list[IndexedDrive], validation: list[IndexedDrive]) -> None:
    first, second = (
        {(drive.name, len(drive), b"" if drive.stamps is None else drive.stamps.tobytes()) for drive in drives}
        for drives in (training, validation)
    )
    if both := first & second:
        raise InputError(f"{min(both)[0]} is in both the training and the validation data: give --val other drives")
