import shutil
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from fdp_core import Camera, InputError
from fdp_core.drives import DriveOptions, find_drives, open_drive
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
    assert read_image(tmp_path / "d.png").tolist() == [[17920, 0, 65535, 65535, 1]]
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
        ("poses.txt", "n/a 0 0 0 0 0 0 1\n0.1 0 0 0 0 0 0 1\n", "line 1"),
        ("poses.txt", "1000 0 0 0 0 0 0 1\n", "no frame in times.txt"),
        ("times.txt", "0\n100\n200\n", "interval of 100 s.*milliseconds"),
        ("times.txt", "1800000000000000000\n1800000000100000000\n1800000000200000000", "nanoseconds"),
        ("poses.txt", "0 0 0 0 0 0 0 1\n1e5 0 0 1 0 0 0 1\n", "interval of 100000 s.*microseconds"),
        ("poses.txt", "t x y z q0 q1 q2 q3\n0 0 0 0 1 0 0 0\n", "which column is which"),
        ("poses.txt", "# quaternion: w x y z\n0 0 0 0 1 0 0 0\n", "which column is which"),
        ("poses.txt", "t x[mm] y[mm] z[mm] qx qy qz qw\n0 0 0 0 0 0 0 1\n", "must be in metres"),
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


@pytest.mark.parametrize(
    ("title", "row"),
    [
        ("#t,x,y,z,qw,qx,qy,qz", "0,1,2,3,.8,0,.6,0"),
        ("# ground truth\n# timestamp tx ty tz qx qy qz qw\n# by a total station", "0 1 2 3 0 .6 0 .8"),
        ("QW QZ QY QX Z Y X Time", ".8 0 .6 0 3 2 1 0"),
        ("# format: t x y z w x y z (camera to world)", "0 1 2 3 .8 0 .6 0"),
        ("# t x y z qw qx qy qz in the odom frame", "0 1 2 3 .8 0 .6 0"),
        ("Zeit;Pos X (m);Pos Y (m);Pos Z (m);Quat W;Quat X;Quat Y;Quat Z", "0;1;2;3;.8;0;.6;0"),
        ("stamp,frame,v_x,p_x,p_y,p_z,q_w,q_x,q_y,q_z", "0,odom,9,1,2,3,.8,0,.6,0"),
        (
            "time," + ",".join([f"pose.orientation.{a}" for a in "wxyz"] + [f"pose.position.{a}" for a in "xyz"]),
            "0,.8,0,.6,0,1,2,3",
        ),
        ("Poses of the second run, w last", "0 1 2 3 0 .6 0 .8"),
    ],
)
def test_the_title_of_the_poses_is_followed(folder, title, row):
    (folder / "poses.txt").write_text(f"{title}\n{row}\n")
    # About y, by the angle whose half has a cosine of 0.8.
    assert open_drive(folder).frame(0).pose @ (0, 0, 1, 1) == pytest.approx([1.96, 2, 3.28, 1])


@pytest.mark.parametrize("index", [0, 2])
@pytest.mark.parametrize("kept_bytes", [0, 1000])
def test_a_bad_picture_is_skipped_and_named(folder, caplog, index, kept_bytes):
    file = folder / f"images/{index:06d}.jpg"
    file.write_bytes(file.read_bytes()[:kept_bytes])
    frames = list(open_drive(folder, DriveOptions(fov=80)))
    assert [(frame.index, frame.stamp) for frame in frames] == [(n, n / 10) for n in range(3) if n != index]
    assert f"{file} is not a readable image" in caplog.text
    assert "skipped 1 of 3 frames" in caplog.text


@pytest.mark.parametrize("side", [9000, 12000, 30000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, recwarn, side):
    png = cv2.imencode(".png", np.zeros((4, 4), np.uint16))[1].tobytes()
    header = png[12:16] + struct.pack(">II", side, side) + png[24:29]
    (tmp_path / "huge.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(InputError, match=r"huge\.png.*limit of 8192"):
        open_drive(tmp_path, DriveOptions(fov=80))
    with pytest.raises(InputError, match=r"huge\.png.*limit of 8192"):
        read_depth(tmp_path / "huge.png")
    assert not recwarn


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_exif_orientation_is_followed(tmp_path, orientation, suffix):
    exif, file = Image.Exif(), tmp_path / f"0.{suffix}"
    exif[274] = orientation
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (32, 48, 3), np.uint8)).save(file, exif=exif)
    with Image.open(file) as stored:
        upright = np.asarray(ImageOps.exif_transpose(stored))
    (frame,) = open_drive(tmp_path, DriveOptions(fov=90))
    assert np.array_equal(frame.rgb, upright)
    assert frame.camera.fx == pytest.approx(upright.shape[1] / 2)


@pytest.mark.parametrize("size", [(32, 48), (48, 32)])
def test_a_calibration_s_size_says_whether_it_was_made_upright(tmp_path, size):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (48, 32)).save(tmp_path / "0.jpg", exif=exif)
    Camera(*size, 40, 40, size[0] / 2, size[1] / 2).to_yaml(tmp_path / "camera.yaml")
    assert open_drive(tmp_path).frame(0).rgb.shape[1::-1] == size


@pytest.mark.parametrize("channels", [1, 3])
def test_12_bit_files_have_one_brightness_from_a_dim_start(tmp_path, channels):
    greys = np.dstack([np.tile(np.arange(0, 256, 8, dtype=np.uint16), (32, 1))] * channels)
    for index, levels in enumerate([greys // 8, greys]):
        cv2.imwrite(str(tmp_path / f"{index}.png"), levels << 4)
    frames = open_drive(tmp_path, DriveOptions(fov=80))
    assert [frame.rgb[0, 16].tolist() for frame in frames] == [[16] * 3, [128] * 3]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_failed_write_names_the_file(tmp_path):
    (tmp_path / "depth.png").symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"No space left.*depth\.png"):
        write_depth(tmp_path / "depth.png", np.ones((4, 4)))
