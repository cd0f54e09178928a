"""What makes the frame path quick changes no result, and can be recorded as a graph."""

from contextlib import ExitStack

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from fdp_core import Camera, Forecaster, InputError
from fdp_core.forecasting.depth_images import DepthImages
from fdp_core.forecasting.settings import ImageSettings
from fdp_core.networks.default import runtime
from fdp_core.networks.inputs import FrameInput, Preprocessor
from fdp_core.networks.runtime import graphs
from fdp_core.networks.runtime.devices import choose_device, without_tf32
from fdp_core.networks.runtime.graphs import DeviceFunction
from fdp_core.networks.runtimes import choose_runtime
from fdp_ros.warm_up import warm_up

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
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
            [torch.ones(3, 3, 32, 104), torch.ones(3, 32, 104), torch.ones(3, 3, 4), torch.ones(3, 4), torch.ones(3)],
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


@needs_cuda
def test_after_the_warm_up_no_listener_reset_or_clock_jump_records_a_cuda_graph(model, street, monkeypatch, caplog):
    forecaster = Forecaster(street.camera, (0, 0.1, 0.3, 1), model, "auto")
    assert forecaster.device.type == "cuda"
    warm_up(forecaster)
    monkeypatch.setattr(graphs, "_Recording", lambda *_: pytest.fail("a graph was recorded"))
    for index, (stamp, heard) in enumerate([(0, []), (0.1, [0.3]), (0.2, [0, 0.1, 1]), (50, [0.1, 0.3, 1])]):
        assert list(forecaster.step(street.frame(index).rgb, stamp, images_for=heard).depth) == heard
    forecaster.reset()
    forecaster.step(street.frame(0).rgb, 0)
    assert "without CUDA graphs" not in caplog.text


@needs_cuda
def test_fp32_on_cuda_keeps_the_bits_that_tf32_drops():
    weight = torch.ones(64, 64, 3, 3, device=CUDA)

    class Summed(DeviceFunction):
        def on_device(self, values):
            return [torch.conv2d(values, weight)]

    before = precisions()
    summed = Summed(CUDA).run(np.full((8, 64, 64, 64), 1 + 2**-12, np.float32))[0]  # which is 1 in TF32
    assert summed == pytest.approx(np.full_like(summed, 576 * (1 + 2**-12)), rel=2e-5)
    assert precisions() == before


@needs_cuda
def test_fp32_on_cuda_agrees_with_the_cpu(model, street):
    frame = FrameInput(street.frame(0).rgb[64:192, :416].copy(), Camera(416, 128, 370, 370, 319.5, 30))
    on_cpu, on_cuda = (model.network.runtime(device, torch.float32)(frame).log_depth for device in (CPU, CUDA))
    assert np.abs(on_cuda - on_cpu).mean() < 2e-5


def precisions():
    return torch.backends.cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision


@pytest.mark.parametrize("hosts_choice", ["none", "tf32"])
def test_tf32_is_off_until_the_last_user_is_done_and_then_as_the_host_had_it(hosts_choice, request):
    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "none"))
    torch.backends.cuda.matmul.fp32_precision = hosts_choice
    frame_path, adaptation = ExitStack(), ExitStack()
    frame_path.enter_context(without_tf32(CUDA))
    adaptation.enter_context(without_tf32(CUDA))
    frame_path.close()
    assert precisions() == ("ieee", "ieee")
    adaptation.close()
    assert precisions() == ("tf32", hosts_choice)
    assert torch.backends.cudnn.allow_tf32  # torch's older switch, which raises if the settings are mixed


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot compute on a GPU")
def test_a_gpu_that_is_found_but_cannot_compute_is_not_chosen(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert choose_device("auto") == CPU
    assert "running on the CPU" in caplog.text
    with pytest.raises(InputError, match="cannot compute on cuda:0"):
        choose_device("cuda:0")


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.02)])
def test_the_tuned_network_agrees_with_the_plain_one(model, street, dtype, tolerance):
    frame = FrameInput(street.frame(0).rgb[64:192, :416].copy(), Camera(416, 128, 370, 370, 319.5, 30))
    with torch.no_grad():
        plain = model.network(torch.from_numpy(frame.rgb)[None], torch.tensor([[370.0, 30.0]])).log_depth[0, 0]
    assert np.abs(model.network.runtime(CPU, dtype)(frame).log_depth - plain.numpy()).mean() < tolerance


@pytest.mark.parametrize("size", [(416, 128), (256, 208), (96, 48)])
def test_the_compiled_network_is_torchs_at_any_size_and_with_another_decoder(model, street, size):
    frame = Preprocessor(street.camera, lambda _: size)(street.frame(0).rgb)
    runtimes = [choose_runtime(model.network, name, CPU, torch.float32)[0] for name in ("cpu", "torch")]
    other = runtimes[0].for_another_camera()
    before = other(frame, 0.02).log_depth
    for each in runtimes:
        each.load_decoder({name: 1.1 * weight.detach() for name, weight in model.network.decoder.named_parameters()})
    compiled, plain = (each(frame, 0.02) for each in runtimes)
    assert np.abs(compiled.log_depth - plain.log_depth).max() < 1e-4 < np.abs(compiled.log_depth - before).mean()
    assert compiled.recognition.boxes.edges == pytest.approx(plain.recognition.boxes.edges, abs=0.01)
    assert np.array_equal(other(frame, 0.02).log_depth, before)
