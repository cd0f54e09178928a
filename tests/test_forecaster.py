import gc
import weakref

import numpy as np
import pytest
import torch

from fdp_core import Camera, Forecaster, InputError, StaleFrameError, UnusableFrameError
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import World, street, wall
from fdp_core.evaluation.metrics import Truth
from tests.tiny import tiny_model


@pytest.fixture
def forecaster(street, model):
    return Forecaster(street.camera, (0, 0.3, 2), model, adapt="off")


def test_the_first_frame_is_answered_densely(forecaster, street):
    forecast = forecaster.step(street.frame(0).rgb, 0.0)
    for image in (*forecast.depth.values(), *forecast.uncertainty.values()):
        assert (image.dtype, image.shape) == (np.float32, (forecast.camera.height, forecast.camera.width))
        assert (image > 0).all()
    assert list(forecast.depth) == [0, 0.3, 2]


@pytest.mark.parametrize(
    "camera",
    [
        Camera(640, 200, 370, 370, 320, 95),
        Camera(640, 480, 450, 450, 320, 240),
        Camera(960, 540, 1100, 1100, 480, 270),
        Camera.from_calibration(640, 360, [400, 0, 320, 0, 400, 180, 0, 0, 1], d=[-0.15, 0.03, 0, 0, 0]),
    ],
)
def test_metres_stay_metres_on_another_camera(model, camera):
    drive = SyntheticDrive(street(seed=1), camera)
    depth_m = Forecaster(camera, (0,), model).step(drive.frame(0).rgb, 0.0).depth[0]
    truth = Truth(drive.depth(0), camera)
    assert np.nanmedian(truth.sample(depth_m) / truth.depth_m) == pytest.approx(1, abs=0.12)


def test_the_shipped_model_keeps_a_wall_that_it_would_drive_through(model):
    drive = SyntheticDrive(World((wall(13),), speed_mps=10), frames=6)
    forecaster = Forecaster(drive.camera, (1,), model)
    obstacles = [forecaster.step(frame.rgb, frame.stamp, frame.pose) for frame in drive][-1].obstacles(1)
    ahead = obstacles[(np.abs(obstacles[:, 0]) < 1) & (obstacles[:, 1] > 0)]
    assert len(ahead) > 300
    assert np.median(ahead[:, 2]) == pytest.approx(8, rel=0.25)


def test_a_late_or_repeated_frame_changes_nothing(forecaster, street):
    def play(intruders):
        forecaster.reset()
        for frame in map(street.frame, range(4)):
            for stamp in intruders if frame.index == 3 else ():
                with pytest.raises(StaleFrameError):
                    forecaster.step(frame.rgb, stamp)
            forecast = forecaster.step(frame.rgb, frame.stamp, frame.pose)
        return forecast.depth[0.3]

    assert np.array_equal(play([0.2, 0.1]), play([]))


@pytest.mark.parametrize("stamps", [(10.4, 10.5, 10.0), (10.4, 10.5, 20.0)])
def test_no_motion_is_measured_across_a_clock_jump(forecaster, street, stamps):
    forecasts = [forecaster.step(frame.rgb, stamp, frame.pose) for frame, stamp in zip(street, stamps, strict=False)]
    assert [forecast.motion_source for forecast in forecasts] == ["none", "odometry", "none"]


def test_output_resumes_after_a_small_jump_back(forecaster, street):
    rgb = street.frame(0).rgb
    forecaster.step(rgb, 10.3)
    with pytest.raises(StaleFrameError):
        forecaster.step(rgb, 10.0)
    assert forecaster.step(rgb, 10.1).stamp == 10.1


@pytest.mark.parametrize("level", [0, 255])
def test_blank_frames_give_no_motion(forecaster, street, level):
    blank = np.full_like(street.frame(0).rgb, level)
    forecast = [forecaster.step(blank, 0.1 * index) for index in range(3)][-1]
    assert forecast.motion_source == "none"
    assert np.isnan(forecast.depth[2]).all()


def test_a_horizon_that_was_not_asked_for_names_those_that_were(forecaster, street):
    forecast = forecaster.step(street.frame(0).rgb, 0.0)
    for ask in (forecast.obstacles, forecast.points, forecast.depth.__getitem__, forecast.uncertainty.__getitem__):
        with pytest.raises(InputError, match=r"^there is no horizon 0.5 s here, but \[0.0, 0.3, 2.0\]"):
            ask(0.5)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"horizons": (2.5,)}, "0 to 2 s"),
        ({"horizons": (float("nan"),)}, "0 to 2 s"),
        ({"horizons": ()}, "1 to 32"),
        ({"horizons": (0.1, 0.1)}, "differ"),
        ({"model": "absent.safetensors"}, "absent.safetensors does not exist"),
        ({"device": "cuda:99"}, "CUDA devices"),
        ({"adapt": "yes"}, "'scale' or 'off'"),
    ],
)
def test_bad_settings_name_the_cause(street, settings, cause):
    with pytest.raises(InputError, match=cause):
        Forecaster(street.camera, **settings)


def test_bad_frames_name_the_cause(forecaster, street):
    rgb = street.frame(0).rgb
    for arguments, cause in [
        ((rgb[1:], 0), "shape"),
        ((rgb / 255, 0), "uint8"),
        ((rgb, np.nan), "stamp"),
        ((rgb, 0, 2 * np.eye(4)), "rigid"),
        ((rgb, 0, np.diag([1, 1, 1, 0])), "rigid"),
    ]:
        with pytest.raises(InputError, match=cause):
            forecaster.step(*arguments)


@pytest.mark.parametrize(("level", "cause"), [(3, "black"), (250, "blinded")])
def test_a_blank_picture_is_unusable(model, street, level, cause):
    forecaster, frame = Forecaster(street.camera, (0.3,), model), street.frame(0)
    blank = np.random.default_rng(0).normal(level, 2, frame.rgb.shape).clip(0, 255).astype(np.uint8)
    forecast = forecaster.step(blank, 0)
    assert cause in forecast.fault
    assert np.isinf(forecast.uncertainty[0.3]).all()
    assert np.isnan(forecast.known_depth(0.3)).all()
    with pytest.raises(UnusableFrameError, match=cause):
        forecast.points(0.3)
    assert forecaster.step(frame.rgb // 4, 0.1).fault == ""


def test_a_frozen_picture_is_noticed_at_once_on_the_move_and_else_within_a_second(model, street):
    forecaster, rgb = Forecaster(street.camera, (0,), model), street.frame(0).rgb
    assert [bool(forecaster.step(rgb, index / 10, street.frame(index).pose).fault) for index in (0, 1)] == [False, True]
    forecaster.reset()
    assert [bool(forecaster.step(rgb, stamp).fault) for stamp in (0, 0.5, 1.1)] == [False, False, True]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu(model, street):
    results = []
    for device in ("cpu", "cuda"):
        forecaster = Forecaster(street.camera, model=model, device=device)
        forecast = [forecaster.step(frame.rgb, frame.stamp, frame.pose) for frame in street][-1]
        assert forecaster.adapter.steps > 0
        assert len(forecast.obstacles(0.3)) > 0
        results.append(np.minimum(forecast.depth[0.3], 80))
    assert np.median(np.abs(results[1] / results[0] - 1)) < 0.02


@pytest.mark.parametrize("paper", [False, True])
def test_a_forecaster_that_is_let_go_leaves_no_weights_behind(street, paper, no_collections):
    def convolutions():
        return weakref.WeakSet(each for each in gc.get_objects() if issubclass(type(each), torch.nn.Conv2d))

    before = convolutions()
    forecaster = Forecaster(street.camera, model=tiny_model("paper-3dcnn") if paper else None)
    for frame in list(street)[:12]:
        forecaster.step(frame.rgb, frame.stamp, frame.pose)
    its_own = convolutions() - before
    assert its_own
    forecaster.close()
    del forecaster
    assert not its_own
