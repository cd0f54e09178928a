"""A frozen vision transformer's view of each frame. It is kept on disk, since it is most of a teacher's cost."""

import hashlib
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.drives.base import Frame
from fdp_core.files import write_atomically
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.resampling import Resampler
from fdp_core.networks.hub import HubModel
from fdp_core.networks.runtime.devices import fastest_dtype

TOKEN_PX = 16  # in the picture that the head sees
LAYERS = 4
_TOKENS_PER_FOCAL = 21.5
_MAX_TOKENS = 1024


class Encoded(NamedTuple):
    rgb: np.ndarray  # (H, W, 3) uint8
    view: Camera
    tokens: Tensor  # (LAYERS * width, H / 16, W / 16)


class FrozenBackbone:
    def __init__(self, name: str, device: torch.device, cache: Path) -> None:
        self._name, self._cache = name, cache
        self._hub = HubModel("AutoModel", name)
        self._hub.model.to(device, fastest_dtype(device))
        self.channels: int = LAYERS * self._hub.model.config.hidden_size

    @torch.no_grad()
    def __call__(self, frame: Frame) -> Encoded:
        columns, rows = _grid(frame.camera)
        patch_px = self._hub.model.config.patch_size
        rgb = Resampler(frame.camera, columns * patch_px, rows * patch_px)(frame.rgb)
        path = self._cache / hashlib.sha256(f"{self._name}{rgb.shape}".encode() + rgb.tobytes()).hexdigest()
        if not path.exists():
            pixels = self._hub.pixels(rgb, do_resize=False, do_center_crop=False)
            states = self._hub.model(pixels, output_hidden_states=True).hidden_states
            chosen = torch.cat([states[(len(states) - 1) * (part + 1) // LAYERS] for part in range(LAYERS)])
            patches = functional.layer_norm(chosen[:, -rows * columns :].float(), chosen.shape[-1:])
            tokens = patches.transpose(0, 1).reshape(rows, columns, -1).to("cpu", torch.bfloat16).contiguous()
            write_atomically(path, safetensors.torch.save({"tokens": tokens}))
        resample = Resampler(frame.camera, columns * TOKEN_PX, rows * TOKEN_PX)
        return Encoded(resample(frame.rgb), resample.view, safetensors.torch.load_file(path)["tokens"].permute(2, 0, 1))


def _grid(camera: Camera) -> tuple[int, int]:
    """Columns and rows. Every camera is seen at one focal length, as far as the budget allows."""
    span_x, span_y = camera.width / camera.fx, camera.height / camera.fy
    density = min(_TOKENS_PER_FOCAL, math.sqrt(_MAX_TOKENS / (span_x * span_y)))
    return max(2, round(density * span_x)), max(2, round(density * span_y))
