import array
import itertools
import threading

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, TwistStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger

from fdp_core import Camera, Forecaster
from fdp_core.networks.model_files import load_model, save_model
from fdp_ros.messages import BUILD, depth_from_message
from fdp_ros.warm_up import stand_in_camera, warm_up
from tests.tiny import tiny_model

DEPTH = "future_depth/in_300ms/depth"


class Driver:
    """A camera that shows one scene again and again, with a flicker, and stamps that advance."""

    def __init__(self, bench, frame, qos=5):
        self.rgb, self.camera = frame.rgb, frame.camera
        self.images = bench.node.create_publisher(Image, "image", qos)
        self.infos = bench.node.create_publisher(CameraInfo, "camera_info", qos)
        self.flicker = 1
        self._stamps = itertools.count(10, 0.1)

    def header(self):
        return Header(stamp=BUILD.time(next(self._stamps)), frame_id="optical")

    def send(self, spoil=lambda image, info: None):
        header, self.rgb = self.header(), self.rgb ^ self.flicker
        image, info = BUILD.image(header, self.rgb), BUILD.camera_info(header, self.camera)
        spoil(image, info)
        self.infos.publish(info)
        self.images.publish(image)


@pytest.mark.parametrize("camera_qos", [5, qos_profile_sensor_data], ids=["reliable", "best_effort"])
def test_any_camera_reaches_any_listener(bench, street, camera_qos):
    bench.host()
    reliable, best_effort = (
        bench.listen(Image, DEPTH),
        bench.listen(Image, "future_depth/in_0ms/depth", qos_profile_sensor_data),
    )
    bench.until(lambda: reliable and best_effort, Driver(bench, street.frame(0), camera_qos).send)
    assert reliable[0].header.frame_id == "optical_in_300ms"


def test_bad_messages_are_named_and_outlived(bench, street):
    bench.host()
    driver, depths = Driver(bench, street.frame(0)), bench.listen(Image, DEPTH)

    def uncalibrate(_, info):
        info.k, info.p = [0.0] * 9, [0.0] * 12

    bench.until(lambda: "not calibrated" in bench.status()["message"], lambda: driver.send(uncalibrate))
    assert not depths
    for spoil, cause in [
        (lambda image, _: setattr(image, "encoding", "hsv"), "unsupported image encoding 'hsv'"),
        (lambda image, _: setattr(image, "step", 3), "step 3 is too short"),
        (lambda image, _: setattr(image.header, "stamp", BUILD.time(0)), "stamps are zero"),
    ]:
        bench.until(lambda: cause in bench.status()["message"], lambda: driver.send(spoil))  # noqa: B023
    assert int(bench.status()["frames_late"]) > 0
    depths.clear()
    bench.until(lambda: depths, driver.send)


def test_a_change_of_resolution_is_followed(bench, street):
    bench.host()
    driver, infos = Driver(bench, street.frame(0)), bench.listen(CameraInfo, "future_depth/in_0ms/camera_info")
    bench.until(lambda: infos, driver.send)
    driver.rgb, driver.camera = driver.rgb[:, 220:420], Camera(200, 200, 370, 370, 99.5, 94.5)
    bench.until(lambda: infos[-1].width == infos[-1].height, driver.send)
    assert infos[-1].k[0] / infos[-1].width == pytest.approx(370 / 200)


def test_compressed_images_a_calibration_file_and_a_speed_are_enough(bench, street, street_folder):
    bench.host(f"calibration_file:={street_folder / 'camera.yaml'}")
    driver, poses = Driver(bench, street.frame(0)), bench.listen(PoseStamped, "future_depth/in_1000ms/pose")
    images = bench.node.create_publisher(CompressedImage, "image/compressed", 5)
    twists = bench.node.create_publisher(TwistStamped, "twist", 5)
    jpeg = array.array("B", cv2.imencode(".jpg", driver.rgb[..., ::-1])[1].tobytes())

    def send():
        twist = TwistStamped(header=driver.header())
        twist.twist.linear.x = 7.0
        twists.publish(twist)
        images.publish(CompressedImage(header=twist.header, format="jpeg", data=jpeg))

    bench.until(lambda: len(poses) > 10 and bench.status().get("odometry") == "speed", send)
    assert poses[-1].pose.position.z == pytest.approx(7, rel=0.05)


def test_a_mask_of_any_proportions_makes_its_part_unknown(bench, street, tmp_path):
    mask = np.full((100, 100), 255, np.uint8)
    mask[:, :20] = 0
    cv2.imwrite(tmp_path / "mask.png", mask)
    bench.host(f"mask:={tmp_path / 'mask.png'}")
    driver, depths = Driver(bench, street.frame(0)), bench.listen(Image, "future_depth/in_0ms/depth")
    bench.until(lambda: "the mask is 100x100" in bench.status()["message"], driver.send)
    driver.rgb, driver.camera = driver.rgb[:, 220:420], Camera(200, 200, 370, 370, 99.5, 94.5)
    bench.until(lambda: depths, driver.send)
    unknown = np.isnan(depth_from_message(depths[0]))
    assert unknown[:, : unknown.shape[1] // 5].all()
    assert not unknown[:, unknown.shape[1] // 3 :].any()


def test_services_and_parameters(bench):
    node = bench.host()
    assert bench.call(SetBool, "set_adaptation", data=False).success
    bench.until(lambda: bench.status().get("adaptation") == "off")
    assert node.get_parameter("adapt").value is False
    assert bench.call(Trigger, "reset").success
    for name, value, cause in [
        ("horizons", [9.0], "0 to 2 s"),
        ("device", "tpu", "device"),
        ("horizons", [0.5], "unconfigured"),
    ]:
        (result,) = node.set_parameters([Parameter(name, value=value)])
        assert not result.successful
        assert cause in result.reason
    assert all(node.describe_parameter(name).description for name, _ in node.settings)


def test_the_adapted_model_is_saved_or_the_cause_is_named(bench, tmp_path):
    bench.host(f"save_folder:={tmp_path / 'saved'}", "adapt_gradients:=false", "camera_height:=1.6")
    (tmp_path / "saved").write_text("a file is in the way")
    assert "not saved" in bench.call(Trigger, "save_model").message
    (tmp_path / "saved").unlink()
    response = bench.call(Trigger, "save_model")
    assert response.success
    assert load_model(response.message).licence == "CC-BY-NC-SA-4.0"


def test_the_lifecycle_can_be_driven_round_and_round(bench, street):
    def change(name):
        return bench.call(
            ChangeState, "change_state", transition=Transition(id=getattr(Transition, f"TRANSITION_{name}"))
        ).success

    threads = set(threading.enumerate())
    node = bench.host("autostart:=false", "model:=absent")
    assert not change("CONFIGURE")
    bench.until(lambda: "absent does not exist" in bench.status()["message"])
    driver = Driver(bench, street.frame(0))
    for horizon in (200, 500):
        node.set_parameters([Parameter("model", value=""), Parameter("horizons", value=[horizon / 1000])])
        depths = bench.listen(Image, f"future_depth/in_{horizon}ms/depth")
        assert change("CONFIGURE")
        assert change("ACTIVATE")
        bench.until(depths.__len__, driver.send)
        assert not np.isnan(np.frombuffer(depths[0].data, np.float32)).any()
        assert change("DEACTIVATE")
        bench.until(lambda: driver.images.get_subscription_count() == 0)
        assert change("CLEANUP")
    assert set(threading.enumerate()) <= threads


def test_a_transition_that_the_state_lacks_is_refused_and_outlived(bench, street):
    def change(**transition):
        return bench.call(ChangeState, "change_state", transition=Transition(**transition)).success

    bench.host()
    # The first is what Nav2's manager sends to a node that has started itself.
    for number in (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE, 0, 255):
        assert not change(id=number)
    assert not change(label="cleanup")
    assert not change(id=Transition.TRANSITION_DEACTIVATE, label="fly")
    assert bench.call(GetState, "get_state").current_state.label == "active"
    bench.until(bench.listen(Image, DEPTH).__len__, Driver(bench, street.frame(0)).send)
    assert change(label="deactivate")
    assert change(label="shutdown")
    assert not change(id=Transition.TRANSITION_CONFIGURE)
    assert bench.call(GetState, "get_state").current_state.label == "finalized"


@pytest.mark.parametrize("shape", [(200, 640), (1080, 1920), (640, 480)])
def test_the_warm_up_tracks_and_draws_each_number_of_horizons(model, monkeypatch, shape):
    forecaster, forecasts = Forecaster(stand_in_camera(shape, shape[1]), (0, 0.1, 0.3, 1), model), []
    step = forecaster.step
    monkeypatch.setattr(forecaster, "step", lambda *given, **named: forecasts.append(step(*given, **named)))
    warm_up(forecaster)
    assert [sum(map(bool, forecast.depth)) for forecast in forecasts] == [0, 1, 2, 3]
    assert [forecast.fault for forecast in forecasts] == [""] * 4
    assert forecasts[-1].motion_source == "images"


def test_a_paper_network_gives_its_own_horizon_and_depth_alone(bench, street, tmp_path):
    save_model(tiny_model("paper-3dcnn", "network.horizon_s=0.3"), tmp_path / "model")
    node, depths = bench.host(f"model:={tmp_path / 'model'}"), bench.listen(Image, DEPTH)
    bench.until(lambda: bench.status().get("adaptation_steps") == "5", Driver(bench, street.frame(0)).send)
    assert (depths[-1].width, depths[-1].height, depths[-1].header.frame_id) == (64, 32, "optical_in_300ms")
    topics = {publisher.topic_name.partition("/future_depth/")[2] for publisher in node.publishers}
    assert {topic for topic in topics if topic.startswith("in_")} == {"in_300ms/depth", "in_300ms/camera_info"}
