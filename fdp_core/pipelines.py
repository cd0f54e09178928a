"""From a resampled frame to a forecast, for each kind of network."""

import copy
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from fdp_core.adaptation.adapter import Adapting
from fdp_core.adaptation.continual import ContinualAdapter
from fdp_core.adaptation.first_clip import FirstClipAdapter
from fdp_core.adaptation.inner_loop import Parameters
from fdp_core.adaptation.scale import ScaleAdapter
from fdp_core.camera import Camera
from fdp_core.errors import InputError
from fdp_core.forecasting.forecast import Forecast
from fdp_core.forecasting.stage import ForecastStage
from fdp_core.horizons import MAX_STAMP_MISS_S
from fdp_core.networks.base import channels_last
from fdp_core.networks.clip import ClipNetwork, Head
from fdp_core.networks.default import DefaultNetwork, view_geometry
from fdp_core.networks.hub import HubInference, HubNetwork
from fdp_core.networks.inference import InferenceNetwork
from fdp_core.networks.tuning import pack_convolutions
from fdp_core.weights import Model

_MAX_KEPT_FRAMES = 256


class GeometricPipeline:
    """A network gives the present, and geometry moves it to any horizon."""

    def __init__(self, model: Model, dtype: torch.dtype, adapting: Adapting) -> None:
        network = model.network
        device = self._device = adapting.device
        self._max_depth_m = network.settings.max_depth_m
        self._network: InferenceNetwork | HubInference
        self.adapter: ScaleAdapter
        if isinstance(network, HubNetwork):
            self._network, self.adapter = HubInference(network, device, dtype), ScaleAdapter(model, adapting)
        else:
            assert isinstance(network, DefaultNetwork)
            self._network = live = InferenceNetwork(network, device, dtype)
            self.adapter = (
                ContinualAdapter(model, adapting, live) if adapting.gradients else ScaleAdapter(model, adapting)
            )

    def start(self, view: Camera) -> None:
        self._view = view
        self._stage = ForecastStage(view, self._max_depth_m, self._device, self._network.refiner)

    def step(
        self,
        image: np.ndarray,
        stamp: float,
        pose: np.ndarray | None,
        speed: float | None,
        horizons: Sequence[float],
        drawn: Sequence[float],
        trusted: bool = True,
    ) -> Forecast:
        geometry = view_geometry([self._view], self.adapter.horizon)
        features, log_depth, log_error = self._network(image, geometry)
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) * np.uint8(trusted)  # nothing is tracked in a bad picture
        log_depth = log_depth + self.adapter.log_scale
        forecast, evidence = self._stage.step(stamp, grey, log_depth, log_error, pose, speed, horizons, drawn)
        if trusted:
            self.adapter.observe(stamp, features, geometry, evidence)
        return forecast


@dataclass
class _KeptFrame:
    stamp: float
    image: np.ndarray
    encoded: Tensor | None = None


class ClipPipeline:
    """The paper's networks give their one horizon from a clip of frames, each of which is encoded once."""

    def __init__(self, model: Model, dtype: torch.dtype, adapting: Adapting) -> None:
        assert isinstance(model.network, ClipNetwork)
        if not adapting.gradients or adapting.camera_height_m:
            raise InputError("the paper's networks adapt by gradients alone: they take no scale and no camera height")
        device = self._device = adapting.device
        self._dtype, self._settings = dtype, model.network.settings
        self._network = channels_last(copy.deepcopy(model.network).requires_grad_(False), device)
        for layer in self._network.modules():
            if isinstance(layer, nn.Conv2d | nn.Conv3d) and not isinstance(layer, Head):
                layer.to(dtype)  # or autocast would convert the weights for every frame
        pack_convolutions(self._network)
        self._frames: deque[_KeptFrame] = deque(maxlen=_MAX_KEPT_FRAMES)
        self.adapter = FirstClipAdapter(model, adapting, partial(_go_live, self._network, self._frames))

    def start(self, view: Camera) -> None:
        self._view = view
        self._frames.clear()

    def step(
        self,
        image: np.ndarray,
        stamp: float,
        pose: np.ndarray | None,
        speed: float | None,
        horizons: Sequence[float],
        drawn: Sequence[float],
        trusted: bool = True,
    ) -> Forecast:
        frames, settings = self._frames, self._settings
        frames.append(_KeptFrame(stamp, image))
        while len(frames) > 1 and frames[1].stamp <= stamp - settings.span_s:
            frames.popleft()
        # Until the drive is as long as a clip, its first frame stands in for those before it.
        clip = [frames[index] for index in settings.pick_clip([frame.stamp for frame in frames])[0]]
        depth = {horizon: self._depth_m(clip) for horizon in drawn}
        if trusted and stamp - frames[0].stamp >= settings.span_s - MAX_STAMP_MISS_S:
            self.adapter.observe([frame.image for frame in clip], stamp)
        return Forecast(stamp, self._view, depth)

    def _depth_m(self, clip: list[_KeptFrame]) -> np.ndarray:
        network, encoded = self._network, []
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            clip[-1].encoded, skips = self._encode(clip[-1])
            for frame in clip:
                if frame.encoded is None:
                    frame.encoded = self._encode(frame)[0]
                encoded.append(frame.encoded)
            outputs = network.depth_branch(network.fuse(torch.stack(encoded, 1)), skips)
        return network.depth_m(outputs)[0, 0].cpu().numpy()

    def _encode(self, frame: _KeptFrame) -> tuple[Tensor, list[Tensor]]:
        return self._network.encode(self._network.normalise(torch.from_numpy(frame.image).to(self._device)[None]))


def _go_live(network: ClipNetwork, frames: deque[_KeptFrame], parameters: Parameters) -> None:
    for name, parameter in network.named_parameters():
        parameter.copy_(parameters[name])
    pack_convolutions(network)
    for frame in frames:  # other weights encoded them
        frame.encoded = None
