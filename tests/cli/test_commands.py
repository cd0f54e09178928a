import dataclasses
import json

import cv2
import numpy as np
import pytest

from fdp_core import Camera, Forecaster
from fdp_core.cli import main
from fdp_core.drives import open_drive
from fdp_core.drives.image_files import read_depth
from fdp_core.evaluation.metrics import Truth
from fdp_core.forecaster import forecast_drive
from tests.bags import write_bag
from tests.conftest import ROOT


def fdp(*arguments):
    main([str(argument) for argument in arguments])


def scores(tmp_path, *arguments):
    (tmp_path / "scores.json").unlink(missing_ok=True)
    fdp("eval", *arguments, "--json", tmp_path / "scores.json")
    (drive,) = json.loads((tmp_path / "scores.json").read_text())["drives"]
    return {score["horizon_s"]: score for score in drive["scores"]}


def test_predict_is_causal_and_the_same_for_a_bag(street, street_folder, tmp_path):
    fdp("predict", street_folder, "--out", tmp_path / "whole", "--horizons", 0, 0.3, "--device", "cpu")
    assert sorted(path.name for path in (tmp_path / "whole").iterdir()) == ["0ms", "300ms"]
    whole = read_depth(tmp_path / "whole/300ms/depth/000011.png")
    camera = Camera.from_yaml(tmp_path / "whole/300ms/camera.yaml")
    assert camera == street.camera.resized(*whole.shape[::-1])
    assert Truth(street.depth(14), street.camera).abs_rel(whole) < 0.2

    bag = write_bag(tmp_path / "bag", map(street.frame, range(12)), start_s=0)
    fdp("predict", bag, "--out", tmp_path / "start", "--horizons", 0.3, "--device", "cpu")
    assert np.isclose(read_depth(tmp_path / "start/300ms/depth/000011.png"), whole, rtol=0.01).mean() > 0.99


def test_predict_and_eval_take_a_mask(street_folder, tmp_path):
    mask = np.full((100, 320), 255, np.uint8)
    mask[:, :64] = 0
    cv2.imwrite(tmp_path / "mask.png", mask)
    fdp("predict", street_folder, "--out", tmp_path / "out", "--horizons", 0, "--mask", tmp_path / "mask.png")
    unknown = np.isnan(read_depth(tmp_path / "out/0ms/depth/000011.png"))
    assert unknown[:, : unknown.shape[1] // 5].all()
    assert not unknown[:, unknown.shape[1] // 4 :].any()
    with pytest.raises(SystemExit, match="cannot read the mask absent"):
        fdp("eval", street_folder, "--mask", "absent")


def test_eval_beats_copying(street_folder, tmp_path, capsys):
    score = scores(tmp_path, street_folder, "--horizons", 0.3)[0.3]
    assert score["frames"] == 24 - 4 - 3
    assert score["abs_rel"] < score["copy_abs_rel"]
    assert score["along_abs_rel"] == pytest.approx(score["abs_rel"], abs=0.002)  # the street is driven steadily
    assert f"{score['abs_rel']:.3f}" in capsys.readouterr().out


def test_train_leaves_a_model_that_predict_runs(street_folder, tmp_path):
    fdp(
        "train",
        ROOT / "params/recipes/default.yaml",
        "--data",
        street_folder,
        "--out",
        tmp_path / "run",
        "--steps",
        1,
        "--no-pretrained",
        "--stage",
        "measured",
    )
    fdp(
        "predict",
        street_folder,
        "--out",
        tmp_path / "out",
        "--model",
        tmp_path / "run/model.safetensors",
        "--adapt",
        "off",
    )
    assert len(list((tmp_path / "out/1000ms/depth").iterdir())) == 24


def test_faults_end_in_one_line(street, street_folder, tmp_path):
    unstamped = write_bag(tmp_path / "bag", [dataclasses.replace(street.frame(0), stamp=0)] * 3, start_s=0)
    out = ("--out", tmp_path / "out")
    for arguments, cause in [
        (("predict", tmp_path / "absent", *out), "absent does not exist"),
        (("predict", tmp_path, *out), "neither a drive folder"),
        (("predict", street_folder, *out, "--model", "absent"), "model file absent does not exist"),
        (("predict", street_folder, *out, "--horizons", 3), "0 to 2 s"),
        (("predict", street_folder, "--out", street_folder), "not empty"),
        (("predict", unstamped, *out), "stamps do not advance"),
        (("eval", unstamped), "no depth maps: `fdp prepare`"),
        (("train", "absent.yaml", "--data", street_folder, *out), "cannot read absent.yaml"),
    ]:
        with pytest.raises(SystemExit, match=f"^fdp: error: [^\n]*{cause}[^\n]*$"):
            fdp(*arguments)


@pytest.mark.parametrize("name", ["kitti_0005", "kitti_0052", "kitti360", "lyft"])
def test_real_drives_gain_from_forecasting_and_lose_nothing_by_adapting(real_data, tmp_path, name):
    arguments = real_data / "val" / name, "--horizons", 0, 0.1, 0.3
    adapted, plain = scores(tmp_path, *arguments), scores(tmp_path, *arguments, "--adapt", "off")
    assert adapted[0]["abs_rel"] <= 1.02 * plain[0]["abs_rel"]
    assert adapted[0]["false_lane"] < 0.05
    if name != "lyft":  # which has no frames at these horizons
        assert adapted[0.1]["abs_rel"] <= (0.15 if name == "kitti_0005" else 0.17)
        assert adapted[0.3]["abs_rel"] < adapted[0.3]["copy_abs_rel"]


def test_neither_a_bonnet_nor_the_sky_is_an_obstacle(real_data):
    drive = open_drive(real_data / "val" / "lyft")
    for frame, forecast in forecast_drive(Forecaster(drive.camera, (0,)), drive):
        x, y, z = forecast.obstacles(0).T
        assert ((y / z > 0.33) & (np.abs(x / z) < 0.45)).sum() < 10
        if frame.index < 45:  # later, traffic lights hang over the road
            assert ((y / z < -0.35) & (np.abs(x / z) < 0.4)).sum() < 10
