import math
import shutil

import numpy as np
import pytest
import torch

from fdp_core import InputError
from fdp_core.drives import open_drive
from fdp_core.drives.scene import Scene
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.training.losses import depth_losses
from fdp_core.training.parallax_labels import with_parallax_labels
from fdp_core.training.recipe import DefaultRecipe, read_recipe
from fdp_core.training.run import Trainer
from fdp_core.training.samples import Batches
from fdp_core.training.sky import find_sky
from fdp_core.weights import load_model
from tests.conftest import ROOT

SMALL = DefaultRecipe.parse(
    {"steps": 4, "batch_size": 2, "samples": {"crops": [[96, 64]], "synthetic_frames": 2}}, "test"
)


@pytest.fixture
def unlabelled(street_folder, tmp_path):
    return open_drive(shutil.copytree(street_folder, tmp_path / "unlabelled", ignore=shutil.ignore_patterns("depth")))


@pytest.mark.parametrize("path", sorted((ROOT / "params" / "recipes").glob("*.yaml")), ids=lambda path: path.stem)
def test_the_recipes_are_valid(path):
    assert read_recipe(path, ["seed=7"]).seed == 7


def test_a_misspelt_key_is_named():
    with pytest.raises(InputError, match=r"samples\.pich_deg.*unknown key"):
        DefaultRecipe.parse({"samples": {"pich_deg": 1}}, "recipe")


def test_losses_by_hand():
    truth = torch.full((1, 1, 40, 50), 10.0)
    truth[..., :10, :], truth[..., 10:30, :] = math.inf, math.nan
    log_depth = torch.full((1, 1, 20, 25), math.log(20), requires_grad=True)
    losses = depth_losses(log_depth, torch.zeros_like(log_depth), truth, 80)
    assert (losses["depth"].item(), losses["sky"].item()) == pytest.approx((math.log(2) / 2, 0.1 * math.log(6) / 2))
    sum(losses.values()).backward()
    assert log_depth.grad.isfinite().all()


def test_augmentation_keeps_the_road_where_geometry_puts_it():
    recipe = DefaultRecipe.parse({"samples": {"pitch_deg": 0, "roll_deg": 0, "synthetic_share": 0}}, "test")
    batch = Batches([SyntheticDrive(Scene(), frames=1)], recipe)[0]
    rows = torch.arange(128.0)[None, :, None]
    road_m = 1.65 * batch.geometry[:, :1, None] / (rows - batch.geometry[:, 1:, None])
    ratios = (batch.depth_m[:, 0] / road_m).where(batch.depth_m[:, 0] < 20, math.nan)
    assert ratios.flatten(1).nanmedian(1).values.tolist() == pytest.approx([1] * 8, abs=0.07)


def test_a_white_wall_with_returns_on_it_is_not_sky():
    rgb, depth_m = np.full((60, 100, 3), 250, np.uint8), np.full((60, 100), np.nan, np.float32)
    rgb[:, 48:52], depth_m[30:, :48:2] = 0, 9
    sky = find_sky(rgb, depth_m, horizon_row=40)
    assert sky[:40, 55:].all()
    assert not sky[:, :50].any()


def test_parallax_labels_agree_with_the_truth(model, street, unlabelled):
    (labelled,) = with_parallax_labels([unlabelled], model.network, torch.device("cpu"))
    assert not labelled.has_depth(0)
    assert np.nanmedian(np.abs(labelled.depth(10) / street.depth(10) - 1)) < 0.06


def test_a_resumed_run_ends_at_the_same_weights(street, tmp_path):
    def run(name, steps=None):
        return load_model(
            Trainer([street], max_steps=steps, pretrained=False).train(SMALL, tmp_path / name)
        ).network.state_dict()

    halfway, whole = run("resumed", 2), run("whole")
    assert not torch.equal(halfway["reconstruction.1.weight"], whole["reconstruction.1.weight"])
    torch.testing.assert_close(run("resumed"), whole, rtol=0, atol=0)
    with pytest.raises(InputError, match="other recipe"):
        Trainer([street], pretrained=False).train(SMALL.model_copy(update={"seed": 5}), tmp_path / "whole")


def test_data_without_labels_is_named(unlabelled, tmp_path):
    with pytest.raises(InputError, match="no frame of the training data has a depth map"):
        Trainer([unlabelled], pretrained=False).train(SMALL, tmp_path / "out")
