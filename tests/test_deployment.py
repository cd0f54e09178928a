"""What makes the frame path quick changes no result, and can be recorded as a graph or exported."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from fdp_core import Camera, Forecaster
from fdp_core.benchmark import rows
from fdp_core.benchmark.peers import paper_model
from fdp_core.camera import Lens, Resampler
from fdp_core.cli import main
from fdp_core.forecasting.future import FutureDrawer
from fdp_core.graphs import DeviceFunction
from fdp_core.messages.images import decode_for
from fdp_core.networks import inference
from fdp_core.training.recipe import read_recipe
from fdp_core.weights import save_model
from tests.tiny import RECIPES, tiny_model

CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def test_the_device_work_traces_with_static_shapes_and_no_word_from_the_host(model, monkeypatch):
    """Fake tensors have no values, so reading one would raise; a tensor made on the way would be lifted."""
    monkeypatch.setattr(inference, "pack_convolutions", lambda _: None)  # as on CUDA
    network = inference.InferenceNetwork(model.network, CPU, torch.float32)
    drawer = FutureDrawer(Camera(104, 32, 60, 60, 52, 15), CPU, network.refiner)
    for function, inputs in [
        (network.on_device, [torch.zeros(1, 64, 208, 3, dtype=torch.uint8), torch.ones(1, 2)]),
        (drawer.on_device, [torch.ones(7, 32, 104), torch.ones(3, 3, 6), torch.ones(3, 4), torch.ones(3)]),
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


@pytest.mark.parametrize("lens", [None, Lens((1500, 0, 950, 0, 1500, 530, 0, 0, 1), "plumb_bob", (-0.2, 0.05, 0, 0))])
def test_a_jpeg_decoded_small_gives_the_same_view(street, lens):
    camera, rgb = Camera(1920, 1080, 1400, 1400, 960, 540, lens), cv2.resize(street.frame(0).rgb, (1920, 1080))
    small, binned = decode_for(
        SimpleNamespace(format="jpeg", data=cv2.imencode(".jpg", rgb[..., ::-1])[1]), camera, 304
    )
    assert small.shape == (270, 480, 3)
    direct, reduced = Resampler(camera, 304, 176), Resampler(binned, 304, 176)
    assert reduced.view.matrix == pytest.approx(direct.view.matrix)
    assert cv2.absdiff(reduced(small), direct(rgb)).mean() < 1.5
    for other in (cv2.imencode(".png", rgb)[1], cv2.imencode(".jpg", small)[1]):
        assert decode_for(SimpleNamespace(format="", data=other), camera, 304)[1] == camera


def test_the_exported_graph_gives_the_forecasters_depth(street, street_folder, tmp_path):
    arguments = [
        "export",
        "--out",
        str(tmp_path / "fdp.onnx"),
        "--calibration-file",
        str(street_folder / "camera.yaml"),
    ]
    main(arguments)
    view, rgb = Camera.from_yaml(tmp_path / "fdp.yaml"), street.frame(3).rgb
    images = Resampler(street.camera, view.width, view.height)(rgb)[None]
    depth_m = onnxruntime.InferenceSession(tmp_path / "fdp.onnx").run(["depth_m"], {"rgb": images})[0][0]
    expected_m = Forecaster(street.camera, (0,), device="cpu", precision="fp32").step(rgb, 0).depth[0]
    assert np.minimum(depth_m, 80) == pytest.approx(np.minimum(expected_m, 80), rel=1e-3)
    with pytest.raises(SystemExit, match="exists"):
        main(arguments)


def test_a_paper_network_exports_with_its_clip(tmp_path):
    save_model(tiny_model(), tmp_path / "model")
    main(["export", "--out", str(tmp_path / "paper.onnx"), "--model", str(tmp_path / "model")])
    assert onnxruntime.InferenceSession(tmp_path / "paper.onnx").get_inputs()[0].shape == [4, 32, 64, 3]


def test_the_benchmarks_peer_is_the_papers_recipe():
    assert paper_model().network.settings == read_recipe(RECIPES["paper-3dcnn"]).network


def test_the_benchmark_reports_every_row_and_what_it_could_not_measure(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(rows, "paper_model", tiny_model)
    main(["bench", "--frames", "1", "--device", "cpu", "--no-node", "--json", str(tmp_path / "bench.json")])
    report = {row["what"]: row for row in json.loads((tmp_path / "bench.json").read_text())["rows"]}
    assert report["Step without odometry, against Depth Anything V2 Small"]["result"].endswith("x")
    assert report["GPU, host to host"]["met"] is None
    assert "random weights" in capsys.readouterr().out
