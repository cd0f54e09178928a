import copy
import dataclasses
import threading

import cv2
import numpy as np
import pytest
import torch

from fdp_core import Camera, Forecaster, InputError
from fdp_core.adaptation.inner_loop import Learner, take_steps
from fdp_core.adaptation.reprojection import ReprojectionTask
from fdp_core.adaptation.rounds import DriveLearning
from fdp_core.drives.scene import street as street_scene
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.evaluation.metrics import Truth
from fdp_core.parallax import refine_pose, triangulate
from fdp_core.poses import exp_twist, invert
from fdp_core.tracking import track

SMALL_CAMERA = Camera(416, 128, 240, 240, 207.5, 59.5)


@pytest.fixture(scope="module")
def misscaled(model):
    """Sees everything 35% too far, as on a camera mounted lower than it knows."""
    network = copy.deepcopy(model.network)
    network.decoder.head.bias.data[:4] += 0.3
    return dataclasses.replace(model, network=network)


def play(forecaster, frames):
    return [forecaster.step(frame.rgb, frame.stamp, frame.pose).depth[0] for frame in frames]


def test_the_inner_loop_is_adam_on_the_named_parameters_only():
    class Bowl:
        betas = (0.5, 0.99)

        def __init__(self):
            self.learning_rates = {"free": 0.1}

        def loss(self, parameters, batch):
            return ((parameters["free"] * parameters["fixed"] - batch) ** 2).sum()

    start = {"free": torch.tensor([1.0, -2.0]), "fixed": torch.tensor(2.0)}
    learned = take_steps(Learner(start), Bowl(), [0.0, 1.0, 5.0]).parameters
    reference = start["free"].clone().requires_grad_()
    adam = torch.optim.Adam([reference], 0.1, betas=(0.5, 0.99))
    for batch in (0.0, 1.0, 5.0):
        adam.zero_grad()
        Bowl().loss(start | {"free": reference}, batch).backward()
        adam.step()
    assert learned["free"].tolist() == pytest.approx(reference.tolist(), abs=1e-5)
    assert (learned["fixed"].item(), start["free"].tolist()) == (2, [1, -2])


def test_parallax_finds_true_metres_from_a_wrong_guess():
    camera = SMALL_CAMERA
    drive = SyntheticDrive(street_scene(seed=2), camera)
    earlier, now, truth = drive.frame(0), drive.frame(1), drive.depth(1)
    greys = (cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY) for frame in (now, earlier))
    pose = exp_twist(np.array([0, 0, 0, 0.003, -0.002, 0.002])) @ invert(earlier.pose) @ now.pose
    tracks = track(*greys, 1.3 * np.minimum(truth[::2, ::2], 500), camera, pose)
    pixels, depth_m, *_ = triangulate(tracks, refine_pose(tracks, pose, camera.focal), camera.focal).precise()
    assert len(pixels) > 200
    assert np.median(np.abs(depth_m / truth[pixels[:, 1], pixels[:, 0]] - 1)) < 0.05


def error_after_stopping(forecaster, street):
    """Once the vehicle has stood for long, parallax has nothing left to say, and only what was learned counts."""
    last = street.frame(len(street) - 1)
    depth_m = forecaster.step(last.rgb, last.stamp + 60, last.pose).depth[0]
    return Truth(street.depth(last.index), street.camera).abs_rel(depth_m)


@pytest.mark.parametrize("adapt", ["on", "scale"])
def test_adaptation_mends_a_wrong_scale_and_reset_forgets_it(misscaled, street, adapt):
    forecaster = Forecaster(street.camera, (0,), misscaled, device="cpu", adapt=adapt)
    adapted = play(forecaster, street)
    assert (0 < forecaster.adapter.steps <= 2.4 * misscaled.adaptation.steps_per_second) == (adapt == "on")
    unadapting = Forecaster(street.camera, (0,), misscaled, device="cpu", adapt="off")
    plain = play(unadapting, street)
    assert error_after_stopping(forecaster, street) < 0.6 * error_after_stopping(unadapting, street)

    forecaster.reset()
    again = play(forecaster, street)
    assert np.array_equal(again[0], plain[0])
    assert all(map(np.array_equal, again, adapted))


def test_the_cameras_height_gives_the_scale_without_odometry(misscaled, street):
    frames, errors = [dataclasses.replace(frame, pose=None) for frame in street], []
    for height_m in (street_scene(duration_s=2.4).camera_height_m, None):
        play(forecaster := Forecaster(street.camera, (0,), misscaled, "cpu", "scale", camera_height=height_m), frames)
        errors.append(error_after_stopping(forecaster, street))
    assert errors[0] < 0.6 * errors[1]


def test_the_horizon_of_a_pitched_camera_is_found(model):
    drive = SyntheticDrive(dataclasses.replace(street_scene(2), camera_pitch=0.1), SMALL_CAMERA, frames=16)
    play(forecaster := Forecaster(drive.camera, (0,), model, adapt="scale"), drive)
    assert forecaster.adapter.horizon == pytest.approx(-np.tan(0.1), abs=0.01)


@pytest.fixture(scope="module")
def warped(model):
    """Sees the low rows too near and the high ones too far, which no scale can mend."""
    network = copy.deepcopy(model.network)
    network.decoder.head.weight.data[:4] *= 1.35
    return dataclasses.replace(model, network=network)


def test_weights_mend_what_a_scale_cannot_and_can_be_saved(warped, street, tmp_path):
    adapting, scaling = (Forecaster(street.camera, (0,), warped, "cpu", adapt) for adapt in ("on", "scale"))
    for forecaster in (adapting, scaling):
        play(forecaster, street)
    error = error_after_stopping(adapting, street)
    assert error < 0.8 * error_after_stopping(scaling, street)

    adapting.save_model(path := tmp_path / "adapted.safetensors")
    assert error_after_stopping(Forecaster(street.camera, (0,), path, "cpu", "off"), street) == pytest.approx(
        error, 0.02
    )
    with pytest.raises(InputError, match="exists"):
        adapting.save_model(path)


def test_what_was_learned_long_ago_fades(warped, street, monkeypatch):
    monkeypatch.setattr("fdp_core.adaptation.rounds._MEMORY_STEPS", 1)
    play(forecaster := Forecaster(street.camera, (0,), warped, "cpu"), street)
    assert forecaster.adapter.steps > 0
    assert forecaster.adapter.state.startswith("base")


def test_weights_are_rolled_back_when_they_stop_winning(warped, street, monkeypatch):
    play(forecaster := Forecaster(street.camera, (0,), warped, "cpu"), street)
    assert forecaster.adapter.state.startswith("adapted")
    monkeypatch.setattr(ReprojectionTask, "errors", lambda *_: (0.5, 0.1))
    play(forecaster, [dataclasses.replace(frame, stamp=frame.stamp + 10) for frame in street])
    assert forecaster.adapter.state.startswith("base")


@pytest.mark.parametrize(("gain", "offset"), [(0.02, 0), (0.02, 248)], ids=["dark", "blinded"])
def test_nothing_is_learned_without_a_picture(misscaled, street, gain, offset):
    rng, forecaster = np.random.default_rng(0), Forecaster(street.camera, (0,), misscaled)
    for frame in street:
        rgb = (frame.rgb * gain + offset + rng.normal(0, 3, frame.rgb.shape)).clip(0, 255).astype(np.uint8)
        forecaster.step(rgb, frame.stamp, frame.pose)
    assert (forecaster.adapter.steps, forecaster.adapter.log_scale, forecaster.adapter.horizon) == (0, 0, 0)


def test_weights_that_lose_never_go_live(model, street):
    reckless = dataclasses.replace(model, adaptation=model.adaptation.model_copy(update={"learning_rate": 1.0}))
    forecaster = Forecaster(street.camera, (0,), reckless, device="cpu")
    adapted = play(forecaster, street)
    assert forecaster.adapter.steps > 0
    assert all(map(np.array_equal, adapted, play(Forecaster(street.camera, (0,), model, "cpu", "scale"), street)))


def test_nothing_is_learned_while_standing(model, street):
    forecaster = Forecaster(street.camera, (0,), model)
    play(forecaster, [dataclasses.replace(street.frame(0), stamp=0.1 * index) for index in range(12)])
    assert (forecaster.adapter.steps, forecaster.adapter.state) == (0, "base weights, waiting for the vehicle to move")


def test_a_stuck_round_blocks_no_frame_in_real_time(model, street, monkeypatch):
    started, release = threading.Event(), threading.Event()

    def stick(*_):
        started.set()
        release.wait(60)

    monkeypatch.setattr(DriveLearning, "run_round", stick)
    forecaster = Forecaster(street.camera, (0,), model, realtime=True)
    play(forecaster, street)
    assert started.is_set()
    assert not forecaster.adapter._round.done()
    release.set()


def test_forecasts_go_on_when_adaptation_throws(model, street, monkeypatch):
    def fail(*_):
        raise MemoryError("none left")

    monkeypatch.setattr(DriveLearning, "run_round", fail)
    forecaster = Forecaster(street.camera, (0,), model)
    assert len(play(forecaster, street)) == len(street)
    assert forecaster.adapter.failure == "MemoryError: none left"
