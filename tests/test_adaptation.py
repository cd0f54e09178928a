import copy
import dataclasses
import threading

import cv2
import numpy as np
import pytest
import torch

from fdp_core import Camera, Forecaster
from fdp_core.adaptation.inner_loop import Learner, take_steps
from fdp_core.adaptation.parallax import measure_parallax
from fdp_core.adaptation.rounds import DriveLearning
from fdp_core.drives.scene import street as street_scene
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.evaluation.metrics import Truth
from fdp_core.poses import invert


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
    camera = Camera(416, 128, 240, 240, 207.5, 59.5)
    drive = SyntheticDrive(street_scene(seed=2), camera)
    earlier, now, truth = drive.frame(0), drive.frame(1), drive.depth(1)
    greys = (cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY) for frame in (now, earlier))
    pixels, depth_m = measure_parallax(*greys, 1.3 * np.minimum(truth, 500), camera, invert(earlier.pose) @ now.pose)
    assert len(pixels) > 200
    assert np.median(np.abs(depth_m / truth[pixels[:, 1], pixels[:, 0]] - 1)) < 0.05


def test_adaptation_mends_a_wrong_scale_and_reset_forgets_it(misscaled, street):
    forecaster = Forecaster(street.camera, (0,), misscaled, device="cpu")
    adapted = play(forecaster, street)
    assert 0 < forecaster.adapter.steps <= 2.4 * misscaled.adaptation.steps_per_second
    plain = play(Forecaster(street.camera, (0,), misscaled, device="cpu", adapt="off"), street)
    truth = Truth(street.depth(len(street) - 1), street.camera)
    assert truth.abs_rel(adapted[-1]) < 0.7 * truth.abs_rel(plain[-1])

    forecaster.reset()
    again = play(forecaster, street)
    assert np.array_equal(again[0], plain[0])
    assert all(map(np.array_equal, again, adapted))


def test_weights_that_lose_never_go_live(model, street):
    reckless = dataclasses.replace(model, adaptation=model.adaptation.model_copy(update={"learning_rate": 1.0}))
    forecaster = Forecaster(street.camera, (0,), reckless, device="cpu")
    adapted = play(forecaster, street)
    assert forecaster.adapter.steps > 0
    assert all(map(np.array_equal, adapted, play(Forecaster(street.camera, (0,), model, "cpu", "off"), street)))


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
