"""From a frame's input to its forecast, for each kind of network."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol

import numpy as np

from fdp_core.adaptation.adapter import Adapter
from fdp_core.adaptation.continual import ContinualAdapter
from fdp_core.adaptation.first_clip import FirstClipAdapter
from fdp_core.adaptation.settings import AdaptationConfig
from fdp_core.forecasting.depth_images import DepthImages
from fdp_core.forecasting.forecast import Basis, Forecast, filled
from fdp_core.forecasting.grounding import Grounding
from fdp_core.forecasting.settings import ImageSettings
from fdp_core.forecasting.vehicle import Vehicle
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.settings import RoadSettings
from fdp_core.horizons import ByHorizon
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.paper.runtime import ClipRuntime
from fdp_core.networks.protocol import Model, PresentRuntime
from fdp_core.perception.builder import SceneBuilder
from fdp_core.perception.health import Health
from fdp_core.perception.settings import PerceptionSettings


class Pipeline(Protocol):
    @property
    def adapter(self) -> Adapter: ...

    def start(self, view: Camera) -> None:
        """Forgets the frames so far. What was adapted stays."""

    def step(
        self,
        frame: FrameInput,
        health: Health,
        vehicle: Vehicle,
        horizons: Sequence[float],
        images_for: Collection[float],
    ) -> Forecast: ...


class ScenePipeline:
    """A network gives the present, perception makes a scene of it, and that is moved to any horizon."""

    def __init__(self, model: Model, runtime: PresentRuntime, config: AdaptationConfig, vehicle: Vehicle) -> None:
        self._runtime, self._max_depth_m = runtime, model.network.settings.max_depth_m
        road = RoadSettings()
        road = road.model_copy(update={"clearance_m": min(road.clearance_m, vehicle.lowest_obstacle_m)})
        self._settings = PerceptionSettings(road=road)
        self.adapter = ContinualAdapter(model, self._runtime, config, self._settings)
        self._camera_height_m = config.camera_height_m
        self._draw: DepthImages | None = None

    def start(self, view: Camera) -> None:
        self._builder = SceneBuilder(view, self._max_depth_m, self._settings, self._camera_height_m)
        self._grounding = Grounding(self._camera_height_m)
        if self._draw is None or self._draw.view != view:  # or its CUDA graphs would have to be recorded again
            self._draw = DepthImages(view, self._runtime.device, self._runtime.refiner, ImageSettings())

    def step(
        self,
        frame: FrameInput,
        health: Health,
        vehicle: Vehicle,
        horizons: Sequence[float],
        images_for: Collection[float],
    ) -> Forecast:
        assert self._draw is not None
        present = self.adapter.present_depth(frame)
        scene, evidence = self._builder.step(frame, present, health)
        ground, pasts = self._grounding.step(scene, vehicle, frame.mount)
        forecast = Forecast.of(Basis(ground, pasts, self._draw, frame.levelling), horizons, images_for)
        if not (scene.health.fault or scene.health.warnings):
            self.adapter.observe(frame, present, evidence)
        return forecast


class ClipPipeline:
    """The paper's networks give their one horizon straight from a clip of frames."""

    def __init__(self, model: Model, runtime: ClipRuntime, config: AdaptationConfig, vehicle: Vehicle) -> None:
        self._runtime = runtime
        self.adapter = FirstClipAdapter(model, self._runtime, config)

    def start(self, view: Camera) -> None:
        self._runtime.clear()

    def step(
        self,
        frame: FrameInput,
        health: Health,
        vehicle: Vehicle,
        horizons: Sequence[float],
        images_for: Collection[float],
    ) -> Forecast:
        view = frame.view if frame.levelling is None else frame.levelling.view
        if health.fault:
            self._runtime.clear()  # so that no clip has this frame in it, to forecast from or to adapt on
            return Forecast(frame.stamp, view, health, filled(view, images_for, np.nan))
        self._runtime.add(frame)
        depth = ByHorizon({horizon: self._runtime.depth_m() for horizon in images_for})
        if frame.hidden is not None:
            for depth_m in depth.values():
                depth_m[frame.hidden.repeat(2, 0).repeat(2, 1)] = np.nan
        if clip := self._runtime.whole_clip():
            self.adapter.observe(clip, frame.stamp)
        if frame.levelling is not None:
            depth = ByHorizon({horizon: frame.levelling(depth_m) for horizon, depth_m in depth.items()})
        return Forecast(frame.stamp, view, health, depth)


PIPELINES: dict[str, Callable[[Model, Any, AdaptationConfig, Vehicle], Pipeline]] = {
    "present": ScenePipeline,
    "clip": ClipPipeline,
}
