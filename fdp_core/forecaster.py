"""Camera frames in, future depth out. The node, the command line and evaluation all run this."""

import math
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from fdp_core.adaptation.adapter import Adapting
from fdp_core.camera import Camera, Resampler
from fdp_core.devices import choose_device, fastest_dtype
from fdp_core.errors import InputError, StaleFrameError
from fdp_core.forecasting.forecast import Forecast
from fdp_core.networks.clip import ClipNetwork
from fdp_core.pipelines import ClipPipeline, GeometricPipeline
from fdp_core.poses import is_rigid
from fdp_core.watch import PictureWatch
from fdp_core.weights import Model, load_model, save_new_model

_MAX_LATENESS_S = 0.45  # a frame further back than this is a clock that jumped
_MAX_GAP_S = 2.5


class Forecaster:
    """Forecasts depth for one camera, frame by frame, and adapts to the drive.

    Adaptation runs on a thread of its own, and its weights are due at a set time of the drive. By default `step` waits
    for weights that are overdue, which makes runs repeatable. With `realtime=True` it never waits. `adapt="scale"`
    takes no gradients. `camera_height`, in metres above the road, gives adaptation its scale where odometry does not.

    Without `horizons` it gives the model's own. `outputs` names what the model gives beside depth.
    """

    def __init__(
        self,
        camera: Camera,
        horizons: Iterable[float] | None = None,
        model: str | Path | Model | None = None,
        device: str = "auto",
        adapt: Literal["on", "scale", "off"] = "on",
        realtime: bool = False,
        camera_height: float | None = None,
        precision: Literal["auto", "fp32"] = "auto",
    ) -> None:
        if adapt not in ("on", "scale", "off"):
            raise InputError(f"adapt must be 'on', 'scale' or 'off', not {adapt!r}")
        if camera_height is not None and not 0.05 <= camera_height <= 10:
            raise InputError(f"the camera's height above the road must be 0.05 to 10 m, not {camera_height}")
        if precision not in ("auto", "fp32"):
            raise InputError(f"precision must be 'auto' or 'fp32', not {precision!r}")
        self.device = choose_device(device)
        self.dtype = fastest_dtype(self.device) if precision == "auto" else torch.float32
        model = model if isinstance(model, Model) else load_model(model)
        self._settings = model.network.settings
        self.horizons, self.outputs = self._settings.horizons(horizons), self._settings.outputs
        pipeline = ClipPipeline if isinstance(model.network, ClipNetwork) else GeometricPipeline
        adapting = Adapting(adapt != "off", adapt != "scale", realtime, camera_height, self.device)
        self._pipeline = pipeline(model, self.dtype, adapting)
        self.adapter = self._pipeline.adapter
        self._stamp: float | None = None
        self._stale_stamp: float | None = None
        self.clock_jump_s = 0.0  # by how much the last frame's stamp jumped, if that cleared the history
        self.set_camera(camera)

    def set_camera(self, camera: Camera) -> None:
        """Follows a change of resolution or calibration. What was adapted stays."""
        self.camera = camera
        self._resample = Resampler(camera, *self._settings.input_size(camera))
        self._clear_history()

    @property
    def view(self) -> Camera:
        """The grid that frames are resampled to, and that forecasts are on."""
        return self._resample.view

    def reset(self) -> None:
        """Starts a new drive, from the model's own weights."""
        self.adapter.reset()
        self._clear_history()

    def save_model(self, path: str | Path) -> None:
        """Writes the model, with what has been adapted, as a new model file."""
        save_new_model(self.adapter.adapted_model(), Path(path))

    def close(self) -> None:
        """Ends the adaptation thread, which otherwise ends with the forecaster."""
        self.adapter.close()

    @torch.no_grad()
    def step(
        self,
        rgb: np.ndarray,
        stamp: float,
        pose: np.ndarray | None = None,
        *,
        speed: float | None = None,
        images_for: Collection[float] | None = None,
    ) -> Forecast:
        """Takes an (H, W, 3) uint8 frame and its time in seconds.

        `pose` is the 4x4 optical frame in odom. Without it motion comes from the images, scaled by `speed` in m/s if
        given. `images_for` limits the horizons that get a depth image. A late or repeated frame raises
        `StaleFrameError`, and changes nothing.
        """
        pose = None if pose is None else np.asarray(pose, np.float64)
        self._check(rgb, stamp, pose, speed)
        self.clock_jump_s = 0.0
        self._follow_clock(stamp)
        self.adapter.swap_in_due_weights(stamp)
        image = self._resample(np.ascontiguousarray(rgb))
        drawn = [horizon for horizon in self.horizons if images_for is None or horizon in images_for]
        fault = self._watch.fault(image, stamp, pose, speed)
        forecast = self._pipeline.step(image, stamp, pose, speed, self.horizons, drawn, trusted=not fault)
        return forecast.doubted(fault) if fault else forecast

    def _check(self, rgb: np.ndarray, stamp: float, pose: np.ndarray | None, speed: float | None) -> None:
        shape = (self.camera.height, self.camera.width, 3)
        if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.shape != shape:
            found = f"{rgb.dtype} {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            raise InputError(f"the frame must be a uint8 array of shape {shape}, as calibrated, not {found}")
        if not math.isfinite(stamp):
            raise InputError(f"the stamp must be a time in seconds, not {stamp}")
        if pose is not None and not is_rigid(pose):
            raise InputError("the pose must be a finite, rigid 4x4 transform")
        if speed is not None and not math.isfinite(speed):
            raise InputError(f"the speed must be finite, not {speed}")

    def _follow_clock(self, stamp: float) -> None:
        if self._stamp is not None and stamp <= self._stamp:
            # One old frame is late. A second that follows on from it means that time has started again.
            restarted = self._stale_stamp is not None and self._stale_stamp < stamp < self._stamp
            if self._stamp - stamp <= _MAX_LATENESS_S and not restarted:
                self._stale_stamp = stamp
                raise StaleFrameError(f"a frame stamped {stamp:.3f} s is no newer than the one at {self._stamp:.3f} s")
        if self._stamp is not None and not 0 < stamp - self._stamp <= _MAX_GAP_S:
            self.clock_jump_s = stamp - self._stamp
            self._clear_history()
        self._stamp, self._stale_stamp = stamp, None

    def _clear_history(self) -> None:
        self._pipeline.start(self._resample.view)
        self._stamp = self._stale_stamp = None
        self._watch = PictureWatch()
        self.adapter.restart_clock()
