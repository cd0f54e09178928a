"""A video file as a drive."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from fdp_core.drives.base import Drive, Frame
from fdp_core.drives.image_files import require_size
from fdp_core.drives.options import DriveOptions
from fdp_core.drives.speeds import Speeds
from fdp_core.errors import InputError
from fdp_core.messages.pictures import require_within_limit

_BARE_STREAMS = {
    ".h264": "H.264",
    ".264": "H.264",
    ".h265": "H.265",
    ".265": "H.265",
    ".hevc": "H.265",
    ".mjpeg": "MJPEG",
    ".mjpg": "MJPEG",
}
_CONTAINERS = ".mp4 .mov .m4v .3gp .avi .mkv .webm .mpg .mpeg .ts .mts .m2ts .m2t .wmv .asf .flv .ogv .mxf"
VIDEO_SUFFIXES = (*_CONTAINERS.split(), *_BARE_STREAMS)
_MAX_FAILED_READS = 100  # in a row: OpenCV reports a damaged frame and the end of the file alike

_log = logging.getLogger(__name__)


class VideoDrive(Drive):
    def __init__(self, path: Path, options: DriveOptions) -> None:
        self.name, self._path, self._rate_hz = path.stem, path, options.rate
        if (codec := _BARE_STREAMS.get(path.suffix.lower())) and not options.rate:  # OpenCV would make up 25 Hz
            raise InputError(f"{path} is a bare {codec} stream, whose frames have no times: give --rate")
        with self._open() as video:
            if not video.isOpened():
                raise InputError(f"{path} is not a readable video")
            try:
                require_within_limit(
                    *(int(video.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
                )
            except InputError as error:
                raise InputError(f"{path} is not a readable video: {error}") from None
            # Where a container counts no frames, this is its duration times its nominal rate.
            self._count = max(0, int(video.get(cv2.CAP_PROP_FRAME_COUNT)))
            self._own_rate_hz = video.get(cv2.CAP_PROP_FPS) or 30.0
            pixel_aspect = _pixel_aspect(video)
            _, first = next(_decoded(video), (0, None))
        if first is None:
            raise InputError(f"{path} is not a readable video")
        self.camera = options.stated_camera(path, first.shape[1], first.shape[0], pixel_aspect)
        self._speeds = Speeds(options.speed) if options.speed else None
        if self._speeds:
            self._speeds.require_overlap(0, self._count / (self._rate_hz or self._own_rate_hz) or math.inf)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Frame]:
        last, read, own_s, longest_s = -1, 0, -1 / self._own_rate_hz, 0.0
        with self._open() as video:
            for index, bgr in _decoded(video):
                # Phones and dash cameras vary their rate, so the file's own times count wherever they advance.
                before_s, own_s = own_s, video.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if own_s <= before_s:
                    own_s = before_s + (index - last) / self._own_rate_hz
                last, read, longest_s = index, read + 1, max(longest_s, own_s - before_s)
                rgb = cv2.cvtColor(require_size(self._path, bgr, self.camera), cv2.COLOR_BGR2RGB)
                stamp = index / self._rate_hz if self._rate_hz else own_s
                yield Frame(
                    index,
                    f"{index:06d}",
                    stamp,
                    rgb,
                    self.camera,
                    speed=self._speeds.at(stamp) if self._speeds else None,
                )
        if read <= last:
            _log.warning("%s is damaged: skipped %d of %d frames", self._path, last + 1 - read, last + 1)
        stated_s = self._count / self._own_rate_hz
        # A trimmed MP4 ends early too, but it still holds every packet.
        if own_s + 3 * longest_s < 0.98 * stated_s and self._packets() < self._count:
            _log.warning(
                "%s is cut short, or its sound outlasts its pictures: they end at %.1f of %.1f s",
                self._path,
                own_s,
                stated_s,
            )

    def _packets(self) -> int:
        with self._open() as video:
            video.set(cv2.CAP_PROP_FORMAT, -1)  # not decoded
            return sum(iter(video.grab, False))

    @contextmanager
    def _open(self) -> Iterator[cv2.VideoCapture]:
        video = cv2.VideoCapture(str(self._path.resolve()))  # absolute, so that no name is taken for a URL
        try:
            yield video
        finally:
            video.release()


def _decoded(video: cv2.VideoCapture) -> Iterator[tuple[int, np.ndarray]]:
    """Each frame that can be decoded, and its index among all."""
    index, last = 0, -1
    while index - last <= _MAX_FAILED_READS:
        if (bgr := video.read()[1]) is not None:
            last = index
            yield index, bgr
        index += 1


def _pixel_aspect(video: cv2.VideoCapture) -> float:
    """A pixel's width over its height, once OpenCV has turned the frame upright."""
    width, height = video.get(cv2.CAP_PROP_SAR_NUM), video.get(cv2.CAP_PROP_SAR_DEN)
    if width <= 0 or height <= 0:
        return 1.0
    return height / width if video.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90 else width / height
