import numpy as np
import pytest
import yaml
from rosbags.convert.converter import convert

from fdp_core import InputError
from fdp_core.drives import DriveOptions, open_drive
from fdp_core.geometry.poses import base_from_mounted_camera, invert
from tests.bags import MOUNT, transforms, write_bag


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
