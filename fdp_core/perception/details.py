"""The last frames in detail, each linked to the one that it was matched against."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fdp_core.networks.inputs import DETAIL_PX, FrameInput
from fdp_core.perception.keyframes import Match

_KEPT_S = 1.6  # at walking pace, long enough for a baseline that shows a crate
_CONTRAST_FLOOR = 4.0  # grey levels: sensor noise is not stretched into texture


@dataclass(eq=False)
class Detail:
    stamp: float
    grey: np.ndarray  # uint8
    earlier: "Detail | None" = None
    earlier_from_now: np.ndarray | None = None  # as the pictures refined it

    @cached_property
    def fine(self) -> np.ndarray:
        """Float, and smooth enough that no shift samples it better."""
        return cv2.GaussianBlur(self.grey.astype(np.float32), (5, 5), 0.8)

    @cached_property
    def coarse(self) -> np.ndarray:
        return cv2.blur(self.fine, (7, 7))

    @cached_property
    def normalised(self) -> np.ndarray:
        """The same whatever the exposure, and in sun or shade."""
        mean = cv2.blur(self.fine, (31, 31))
        return (self.fine - mean) / (0.1 * mean + _CONTRAST_FLOOR)

    def looking_back(self, distance_m: float) -> tuple["Detail", np.ndarray]:
        """The latest one that is that far behind, or else the oldest, and its pose earlier_from_now."""
        detail, pose = self, np.eye(4)
        while detail.earlier is not None and np.linalg.norm(pose[:3, 3]) < distance_m:
            detail, pose = detail.earlier, detail.earlier_from_now @ pose
        return detail, pose


class Details:
    def __init__(self) -> None:
        self._kept: list[Detail] = []

    def add(self, frame: FrameInput, match: Match | None) -> Detail:
        stamp, scale = frame.stamp, DETAIL_PX / 2
        detail = Detail(
            stamp, cv2.resize(frame.grey, None, fx=scale, fy=scale) if frame.detail is None else frame.detail
        )
        if match is not None and self._kept:
            detail.earlier = min(self._kept, key=lambda kept: abs(stamp - kept.stamp - match.elapsed_s))
            detail.earlier_from_now = match.earlier_from_now
        while self._kept and self._kept[0].stamp < stamp - _KEPT_S:
            self._kept.pop(0).earlier = None
        self._kept.append(detail)
        return detail
