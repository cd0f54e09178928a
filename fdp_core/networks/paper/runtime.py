"""The paper's networks on a stream of frames, each of which is encoded once."""

import copy
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from fdp_core.horizons import MAX_STAMP_MISS_S
from fdp_core.networks.base import channels_last
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import Parameters
from fdp_core.networks.runtime.devices import without_tf32
from fdp_core.networks.runtime.tuning import pack_convolutions

if TYPE_CHECKING:
    from fdp_core.networks.paper.clip import ClipNetwork

_MAX_KEPT_FRAMES = 256


@dataclass
class _KeptFrame:
    stamp: float
    rgb: np.ndarray
    encoded: Tensor | None = None


class ClipRuntime:
    def __init__(self, network: "ClipNetwork", device: torch.device, dtype: torch.dtype) -> None:
        self.device, self._dtype, self._settings = device, dtype, network.settings
        self._network = channels_last(copy.deepcopy(network).requires_grad_(False), device)
        self._network.cast_body(dtype)
        pack_convolutions(self._network)
        self._frames: deque[_KeptFrame] = deque(maxlen=_MAX_KEPT_FRAMES)

    def clear(self) -> None:
        self._frames.clear()

    def add(self, frame: FrameInput) -> None:
        self._frames.append(_KeptFrame(frame.stamp, frame.rgb))
        while len(self._frames) > 1 and self._frames[1].stamp <= frame.stamp - self._settings.span_s:
            self._frames.popleft()

    def whole_clip(self) -> list[np.ndarray] | None:
        """Its pictures, oldest first, once the frames reach back as far as a clip should."""
        whole = self._frames[-1].stamp - self._frames[0].stamp >= self._settings.span_s - MAX_STAMP_MISS_S
        return [frame.rgb for frame in self._clip()] if whole else None

    def depth_m(self) -> np.ndarray:
        """(H, W), at the network's horizon after the newest frame."""
        network, clip, encoded = self._network, self._clip(), []
        half = torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32)
        with half, without_tf32(self.device):
            clip[-1].encoded, skips = self._encode(clip[-1])
            for frame in clip:
                if frame.encoded is None:
                    frame.encoded = self._encode(frame)[0]
                encoded.append(frame.encoded)
            outputs = network.depth_branch(network.fuse(torch.stack(encoded, 1)), skips)
        return network.depth_m(outputs)[0, 0].cpu().numpy()

    def load(self, parameters: Parameters) -> None:
        for name, parameter in self._network.named_parameters():
            parameter.copy_(parameters[name])
        pack_convolutions(self._network)
        for frame in self._frames:  # other weights encoded them
            frame.encoded = None

    def _clip(self) -> list[_KeptFrame]:
        """Until the drive is as long as a clip, its first frame stands in for those before it."""
        return [self._frames[index] for index in self._settings.pick_clip([frame.stamp for frame in self._frames])[0]]

    def _encode(self, frame: _KeptFrame) -> tuple[Tensor, list[Tensor]]:
        return self._network.encode(self._network.normalise(torch.from_numpy(frame.rgb).to(self.device)[None]))
