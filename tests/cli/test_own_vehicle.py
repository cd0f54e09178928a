"""Fine-tuning, scoring with no lidar, and footage with no calibration or odometry."""

import copy
import json
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest

from fdp_core import InputError
from fdp_core.cli import main
from fdp_core.drives import DriveOptions, open_drive
from fdp_core.drives.base import Excerpt
from fdp_core.drives.folder import write_frames
from fdp_core.drives.speeds import Speeds
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import World, street
from fdp_core.evaluation.held_out_parallax import with_parallax_truth
from fdp_core.evaluation.holding_out import objection, split
from fdp_core.evaluation.scoring import Score
from fdp_core.geometry.poses import exp_twist
from fdp_core.networks.model_files import load_model, save_model
from tests.driving import CAMERA, quiet_street


def fdp(*arguments):
    main(list(map(str, arguments)))


def write_video(path, frames, rate_hz=10):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate_hz, (CAMERA.width, CAMERA.height))
    for frame in frames:
        writer.write(np.ascontiguousarray(frame.rgb[..., ::-1]))
    writer.release()
    return path


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    """8 s at 5 Hz, with poses and no depth maps."""
    write_frames(SyntheticDrive(street(4, 9), CAMERA, 42, 5), path := tmp_path_factory.mktemp("own") / "drive")
    return path


def test_finetune_writes_a_better_model_and_never_a_worse_one(model, unlabelled, tmp_path, capsys, monkeypatch):
    network = copy.deepcopy(model.network)
    network.decoder.head.weight.data[:4] *= 1.35
    save_model(replace(model, network=network), warped := tmp_path / "warped.safetensors")
    fdp("finetune", unlabelled, "--model", warped, "--out", out := tmp_path / "mine.safetensors", "--steps", 40)
    assert "held out, against parallax" in capsys.readouterr().out
    tuned = load_model(out)
    assert tuned.licence == model.licence
    assert all(
        (own == other).all()
        for own, other in zip(
            tuned.network.encoder.state_dict().values(), network.encoder.state_dict().values(), strict=True
        )
    )
    with pytest.raises(SystemExit, match="exists"):
        fdp("finetune", unlabelled, "--out", out)
    monkeypatch.setattr("fdp_core.training.finetuning._LEARNING_RATE", 0.03)
    with pytest.raises(SystemExit, match="was not written: its error is not clearly lower"):
        fdp("finetune", unlabelled, "--out", tmp_path / "worse.safetensors", "--steps", 3)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.safetensors", "warped.safetensors"]


def test_what_is_held_out_is_a_second_away_from_what_is_learned():
    learned, held_out = (np.concatenate([each.stamps for each in part]) for part in split(SyntheticDrive(frames=1000)))
    assert np.abs(learned[:, None] - held_out).min() >= 1
    assert 0.15 < len(held_out) / 1000 < 0.26
    with pytest.raises(InputError, match="8 s are needed"):
        split(SyntheticDrive(frames=50))


def test_a_model_that_misses_more_obstacles_is_no_better():
    def scores(abs_rel, recall):
        return [Score(0, 10, 0, {"abs_rel": abs_rel, "recall": recall})]

    assert objection(scores(0.2, 0.9), scores(0.1, 0.89)) == ""
    assert "fewer obstacles" in objection(scores(0.2, 0.9), scores(0.1, 0.8))


def test_parallax_from_later_frames_is_near_the_truth_and_scores_a_drive_with_no_lidar(street, tmp_path):
    measured = with_parallax_truth(Excerpt(street, 0, 10))
    assert [measured.has_depth(index) for index in (0, 5, 9)] == [False, True, False]
    assert np.nanmedian(np.abs(measured.depth(5) / street.depth(5) - 1)) < 0.05
    write_frames(Excerpt(street, 0, 10), tmp_path / "drive")
    fdp("eval", tmp_path / "drive", "--horizons", 0, "--json", tmp_path / "scores.json")
    (drive,) = json.loads((tmp_path / "scores.json").read_text())["drives"]
    assert (drive["name"], drive["scores"][0]["recall"]) == ("drive (parallax)", None)
    assert drive["scores"][0]["abs_rel"] < 0.15


@dataclass(frozen=True)
class Weaving(World):
    def world_from_camera(self, time_s):
        turn = exp_twist(np.array([0, 0, 0, 0, 0.25 * math.sin(1.6 * time_s), 0]))
        return super().world_from_camera(time_s) @ turn


def test_a_video_gets_its_focal_length_from_its_turns_and_keeps_its_speed(tmp_path, caplog):
    drive = SyntheticDrive(Weaving(**vars(quiet_street(speed_mps=4))), CAMERA, 36)
    fdp("prepare", write_video(tmp_path / "turns.mp4", drive), "--out", tmp_path / "drive", "--speed", "14.4km/h")
    prepared = open_drive(tmp_path / "drive")
    assert prepared.camera.fx == pytest.approx(CAMERA.fx, rel=0.08)
    assert "uncertain by" in caplog.text
    assert (len(prepared), prepared.frame(7).speed) == (36, pytest.approx(4))


def test_a_straight_video_says_that_it_needs_a_calibration(street, tmp_path):
    video = write_video(tmp_path / "straight.mp4", SyntheticDrive(quiet_street(), CAMERA, 6))
    with pytest.raises(SystemExit, match=r"or --fov\. It has too few turns"):
        fdp("predict", video, "--out", tmp_path / "out")
    (tmp_path / "speed.csv").write_text("1700000000,5\n1700000001,6\n")
    with pytest.raises(InputError, match="put it on their clock"):
        open_drive(video, DriveOptions(fov=80, speed=str(tmp_path / "speed.csv")))


@pytest.mark.parametrize(
    "text",
    [
        "0 10\n1 20\n",
        "\ufeffTime;Speed (km/h)\r\n\r\n1;72\r\n0;36\r\n",
        "My drive\nspeed_kph,time_s\n36,0\n72,1\n",
        "# t v [MPH]\n0\t22.369\n1\t44.739",
    ],
)
def test_a_speed_file_is_read_as_people_save_it(text, tmp_path):
    (tmp_path / "speed").write_text(text, newline="")
    speeds = Speeds(str(tmp_path / "speed"))
    assert (speeds.at(0.25), speeds.at(2)) == (pytest.approx(12.5, abs=1e-3), None)


@pytest.mark.parametrize(
    ("given", "cause"), [("130", "if that is km/h"), ("fast", "neither a number"), ("nan", "neither")]
)
def test_a_speed_that_makes_no_sense_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        Speeds(given)
