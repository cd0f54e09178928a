"""Camera frames in, future depth out. The node, the command line and evaluation all run this."""

import copy
import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch

from fdp_core.adaptation.settings import AdaptationConfig, AdaptationMode
from fdp_core.drives.base import Drive, Frame
from fdp_core.drives.mask_files import read_mask
from fdp_core.errors import InputError, StaleFrameError
from fdp_core.files import require_new
from fdp_core.forecasting.forecast import Forecast
from fdp_core.forecasting.vehicle import Vehicle
from fdp_core.geometry.camera import Camera
from fdp_core.networks.model_files import load_model, save_model
from fdp_core.networks.protocol import Model
from fdp_core.networks.runtime.devices import choose_device, fastest_dtype
from fdp_core.networks.runtimes import choose_runtime
from fdp_core.perception.health import ClockMonitor, Health, PictureMonitor
from fdp_core.perception.scene import Scene
from fdp_core.perception.settings import HealthSettings, PitchSettings
from fdp_core.perception.viewpoint import Mount, Viewpoint, mount_pose
from fdp_core.pipelines import PIPELINES

type Mask = str | Path | np.ndarray

_log = logging.getLogger(__name__)


class Forecaster:
    """Forecasts depth for one camera, frame by frame, and adapts to the drive.

    Adaptation runs on a thread of its own, and its weights are due at a set time of the drive. By default `step` waits
    for weights that are overdue, which makes runs repeatable. With `realtime=True` it never waits. `adapt="scale"`
    takes no gradients. `camera_height`, in metres above the road, gives adaptation its scale where odometry does not.

    `mount` is the camera's x, y, z, roll, pitch, yaw on the vehicle, or the 4x4 base_from_optical: a rolled or pitched
    picture is then turned upright inside. `mask` is a picture that is black where the camera shows no world.
    `vehicle` has the size that plans are checked with. `runtime` is `torch`, or a provider of ONNX Runtime.

    Without `horizons` it gives the model's own. `outputs` names what the model gives beside depth.
    """

    def __init__(
        self,
        camera: Camera,
        horizons: Iterable[float] | None = None,
        model: str | Path | Model | None = None,
        device: str = "auto",
        adapt: AdaptationMode = "on",
        realtime: bool = False,
        camera_height: float | None = None,
        precision: Literal["auto", "fp32"] = "auto",
        *,
        runtime: str = "auto",
        vehicle: Vehicle | None = None,
        mount: Mount | None = None,
        mask: Mask | None = None,
    ) -> None:
        config = AdaptationConfig(mode=adapt, realtime=realtime, camera_height_m=camera_height)
        if precision not in ("auto", "fp32"):
            raise InputError(f"precision must be 'auto' or 'fp32', not {precision!r}")
        self.device = choose_device(device)
        self.dtype = fastest_dtype(self.device) if precision == "auto" else torch.float32
        self._model = model if isinstance(model, Model) else load_model(model)
        settings = self._model.network.settings
        self.horizons, self.outputs = settings.horizons(horizons), settings.outputs
        self._config = config
        self._runtime, self.runtime = choose_runtime(self._model.network, runtime, self.device, self.dtype)
        self._begin(camera, vehicle or Vehicle(), mount, mask)

    def _begin(self, camera: Camera, vehicle: Vehicle, mount: Mount | None, mask: Mask | None) -> None:
        if not isinstance(vehicle, Vehicle):
            raise InputError(f"vehicle must be a Vehicle, not {type(vehicle).__name__}")
        self._pipeline = PIPELINES[self._model.network.settings.kind](self._model, self._runtime, self._config, vehicle)
        self.vehicle, self.adapter = vehicle, self._pipeline.adapter
        self._last_scene: Scene | None = None
        self._mask = None if mask is None else read_mask(mask)
        self.set_camera(camera, mount)

    def for_another_camera(self, camera: Camera, mount: Mount | None = None, mask: Mask | None = None) -> Self:
        """A forecaster that shares this one's network, and adapts by itself. The two may not step at the same time."""
        if "clouds" not in self.outputs:
            raise InputError("this model gives depth alone, and so serves one camera only")
        other = copy.copy(self)
        other._runtime = self._runtime.for_another_camera()
        other._begin(camera, self.vehicle, mount, mask)
        return other

    def set_camera(self, camera: Camera, mount: Mount | None = None) -> None:
        """Follows a change of resolution, calibration or mounting. What was adapted stays."""
        pose, input_size = None if mount is None else mount_pose(mount), self._model.network.settings.input_size
        self._viewpoint = Viewpoint(camera, pose, self._mask, input_size, PitchSettings())
        self._clock = ClockMonitor(HealthSettings())
        self._clear_history()

    def follow(self, camera: Camera, mount: np.ndarray | None) -> None:
        """The same for every frame of a stream, where little changes. With no mount, the last one holds."""
        if camera != self.camera or not (mount is None or self._viewpoint.takes(mount)):
            self.set_camera(camera, self._viewpoint.mount if mount is None else mount)
        elif mount is not None:
            self._viewpoint.mount = mount

    @property
    def camera(self) -> Camera:
        return self._viewpoint.camera

    @property
    def mount(self) -> np.ndarray | None:
        """4x4 base_from_optical."""
        return self._viewpoint.mount

    @property
    def view(self) -> Camera:
        """The grid that forecasts are on."""
        preprocess = self._viewpoint.preprocess
        return preprocess.view if preprocess.levelling is None else preprocess.levelling.view

    def reset(self) -> None:
        """Starts a new drive, from the model's own weights."""
        self.adapter.reset()
        self.set_camera(self.camera, self._viewpoint.mount)

    def save_model(self, path: str | Path) -> None:
        """Writes the model, with what has been adapted, as a new model file. `step` may run meanwhile."""
        require_new(path := Path(path))
        save_model(self._model, path, self.adapter.adapted)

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
        frame = self._viewpoint.preprocess(rgb, stamp, pose, speed, self.mount)
        if clock_jump_s := self._clock.jump_s(stamp):
            self._clear_history()
        health = Health(self._picture.fault(frame, self._last_scene), clock_jump_s=clock_jump_s)
        self.adapter.swap_in_due_weights(stamp)
        drawn = [horizon for horizon in self.horizons if images_for is None or horizon in images_for]
        forecast = self._pipeline.step(frame, health, self.vehicle, self.horizons, drawn)
        if forecast.scene is not None:
            self._last_scene = forecast.scene
            if self._viewpoint.learn(forecast.scene):
                self.adapter.reset()  # it has learned from a tilted view
                self._clear_history()
        return forecast

    def _clear_history(self) -> None:
        self._pipeline.start(self._viewpoint.preprocess.view)
        self._picture, self._last_scene = PictureMonitor(HealthSettings()), None
        self.adapter.restart_clock()


def forecast_drive(
    forecaster: Forecaster, drive: Drive, odometry: bool = True, on_frame: Callable[[], object] = lambda: None
) -> Iterator[tuple[Frame, Forecast]]:
    """Every frame's forecast, from the model's own weights on. Late and repeated frames are dropped."""
    forecaster.reset()
    used = dropped = 0
    for frame in drive:
        on_frame()
        forecaster.follow(frame.camera, frame.mount)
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
