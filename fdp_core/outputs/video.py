"""A video of camera, forecast and what then happened, side by side, with a row for each horizon."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from fdp_core.drives import Drive, Frame, IndexedDrive
from fdp_core.errors import InputError
from fdp_core.files import require_new
from fdp_core.geometry.resampling import Resampler
from fdp_core.horizons import frame_at
from fdp_core.outputs.folder import ForecastFolder
from fdp_core.outputs.from_above import nothing_known
from fdp_core.outputs.pictures import captioned, colour_depth, colour_scale, side_by_side

_PANEL_WIDTH = 608


class PicturesFromAbove:
    """Each frame's, kept in a folder until the video is made."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def write(self, name: str, rgb: np.ndarray) -> None:
        (self._folder / f"{name}.png").write_bytes(cv2.imencode(".png", rgb)[1])

    def read(self, name: str) -> np.ndarray:
        file = self._folder / f"{name}.png"
        return cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR) if file.exists() else nothing_known()


def write_video(
    drive: Drive,
    forecasts: ForecastFolder,
    above: PicturesFromAbove | None,
    path: Path,
    horizons: Sequence[float] = (0.3, 1.0),
) -> None:
    """The file is whole, or else absent."""
    require_new(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        written = _encode(_sheets(drive, forecasts, above, horizons), path)
        if _count_frames(path) != written:  # OpenCV does not report every write that fails
            raise InputError(f"cannot write the video {path}: it was cut short; is the disk full?")
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _encode(sheets: Iterator[tuple[np.ndarray, float]], path: Path) -> int:
    """Returns the number of frames."""
    writer, written = cv2.VideoWriter(), 0
    try:
        for bgr, period_s in sheets:
            if not written:
                codec, rate_hz = cv2.VideoWriter.fourcc(*"mp4v"), round(1 / max(period_s, 0.01), 2)
                if not writer.open(str(path.resolve()), codec, rate_hz, bgr.shape[1::-1]):
                    raise InputError(f"OpenCV cannot write the video {path}")
            writer.write(bgr)
            written += 1
    finally:
        writer.release()
    return written


def _count_frames(path: Path) -> int:
    video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    count = sum(1 for _ in iter(video.grab, False))
    video.release()
    return count


def _sheets(
    drive: Drive, forecasts: ForecastFolder, above: PicturesFromAbove | None, horizons: Sequence[float]
) -> Iterator[tuple[np.ndarray, float]]:
    """Each frame of the video, in BGR, and the seconds between the drive's frames there."""
    size = (_PANEL_WIDTH, 2 * round(_PANEL_WIDTH * drive.camera.height / drive.camera.width / 2))
    blank = np.zeros((size[1], size[0], 3), np.uint8)
    scale = np.pad(colour_scale(_PANEL_WIDTH), ((0, 0), (_PANEL_WIDTH, _PANEL_WIDTH), (0, 0)))

    def painted(depth_m: np.ndarray | None) -> np.ndarray:
        return blank if depth_m is None else cv2.resize(colour_depth(depth_m), size)

    def outcome(frame: Frame, picture: np.ndarray) -> tuple[np.ndarray, str]:
        if not (isinstance(drive, IndexedDrive) and drive.has_depth(frame.index) and frame.camera.lens is None):
            if (present_m := forecasts.read(frame.name, 0)) is None:
                return picture, "camera"
            return cv2.addWeighted(picture, 0.4, painted(present_m), 0.6, 0), "the model's own depth"
        # Single returns would vanish in the video.
        nearness = cv2.dilate(np.nan_to_num(1 / np.minimum(drive.depth(frame.index), 1e3)), np.ones((2, 2), np.uint8))
        nearness = cv2.resize(nearness, size, interpolation=cv2.INTER_NEAREST)
        return np.where(nearness[..., None] > 0, colour_depth(1 / np.maximum(nearness, 1e-3)), picture), "true depth"

    for window in _windows(drive, size, max(horizons)):
        stamps = np.array([frame.stamp or 0.0 for frame, _ in window])
        (frame, picture), rows = window[0], []
        for horizon in horizons:
            # A slow camera may have no frame at the horizon; the next one stands in, with its own time.
            later = frame_at(stamps, 0, horizon) or int(np.searchsorted(stamps, stamps[0] + horizon))
            happened = captioned(blank, "the drive has ended")
            if later < len(window):
                shown, source = outcome(*window[later])
                happened = captioned(shown, f"what happened {stamps[later] - stamps[0]:.1f} s later: {source}")
            forecast = captioned(painted(forecasts.read(frame.name, horizon)), f"forecast for {horizon:g} s ahead")
            rows.append(np.hstack([captioned(picture, f"camera, frame {frame.name}"), forecast, happened]))
        period_s = float(np.median(np.diff(stamps))) if len(stamps) > 1 else 0.1
        sheet = np.vstack([*rows, scale])
        sheet = sheet if above is None else side_by_side(sheet, above.read(frame.name))
        yield cv2.cvtColor(sheet, cv2.COLOR_RGB2BGR), period_s


def _windows(drive: Drive, size: tuple[int, int], longest_s: float) -> Iterator[list[tuple[Frame, np.ndarray]]]:
    """Each frame and its rectified picture, followed by those up to the longest horizon."""
    window: deque[tuple[Frame, np.ndarray]] = deque()
    resample = Resampler(drive.camera, *size)
    for frame in drive:
        if frame.camera != resample.source:
            resample = Resampler(frame.camera, *size)
        if frame.stamp is None:
            yield [(frame, resample(frame.rgb))]
            continue
        window.append((frame, resample(frame.rgb)))
        while abs((frame.stamp or 0) - (window[0][0].stamp or 0)) > longest_s:
            yield list(window)
            window.popleft()
    while window:
        yield list(window)
        window.popleft()
