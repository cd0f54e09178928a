"""Tiny random models of transformers, as teachers and as the present-depth stage."""

import shutil

import numpy as np
import pytest
import torch
import transformers

from fdp_core import Forecaster, InputError
from fdp_core.cli import main
from fdp_core.drives import find_drives
from fdp_core.evaluation.metrics import Truth
from fdp_core.teaching.labelling import merge_labels

BACKBONE = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 56, "patch_size": 14}


def save(folder, network):
    network.save_pretrained(folder)
    size = {"height": 56, "width": 56}
    transformers.DPTImageProcessor(size=size, keep_aspect_ratio=True, ensure_multiple_of=14).save_pretrained(folder)
    return folder


def depth_anything(folder, kind):
    """Its head is all zeros, so it gives half its range of 24 m everywhere."""
    backbone = transformers.Dinov2Config(**BACKBONE, out_indices=[1, 2, 3, 4], reshape_hidden_states=False)
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=16,
        neck_hidden_sizes=[4, 4, 8, 8],
        fusion_hidden_size=8,
        head_hidden_size=4,
        depth_estimation_type=kind,
        max_depth=24,
    )
    network = transformers.DepthAnythingForDepthEstimation(config)
    torch.nn.init.zeros_(network.head.conv3.weight)
    return save(folder, network)


@pytest.fixture(scope="module")
def metric(tmp_path_factory):
    return depth_anything(tmp_path_factory.mktemp("metric"), "metric")


def test_a_metric_model_is_forecast_from(metric, street, tmp_path):
    forecaster, pose = Forecaster(street.camera, (0, 1), metric), np.eye(4)
    assert forecaster.step(street.frame(0).rgb, 0, pose).depth[0] == pytest.approx(12, rel=0.01)
    pose[2, 3] = 0.1
    forecast = forecaster.step(street.frame(0).rgb[:, ::-1], 0.1, pose)
    assert np.median(forecast.depth[1]) == pytest.approx(11, rel=0.02)
    with pytest.raises(InputError, match="cannot be saved"):
        forecaster.save_model(tmp_path / "model.safetensors")


def test_a_relative_model_and_a_broken_folder_are_refused(street, tmp_path):
    with pytest.raises(InputError, match="relative depth"):
        Forecaster(street.camera, model=depth_anything(tmp_path, "relative"))
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(InputError, match="cannot load"):
        Forecaster(street.camera, model=tmp_path)


@pytest.fixture
def half_labelled(street_folder, tmp_path):
    folder = shutil.copytree(street_folder, tmp_path / "street")
    for path in sorted((folder / "depth").iterdir())[12:]:
        path.unlink()
    return folder


def teach(teacher, data, out, *more):
    main(["teach", "--teacher", str(teacher), "--data", str(data), "--out", str(out), "--every", "6", *more])
    return find_drives(out, "train")[0]


def test_a_metric_teacher_labels_only_what_was_not_measured(metric, half_labelled, street, tmp_path):
    taught = teach(metric, half_labelled, tmp_path / "taught")
    assert len(taught) == 4
    assert np.array_equal(taught.depth(1), street.depth(6))
    assert taught.depth(3) == pytest.approx(12, rel=0.01)
    assert "Model-labelled" in (tmp_path / "taught" / "README.txt").read_text()
    assert len(teach(metric, half_labelled, tmp_path / "taught")) == 4
    with pytest.raises(SystemExit, match="not empty"):
        teach(metric, half_labelled, tmp_path / "taught", "--head-steps", "7")


def test_a_head_on_a_backbone_learns_from_the_labels(half_labelled, street, tmp_path):
    backbone = save(tmp_path / "dino", transformers.Dinov2Model(transformers.Dinov2Config(**BACKBONE)))
    taught = teach(backbone, half_labelled, tmp_path / "taught", "--head-steps", "30")
    truth = Truth(street.depth(12), street.camera)
    assert truth.abs_rel(taught.depth(2)) < 0.7 * truth.abs_rel(np.full((2, 2), 15.0))


def test_a_measurement_corrects_the_teacher_around_it_and_no_further():
    measured = np.full((300, 400), np.nan, np.float32)
    measured[100, 100] = 5
    merged = merge_labels(measured, np.full_like(measured, 20))
    assert merged[100, 100:104].tolist() == [5, 5, 5, 20]
