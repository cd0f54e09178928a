"""Opening a video or pictures that may have no calibration."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fdp_core.drives import Drive, DriveOptions, Frame, open_drive
from fdp_core.errors import InputError, UncalibratedError

_GUESS_DEG = 70.0
_MAX_SIGMA = 0.1  # of the focal length, and so of every distance
_EVERY_S, _LONGEST_S = 0.09, 600.0

_log = logging.getLogger(__name__)


def open_with_focal_length(path: Path, options: DriveOptions) -> Drive:
    try:
        return open_drive(path, options)
    except UncalibratedError as error:
        found = estimate_fov(open_drive(path, replace(options, fov=_GUESS_DEG)))
        if found is None:
            raise InputError(f"{error}. It has too few turns to estimate that from") from None
        fov_deg, sigma, turning_s = found
        if sigma > _MAX_SIGMA:
            raise InputError(f"{error}. Its turns suggest --fov {fov_deg:.0f}, but do not agree well enough") from None
    _log.warning(
        "%s has no calibration. Its %.0f s of turns give --fov %.1f; distances are uncertain by %.0f%% for that, "
        "and by more if the lens distorts", path, turning_s, fov_deg, 100 * sigma,
    )  # fmt: skip
    return open_drive(path, replace(options, fov=fov_deg))


def estimate_fov(drive: Drive) -> tuple[float, float, float] | None:
    """Degrees across, the focal length's sigma as a share, and the seconds of turns that they come from."""
    import torch

    from fdp_core.networks.inputs import Preprocessor
    from fdp_core.networks.model_files import load_model
    from fdp_core.perception.focal_length import estimate_focal_length

    network, camera = load_model().network, drive.camera
    preprocess = Preprocessor(camera, network.settings.input_size)
    frames = (preprocess(frame.rgb, frame.stamp or 0.0) for frame in _spaced(drive))
    if (found := estimate_focal_length(frames, network.runtime(torch.device("cpu"), torch.float32))) is None:
        return None
    return math.degrees(2 * math.atan(camera.width / 2 / camera.fx / found.factor)), found.sigma, found.turning_s


def _spaced(drive: Drive) -> Iterator[Frame]:
    first_s = last_s = -math.inf
    for frame in drive:
        if frame.stamp is None or (frame.stamp > first_s + _LONGEST_S and math.isfinite(first_s)):
            return
        first_s = first_s if math.isfinite(first_s) else frame.stamp
        if frame.stamp > last_s + _EVERY_S:
            last_s = frame.stamp
            yield frame
