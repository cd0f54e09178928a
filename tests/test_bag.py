import numpy as np
import pytest

from fdp_core import InputError
from fdp_core.drives import DriveOptions, open_drive
from tests.bags import MOUNT, write_bag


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
