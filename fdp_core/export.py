"""A model's network as one ONNX graph with static shapes, checked against the forecaster."""

import logging
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fdp_core.camera import Camera
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.errors import InputError
from fdp_core.forecaster import Forecaster
from fdp_core.forecasting.present import NEAREST_M, SKY_M
from fdp_core.networks.clip import ClipNetwork
from fdp_core.networks.default import DefaultNetwork, view_geometry
from fdp_core.weights import Model

_TOLERANCE = 1e-3


class _Present(nn.Module):
    outputs = ("depth_m", "log_error")

    def __init__(self, network: DefaultNetwork, view: Camera) -> None:
        super().__init__()
        self.network, self.geometry = network, view_geometry([view], network.settings.horizon)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        network = self.network
        log_depth, log_error = network.decoder(network.encoder(network.normalise(rgb.float())), self.geometry)
        halves = torch.cat([torch.exp(-log_depth).clamp(1 / SKY_M, 1 / NEAREST_M), log_error], 1)
        inverse, log_error = functional.interpolate(halves, scale_factor=2.0, mode="bilinear").unbind(1)
        return 1 / inverse, log_error


class _Clip(nn.Module):
    outputs = ("depth_m",)

    def __init__(self, network: ClipNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> Tensor:
        return self.network.depth_m(self.network(rgb.float()[None])[0])[:, 0]


def export_onnx(model: Model, camera: Camera) -> tuple[bytes, Camera, float]:
    """The graph, the view that its images must be resampled to, and how far it is from the forecaster."""
    try:
        import onnxruntime
        import onnxscript  # noqa: F401 (the exporter's)
    except ImportError:
        raise InputError("export needs onnxscript and onnxruntime: pip install 'fdp[export]'") from None
    network, ideal = model.network, replace(camera, lens=None)
    if not isinstance(network, DefaultNetwork | ClipNetwork):
        raise InputError("a model of transformers has its own exporter")
    view = ideal.resized(*network.settings.input_size(ideal))
    rgb = SyntheticDrive(camera=view, frames=1).frame(0).rgb
    frames = network.settings.frames if isinstance(network, ClipNetwork) else 1
    graph = _Clip(network) if isinstance(network, ClipNetwork) else _Present(network, view)
    images = np.stack([rgb] * frames)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(
        graph.eval(),
        (torch.from_numpy(images),),
        input_names=["rgb"],
        output_names=graph.outputs,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    content = program.model_proto.SerializeToString()

    onnxruntime.disable_telemetry_events()
    runtime = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    exported_m = runtime.run(None, {"rgb": images})[0][0]
    forecaster = Forecaster(view, None, model, "cpu", "off", precision="fp32")
    expected_m = forecaster.step(rgb, 0.0).depth[forecaster.horizons[0]]
    forecaster.close()
    within_range = np.isfinite(expected_m)
    difference = float(np.abs(exported_m[within_range] / expected_m[within_range] - 1).max(initial=0))
    if not difference <= _TOLERANCE:
        raise InputError(f"the exported graph differs from the forecaster by {difference:.2%}")
    return content, view, difference
