import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fdp_core import Camera, InputError
from fdp_core.geometry.poses import BODY_FROM_OPTICAL, compose, transform
from fdp_core.messages.odometry import MOTION_TYPES, EgoSensors
from tests.bags import motion, odometry, transforms

CAMERA = Camera(64, 32, 50, 50, 31.5, 15.5)


def body(x=0.0, y=0.0, z=0.0, roll=0, pitch=0, yaw=0):
    return compose(Rotation.from_euler("xyz", (roll, pitch, yaw), degrees=True).as_matrix(), (x, y, z))


MOUNT = body(1, 0, 1.5) @ BODY_FROM_OPTICAL


def mounted(link=MOUNT, frame="cam", **options):
    sensors = EgoSensors(**options)
    sensors.add_transforms(transforms(0, ("base_link", frame, link)), static=True)
    return sensors


def drive(sensors, message_at, frames=10, camera=CAMERA, frame="cam"):
    """The state at each image, from 100 s on at 10 Hz. `message_at` takes the seconds since the start."""
    states = []
    for seconds in np.arange(frames) / 10:
        if (message := message_at(seconds)) is not None and hasattr(message, "transforms"):
            sensors.add_transforms(message, static=False)
        elif message is not None:
            sensors.add_odometry(message)
        states.append(sensors.state(100 + seconds, frame, camera))
    return states


def straight(seconds):
    return odometry(100 + seconds, body(10 * seconds))


@pytest.mark.parametrize("frame", ["cam", "camera_link"])
@pytest.mark.parametrize("pitch", [-20, 0, 30, 45, 70])
@pytest.mark.parametrize("roll", [0, -35, 45, 90, 180])
def test_a_body_frame_at_any_pitch_or_roll(frame, pitch, roll):
    link = body(1, 0, 1.5, roll, pitch)
    state = drive(mounted(link, frame), straight, 2, frame=frame)[-1]
    assert state.pose == pytest.approx(body(1) @ link @ BODY_FROM_OPTICAL)
    assert state.mount == pytest.approx(link @ BODY_FROM_OPTICAL)
    assert transform(state.frame_from_optical, np.array([[1.0, 2, 10]]))[0] == pytest.approx([10, -1, -2])
    assert state.warnings == ()


@pytest.mark.parametrize(
    "angles",
    [(0, 0, 0), (180, 0, 0), (90, 0, 0), (-90, 10, 0), (0, 45, 0), (0, 90, 0), (0, 5, 55), (0, 0, -90), (0, 20, 180)],
)
def test_an_optical_frame_with_no_telling_name(angles):
    link = body(1, 0, 1.5, *angles) @ BODY_FROM_OPTICAL
    state = mounted(link).state(0, "cam", CAMERA)
    assert (state.mount, state.frame_from_optical, state.warnings) == (
        pytest.approx(link),
        pytest.approx(np.eye(4)),
        (),
    )


def test_axes_that_could_be_either_follow_the_name_or_the_user():
    link = body(1, 0, 1.5, roll=-90)
    assert "faces left" in mounted(link).state(0, "cam", CAMERA).warnings[0]
    for frame, options, axes in (
        ("left_optical", {}, np.eye(4)),
        ("camera_link", {}, BODY_FROM_OPTICAL),
        ("cam", {"camera_mount": (1, 0, 1.5, -np.pi / 2, 0, 0)}, BODY_FROM_OPTICAL),
    ):
        state = mounted(link, frame, **options).state(0, frame, CAMERA)
        assert (state.frame_from_optical, state.warnings) == (pytest.approx(axes), ())


def test_images_stamped_with_the_vehicle_frame():
    state = EgoSensors((1, 0, 1.5, 0, 0, 0)).state(0, "base_link", CAMERA)
    assert state.frame_from_optical == pytest.approx(MOUNT)


def test_a_housing_is_no_mount():
    assert mounted(body(0, 0.015) @ BODY_FROM_OPTICAL).state(0, "cam", CAMERA).mount is None


@pytest.mark.parametrize(("rectified", "right_m"), [(False, -1.7365), (True, 0)])
def test_the_rectification_turns_raw_images_only(rectified, right_m):
    turn = Rotation.from_euler("y", 10, degrees=True).as_matrix()  # the sensor's axis lies right of the view's
    camera = Camera.from_calibration(64, 32, CAMERA.matrix.ravel(), r=turn.ravel(), rectified=rectified)
    sensors, point = mounted(), np.array([[0, 0, 10.0]])
    state, ahead_m = drive(sensors, straight, 1, camera)[0], np.sqrt(100 - right_m**2)
    assert transform(state.frame_from_optical, point)[0] == pytest.approx([right_m, 0, ahead_m], abs=1e-3)
    for pose in (state.pose, state.mount, np.linalg.inv(sensors.camera_from("base_link", "cam", camera))):
        assert transform(pose, point)[0] == pytest.approx([1 + ahead_m, -right_m, 1.5], abs=1e-3)


def test_a_right_camera_sits_at_its_baseline():
    projection = np.column_stack([CAMERA.matrix, (-50 * 0.5, 0, 0)])
    camera = Camera.from_calibration(64, 32, CAMERA.matrix.ravel(), projection.ravel())
    state = mounted().state(0, "cam", camera)
    assert (*state.frame_from_optical[:3, 3], *state.mount[:3, 3]) == pytest.approx((0.5, 0, 0, 1, -0.5, 1.5))


@pytest.mark.parametrize("quaternion", [(0, 0, 0, 1), (0, 0, 0, 0), (1, 0, 0, 0)])
@pytest.mark.parametrize("course", [5, 90, 170, -120])
def test_positions_with_no_orientation_give_the_speed(quaternion, course):
    def gps(seconds):
        message = odometry(100 + seconds, body(*(body(yaw=course) @ body(8 * seconds))[:3, 3]))
        turn = message.pose.pose.orientation
        turn.x, turn.y, turn.z, turn.w = quaternion
        return message

    for state in drive(mounted(), gps)[1:]:
        assert (state.pose, state.speed) == (None, pytest.approx(8))
        assert "no orientation" in state.warnings[0]


@pytest.mark.parametrize("speed", [10, -2, 0])
def test_driving_straight_along_x_keeps_its_pose(speed):
    last = drive(mounted(), lambda seconds: odometry(100 + seconds, body(speed * seconds)))[-1]
    assert (last.pose, last.warnings) == (pytest.approx(body(0.9 * speed) @ MOUNT), ())


@pytest.mark.parametrize("kind", [kind.replace("/msg", "") for kind in MOTION_TYPES])
def test_every_type_of_motion(kind):
    last = drive(mounted(), lambda seconds: motion(kind, 100 + seconds, body(5 + 7 * seconds, yaw=1), 7.0))[-1]
    has_pose = any(word in kind for word in ("Odometry", "Pose", "Transform"))
    assert (last.pose, last.speed) == ((pytest.approx(body(11.3, yaw=1) @ MOUNT), None) if has_pose else (None, 7))
    assert last.warnings == ()


@pytest.mark.parametrize("kind", ["nav_msgs/Odometry", "geometry_msgs/TwistStamped", "tf"])
@pytest.mark.parametrize(("offset_s", "words"), [(-37, "37.0 s behind"), (18, "18.0 s ahead of")])
def test_another_clock_is_named_in_the_same_words(kind, offset_s, words):
    def message_at(seconds):
        stamp, pose = 100 + 1.02 * seconds + offset_s, body(5 + 7 * seconds)
        return transforms(stamp, ("odom", "base_link", pose)) if kind == "tf" else motion(kind, stamp, pose, 7.0)

    ((pose, speed, (warning,)),) = {(each.pose, each.speed, each.warnings) for each in drive(mounted(), message_at)}
    assert (pose, speed, words in warning) == (None, None, True)


@pytest.mark.parametrize(
    ("message_at", "words"),
    [
        (lambda seconds: straight(seconds) if seconds < 1 else None, "has stopped"),
        (lambda seconds: odometry(0, body(seconds)), "stamps do not advance"),
        (lambda seconds: None if seconds % 1 else straight(seconds), "more than 0.6 s apart"),
    ],
)
def test_why_odometry_is_not_used(message_at, words):
    assert [words in warning for warning in drive(mounted(), message_at, 29)[-1].warnings] == [True]


def test_tf_under_another_fixed_frame_is_named():
    def links(seconds):
        return transforms(100 + seconds, ("map", "van", body(7 * seconds)), ("van", "cam", MOUNT))

    assert "map -> van" in drive(EgoSensors(), links)[-1].warnings[0]
    last = drive(EgoSensors(odom_frame="map"), links)[-1]
    assert (last.pose, last.mount, last.warnings) == (pytest.approx(body(6.3) @ MOUNT), pytest.approx(MOUNT), ())


def test_joints_and_forecasts_in_tf_are_no_odometry():
    def links(seconds):
        return transforms(100 + seconds, ("base_link", "wheel", body(pitch=seconds)), ("cam", "cam_in_300ms", body(3)))

    assert [drive(sensors, links)[-1].warnings for sensors in (EgoSensors(), mounted())] == [(), ()]


def test_one_bad_transform_spoils_no_other():
    sensors = EgoSensors()
    with pytest.raises(InputError, match="lidar"):
        sensors.add_transforms(transforms(0, ("base_link", "lidar", body(np.nan)), ("base_link", "cam", MOUNT)), True)
    assert sensors.state(0, "cam", CAMERA).mount == pytest.approx(MOUNT)


def test_a_jump_aside_does_not_cost_the_heading_for_good():
    last = drive(mounted(), lambda seconds: odometry(100 + seconds, body(10 * seconds, 2.0 * (seconds > 0.2))))[-1]
    assert (last.pose, last.warnings) == (pytest.approx(body(9, 2) @ MOUNT), ())
