"""Running a forecaster over a whole drive."""

import logging
from collections.abc import Callable, Iterator

from fdp_core.drives import Drive, Frame
from fdp_core.errors import InputError, StaleFrameError
from fdp_core.forecaster import Forecaster
from fdp_core.forecasting.forecast import Forecast

_log = logging.getLogger(__name__)


def forecast_drive(
    forecaster: Forecaster, drive: Drive, odometry: bool = True, on_frame: Callable[[], object] = lambda: None
) -> Iterator[tuple[Frame, Forecast]]:
    """Every frame's forecast, from the model's own weights on. Late and repeated frames are dropped."""
    forecaster.reset()
    used = dropped = 0
    for frame in drive:
        on_frame()
        if frame.camera != forecaster.camera:
            forecaster.set_camera(frame.camera)
        if frame.stamp is None:
            if any(forecaster.horizons):
                raise InputError(f"{drive.name} has no times.txt: give --rate, or --horizons 0 for unrelated stills")
            forecaster.reset()
        pose, speed = (frame.pose, frame.speed) if odometry else (None, None)
        try:
            forecast = forecaster.step(frame.rgb, frame.stamp or 0.0, pose, speed=speed)
        except StaleFrameError:
            dropped += 1
            continue
        used += 1
        yield frame, forecast
    if not used:
        raise InputError(f"{drive.name} has no frame that can be read")
    if dropped and used == 1:
        raise InputError(f"{drive.name}: the frames' stamps do not advance; are they all zero?")
    if dropped:
        _log.warning("%s: dropped %d late or repeated frames", drive.name, dropped)
