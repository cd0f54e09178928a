import shutil

import numpy as np
import pytest

from fdp_core import Camera, InputError
from fdp_core.drives import find_drives, open_drive
from fdp_core.drives.folder import write_folder
from fdp_core.drives.image_files import read_depth, read_image, write_depth
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import World, car, wall

CAMERA = Camera(160, 80, 100, 100, 80, 40)


@pytest.fixture
def folder(tmp_path):
    write_folder(SyntheticDrive(World(speed_mps=10), CAMERA, frames=3), tmp_path / "drive")
    return tmp_path / "drive"


def test_synthetic_depth_is_exact():
    depth_m = SyntheticDrive(World((wall(30),), speed_mps=10, camera_height_m=1.5), CAMERA, frames=11).depth(10)
    assert depth_m[40, 80] == pytest.approx(20, rel=1e-5)
    assert depth_m[70, 5] == pytest.approx(1.5 * 100 / 30, rel=1e-5)
    assert depth_m[0, 80] == np.inf


def test_synthetic_traffic_moves():
    lead = SyntheticDrive(World(tuple(car(12.1, 0, (1, 0, 0), along_mps=6)), speed_mps=10), CAMERA, frames=11)
    assert (lead.depth(0)[50, 80], lead.depth(10)[57, 80]) == pytest.approx((10, 6), rel=1e-5)
    crossing = SyntheticDrive(World(tuple(car(10.9, -5, (1, 0, 0), left_mps=5)), speed_mps=0), CAMERA, frames=11)
    assert (crossing.depth(0)[50, 80], crossing.depth(10)[50, 80]) == pytest.approx((16.5, 10), rel=1e-5)


def test_depth_file_values(tmp_path):
    write_depth(tmp_path / "d.png", np.array([[70, np.nan, np.inf, 300, 0.001]], np.float32))
    assert read_image(tmp_path / "d.png", -1).tolist() == [[17920, 0, 65535, 65535, 1]]
    np.testing.assert_array_equal(read_depth(tmp_path / "d.png")[0, :3], [70, np.nan, np.inf])


def test_folder_keeps_stamps_and_poses(folder):
    frames = list(open_drive(folder))
    assert [frame.stamp for frame in frames] == [0, 0.1, 0.2]
    assert frames[2].pose @ (0, 0, 5, 1) == pytest.approx([7, 0, 1.65, 1], abs=1e-5)


def test_images_come_in_natural_order(folder):
    for old, new in enumerate(["f9.JPG", "f10.jpg", "f100.jpg"]):
        (folder / "images" / f"{old:06d}.jpg").rename(folder / "images" / new)
    (folder / "images" / "._f9.JPG").write_bytes(b"")
    assert [frame.name for frame in open_drive(folder)] == ["f9", "f10", "f100"]


@pytest.mark.parametrize(
    "text", ["\ufeff0\r\n0.1\r\n\r\n0.2\r\n", "Time (s)\n0;\n1e-1;\n.2; # last\n", '"0"\r"0.1"\r"0.2"']
)
def test_times_as_people_save_them(folder, text):
    (folder / "times.txt").write_text(text, newline="")
    assert open_drive(folder).stamps.tolist() == [0, 0.1, 0.2]


def test_poses_at_other_times_are_interpolated(folder):
    (folder / "poses.txt").write_text("t,x,y,z,qx,qy,qz,qw\n0.05,0,0,0,0,0,0,1\n0.25,0,0,2,0,0,0,1\n")
    frames = list(open_drive(folder))
    assert frames[0].pose is None
    assert [frame.pose[2, 3] for frame in frames[1:]] == pytest.approx([0.5, 1.5])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("times.txt", "0\n0.1\n", "2 times for 3 images"),
        ("times.txt", "0,0\n0,1\n0,2\n", "line 1.*decimal points"),
        ("times.txt", "0\nnan\n0.2\n", "line 2"),
        ("poses.txt", "0 0 0 0 0 0 0 0\n", "unit quaternion"),
        ("poses.txt", "1000 0 0 0 0 0 0 1\n", "no frame in times.txt"),
        ("images/000001.jpg", "", "000001.jpg is not a readable image"),
        ("images/000001.png", "", "2 images named 000001"),
    ],
)
def test_a_bad_folder_names_the_cause(folder, name, text, cause):
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        list(open_drive(folder))


def test_a_calibration_of_another_size_is_refused(folder):
    CAMERA.resized(320, 160).to_yaml(folder / "camera.yaml")
    with pytest.raises(InputError, match="160x80, but the calibration is for 320x160"):
        list(open_drive(folder))


def test_training_data_is_not_searched_for_below_a_split(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "data" / "val" / "one")
    assert [drive.name for drive in find_drives(tmp_path / "data" / "val", "train")] == ["one"]
    with pytest.raises(InputError, match="none directly in it"):
        find_drives(tmp_path / "data", "train")
