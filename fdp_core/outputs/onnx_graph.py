"""A model's network as one ONNX graph with static shapes, checked against the forecaster."""

import logging
from dataclasses import replace

import numpy as np
import torch

from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.errors import InputError
from fdp_core.forecaster import Forecaster
from fdp_core.geometry.camera import Camera
from fdp_core.networks.protocol import Model
from fdp_core.program import switch_off_telemetry

_TOLERANCE = 1e-3


def export_onnx(model: Model, camera: Camera) -> tuple[bytes, Camera, float]:
    """The graph, the view that its images must be resampled to, and how far it is from the forecaster."""
    switch_off_telemetry()
    try:
        import onnxruntime
        import onnxscript  # noqa: F401 (the exporter's)
    except ImportError:
        raise InputError("export needs onnxscript and onnxruntime: pip install 'fdp[export]'") from None
    network, ideal = model.network, replace(camera, lens=None)
    view = ideal.resized(*network.settings.input_size(ideal))
    rgb = SyntheticDrive(camera=view, frames=1).frame(0).rgb
    graph = network.export_graph(view)
    images = np.stack([rgb] * graph.frames)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(
        graph.module.eval(),
        (torch.from_numpy(images),),
        input_names=["rgb"],
        output_names=graph.outputs,
        verbose=False,
    )
    assert program is not None
    content = program.model_proto.SerializeToString()

    runtime = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    exported_m = runtime.run(None, {"rgb": images})[0][0]
    forecaster = Forecaster(view, None, replace(model, network=graph.part or network), "cpu", "off", precision="fp32")
    expected_m = forecaster.step(rgb, 0.0).depth[forecaster.horizons[0]]
    forecaster.close()
    within_range = np.isfinite(expected_m)
    difference = float(np.abs(exported_m[within_range] / expected_m[within_range] - 1).max(initial=0))
    if not difference <= _TOLERANCE:
        raise InputError(f"the exported graph differs from the forecaster by {difference:.2%}")
    return content, view, difference
