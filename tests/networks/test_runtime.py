"""What makes the frame path quick changes no result, and can be recorded as a graph."""

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from fdp_core import Camera
from fdp_core.forecasting.depth_images import DepthImages
from fdp_core.forecasting.settings import ImageSettings
from fdp_core.networks.default import runtime
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.runtime.graphs import DeviceFunction

CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def test_the_device_work_traces_with_static_shapes_and_no_word_from_the_host(model, monkeypatch):
    """Fake tensors have no values, so reading one would raise; a tensor made on the way would be lifted."""
    monkeypatch.setattr(runtime, "pack_convolutions", lambda _: None)  # as on CUDA
    network = model.network.runtime(CPU, torch.float32)
    drawer = DepthImages(Camera(208, 64, 120, 120, 104, 30), CPU, network.refiner, ImageSettings())
    for function, inputs in [
        (network.on_device, [torch.zeros(1, 64, 208, 3, dtype=torch.uint8), torch.ones(1, 2)]),
        (
            drawer.on_device,
            [torch.ones(7, 32, 104), torch.ones(32, 104), torch.ones(3, 3, 7), torch.ones(3, 4), torch.ones(3)],
        ),
    ]:
        with torch.no_grad():
            with FakeTensorMode(allow_non_fake_inputs=True) as mode:
                function(*map(mode.from_tensor, inputs))
            operations = {str(node.target) for node in make_fx(lambda *given: function(*given))(*inputs).graph.nodes}  # noqa: B023
        assert "aten.convolution.default" in operations
        assert not [name for name in operations if "lift_fresh" in name or "_local_scalar" in name]


@needs_cuda
def test_a_cuda_graph_sees_new_inputs_new_shapes_and_weights_changed_in_place():
    weight = torch.tensor(2.0, device="cuda")

    class Scaled(DeviceFunction):
        def on_device(self, values):
            return [values * weight]

    function = Scaled(torch.device("cuda"))
    first = function.run(np.ones(2, np.float32))[0]
    weight.fill_(3)
    assert [function.run(np.full(size, 5, np.float32))[0].tolist() for size in (2, 1)] == [[15, 15], [15]]
    assert first.tolist() == [2, 2]
    assert len(function._recordings) == 2


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.02)])
def test_the_tuned_network_agrees_with_the_plain_one(model, street, dtype, tolerance):
    frame = FrameInput(street.frame(0).rgb[64:192, :416].copy(), Camera(416, 128, 370, 370, 319.5, 30))
    with torch.no_grad():
        plain = model.network(torch.from_numpy(frame.rgb)[None], torch.tensor([[370.0, 30.0]])).log_depth[0, 0]
    assert np.abs(model.network.runtime(CPU, dtype)(frame).log_depth - plain.numpy()).mean() < tolerance
