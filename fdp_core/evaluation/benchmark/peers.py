"""What users would run instead. The weights are random, which changes no timing."""

import numpy as np
import torch

from fdp_core.evaluation.benchmark.timing import time_ms
from fdp_core.networks.factory import build_network
from fdp_core.networks.hub import import_transformers
from fdp_core.networks.paper.settings import ClipSettings, FirstClipSettings
from fdp_core.networks.protocol import Model
from fdp_core.networks.runtime.compiling import Compiled, exported, find_provider
from fdp_core.networks.runtime.devices import fastest_dtype


def depth_anything_ms(device: torch.device, repeats: int) -> float:
    """Depth Anything V2 Small at 504x280, in its fastest precision, with no preprocessing."""
    transformers = import_transformers("timing Depth Anything")
    network = transformers.DepthAnythingForDepthEstimation(transformers.DepthAnythingConfig()).eval()
    pixels, medians = torch.randn(1, 3, 280, 504), []
    for dtype in dict.fromkeys((torch.float32, fastest_dtype(device))):
        network.to(device, dtype)
        calls = [lambda dtype=dtype: network(pixels.to(device, dtype)).predicted_depth.cpu()] * (repeats + 2)
        medians.append(float(np.median(time_ms(calls, 2))))
    return min(medians)


def compiled_depth_anything_ms(repeats: int) -> float:
    """The same in ONNX Runtime, on the CPU."""
    transformers, provider = import_transformers("timing Depth Anything"), find_provider("cpu")
    network, pixels = (
        _DepthAlone(transformers.DepthAnythingForDepthEstimation(transformers.DepthAnythingConfig())),
        torch.randn(1, 3, 280, 504),
    )
    run = Compiled(exported(network, "Depth Anything", lambda: [(pixels, ())]), network.state_dict(), provider)
    return float(np.median(time_ms([lambda: run(pixels.numpy())] * (repeats + 1), 1)))


class _DepthAlone(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network(pixels).predicted_depth


def paper_model() -> Model:
    """The network of params/recipes/paper-3dcnn.yaml."""
    settings = ClipSettings(architecture="conv3d", encoder="vgg19.tv_in1k", widths=(256, 256, 128, 64, 32))
    return Model(build_network(settings).eval(), FirstClipSettings())


def as_written_ms(model: Model, device: torch.device, repeats: int) -> float:
    """All four frames encoded each time, in fp32."""
    network = model.network.to(device)
    clip = torch.randint(256, (1, 4, *network.settings.size[::-1], 3), dtype=torch.uint8)
    return float(np.median(time_ms([lambda: network.depth_m(network(clip.to(device))[0]).cpu()] * (repeats + 1), 1)))
