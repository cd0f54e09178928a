import math

import cv2
import numpy as np
import pytest
import torch

from fdp_core import Camera, Forecaster, InputError
from fdp_core.adaptation.reconstruction import ReconstructionTask
from fdp_core.networks.factory import build_network
from fdp_core.networks.model_files import load_model, save_model
from fdp_core.networks.paper.convlstm import Cell
from fdp_core.training.recipe import read_recipe
from tests.tiny import RECIPES, random_clips, tiny_model

CAMERA = Camera(64, 32, 40, 40, 31.5, 15.5)  # the tiny networks' own size, so frames reach them unchanged
# In blocks, since a picture of pure noise is a fault.
FRAMES = random_clips(1, 31)[0, :, ::4, ::4].repeat_interleave(4, 1).repeat_interleave(4, 2)


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr("fdp_core.forecaster.fastest_dtype", lambda device: torch.float32)


def play(forecaster, count, period_s=0.1):
    return [
        next(iter(forecaster.step(FRAMES[index].numpy(), index * period_s).depth.values())) for index in range(count)
    ]


@torch.no_grad()
def offline(network, indices, parameters=None):
    outputs, _ = torch.func.functional_call(network, parameters or {}, (FRAMES[None, indices],))
    return network.depth_m(outputs)[0, 0].numpy()


@pytest.mark.parametrize("name", RECIPES)
def test_every_network_keeps_the_contract(name, tmp_path):
    model = tiny_model(name)
    save_model(model, tmp_path / "model")
    network, settings = load_model(tmp_path / "model").network, model.network.settings
    clips = random_clips(3, settings.frames)
    together, alone = network(clips)[0][-1], model.network.train()(clips[1:2])[0][-1]
    torch.testing.assert_close(together[1:2], alone)

    forecaster = Forecaster(CAMERA.resized(200, 120), model=tmp_path / "model", device="cpu")
    forecast = forecaster.step(cv2.resize(FRAMES[0].numpy(), (200, 120)), 0.0)
    (depth_m,) = forecast.depth.values()
    assert (forecaster.horizons, forecast.camera, forecast.uncertainty) == ((settings.horizon_s,), CAMERA, {})
    assert (depth_m.shape, depth_m.dtype) == ((32, 64), np.float32)
    assert 0 < depth_m.min() <= depth_m.max() <= 80
    with pytest.raises(InputError, match="no clouds"):
        forecast.obstacles(settings.horizon_s)
    with pytest.raises(InputError, match="no horizon 1 s"):
        Forecaster(CAMERA, [1.0], model)


def test_the_papers_network_has_the_papers_shape():
    network = build_network(read_recipe(RECIPES["paper-3dcnn"], ["network.size=[64,32]"]).network)
    convolutions = [layer for layer in network.encoder.modules() if isinstance(layer, torch.nn.Conv2d)]
    assert (len(convolutions), network.temporal.kernel_size[0]) == (16, 4)
    depths, redrawn = network(random_clips(1), redraw=True)
    assert [tuple(each.shape[1:]) for each in (*depths, redrawn)] == [
        (1, 8, 16),
        (1, 16, 32),
        (1, 32, 64),
        (12, 32, 64),
    ]


@pytest.mark.parametrize(
    "encoder", ["mobilenetv4_conv_small", "test_convnext", "test_vit", "swin_tiny_patch4_window7_224"]
)
def test_any_timm_encoder_stands_in(encoder):
    network = tiny_model("paper-3dcnn", f"network.encoder={encoder}").network
    assert offline(network, [0, 1, 2, 3]).shape == (32, 64)


@pytest.mark.parametrize("name", ["paper-3dcnn", "paper-convlstm"])
@pytest.mark.parametrize(
    ("horizon_s", "period_s", "count", "picked"),
    [
        (0.1, 0.1, 6, [2, 3, 4, 5]),
        (0.3, 0.1036, 11, [1, 4, 7, 10]),
        (0.1, 1 / 30, 31, [21, 24, 27, 30]),
        (0.1, 0.1, 2, [0, 0, 0, 1]),
    ],
)
def test_streaming_picks_frames_by_stamp_and_encodes_each_once(name, horizon_s, period_s, count, picked):
    model, encoded = tiny_model(name, f"network.horizon_s={horizon_s}"), []
    expected = offline(model.network, picked)
    model.network.encoder.register_forward_hook(lambda _, inputs, __: encoded.append(len(inputs[0])))
    assert play(Forecaster(CAMERA, None, model, "cpu", "off"), count, period_s)[-1] == pytest.approx(expected, rel=1e-5)
    assert encoded == [1] * count


@pytest.mark.parametrize("name", ["paper-3dcnn", "paper-convlstm"])
def test_the_first_clip_adapts_the_rest_of_the_drive_and_reset_undoes_it(name):
    model = tiny_model(name, "adaptation.learning_rate=0.01")
    task = ReconstructionTask(model.network, model.adaptation)
    adapted = task.adapt(FRAMES[None, :4])
    assert task.loss(adapted, FRAMES[None, :4]) < task.loss(task.base, FRAMES[None, :4])
    changed = {key.partition(".")[0] for key in adapted if not torch.equal(adapted[key], task.base[key])}
    assert changed == {key for key, _ in model.network.named_children()} - {"depth_branch"}

    forecaster = Forecaster(CAMERA, None, model, "cpu")
    first = play(forecaster, 9)
    assert first[3] == pytest.approx(offline(model.network, [0, 1, 2, 3]), rel=1e-5)
    for index in (4, 8):
        frames = list(range(index - 3, index + 1))
        assert first[index] == pytest.approx(offline(model.network, frames, adapted), rel=2e-3)
        assert first[index] != pytest.approx(offline(model.network, frames), rel=2e-3)
    assert forecaster.adapter.steps == 5
    forecaster.reset()
    assert all(map(np.array_equal, play(forecaster, 9), first))


def test_the_convlstm_cell_by_hand():
    cell = Cell(1).requires_grad_(False)
    cell.gates.weight.zero_()
    cell.gates.bias.copy_(torch.tensor([0.0, math.log(3), 0.5, -math.log(3)]))  # forget 1/2, admit 3/4, output 1/4
    cell.output = torch.nn.Identity()
    joined, memory = cell(*torch.full((3, 1, 1, 1, 1), 2.0))
    assert memory.item() == pytest.approx(expected := 0.75 * math.tanh(0.5) + 1)
    assert joined.flatten().tolist() == pytest.approx([0.25, math.tanh(expected)])


def test_dorn_decodes_its_own_labels_to_within_a_bin():
    dorn, depth_m = tiny_model("dorn").network, torch.linspace(1, 80, 32 * 64).view(1, 1, 32, 64)
    ratio = dorn.depth_m([dorn.beyond(depth_m).float() - 0.5]) / depth_m
    assert ratio.log().abs().max() < 0.51 * math.log(80) / 80
