"""Which frames and pixels are scored."""

from dataclasses import dataclass

from fdp_core.drives.base import Excerpt, IndexedDrive
from fdp_core.errors import InputError
from fdp_core.evaluation.metrics import Crop
from fdp_core.evaluation.scoring import FIRST_SCORED_FRAME, target_frame


@dataclass(frozen=True)
class Protocol:
    crop: Crop = "none"
    """Score only this part of the image, as papers on KITTI do."""
    clip_frames: int | None = None
    """Cut each drive into clips of up to this many frames, and start each from the model's own weights."""
    first_frame: int = FIRST_SCORED_FRAME
    """The first frame of each drive or clip whose forecast is scored, counting from 0."""

    def __post_init__(self) -> None:
        if self.first_frame < 0 or (self.clip_frames is not None and self.clip_frames <= self.first_frame):
            raise InputError("--first-frame must be 0 or more, and less than --clip-frames")

    def clips(self, drive: IndexedDrive) -> list[IndexedDrive]:
        if self.clip_frames is None:
            return [drive]
        return [Excerpt(drive, start, self.clip_frames) for start in range(0, len(drive), self.clip_frames)]

    def scored_frames(self, clip: IndexedDrive, horizon_s: float) -> dict[int, int]:
        """The frames whose forecasts are scored, and what each is scored against."""
        targets = {index: target_frame(clip, index, horizon_s, self.first_frame) for index in range(len(clip))}
        return {index: target for index, target in targets.items() if target is not None}

    def require_scorable(self, drives: list[IndexedDrive], horizons: tuple[float, ...]) -> None:
        clips = (clip for drive in drives for clip in self.clips(drive))
        if not any(self.scored_frames(clip, horizon) for clip in clips for horizon in horizons):
            names, times = ", ".join(drive.name for drive in drives[:3]), " or ".join(f"{each:g}" for each in horizons)
            raise InputError(
                f"{names}: nothing to score: no frame from number {self.first_frame} on has a depth map {times} s later"
            )


def paper_protocol(horizon_s: float, crop: Crop = "garg") -> Protocol:
    """Clips of 20 frames at 10 Hz, scored from the frame after the four that are adapted on."""
    first_frame = max(FIRST_SCORED_FRAME, round(30 * horizon_s) + 1)
    return Protocol(crop, max(20, 2 * first_frame), first_frame)
