import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from fdp_core import InputError
from fdp_core.drives import open_drive
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import World, wall
from fdp_core.networks.model_files import DEFAULT_MODEL, load_model, read_tensors, write_tensors
from fdp_core.training.default.augmentation import Labelled, remounted, with_bonnet, with_pasted
from fdp_core.training.default.losses import depth_losses
from fdp_core.training.default.parallax_labels import with_parallax_labels
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.default.samples import Batches
from fdp_core.training.default.sky import find_sky
from fdp_core.training.loop import from_workers
from fdp_core.training.paper.clips import ClipBatches, Pairs
from fdp_core.training.paper.filled import FilledDepth
from fdp_core.training.recipe import read_stages
from fdp_core.training.trainer import Trainer
from tests.conftest import ROOT
from tests.tiny import tiny_recipe

SMALL = DefaultRecipe.parse(
    {"steps": 4, "batch_size": 2, "samples": {"crops": [[96, 64]], "synthetic_frames": 2}}, "test"
)


@pytest.fixture
def unlabelled(street_folder, tmp_path):
    return open_drive(shutil.copytree(street_folder, tmp_path / "unlabelled", ignore=shutil.ignore_patterns("depth")))


@pytest.mark.parametrize("path", sorted((ROOT / "params" / "recipes").glob("*.yaml")), ids=lambda path: path.stem)
def test_the_recipes_are_valid(path):
    assert {stage.recipe.seed for stage in read_stages(path, ["seed=7"])} == {7}


def test_a_misspelt_key_is_named():
    with pytest.raises(InputError, match=r"samples\.pich_deg.*unknown key"):
        DefaultRecipe.parse({"samples": {"pich_deg": 1}}, "recipe")


def test_losses_by_hand():
    truth = torch.full((1, 1, 40, 50), 10.0)
    truth[..., :10, :], truth[..., 10:30, :] = math.inf, math.nan
    log_depth = torch.full((1, 1, 20, 25), math.log(20), requires_grad=True)
    losses = depth_losses(log_depth, torch.zeros_like(log_depth), truth, 80)
    assert (losses["depth"].item(), losses["sky"].item()) == pytest.approx((2 * math.log(2) / 2, 0.1 * math.log(6) / 2))
    sum(losses.values()).backward()
    assert log_depth.grad.isfinite().all()


def test_augmentation_keeps_the_road_where_geometry_puts_it():
    recipe = DefaultRecipe.parse(
        {"samples": {"pitch_deg": 0, "roll_deg": 0, "height_m": 0, "synthetic_share": 0}}, "test"
    )
    batch = Batches([SyntheticDrive(World(), frames=1)], recipe)[0]
    rows = torch.arange(128.0)[None, :, None]
    road_m = 1.65 * batch.geometry[:, :1, None] / (rows - batch.geometry[:, 1:, None])
    ratios = (batch.depth_m[:, 0] / road_m).where(batch.depth_m[:, 0] < 20, math.nan)
    assert ratios.flatten(1).nanmedian(1).values.tolist() == pytest.approx([1] * 8, abs=0.07)


def labelled(scene):
    drive = SyntheticDrive(scene, frames=1)
    return Labelled(drive.frame(0).rgb, drive.depth(0), drive.camera)


def test_a_remounted_camera_sees_what_a_higher_one_would():
    low, high = (labelled(World((wall(12),), camera_height_m=height_m)) for height_m in (1.4, 1.8))
    assert np.nanmedian(np.abs(remounted(low, 0.4).depth_m[150:] / high.depth_m[150:] - 1)) < 0.01


def test_a_pasted_wall_is_nearer_and_still_stands_on_the_road():
    road, donor = labelled(World()), labelled(World((replace(wall(24), size_m=(0.5, 90, 4)),)))
    depth_m = with_pasted(road, donor, 2.5, np.random.default_rng(4)).depth_m
    column = depth_m[:, np.isfinite(depth_m[90]).nonzero()[0][5]]
    wall_m, foot = column[90], np.flatnonzero(np.isclose(column, column[90], rtol=0.005))[-1]
    assert 24 / 2.5 < wall_m < 20
    assert foot == pytest.approx(94.5 + 370 * 1.65 / wall_m, abs=2)


def test_a_bonnet_is_labelled_as_the_road_behind_it():
    road = labelled(World())
    road = replace(road, camera=replace(road.camera, fy=185), depth_m=road.depth_m / 2)
    covered = with_bonnet(road, np.random.default_rng(0))
    assert (covered.rgb != road.rgb).any(2)[-10:].mean() > 0.9
    assert covered.depth_m == pytest.approx(road.depth_m, rel=0.01)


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


def test_the_last_phases_need_no_labels_change_their_own_weights_and_resume(unlabelled, tmp_path):
    changes = ["meta.steps=2", "meta.batch_size=1", "meta.rounds=1", "refiner.steps=3"]
    recipe = read_stages(ROOT / "params" / "recipes" / "default.yaml", changes, "finish")[0].recipe

    def run(name, steps=None):
        return load_model(Trainer([unlabelled], max_steps=steps).train(recipe, tmp_path / name, DEFAULT_MODEL))

    run("resumed", 1)
    start, whole = load_model().network.state_dict(), run("whole").network.state_dict()
    assert {name.split(".")[0] for name in start if not torch.equal(start[name], whole[name])} == {"decoder", "refiner"}
    torch.testing.assert_close(run("resumed").network.state_dict(), whole)


def test_fine_tuning_hands_the_refiner_on(street, model, tmp_path):
    tuned = load_model(Trainer([street], max_steps=1).train(SMALL, tmp_path, DEFAULT_MODEL))
    torch.testing.assert_close(tuned.network.refiner.state_dict(), model.network.refiner.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_from_before_a_recipe_key_existed_resumes(street, tmp_path):
    Trainer([street], max_steps=1, pretrained=False).train(SMALL, tmp_path)
    tensors, header = read_tensors(path := tmp_path / "checkpoint.safetensors", "checkpoint")
    recipe = header["run"]["recipe"]
    del recipe["meta"], recipe["refiner"], recipe["samples"]["pasted_share"], recipe["network"]["refiner_width"]
    write_tensors(path, "checkpoint", tensors, header)
    Trainer([street], max_steps=2, pretrained=False).train(SMALL, tmp_path)
    assert read_tensors(path, "checkpoint")[1]["step"] == 2


@pytest.mark.parametrize("kind", ["parallax", "paper"])
def test_the_workers_of_a_gpu_run_make_the_same_batches(kind, model, unlabelled, street):
    """They are started afresh, and get the data set pickled."""
    if kind == "paper":
        batches = ClipBatches(Pairs([street], tiny_recipe(), FilledDepth()), 2, (0,), flip=True)
    else:
        batches = Batches(with_parallax_labels([unlabelled], model.network, torch.device("cpu")), SMALL)
    expected = batches[3]
    (batch,) = from_workers(batches, range(3, 4), pinned=False)
    torch.testing.assert_close(tuple(batch), tuple(expected), equal_nan=True)
