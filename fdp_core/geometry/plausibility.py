"""Whether a camera matrix can belong to pictures of a given size."""

import math

import numpy as np

from fdp_core.errors import InputError

_FIELD_OF_VIEW_DEG = (1.0, 170.0)  # across
_MAX_PIXEL_ASPECT = 4.0
_MIN_RESCALING = 1.15  # an uncropped picture's principal point is nearer to its centre than this factor
_SENSOR_SHAPES = (4 / 3, 16 / 9)


def require_possible_focal(matrix: np.ndarray, width: int) -> None:
    fx, fy = matrix[0, 0], matrix[1, 1]
    degrees = math.degrees(2 * math.atan2(width / 2, fx))
    if not _FIELD_OF_VIEW_DEG[0] <= degrees <= _FIELD_OF_VIEW_DEG[1]:
        raise InputError(
            f"the calibration's focal length of {fx:g} px gives {width} pixels a view of {degrees:.1f} degrees: "
            "it must be in pixels, in both K and P"
        )
    if max(fx / fy, fy / fx) > _MAX_PIXEL_ASPECT:
        raise InputError(f"the calibration's focal lengths, fx={fx:g} and fy={fy:g} px, cannot be one camera's")


def require_centred(matrix: np.ndarray, width: int, height: int) -> None:
    """A calibration for another size has its principal point at the centre of that size. A crop's seldom is."""
    cx, cy = matrix[:2, 2]
    centred_in = np.array([2 * cx + 1, 2 * cy + 1])
    scales = centred_in / (width, height)
    if np.abs(scales - 1).max() > 2:
        fault = f"is far outside the {width}x{height} picture"
    elif scales.max() < 0.1:  # as a driver leaves it that fills in only the focal length
        fault = f"is at the corner of the {width}x{height} picture"
    elif _is_rescaled(scales, centred_in):
        fault = f"is the centre of about {centred_in[0]:.0f}x{centred_in[1]:.0f} pixels, not of {width}x{height}"
    else:
        return
    raise InputError(
        f"the calibration's principal point ({cx:g}, {cy:g}) {fault}: is it for another size, or binned twice? "
        "For a true crop, set CameraInfo's roi, or `cropped: true` in the file"
    )


def _is_rescaled(scales: np.ndarray, centred_in: np.ndarray) -> bool:
    """Off centre the same way along both axes: by one factor, or as from a sensor mode of another shape."""
    if not (scales.min() > _MIN_RESCALING or 0 < scales.min() <= scales.max() < 1 / _MIN_RESCALING):
        return False
    logs = np.log(scales)
    one_factor = np.ptp(logs) < 0.3 * abs(logs.mean())  # the further off, the less a lens's own offset can explain
    return bool(one_factor or np.isclose(centred_in[0] / centred_in[1], _SENSOR_SHAPES, rtol=0.06).any())
