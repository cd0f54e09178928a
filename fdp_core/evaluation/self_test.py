"""A few synthetic frames on the chosen device, against the same in torch on the CPU in fp32."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fdp_core.drives.base import Frame
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.errors import InputError
from fdp_core.forecaster import Forecaster
from fdp_core.networks.model_files import load_model
from fdp_core.networks.protocol import Model

_FRAMES = 6
_TOLERANCE = 0.02  # of the depth. Half precision differs by a tenth of this


class Comparison(NamedTuple):
    device: str
    runtime: str
    difference: float  # the mean relative one, in the worst horizon
    step_ms: float

    def require_agreement(self) -> None:
        if not self.difference <= _TOLERANCE:
            raise InputError(
                f"on {self.device} in {self.runtime}, depth differs from the CPU's by {self.difference:.1%}: "
                "check the driver and torch's build, or use the device cpu"
            )


def compare_with_cpu(model: str | Path | Model | None, device: str, runtime: str) -> Comparison:
    model, frames = model if isinstance(model, Model) else load_model(model), list(SyntheticDrive(frames=_FRAMES))
    tested = Forecaster(frames[0].camera, None, model, device, "off", runtime=runtime)
    found_m, step_ms = _run(tested, frames)
    expected_m, _ = _run(
        Forecaster(frames[0].camera, None, model, "cpu", "off", precision="fp32", runtime="torch"), frames
    )
    return Comparison(
        str(tested.device), tested.runtime, float(np.abs(found_m / expected_m - 1).mean((1, 2)).max()), step_ms
    )


def _run(forecaster: Forecaster, frames: list[Frame]) -> tuple[np.ndarray, float]:
    """The last frame's depth images, and the quickest step after the first, which has no motion to work on."""
    times_s = []
    for frame in frames:
        started = time.perf_counter()
        forecast = forecaster.step(frame.rgb, frame.stamp or 0.0, frame.pose)
        times_s.append(time.perf_counter() - started)
    forecaster.close()
    return np.minimum(list(forecast.depth.values()), 80), 1e3 * min(times_s[1:])
