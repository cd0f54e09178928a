import numpy as np
import onnxruntime
import pytest

from fdp_core import Camera, Forecaster
from fdp_core.cli import main
from fdp_core.geometry.resampling import Resampler
from fdp_core.networks.model_files import load_model, save_model
from tests.tiny import tiny_model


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
    plain = load_model()
    plain.network.heads = None
    expected_m = Forecaster(street.camera, (0,), plain, "cpu", precision="fp32").step(rgb, 0).depth[0]
    assert np.minimum(depth_m, 80) == pytest.approx(np.minimum(expected_m, 80), rel=1e-3)
    with pytest.raises(SystemExit, match="exists"):
        main(arguments)


def test_a_paper_network_exports_with_its_clip(tmp_path):
    save_model(tiny_model(), tmp_path / "model")
    main(["export", "--out", str(tmp_path / "paper.onnx"), "--model", str(tmp_path / "model")])
    assert onnxruntime.InferenceSession(tmp_path / "paper.onnx").get_inputs()[0].shape == [4, 32, 64, 3]
