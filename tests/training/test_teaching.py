import shutil

import numpy as np
import pytest
import transformers

from fdp_core.cli import main
from fdp_core.drives import find_drives
from fdp_core.evaluation.metrics import Truth
from fdp_core.training.teaching.labelling import merge_labels
from tests.hub_models import BACKBONE, save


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
