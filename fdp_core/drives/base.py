"""What every source of frames looks like."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fdp_core.drives.skipping import skip_unreadable
from fdp_core.geometry.camera import Camera


@dataclass(frozen=True)
class Frame:
    index: int
    name: str
    stamp: float | None  # seconds; None for unrelated stills
    rgb: np.ndarray  # (H, W, 3) uint8
    camera: Camera
    pose: np.ndarray | None = None  # odom_from_optical, 4x4
    speed: float | None = None  # m/s, where odometry gives no pose
    mount: np.ndarray | None = None  # base_from_optical, 4x4, where tf or the user gives it
    warnings: tuple[str, ...] = ()  # what is wrong with the odometry, in the same words each frame, to be counted


class Drive(ABC):
    """Frames in the order that the camera took them."""

    name: str
    camera: Camera

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...


class IndexedDrive(Drive):
    """A drive whose frames can be read in any order, and that may know their true depth."""

    stamps: np.ndarray | None

    @abstractmethod
    def frame(self, index: int) -> Frame: ...

    @abstractmethod
    def has_depth(self, index: int) -> bool: ...

    @abstractmethod
    def depth(self, index: int) -> np.ndarray:
        """(H, W) metres along Z, NaN where not measured, +Inf for the sky."""

    def has_any_depth(self) -> bool:
        return any(map(self.has_depth, range(len(self))))

    def __iter__(self) -> Iterator[Frame]:
        return skip_unreadable(self.name, self.frame, len(self))


class Excerpt(IndexedDrive):
    """Some consecutive frames of a drive, as a drive of their own."""

    def __init__(self, drive: IndexedDrive, start: int, count: int) -> None:
        self.name, self.camera = drive.name, drive.camera
        self.stamps = None if drive.stamps is None else drive.stamps[start : start + count]
        self._drive, self._indices = drive, range(len(drive))[start : start + count]

    def __len__(self) -> int:
        return len(self._indices)

    def frame(self, index: int) -> Frame:
        return replace(self._drive.frame(self._indices[index]), index=index)

    def has_depth(self, index: int) -> bool:
        return self._drive.has_depth(self._indices[index])

    def depth(self, index: int) -> np.ndarray:
        return self._drive.depth(self._indices[index])


class Relabelled(IndexedDrive):
    """A drive with other depth maps for some frames, each made when it is read. `own` keeps the others'."""

    def __init__(self, drive: IndexedDrive, maps: Mapping[int, Callable[[], np.ndarray]], own: bool = True) -> None:
        self.name, self.camera, self.stamps = drive.name, drive.camera, drive.stamps
        self._drive, self._maps, self._own = drive, maps, own

    def __len__(self) -> int:
        return len(self._drive)

    def frame(self, index: int) -> Frame:
        return self._drive.frame(index)

    def has_depth(self, index: int) -> bool:
        return index in self._maps or (self._own and self._drive.has_depth(index))

    def depth(self, index: int) -> np.ndarray:
        return self._maps[index]() if index in self._maps else self._drive.depth(index)
