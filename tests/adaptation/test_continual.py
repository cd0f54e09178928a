import copy
import dataclasses
import threading

import cv2
import numpy as np
import pytest

from fdp_core import Camera, Forecaster, InputError
from fdp_core.adaptation.reprojection import ReprojectionTask
from fdp_core.adaptation.rounds import DriveLearning
from fdp_core.adaptation.settings import LearningSettings
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import car
from fdp_core.drives.synthetic.world import street as street_scene
from fdp_core.evaluation.metrics import Truth
from tests.driving import quiet_street

SMALL_CAMERA = Camera(416, 128, 240, 240, 207.5, 59.5)


@pytest.fixture(scope="module")
def misscaled(model):
    """Sees everything 35% too far, as on a camera mounted lower than it knows."""
    network = copy.deepcopy(model.network)
    network.decoder.head.bias.data[:4] += 0.3
    return dataclasses.replace(model, network=network)


def play(forecaster, frames):
    return [forecaster.step(frame.rgb, frame.stamp, frame.pose).depth[0] for frame in frames]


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
    assert forecaster.adapter.scale.horizon == pytest.approx(-np.tan(0.1), abs=0.01)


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
    monkeypatch.setattr("fdp_core.adaptation.continual.LearningSettings", lambda: LearningSettings(memory_steps=1))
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
    assert (forecaster.adapter.steps, forecaster.adapter.scale.log_scale, forecaster.adapter.scale.horizon) == (0, 0, 0)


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


def test_without_odometry_the_cars_give_the_scale_that_the_network_gets_wrong(misscaled):
    cars = [box for place in range(12, 60, 8) for box in car(place, 3.2 * (-1) ** (place // 8), (0.7, 0.2, 0.2))]
    drive = SyntheticDrive(quiet_street(*cars), SMALL_CAMERA, frames=24)
    frames, errors = [dataclasses.replace(frame, pose=None) for frame in drive], []
    for adapt in ("scale", "off"):
        depth_m = play(Forecaster(drive.camera, (0,), misscaled, "cpu", adapt), frames)[-1]
        errors.append(Truth(drive.depth(23), drive.camera).abs_rel(depth_m))
    assert errors[0] < 0.6 * errors[1]


def test_what_is_learned_leaves_the_sky_beyond_range(warped, street):
    forecaster = Forecaster(street.camera, (0,), warped, "cpu")
    depth_m = play(forecaster, street)[-1]
    assert forecaster.adapter.adapted.parameters is not None
    sky = cv2.resize(np.isinf(street.depth(23)).view(np.uint8), depth_m.shape[::-1]) > 0
    assert np.isposinf(depth_m[sky]).mean() > 0.7
