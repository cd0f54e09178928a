"""A video file as a drive."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from fdp_core.drives.base import Drive, Frame
from fdp_core.drives.image_files import require_size
from fdp_core.drives.options import DriveOptions
from fdp_core.errors import InputError

VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".m4v", ".webm", ".mpg", ".mpeg", ".ts", ".wmv")

_log = logging.getLogger(__name__)


class VideoDrive(Drive):
    def __init__(self, path: Path, options: DriveOptions) -> None:
        self.name, self._path, self._rate_hz = path.stem, path, options.rate
        with self._open() as video:
            self._count = max(0, int(video.get(cv2.CAP_PROP_FRAME_COUNT)))
            self._own_rate_hz = video.get(cv2.CAP_PROP_FPS) or 30.0
            found, first = video.read()
        if not found:
            raise InputError(f"{path} is not a readable video")
        self.camera = options.stated_camera(path, first.shape[1], first.shape[0])

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Frame]:
        index, stamp = 0, -1.0
        with self._open() as video:
            while (bgr := video.read()[1]) is not None:
                # Phones and dash cameras vary their rate, so the file's own times count wherever they advance.
                own_s = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if self._rate_hz:
                    stamp = index / self._rate_hz
                else:
                    stamp = own_s if own_s > stamp else stamp + 1 / self._own_rate_hz
                rgb = cv2.cvtColor(require_size(self._path, bgr, self.camera), cv2.COLOR_BGR2RGB)
                yield Frame(index, f"{index:06d}", stamp, rgb, self.camera)
                index += 1
        if index < 0.98 * self._count - 2:  # the count is an estimate in some containers
            _log.warning("%s is cut short or damaged: read %d of %d frames", self._path, index, self._count)

    @contextmanager
    def _open(self) -> Iterator[cv2.VideoCapture]:
        video = cv2.VideoCapture(str(self._path.resolve()))  # absolute, so that no name is taken for a URL
        try:
            yield video
        finally:
            video.release()
