import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from mcap.writer import IndexType, Writer
from rosbags.convert.converter import convert
from rosbags.rosbag1 import Reader

from fdp_core import InputError
from fdp_core.drives import DriveOptions, open_drive
from fdp_core.geometry.poses import base_from_mounted_camera, invert
from tests.bags import MOUNT, camera_info, make, motion, transforms, write_bag


@pytest.fixture(scope="module")
def frames(street):
    return [street.frame(index) for index in range(4)]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("topic", ["/front/image_raw", "/front/image_raw/compressed"])
def test_a_bag_gives_back_its_frames(tmp_path, frames, storage, topic):
    drive = open_drive(write_bag(tmp_path / "bag", frames, storage, [topic]))
    assert len(drive) == 4
    for read, written in zip(drive, frames, strict=True):
        assert (read.name, read.camera, read.stamp) == (
            written.name,
            written.camera,
            pytest.approx(written.stamp + 100),
        )
        assert np.array_equal(read.rgb, written.rgb)
        assert read.pose == pytest.approx(written.pose, abs=1e-6)


def test_several_cameras_are_listed(tmp_path, frames):
    bag = write_bag(tmp_path / "bag", frames, cameras=["/front/image_raw", "/rear/image_raw"])
    with pytest.raises(InputError, match="/front/image_raw, /rear/image_raw"):
        open_drive(bag)
    assert len(list(open_drive(bag, DriveOptions(image_topic="/front/image_raw")))) == 4
    with pytest.raises(InputError, match="no CameraInfo for /rear/image_raw"):
        open_drive(bag, DriveOptions(image_topic="/rear/image_raw"))


def test_options_stand_in_for_what_a_bag_lacks(tmp_path, frames, street_folder):
    bag = write_bag(tmp_path / "bag", frames, omit=["/front/camera_info", "/tf_static"])
    calibration = street_folder / "camera.yaml"
    last = list(open_drive(bag, DriveOptions(calibration_file=calibration)))[-1]
    assert last.pose is None
    assert last.speed == pytest.approx(10 * np.linalg.norm(frames[3].pose[:3, 3] - frames[2].pose[:3, 3]), rel=0.01)
    assert list(open_drive(bag, DriveOptions(calibration_file=calibration, camera_mount=MOUNT)))[
        -1
    ].pose == pytest.approx(frames[3].pose, abs=1e-6)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_damaged_bag_is_named(tmp_path, frames, storage):
    bag = write_bag(tmp_path / "bag", frames, storage)
    next(bag.glob("bag*")).write_bytes(b"not a bag at all")
    with pytest.raises(InputError, match="cannot read the bag"):
        open_drive(bag)


def assert_starts_with(drive, frames):
    read = list(drive)
    assert all(np.array_equal(got.rgb, frame.rgb) for got, frame in zip(read, frames, strict=False))
    return len(read)


@pytest.mark.parametrize(
    ("storage", "zstd"), [("MCAP", "STORAGE"), ("MCAP", "FILE"), ("SQLITE3", "FILE"), ("SQLITE3", "MESSAGE")]
)
def test_a_compressed_bag(tmp_path, frames, storage, zstd):
    assert assert_starts_with(open_drive(write_bag(tmp_path / "bag", frames, storage, zstd=zstd)), frames) == 4


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_lone_file_and_a_folder_with_no_metadata(tmp_path, frames, storage):
    bag = write_bag(tmp_path / "bag", frames, storage)
    (bag / "metadata.yaml").unlink()
    assert [assert_starts_with(open_drive(path), frames) for path in (bag, *bag.iterdir())] == [4, 4]


@pytest.mark.parametrize("with_metadata", [True, False])
def test_a_split_bag(tmp_path, frames, with_metadata):
    (bag := tmp_path / "bag").mkdir()
    for number, part in ((2, frames[:2]), (10, frames[2:])):
        next(write_bag(tmp_path / str(number), part).glob("*.mcap")).rename(bag / f"bag_{number}.mcap")
    if with_metadata:
        metadata = yaml.safe_load((tmp_path / "2" / "metadata.yaml").read_text())
        metadata["rosbag2_bagfile_information"]["relative_file_paths"] = ["bag_2.mcap", "bag_10.mcap"]
        (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    assert assert_starts_with(open_drive(bag), frames) == 4


@pytest.mark.parametrize(("storage", "zstd"), [("MCAP", "NONE"), ("MCAP", "STORAGE"), ("SQLITE3", "NONE")])
def test_a_bag_cut_short_anywhere_gives_what_is_there_and_says_so(tmp_path, street, storage, zstd, caplog):
    frames = [street.frame(index) for index in range(12)]
    bag = write_bag(tmp_path / "bag", frames, storage, zstd=zstd)
    file, counts = next(bag.glob("bag*")), []
    content = file.read_bytes()
    for share in (0.99, *sorted(np.random.default_rng(0).uniform(0.4, 0.9, 3), reverse=True)):
        file.write_bytes(content[: int(share * len(content))])
        caplog.clear()
        counts.append(assert_starts_with(open_drive(bag), frames))
        assert "cut short" in caplog.text or "damaged" in caplog.text
        assert counts[-1] >= 12 * share - 3.5
    assert counts == sorted(counts, reverse=True)


def write_ros_1_bag(folder, frames, compression=None):
    convert(
        [write_bag(folder / "bag", frames)],
        folder / "old.bag",
        "sqlite3",
        8,
        compression,
        "file",
        None,
        None,
        *[[]] * 4,
    )
    return folder / "old.bag"


@pytest.mark.parametrize("compression", [None, "lz4", "bz2"])
def test_a_ros_1_bag_that_was_never_closed_gives_what_is_there(tmp_path, street, compression, caplog):
    frames = list(street)[:12]
    content = write_ros_1_bag(tmp_path, frames, compression).read_bytes()
    (cut := tmp_path / "cut.bag.active").write_bytes(content[: int(0.7 * len(content))])
    drive = open_drive(cut)
    assert 4 <= assert_starts_with(drive, frames) <= 9
    assert list(drive)[2].pose == pytest.approx(frames[2].pose, abs=1e-6)
    assert "cut short" in caplog.text


def test_a_ros_1_file_of_noise_is_refused(tmp_path):
    (path := tmp_path / "noise.bag").write_bytes(np.random.default_rng(0).bytes(5000))
    with pytest.raises(InputError, match="cannot read the bag"):
        open_drive(path)


def test_a_ros_1_bag(tmp_path, frames):
    write_ros_1_bag(tmp_path, frames)
    *_, last = drive = open_drive(tmp_path / "old.bag")
    assert assert_starts_with(drive, frames) == 4
    assert last.camera == frames[3].camera
    assert last.pose == pytest.approx(frames[3].pose, abs=1e-6)


def test_a_camera_recorded_raw_and_compressed_is_one_camera(tmp_path, frames):
    bag = write_bag(tmp_path / "bag", frames, cameras=["/front/image_raw", "/front/image_raw/compressed"])
    assert assert_starts_with(open_drive(bag), frames) == 4


def test_odometry_in_tf_alone_under_another_name(tmp_path, frames):
    base = [frame.pose @ invert(base_from_mounted_camera(MOUNT)) for frame in frames]
    moves = [("/tf", transforms(100 + frame.stamp, ("world", "base_link", base[frame.index]))) for frame in frames]
    bag = write_bag(tmp_path / "bag", frames, omit=["/odom"], extra=moves)
    assert list(open_drive(bag, DriveOptions(odom_frame="world")))[-1].pose == pytest.approx(frames[3].pose, abs=1e-6)


def with_motion(path, frames, topics, extra=()):
    """No /odom, but the same motion on other topics, whose speed is 7 m/s."""
    base = [frame.pose @ invert(base_from_mounted_camera(MOUNT)) for frame in frames]
    messages = [
        (topic, motion(f"geometry_msgs/{kind}", 100 + frame.stamp, base[frame.index], 7.0))
        for frame in frames
        for topic, kind in topics.items()
    ]
    return write_bag(path, frames, omit=["/odom"], extra=[*messages, *extra])


def test_a_bag_gives_its_mount_even_with_no_odometry(tmp_path, frames):
    for frame in open_drive(write_bag(tmp_path / "bag", frames, omit=["/odom"])):
        assert (frame.mount, frame.warnings) == (pytest.approx(base_from_mounted_camera(MOUNT)), ())


@pytest.mark.parametrize("topic", ["/cmd_vel", "/mavros/setpoint_velocity/vel", "/base_controller/reference"])
def test_a_command_is_used_only_if_asked_for(tmp_path, frames, topic):
    bag = with_motion(tmp_path / "bag", frames, {topic: "TwistStamped"})
    last = list(open_drive(bag))[-1]
    assert last.speed is None
    assert f"not using {topic} (a command" in last.warnings[0]
    assert list(open_drive(bag, DriveOptions(odom_topic=topic)))[-1].speed == 7


def test_a_measured_speed_or_pose_is_found(tmp_path, frames):
    topics = {"/van/pose": "PoseStamped", "/cmd_vel": "TwistStamped", "/van/twist": "TwistWithCovarianceStamped"}
    both = with_motion(tmp_path / "both", frames, topics)
    assert list(open_drive(both))[-1].speed == 7
    lone = with_motion(tmp_path / "lone", frames, {"/van/pose": "PoseStamped"})
    for drive, index in ((open_drive(lone), 3), (open_drive(both, DriveOptions(odom_topic="/van/pose")), 0)):
        assert list(drive)[index].pose == pytest.approx(frames[index].pose, abs=1e-6)


def test_a_topic_of_an_unread_type_is_named(tmp_path, frames):
    bag = write_bag(tmp_path / "bag", frames, extra=[("/gear", make("std_msgs/String", "D"))])
    with pytest.raises(InputError, match="has /gear as std_msgs/msg/String, which is not read"):
        open_drive(bag, DriveOptions(odom_topic="/gear"))


@pytest.mark.parametrize("blanks", [2, 4])
def test_the_first_valid_camera_info_is_used(tmp_path, frames, blanks):
    infos = [camera_info(100 + frame.stamp, frame.camera) for frame in frames]
    for info in infos[:blanks]:
        info.k, info.p = np.zeros(9), np.zeros(12)
    bag = write_bag(tmp_path / "bag", frames, omit=["/front/camera_info"], extra=[("/info", info) for info in infos])
    if blanks == len(frames):
        with pytest.raises(InputError, match=r"no usable CameraInfo.*not calibrated"):
            open_drive(bag)
    else:
        assert [frame.camera for frame in open_drive(bag)] == [frames[0].camera] * 4


def write_mcap(path, records, **options):
    """From (topic, type, definition, encoding, time, data)."""
    with path.open("wb") as stream:
        writer, channels = Writer(stream, **options), {}
        writer.start()
        for topic, kind, definition, encoding, time_ns, data in records:
            if topic not in channels:
                schema = writer.register_schema(kind, encoding, definition)
                channels[topic] = writer.register_channel(topic, encoding, schema)
            writer.add_message(channels[topic], time_ns, data, time_ns)
        writer.finish()
    return path


@pytest.mark.parametrize("options", [{}, {"use_chunking": False, "index_types": IndexType.NONE}])
def test_a_json_channel_is_no_damage(tmp_path, frames, options, caplog):
    with next(write_bag(tmp_path / "bag", frames).glob("*.mcap")).open("rb") as stream:
        records = [
            (channel.topic, schema.name, schema.data, "cdr", message.log_time, message.data)
            for schema, channel, message in make_reader(stream).iter_messages()
        ]
    path = write_mcap(tmp_path / "notes.mcap", [("/notes", "notes", b"{}", "json", 0, b"{}"), *records], **options)
    assert assert_starts_with(open_drive(path), frames) == 4
    assert "WARNING" not in caplog.text


def test_ros_1_messages_in_mcap(tmp_path, frames, caplog):
    with Reader(write_ros_1_bag(tmp_path, frames)) as reader:
        records = [
            (each.topic, each.msgtype.replace("/msg/", "/"), each.msgdef.data.encode(), "ros1", time_ns, data)
            for each, time_ns, data in reader.messages()
        ]
    *_, last = drive = open_drive(write_mcap(tmp_path / "ros1.mcap", records))
    assert assert_starts_with(drive, frames) == 4
    assert last.pose == pytest.approx(frames[3].pose, abs=1e-6)
    assert "WARNING" not in caplog.text


def test_protobuf_is_named(tmp_path, caplog):
    path = write_mcap(tmp_path / "a.mcap", [("/camera", "foxglove.CompressedImage", b"", "protobuf", 0, b"\n")])
    with pytest.raises(InputError, match="protobuf messages are not read: convert"):
        open_drive(path)
    assert "WARNING" not in caplog.text
